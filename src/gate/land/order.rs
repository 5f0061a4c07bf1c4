//! `depends_on` and `priority` in a merge. A bead is never tried without its prerequisites.

use std::collections::{HashMap, HashSet};

use super::outcome::BeadOutcome;
use crate::error::Result;
use crate::gate::arrival::candidate::Candidate;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::subject::Subject;
use crate::gate::landed::prerequisites;
use crate::model::schedule::{self, Schedule, Task};
use crate::model::{BeadId, Observer};

/// Puts each candidate after its prerequisites, and fills in its `needs`. Those with a prerequisite
/// that is neither landed nor landing go to `refused`.
pub fn arrange(
    survey: &Survey<'_>,
    candidates: Vec<Candidate>,
    by_priority: bool,
    refused: &mut Vec<BeadOutcome>,
    observer: &dyn Observer,
) -> Result<Vec<Candidate>> {
    let has_order = |it: &Subject| !it.spec.depends_on.is_empty() || it.spec.priority.is_some();
    if !candidates.iter().flat_map(|candidate| &candidate.subjects).any(has_order) {
        return Ok(candidates);
    }
    let mut tasks: Vec<Task> =
        candidates.iter().map(|candidate| task_of(candidate, by_priority)).collect();
    prerequisites::resolve_or_warn(survey, &mut tasks, observer)?;
    // A prerequisite lands as a candidate, or else under one that is stacked on it.
    let mut bringer: HashMap<&BeadId, &BeadId> =
        candidates.iter().map(|candidate| (&candidate.bead, &candidate.bead)).collect();
    for candidate in &candidates {
        for subject in candidate.subjects.iter().filter(|subject| subject.whole) {
            bringer.entry(&subject.bead).or_insert(&candidate.bead);
        }
    }
    let mut needs = Vec::new();
    for (task, candidate) in tasks.iter_mut().zip(&candidates) {
        let is_below = |bead: &BeadId| {
            *bead != candidate.bead
                && candidate.subjects.iter().any(|subject| subject.whole && subject.bead == *bead)
        };
        let is_candidate = |bead: &BeadId| bringer.get(bead) == Some(&bead);
        let others = task.waits_for.iter().filter(|bead| is_candidate(bead) || !is_below(bead));
        task.waits_for = others.map(|bead| (*bringer.get(bead).unwrap_or(&bead)).clone()).collect();
        needs.push(task.waits_for.clone());
    }
    keep_stacks(&candidates, &mut tasks);
    if let Some(cycle) = schedule::cycle(&tasks) {
        observer.warn(&format!("these beads wait for each other: {cycle}"));
    }
    let mut left: Vec<Option<Candidate>> = candidates.into_iter().map(Some).collect();
    let take =
        |index: usize| Some(Candidate { needs: needs[index].clone(), ..left[index].take()? });
    let ordered: Vec<Candidate> =
        Schedule::new(&tasks).order().into_iter().filter_map(take).collect();
    let landing: HashSet<&BeadId> = ordered.iter().map(|candidate| &candidate.bead).collect();
    for Task { bead, waits_for, .. } in
        tasks.iter_mut().filter(|task| !landing.contains(&task.bead))
    {
        waits_for.retain(|other| !landing.contains(other));
        refused.push(BeadOutcome::refused(bead, prerequisites::waiting(bead, waits_for)));
    }
    Ok(ordered)
}

/// A candidate also waits for the prerequisites of the beads that it is stacked on.
fn task_of(candidate: &Candidate, by_priority: bool) -> Task {
    let mut task = Task { bead: candidate.bead.clone(), priority: 0, waits_for: Vec::new() };
    for Subject { bead, spec, .. } in &candidate.subjects {
        let Task { priority, waits_for, .. } = Task::new(bead, spec);
        task.priority = if by_priority { priority } else { 0 };
        task.waits_for.extend(waits_for);
    }
    task
}

/// Keeps each candidate after the earlier ones that it is stacked on.
fn keep_stacks(candidates: &[Candidate], tasks: &mut [Task]) {
    let mut earlier = HashSet::new();
    for (task, candidate) in tasks.iter_mut().zip(candidates) {
        let below = candidate.subjects.iter().map(|subject| &subject.bead);
        task.waits_for.extend(below.filter(|bead| earlier.contains(bead)).cloned());
        task.waits_for.sort();
        task.waits_for.dedup();
        earlier.insert(&candidate.bead);
    }
}

/// `members`, each after whatever it needs. They are positions among the arranged `candidates`.
pub fn with_prerequisites(candidates: &[Candidate], members: &[usize]) -> Vec<usize> {
    if members.iter().all(|member| candidates[*member].needs.is_empty()) {
        return members.to_vec();
    }
    let places: HashMap<&BeadId, usize> =
        candidates.iter().map(|candidate| &candidate.bead).zip(0..).collect();
    let mut all = Vec::new();
    let mut seen = HashSet::new();
    for member in members {
        let start = all.len();
        let mut pending = vec![*member];
        while let Some(next) = pending.pop() {
            if seen.insert(next) {
                all.push(next);
                pending.extend(candidates[next].needs.iter().filter_map(|bead| places.get(bead)));
            }
        }
        all[start..].sort_unstable();
    }
    all
}
