//! What a run found, and the pure rules that turn a command's outcome into a result.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::{BeadId, RunId};
use super::oid::Oid;
use super::tests::{Reading, TestFailure, TestResults};
use crate::spec::{Criterion, CriterionKind, Severity};
use crate::text;

/// The name and type of the criterion that stands for the `protect` paths.
pub const PROTECT: &str = "protect";
/// The same for the test guard's two criteria, and for the one that `prove: true` adds.
pub const TESTS_SILENCED: &str = "tests-silenced";
pub const TESTS_REWRITTEN: &str = "tests-rewritten";
pub const PROOF: &str = "proof";
/// The same for changed checks, and for `--hold`.
pub const CHECKS_CHANGED: &str = "checks-changed";
pub const HOLD: &str = "hold";
pub(super) const SIGN_OFF: &str = "a person must sign off";
const SHORT_OUTPUT: usize = 200;
pub const COMMAND_NOT_FOUND: i32 = 127;

/// What running a command came to, before a criterion's timeout, retries and `min_tests` are applied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// `None` after a timeout.
    pub exit_code: Option<i32>,
    /// Of the last attempt.
    pub duration_ms: u64,
    pub attempts: u32,
    pub excerpt: String,
    pub log: PathBuf,
    #[serde(default)]
    pub reading: Reading,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    /// Not run, because of an earlier failure.
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    ExitCode,
    Timeout,
    NeedsSignOff,
    ProtectedPath,
    /// No test ran, or fewer than `min_tests` asks for, or their number is unknown.
    TooFewTests,
    /// The command exited with 0, but its runner reports a failure.
    TestsFailed,
    /// Tests of the target are skipped, gone, or fail unnoticed.
    TestsSilenced,
    /// Tests pass only as the bead has changed them.
    TestsRewritten,
    /// None of the bead's required criteria fails without its work.
    NotProven,
    /// The target's checks fail on the bead's code, and it has changed them. Or it changes hooks.
    ChecksChanged,
    NeedsReview,
    /// The user wants to see the work first.
    OnHold,
}

impl Cause {
    /// Whether only a judgment can settle it, so that the bead is held rather than refused.
    pub fn holds(self) -> bool {
        !matches!(
            self,
            Self::ExitCode
                | Self::Timeout
                | Self::ProtectedPath
                | Self::TooFewTests
                | Self::TestsFailed
        )
    }
}

/// Why a result did not need a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reuse {
    /// It comes from this very tree.
    Tree,
    /// It comes from a tree with the same declared `inputs`.
    Inputs,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CriterionResult {
    /// Null for a repository-wide criterion that ran once for all beads.
    pub bead: Option<BeadId>,
    pub repository_wide: bool,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: CriterionKind,
    pub severity: Severity,
    pub command: Option<String>,
    pub status: Status,
    pub cause: Option<Cause>,
    pub exit_code: Option<i32>,
    /// One line that says what went wrong.
    pub output: String,
    /// The end of the command's output.
    pub excerpt: String,
    /// The file with the command's full output.
    pub log: Option<String>,
    pub duration_ms: u64,
    pub attempts: u32,
    /// It passed, but only on a retry.
    pub flaky: bool,
    pub reused: Option<Reuse>,
    pub warnings: Vec<String>,
    /// Null if the counts are unknown, which is not the same as zero.
    pub tests: Option<TestResults>,
    /// While `tests` is null: the failures of a runner that names them but does not count.
    #[serde(default)]
    pub uncounted_failures: Vec<TestFailure>,
    /// Only for `tests-silenced`: how many tests the target lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests_added: Option<usize>,
}

impl CriterionResult {
    pub fn skipped(criterion: &Criterion) -> Self {
        Self {
            bead: None,
            repository_wide: false,
            name: criterion.name.clone(),
            kind: criterion.kind.clone(),
            severity: criterion.severity,
            command: criterion.command.clone(),
            status: Status::Skipped,
            cause: None,
            exit_code: None,
            output: String::new(),
            excerpt: String::new(),
            log: None,
            duration_ms: 0,
            attempts: 0,
            flaky: false,
            reused: None,
            warnings: Vec::new(),
            tests: None,
            uncounted_failures: Vec::new(),
            tests_added: None,
        }
    }

    pub fn passed(criterion: &Criterion) -> Self {
        Self { status: Status::Passed, ..Self::skipped(criterion) }
    }

