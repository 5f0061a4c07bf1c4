//! One loop at work. The driver asks `decide` for the next step, takes it, notes what happened, and
//! saves. Nothing else changes a running loop's state, so a kill can only repeat a step.

mod begin;
mod finish;
mod iteration;
mod work;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::integrations::Mirrors;
use super::narrator::Narrator;
use super::state::decide::{self, Next};
use super::state::ending::Ending;
use super::state::folder::Folder;
use super::state::inputs::FrozenInputs;
use super::state::{self, State, log, row};
use super::steps::assess::Judge;
use super::steps::context::LoopContext;
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::model::{EventKind, Observer};
use crate::run;
use crate::spec::millis;
use crate::store::Lock;

pub struct Loop<'a> {
    cx: LoopContext<'a>,
    state: State,
    narrator: &'a dyn Narrator,
    judge: Judge,
    mirrors: Mirrors,
    clock: Clock,
}

/// The time that a loop has run, over all resumptions.
#[derive(Clone, Copy)]
struct Clock {
    earlier_ms: u64,
    /// `None` while it waits for a free job.
    began: Option<Instant>,
}

impl Clock {
    fn elapsed_ms(self) -> u64 {
        self.earlier_ms.saturating_add(self.began.map_or(0, |began| millis(began.elapsed())))
    }
}

impl<'a> Loop<'a> {
    pub fn new(
        gate: &'a Gate,
        observer: &'a dyn Observer,
        narrator: &'a dyn Narrator,
        lock: Lock,
        inputs: FrozenInputs,
        state: State,
    ) -> Self {
        Self {
            mirrors: Mirrors::new(&inputs),
            cx: LoopContext::new(gate, observer, lock, inputs, &state),
            clock: Clock { earlier_ms: state.progress.elapsed_ms, began: None },
            judge: Judge::default(),
            state,
            narrator,
        }
    }

    pub fn save(&mut self) -> Result<()> {
        self.state.progress.elapsed_ms = self.clock.elapsed_ms();
        self.state.progress.last_updated = state::now();
        let changed = EventKind::LoopChanged { progress: Box::new(row::of(&self.state)) };
        self.cx.observer.on(changed.of(std::slice::from_ref(&self.cx.bead)));
        self.cx.folder.save(&self.state)
    }

    /// Runs until the loop has an ending. An error is one too, and the loop can be resumed from it.
    pub fn run(mut self) -> State {
        self.state.progress.queued = false;
        if self.state.ending.is_none() {
            log::begin(&self.cx.folder, &self.state);
            let cancel = self.cx.folder.cancel_file();
            let timeout = Duration::from_millis(self.cx.settings.limits.agent_timeout_ms);
            let drive = || run::with_patience(timeout, || self.drive_with_clock());
            let ending = match run::stoppable_by(&cancel, drive) {
                Ok(ending) => ending,
                Err(error) => match Failure::of(&error) {
                    Failure { code: Code::Interrupted, .. } if cancel.exists() => {
                        Ending::cancelled()
                    }
                    failure => Ending::Error { failure },
                },
            };
            self.cx.log(&format!("{}: {}", ending.status(), ending.reason()));
            self.state.ending = Some(ending);
            self.state.progress.waits_until = None;
            self.sum_up();
        }
        let narrator = self.narrator;
        let state = self.close();
        narrator.ended(&state);
        state
    }

    /// Saves, tells the integrations of the end, and frees the bead.
    pub fn close(mut self) -> State {
        // Saved as behind first, since a kill may keep the news from getting there.
        self.state.outside.behind = self.mirrors.has_any();
        let saved = self.save().and_then(|()| {
            if run::check_interrupt().is_ok() {
                self.state.outside = self.mirrors.tell(&self.cx, &self.state, self.narrator);
            }
            self.save()
        });
        match saved.map_err(|error| Failure::of(&error)) {
            Ok(()) => {}
            Err(failure) if self.state.saw_landing() => self.cx.warn(&failure.message),
            Err(_) if self.state.failure().is_some() => {}
            Err(failure) => self.state.ending = Some(Ending::Error { failure }),
        }
        self.state
    }

    /// Drives the loop while a second thread records the time spent, once a second.
    fn drive_with_clock(&mut self) -> Result<Ending> {
        self.clock.began = Some(Instant::now());
        let clock = self.clock;
        let folder = Folder::of(self.cx.gate, &self.cx.bead);
        let (running, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                    folder.tick(clock.elapsed_ms());
                }
            });
            let _running = running;
            self.drive()
        })
    }

    fn drive(&mut self) -> Result<Ending> {
        run::check_interrupt()?;
        if let Some(ending) = self.begin()? {
            return Ok(ending);
        }
        self.state.outside = self.mirrors.tell(&self.cx, &self.state, self.narrator);
        loop {
            self.state.progress.news.told = self.cx.folder.guidance()?.notes.len();
            self.save()?;
            run::check_interrupt()?;
            let ending = match decide::next(&self.state) {
                Next::Work { wait_ms } => self.work(wait_ms)?,
                Next::Settle => {
                    self.settle()?;
                    self.state.outside = self.mirrors.tell(&self.cx, &self.state, self.narrator);
                    None
                }
                Next::Assess => {
                    let findings = self.assess(self.state.progress.iteration)?;
                    self.state.progress.findings = Some(findings);
                    None
                }
                Next::Review { wait_ms } => self.review(wait_ms)?,
                Next::Stop(ending @ Ending::Held { .. }) => self.hold(ending)?,
                Next::Complete(signal) => self.complete(signal)?,
                Next::Stop(ending) => Some(ending),
            };
            if let Some(ending) = ending {
                return Ok(ending);
            }
        }
    }
}
