//! The words that both forms of the summary use.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;

use crate::gate::bead::left_out;
use crate::overview::summary::{Line, Mark, Summary};
use crate::render::screen::{short_status, whole_seconds};
use crate::text::count;
use crate::text::dollars;

pub fn since(summary: &Summary) -> String {
    summary.since.to_zoned_datetime(TimeZone::system()).strftime("%F %H:%M").to_string()
}

/// From the outcome to the marks.
pub fn cells(line: &Line) -> [String; 7] {
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
    let marks: Vec<String> = line.marks.iter().map(ToString::to_string).collect();
    [
        short_status(&line.outcome.to_string()),
        or_dash(line.iterations.map(|n| n.to_string())),
        or_dash(line.elapsed_ms.map(whole_seconds)),
        or_dash(line.cost_usd.map(dollars)),
        or_dash(line.lines_changed.map(|n| n.to_string())),
        or_dash(line.tests_added.map(|n| format!("+{n}"))),
        marks.join(" "),
    ]
}

/// A short sentence on each mark that these lines have.
pub fn legend<'a>(lines: impl Iterator<Item = &'a Line>) -> Vec<String> {
    let explain = |mark: Mark| {
        let meaning = match mark {
            Mark::Rewritten => "it changed what old tests expect",
            Mark::Unproven => "no criterion shows that it did its task",
            Mark::Suppresses => "it adds a lint or type suppression",
            Mark::Flaky => "it passed on another try",
            Mark::Unverified => "it has no required criterion",
            Mark::SpecChanged => "its spec was edited midway",
        };
        format!("{mark}: {meaning}.")
    };
    let marks: BTreeSet<Mark> = lines.flat_map(|line| line.marks.iter().copied()).collect();
    marks.into_iter().map(explain).collect()
}

/// A sentence on each bead that has files which were not committed.
pub fn left_out(summary: &Summary) -> Vec<String> {
    let lines = summary.beads.iter().filter(|line| !line.left_out.is_empty());
    lines
        .map(|line| format!("Left out of {}: {}", line.bead, left_out::in_words(&line.left_out)))
        .collect()
}

/// `38 landed, 2 blocked`, the commonest first.
pub fn outcomes<'a>(lines: impl Iterator<Item = &'a Line>) -> Vec<String> {
    let mut counts: Vec<(String, usize)> = Vec::new();
    for outcome in lines.map(|line| short_status(&line.outcome.to_string())) {
        match counts.iter_mut().find(|(known, _)| *known == outcome) {
            Some((_, count)) => *count += 1,
            None => counts.push((outcome, 1)),
        }
    }
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect()
}

pub fn totals(summary: &Summary) -> Vec<String> {
    let totals = &summary.totals;
    let mut parts = vec![format!("{} of {} landed", totals.landed, count(totals.beads, "bead"))];
    if totals.iterations > 0 {
        parts.extend([
            count(totals.iterations as usize, "iteration"),
            whole_seconds(totals.elapsed_ms),
        ]);
    }
    parts.extend(totals.cost_usd.map(dollars));
    parts.push(count(totals.lines_changed.try_into().unwrap_or(usize::MAX), "line"));
    parts.extend(totals.tests_added.map(|added| format!("+{}", count(added, "test"))));
    if summary.tests_skipped > 0 {
        parts
            .push(format!("and the suite skips {}", count(summary.tests_skipped as usize, "test")));
    }
    parts
}
