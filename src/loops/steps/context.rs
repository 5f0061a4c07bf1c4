//! What the steps of a running loop read but never change.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::bail;

use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::policy::{self, Receiver};
use crate::gate::worktree::shell::Shell;
use crate::git::work::Bench;
use crate::loops::state::folder::Folder;
use crate::loops::state::inputs::FrozenInputs;
use crate::loops::state::settings::Settings;
use crate::loops::state::{State, log};
use crate::model::{BeadId, InRun, Observer, Oid};
use crate::spec::Config;
use crate::store::{Lock, Record};
use crate::text::quote;

pub struct LoopContext<'a> {
    pub gate: &'a Gate,
    pub observer: &'a dyn Observer,
    pub bead: BeadId,
    pub settings: Settings,
    pub inputs: FrozenInputs,
    pub folder: Folder<'a>,
    pub lock: Lock,
    /// Only for telling the user how to get a deleted branch back.
    last_tip: Mutex<Option<Oid>>,
}

impl<'a> LoopContext<'a> {
    pub fn new(
        gate: &'a Gate,
        observer: &'a dyn Observer,
        lock: Lock,
        inputs: FrozenInputs,
        state: &State,
    ) -> Self {
        Self {
            gate,
            observer,
            bead: state.bead.clone(),
            settings: state.settings.clone(),
            inputs,
            folder: Folder::of(gate, &state.bead),
            lock,
            last_tip: Mutex::new(state.progress.tip.clone()),
        }
    }

    /// The bead's branch as it is now.
    pub fn tip(&self) -> Result<Oid> {
        let name = &self.settings.branch;
        let mut last = self.last_tip.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(branch) = self.gate.repo.local_branch(name)? else {
            let at = last.as_ref().map_or("COMMIT", Oid::short);
            bail!(
                Code::BeadNotFound
                    .because(format!("the branch {name} is gone"))
                    .hint(format!("put it back with `git branch {} {at}`", quote(name)))
            );
        };
        *last = Some(branch.tip.clone());
        Ok(branch.tip)
    }

    pub fn target(&self) -> Result<(Receiver, Config)> {
        target(self.gate, &self.settings)
    }

    pub fn bench(&self) -> Bench<'_> {
        Bench {
            path: &self.settings.worktree,
            branch: &self.settings.branch,
            signs: self.gate.repo.signs(),
            lock: &self.lock.file,
        }
    }

    /// Lets `work` run commands in a folder. Their logs go to the loop's folder.
    pub fn with_shell<T>(&self, dir: &Path, work: impl FnOnce(Shell<'_>) -> T) -> T {
        let beads = std::slice::from_ref(&self.bead);
        let events = InRun { observer: self.observer, run: &self.bead.to_string().into(), beads };
        let logs = self.folder.path(Record::Loop);
        work(Shell::new(&self.gate.repo, dir, logs, events))
    }

    pub fn note(&self, message: &str) {
        self.observer.note(&format!("{}: {message}", self.bead));
    }

    /// Adds a word from the loop itself to its log.
    pub fn log(&self, message: &str) {
        let state = self.folder.state().ok().flatten();
        log::note(
            &self.folder,
            state.map_or(0, |state| state.progress.latest_iteration()),
            message,
        );
    }

    pub fn warn_and_log(&self, message: &str) {
        self.warn(message);
        self.log(message);
    }

    pub fn warn(&self, message: &str) {
        self.observer.warn(&format!("{}: {message}", self.bead));
    }
}

/// The loop's target branch as it is now, and the config committed there.
pub fn target(gate: &Gate, settings: &Settings) -> Result<(Receiver, Config)> {
    let receiver = policy::receiver(&gate.repo, &settings.target)?;
    let config = policy::config_at(&gate.repo, receiver.base.as_ref(), &receiver.name)?;
    Ok((receiver, config))
}
