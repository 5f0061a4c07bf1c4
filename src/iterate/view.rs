//! A loop as `loop status` and the JSON documents show it.

use schemars::JsonSchema;
use serde::Serialize;

use super::control;
use super::folder::Folder;
use super::record::{Findings, Iteration, PlanProgress, Tally};
use super::state::{Landed, State, Status};
use super::summary;
use crate::error::{Failure, Result};
use crate::event::Observer;
use crate::gate::Gate;
use crate::git::Oid;

#[derive(Serialize, JsonSchema)]
pub struct LoopView {
    pub bead: String,
    pub title: String,
    pub branch: String,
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
    pub commit: Option<Oid>,
    /// How many criteria passed when the bead was last judged.
    pub criteria: Tally,
    pub plans: Vec<PlanProgress>,
    /// It completed with no required criterion to check it.
    pub unverified: bool,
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
            worktree: state.worktree.to_string_lossy().into_owned(),
            status: state.status.seen(live),
            reason: state.reason.clone(),
            live,
            current_iteration: state.iteration,
            max_iterations: state.limits.max_iterations,
            started_at: state.started_at.clone(),
            last_updated: state.last_updated.clone(),
            elapsed_ms: state.elapsed_ms,
            cost_usd: state.cost_usd,
            commit: state.tip.clone(),
            criteria: findings.map(Findings::tally).unwrap_or_default(),
            plans: findings.map(|findings| findings.plans.clone()).unwrap_or_default(),
            unverified: state.is_unverified(),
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
    beads: &[String],
    recent: u32,
    observer: &dyn Observer,
) -> Result<Vec<LoopView>> {
    let all = || Folder::all(gate, &|error| observer.warn(&error.to_string()));
    let beads = match beads {
        [] => all().into_iter().map(|state| state.bead).collect(),
        named => named.to_vec(),
    };
    let view = |bead: &String| {
        // In this order, so that a loop that ends meanwhile is never shown as interrupted.
        let live = gate.has_live_loop(bead)?;
        Ok(LoopView::of(gate, &control::state_of(gate, bead)?, live, recent))
    };
    beads.iter().map(view).collect()
}
