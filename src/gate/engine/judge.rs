//! Reaching a verdict, and recording it in the history.

use std::path::Path;

use jiff::Timestamp;

use super::job::Job;
use super::proof::{self, Proof};
use super::{criteria, guard};
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::gate::bead::records;
use crate::gate::bead::subject::Subject;
use crate::model::{EventKind, InRun, Observer, RunId, Verdict};
use crate::store::{Store, digest};

/// Judges the job's commit in a gate worktree.
pub fn commit(gate: &Gate, job: Job<'_>, observer: &dyn Observer) -> Result<Verdict> {
    let (run, beads) = (new_run(&job), job.beads());
    let events = InRun { observer, run: &run, beads: &beads };
    let mut verdict = all_criteria(gate, job, events)
        .inspect_err(|error| record_error(&gate.store, error, events))?;
    // Identical cached verdicts share one record, so that asking often costs no disk.
    if verdict.cached {
        verdict.run = "cached".into();
        verdict.run = format!("cached-{}", &digest(&verdict)[..12]).into();
    }
    record(&gate.store, &verdict, observer)?;
    Ok(announce(verdict, events))
}

/// The criteria that users wrote, then those of the test guard, then each `proof`.
fn all_criteria(gate: &Gate, job: Job<'_>, events: InRun<'_>) -> Result<Verdict> {
    let is_new_work = |it: &&Subject| {
        (job.config.tests.is_some() || it.spec.prove)
            && job.base.is_some()
            && it.spec_text.is_some()
            && records::landing_of_tip(&gate.store, &it.tip).is_none()
    };
    let beads: Vec<&Subject> = job.subjects.iter().filter(is_new_work).collect();
    let to_prove = beads.iter().filter(|bead| bead.spec.prove);
    let guards = if beads.is_empty() { 0 } else { guard::criteria(job.config).len() };
    let mut verdict = criteria::on_commit(gate, job, guards + to_prove.clone().count(), events)?;
    let is_refused = verdict.blocking().any(|result| result.command.is_some());
    let mut results = guard::judge(gate, job, &beads, &verdict, events)?;
    for bead in to_prove {
        results.push(proof::judge(gate, job, bead, is_refused, events)?);
    }
    for result in results {
        events.emit(EventKind::Judged { result: Box::new(result.clone()) });
        verdict.criteria.push(result);
    }
    Ok(verdict)
}

/// Runs the criteria of the job's last bead without its work. That is no verdict on the bead.
pub fn proof(gate: &Gate, job: Job<'_>, observer: &dyn Observer) -> Result<Proof> {
    let (run, beads) = (new_run(&job), job.beads());
    let events = InRun { observer, run: &run, beads: &beads };
    job.subjects.last().map_or(Ok(Proof::default()), |bead| proof::run(gate, job, bead, events))
}

/// Judges a folder as it is. That never counts for the gate, so it may go unrecorded, as where
/// `.git` is read-only.
pub fn folder(gate: &Gate, dir: &Path, job: Job<'_>, observer: &dyn Observer) -> Result<Verdict> {
    let (run, beads) = (new_run(&job), job.beads());
    let events = InRun { observer, run: &run, beads: &beads };
    let verdict = criteria::in_folder(gate, dir, job, events)
        .inspect_err(|error| record_error(&gate.store, error, events))?;
    record(&gate.store, &verdict, observer).ok();
    Ok(announce(verdict, events))
}

fn new_run(job: &Job<'_>) -> RunId {
    let now = Timestamp::now();
    let unique = digest(&(now, std::process::id(), job.beads()));
    format!("{}-{}", now.strftime("%Y%m%d-%H%M%S"), &unique[..8]).into()
}

fn announce(verdict: Verdict, events: InRun<'_>) -> Verdict {
    events.emit(EventKind::Finished { verdict: Box::new(verdict.clone()) });
    verdict
}

fn record(store: &Store, verdict: &Verdict, observer: &dyn Observer) -> Result<()> {
    store.save_verdict(verdict)?;
    let failed = verdict.blocking().map(|result| result.name.clone()).collect();
    let (commit, passed, cached) = (verdict.commit.clone(), verdict.passed(), verdict.cached);
    let events = InRun { observer, run: &verdict.run, beads: &verdict.beads };
    store.record(&events.event(EventKind::Verdict { commit, passed, cached, failed }))
}

fn record_error(store: &Store, error: &anyhow::Error, events: InRun<'_>) {
    let Failure { code, message, .. } = Failure::of(error);
    if code != Code::NotVerified {
        // If this fails too, the first error is still the one to report.
        store.record(&events.event(EventKind::Error { code: code.to_string(), message })).ok();
    }
}
