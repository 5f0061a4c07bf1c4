//! What `git ralph summary` says.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::gate::bead::left_out::LeftOut;
use crate::loops::state::ending::Status;
use crate::model::{BeadId, BranchName};
use crate::overview::next::NeedKind;

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    #[schemars(with = "String")]
    pub since: Timestamp,
    pub target: BranchName,
    /// What a person must do, however long it has waited. The most pressing comes first.
    pub needs_you: Vec<Need>,
    /// The open ones, as the last `run` found them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pull_requests: Vec<Proposal>,
    /// The beads that were worked on, judged or landed since then, and those still to come.
    pub beads: Vec<Line>,
    pub totals: Totals,
    /// How many tests the repository's suite skipped when it last judged one of these beads.
    pub tests_skipped: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct Proposal {
    /// Its address, or its branch if the forge has yet to open it.
    pub link: String,
    pub beads: Vec<BeadId>,
    pub waits_for: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Need {
    pub bead: BeadId,
    pub title: Option<String>,
    pub kind: NeedKind,
    /// For a blocked agent, its own question.
    pub reason: String,
    pub command: String,
    /// For a bead that has no spec, or was taken back: the command that gives it up instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub give_up: Option<String>,
    /// The beads that cannot land until this one has.
    pub holds_back: Vec<BeadId>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SummaryLine")]
pub struct Line {
    pub bead: BeadId,
    pub title: Option<String>,
    pub outcome: Outcome,
    /// These three are null for a bead without a loop; the cost also if its agent reports none.
    pub iterations: Option<u32>,
    pub elapsed_ms: Option<u64>,
    pub cost_usd: Option<f64>,
    /// Added plus removed; null if it has no commits.
    pub lines_changed: Option<u64>,
    /// Null unless the test guard judged the bead alone.
    pub tests_added: Option<usize>,
    pub marks: Vec<Mark>,
    /// The files that its loop would not commit.
    pub left_out: Vec<LeftOut>,
    #[serde(skip)]
    pub tests_skipped: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "SummaryOutcome")]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Landed,
    /// It is on an open pull request.
    Proposed,
    /// It went past the gate by the override.
    Overridden,
    /// It landed, but a revert or a reset has taken it off the target.
    TakenBack,
    Undone,
    Refused,
    /// The last verdict on a bead that has no loop.
    Passed,
    Failed,
    Queued,
    /// A prerequisite has not landed.
    Waiting,
    Planned,
    #[serde(untagged)]
    Loop(Status),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// It changed what tests of the target expect.
    Rewritten,
    /// None of its required criteria fails without its work.
    Unproven,
    /// It adds a comment that switches off a linter, a type checker or a measure of coverage.
    Suppresses,
    /// A criterion passed only on another try.
    Flaky,
    /// It had no required criterion.
    Unverified,
    /// Its spec was changed after a criterion failed, or while its loop ran.
    SpecChanged,
}

crate::text::display_as_serialised!(Outcome, Mark);

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SummaryTotals")]
pub struct Totals {
    pub beads: usize,
    pub landed: usize,
    pub iterations: u32,
    /// Summed over the loops, which may have run side by side.
    pub elapsed_ms: u64,
    pub cost_usd: Option<f64>,
    pub lines_changed: u64,
    pub tests_added: Option<usize>,
}

impl Totals {
    pub fn of(lines: &[Line]) -> Self {
        Self {
            beads: lines.len(),
            landed: lines.iter().filter(|line| line.outcome == Outcome::Landed).count(),
            iterations: lines.iter().filter_map(|line| line.iterations).sum(),
            elapsed_ms: lines.iter().filter_map(|line| line.elapsed_ms).sum(),
            cost_usd: lines.iter().filter_map(|line| line.cost_usd).reduce(|sum, it| sum + it),
            lines_changed: lines.iter().filter_map(|line| line.lines_changed).sum(),
            tests_added: lines
                .iter()
                .filter_map(|line| line.tests_added)
                .reduce(|sum, it| sum + it),
        }
    }
}
