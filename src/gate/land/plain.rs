//! Landings by plain git. Our hook allows one, and git makes it afterwards, or fails to.

use std::time::{Duration, Instant};

use super::journal::{Journal, Stage};
use super::recovery::{self, Fate};
use crate::backlog::tell;
use crate::context::Gate;
use crate::error::Result;
use crate::model::{BranchName, Observer};
use crate::run;
use crate::store::{Guarded, Lock, Store};

/// How long git may take from our hook's answer to the move of the branch.
const GRACE: Duration = Duration::from_secs(5);

/// Held by a hook while it judges an update of `target`. `git ralph merge` waits for it.
pub fn announce(store: &Store, target: &BranchName) -> Result<Lock> {
    store.lock_shared(Guarded::Verifying(target))
}

/// Notes what plain git may now do. `settle` records it once git has done it.
pub fn allow(store: &Store, journal: &Journal) -> Result<()> {
    let _lock = store.lock(Guarded::GitJournals)?;
    journal.save(store)
}

/// Waits while plain git is landing something on `target`.
pub fn wait(gate: &Gate, target: &BranchName, observer: &dyn Observer) -> Result<()> {
    let store = &gate.store;
    if store.try_lock(Guarded::Verifying(target))?.is_none() {
        observer.note(&format!("waiting for git, which is verifying an update of {target}"));
        store.lock(Guarded::Verifying(target))?;
    }
    for journal in Journal::all(store).iter().filter(|journal| journal.target == *target) {
        let Some(pid) = journal.stage.git_process() else { continue };
        let started = Instant::now();
        while run::is_alive(pid)
            && started.elapsed() < GRACE
            && journal.is_target_at_base(&gate.repo)?
        {
            run::sleep(Duration::from_millis(10))?;
        }
        // A merge that waits in an editor is waited for only once.
        let _lock = store.lock(Guarded::GitJournals)?;
        if journal.reread(store).is_some_and(|now| matches!(now.stage, Stage::Merging { .. })) {
            journal.forget(store)?;
        }
    }
    Ok(())
}

/// Records the landings that git has made, and forgets those that it gave up. A hook manager may
/// never tell us that git is done, so every command begins with this.
pub fn settle(gate: &Gate, observer: &dyn Observer) -> Result<()> {
    for seen in Journal::all(&gate.store) {
        if seen.stage.git_process().is_none() {
            continue;
        }
        let lock = gate.store.lock(Guarded::GitJournals)?;
        let Some(journal) = seen.reread(&gate.store) else { continue };
        let fate = recovery::conclude(gate, &journal, observer)?;
        // The tracker may run git, and so our hooks.
        drop(lock);
        if fate == Fate::Landed
            && matches!(journal.stage, Stage::Allowed { closes_issues: true, .. })
        {
            for arrived in &journal.beads {
                tell::landing(
                    &gate.repo,
                    &arrived.bead,
                    &journal.target,
                    &journal.commit,
                    observer,
                );
            }
        }
    }
    Ok(())
}
