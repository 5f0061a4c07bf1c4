//! From a bead's name to a loop that is ready to run: first the checks, then the changes.

use std::path::Path;

use anyhow::bail;

use super::driver::Loop;
use super::integrations::{self, LoopConfig, Recovered};
use super::narrator::Narrator;
use super::options::Options;
use super::run::{self, Run};
use super::setup::{self, Draft};
use super::source::Sources;
use super::state::ending::{Delivery, Ending};
use super::state::folder::{Folder, not_found};
use super::state::inputs::FrozenInputs;
use super::state::progress::{Preparation, Streaks};
use super::state::review::Review;
use super::state::settings::{LandingOptions, Settings};
use super::state::{self, State};
use super::{edits, preflight};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::{branch, loan, start};
use crate::gate::landed::standing::{self, Standing};
use crate::gate::policy;
use crate::git::Worktree;
use crate::model::schedule::Task;
use crate::model::{BeadId, Observer, id_of};
use crate::store::Lock;
use crate::text::quote;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Start,
    Resume,
}

/// Where a loop comes from, once it has passed every check and before anything is changed.
pub enum Origin {
    New(Box<Draft>),
    /// Its local state is gone, and a mirror has this much of it.
    Recovered(Box<Draft>, Recovered),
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
        if self.state().is_over() {
            task.waits_for.clear();
        }
        task
    }
}

#[derive(Clone, Copy)]
pub struct Opener<'a> {
    pub gate: &'a Gate,
    pub observer: &'a dyn Observer,
    pub narrator: &'a dyn Narrator,
    pub verb: Verb,
    pub run: &'a Run,
    /// The options on the command line.
    pub given: &'a Options,
    /// The beads on the command line; none with `--all`.
    pub named: &'a [BeadId],
    pub sources: &'a Sources,
}

