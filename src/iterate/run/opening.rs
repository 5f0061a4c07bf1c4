//! From a bead's name to a loop that is ready to run: first the checks, then the changes.

use std::path::{Path, PathBuf};

use anyhow::bail;

use super::driver::Loop;
use super::options::Options;
use super::setup::{self, Draft};
use super::{commit, preflight, task};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::bead::{branch, start};
use crate::gate::policy;
use crate::git::Worktree;
use crate::iterate::archon::{self, Mirror};
use crate::iterate::config::LoopConfig;
use crate::iterate::state::folder::{Folder, not_found};
use crate::iterate::state::inputs::FrozenInputs;
use crate::iterate::state::{self, Preparation, State, Status, Streaks};
use crate::model::schedule::Task;
use crate::model::{BeadId, Observer};
use crate::store::Lock;
use crate::text::quote;

/// Where a loop comes from, once it has passed every check and before anything is changed.
pub enum Origin {
    New(Box<Draft>),
    /// Its local state is gone, and Archon has this much of it.
    Recovered(Box<Draft>, archon::Recovered),
    Saved(Box<(FrozenInputs, State)>),
}

impl Origin {
    pub fn state(&self) -> &State {
        match self {
            Self::New(draft) | Self::Recovered(draft, _) => &draft.state,
            Self::Saved(saved) => &saved.1,
        }
    }

    pub fn task(&self) -> Task {
        let inputs = match self {
            Self::New(draft) | Self::Recovered(draft, _) => &draft.inputs,
            Self::Saved(saved) => &saved.0,
        };
        let mut task = Task::new(&self.state().bead, &inputs.spec);
        task.waits_for.retain(|_| !self.state().is_over());
        task
    }
}

#[derive(Clone, Copy)]
pub struct Opener<'a> {
    pub gate: &'a Gate,
    /// For new loops.
    pub options: &'a Options,
    /// For saved loops, which remember the rest of their options.
    pub changes: &'a Options,
    pub observer: &'a dyn Observer,
}

impl<'a> Opener<'a> {
    /// What `loop start` makes of a bead. An interrupted loop is resumed.
    pub fn to_start(self, bead: &BeadId, config: Option<&LoopConfig>) -> Result<Origin> {
        match Folder::of(self.gate, bead).state()? {
            Some(state) if state.status == Status::Running => {
                self.observer.warn(&format!(
"the loop on {bead} was interrupted, so it goes on with its task and criteria; for a new one, first run `git ralph loop cancel {}`",
                    quote(bead)
                ));
                self.saved(state)
            }
            earlier => {
                let draft = self.draft(bead, config)?;
                let found = earlier.is_none().then(|| self.recover(&draft)).flatten();
                Ok(match found.filter(|found| found.was_running) {
                    Some(found) => Origin::Recovered(draft, found),
                    None => Origin::New(draft),
                })
            }
        }
    }

    /// What `loop resume` makes of a bead.
    pub fn to_resume(self, bead: &BeadId) -> Result<Origin> {
        if let Some(state) = Folder::of(self.gate, bead).state()? {
            return self.saved(state);
        }
        let config = setup::read_config(self.gate)?;
        if setup::config_of(config.as_ref(), bead).is_none_or(|c| c.archon_project_id.is_none()) {
            bail!(not_found(self.gate, bead));
        }
        let draft = self.draft(bead, config.as_ref())?;
        let found = self.recover(&draft).ok_or_else(|| not_found(self.gate, bead))?;
        Ok(Origin::Recovered(draft, found))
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

    pub fn saved(&self, mut state: State) -> Result<Origin> {
        let mut inputs = Folder::of(self.gate, &state.bead).inputs()?;
        self.locate_archon(&mut inputs)?;
        self.changes.apply(&mut state);
        if !state.is_over() {
            task::refresh(self.gate, &mut inputs, &mut state, self.observer)?;
            let tip =
                branch::require(&self.gate.repo, &policy::load(&self.gate.repo)?, &state.bead)?.tip;
            preflight::check(self.gate, &inputs, &state, &tip, self.observer)?;
        }
        Ok(Origin::Saved(Box::new((inputs, state))))
    }

    pub fn locate_archon(&self, inputs: &mut FrozenInputs) -> Result<()> {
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

    /// `beads` are those that were named with it.
    pub fn open(&self, lock: Lock, origin: Origin, beads: &[BeadId]) -> Result<Loop<'a>> {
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
        if self.options.all && !state.in_backlog {
            (state.in_backlog, state.preparation) = (true, Preparation::Due);
        }
        let mut opened = Loop::new(self.gate, self.observer, lock, inputs, state);
        opened.save()?;
        Ok(opened)
    }

    fn create(
        &self,
        draft: Draft,
        found: Option<archon::Recovered>,
    ) -> Result<(FrozenInputs, State)> {
        let Draft { mut inputs, mut state, generated, .. } = draft;
        let started = start::unattended(self.gate, &state.bead, generated.as_ref())?;
        let copied = self.copied(&started.worktree)?;
        inputs.copied = copied.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        (state.branch, state.worktree) = (started.branch, started.worktree);
        let from = commit::tip(&self.gate.repo, &state)?;
        (state.first_commit, state.tip) = (Some(from.clone()), Some(from));
        state.started_at = state::now();
        if started.created || !inputs.spec.depends_on.is_empty() {
            state.preparation = Preparation::Due;
        }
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
            state.worktree = start::unattended(self.gate, &state.bead, None)?.worktree;
            state.preparation = Preparation::Due;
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
