//! The project in a commit.

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::Path;

use super::model::ALL_PATHS;
use super::{detect, files, starter};
use crate::error::Result;
use crate::git::Repo;
use crate::model::Oid;
use crate::spec::{Config, Criterion, Globs};
use crate::text;

/// For `detect = true`: the config with what `init` would write for the commit. What the file itself
/// says comes first.
pub fn with_detected(repo: &Repo, commit: &Oid, mut config: Config) -> Result<Config> {
    let mut detected = starter_for(repo, commit)?;
    if config.setup.is_none() {
        config.setup = detected.setup;
        config.setup_inputs = detected.setup_inputs;
    }
    detected.criteria.retain(|found| config.criteria.iter().all(|own| own.name != found.name));
    config.criteria.splice(..0, detected.criteria);
    config.tests = config.tests.or(detected.tests);
    if !config.criteria.iter().any(Criterion::runs_tests) {
        config.tests = None;
    }
    Ok(config)
}

/// A worktree has none of the checkout's modules, so a JavaScript project always needs a `setup`.
pub fn with_setup<'a>(repo: &Repo, commit: &Oid, config: &'a Config) -> Result<Cow<'a, Config>> {
    if config.setup.is_some() || repo.lookup(&repo.tree_of(commit)?, "package.json")?.is_none() {
        return Ok(Cow::Borrowed(config));
    }
    let Config { setup, setup_inputs, .. } = starter_for(repo, commit)?;
    Ok(Cow::Owned(Config { setup, setup_inputs, ..config.clone() }))
}

/// Whether the commit's files show that it has tests for `command`, even if that finds none. `listed` are
/// further paths that count as tests.
pub fn has_tests(repo: &Repo, commit: &Oid, command: &str, listed: Option<&Globs>) -> Result<bool> {
    let tree = repo.tree_of(commit)?;
    let is_test = |path: &str| {
        files::is_named_like_a_test(path)
            || files::is_in_test_folder(path)
            || listed.is_some_and(|listed| listed.matches(path))
    };
    let mut all = repo.files(&tree)?;
    all.retain(|(path, _)| files::could_be_run_by(path, command));
    if all.iter().any(|(path, _)| is_test(path) && !files::is_placeholder(path)) {
        return Ok(true);
    }
    // Rust keeps unit tests in the source, under `#[test]` or a library's form of it.
    let is_rust = |path: &Path| path.extension().is_some_and(|extension| extension == "rs");
    let has_rust = all.iter().any(|(path, _)| is_rust(Path::new(path)));
    Ok(has_rust && repo.tree_contains(&tree, "test]", is_rust, None)?)
}

fn starter_for(repo: &Repo, commit: &Oid) -> Result<Config> {
    let tree = repo.tree_of(commit)?;
    // A file that cannot be read must not pass for one that is absent, or the gate would be off.
    let failure = RefCell::new(None);
    let projects = detect::projects(&|name| {
        look_at(repo, &tree, name).unwrap_or_else(|error| {
            failure.replace(Some(error));
            None
        })
    });
    match failure.into_inner() {
        Some(error) => Err(error),
        None => starter::config(&projects),
    }
}

/// See `Files`.
fn look_at(repo: &Repo, tree: &Oid, name: &str) -> Result<Option<String>> {
    let lines = |names: Vec<String>| Some(names.join("\n"));
    if name == "." {
        return Ok(lines(repo.names_in(tree)?));
    }
    if name == ALL_PATHS {
        return Ok(lines(repo.files(tree)?.into_iter().map(|(path, _)| path).collect()));
    }
    if let Some(ending) = name.strip_prefix('*') {
        let mut all = String::new();
        for (path, _) in repo.files(tree)?.iter().filter(|(path, _)| path.ends_with(ending)) {
            all.extend(look_at(repo, tree, path)?);
        }
        return Ok(Some(all));
    }
    Ok(match repo.lookup(tree, name)? {
        None => None,
        Some(entry) if entry.is_tree => lines(repo.names_in(&entry.oid)?),
        Some(entry) if entry.is_submodule => Some(String::new()),
        Some(entry) => Some(text::decode_lossy(&repo.blob(&entry.oid)?)),
    })
}
