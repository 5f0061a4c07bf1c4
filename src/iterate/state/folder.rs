//! A loop's files and its lock. They are in the git directory, out of reach of `git clean`.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::bail;
use serde::de::DeserializeOwned;

use super::State;
use super::guidance::Guidance;
use super::inputs::{FrozenInputs, MadeBySetup};
use super::record::Iteration;
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::gate::bead::branch;
use crate::model::BeadId;
use crate::run;
use crate::store::{Lock, digest, write_atomically};
use crate::text::quote;

const ROOT: &str = "loops";
const STATE: &str = "state.json";
const INPUTS: &str = "terms.json";
const GUIDANCE: &str = "guidance.json";
const SETUP: &str = "setup.json";
const PROMPT: &str = "prompt.md";
const CLOCK: &str = "clock";
const CANCEL: &str = "cancel";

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
    dir: String,
}

impl<'a> Folder<'a> {
    pub fn of(gate: &'a Gate, bead: &BeadId) -> Self {
        Self { gate, bead: bead.to_owned(), dir: format!("{ROOT}/{}", digest(bead)) }
    }

    /// Every loop, oldest first. One whose state cannot be read goes to `damaged`.
    pub fn all(gate: &Gate, damaged: &dyn Fn(anyhow::Error)) -> Vec<State> {
        let load = |dir: &String| {
            let name = format!("{ROOT}/{dir}/{STATE}");
            gate.store.load(&name).map_err(damaged).ok().flatten()
        };
        let mut states: Vec<State> = Self::digests(gate).iter().filter_map(load).collect();
        states.sort_by(|a, b| (&a.started_at, &a.bead).cmp(&(&b.started_at, &b.bead)));
        states
    }

    /// The digest of each bead that has a loop's folder.
    fn digests(gate: &Gate) -> Vec<String> {
        let mut names = gate.store.list(ROOT);
        names.retain(|name| gate.store.path(ROOT).join(name).is_dir());
        names
    }

    /// An error for each loop that cannot go on. `bead_of` names the bead that has a digest.
    pub fn damaged(gate: &'a Gate, bead_of: &dyn Fn(&str) -> BeadId) -> Vec<anyhow::Error> {
        let check = |digest: &String| {
            let folder = Self { gate, bead: bead_of(digest), dir: format!("{ROOT}/{digest}") };
            folder.state().and_then(|_| folder.load_inputs()).and_then(|_| folder.guidance()).err()
        };
        Self::digests(gate).iter().filter_map(check).collect()
    }

    fn load<T: DeserializeOwned>(&self, file: &str, lost: &str) -> Result<Option<T>> {
        let record = format_args!("the loop on {}", self.bead);
        self.gate.store.load_described(&self.name(file), record, lost)
    }

    fn load_inputs(&self) -> Result<Option<FrozenInputs>> {
        self.load(INPUTS, "the loop must be cancelled and started again; its commits stay")
    }

    fn name(&self, file: &str) -> String {
        format!("{}/{file}", self.dir)
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.gate.store.path(&self.name(file))
    }

