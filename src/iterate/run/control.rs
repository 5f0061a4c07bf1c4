//! Starting, resuming and cancelling loops.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::bail;

use super::driver::{CANCELLED, Loop};
use super::options::Options;
use super::setup::{self, Draft};
use super::{preflight, task};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::bead::{branch, start};
use crate::gate::policy;
use crate::git::Worktree;
use crate::iterate::archon::{self, Mirror};
use crate::iterate::config::LoopConfig;
use crate::iterate::state::folder::{Folder, not_found};
use crate::iterate::state::inputs::FrozenInputs;
use crate::iterate::state::{State, Status, Streaks};
use crate::model::{BeadId, Observer};
use crate::run;
use crate::store::Lock;
use crate::text::{self, quote};

/// Where a loop comes from, once it has passed every check and before anything is changed.
enum Origin {
    New(Box<Draft>),
    /// Its local state is gone, and Archon has this much of it.
    Recovered(Box<Draft>, archon::Recovered),
    Saved(Box<(FrozenInputs, State)>),
}

pub struct Control<'a> {
    pub gate: &'a Gate,
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
}

impl<'a> Control<'a> {
    /// With no beads, the one that the config names. An interrupted loop is resumed.
    pub fn start(&self, beads: &[BeadId]) -> Result<Vec<State>> {
        let config = setup::read_config(self.gate)?;
        let beads = match beads {
            [] => vec![setup::configured_bead(config.as_ref())?],
            named => named.to_vec(),
        };
        self.run_all(&beads, |bead| match Folder::of(self.gate, bead).state()? {
            Some(state) if state.status == Status::Running => {
                self.observer.warn(&format!(
"the loop on {bead} was interrupted, so it goes on with its task and criteria; for a new one, first run `git ralph loop cancel {}`",
                    quote(bead)
                ));
                self.saved(state)
            }
            earlier => {
                let draft = self.draft(bead, config.as_ref())?;
                let found = earlier.is_none().then(|| self.recover(&draft)).flatten();
                Ok(match found.filter(|found| found.was_running) {
                    Some(found) => Origin::Recovered(draft, found),
                    None => Origin::New(draft),
                })
            }
        })
    }

