//! One acceptance criterion, in a spec or in `.ralph.toml`.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::{self, Fields};
use super::keys;
use super::node::{Fault, Node, Place};
use crate::text::{self, name_type};

const MAX_CRITERIA: usize = 1000;
/// Linux refuses to pass a much longer argument to a program.
const MAX_COMMAND_BYTES: usize = 100 * 1024;
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);
pub const DURATION: &str = "a time such as 300, 90s or 5m";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// A failure refuses the bead.
    Required,
    /// A failure is a warning.
    Recommended,
    /// A failure is only shown.
    Optional,
}

text::display_as_serialised!(Severity);

/// Who judges a criterion that has no command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum By {
    Person,
    /// A second run of an agent, in a loop.
    Reviewer,
}

name_type! {
    /// A criterion's `type`. Any label will do, but `build`, `script` and `test` have a meaning.
    CriterionKind
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Criterion {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: CriterionKind,
    /// With none, a person signs the criterion off.
    pub command: Option<String>,
    pub check: Option<String>,
    pub severity: Severity,
    pub timeout_ms: u64,
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
    pub retries: u32,
    pub min_tests: Option<u32>,
    pub junit: Option<String>,
    pub cache: bool,
    pub inputs: Vec<String>,
    pub parallel: bool,
    /// The same command, for only the test files in `"$@"`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub focus: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<By>,
}

impl Criterion {
    /// A required criterion with every default.
    pub fn new(kind: &str, command: Option<String>) -> Self {
        Self {
            name: kind.to_owned(),
            kind: kind.into(),
            command,
            check: None,
            severity: Severity::Required,
            timeout_ms: millis(DEFAULT_TIMEOUT),
            cwd: None,
            env: BTreeMap::new(),
            retries: 0,
            min_tests: None,
            junit: None,
            cache: true,
            inputs: Vec::new(),
            parallel: false,
            focus: None,
            by: None,
        }
    }

    /// Whether later criteria may rely on what this one leaves behind.
    pub fn prepares(&self) -> bool {
        matches!(&*self.kind, "build" | "script")
    }

    /// Among the repository's criteria, these are the suite.
    pub fn runs_tests(&self) -> bool {
        &*self.kind == "test" && self.command.is_some()
    }

    pub fn is_for_reviewer(&self) -> bool {
        self.by == Some(By::Reviewer)
    }

    /// Whether both run the same command in the same way.
    pub fn repeats(&self, other: &Self) -> bool {
        self.command.is_some()
            && (&self.command, &self.cwd, &self.env) == (&other.command, &other.cwd, &other.env)
    }

    /// Its command, unless it sets a PATH of its own.
    pub fn command_on_our_path(&self) -> Option<&str> {
        self.command.as_deref().filter(|_| !self.env.contains_key("PATH"))
    }

    /// Whether it must go on passing once its bead has landed. One that reads git history
    /// held only for that landing.
    pub fn outlasts_landing(&self) -> bool {
        self.command.is_some()
            && (self.severity == Severity::Required || self.prepares())
            && !(self.mentions("RALPH_BASE") || self.mentions("RALPH_COMMIT"))
    }

    /// Whether the command or its environment refers to a variable.
    pub fn mentions(&self, variable: &str) -> bool {
        self.command.iter().chain(self.env.values()).any(|text| text.contains(variable))
    }
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Bare seconds, or a time with units such as `90s`, `5m` or `1h 30m`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let duration = match text.trim().parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => {
            text.trim().to_lowercase().parse::<jiff::SignedDuration>().ok()?.try_into().ok()?
        }
    };
    (duration >= Duration::from_millis(1)).then_some(duration)
}

