//! Specs in brief, and what `sync` did with them.

use super::{CAUTION, STRONG, indented, paint};
use crate::gate::bead::sync::{Incoming, SyncReport};
use crate::spec::Criterion;
use crate::text::{self, quote, some_of};

pub fn listing(opening: &str, list: &[Criterion]) -> String {
    let noun = if list.len() == 1 { "criterion" } else { "criteria" };
    format!("{opening}, with {} {noun}:\n{}", list.len(), criteria(list))
}

pub fn criteria(criteria: &[Criterion]) -> String {
    let describe = |criterion: &Criterion| {
        let what = match (&criterion.command, &criterion.check) {
            (Some(command), _) => command.clone(),
            (None, check) => {
                let who = if criterion.is_for_reviewer() {
                    "the reviewer judges"
                } else {
                    "a person signs off"
                };
                format!("{who}: {}", check.as_deref().unwrap_or(&criterion.name))
            }
        };
        format!("  {} ({}): {}\n", criterion.name, criterion.severity, indented(&what, 4).trim())
    };
    criteria.iter().map(describe).collect()
}

/// The whole text, with every control character made visible: this is what the user consents to.
pub fn incoming(change: &Incoming) -> String {
    let Some(text) = &change.text else {
        return format!("{}\n", paint(STRONG, format!("Removed spec of {}", change.bead)));
    };
    let visible = text::made_visible(text);
    let title =
        format!("{} spec of {}:", if change.is_new { "New" } else { "Changed" }, change.bead);
    format!("{}\n{}", paint(STRONG, title), indented(&visible, 4))
}

pub fn synced(report: &SyncReport) -> String {
    let mut text = String::new();
    for (verb, beads) in [("Adopted from", &report.adopted), ("Published to", &report.published)] {
        if !beads.is_empty() {
            text += &format!("{verb} {}: {}\n", report.remote, some_of(beads));
        }
    }
    for clash in &report.clashes {
        let bead = quote(&clash.bead);
        let remote = quote(&report.remote);
        text += &format!(
            "{} {} changed here and on {}; each side keeps its own. Theirs:\n",
            paint(CAUTION, "CLASH:"),
            clash.bead,
            report.remote
        );
        text += &incoming(clash);
        text += &format!(
            "Settle it with `git ralph sync {remote} --ours {bead}` or `git ralph sync {remote} --theirs {bead}`.\n"
        );
    }
    if text.is_empty() { format!("The specs agree with {}.\n", report.remote) } else { text }
}
