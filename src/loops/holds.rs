//! The beads that `merge --all` is to pass over, because their loop left them for a person.

use std::collections::HashMap;

use super::state::folder::Folder;
use crate::context::Gate;
use crate::error::{Result, contain};
use crate::gate::land::request::Hold;
use crate::model::{BeadId, id_of};

pub fn holds(gate: &Gate) -> Result<HashMap<BeadId, Hold>> {
    let mut holds = HashMap::new();
    for branch in gate.repo.branches()? {
        let bead = id_of(&branch.name);
        let hold = match contain(Folder::of(gate, &bead).state())? {
            Ok(None) => continue,
            Ok(Some(state)) => {
                let Some(reason) = state.awaits_person() else { continue };
                Hold { tip: state.progress.tip, reason: reason.to_owned() }
            }
            // It might have been paused for a review.
            Err(_) => Hold {
                tip: None,
                reason: "its loop's state is damaged; run `git ralph doctor`".into(),
            },
        };
        holds.insert(bead, hold);
    }
    Ok(holds)
}
