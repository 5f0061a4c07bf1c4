//! What the steps of a running loop read but never change.

use std::time::Instant;

use super::progress;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::policy::{self, Receiver};
use crate::iterate::state::folder::Folder;
use crate::iterate::state::inputs::FrozenInputs;
use crate::iterate::state::{self, State};
use crate::model::{BeadId, EventKind, Observer};
use crate::spec::{Config, millis};
use crate::store::Lock;

pub struct LoopContext<'a> {
    pub gate: &'a Gate,
    pub observer: &'a dyn Observer,
    pub bead: BeadId,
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
        let progress = Box::new(progress::of(state));
        self.observer.on(EventKind::LoopChanged { progress }.of(std::slice::from_ref(&self.bead)));
        self.folder.save(state)
    }

    pub fn note(&self, message: &str) {
        self.observer.note(&format!("{}: {message}", self.bead));
    }

    pub fn warn(&self, message: &str) {
        self.observer.warn(&format!("{}: {message}", self.bead));
    }
}

/// The loop's target branch as it is now, and the config committed there.
pub fn target(gate: &Gate, state: &State) -> Result<(Receiver, Config)> {
    let receiver = policy::receiver(&gate.repo, &state.target)?;
    let config = policy::config_at(&gate.repo, receiver.base.as_ref(), &receiver.name)?;
    Ok((receiver, config))
}
