//! `.ralph/config.json`. Other tools write to it too, so unknown keys are no error. Pure.

use serde_json::{Map, Value};

use crate::loops::state::settings::{MAX_ITERATIONS, Safety};
use crate::spec::{self, Criterion, Severity};
use crate::text;

pub const FILE: &str = ".ralph/config.json";
pub const DEFAULT_PROMPT_FILE: &str = ".ralph/prompts/current.md";

const TOP_KEYS: &[&str] = &[
    "loop_id",
    "archon_project_id",
    "archon_task_id",
    "archon_doc_id",
    "prompt_file",
    "max_iterations",
    "completion_promise",
    "complete_on_tests_pass",
    "validation",
    "integration",
    "safety",
];
const VALIDATION_KEYS: &[&str] = &["build", "test", "lint", "commands"];
const INTEGRATION_KEYS: &[&str] = &["harness", "speckit", "prp", "checklist_path", "plan_path"];
const SAFETY_KEYS: &[&str] =
    &["max_files_per_iteration", "max_lines_changed_per_iteration", "require_review_after"];

#[derive(Default)]
pub struct LoopConfig {
    pub(super) loop_id: Option<String>,
    pub(super) archon_project_id: Option<String>,
    pub(super) archon_task_id: Option<String>,
    pub(super) archon_doc_id: Option<String>,
    pub(super) prompt_file: Option<String>,
    pub max_iterations: Option<u32>,
    pub completion_promise: Option<String>,
    pub complete_on_tests_pass: bool,
    pub(super) criteria: Vec<Criterion>,
    pub(super) harness: bool,
    /// Set only where the integration is enabled.
    pub(super) checklist_path: Option<String>,
    pub(super) plan_path: Option<String>,
    pub safety: Safety,
}

type Parsed<T> = Result<T, String>;

/// An object whose keys are matched whatever their case and separators.
struct Group<'a> {
    prefix: String,
    entries: Option<&'a Map<String, Value>>,
}

fn folded(key: &str) -> String {
    text::letters(key).collect()
}

impl<'a> Group<'a> {
    /// Null and the empty string mean unset.
    fn get(&self, key: &str) -> Option<&'a Value> {
        let (_, value) = self.entries?.iter().find(|(name, _)| folded(name) == folded(key))?;
        (!value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()))
            .then_some(value)
    }

    fn read<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Parsed<Option<T>> {
        let wrong = |value: &Value| {
            let shown = text::cut(&value.to_string(), 60);
            format!("`{}{key}` must be {expected}, not {shown}", self.prefix)
        };
        self.get(key).map(|value| read(value).ok_or_else(|| wrong(value))).transpose()
    }

    fn text(&self, key: &str) -> Parsed<Option<String>> {
        self.read(key, "text", |value| match value {
            Value::String(text) => Some(text.trim().to_owned()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        })
    }

    fn number(&self, key: &str, range: std::ops::RangeInclusive<u32>) -> Parsed<Option<u32>> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.read(key, &expected, |value| {
            let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let whole = written.trim().strip_suffix(".0").unwrap_or(written.trim());
            whole.parse().ok().filter(|number| range.contains(number))
        })
    }

    fn flag(&self, key: &str) -> Parsed<bool> {
        let flag = self.read(key, "true or false", |value| match value {
            Value::String(word) => word.trim().to_lowercase().parse().ok(),
            _ => value.as_bool(),
        })?;
        Ok(flag.unwrap_or(false))
    }

    fn group(&self, key: &str, known: &[&str]) -> Parsed<Self> {
        let entries = self.read(key, "an object", Value::as_object)?;
        Self { prefix: format!("{}{key}.", self.prefix), entries }.checked(known)
    }

    /// Refuses a key that is one typo away from a known one. Ignoring a misspelt `test` would
    /// leave the loop without that criterion.
    fn checked(self, known: &[&str]) -> Parsed<Self> {
        for written in self.entries.into_iter().flat_map(Map::keys) {
            let distance = |key: &&&str| strsim::osa_distance(&folded(key), &folded(written));
            if let Some(meant) = known.iter().min_by_key(distance).filter(|key| distance(key) == 1)
            {
                let prefix = &self.prefix;
                let written = text::one_line(written);
                return Err(format!("`{prefix}{written}` is unknown; did you mean `{meant}`?"));
            }
        }
        Ok(self)
    }

    /// A boolean, or an object with `enabled`.
    fn enabled(&self, key: &str) -> Parsed<bool> {
        match self.get(key) {
            Some(Value::Object(_)) => self.group(key, &["enabled"])?.flag("enabled"),
            _ => self.flag(key),
        }
    }

    /// The file of an enabled integration, which is named beside it or inside it.
    fn file_of(&self, key: &str, path_key: &str) -> Parsed<Option<String>> {
        if !self.enabled(key)? {
            return Ok(None);
        }
        let inside = self.group(key, &[]).ok().map(|own| own.text(path_key)).transpose()?;
        let path = inside.flatten().or(self.text(path_key)?).ok_or_else(|| {
            format!("`integration.{key}` is on, so `integration.{path_key}` must name its file")
        })?;
        Ok(Some(path))
    }
}

