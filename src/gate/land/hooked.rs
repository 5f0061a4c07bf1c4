//! The user's hooks on a merge or squash commit. They run before the criteria, so the tree that they
//! leave is the one that is judged. HEAD is detached meanwhile, so a hook that commits or resets moves no
//! branch.

use super::combine::Strategy;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::engine::{self, Job, judge};
use crate::gate::worktree::commit_hooks::{self, CommitHooks, PRE_COMMIT, PRE_MERGE_COMMIT};
use crate::git::{Authorship, Repo, Worktree};
use crate::model::{BeadId, InRun, Observer, Oid};

/// The hook that git would run on the files of the commit that this strategy makes. `None` if it
/// would run no hook of the user's at all.
pub fn first_hook(repo: &Repo, strategy: Strategy) -> Result<Option<&'static str>> {
    let hook = match strategy {
        Strategy::Merge | Strategy::NoFastForward => PRE_MERGE_COMMIT,
        Strategy::Squash => PRE_COMMIT,
        Strategy::FastForwardOnly | Strategy::Rebase => return Ok(None),
    };
    let has_any = commit_hooks::exists(repo, hook)? || commit_hooks::exists_for_message(repo)?;
    Ok(has_any.then_some(hook))
}

/// The user's own commit in place of the job's, which is only a draft, once the hooks have passed it.
pub fn commit(
    gate: &Gate,
    job: Job<'_>,
    hook: &str,
    bead: &BeadId,
    observer: &dyn Observer,
) -> Result<Oid> {
    let repo = &gate.repo;
    let draft = repo.commit(job.commit)?;
    let events = InRun { observer, run: &judge::new_run(&job), beads: std::slice::from_ref(bead) };
    let (tree, message) = engine::in_worktree(gate, job, events, |slot, shell| {
        slot.checkout.uncommit(&draft.parents)?;
        let hooks = CommitHooks { repo, shell: &shell.without_runner(), bead };
        hooks.check_files(hook)?;
        let tree = Worktree::at(&slot.checkout.path).staged_tree()?;
        Ok((tree, hooks.check_message(&draft.message)?))
    })?;
    repo.commit_tree(&tree, &draft.parents, &message, Authorship::User)
}
