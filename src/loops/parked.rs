//! Landing the work that waited for a person's word, on it or on a bead below it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::driver::Loop;
use super::narrator::Narrator;
use super::resting::{Parked, as_it_was};
use super::run::{BACKLOG, Run};
use super::state::State;
use super::state::ending::{Delivery, Ending};
use super::state::folder::Folder;
use super::state::settings::LandingOptions;
use super::{integrations, turn};
use crate::context::Gate;
use crate::error::Result;
use crate::gate::land::outcome::MergeReport;
use crate::gate::land::request::{Request, Terms};
use crate::gate::{hooks, land};
use crate::model::{BeadId, Observer, ProgressOnly};
use crate::store::Lock;

/// What `land` did.
#[derive(Default)]
pub struct Landed {
    pub report: MergeReport,
    /// The loops whose beads landed.
    pub states: Vec<State>,
}

/// Lands in one batch every parked bead that nothing holds any more, and the beads in `also`, which have
/// no loop. Without `options`, those of the last run apply. The loop of a bead that is refused stays as it is.
pub fn land(
    gate: &Gate,
    also: &[BeadId],
    options: Option<LandingOptions>,
    observer: &dyn Observer,
    narrator: &dyn Narrator,
) -> Result<Landed> {
    let ready = ready(gate)?;
    let mut beads: Vec<BeadId> = ready.iter().map(|(it, _)| it.state.bead.clone()).collect();
    beads.extend(
        also.iter()
            .filter(|bead| {
                Folder::of(gate, bead)
                    .state()
                    .is_ok_and(|state| state.is_none_or(|it| !it.is_parked()))
            })
            .cloned(),
    );
    if beads.is_empty() {
        return Ok(Landed::default());
    }
    let first = ready.first().map(|(it, _)| &it.state.settings);
    let of_backlog =
        gate.store.recall::<Run>(BACKLOG).filter(|_| first.is_none_or(|it| it.in_backlog));
    let options = options
        .or(of_backlog.map(|run| run.options.landing()))
        .or(first.map(|settings| settings.landing_options.clone()))
        .filter(|options| !options.pr)
        .unwrap_or_default();
    let terms = |(Parked { state, inputs, .. }, _): &(Parked, Lock)| {
        (
            state.bead.clone(),
            Terms { spec: inputs.pinned(), companions: state.progress.companions.clone() },
        )
    };
    let request = Request {
        beads: Some(beads),
        into: first.map(|settings| &*settings.target),
        terms: ready.iter().map(terms).collect(),
        strategy: options.strategy,
        push: options.push.then_some(hooks::check_publication),
        ..Request::default()
    };
    let report = land::beads(gate, &request, &ProgressOnly(observer))?;
    let mut outcomes: HashMap<&BeadId, _> = report.beads.iter().map(|it| (&it.bead, it)).collect();
    let mut states = Vec::new();
    for (Parked { mut state, mut inputs, .. }, lock) in ready {
        let Some(outcome) = outcomes.remove(&state.bead) else { continue };
        let Some(commit) = outcome.commit.clone() else { continue };
        let delivery = Delivery::Landed { commit, spec_changed: outcome.spec_changed.clone() };
        state.ending =
            Some(Ending::Complete { reason: "nothing holds it any more".into(), delivery });
        state.settings.merge = true;
        state.settings.landing_options = options.clone();
        integrations::locate(&mut inputs.integrations, None, observer)?;
        let state = Loop::new(gate, observer, narrator, lock, inputs, state).close();
        turn::clean_up(gate, &state, observer);
        states.push(state);
    }
    Ok(Landed { report, states })
}

/// Those that are cleared, and stand only on others that are. Each comes with the lock of its loop.
fn ready(gate: &Gate) -> Result<Vec<(Parked, Lock)>> {
    let mut ready = Vec::new();
    for state in Folder::all(gate, &drop).iter().filter(|state| state.is_parked()) {
        if let Some(parked) = as_it_was(gate, state)?.filter(|it| it.is_cleared)
            && let Some(lock) =
                Folder::of(gate, &state.bead).try_lock(Duration::from_millis(100))?
        {
            ready.push((parked, lock));
        }
    }
    loop {
        let names: HashSet<BeadId> = ready.iter().map(|(it, _)| it.state.bead.clone()).collect();
        ready.retain(|(it, _)| it.below.iter().all(|bead| names.contains(bead)));
        if ready.len() == names.len() {
            return Ok(ready);
        }
    }
}
