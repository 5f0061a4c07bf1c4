//! What beads still wait for.

use std::collections::HashSet;

use super::standing;
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::branch;
use crate::model::schedule::Task;
use crate::model::{BeadId, Observer, Oid, id_of};
use crate::spec::Spec;
use crate::text::{self, quote};

/// Leaves each task waiting only for the prerequisites that are not met. Those that name no bead
/// are taken out too, and returned as errors.
pub fn resolve(survey: &Survey<'_>, tasks: &mut [Task]) -> Result<Vec<Failure>> {
    let names: HashSet<BeadId> = tasks.iter().flat_map(|task| task.waits_for.clone()).collect();
    let mut met = HashSet::new();
    for bead in
        standing::of_named(survey, names.iter().filter(|name| branch::parse_id(name).is_ok()))?
    {
        if bead.standing.is_met() {
            met.insert(bead.id);
        }
    }
    let own: HashSet<&BeadId> = tasks.iter().map(|task| &task.bead).collect();
    let mut unmet = HashSet::new();
    for name in names.difference(&met) {
        if own.contains(name) || is_known(survey, name)? {
            unmet.insert(name);
        }
    }
    let mut unknown = Vec::new();
    for Task { bead, waits_for, .. } in tasks {
        let others = waits_for.extract_if(.., |name| !unmet.contains(name));
        unknown.extend(others.filter(|name| !met.contains(name)).map(|name| {
            Code::BeadNotFound
                .because(format!("{bead} depends on `{name}`, which is not a known bead"))
                .hint(format!(
                    "fix the name with `git ralph spec edit {}`, or fetch the spec with `git ralph sync`",
                    quote(bead)
                ))
        }));
    }
    Ok(unknown)
}

/// The same, where an unknown name only warns.
pub fn resolve_or_warn(
    survey: &Survey<'_>,
    tasks: &mut [Task],
    observer: &dyn Observer,
) -> Result<()> {
    resolve(survey, tasks)?.iter().for_each(|unknown| observer.warn(&unknown.message));
    Ok(())
}

/// Why a bead cannot start or land yet.
pub fn waiting(bead: &BeadId, waits_for: &[BeadId]) -> Failure {
    Code::Waiting.because(format!("{bead} waits for {} to land", text::some_of(waits_for))).hint(
        format!(
            "land what it waits for first, or change `depends_on` with `git ralph spec edit {}`",
            quote(bead)
        ),
    )
}

/// The tips that a loop built this bead on, where its prerequisites have since dropped that work, or
/// have landed as something that the bead lacks. Landing it as it is could bring dropped work back.
pub fn outdated_tips(gate: &Gate, bead: &BeadId, spec: &Spec, tip: &Oid) -> Result<Vec<Oid>> {
    let repo = &gate.repo;
    let mut built_on = gate.store.bead(bead)?.of_loop.map(|it| it.built_on).unwrap_or_default();
    if built_on.is_empty() {
        return Ok(built_on);
    }
    let has =
        |tip: &Oid, commit: &Oid| tip == commit || repo.is_ancestor(commit, tip).is_ok_and(|it| it);
    for other in spec.depends_on.iter().map(|name| id_of(name)) {
        let landed = gate.store.bead(&other)?.landing.map(|landing| landing.tip);
        let open = branch::find(repo, &other)?.map(|branch| branch.tip);
        if let Some(open) = open.filter(|open| Some(open) != landed.as_ref()) {
            built_on.retain(|old| !has(&open, old));
        } else if let Some(landed) = landed {
            built_on.retain(|old| *old != landed && !(has(&landed, old) && has(tip, &landed)));
        }
    }
    built_on.retain(|old| has(tip, old));
    Ok(built_on)
}

fn is_known(survey: &Survey<'_>, name: &BeadId) -> Result<bool> {
    Ok(branch::parse_id(name).is_ok()
        && (!matches!(branch::find(&survey.gate.repo, name), Ok(None))
            || survey.sources.bead_note(name)?.is_some()
            || survey.gate.store.bead(name).map_or(true, |record| record.landing.is_some())))
}
