//! The end of a merge: why each bead stayed out, then one line a bead.

use std::collections::HashMap;

use super::{BAD, GOOD, failure, hint, paint, single_line};
use crate::gate::bead::flakes::Flake;
use crate::gate::land::outcome::{BeadOutcome, MergeReport};
use crate::model::{BeadId, Hold, Reason};
use crate::overview::next::{Next, NextStep};
use crate::text::{quote, some_of};

/// For stderr. `next` has the next step of each bead that a criterion kept out.
pub fn advice(report: &MergeReport, next: &HashMap<BeadId, Next>) -> String {
    let target = quote(&report.target);
    let advice = |outcome: &BeadOutcome| {
        if let Some(error) = &outcome.error {
            return failure(error);
        }
        let Some(next) = next.get(&outcome.bead) else { return String::new() };
        let command = next.now();
        hint(&match next.step {
            NextStep::Fix => format!("`{command}` shows all that its commands printed"),
            NextStep::FixTarget => {
                format!("fix {target} first, by a plain commit or by a bead that does")
            }
            NextStep::Resolve => format!("run `{command}`, and fix what fails"),
            _ => format!("go on with `{command}`"),
        })
    };
    let mut lines: Vec<String> = report.beads.iter().map(advice).collect();
    lines.dedup();
    lines.concat()
}

pub fn proposed(bead: &BeadId, link: &str, is_held: bool) -> String {
    format!("{} {bead} {link}{}", paint(GOOD, "PROPOSED:"), if is_held { " held" } else { "" })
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
            None if outcome.already_landed && outcome.pull_request.is_none() => {
                Some(format!("[merge] {bead} has already landed on {target}."))
            }
            Some(Reason::Failed) if !outcome.other_beads.is_empty() => Some(format!(
                "[merge] {bead} is blocked by {other}, which it is stacked on and which fails."
            )),
            Some(Reason::Failed) if report.beads.len() > 1 => {
                Some(format!("[merge] {bead} fails alone."))
            }
            Some(Reason::Held) => Some(match outcome.other_beads.is_empty() {
                true => {
                    let results = outcome.verdict.iter().flat_map(|verdict| &verdict.criteria);
                    let holds: Vec<Hold> = results.filter_map(Hold::of).collect();
                    format!(
                        "[merge] {bead} is held: {}.",
                        single_line(Hold::in_words(&holds).trim_end_matches('.'))
                    )
                }
                false => format!("[merge] {bead} is stacked on {other}, which is held."),
            }),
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
        (Some(_), None) if let Some(link) = &outcome.pull_request => {
            proposed(&outcome.bead, link, outcome.is_held)
        }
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
