//! A loop as `loop status` and the JSON documents show it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::facts::{self, Facts, LoopFacts};
use super::next::{self, Next};
use crate::agent::Tokens;
use crate::context::Gate;
use crate::error::{Failure, Result};
use crate::gate::bead::branch;
use crate::gate::landed::standing::Standing;
use crate::gate::worktree::location;
use crate::loops::integrations::{PlanProgress, Tally};
use crate::loops::state::State;
use crate::loops::state::ending::{Delivery, Status};
use crate::loops::state::folder::Folder;
use crate::loops::state::record::{Findings, Iteration};
use crate::model::{BeadId, BranchName, Observer, Oid, Reason};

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
    /// None of its required criteria fails without its work.
    pub unproven: bool,
    /// The stored spec differs from the one that the loop is judged by.
    pub spec_changed: bool,
    /// Archon has not received the latest state.
    pub mirror_behind: bool,
    /// Null unless `--merge` brought it to the gate.
    pub landing: Option<Landed>,
    /// The address of the open pull request that its bead is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
    /// Set if its bead landed, and the target no longer holds it: how that came about.
    pub taken_back: Option<String>,
    pub error: Option<Failure>,
    /// The command to go on with.
    pub next: Option<String>,
    pub iterations: Vec<Iteration>,
}

impl LoopView {
    /// Each holds its last `recent` iterations.
    pub fn of_each(gate: &Gate, loops: Vec<LoopFacts>, recent: u32) -> Vec<Self> {
        facts::of_loops(gate, loops)
            .iter()
            .filter_map(|facts| Self::of(gate, facts, recent))
            .collect()
    }

    fn of(gate: &Gate, facts: &Facts, recent: u32) -> Option<Self> {
        let state = &facts.of_loop.as_ref()?.state;
        let live = facts.is_live();
        let taken_back = match &facts.standing {
            Some(Standing::TakenBack(taken_back)) => Some(taken_back.cause()),
            _ => None,
        };
        let first = state.progress.iteration.saturating_sub(recent) + 1;
        let findings = state.progress.findings.as_ref();
        Some(Self {
            bead: state.bead.clone(),
            title: state.settings.title.clone(),
            branch: state.settings.branch.clone(),
            worktree: location::shown(&gate.repo, &state.settings.worktree)
                .to_string_lossy()
                .into_owned(),
            status: state.status(live),
            reason: state.reason().to_owned(),
            live,
            current_iteration: state.progress.iteration,
            max_iterations: state.settings.limits.max_iterations,
            started_at: state.progress.started_at.clone(),
            last_updated: state.progress.last_updated.clone(),
            elapsed_ms: state.progress.elapsed_ms,
            cost_usd: state.progress.cost_usd,
            tokens: state.progress.tokens,
            waits_until: state.progress.waits_until.filter(|_| live),
            commit: state.progress.tip.clone(),
            criteria: findings.map(Findings::tally).unwrap_or_default(),
            plans: findings.map(|findings| findings.plans.clone()).unwrap_or_default(),
            unverified: state.is_unverified(),
            unproven: state.progress.unproven,
            spec_changed: state.progress.spec_changed,
            mirror_behind: state.outside.behind,
            landing: state.delivery().and_then(Landed::of),
            pull_request: facts.pull_request.clone(),
            taken_back,
            error: state.failure(),
            next: if live { None } else { next::of(facts).map(|next| next.command) },
            iterations: Folder::of(gate, &state.bead).iterations(first..=state.progress.iteration),
        })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Landed {
    /// Where the target went; null if the bead did not land.
    pub commit: Option<Oid>,
    pub reason: Option<Reason>,
    /// The required criteria that failed and were then changed or removed.
    pub spec_changed: Vec<String>,
}

impl Landed {
    fn of(delivery: &Delivery) -> Option<Self> {
        match delivery.clone() {
            Delivery::OnBranch | Delivery::Proposed { .. } => None,
            Delivery::Landed { commit, spec_changed } => {
                Some(Self { commit: Some(commit), reason: None, spec_changed })
            }
            Delivery::Refused { reason, .. } => {
                Some(Self { commit: None, reason: Some(reason), spec_changed: Vec::new() })
            }
        }
    }
}

/// The named beads' loops, or all. It starts no process.
pub fn read(gate: &Gate, named: &[BeadId], observer: &dyn Observer) -> Result<Vec<LoopFacts>> {
    let mut beads = named.to_vec();
    if named.is_empty() {
        let all = Folder::all(gate, &|error| observer.warn(&error.to_string()));
        beads.extend(all.into_iter().map(|state| state.bead));
    }
    let read_one = |bead: &BeadId| {
        // The lock before the state, or a loop that ends in between looks interrupted.
        let is_live = branch::has_live_loop(&gate.store, bead);
        Ok(LoopFacts { state: Folder::of(gate, bead).require_state()?, is_live })
    };
    beads.iter().map(read_one).collect()
}

/// For a loop that has just ended.
pub fn next_after(gate: &Gate, state: &State) -> Option<Next> {
    // Most end like this, and need no look at the target.
    if state.saw_landing() {
        return None;
    }
    next::of(
        facts::of_loops(gate, vec![LoopFacts { state: state.clone(), is_live: false }]).first()?,
    )
}

/// What `loop tell` did.
#[derive(Serialize, JsonSchema)]
pub struct Told {
    pub bead: BeadId,
    /// All that its prompts now carry, oldest first.
    pub guidance: Vec<String>,
    /// The command to go on with; null while the loop runs.
    pub next: Option<String>,
}
