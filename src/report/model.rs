//! The report, as `--format json` gives it. A count that no file states is null, never zero.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
pub enum Source {
    #[serde(rename = "V-Build")]
    Build,
    #[serde(rename = "V-Tests")]
    Tests,
    #[serde(rename = "V-Tasks")]
    Tasks,
    #[serde(rename = "V-Feature")]
    Feature,
}

impl Source {
    pub const ALL: [Self; 4] = [Self::Build, Self::Tests, Self::Tasks, Self::Feature];

    pub fn file_name(self) -> &'static str {
        ["v-build.md", "v-tests.md", "v-tasks.md", "v-feature.md"][self as usize]
    }
}

/// What became of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    Pass,
    Partial,
    Fail,
    NeedsRevision,
    Error,
    Missing,
    Empty,
    /// It has content, but no status that can be read.
    Unreadable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Conclusion {
    Done,
    NeedsRevision,
    Error,
}

/// The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub enum Severity {
    Critical,
    High,
    Medium,
    Low,
}

impl Severity {
    pub const ALL: [Self; 4] = [Self::Critical, Self::High, Self::Medium, Self::Low];
}

/// How a task or a feature criterion fared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Passed,
    Partial,
    Failed,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub enum Readiness {
    Ready,
    #[serde(rename = "Partially Ready")]
    PartiallyReady,
    #[serde(rename = "Not Ready")]
    NotReady,
}

/// How an item came by its tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    StatedId,
    FailingTest,
    TouchedFile,
    ImpactPath,
    #[default]
    Unassigned,
}

crate::text::display_as_serialised!(Source, State, Conclusion, Severity, Readiness);

#[derive(Serialize, JsonSchema)]
pub struct Report {
    /// The slug.
    pub feature: String,
    pub result: Conclusion,
    /// The row of the decision table that gave the result, from 1 to 5.
    pub rule: u8,
    pub files: [File; 4],
    pub build: Build,
    pub tests: Tests,
    pub tasks: Vec<Task>,
    pub feature_level: FeatureLevel,
    /// Each once, the gravest first.
    pub issues: Vec<Issue>,
    pub tensions: Vec<Tension>,
    /// The gravest first.
    pub actions: Vec<Action>,
    pub warnings: Vec<String>,
}

impl Report {
    pub fn file(&self, source: Source) -> &File {
        &self.files[source as usize]
    }

    /// Such as `0 Critical, 1 High, 0 Medium, 2 Low`.
    pub fn issue_counts(&self) -> String {
        let count =
            |severity| self.issues.iter().filter(|issue| issue.severity == severity).count();
        Severity::ALL.map(|severity| format!("{} {severity}", count(severity))).join(", ")
    }
}

#[derive(Serialize, JsonSchema)]
pub struct File {
    pub source: Source,
    pub state: State,
    /// The status in the file's words, or why it could not be read.
    pub detail: String,
}

impl File {
    /// What is wrong with the file itself, as opposed to what it reports.
    pub fn warning(&self) -> Option<String> {
        let name = self.source.file_name();
        match self.state {
            State::Missing => Some(format!("{name} is missing")),
            State::Empty => Some(format!("{name} is empty, and counts as DONE with no findings")),
            State::Unreadable => Some(format!("{name} has no readable status: {}", self.detail)),
            _ => None,
        }
    }
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Build {
    pub system: Option<String>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub environment: Vec<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Tests {
    pub total: Option<u32>,
    pub passing: Option<u32>,
    pub failing: Option<u32>,
    pub skipped: Option<u32>,
    /// Whether the counts leave out a criterion that gave none.
    pub partial: bool,
    pub duration: Option<String>,
    pub failures: Vec<FailingTest>,
    pub cross_task: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct FailingTest {
    pub name: String,
    pub file: Option<String>,
    pub message: String,
    pub excerpt: String,
    #[serde(skip)]
    pub evidence: Evidence,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Task {
    pub id: String,
    pub title: String,
    pub status: Mark,
    pub issues: String,
    /// The files that it touched, where stated.
    pub files: Vec<String>,
    #[serde(skip)]
    pub impact_paths: Vec<String>,
    #[serde(skip)]
    pub evidence: Evidence,
    /// The line of Failing Task IDs that overrules an entry which passes it.
    #[serde(skip)]
    pub overruled_by: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct FeatureLevel {
    pub readiness: Option<Readiness>,
    pub criteria: Vec<Check>,
    pub regressions: Vec<Check>,
    #[serde(skip)]
    pub readiness_quote: String,
    /// The file says so, as opposed to listing none that can be read.
    #[serde(skip)]
    pub has_no_criteria: bool,
}

/// A feature criterion, or a regression.
#[derive(Serialize, JsonSchema)]
pub struct Check {
    pub title: String,
    pub status: Mark,
    pub gaps: String,
    #[serde(skip)]
    pub evidence: Evidence,
}

/// What an entry says that can tie it to a task, and the entry as it was written.
#[derive(Clone, Default)]
pub struct Evidence {
    /// From a field that is there to name tasks; `None` without one.
    pub stated: Option<Vec<String>>,
    /// The words that follow "Task" in its prose.
    pub mentioned: Vec<String>,
    /// Whatever in it may be the name of a test.
    pub names: Vec<String>,
    pub files: Vec<String>,
    pub quote: String,
}

/// One file's account of an issue.
#[derive(Serialize, JsonSchema)]
pub struct Finding {
    pub source: Source,
    /// Null if none is stated; it then counts as Medium.
    pub severity: Option<Severity>,
    pub title: String,
    pub what: String,
    #[serde(rename = "where")]
    pub place: String,
    pub impact: String,
    pub action: String,
    /// It stands outside the list of issues, where a file may repeat itself.
    #[serde(skip)]
    pub aside: bool,
    #[serde(skip)]
    pub evidence: Evidence,
}

#[derive(Serialize, JsonSchema)]
pub struct Issue {
    /// The gravest that any source gives it.
    pub severity: Severity,
    pub sources: Vec<Source>,
    pub assignment: Assignment,
    /// Never empty; the gravest account first.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Assignment {
    /// Empty if unassigned.
    pub tasks: Vec<String>,
    pub basis: Basis,
    /// The tasks that the evidence fits equally well, so that none was chosen.
    pub candidates: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Action {
    pub priority: Severity,
    #[serde(flatten)]
    pub assignment: Assignment,
    #[serde(rename = "action")]
    pub text: String,
    pub sources: Vec<Source>,
    /// The entry that it comes from; `None` for a task's own, and for a gap.
    #[serde(skip)]
    pub origin: Option<Side>,
}

#[derive(Serialize, JsonSchema)]
pub struct Tension {
    pub category: String,
    pub sides: [Side; 2],
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Side {
    pub source: Source,
    pub quote: String,
}