    pub fn failing(self, cause: Cause, output: &str) -> Self {
        Self {
            status: Status::Failed,
            cause: Some(cause),
            output: text::cut(output, SHORT_OUTPUT),
            ..self
        }
    }

    /// A shared command runs with the most generous limits; each criterion then applies its own.
    pub fn of_outcome(criterion: &Criterion, outcome: &Outcome) -> Self {
        let result = Self {
            status: Status::Passed,
            exit_code: outcome.exit_code,
            excerpt: outcome.excerpt.clone(),
            log: Some(outcome.log.to_string_lossy().into_owned()),
            duration_ms: outcome.duration_ms,
            attempts: outcome.attempts,
            warnings: match criterion.runs_tests() || criterion.junit.is_some() {
                true => outcome.reading.problems(),
                false => Vec::new(),
            },
            tests: outcome.reading.tests.clone(),
            uncounted_failures: outcome.reading.uncounted.clone(),
            ..Self::skipped(criterion)
        };
        let last_line = last_words(&outcome.excerpt);
        match outcome.exit_code.filter(|_| outcome.duration_ms <= criterion.timeout_ms) {
            None => Self { exit_code: None, ..result }.failing(
                Cause::Timeout,
                &format!("timeout after {}s", seconds(criterion.timeout_ms)),
            ),
            Some(0) if outcome.attempts > criterion.retries + 1 => result.failing(
                Cause::ExitCode,
                "it passed only on a retry, which this criterion does not allow",
            ),
            Some(0) => {
                Self { flaky: outcome.attempts > 1, ..result }.counted(criterion, &outcome.reading)
            }
            Some(COMMAND_NOT_FOUND) if last_line.is_empty() => {
                result.failing(Cause::ExitCode, "command not found")
            }
            Some(_) => {
                let message = result.failing_tests().iter().find(|test| !test.message.is_empty());
                let output = message.map_or(last_line, |test| &test.message).to_owned();
                result.failing(Cause::ExitCode, &output)
            }
        }
    }

    /// An exit code of 0 proves little if a test failed, or if none ran.
    fn counted(mut self, criterion: &Criterion, reading: &Reading) -> Self {
        let failing = |count: u32| text::count(count as usize, "failing test");
        if criterion.runs_tests() && reading.failed_in_the_end > 0 {
            let said = format!("it reports {}", failing(reading.failed_in_the_end));
            return self.failing(Cause::TestsFailed, &said);
        }
        if reading.is_replayed {
            let said = "Go replayed a cached result; give `go test` the flag -count=1";
            return self.failing(Cause::TooFewTests, said);
        }
        if let Some(failed) = self.tests.as_ref().map(|tests| tests.failed).filter(|n| *n > 0) {
            self.warnings.push(format!("it exited with 0, though it reports {}", failing(failed)));
        }
        let min_tests = criterion.min_tests;
        match (self.tests.as_ref().map(TestResults::ran), min_tests) {
            (Some(ran), Some(least)) if ran < least => {
                let tests = text::count(ran as usize, "test");
                self.failing(Cause::TooFewTests, &format!("{tests} ran, and `min_tests` is {least}"))
            }
            (None, Some(least @ 1..)) => self.failing(
                Cause::TooFewTests,
                &format!("the number of tests is unknown, and `min_tests` is {least}; have the runner write a JUnit file, and name it in `junit`"),
            ),
            (Some(0), None) if criterion.runs_tests() => self.without_tests(),
            (Some(0), None) => {
                self.warnings.push("it ran no tests; `min_tests: 1` makes that a failure".into());
                self
            }
            _ => self,
        }
    }

    /// The failure of a test command that ran no test.
    pub fn without_tests(self) -> Self {
        self.failing(Cause::TooFewTests, "it ran no tests")
    }

    pub fn failing_tests(&self) -> &[TestFailure] {
        self.tests.as_ref().map_or(&self.uncounted_failures, |tests| &tests.failures)
    }

    pub fn of_sign_off(criterion: &Criterion, approved: bool) -> Self {
        let result = Self {
            excerpt: text::plain(criterion.check.as_deref().unwrap_or_default().trim().as_bytes()),
            ..Self::skipped(criterion)
        };
        match (approved, criterion.is_for_reviewer()) {
            (true, _) => Self { status: Status::Passed, ..result },
            (false, true) => result.failing(Cause::NeedsReview, "it awaits a review"),
            (false, false) => result.failing(Cause::NeedsSignOff, SIGN_OFF),
        }
    }