    /// `None` if a loop holds it. It keeps trying for `patience`, since other commands probe the
    /// lock, and a killed loop's children hold it until they are gone.
    pub fn try_lock(&self, patience: Duration) -> Result<Option<Lock>> {
        let asked = Instant::now();
        loop {
            let lock = self.gate.store.try_lock(&branch::loop_lock(&self.bead))?;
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
        self.gate.store.forget(&self.name(CANCEL))?;
        Ok(lock)
    }

    pub fn state(&self) -> Result<Option<State>> {
        let mut state: Option<State> =
            self.load(STATE, "the loop must be started again; its commits stay")?;
        if let Some(state) = &mut state {
            let clock = fs::read_to_string(self.path(CLOCK)).ok().and_then(|ms| ms.parse().ok());
            state.elapsed_ms = state.elapsed_ms.max(clock.unwrap_or(0));
        }
        Ok(state)
    }

    pub fn require_state(&self) -> Result<State> {
        Ok(self.state()?.ok_or_else(|| not_found(self.gate, &self.bead))?)
    }

    pub fn save(&self, state: &State) -> Result<()> {
        self.gate.store.save(&self.name(STATE), state)
    }

    /// Records the time spent between two saves, so that it still counts after a kill.
    pub fn tick(&self, elapsed_ms: u64) {
        write_atomically(&self.path(CLOCK), elapsed_ms.to_string().as_bytes(), 0o666).ok();
    }

    pub fn prompt_file(&self) -> PathBuf {
        self.path(PROMPT)
    }

    /// When the agent was last started, and the latest time at which the loop is known to have run.
    pub fn agent_run(&self) -> Option<(SystemTime, SystemTime)> {
        let written = |file: &str| self.path(file).metadata().and_then(|file| file.modified()).ok();
        let began = written(PROMPT)?;
        Some((began, written(CLOCK).map_or(began, |alive| alive.max(began))))
    }

    pub fn inputs(&self) -> Result<FrozenInputs> {
        Ok(self.load_inputs()?.ok_or_else(|| {
            Code::LoopNotFound.because(format!("{} is gone", self.path(INPUTS).display())).hint(
                format!(
                    "run `git ralph loop cancel {}`, then start the loop again",
                    quote(&self.bead)
                ),
            )
        })?)
    }

    pub fn save_inputs(&self, inputs: &FrozenInputs) -> Result<()> {
        self.gate.store.save(&self.name(INPUTS), inputs)
    }

    pub fn guidance(&self) -> Result<Guidance> {
        Ok(self.load(GUIDANCE, "what `loop tell` added is lost")?.unwrap_or_default())
    }

    pub fn save_guidance(&self, guidance: &Guidance) -> Result<()> {
        self.gate.store.save(&self.name(GUIDANCE), guidance)
    }

    pub fn made_by_setup(&self) -> Result<MadeBySetup> {
        Ok(self.load(SETUP, "what `setup` wrote is committed")?.unwrap_or_default())
    }

    pub fn save_made_by_setup(&self, made: &MadeBySetup) -> Result<()> {
        self.gate.store.save(&self.name(SETUP), made)
    }

    pub fn forget_state(&self) -> Result<()> {
        self.gate.store.forget(&self.name(STATE))
    }

    /// Drops an earlier loop's files, but for the guidance that its agent never saw. The state
    /// goes first, so that no part of it can be resumed.
    pub fn clear(&self) -> Result<()> {
        let heard = self.state().ok().flatten().map_or(0, |state| state.news.heard);
        let told = self.guidance().unwrap_or_default().notes;
        let unheard = Guidance { notes: told.into_iter().skip(heard).collect() };
        self.forget_state()?;
        let dir = self.gate.store.path(&self.dir);
        if dir.exists() {
            fs::remove_dir_all(dir)?;
        }
        if unheard.notes.is_empty() { Ok(()) } else { self.save_guidance(&unheard) }
    }

    /// Where the agent's stdout is saved. Its stderr has the extension `err`.
    pub fn output_file(&self, iteration: u32) -> PathBuf {
        self.path(&format!("iterations/{iteration}.out"))
    }

    pub fn record(&self, iteration: &Iteration) -> Result<()> {
        self.gate.store.save(&self.name(&format!("iterations/{}.json", iteration.n)), iteration)
    }

    pub fn iterations(&self, numbers: impl Iterator<Item = u32>) -> Vec<Iteration> {
        numbers
            .filter_map(|n| self.gate.store.recall(&self.name(&format!("iterations/{n}.json"))))
            .collect()
    }

    /// While this file exists, the loop is asked to end.
    pub fn cancel_file(&self) -> PathBuf {
        self.path(CANCEL)
    }
}
