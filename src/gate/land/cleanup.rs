//! Removing a landed bead's worktree and branch, unless they hold anything that did not land.

use crate::context::Gate;
use crate::error::{Failure, Result};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::{branch, left_out};
use crate::gate::landed::standing;
use crate::gate::policy;
use crate::gate::worktree::location;
use crate::gate::worktree::trash::Trashed;
use crate::git::{Branch, Removable, Worktree};
use crate::model::{BeadId, BranchName, Observer, id_of};
use crate::run::check_interrupt;
use crate::spec::Config;
use crate::store::{Guarded, Lock};
use crate::text;

pub(super) enum Fate {
    Removed,
    /// Someone else removed it first.
    Gone,
    /// With the reason.
    Kept(String),
}

/// Never fails: the landing stands whatever happens here.
pub fn run(gate: &Gate, branch: &Branch, config: &Config, observer: &dyn Observer) {
    let fate = remove_bead(gate, branch, config, observer).unwrap_or_else(|error| {
        let failure = Failure::of(&error);
        Fate::Kept(text::one_line(&failure.detail.unwrap_or(failure.message)))
    });
    match fate {
        Fate::Kept(why) => {
            observer.warn(&format!("kept {} and its worktree: {why}", branch.label()));
        }
        Fate::Removed => observer.note(&format!("removed {}", branch.label())),
        Fate::Gone => observer.note(&format!("{} is already removed", branch.label())),
    }
}

/// Does the same for every bead that `target` holds, but for those that are `done` already.
pub fn of_earlier_landings(
    gate: &Gate,
    target: &BranchName,
    done: impl Fn(&BeadId) -> bool,
    observer: &dyn Observer,
) -> Result<()> {
    let (policy, receiver) = policy::load_with_receiver(&gate.repo, Some(target))?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let config = receiver.config(&gate.repo)?;
    for branch in
        standing::landed_branches(&survey)?.iter().filter(|branch| !done(&id_of(&branch.name)))
    {
        check_interrupt()?;
        run(gate, branch, &config, observer);
    }
    Ok(())
}

/// Edits, and what `status` does not show: overlooked files, and worktrees nested in this one.
pub(super) fn unsaved_in(gate: &Gate, bead: &BeadId, worktree: &Worktree) -> Result<Vec<String>> {
    let mut unsaved = left_out::other_edits(&gate.store, bead, worktree)?;
    unsaved.extend(worktree.overlooked()?);
    for other in gate.repo.checkout_paths() {
        if let Ok(nested) = other.strip_prefix(&worktree.path)
            && other != worktree.path
            && other.exists()
        {
            unsaved.push(nested.to_string_lossy().into_owned());
        }
    }
    Ok(unsaved)
}

/// Removes a worktree that has no edits, after saving the files that git would delete with it.
fn remove_worktree(
    gate: &Gate,
    bead: &BeadId,
    worktree: &Worktree,
    config: &Config,
    lock: &Lock,
    observer: &dyn Observer,
) -> Result<()> {
    let left_out = left_out::untracked(&gate.store, bead, worktree)?;
    let trashed = Trashed::from(gate, worktree, config, &left_out)?;
    if let Err(error) = gate.repo.remove_worktree(&worktree.path, &lock.file) {
        trashed.put_back();
        return Err(error);
    }
    if !trashed.paths.is_empty() {
        let paths: Vec<_> = trashed.paths.iter().map(|path| path.to_string_lossy()).collect();
        let folder = trashed.folder.display();
        observer.note(&format!("moved {} to the trash, {folder}", text::some_of(&paths)));
    }
    Ok(())
}

pub(super) fn remove_bead(
    gate: &Gate,
    branch: &Branch,
    config: &Config,
    observer: &dyn Observer,
) -> Result<Fate> {
    let bead = id_of(&branch.name);
    let lock = gate.store.lock(Guarded::Worktrees)?;
    let reason = |why: &str| Ok(Fate::Kept(why.to_owned()));
    if branch.remote.is_some() {
        return reason("it is the remote's branch");
    }
    let Some(now) = gate.repo.local_branch(&branch.name)? else { return Ok(Fate::Gone) };
    if now != *branch {
        return reason("it has commits that did not land");
    }
    if branch::has_live_loop(&gate.store, &bead) || gate.repo.is_being_rewritten(&branch.name) {
        return reason("a loop or a rebase is at work on it");
    }
    if let Some(worktree) = gate.repo.worktree_of(&branch.name)? {
        if worktree.is_main {
            return reason("it is checked out in the main worktree");
        }
        // First, since git overlooks the work in a folder that it cannot read.
        let _removable = Removable::make(&worktree.path)?;
        let edits = unsaved_in(gate, &bead, &worktree)?;
        if !edits.is_empty() {
            return reason(&format!(
                "{} has uncommitted changes ({})",
                location::shown(&gate.repo, &worktree.path).display(),
                text::some_of(&edits)
            ));
        }
        remove_worktree(gate, &bead, &worktree, config, &lock, observer)?;
    }
    location::remove_dead_link(&branch::worktree_path(&gate.repo, &bead));
    gate.repo.delete_branch(branch, &lock.file)?;
    Ok(Fate::Removed)
}
