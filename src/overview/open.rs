//! The beads that have yet to land: those with a branch, and those that are only planned.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::conflicts;
use super::relations::{self, Rival};
use crate::error::{Failure, Result, contain};
use crate::gate::arrival::survey::Survey;
use crate::gate::landed::prerequisites;
use crate::gate::landed::standing::{Bead, Standing};
use crate::git::Branch;
use crate::model::schedule::{self, Task};
use crate::model::{BeadId, Hold, Observer, Oid, Reason, Refusal, id_of};
use crate::spec::Spec;
use crate::store::digest;

#[derive(Serialize, JsonSchema)]
pub struct BeadStatus {
    pub bead: BeadId,
    pub branch: String,
    pub tip: Oid,
    /// How many criteria its spec has; null if the spec is missing or broken.
    pub criteria: Option<usize>,
    pub spec_error: Option<Failure>,
    /// Commits that the target lacks.
    pub ahead: usize,
    pub last_verdict: Option<LastVerdict>,
    /// What holds it at this tip, and has not been approved.
    pub holds: Vec<Hold>,
    /// It was held at this tip, and all has been approved since.
    #[serde(skip)]
    pub is_approved: bool,
    #[serde(skip)]
    pub title: Option<String>,
    /// The paths in which it conflicts with the target.
    pub conflicts: Vec<String>,
    pub conflicts_with: Vec<Rival>,
    /// The prerequisites that have not landed.
    pub waits_for: Vec<BeadId>,
    /// The red bead that it is stacked on.
    pub blocked_by: Option<BeadId>,
    /// Why it was last kept off a branch; null once it has passed since.
    #[serde(rename = "last_refusal", serialize_with = "as_text")]
    #[schemars(with = "Option<String>")]
    pub refusal: Option<Refusal>,
    /// The target's latest commit that it holds.
    #[serde(skip)]
    pub fork: Option<Oid>,
    #[serde(skip)]
    is_behind: bool,
}

#[expect(clippy::ref_option, reason = "serde passes a reference to the field")]
fn as_text<S: Serializer>(refusal: &Option<Refusal>, serializer: S) -> Result<S::Ok, S::Error> {
    refusal.as_ref().map(ToString::to_string).serialize(serializer)
}

#[derive(Serialize, JsonSchema)]
pub struct LastVerdict {
    pub passed: bool,
    /// Whether the bead, its spec and the target are all as they were then.
    pub current: bool,
    /// The same, but the target may have moved.
    #[serde(skip)]
    is_bead_unchanged: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Planned {
    pub bead: BeadId,
    pub title: Option<String>,
    pub priority: u32,
    /// The prerequisites that have not landed.
    pub waits_for: Vec<BeadId>,
    pub spec_error: Option<Failure>,
}

impl BeadStatus {
    /// Whether it passed, if its last verdict is current.
    pub fn verdict(&self) -> Option<bool> {
        let last = self.last_verdict.as_ref()?;
        last.current.then_some(last.passed)
    }

    pub fn has_failed_as_it_is(&self) -> bool {
        self.holds.is_empty()
            && !self.is_approved
            && self.last_verdict.as_ref().is_some_and(|last| last.is_bead_unchanged && !last.passed)
    }

