//! Judging what would land, and landing nothing.

pub mod in_place;
pub mod landed;
pub mod on_base;
pub mod prepare;
pub mod sign_off;

use std::sync::{Mutex, PoisonError};

use super::arrival::survey::Survey;
use super::bead::{branch, records};
use super::engine::{Job, Options, judge};
use super::policy;
use crate::context::Gate;
use crate::error::{Failure, Result, contain};
use crate::model::{BeadId, EventKind, Observer, ProgressOnly, Verdict, replay};
use crate::run;
use prepare::Selection;

pub struct Request<'a> {
    pub selection: Selection,
    pub into: Option<&'a str>,
    pub options: Options,
    pub jobs: usize,
    pub prove: bool,
    /// Judge beads that have landed, on the target as it is. With none named, that is all of them.
    pub landed: bool,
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

/// Judges each bead on its own, and announces the results in order.
pub fn beads(gate: &Gate, request: &Request<'_>, observer: &dyn Observer) -> Result<Vec<Verified>> {
    let (policy, receiver) = policy::load_with_receiver(&gate.repo, request.into)?;
    let config = receiver.config(&gate.repo)?;
    policy::warn_of_uncommitted_config(&gate.repo, observer)?;
    let plans = match &request.selection {
        Selection::Named(beads) if request.landed => {
            landed::prepare(&Survey::new(gate, &policy, &receiver, &[])?, beads)?
        }
        selection => prepare::prepare_all(gate, &policy, &receiver, &config, selection)?,
    };
    let quiet = ProgressOnly(observer);
    let live = if request.jobs > 1 { &quiet } else { observer };
    // A result waits in its slot until all those before it have been announced.
    let slots = Mutex::new((0, plans.iter().map(|_| None).collect::<Vec<_>>()));
    let outcomes = run::in_parallel(&plans, request.jobs, |index, (bead, plan)| -> Result<()> {
        let mut unproven = None;
        let result =
            contain(plan.as_ref().map_err(|failure| failure.clone().into()).and_then(|plan| {
                let base = receiver.base.as_ref();
                let subjects = &plan.candidate.subjects;
                let job = Job {
                    commit: &plan.commit,
                    base,
                    branch: &receiver.name,
                    config: &config,
                    subjects,
                    options: request.options,
                };
                unproven = request.prove.then(|| judge::unproven(gate, job, &quiet)).transpose()?;
                live.warn_all(&plan.warnings);
                let verdict = judge::commit(gate, job, live)?;
                if request.landed && verdict.passed() {
                    gate.store.update_bead(bead, |record| record.broken = None)?;
                }
                // A pass that only lists the holds must not be taken for a real one.
                if !request.landed && !request.options.lists_holds {
                    records::note_verdict(&gate.store, &verdict, subjects)?;
                    if !verdict.passed() {
                        branch::warn_of_edits(gate, &plan.candidate.branch, live)?;
                    }
                }
                Ok(verdict)
            }))?;
        let (next, slots) = &mut *slots.lock().unwrap_or_else(PoisonError::into_inner);
        slots[index] = Some(Verified { bead: bead.clone(), result, unproven });
        while let Some(Some(verified)) = slots.get(*next) {
            if let Some(verdict) = verified.result.as_ref().ok().filter(|_| request.jobs > 1) {
                replay(verdict, observer);
            }
            verified.announce(observer);
            *next += 1;
        }
        Ok(())
    });
    outcomes.into_iter().collect::<Result<()>>()?;
    Ok(slots.into_inner().unwrap_or_else(PoisonError::into_inner).1.into_iter().flatten().collect())
}
