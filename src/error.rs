//! The one error type that users see: a stable code, the cause, and what to do next.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

pub use anyhow::{Context, Result};

/// Why a command could not do its job. Scripts may match on these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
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
    SetupFailed,
    WorktreeNotFound,
    WorktreeModified,
    NotVerified,
    NotSealed,
    ConsentRequired,
    LoopNotFound,
    LoopRunning,
    AgentFailed,
    TrackerFailed,
    Interrupted,
    Io,
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { code: self, message: message.into(), hint: None, detail: None }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// An error with its cause and remedy.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Failure {
    pub code: Code,
    pub message: String,
    /// The next step, usually a command.
    pub hint: Option<String>,
    /// The output of the command that failed.
    pub detail: Option<String>,
}

impl Failure {
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(detail.into()).filter(|text: &String| !text.trim().is_empty());
        self
    }

    /// The user's view of any error. One that we did not classify came from the file system.
    pub fn of(error: &anyhow::Error) -> Self {
        error.downcast_ref::<Self>().cloned().unwrap_or_else(|| {
            Code::Io
                .because(format!("{error:#}"))
                .hint("check permissions and free space, then run the command again")
        })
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
