//! The documents that `--format json` prints: one a command, whatever happens.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Failure;
use crate::gate::verify::Verified;
use crate::model::{BeadId, Verdict};
use crate::report::feature::FeatureRun;
use crate::report::model::Report;

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Exit code 0.
    Passed,
    /// Exit code 1, or a loop that ended without completing.
    Failed,
    /// The command could not do its job.
    Error,
}

#[derive(Serialize, JsonSchema)]
pub struct Document<T> {
    pub format_version: u32,
    pub status: Status,
    pub exit_code: u8,
    #[serde(flatten)]
    pub body: T,
}

pub fn document(exit_code: u8, body: &impl Serialize) -> String {
    let status = match exit_code {
        0 => Status::Passed,
        2 | 130 => Status::Error,
        _ => Status::Failed,
    };
    let document = Document { format_version: FORMAT_VERSION, status, exit_code, body };
    // Bodies are structs of strings, numbers and lists, which always serialise.
    serde_json::to_string_pretty(&document).expect("a document serialises") + "\n"
}

/// What any command prints when it fails as a whole.
#[derive(Serialize, JsonSchema)]
pub struct ErrorBody<'a> {
    pub error: &'a Failure,
}

#[derive(Serialize, JsonSchema)]
pub struct VerifyBody<'a> {
    pub beads: Vec<VerifiedBead<'a>>,
}

#[derive(Serialize, JsonSchema)]
pub struct VerifiedBead<'a> {
    pub bead: &'a BeadId,
    pub status: Status,
    pub verdict: Option<&'a Verdict>,
    pub error: Option<&'a Failure>,
    /// With `--prove`: the required criteria that pass without the bead's work.
    pub unproven: Option<&'a [String]>,
}

impl<'a> VerifyBody<'a> {
    pub fn new(results: &'a [Verified]) -> Self {
        let bead = |verified: &'a Verified| VerifiedBead {
            bead: &verified.bead,
            status: match &verified.result {
                Ok(verdict) if verdict.passed() => Status::Passed,
                Ok(_) => Status::Failed,
                Err(_) => Status::Error,
            },
            verdict: verified.result.as_ref().ok(),
            error: verified.result.as_ref().err(),
            unproven: verified.unproven.as_deref(),
        };
        Self { beads: results.iter().map(bead).collect() }
    }
}

/// What `verify --feature` prints.
#[derive(Serialize, JsonSchema)]
pub struct FeatureBody<'a> {
    pub feature: &'a str,
    /// The paths of the four verification files.
    pub files: &'a [String],
    #[serde(flatten)]
    pub run: &'a FeatureRun,
}

#[derive(Serialize, JsonSchema)]
pub struct ReportBody<'a> {
    /// The line that the text format prints.
    pub completion: &'a str,
    pub report: &'a Report,
}
