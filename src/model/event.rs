//! All that happens, as one type. `render` prints events, and the history stores the lasting ones.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::{BeadId, BranchName, RunId};
use super::oid::Oid;
use super::verdict::{CriterionResult, Verdict};
use crate::error::Failure;

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Entry")]
pub struct Event {
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub beads: Vec<BeadId>,
    #[serde(flatten)]
    pub kind: EventKind,
    /// For a verdict or an error: the id that `git ralph log --run` takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub step: Option<StepId>,
}

/// One command of a run.
#[derive(Clone, Serialize, Deserialize)]
pub struct StepId {
    /// From 1 in the order of starting; 0 is `setup`.
    pub number: usize,
    pub label: String,
}

impl StepId {
    pub fn is_setup(&self) -> bool {
        self.number == 0
    }
}

/// Where a loop stands.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LoopProgress {
    pub stage: LoopStage,
    /// A word or two: what it is doing, or how it ended.
    pub status: String,
    /// What it waits for, or why it ended.
    pub reason: String,
    pub iteration: u32,
    pub max_iterations: u32,
    /// How many criteria passed, of how many, once a commit has been judged.
    pub criteria: Option<(usize, usize)>,
    pub elapsed_ms: u64,
    pub cost_usd: Option<f64>,
}

/// In the order of their claim to a row on the screen.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LoopStage {
    Running,
    Stopped,
    #[default]
    Queued,
    Done,
}

/// The first six kinds are stored in the history. The others are only shown.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum EventKind {
    /// The details are in the run's folder, until `clean` removes it.
    Verdict {
        commit: Option<Oid>,
        passed: bool,
        /// It did not pass, but only a judgment is missing.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        held: bool,
        cached: bool,
        failed: Vec<String>,
    },
    /// A run that reached no verdict.
    Error {
        code: String,
        message: String,
    },
    Landing {
        target: BranchName,
        commit: Oid,
        tip: Oid,
        spec_changed: Vec<String>,
    },
    Approval {
        criterion: String,
        tip: Oid,
        by: Option<String>,
    },
    Skip {
        reason: String,
        target: BranchName,
        commit: Oid,
    },
    /// `git ralph undo` took the bead's work back.
    Undo {
        /// Where the target went, if the bead had landed.
        revert: Option<Oid>,
        /// The ref that keeps the tip of its branch.
        kept: Option<String>,
    },

    /// A tree is about to be judged by `count` criteria.
    #[schemars(skip)]
    Started {
        worktree: PathBuf,
        count: usize,
    },
    /// The step's command is running, until `Stopped`.
    #[schemars(skip)]
    Running,
    #[schemars(skip)]
    Output {
        chunk: Vec<u8>,
    },
    #[schemars(skip)]
    Stopped,
    #[schemars(skip)]
    Judged {
        result: Box<CriterionResult>,
    },
    #[schemars(skip)]
    Finished {
        verdict: Box<Verdict>,
    },
    /// The bead could not be judged.
    #[schemars(skip)]
    Unverified {
        failure: Failure,
    },
    /// For `ralph.notify`. The summary is Markdown.
    #[schemars(skip)]
    LoopEnded {
        /// As in `loop status`.
        status: String,
        reason: String,
        /// The command to go on with.
        next: Option<String>,
        summary: String,
        failure: Option<Failure>,
    },
    /// `loop start` or `loop resume` is over.
    #[schemars(skip)]
    RunEnded {
        exit_code: u8,
        landed: Vec<BeadId>,
        /// Those that did not complete, or did not land though they were to.
        unfinished: Vec<BeadId>,
    },
    /// A loop has been queued, has taken a step or has stopped.
    #[schemars(skip)]
    LoopChanged {
        progress: Box<LoopProgress>,
    },
    #[schemars(skip)]
    Note {
        message: String,
    },
    #[schemars(skip)]
    Warning {
        message: String,
    },
}

impl EventKind {
    /// This, happening to these beads now.
    pub fn of(self, beads: &[BeadId]) -> Event {
        Event { time: Timestamp::now(), beads: beads.to_vec(), kind: self, run: None, step: None }
    }
}

pub trait Observer: Sync {
    fn on(&self, event: Event);

    fn note(&self, message: &str) {
        self.on(EventKind::Note { message: message.to_owned() }.of(&[]));
    }

    fn warn(&self, message: &str) {
        self.on(EventKind::Warning { message: message.to_owned() }.of(&[]));
    }

    fn warn_all(&self, messages: &[String]) {
        messages.iter().for_each(|message| self.warn(message));
    }
}

/// Passes on progress and diagnostics but not verdicts, for runs that are only a means to an end.
pub struct ProgressOnly<'a>(pub &'a dyn Observer);

impl Observer for ProgressOnly<'_> {
    fn on(&self, event: Event) {
        use EventKind::{Finished, Judged, Started};
        if !matches!(event.kind, Started { .. } | Judged { .. } | Finished { .. }) {
            self.0.on(event);
        }
    }
}

/// Marks each event with a run and its beads.
#[derive(Clone, Copy)]
pub struct InRun<'a> {
    pub observer: &'a dyn Observer,
    pub run: &'a RunId,
    pub beads: &'a [BeadId],
}

impl InRun<'_> {
    pub fn event(&self, kind: EventKind) -> Event {
        Event { run: Some(self.run.clone()), ..kind.of(self.beads) }
    }

    pub fn emit(&self, kind: EventKind) {
        self.observer.on(self.event(kind));
    }
}

/// Emits a finished verdict as if it were being reached now.
pub fn replay(verdict: &Verdict, observer: &dyn Observer) {
    let events = InRun { observer, run: &verdict.run, beads: &verdict.beads };
    let worktree = verdict.worktree.clone().into();
    let count = verdict.criteria.len();
    events.emit(EventKind::Started { worktree, count });
    for result in &verdict.criteria {
        events.emit(EventKind::Judged { result: Box::new(result.clone()) });
    }
    events.emit(EventKind::Finished { verdict: Box::new(verdict.clone()) });
}
