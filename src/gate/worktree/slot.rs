//! Taking one of the gate's worktrees, and making it if need be.

use std::path::{Path, PathBuf};

use super::location::{self, Location, slot_name};
use crate::context::Gate;
use crate::error::{Context, Result};
use crate::git::{Checkout, Repo, is_orphan, remove_all};
use crate::model::{Observer, Oid};
use crate::store::{Guarded, Lock, Store};

/// A gate worktree that is ours alone for as long as this lives.
pub struct Slot {
    pub number: usize,
    pub lock: Lock,
    pub checkout: Checkout,
    /// The path that we print, which may be a link to the checkout.
    pub shown: PathBuf,
}

pub fn lock(store: &Store, number: usize) -> Result<Option<Lock>> {
    store.try_lock(Guarded::Slot(number))
}

impl Slot {
    /// The first slot that is free, and whose folder is ours or absent.
    pub fn take(gate: &Gate, commit: &Oid, observer: &dyn Observer) -> Result<Self> {
        let location = Location::of_gate(&gate.repo)?;
        let mut number = 0;
        loop {
            number += 1;
            let Some(lock) = lock(&gate.store, number)? else { continue };
            let name = slot_name(number);
            let shown = location.shown(&name);
            let mut checkout = gate.repo.owned_checkout(&location.real(&name));
            checkout.take_if(|_| !location.is_linked(&name));
            if checkout.is_none() {
                let worktrees = gate.store.lock(Guarded::Worktrees)?;
                checkout = create_slot(&gate.repo, &location, number, commit, &worktrees)?;
            }
            match checkout {
                Some(checkout) if checkout.is_on_branch() => {
                    observer.warn(&format!(
                        "someone has checked a branch out in {}, so it is left alone",
                        shown.display()
                    ));
                }
                Some(checkout) => {
                    return Ok(Self { number, lock, checkout, shown });
                }
                None => observer.warn(&format!(
                    "{} is not provably the gate's worktree, so it is left alone; delete it if \
                     nobody needs it",
                    location::resolve(&shown).display()
                )),
            }
        }
    }
}

/// Makes the slot's worktree and its link, and removes the one that the slot had elsewhere.
/// `None` if something that is not ours is in the way.
fn create_slot(
    repo: &Repo,
    location: &Location,
    number: usize,
    commit: &Oid,
    worktrees: &Lock,
) -> Result<Option<Checkout>> {
    let name = slot_name(number);
    let real = location.real(&name);
    let remove =
        |it: &Path| remove_all(it).with_context(|| format!("cannot remove {}", it.display()));
    location.make(repo)?;
    for earlier in repo.gate_worktrees() {
        if earlier.path != real && location::slot_number(&earlier.path) == Some(number) {
            match repo.owned_checkout(&earlier.path) {
                Some(checkout) if checkout.is_on_branch() => continue,
                Some(checkout) => remove(&checkout.path)?,
                // The repository was moved or copied, and only its record of the worktree is ours.
                None => {}
            }
            remove(&earlier.git_dir)?;
        }
    }
    // Left by a repository that once had this one's path.
    if location.has_links() && is_orphan(&real) {
        remove(&real)?;
    }
    if !location.link(&name, &real)? {
        return Ok(repo.owned_checkout(&location.shown(&name)).filter(Checkout::is_on_branch));
    }
    match repo.owned_checkout(&real) {
        Some(checkout) => Ok(Some(checkout)),
        None => repo.create_checkout(&real, commit, &worktrees.file),
    }
}

impl Drop for Slot {
    /// A branch that a criterion checked out must not look like a person's.
    fn drop(&mut self) {
        if self.checkout.is_on_branch() {
            self.checkout.detach().ok();
        }
    }
}