impl LoopConfig {
    pub fn parse(bytes: &[u8]) -> Parsed<Self> {
        let text = spec::decode(bytes).map_err(|problem| problem.to_string())?;
        let root: Value =
            serde_json::from_str(&text).map_err(|error| format!("this is not JSON: {error}"))?;
        let entries = root.as_object().ok_or("it must hold one JSON object")?;
        let top = Group { prefix: String::new(), entries: Some(entries) }.checked(TOP_KEYS)?;
        let integration = top.group("integration", INTEGRATION_KEYS)?;
        let safety = top.group("safety", SAFETY_KEYS)?;
        let bound = |key: &str| -> Parsed<Option<u32>> {
            Ok(safety.number(key, 0..=u32::MAX)?.filter(|bound| *bound > 0))
        };
        Ok(Self {
            loop_id: top.text("loop_id")?,
            archon_project_id: top.text("archon_project_id")?,
            archon_task_id: top.text("archon_task_id")?,
            archon_doc_id: top.text("archon_doc_id")?,
            prompt_file: top.text("prompt_file")?,
            max_iterations: top.number("max_iterations", 1..=MAX_ITERATIONS)?,
            completion_promise: top.text("completion_promise")?,
            complete_on_tests_pass: top.flag("complete_on_tests_pass")?,
            criteria: criteria(&top.group("validation", VALIDATION_KEYS)?)?,
            harness: integration.enabled("harness")?,
            checklist_path: integration.file_of("speckit", "checklist_path")?,
            plan_path: integration.file_of("prp", "plan_path")?,
            safety: Safety {
                max_files: bound("max_files_per_iteration")?,
                max_lines: bound("max_lines_changed_per_iteration")?,
                review_after: bound("require_review_after")?,
            },
        })
    }
}

fn criteria(validation: &Group<'_>) -> Parsed<Vec<Criterion>> {
    const NAMED: [&str; 3] = ["build", "test", "lint"];
    let mut commands: Vec<(String, String)> = Vec::new();
    for kind in NAMED {
        let command = validation.read(kind, "a command", |value| match value {
            Value::Bool(false) => Some(None),
            _ => value.as_str().map(Some),
        })?;
        commands.extend(command.flatten().map(|command| (kind.to_owned(), command.to_owned())));
    }
    let further = validation.read("commands", "a list of commands", |value| {
        let entry =
            |kind: &str, command: &Value| Some((folded(kind), command.as_str()?.to_owned()));
        match value {
            Value::Array(list) => list.iter().map(|command| entry("check", command)).collect(),
            Value::Object(named) => named.iter().map(|(kind, run)| entry(kind, run)).collect(),
            _ => entry("check", value).map(|only| vec![only]),
        }
    })?;
    for (kind, command) in further.unwrap_or_default() {
        // Tools that write this file list the named commands again.
        if !command.trim().is_empty() && commands.iter().all(|(_, other)| *other != command) {
            commands.push((kind, command));
        }
    }
    let criterion = |(kind, command): (String, String)| Criterion {
        severity: if kind == "lint" { Severity::Recommended } else { Severity::Required },
        ..Criterion::new(&kind, Some(command))
    };
    Ok(commands.into_iter().map(criterion).collect())
}
