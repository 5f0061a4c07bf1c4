//! The table of open beads.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::screen::Cell;
use super::status_notes::notes;
use super::{BAD, CAUTION, GOOD, STRONG, paint, single_line};
use crate::error::Code;
use crate::gate::bead::flakes::SeenFlake;
use crate::overview::next::NextStep;
use crate::overview::open::BeadStatus;
use crate::overview::status::{Row, StatusBody};

const PLAIN: Style = Style::new();
const COLUMNS: usize = 80;
/// An id up to this long always shares its row.
const SHORT_ID: usize = 12;

fn cells(Row { status, progress, next_step }: &Row) -> [Cell; 7] {
    let none = || (PLAIN, "-".to_owned());
    let spec = match (&status.spec_error, status.criteria) {
        (Some(error), _) => {
            (BAD, if error.code == Code::SpecNotFound { "missing" } else { "broken" }.into())
        }
        (None, count) => count.map_or_else(none, |count| (PLAIN, count.to_string())),
    };
    let verdict = status.last_verdict.as_ref().map_or_else(none, |verdict| {
        if !status.holds.is_empty() || status.is_approved {
            return (CAUTION, if status.is_approved { "approved" } else { "held" }.into());
        }
        let (style, word) = if verdict.passed { (GOOD, "passed") } else { (BAD, "failed") };
        if verdict.current { (style, word.into()) } else { (CAUTION, format!("{word}, stale")) }
    });
    let progress = progress.as_ref().map_or_else(none, |progress| {
        let state = match progress.status.as_str() {
            "max_iterations_reached" | "max_time_reached" | "max_cost_reached" => "limit",
            other => other,
        };
        (PLAIN, format!("{}/{} {state}", progress.iteration, progress.max_iterations))
    });
    let next = match next_step {
        NextStep::Merge => "merge",
        NextStep::Verify => "verify",
        NextStep::FixSpec => "fix spec",
        NextStep::AddSpec => "add spec",
        NextStep::Resolve => "resolve",
        NextStep::Fix => "fix",
        NextStep::FixTarget => "fix target",
        NextStep::Restore => "restore",
        NextStep::Resume => "resume",
        NextStep::Review => "review",
        NextStep::PullRequest => "pull request",
        NextStep::Wait => "wait",
        NextStep::Work => "work",
        NextStep::Waiting => "waiting",
    };
    let conflict = if status.conflicts.is_empty() { none() } else { (BAD, "yes".into()) };
    [
        (PLAIN, single_line(&status.bead)),
        spec,
        (PLAIN, status.ahead.to_string()),
        verdict,
        conflict,
        progress,
        (PLAIN, next.into()),
    ]
}

fn flaky(seen: &[SeenFlake]) -> String {
    let names: Vec<String> =
        seen.iter().map(|seen| format!("{} ({}x)", seen.flake.label(), seen.times)).collect();
    match names.is_empty() {
        true => String::new(),
        false => format!(
            "{} {}\n",
            paint(CAUTION, "Seen to flake:"),
            single_line(&crate::text::some_of(&names))
        ),
    }
}

pub fn table(body: &StatusBody) -> String {
    let next = format!("{} {}\n", paint(STRONG, "Next:"), single_line(&body.next));
    let open: Vec<&BeadStatus> = body.beads.iter().map(|row| &row.status).collect();
    let notes = notes(&open, &body.planned, &body.taken_back) + &flaky(&body.flaky);
    if body.beads.is_empty() {
        return format!("No bead is open against {}.\n{notes}{next}", body.target);
    }
    let header = ["BEAD", "SPEC", "AHEAD", "VERDICT", "CONFLICT", "LOOP", "NEXT"]
        .map(|title| (STRONG, title.to_owned()));
    let rows: Vec<[Cell; 7]> =
        std::iter::once(header).chain(body.beads.iter().map(cells)).collect();
    let widest = |column: usize, fits: usize| {
        let widths = rows.iter().map(|row| row[column].1.width());
        widths.filter(|width| *width <= fits).max().unwrap_or(0) + 2
    };
    let mut widths: [usize; 7] = std::array::from_fn(|column| widest(column, COLUMNS));
    widths[0] = widest(0, COLUMNS.saturating_sub(widths[1..].iter().sum()).max(SHORT_ID));
    widths[6] = 0;
    let line = |row: &[Cell; 7]| {
        let cell = |(column, (style, text)): (usize, &Cell)| match widths[column] {
            // An id that would push its row past the edge gets a line of its own.
            width if column == 0 && text.width() + 2 > width => {
                format!("{text}\n{:width$}", "")
            }
            width => paint(*style, text.clone() + &" ".repeat(width.saturating_sub(text.width()))),
        };
        row.iter().enumerate().map(cell).collect::<String>() + "\n"
    };
    format!("{}\n{notes}{next}", rows.iter().map(line).collect::<String>())
}
