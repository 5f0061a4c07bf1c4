//! What we need to know about an agent program.

use std::path::Path;

use serde_json::Value;

use super::confine::places::Place;
use super::permissions::Permissions;
use super::transcript::{ActivityKind, Transcript};

/// How much of a program can be confined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Confined {
    Whole,
    /// Only the commands that it runs, through the program that this variable names.
    Commands(&'static str),
    /// It has a sandbox of its own, which cannot start inside ours.
    ByItself,
}

/// How a program gets a forge's token under a name that it keeps from the commands that it runs.
pub struct ForgeLogin {
    pub variable: &'static str,
    /// Unless the user has set `variable`, it gets the value of the first of these that is set.
    pub sources: &'static [&'static str],
}

pub trait Adapter: Sync {
    /// The name of the preset, and of its program.
    fn name(&self) -> &'static str;

    /// The prompt comes on stdin.
    fn arguments(&self, permissions: &Permissions<'_>) -> Vec<String>;

    fn model_arguments(&self, model: &str) -> Vec<String> {
        vec![format!("--model={model}")]
    }

    /// Where it keeps its logins, settings and sessions.
    fn state(&self) -> &'static [Place];

    fn confined(&self) -> Confined {
        Confined::Whole
    }

    /// Whether it says what a run cost, and not only how many tokens it took.
    fn reports_cost(&self) -> bool {
        true
    }

    /// Whether it keeps to `Permissions::cap_usd`.
    fn takes_cap(&self) -> bool {
        false
    }

    /// Variables that it gets unless the user has set them.
    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// For a program that logs in with one of `FORGE_TOKENS`, which no agent inherits.
    fn forge_login(&self) -> Option<ForgeLogin> {
        None
    }

    /// A JSON file that it leaves in the worktree as it exits, to be read as its last event.
    fn report_file(&self) -> Option<&'static str> {
        None
    }

    /// Ignore patterns for the files that it leaves in a worktree.
    fn own_files(&self) -> Option<&'static str> {
        None
    }

    /// Whether it can open an untracked file that the prompt names.
    fn reads_files(&self) -> bool {
        true
    }

    /// Variables that give a worktree what the user has granted the checkout, which it is not inside.
    fn inherited_from(&self, _checkout: &Path) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Why it may not work in the worktrees of this checkout without `--allow-shell`.
    fn needs_allow_shell(&self, _checkout: &Path) -> Option<&'static str> {
        None
    }

    /// Reads a JSON line of stdout. Returns whether it is one of the program's events.
    fn event(&self, _event: &Value, _transcript: &mut Transcript) -> bool {
        false
    }

    /// Reads any other line of stdout.
    fn text(&self, line: &str, transcript: &mut Transcript) {
        transcript.show(ActivityKind::Says, line);
    }

    fn stderr(&self, line: &str, transcript: &mut Transcript) {
        transcript.show(ActivityKind::Stderr, line);
    }

    /// Its output has ended, with this exit code unless we ended it.
    fn ended(&self, _code: Option<i32>, _transcript: &mut Transcript) {}
}

pub fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

/// A field's text; empty if it has none.
pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The total of these fields of an object.
pub fn sum(object: &Value, fields: &[&str]) -> u64 {
    fields.iter().filter_map(|field| object[field].as_u64()).fold(0, u64::saturating_add)
}

/// The HTTP status with which an error message begins, as in `429 Too many requests`.
pub fn leading_status(message: &str) -> Option<u64> {
    let status = message.split([' ', ':']).next()?.parse().ok()?;
    (400..600).contains(&status).then_some(status)
}

/// A call of a tool in one line: `$ COMMAND`, or the tool's name and what it works on.
pub fn describe(tool: &str, input: &Value) -> String {
    const SUBJECTS: [&str; 8] =
        ["file_path", "filePath", "pattern", "path", "dir_path", "url", "query", "description"];
    if let Some(command) = input["command"].as_str() {
        return format!("$ {command}");
    }
    let subject = SUBJECTS.iter().find_map(|field| input[field].as_str());
    subject.map_or_else(|| tool.to_owned(), |subject| format!("{tool} {subject}"))
}
