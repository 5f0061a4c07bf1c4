//! Lending a bead's worktree to an agent, with a private git in it, and taking it back.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::branch;
use crate::error::Result;
use crate::gate::worktree::trash;
use crate::git::PrivateGit;
use crate::model::BeadId;
use crate::store::{Guarded, Lock, Record, Store, Stored, digest};

/// Stored first and removed last, so that any command can end a loan that a kill has left.
#[derive(Serialize, Deserialize)]
struct Loan {
    bead: BeadId,
    git: PrivateGit,
}

impl Stored for Loan {
    const RECORD: Record = Record::Loan;
}

pub fn begin(store: &Store, bead: &BeadId, git: PrivateGit) -> Result<()> {
    let loan = Loan { bead: bead.clone(), git };
    store.save(&digest(bead), &loan)?;
    loan.git.attach()
}

/// Does nothing if the worktree is not lent. `lock` is that of the bead's loop. A private git with a
/// stash may hold the only copy of some work, so the stash is kept in the trash, and its place there is returned.
pub fn end(store: &Store, bead: &BeadId, lock: &Lock) -> Result<Option<PathBuf>> {
    let key = digest(bead);
    let Some(loan) = store.load::<Loan>(&key)? else { return Ok(None) };
    loan.git.detach(&lock.file)?;
    let kept = loan
        .git
        .has_stash()
        .then(|| trash::new_place(store, &format!("{}.git", branch::worktree_name(bead))));
    if let Some(place) = &kept {
        // What the agent has broken must not keep the worktree from coming back.
        std::fs::create_dir_all(place)?;
        loan.git.copy_stash_to(place).ok();
    }
    store.forget(Record::Loan, &key)?;
    Ok(kept)
}

/// Ends the loans whose loops are dead. One that cannot be ended now is left for the next command.
pub fn end_abandoned(store: &Store) {
    for key in store.keys(Record::Loan) {
        if let Some(Loan { bead, .. }) = store.recall(&key)
            && let Ok(Some(lock)) = store.try_lock(Guarded::Loop(&bead))
        {
            end(store, &bead, &lock).ok();
        }
    }
}