/// The criteria under `key`, each with a name of its own.
pub(super) fn read_list(
    parent: &Fields<'_>,
    key: &str,
    warnings: &mut Vec<Fault>,
) -> Result<Vec<Criterion>, Fault> {
    let (items, place) = match parent.get(key) {
        None | Some((Node::Null, _)) => return Ok(Vec::new()),
        Some((Node::List(items), place)) => (items, place),
        Some((_, place)) => {
            return Err(
                place.fault(format!("`{key}` must be a list, with one item for each criterion"))
            );
        }
    };
    if items.len() > MAX_CRITERIA {
        return Err(place.fault(format!(
            "{} criteria are more than the limit of 1,000; group them in scripts",
            items.len()
        )));
    }
    let mut criteria = Vec::new();
    let mut taken = HashSet::new();
    for (index, item) in items.iter().enumerate() {
        let (criterion, named) = read(item, place.child(index), warnings)?;
        if named && !taken.insert(criterion.name.clone()) {
            return Err(place
                .child(index)
                .fault(format!("two criteria are named `{}`; rename one", criterion.name)));
        }
        criteria.push((criterion, named));
    }
    for (criterion, _) in criteria.iter_mut().filter(|(_, named)| !named) {
        let mut number = 1;
        while !taken.insert(criterion.name.clone()) {
            number += 1;
            criterion.name = format!("{}-{number}", criterion.kind);
        }
    }
    Ok(criteria.into_iter().map(|(criterion, _)| criterion).collect())
}

/// The criterion, and whether the user named it.
fn read(node: &Node, place: Place, warnings: &mut Vec<Fault>) -> Result<(Criterion, bool), Fault> {
    if !matches!(node, Node::Map(_)) {
        let check = fields::scalar(node, &place, "a criterion")?;
        if check.trim().is_empty() {
            return Err(place.fault("this criterion is empty; give it a `command`, or remove it"));
        }
        return Ok((Criterion { check: Some(check), ..Criterion::new("manual", None) }, false));
    }
    let fields = Fields::of(node, place, "a criterion")?;
    // In TOML, a setting written below `[[criteria]]` becomes part of the criterion.
    fields.check_keys(keys::CRITERION, &[keys::SPEC, keys::CONFIG].concat(), warnings)?;
    let command = read_command(&fields)?;
    let mut check = fields.text("check")?;
    if let Some(instructions) = fields.sentences("instructions")? {
        match (&command, &check) {
            (None, None) => check = Some(instructions),
            _ => warnings.push(fields.place_of("instructions").fault(
                "`instructions` has no effect beside `command` or `check`; give it a criterion of its own",
            )),
        }
    }
    let label =
        |key: &str| Ok(fields.text(key)?.map(|label| text::cut(&text::one_line(&label), 100)));
    let by = read_by(&fields, command.is_none() && check.is_some())?;
    let usual_kind = match (&command, by) {
        (Some(_), _) => "check",
        (None, Some(By::Reviewer)) => "review",
        (None, _) => "manual",
    };
    let kind = label("type")?.map_or_else(|| usual_kind.to_owned(), |kind| kind.to_lowercase());
    if command.is_none()
        && check.is_none()
        && ["test", "lint", "build", "typecheck", "script"].contains(&kind.as_str())
    {
        return Err(fields.place.fault(format!(
            "this `{kind}` criterion has no `command`; add one, or a `check` for a person"
        )));
    }
    let lines = command.as_deref().unwrap_or_default().trim_end().lines().map(str::trim);
    let is_negated =
        |line: &str| line.starts_with("! ") && !line.contains("||") && !line.ends_with(['\\', '&']);
    if lines.rev().skip(1).any(is_negated) {
        warnings.push(fields.place_of("command").fault("the shell ignores the failure of a `!` line that is not the last; end it with `|| exit 1`"));
    }
    let name = label("name")?;
    let named = name.is_some();
    let criterion = Criterion {
        name: name.unwrap_or_else(|| kind.clone()),
        kind: kind.into(),
        command,
        check,
        severity: read_severity(&fields, "severity")?.unwrap_or(Severity::Required),
        timeout_ms: millis(
            fields.parsed("timeout", DURATION, parse_duration)?.unwrap_or(DEFAULT_TIMEOUT),
        ),
        cwd: read_path(&fields, "cwd")?,
        env: read_env(&fields)?,
        retries: fields.number("retries", 0..=100)?.unwrap_or(0),
        min_tests: fields.number("min_tests", 0..=u32::MAX)?,
        junit: read_path(&fields, "junit")?,
        cache: fields.flag("cache")?.unwrap_or(true),
        inputs: fields.globs("inputs")?.unwrap_or_default(),
        parallel: fields.flag("parallel")?.unwrap_or(false),
        focus: read_focus(&fields)?,
        by,
    };
    Ok((criterion, named))
}

