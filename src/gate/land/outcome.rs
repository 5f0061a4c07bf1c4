//! What became of each bead in a merge.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Failure;
use crate::gate::bead::flakes::Flake;
use crate::model::{BeadId, BranchName, Oid, Reason, Refusal, Verdict};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct BeadOutcome {
    pub bead: BeadId,
    pub landed: bool,
    pub already_landed: bool,
    /// The verified commit that the target moved to.
    pub commit: Option<Oid>,
    pub reason: Option<Reason>,
    /// The beads that it clashes or conflicts with, or the failing one that it is stacked on.
    pub other_beads: Vec<BeadId>,
    /// Required criteria that failed and were changed before the landing.
    pub spec_changed: Vec<String>,
    /// The run that kept it out.
    pub verdict: Option<Verdict>,
    pub error: Option<Failure>,
    /// With `--pr`: the address of the pull request whose branch moved to `commit`, or else that branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
    /// Whether that pull request lists a hold on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_held: bool,
}

impl BeadOutcome {
    fn new(bead: &BeadId) -> Self {
        Self { bead: bead.clone(), ..Self::default() }
    }

    pub fn landed(bead: &BeadId, commit: &Oid) -> Self {
        Self { landed: true, commit: Some(commit.clone()), ..Self::new(bead) }
    }

    pub fn failed(bead: &BeadId, reason: Reason, verdict: Verdict) -> Self {
        Self { reason: Some(reason), verdict: Some(verdict), ..Self::new(bead) }
    }

    pub fn refused(bead: &BeadId, failure: Failure) -> Self {
        let reason = Reason::of(&failure);
        Self { reason: Some(reason), error: Some(failure), ..Self::new(bead) }
    }

    pub(super) fn with(self, others: Vec<BeadId>) -> Self {
        Self { other_beads: others, ..self }
    }

    /// `None` if it landed.
    pub fn refusal(&self) -> Option<Refusal> {
        let refusal = match (&self.verdict, &self.error) {
            (Some(verdict), _) => Refusal::by_verdict(self.reason?, verdict),
            (None, error) => Refusal::by_error(error.as_ref()?),
        };
        Some(Refusal { other: self.other_beads.last().cloned(), ..refusal })
    }

    /// Whether a required criterion or a hook is what kept it out.
    pub fn is_red(&self) -> bool {
        matches!(
            self.reason,
            Some(Reason::Failed | Reason::Held | Reason::Clash | Reason::TargetRed | Reason::Hook)
        )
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
