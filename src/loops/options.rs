//! The options of `loop start` and `loop resume`.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::Result;
use crate::gate::land::combine::Strategy;
use crate::loops::state::settings::{LandingOptions, Settings};
use crate::spec::millis;

/// What was given on the command line. `None` leaves a value as it is.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub all: bool,
    /// For `git ralph run`: of the loops that have stopped, only those go on that have a reason to.
    pub is_selective: bool,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub reviewer: Option<String>,
    pub hold: bool,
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
    pub strategy: Option<Strategy>,
    pub cleanup: bool,
    pub push: bool,
    pub pr: bool,
    pub jobs: Option<usize>,
    pub budget: Option<f64>,
    pub budget_tokens: Option<u64>,
    pub archon_url: Option<String>,
}

impl Options {
    pub(super) fn has_budget(&self) -> bool {
        self.budget.is_some() || self.budget_tokens.is_some()
    }

    pub(super) fn landing(&self) -> LandingOptions {
        LandingOptions {
            strategy: self.strategy,
            cleanup: self.cleanup,
            push: self.push,
            pr: self.pr,
        }
    }

    /// These options, with the `earlier` ones for whatever is not given.
    pub(super) fn over(&self, earlier: &Self) -> Result<Self> {
        let given = serde_json::to_value(self)?;
        let mut all = serde_json::to_value(earlier)?;
        for (name, value) in given.as_object().into_iter().flatten() {
            if !matches!(value, Value::Null | Value::Bool(false)) {
                all[name] = value.clone();
            }
        }
        Ok(serde_json::from_value(all)?)
    }

    /// For a later command, which may run in another folder.
    pub(super) fn to_remember(&self) -> Result<Self> {
        let absolute = |path: &Option<PathBuf>| path.as_ref().map(std::path::absolute).transpose();
        let prompt_file = absolute(&self.prompt_file)?;
        let template = absolute(&self.template)?;
        Ok(Self { prompt_file, template, add_iterations: 0, ..self.clone() })
    }

    /// Changes the settings for which an option is given.
    pub(super) fn apply(&self, settings: &mut Settings) {
        let limits = &mut settings.limits;
        limits.max_iterations = self
            .max_iterations
            .unwrap_or(limits.max_iterations)
            .saturating_add(self.add_iterations);
        limits.max_time_ms = self.max_time.map(millis).or(limits.max_time_ms);
        limits.max_cost_usd = self.max_cost.or(limits.max_cost_usd);
        limits.agent_timeout_ms = self.timeout.map_or(limits.agent_timeout_ms, millis);
        limits.rate_limit_wait_ms = self.rate_limit_wait.map_or(limits.rate_limit_wait_ms, millis);
        settings.allow_shell |= self.allow_shell;
        if let Some(agent) = &self.agent {
            settings.agent.clone_from(agent);
        }
        settings.model = self.model.clone().or(settings.model.take());
        settings.reviewer = self.reviewer.clone().or(settings.reviewer.take());
        settings.hold |= self.hold;
        self.apply_landing(settings);
    }

    /// The same for only whether and how the bead lands.
    pub(super) fn apply_landing(&self, settings: &mut Settings) {
        settings.merge |= self.merge;
        let landing = &mut settings.landing_options;
        landing.strategy = self.strategy.or(landing.strategy);
        landing.cleanup |= self.cleanup;
        landing.push |= self.push;
        landing.pr |= self.pr;
    }
}
