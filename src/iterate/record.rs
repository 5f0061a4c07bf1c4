//! What an iteration found, and the record that it leaves.

use std::sync::LazyLock;

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::gate::verdict::{Cause, CriterionResult, Status};
use crate::git::Oid;
use crate::git::work::Change;
use crate::spec::Severity;

/// A record lists no more files than this, however many changed.
pub const LISTED_FILES: usize = 200;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Iteration {
    pub n: u32,
    pub started_at: String,
    pub completed_at: String,
    pub duration_seconds: f64,
    pub summary: String,
    pub files_changed: Vec<String>,
    /// The test counts are null when no criterion's output gave them.
    pub tests_run: Option<u32>,
    pub tests_passed: Option<u32>,
    pub tests_failed: Option<u32>,
    /// Null without a `build` criterion.
    pub build_success: Option<bool>,
    pub commit_sha: Option<String>,
    pub criteria_passed: usize,
    pub criteria_total: usize,
    /// The required criteria that failed, by name.
    pub failed: Vec<String>,
    pub promised: bool,
    /// The id that `git ralph log --run` takes.
    pub run: Option<String>,
    pub cost_usd: Option<f64>,
    /// The duration in three parts: the agent, the criteria's commands, and all the rest.
    pub agent_ms: u64,
    pub criteria_ms: u64,
    pub controller_ms: u64,
    #[serde(skip)]
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub done: usize,
    pub total: usize,
}

impl Tally {
    pub fn percent(self) -> usize {
        (self.done * 100).checked_div(self.total).unwrap_or(0)
    }
}

/// How far a Spec Kit checklist or a PRP plan has come.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct PlanProgress {
    pub path: String,
    #[serde(flatten)]
    pub tally: Tally,
    /// The first few items that are not done.
    pub open: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Tests {
    pub run: u32,
    pub passed: u32,
    pub failed: u32,
}

/// What the gate's engine made of the bead's tip.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    pub run: Option<String>,
    pub criteria: Vec<CriterionResult>,
    /// What kept the criteria from running or the bead from landing, such as a conflict.
    pub problem: Option<String>,
    pub problem_output: Option<String>,
    /// The target has commits that the bead lacks.
    pub behind: bool,
    pub plans: Vec<PlanProgress>,
    /// The validations of PRP tasks that failed.
    pub failed_tasks: Vec<CriterionResult>,
}

impl Findings {
    pub fn of_problem(problem: String) -> Self {
        Self { problem: Some(problem), ..Self::default() }
    }

    pub fn blocking(&self) -> impl Iterator<Item = &CriterionResult> {
        self.criteria.iter().filter(|result| result.blocks())
    }

    pub fn passed(&self) -> bool {
        self.problem.is_none() && self.blocking().next().is_none()
    }

    /// Whether anything could have failed.
    pub fn verifies(&self) -> bool {
        self.criteria.iter().any(|result| result.severity == Severity::Required)
    }

    pub fn awaits_only_sign_offs(&self) -> bool {
        self.problem.is_none()
            && !self.passed()
            && self.blocking().all(|result| result.cause == Some(Cause::NeedsSignOff))
    }

    pub fn plans_done(&self) -> bool {
        !self.plans.is_empty() && self.plans.iter().all(|plan| plan.tally.done == plan.tally.total)
    }

    pub fn tally(&self) -> Tally {
        let passed = self.criteria.iter().filter(|result| result.status == Status::Passed);
        Tally { done: passed.count(), total: self.criteria.len() }
    }

    pub fn tests(&self) -> Option<Tests> {
        self.criteria.iter().filter_map(tests_of).reduce(|sum, next| Tests {
            run: sum.run.saturating_add(next.run),
            passed: sum.passed.saturating_add(next.passed),
            failed: sum.failed.saturating_add(next.failed),
        })
    }

    pub fn build_success(&self) -> Option<bool> {
        let builds = self.criteria.iter().filter(|result| result.kind == "build");
        builds.map(|result| result.status == Status::Passed).reduce(|all, next| all && next)
    }

    /// The total that coverage.py, Istanbul, `go test` or tarpaulin printed, in percent.
    pub fn coverage(&self) -> Option<&str> {
        static TOTAL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"(?m)^TOTAL[ 0-9]* ([0-9.]+)%$|^All files *\| *([0-9.]+)|coverage: ([0-9.]+)%|^([0-9.]+)% coverage",
            )
            .expect("the pattern is valid")
        });
        let found =
            self.criteria.iter().rev().find_map(|result| TOTAL.captures(&result.excerpt))?;
        Some(found.iter().skip(1).flatten().next()?.as_str())
    }
}

pub fn tests_of(result: &CriterionResult) -> Option<Tests> {
    let tests = result.tests.as_ref()?;
    Some(Tests { run: tests.total, passed: tests.passed, failed: tests.failed })
}

pub fn short(commit: Option<&Oid>) -> &str {
    commit.map_or("none", Oid::short)
}
