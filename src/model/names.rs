//! The names of beads, branches and runs.

use crate::text::name_type;

pub const BRANCH_PREFIX: &str = "ralph/";
/// That of a pull request's branch. A landing there is only a proposal.
pub const PULL_PREFIX: &str = "ralph-pr/";

name_type! {
    /// A bead's branch has this name, with or without `ralph/` before it.
    BeadId
}

name_type! {
    /// Without `refs/heads/` or `refs/remotes/REMOTE/`.
    BranchName
}

name_type! {
    /// What `git ralph log --run` takes.
    RunId
}

/// The bead that a branch of this name would be.
pub fn id_of(branch: &str) -> BeadId {
    branch.strip_prefix(BRANCH_PREFIX).unwrap_or(branch).into()
}
