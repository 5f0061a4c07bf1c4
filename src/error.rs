//! The one error type that users see: a stable code, the cause, and what to do next.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use anyhow::{Context, Result};

/// Why a command could not do its job. Scripts may match on these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Usage,
    NotARepository,
    GitTooOld,
    GitFailed,
    TargetNotFound,
    BeadNotFound,
    BeadAmbiguous,
    SpecNotFound,
    SpecInvalid,
    ConfigInvalid,
    NoCommits,
    Conflict,
    LocalChanges,
    TargetBusy,
    Waiting,
    SetupFailed,
    WorktreeNotFound,
    WorktreeModified,
    NotVerified,
    NotSealed,
    ConsentRequired,
    LoopNotFound,
    LoopRunning,
    AgentFailed,
    NotConfined,
    NotForAgents,
    HookRefused,
    TrackerFailed,
    ForgeFailed,
    Interrupted,
    Io,
    Internal,
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { code: self, message: message.into(), hint: None, detail: None }
    }
}

crate::text::display_as_serialised!(Code);

/// An error with its cause and remedy.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub code: Code,
    pub message: String,
    /// The next step, usually a command.
    pub hint: Option<String>,
    /// The output of the command that failed.
    pub detail: Option<String>,
}

impl Failure {
    /// The message and what git or the server said, on one line.
    pub fn with_detail(&self) -> String {
        let said = crate::text::gist(self.detail.as_deref().unwrap_or_default());
        if said.is_empty() { self.message.clone() } else { format!("{}: {said}", self.message) }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(detail.into()).filter(|text: &String| !text.trim().is_empty());
        self
    }

    /// The user's view of any error.
    pub fn of(error: &anyhow::Error) -> Self {
        let message = format!("{error:#}");
        match error.downcast_ref::<Self>() {
            Some(failure) => failure.clone(),
            None if error.chain().any(<dyn std::error::Error>::is::<std::io::Error>) => Code::Io
                .because(message)
                .hint("check permissions and free space, then run the command again"),
            None => Code::Internal.because(message).hint(
                "this is a fault in git-ralph; please report it, with the output of the command \
                 under RALPH_LOG=debug",
            ),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// Turns an error into a value that belongs to one bead, unless it must stop the whole command.
pub fn contain<T>(result: Result<T>) -> Result<Result<T, Failure>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(error) => {
            let failure = Failure::of(&error);
            if failure.code == Code::Interrupted { Err(error) } else { Ok(Err(failure)) }
        }
    }
}
