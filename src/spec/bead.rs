//! A bead's spec: its task and its acceptance criteria.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::criterion::{self, Criterion};
use super::fields::Fields;
use super::node::{Fault, Node, Place};
use super::source::{self, Problem};
use super::{keys, locate, upgrade, yaml};
use crate::text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spec {
    pub bead_id: Option<String>,
    pub title: Option<String>,
    pub completion_promise: Option<String>,
    pub max_iterations: Option<u32>,
    pub impact_paths: Vec<String>,
    pub protect: Vec<String>,
    /// Patterns for the files or names of the tests that the bead may silence or rewrite.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes_tests: Vec<String>,
    /// Whether a required criterion must fail without its work. Absent, that is asked only of a loop's
    /// work, and the reviewer may stand in for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prove: Option<bool>,
    /// Whether a person wants to see the work before it lands.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hold: bool,
    /// A preset, or a name from git config `ralph.agents`. It is never a command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The beads that must land before this one starts or lands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
    /// Lower goes first. Absent means 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<u32>,
    /// The issue on the forge that its landing closes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closes: Option<u32>,
    #[serde(rename = "acceptance_criteria")]
    pub criteria: Vec<Criterion>,
    /// The Markdown around the YAML: the task.
    pub body: String,
    pub warnings: Vec<String>,
}

/// Changes the tree so that a fault is gone, and returns whether it could.
type Repair = fn(&mut Node, &Fault) -> bool;

/// Each repair costs another pass over the tree.
const MAX_REPAIRS: usize = 200;

/// Whether a word can be the name of an agent or a model, and cannot be taken for an option.
pub fn is_plain_name(word: &str) -> bool {
    word.starts_with(char::is_alphanumeric)
        && word.len() <= 200
        && word.chars().all(|c| c.is_alphanumeric() || "-_.:/@[]".contains(c))
}

fn read_name(fields: &Fields<'_>, key: &str) -> Result<Option<String>, Fault> {
    match fields.text(key)?.map(|name| name.trim().to_owned()) {
        Some(name) if !is_plain_name(&name) => Err(fields
            .place_of(key)
            .fault(format!("`{key}` must be a name of one word, not a command"))),
        name => Ok(name),
    }
}

impl Spec {
    pub fn parse(text: &str) -> Result<Self, Problem> {
        Self::parse_with(text, |_, _| false)
    }

    /// For a text that `git ralph` has stored, which an earlier release may have done.
    pub fn parse_stored(text: &str) -> Result<Self, Problem> {
        Self::parse_with(text, upgrade::drop_entry)
    }

    fn parse_with(text: &str, repair: Repair) -> Result<Self, Problem> {
        let mut spec =
            source::parse_blaming_spaces(text, |text| Self::parse_as_written(text, repair))?;
        // With such a space, `command: x` is still YAML, but is a text to sign off.
        let commands = |spec: &Self| -> Vec<_> {
            spec.criteria.iter().map(|criterion| criterion.command.clone()).collect()
        };
        let matters = |_: &Problem| {
            let plain = Self::parse_as_written(&text.replace(source::NO_BREAK_SPACES, " "), repair);
            plain.is_ok_and(|plain| commands(&plain) != commands(&spec))
        };
        let warning = source::no_break_space(text).filter(matters);
        spec.warnings.extend(warning.map(|problem| problem.to_string()));
        Ok(spec)
    }

    fn parse_as_written(text: &str, repair: Repair) -> Result<Self, Problem> {
        let found = locate::find(text)?;
        let mut root = yaml::parse(&found.yaml)?;
        let locate =
            |fault: Fault| Problem::at(yaml::line_of(&found.yaml, &fault.place), fault.message);
        let mut warnings = Vec::new();
        let mut spec = loop {
            let known = warnings.len();
            match Self::read(&root, &mut warnings) {
                Ok(spec) => break spec,
                Err(fault) if known < MAX_REPAIRS && repair(&mut root, &fault) => {
                    warnings.truncate(known);
                    let message = format!("{}; until then it has no effect", fault.message);
                    warnings.push(Fault { message, ..fault });
                }
                Err(fault) => return Err(locate(fault)),
            }
        };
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
                top.check_keys(keys::SPEC, keys::CRITERION, &mut Vec::new())?;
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
                if let Some((_, place)) = top.get("depends_on") {
                    warnings.push(
                        place.fault("`depends_on` has no effect outside `ralph_spec`; indent it"),
                    );
                }
                let fields = Fields::of(node, place, "`ralph_spec`")?;
                fields.check_keys(keys::SPEC, keys::CRITERION, warnings)?;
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
            changes_tests: fields.globs("changes_tests")?.unwrap_or_default(),
            prove: fields.flag("prove")?,
            hold: fields.flag("hold")?.unwrap_or_default(),
            agent: read_name(&fields, "agent")?,
            model: read_name(&fields, "model")?,
            depends_on: fields.names("depends_on")?.unwrap_or_default(),
            priority: fields.number("priority", 0..=1_000_000)?,
            closes: fields.number("closes", 1..=u32::MAX)?,
            criteria,
            ..Self::default()
        })
    }
}
