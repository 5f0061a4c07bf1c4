//! Giving each loop its turn, as the schedule says, on a few threads.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;

use anyhow::bail;
use schemars::JsonSchema;
use serde::Serialize;

use super::budget::Budget;
use super::driver::Loop;
use super::opening::{Opener, Origin};
use super::{finish, progress};
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::gate::arrival::survey::Survey;
use crate::gate::arrival::{prerequisites, standing};
use crate::gate::policy;
use crate::iterate::state::State;
use crate::iterate::state::folder::Folder;
use crate::model::schedule::{self, Schedule, Task};
use crate::model::{BeadId, BranchName, EventKind, LoopProgress, LoopStage, Oid};
use crate::store::{Landing, Lock};
use crate::{run, text};

const DEFAULT_JOBS: usize = 4;

/// What a run came to, in the order of its beads.
#[derive(Default)]
pub struct Ran {
    pub states: Vec<State>,
    pub not_started: Vec<NotStarted>,
    /// Whether the beads were to land.
    pub merge: bool,
}

/// A bead whose turn never came.
#[derive(Serialize, JsonSchema)]
pub struct NotStarted {
    pub bead: BeadId,
    pub reason: Obstacle,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    /// A prerequisite has not landed.
    Waiting,
    /// The run's `--budget` is spent.
    MaxCostReached,
    Interrupted,
    Error,
}

crate::text::display_as_serialised!(Obstacle);

/// What another process would change if it worked on a bead: its loop, and its landing.
struct Traces {
    saved: Option<String>,
    landing: Option<Landing>,
}

impl Traces {
    fn of(gate: &Gate, bead: &BeadId) -> Result<Self> {
        let saved = Folder::of(gate, bead).state()?.map(|state| state.last_updated);
        Ok(Self { saved, landing: gate.store.bead(bead)?.landing })
    }
}

enum Slot<'a> {
    /// Checked. Nothing is made for it, and no lock is held, until its turn.
    Pending(Origin, Box<Traces>),
    Open(Box<Loop<'a>>),
    /// With where the target stood when its turn began.
    Ended(Box<State>, Option<Oid>),
    Passed(Obstacle, String),
    /// Someone else landed it before its turn.
    Landed,
}

pub struct Scheduler<'a> {
    opener: Opener<'a>,
    named: &'a [BeadId],
    target: Option<BranchName>,
    merge: bool,
    tasks: Vec<Task>,
    /// One for each task; `None` during its turn.
    slots: Vec<Option<Slot<'a>>>,
}

impl<'a> Scheduler<'a> {
    /// Fails for a cycle, and with `--all` for an unknown prerequisite. It changes nothing.
    pub fn check(opener: Opener<'a>, named: &'a [BeadId], origins: Vec<Origin>) -> Result<Self> {
        let target = origins.first().map(|origin| origin.state().target.clone());
        let merge = origins.iter().any(|origin| origin.state().merge);
        let tasks = origins.iter().map(Origin::task).collect();
        let pending = |origin: Origin| {
            let traces = Box::new(Traces::of(opener.gate, &origin.state().bead)?);
            Ok(Some(Slot::Pending(origin, traces)))
        };
        let slots = origins.into_iter().map(pending).collect::<Result<_>>()?;
        let mut scheduler = Self { opener, named, target, merge, tasks, slots };
        for unknown in scheduler.drop_met_prerequisites()? {
            if opener.options.all {
                bail!(unknown);
            }
            opener.observer.warn(&unknown.message);
        }
        if let Some(cycle) = schedule::cycle(&scheduler.tasks) {
            bail!(
                Code::SpecInvalid
                    .because(format!("these beads wait for each other: {cycle}"))
                    .hint("take one out of a `depends_on` with `git ralph spec edit BEAD`")
            );
        }
        Ok(scheduler)
    }

    /// Returns an error for each name that is no bead.
    fn drop_met_prerequisites(&mut self) -> Result<Vec<Failure>> {
        let gate = self.opener.gate;
        if self.tasks.iter().all(|task| task.waits_for.is_empty()) {
            return Ok(Vec::new());
        }
        let (policy, receiver) = policy::load_with_receiver(&gate.repo, self.target.as_deref())?;
        prerequisites::resolve(&Survey::new(gate, &policy, &receiver, &[])?, &mut self.tasks)
    }

