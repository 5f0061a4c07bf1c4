//! A loop as `loop status` and the JSON documents show it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::plan::{PlanProgress, Tally};
use super::state::folder::Folder;
use super::state::record::{Findings, Iteration};
use super::state::{Landed, State, Status};
use super::summary;
use crate::agent::Tokens;
use crate::context::Gate;
use crate::error::{Failure, Result, contain};
use crate::gate::bead::branch;
use crate::gate::worktree::location;
use crate::model::{BeadId, BranchName, Observer, Oid};

#[derive(Serialize, JsonSchema)]
pub struct LoopView {
    pub bead: BeadId,
    pub title: String,
    pub branch: BranchName,
    pub worktree: String,
    pub status: Status,
    /// Why it stopped; empty while it runs.
    pub reason: String,
    /// Whether a process is driving it now.
    pub live: bool,
    pub current_iteration: u32,
    pub max_iterations: u32,
    pub started_at: String,
    pub last_updated: String,
    pub elapsed_ms: u64,
    /// Null unless the agent's replies report a cost.
    pub cost_usd: Option<f64>,
    /// Null unless they report tokens.
    pub tokens: Option<Tokens>,
    /// While it waits out a rate limit: when it will try again.
    #[schemars(with = "Option<String>")]
    pub waits_until: Option<Timestamp>,
    pub commit: Option<Oid>,
    /// How many criteria passed when the bead was last judged.
    pub criteria: Tally,
    pub plans: Vec<PlanProgress>,
    /// It completed with no required criterion to check it.
    pub unverified: bool,
    /// It completed, but none of its required criteria fails without its work.
    pub unproven: bool,
    /// The stored spec differs from the one that the loop is judged by.
    pub spec_changed: bool,
    /// Archon has not received the latest state.
    pub mirror_behind: bool,
    /// Null unless `--merge` brought it to the gate.
    pub landing: Option<Landed>,
    pub error: Option<Failure>,
    /// The command to go on with.
    pub next: Option<String>,
    pub iterations: Vec<Iteration>,
}

impl LoopView {
    /// It holds the last `recent` iterations.
    pub fn of(gate: &Gate, state: &State, live: bool, recent: u32) -> Self {
        let first = state.iteration.saturating_sub(recent) + 1;
        let findings = state.findings.as_ref();
        Self {
            bead: state.bead.clone(),
            title: state.title.clone(),
            branch: state.branch.clone(),
            worktree: location::shown(&gate.repo, &state.worktree).to_string_lossy().into_owned(),
            status: state.status.seen(live),
            reason: state.reason.clone(),
            live,
            current_iteration: state.iteration,
            max_iterations: state.limits.max_iterations,
            started_at: state.started_at.clone(),
            last_updated: state.last_updated.clone(),
            elapsed_ms: state.elapsed_ms,
            cost_usd: state.cost_usd,
            tokens: state.tokens,
            waits_until: state.waits_until.filter(|_| live),
            commit: state.tip.clone(),
            criteria: findings.map(Findings::tally).unwrap_or_default(),
            plans: findings.map(|findings| findings.plans.clone()).unwrap_or_default(),
            unverified: state.is_unverified(),
            unproven: state.unproven,
            spec_changed: state.spec_changed,
            mirror_behind: state.mirrored.behind,
            landing: state.landing.clone(),
            error: state.failure(),
            next: summary::next_command(state).filter(|_| !live),
            iterations: Folder::of(gate, &state.bead).iterations(first..=state.iteration),
        }
    }
}

/// The named beads' loops, or all.
pub fn status(
    gate: &Gate,
    beads: &[BeadId],
    recent: u32,
    observer: &dyn Observer,
) -> Result<Vec<LoopView>> {
    let all = || Folder::all(gate, &|error| observer.warn(&error.to_string()));
    let beads = match beads {
        [] => all().into_iter().map(|state| state.bead).collect(),
        named => named.to_vec(),
    };
    let view = |bead: &BeadId| {
        // Check the lock before the state, or a loop that ends in between looks interrupted.
        let live = branch::has_live_loop(&gate.store, bead);
        Ok(LoopView::of(gate, &Folder::of(gate, bead).require_state()?, live, recent))
    };
    beads.iter().map(view).collect()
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
pub fn progress(gate: &Gate, bead: &BeadId) -> Option<Progress> {
    let state = Folder::of(gate, bead).state().transpose()?;
    let live = branch::has_live_loop(&gate.store, bead);
    let (status, iteration, max_iterations) = state.map_or(("damaged".to_owned(), 0, 0), |state| {
        (state.status.seen(live).to_string(), state.iteration, state.limits.max_iterations)
    });
    Some(Progress { status, iteration, max_iterations, live })
}

/// Why the work at `tip` awaits a person, if a loop left it so.
pub fn hold(gate: &Gate, bead: &BeadId, tip: &Oid) -> Result<Option<&'static str>> {
    // A damaged state might have been paused for a review, so it holds the bead too.
    let Ok(state) = contain(Folder::of(gate, bead).state())? else {
        return Ok(Some("its loop's state is damaged; run `git ralph doctor`"));
    };
    let state = state.filter(|state| state.tip.as_ref() == Some(tip));
    Ok(state.and_then(|state| match state.status {
        Status::Paused => Some("its loop is paused for a review"),
        Status::Blocked if state.last.blocker.is_some() => Some("its agent is blocked"),
        _ => None,
    }))
}

/// An error for each loop whose files cannot be read. `bead_of` names the bead that has a digest.
pub fn damaged_loops(gate: &Gate, bead_of: &dyn Fn(&str) -> BeadId) -> Vec<anyhow::Error> {
    Folder::damaged(gate, bead_of)
}
