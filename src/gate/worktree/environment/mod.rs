//! The environment of a gate run. Whatever leads into the source of another checkout leads into
//! the gate worktree instead.

mod cargo;
pub mod go;
pub mod python;
mod shims;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::checkouts::Checkouts;
use super::location::{Location, slot_name};
use crate::error::Result;
use crate::git::{Checkout, Repo};
use crate::model::Oid;
use crate::spec::Config;
use python::Layer;
use shims::Shims;

type Variables = BTreeMap<OsString, OsString>;

/// These say where the user and the shell are, not where code is.
fn is_exempt(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    ["_", "HOME", "OLDPWD", "PWD", "SHELL", "TMPDIR"].contains(&&*name)
        || ["GIT_", "XDG_"].iter().any(|prefix| name.starts_with(prefix))
}

type Redirect<'a> = &'a dyn Fn(&Path) -> Option<PathBuf>;

/// The value with each absolute path that `redirect` knows replaced.
fn replace_paths(value: &OsStr, redirect: Redirect<'_>) -> OsString {
    let entries = value.as_bytes().split(|byte| *byte == b':');
    let entries: Vec<_> = entries.map(|entry| replace_in(entry, b"\"';, ", redirect)).collect();
    OsString::from_vec(entries.join(&b':'))
}

/// A path may contain any of the `separators`, so the text is tried whole before it is split.
fn replace_in(text: &[u8], separators: &[u8], redirect: Redirect<'_>) -> Vec<u8> {
    replace_one(text, redirect).unwrap_or_else(|| {
        let Some(at) = separators.iter().position(|separator| text.contains(separator)) else {
            return text.to_vec();
        };
        let parts = text.split(|byte| *byte == separators[at]);
        let parts: Vec<_> =
            parts.map(|part| replace_in(part, &separators[at + 1..], redirect)).collect();
        parts.join(&separators[at])
    })
}

/// For a text that is a path, or an option and a path, as in `-I/project/include`.
fn replace_one(text: &[u8], redirect: Redirect<'_>) -> Option<Vec<u8>> {
    let first = text.iter().position(|byte| *byte == b'/')?;
    // In `file:///project`, the path starts at the last of the slashes.
    let start = first + text[first..].iter().take_while(|byte| **byte == b'/').count() - 1;
    let before = &text[..first];
    let is_option = before.starts_with(b"-") && before.len() == 2 || before.ends_with(b"=");
    let path = Path::new(OsStr::from_bytes(&text[start..]));
    let new = (before.is_empty() || is_option).then(|| redirect(path))??;
    Some([&text[..start], new.as_os_str().as_bytes()].concat())
}

pub struct Environment<'a> {
    checkouts: Checkouts<'a>,
    /// Whether `setup` gives the gate worktree packages of its own.
    has_setup: bool,
    /// The Cargo config files in the tree.
    cargo_configs: Vec<PathBuf>,
    shims: Shims,
    layers: Vec<Layer>,
}

impl<'a> Environment<'a> {
    /// For a gate worktree that holds its files already.
    pub fn new(
        repo: &Repo,
        checkouts: Checkouts<'a>,
        checkout: &Checkout,
        has_setup: bool,
        layers: Vec<Layer>,
    ) -> Result<Self> {
        let shims = Shims::write(repo, &checkouts, checkout)?;
        layers.iter().try_for_each(|layer| layer.make_if_missing(&shims.python_folder()))?;
        let cargo_configs = checkout.tracked_files(cargo::is_config)?;
        Ok(Self { checkouts, has_setup, cargo_configs, shims, layers })
    }

