//! On a terminal, several loops as one table that is redrawn in place.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anstyle::Style;

use crate::model::{BeadId, Event, EventKind, LoopProgress, LoopStage};
use crate::render::progress::{self, LiveText};
use crate::render::screen::{self, Cell, Screen, short_status};
use crate::render::{CAUTION, GOOD, STRONG};
use crate::spec::millis;
use crate::text;
use crate::text::dollars;

pub struct LiveTable {
    rows: Arc<Mutex<Rows>>,
    _drawn: LiveText,
}

#[derive(Default)]
struct Rows {
    all: Vec<Row>,
    by_bead: HashMap<BeadId, usize>,
}

struct Row {
    bead: BeadId,
    progress: LoopProgress,
    /// When `progress` came.
    updated: Instant,
    /// The last line that its agent or a criterion printed.
    output: String,
}

fn lock(rows: &Mutex<Rows>) -> MutexGuard<'_, Rows> {
    rows.lock().unwrap_or_else(PoisonError::into_inner)
}

impl LiveTable {
    /// `None` unless the terminal can show it.
    pub fn start() -> Option<Self> {
        let rows = Arc::<Mutex<Rows>>::default();
        let shared = Arc::clone(&rows);
        let drawn = LiveText::start(move || draw(&lock(&shared).all, Screen::current()))?;
        Some(Self { rows, _drawn: drawn })
    }

    /// Takes in an event, or gives it back if it must be printed above the table.
    pub fn absorb(&self, event: Event) -> Option<Event> {
        let Rows { all, by_bead } = &mut *lock(&self.rows);
        let output = match (&event.kind, event.beads.as_slice()) {
            (EventKind::Warning { .. }, _) => return Some(event),
            (EventKind::LoopChanged { progress }, [bead]) => {
                let progress = (**progress).clone();
                let updated = Instant::now();
                let row = Row { bead: bead.clone(), progress, updated, output: String::new() };
                let at = *by_bead.entry(bead.clone()).or_insert(all.len());
                all.splice(at..all.len().min(at + 1), [row]);
                return None;
            }
            (EventKind::Running, _) if event.run.is_some() => event.step.map(|step| step.label)?,
            (EventKind::Output { chunk }, _) => progress::last_line(chunk)?,
            _ => return None,
        };
        for at in event.beads.iter().filter_map(|bead| by_bead.get(bead)) {
            all[*at].output.clone_from(&output);
        }
        None
    }
}

fn draw(all: &[Row], screen: Screen) -> String {
    if all.is_empty() {
        return String::new();
    }
    // The header, the totals, and the command that the user typed.
    let room = screen.rows.saturating_sub(3);
    let mut shown: Vec<usize> = (0..all.len()).collect();
    shown.sort_by_key(|at| all[*at].progress.stage);
    shown.truncate(room);
    shown.sort_unstable();
    let header = ["BEAD", "STATUS     ", "ITER", "PASS", "  TIME", "COST", ""];
    let header = header.map(|title| (STRONG, title.to_owned()));
    let rows: Vec<_> =
        [header].into_iter().chain(shown.iter().map(|at| cells(&all[*at]))).collect();
    // A line that reaches the last column makes some terminals wrap.
    let columns = screen.columns.saturating_sub(1);
    let mut lines = screen::table(&rows, 2, columns / 4, columns);
    lines.push(screen::clip(&totals(all, all.len() - shown.len()), columns));
    lines.join("\n")
}

fn cells(Row { bead, progress, updated, output }: &Row) -> [Cell; 7] {
    let plain = |text: String| (Style::new(), text);
    let or_dash = |text: Option<String>| plain(text.unwrap_or_else(|| "-".into()));
    let (style, is_running) = match progress.stage {
        LoopStage::Running => (STRONG, true),
        LoopStage::Stopped => (CAUTION, false),
        LoopStage::Queued => (Style::new(), false),
        LoopStage::Done => (GOOD, false),
    };
    let elapsed = progress.elapsed_ms + if is_running { millis(updated.elapsed()) } else { 0 };
    let has_begun = progress.iteration > 0;
    let says_output = is_running && progress.reason.is_empty();
    [
        plain(bead.to_string()),
        (style, short_status(&progress.status)),
        or_dash(has_begun.then(|| format!("{}/{}", progress.iteration, progress.max_iterations))),
        or_dash(progress.criteria.map(|(passed, total)| format!("{passed}/{total}"))),
        or_dash((has_begun || is_running).then(|| screen::whole_seconds(elapsed))),
        or_dash(progress.cost_usd.map(dollars)),
        plain(text::one_line(&text::cut(if says_output { output } else { &progress.reason }, 400))),
    ]
}

fn totals(all: &[Row], hidden: usize) -> String {
    let stages = [
        (LoopStage::Running, "running"),
        (LoopStage::Queued, "to come"),
        (LoopStage::Done, "done"),
        (LoopStage::Stopped, "stopped"),
    ];
    let counts = stages
        .map(|(stage, word)| (all.iter().filter(|row| row.progress.stage == stage).count(), word));
    let mut parts: Vec<String> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .collect();
    let cost = all.iter().filter_map(|row| row.progress.cost_usd).reduce(|sum, cost| sum + cost);
    parts.extend(cost.map(dollars));
    let hidden = if hidden > 0 { format!(" ({hidden} not shown)") } else { String::new() };
    parts.join(", ") + &hidden
}
