//! A loop's files and its lock. They are in the git directory, out of reach of `git clean`.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::bail;

use super::State;
use super::guidance::Guidance;
use super::inputs::{FrozenInputs, MadeBySetup};
use super::record::Iteration;
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::gate::bead::branch;
use crate::git::remove_all;
use crate::model::BeadId;
use crate::run;
use crate::store::{Guarded, Lock, Record, Stored, digest};
use crate::text::quote;

pub fn not_found(gate: &Gate, bead: &BeadId) -> Failure {
    let loops = Folder::all(gate, &drop).into_iter().map(|state| state.bead);
    let meant = branch::did_you_mean(bead, loops);
    Code::LoopNotFound.because(format!("{bead} has no loop")).hint(format!(
        "{meant}start one with `git ralph loop start {} --agent COMMAND`",
        quote(bead)
    ))
}

pub struct Folder<'a> {
    gate: &'a Gate,
    bead: BeadId,
    key: String,
}

impl<'a> Folder<'a> {
    pub fn of(gate: &'a Gate, bead: &BeadId) -> Self {
        Self { gate, bead: bead.to_owned(), key: digest(bead) }
    }

    /// Every loop, oldest first. One whose state cannot be read goes to `damaged`.
    pub fn all(gate: &Gate, damaged: &dyn Fn(anyhow::Error)) -> Vec<State> {
        let mut states: Vec<State> = Vec::new();
        for key in Self::keys(gate) {
            match gate.store.load(&key) {
                Ok(state) => states.extend(state),
                Err(error) => damaged(error),
            }
        }
        states.sort_by_cached_key(|state| (state.progress.started_at.clone(), state.bead.clone()));
        states
    }

    fn keys(gate: &Gate) -> Vec<String> {
        let mut keys = gate.store.keys(Record::Loop);
        keys.retain(|key| gate.store.path(Record::Loop, key).is_dir());
        keys
    }

    /// An error for each loop that cannot go on. `bead_of` names the bead that has a digest.
    pub fn damaged(gate: &'a Gate, bead_of: &dyn Fn(&str) -> BeadId) -> Vec<anyhow::Error> {
        let check = |key: String| {
            let folder = Self { gate, bead: bead_of(&key), key };
            folder.state().and_then(|_| folder.load_inputs()).and_then(|_| folder.guidance()).err()
        };
        Self::keys(gate).into_iter().filter_map(check).collect()
    }

    fn load<T: Stored>(&self, lost: &str) -> Result<Option<T>> {
        self.gate.store.load_described(&self.key, format_args!("the loop on {}", self.bead), lost)
    }

    fn load_inputs(&self) -> Result<Option<FrozenInputs>> {
        self.load("the loop must be cancelled and started again; its commits stay")
    }

    pub fn save(&self, record: &impl Stored) -> Result<()> {
        self.gate.store.save(&self.key, record)
    }

    pub fn path(&self, record: Record) -> PathBuf {
        self.gate.store.path(record, &self.key)
    }

    fn key_of_iteration(&self, n: u32) -> String {
        format!("{}/{n}", self.key)
    }

    /// `None` if a loop holds it. It keeps trying for `patience`, since other commands probe the
    /// lock, and a killed loop's children hold it until they are gone.
    pub fn try_lock(&self, patience: Duration) -> Result<Option<Lock>> {
        let asked = Instant::now();
        loop {
            let lock = self.gate.store.try_lock(Guarded::Loop(&self.bead))?;
            if lock.is_some() || asked.elapsed() >= patience {
                return Ok(lock);
            }
            run::sleep(Duration::from_millis(20))?;
        }
    }

    pub fn lock(&self) -> Result<Lock> {
        let Some(lock) = self.try_lock(Duration::from_secs(2))? else {
            bail!(Code::LoopRunning.because(format!("a loop is running on {}", self.bead)).hint(
                format!(
                    "follow it with `git ralph loop status {0} --watch`, or end it with `git ralph loop cancel {0}`",
                    quote(&self.bead)
                )
            ));
        };
        // Any request to cancel was meant for the loop that held the lock before.
        self.gate.store.forget(Record::Cancel, &self.key)?;
        Ok(lock)
    }

    pub fn state(&self) -> Result<Option<State>> {
        let mut state: Option<State> =
            self.load("the loop must be started again; its commits stay")?;
        if let Some(state) = &mut state {
            let clock =
                fs::read_to_string(self.path(Record::Clock)).ok().and_then(|ms| ms.parse().ok());
            state.progress.elapsed_ms = state.progress.elapsed_ms.max(clock.unwrap_or(0));
        }
        Ok(state)
    }

    pub fn require_state(&self) -> Result<State> {
        Ok(self.state()?.ok_or_else(|| not_found(self.gate, &self.bead))?)
    }

    /// Records the time spent between two saves, so that it still counts after a kill.
    pub fn tick(&self, elapsed_ms: u64) {
        self.gate.store.write(Record::Clock, &self.key, elapsed_ms.to_string().as_bytes()).ok();
    }

    pub fn prompt_file(&self) -> PathBuf {
        self.path(Record::Prompt)
    }

    pub fn inputs(&self) -> Result<FrozenInputs> {
        Ok(self.load_inputs()?.ok_or_else(|| {
            Code::LoopNotFound
                .because(format!("{} is gone", self.path(Record::LoopInputs).display()))
                .hint(format!(
                    "run `git ralph loop cancel {}`, then start the loop again",
                    quote(&self.bead)
                ))
        })?)
    }

    pub fn guidance(&self) -> Result<Guidance> {
        Ok(self.load("what `loop tell` added is lost")?.unwrap_or_default())
    }

    /// Whether a person has told it something that its agent has not seen.
    pub fn is_told(&self) -> bool {
        let told = self.guidance().map_or(0, |guidance| guidance.notes.len());
        told > 0 && told > self.state().ok().flatten().map_or(0, |state| state.progress.news.heard)
    }

    pub fn made_by_setup(&self) -> Result<MadeBySetup> {
        Ok(self.load("what `setup` wrote is committed")?.unwrap_or_default())
    }

    pub fn forget_state(&self) -> Result<()> {
        self.gate.store.forget(Record::LoopState, &self.key)
    }

    /// Drops an earlier loop's files, but for the guidance that its agent never saw. The state
    /// goes first, so that no part of it can be resumed.
    pub fn clear(&self) -> Result<()> {
        let heard = self.state().ok().flatten().map_or(0, |state| state.progress.news.heard);
        let told = self.guidance().unwrap_or_default().notes;
        let unheard = Guidance { notes: told.into_iter().skip(heard).collect() };
        self.forget_state()?;
        let dir = self.path(Record::Loop);
        if dir.exists() {
            remove_all(&dir)?;
        }
        if unheard.notes.is_empty() { Ok(()) } else { self.save(&unheard) }
    }

    /// Where the agent's stdout is saved. Its stderr has the extension `err`.
    pub fn output_file(&self, iteration: u32) -> PathBuf {
        self.gate.store.path(Record::AgentOutput, &self.key_of_iteration(iteration))
    }

    pub fn record(&self, iteration: &Iteration) -> Result<()> {
        self.gate.store.save(&self.key_of_iteration(iteration.n), iteration)
    }

    pub fn iterations(&self, numbers: impl Iterator<Item = u32>) -> Vec<Iteration> {
        numbers.filter_map(|n| self.gate.store.recall(&self.key_of_iteration(n))).collect()
    }

    /// While this file exists, the loop is asked to end.
    pub fn cancel_file(&self) -> PathBuf {
        self.path(Record::Cancel)
    }
}