impl<'a> Opener<'a> {
    /// The options for a new loop. With `--all`, those that are not given are the run's.
    pub fn options(&self) -> &'a Options {
        if self.given.all && self.verb == Verb::Resume { &self.run.options } else { self.given }
    }

    /// Why no agent is to work on it, if its task has been withdrawn. A person's note counts for more.
    pub fn withdrawal(&self, origin: &Origin) -> Result<Option<String>> {
        let state = origin.state();
        if state.is_complete() || state.is_parked() || Folder::of(self.gate, &state.bead).is_told()
        {
            return Ok(None);
        }
        self.sources.withdrawal(self.gate, &state.bead, self.observer)
    }

    /// What `loop start` makes of a bead. An interrupted loop goes on, unless its branch is gone.
    pub fn to_start(self, bead: &BeadId, config: Option<&LoopConfig>) -> Result<Origin> {
        let earlier = Folder::of(self.gate, bead).state()?;
        let has_branch = branch::find(&self.gate.repo, bead)?.is_some();
        match earlier {
            Some(state) if state.is_undecided() && has_branch => {
                self.observer.warn(&format!(
                    "the loop on {bead} was interrupted, so it goes on with its task and criteria; for a new one, first run `git ralph loop cancel {}`",
                    quote(bead)
                ));
                self.saved(state, config)
            }
            Some(_) => Ok(Origin::New(self.draft(bead, config)?)),
            None => {
                let draft = self.draft(bead, config)?;
                Ok(match integrations::recover(&draft.inputs.integrations, bead, self.observer) {
                    Some(found) if found.was_running => Origin::Recovered(draft, found),
                    _ => Origin::New(draft),
                })
            }
        }
    }

    /// What `loop resume` makes of a bead.
    pub fn to_resume(self, bead: &BeadId) -> Result<Origin> {
        if let Some(state) = Folder::of(self.gate, bead).state()? {
            if Folder::of(self.gate, bead).is_told()
                && (state.saw_landing() || self.gate.store.bead(bead)?.is_undone)
            {
                return Ok(Origin::New(self.draft_like(&state)?));
            }
            if state.saw_landing() {
                self.require_still_landed(&state)?;
            }
            return self.saved(state, None);
        }
        let config = setup::read_config(self.gate)?;
        if !config.as_ref().is_some_and(|config| config.describes(bead) && config.has_mirror()) {
            bail!(not_found(self.gate, bead));
        }
        let draft = self.draft(bead, config.as_ref())?;
        let found = integrations::recover(&draft.inputs.integrations, bead, self.observer);
        Ok(Origin::Recovered(draft, found.ok_or_else(|| not_found(self.gate, bead))?))
    }

    /// A new loop with the agent and the options of an earlier one, where no others are given.
    fn draft_like(self, earlier: &State) -> Result<Box<Draft>> {
        let settings = earlier.settings.clone();
        let LandingOptions { strategy, cleanup, push, pr } = settings.landing_options;
        let Settings { model, reviewer, hold, allow_shell, merge, .. } = settings;
        let before = Options {
            agent: Some(settings.agent),
            model,
            reviewer,
            hold,
            allow_shell,
            merge,
            strategy,
            cleanup,
            push,
            pr,
            ..Options::default()
        };
        Opener { given: &self.given.over(&before)?, ..self }.draft(&earlier.bead, None)
    }

    fn require_still_landed(&self, state: &State) -> Result<()> {
        let target = Some(&*state.settings.target);
        let (policy, receiver) = policy::load_with_receiver(&self.gate.repo, target)?;
        let survey = Survey::new(self.gate, &policy, &receiver, &[])?;
        let bead = standing::of_named(&survey, [&state.bead])?.remove(0);
        if let Standing::TakenBack(taken_back) = bead.standing {
            bail!(taken_back.explain(&bead.id, bead.branch.is_some()));
        }
        Ok(())
    }

    /// A loop that a budget has stopped never goes on without one.
    fn require_budget(&self, state: &State) -> Result<()> {
        if state.met_budget()
            && !self.run.options.has_budget()
            && run::with_budget(&self.gate.store, &state.settings.runs)?.is_empty()
        {
            bail!(
                Code::Usage
                    .because(format!(
                        "{} stopped at a budget whose amount is not stored",
                        state.bead
                    ))
                    .hint("say what more it may spend, with `--budget USD`")
            );
        }
        Ok(())
    }

    fn draft(&self, bead: &BeadId, config: Option<&LoopConfig>) -> Result<Box<Draft>> {
        let observer = self.observer;
        let mut draft = setup::draft(self.gate, bead, config, self.options())?;
        observer.warn_all(&draft.warnings);
        self.locate_mirrors(&mut draft.inputs)?;
        preflight::check(self.gate, &draft.inputs, &draft.state, &draft.from, observer)?;
        preflight::check_limits(&draft.state.settings, &self.run.options)?;
        for warning in &draft.inputs.spec.warnings {
            observer.warn(&format!("the spec of {bead}: {warning}"));
        }
        for worktree in self.gate.repo.worktrees()? {
            if worktree.is_main && worktree.branch.is_some_and(|branch| id_of(&branch) == *bead) {
                bail!(
                    Code::LocalChanges
                        .because(format!("{bead} is checked out in the main worktree, where a loop would commit all your files"))
                        .hint(format!("leave it with `git switch {}`", quote(&draft.state.settings.target)))
                );
            }
        }
        Ok(Box::new(draft))
    }

    pub fn saved(&self, mut state: State, config: Option<&LoopConfig>) -> Result<Origin> {
        let gate = self.gate;
        // A new `git ralph run` has just the budget that it is given.
        if !(self.given.is_selective && self.verb == Verb::Start) {
            self.require_budget(&state)?;
        }
        let mut inputs = Folder::of(gate, &state.bead).inputs()?;
        self.locate_mirrors(&mut inputs)?;
        let was_for_pr = state.settings.landing_options.pr;
        self.change_settings(&mut state, &inputs, config);
        setup::aim(gate, &state.bead, &mut state.settings, was_for_pr)?;
        if Folder::of(gate, &state.bead).is_told() && !state.saw_landing() {
            send_back(&mut state, self.given.is_selective);
        }
        if !state.is_over() {
            edits::take_up(gate, &mut inputs, &mut state, self.observer)?;
            setup::apply_spec(gate, &state.bead, &inputs.spec, &mut state.settings)?;
            let tip = branch::require(&gate.repo, &policy::load(&gate.repo)?, &state.bead)?.tip;
            preflight::check(gate, &inputs, &state, &tip, self.observer)?;
            preflight::check_limits(&state.settings, &self.run.options)?;
        }
        Ok(Origin::Saved(Box::new((inputs, state))))
    }

    /// `start` inherits no option from the saved loop. `resume` changes only those that are given.
    fn change_settings(
        &self,
        state: &mut State,
        inputs: &FrozenInputs,
        config: Option<&LoopConfig>,
    ) {
        let settings = &mut state.settings;
        if self.verb == Verb::Start {
            settings.limits = setup::default_limits(&state.bead, &inputs.spec, config);
            settings.allow_shell = false;
            settings.model = None;
            settings.reviewer = setup::default_reviewer(self.gate);
            if let Some(agent) = setup::default_agent(self.gate) {
                agent.clone_into(&mut settings.agent);
            }
        }
        // A run alone says whether and how its beads land, whatever an earlier one asked for.
        if self.verb == Verb::Start || self.given.all && settings.in_backlog {
            settings.merge = false;
            settings.landing_options = LandingOptions::default();
        }
        self.given.apply(settings);
        self.options().apply_landing(settings);
        if !settings.merge
            && let Some(Ending::Complete { delivery: delivery @ Delivery::Refused { .. }, .. }) =
                &mut state.ending
        {
            *delivery = Delivery::OnBranch;
        }
    }

    fn locate_mirrors(&self, inputs: &mut FrozenInputs) -> Result<()> {
        let url = self.options().archon_url.as_deref();
        integrations::locate(&mut inputs.integrations, url, self.observer)
    }

    /// The runs that are to pay for a loop. It keeps an earlier run's budget, unless the user has
    /// given another, or has started all the beads anew.
    pub fn runs_for(&self, state: &State) -> Result<Vec<String>> {
        let is_new_budget = self.given.has_budget() || self.given.all && self.verb == Verb::Start;
        let mut runs = Vec::new();
        if !is_new_budget {
            runs = run::with_budget(&self.gate.store, &state.settings.runs)?;
        }
        runs.retain(|id| *id != self.run.id);
        runs.push(self.run.id.clone());
        Ok(runs)
    }

    pub fn open(&self, lock: Lock, origin: Origin) -> Result<Loop<'a>> {
        loan::end(&self.gate.store, &origin.state().bead, &lock)?;
        // A task that we marked done ourselves, or that earlier work did, must not end the loop.
        let reopens_task = matches!(origin, Origin::New(_)) || origin.state().is_complete();
        let (inputs, mut state) = match origin {
            Origin::New(draft) => self.create(*draft, None)?,
            Origin::Recovered(draft, found) => self.create(*draft, Some(found))?,
            Origin::Saved(saved) => {
                let (inputs, mut state) = *saved;
                self.reopen(&mut state)?;
                Folder::of(self.gate, &state.bead).save(&inputs)?;
                (inputs, state)
            }
        };
        state.outside.reopens_task |= reopens_task;
        state.settings.runs = self.runs_for(&state)?;
        state.progress.queued = true;
        if self.given.all && !state.settings.in_backlog {
            state.settings.in_backlog = true;
            state.progress.preparation = Preparation::Due;
        }
        let companions = &mut state.progress.companions.named;
        companions.extend(self.named.iter().filter(|bead| **bead != state.bead).cloned());
        companions.sort();
        companions.dedup();
        if !state.is_over() {
            self.gate.store.update_bead(&state.bead, |record| {
                record.of_loop.get_or_insert_default().hold = state.settings.hold;
            })?;
        }
        let mut opened = Loop::new(self.gate, self.observer, self.narrator, lock, inputs, state);
        opened.save()?;
        Ok(opened)
    }

    fn create(&self, draft: Draft, found: Option<Recovered>) -> Result<(FrozenInputs, State)> {
        let Draft { mut inputs, mut state, generated, .. } = draft;
        let started =
            start::unattended(self.gate, &state.bead, generated.as_ref(), &state.settings.target)?;
        inputs.copied = self.copied(&started.worktree)?;
        let tip = self.gate.repo.local_branch(&started.branch)?.map(|branch| branch.tip);
        state.settings.branch = started.branch;
        state.settings.worktree = started.worktree;
        state.progress.first_commit.clone_from(&tip);
        state.progress.tip = tip;
        state.progress.started_at = state::now();
        let has_landed_before = self.gate.store.bead(&state.bead)?.landing.is_some();
        if started.created || has_landed_before || !inputs.spec.depends_on.is_empty() {
            state.progress.preparation = Preparation::Due;
        }
        let folder = Folder::of(self.gate, &state.bead);
        folder.clear()?;
        folder.save(&inputs)?;
        if let Some(found) = found {
            found.restore(&folder, &mut state, self.observer)?;
            self.given.apply(&mut state.settings);
        }
        Ok((inputs, state))
    }

    /// The ignored files of a worktree, outside ignored folders, that the main checkout has too.
    fn copied(&self, worktree: &Path) -> Result<Vec<String>> {
        let root = self.gate.repo.root();
        let mut files = Worktree::at(worktree).loose_ignored()?;
        files.retain(|file| root.join(file).is_file());
        Ok(files.iter().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    fn reopen(&self, state: &mut State) -> Result<()> {
        if state.is_over() {
            return Ok(());
        }
        if !state.settings.worktree.join(".git").exists() {
            state.settings.worktree =
                start::unattended(self.gate, &state.bead, None, &state.settings.target)?.worktree;
            state.progress.preparation = Preparation::Due;
        }
        if !state.is_undecided() {
            // Whoever resumes a stopped loop has looked at it, and may have fixed the cause.
            let progress = &mut state.progress;
            progress.streaks = Streaks::default();
            progress.last.blocker = None;
            progress.last.files = 0;
            progress.last.lines = 0;
            progress.findings = None;
            progress.agent_error = None;
        }
        state.ending = None;
        Ok(())
    }
}

/// For a loop that a person has told something. One that had finished, or that `git ralph run` takes up
/// for that reason, gets a fresh review, and more iterations if it has none left.
fn send_back(state: &mut State, is_selective: bool) {
    let had_finished = state.is_complete() || state.is_parked();
    if had_finished {
        state.progress.review = Review::default();
        state.progress.streaks = Streaks::default();
        state.progress.last.promised = false;
        state.ending = None;
    }
    let limit = &mut state.settings.limits.max_iterations;
    if (had_finished || is_selective) && state.progress.iteration >= *limit {
        *limit += state.progress.iteration;
    }
}
