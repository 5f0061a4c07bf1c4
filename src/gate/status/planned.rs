//! Beads that have a spec and no branch yet, and what each bead waits for.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Failure, Result};
use crate::gate::arrival::prerequisites;
use crate::gate::arrival::survey::Survey;
use crate::model::schedule::{self, Task};
use crate::model::{BeadId, Observer};
use crate::spec::Spec;

/// It has no key called `bead`: CI scripts take that for a sign of an open bead.
#[derive(Serialize, JsonSchema)]
pub struct Planned {
    pub id: BeadId,
    pub title: Option<String>,
    pub priority: u32,
    /// The prerequisites that have not landed.
    pub waits_for: Vec<BeadId>,
    pub spec_error: Option<Failure>,
}

/// The planned beads, the most urgent first. It also takes from the tasks of the `open` beads the
/// prerequisites that are met.
pub fn list(
    survey: &Survey<'_>,
    open: &mut Vec<Task>,
    observer: &dyn Observer,
) -> Result<Vec<Planned>> {
    let (specs, count) = (prerequisites::planned(survey)?, open.len());
    let empty = Spec::default();
    open.extend(
        specs.iter().map(|(id, it)| Task::new(id, it.as_ref().map_or(&empty, |it| &it.spec))),
    );
    prerequisites::resolve_or_warn(survey, open, observer)?;
    if let Some(cycle) = schedule::cycle(open) {
        observer.warn(&format!("these beads wait for each other: {cycle}"));
    }
    let mut planned = Vec::new();
    for (Task { priority, waits_for, .. }, (id, stored)) in open.drain(count..).zip(specs) {
        let title = stored.as_ref().ok().and_then(|stored| stored.spec.title.clone());
        planned.push(Planned { id, title, priority, waits_for, spec_error: stored.err() });
    }
    planned.sort_by_key(|it| (!it.waits_for.is_empty(), it.priority));
    Ok(planned)
}
