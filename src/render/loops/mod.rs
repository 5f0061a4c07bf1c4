//! What a loop prints: a summary of each iteration and of its end, and its status.

mod status;
mod talk;

use schemars::JsonSchema;
use serde::Serialize;

pub use status::{redraw, status};
pub use talk::{LogBody, LogPrinter, told};

use super::{BAD, GOOD, paint};
use crate::iterate::state::{Landed, State};
use crate::iterate::view::LoopView;

/// The document of `loop start`, `resume`, `cancel` and `status`.
#[derive(Serialize, JsonSchema)]
pub struct LoopsBody {
    pub loops: Vec<LoopView>,
}

#[derive(Serialize, JsonSchema)]
pub struct TemplateBody {
    pub template: &'static str,
}

/// The last lines of a run: with `--merge`, one for each bead, as `merge` prints them.
pub fn closing(states: &[State]) -> String {
    let changed = states.iter().filter_map(|state| {
        let names = state.landing.as_ref().map(|landing| landing.spec_changed.join(", "));
        match names.filter(|names| !names.is_empty()) {
            Some(names) => Some(format!("SPEC_CHANGED: {} {names}\n", state.bead)),
            None => state.spec_changed.then(|| format!("SPEC_CHANGED: {}\n", state.bead)),
        }
    });
    let line = |state: &State| {
        let (bead, ending) = (&state.bead, state.status.seen(false));
        let refused = |why: &str| format!("{} {bead} {why}\n", paint(BAD, "NOT_LANDED:"));
        match &state.landing {
            Some(Landed { commit: Some(commit), .. }) => {
                format!("{} {bead} {commit}\n", paint(GOOD, "LANDED:"))
            }
            Some(Landed { reason, .. }) => refused(reason.as_deref().unwrap_or("error")),
            None if state.merge => refused(&ending.to_string()),
            None if states.len() > 1 => format!("[loop] {bead}: {ending}\n"),
            None => String::new(),
        }
    };
    changed.chain(states.iter().map(line)).collect()
}
