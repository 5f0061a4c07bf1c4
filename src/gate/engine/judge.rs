//! Reaching a verdict, and recording it in the history.

use std::path::Path;

use jiff::Timestamp;

use super::criteria;
use super::job::Job;
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::model::{EventKind, InRun, Observer, RunId, Verdict};
use crate::store::{Store, digest};

/// Judges the job's commit in a gate worktree.
pub fn commit(gate: &Gate, job: Job<'_>, observer: &dyn Observer) -> Result<Verdict> {
    let (run, beads) = (new_run(&job), job.beads());
    let events = InRun { observer, run: &run, beads: &beads };
    let mut verdict = criteria::on_commit(gate, job, events)
        .inspect_err(|error| record_error(&gate.store, error, events))?;
    // Identical cached verdicts share one record, so that asking often costs no disk.
    if verdict.cached {
        verdict.run = "cached".into();
        verdict.run = format!("cached-{}", &digest(&verdict)[..12]).into();
    }
    record(&gate.store, &verdict, observer)?;
    Ok(announce(verdict, events))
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
