//! Giving each loop its turn, as the schedule says, on a few threads.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;

use anyhow::bail;
use schemars::JsonSchema;
use serde::Serialize;

use super::opening::{Opener, Origin};
use super::pulls::record::PullRequest;
use super::state::folder::Folder;
use super::state::{State, row};
use super::turn::{self, Obstacle, Slot, Traces};
use crate::error::{Code, Failure, Result};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::branch;
use crate::gate::landed::prerequisites;
use crate::gate::landed::standing::{self, Bead, Standing};
use crate::gate::policy;
use crate::model::schedule::{self, Schedule, Task};
use crate::model::{BeadId, BranchName, EventKind, LoopProgress, LoopStage, Oid};
use crate::store::Lock;
use crate::{run, text};

const DEFAULT_JOBS: usize = 4;

/// What a run came to, in the order of its beads.
#[derive(Default)]
pub struct Ran {
    pub states: Vec<State>,
    pub not_started: Vec<NotStarted>,
    /// Whether the beads were to land.
    pub merge: bool,
    /// The landed beads that fail on the target at the end, each with what does.
    pub broken: Vec<(BeadId, String)>,
    /// The beads whose pull request was found merged.
    pub merged: Vec<BeadId>,
    /// Why a pull request could not be read, or does not show all that it should.
    pub unpublished: Option<Failure>,
}

/// A bead whose turn never came.
#[derive(Serialize, JsonSchema)]
pub struct NotStarted {
    pub bead: BeadId,
    pub reason: Obstacle,
    pub message: String,
}

pub struct Scheduler<'a> {
    opener: Opener<'a>,
    target: Option<BranchName>,
    merge: bool,
    /// Whether all the beads go on pull requests.
    is_for_pr: bool,
    tasks: Vec<Task>,
    /// One for each task; `None` during its turn.
    slots: Vec<Option<Slot<'a>>>,
}

