//! What a loop is asked to do. A command sets this as it opens the loop, and no step changes it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::gate::land::combine::Strategy;
use crate::model::BranchName;

pub const MAX_ITERATIONS: u32 = 100_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub title: String,
    pub branch: BranchName,
    pub target: BranchName,
    pub worktree: PathBuf,
    pub agent: String,
    #[serde(default)]
    pub model: Option<String>,
    /// `None` stands for the agent itself.
    #[serde(default)]
    pub reviewer: Option<String>,
    /// A person wants to see the work before it lands.
    #[serde(default)]
    pub hold: bool,
    #[serde(default)]
    pub allow_shell: bool,
    pub merge: bool,
    #[serde(default)]
    pub landing_options: LandingOptions,
    pub limits: Limits,
    /// Whether it needs a sign that the agent is done, such as the promise, as well as passing.
    pub needs_signal: bool,
    /// It was taken by `--all`, and must not break the beads that have landed since its fork.
    #[serde(default)]
    pub in_backlog: bool,
    /// The runs that pay for it, the current one last. An earlier one stays if it has a budget.
    pub runs: Vec<String>,
}

impl Settings {
    /// The reviewer's command; `None` if its part is left to a person.
    pub fn reviewer(&self) -> Option<&str> {
        let reviewer = self.reviewer.as_deref().unwrap_or(&self.agent);
        (!reviewer.trim().eq_ignore_ascii_case("none")).then_some(reviewer)
    }
}

/// How `--merge` lands the bead.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LandingOptions {
    pub strategy: Option<Strategy>,
    pub cleanup: bool,
    pub push: bool,
    /// It goes on a pull request, and its target is the forge's branch, such as `origin/main`.
    #[serde(default)]
    pub pr: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Limits {
    pub max_iterations: u32,
    pub max_time_ms: Option<u64>,
    pub max_cost_usd: Option<f64>,
    pub agent_timeout_ms: u64,
    /// The first wait after a rate limit; each further one doubles.
    pub rate_limit_wait_ms: u64,
    pub safety: Safety,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Safety {
    pub max_files: Option<u32>,
    pub max_lines: Option<u32>,
    pub review_after: Option<u32>,
}
