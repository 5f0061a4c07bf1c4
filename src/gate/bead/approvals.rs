//! Recording the judgment that clears a hold. `engine/holds.rs` decides how long it lasts.

use crate::context::Gate;
use crate::error::Result;
use crate::model::{BeadId, EventKind, Oid};
use crate::spec::{By, Criterion};
use crate::store::{Approval, digest};

/// An approval is for one wording of a criterion.
pub fn key_of(criterion: &Criterion) -> String {
    digest(&(&criterion.name, &criterion.check))
}

/// What someone is asked to approve.
pub struct SignOff {
    pub bead: BeadId,
    pub tip: Oid,
    pub criteria: Vec<Criterion>,
}

pub fn approve(gate: &Gate, SignOff { bead, tip, criteria }: &SignOff, by: By) -> Result<()> {
    gate.store.update_bead(bead, |record| {
        for criterion in criteria {
            let key = key_of(criterion);
            record.approvals.retain(|earlier| earlier.criterion != key);
            record.approvals.push(Approval { criterion: key, tip: tip.clone() });
            if let Some(held) = record.held.as_mut().filter(|held| held.tip == *tip) {
                held.holds.retain(|hold| hold.name != criterion.name);
            }
        }
    })?;
    let by = match by {
        By::Person => gate.repo.config.get("user.name"),
        By::Reviewer => Some("the reviewer"),
    };
    for criterion in criteria {
        let approval = EventKind::Approval {
            criterion: criterion.name.clone(),
            tip: tip.clone(),
            by: by.map(str::to_owned),
        };
        gate.store.record(&approval.of(std::slice::from_ref(bead)))?;
    }
    Ok(())
}