impl<'a> Scheduler<'a> {
    /// Fails for a cycle, and with `--all` for an unknown prerequisite. It changes nothing.
    pub fn check(opener: Opener<'a>, origins: Vec<Origin>) -> Result<Self> {
        let mut scheduler = Self {
            opener,
            target: origins.first().map(|origin| origin.state().settings.target.clone()),
            merge: origins.iter().any(|origin| origin.state().settings.merge),
            is_for_pr: origins.iter().all(|origin| origin.state().settings.landing_options.pr),
            tasks: origins.iter().map(Origin::task).collect(),
            slots: Vec::new(),
        };
        for origin in origins {
            let traces = Traces::of(opener.gate, &origin.state().bead)?;
            scheduler.slots.push(Some(Slot::Pending(origin, Box::new(traces))));
        }
        for unknown in scheduler.drop_met_prerequisites()? {
            if opener.given.all {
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

    /// Saves at once each loop that waits for nothing but a free job, so that it can be seen,
    /// cancelled and resumed by name. `locks` are those of the first tasks.
    pub fn open_those_ready(&mut self, locks: Vec<Lock>) -> Result<()> {
        for ((slot, task), lock) in self.slots.iter_mut().zip(&self.tasks).zip(locks) {
            if task.waits_for.is_empty()
                && let Some(Slot::Pending(origin, _)) = slot.take()
            {
                *slot = Some(Slot::Open(Box::new(self.opener.open(lock, origin)?)));
            }
        }
        Ok(())
    }

    /// How many loops can be at work at once.
    pub fn jobs(&self) -> usize {
        self.opener.options().jobs.unwrap_or(DEFAULT_JOBS).min(self.tasks.len())
    }

    pub fn run(mut self) -> Ran {
        for index in 0..self.tasks.len() {
            self.announce(index);
        }
        // Meanwhile a person may have landed a prerequisite, or a bead may have fixed the target.
        while self.take_turns() && run::check_interrupt().is_ok() {
            if let Err(error) = self.drop_met_prerequisites() {
                self.opener.observer.warn(&Failure::of(&error).message);
            }
        }
        let mut ran = Ran { merge: self.merge, ..Ran::default() };
        let pushed = self.awaited_but_only_pushed();
        for (task, slot) in self.tasks.into_iter().zip(self.slots) {
            let (reason, message) = match slot {
                Some(Slot::Ended(state, _)) => {
                    ran.states.push(*state);
                    continue;
                }
                Some(Slot::Passed(obstacle, message)) => (obstacle, message),
                Some(Slot::Pending(..)) => (Obstacle::Waiting, why_waiting(&task, &pushed)),
                Some(Slot::Landed | Slot::Closed | Slot::Open(_)) | None => continue,
            };
            ran.not_started.push(NotStarted { bead: task.bead, reason, message });
        }
        ran
    }

    /// Runs all that can run. Returns whether anything did.
    fn take_turns(&mut self) -> bool {
        let opener = self.opener;
        let jobs = self.jobs();
        let due = self.due();
        let tasks: Vec<Task> = due.iter().map(|index| self.tasks[*index].clone()).collect();
        let mut schedule = Schedule::new(&tasks);
        let mut running = 0;
        let mut any_ran = false;
        let (sender, ended) = mpsc::channel();
        std::thread::scope(|scope| {
            loop {
                while running < jobs
                    && let Some(next) = schedule.take()
                    && let Some(slot) = self.slots[due[next]].take()
                {
                    let sender = sender.clone();
                    let bead = &tasks[next].bead;
                    let tip = self.target_tip();
                    scope.spawn(move || {
                        let turn = AssertUnwindSafe(|| turn::take(opener, bead, slot, tip));
                        sender.send((next, catch_unwind(turn))).ok();
                    });
                    running += 1;
                    any_ran = true;
                }
                if running == 0 {
                    break;
                }
                let Ok((index, slot)) = ended.recv() else { break };
                running -= 1;
                let slot = slot.unwrap_or_else(|panic| resume_unwind(panic));
                let bead = &tasks[index].bead;
                if self.frees_others(bead, &slot) {
                    schedule.landed(bead);
                    for task in &mut self.tasks {
                        task.waits_for.retain(|other| other != bead);
                    }
                }
                self.slots[due[index]] = Some(slot);
                self.announce(due[index]);
            }
        });
        any_ran
    }

    /// The beads that have not had their turn, and those that met a red target which has moved since.
    fn due(&self) -> Vec<usize> {
        let tip = self.target_tip();
        let is_due = |index: &usize| match &self.slots[*index] {
            Some(Slot::Pending(..) | Slot::Open(_)) => true,
            Some(Slot::Ended(state, then)) => state.met_red_target() && *then != tip,
            _ => false,
        };
        (0..self.slots.len()).filter(is_due).collect()
    }

    fn target_tip(&self) -> Option<Oid> {
        policy::receiver(&self.opener.gate.repo, self.target.as_ref()?).ok()?.base
    }

    /// Whether beads that wait for this one can now start. They fork from the target here, which may
    /// not have followed a push, so the loop's word is not enough.
    fn frees_others(&self, bead: &BeadId, slot: &Slot<'_>) -> bool {
        let may_have_landed = match slot {
            // Nothing waits for the person: they go on from its branch.
            Slot::Ended(state, _) if state.is_parked() => return self.merge,
            Slot::Ended(state, _) if state.is_proposed() => return self.is_for_pr,
            Slot::Ended(state, _) => state.saw_landing(),
            other => matches!(other, Slot::Landed | Slot::Closed),
        };
        may_have_landed
            && self.tasks.iter().any(|task| task.waits_for.contains(bead))
            && self.standings([bead]).iter().any(|found| found.standing.is_met())
    }

    fn awaited_but_only_pushed(&self) -> HashSet<BeadId> {
        let awaited: HashSet<&BeadId> =
            self.tasks.iter().flat_map(|task| &task.waits_for).collect();
        if awaited.is_empty() {
            return HashSet::new();
        }
        let mut found = self.standings(awaited);
        found.retain(|bead| matches!(bead.standing, Standing::Pushed(_)));
        found.into_iter().map(|bead| bead.id).collect()
    }

    /// None if git cannot say, which leaves the dependents waiting.
    fn standings<'b>(&self, beads: impl IntoIterator<Item = &'b BeadId>) -> Vec<Bead> {
        let gate = self.opener.gate;
        let ask = || {
            let (policy, receiver) =
                policy::load_with_receiver(&gate.repo, self.target.as_deref())?;
            standing::of_named(&Survey::new(gate, &policy, &receiver, &[])?, beads)
        };
        ask().unwrap_or_default()
    }

    /// Returns an error for each name that is no bead.
    fn drop_met_prerequisites(&mut self) -> Result<Vec<Failure>> {
        let gate = self.opener.gate;
        let own: HashSet<BeadId> = self.tasks.iter().map(|task| task.bead.clone()).collect();
        let is_parked = |bead: &BeadId| {
            matches!(branch::find(&gate.repo, bead), Ok(Some(_)))
                && Folder::of(gate, bead)
                    .state()
                    .is_ok_and(|it| it.is_some_and(|it| it.is_parked()))
        };
        let proposed = PullRequest::proposed(&gate.store)?;
        let is_done = |bead: &BeadId| is_parked(bead) || self.is_for_pr && proposed.contains(bead);
        for task in self.tasks.iter_mut().filter(|_| self.merge) {
            task.waits_for.retain(|bead| own.contains(bead) || !is_done(bead));
        }
        if self.tasks.iter().all(|task| task.waits_for.is_empty()) {
            return Ok(Vec::new());
        }
        let (policy, receiver) = policy::load_with_receiver(&gate.repo, self.target.as_deref())?;
        prerequisites::resolve(&Survey::new(gate, &policy, &receiver, &[])?, &mut self.tasks)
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
            Some(Slot::Closed) => idle(LoopStage::Done, "closed", String::new()),
            Some(Slot::Ended(state, _)) => row::of(state),
            Some(Slot::Open(_)) | None => return,
        });
        self.opener.observer.on(EventKind::LoopChanged { progress }.of(std::slice::from_ref(bead)));
    }
}

fn why_waiting(Task { bead, waits_for, .. }: &Task, pushed: &HashSet<BeadId>) -> String {
    if waits_for.is_empty() || !waits_for.iter().all(|other| pushed.contains(other)) {
        return prerequisites::waiting(bead, waits_for).message;
    }
    let others = text::some_of(waits_for);
    format!("{bead} waits for {others}, which landed on the remote; catch up with `git pull`")
}
