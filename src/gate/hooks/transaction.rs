//! The update of a protected ref, which is the last check on every route.

use std::collections::HashSet;

use super::decision::{self, Decision, Refusal, Update};
use super::input::{new_value, unreadable};
use super::recovery::{self, Underway};
use super::{merge, returning};
use crate::context::Gate;
use crate::error::Result;
use crate::gate::arrival::survey::Survey;
use crate::gate::arrival::{arriving, rewritten};
use crate::gate::bead::records;
use crate::gate::bead::subject::Subject;
use crate::gate::land::journal::{self, Arrived, Journal, Stage};
use crate::gate::land::plain;
use crate::gate::policy::{self, Policy, USUAL_TARGETS};
use crate::git::{Caller, Copied, MergeHeads, Repo};
use crate::model::{BranchName, Observer, Oid};
use crate::store::Store;

pub fn before_ref_update(
    gate: &Gate,
    input: &str,
    observer: &dyn Observer,
) -> Result<Option<Refusal>> {
    for line in input.lines().filter(|line| !line.is_empty()) {
        let [_, new, reference] = line.split(' ').collect::<Vec<_>>()[..] else {
            anyhow::bail!(unreadable(line));
        };
        let new = match new.strip_prefix("ref:") {
            // A branch that becomes a symbolic ref to a bead takes in the bead's commits.
            Some(other) if reference.starts_with("refs/heads/") => gate.repo.resolve(other)?,
            Some(_) => None,
            None => new_value(new)?,
        };
        // A deletion is never refused: halfway through `branch -M`, that would lose the branch.
        let Some(new) = new else { continue };
        let refusal = match reference.strip_prefix("refs/heads/") {
            Some(branch) => before_branch_update(gate, &branch.into(), &new, observer)?,
            None if reference == "ORIG_HEAD" => merge::before_merge(gate, observer)?,
            None => None,
        };
        if refusal.is_some() {
            return Ok(refusal);
        }
    }
    Ok(None)
}

fn before_branch_update(
    gate: &Gate,
    branch: &BranchName,
    new: &Oid,
    observer: &dyn Observer,
) -> Result<Option<Refusal>> {
    // The old value on stdin is often zeros, so it is read from the ref.
    let old = gate.repo.resolve(&format!("refs/heads/{branch}"))?;
    if old.as_ref() == Some(new) {
        return Ok(None);
    }
    let target = policy::target_name(&gate.repo)?
        .or_else(|| USUAL_TARGETS.contains(&&**branch).then(|| branch.to_owned()));
    let Some(policy) = target.map(|target| policy::for_target(&gate.repo, target)).transpose()?
    else {
        return Ok(None);
    };
    policy.save_target(&gate.repo);
    if !policy.protects(branch) || journal::announces_move(&gate.store, branch, old.as_ref(), new) {
        return Ok(None);
    }
    let parents = gate.repo.commit(new)?.parents;
    let checked_out = gate.repo.current_branch()?.as_ref() == Some(branch);
    let is_commit_here = checked_out && old.is_some() && parents.first() == old.as_ref();
    let copied = match &old {
        // An amend takes in what is staged just as a commit does.
        Some(old)
            if is_commit_here || (checked_out && gate.repo.commit(old)?.parents == parents) =>
        {
            Copied::by(&gate.repo, old, new)?
        }
        _ => Copied::Nothing,
    };
    // A plain commit is not gated: it is on no other branch, and copies no bead's work.
    if let ([parent], Copied::Nothing) = (parents.as_slice(), &copied)
        && old.as_ref() == Some(parent)
        && MergeHeads::from_environment().commits().is_empty()
        && (Caller::parent().command() == Some("commit")
            || !(gate.repo.is_on_a_branch(new, parent)?
                || rewritten::resembles_work(&gate.repo, &policy, new)?))
    {
        return Ok(None);
    }
    let refusal = judge_update(gate, &policy, branch, old.as_ref(), new, &copied, observer)?;
    Ok(refusal.map(|refusal| {
        let underway = Underway {
            branch,
            new,
            copied: &copied,
            merged: if is_commit_here { &parents[1..] } else { &[] },
        };
        Refusal { aftermath: recovery::after_refusal(&gate.repo, &underway), ..refusal }
    }))
}

