//! What a loop prints: a summary of each iteration and of its end, and its status.

mod ending;
mod iteration;
mod lines;
mod status;
mod table;
mod talk;

use schemars::JsonSchema;
use serde::Serialize;

pub use ending::{ending, progress};
pub use iteration::iteration;
pub use lines::{ended, iterated};
pub use status::{redraw, status};
pub use table::LiveTable;
pub use talk::{LogBody, LogPrinter, told};

use super::screen::Screen;
use super::{BAD, GOOD, paint, single_line};
use crate::loops::state::State;
use crate::loops::state::ending::{Delivery, Ending};
use crate::loops::{NotStarted, Obstacle, Ran};
use crate::overview::loop_view::LoopView;
use crate::overview::summary::Summary;
use crate::text::quote;

/// The document of `loop start`, `resume`, `cancel` and `status`.
#[derive(Serialize, JsonSchema)]
pub struct LoopsBody {
    pub loops: Vec<LoopView>,
    /// The beads of a run whose turn never came.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_started: Vec<NotStarted>,
}

#[derive(Serialize, JsonSchema)]
pub struct TemplateBody {
    pub template: &'static str,
}

/// The last lines of a run: with `--merge`, one for each bead, as `merge` prints them.
/// `resume` is the command that goes on with a run of `--all`.
pub fn closing(ran: &Ran, all: bool, resume: Option<&str>) -> String {
    let Ran { states, not_started, merge, broken, .. } = ran;
    if states.is_empty() && not_started.is_empty() && broken.is_empty() {
        return "[loop] No bead is planned or open.\n".to_owned();
    }
    let causes = not_started.iter().filter(|bead| bead.reason != Obstacle::Interrupted);
    let mut notes: Vec<String> =
        causes.map(|bead| format!("[loop] {}.\n", single_line(&bead.message))).collect();
    for (bead, cause) in broken {
        notes.push(format!(
            "[loop] {bead} has landed, but the target now fails {}.\n",
            single_line(cause)
        ));
    }
    if all && !(not_started.is_empty() && states.iter().all(State::is_over)) {
        notes.extend(states.iter().filter_map(awaited));
        notes.extend(resume.map(|command| format!("[loop] To go on, run `{command}`.\n")));
    }
    let passed_over = not_started.iter().map(|NotStarted { bead, reason, .. }| match merge {
        true => format!("{} {bead} {reason}\n", paint(BAD, "NOT_LANDED:")),
        false => format!("[loop] {bead}: {reason}\n"),
    });
    let changed = states.iter().filter_map(|state| match state.delivery() {
        Some(Delivery::Landed { spec_changed, .. }) if !spec_changed.is_empty() => {
            Some(format!("SPEC_CHANGED: {} {}\n", state.bead, spec_changed.join(", ")))
        }
        _ => state.progress.spec_changed.then(|| format!("SPEC_CHANGED: {}\n", state.bead)),
    });
    let line = |state: &State| {
        let bead = &state.bead;
        let ending = state.status(false);
        let refused = |why: &str| format!("{} {bead} {why}\n", paint(BAD, "NOT_LANDED:"));
        match state.delivery() {
            Some(Delivery::Landed { commit, .. }) => {
                format!("{} {bead} {commit}\n", paint(GOOD, "LANDED:"))
            }
            Some(Delivery::Proposed { pull_request, is_held, .. }) => {
                super::merge::proposed(bead, pull_request, *is_held) + "\n"
            }
            Some(Delivery::Refused { reason, .. }) => refused(&reason.to_string()),
            _ if state.settings.merge => refused(&ending.to_string()),
            _ if all || states.len() + not_started.len() > 1 => {
                format!("[loop] {bead}: {ending}\n")
            }
            _ => String::new(),
        }
    };
    notes.into_iter().chain(changed).chain(states.iter().map(line)).chain(passed_over).collect()
}

/// What a person must do for a blocked loop before it is worth resuming.
fn awaited(state: &State) -> Option<String> {
    let bead = &state.bead;
    let word = quote(&state.bead);
    match state.ending {
        Some(Ending::Asked { .. }) => Some(format!(
            "[loop] {bead} is blocked; first answer it with `git ralph loop tell {word} TEXT`.\n"
        )),
        Some(Ending::Held { .. }) => {
            Some(format!("[loop] {bead} is held; decide on it with `git ralph review`.\n"))
        }
        _ => None,
    }
}

/// In place of `closing` after the live table: the summary, and what kept beads from starting.
pub fn closing_screen(ran: &Ran, summary: &Summary) -> String {
    let errors = ran.not_started.iter().filter(|bead| bead.reason == Obstacle::Error);
    let over_budget = ran.not_started.iter().find(|bead| bead.reason == Obstacle::MaxCostReached);
    let note = |it: &NotStarted| format!("[loop] {}.\n", single_line(&it.message));
    let notes = errors.chain(over_budget).map(note).collect::<Vec<_>>().concat();
    let mut screen = Screen::current();
    screen.rows = screen.rows.saturating_sub(screen.height_of(&notes));
    notes + &super::summary::screen(summary, screen, false)
}
