//! Printing events as they happen.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::loops::LiveTable;
use super::progress::LiveLine;
use super::{CAUTION, err, failure, indented, out, paint, single_line, verdict};
use crate::error::{Code, Failure};
use crate::model::{Event, EventKind, Observer};

/// A line without an end is streamed in pieces of this size.
const LONGEST_LINE: usize = 64 * 1024;

/// Where the text of a verdict goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdicts {
    Stdout,
    /// In a hook, whose stdout is git's.
    Stderr,
    /// A document is printed at the end instead.
    Hidden,
}

pub struct Reporter {
    verdicts: Verdicts,
    verbose: bool,
    state: Mutex<State>,
}

/// A run or else a loop's bead, and the number of a step in it.
type StepKey = (String, usize);

#[derive(Default)]
struct State {
    has_run_commands: bool,
    /// Whether to say whose each loop summary is.
    names_loops: bool,
    /// While it is shown, it stands in for all but warnings and errors.
    table: Option<LiveTable>,
    live: HashMap<StepKey, LiveLine>,
    /// With `--verbose`, the unfinished last line of each running command.
    partial: HashMap<StepKey, Vec<u8>>,
    groups: verdict::Groups,
}

impl Reporter {
    pub fn new(verdicts: Verdicts, verbose: bool) -> Self {
        Self { verdicts, verbose, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_run_commands(&self) -> bool {
        self.state().has_run_commands
    }

    pub fn name_the_loops(&self, wanted: bool) {
        self.state().names_loops = wanted;
    }

    pub fn is_verbose(&self) -> bool {
        self.verbose
    }

    /// Shows the loops as a table while `work` runs, if the terminal and the options allow it. The
    /// flag says whether they did.
    pub fn with_table<T>(&self, work: impl FnOnce() -> T) -> (T, bool) {
        let is_wanted =
            self.state().names_loops && self.verdicts == Verdicts::Stdout && !self.verbose;
        self.state().table = is_wanted.then(LiveTable::start).flatten();
        let result = work();
        let table = self.state().table.take();
        (result, table.is_some())
    }

    /// Prints a loop's report, unless the table stands in for it. Of several loops, only `--verbose` shows
    /// more than the `line`.
    pub fn print_loop(&self, bead: &str, report: &str, line: &str) {
        let state = self.state();
        let text = match state.names_loops {
            _ if state.table.is_some() => return,
            true if self.verbose => format!("[loop] {bead}\n{}\n\n", report.trim_end()),
            true => format!("[loop] {bead}: {}\n", single_line(line)),
            false => report.to_owned(),
        };
        if self.verdicts == Verdicts::Stdout { out(&text) } else { err(&text) }
    }

    /// Prints the error that a loop ended with. The table already shows an interrupt.
    pub fn print_loop_error(&self, cause: &Failure) {
        if self.state().table.is_none() || cause.code != Code::Interrupted {
            err(&failure(cause));
        }
    }

    pub fn print_verdict(&self, text: &str) {
        match self.verdicts {
            Verdicts::Stdout => out(text),
            Verdicts::Stderr => err(text),
            Verdicts::Hidden => {}
        }
    }
}

fn stream(name: &str, output: &[u8]) {
    let lines = indented(&String::from_utf8_lossy(output), 1);
    err(&lines.lines().fold(String::new(), |all, line| all + &format!("  {name} |{line}\n")));
}

impl State {
    /// Streams the whole lines of a step's output, and keeps the rest.
    fn stream(&mut self, key: StepKey, label: &str, chunk: &[u8]) {
        let pending = self.partial.entry(key).or_default();
        pending.extend_from_slice(chunk);
        let whole = pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let ready = if pending.len() - whole > LONGEST_LINE { pending.len() } else { whole };
        stream(label, pending.drain(..ready).as_slice());
    }
}

impl Observer for Reporter {
    fn on(&self, event: Event) {
        let state = &mut *self.state();
        state.has_run_commands |= matches!(event.kind, EventKind::Running);
        let event = match &state.table {
            Some(table) => table.absorb(event),
            None => Some(event),
        };
        let Some(Event { beads, kind, run, step, .. }) = event else { return };
        let bead = beads.first().map_or("", |bead| bead);
        let owner = run.as_deref().unwrap_or(bead).to_owned();
        let (key, label) = step.map(|step| ((owner, step.number), step.label)).unwrap_or_default();
        match kind {
            EventKind::Started { worktree, count } => {
                state.groups = verdict::Groups::new(&beads);
                self.print_verdict(&verdict::opening(&beads, &worktree, count));
            }
            EventKind::Judged { result } => {
                self.print_verdict(&(state.groups.heading(&result) + &verdict::result(&result)));
            }
            EventKind::Finished { verdict } => self.print_verdict(&verdict::closing(&verdict)),
            EventKind::Unverified { failure: cause } => {
                self.print_verdict(&verdict::could_not_verify(bead, &cause));
                err(&failure(&cause));
            }
            EventKind::Running => {
                let line = (!self.verbose).then(|| LiveLine::start(&label)).flatten();
                state.live.extend(line.map(|line| (key, line)));
            }
            EventKind::Output { chunk } if self.verbose => state.stream(key, &label, &chunk),
            EventKind::Output { chunk } => {
                state.live.get(&key).iter().for_each(|line| line.show(&chunk));
            }
            EventKind::Stopped => {
                state.live.remove(&key);
                stream(&label, &state.partial.remove(&key).unwrap_or_default());
            }
            EventKind::Note { message } => err(&format!("[ralph] {}\n", single_line(&message))),
            EventKind::Warning { message } => {
                err(&format!("{} {}\n", paint(CAUTION, "warning:"), single_line(&message)));
            }
            // `git ralph log` shows the events of the history.
            _ => {}
        }
    }
}
