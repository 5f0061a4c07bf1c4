//! Cargo's build folders. Cargo trusts file times, so in a folder that checkouts share, one
//! checkout's build can stand for another's.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::gate::worktree::location::resolve;

/// Each key under `[build]`, with the variables that override it, the strongest first.
const SETTINGS: [(&str, &[&str]); 2] = [
    ("target-dir", &["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"]),
    ("build-dir", &["CARGO_BUILD_BUILD_DIR"]),
];
const CONFIG_NAMES: [&str; 2] = ["config", "config.toml"];

pub fn is_config(path: &[u8]) -> bool {
    path.ends_with(b".cargo/config.toml") || path.ends_with(b".cargo/config")
}

/// The folder that a config file sets. A relative one starts above the file's own folder.
fn configured(file: &Path, key: &str) -> Option<PathBuf> {
    let config: toml::Table = std::fs::read_to_string(file).ok()?.parse().ok()?;
    Some(file.parent()?.parent()?.join(config.get("build")?.get(key)?.as_str()?))
}

/// The variables to set so that a command in `dir` builds inside `gate`; none if it does already.
/// `in_tree` are the tree's config files. All count, since the command may change folder.
pub fn own_folders(
    variables: &BTreeMap<OsString, OsString>,
    gate: &Path,
    dir: &Path,
    in_tree: &[PathBuf],
) -> Vec<(&'static str, PathBuf)> {
    let get = |name: &str| variables.get(OsStr::new(name)).map(|value| dir.join(value));
    let home = get("CARGO_HOME").or_else(|| Some(get("HOME")?.join(".cargo")));
    let folders = dir.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    let files: Vec<PathBuf> =
        folders.flat_map(|folder| CONFIG_NAMES.map(|name| folder.join(name))).collect();
    let is_outside = |folder: PathBuf| {
        folder.iter().any(|part| part == "{cargo-cache-home}")
            || !resolve(&folder).starts_with(gate)
    };
    let is_shared = |(key, names): &&(&str, &[&str])| {
        if let Some(folder) = names.iter().find_map(|name| get(name)) {
            return is_outside(folder);
        }
        let nearest = files.iter().find_map(|file| configured(file, key));
        let below = in_tree.iter().filter_map(|file| configured(&gate.join(file), key));
        nearest.into_iter().chain(below).any(is_outside)
    };
    SETTINGS.iter().filter(is_shared).map(|(_, names)| (names[0], gate.join("target"))).collect()
}
