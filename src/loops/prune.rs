//! Removing the stored loops that nobody can resume any more, and their runs.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;

use super::run::BACKLOG;
use super::state::State;
use super::state::folder::Folder;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::branch;
use crate::gate::worktree::clean::CleanReport;
use crate::store::Record;

/// A run is stored a moment before its first loop is.
const YOUNGEST_RUN: Duration = Duration::from_hours(1);

/// Removes each loop that has landed or lost its branch, once it is `older_than`.
pub fn run(gate: &Gate, older_than: Duration, report: &mut CleanReport) -> Result<()> {
    let mut needed_runs = HashSet::from([BACKLOG.to_owned()]);
    let has_damaged = std::cell::Cell::new(false);
    for state in Folder::all(gate, &|_| has_damaged.set(true)) {
        let folder = Folder::of(gate, &state.bead);
        // Asked again under the lock, since a new loop may have started.
        if is_spent(gate, &state, older_than)
            && let Some(_lock) = folder.try_lock(Duration::ZERO)?
            && folder.state()?.is_some_and(|now| is_spent(gate, &now, older_than))
        {
            folder.forget_state()?;
            report.remove(&folder.path(Record::Loop))?;
            report.loops += 1;
        } else {
            needed_runs.extend(state.settings.runs);
        }
    }
    for id in gate.store.keys(Record::LoopRun) {
        let path = gate.store.path(Record::LoopRun, &id);
        let is_old = path.metadata()?.modified()?.elapsed().is_ok_and(|age| age > YOUNGEST_RUN);
        if is_old && !has_damaged.get() && !needed_runs.contains(&id) {
            report.remove(&path)?;
        }
    }
    Ok(())
}

fn is_spent(gate: &Gate, state: &State, older_than: Duration) -> bool {
    let Ok(saved) = state.progress.last_updated.parse::<Timestamp>() else { return false };
    let Ok(age) = Duration::try_from(Timestamp::now().duration_since(saved)) else { return false };
    age >= older_than
        && !state.outside.behind
        && (state.saw_landing() || matches!(branch::find(&gate.repo, &state.bead), Ok(None)))
}
