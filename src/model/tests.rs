//! What a runner says of its tests: counts, failures, and each test by name.

use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestResults {
    pub total: u32,
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
    /// Those that the runner named, up to 1,000.
    pub failures: Vec<TestFailure>,
}

impl TestResults {
    pub fn of(passed: u32, failed: u32, skipped: u32) -> Self {
        let total = passed.saturating_add(failed).saturating_add(skipped);
        Self { total, passed, failed, skipped, failures: Vec::new() }
    }

    /// A skipped test did not run.
    pub fn ran(&self) -> u32 {
        self.passed.saturating_add(self.failed)
    }

    /// The counts of both, without their failures.
    pub fn plus(&self, other: &Self) -> Self {
        Self::of(
            self.passed.saturating_add(other.passed),
            self.failed.saturating_add(other.failed),
            self.skipped.saturating_add(other.skipped),
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestFailure {
    pub name: String,
    pub file: Option<String>,
    /// One line; empty if the runner gave none.
    pub message: String,
    pub excerpt: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed,
    /// Also one that is disabled, marked as to do, or expected to fail.
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestCase {
    /// Without the file, and without what changes from tree to tree, such as a line number.
    pub name: String,
    /// From the root of the tree. The tests of one file share the text.
    pub file: Option<Arc<str>>,
    pub status: TestStatus,
}

impl TestCase {
    /// What Jest calls a file that it could not load.
    pub const BROKEN_FILE: &str = "Test suite failed to run";

    /// Whether this is a runner's entry for a file that does not load, and no test.
    pub fn stands_for_its_file(&self) -> bool {
        let Some(file) = self.file.as_deref() else { return false };
        // pytest names it as a module.
        let as_module = self.name.replace('.', "/") + ".py";
        let is_its_name = Path::new(file).ends_with(&self.name) || file == as_module;
        self.status == TestStatus::Failed && (is_its_name || self.name == Self::BROKEN_FILE)
    }
}

/// All that one attempt tells about its tests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    /// `None` if the counts are unknown.
    pub tests: Option<TestResults>,
    /// The failures of a runner that names them but does not count.
    pub uncounted: Vec<TestFailure>,
    /// Why the `JUnit` file was of no use.
    pub junit_problem: Option<String>,
    /// Whether the output was too long to be read whole.
    #[serde(default)]
    pub is_too_long: bool,
    /// The failures in each runner's last summary. An earlier one may be of a run that was repeated.
    #[serde(default)]
    pub failed_in_the_end: u32,
    /// Whether Go showed a result from its test cache.
    #[serde(default)]
    pub is_replayed: bool,
    /// Every test, if the runner named them all. The list is too long to cache with the rest.
    #[serde(skip)]
    pub cases: Option<Vec<TestCase>>,
}

impl Reading {
    /// Past this, a part of the output would give a part of the count.
    pub const MAX_OUTPUT_MIB: usize = 16;

    /// What kept the tests from being read, or from being read from their report.
    pub fn problems(&self) -> Vec<String> {
        let mut problems = Vec::from_iter(self.junit_problem.clone());
        if self.is_too_long {
            problems.push(format!("its output is past the limit of {} MiB", Self::MAX_OUTPUT_MIB));
        }
        problems
    }
}
