//! `.ralph.toml`: what a repository asks of every bead.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::DeValue;

use super::criterion::{self, Criterion, DURATION, Severity, millis, parse_duration};
use super::fields::Fields;
use super::globs::Globs;
use super::keys;
use super::node::{Fault, Node, Place};
use super::source::{Problem, decode, parse_blaming_spaces};
use crate::text;

pub const CONFIG_FILE: &str = ".ralph.toml";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PushPolicy {
    All,
    /// Red bead branches may be pushed as work in progress.
    Protected,
}

/// The `[tests]` table: the target's tests must keep passing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestGuard {
    /// Tests, their helpers and the runner's config.
    pub paths: Vec<String>,
    pub silenced: Severity,
    pub rewritten: Severity,
}

impl TestGuard {
    fn read(config: &Fields<'_>, unknown: &mut Vec<Fault>) -> Result<Option<Self>, Fault> {
        let Some((node, place)) = config.get("tests") else { return Ok(None) };
        if !matches!(node, Node::Map(_)) {
            return Err(
                place.fault("`tests` must be a table; write `[tests]`, and `paths` below it")
            );
        }
        let fields = Fields::of(node, place, "`[tests]`")?;
        fields.check_keys(keys::TESTS, keys::CONFIG, unknown)?;
        let paths = fields.globs("paths")?.ok_or_else(|| {
            fields.place.fault("`[tests]` has no `paths`; list the tests, their helpers and the runner's config, or write `paths = []` if all tests are in source files")
        })?;
        let severity = |key: &str| criterion::read_severity(&fields, key);
        Ok(Some(Self {
            paths,
            silenced: severity("silenced")?.unwrap_or(Severity::Required),
            rewritten: severity("rewritten")?.unwrap_or(Severity::Required),
        }))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    pub protected: Vec<String>,
    pub require_spec: Vec<String>,
    pub push: PushPolicy,
    /// Whether the setup, criteria and tests that suit the target are added to those below.
    pub detect: bool,
    pub setup: Option<String>,
    pub setup_inputs: Option<Vec<String>>,
    pub setup_timeout_ms: u64,
    pub keep: Vec<String>,
    pub copy: Vec<String>,
    pub protect: Vec<String>,
    pub may_modify: Vec<String>,
    /// New files that a loop may commit in spite of their name, their size or an ignore rule.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub may_add: Vec<String>,
    pub criteria: Vec<Criterion>,
    pub comment_on_refusal: bool,
    pub close_on_landing: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestGuard>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            protected: Vec::new(),
            require_spec: ["ralph/*", "beads-*", "bd-*"].map(String::from).into(),
            push: PushPolicy::All,
            detect: false,
            setup: None,
            setup_inputs: None,
            setup_timeout_ms: millis(Duration::from_mins(30)),
            keep: ["target/", "node_modules/", ".venv/"].map(String::from).into(),
            copy: Vec::new(),
            protect: Vec::new(),
            may_modify: Vec::new(),
            may_add: Vec::new(),
            criteria: Vec::new(),
            comment_on_refusal: false,
            close_on_landing: false,
            tests: None,
        }
    }
}

