//! Removing a landed bead's worktree and branch, unless they hold anything that did not land.

use std::fs;
use std::path::PathBuf;

use crate::context::Gate;
use crate::error::{Failure, Result};
use crate::gate::arrival::standing;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::branch;
use crate::gate::policy;
use crate::gate::worktree::copied::CopiedFiles;
use crate::git::{Branch, Removable, Worktree};
use crate::model::{BeadId, BranchName, Observer, id_of};
use crate::run::check_interrupt;
use crate::spec::{Config, Globs};
use crate::text;

enum Fate {
    Removed,
    /// Someone else removed it first.
    Gone,
    /// With the reason.
    Kept(String),
}

/// Never fails: the landing stands whatever happens here.
pub fn run(gate: &Gate, branch: &Branch, config: &Config, observer: &dyn Observer) {
    let fate = remove_bead(gate, branch, config).unwrap_or_else(|error| {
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
    for branch in standing::landed_branches(&survey)?.iter().filter(|it| !done(&id_of(&it.name))) {
        check_interrupt()?;
        run(gate, branch, &config, observer);
    }
    Ok(())
}

/// Edits, and what `status` does not show: overlooked files, worktrees nested in this one,
/// and ignored settings files that are not just the main checkout's.
fn unsaved_in(gate: &Gate, worktree: &Worktree, config: &Config) -> Result<Vec<String>> {
    let mut unsaved = [worktree.edits()?, worktree.overlooked()?].concat();
    let nested = gate
        .repo
        .worktrees()?
        .into_iter()
        .filter_map(|other| Some(other.path.strip_prefix(&worktree.path).ok()?.to_owned()));
    let copied = CopiedFiles::patterns(&gate.repo, config, policy::load(&gate.repo)?.tip.as_ref())?;
    // The folder `.env/` is a virtual environment, and dependencies bring samples of their own.
    let mut settings = CopiedFiles::matching(worktree, &[".env*".into(), "!**/.env/*".into()])?;
    let dependencies = Globs::new(&Config::default().keep)?;
    settings.retain(|path| !dependencies.matches(path));
    settings.extend(CopiedFiles::matching(worktree, &copied)?);
    settings.sort();
    settings.dedup();
    let is_own = |path: &PathBuf| {
        fs::read(worktree.path.join(path)).ok() != fs::read(gate.repo.root().join(path)).ok()
    };
    let paths = nested.chain(settings.into_iter().filter(is_own));
    unsaved.extend(
        paths.map(|path| path.to_string_lossy().into_owned()).filter(|path| !path.is_empty()),
    );
    Ok(unsaved)
}

fn remove_bead(gate: &Gate, branch: &Branch, config: &Config) -> Result<Fate> {
    let lock = gate.store.lock("worktrees")?;
    let reason = |why: &str| Ok(Fate::Kept(why.to_owned()));
    if branch.remote.is_some() {
        return reason("it is the remote's branch");
    }
    let Some(now) = gate.repo.local_branch(&branch.name)? else { return Ok(Fate::Gone) };
    if now != *branch {
        return reason("it has commits that did not land");
    }
    if branch::has_live_loop(&gate.store, &id_of(&branch.name))
        || gate.repo.is_being_rewritten(&branch.name)
    {
        return reason("a loop or a rebase is at work on it");
    }
    if let Some(worktree) = gate.repo.worktree_of(&branch.name)? {
        if worktree.is_main {
            return reason("it is checked out in the main worktree");
        }
        // First, since git overlooks the work in a folder that it cannot read.
        let _removable = Removable::make(&worktree.path)?;
        let edits = unsaved_in(gate, &worktree, config)?;
        if !edits.is_empty() {
            return reason(&format!(
                "{} has uncommitted changes ({})",
                worktree.path.display(),
                text::some_of(&edits)
            ));
        }
        gate.repo.remove_worktree(&worktree.path, &lock.file)?;
    }
    gate.repo.delete_branch(branch, &lock.file)?;
    Ok(Fate::Removed)
}
