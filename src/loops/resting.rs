//! Whether a parked loop has anything new to do.

use super::edits;
use super::state::State;
use super::state::ending::Ending;
use super::state::folder::Folder;
use super::state::inputs::FrozenInputs;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::branch;
use crate::gate::landed::prerequisites;
use crate::model::{BeadId, id_of};

/// A parked loop on which nobody has done anything but approve.
pub struct Parked {
    pub state: State,
    pub inputs: FrozenInputs,
    /// Whether nothing of its own holds it.
    pub is_cleared: bool,
    /// Its prerequisites that have a branch and no landing of it.
    pub below: Vec<BeadId>,
}

/// `None` if the loop has something to take up: guidance, an edit, a commit, or a prerequisite's change.
pub fn as_it_was(gate: &Gate, state: &State) -> Result<Option<Parked>> {
    let repo = &gate.repo;
    let bead = &state.bead;
    let folder = Folder::of(gate, bead);
    let tip = repo.local_branch(&state.settings.branch)?.map(|branch| branch.tip);
    let Some(tip) = tip.filter(|tip| state.is_parked() && state.progress.tip.as_ref() == Some(tip))
    else {
        return Ok(None);
    };
    // A pull request takes work that is held.
    if state.settings.landing_options.pr || folder.is_told() || edits::is_spec_edited(gate, bead)? {
        return Ok(None);
    }
    let inputs = folder.inputs()?;
    if !prerequisites::outdated_tips(gate, bead, &inputs.spec, &tip)?.is_empty() {
        return Ok(None);
    }
    let record = gate.store.bead(bead)?;
    let is_cleared = match record.holds_at(&tip, inputs.spec_text.as_deref()) {
        Some(holds) => holds.is_empty(),
        None if matches!(state.ending, Some(Ending::Held { .. })) => return Ok(None),
        None => true,
    };
    let mut below = Vec::new();
    for other in inputs.spec.depends_on.iter().map(|name| id_of(name)) {
        let landed = gate.store.bead(&other)?.landing.map(|landing| landing.tip);
        let Some(branch) =
            branch::find(repo, &other)?.filter(|branch| Some(&branch.tip) != landed.as_ref())
        else {
            continue;
        };
        if !repo.is_ancestor(&branch.tip, &tip)? {
            return Ok(None);
        }
        below.push(other);
    }
    Ok(Some(Parked { state: state.clone(), inputs, is_cleared, below }))
}

/// Whether driving the loop would only end it in the same way again.
pub fn rests(gate: &Gate, state: &State) -> Result<bool> {
    let is_waiting = matches!(state.ending, Some(Ending::Waiting { .. }));
    Ok(as_it_was(gate, state)?
        .is_some_and(|it| !it.is_cleared || is_waiting && !it.below.is_empty()))
}
