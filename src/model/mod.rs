//! The values that all other folders share: ids, verdicts and events. No I/O.

mod event;
mod hold;
mod issue;
mod names;
mod oid;
mod refusal;
pub mod schedule;
mod stored_spec;
mod tests;
mod verdict;

pub use event::{
    Event, EventKind, InRun, LoopProgress, LoopStage, Observer, ProgressOnly, StepId, replay,
};
pub use hold::Hold;
pub use issue::{Blocker, Issue};
pub use names::{BRANCH_PREFIX, BeadId, BranchName, PULL_PREFIX, RunId, id_of};
pub use oid::Oid;
pub use refusal::{Reason, Refusal};
pub use stored_spec::StoredSpec;
pub use tests::{Reading, TestCase, TestFailure, TestResults, TestStatus};
pub use verdict::{
    CHECKS_CHANGED, COMMAND_NOT_FOUND, Cause, CriterionResult, HOLD, Outcome, PROOF, PROTECT,
    Passed, Reuse, Status, TESTS_REWRITTEN, TESTS_SILENCED, Verdict, seconds,
};
