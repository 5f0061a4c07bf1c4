//! Counts of tests, and the failures among them.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lines::{indent, is_blank};
use crate::text;

pub const MAX_FAILURES: usize = 1000;
const MESSAGE_CHARS: usize = 500;
const EXCERPT_LINES: usize = 20;
const EXCERPT_CHARS: usize = 2000;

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

impl TestFailure {
    pub fn new(name: &str, file: Option<&str>, message: &str, lines: &[&str]) -> Self {
        let lines: Vec<&str> =
            lines.iter().copied().skip_while(|line| is_blank(line)).take(EXCERPT_LINES).collect();
        let margin = lines.iter().filter(|line| !is_blank(line)).map(|line| indent(line)).min();
        let lines: Vec<&str> = lines
            .iter()
            .map(|line| line.get(margin.unwrap_or(0)..).unwrap_or_default().trim_end())
            .collect();
        let short = |line: &str| text::one_line(&text::cut(line.trim(), MESSAGE_CHARS));
        Self {
            name: short(name),
            file: file.map(short),
            message: short(message),
            excerpt: text::plain(text::cut(lines.join("\n").trim_end(), EXCERPT_CHARS).as_bytes()),
        }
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
}

/// What the readers of all runners find in one output: a command may start several.
#[derive(Default)]
pub struct Tally {
    pub counts: Option<TestResults>,
    /// Some runner ran tests without counting them, so any sum would be wrong.
    pub incomplete: bool,
    failures: Vec<TestFailure>,
    seen: HashSet<(String, Option<String>)>,
}

impl Tally {
    pub fn count(&mut self, counts: &TestResults) {
        self.counts = Some(self.counts.take().unwrap_or_default().plus(counts));
    }

    /// Runners repeat their failures at the end, so each is taken once.
    pub fn fail(&mut self, failure: TestFailure) {
        if self.failures.len() < MAX_FAILURES
            && self.seen.insert((failure.name.clone(), failure.file.clone()))
        {
            self.failures.push(failure);
        }
    }

    pub fn finish(self) -> Reading {
        match self.counts.filter(|_| !self.incomplete) {
            Some(counts) => Reading {
                tests: Some(TestResults { failures: self.failures, ..counts }),
                ..Reading::default()
            },
            None => Reading { uncounted: self.failures, ..Reading::default() },
        }
    }
}

/// Counts in the form `2 failed, 3 passed`; `None` if it holds no word that runners count by.
pub fn read_counts(summary: &str) -> Option<TestResults> {
    let words: Vec<&str> =
        summary.split([' ', ',', ';', '|']).filter(|word| !word.is_empty()).collect();
    let mut counts: Option<TestResults> = None;
    for pair in words.windows(2) {
        let Ok(n) = pair[0].parse::<u32>() else { continue };
        let more = match pair[1] {
            "passed" | "xpassed" | "xfailed" | "measured" | "expected" => TestResults::of(n, 0, 0),
            "failed" | "error" | "errors" | "timed" | "exec" => TestResults::of(0, n, 0),
            "skipped" | "ignored" | "todo" | "pending" => TestResults::of(0, 0, n),
            "deselected" | "total" | "warning" | "warnings" => TestResults::default(),
            _ => continue,
        };
        counts = Some(counts.unwrap_or_default().plus(&more));
    }
    counts
}
