//! One bead's turn in a run: opening its loop, driving it, and cleaning up after it.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::driver::Loop;
use super::opening::{Opener, Origin};
use super::state::State;
use super::state::ending::{Delivery, Ending};
use super::state::folder::Folder;
use super::steps::context::target;
use super::{resting, run};
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::gate::bead::branch;
use crate::gate::land::cleanup;
use crate::git::Branch;
use crate::model::{BeadId, Observer, Oid};
use crate::store::{Landing, Lock};

/// Why a bead's turn never came.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// A prerequisite has not landed.
    Waiting,
    /// The run's `--budget` is spent.
    MaxCostReached,
    Interrupted,
    Error,
}

crate::text::display_as_serialised!(Obstacle);

/// What another process would change if it worked on a bead: its loop, and its landing.
pub struct Traces {
    saved: Option<String>,
    landing: Option<Landing>,
}

impl Traces {
    pub fn of(gate: &Gate, bead: &BeadId) -> Result<Self> {
        let saved = Folder::of(gate, bead).state()?.map(|state| state.progress.last_updated);
        Ok(Self { saved, landing: gate.store.bead(bead)?.landing })
    }
}

/// Where a bead is in a run.
pub enum Slot<'a> {
    /// Checked. Nothing is made for it, and no lock is held, until its turn.
    Pending(Origin, Box<Traces>),
    Open(Box<Loop<'a>>),
    /// With where the target stood when its turn began.
    Ended(Box<State>, Option<Oid>),
    Passed(Obstacle, String),
    /// Someone else landed it before its turn.
    Landed,
    /// Its task has been closed in its backlog, or withdrawn from it.
    Closed,
}

pub fn take<'a>(
    opener: Opener<'a>,
    bead: &BeadId,
    slot: Slot<'a>,
    target_tip: Option<Oid>,
) -> Slot<'a> {
    let state = match open(opener, bead, slot).map_err(|error| Failure::of(&error)) {
        Ok(Slot::Open(ready)) => ready.run(),
        Ok(Slot::Ended(state, _)) => *state,
        Ok(other) => return other,
        Err(Failure { code: Code::Interrupted, .. }) => return not_started(bead),
        Err(failure) => {
            let hint = failure.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
            let why = format!("{bead} cannot start: {}{hint}", failure.with_detail());
            return Slot::Passed(Obstacle::Error, why);
        }
    };
    clean_up(opener.gate, &state, opener.observer);
    Slot::Ended(Box::new(state), target_tip)
}

fn not_started<'a>(bead: &BeadId) -> Slot<'a> {
    Slot::Passed(Obstacle::Interrupted, format!("{bead} has not started"))
}

fn open<'a>(opener: Opener<'a>, bead: &BeadId, slot: Slot<'a>) -> Result<Slot<'a>> {
    let gate = opener.gate;
    let checked = match slot {
        Slot::Pending(origin, traces) => Some((origin, traces)),
        // It had met a red target, which has moved since.
        Slot::Ended(..) => None,
        other => return Ok(other),
    };
    crate::run::check_interrupt()?;
    let halt = run::halted(&gate.store, &opener.run.id)?;
    if matches!(halt, Some(Ending::Cancelled { .. })) {
        return Ok(not_started(bead));
    }
    let folder = Folder::of(gate, bead);
    let lock = folder.lock()?;
    let now = Traces::of(gate, bead)?;
    if let Some((_, then)) = &checked
        && then.landing != now.landing
        && let Some(landing) = now.landing
    {
        opener.observer.note(&format!("{bead} has landed meanwhile"));
        return Ok(match conclude(&folder, landing.commit, &lock)? {
            Some(state) => Slot::Ended(Box::new(state), None),
            None => Slot::Landed,
        });
    }
    let origin = match checked {
        Some((origin, then)) if then.saved == now.saved => origin,
        _ => opener.saved(folder.require_state()?, None)?,
    };
    if opener.given.all
        && matches!(origin, Origin::Saved(_))
        && resting::rests(gate, origin.state())?
    {
        return Ok(Slot::Ended(Box::new(origin.state().clone()), None));
    }
    if let Some(withdrawn) = opener.withdrawal(&origin)? {
        opener.observer.warn(&format!("{bead} {withdrawn}, so no agent builds it"));
        return Ok(Slot::Closed);
    }
    // A saved loop may only have to land, which costs nothing.
    if matches!(origin, Origin::New(_))
        && let Some(ending) = halt.or(run::used_up(&gate.store, &opener.runs_for(origin.state())?)?)
    {
        let obstacle = match ending {
            Ending::Limit { .. } => Obstacle::MaxCostReached,
            _ => Obstacle::Error,
        };
        return Ok(Slot::Passed(obstacle, format!("{bead} has not started: {}", ending.reason())));
    }
    Ok(Slot::Open(Box::new(opener.open(lock, origin)?)))
}

/// Completes a loop that was cut short before it learnt that its bead had landed.
pub fn conclude(folder: &Folder<'_>, commit: Oid, _lock: &Lock) -> Result<Option<State>> {
    let Some(mut state) = folder.state()?.filter(|it| it.is_undecided() || it.is_parked()) else {
        return Ok(None);
    };
    let delivery = Delivery::Landed { commit, spec_changed: Vec::new() };
    state.ending = Some(Ending::Complete { reason: "the bead has landed".into(), delivery });
    folder.save(&state)?;
    Ok(Some(state))
}

/// For `--cleanup`, once the loop has ended and freed its bead.
pub fn clean_up(gate: &Gate, state: &State, observer: &dyn Observer) {
    let name = &state.settings.branch;
    if !state.settings.landing_options.cleanup
        || !state.saw_landing()
        || !matches!(gate.repo.local_branch(name), Ok(Some(_)))
    {
        return;
    }
    let Some(tip) = state.progress.tip.clone() else { return };
    // A process that another thread is starting shares the loop's lock for an instant.
    for _ in (0..100).take_while(|_| branch::has_live_loop(&gate.store, &state.bead)) {
        std::thread::sleep(Duration::from_millis(10));
    }
    match target(gate, &state.settings) {
        Ok((_, config)) => {
            cleanup::run(
                gate,
                &Branch { name: name.clone(), remote: None, tip },
                &config,
                observer,
            );
        }
        Err(error) => observer.warn(&format!("kept {name}: {error}")),
    }
}
