//! A starter `.ralph.toml` for the project at hand.

mod detect;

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
use detect::Project;

const OPENING: &str = include_str!("../../../templates/ralph.toml");

#[derive(Default, Serialize, JsonSchema)]
pub struct Starter {
    /// False if the file was there already; it is never overwritten.
    pub written: bool,
    pub projects: Vec<String>,
    pub setup: Option<String>,
    pub criteria: Vec<Criterion>,
}

fn toml_text(projects: &[Project]) -> String {
    let string = |text: &str| toml::Value::from(text).to_string();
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
                "\n# Prepares a gate worktree, and runs again only when its inputs change.\n{setup}setup_inputs = [{}]\n",
                inputs.concat().into_iter().map(string).collect::<Vec<_>>().join(", ")
            ),
            None => format!(
                "\n# Prepares a gate worktree. It may read the project's own code, so it runs every time.\n{setup}"
            ),
        };
    }
    for check in projects.iter().flat_map(|project| &project.checks) {
        text += &format!(
            "\n[[criteria]]\ntype = {}\ncommand = {}\n",
            string(check.kind),
            string(&check.command)
        );
        if let Some((name, value)) = check.env {
            text += &format!("env = {{ {name} = {} }}\n", string(value));
        }
        text += if check.kind == "lint" { "severity = \"recommended\"\n" } else { "" };
        text += "timeout = \"15m\"\n";
    }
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
    Ok(Starter {
        written: true,
        projects: projects.iter().map(|project| project.name.to_owned()).collect(),
        setup: config.setup,
        criteria: config.criteria,
    })
}
