//! The history, and one past run in full.

use super::{BAD, CAUTION, GOOD, STRONG, indented, paint, single_line, verdict};
use crate::model::{BeadId, Event, EventKind};
use crate::overview::log::PastRun;

pub fn entries(entries: &[Event], bead: Option<&BeadId>) -> String {
    if entries.is_empty() {
        let about = bead.map(|bead| format!(" of {}", single_line(bead))).unwrap_or_default();
        return format!("Nothing is recorded{about} yet.\n");
    }
    entries.iter().map(entry).collect()
}

fn entry(entry: &Event) -> String {
    let run = entry.run.as_deref().unwrap_or_default();
    let (style, word, rest) = match &entry.kind {
        EventKind::Verdict { passed: true, .. } => (GOOD, "PASSED", format!("run {run}")),
        EventKind::Verdict { failed, held, .. } => {
            let (style, word) = if *held { (CAUTION, "HELD") } else { (BAD, "FAILED") };
            (style, word, format!("run {run}: {}", crate::text::some_of(failed)))
        }
        EventKind::Error { code, .. } => (BAD, "ERROR", format!("run {run}: {code}")),
        EventKind::Landing { target, commit, spec_changed, .. } => {
            let names = spec_changed.join(", ");
            let label = if names.is_empty() { "" } else { ", SPEC_CHANGED: " };
            (GOOD, "LANDED", format!("on {target} at {}{label}{names}", commit.short()))
        }
        EventKind::Approval { criterion, tip, by } => {
            let by = by.as_ref().map(|name| format!(" by {name}")).unwrap_or_default();
            (STRONG, "APPROVED", format!("{criterion} at {}{by}", tip.short()))
        }
        EventKind::Skip { reason, target, commit } => {
            (CAUTION, "SKIPPED", format!("the gate of {target} at {}: {reason}", commit.short()))
        }
        EventKind::Undo { revert, kept } => {
            let revert = revert.iter().map(|commit| format!("reverted in {}", commit.short()));
            let kept = kept.iter().map(|name| format!("kept as {name}"));
            (CAUTION, "UNDONE", revert.chain(kept).collect::<Vec<_>>().join(", "))
        }
        _ => return String::new(),
    };
    let time = entry.time.to_zoned_datetime(jiff::tz::TimeZone::system());
    let beads =
        if entry.beads.is_empty() { "-".to_owned() } else { crate::text::some_of(&entry.beads) };
    format!(
        "{}  {}  {beads}  {}\n",
        time.strftime("%Y-%m-%d %H:%M"),
        paint(style, format!("{word:8}")),
        single_line(&rest)
    )
}

pub fn run(past: &PastRun) -> String {
    let mut text = format!("Run {}\n", past.run);
    for output in &past.outputs {
        let body = output.text.as_deref().unwrap_or("(removed by `git ralph clean`)");
        text += &format!(
            "\n{}\n{}",
            paint(STRONG, format!("Output of {}:", output.name)),
            indented(body, 4)
        );
    }
    match &past.verdict {
        Some(found) => text + &verdict::closing(found),
        None => text + "\nThis run reached no verdict, or `git ralph clean` has removed it.\n",
    }
}
