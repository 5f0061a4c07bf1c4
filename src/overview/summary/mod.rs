//! `git ralph summary`: what needs a person, and what became of each bead.

mod line;
mod model;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::facts::{self, Facts, Silent};
use super::next::{self, NextStep};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::bead::branch;
use crate::loops::pulls::record::PullRequest;
use crate::loops::state::folder::Folder;
use crate::model::{BeadId, BranchName, Observer, Oid};
use crate::text::{self, quote};
use line::Story;
pub use model::{Line, Mark, Need, Outcome, Proposal, Summary, Totals};

/// What switches off a linter, a type checker or a measure of coverage for some lines.
const SUPPRESSIONS: [&str; 17] = [
    "# noqa",
    "# type: ignore",
    "# pyright: ignore",
    "# pylint: disable",
    "# pragma: no cover",
    ": noqa",
    "eslint-disable",
    "biome-ignore",
    "@ts-ignore",
    "@ts-nocheck",
    "@ts-expect-error",
    "istanbul ignore",
    "c8 ignore",
    "[allow(",
    "//nolint",
    "@SuppressWarnings",
    "shellcheck disable",
];

/// What happened after `since`. Whatever needs a person is there however old it is.
pub fn since(gate: &Gate, since: Timestamp, observer: &dyn Observer) -> Result<Summary> {
    let (target, mut stories) = gather(gate, since, observer)?;
    stories.sort_by_key(|story| (story.last_active.is_none(), story.last_active));
    let needs_you = needs(gate, &stories);
    let held: HashSet<&BeadId> = needs_you.iter().flat_map(|need| &need.holds_back).collect();
    stories.retain(|story| {
        story.last_active.is_some_and(|time| time >= since)
            || story.facts.is_live()
            || story.facts.planned.is_some()
            || held.contains(&story.facts.bead)
    });
    let is_there = |range: &[&Oid; 2]| range.iter().all(|commit| gate.repo.has_commit(commit));
    let ranges: Vec<[&Oid; 2]> = stories.iter().filter_map(Story::range).filter(is_there).collect();
    let changes: HashMap<_, _> = ranges.iter().zip(gate.repo.changes_of_each(&ranges)?).collect();
    let growth: HashMap<_, _> =
        ranges.iter().zip(gate.repo.growth_of_each(&ranges, &SUPPRESSIONS)?).collect();
    let mut beads = Vec::new();
    for story in &stories {
        if let Some(outcome) = story.outcome() {
            let changes = story.range().and_then(|range| changes.get(&range).map(Vec::as_slice));
            let suppresses = story.range().and_then(|range| growth.get(&range).copied()) > Some(0);
            beads.push(story.line(gate, outcome, changes, suppresses));
        }
    }
    let tests_skipped = beads.iter().rev().find_map(|line| line.tests_skipped).unwrap_or(0);
    let mut pulls = PullRequest::all(&gate.store)
        .inspect_err(|error| observer.warn(&error.to_string()))
        .unwrap_or_default();
    pulls.retain(|it| !it.beads.is_empty());
    let proposal = |it: &PullRequest| Proposal {
        link: it.link(),
        beads: it.names(),
        waits_for: it.waits_for(),
    };
    let pull_requests = pulls.iter().map(proposal).collect();
    Ok(Summary {
        since,
        target,
        needs_you,
        pull_requests,
        tests_skipped,
        totals: Totals::of(&beads),
        beads,
    })
}

fn gather(
    gate: &Gate,
    since: Timestamp,
    observer: &dyn Observer,
) -> Result<(BranchName, Vec<Story>)> {
    let history = gate.store.history()?;
    let mut gathered = facts::gather(gate, None, None, observer)?;
    // A bead may have lost both its branch and its spec, and still have been worked on.
    let loops = Folder::all(gate, &|error| observer.warn(&error.to_string()));
    let recent = history.iter().filter(|event| event.time >= since).flat_map(|event| &event.beads);
    let mut others: BTreeSet<BeadId> =
        recent.cloned().chain(loops.into_iter().map(|state| state.bead)).collect();
    for facts in &gathered.beads {
        others.remove(&facts.bead);
    }
    if !others.is_empty() {
        let others = Vec::from_iter(others);
        for facts in facts::gather(gate, None, Some(&others), &Silent)?.beads {
            gathered.beads.push(Facts { is_given_up: !facts.has_branch, ..facts });
        }
    }
    let mut stories: BTreeMap<BeadId, Story> =
        gathered.beads.into_iter().map(|facts| (facts.bead.clone(), Story::new(facts))).collect();
    for event in &history {
        for bead in &event.beads {
            if let Some(story) = stories.get_mut(bead) {
                story.take_in(event);
            }
        }
    }
    Ok((gathered.target, stories.into_values().collect()))
}

/// The most pressing first, and among equals the one that holds back most.
fn needs(gate: &Gate, stories: &[Story]) -> Vec<Need> {
    let mut dependents: HashMap<&BeadId, Vec<&BeadId>> = HashMap::new();
    for Story { facts, .. } in stories {
        for prerequisite in facts.waits_for() {
            dependents.entry(prerequisite).or_default().push(&facts.bead);
        }
    }
    let mut needs = Vec::new();
    for story @ Story { facts, .. } in stories {
        let Some(next) = next::of(facts) else { continue };
        let Some((kind, reason)) = &next.need else { continue };
        needs.push(Need {
            bead: facts.bead.clone(),
            title: story.title(),
            kind: *kind,
            reason: text::one_line(reason),
            command: next.now().to_owned(),
            give_up: give_up(gate, facts, next.step),
            holds_back: held_back(&facts.bead, &dependents),
        });
    }
    needs.sort_by_key(|need| (need.kind, Reverse(need.holds_back.len())));
    needs
}

fn give_up(gate: &Gate, facts: &Facts, step: NextStep) -> Option<String> {
    if step == NextStep::Restore {
        let remove = format!("git ralph spec remove {}", quote(&facts.bead));
        return Some(match branch::command_to_give_up(&gate.repo, &facts.bead) {
            Some(delete) => format!("{delete} && {remove}"),
            None => remove,
        });
    }
    let error = facts.open.as_ref()?.spec_error.as_ref()?;
    if error.code == Code::SpecNotFound {
        branch::command_to_give_up(&gate.repo, &facts.bead)
    } else {
        None
    }
}

/// The beads that wait for this one, directly or not.
fn held_back(bead: &BeadId, dependents: &HashMap<&BeadId, Vec<&BeadId>>) -> Vec<BeadId> {
    let mut found = vec![bead];
    let mut seen = HashSet::from([bead]);
    let mut next = 0;
    while let Some(waiting) = found.get(next).map(|bead| dependents.get(bead)) {
        found.extend(waiting.into_iter().flatten().filter(|bead| seen.insert(bead)));
        next += 1;
    }
    found.into_iter().skip(1).cloned().collect()
}
