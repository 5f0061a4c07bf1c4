//! What became of each bead in a merge.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Code, Failure};
use crate::model::{BeadId, BranchName, Oid, Verdict};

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
    /// A bead in its `depends_on` is neither landed nor landing.
    Waiting,
    Error,
}

crate::text::display_as_serialised!(Reason);

#[derive(Clone, Serialize, JsonSchema)]
pub struct BeadOutcome {
    pub bead: BeadId,
    pub landed: bool,
    pub already_landed: bool,
    /// The verified commit that the target moved to.
    pub commit: Option<Oid>,
    pub reason: Option<Reason>,
    /// The bead that it clashes or conflicts with.
    pub other_bead: Option<BeadId>,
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

    /// Whether a required criterion is what kept it out.
    pub fn is_red(&self) -> bool {
        matches!(self.reason, Some(Reason::Failed | Reason::Clash | Reason::TargetRed))
    }
}

/// A bead that `--all` passed over.
#[derive(Serialize, JsonSchema)]
pub struct Skipped {
    pub bead: BeadId,
    pub reason: String,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct MergeReport {
    pub target: BranchName,
    pub beads: Vec<BeadOutcome>,
    pub skipped: Vec<Skipped>,
    /// The run that passed the commit that landed.
    pub verdict: Option<Verdict>,
}

impl MergeReport {
    /// The red bead that a failed one is stacked on, if the failed one's own criteria all pass.
    pub fn blocker_of<'a>(&'a self, outcome: &'a BeadOutcome) -> Option<&'a BeadId> {
        let verdict =
            outcome.verdict.as_ref().filter(|_| outcome.reason == Some(Reason::Failed))?;
        let has_failed = |bead: &BeadId| {
            self.beads.iter().any(|it| it.bead == *bead && it.reason == Some(Reason::Failed))
        };
        verdict.blocker_of(&outcome.bead, has_failed)
    }
}
