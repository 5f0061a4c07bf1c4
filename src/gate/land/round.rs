//! One try at landing a batch on the target as it stands: choose, plan, verify, and move it.

use std::collections::HashMap;

use super::batch::Batch;
use super::blame;
use super::combine::Strategy;
use super::journal::Arrived;
use super::outcome::{BeadOutcome, MergeReport};
use super::planner::{Plan, Planner, Question, Run, Scope};
use super::request::{Publication, Request};
use super::select::{self, Selected};
use super::target::{Advance, Target};
use super::trials::{Setting, Trials};
use super::{order, plain};
use crate::context::Gate;
use crate::error::{Failure, Result, contain};
use crate::gate::arrival::candidate::Candidate;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::{branch, flakes};
use crate::gate::engine::Job;
use crate::gate::landed::{sharing, standing};
use crate::gate::policy;
use crate::git::{Repo, Worktree};
use crate::model::{Observer, Oid, Passed, Verdict};
use crate::spec::Config;

pub enum Ending {
    /// The batch's report says what became of each bead.
    Settled,
    /// Someone else moved the target first.
    Overtaken,
    /// One of the batch's requests is no longer wanted.
    Withdrawn,
}

pub fn run(
    gate: &Gate,
    target: &Target<'_>,
    request: &Request<'_>,
    batch: &mut Batch,
    observer: &dyn Observer,
) -> Result<Ending> {
    let repo = &gate.repo;
    let name = &target.name;
    plain::wait(gate, name, observer)?;
    plain::settle(gate, observer)?;
    let strategy = request.strategy.unwrap_or_else(|| Strategy::configured(repo));
    let footing = target.footing(request.push.map(|_| strategy))?;
    let share_landings = || {
        let remote = footing.upstream.as_ref().map(|upstream| &upstream.branch.remote);
        let remote = remote.filter(|_| request.proposed_to.is_none());
        remote.map_or(Ok(()), |remote| sharing::exchange(gate, remote, observer))
    };
    share_landings()?;
    let base = &footing.base;
    let policy = policy::load(repo)?;
    let mut receiver = policy::receiver_at(repo, name, Some(base.clone()))?;
    receiver.settled.extend(request.proposed_to.clone());
    let config = &receiver.config(repo)?;
    let tips: Vec<Oid> = batch.branches.values().map(|branch| branch.tip.clone()).collect();
    let mut survey = Survey::new(gate, &policy, &receiver, &tips)?;
    let terms = batch.terms();
    survey.pinned = terms.iter().map(|(bead, terms)| (bead.clone(), terms.spec.clone())).collect();
    if let Some(ticket) = batch.needs_open_beads() {
        let (ready, skipped) = select::ready_beads(&survey, &ticket.unfinished, ticket.asked)?;
        batch.open = Some(ready);
        batch.report.skipped = skipped;
    }
    let mut candidates = choose(&survey, batch, config, target.checkout()?.as_ref())?;
    if let Some(theirs) = &request.proposed_to {
        note_catching_up(repo, &mut candidates, base, theirs)?;
    }
    let is_all = batch.open.is_some();
    let refused = &mut batch.report.beads;
    let candidates = &order::arrange(&survey, candidates, is_all, refused, observer)?;
    let warnings = batch.own_beads().filter_map(|bead| batch.warnings.get(bead));
    warnings.flatten().for_each(|warning| observer.warn(warning));
    let is_live =
        matches!(&candidates[..], [only] if batch.own_beads().any(|bead| *bead == only.bead));
    (batch.base, batch.was_live) = (Some(base.clone()), is_live);
    let mut companions = HashMap::new();
    for (bead, terms) in &terms {
        // The bead's loop has given the warnings.
        companions.insert(bead.clone(), terms.companions.landed(&survey, bead, &|_| ())?);
    }
    let mut trials = Trials::new(Setting {
        gate,
        baseline: Job {
            commit: base,
            base: Some(base),
            branch: name,
            config,
            subjects: &[],
            options: request.options,
        },
        target: name,
        candidates,
        companions,
        strategy,
        is_live,
        observer,
    });
    let mut plan = make_plan(&mut trials)?;
    // A bead that has landed only here is published too, even if nothing new lands.
    if plan.landing.is_none()
        && footing.unpublished().is_some()
        && batch.report.beads.iter().any(|outcome| outcome.already_landed)
    {
        let run = Run::new(&[], &Scope::Whole);
        trials.run(&run)?;
        plan.landing = Some(run);
    }
    blame::record(&trials, &plan)?;
    if batch.drop_withdrawn(&gate.store) {
        return Ok(Ending::Withdrawn);
    }
    let mut report = std::mem::take(&mut batch.report);
    let advance = |passed: &Passed, arrived: &[Arrived]| {
        if let Some((check, upstream)) = request.push.zip(footing.unpublished()) {
            let landing = arrived.iter().map(|subject| subject.bead.clone()).collect();
            check(
                gate,
                &Publication { target: name, upstream, commit: passed.commit(), landing },
                observer,
            )?;
        }
        // That check and this wait can be long, and a caller may give up meanwhile.
        plain::wait(gate, name, observer)?;
        if batch.drop_withdrawn(&gate.store) {
            return Ok(Ending::Withdrawn);
        }
        if target.advance(passed, &footing, arrived, observer)? == Advance::Overtaken {
            return Ok(Ending::Overtaken);
        }
        // The beads have landed, whatever happens here.
        share_landings().ok();
        Ok(Ending::Settled)
    };
    let ending =
        carry_out(&plan, &mut trials, advance, footing.unpublished().is_some(), &mut report);
    batch.report = report;
    ending
}

