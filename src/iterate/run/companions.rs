//! The beads that land beside a loop. Once one has landed, the loop must not break it.

use std::collections::BTreeSet;

use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::subject::Subject;
use crate::gate::policy;
use crate::iterate::state::State;
use crate::iterate::state::folder::Folder;
use crate::model::{BeadId, EventKind, StoredSpec};

/// The companions that have landed, each with the criteria that must go on passing.
pub fn landed(gate: &Gate, state: &State, warn: &dyn Fn(&str)) -> Vec<Subject> {
    let warn = |error| warn(&format!("{error}; its criteria are left out"));
    let since_fork = landed_since_fork(gate, state).map_err(warn).unwrap_or_default();
    let subject = |bead: &BeadId| {
        // The gate's record, since a loop learns of its own landing only afterwards.
        let landing = gate.store.bead(bead).map_err(warn).ok()?.landing?;
        let stored = if since_fork.contains(bead) {
            StoredSpec::parse(landing.spec?.as_bytes(), Some(bead)).ok()?
        } else {
            let folder = Folder::of(gate, bead);
            folder
                .state()
                .map_err(warn)
                .ok()?
                .filter(|it| it.tip.as_ref() == Some(&landing.tip))?;
            folder.inputs().map_err(warn).ok()?.pinned()
        };
        let mut subject = Subject::landed(bead, &landing.tip, stored);
        let is_outdated =
            |name: &str| state.outdated.iter().any(|it| it.0 == *bead && it.1 == name);
        subject.spec.criteria.retain(|criterion| criterion.cache && !is_outdated(&criterion.name));
        (!subject.spec.criteria.is_empty()).then_some(subject)
    };
    let named = state.companions.iter().filter(|_| !state.in_backlog);
    named.chain(&since_fork).filter_map(subject).collect()
}

/// In a backlog: the other beads that the target has gained since this one left it.
fn landed_since_fork(gate: &Gate, state: &State) -> Result<BTreeSet<BeadId>> {
    let Some(fork) = &state.fork else { return Ok(BTreeSet::new()) };
    let target = policy::receiver(&gate.repo, &state.target)?;
    if target.base.as_ref() == Some(&fork.commit) {
        return Ok(BTreeSet::new());
    }
    let gained = gate.repo.graph(&target.base, std::slice::from_ref(&fork.commit))?;
    let mut events = gate.store.history_from(fork.history)?;
    events.retain(
        |it| matches!(&it.kind, EventKind::Landing { commit, .. } if gained.contains(commit)),
    );
    Ok(events.into_iter().flat_map(|it| it.beads).filter(|bead| *bead != state.bead).collect())
}

/// The same for whoever lands the bead. Its loop has given the warnings.
pub fn of_bead(gate: &Gate, bead: &BeadId) -> Vec<Subject> {
    let state = Folder::of(gate, bead).state().ok().flatten();
    state.map(|state| landed(gate, &state, &|_| ())).unwrap_or_default()
}
