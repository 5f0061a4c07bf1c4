//! Landings by plain git. Our hook allows one, and git makes it afterwards, or fails to.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::journal::Journal;
use crate::backlog::tell;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::subject::Subject;
use crate::git::Repo;
use crate::model::{BeadId, BranchName, Observer, Oid};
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

fn lock_name(target: &BranchName) -> String {
    format!("verifying-{}", digest(target))
}

fn merging_file(target: &BranchName) -> String {
    format!("cache/merging-{}.json", digest(target))
}

/// Held by a hook while it judges an update of `target`. `git ralph merge` waits for it.
pub fn announce(store: &Store, target: &BranchName) -> Result<Lock> {
    store.lock_shared(&lock_name(target))
}

/// Has `git ralph merge` also wait until the git with this `pid` has moved `target` off `base`.
pub fn announce_merge(store: &Store, target: &BranchName, base: &Oid, pid: u32) -> Result<()> {
    store.save(&merging_file(target), &Merging { pid, base: base.clone() })
}

/// Waits while plain git is landing something on `target`.
pub fn wait(
    repo: &Repo,
    store: &Store,
    target: &BranchName,
    observer: &dyn Observer,
) -> Result<()> {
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
        let landed = journal.has_landed(repo)?;
        if landed {
            journal.record(gate)?;
        }
        if landed || !may_still_land {
            store.forget(&file)?;
        }
    }
    Ok(())
}

/// For a hook that is about to let `target` move: git may still fail to move it.
pub fn close_once_landed(
    repo: &Repo,
    subjects: &[Subject],
    target: &BranchName,
    commit: &Oid,
) -> Result<()> {
    let beads = subjects
        .iter()
        .filter(|subject| subject.whole)
        .map(|subject| subject.bead.clone())
        .collect();
    let record = ToClose { beads, target: target.to_owned(), commit: commit.clone() };
    Store::new(&repo.git_dir).save(TO_CLOSE, &record)
}

/// For the hook that follows a ref update.
pub fn close_if_landed(repo: &Repo, observer: &dyn Observer) -> Result<()> {
    let store = Store::new(&repo.git_dir);
    let record = store.recall(TO_CLOSE);
    store.forget(TO_CLOSE)?;
    if let Some(ToClose { beads, target, commit }) = record
        && repo.local_branch(&target)?.is_some_and(|branch| branch.tip == commit)
    {
        beads.iter().for_each(|bead| tell::landing(repo, bead, &target, &commit, observer));
    }
    Ok(())
}

/// In the worktree's own git directory, where the shim looks for it without starting a process.
const TO_CLOSE: &str = "to-close.json";

/// A landing that a hook has allowed, and that git has yet to make.
#[derive(Serialize, Deserialize)]
struct ToClose {
    beads: Vec<BeadId>,
    target: BranchName,
    commit: Oid,
}
