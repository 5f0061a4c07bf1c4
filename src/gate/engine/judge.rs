//! Reaching a verdict, and recording it in the history.

use std::borrow::Cow;
use std::path::Path;

use jiff::Timestamp;

use super::job::Job;
use super::proof;
use super::{checks, criteria, empty, guard, holds, stack};
use crate::context::Gate;
use crate::error::{Code, Failure, Result, contain};
use crate::gate::bead::subject::Role;
use crate::gate::bead::subject::Subject;
use crate::gate::bead::{flakes, records};
use crate::model::{
    BeadId, CriterionResult, Event, EventKind, InRun, Observer, Oid, RunId, Verdict,
};
use crate::project;
use crate::spec::{Config, Criterion};
use crate::store::{Store, digest};

/// A run that is not in the history yet.
pub struct Attempt {
    run: RunId,
    pub result: Result<Verdict, Failure>,
}

/// Judges the job's commit in a gate worktree.
pub fn commit(gate: &Gate, job: Job<'_>, observer: &dyn Observer) -> Result<Verdict> {
    let attempt = reach(gate, job, observer);
    let beads =
        attempt.result.as_ref().map_or_else(|_| job.beads(), |verdict| answering(job, verdict));
    attempt.record(&gate.store, &beads)?;
    Ok(announce(attempt.result?, observer))
}

/// The same, for a caller who learns only later whose failure it is, and records it then.
pub fn attempt(gate: &Gate, job: Job<'_>, observer: &dyn Observer) -> Result<Attempt> {
    let Attempt { run, result } = reach(gate, job, observer);
    let result = contain(result.map_err(Into::into))?;
    Ok(Attempt { run, result: result.map(|verdict| announce(verdict, observer)) })
}

fn reach(gate: &Gate, job: Job<'_>, observer: &dyn Observer) -> Attempt {
    let run = new_run(&job);
    let beads = job.beads();
    let result = all_criteria(gate, job, InRun { observer, run: &run, beads: &beads });
    let mut result = result.map_err(|error| Failure::of(&error));
    // Identical cached verdicts share one record, so that asking often costs no disk.
    if let Some(verdict) = result.as_mut().ok().filter(|verdict| verdict.cached) {
        verdict.run = "cached".into();
        verdict.run = format!("cached-{}", &digest(&verdict)[..12]).into();
    }
    Attempt { run, result }
}

/// The beads in whose history a verdict belongs. A failure is not that of a bead which merely came
/// along, nor that of a landed bead whose criteria the others broke.
fn answering(job: Job<'_>, verdict: &Verdict) -> Vec<BeadId> {
    let is_bead = |subject: &&Subject| subject.role != Role::Landed;
    let arriving: Vec<BeadId> =
        job.subjects.iter().filter(is_bead).map(|subject| subject.bead.clone()).collect();
    let is_owned =
        |result: &CriterionResult| result.bead.as_ref().is_some_and(|bead| arriving.contains(bead));
    match arriving.is_empty() {
        true => job.beads(),
        false if !verdict.passed() && verdict.blocking().all(is_owned) => {
            verdict.owners_of_failures()
        }
        false => arriving,
    }
}

impl Attempt {
    pub fn record(&self, store: &Store, beads: &[BeadId]) -> Result<()> {
        let event =
            |kind: EventKind, run: &RunId| Event { run: Some(run.clone()), ..kind.of(beads) };
        match &self.result {
            Ok(verdict) => {
                store.save_verdict(verdict)?;
                let retried = verdict
                    .criteria
                    .iter()
                    .filter(|result| result.flaky && result.reused.is_none());
                flakes::remember(store, &flakes::of(retried));
                let failed = verdict.blocking().map(|result| result.name.clone()).collect();
                let commit = verdict.commit.clone();
                let passed = verdict.passed();
                let cached = verdict.cached;
                store.record(&event(
                    EventKind::Verdict { commit, passed, held: verdict.is_held(), cached, failed },
                    &verdict.run,
                ))
            }
            Err(Failure { code: Code::NotVerified, .. }) => Ok(()),
            Err(Failure { code, message, .. }) => {
                let error = EventKind::Error { code: code.to_string(), message: message.clone() };
                // If this fails too, the first error is still the one to report.
                store.record(&event(error, &self.run)).ok();
                Ok(())
            }
        }
    }
}

/// Whether the bead has landed in the history of `base`, or on top of it on the same branch, as before
/// a push. A landing on another branch says nothing of the tests here.
fn has_landed(gate: &Gate, bead: &Subject, branch: &str, base: &Oid) -> bool {
    let Some(landing) = records::landing_of_tip(&gate.store, &bead.tip) else { return false };
    let precedes = |one, other| gate.repo.is_ancestor(one, other).unwrap_or(false);
    precedes(&landing.commit, base) || landing.target == branch && precedes(base, &landing.base)
}