    /// Saves at once each loop that waits for nothing but a free job, so that it can be seen,
    /// cancelled and resumed by name. There is a lock for each task.
    pub fn open_those_ready(&mut self, locks: Vec<Lock>) -> Result<()> {
        for ((slot, task), lock) in self.slots.iter_mut().zip(&self.tasks).zip(locks) {
            if let Some(Slot::Pending(origin, _)) = slot.take_if(|_| task.waits_for.is_empty()) {
                *slot = Some(Slot::Open(Box::new(self.opener.open(lock, origin, self.named)?)));
            }
        }
        Ok(())
    }

    pub fn run(mut self, budget: &Budget<'_>) -> Ran {
        (0..self.tasks.len()).for_each(|index| self.announce(index));
        // Meanwhile a person may have landed a prerequisite, or a bead may have fixed the target.
        while self.take_turns(budget) && run::check_interrupt().is_ok() {
            if let Err(error) = self.drop_met_prerequisites() {
                self.opener.observer.warn(&Failure::of(&error).message);
            }
        }
        let mut ran = Ran { merge: self.merge, ..Ran::default() };
        for (Task { bead, waits_for, .. }, slot) in self.tasks.into_iter().zip(self.slots) {
            let (reason, message) = match slot {
                Some(Slot::Ended(state, _)) => {
                    ran.states.push(*state);
                    continue;
                }
                Some(Slot::Passed(obstacle, message)) => (obstacle, message),
                Some(Slot::Pending(..)) => {
                    (Obstacle::Waiting, why_waiting(self.opener.gate, &bead, &waits_for))
                }
                Some(Slot::Landed | Slot::Open(_)) | None => continue,
            };
            ran.not_started.push(NotStarted { bead, reason, message });
        }
        ran
    }

    /// Says where a bead stands before and after its turn. During it, its loop does.
    fn announce(&self, index: usize) {
        let Task { bead, waits_for, .. } = &self.tasks[index];
        let idle = |stage: LoopStage, status: &str, reason: String| LoopProgress {
            stage,
            status: status.to_owned(),
            reason,
            ..LoopProgress::default()
        };
        let progress = Box::new(match &self.slots[index] {
            Some(Slot::Pending(..)) if waits_for.is_empty() => {
                idle(LoopStage::Queued, "queued", String::new())
            }
            Some(Slot::Pending(..)) => {
                idle(LoopStage::Queued, "queued", format!("after {}", text::some_of(waits_for)))
            }
            Some(Slot::Passed(obstacle, why)) => {
                idle(LoopStage::Stopped, &obstacle.to_string(), why.clone())
            }
            Some(Slot::Landed) => idle(LoopStage::Done, "landed", String::new()),
            Some(Slot::Ended(state, _)) => progress::of(state),
            Some(Slot::Open(_)) | None => return,
        });
        self.opener.observer.on(EventKind::LoopChanged { progress }.of(std::slice::from_ref(bead)));
    }

    /// Runs all that can run. Returns whether anything did.
    fn take_turns(&mut self, budget: &Budget<'_>) -> bool {
        let turns = Turns { opener: self.opener, named: self.named, budget };
        let (tip, jobs) = (turns.tip_of(self.target.as_ref()), self.opener.options.jobs);
        let is_due = |index: &usize| match &self.slots[*index] {
            Some(Slot::Pending(..) | Slot::Open(_)) => true,
            Some(Slot::Ended(state, then)) => state.met_red_target() && *then != tip,
            _ => false,
        };
        let due: Vec<usize> = (0..self.slots.len()).filter(is_due).collect();
        let tasks: Vec<Task> = due.iter().map(|index| self.tasks[*index].clone()).collect();
        let (mut schedule, mut landed) = (Schedule::new(&tasks), HashSet::new());
        let (mut running, mut any_ran) = (0, false);
        let (sender, ended) = mpsc::channel();
        std::thread::scope(|scope| {
            loop {
                while running < jobs.unwrap_or(DEFAULT_JOBS)
                    && let Some(next) = schedule.take()
                    && let Some(slot) = self.slots[due[next]].take()
                {
                    let (sender, bead, target) = (sender.clone(), &tasks[next].bead, &self.target);
                    scope.spawn(move || {
                        let turn = || turns.take(bead, slot, turns.tip_of(target.as_ref()));
                        sender.send((next, catch_unwind(AssertUnwindSafe(turn)))).ok();
                    });
                    (running, any_ran) = (running + 1, true);
                }
                let Some((index, slot)) = (running > 0).then(|| ended.recv().ok()).flatten() else {
                    break;
                };
                running -= 1;
                let slot = slot.unwrap_or_else(|panic| resume_unwind(panic));
                let has_landed = matches!(&slot, Slot::Landed)
                    || matches!(&slot, Slot::Ended(state, _) if state.has_landed());
                // Its dependents fork from the target here, which may not have followed a push.
                if has_landed && !awaits_pull(self.opener.gate, &tasks[index].bead) {
                    schedule.landed(&tasks[index].bead);
                    landed.insert(&tasks[index].bead);
                }
                self.slots[due[index]] = Some(slot);
                self.announce(due[index]);
            }
        });
        for task in &mut self.tasks {
            task.waits_for.retain(|bead| !landed.contains(bead));
        }
        any_ran
    }
}

