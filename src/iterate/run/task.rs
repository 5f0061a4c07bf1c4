//! Taking up a task text that was edited while its loop stood still. The criteria stay as they were.

use super::setup::{require_text, task_in, title_of};
use crate::context::Gate;
use crate::error::{Result, contain};
use crate::gate::arrival::lookup;
use crate::iterate::state::State;
use crate::iterate::state::inputs::FrozenInputs;
use crate::model::Observer;
use crate::spec::Spec;

/// Reads the task again from where the loop got it. One given with `--prompt` cannot change.
pub fn refresh(
    gate: &Gate,
    inputs: &mut FrozenInputs,
    state: &mut State,
    observer: &dyn Observer,
) -> Result<()> {
    let bead = state.bead.clone();
    let (source, read) = match &inputs.task_file {
        Some(file) if file.is_file() => {
            (file.display().to_string(), require_text(file, "prompt").map(Some))
        }
        None if task_in(&inputs.spec) == Some(&inputs.task) => {
            ("its spec".to_owned(), from_spec(gate, inputs, state))
        }
        _ => return Ok(()),
    };
    match contain(read)? {
        Ok(Some(task)) => {
            if task.trim() != inputs.task.trim() {
                observer.note(&format!("{bead}: taking up the edited task text from {source}"));
                state.title = inputs.spec.title.clone().unwrap_or_else(|| title_of(&task));
                (state.news.task_edited, state.streaks.unchanged) = (true, 0);
            }
            inputs.task = task;
        }
        Ok(None) => {}
        Err(failure) => observer.warn(&format!("{bead} keeps its task: {}", failure.message)),
    }
    Ok(())
}

/// Also copies the title and the text into the loop's spec.
fn from_spec(gate: &Gate, inputs: &mut FrozenInputs, state: &State) -> Result<Option<String>> {
    let Some(raw) = lookup::raw_spec(gate, &state.bead)? else { return Ok(None) };
    let stored = raw.parse(&state.bead)?;
    let Some(task) = task_in(&stored.spec).filter(|task| !task.trim().is_empty()).cloned() else {
        return Ok(None);
    };
    let retold = |spec: Spec| Spec {
        title: stored.spec.title.clone(),
        body: stored.spec.body.clone(),
        warnings: stored.spec.warnings.clone(),
        ..spec
    };
    let before = inputs.spec_text.as_deref().and_then(|text| Spec::parse(text).ok());
    // If nothing else was edited, the loop is again judged by the stored spec.
    if before.map(retold).as_ref() == Some(&stored.spec) {
        inputs.spec_text = Some(stored.text.clone());
    }
    inputs.spec = retold(inputs.spec.clone());
    Ok(Some(task))
}