fn judge_update(
    gate: &Gate,
    policy: &Policy,
    branch: &BranchName,
    old: Option<&Oid>,
    new: &Oid,
    copied: &Copied,
    observer: &dyn Observer,
) -> Result<Option<Refusal>> {
    let _announced = plain::announce(&gate.store, branch)?;
    // A new protected branch is compared with the target.
    let mut receiver =
        policy::receiver_at(&gate.repo, branch, old.or(policy.tip.as_ref()).cloned())?;
    if old.is_none() {
        let mut names: Vec<BranchName> = gate
            .repo
            .branches()?
            .into_iter()
            .map(|other| other.name)
            .filter(|name| policy.protects(name))
            .collect();
        names.sort();
        names.dedup();
        for name in names {
            receiver.settled.extend(policy::published(&gate.repo, &name)?);
        }
    }
    let mut survey = Survey::new(
        gate,
        policy,
        &receiver,
        &[std::slice::from_ref(new), copied.commits()].concat(),
    )?;
    survey.follows_copies =
        old.map(|old| gate.repo.is_ancestor(old, new)).transpose()?.unwrap_or(true);
    let mut arriving: HashSet<&Oid> = survey.graph.reach(new);
    arriving.extend(copied.commits().iter().filter(|commit| survey.graph.contains(commit)));
    let heads = MergeHeads::from_environment();
    let parents = survey.graph.parents(new);
    let mut merged = heads.commits();
    merged.extend(parents.iter().skip(1).filter(|_| parents.first() == old).cloned());
    if let Copied::Squashed(commits) = copied {
        merged.extend(commits.iter().cloned());
    }
    let named = heads.named(&gate.repo, survey.branches_at(&merged, &arriving))?;
    let asked_for = if heads.commits().is_empty() { &[][..] } else { &named };
    if copied.commits().is_empty() && returning::undoes_a_reset(&survey, new, asked_for)? {
        return Ok(None);
    }
    let update = Update {
        action: format!("the update of {branch}"),
        survey: &survey,
        arrivals: arriving::owners(&survey, &arriving).and_then(|mut owners| {
            // With nothing to compare with, all history arrives, the beads that landed long ago included.
            owners.retain(|owner| {
                receiver.base.is_some()
                    || records::landing_of_tip(&gate.store, &owner.branch.tip).is_none()
            });
            arriving::beads(&survey, owners, &named, &arriving)
        }),
        outrun: Vec::new(),
        is_merge: merged.iter().any(|commit| arriving.contains(commit)),
        lands: true,
        commit: new,
        config: policy::config_at(&gate.repo, receiver.base.as_ref(), branch),
        cached_only: gate.repo.is_reftable(),
    };
    if !update.arrivals.as_ref().is_ok_and(Vec::is_empty)
        && is_being_fetched(&gate.repo, branch, new)?
    {
        return Ok(None);
    }
    let closes_issues = *branch == policy.target
        && update.config.as_ref().is_ok_and(|config| config.close_on_landing);
    let decision = decision::decide(gate, update, observer);
    decision::forget_grant(gate)?;
    if let (Decision::Passed(subjects), Some(base)) = (&decision, &receiver.base) {
        let beads = whole_beads(&gate.store, subjects, branch, [base, new], observer)?;
        let stage = Stage::Allowed { pid: Caller::find().pid, closes_issues };
        plain::allow(&gate.store, &Journal::new(&gate.store, stage, branch, [base, new], beads))?;
    }
    Ok(decision.refusal())
}

/// `git fetch origin main:main` moves the branch before the remote-tracking one, so only the
/// remote can say that the commits are published.
fn is_being_fetched(repo: &Repo, branch: &BranchName, new: &Oid) -> Result<bool> {
    let may_be_fetch = Caller::find().command().is_none_or(|command| command == "fetch")
        && repo.current_branch()?.as_ref() != Some(branch);
    let Some(upstream) = repo.upstream(branch)?.filter(|_| may_be_fetch) else {
        return Ok(false);
    };
    Ok(upstream
        .remote
        .is_some_and(|remote| repo.remote_tip(&remote, &upstream.name).as_ref() == Some(new)))
}

/// The beads that land in full as `target` moves from the first of `commits` to the second.
fn whole_beads(
    store: &Store,
    subjects: &[Subject],
    target: &BranchName,
    commits: [&Oid; 2],
    observer: &dyn Observer,
) -> Result<Vec<Arrived>> {
    let mut beads = Vec::new();
    for subject in subjects {
        let arrived = Arrived::new(store, subject, target, commits)?;
        if !arrived.spec_changed.is_empty() {
            observer.note(&format!(
                "SPEC_CHANGED: {} {}",
                subject.bead,
                arrived.spec_changed.join(", ")
            ));
        }
        beads.extend(subject.whole.then_some(arrived));
    }
    Ok(beads)
}
