//! Go's test cache. It replays a pass for the same test binary, and does not see what a child
//! process reads, so a test that runs the project's program would pass on a broken one.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

/// Go's own way to run tests afresh. Its other commands ignore the flag, and a later `-count` wins.
const UNCACHED: &str = "-count=1";

pub fn turn_off_test_cache(command: &mut Command) {
    let set = command.get_envs().find(|(name, _)| *name == "GOFLAGS");
    let theirs = match set {
        Some((_, value)) => value.map(OsString::from),
        None => std::env::var_os("GOFLAGS"),
    };
    let mut flags = OsString::from(UNCACHED);
    if let Some(theirs) = theirs.filter(|flags| !flags.is_empty()).or_else(saved_flags) {
        flags.push(" ");
        flags.push(theirs);
    }
    command.env("GOFLAGS", flags);
}

/// What `go env -w GOFLAGS=...` has saved. The variable hides it, so it must repeat it.
fn saved_flags() -> Option<OsString> {
    let settings = std::fs::read_to_string(settings_file()?).ok()?;
    settings.lines().find_map(|line| line.strip_prefix("GOFLAGS=")).map(OsString::from)
}

fn settings_file() -> Option<PathBuf> {
    if let Some(file) = std::env::var_os("GOENV") {
        return Some(file.into());
    }
    let folder = match std::env::var_os("XDG_CONFIG_HOME") {
        _ if cfg!(target_os = "macos") => std::env::home_dir()?.join("Library/Application Support"),
        Some(folder) => folder.into(),
        None => std::env::home_dir()?.join(".config"),
    };
    Some(folder.join("go/env"))
}
