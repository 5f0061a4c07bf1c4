//! What use cases tell the user while they work. They emit events; `render` prints them.

use std::path::Path;

use crate::gate::verdict::{CriterionResult, Verdict};

#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// A tree is about to be judged by `count` criteria.
    Started {
        beads: &'a [String],
        worktree: &'a Path,
        count: usize,
    },
    /// A command is running, until `Stopped` with the same name.
    Running(&'a str),
    Output {
        name: &'a str,
        chunk: &'a [u8],
    },
    Stopped(&'a str),
    Judged(&'a CriterionResult),
    Finished(&'a Verdict),
    Note(&'a str),
    Warning(&'a str),
}

pub trait Observer: Sync {
    fn on(&self, event: Event<'_>);

    fn note(&self, message: &str) {
        self.on(Event::Note(message));
    }

    fn warn(&self, message: &str) {
        self.on(Event::Warning(message));
    }
}

/// Passes on progress and diagnostics but not verdicts, for runs that are only a means to an end.
pub struct ProgressOnly<'a>(pub &'a dyn Observer);

impl Observer for ProgressOnly<'_> {
    fn on(&self, event: Event<'_>) {
        if !matches!(event, Event::Started { .. } | Event::Judged(_) | Event::Finished(_)) {
            self.0.on(event);
        }
    }
}

/// Emits a finished verdict as if it were being reached now.
pub fn replay(verdict: &Verdict, observer: &dyn Observer) {
    observer.on(Event::Started {
        beads: &verdict.beads,
        worktree: Path::new(&verdict.worktree),
        count: verdict.criteria.len(),
    });
    for result in &verdict.criteria {
        observer.on(Event::Judged(result));
    }
    observer.on(Event::Finished(verdict));
}