    /// Rewrites the variables of a command that is to run in `dir`.
    pub fn apply(&self, command: &mut Command, dir: &Path) -> Result<()> {
        let mut variables: Variables = std::env::vars_os().collect();
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => variables.insert(name.into(), value.into()),
                None => variables.remove(name),
            };
        }
        let gate = &self.checkouts.gate;
        command.envs(redirected(&variables, &|path| self.redirect(path)));
        command.envs(cargo::own_folders(&variables, gate, dir, &self.cargo_configs));
        if let Some(path) = variables.get(OsStr::new("PATH")) {
            command.env("PATH", self.search_path(path)?);
        }
        let python_path = variables.get(OsStr::new("PYTHONPATH")).filter(|paths| !paths.is_empty());
        let theirs =
            python_path.map(|paths| replace_paths(paths, &|path| self.checkouts.redirect(path)));
        let ours = self.shims.python_folder().into_os_string();
        let entries: Vec<OsString> = std::iter::once(ours).chain(theirs).collect();
        command.env("PYTHONPATH", entries.join(OsStr::new(":")));
        Ok(())
    }

    fn redirect(&self, path: &Path) -> Option<PathBuf> {
        let in_layer = || {
            let layered = self.in_layer(path)?;
            // A `.venv` that `setup` has made comes first, as it does on `PATH`.
            let own = self.checkouts.foreign(path).map(|foreign| self.checkouts.in_gate(&foreign));
            Some(own.filter(|own| own.exists()).unwrap_or(layered))
        };
        (self.shims.node_folders.get(path).cloned())
            .or_else(|| in_gate(&self.checkouts, self.has_setup, path))
            .or_else(in_layer)
    }

    fn in_layer(&self, path: &Path) -> Option<PathBuf> {
        self.layers.iter().find_map(|layer| layer.in_place_of(path))
    }

    /// Tools that are installed in another checkout still run, unless the gate worktree has its own.
    fn search_path(&self, path: &OsStr) -> Result<OsString> {
        let mut entries = Vec::new();
        for entry in std::env::split_paths(path) {
            let foreign = self.checkouts.foreign(&entry);
            entries.extend(foreign.as_ref().map(|foreign| self.checkouts.in_gate(foreign)));
            entries.extend(self.shims.before(&entry));
            entries.extend(self.in_layer(&entry).filter(|_| entry.is_absolute()));
            if !foreign.is_some_and(|foreign| foreign.is_source) {
                entries.push(entry);
            }
        }
        Ok(std::env::join_paths(entries)?)
    }
}

/// The gate worktree's own path for another checkout's source, or for modules that `setup` installs.
fn in_gate(checkouts: &Checkouts<'_>, has_setup: bool, path: &Path) -> Option<PathBuf> {
    let foreign = checkouts.foreign(path)?;
    let is_replaced = has_setup && foreign.relative.ends_with("node_modules");
    (foreign.is_source || is_replaced).then(|| checkouts.in_gate(&foreign))
}

/// The variables that change, with their new values.
fn redirected(variables: &Variables, redirect: Redirect<'_>) -> Variables {
    let changed = |(name, value): (&OsString, &OsString)| {
        let new = replace_paths(value, redirect);
        (new != *value).then(|| (name.clone(), new))
    };
    variables.iter().filter(|(name, _)| !is_exempt(name)).filter_map(changed).collect()
}

/// What a run that started now would redirect, for people to read.
pub fn describe(checkouts: &Checkouts<'_>, checkout: &Path, has_setup: bool) -> Vec<String> {
    let variables: Variables = std::env::vars_os().collect();
    let names = redirected(&variables, &|path| in_gate(checkouts, has_setup, path)).into_keys();
    let mut found: Vec<String> = names.map(|name| name.to_string_lossy().into_owned()).collect();
    if !cargo::own_folders(&variables, checkout, checkout, &[]).is_empty() {
        found.push("Cargo's shared target folder".into());
    }
    for folder in shims::path_folders() {
        let installs = python::editable_installs(&folder, checkouts);
        let links = shims::links(&folder, checkouts);
        found.extend(
            installs.iter().map(|install| format!("the editable install {}", install.display())),
        );
        found.extend(links.iter().map(|(link, _)| format!("the link {}", link.display())));
    }
    found
}

/// What a run of `commit` would redirect into the gate worktree, for people to read.
pub fn redirections(repo: &Repo, config: &Config, commit: &Oid) -> Result<Vec<String>> {
    let gate = Location::of_gate(repo)?.real(&slot_name(1));
    let checkouts = Checkouts::new(repo, &gate, &repo.tree_of(commit)?);
    Ok(describe(&checkouts, &repo.root(), config.setup.is_some()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_into_the_checkout_are_replaced() {
        let redirect = |path: &Path| {
            let relative = path.strip_prefix("/my repo").or(path.strip_prefix("/repo")).ok()?;
            Some(Path::new("/gate").iter().chain(relative).collect())
        };
        for (value, expected) in [
            ("/usr/bin::/repo/bin:src", "/usr/bin::/gate/bin:src"),
            ("/my repo/src:/repo", "/gate/src:/gate"),
            ("/repository:/x/repo:lib/repo", "/repository:/x/repo:lib/repo"),
            ("-O2 -I/repo/a  --require=/repo/b /repo", "-O2 -I/gate/a  --require=/gate/b /gate"),
            ("file:///repo/a", "file:///gate/a"),
            (r#"--require "/my repo/a" -r '/repo/b'"#, r#"--require "/gate/a" -r '/gate/b'"#),
            ("-Wl,-rpath,/repo/lib;/repo/a", "-Wl,-rpath,/gate/lib;/gate/a"),
        ] {
            assert_eq!(replace_paths(OsStr::new(value), &redirect), OsStr::new(expected));
        }
    }
}
