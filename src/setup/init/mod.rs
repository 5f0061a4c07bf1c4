//! A starter `.ralph.toml` for the project at hand.

mod detect;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::bail;
use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Code, Context, Result};
use crate::git::{Repo, Worktree};
use crate::spec::{CONFIG_FILE, Config, Criterion};
use crate::text;
use detect::{Check, Project, TEST_FOLDERS};

const OPENING: &str = include_str!("../../../templates/ralph.toml");

#[derive(Default, Serialize, JsonSchema)]
pub struct Starter {
    /// False if the file was there already; it is never overwritten.
    pub written: bool,
    pub projects: Vec<String>,
    pub setup: Option<String>,
    pub criteria: Vec<Criterion>,
    /// The `paths` of the test guard; `None` if there is no suite to guard.
    pub test_paths: Option<Vec<String>>,
    /// The test commands that may not name their tests.
    pub unnamed_tests: Vec<UnnamedTests>,
}

#[derive(Serialize, JsonSchema)]
pub struct UnnamedTests {
    pub command: String,
    /// How to get the names.
    pub remedy: &'static str,
}

fn string(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// A list of patterns, each once.
fn list<'a>(patterns: impl IntoIterator<Item = &'a str>) -> String {
    let mut seen = HashSet::new();
    let distinct = patterns.into_iter().filter(|pattern| seen.insert(*pattern));
    format!("[{}]", distinct.map(string).collect::<Vec<_>>().join(", "))
}

/// The line below `[tests]`.
fn paths_line(projects: &[Project]) -> String {
    let tested = projects.iter().filter(|project| project.has_tests());
    let paths: Vec<&str> = tested.flat_map(|project| project.test_paths.clone()).collect();
    format!("paths = {}", list(if paths.is_empty() { TEST_FOLDERS.into() } else { paths }))
}

/// That line for the project in `dir`.
pub fn suggested_paths(dir: &Path) -> String {
    paths_line(&detect::projects(&|name| look_at(dir, name)))
}

fn criterion_text(check: &Check) -> String {
    let advice =
        check.advice.map(|it| format!("# For the guard to know the tests by name, {it}.\n"));
    let mut text = format!("\n{}[[criteria]]\n", advice.unwrap_or_default());
    for (key, value) in [
        ("type", Some(check.kind)),
        ("command", Some(&check.command)),
        ("focus", check.focus.as_deref()),
        ("junit", check.junit),
        ("severity", (check.kind == "lint").then_some("recommended")),
        ("timeout", Some("15m")),
    ] {
        text.extend(value.map(|value| format!("{key} = {}\n", string(value))));
    }
    text.extend(check.env.map(|(name, value)| format!("env = {{ {name} = {} }}\n", string(value))));
    text
}

fn toml_text(projects: &[Project]) -> String {
    let mut text = OPENING.to_owned();
    let setups: Vec<&str> =
        projects.iter().filter_map(|project| project.setup.as_deref()).collect();
    if !setups.is_empty() {
        let with_setup = projects.iter().filter(|project| project.setup.is_some());
        let inputs: Option<Vec<_>> =
            with_setup.map(|project| project.setup_inputs.clone()).collect();
        let setup = format!("setup = {}\n", string(&setups.join(" && ")));
        text += &match inputs {
            Some(inputs) => format!(
                "\n# Prepares a gate worktree, and runs again only when its inputs change.\n{setup}setup_inputs = {}\n",
                list(inputs.concat())
            ),
            None => format!(
                "\n# Prepares a gate worktree. It may read the project's own code, so it runs every time.\n{setup}"
            ),
        };
    }
    let off = if projects.iter().any(Project::has_tests) { "" } else { "# " };
    text += &format!(
        "\n# Refuses a bead that skips or removes tests. List the tests, their helpers and the runner's config.\n{off}[tests]\n{off}{}\n",
        paths_line(projects)
    );
    text.extend(projects.iter().flat_map(|project| &project.checks).map(criterion_text));
    if projects.iter().all(|project| project.checks.is_empty()) {
        text += "\n# [[criteria]]\n# type = \"test\"\n# command = \"make test\"\n";
    }
    text
}

/// See `detect::Files`.
fn look_at(dir: &Path, name: &str) -> Option<String> {
    let content = |path: &Path| Some(text::decode_lossy(&fs::read(dir.join(path)).ok()?));
    let (worktree, path) = (Worktree::at(dir), dir.join(name));
    if name.contains('*') {
        return Some(
            worktree.tracked(name).ok()?.iter().filter_map(|path| content(path)).collect(),
        );
    }
    // A gate worktree will not have what git ignores.
    let is_ignored_lock = || {
        name.contains("lock")
            && worktree.ignored(&[name.to_owned()]).is_ok_and(|found| !found.is_empty())
    };
    let names = || {
        let entries = path.read_dir().into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned() + "\n").collect()
    };
    (path.exists() && !is_ignored_lock()).then(|| content(Path::new(name)).unwrap_or_else(names))
}

pub fn write_starter(repo: &Repo) -> Result<Starter> {
    let Some(dir) = &repo.work_dir else {
        bail!(
            Code::Usage
                .because("a bare repository has no files to look at")
                .hint("run `git ralph init` in a worktree")
        );
    };
    let projects = detect::projects(&|name| look_at(dir, name));
    let text = toml_text(&projects);
    let config = Config::parse(text.as_bytes())
        .map_err(|problem| Code::ConfigInvalid.because(problem.to_string()))?;
    match File::create_new(dir.join(CONFIG_FILE)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(Starter::default()),
        file => file
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {CONFIG_FILE}"))?,
    }
    let unnamed = |check: &Check| {
        Some(UnnamedTests { command: check.command.clone(), remedy: check.advice? })
    };
    Ok(Starter {
        written: true,
        projects: projects.iter().map(|project| project.name.to_owned()).collect(),
        setup: config.setup,
        criteria: config.criteria,
        test_paths: config.tests.map(|guard| guard.paths),
        unnamed_tests: projects.iter().flat_map(|it| &it.checks).filter_map(unnamed).collect(),
    })
}
