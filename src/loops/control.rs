//! Starting, resuming and cancelling. Each command that drives loops makes or takes up one `Run`.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::bail;

use super::driver::Loop;
use super::integrations::{self, LoopConfig};
use super::narrator::Narrator;
use super::opening::{Opener, Origin, Verb};
use super::options::Options;
use super::pulls::follow;
use super::pulls::route::Route;
use super::run::{self, BACKLOG, Run};
use super::scheduler::{Ran, Scheduler};
use super::source::Sources;
use super::state::State;
use super::state::ending::Ending;
use super::state::folder::Folder;
use super::{backlog, parked, preflight, setup};
use crate::context::Gate;
use crate::error::{Code, Result, contain};
use crate::gate::land::combine::Strategy;
use crate::gate::land::{self, cleanup};
use crate::gate::{policy, verify};
use crate::model::{BeadId, BranchName, Event, EventKind, Observer};
use crate::store::{Guarded, Record};
use crate::text::{self, quote};

/// How long `cancel` waits for a loop to end.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Control<'a> {
    pub gate: &'a Gate,
    /// As given on the command line.
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
    pub narrator: &'a dyn Narrator,
}

impl Control<'_> {
    /// With no beads, the one that the config names. An interrupted loop goes on.
    pub fn start(&self, named: &[BeadId]) -> Result<Ran> {
        if self.options.all {
            return self.drive(Verb::Start, &Run::new(None, self.options)?);
        }
        let config = setup::read_config(self.gate)?;
        let beads = match named {
            [] => vec![setup::configured_bead(config.as_ref())?],
            named => named.to_vec(),
        };
        preflight::check_names(self.gate, &beads, config.as_ref())?;
        self.drive(Verb::Start, &Run::new(Some(&beads), self.options)?)
    }

    /// `git ralph run`. One that `is_new` has just the given options, and a budget of its own.
    pub fn run_all(&self, is_new: bool) -> Result<Ran> {
        let earlier = self.gate.store.load::<Run>(BACKLOG)?;
        if is_new && !self.options.pr && earlier.as_ref().is_some_and(|run| run.options.pr) {
            self.observer.warn(
                "the last run had --pr; this new one has not, so its beads land on the target here",
            );
        }
        let earlier = earlier.filter(|_| !is_new);
        let usual =
            Options { strategy: Some(Strategy::Squash), cleanup: true, ..Options::default() };
        let given = Options { all: true, is_selective: true, merge: true, ..self.options.clone() };
        let Some(mut run) = earlier else {
            let options = &given.over(&usual)?;
            return Control { options, ..*self }.drive(Verb::Start, &Run::new(None, options)?);
        };
        run.options = given.over(&run.options.over(&usual)?)?;
        Control { options: &given, ..*self }.drive(Verb::Resume, &run)
    }

    pub fn resume(&self, named: &[BeadId]) -> Result<Ran> {
        if self.options.all {
            let mut run = Run::to_resume_all(&self.gate.store)?;
            run.options = self.options.over(&run.options)?.to_remember()?;
            return self.drive(Verb::Resume, &run);
        }
        let beads = self
            .named_or_only(named, "resume", |state| !state.is_complete() || state.outside.behind)?;
        let run = match self.common_run(&beads)? {
            Some(mut run) => {
                run.options.budget = self.options.budget.or(run.options.budget);
                run.options.budget_tokens =
                    self.options.budget_tokens.or(run.options.budget_tokens);
                run
            }
            None => Run::new(Some(&beads), self.options)?,
        };
        self.drive_beads(Verb::Resume, &run, Some(&beads))
    }

    /// The run to which all of these loops last belonged, if that is one and the same.
    fn common_run(&self, beads: &[BeadId]) -> Result<Option<Run>> {
        let mut ids = HashSet::new();
        for bead in beads {
            let state = Folder::of(self.gate, bead).state()?;
            ids.insert(state.and_then(|mut state| state.settings.runs.pop()));
        }
        match Vec::from_iter(ids).as_slice() {
            [Some(id)] => self.gate.store.load(id),
            _ => Ok(None),
        }
    }

    fn drive(&self, verb: Verb, run: &Run) -> Result<Ran> {
        self.drive_beads(verb, run, run.beads.as_deref())
    }

    /// Checks every bead before it changes any, then runs the loops side by side. `--all` only
    /// chooses the beads, which is what `None` asks for.
    fn drive_beads(&self, verb: Verb, run: &Run, named: Option<&[BeadId]>) -> Result<Ran> {
        let gate = self.gate;
        let warn_once = WarnOnce { observer: self.observer, said: Mutex::default() };
        let observer: &dyn Observer = if named.is_none() { &warn_once } else { self.observer };
        let _only_one = if named.is_none() { Some(backlog::lock(gate)?) } else { None };
        let config = setup::read_config(gate);
        let opener = Opener {
            gate,
            observer,
            narrator: self.narrator,
            verb,
            run,
            given: self.options,
            named: named.unwrap_or_default(),
            sources: &Sources::default(),
        };
        let mut target = policy::destination(&gate.repo, &policy::load(&gate.repo)?, None)?;
        // A landing that a kill left half done would make its bead look unfinished.
        land::recover(gate, &target, observer)?;

        let is_for_pr = run.options.pr || self.options.pr;
        if is_for_pr {
            let route = Route::to(&gate.repo, &target)?;
            route.check(&gate.repo, observer)?;
            target = route.label();
        }
        let (merged, unread) =
            if named.is_none() { follow::read_all(gate, observer)? } else { Default::default() };

        let mut approved = Vec::new();
        if named.is_none() && run.options.merge && !is_for_pr {
            approved =
                parked::land(gate, &[], Some(run.options.landing()), observer, self.narrator)?
                    .states;
        }

        let mut locks = Vec::new();
        let mut chosen = backlog::Chosen::default();
        match named {
            None => chosen = backlog::choose(&opener, &target, config?.as_ref())?,
            Some(beads) => {
                // A saved loop has its inputs, and does not depend on the config any more.
                let config = if verb == Verb::Start { config? } else { None };
                for bead in beads {
                    locks.push(Folder::of(gate, bead).lock()?);
                    chosen.origins.push(origin_of(&opener, bead, config.as_ref())?);
                }
            }
        }
        let mut settings = chosen.origins.iter().map(|origin| &origin.state().settings);
        let for_pr = settings
            .find(|settings| settings.landing_options.pr)
            .map(|settings| settings.target.clone());
        if let Some(label) = for_pr.as_ref().filter(|_| !is_for_pr) {
            Route::labelled(&gate.repo, label)?.check(&gate.repo, observer)?;
        }
        let mut scheduler = Scheduler::check(opener, chosen.origins)?;
        match verb {
            Verb::Start => run.begin(&gate.store, scheduler.jobs())?,
            Verb::Resume => run.go_on(&gate.store, scheduler.jobs())?,
        }
        scheduler.open_those_ready(locks)?;
        let concluded = backlog::conclude_landed(gate, chosen.landed)?;
        let mut ran = scheduler.run();
        ran.merged = merged;
        if (is_for_pr || for_pr.is_some()) && crate::run::check_interrupt().is_ok() {
            ran.unpublished = contain(follow::publish_all(gate, observer))?.err();
        }
        ran.unpublished = ran.unpublished.or(unread);
        if named.is_none() && run.options.cleanup && crate::run::check_interrupt().is_ok() {
            let done: HashSet<&BeadId> = ran.states.iter().map(|state| &state.bead).collect();
            cleanup::of_earlier_landings(gate, &target, |bead| done.contains(bead), observer)?;
        }
        ran.states.splice(0..0, approved.into_iter().chain(concluded));
        // A person who has cancelled a loop knows of it.
        let is_news = |state: &State| !matches!(state.ending, Some(Ending::Cancelled { .. }));
        ran.states.extend(chosen.left.into_iter().filter(is_news));
        ran.merge |= named.is_none() && run.options.merge;
        if ran.merge && crate::run::check_interrupt().is_ok() {
            recheck(gate, &target, &mut ran, observer)?;
        }
        Ok(ran)
    }

    /// Ends loops, whether a process is driving them or not. Their work stays.
    pub fn cancel(&self, named: &[BeadId]) -> Result<Vec<State>> {
        let beads = if self.options.all {
            // First, so that no loop starts while the others are being ended.
            let store = &self.gate.store;
            run::halt(store, &store.keys(Record::LoopRun), &Ending::cancelled())?;
            self.all_loops()
                .into_iter()
                .filter(State::is_undecided)
                .map(|state| state.bead)
                .collect()
        } else {
            self.named_or_only(named, "cancel", State::is_undecided)?
        };
        for bead in &beads {
            let folder = Folder::of(self.gate, bead);
            folder.require_state()?;
            std::fs::write(folder.cancel_file(), "")?;
        }
        let states = beads.iter().map(|bead| self.await_cancel(bead)).collect();
        let asked = Instant::now();
        while self.options.all
            && self.gate.store.is_locked(Guarded::Backlog)
            && asked.elapsed() < PATIENCE
        {
            crate::run::sleep(Duration::from_millis(20))?;
        }
        states
    }

    fn await_cancel(&self, bead: &BeadId) -> Result<State> {
        let folder = Folder::of(self.gate, bead);
        // A loop that waits for a free job notices only when its turn comes.
        let is_queued = folder.require_state()?.progress.queued;
        let patience = if is_queued { Duration::from_secs(2) } else { PATIENCE };
        let Some(lock) = folder.try_lock(patience)? else {
            self.observer.note(&format!("{bead} is asked to stop, and will when it can"));
            return folder.require_state();
        };
        let mut state = folder.require_state()?;
        if !matches!(state.ending, Some(Ending::Complete { .. } | Ending::Cancelled { .. })) {
            state.ending = Some(Ending::cancelled());
            folder.save(&state)?;
        } else if !state.outside.behind {
            return Ok(state);
        }
        let Ok(mut inputs) = folder.inputs() else { return Ok(state) };
        integrations::locate(&mut inputs.integrations, None, self.observer)?;
        Ok(Loop::new(self.gate, self.observer, self.narrator, lock, inputs, state).close())
    }

    fn all_loops(&self) -> Vec<State> {
        Folder::all(self.gate, &|error| self.observer.warn(&error.to_string()))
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
        let all = self.all_loops();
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

/// Finds the beads that have landed in this run, and fail on the target at its end.
fn recheck(gate: &Gate, target: &BranchName, ran: &mut Ran, observer: &dyn Observer) -> Result<()> {
    let landed = ran.states.iter().filter(|state| state.saw_landing()).map(|state| &state.bead);
    let landed: Vec<BeadId> = landed.chain(&ran.merged).cloned().collect();
    match contain(verify::landed::recheck(gate, target, &landed, observer))? {
        Ok(broken) => ran.broken = broken,
        Err(failure) => observer
            .warn(&format!("the landed beads could not be checked again: {}", failure.message)),
    }
    Ok(())
}

fn origin_of(opener: &Opener<'_>, bead: &BeadId, config: Option<&LoopConfig>) -> Result<Origin> {
    let origin = match opener.verb {
        Verb::Start => opener.to_start(bead, config)?,
        Verb::Resume => opener.to_resume(bead)?,
    };
    if let Some(withdrawn) = opener.withdrawal(&origin)? {
        bail!(
            Code::Usage
                .because(format!("{bead} {withdrawn}"))
                .hint("open it again there, if it is to be built")
        );
    }
    Ok(origin)
}

/// Many beads often earn the very same warning.
struct WarnOnce<'a> {
    observer: &'a dyn Observer,
    said: Mutex<HashSet<String>>,
}

impl Observer for WarnOnce<'_> {
    fn on(&self, event: Event) {
        if let EventKind::Warning { message } = &event.kind {
            let mut said = self.said.lock().unwrap_or_else(PoisonError::into_inner);
            if !said.insert(message.clone()) {
                return;
            }
        }
        self.observer.on(event);
    }
}
