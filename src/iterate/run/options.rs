//! The options of `loop start` and `loop resume`.

use std::path::PathBuf;
use std::time::Duration;

use crate::iterate::state::State;
use crate::spec::millis;

/// What was given on the command line. `None` leaves a value as it is.
#[derive(Default)]
pub struct Options {
    pub agent: Option<String>,
    pub allow_shell: bool,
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
    /// Applies the options that may change when a loop is resumed.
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
        state.allow_shell |= self.allow_shell;
        if let Some(agent) = &self.agent {
            state.agent.clone_from(agent);
        }
    }
}
