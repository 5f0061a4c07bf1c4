//! The end of a merge: why each bead stayed out, then one line a bead.

use super::{BAD, GOOD, failure, hint, paint, single_line};
use crate::gate::bead::flakes::Flake;
use crate::gate::land::outcome::{BeadOutcome, MergeReport, Reason};
use crate::text::{quote, some_of};

/// For stderr.
pub fn advice(report: &MergeReport) -> String {
    let advice = |outcome: &BeadOutcome| {
        let (bead, target) = (quote(&outcome.bead), quote(&report.target));
        match (&outcome.error, outcome.reason) {
            (Some(error), _) => failure(error),
            (_, Some(Reason::Failed)) => hint(&format!(
                "`git ralph log {} --output` shows all that its commands printed",
                outcome.other_bead.as_deref().map_or(bead, quote)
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
        let (bead, other) = match outcome.other_beads.is_empty() {
            true => (&outcome.bead, target.to_string()),
            false => (&outcome.bead, some_of(&outcome.other_beads)),
        };
        notes.extend(match outcome.reason {
            None if outcome.already_landed => {
                Some(format!("[merge] {bead} has already landed on {target}."))
            }
            Some(Reason::Failed) if outcome.other_bead.is_some() => Some(format!(
                "[merge] {bead} is blocked by {other}, which it is stacked on and which fails."
            )),
            Some(Reason::Failed) if report.beads.len() > 1 => {
                Some(format!("[merge] {bead} fails alone."))
            }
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
    if !report.flaky.is_empty() {
        let tests = some_of(&report.flaky.iter().map(Flake::label).collect::<Vec<_>>());
        notes.push(format!(
            "[merge] Flaky, having failed and then passed on one tree: {}.",
            single_line(&tests)
        ));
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
