//! Printing events as they happen.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use super::progress::LiveLine;
use super::{CAUTION, err, indented, out, paint, single_line, verdict};
use crate::event::{Event, Observer};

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

#[derive(Default)]
struct State {
    live: HashMap<String, LiveLine>,
    /// With `--verbose`, the unfinished last line of each running command.
    partial: HashMap<String, Vec<u8>>,
    groups: verdict::Groups,
}

impl Reporter {
    pub fn new(verdicts: Verdicts, verbose: bool) -> Self {
        Self { verdicts, verbose, state: Mutex::default() }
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

impl Observer for Reporter {
    fn on(&self, event: Event<'_>) {
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        match event {
            Event::Started { beads, worktree, count } => {
                state.groups = verdict::Groups::new(beads);
                self.print_verdict(&verdict::opening(beads, worktree, count));
            }
            Event::Judged(result) => {
                self.print_verdict(&(state.groups.heading(result) + &verdict::result(result)));
            }
            Event::Finished(finished) => self.print_verdict(&verdict::closing(finished)),
            Event::Running(name) if self.verbose => {
                drop(state.partial.insert(name.to_owned(), Vec::new()));
            }
            Event::Running(name) => {
                state.live.extend(LiveLine::start(name).map(|line| (name.to_owned(), line)));
            }
            Event::Output { name, chunk } => {
                if let Some(line) = state.live.get(name) {
                    line.show(chunk);
                }
                if self.verbose {
                    let pending = state.partial.entry(name.to_owned()).or_default();
                    pending.extend_from_slice(chunk);
                    let whole_lines =
                        pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
                    let ready = if pending.len() - whole_lines > LONGEST_LINE {
                        pending.len()
                    } else {
                        whole_lines
                    };
                    stream(name, pending.drain(..ready).as_slice());
                }
            }
            Event::Stopped(name) => {
                state.live.remove(name);
                if let Some(rest) = state.partial.remove(name) {
                    stream(name, &rest);
                }
            }
            Event::Note(message) => err(&format!("[ralph] {}\n", single_line(message))),
            Event::Warning(message) => {
                err(&format!("{} {}\n", paint(CAUTION, "warning:"), single_line(message)));
            }
        }
    }
}
