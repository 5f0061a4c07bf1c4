//! The spec in force for a bead that is known only by its name.

use super::survey::Survey;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::branch;
use crate::gate::bead::specs::{Lineage, RawSpec, Sources};
use crate::gate::policy;
use crate::model::BeadId;

pub fn lineage_of(gate: &Gate, bead: &BeadId) -> Result<Option<Lineage>> {
    let Some((branch, target)) =
        branch::find(&gate.repo, bead)?.zip(policy::target_name(&gate.repo)?)
    else {
        return Ok(None);
    };
    let policy = policy::for_target(&gate.repo, target)?;
    let receiver = policy::receiver_at(&gate.repo, &policy.target, policy.tip.clone())?;
    Survey::new(gate, &policy, &receiver, &[])?.lineage(&branch).map(Some)
}

/// The text in force for a bead, readable or not, whether or not it has a branch yet.
pub fn raw_spec(gate: &Gate, bead: &BeadId) -> Result<Option<RawSpec>> {
    let sources = Sources::open(gate)?;
    match sources.bead_note(bead)? {
        Some(raw) => Ok(Some(raw)),
        None => Ok(sources.all(bead, lineage_of(gate, bead)?.as_ref())?.into_iter().next()),
    }
}