impl Config {
    /// Every unknown key is an error: a setting that is silently ignored can open the gate.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        parse_blaming_spaces(&decode(bytes)?, Self::parse_as_written)
    }

    fn parse_as_written(source: &str) -> Result<Self, Problem> {
        let table = toml::de::DeTable::parse(source).map_err(|error| {
            let line = error.span().map_or(1, |span| text::line_of(source, span.start));
            Problem::at(
                line,
                format!("this is not valid TOML ({})", text::one_line(error.message())),
            )
        })?;
        let root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        let mut unknown = Vec::new();
        Self::read(&to_node(root.get_ref()), &mut unknown)
            .and_then(|config| match unknown.into_iter().next() {
                Some(fault) => Err(Fault {
                    message: fault.message.replace(" is ignored", "; remove it"),
                    ..fault
                }),
                None => Ok(config),
            })
            .map_err(|fault| {
                Problem::at(text::line_of(source, offset_of(&root, &fault.place.0)), fault.message)
            })
    }

    fn read(root: &Node, unknown: &mut Vec<Fault>) -> Result<Self, Fault> {
        let fields = Fields::of(root, Place::default(), "the config")?;
        fields.check_keys(keys::CONFIG, keys::CRITERION, unknown)?;
        let empty = Node::Map(Vec::new());
        let (node, place) = fields.get("beads").unwrap_or((&empty, Place::default()));
        let beads = Fields::of(node, place, "`beads`")?;
        beads.check_keys(keys::BEADS, keys::CONFIG, unknown)?;
        let default = Self::default();
        let push = fields.parsed("push", "\"all\" or \"protected\"", |word| match word {
            "all" => Some(PushPolicy::All),
            "protected" => Some(PushPolicy::Protected),
            _ => None,
        })?;
        let criteria = criterion::read_list(&fields, "criteria", unknown)?;
        let tests = TestGuard::read(&fields, unknown)?;
        let detect = fields.flag("detect")?.unwrap_or(false);
        if tests.is_some() && !detect && !criteria.iter().any(Criterion::runs_tests) {
            return Err(fields.place_of("tests").fault(
                "`[tests]` has no suite to guard; add a criterion with `type = \"test\"` and a `command`, or remove the table",
            ));
        }
        Ok(Self {
            protected: fields.globs("protected")?.unwrap_or_default(),
            require_spec: fields.globs("require_spec")?.unwrap_or(default.require_spec),
            push: push.unwrap_or(default.push),
            detect,
            setup: fields.text("setup")?,
            setup_inputs: fields.globs("setup_inputs")?,
            setup_timeout_ms: fields
                .parsed("setup_timeout", DURATION, parse_duration)?
                .map_or(default.setup_timeout_ms, millis),
            keep: fields.globs("keep")?.unwrap_or(default.keep),
            copy: fields.globs("copy")?.unwrap_or_default(),
            protect: fields.globs("protect")?.unwrap_or_default(),
            may_modify: fields.globs("may_modify")?.unwrap_or_default(),
            may_add: fields.globs("may_add")?.unwrap_or_default(),
            criteria,
            tests,
            comment_on_refusal: beads.flag("comment_on_refusal")?.unwrap_or(false),
            close_on_landing: beads.flag("close_on_landing")?.unwrap_or(false),
        })
    }

    /// Whether a branch of this name is refused without a spec.
    pub fn requires_spec(&self, branch: &str) -> bool {
        // The beads tracker keeps its own data on these two.
        !matches!(branch, "beads-sync" | "beads-metadata")
            && Globs::names(&self.require_spec, branch)
    }

    /// The paths that no bead may change. The gate's own files come last, so no `!` pattern exempts them.
    pub fn guarded_paths(&self) -> Vec<String> {
        self.protect
            .iter()
            .cloned()
            .chain([format!("/{CONFIG_FILE}"), "/.githooks".into()])
            .collect()
    }
}

fn to_node(value: &DeValue<'_>) -> Node {
    match value {
        DeValue::String(text) => Node::Text(text.to_string()),
        DeValue::Integer(number) => Node::Literal(number.to_string()),
        DeValue::Float(number) => Node::Literal(number.to_string()),
        DeValue::Boolean(flag) => Node::Literal(flag.to_string()),
        DeValue::Datetime(time) => Node::Literal(time.to_string()),
        DeValue::Array(items) => {
            Node::List(items.iter().map(|item| to_node(item.get_ref())).collect())
        }
        DeValue::Table(table) => Node::Map(
            table
                .iter()
                .map(|(key, value)| (key.get_ref().to_string(), to_node(value.get_ref())))
                .collect(),
        ),
    }
}

fn offset_of(value: &Spanned<DeValue<'_>>, place: &[usize]) -> usize {
    let child = place.first().and_then(|index| match value.get_ref() {
        DeValue::Array(items) => items.get(*index),
        DeValue::Table(table) => table.iter().nth(*index).map(|(_, value)| value),
        _ => None,
    });
    child.map_or(value.span().start, |child| offset_of(child, &place[1..]))
}
