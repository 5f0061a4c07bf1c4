//! What a bead must have approved before it lands, and whether an approval still holds.

use super::job::Job;
use super::stack;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::approvals;
use crate::gate::bead::subject::Subject;
use crate::gate::landed::prerequisites;
use crate::git::Merged;
use crate::model::{CHECKS_CHANGED, Cause, CriterionResult, HOLD, Oid, PROOF};
use crate::spec::{Criterion, Severity, Spec};

fn of_gate(name: &str, check: &str) -> Criterion {
    Criterion { check: Some(check.into()), ..Criterion::new(name, None) }
}

/// The wording differs, so that the reviewer's word does not outlast a later `prove: true`.
pub fn proof(spec: &Spec) -> Criterion {
    match spec.prove {
        Some(true) => of_gate(PROOF, "The bead may land without the proof that its spec asks for."),
        _ => of_gate(PROOF, "The task is done."),
    }
}

pub fn checks() -> Criterion {
    of_gate(CHECKS_CHANGED, "The bead may change the target's checks.")
}

fn on_hold() -> Criterion {
    of_gate(HOLD, "The work has been seen.")
}

fn no_change() -> Criterion {
    of_gate("no-change", "The task needs no change.")
}

fn outdated_base() -> Criterion {
    of_gate("outdated-base", "The bead may land with its prerequisites' earlier work.")
}

/// Every hold of the gate's own that a bead with this spec may meet.
pub fn all(spec: &Spec) -> [Criterion; 5] {
    [checks(), proof(spec), on_hold(), no_change(), outdated_base()]
}

/// A loop with no criteria lands nothing, and has nothing to prove.
pub fn wants_proof(gate: &Gate, bead: &Subject) -> Result<bool> {
    let is_of_loop = gate.store.bead(&bead.bead)?.of_loop.is_some();
    Ok(bead.spec.prove.unwrap_or(is_of_loop && !bead.spec.criteria.is_empty()))
}

/// The holds that no command finds, and that only a person can clear.
pub fn judge_for_person(gate: &Gate, job: Job<'_>, bead: &Subject) -> Result<Vec<CriterionResult>> {
    let of_loop = gate.store.bead(&bead.bead)?.of_loop.unwrap_or_default();
    let mut outdated = prerequisites::outdated_tips(gate, &bead.bead, &bead.spec, &bead.tip)?;
    if let Some(target) = job.base {
        outdated.retain(|tip| !gate.repo.is_ancestor(tip, target).is_ok_and(|it| it));
    }
    let reasons = [
        (bead.spec.hold || of_loop.hold, on_hold(), "you asked to see it first"),
        (of_loop.needs_no_change, no_change(), "its agent finds that the task needs no change"),
        (!outdated.is_empty(), outdated_base(), "it has work that a prerequisite no longer has"),
    ];
    let mut results = Vec::new();
    for (_, criterion, why) in reasons.iter().filter(|(applies, ..)| *applies) {
        let mut result = CriterionResult::passed(criterion);
        if !is_approved(gate, job, bead, criterion)? {
            result = result.failing(Cause::OnHold, why);
        }
        results.push(CriterionResult { bead: Some(bead.bead.clone()), ..result });
    }
    Ok(results)
}

/// The result of a criterion that has no command.
pub fn judge_check(
    gate: &Gate,
    job: Job<'_>,
    bead: &Subject,
    criterion: &Criterion,
) -> Result<CriterionResult> {
    if criterion.is_for_reviewer() && gate.store.bead(&bead.bead)?.of_loop.is_none() {
        return Ok(CriterionResult::only_listed(criterion));
    }
    Ok(as_asked(
        job,
        CriterionResult::of_sign_off(criterion, is_approved(gate, job, bead, criterion)?),
    ))
}

/// With `lists_holds`, a hold is shown and blocks nothing.
pub fn as_asked(job: Job<'_>, mut result: CriterionResult) -> CriterionResult {
    if job.options.lists_holds && result.holds() {
        result.severity = Severity::Optional;
    }
    result
}

pub fn is_approved(
    gate: &Gate,
    job: Job<'_>,
    bead: &Subject,
    criterion: &Criterion,
) -> Result<bool> {
    let key = approvals::key_of(criterion);
    let approvals = gate.store.bead(&bead.bead)?.approvals;
    match approvals.iter().find(|approval| approval.criterion == key) {
        Some(approval) if bead.whole => is_same_work(gate, job, bead, &approval.tip),
        _ => Ok(false),
    }
}

/// Whether the bead's own diff is as it was at an earlier tip: both make the same tree of its base.
/// So a clean merge of the target changes nothing, and a resolved conflict does.
fn is_same_work(gate: &Gate, job: Job<'_>, bead: &Subject, earlier: &Oid) -> Result<bool> {
    let repo = &gate.repo;
    if *earlier == bead.tip {
        return Ok(true);
    }
    let Some(target) = job.base.filter(|_| repo.has_commit(earlier)) else { return Ok(false) };
    let is_child = repo.commit(&bead.tip)?.parents == [earlier.clone()];
    if is_child && repo.tree_of(earlier)? == repo.tree_of(&bead.tip)? {
        return Ok(true);
    }
    let base = stack::base_of(gate, target, job.subjects, bead)?;
    let graph = repo.graph([earlier, &bead.tip], std::slice::from_ref(&base))?;
    let absorbed = stack::absorbed(gate, &base, &graph);
    match [earlier, &bead.tip].map(|tip| repo.merge_over(&base, &absorbed, tip)) {
        [Ok(Merged::Clean(then)), Ok(Merged::Clean(now))] => Ok(then == now),
        _ => Ok(false),
    }
}
