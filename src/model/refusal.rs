//! Why a bead was kept off a branch.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::BeadId;
use super::verdict::{CriterionResult, Verdict};
use crate::error::{Code, Failure};
use crate::text;

const MAX_CAUSE: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// A required criterion fails on the target with this bead alone.
    Failed,
    /// Its commands pass, and something is left that only a judgment can settle.
    Held,
    Conflict,
    /// It passes alone, but fails together with another bead.
    Clash,
    /// The target fails the repository-wide criteria without this bead.
    TargetRed,
    /// A bead in its `depends_on` is neither landed nor landing.
    Waiting,
    /// One of the user's hooks refuses the commit that would land it.
    Hook,
    Error,
}

text::display_as_serialised!(Reason);

impl Reason {
    pub fn of(failure: &Failure) -> Self {
        match failure.code {
            Code::Conflict => Self::Conflict,
            Code::Waiting => Self::Waiting,
            Code::HookRefused => Self::Hook,
            _ => Self::Error,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub reason: Reason,
    /// The bead that it clashes or conflicts with, or the failing one that it is stacked on.
    #[serde(default)]
    pub other: Option<BeadId>,
    /// The criteria that failed, or the error with what git or the server said. It may be empty.
    pub cause: String,
}

impl Refusal {
    /// Names the required criteria that failed, each with what it said.
    pub fn by_verdict(reason: Reason, verdict: &Verdict) -> Self {
        let describe = |result: &CriterionResult| match result.output.as_str() {
            "" => result.name.clone(),
            said => format!("{} ({said})", result.name),
        };
        let failures: Vec<String> = verdict.blocking().map(describe).collect();
        Self::new(reason, &text::some_of(&failures))
    }

    pub fn by_error(failure: &Failure) -> Self {
        Self::new(Reason::of(failure), &failure.with_detail())
    }

    fn new(reason: Reason, cause: &str) -> Self {
        Self { reason, other: None, cause: text::cut(&text::one_line(cause), MAX_CAUSE) }
    }

    /// For a person to read.
    pub fn in_words(&self) -> String {
        let cause = self.cause.as_str();
        let criteria = if cause.is_empty() { "a required criterion" } else { cause };
        match (self.reason, &self.other) {
            (Reason::Failed, None) => format!("it fails {criteria}"),
            (Reason::Failed, Some(other)) => {
                format!("it is stacked on {other}, which fails {criteria}")
            }
            (Reason::Held, None) => format!("it is held for {criteria}"),
            (Reason::Held, Some(other)) => format!("it is stacked on {other}, which is held"),
            (Reason::Clash, Some(other)) => format!("together with {other}, it fails {criteria}"),
            (Reason::Clash, None) => format!("together with another bead, it fails {criteria}"),
            (Reason::TargetRed, _) => format!("the target itself fails {criteria}"),
            (Reason::Conflict, _) if cause.is_empty() => "it has a conflict".into(),
            (Reason::Waiting, _) if cause.is_empty() => "it waits for another bead".into(),
            (Reason::Error, _) if cause.is_empty() => "it could not be judged".into(),
            (Reason::Conflict, Some(other)) => format!("{other} is in its way; {cause}"),
            // An error's message is a sentence already.
            (Reason::Conflict | Reason::Waiting | Reason::Hook | Reason::Error, _) => cause.into(),
        }
    }
}

/// As `status --format json` gives it: `REASON: CAUSE` or `REASON with BEAD: CAUSE`.
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.reason)?;
        if let Some(other) = &self.other {
            write!(f, " with {other}")?;
        }
        if !self.cause.is_empty() {
            write!(f, ": {}", self.cause)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_reads_as_a_sentence() {
        for (reason, other, cause, read) in [
            (Reason::Error, None, "x has no spec", "x has no spec"),
            (Reason::Failed, None, "test (a: skipped)", "it fails test (a: skipped)"),
            (Reason::Failed, Some("a"), "test", "it is stacked on a, which fails test"),
            (Reason::Clash, Some("a"), "test", "together with a, it fails test"),
            (Reason::TargetRed, None, "", "the target itself fails a required criterion"),
        ] {
            let refusal = Refusal { other: other.map(BeadId::from), ..Refusal::new(reason, cause) };
            assert_eq!(refusal.in_words(), read);
        }
    }
}
