//! Saying why a bead stayed out, and putting each run into the history of the beads that it is about.

use super::outcome::BeadOutcome;
use super::planner::{LeftOut, Plan, Run, Scope};
use super::trials::{Built, Trials};
use crate::error::{Code, Context, Failure, Result};
use crate::gate::landed::prerequisites;
use crate::model::{BeadId, Reason, Verdict};

/// Why the planner left a bead out, with the run or the error that shows it.
pub fn explain(trials: &mut Trials<'_>, plan: &Plan, index: usize) -> Result<BeadOutcome> {
    let bead = &trials.setting.candidates[index].bead;
    let missing = trials.missing_needs(index, plan.members());
    if !missing.is_empty() {
        return Ok(BeadOutcome::refused(bead, prerequisites::waiting(bead, &missing)));
    }
    let (mut reason, run) = match plan.left_out.get(&index) {
        Some(LeftOut::FailsAlone(run)) => (Reason::Failed, run),
        Some(LeftOut::TargetRed(run)) => (Reason::TargetRed, run),
        Some(LeftOut::Clash(run)) => (Reason::Clash, run),
        Some(LeftOut::Conflict) | None => return conflict(trials, plan.members(), index),
    };
    let mut others = trials.names(&run.members[..run.members.len() - 1]);
    let outcome = match &trials.attempt(run).context("a bead is blamed without a run")?.result {
        Err(failure) => BeadOutcome::refused(bead, failure.clone()),
        Ok(verdict) => {
            if reason == Reason::Failed {
                others.extend(failing_below(trials, plan, index, verdict));
                if others.is_empty() && !is_at_fault(verdict, bead) {
                    // Only the criteria of beads that landed beside it fail.
                    (reason, others) = (Reason::Clash, verdict.owners_of_failures());
                }
            }
            if verdict.is_held() && reason != Reason::Clash {
                reason = Reason::Held;
            }
            BeadOutcome::failed(bead, reason, verdict.clone())
        }
    };
    Ok(outcome.with(others))
}

fn is_at_fault(verdict: &Verdict, bead: &BeadId) -> bool {
    verdict.blocking().any(|result| result.bead.as_ref().is_none_or(|owner| owner == bead))
}

/// The bead that this one is stacked on, if that accounts for all that failed in `verdict`.
fn failing_below(
    trials: &Trials<'_>,
    plan: &Plan,
    index: usize,
    verdict: &Verdict,
) -> Option<BeadId> {
    let candidates = trials.setting.candidates;
    let failures = |verdict: &Verdict| -> Vec<(Option<BeadId>, String)> {
        verdict.blocking().map(|result| (result.bead.clone(), result.name.clone())).collect()
    };
    let (_, below) = candidates[index].subjects.split_last()?;
    let accounts_for_all = |lower: &&BeadId| {
        let position = candidates.iter().position(|candidate| candidate.bead == **lower);
        let alone = match position.and_then(|position| plan.left_out.get(&position)) {
            Some(LeftOut::FailsAlone(run)) => trials.verdict(run).map(failures).unwrap_or_default(),
            _ => Vec::new(),
        };
        let is_its =
            |it: &(Option<BeadId>, String)| it.0.as_ref() == Some(lower) || alone.contains(it);
        failures(verdict).iter().all(is_its)
    };
    below.iter().map(|subject| &subject.bead).find(accounts_for_all).cloned()
}

/// Finds the first of the landing beads after which this one cannot be added.
fn conflict(trials: &mut Trials<'_>, landing: &[usize], index: usize) -> Result<BeadOutcome> {
    let bead = &trials.setting.candidates[index].bead;
    for landed in 0..=landing.len() {
        if let Built::Refused(failure) = trials.build(&[&landing[..landed], &[index]].concat())? {
            let other = trials.names(&landing[landed.saturating_sub(1)..landed]);
            return Ok(BeadOutcome::refused(bead, failure).with(other));
        }
    }
    let message = format!("{bead} does not merge with the rest of the batch");
    Ok(BeadOutcome::refused(bead, Code::Conflict.because(message)))
}

/// Why the target cannot be published as it is.
pub fn red_target(trials: &Trials<'_>, run: &Run) -> Failure {
    let target = trials.setting.target;
    let error = trials.attempt(run).and_then(|attempt| attempt.result.clone().err());
    error.unwrap_or_else(|| {
        Code::NotVerified
            .because(format!("{target} fails together with its upstream, so it is not pushed"))
            .hint(format!("see why with `git ralph log --output`, then fix {target}"))
    })
}

/// A whole pass counts for all of its beads, and a failure only for the bead that it keeps out.
/// Other failures are listed under no bead, and narrow passes not at all.
pub fn record(trials: &Trials<'_>, plan: &Plan) -> Result<()> {
    let store = &trials.setting.gate.store;
    let keeps_out = |run: &Run| {
        let index = *run
            .members
            .last()
            .filter(|index| trials.missing_needs(**index, plan.members()).is_empty())?;
        match plan.left_out.get(&index)? {
            LeftOut::FailsAlone(shown) | LeftOut::Clash(shown) if shown == run => Some(index),
            _ => None,
        }
    };
    for (run, attempt) in &trials.attempts {
        let verdict = attempt.result.as_ref().ok();
        let beads = match (verdict, keeps_out(run)) {
            (Some(verdict), _) if verdict.passed() => match run.scope {
                Scope::Narrow(_) => continue,
                Scope::Whole | Scope::Again => {
                    trials.subjects(&run.members).into_iter().map(|subject| subject.bead).collect()
                }
            },
            (_, Some(index)) => {
                let below = verdict.and_then(|verdict| failing_below(trials, plan, index, verdict));
                below.map_or_else(|| trials.names(&[index]), |lower| vec![lower])
            }
            (_, None) => Vec::new(),
        };
        attempt.record(store, &beads)?;
    }
    Ok(())
}
