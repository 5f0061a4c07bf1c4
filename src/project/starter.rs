//! The text of the `.ralph.toml` that suits a project. Pure.

use std::collections::HashSet;

use super::model::{Check, Project, TEST_FOLDERS};
use crate::error::{Code, Result};
use crate::spec::Config;
use crate::text::quote;

const OPENING: &str = include_str!("../../templates/ralph.toml");

const DETECT: &str = "
# There is nothing to check yet. With this, the setup, criteria and [tests] are what `git ralph init`
# would write for the target as it is, so the gate is on once a bead has made the project.
detect = true
";

fn has_no_checks(projects: &[Project]) -> bool {
    projects.iter().all(|project| project.checks.is_empty())
}

pub fn config(projects: &[Project]) -> Result<Config> {
    let parsed = Config::parse(toml_text(projects).as_bytes());
    Ok(parsed.map_err(|problem| Code::ConfigInvalid.because(problem.to_string()))?)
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
pub fn paths_line(projects: &[Project]) -> String {
    let tested = projects.iter().filter(|project| project.has_tests());
    let paths: Vec<&str> = tested.flat_map(|project| project.test_paths.clone()).collect();
    format!("paths = {}", list(if paths.is_empty() { TEST_FOLDERS.into() } else { paths }))
}

fn criterion_text(check: &Check, folder: Option<&str>) -> String {
    let name = folder.map(|folder| format!("{}-{}", folder.replace('/', "-"), check.kind));
    let advice = check
        .advice
        .map(|advice| format!("# For the guard to know the tests by name, {advice}.\n"));
    let mut text = format!("\n{}[[criteria]]\n", advice.unwrap_or_default());
    for (key, value) in [
        ("type", Some(check.kind)),
        ("name", name.as_deref()),
        ("cwd", folder),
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

/// A pattern with a folder in it counts from the top of the tree.
fn inputs_of(project: &Project) -> Option<Vec<String>> {
    let placed = |input: &&str| match &project.folder {
        Some(_) if input.trim_end_matches('/').contains('/') => format!("**/{input}"),
        _ => (*input).to_owned(),
    };
    Some(project.setup_inputs.as_ref()?.iter().map(placed).collect())
}

pub fn toml_text(projects: &[Project]) -> String {
    let mut text = OPENING.to_owned();
    if has_no_checks(projects) {
        text += DETECT;
    }
    let setup_of = |project: &Project| match &project.folder {
        Some(folder) => {
            Some(format!("(cd {} && {})", quote(&format!("./{folder}")), project.setup.as_ref()?))
        }
        None => project.setup.clone(),
    };
    let setups: Vec<String> = projects.iter().filter_map(setup_of).collect();
    if !setups.is_empty() {
        let with_setup = projects.iter().filter(|project| project.setup.is_some());
        let inputs: Option<Vec<_>> = with_setup.map(inputs_of).collect();
        let setup = format!("setup = {}\n", string(&setups.join(" && ")));
        text += &match inputs {
            Some(inputs) => format!(
                "\n# Prepares a gate worktree, and runs again only when its inputs change.\n{setup}setup_inputs = {}\n",
                list(inputs.iter().flatten().map(String::as_str))
            ),
            None => format!(
                "\n# Prepares a gate worktree. It may read the project's own code, so it runs every time.\n{setup}"
            ),
        };
    }
    let off = if projects.iter().any(Project::has_tests) { "" } else { "# " };
    text += &format!(
        "\n# Holds a bead that skips, removes or bends tests. List the tests, their helpers and the runner's config.\n{off}[tests]\n{off}{}\n",
        paths_line(projects)
    );
    for project in projects {
        text.extend(
            project.checks.iter().map(|check| criterion_text(check, project.folder.as_deref())),
        );
    }
    if has_no_checks(projects) {
        text += "\n# [[criteria]]\n# type = \"test\"\n# command = \"make test\"\n";
    }
    text
}
