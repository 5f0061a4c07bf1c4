//! Telling other tools how a loop stands. None of them can stop it.

use super::archon::{self, Mirror, Recovered};
use super::frozen::Integrations;
use super::outside::Outside;
use crate::error::Result;
use crate::loops::narrator::Narrator;
use crate::loops::state::State;
use crate::loops::state::inputs::FrozenInputs;
use crate::loops::steps::context::LoopContext;
use crate::model::{BeadId, Observer};

pub use archon::task_status;

/// Each call returns what the loop's state is to keep of them.
pub struct Mirrors(Option<Mirror>);

impl Mirrors {
    pub fn new(inputs: &FrozenInputs) -> Self {
        Self(inputs.integrations.archon.as_ref().and_then(Mirror::new))
    }

    pub fn has_any(&self) -> bool {
        self.0.is_some()
    }

    /// For a loop's start, the end of each iteration, and its end. Archon takes the whole state each
    /// time, so one call that gets there makes up for the others.
    pub fn tell(
        &mut self,
        cx: &LoopContext<'_>,
        state: &State,
        narrator: &dyn Narrator,
    ) -> Outside {
        let mut state = state.clone();
        if let Some(mirror) = &mut self.0 {
            mirror.sync(cx, &mut state, narrator);
        }
        state.outside
    }
}

/// Finds the server for this command. `url` is the one that the user gave.
pub fn locate(
    integrations: &mut Integrations,
    url: Option<&str>,
    observer: &dyn Observer,
) -> Result<()> {
    match &mut integrations.archon {
        Some(address) => archon::locate(address, url, observer),
        None => Ok(()),
    }
}

/// What a mirror has of a loop whose own state is gone.
pub fn recover(
    integrations: &Integrations,
    bead: &BeadId,
    observer: &dyn Observer,
) -> Option<Recovered> {
    match Mirror::new(integrations.archon.as_ref()?)?.recover(bead) {
        Ok(found) => found,
        Err(trouble) => {
            observer.warn(&format!("cannot look for this loop in Archon: {trouble}"));
            None
        }
    }
}
