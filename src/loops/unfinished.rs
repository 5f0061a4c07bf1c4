//! The beads that `merge --all` is to pass over, because their loop stopped before the work was done.

use std::collections::HashMap;

use super::pulls::record::PullRequest;
use super::state::State;
use super::state::decide::{self, Next};
use super::state::ending::{Ending, Limit};
use super::state::folder::Folder;
use crate::context::Gate;
use crate::error::{Result, contain};
use crate::gate::land::request::Unfinished;
use crate::model::{BeadId, id_of};

pub fn unfinished(gate: &Gate) -> Result<HashMap<BeadId, Unfinished>> {
    let mut found = HashMap::new();
    for branch in gate.repo.branches()? {
        let bead = id_of(&branch.name);
        let folder = Folder::of(gate, &bead);
        let (tip, reason) = match contain(folder.state())? {
            Ok(None) => continue,
            Ok(Some(state)) => {
                let is_sent_back = folder.is_told().then_some("it was sent back with a note");
                let Some(reason) = why_unfinished(&state).or(is_sent_back) else { continue };
                // A kill may have come between the loop's commit and its note of that.
                let is_own =
                    gate.repo.commit(&branch.tip)?.message.contains(&format!("\nLoop: {bead}\n"));
                (if is_own { Some(branch.tip) } else { state.progress.tip }, reason)
            }
            Err(_) => (None, "its loop's state is damaged; run `git ralph doctor`"),
        };
        found.insert(bead, Unfinished { tip, reason: reason.to_owned() });
    }
    for record in PullRequest::all(&gate.store)? {
        for entry in &record.beads {
            let reason = format!("it is on {}", record.link());
            found.insert(entry.bead.clone(), Unfinished { tip: Some(entry.tip.clone()), reason });
        }
    }
    Ok(found)
}

fn why_unfinished(state: &State) -> Option<&'static str> {
    match state.ending {
        Some(Ending::Limit { limit: Limit::Paused, .. }) => Some("its loop is paused for a review"),
        Some(Ending::Asked { .. }) => Some("its agent is blocked"),
        _ if state.is_complete() || state.is_parked() || state.met_red_target() => None,
        _ if matches!(decide::next(state), Next::Complete(_)) => None,
        _ => Some("its loop stopped before the work was done"),
    }
}
