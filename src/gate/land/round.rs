//! One try at landing beads on the target as it stands: choose, plan, verify, and move it.

use std::collections::HashMap;

use anyhow::bail;

use super::combine::Strategy;
use super::journal::Arrived;
use super::outcome::{BeadOutcome, MergeReport, Reason};
use super::planner::{LeftOut, Plan, Planner, Question};
use super::request::Request;
use super::select::{self, Selected};
use super::target::{Advance, Target};
use super::trials::{Built, Trials};
use super::{order, plain};
use crate::context::Gate;
use crate::error::{Code, Result, contain};
use crate::gate::arrival::candidate::Candidate;
use crate::gate::arrival::prerequisites;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::{branch, subject};
use crate::gate::engine::Job;
use crate::gate::policy;
use crate::git::{Branch, Worktree};
use crate::model::{BeadId, Observer, Oid, Verdict, replay};
use crate::spec::Config;

/// What the rounds of one merge have in common.
pub struct Batch {
    /// `None` until the first round has found the open beads.
    pub beads: Option<Vec<BeadId>>,
    /// Each bead's branch as first seen. Later commits do not land.
    pub branches: HashMap<BeadId, Branch>,
    pub report: MergeReport,
    /// The target's config in the last round.
    pub config: Config,
}

/// Fills in the batch's report, unless someone else moves the target meanwhile.
pub fn run(
    gate: &Gate,
    target: &Target<'_>,
    request: &Request<'_>,
    batch: &mut Batch,
    observer: &dyn Observer,
) -> Result<Advance> {
    let (repo, name) = (&gate.repo, &target.name);
    plain::wait(repo, &gate.store, name, observer)?;
    plain::settle(gate)?;
    let (policy, receiver) = (policy::load(repo)?, policy::receiver(repo, name)?);
    let Some(base) = &receiver.base else {
        bail!(Code::TargetNotFound.because(format!("{name} has no commits")))
    };
    batch.config = policy::config_at(repo, Some(base), name)?;
    let checkout = target.checkout()?;
    let tips: Vec<Oid> = batch.branches.values().map(|branch| branch.tip.clone()).collect();
    let mut survey = Survey::new(gate, &policy, &receiver, &tips)?;
    survey.pinned.clone_from(&request.pinned_specs);
    if batch.beads.is_none() {
        batch.beads = Some(select::ready_beads(&survey, request.hold, &mut batch.report.skipped)?);
    }
    let candidates = choose(&survey, batch, checkout.as_ref(), observer)?;
    let (is_all, refused) = (request.beads.is_none(), &mut batch.report.beads);
    let candidates = order::arrange(&survey, candidates, is_all, refused, observer)?;
    if let [only] = candidates.as_slice() {
        branch::warn_of_edits(repo, &only.branch, observer)?;
    }
    let (config, options) = (&batch.config, request.options);
    let baseline = Job { commit: base, base: Some(base), config, subjects: &[], options };
    let strategy = request.strategy.unwrap_or_else(|| Strategy::configured(repo));
    let mut trials = Trials::new(gate, baseline, name, &candidates, strategy, observer);
    let mut planner = Planner::new(candidates.len());
    let plan = loop {
        match planner.next() {
            Ok(plan) => break plan,
            Err(Question::Mergeable(members)) => {
                planner.tell_mergeable(&members, trials.mergeable(&members)?);
            }
            Err(Question::Trial(members)) => planner.tell_trial(&members, trials.run(&members)?),
        }
    };
    carry_out(target, &plan, &mut trials, &mut batch.report, observer)
}

