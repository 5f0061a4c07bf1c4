//! What verdicts and landings leave behind about each bead.

use super::branch;
use super::subject::Subject;
use crate::context::Gate;
use crate::error::Result;
use crate::model::{
    BeadId, EventKind, Hold, Oid, PROOF, PROTECT, PULL_PREFIX, Refusal, TESTS_REWRITTEN,
    TESTS_SILENCED, Verdict,
};
use crate::notify;
use crate::spec::Criterion;
use crate::store::{
    BeadRecord, FailedCriterion, Held, Landing, LastVerdict, Record, Store, digest,
};

/// A digest of everything in a criterion but its name.
fn fingerprint(criterion: &Criterion) -> String {
    digest(&Criterion { name: String::new(), ..criterion.clone() })
}

/// The fingerprint of each thing in a spec that can fail, by name.
fn fingerprints(subject: &Subject) -> Vec<FailedCriterion> {
    let criteria = subject
        .spec
        .criteria
        .iter()
        .map(|criterion| (criterion.name.clone(), fingerprint(criterion)));
    criteria
        .chain([(PROTECT.to_owned(), digest(&subject.spec.protect))])
        .chain(
            [TESTS_SILENCED, TESTS_REWRITTEN]
                .map(|name| (name.to_owned(), digest(&(name, &subject.spec.changes_tests)))),
        )
        .chain([(PROOF.to_owned(), digest(&subject.spec.prove.unwrap_or(false)))])
        .map(|(name, fingerprint)| FailedCriterion { name, fingerprint })
        .collect()
}

/// Records each bead's failures. The verdict is recorded for the last bead, whose merge was judged.
pub fn note_verdict(store: &Store, verdict: &Verdict, subjects: &[Subject]) -> Result<()> {
    for (index, subject) in subjects.iter().enumerate() {
        let failed_now = |item: &FailedCriterion| {
            verdict.blocking().any(|result| {
                !result.repository_wide
                    && result.bead.as_ref() == Some(&subject.bead)
                    && result.name == item.name
            })
        };
        store.update_bead(&subject.bead, |record| {
            record.had_spec |= subject.spec_text().is_some();
            for item in fingerprints(subject).into_iter().filter(failed_now) {
                if !record.failed.contains(&item) {
                    record.failed.push(item);
                }
            }
            note_holds(record, verdict, subject, subjects.len() == 1);
            if subject.whole && index + 1 == subjects.len() {
                record.last_verdict = Some(LastVerdict {
                    passed: verdict.passed(),
                    tip: subject.tip.clone(),
                    base: verdict.base.clone(),
                    spec: digest(&subject.spec_text()),
                    blocked_by: verdict.blocker_of(&subject.bead).cloned(),
                });
                record.refusal.take_if(|_| verdict.passed());
            }
        })?;
    }
    Ok(())
}

/// A verdict on several beads may not tell whose a finding is, so it replaces no list of holds.
fn note_holds(record: &mut BeadRecord, verdict: &Verdict, subject: &Subject, is_alone: bool) {
    let own = verdict.criteria.iter().filter(|result| result.bead.as_ref() == Some(&subject.bead));
    let holds: Vec<Hold> = own.filter_map(Hold::of).collect();
    let is_held = verdict.is_held() && !holds.is_empty();
    let is_known = record.holds_at(&subject.tip, subject.spec_text()).is_some();
    if subject.whole && (is_alone || verdict.passed() || is_held && !is_known) {
        let spec = digest(&subject.spec_text());
        record.held = is_held.then(|| Held { tip: subject.tip.clone(), spec, holds });
    }
}

/// Keeps for `status` why a bead did not land. A mistyped name leaves no record.
pub fn note_refusal(gate: &Gate, bead: &BeadId, refusal: Refusal) {
    if matches!(branch::find(&gate.repo, bead), Ok(Some(_))) {
        // The refusal stands even if the record is damaged.
        gate.store.update_bead(bead, |record| record.refusal = Some(refusal)).ok();
    }
}

/// The required criteria that failed and were then changed or removed, by name.
pub fn spec_changes(store: &Store, subject: &Subject) -> Result<Vec<String>> {
    let current = fingerprints(subject);
    let mut failed = store.bead(&subject.bead)?.failed;
    failed.retain(|item| !current.iter().any(|now| now.fingerprint == item.fingerprint));
    let mut names: Vec<String> = failed.into_iter().map(|item| item.name).collect();
    names.sort();
    names.dedup();
    Ok(names)
}

/// `moved_to` is where the target went, which in a batch is beyond the bead's own commit.
pub fn record_landing(
    gate: &Gate,
    bead: &BeadId,
    landing: &Landing,
    moved_to: &Oid,
    spec_changed: &[String],
) -> Result<()> {
    let store = &gate.store;
    // A damaged record must not hold up the other beads' landings. `doctor` names it.
    if store.bead(bead).is_ok() {
        store.update_bead(bead, |record| {
            record.landing = Some(landing.clone());
            record.failed.clear();
            record.refusal = None;
            // What holds it has only been listed, and still keeps it off any other branch.
            if landing.target.starts_with(PULL_PREFIX) {
                return;
            }
            record.wording = None;
            record.of_loop = None;
            record.held = None;
            record.is_undone = false;
            record.broken = None;
            // They held for this tip, and a later push has no base to work that out against.
            record.approvals.iter_mut().for_each(|approval| approval.tip = landing.tip.clone());
        })?;
    }
    // By tip as well: a bead stacked on this one needs it after this branch is deleted.
    store.save(landing.tip.as_str(), landing)?;
    let Landing { target, tip, .. } = landing.clone();
    let commit = moved_to.clone();
    let spec_changed = spec_changed.to_vec();
    let landed =
        EventKind::Landing { target, commit, tip, spec_changed }.of(std::slice::from_ref(bead));
    notify::queue(gate, &landed);
    store.record(&landed)
}

pub fn landing_of_tip(store: &Store, tip: &Oid) -> Option<Landing> {
    load_landing(store, tip).ok().flatten()
}

/// The same, for a caller that a damaged record must stop.
pub fn load_landing(store: &Store, tip: &Oid) -> Result<Option<Landing>> {
    store.load(tip.as_str())
}

/// Every tip that has a passing landing.
pub fn landed_tips(store: &Store) -> Vec<Oid> {
    store.keys(Record::Landing).iter().filter_map(|key| Oid::parse(key)).collect()
}
