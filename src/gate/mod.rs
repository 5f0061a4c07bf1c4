//! The use cases around one question: which beads would this update bring in, and does the
//! resulting tree pass?

pub mod approve;
pub mod arrival;
pub mod bead;
pub mod candidate;
pub mod clean;
mod copies;
pub mod demo;
pub mod engine;
pub mod hooks;
pub mod in_place;
pub mod init;
pub mod install;
pub mod land;
mod ledger;
pub mod log;
mod ownership;
pub mod policy;
mod protect;
mod reverts;
pub mod spec_edit;
pub mod specs;
pub mod start;
pub mod status;
pub mod sync;
mod tracker;
pub mod verdict;
pub mod verify;
pub mod workspace;

use std::path::PathBuf;

use crate::error::Result;
use crate::git::Repo;
use crate::store::Store;

/// A repository, with what we store about it.
pub struct Gate {
    pub repo: Repo,
    pub store: Store,
}

impl Gate {
    pub fn open() -> Result<Self> {
        let gate = Self::open_unchecked()?;
        gate.repo.require_modern_git()?;
        Ok(gate)
    }

    /// For paths that may finish without starting git, and check its version once they must.
    pub fn open_unchecked() -> Result<Self> {
        let repo = Repo::discover()?;
        let gate = Self { store: Store::new(&repo.common_dir), repo };
        // A landing that cannot be recorded now, as where `.git` is read-only, is left for later.
        land::plain::settle(&gate).ok();
        Ok(gate)
    }

    /// The folder that holds the beads' worktrees.
    pub fn worktree_root(&self) -> PathBuf {
        workspace::location::worktree_root(&self.repo)
    }

    fn make_worktree_root(&self) -> Result<()> {
        workspace::location::make_worktree_root(&self.repo)
    }

    /// The prefix for every criterion's shell, from `ralph.runner`.
    fn runner(&self) -> Option<&str> {
        self.repo.config.get("ralph.runner")
    }
}
