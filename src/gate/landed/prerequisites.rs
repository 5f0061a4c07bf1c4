//! What beads still wait for.

use std::collections::HashSet;

use super::standing;
use crate::error::{Code, Failure, Result};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::branch;
use crate::model::schedule::Task;
use crate::model::{BeadId, Observer};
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

fn is_known(survey: &Survey<'_>, name: &BeadId) -> Result<bool> {
    Ok(branch::parse_id(name).is_ok()
        && (!matches!(branch::find(&survey.gate.repo, name), Ok(None))
            || survey.sources.bead_note(name)?.is_some()
            || survey.gate.store.bead(name).map_or(true, |record| record.landing.is_some())))
}
