//! A push: every ref is judged at the commit that is pushed, whatever is checked out.

use std::collections::HashSet;

use anyhow::bail;

use super::decision::{self, Decision, Refusal, RefusalCause, Update};
use super::input::{new_value, unreadable};
use super::pulled;
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::gate::arrival::arriving::{self, Arrival};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::records;
use crate::gate::land::journal;
use crate::gate::land::request::Publication;
use crate::gate::policy::{self, Policy, Receiver};
use crate::git::Branch;
use crate::model::{BeadId, BranchName, Observer, Oid, ProgressOnly, id_of};
use crate::run;
use crate::spec::{CONFIG_FILE, PushPolicy};
use crate::text;

struct Pushed<'a> {
    /// As the user typed it.
    source: &'a str,
    commit: Oid,
    reference: &'a str,
    remote_tip: Option<Oid>,
    /// For `git ralph merge --push`: the beads that have just passed on this commit.
    just_passed: Option<&'a [BeadId]>,
}

/// The check of a push by `git ralph merge`, which needs no hook to be installed.
pub fn check_publication(
    gate: &Gate,
    push: &Publication<'_>,
    observer: &dyn Observer,
) -> Result<()> {
    let pushed = Pushed {
        source: "",
        commit: push.commit.clone(),
        reference: "",
        remote_tip: push.upstream.tip.clone(),
        just_passed: Some(&push.landing),
    };
    let policy = policy::load(&gate.repo)?;
    let remote = &push.upstream.branch.remote;
    let target = push.target;
    let decision =
        judge_protected_push(gate, &policy, remote, target, &pushed, &ProgressOnly(observer))?;
    let Some(Refusal { beads, cause, .. }) = decision.refusal() else { return Ok(()) };
    let beads = text::some_of(&beads);
    bail!(match cause {
        RefusalCause::Error(failure) => failure,
        _ => Code::NotVerified
            .because(format!(
                "the push would publish earlier work on {target} that fails there: {beads}"
            ))
            .hint(format!(
                "see why with `git ralph log --output`, then run `git pull` and fix {target}"
            )),
    })
}

pub fn before_push(
    gate: &Gate,
    remote: &str,
    input: &str,
    observer: &dyn Observer,
) -> Result<Option<Refusal>> {
    let Some(policy) = policy::target_name(&gate.repo)?
        .map(|target| policy::for_target(&gate.repo, target))
        .transpose()?
    else {
        return Ok(None);
    };
    let mut protected = Vec::new();
    let mut others = Vec::new();
    for line in input.lines().filter(|line| !line.is_empty()) {
        // From the right: the first field may hold spaces.
        let [remote_tip, reference, object, source] = line.rsplitn(4, ' ').collect::<Vec<_>>()[..]
        else {
            bail!(unreadable(line));
        };
        let branch = reference.strip_prefix("refs/heads/");
        let object = new_value(object)?.filter(|_| !reference.starts_with("refs/notes/"));
        // A deletion brings nothing, and neither does a tag on a tree or a blob.
        let Some(commit) = object.map_or(Ok(None), |oid| gate.repo.peel_to_commit(&oid))? else {
            continue;
        };
        let remote_tip = Oid::parse(remote_tip);
        let pushed = Pushed { source, commit, reference, remote_tip, just_passed: None };
        match branch {
            Some(_) if journal::announces_push(&gate.store, &pushed.commit) => {}
            Some(branch) if policy.protects(branch) => protected.push((branch, pushed)),
            _ if policy.config.push == PushPolicy::All => others.push(pushed),
            _ => {}
        }
    }
    for (branch, pushed) in &protected {
        let decision = judge_protected_push(gate, &policy, remote, branch, pushed, observer)?;
        if let Some(refusal) = decision.refusal() {
            return Ok(Some(refusal));
        }
    }
    if others.is_empty() {
        return Ok(None);
    }
    // One survey serves all other refs, since a push may have a hundred tags and no bead.
    let receiver = policy::receiver_at(&gate.repo, &policy.target, policy.tip.clone())?;
    let commits: Vec<Oid> = others.iter().map(|pushed| pushed.commit.clone()).collect();
    let survey = Survey::new(gate, &policy, &receiver, &commits)?;
    for pushed in &others {
        if let Some(refusal) = judge_branch_push(&survey, pushed, observer)?.refusal() {
            return Ok(Some(refusal));
        }
    }
    run::check_interrupt().map(|()| None)
}

