//! `git ralph summary`: what needs a person, and what became of each bead. It runs nothing.

mod facts;
mod model;
mod needs;

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;

use super::state::folder::Folder;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::branch;
use crate::gate::{policy, status};
use crate::model::{BeadId, BranchName, Event, EventKind, Observer};
use crate::run;
use facts::Facts;
pub use model::{Line, Mark, Need, NeedKind, Outcome, Summary, Totals};

/// What happened after `since`. Whatever needs a person is there however old it is.
pub fn since(gate: &Gate, since: Timestamp, observer: &dyn Observer) -> Result<Summary> {
    let (target, mut beads) = gather(gate, observer)?;
    beads.sort_by_key(|facts| (facts.last_active.is_none(), facts.last_active));
    let needs_you = needs::of_all(gate, &target, &beads);
    let held: HashSet<&BeadId> = needs_you.iter().flat_map(|need| &need.holds_back).collect();
    let is_listed = |facts: &&Facts| {
        facts.last_active.is_some_and(|time| time >= since)
            || facts.is_live
            || facts.planned.is_some()
            || held.contains(&facts.bead)
    };
    let listed: Vec<_> = beads
        .iter()
        .filter(is_listed)
        .filter_map(|facts| Some((facts, facts.outcome()?)))
        .collect();
    let tip = policy::receiver(&gate.repo, &target)?.base;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let beads = run::in_parallel(&listed, cores, |_, (facts, outcome)| {
        facts.line(gate, *outcome, tip.as_ref())
    });
    Ok(Summary { since, target, needs_you, totals: Totals::of(&beads), beads })
}

fn gather(gate: &Gate, observer: &dyn Observer) -> Result<(BranchName, Vec<Facts>)> {
    fn of<'a>(all: &'a mut BTreeMap<BeadId, Facts>, bead: &BeadId) -> &'a mut Facts {
        all.entry(bead.clone()).or_insert_with(|| Facts { bead: bead.clone(), ..Facts::default() })
    }
    let mut all = BTreeMap::new();
    for stored in Folder::all(gate, &|error| observer.warn(&error.to_string())) {
        let facts = of(&mut all, &stored.bead);
        // The lock before the state, or a loop that ends in between looks interrupted.
        facts.is_live = branch::has_live_loop(&gate.store, &stored.bead);
        let state = Folder::of(gate, &stored.bead).state().ok().flatten().unwrap_or(stored);
        facts.last_active = state.last_updated.parse().ok();
        facts.state = Some(state);
    }
    let overview = status::overview(gate, observer)?;
    for open in overview.open {
        let facts = of(&mut all, &open.bead);
        facts.open = Some(open);
    }
    for planned in overview.planned {
        let facts = of(&mut all, &planned.id);
        facts.planned = Some(planned);
    }
    for event in gate.store.history()? {
        event.beads.iter().for_each(|bead| take_in(of(&mut all, bead), &event));
    }
    Ok((overview.target, all.into_values().collect()))
}

fn take_in(facts: &mut Facts, event: &Event) {
    let has_arrived = matches!(facts.recorded, Some(Outcome::Landed | Outcome::Overridden));
    facts.recorded = Some(match &event.kind {
        EventKind::Landing { spec_changed, .. } => {
            facts.spec_changed = !spec_changed.is_empty();
            Outcome::Landed
        }
        // A bead that has arrived is judged again along with later ones, and when it is pushed.
        _ if has_arrived && facts.open.as_ref().is_none_or(|open| open.ahead == 0) => return,
        EventKind::Skip { .. } => Outcome::Overridden,
        EventKind::Verdict { passed, .. } => {
            facts.runs.extend(event.run.clone());
            // A failure of several beads together is not yet any one's.
            match (passed, event.beads.len()) {
                (true, _) => Outcome::Passed,
                (false, 1) => Outcome::Failed,
                (false, _) => facts.recorded.unwrap_or(Outcome::Failed),
            }
        }
        EventKind::Error { .. } => Outcome::Failed,
        _ => return,
    });
    facts.last_active = facts.last_active.max(Some(event.time));
}
