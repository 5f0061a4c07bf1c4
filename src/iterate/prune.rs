//! Removing the stored loops that nobody can resume any more.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;

use super::state::State;
use super::state::folder::Folder;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::branch;
use crate::gate::worktree::clean::CleanReport;
use crate::model::BeadId;

/// Removes each loop that has landed or lost its branch, once it is `older_than`.
pub fn run(gate: &Gate, older_than: Duration, report: &mut CleanReport) -> Result<()> {
    let is_spent = |state: &State| {
        let saved = state.last_updated.parse::<Timestamp>();
        let age = saved.ok().and_then(|it| Timestamp::now().duration_since(it).try_into().ok());
        age.is_some_and(|age: Duration| age >= older_than)
            && !state.mirrored.behind
            && (state.has_landed() || matches!(branch::find(&gate.repo, &state.bead), Ok(None)))
    };
    let (spent, kept): (Vec<State>, Vec<State>) =
        Folder::all(gate, &drop).into_iter().partition(is_spent);
    // An unfinished loop is still judged by the criteria of its companions.
    let unfinished = kept.iter().filter(|state| !state.has_landed());
    let needed: HashSet<&BeadId> = unfinished.flat_map(|state| &state.companions).collect();
    for state in spent.iter().filter(|state| !needed.contains(&state.bead)) {
        let folder = Folder::of(gate, &state.bead);
        let lock = folder.try_lock(Duration::ZERO)?;
        if lock.is_some() && folder.state()?.is_some_and(|now| is_spent(&now)) {
            folder.forget_state()?;
            report.remove(&folder.path(""))?;
            report.loops += 1;
        }
    }
    Ok(())
}
