//! What the user asks of a loop, and what is fixed when it starts.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::archon::Address;
use super::plan::Plans;
use super::state::{State, millis};
use crate::gate::specs::StoredSpec;
use crate::spec::Spec;

/// What was given on the command line. `None` leaves a value as it is.
#[derive(Default)]
pub struct Options {
    pub agent: Option<String>,
    pub prompt: Option<String>,
    pub prompt_file: Option<PathBuf>,
    pub template: Option<PathBuf>,
    pub promise: Option<String>,
    pub max_iterations: Option<u32>,
    pub add_iterations: u32,
    pub max_time: Option<Duration>,
    pub max_cost: Option<f64>,
    pub timeout: Option<Duration>,
    pub rate_limit_wait: Option<Duration>,
    pub merge: bool,
    pub jobs: usize,
    pub archon_url: Option<String>,
}

impl Options {
    /// Sets all that may differ from one run of a loop to the next.
    pub(super) fn apply(&self, state: &mut State) {
        let limits = &mut state.limits;
        limits.max_iterations = self
            .max_iterations
            .unwrap_or(limits.max_iterations)
            .saturating_add(self.add_iterations);
        limits.max_time_ms = self.max_time.map(millis).or(limits.max_time_ms);
        limits.max_cost_usd = self.max_cost.or(limits.max_cost_usd);
        limits.agent_timeout_ms = self.timeout.map_or(limits.agent_timeout_ms, millis);
        limits.rate_limit_wait_ms = self.rate_limit_wait.map_or(limits.rate_limit_wait_ms, millis);
        state.merge |= self.merge;
        if let Some(agent) = &self.agent {
            state.agent.clone_from(agent);
        }
    }
}

/// Copies of all that a loop is judged by, so that the agent's edits cannot move the goal.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub task: String,
    pub template: String,
    pub promise: Option<String>,
    pub spec: Spec,
    /// The bead's stored spec at the start; `None` if it had none.
    pub spec_text: Option<String>,
    pub plans: Plans,
    pub archon: Option<Address>,
    /// For the `Task:` line of a commit.
    pub task_id: String,
    /// Ignored files, such as `.env`, that we put in the worktree. They stay out of our commits
    /// even if the agent drops the rule that ignores them.
    pub copied: Vec<String>,
}

impl Terms {
    pub fn pinned(&self) -> StoredSpec {
        let text = self.spec_text.clone().unwrap_or_default();
        StoredSpec { text, spec: self.spec.clone(), warnings: Vec::new() }
    }
}
