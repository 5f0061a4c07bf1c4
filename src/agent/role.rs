//! Telling an agent's processes from the user's.

use std::process::Command;

use anyhow::bail;

use crate::error::{Code, Result};
use crate::git::Repo;

const ROLE: &str = "RALPH_ROLE";
const REPOSITORY: &str = "RALPH_REPOSITORY";

#[derive(Clone, Copy)]
pub enum Role {
    Work,
    /// With the number of checks.
    Review(usize),
}

/// All that the command starts inherits the mark.
pub(super) fn mark(command: &mut Command, repo: &Repo, role: Role) {
    match role {
        Role::Work => command.env(ROLE, "work"),
        Role::Review(checks) => command.env(ROLE, "review").env("RALPH_CHECKS", checks.to_string()),
    };
    command.env(REPOSITORY, &repo.common_dir);
}

/// Whether this process is under a loop of any repository.
pub fn is_under_a_loop() -> bool {
    std::env::var_os(ROLE).is_some_and(|role| !role.is_empty())
}

/// Fails if this process is under a loop of `repo`. Any other repository, its private git included,
/// is the agent's own business.
pub fn require_user(repo: &Repo, what: &str) -> Result<()> {
    if is_under_a_loop() && std::env::var_os(REPOSITORY).is_some_and(|path| path == repo.common_dir)
    {
        bail!(
            Code::NotForAgents.because(format!("an agent may not {what}")).hint(
                "edit the files in your own worktree; the loop commits, judges and lands them"
            )
        );
    }
    Ok(())
}