/// Whether a bead has landed on the remote only. In doubt, it has.
fn awaits_pull(gate: &Gate, bead: &BeadId) -> bool {
    let landing = gate.store.bead(bead).unwrap_or_default().landing;
    landing.is_some_and(|it| standing::awaits_pull(&gate.repo, &it.target, &it).unwrap_or(true))
}

fn why_waiting(gate: &Gate, bead: &BeadId, waits_for: &[BeadId]) -> String {
    if waits_for.is_empty() || !waits_for.iter().all(|other| awaits_pull(gate, other)) {
        return prerequisites::waiting(bead, waits_for).message;
    }
    let pushed = text::some_of(waits_for);
    format!("{bead} waits for {pushed}, which landed on the remote; catch up with `git pull`")
}

/// What the threads share.
#[derive(Clone, Copy)]
struct Turns<'a, 'b> {
    opener: Opener<'a>,
    named: &'a [BeadId],
    budget: &'b Budget<'b>,
}

impl<'a> Turns<'a, '_> {
    fn tip_of(self, target: Option<&BranchName>) -> Option<Oid> {
        Some(self.opener.gate.repo.local_branch(target?).ok()??.tip)
    }

    fn take(self, bead: &BeadId, slot: Slot<'a>, target_tip: Option<Oid>) -> Slot<'a> {
        let (gate, observer) = (self.opener.gate, self.opener.observer);
        let end = |state: State| {
            finish::clean_up(gate, &state, observer);
            Slot::Ended(Box::new(state), target_tip)
        };
        match self.open(bead, slot).map_err(|error| Failure::of(&error)) {
            Ok(Slot::Open(opened)) => end(opened.run(self.budget)),
            Ok(Slot::Ended(state, _)) => end(*state),
            Ok(other) => other,
            Err(Failure { code: Code::Interrupted, .. }) => {
                Slot::Passed(Obstacle::Interrupted, format!("{bead} has not started"))
            }
            Err(Failure { message, hint, .. }) => {
                let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
                Slot::Passed(Obstacle::Error, format!("{bead} cannot start: {message}{hint}"))
            }
        }
    }

    fn open(self, bead: &BeadId, slot: Slot<'a>) -> Result<Slot<'a>> {
        let checked = match slot {
            Slot::Pending(origin, traces) => Some((origin, traces)),
            Slot::Ended(..) => None,
            other => return Ok(other),
        };
        run::check_interrupt()?;
        let folder = Folder::of(self.opener.gate, bead);
        let (lock, now) = (folder.lock()?, Traces::of(self.opener.gate, bead)?);
        let is_new = |now: &Landing| {
            checked.as_ref().is_some_and(|(_, then)| then.landing.as_ref() != Some(now))
        };
        if let Some(landing) = now.landing.filter(is_new) {
            self.opener.observer.note(&format!("{bead} has landed meanwhile"));
            let state = finish::conclude(&folder, landing, &lock)?;
            return Ok(state.map_or(Slot::Landed, |state| Slot::Ended(Box::new(state), None)));
        }
        let origin = match checked {
            Some((origin, then)) if then.saved == now.saved => origin,
            _ => self.opener.saved(folder.require_state()?)?,
        };
        // A saved loop may only have to land, which costs nothing.
        if let (Origin::New(_), Some(why)) = (&origin, self.budget.used_up()) {
            return Ok(Slot::Passed(
                Obstacle::MaxCostReached,
                format!("{bead} has not started: {why}"),
            ));
        }
        Ok(Slot::Open(Box::new(self.opener.open(lock, origin, self.named)?)))
    }
}
