//! What `spec import --all` did with each task.

use super::{CAUTION, GOOD, STRONG, hint, indented, paint};
use crate::backlog::plan::{Action, Entry};
use crate::setup::import::ImportReport;
use crate::text::{self, some_of};

/// With the way to go on.
pub fn report(report: &ImportReport) -> String {
    let is_stored = report.beads.iter().any(|entry| entry.spec.is_some()) && !report.dry_run;
    match is_stored && report.without_criteria() == 0 {
        true => {
            plan(report) + &hint("`git ralph status` shows them, and `git ralph run` works on them")
        }
        false => plan(report),
    }
}

pub fn plan(report: &ImportReport) -> String {
    let source = super::single_line(&report.source);
    if report.beads.is_empty() {
        return format!("There is no unfinished task in {source}.\n");
    }
    let stored = report.beads.iter().filter(|entry| entry.spec.is_some()).count();
    let mut text: String = report.beads.iter().map(entry).collect();
    text += &format!(
        "{} {stored} of {} from {source}.\n",
        if report.dry_run { "Would import" } else { "Imported" },
        text::count(report.beads.len(), "unfinished task"),
    );
    if report.without_criteria() > 0 {
        text += &hint(&format!(
            "nothing says how to verify {}; run this again with `--criterion COMMAND`, as in `--criterion 'npm test'`",
            text::count(report.without_criteria(), "task")
        ));
    }
    text
}

fn entry(entry: &Entry) -> String {
    let (style, action) = match entry.action {
        Action::New => (GOOD, "new"),
        Action::Updated => (GOOD, "updated"),
        Action::Unchanged => (STRONG, "unchanged"),
        Action::Kept => (CAUTION, "kept"),
        Action::LeftOut => (CAUTION, "left out"),
    };
    let action = paint(style, format!("{action:9}"));
    let mut text = format!("{action} {}  {}", entry.bead, entry.title).trim_end().to_owned() + "\n";
    let mut details = Vec::from_iter(entry.reason.clone());
    if entry.spec.is_some() {
        if !entry.depends_on.is_empty() {
            details.push(format!("after {}", some_of(&entry.depends_on)));
        }
        details.extend(entry.own_commands.iter().map(|command| format!("runs {command}")));
    }
    text.extend(details.iter().map(|detail| indented(detail, 12)));
    text
}
