//! The loop: run an agent on a bead until the bead's criteria pass.
//!
//! `setup` fixes a loop's terms, `driver` takes one saved step after another, and `decide` says,
//! from the saved state alone, which step is next.

mod agent;
mod archon;
mod assess;
mod commit;
mod config;
pub mod control;
mod decide;
mod driver;
mod finish;
mod folder;
pub mod markdown;
mod plan;
mod preflight;
mod prompt;
pub mod record;
mod reply;
mod setup;
pub mod state;
pub mod summary;
mod terms;
mod turn;
pub mod view;

use schemars::JsonSchema;
use serde::Serialize;

pub use terms::Options;

use crate::error::{Result, contain};
use crate::event::Observer;
use crate::gate::Gate;
use crate::git::Oid;
use record::Iteration;
use state::State;

/// What a loop tells the user besides the gate's own events.
#[derive(Clone, Copy)]
pub enum News<'a> {
    Iterated(&'a State, &'a Iteration),
    Ended(&'a State),
}

#[derive(Clone, Copy)]
pub struct Audience<'a> {
    pub observer: &'a dyn Observer,
    pub news: &'a (dyn Fn(News<'_>) + Sync),
}

/// A bead's loop at a glance.
#[derive(Serialize, JsonSchema)]
pub struct Progress {
    /// As in `loop status`, or `damaged` if its state cannot be read.
    pub status: String,
    pub iteration: u32,
    pub max_iterations: u32,
    /// Whether a process is driving it now.
    pub live: bool,
}

/// `None` for a bead that never had a loop. It reads one small file and starts no process.
pub fn progress(gate: &Gate, bead: &str) -> Result<Option<Progress>> {
    let Some(state) = folder::Folder::of(gate, bead).state().transpose() else { return Ok(None) };
    let live = gate.has_live_loop(bead)?;
    let Ok(state) = state else {
        let status = "damaged".to_owned();
        return Ok(Some(Progress { status, iteration: 0, max_iterations: 0, live }));
    };
    Ok(Some(Progress {
        status: state.status.seen(live).to_string(),
        iteration: state.iteration,
        max_iterations: state.limits.max_iterations,
        live,
    }))
}

/// Why the work at `tip` awaits a person, if a loop left it so.
pub fn hold(gate: &Gate, bead: &str, tip: &Oid) -> Result<Option<&'static str>> {
    // What cannot be read may have asked for a review.
    let Ok(state) = contain(folder::Folder::of(gate, bead).state())? else {
        return Ok(Some("its loop's state is damaged; run `git ralph doctor`"));
    };
    let state = state.filter(|state| state.tip.as_ref() == Some(tip));
    Ok(state.and_then(|state| match state.status {
        state::Status::Paused => Some("its loop is paused for a review"),
        state::Status::Blocked if state.last.blocker.is_some() => Some("its agent is blocked"),
        _ => None,
    }))
}

/// An error for each loop whose files cannot be read. `bead_of` names the bead that has a digest.
pub fn damaged_loops(gate: &Gate, bead_of: &dyn Fn(&str) -> String) -> Vec<anyhow::Error> {
    folder::Folder::damaged(gate, bead_of)
}
