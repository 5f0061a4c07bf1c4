//! A merge in progress: refused before it touches a file if we can foresee its result, and
//! judged again when git is about to commit it.

use std::collections::HashSet;

use super::decision::{self, Decision, Refusal, RefusalCause, Update, skip_reason};
use super::{recovery, returning};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::arrival::arriving;
use crate::gate::arrival::survey::Survey;
use crate::gate::land::journal::{self, Journal, Stage};
use crate::gate::land::plain;
use crate::gate::policy::{self, Policy};
use crate::git::{Authorship, Caller, MergeHeads, Merged, Repo, Snapshot};
use crate::model::{BranchName, Observer, Oid};

/// Runs when git updates `ORIG_HEAD`, which a merge does before it changes any file.
pub fn before_merge(gate: &Gate, observer: &dyn Observer) -> Result<Option<Refusal>> {
    let heads = MergeHeads::from_environment();
    if heads.commits().is_empty() || skip_reason().is_some() {
        return Ok(None);
    }
    let refusal =
        judge_merge(gate, &heads, true, observer, |base| foresee(&gate.repo, base, &heads))?;
    // On reftable `pre-merge-commit` may still run the criteria; the ref update decides.
    Ok(refusal.filter(|refusal| {
        !matches!(&refusal.cause, RefusalCause::Error(error) if error.code == Code::NotVerified)
    }))
}

pub fn before_merge_commit(gate: &Gate, observer: &dyn Observer) -> Result<Option<Refusal>> {
    let heads = MergeHeads::from_environment();
    let mut judged = None;
    let staged = |base: &Oid| {
        let repo = &gate.repo;
        let parents = [vec![base.clone()], heads.commits()].concat();
        let message = "The merge in progress";
        judged =
            Some(repo.commit_tree(&repo.staged_tree()?, &parents, message, Authorship::Scratch)?);
        Ok(judged.clone())
    };
    let refusal = judge_merge(gate, &heads, false, observer, staged)?;
    Ok(refusal.map(|refusal| Refusal {
        aftermath: judged
            .map(|worktree| recovery::after_refused_merge(&gate.repo, &worktree, &heads.commits())),
        ..refusal
    }))
}

/// `None` if the merge will conflict or we cannot tell; then the ref update decides.
fn foresee(repo: &Repo, base: &Oid, heads: &MergeHeads) -> Result<Option<Oid>> {
    let mut result = base.clone();
    for head in &heads.commits() {
        result = if repo.is_ancestor(&result, head)? {
            head.clone()
        } else if let Ok(Merged::Clean(tree)) = repo.merge_trees(&result, head) {
            repo.commit_tree(
                &tree,
                &[result, head.clone()],
                "The foreseen merge",
                Authorship::Scratch,
            )?
        } else {
            return Ok(None);
        };
    }
    Ok(Some(result))
}

fn judge_merge(
    gate: &Gate,
    heads: &MergeHeads,
    is_early: bool,
    observer: &dyn Observer,
    result: impl FnOnce(&Oid) -> Result<Option<Oid>>,
) -> Result<Option<Refusal>> {
    let Some((policy, branch)) = protected_head(&gate.repo)? else { return Ok(None) };
    let before = Snapshot::take(&gate.repo)?;
    let Some(base) = gate.repo.resolve("HEAD")? else { return Ok(None) };
    if matches!(heads.commits().as_slice(), [head] if journal::announces_move(&gate.store, &branch, Some(&base), head))
        && is_early
    {
        return Ok(None);
    }
    let _announced = plain::announce(&gate.store, &branch)?;
    let receiver = policy::receiver_at(&gate.repo, &branch, Some(base.clone()))?;
    let survey = Survey::new(gate, &policy, &receiver, &heads.commits())?;
    let arriving: HashSet<&Oid> =
        heads.commits().iter().flat_map(|head| survey.graph.reach(head)).collect();
    // Without any heads, as when a hook manager clears the environment, assume a merge.
    if arriving.is_empty() && !heads.commits().is_empty() {
        return Ok(None);
    }
    let Some(commit) = result(&base)? else { return Ok(None) };
    let named = heads.named(&gate.repo, survey.branches_at(&heads.commits(), &arriving))?;
    if returning::undoes_a_reset(&survey, &commit, &named)? {
        return Ok(None);
    }
    let action = format!("the merge into {branch}");
    let update = Update {
        action: action.clone(),
        survey: &survey,
        arrivals: arriving::owners(&survey, &arriving)
            .and_then(|owners| arriving::beads(&survey, owners, &named, &arriving)),
        outrun: Vec::new(),
        is_merge: true,
        lands: true,
        commit: &commit,
        config: policy::config_at(&gate.repo, Some(&base), &branch),
        cached_only: is_early && gate.repo.is_reftable(),
    };
    if let Decision::Refused(refusal) = decision::decide(gate, update, observer) {
        return Ok(Some(refusal));
    }
    // git read HEAD and the index before it called us, and would now overwrite any change to them.
    if !before.is_current(&gate.repo)? {
        let error = Code::TargetBusy
            .because("HEAD or the index changed while the merge was being verified")
            .hint("your changes are safe; run the merge again");
        let cause = RefusalCause::Error(error);
        return Ok(Some(Refusal { action, beads: Vec::new(), cause, aftermath: None }));
    }
    let stage = Stage::Merging { pid: Caller::find().pid };
    plain::allow(
        &gate.store,
        &Journal::new(&gate.store, stage, &branch, [&base, &commit], Vec::new()),
    )?;
    Ok(None)
}

/// The policy, if it protects the checked-out branch.
fn protected_head(repo: &Repo) -> Result<Option<(Policy, BranchName)>> {
    let Some((target, branch)) = policy::target_name(repo)?.zip(repo.current_branch()?) else {
        return Ok(None);
    };
    let policy = policy::for_target(repo, target)?;
    policy.save_target(repo);
    Ok(policy.protects(&branch).then_some((policy, branch)))
}
