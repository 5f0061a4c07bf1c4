//! Landings by plain git. Our hook allows one, and git makes it afterwards, or fails to.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::advance::{Arrived, Journal};
use crate::error::Result;
use crate::event::Observer;
use crate::gate::Gate;
use crate::git::{Oid, Repo};
use crate::run;
use crate::store::{Lock, Store, digest};

/// The folder of the landings that a hook has allowed.
const ALLOWED: &str = "allowed";

/// How long git may take from our hook's answer to the move of the branch.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct Allowed {
    /// The git that is to make it.
    pid: u32,
    #[serde(flatten)]
    journal: Journal,
}

/// A merge that passed the hook at its start, and is about to write its files.
#[derive(Serialize, Deserialize)]
struct Merging {
    pid: u32,
    base: Oid,
}

fn lock_name(target: &str) -> String {
    format!("verifying-{}", digest(target))
}

fn merging_file(target: &str) -> String {
    format!("cache/merging-{}.json", digest(target))
}

/// Held by a hook while it judges an update of `target`. `git ralph merge` waits for it.
pub fn announce(store: &Store, target: &str) -> Result<Lock> {
    store.lock_shared(&lock_name(target))
}

/// Has `git ralph merge` also wait until the git with this `pid` has moved `target` off `base`.
pub fn announce_merge(store: &Store, target: &str, base: &Oid, pid: u32) -> Result<()> {
    store.save(&merging_file(target), &Merging { pid, base: base.clone() })
}

/// Waits while plain git is landing something on `target`.
pub fn wait(repo: &Repo, store: &Store, target: &str, observer: &dyn Observer) -> Result<()> {
    if store.try_lock(&lock_name(target))?.is_none() {
        observer.note(&format!("waiting for git, which is verifying an update of {target}"));
        store.lock(&lock_name(target))?;
    }
    let Some(Merging { pid, base }) = store.recall(&merging_file(target)) else { return Ok(()) };
    let started = Instant::now();
    while run::is_alive(pid)
        && started.elapsed() < GRACE
        && repo.local_branch(target)?.is_some_and(|branch| branch.tip == base)
    {
        run::sleep(Duration::from_millis(10))?;
    }
    store.forget(&merging_file(target))
}

/// Notes a landing that the git with this `pid` may now make. `settle` records it once it has.
pub fn allow(store: &Store, journal: Journal, pid: u32) -> Result<()> {
    let name = digest(&(&journal.target, &journal.commit));
    store.save(&format!("{ALLOWED}/{name}.json"), &Allowed { pid, journal })
}

/// Records the allowed landings that git has made, and forgets those that it gave up. A hook manager
/// may never tell us that git is done, so every command begins with this.
pub fn settle(gate: &Gate) -> Result<()> {
    let (repo, store) = (&gate.repo, &gate.store);
    for file in store.list(ALLOWED).iter().map(|name| format!("{ALLOWED}/{name}")) {
        let _lock = store.lock(ALLOWED)?;
        let Some(Allowed { pid, journal }) = store.recall(&file) else { continue };
        // Asked first: a git that has ended by now has made its move by now.
        let may_still_land = run::is_alive(pid);
        let landed = match repo.local_branch(&journal.target)? {
            Some(branch) if branch.tip != journal.base && repo.has_commit(&journal.commit) => {
                repo.is_ancestor(&journal.commit, &branch.tip)?
            }
            _ => false,
        };
        for Arrived { bead, landing, spec_changed } in journal.beads.iter().filter(|_| landed) {
            gate.record_landing(bead, landing, &journal.commit, spec_changed)?;
        }
        if landed || !may_still_land {
            store.forget(&file)?;
        }
    }
    Ok(())
}
