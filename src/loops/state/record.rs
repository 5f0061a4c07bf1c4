//! What an iteration found, and the record that it leaves.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::Tokens;
use crate::git::work::Change;
use crate::loops::integrations::{PlanProgress, Tally};
use crate::model::{
    CriterionResult, Hold, Oid, PROOF, RunId, Status, TESTS_REWRITTEN, TESTS_SILENCED, TestResults,
};
use crate::spec::Severity;
use crate::store::{Record, Stored, digest};
use crate::text;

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
    pub run: Option<RunId>,
    pub cost_usd: Option<f64>,
    pub tokens: Option<Tokens>,
    /// The commands and other tools that the agent was not allowed to use.
    pub denied: Vec<String>,
    /// The duration in three parts: the agent, the criteria's commands, and all the rest.
    pub agent_ms: u64,
    pub criteria_ms: u64,
    pub controller_ms: u64,
    #[serde(skip)]
    pub changes: Vec<Change>,
}

impl Stored for Iteration {
    const RECORD: Record = Record::Iteration;
}

/// The result of judging the bead's tip.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    pub run: Option<RunId>,
    pub criteria: Vec<CriterionResult>,
    /// What kept the criteria from running or the bead from landing, such as a conflict.
    pub problem: Option<String>,
    pub problem_output: Option<String>,
    /// The target has commits that the bead lacks.
    pub behind: bool,
    /// Only repository-wide criteria fail, just as they do on the target.
    #[serde(default)]
    pub target_red: bool,
    /// The names of the holds that the agent may be able to clear, and of those that the reviewer can.
    #[serde(default)]
    pub for_agent: Vec<String>,
    #[serde(default)]
    pub for_reviewer: Vec<String>,
    pub plans: Vec<PlanProgress>,
    /// The validations of PRP tasks that failed.
    pub failed_tasks: Vec<CriterionResult>,
}

impl Findings {
    pub fn of_problem(problem: String) -> Self {
        Self { problem: Some(problem), ..Self::default() }
    }

    /// The required criteria that failed.
    pub fn blocking(&self) -> impl Iterator<Item = &CriterionResult> {
        self.criteria.iter().filter(|result| result.failed_at(Severity::Required))
    }

    pub fn passed(&self) -> bool {
        self.problem.is_none() && !self.criteria.iter().any(CriterionResult::blocks)
    }

    /// A digest of what fails and how: by the failing tests, or else by the last line without its times.
    /// `None` if nothing does.
    pub fn manner_of_failing(&self) -> Option<String> {
        static TIME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"[\d.]+ ?(ms|s|sec|seconds)\b|\d\d:\d\d:[\d.]+")
                .expect("the pattern is valid")
        });
        let mut manners = BTreeSet::new();
        for result in self.blocking().filter(|result| !result.holds()) {
            let tests = result.failing_tests();
            manners.extend(tests.iter().map(|test| (&result.name, Cow::from(&test.name))));
            if tests.is_empty() {
                manners.insert((&result.name, TIME.replace_all(&result.output, "")));
            }
        }
        let said = self.problem_output.as_deref().map(|said| TIME.replace_all(said, ""));
        (!self.passed() && !self.is_held()).then(|| digest(&(&self.problem, said, manners)))
    }

    /// Whether there is a required criterion. Without one, passing proves nothing.
    pub fn verifies(&self) -> bool {
        let is_guard = |it: &CriterionResult| {
            [TESTS_SILENCED, TESTS_REWRITTEN, PROOF].contains(&&*it.kind.to_string())
        };
        self.criteria
            .iter()
            .any(|result| result.severity == Severity::Required && !is_guard(result))
    }

    /// Whether only a judgment stands in the way.
    pub fn is_held(&self) -> bool {
        self.problem.is_none()
            && !self.passed()
            && !self.criteria.iter().any(CriterionResult::refuses)
    }

    pub fn holds(&self) -> Vec<Hold> {
        self.criteria.iter().filter_map(Hold::of).collect()
    }

    pub fn plans_done(&self) -> bool {
        !self.plans.is_empty() && self.plans.iter().all(|plan| plan.tally.done == plan.tally.total)
    }

    pub fn tally(&self) -> Tally {
        let passed = self.criteria.iter().filter(|result| result.status == Status::Passed);
        Tally { done: passed.count(), total: self.criteria.len() }
    }

    /// `, 2 skipped` to follow a tally, in which those would look like failures; else nothing.
    pub fn skipped_note(&self) -> String {
        match self.criteria.iter().filter(|result| result.status == Status::Skipped).count() {
            0 => String::new(),
            skipped => format!(", {skipped} skipped"),
        }
    }

    /// For the log: `1/2 criteria pass at 8279d502af; failing: test`.
    pub fn in_a_line(&self, commit: Option<&Oid>) -> String {
        if let Some(problem) = &self.problem {
            return problem.clone();
        }
        let Tally { done, total } = self.tally();
        let commit = commit.map_or("none", Oid::short);
        let mut line = format!("{done}/{total} criteria pass at {commit}{}", self.skipped_note());
        let failing = self.blocking_labels();
        if !failing.is_empty() {
            let how = if self.is_held() { "held for" } else { "failing" };
            line += &format!("; {how}: {}", text::some_of(&failing));
        }
        line
    }

    /// The names of the required criteria that failed. A name that several criteria have comes
    /// with the owner and the command.
    pub fn blocking_labels(&self) -> Vec<String> {
        let label = |result: &CriterionResult| {
            let namesakes = self.criteria.iter().filter(|other| other.name == result.name);
            let owner = match &result.bead {
                Some(bead) if !result.repository_wide => format!("of {bead}"),
                _ => "repository-wide".to_owned(),
            };
            match (namesakes.count(), &result.command) {
                (1, _) => result.name.clone(),
                (_, None) => format!("{} ({owner})", result.name),
                (_, Some(command)) => format!("{} ({owner}: {command})", result.name),
            }
        };
        self.blocking().filter(|result| self.is_held() || !result.holds()).map(label).collect()
    }

    /// The test counts of the criterion with the most tests. Criteria overlap, so a sum would mislead.
    pub fn tests(&self) -> Option<TestResults> {
        let each = self.criteria.iter().filter_map(|result| result.tests.as_ref());
        each.max_by_key(|tests| (tests.total, tests.failed)).cloned()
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
