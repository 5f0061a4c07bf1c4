//! Following what a loop's agent does, and answering it: `loop log` and `loop tell`.

use std::time::Duration;

use anyhow::bail;

use super::state::ending::Ending;
use super::state::folder::{Folder, not_found};
use super::state::guidance::Note;
use super::state::log::{self, Entry};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::bead::branch;
use crate::model::BeadId;
use crate::store::Guarded;
use crate::text::quote;
use crate::{run, spec};

/// Passes on each entry of the log. With `follow` it goes on until the loop is not running.
pub fn log(gate: &Gate, bead: &BeadId, follow: bool, each: &mut dyn FnMut(Entry)) -> Result<()> {
    let folder = Folder::of(gate, bead);
    let mut offset = 0;
    let state = folder.require_state()?;
    loop {
        // Asked before reading, or the last lines of a loop that ends in between would be missed.
        let live = follow && branch::has_live_loop(&gate.store, bead);
        offset = log::read(&folder, &state, offset, each)?;
        if !live {
            return Ok(());
        }
        run::sleep(Duration::from_millis(100))?;
    }
}

/// Returns all that the loop's prompts now carry, oldest first.
pub fn tell(gate: &Gate, bead: &BeadId, text: &str) -> Result<Vec<String>> {
    let text = text.trim();
    if text.is_empty() {
        let example = format!("git ralph loop tell {} 'Use SQLite'", quote(bead));
        bail!(
            Code::Usage.because("the text is empty").hint(format!("give one, as in `{example}`"))
        );
    }
    let folder = Folder::of(gate, bead);
    let state = folder.state()?;
    let record = gate.store.bead(bead)?;
    // A bead that has had no loop gets one for this only if a person has sent it back.
    if state.is_none() && record.held.is_none() && record.landing.is_none() && !record.is_undone {
        bail!(not_found(gate, bead));
    }
    let _lock = gate.store.lock(Guarded::Guidance)?;
    let mut guidance = folder.guidance()?;
    let question = match state.as_ref().and_then(|state| state.ending.as_ref()) {
        Some(Ending::Asked { question }) if !folder.is_told() => Some(question.clone()),
        _ => None,
    };
    guidance.notes.push(Note { text: text.to_owned(), question });
    if guidance.notes.iter().map(|note| note.text.len()).sum::<usize>() > spec::MAX_BYTES {
        bail!(
            Code::Usage
                .because(format!("the guidance for {bead} would pass the limit of 1 MiB"))
                .hint("put long material in a file of the worktree, and name that")
        );
    }
    folder.save(&guidance)?;
    if let Some(state) = &state {
        log::begin(&folder, state);
        log::note(&folder, state.progress.latest_iteration(), &format!("guidance: {text}"));
    }
    Ok(guidance.notes.into_iter().map(|note| note.text).collect())
}