    pub fn resume(&self, beads: &[BeadId]) -> Result<Vec<State>> {
        let beads = self.named_or_only(beads, "resume", |state| {
            state.status != Status::Complete || state.mirrored.behind
        })?;
        self.run_all(&beads, |bead| {
            if let Some(state) = Folder::of(self.gate, bead).state()? {
                return self.saved(state);
            }
            let config = setup::read_config(self.gate)?;
            if setup::config_of(config.as_ref(), bead).is_none_or(|c| c.archon_project_id.is_none())
            {
                bail!(not_found(bead));
            }
            let draft = self.draft(bead, config.as_ref())?;
            let found = self.recover(&draft).ok_or_else(|| not_found(bead))?;
            Ok(Origin::Recovered(draft, found))
        })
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
        self.locate_archon(&mut inputs)?;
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

    fn draft(&self, bead: &BeadId, config: Option<&LoopConfig>) -> Result<Box<Draft>> {
        let mut draft = setup::draft(self.gate, bead, config, self.options)?;
        let observer = self.observer;
        draft.warnings.iter().for_each(|warning| observer.warn(warning));
        self.locate_archon(&mut draft.inputs)?;
        preflight::check(self.gate, &draft.inputs, &draft.state, &draft.from, observer)?;
        for warning in &draft.inputs.spec.warnings {
            observer.warn(&format!("the spec of {bead}: {warning}"));
        }
        if setup::config_of(config, bead).is_some_and(|own| own.harness)
            && draft.inputs.archon.is_none()
        {
            observer.warn("the harness notes are kept in Archon, and `archon_project_id` is unset");
        }
        let names = [format!("ralph/{bead}"), bead.to_string()];
        let main = self.gate.repo.worktrees()?.into_iter().find(|worktree| worktree.is_main);
        if main.and_then(|main| main.branch).is_some_and(|branch| names.contains(&branch)) {
            bail!(
                Code::LocalChanges
                    .because(format!("{bead} is checked out in the main worktree, where a loop would commit all your files"))
                    .hint(format!("leave it with `git switch {}`", quote(&draft.state.target)))
            );
        }
        Ok(Box::new(draft))
    }

    fn saved(&self, mut state: State) -> Result<Origin> {
        let mut inputs = Folder::of(self.gate, &state.bead).inputs()?;
        self.locate_archon(&mut inputs)?;
        self.options.apply(&mut state);
        if !state.is_over() {
            task::refresh(self.gate, &mut inputs, &mut state, self.observer)?;
            let tip =
                branch::require(&self.gate.repo, &policy::load(&self.gate.repo)?, &state.bead)?.tip;
            preflight::check(self.gate, &inputs, &state, &tip, self.observer)?;
        }
        Ok(Origin::Saved(Box::new((inputs, state))))
    }

    fn locate_archon(&self, inputs: &mut FrozenInputs) -> Result<()> {
        let (given, observer) = (self.options.archon_url.as_deref(), self.observer);
        inputs.archon.as_mut().map_or(Ok(()), |address| archon::locate(address, given, observer))
    }

    fn recover(&self, draft: &Draft) -> Option<archon::Recovered> {
        let mirror = Mirror::new(draft.inputs.archon.as_ref()?)?;
        let warn = |trouble| {
            self.observer.warn(&format!("cannot look for this loop in Archon: {trouble}"));
        };
        mirror.recover(&draft.state.bead).map_err(warn).ok().flatten()
    }

    /// Checks every bead before it changes any, then runs the loops side by side.
    fn run_all(
        &self,
        beads: &[BeadId],
        origin: impl Fn(&BeadId) -> Result<Origin>,
    ) -> Result<Vec<State>> {
        let check = |bead: &BeadId| Ok((Folder::of(self.gate, bead).lock()?, origin(bead)?));
        let checked = beads.iter().map(check).collect::<Result<Vec<_>>>()?;
        let open = |(lock, origin)| Ok(Mutex::new(Some(self.open(lock, origin, beads)?)));
        let loops = checked.into_iter().map(open).collect::<Result<Vec<_>>>()?;
        // Each is taken out of its slot, so that its bead is free as soon as it ends.
        let ended = run::in_parallel(&loops, self.options.jobs, |_, slot| {
            slot.lock().unwrap_or_else(PoisonError::into_inner).take().map(Loop::run)
        });
        Ok(ended.into_iter().flatten().collect())
    }

    fn open(&self, lock: Lock, origin: Origin, beads: &[BeadId]) -> Result<Loop<'a>> {
        let (anew, (inputs, mut state)) = match origin {
            Origin::New(draft) => (true, self.create(*draft, None)?),
            Origin::Recovered(draft, found) => (false, self.create(*draft, Some(found))?),
            Origin::Saved(saved) => {
                let (inputs, mut state) = *saved;
                // A task that we marked done ourselves must not end the loop.
                let anew = state.status == Status::Complete;
                self.reopen(&mut state)?;
                Folder::of(self.gate, &state.bead).save_inputs(&inputs)?;
                (anew, (inputs, state))
            }
        };
        state.companions.extend(beads.iter().filter(|bead| **bead != state.bead).cloned());
        state.companions.sort();
        state.companions.dedup();
        state.mirrored.reopens_task |= anew;
        state.queued = true;
        let mut opened = Loop::new(self.gate, self.observer, lock, inputs, state);
        opened.save()?;
        Ok(opened)
    }

    fn create(
        &self,
        draft: Draft,
        found: Option<archon::Recovered>,
    ) -> Result<(FrozenInputs, State)> {
        let Draft { mut inputs, mut state, generated, from, .. } = draft;
        let started = start::run(self.gate, &state.bead, generated.as_ref(), None)?;
        let copied = self.copied(&started.worktree)?;
        inputs.copied = copied.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        (state.branch, state.worktree) = (started.branch, started.worktree);
        (state.first_commit, state.tip) = (Some(from.clone()), Some(from));
        let folder = Folder::of(self.gate, &state.bead);
        folder.clear()?;
        folder.save_inputs(&inputs)?;
        if let Some(found) = found {
            found.iterations.iter().try_for_each(|iteration| folder.record(iteration))?;
            found.restore(&mut state);
            self.options.apply(&mut state);
            self.observer.note(&format!("recovered {} from Archon", state.bead));
        }
        Ok((inputs, state))
    }

    /// The ignored files of a worktree, outside ignored folders, that the main checkout has too.
    fn copied(&self, worktree: &Path) -> Result<Vec<PathBuf>> {
        let (mut files, root) = (Worktree::at(worktree).loose_ignored()?, self.gate.repo.root());
        files.retain(|file| root.join(file).is_file());
        Ok(files)
    }

    fn reopen(&self, state: &mut State) -> Result<()> {
        if state.is_over() {
            return Ok(());
        }
        // Only a missing worktree is made again. The loop itself fixes one that left its branch.
        if !state.worktree.join(".git").exists() {
            state.worktree = start::run(self.gate, &state.bead, None, None)?.worktree;
        }
        if state.status != Status::Running {
            // Whoever resumes a stopped loop has looked at it, and may have fixed the cause.
            state.streaks = Streaks::default();
            (state.last.blocker, state.last.files, state.last.lines) = (None, 0, 0);
            (state.findings, state.agent_error, state.landing) = (None, None, None);
            (state.status, state.reason) = (Status::Running, String::new());
        }
        Ok(())
    }
}
