//! Lending a bead's worktree to an agent, with a private git in it, and taking it back.

use serde::{Deserialize, Serialize};

use crate::error::Result;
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

/// Does nothing if the worktree is not lent. `lock` is that of the bead's loop.
pub fn end(store: &Store, bead: &BeadId, lock: &Lock) -> Result<()> {
    let key = digest(bead);
    let Some(loan) = store.load::<Loan>(&key)? else { return Ok(()) };
    loan.git.detach(&lock.file)?;
    store.forget(Record::Loan, &key)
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
