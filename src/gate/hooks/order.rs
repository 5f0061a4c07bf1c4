//! Plain git, too, may not land a bead before its prerequisites.

use anyhow::bail;

use crate::error::Result;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::subject::Subject;
use crate::gate::landed::prerequisites;
use crate::gate::policy;
use crate::model::schedule::Task;
use crate::model::{Observer, Oid};

/// Fails unless each prerequisite of the `arriving` beads arrives whole, or is in `commit` already.
pub fn require(
    before: &Survey<'_>,
    arriving: &[Subject],
    commit: &Oid,
    observer: &dyn Observer,
) -> Result<()> {
    let mut tasks: Vec<Task> =
        arriving.iter().map(|subject| Task::new(&subject.bead, &subject.spec)).collect();
    for task in &mut tasks {
        task.waits_for
            .retain(|bead| !arriving.iter().any(|subject| subject.whole && subject.bead == *bead));
    }
    if tasks.iter().all(|task| task.waits_for.is_empty()) {
        return Ok(());
    }
    // Judged by the result, since a push also carries the beads that landed here earlier.
    let after =
        policy::receiver_at(&before.gate.repo, &before.receiver.name, Some(commit.clone()))?;
    let survey = Survey::new(before.gate, before.policy, &after, &[])?;
    prerequisites::resolve_or_warn(&survey, &mut tasks, observer)?;
    if let Some(task) = tasks.iter().find(|task| !task.waits_for.is_empty()) {
        bail!(prerequisites::waiting(&task.bead, &task.waits_for));
    }
    Ok(())
}
