//! The result of judging a feature.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Failure;
use crate::model::{BeadId, BranchName, CriterionResult, Verdict};

#[derive(Serialize, JsonSchema)]
pub struct FeatureRun {
    pub target: BranchName,
    pub tasks: Vec<FeatureTask>,
    /// Of the combined tree.
    pub verdict: Verdict,
    /// One for each of the verdict's criteria, in order.
    pub attributions: Vec<Attribution>,
}

#[derive(Serialize, JsonSchema)]
pub struct FeatureTask {
    pub bead: BeadId,
    pub title: Option<String>,
    pub landed: bool,
    /// The files that it changes.
    pub files: Vec<String>,
    pub impact_paths: Vec<String>,
    /// Why it is not in the combined tree.
    pub error: Option<Failure>,
    /// The beads that it merges with cleanly only one at a time.
    pub conflicts_with: Vec<BeadId>,
}

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Blame {
    /// The bead that a failure belongs to; null for a pass, and if no bead is shown to cause it.
    pub task: Option<BeadId>,
    /// The bead without which that one passes.
    pub with: Option<BeadId>,
}

impl Blame {
    pub fn beads(&self) -> impl Iterator<Item = &BeadId> {
        self.task.iter().chain(&self.with)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Attribution {
    #[serde(flatten)]
    pub blame: Blame,
    /// For the first 100 failing tests of a required criterion, in order.
    pub tests: Vec<Blame>,
    /// The criterion's message with only its own bead merged, if it fails there too.
    #[serde(skip)]
    pub alone: Option<String>,
    /// The same for criteria that are one run of one command.
    #[serde(skip)]
    pub execution: String,
}

impl FeatureRun {
    pub fn results(&self) -> impl Iterator<Item = (&CriterionResult, &Attribution)> {
        self.verdict.criteria.iter().zip(&self.attributions)
    }

    /// The failures of the criteria that a landed bead passed when it landed.
    pub fn regressions(&self) -> impl Iterator<Item = (&CriterionResult, &Attribution)> {
        self.results().filter(|(result, _)| {
            let is_its =
                |task: &FeatureTask| task.landed && result.bead.as_ref() == Some(&task.bead);
            result.blocks() && result.command.is_some() && self.tasks.iter().any(is_its)
        })
    }
}