    /// Whether it conflicts or clashes with what the target has gained.
    pub fn must_catch_up(&self) -> bool {
        let has_clashed =
            self.refusal.as_ref().is_some_and(|refusal| refusal.reason == Reason::Clash);
        !self.conflicts.is_empty() || has_clashed && self.is_behind
    }
}

/// The open and the planned ones among `beads`. Only with `are_all` are they compared with each other.
pub fn describe(
    survey: &Survey<'_>,
    beads: &[Bead],
    are_all: bool,
    observer: &dyn Observer,
) -> Result<(HashMap<BeadId, BeadStatus>, HashMap<BeadId, Planned>)> {
    let mut branches = Vec::new();
    let mut planned = HashMap::new();
    let mut tasks = Vec::new();
    for Bead { id, branch, standing } in beads {
        match standing {
            Standing::Empty | Standing::Open | Standing::Reopened(_) => {
                branches.extend(branch.clone());
            }
            Standing::Planned => {
                let Some(note) = survey.sources.bead_note(id)? else { continue };
                let stored = note.parse(id);
                let spec = stored.as_ref().map(|stored| stored.spec.clone()).unwrap_or_default();
                let task = Task::new(id, &spec);
                let described = Planned {
                    bead: id.clone(),
                    title: spec.title,
                    priority: task.priority,
                    waits_for: Vec::new(),
                    spec_error: stored.err(),
                };
                planned.insert(id.clone(), described);
                tasks.push(task);
            }
            _ => {}
        }
    }
    let conflicts = conflicts::with_target(survey, &branches)?;
    let mut rivals = if are_all { relations::rivals(survey, &branches)? } else { Vec::new() };
    rivals.resize_with(branches.len(), Vec::new);
    let mut open = HashMap::new();
    for (branch, conflicts_with) in branches.iter().zip(rivals) {
        let (status, task) = of_branch(survey, branch)?;
        let conflicts = conflicts.get(&branch.tip).cloned().unwrap_or_default();
        open.insert(task.bead.clone(), BeadStatus { conflicts, conflicts_with, ..status });
        tasks.push(task);
    }
    prerequisites::resolve_or_warn(survey, &mut tasks, observer)?;
    if let Some(cycle) = schedule::cycle(&tasks) {
        observer.warn(&format!("these beads wait for each other: {cycle}"));
    }
    for Task { bead, waits_for, .. } in tasks {
        if let Some(status) = open.get_mut(&bead) {
            status.waits_for = waits_for;
        } else if let Some(planned) = planned.get_mut(&bead) {
            planned.waits_for = waits_for;
        }
    }
    mark_those_above_red(survey, &mut open);
    Ok((open, planned))
}

fn of_branch(survey: &Survey<'_>, branch: &Branch) -> Result<(BeadStatus, Task)> {
    let bead = id_of(&branch.name);
    let spec = contain(survey.spec_of(&survey.lineage(branch)?))?;
    let stored = spec.as_ref().ok().and_then(Option::as_ref);
    let judged_by = digest(&stored.map(|stored| &stored.text));
    // A damaged record is already the error in `spec`.
    let record = survey.gate.store.bead(&bead).unwrap_or_default();
    let holds =
        record.holds_at(&branch.tip, stored.map(|stored| &*stored.text)).map(<[Hold]>::to_vec);
    let title = stored.and_then(|stored| stored.spec.title.clone());
    let mut last_verdict = None;
    let mut blocked_by = None;
    if let Some(last) = record.last_verdict {
        let is_bead_unchanged = last.tip == branch.tip && last.spec == judged_by;
        let current = is_bead_unchanged && last.base == survey.receiver.base;
        last_verdict = Some(LastVerdict { passed: last.passed, current, is_bead_unchanged });
        blocked_by = if is_bead_unchanged { last.blocked_by } else { None };
    }
    let task = Task::new(&bead, stored.map_or(&Spec::default(), |stored| &stored.spec));
    let fork = survey.gate.repo.fork_of(&survey.graph, &branch.tip)?;
    let status = BeadStatus {
        bead,
        branch: branch.label(),
        tip: branch.tip.clone(),
        criteria: stored.map(|stored| stored.spec.criteria.len()),
        spec_error: spec.err(),
        ahead: survey.ahead(&branch.tip)?,
        last_verdict,
        is_approved: holds.as_ref().is_some_and(Vec::is_empty),
        holds: holds.unwrap_or_default(),
        title,
        conflicts: Vec::new(),
        conflicts_with: Vec::new(),
        waits_for: Vec::new(),
        blocked_by,
        refusal: record.refusal,
        is_behind: fork != survey.receiver.base,
        fork,
    };
    Ok((status, task))
}

fn mark_those_above_red(survey: &Survey<'_>, open: &mut HashMap<BeadId, BeadStatus>) {
    let mut red = HashMap::new();
    for status in open.values() {
        // The tip of an empty bead is the target's, and below every other bead.
        if status.ahead > 0 && status.has_failed_as_it_is() && status.blocked_by.is_none() {
            red.insert(status.tip.clone(), status.bead.clone());
        }
    }
    let above_red = relations::above_red(survey, &red);
    for status in open.values_mut() {
        status.blocked_by = match (status.verdict(), above_red.get(&status.tip)) {
            // One that has passed fixes the red bead below it.
            (Some(true), _) | (None, None) => None,
            (_, Some(lower)) => Some(lower.clone()),
            (Some(false), None) => status.blocked_by.take(),
        };
    }
}