/// For a pull request's branch, which is at `base` and is to be merged into `theirs`.
fn note_catching_up(
    repo: &Repo,
    candidates: &mut [Candidate],
    base: &Oid,
    theirs: &Oid,
) -> Result<()> {
    for candidate in candidates {
        if let Some(fork) = repo.merge_base(theirs, &candidate.branch.tip)?
            && !repo.is_ancestor(&fork, base)?
        {
            candidate.caught_up_with = Some(fork);
        }
    }
    Ok(())
}

fn make_plan(trials: &mut Trials<'_>) -> Result<Plan> {
    let mut planner = Planner::new(trials.setting.candidates.len());
    loop {
        match planner.next() {
            Ok(plan) => return Ok(plan),
            Err(Question::Mergeable(members)) => {
                planner.tell_mergeable(&members, trials.mergeable(&members)?);
            }
            Err(Question::Trial(run)) => planner.tell_trial(run.clone(), trials.run(&run)?),
        }
    }
}

/// The beads that can be tried, in the order of landing. The others go into the report.
fn choose(
    survey: &Survey<'_>,
    batch: &mut Batch,
    config: &Config,
    checkout: Option<&Worktree>,
) -> Result<Vec<Candidate>> {
    batch.report.beads.clear();
    let mut candidates = Vec::new();
    let mut asked = Vec::new();
    for bead in batch.beads() {
        // The branch as the survey saw it, or its commits would be missing from the graph.
        let now = branch::require(&survey.gate.repo, survey.policy, &bead).ok();
        let seen = now.and_then(|now| survey.as_seen(&now));
        let branch = batch.branches.get(&bead).or(seen).cloned();
        asked.push((bead, branch));
    }
    for found in standing::of_each(survey, asked)? {
        let bead = &found.id;
        match contain(select::bead(survey, &found, config, checkout))? {
            Ok(Selected::Candidate(candidate)) => {
                let warnings =
                    candidate.subjects.iter().flat_map(|subject| subject.warnings.clone());
                batch.warnings.insert(bead.clone(), warnings.collect());
                batch.branches.insert(bead.clone(), candidate.branch.clone());
                candidates.push(candidate);
            }
            Ok(Selected::AlreadyLanded(outcome, branch)) => {
                batch.branches.extend(branch.map(|branch| (bead.clone(), branch)));
                batch.report.beads.push(*outcome);
            }
            Err(failure) => batch.report.beads.push(BeadOutcome::refused(bead, failure)),
        }
    }
    Ok(select::stack_order(candidates))
}

/// Moves the target as planned, and says what became of each candidate.
fn carry_out(
    plan: &Plan,
    trials: &mut Trials<'_>,
    advance: impl FnOnce(&Passed, &[Arrived]) -> Result<Ending>,
    is_publishing: bool,
    report: &mut MergeReport,
) -> Result<Ending> {
    let mut outcomes = HashMap::new();
    if let Some(run) = &plan.landing {
        let arrived = trials.arrivals(run)?;
        // The planner's word is not enough: the commit that lands is the one in a passed verdict.
        let verdict = trials.verdict(run);
        let moved = match verdict.and_then(Verdict::pass) {
            None => Err(blame::red_target(trials, run)),
            Some(passed) => match contain(advance(&passed, &arrived))? {
                Ok(Ending::Settled) => Ok(passed.commit().clone()),
                Ok(unsettled) => return Ok(unsettled),
                Err(failure) => Err(failure),
            },
        };
        match &moved {
            Ok(_) => report.verdict = verdict.cloned(),
            Err(failure) if is_publishing => leave_unpublished(report, failure),
            Err(_) => {}
        }
        let first = trials.verdict(&Run::new(&run.members, &Scope::Whole));
        if let Some(first) = first.filter(|_| run.scope == Scope::Again) {
            report.flaky = flakes::of(first.blocking());
            flakes::remember(&trials.setting.gate.store, &report.flaky);
        }
        for Arrived { bead, spec_changed, .. } in arrived {
            let outcome = match moved.clone() {
                Ok(commit) => BeadOutcome { spec_changed, ..BeadOutcome::landed(&bead, &commit) },
                Err(failure) => BeadOutcome::refused(&bead, failure),
            };
            outcomes.insert(bead, outcome);
        }
    }
    for (index, candidate) in trials.setting.candidates.iter().enumerate() {
        // A bead that fails alone still lands under one stacked on it that fixes it.
        let outcome = outcomes.remove(&candidate.bead);
        report.beads.push(outcome.map_or_else(|| blame::explain(trials, plan, index), Ok)?);
    }
    Ok(Ending::Settled)
}

/// The beads that had landed here were to be published, and are not.
fn leave_unpublished(report: &mut MergeReport, failure: &Failure) {
    for outcome in report.beads.iter_mut().filter(|outcome| outcome.already_landed) {
        *outcome = BeadOutcome::refused(&outcome.bead, failure.clone());
    }
}
