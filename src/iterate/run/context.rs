//! What the steps of a running loop read but never change.

use std::time::Instant;

use crate::error::Result;
use crate::event::Observer;
use crate::gate::Gate;
use crate::gate::policy::Receiver;
use crate::iterate::state::folder::Folder;
use crate::iterate::state::inputs::FrozenInputs;
use crate::iterate::state::record::Iteration;
use crate::iterate::state::{self, State};
use crate::spec::{Config, millis};
use crate::store::Lock;

/// What a loop tells the user besides the gate's own events.
#[derive(Clone, Copy)]
pub enum News<'a> {
    Iterated(&'a State, &'a Iteration),
    Ended(&'a State),
}

#[derive(Clone, Copy)]
pub struct Audience<'a> {
    pub observer: &'a dyn Observer,
    pub news: &'a (dyn Fn(News<'_>) + Sync),
}

pub struct LoopContext<'a> {
    pub gate: &'a Gate,
    pub audience: Audience<'a>,
    pub bead: String,
    pub folder: Folder<'a>,
    pub lock: Lock,
    pub inputs: FrozenInputs,
    /// When this run began; `None` while it waits for a free job.
    pub began: Option<Instant>,
    /// The time that earlier runs of the loop took.
    pub earlier_ms: u64,
}

impl LoopContext<'_> {
    pub fn elapsed_ms(&self) -> u64 {
        self.earlier_ms.saturating_add(self.began.map_or(0, |began| millis(began.elapsed())))
    }

    pub fn save(&self, state: &mut State) -> Result<()> {
        (state.elapsed_ms, state.last_updated) = (self.elapsed_ms(), state::now());
        self.folder.save(state)
    }

    pub fn note(&self, message: &str) {
        self.audience.observer.note(&format!("{}: {message}", self.bead));
    }

    pub fn warn(&self, message: &str) {
        self.audience.observer.warn(&format!("{}: {message}", self.bead));
    }
}

/// The loop's target branch as it is now, and the config committed there.
pub fn target(gate: &Gate, state: &State) -> Result<(Receiver, Config)> {
    let receiver = gate.receiver(&state.target)?;
    let config = gate.config_at(receiver.base.as_ref(), &receiver.name)?;
    Ok((receiver, config))
}
