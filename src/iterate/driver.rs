//! One loop at work: it asks `decide` for the next step, takes it, and saves.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::archon::Mirror;
use super::assess::Basis;
use super::decide::{self, Next};
use super::folder::Folder;
use super::state::{self, State, Status, millis};
use super::terms::Terms;
use super::{Audience, News};
use crate::error::{Code, Failure, Result};
use crate::gate::Gate;
use crate::git::Worktree;
use crate::run;
use crate::store::Lock;
use crate::text::{self, count};

pub const CANCELLED: &str = "cancelled on request";

pub struct Loop<'a> {
    pub gate: &'a Gate,
    pub audience: Audience<'a>,
    pub folder: Folder<'a>,
    pub lock: Lock,
    pub terms: Terms,
    pub state: State,
    pub basis: Option<Basis>,
    /// The repositories inside the worktree that the last commit had to leave out.
    pub nested: Vec<String>,
    /// Spent on criteria's commands since the last iteration was recorded.
    pub criteria_ms: u64,
    mirror: Option<Mirror>,
    /// `None` while it waits for its turn.
    clock: Option<Clock>,
}

#[derive(Clone, Copy)]
struct Clock {
    since: Instant,
    earlier_ms: u64,
}

impl Clock {
    fn read(self) -> u64 {
        self.earlier_ms.saturating_add(millis(self.since.elapsed()))
    }
}

impl<'a> Loop<'a> {
    pub fn new(
        gate: &'a Gate,
        audience: Audience<'a>,
        lock: Lock,
        terms: Terms,
        state: State,
    ) -> Self {
        Self {
            gate,
            audience,
            folder: Folder::of(gate, &state.bead),
            lock,
            mirror: terms.archon.as_ref().and_then(Mirror::new),
            terms,
            state,
            basis: None,
            nested: Vec::new(),
            criteria_ms: 0,
            clock: None,
        }
    }

    pub fn elapsed_ms(&self) -> u64 {
        self.clock.map_or(self.state.elapsed_ms, Clock::read)
    }

    pub fn save(&mut self) -> Result<()> {
        (self.state.elapsed_ms, self.state.last_updated) = (self.elapsed_ms(), state::now());
        self.folder.save(&self.state)
    }

    pub fn note(&self, message: &str) {
        self.audience.observer.note(&format!("{}: {message}", self.state.bead));
    }

    pub fn warn(&self, message: &str) {
        self.audience.observer.warn(&format!("{}: {message}", self.state.bead));
    }

    /// Runs to an end. An error is one too: it is in the state, and the loop can be resumed.
    pub fn run(mut self) -> State {
        self.state.queued = false;
        if self.state.status == Status::Running {
            let cancel = self.folder.cancel_file();
            let result = run::stoppable_by(&cancel, || self.drive_with_clock());
            match result.map_err(|error| Failure::of(&error)) {
                Err(failure) if failure.code == Code::Interrupted && cancel.exists() => {
                    (self.state.status, self.state.reason) = (Status::Cancelled, CANCELLED.into());
                }
                Err(failure) => self.state.error = Some(failure),
                Ok(()) => {}
            }
            self.sum_up();
        }
        let news = self.audience.news;
        let state = self.close();
        news(News::Ended(&state));
        state
    }

    /// Saves, brings the mirror up to date, and frees the bead.
    pub fn close(mut self) -> State {
        self.state.mirrored.behind = self.mirror.is_some();
        let saved = self.save().and_then(|()| {
            if run::check_interrupt().is_ok() {
                self.sync();
            }
            self.save()
        });
        self.state.error = self.state.error.or(saved.err().map(|error| Failure::of(&error)));
        self.state
    }

    fn drive_with_clock(&mut self) -> Result<()> {
        let clock = Clock { since: Instant::now(), earlier_ms: self.state.elapsed_ms };
        self.clock = Some(clock);
        let folder = Folder::of(self.gate, &self.state.bead);
        let (running, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                    folder.tick(clock.read());
                }
            });
            let _running = running;
            self.drive()
        })
    }

    fn drive(&mut self) -> Result<()> {
        run::check_interrupt()?;
        self.require_worktree()?;
        self.take_stock()?;
        self.sync();
        while self.state.status == Status::Running {
            self.save()?;
            run::check_interrupt()?;
            match decide::next(&self.state) {
                Next::Work { wait_ms } => self.work(wait_ms)?,
                Next::Settle => {
                    self.settle()?;
                    self.sync();
                }
                Next::Assess => self.state.findings = Some(self.assess(self.state.iteration)?),
                Next::Complete(signal) => self.complete(signal)?,
                Next::Stop(status, reason) => {
                    (self.state.status, self.state.reason) = (status, reason);
                }
            }
        }
        Ok(())
    }

    /// Says what changed while no loop was watching, and keeps it from counting as progress.
    fn take_stock(&mut self) -> Result<()> {
        let (repo, state) = (&self.gate.repo, &self.state);
        if state.iteration > 0 || state.turn.is_some() {
            let done = count(state.iteration as usize, "iteration");
            let of = state.limits.max_iterations;
            self.note(&format!("resuming after {done} of {of}"));
        }
        if state.turn.as_ref().is_some_and(|turn| turn.reply.is_none()) {
            self.free_index()?;
        }
        let tip = self.tip()?;
        if let Some(seen) = state.tip.as_ref().filter(|seen| **seen != tip) {
            let (was, now) = (seen.short(), tip.short());
            self.warn(&format!(
                "{} has changed since the last step: {was} is now {now}",
                state.branch
            ));
            if repo.has_commit(seen) {
                for commit in repo.subjects_between(seen, &tip, 20)? {
                    self.note(&format!("new commit {commit}"));
                }
                self.note(&format!("changed files: {}", text::some_of(&repo.changed(seen, &tip)?)));
            }
        }
        let edits = Worktree::at(&state.worktree).edits()?;
        if !edits.is_empty() {
            self.note(&format!("keeping uncommitted changes: {}", text::some_of(&edits)));
        }
        // In the middle of an iteration they are the agent's, and go into its commit.
        if self.state.turn.is_none() {
            self.checkpoint()?;
            let tip = Some(self.tip()?);
            if tip != self.state.tip {
                (self.state.findings, self.state.streaks.unchanged) = (None, 0);
            }
            if self.state.iteration == 0 {
                self.state.first_commit.clone_from(&tip);
            }
        }
        self.state.tip = Some(self.tip()?);
        Ok(())
    }

    fn sync(&mut self) {
        if let Some(mirror) = &mut self.mirror {
            let source = (self.gate, &self.folder, &self.terms);
            mirror.sync(source, &mut self.state, self.audience.observer);
        }
    }
}
