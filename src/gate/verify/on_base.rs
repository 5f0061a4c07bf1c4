//! Judging a bead against its own base: the target, with the unlanded beads below it.

use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::subject::{Role, Subject};
use crate::gate::engine::stack;
use crate::model::Oid;
use crate::spec::Criterion;

/// The base, and the subjects with those below the last one as if they had landed: what holds them is
/// their own affair. If they do not merge, nothing is changed.
pub fn split(gate: &Gate, target: &Oid, mut subjects: Vec<Subject>) -> Result<(Oid, Vec<Subject>)> {
    let Some((_, below)) = subjects.split_last_mut() else { return Ok((target.clone(), subjects)) };
    let Some(base) = stack::with_beads(gate, target, &below.iter().collect::<Vec<_>>())? else {
        return Ok((target.clone(), subjects));
    };
    for lower in below {
        lower.role = Role::Landed;
        lower.spec.criteria.retain(Criterion::outlasts_landing);
    }
    subjects.retain(|it| it.role != Role::Landed || !it.spec.criteria.is_empty());
    Ok((base, subjects))
}
