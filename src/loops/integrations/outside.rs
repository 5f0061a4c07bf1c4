//! What a loop's state keeps of its mirror in Archon.

use serde::{Deserialize, Serialize};

/// What `Outside::task_done` means, for a reason that the user reads.
pub const DONE_ELSEWHERE: &str = "the task was marked done in Archon";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outside {
    pub(super) document_id: Option<String>,
    pub task_id: Option<String>,
    /// Somebody else marked the task done.
    pub task_done: bool,
    /// Our first update has not reached the task, so a `done` there is from earlier work.
    pub reopens_task: bool,
    /// The last iteration that the harness notes hold.
    pub(super) noted: u32,
    /// The latest state has not got there.
    pub behind: bool,
}
