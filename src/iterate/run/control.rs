//! Starting, resuming and cancelling loops.

use std::time::Duration;

use anyhow::bail;

use super::budget::Budget;
use super::driver::{CANCELLED, Loop};
use super::opening::{Opener, Origin};
use super::options::Options;
use super::scheduler::{Ran, Scheduler};
use super::{backlog, preflight, setup};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::iterate::state::folder::Folder;
use crate::iterate::state::{State, Status};
use crate::model::{BeadId, Observer};
use crate::text::{self, quote};

pub struct Control<'a> {
    pub gate: &'a Gate,
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
}

impl<'a> Control<'a> {
    /// With no beads, the one that the config names. An interrupted loop is resumed.
    pub fn start(&self, beads: &[BeadId]) -> Result<Ran> {
        if self.options.all {
            return backlog::start(self.opener());
        }
        let config = setup::read_config(self.gate)?;
        let beads = match beads {
            [] => vec![setup::configured_bead(config.as_ref())?],
            named => named.to_vec(),
        };
        preflight::check_names(self.gate, &beads, config.as_ref())?;
        self.run_named(&beads, |bead| self.opener().to_start(bead, config.as_ref()))
    }

    pub fn resume(&self, beads: &[BeadId]) -> Result<Ran> {
        if self.options.all {
            return backlog::resume(self.opener());
        }
        let beads = self.named_or_only(beads, "resume", |state| {
            state.status != Status::Complete || state.mirrored.behind
        })?;
        self.run_named(&beads, |bead| self.opener().to_resume(bead))
    }

    fn opener(&self) -> Opener<'a> {
        let Self { gate, options, observer } = *self;
        Opener { gate, options, changes: options, observer }
    }

    /// Checks every bead before it changes any, then runs the loops side by side.
    fn run_named(
        &self,
        beads: &[BeadId],
        origin: impl Fn(&BeadId) -> Result<Origin>,
    ) -> Result<Ran> {
        let check = |bead: &BeadId| Ok((Folder::of(self.gate, bead).lock()?, origin(bead)?));
        let (locks, origins) = beads.iter().map(check).collect::<Result<(Vec<_>, Vec<_>)>>()?;
        let mut scheduler = Scheduler::check(self.opener(), beads, origins)?;
        scheduler.open_those_ready(locks)?;
        Ok(scheduler.run(&Budget::new(self.options.budget)))
    }

    /// Ends loops, whether a process is driving them or not. Their work stays.
    pub fn cancel(&self, beads: &[BeadId]) -> Result<Vec<State>> {
        let beads = self.named_or_only(beads, "cancel", |state| state.status == Status::Running)?;
        for bead in &beads {
            let folder = Folder::of(self.gate, bead);
            folder.require_state()?;
            std::fs::write(folder.cancel_file(), "")?;
        }
        beads.iter().map(|bead| self.await_cancel(bead)).collect()
    }

    fn await_cancel(&self, bead: &BeadId) -> Result<State> {
        let folder = Folder::of(self.gate, bead);
        // A loop that waits for a free job notices only when its turn comes.
        let patience = if folder.require_state()?.queued { 2 } else { 30 };
        let Some(lock) = folder.try_lock(Duration::from_secs(patience))? else {
            self.observer.note(&format!("{bead} is asked to stop, and will when it can"));
            return folder.require_state();
        };
        let mut state = folder.require_state()?;
        if !matches!(state.status, Status::Complete | Status::Cancelled) {
            (state.status, state.reason) = (Status::Cancelled, CANCELLED.to_owned());
            folder.save(&state)?;
        } else if !state.mirrored.behind {
            return Ok(state);
        }
        let Ok(mut inputs) = folder.inputs() else { return Ok(state) };
        self.opener().locate_archon(&mut inputs)?;
        Ok(Loop::new(self.gate, self.observer, lock, inputs, state).close())
    }

    /// The named beads, else the only one that the command could mean.
    fn named_or_only(
        &self,
        named: &[BeadId],
        verb: &str,
        fits: fn(&State) -> bool,
    ) -> Result<Vec<BeadId>> {
        if !named.is_empty() {
            return Ok(named.to_vec());
        }
        let all = Folder::all(self.gate, &|error| self.observer.warn(&error.to_string()));
        let fitting = all.iter().filter(|state| fits(state) || all.len() == 1);
        let beads: Vec<BeadId> = fitting.map(|state| state.bead.clone()).collect();
        if beads.len() == 1 {
            return Ok(beads);
        }
        let config = setup::read_config(self.gate)?;
        match setup::configured_bead(config.as_ref()) {
            Ok(bead) => Ok(vec![bead]),
            Err(_) if beads.is_empty() => bail!(
                Code::LoopNotFound
                    .because(format!("there is no loop to {verb}"))
                    .hint("`git ralph loop status` lists the loops")
            ),
            Err(_) => bail!(
                Code::Usage
                    .because(format!("several loops could be meant: {}", text::some_of(&beads)))
                    .hint(format!("name them, as in `git ralph loop {verb} {}`", quote(&beads[0])))
            ),
        }
    }
}
