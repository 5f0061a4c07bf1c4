//! Taking up what the user edited while a loop stood still: its task, and its spec.

use super::setup::{require_text, task_in, title_of};
use super::state::State;
use super::state::folder::Folder;
use super::state::inputs::FrozenInputs;
use super::state::review::Review;
use crate::context::Gate;
use crate::error::{Result, contain};
use crate::gate::arrival::lookup;
use crate::model::{BeadId, Observer, StoredSpec};
use crate::spec::Spec;
use crate::store::digest;
use crate::text::{self, quote};

/// Whether the stored spec is no longer the one that the bead's loop is judged by.
pub fn is_spec_edited(gate: &Gate, bead: &BeadId) -> Result<bool> {
    let stored =
        lookup::raw_spec(gate, bead)?.map(|raw| text::decode(&raw.bytes).unwrap_or_default());
    Ok(stored != Folder::of(gate, bead).inputs()?.spec_text)
}

pub fn take_up(
    gate: &Gate,
    inputs: &mut FrozenInputs,
    state: &mut State,
    observer: &dyn Observer,
) -> Result<()> {
    let bead = state.bead.clone();
    // A task that was given with `--prompt` cannot change.
    let is_task_from_spec =
        inputs.task_file.is_none() && task_in(&inputs.spec) == Some(&inputs.task);
    match lookup::raw_spec(gate, &bead)?.map(|raw| raw.parse(&bead)) {
        Some(Ok(stored)) if inputs.spec_text.as_ref() != Some(&stored.text) => {
            let task = task_in(&stored.spec).filter(|task| !task.trim().is_empty()).cloned();
            take_up_spec(gate, inputs, state, stored, observer)?;
            if is_task_from_spec && let Some(task) = task {
                take_up_task(inputs, state, task, "its spec", observer);
            }
        }
        Some(Err(failure)) => {
            observer.warn(&format!("{bead} keeps its task and its criteria: {}", failure.message));
        }
        Some(Ok(_)) | None => {}
    }
    if let Some(file) = inputs.task_file.clone().filter(|file| file.is_file()) {
        match contain(require_text(&file, "prompt"))? {
            Ok(task) => take_up_task(inputs, state, task, &file.display().to_string(), observer),
            Err(failure) => observer.warn(&format!("{bead} keeps its task: {}", failure.message)),
        }
    }
    Ok(())
}

fn take_up_task(
    inputs: &mut FrozenInputs,
    state: &mut State,
    task: String,
    source: &str,
    observer: &dyn Observer,
) {
    if task.trim() != inputs.task.trim() {
        observer.note(&format!("{}: taking up the edited task text from {source}", state.bead));
        state.settings.title = inputs.spec.title.clone().unwrap_or_else(|| title_of(&task));
        state.progress.news.task_edited = true;
        state.progress.streaks.unchanged = 0;
    }
    inputs.task = task;
}

fn take_up_spec(
    gate: &Gate,
    inputs: &mut FrozenInputs,
    state: &mut State,
    stored: StoredSpec,
    observer: &dyn Observer,
) -> Result<()> {
    let bead = &state.bead;
    let before = inputs.spec_text.as_deref().and_then(|text| Spec::parse_stored(text).ok());
    let before = before.unwrap_or_default();
    let with_new_words = |spec: &Spec| Spec {
        title: stored.spec.title.clone(),
        body: stored.spec.body.clone(),
        warnings: stored.spec.warnings.clone(),
        ..spec.clone()
    };
    inputs.spec = with_new_words(&inputs.spec);
    if with_new_words(&before) == stored.spec {
        inputs.spec_text = Some(stored.text);
        return Ok(());
    }
    let record = gate.store.bead(bead)?;
    let now = Some(digest(&stored.text));
    if record.spec_stored_in_loop == now && record.saved_spec != now {
        observer.warn(&format!(
            "the spec of {bead} was changed while its loop ran, perhaps by the agent, so the loop keeps its criteria; if the change is yours, save it again with `git ralph spec edit {}`, then resume",
            quote(bead)
        ));
        return Ok(());
    }
    observer.note(&format!("{bead}: taking up the edited spec"));
    // What an option or the config had put in place of the spec's value stays.
    let limits = &mut state.settings.limits;
    if let Some(new) = stored.spec.max_iterations
        && before.max_iterations == Some(limits.max_iterations)
    {
        limits.max_iterations = new;
    }
    if stored.spec.completion_promise.is_some() && before.completion_promise == inputs.promise {
        state.settings.needs_signal |= inputs.promise.is_none();
        inputs.promise.clone_from(&stored.spec.completion_promise);
    }
    let mut of_config = std::mem::take(&mut inputs.spec.criteria);
    of_config.retain(|criterion| !before.criteria.contains(criterion));
    inputs.spec = super::setup::combine(stored.spec, of_config);
    inputs.spec_text = Some(stored.text);
    state.progress.findings = None;
    state.progress.review = Review::default();
    state.progress.streaks.unchanged = 0;
    Ok(())
}
