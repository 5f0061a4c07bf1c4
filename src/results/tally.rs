//! Adding up what the readers find in one output.

use std::collections::{HashMap, HashSet};

use super::lines::{indent, is_blank};
use crate::model::{Reading, TestCase, TestFailure, TestResults, TestStatus};
use crate::text;

const MAX_FAILURES: usize = 1000;

const MESSAGE_CHARS: usize = 500;

const EXCERPT_LINES: usize = 20;

const EXCERPT_CHARS: usize = 2000;

/// A failure cut to size; `lines` are what the runner printed about it.
pub fn failure(name: &str, file: Option<&str>, message: &str, lines: &[&str]) -> TestFailure {
    let lines: Vec<&str> =
        lines.iter().copied().skip_while(|line| is_blank(line)).take(EXCERPT_LINES).collect();
    let margin = lines.iter().filter(|line| !is_blank(line)).map(|line| indent(line)).min();
    let lines: Vec<&str> = lines
        .iter()
        .map(|line| line.get(margin.unwrap_or(0)..).unwrap_or_default().trim_end())
        .collect();
    let short = |line: &str| text::one_line(&text::cut(line.trim(), MESSAGE_CHARS));
    TestFailure {
        name: short(name),
        file: file.map(short),
        message: short(message),
        excerpt: text::plain(text::cut(lines.join("\n").trim_end(), EXCERPT_CHARS).as_bytes()),
    }
}

pub fn case(name: impl Into<String>, file: Option<&str>, status: TestStatus) -> TestCase {
    TestCase { name: name.into(), file: file.map(Into::into), status }
}

/// What the readers of all runners find in one output: a command may start several.
#[derive(Default)]
pub struct Tally {
    pub counts: Option<TestResults>,
    /// Some runner ran tests without counting them, so any sum would be wrong.
    pub incomplete: bool,
    pub is_replayed: bool,
    /// How many tests failed, by the last summary of each runner, test binary or package.
    last_failed: HashMap<String, u32>,
    /// Some runner counted tests without naming them all.
    unnamed: bool,
    cases: Vec<TestCase>,
    failures: Vec<TestFailure>,
    seen: HashSet<(String, Option<String>)>,
}

impl Tally {
    /// Notes the failures in a summary. It replaces an earlier one of the same `source`, since a
    /// script may run its tests again.
    pub fn summary(&mut self, source: &str, failed: u32) {
        self.last_failed.insert(source.to_owned(), failed);
    }

    /// Counts tests whose names are unknown.
    pub fn count(&mut self, counts: &TestResults) {
        self.unnamed |= counts.total > 0;
        self.count_all(counts, []);
    }

    /// Counts tests, and takes the cases for their names if the two agree.
    pub fn count_named(&mut self, counts: &TestResults, cases: Vec<TestCase>) {
        let failed = cases.iter().filter(|case| case.status == TestStatus::Failed).count();
        if (cases.len(), failed) == (counts.total as usize, counts.failed as usize) {
            self.count_all(counts, cases);
        } else {
            self.count(counts);
        }
    }

    /// Counts tests that are known to be all among the cases.
    pub fn count_all(&mut self, counts: &TestResults, cases: impl IntoIterator<Item = TestCase>) {
        self.counts = Some(self.counts.take().unwrap_or_default().plus(counts));
        // Neighbours share their file's name at once, which lowers the peak memory of a large suite.
        for mut case in cases {
            if let Some(last) = self.cases.last().filter(|last| last.file == case.file) {
                case.file.clone_from(&last.file);
            }
            self.cases.push(case);
        }
    }

    pub fn count_case(&mut self, case: TestCase) {
        let is = |status| u32::from(case.status == status);
        let counts = TestResults::of(
            is(TestStatus::Passed),
            is(TestStatus::Failed),
            is(TestStatus::Skipped),
        );
        self.count_all(&counts, [case]);
    }

    pub fn wants_failures(&self) -> bool {
        self.failures.len() < MAX_FAILURES
    }

    /// Runners repeat their failures at the end of their output, so each is taken once.
    pub fn fail(&mut self, failure: TestFailure) {
        if self.wants_failures() && self.seen.insert((failure.name.clone(), failure.file.clone())) {
            self.list(failure);
        }
    }

    /// Takes a failure from a report file, where two of one name are two tests.
    pub fn list(&mut self, failure: TestFailure) {
        self.failures.push(failure);
    }

    pub fn finish(self) -> Reading {
        let rest = Reading {
            failed_in_the_end: self.last_failed.into_values().fold(0, u32::saturating_add),
            is_replayed: self.is_replayed,
            ..Reading::default()
        };
        match self.counts.filter(|_| !self.incomplete) {
            Some(counts) => Reading {
                tests: Some(TestResults { failures: self.failures, ..counts }),
                cases: (!self.unnamed).then_some(self.cases),
                ..rest
            },
            None => Reading { uncounted: self.failures, ..rest },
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
            "passed" | "xpassed" | "measured" => TestResults::of(n, 0, 0),
            "failed" | "error" | "errors" | "timed" | "exec" => TestResults::of(0, n, 0),
            // An expected failure is no pass.
            "skipped" | "ignored" | "todo" | "pending" | "xfailed" | "expected" => {
                TestResults::of(0, 0, n)
            }
            "deselected" | "total" | "warning" | "warnings" => TestResults::default(),
            _ => continue,
        };
        counts = Some(counts.unwrap_or_default().plus(&more));
    }
    counts
}