fn judge_protected_push(
    gate: &Gate,
    policy: &Policy,
    remote: &str,
    branch: &str,
    pushed: &Pushed<'_>,
    observer: &dyn Observer,
) -> Result<Decision> {
    let mut base = pushed.remote_tip.clone().filter(|tip| gate.repo.has_commit(tip));
    let is_named_remote = gate.repo.remotes().contains(&remote);
    for name in [branch, &policy.target] {
        if base.is_none() && is_named_remote && (pushed.remote_tip.is_some() || name != branch) {
            base = gate.repo.branch(name, Some(remote))?.map(|tracking| tracking.tip);
        }
    }
    let settled = base.iter().cloned().chain(policy::published(&gate.repo, branch)?).collect();
    let receiver = Receiver { name: branch.into(), settled, base };
    let survey = Survey::new(gate, policy, &receiver, std::slice::from_ref(&pushed.commit))?;
    let arriving = survey.graph.reach(&pushed.commit);
    // The remote's config applies. If it has no usable one, the local target's does.
    let has_config = receiver
        .base
        .as_ref()
        .map(|base| gate.repo.file_at(base, CONFIG_FILE))
        .transpose()?
        .flatten()
        .is_some();
    let is_broken = |error: &anyhow::Error| Failure::of(error).code == Code::ConfigInvalid;
    let theirs = Some(policy::config_at(&gate.repo, receiver.base.as_ref(), branch))
        .filter(|config| has_config && !config.as_ref().is_err_and(is_broken));
    let (arrivals, outrun) = match pulled::outrun(&survey, &arriving, &pushed.commit) {
        Ok(outrun) => (unlanded(gate, &survey, &arriving, pushed), outrun),
        Err(error) => (Err(error), Vec::new()),
    };
    let update = Update {
        action: format!("the push to {branch}"),
        survey: &survey,
        arrivals,
        outrun,
        is_merge: !arriving.is_empty() && pushed.just_passed.is_none(),
        lands: true,
        commit: &pushed.commit,
        config: theirs
            .unwrap_or_else(|| policy::config_at(&gate.repo, policy.tip.as_ref(), &policy.target)),
        cached_only: false,
    };
    Ok(decision::decide(gate, update, observer))
}

/// The beads in a push of a protected branch that have no passing landing.
fn unlanded(
    gate: &Gate,
    survey: &Survey<'_>,
    arriving: &HashSet<&Oid>,
    pushed: &Pushed<'_>,
) -> Result<Vec<Arrival>> {
    let is_local =
        |branch: &&Branch| branch.remote.is_none() && branch.name == survey.receiver.name;
    let on_ours = survey
        .branches
        .iter()
        .find(is_local)
        .map(|ours| survey.graph.reach(&ours.tip))
        .unwrap_or_default();
    // No hook has judged the commits that are not on the local branch.
    let unseen: HashSet<&Oid> = arriving.difference(&on_ours).copied().collect();
    let mut owners = arriving::owners(survey, &unseen)?;
    for branch in survey
        .branches
        .iter()
        .filter(|branch| arriving.contains(&branch.tip) && on_ours.contains(&branch.tip))
    {
        let stale_copy = branch.remote.is_some() && gate.repo.local_branch(&branch.name)?.is_some();
        if !(survey.policy.protects(&branch.name)
            || stale_copy
            || records::landing_of_tip(&gate.store, &branch.tip).is_some()
            || survey.never_committed(branch)?)
        {
            // A bead that has only caught up with the branch since it landed brings nothing.
            let landed = gate
                .store
                .bead(&id_of(&branch.name))?
                .landing
                .map(|landing| survey.graph.reach(&landing.tip))
                .unwrap_or_default();
            let lineage = survey.lineage(branch)?;
            if lineage.own.iter().any(|commit| !landed.contains(commit)) {
                owners.push(lineage);
            }
        }
    }
    let is_source =
        |branch: &&Branch| branch.reference() == pushed.source && unseen.contains(&branch.tip);
    let named: Vec<Branch> = survey.branches.iter().filter(is_source).cloned().collect();
    let mut arrivals = arriving::beads(survey, owners, &named, arriving)?;
    // A bead does not answer for the local branch's own unpushed commits below it.
    arrivals
        .iter_mut()
        .for_each(|arrival| arrival.carried.retain(|commit| unseen.contains(commit)));
    arrivals.retain(|arrival| {
        !pushed.just_passed.is_some_and(|passed| passed.contains(&arrival.subject.bead))
    });
    Ok(arrivals)
}

fn judge_branch_push(
    survey: &Survey<'_>,
    pushed: &Pushed<'_>,
    observer: &dyn Observer,
) -> Result<Decision> {
    let gate = survey.gate;
    let policy = survey.policy;
    let arriving = survey.graph.reach(&pushed.commit);
    if arriving.is_empty() {
        return Ok(Decision::Ungated);
    }
    let source = match pushed.source {
        "HEAD" => gate.repo.current_branch()?,
        source => source.strip_prefix("refs/heads/").map(BranchName::from),
    };
    let name =
        source.or_else(|| pushed.reference.strip_prefix("refs/heads/").map(BranchName::from));
    let named =
        Vec::from_iter(name.map(|name| Branch { name, remote: None, tip: pushed.commit.clone() }));
    let arrivals = arriving::owners(survey, &arriving)
        .and_then(|owners| arriving::beads(survey, owners, &named, &arriving));
    if arrivals.as_ref().is_ok_and(Vec::is_empty) {
        return Ok(Decision::Ungated);
    }
    // A pushed bead is judged from its fork point.
    let mut receiver = policy::receiver_at(&gate.repo, &policy.target, policy.tip.clone())?;
    if let Some(tip) = &policy.tip {
        receiver.base = gate.repo.merge_base(tip, &pushed.commit)?.or(receiver.base);
    }
    let survey = Survey::new(gate, policy, &receiver, std::slice::from_ref(&pushed.commit))?;
    let update = Update {
        action: format!("the push to {}", pushed.reference.trim_start_matches("refs/heads/")),
        survey: &survey,
        arrivals,
        outrun: Vec::new(),
        is_merge: false,
        lands: false,
        commit: &pushed.commit,
        config: policy::config_at(&gate.repo, receiver.base.as_ref(), &policy.target),
        cached_only: false,
    };
    Ok(decision::decide(gate, update, observer))
}
