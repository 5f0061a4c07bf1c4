//! Finishing or undoing a landing. The same function ends one that went well, one that failed, and
//! one that a kill left behind, so the rare paths are the common one.

use anyhow::bail;

use super::journal::{Journal, Stage};
use super::upstream::Upstream;
use crate::context::Gate;
use crate::error::{Code, Failure, Result, contain};
use crate::git::Rollback;
use crate::model::Observer;
use crate::run;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// The target holds it, and it is recorded.
    Landed,
    /// The remote holds it, and it is recorded. The journal stays until the target here has followed.
    Pushed,
    /// It did not happen, and nothing of it is left.
    Undone,
    /// It is too early to tell, and the journal stays.
    Unknown,
}

/// The caller holds the turn for our own landings, and the lock on git's journals for the others.
pub fn conclude(gate: &Gate, journal: &Journal, observer: &dyn Observer) -> Result<Fate> {
    let fate = match &journal.stage {
        Stage::Merging { pid }
            if run::is_alive(*pid) && journal.is_target_at_base(&gate.repo)? =>
        {
            Fate::Unknown
        }
        // It has no beads: if any arrive, the last hook writes the journal anew.
        Stage::Merging { .. } => Fate::Undone,
        Stage::Allowed { pid, .. } => {
            // Asked first: a git that has ended by now has made its move by now.
            let may_still_land = run::is_alive(*pid);
            if journal.has_landed(&gate.repo)? {
                Fate::Landed
            } else if may_still_land {
                Fate::Unknown
            } else {
                Fate::Undone
            }
        }
        Stage::Pushing => ask_remote(gate, journal, observer)?,
        Stage::Moving { .. } if journal.has_landed(&gate.repo)? => Fate::Landed,
        Stage::Moving { checkout, is_pushed } => {
            if let Some(rollback) = checkout {
                put_back(gate, journal, rollback)?;
            }
            if *is_pushed { Fate::Pushed } else { Fate::Undone }
        }
    };
    if matches!(fate, Fate::Landed | Fate::Pushed) {
        journal.record(gate)?;
    }
    if matches!(fate, Fate::Landed | Fate::Undone) {
        journal.forget(&gate.store)?;
    }
    Ok(fate)
}

/// Only the remote knows whether a push that we did not see to its end arrived.
fn ask_remote(gate: &Gate, journal: &Journal, observer: &dyn Observer) -> Result<Fate> {
    match contain(Upstream::fetch(&gate.repo, &journal.target))? {
        Ok(upstream) if upstream.holds(&gate.repo, &journal.commit)? => Ok(Fate::Pushed),
        Ok(_) => Ok(Fate::Undone),
        Err(failure) => {
            observer.warn(&format!(
                "cannot tell whether an earlier merge pushed {}: {}",
                journal.commit.short(),
                failure.message
            ));
            Ok(Fate::Unknown)
        }
    }
}

fn put_back(gate: &Gate, journal: &Journal, rollback: &Rollback) -> Result<()> {
    let repo = &gate.repo;
    if !repo.has_commit(&journal.commit) || !journal.is_target_at_base(repo)? {
        return Ok(());
    }
    let Some(checkout) = repo.worktree_of(&journal.target)? else { return Ok(()) };
    let paths = repo.changed_paths(&journal.base, &journal.commit)?;
    let Err(error) = rollback.run(&checkout, &paths, &journal.base, &journal.commit) else {
        return Ok(());
    };
    let failure = Failure::of(&error);
    bail!(
        Code::TargetBusy
            .because(format!(
                "a landing on {} failed, and not all files in {} could be put back",
                journal.target,
                checkout.path.display()
            ))
            .detail(failure.detail.unwrap_or(failure.message))
            .hint("make room or fix the permissions, then merge again, which puts them back first")
    )
}
