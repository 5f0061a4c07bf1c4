//! What users write: a bead's spec, and the repository's `.ralph.toml`. Nothing here does I/O.

mod append;
mod config;
mod criterion;
mod fields;
mod globs;
mod locate;
mod node;
#[cfg(test)]
pub mod schema;
#[cfg(test)]
mod tests;
mod yaml;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use append::{NewCriterion, append};
pub use config::{CONFIG_FILE, Config, PushPolicy};
pub use criterion::{Criterion, Severity, parse_duration};
pub use globs::Globs;

use crate::text;
use fields::Fields;
use node::{Fault, Node, Place};

pub const MAX_BYTES: usize = 1024 * 1024;

const SPEC_KEYS: &[&str] =
    &["acceptance_criteria", "completion_promise", "max_iterations", "impact_paths", "protect"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spec {
    pub bead_id: Option<String>,
    pub title: Option<String>,
    pub completion_promise: Option<String>,
    pub max_iterations: Option<u32>,
    pub impact_paths: Vec<String>,
    pub protect: Vec<String>,
    #[serde(rename = "acceptance_criteria")]
    pub criteria: Vec<Criterion>,
    /// The Markdown around the YAML: the task.
    pub body: String,
    pub warnings: Vec<String>,
}

/// Why a spec or a config cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub line: usize,
    pub message: String,
}

impl Problem {
    fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

/// A file's text, or a refusal of one that is too large or in an unknown encoding.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > MAX_BYTES {
        return Err(Problem::at(
            1,
            "it is larger than the limit of 1 MiB; move long text or scripts into files",
        ));
    }
    text::decode(bytes)
        .map_err(|bad| Problem::at(bad.line, "this is not UTF-8 text; save the file as UTF-8"))
}

/// Whether a note means to be a spec. One that does must parse; any other is not ours.
pub fn is_mentioned(bytes: &[u8]) -> bool {
    let text = text::decode_lossy(bytes).to_lowercase();
    ["ralph_spec", "ralph-spec", "acceptance_criteria"].iter().any(|word| text.contains(word))
}

/// Whether a text has the key or the heading of a spec, and does not just talk about one.
pub fn is_present(text: &str) -> bool {
    text.lines().any(locate::is_anchor)
}

impl Spec {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        let found = locate::find(text)?;
        let root = yaml::parse(&found.yaml)?;
        let locate =
            |fault: Fault| Problem::at(yaml::line_of(&found.yaml, &fault.place), fault.message);
        let mut warnings = Vec::new();
        let mut spec = Self::read(&root, &mut warnings).map_err(locate)?;
        spec.body = found.body;
        // Each line costs another pass over the text.
        spec.warnings =
            warnings.into_iter().take(10).map(|fault| locate(fault).to_string()).collect();
        Ok(spec)
    }

    fn read(root: &Node, warnings: &mut Vec<Fault>) -> Result<Self, Fault> {
        let top = Fields::of(root, Place::default(), "the spec")?;
        let fields = match top.get("ralph_spec") {
            // Written without indentation, the keys of `ralph_spec` stand beside it.
            None | Some((Node::Null, _)) => {
                top.check_keys(SPEC_KEYS, criterion::KEYS, &mut Vec::new())?;
                top.clone()
            }
            Some((node, place)) => {
                for key in ["acceptance_criteria", "protect", "command", "severity"] {
                    match top.get(key) {
                        // A tracker's own field of this name is prose.
                        Some((Node::Text(_), _)) if key == "acceptance_criteria" => {}
                        Some((_, place)) => {
                            return Err(place
                                .fault(format!("`{key}` stands outside `ralph_spec`; indent it")));
                        }
                        None => {}
                    }
                }
                let fields = Fields::of(node, place, "`ralph_spec`")?;
                fields.check_keys(SPEC_KEYS, criterion::KEYS, warnings)?;
                fields
            }
        };
        let criteria = criterion::read_list(&fields, "acceptance_criteria", warnings)?;
        if criteria.is_empty() {
            return Err(fields
                .place_of("acceptance_criteria")
                .fault("there are no criteria; list at least one under `acceptance_criteria`"));
        }
        Ok(Self {
            bead_id: top.text("bead_id").ok().flatten(),
            title: top.text("title").ok().flatten().map(|title| text::one_line(&title)),
            completion_promise: fields.text("completion_promise")?,
            max_iterations: fields.number("max_iterations", 1..=100_000)?,
            impact_paths: fields.globs("impact_paths")?.unwrap_or_default(),
            protect: fields.globs("protect")?.unwrap_or_default(),
            criteria,
            ..Self::default()
        })
    }
}
