//! What `review`, `approve` and `undo` print. Pure.

use super::{CAUTION, GOOD, STRONG, indented, paint, single_line};
use crate::agent::answers::Finding;
use crate::gate::bead::left_out;
use crate::gate::land::undo::{UndoReport, Undone};
use crate::loops::state::review::Answer;
use crate::model::{Cause, Hold};
use crate::overview::held::Dossier;
use crate::text::{self, quote, wrap};

/// Indented, and broken between words.
fn prose(text: &str, columns: usize) -> String {
    let text = text::plain(text.trim().as_bytes());
    let lines =
        text.lines().flat_map(|line| match wrap(line.split(' '), columns.saturating_sub(2)) {
            parts if parts.is_empty() => vec![String::new()],
            parts => parts,
        });
    lines.map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect()
}

fn section(title: &str, body: &str) -> String {
    if body.trim().is_empty() {
        String::new()
    } else {
        format!("{}\n{body}\n", paint(STRONG, title))
    }
}

pub fn holds(holds: &[Hold], columns: usize) -> String {
    let describe = |hold: &Hold| {
        let has_details = matches!(
            hold.cause,
            Cause::TestsSilenced | Cause::TestsRewritten | Cause::ChecksChanged
        );
        let detail = if has_details { indented(&hold.detail, 4) } else { String::new() };
        prose(&format!("{}: {}", hold.name, hold.why), columns) + &detail
    };
    holds.iter().map(describe).collect()
}

fn answer(Answer { check, finding, words }: &Answer, columns: usize) -> String {
    let (style, word) = match finding {
        Some(Finding::Met) => (GOOD, "MET"),
        Some(Finding::Unmet) => (CAUTION, "UNMET"),
        Some(Finding::Unsure) => (CAUTION, "UNSURE"),
        None => (CAUTION, "NO ANSWER"),
    };
    let said =
        if words.is_empty() { String::new() } else { indented(&prose(words, columns - 2), 2) };
    prose(&format!("{word}: {check}"), columns).replacen(word, &paint(style, word), 1) + &said
}

/// The line that names a bead: `place` is such as "1 of 3".
pub fn heading(dossier: &Dossier, place: &str) -> String {
    let title = dossier.title.as_ref().map(|title| format!(": {}", single_line(title)));
    format!(
        "{} ({place})\n",
        paint(STRONG, format!("{}{}", dossier.bead, title.unwrap_or_default()))
    )
}

pub fn dossier(dossier: &Dossier, place: &str, columns: usize) -> String {
    let title = dossier.title.as_deref().unwrap_or_default();
    let task = dossier.task.trim().strip_prefix(&format!("# {title}\n")).unwrap_or(&dossier.task);
    let why = if dossier.holds.is_empty() {
        "  Nothing holds it.\n".to_owned()
    } else {
        holds(&dossier.holds, columns)
    };
    let reviewer: String = dossier.reviewer.iter().map(|one| answer(one, columns)).collect();
    let agent = dossier.explanation.as_ref().or(dossier.summary.as_ref());
    [
        heading(dossier, place) + "\n",
        section("Why it is held", &why),
        section("The reviewer said", &reviewer),
        section("The agent said", &prose(agent.map_or("", String::as_str), columns)),
        section("Left out of its commits", &prose(&left_out::in_words(&dossier.left_out), columns)),
        section("Task", &prose(task, columns)),
        section("Diff", &dossier.diff),
    ]
    .concat()
}

pub fn undone(report: &UndoReport) -> String {
    let line = |Undone { bead, replanned, revert, kept }: &Undone| {
        let mut said = match (replanned, revert) {
            (true, _) => format!("{bead} built on that, and is planned again"),
            (false, Some(commit)) => format!("Undid {bead} by the revert {}", commit.short()),
            (false, None) => format!("Undid {bead}"),
        };
        said.extend(kept.iter().map(|name| format!("; its tip is kept as {name}")));
        said + ".\n"
    };
    let first = report.beads.first().map(|first| quote(&first.bead)).unwrap_or_default();
    let again = format!("To have it done anew: git ralph loop tell {first} TEXT\n");
    report.beads.iter().map(line).chain([again]).collect()
}
