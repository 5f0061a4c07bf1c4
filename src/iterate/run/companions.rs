//! The beads that were started with a loop. Once one has landed, the loop must not break it.

use crate::context::Gate;
use crate::gate::bead::subject::Subject;
use crate::iterate::state::State;
use crate::iterate::state::folder::Folder;
use crate::model::BeadId;

/// The companions that have landed, each with the criteria that must go on passing.
pub fn landed(gate: &Gate, state: &State, warn: &dyn Fn(&str)) -> Vec<Subject> {
    let subject = |bead: &BeadId| {
        let warn = |error| warn(&format!("{error}; its criteria are left out"));
        // The gate's record, since a loop learns of its own landing only afterwards.
        let landing = gate.store.bead(bead).map_err(warn).ok()?.landing?;
        let folder = Folder::of(gate, bead);
        let theirs = folder.state().map_err(warn).ok()??;
        let mut pinned = folder.inputs().map_err(warn).ok()?.pinned();
        pinned.spec.criteria.retain(|criterion| criterion.cache && criterion.outlasts_landing());
        let counts = theirs.tip.as_ref() == Some(&landing.tip) && !pinned.spec.criteria.is_empty();
        // As a plain branch, so that the repository's sign-offs are not asked for again.
        counts
            .then(|| Subject { spec_text: None, ..Subject::new(bead, &landing.tip, Some(pinned)) })
    };
    state.companions.iter().filter_map(subject).collect()
}

/// The same for whoever lands the bead. Its loop has given the warnings.
pub fn of_bead(gate: &Gate, bead: &BeadId) -> Vec<Subject> {
    let state = Folder::of(gate, bead).state().ok().flatten();
    state.map(|state| landed(gate, &state, &|_| ())).unwrap_or_default()
}