    /// A check that is shown, and that nobody is asked to judge.
    pub fn only_listed(criterion: &Criterion) -> Self {
        let excerpt = Self::of_sign_off(criterion, true).excerpt;
        Self { severity: Severity::Optional, excerpt, ..Self::skipped(criterion) }
    }

    pub fn of_violations(paths: &[String]) -> Self {
        let message = format!("changes protected paths: {}", text::some_of(paths));
        Self { excerpt: message.clone(), ..Self::skipped(&Criterion::new(PROTECT, None)) }
            .failing(Cause::ProtectedPath, &message)
    }

    pub fn failed_at(&self, severity: Severity) -> bool {
        self.status == Status::Failed && self.severity == severity
    }

    /// Whether it stands in the way of a landing.
    pub fn blocks(&self) -> bool {
        self.severity == Severity::Required && self.status != Status::Passed
    }

    /// Whether it does so only until someone has judged it.
    pub fn holds(&self) -> bool {
        self.blocks() && self.cause.is_some_and(Cause::holds)
    }

    /// Whether it does so whatever anyone thinks.
    pub fn refuses(&self) -> bool {
        self.blocks() && !self.holds()
    }
}

/// The last line that has any. Maven ends every failure with the same advice, so there it is the first error.
fn last_words(output: &str) -> &str {
    let mut lines = output.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_of_maven = lines.clone().any(|line| line.starts_with("[ERROR] [Help 1]"));
    let first_error = lines
        .clone()
        .find(|line| is_of_maven && line.starts_with("[ERROR] ") && !line.ends_with(':'));
    first_error.or_else(|| lines.next_back()).unwrap_or_default()
}

/// Milliseconds as seconds, with no more digits than needed.
pub fn seconds(millis: u64) -> String {
    let exact = format!("{}.{:03}", millis / 1000, millis % 1000);
    exact.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// The results of all criteria on one tree.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    /// The id that `git ralph log --run` takes.
    pub run: RunId,
    pub beads: Vec<BeadId>,
    /// Null for a worktree that was judged as it is.
    pub commit: Option<Oid>,
    pub tree: Option<Oid>,
    pub base: Option<Oid>,
    pub worktree: String,
    /// Whether earlier runs supplied every command's result.
    pub cached: bool,
    pub criteria: Vec<CriterionResult>,
}

impl Verdict {
    pub fn passed(&self) -> bool {
        !self.criteria.iter().any(CriterionResult::blocks)
    }

    /// Whether its commands pass, and something is left that only a judgment can settle.
    pub fn is_held(&self) -> bool {
        !self.passed() && !self.criteria.iter().any(CriterionResult::refuses)
    }

    /// `None` unless a commit passed against a base.
    pub fn pass(&self) -> Option<Passed> {
        let (base, commit) = self.base.clone().zip(self.commit.clone())?;
        self.passed().then_some(Passed { base, commit })
    }

    /// The first bead before `bead` that fails here, unless `bead` fails by itself.
    pub fn blocker_of(&self, bead: &BeadId) -> Option<&BeadId> {
        let fails = |bead: &BeadId| {
            self.blocking()
                .any(|result| !result.repository_wide && result.bead.as_ref() == Some(bead))
        };
        let mut below = self.beads.iter().take_while(|other| *other != bead);
        below.find(|other| fails(other)).filter(|_| !fails(bead))
    }

    /// The beads that have a required criterion of their own which failed.
    pub fn owners_of_failures(&self) -> Vec<BeadId> {
        let owns =
            |bead: &&BeadId| self.blocking().any(|result| result.bead.as_ref() == Some(bead));
        self.beads.iter().filter(owns).cloned().collect()
    }

    /// The required criteria that failed.
    pub fn blocking(&self) -> impl Iterator<Item = &CriterionResult> {
        self.criteria.iter().filter(|result| result.failed_at(Severity::Required))
    }
}

/// The right to move a branch from `base` to `commit`. Only a passed verdict can make one.
pub struct Passed {
    base: Oid,
    commit: Oid,
}

impl Passed {
    pub fn base(&self) -> &Oid {
        &self.base
    }

    pub fn commit(&self) -> &Oid {
        &self.commit
    }
}
