//! The end of a merge: why each bead stayed out, then one line a bead.

use super::{BAD, GOOD, failure, hint, paint};
use crate::gate::land::outcome::{BeadOutcome, MergeReport, Reason};
use crate::text::quote;

/// For stderr.
pub fn advice(report: &MergeReport) -> String {
    let advice = |outcome: &BeadOutcome| {
        let (bead, target) = (quote(&outcome.bead), quote(&report.target));
        match (&outcome.error, outcome.reason) {
            (Some(error), _) => failure(error),
            (_, Some(Reason::Failed)) => hint(&format!(
                "`git ralph log {bead} --output` shows all that its commands printed"
            )),
            (_, Some(Reason::Clash)) => hint(&format!(
                "in the worktree of {bead}, run `git merge {target}` and fix what fails"
            )),
            (_, Some(Reason::TargetRed)) => {
                hint(&format!("fix {target} first, by a plain commit or by a bead that does"))
            }
            _ => String::new(),
        }
    };
    let mut lines: Vec<String> = report.beads.iter().map(advice).collect();
    lines.dedup();
    lines.concat()
}

pub fn summary(report: &MergeReport) -> String {
    let target = &report.target;
    let mut notes: Vec<String> = report
        .skipped
        .iter()
        .map(|skipped| format!("[merge] Skipped {}: {}.", skipped.bead, skipped.reason))
        .collect();
    if report.beads.is_empty() {
        notes.push(format!("[merge] No bead is ready to land on {target}."));
    }
    for outcome in &report.beads {
        let (bead, other) = (&outcome.bead, outcome.other_bead.as_deref().unwrap_or(target));
        notes.extend(match outcome.reason {
            None if outcome.already_landed => {
                Some(format!("[merge] {bead} has already landed on {target}."))
            }
            Some(Reason::Failed) => match report.blocker_of(outcome) {
                Some(red) => {
                    Some(format!("[merge] {bead} is blocked by {red}, which fails below it."))
                }
                None => (report.beads.len() > 1).then(|| format!("[merge] {bead} fails alone.")),
            },
            Some(Reason::Clash) => {
                Some(format!("[merge] {bead} passes alone, but fails with {other}."))
            }
            Some(Reason::Conflict) => Some(format!("[merge] {bead} conflicts with {other}.")),
            Some(Reason::TargetRed) => {
                Some(format!("[merge] {target} itself is red, with or without {bead}."))
            }
            _ => None,
        });
    }
    for outcome in report.beads.iter().filter(|outcome| !outcome.spec_changed.is_empty()) {
        notes.push(format!("SPEC_CHANGED: {} {}", outcome.bead, outcome.spec_changed.join(", ")));
    }
    let lines = report.beads.iter().map(|outcome| match (&outcome.commit, outcome.reason) {
        (Some(commit), None) => format!("{} {} {commit}", paint(GOOD, "LANDED:"), outcome.bead),
        (_, reason) => format!(
            "{} {} {}",
            paint(BAD, "NOT_LANDED:"),
            outcome.bead,
            reason.unwrap_or(Reason::Error)
        ),
    });
    notes.into_iter().chain(lines).fold(String::new(), |all, line| all + &line + "\n")
}