/// The beads that can be tried, in the order of landing. The others go into the report.
fn choose(
    survey: &Survey<'_>,
    batch: &mut Batch,
    checkout: Option<&Worktree>,
    observer: &dyn Observer,
) -> Result<Vec<Candidate>> {
    batch.report.beads.clear();
    let mut candidates = Vec::new();
    for bead in batch.beads.iter().flatten() {
        // The branch as the survey saw it, or its commits would be missing from the graph.
        let now = branch::require(&survey.gate.repo, survey.policy, bead).ok();
        let seen =
            now.and_then(|now| survey.branches.iter().find(|it| it.reference() == now.reference()));
        let pinned = batch.branches.get(bead).or(seen);
        match contain(select::bead(survey, bead, pinned, &batch.config, checkout))? {
            Ok(Selected::Candidate(candidate)) => {
                subject::warn(&candidate.subjects, observer);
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
    target: &Target<'_>,
    plan: &Plan,
    trials: &mut Trials<'_>,
    report: &mut MergeReport,
    observer: &dyn Observer,
) -> Result<Advance> {
    // The planner's word is not enough: the commit that lands is the one in a passed verdict.
    let verdict = trials.verdict(&plan.landing).filter(|_| !plan.landing.is_empty()).cloned();
    let (mut arrived, mut landed) = (Vec::new(), None);
    if let Some(passed) = verdict.as_ref().and_then(Verdict::pass) {
        arrived = trials.arrivals(&plan.landing)?;
        landed = match contain(target.advance(&passed, &arrived, observer))? {
            Ok(Advance::Overtaken) => return Ok(Advance::Overtaken),
            Ok(Advance::Landed) => Some(Ok(passed.commit().clone())),
            Err(failure) => Some(Err(failure)),
        };
    }
    for (index, bead) in trials.candidates.iter().map(|it| &it.bead).enumerate() {
        let mut missing = trials.candidates[index].needs.clone();
        missing.retain(|needed| arrived.iter().all(|arrived| arrived.bead != *needed));
        // A bead that fails alone still lands under one stacked on it that fixes it.
        let outcome = match arrived.iter().find(|arrived| arrived.bead == *bead).zip(landed.clone())
        {
            Some((Arrived { spec_changed, .. }, Ok(commit))) => BeadOutcome {
                spec_changed: spec_changed.clone(),
                ..BeadOutcome::landed(bead, &commit)
            },
            Some((_, Err(failure))) => BeadOutcome::refused(bead, failure),
            None if missing.is_empty() => explain(trials, plan, index)?,
            None => BeadOutcome::refused(bead, prerequisites::waiting(bead, &missing)),
        };
        report.beads.push(outcome);
    }
    report.verdict = verdict.filter(|_| matches!(landed, Some(Ok(_))));
    if !trials.is_live() {
        let refusals = report.beads.iter().filter_map(|outcome| outcome.verdict.as_ref());
        refusals.chain(&report.verdict).for_each(|verdict| replay(verdict, observer));
    }
    Ok(Advance::Landed)
}

/// Says why the planner left a bead out, with the run or the error that shows it.
fn explain(trials: &mut Trials<'_>, plan: &Plan, index: usize) -> Result<BeadOutcome> {
    let bead = &trials.candidates[index].bead;
    let after = |landed: usize| [&plan.landing[..landed], &[index]].concat();
    let (reason, members, other) = match plan.left_out.get(&index) {
        Some(LeftOut::FailsAlone) => (Reason::Failed, after(0), None),
        Some(LeftOut::TargetRed) => (Reason::TargetRed, after(0), None),
        Some(LeftOut::Clash(other)) => {
            let at = plan.landing.iter().position(|member| member == other);
            (Reason::Clash, after(at.map_or(0, |at| at + 1)), Some(*other))
        }
        Some(LeftOut::Conflict) | None => {
            let mut landed = 0;
            while landed < plan.landing.len()
                && matches!(trials.build(&after(landed))?, Built::Commit(_))
            {
                landed += 1;
            }
            (Reason::Conflict, after(landed), landed.checked_sub(1).map(|at| plan.landing[at]))
        }
    };
    let other_bead = other.map(|other| trials.candidates[other].bead.clone());
    if let Some(verdict) = trials.verdict(&members).cloned() {
        return Ok(BeadOutcome { other_bead, ..BeadOutcome::failed(bead, reason, verdict) });
    }
    let failure = trials.failure(&members)?.unwrap_or_else(|| {
        Code::Conflict.because(format!("{bead} does not merge with the rest of the batch"))
    });
    Ok(BeadOutcome { other_bead, ..BeadOutcome::refused(bead, failure) })
}
