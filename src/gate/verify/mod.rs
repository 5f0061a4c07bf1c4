//! Judging what would land, and landing nothing.

pub mod in_place;
pub mod prepare;
pub mod sign_off;

use std::sync::Mutex;

use super::bead::subject::Subject;
use super::bead::{branch, records};
use super::engine::{Job, Options, judge};
use super::policy;
use crate::context::Gate;
use crate::error::{Code, Failure, Result, contain};
use crate::model::{BeadId, EventKind, Observer, ProgressOnly, Status, Verdict, replay};
use crate::run;
use crate::spec::Severity;
use prepare::{Prepared, Selection};

pub struct Request<'a> {
    pub selection: Selection,
    pub into: Option<&'a str>,
    pub options: Options,
    pub jobs: usize,
    pub prove: bool,
}

/// What became of one bead.
pub struct Verified {
    pub bead: BeadId,
    pub result: Result<Verdict, Failure>,
    /// With `prove`: the required criteria that pass without the bead's work.
    pub unproven: Option<Vec<String>>,
}

impl Verified {
    /// Emits what there is to say of the bead beyond its verdict.
    pub fn announce(&self, observer: &dyn Observer) {
        let bead = &self.bead;
        if let Err(failure) = self.result.clone() {
            observer.on(EventKind::Unverified { failure }.of(std::slice::from_ref(bead)));
        }
        for name in self.unproven.iter().flatten() {
            observer.warn(&format!(
                "{name} passes without the work of {bead}, so it proves nothing about it"
            ));
        }
    }
}

/// Results are handed on in order, however the jobs finish.
#[derive(Default)]
struct Finished {
    ordered: Vec<Verified>,
    early: Vec<(usize, Verified)>,
}

/// Judges each bead on its own, and announces the results in order.
pub fn beads(gate: &Gate, request: &Request<'_>, observer: &dyn Observer) -> Result<Vec<Verified>> {
    let policy = policy::load(&gate.repo)?;
    let receiver =
        policy::receiver(&gate.repo, &policy::destination(&gate.repo, &policy, request.into)?)?;
    let config = policy::config_at(&gate.repo, receiver.base.as_ref(), &receiver.name)?;
    policy::warn_of_uncommitted_config(&gate.repo, observer)?;
    let plans = prepare::prepare_all(gate, &policy, &receiver, &config, &request.selection)?;
    let finished: Mutex<Finished> = Mutex::default();
    let outcomes = run::in_parallel(&plans, request.jobs, |index, (bead, plan)| -> Result<()> {
        let quiet = ProgressOnly(observer);
        let live = if request.jobs > 1 { &quiet } else { observer };
        let mut verified = Verified {
            bead: bead.clone(),
            result: Err(Code::NotVerified.because("")),
            unproven: None,
        };
        verified.result = match plan {
            Err(failure) => Err(failure.clone()),
            Ok(plan) => contain((|| {
                let job = Job {
                    commit: &plan.commit,
                    base: receiver.base.as_ref(),
                    config: &config,
                    subjects: &plan.candidate.subjects,
                    options: request.options,
                };
                verified.unproven = request.prove.then(|| prove(gate, job, &quiet)).transpose()?;
                verify_prepared(gate, plan, job, live)
            })())?,
        };
        let Finished { ordered, early } =
            &mut *finished.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        early.push((index, verified));
        while let Some(next) = early.iter().position(|(index, _)| *index == ordered.len()) {
            let (_, verified) = early.swap_remove(next);
            if let Some(verdict) = verified.result.as_ref().ok().filter(|_| request.jobs > 1) {
                replay(verdict, observer);
            }
            verified.announce(observer);
            ordered.push(verified);
        }
        Ok(())
    });
    outcomes.into_iter().collect::<Result<()>>()?;
    Ok(finished.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner).ordered)
}

fn verify_prepared(
    gate: &Gate,
    plan: &Prepared,
    job: Job<'_>,
    observer: &dyn Observer,
) -> Result<Verdict> {
    plan.warnings.iter().for_each(|warning| observer.warn(warning));
    let verdict = judge::commit(gate, job, observer)?;
    records::note_verdict(&gate.store, &verdict, job.subjects)?;
    if !verdict.passed() {
        branch::warn_of_edits(&gate.repo, &plan.candidate.branch, observer)?;
    }
    Ok(verdict)
}

/// The bead's required criteria that pass on the base, where they should not.
fn prove(gate: &Gate, job: Job<'_>, observer: &dyn Observer) -> Result<Vec<String>> {
    let (Some(base), Some(subject)) = (job.base, job.subjects.last()) else {
        return Ok(Vec::new());
    };
    let mut subject = Subject { violations: Vec::new(), ..subject.clone() };
    subject.spec.criteria.retain(|criterion| {
        criterion.command.is_some()
            && (criterion.severity == Severity::Required || criterion.prepares())
    });
    let options = Options { fail_fast: false, ..job.options };
    let verdict =
        judge::commit(gate, Job { commit: base, subjects: &[subject], options, ..job }, observer)?;
    let idle = verdict.criteria.into_iter().filter(|result| {
        !result.repository_wide
            && result.severity == Severity::Required
            && result.status == Status::Passed
    });
    Ok(idle.map(|result| result.name).collect())
}
