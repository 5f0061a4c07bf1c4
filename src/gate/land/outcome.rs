//! What became of each bead in a merge.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Code, Failure};
use crate::gate::verdict::Verdict;
use crate::git::Oid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// A required criterion fails on the target with this bead alone.
    Failed,
    Conflict,
    /// It passes alone, but fails together with another bead.
    Clash,
    /// The target fails the repository-wide criteria without this bead.
    TargetRed,
    Error,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct BeadOutcome {
    pub bead: String,
    pub landed: bool,
    pub already_landed: bool,
    /// The verified commit that the target moved to.
    pub commit: Option<Oid>,
    pub reason: Option<Reason>,
    /// The bead that it clashes or conflicts with.
    pub other_bead: Option<String>,
    /// Required criteria that failed and were changed before the landing.
    pub spec_changed: Vec<String>,
    /// The run that kept it out.
    pub verdict: Option<Verdict>,
    pub error: Option<Failure>,
}

impl BeadOutcome {
    pub(super) fn landed(bead: &str, commit: &Oid) -> Self {
        Self {
            bead: bead.to_owned(),
            landed: true,
            commit: Some(commit.clone()),
            ..Self::default()
        }
    }

    pub fn refused(bead: &str, failure: Failure) -> Self {
        let reason = if failure.code == Code::Conflict { Reason::Conflict } else { Reason::Error };
        Self {
            bead: bead.to_owned(),
            reason: Some(reason),
            error: Some(failure),
            ..Self::default()
        }
    }

    /// Whether a required criterion is what kept it out.
    pub fn is_red(&self) -> bool {
        matches!(self.reason, Some(Reason::Failed | Reason::Clash | Reason::TargetRed))
    }
}

/// A bead that `--all` passed over.
#[derive(Serialize, JsonSchema)]
pub struct Skipped {
    pub bead: String,
    pub reason: String,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct MergeReport {
    pub target: String,
    pub beads: Vec<BeadOutcome>,
    pub skipped: Vec<Skipped>,
    /// The run that passed the commit that landed.
    pub verdict: Option<Verdict>,
}