fn read_command(fields: &Fields<'_>) -> Result<Option<String>, Fault> {
    let Some((_, place)) = fields.get("command") else { return Ok(None) };
    let command = fields.text("command")?.unwrap_or_default();
    // A script of comments alone exits 0.
    if command.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
        return Err(place
            .fault("`command` is empty; write the command, or remove the key for a manual check"));
    }
    if command.len() > MAX_COMMAND_BYTES {
        return Err(
            place.fault("`command` is longer than the limit of 100 KiB; put it in a script")
        );
    }
    Ok(Some(command))
}

fn read_by(fields: &Fields<'_>, is_only_a_check: bool) -> Result<Option<By>, Fault> {
    let by = fields.parsed("by", "reviewer or person", |word| match word {
        "reviewer" => Some(By::Reviewer),
        "person" => Some(By::Person),
        _ => None,
    })?;
    if by.is_some() && !is_only_a_check {
        return Err(fields
            .place_of("by")
            .fault("`by` is for a criterion with a `check` and no `command`"));
    }
    Ok(by)
}

fn read_focus(fields: &Fields<'_>) -> Result<Option<String>, Fault> {
    match fields.text("focus")? {
        Some(command) if !command.contains("$@") && !command.contains("${@") => Err(fields
            .place_of("focus")
            .fault("`focus` does not use its test files; write \"$@\" where they belong")),
        focus => Ok(focus),
    }
}

pub(super) fn read_severity(fields: &Fields<'_>, key: &str) -> Result<Option<Severity>, Fault> {
    let written = fields.text(key)?.unwrap_or_default().to_lowercase();
    let guess = fields::closest(&written, &["required", "recommended", "optional"]);
    let expected = format!(
        "required, recommended or optional{}",
        guess.map(|word| format!("; did you mean `{word}`?")).unwrap_or_default()
    );
    fields.parsed(key, &expected, |word| {
        [Severity::Required, Severity::Recommended, Severity::Optional]
            .into_iter()
            .find(|severity| severity.to_string() == word)
    })
}

/// A path that stays inside the tree under test.
fn read_path(fields: &Fields<'_>, key: &str) -> Result<Option<String>, Fault> {
    let path = fields.text(key)?;
    let inside = |path: &String| {
        Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    };
    if path.as_ref().is_some_and(|path| !inside(path)) {
        return Err(fields.place_of(key).fault(format!(
            "`{key}` must be a relative path inside the repository, without `..`"
        )));
    }
    Ok(path)
}

fn read_env(fields: &Fields<'_>) -> Result<BTreeMap<String, String>, Fault> {
    let (entries, place) = match fields.get("env") {
        None | Some((Node::Null, _)) => return Ok(BTreeMap::new()),
        Some((Node::Map(entries), place)) => (entries, place),
        Some((_, place)) => {
            return Err(place.fault("`env` must map names to values, as in `CI: 1`"));
        }
    };
    let read = |(index, (name, value)): (usize, &(String, Node))| {
        let place = place.child(index);
        if name.is_empty() || name.contains(['=', '\0', '<']) {
            return Err(
                place.fault(format!("`{}` cannot be the name of a variable", text::one_line(name)))
            );
        }
        Ok((name.clone(), fields::scalar(value, &place, "a value in `env`")?))
    };
    entries.iter().enumerate().map(read).collect()
}
