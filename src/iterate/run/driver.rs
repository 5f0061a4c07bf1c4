//! One loop at work: it asks `decide` for the next step, takes it, and saves.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::assess::Judge;
use super::budget::Budget;
use super::context::LoopContext;
use super::{commit, finish, iteration, preparation};
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::git::Worktree;
use crate::iterate::archon::Mirror;
use crate::iterate::state::decide::{self, Next};
use crate::iterate::state::folder::Folder;
use crate::iterate::state::inputs::FrozenInputs;
use crate::iterate::state::{State, Status, log};
use crate::iterate::summary;
use crate::model::Observer;
use crate::store::Lock;
use crate::text::{self, count};
use crate::{notify, run};

pub const CANCELLED: &str = "cancelled on request";

pub struct Loop<'a> {
    cx: LoopContext<'a>,
    state: State,
    mirror: Option<Mirror>,
}

impl<'a> Loop<'a> {
    pub fn new(
        gate: &'a Gate,
        observer: &'a dyn Observer,
        lock: Lock,
        inputs: FrozenInputs,
        state: State,
    ) -> Self {
        let mirror = inputs.archon.as_ref().and_then(Mirror::new);
        let (bead, earlier_ms) = (state.bead.clone(), state.elapsed_ms);
        let folder = Folder::of(gate, &bead);
        let cx =
            LoopContext { gate, observer, bead, folder, lock, inputs, began: None, earlier_ms };
        Self { cx, state, mirror }
    }

    pub fn save(&mut self) -> Result<()> {
        self.cx.save(&mut self.state)
    }

    /// Runs until the loop stops. An error is returned in the state, and the loop can be resumed.
    pub fn run(mut self, budget: &Budget<'_>) -> State {
        self.state.queued = false;
        if self.state.status == Status::Running {
            log::begin(&self.cx.folder, &self.state);
            let cancel = self.cx.folder.cancel_file();
            let result = run::stoppable_by(&cancel, || self.drive_with_clock(budget));
            match result.map_err(|error| Failure::of(&error)) {
                Err(failure) if failure.code == Code::Interrupted && cancel.exists() => {
                    (self.state.status, self.state.reason) = (Status::Cancelled, CANCELLED.into());
                }
                Err(failure) => self.state.error = Some(failure),
                Ok(()) => {}
            }
            self.state.waits_until = None;
            finish::sum_up(&self.cx, &mut self.state);
            log::note(&self.cx.folder, self.state.latest_iteration(), &summary::line(&self.state));
        }
        let (gate, observer) = (self.cx.gate, self.cx.observer);
        let state = self.close();
        let ended = summary::event(&state);
        notify::send(&gate.repo, &ended, observer);
        observer.on(ended);
        state
    }

    /// Saves, brings the mirror up to date, and frees the bead.
    pub fn close(mut self) -> State {
        self.state.mirrored.behind = self.mirror.is_some();
        let saved = self.save().and_then(|()| {
            if run::check_interrupt().is_ok() {
                sync(&self.cx, &mut self.state, &mut self.mirror);
            }
            self.save()
        });
        self.state.error = self.state.error.or(saved.err().map(|error| Failure::of(&error)));
        self.state
    }

    /// Drives the loop while a second thread records the time spent, once a second.
    fn drive_with_clock(&mut self, budget: &Budget<'_>) -> Result<()> {
        self.cx.began = Some(Instant::now());
        let Self { cx, state, mirror } = self;
        let (running, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            let cx = &*cx;
            scope.spawn(move || {
                while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                    cx.folder.tick(cx.elapsed_ms());
                }
            });
            let _running = running;
            drive(cx, state, mirror, budget)
        })
    }
}

fn drive(
    cx: &LoopContext<'_>,
    state: &mut State,
    mirror: &mut Option<Mirror>,
    budget: &Budget<'_>,
) -> Result<()> {
    let judge = &mut Judge::new(cx);
    run::check_interrupt()?;
    commit::require_worktree(state)?;
    preparation::recover(cx, state)?;
    take_stock(cx, state)?;
    preparation::run(cx, state)?;
    sync(cx, state, mirror);
    state.waits_until = None;
    while state.status == Status::Running {
        state.news.told = cx.folder.guidance()?.notes.len();
        cx.save(state)?;
        run::check_interrupt()?;
        match decide::next(state) {
            Next::Work { wait_ms } => work(cx, state, wait_ms, budget)?,
            Next::Settle => {
                iteration::settle(cx, state, judge)?;
                sync(cx, state, mirror);
            }
            Next::Assess => state.findings = Some(judge.assess(state, state.iteration)?),
            Next::Complete(signal) => finish::complete(cx, state, judge, signal)?,
            Next::Stop(status, reason) => (state.status, state.reason) = (status, reason),
        }
    }
    Ok(())
}

/// Runs the agent, if the run's budget allows.
fn work(cx: &LoopContext<'_>, state: &mut State, wait_ms: u64, budget: &Budget<'_>) -> Result<()> {
    if let Some(why) = budget.used_up() {
        (state.status, state.reason) = (Status::MaxCostReached, why);
        return Ok(());
    }
    let before = state.cost_usd.unwrap_or(0.0);
    let worked = iteration::work(cx, state, wait_ms);
    if budget.limit.is_some() && state.cost_usd.is_none() && state.iteration == 0 && worked.is_ok()
    {
        cx.observer.warn("the agent's reply reports no cost, so --budget cannot stop it");
    }
    budget.charge(state.cost_usd.unwrap_or(0.0) - before).and(worked)
}

/// Reports what changed while the loop was not running, and keeps it from counting as progress.
fn take_stock(cx: &LoopContext<'_>, state: &mut State) -> Result<()> {
    let repo = &cx.gate.repo;
    if state.iteration > 0 || state.open.is_some() {
        let done = count(state.iteration as usize, "iteration");
        let of = state.limits.max_iterations;
        cx.note(&format!("resuming after {done} of {of}"));
    }
    if state.open.as_ref().is_some_and(|open| open.reply.is_none()) {
        commit::free_index(cx, state)?;
    }
    let tip = commit::tip(&cx.gate.repo, state)?;
    if let Some(seen) = state.tip.as_ref().filter(|seen| **seen != tip) {
        let (was, now) = (seen.short(), tip.short());
        cx.warn(&format!("{} has changed since the last step: {was} is now {now}", state.branch));
        if repo.has_commit(seen) {
            for commit in repo.subjects_between(seen, &tip, 20)? {
                cx.note(&format!("new commit {commit}"));
            }
            cx.note(&format!("changed files: {}", text::some_of(&repo.changed(seen, &tip)?)));
        }
    }
    let edits = Worktree::at(&state.worktree).edits()?;
    if !edits.is_empty() {
        cx.note(&format!("keeping uncommitted changes: {}", text::some_of(&edits)));
    }
    // In the middle of an iteration the edits are the agent's, and go into its commit.
    if state.open.is_none() {
        commit::checkpoint(cx, state)?;
        let tip = Some(commit::tip(&cx.gate.repo, state)?);
        if tip != state.tip {
            (state.findings, state.streaks.unchanged) = (None, 0);
        }
        if state.iteration == 0 {
            state.first_commit.clone_from(&tip);
        }
    }
    state.tip = Some(commit::tip(&cx.gate.repo, state)?);
    Ok(())
}

fn sync(cx: &LoopContext<'_>, state: &mut State, mirror: &mut Option<Mirror>) {
    if let Some(mirror) = mirror {
        mirror.sync(cx.gate, &cx.inputs, state, cx.observer);
    }
}
