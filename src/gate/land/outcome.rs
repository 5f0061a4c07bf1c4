//! What became of each bead in a merge.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Failure};
use crate::gate::bead::flakes::Flake;
use crate::model::{BeadId, BranchName, Oid, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// A required criterion fails on the target with this bead alone.
    Failed,
    Conflict,
    /// It passes alone, but fails together with another bead.
    Clash,
    /// The target fails the repository-wide criteria without this bead.
    TargetRed,
    /// A bead in its `depends_on` is neither landed nor landing.
    Waiting,
    Error,
}

crate::text::display_as_serialised!(Reason);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct BeadOutcome {
    pub bead: BeadId,
    pub landed: bool,
    pub already_landed: bool,
    /// The verified commit that the target moved to.
    pub commit: Option<Oid>,
    pub reason: Option<Reason>,
    /// The bead that it clashes or conflicts with, or the failing one that it is stacked on.
    pub other_bead: Option<BeadId>,
    /// All such beads, of which `other_bead` is the last. Some fail only three or more together.
    pub other_beads: Vec<BeadId>,
    /// Required criteria that failed and were changed before the landing.
    pub spec_changed: Vec<String>,
    /// The run that kept it out.
    pub verdict: Option<Verdict>,
    pub error: Option<Failure>,
}

impl BeadOutcome {
    fn new(bead: &BeadId) -> Self {
        let (commit, reason, other_bead, spec_changed, verdict, error) = Default::default();
        let (bead, landed, already_landed) = (bead.to_owned(), false, false);
        Self {
            bead,
            landed,
            already_landed,
            commit,
            reason,
            other_bead,
            other_beads: Vec::new(),
            spec_changed,
            verdict,
            error,
        }
    }

    pub(super) fn landed(bead: &BeadId, commit: &Oid) -> Self {
        Self { landed: true, commit: Some(commit.clone()), ..Self::new(bead) }
    }

    pub(super) fn failed(bead: &BeadId, reason: Reason, verdict: Verdict) -> Self {
        Self { reason: Some(reason), verdict: Some(verdict), ..Self::new(bead) }
    }

    pub fn refused(bead: &BeadId, failure: Failure) -> Self {
        let reason = match failure.code {
            Code::Conflict => Reason::Conflict,
            Code::Waiting => Reason::Waiting,
            _ => Reason::Error,
        };
        Self { reason: Some(reason), error: Some(failure), ..Self::new(bead) }
    }

    pub(super) fn with(self, others: Vec<BeadId>) -> Self {
        Self { other_bead: others.last().cloned(), other_beads: others, ..self }
    }

    /// Whether a required criterion is what kept it out.
    pub fn is_red(&self) -> bool {
        matches!(self.reason, Some(Reason::Failed | Reason::Clash | Reason::TargetRed))
    }
}

/// A bead that `--all` passed over.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub bead: BeadId,
    pub reason: String,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct MergeReport {
    pub target: BranchName,
    pub beads: Vec<BeadOutcome>,
    pub skipped: Vec<Skipped>,
    /// The run that passed the commit that landed.
    pub verdict: Option<Verdict>,
    /// What failed on that commit before it passed on a second run.
    pub flaky: Vec<Flake>,
}
