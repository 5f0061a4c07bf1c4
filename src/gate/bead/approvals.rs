//! Signing off a criterion that has no command.

use super::subject::Subject;
use crate::context::Gate;
use crate::error::Result;
use crate::model::{BeadId, EventKind, Oid};
use crate::spec::Criterion;
use crate::store::{Approval, Store, digest};

/// An approval holds only while the criterion's wording and the bead's tip stay the same.
fn approval(criterion: &Criterion, tip: &Oid) -> Approval {
    Approval { criterion: digest(&(&criterion.name, &criterion.check)), tip: tip.clone() }
}

pub fn is_approved(store: &Store, subject: &Subject, criterion: &Criterion) -> Result<bool> {
    Ok(subject.whole
        && store.bead(&subject.bead)?.approvals.contains(&approval(criterion, &subject.tip)))
}

/// What a person is asked to sign.
pub struct SignOff {
    pub bead: BeadId,
    pub tip: Oid,
    /// More than one only if the repository and the bead use the same name.
    pub criteria: Vec<Criterion>,
}

pub fn approve(gate: &Gate, SignOff { bead, tip, criteria }: &SignOff) -> Result<()> {
    for criterion in criteria {
        gate.store.update_bead(bead, |record| {
            let approval = approval(criterion, tip);
            record.approvals.retain(|earlier| earlier.tip == *tip && *earlier != approval);
            record.approvals.push(approval);
        })?;
        let by = gate.repo.config.get("user.name").map(str::to_owned);
        gate.store.record(
            &EventKind::Approval { criterion: criterion.name.clone(), tip: tip.clone(), by }
                .of(std::slice::from_ref(bead)),
        )?;
    }
    Ok(())
}
