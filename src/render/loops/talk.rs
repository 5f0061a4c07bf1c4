//! `loop log` and `loop tell`.

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;

use crate::agent::ActivityKind;
use crate::loops::state::log::Entry;
use crate::model::BeadId;
use crate::overview::loop_view::Told;
use crate::render::{BAD, CAUTION, STRONG, out, paint};
use crate::text;

#[derive(Serialize, JsonSchema)]
pub struct LogBody {
    pub bead: BeadId,
    pub entries: Vec<Entry>,
}

/// Prints entries as they come, under a heading for each iteration.
#[derive(Default)]
pub struct LogPrinter {
    iteration: u32,
    has_printed: bool,
}

impl LogPrinter {
    pub fn print(&mut self, entry: &Entry) {
        let mut text = String::new();
        if entry.iteration > self.iteration {
            self.iteration = entry.iteration;
            text += if self.has_printed { "\n" } else { "" };
            text += &(paint(STRONG, format!("Iteration {}", entry.iteration)) + "\n");
        }
        let style = match entry.activity.kind {
            ActivityKind::Does | ActivityKind::Loop => STRONG,
            ActivityKind::Denied => CAUTION,
            ActivityKind::Error => BAD,
            _ => anstyle::Style::new(),
        };
        let local = entry.time.map(|at| at.to_zoned_datetime(TimeZone::system()));
        let mut time = local.map(|at| at.strftime("%T").to_string());
        for line in text::plain(entry.activity.to_string().as_bytes()).lines() {
            text += &format!("{:8}  {}\n", time.take().unwrap_or_default(), paint(style, line));
        }
        self.has_printed = true;
        out(&text);
    }

    pub fn closing(&self, bead: &BeadId) -> String {
        if self.has_printed {
            String::new()
        } else {
            format!("The agent of {bead} has said nothing yet.\n")
        }
    }
}

pub fn told(told: &Told) -> String {
    let next = match &told.next {
        Some(next) => format!("Next: `{next}`"),
        None => "The agent will see it in its next iteration.".to_owned(),
    };
    format!("Added to every later prompt of {}.\n{next}\n", told.bead)
}