/// With `detect = true`, one bead of a batch may make the project whose suite judges the next.
fn config_in_turn<'a>(gate: &Gate, job: Job<'a>) -> Result<Cow<'a, Config>> {
    let mut config = Cow::Borrowed(job.config);
    let (Some(mut commit), Some((_, earlier))) = (job.base.cloned(), job.subjects.split_last())
    else {
        return Ok(config);
    };
    for bead in earlier {
        if !config.detect || config.criteria.iter().any(Criterion::runs_tests) {
            break;
        }
        commit = stack::with_bead(gate, &commit, bead)?.unwrap_or_else(|| job.commit.clone());
        config = Cow::Owned(project::with_detected(&gate.repo, &commit, job.config.clone())?);
    }
    Ok(config)
}

/// The criteria that users wrote, then those of the test guard, then each bead's other holds.
fn all_criteria(gate: &Gate, job: Job<'_>, events: InRun<'_>) -> Result<Verdict> {
    let config = config_in_turn(gate, job)?;
    let job = Job { config: &config, ..job };
    let is_new_work = |it: &&Subject| {
        it.is_arriving_bead()
            && job.base.is_some_and(|base| !has_landed(gate, it, job.branch, base))
    };
    let beads: Vec<&Subject> = job.subjects.iter().filter(is_new_work).collect();
    let mut to_prove: Vec<&Subject> = Vec::new();
    for bead in &beads {
        to_prove.extend(holds::wants_proof(gate, bead)?.then_some(*bead));
    }
    let guards = if beads.is_empty() { 0 } else { guard::criteria(job.config).len() };
    let is_asked_for = |bead: &Subject| bead.spec.prove == Some(true);
    let proofs = to_prove.iter().filter(|bead| is_asked_for(bead)).count();
    let mut verdict = criteria::on_commit(gate, job, guards + proofs, events)?;
    empty::decide(gate, job, &mut verdict, events)?;
    let is_refused = verdict.blocking().any(|result| result.command.is_some());
    let mut results = guard::judge(gate, job, &beads, &verdict, events)?;
    if !is_refused {
        results.extend(checks::judge(gate, job, &beads, &verdict, events)?);
    }
    for bead in to_prove {
        let result = proof::judge(gate, job, bead, (!is_refused).then_some(&verdict), events)?;
        // Like the checks, a proof that no spec names is shown only if it holds the bead.
        results.extend((is_asked_for(bead) || result.holds()).then_some(result));
    }
    for bead in beads {
        results.extend(holds::judge_for_person(gate, job, bead)?);
    }
    for result in results.into_iter().map(|result| holds::as_asked(job, result)) {
        events.emit(EventKind::Judged { result: Box::new(result.clone()) });
        verdict.criteria.push(result);
    }
    Ok(verdict)
}

/// The criteria of the job's last bead that pass without its work. That is no verdict on the bead.
pub fn unproven(gate: &Gate, job: Job<'_>, observer: &dyn Observer) -> Result<Vec<String>> {
    let run = new_run(&job);
    let beads = job.beads();
    let events = InRun { observer, run: &run, beads: &beads };
    job.subjects.last().map_or(Ok(Vec::new()), |bead| proof::passing(gate, job, bead, events))
}

/// Judges a folder as it is. That never counts for the gate, so it may go unrecorded, as where
/// `.git` is read-only.
pub fn folder(gate: &Gate, dir: &Path, job: Job<'_>, observer: &dyn Observer) -> Result<Verdict> {
    let run = new_run(&job);
    let beads = job.beads();
    let events = InRun { observer, run: &run, beads: &beads };
    let judged = criteria::in_folder(gate, dir, job, events).and_then(|mut verdict| {
        empty::decide_by_files(gate, job, &mut verdict, events)?;
        Ok(verdict)
    });
    let result = judged.map_err(|error| Failure::of(&error));
    let attempt = Attempt { run, result };
    attempt.record(&gate.store, &beads).ok();
    Ok(announce(attempt.result?, observer))
}

pub fn new_run(job: &Job<'_>) -> RunId {
    let now = Timestamp::now();
    let unique = digest(&(now, std::process::id(), job.beads()));
    format!("{}-{}", now.strftime("%Y%m%d-%H%M%S"), &unique[..8]).into()
}

fn announce(verdict: Verdict, observer: &dyn Observer) -> Verdict {
    let events = InRun { observer, run: &verdict.run, beads: &verdict.beads };
    events.emit(EventKind::Finished { verdict: Box::new(verdict.clone()) });
    verdict
}
