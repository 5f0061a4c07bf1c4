//! Keeping an agent's writes to where it must write. Reads and the network stay open.
//!
//! A hidden command of ours restricts itself to some `Grants`, and then becomes the agent.

mod denials;
mod grants;
#[cfg(target_os = "linux")]
mod linux;
pub(super) mod places;
#[cfg(any(test, not(target_os = "linux")))]
mod seatbelt;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use super::adapter::Adapter;
use crate::error::{Code, Failure, Result};
use crate::git::Repo;
use crate::text::{self, quote};
pub use denials::Denials;
pub use grants::Grants;
#[cfg(target_os = "linux")]
pub use linux::enter;
#[cfg(not(target_os = "linux"))]
pub use seatbelt::enter;

/// It is off by a setting, or where the user has a sandbox of their own.
pub fn is_on(repo: &Repo, runner: Option<&str>) -> bool {
    repo.config.flag("ralph.confine") != Some(false) && runner.is_none()
}

/// What any agent may write besides its worktree and its private git. With `create`, the folders that
/// it may need are made first, since only what exists can be granted.
pub fn shared_places(repo: &Repo, programs: &[&dyn Adapter], create: bool) -> Result<Vec<PathBuf>> {
    let mut found = places::temporary();
    for place in &places::CACHES {
        found.extend(place.paths(place.program, create));
    }
    for program in programs {
        found.extend(program.state().iter().flat_map(|place| place.paths(program.name(), create)));
    }
    for path in repo.config_paths("ralph.writable")? {
        let path = repo.root().join(path);
        if create && !path.exists() {
            std::fs::create_dir_all(&path).map_err(|error| {
                Code::ConfigInvalid
                    .because(format!(
                        "cannot make {}, which ralph.writable names: {error}",
                        path.display()
                    ))
                    .hint("make it yourself, or correct the setting")
            })?;
        }
        found.push(path);
    }
    let mut found: Vec<PathBuf> =
        found.iter().filter_map(|path| path.canonicalize().ok()).collect();
    found.sort();
    found.dedup_by(|inner, outer| inner.starts_with(outer));
    Ok(found)
}

/// Whether confinement works on this machine: a write that is granted succeeds, and one beside it fails.
pub fn trial() -> Result<(), Failure> {
    static OUTCOME: OnceLock<Result<(), Failure>> = OnceLock::new();
    let outcome = OUTCOME.get_or_init(|| {
        try_writes().map_err(|error| {
            Code::NotConfined
                .because("agents cannot be confined on this machine")
                .detail(Failure::of(&error).message)
                .hint("name a sandbox of your own with `git config ralph.agentRunner PREFIX`, or give agents all your rights with `git config ralph.confine false`")
        })
    });
    outcome.clone()
}

fn try_writes() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let root = scratch.path().canonicalize()?;
    std::fs::create_dir(root.join("granted"))?;
    let mut writer = Command::new("/bin/sh");
    writer.args(["-c", "echo > granted/file; echo > beside"]).current_dir(&root);
    let grants = Grants { writable: vec![root.join("granted")], ..Grants::default() };
    let output = grants.around(&writer)?.stdin(Stdio::null()).output()?;
    let said = text::plain(&output.stderr);
    let said = said.lines().next().unwrap_or("it could not write").trim_start_matches("error: ");
    anyhow::ensure!(root.join("granted/file").exists(), "{said}");
    anyhow::ensure!(!root.join("beside").exists(), "a write that was not granted succeeded");
    Ok(())
}

/// The command that lets agents write to a path. A new file is allowed by its folder, but the home
/// folder is never advised.
pub fn command_to_allow(path: &Path) -> String {
    let home = std::env::home_dir();
    let will_do = |place: &&Path| place.exists() || place.parent() == home.as_deref();
    let path =
        path.ancestors().find(will_do).filter(|place| place.parent().is_some()).unwrap_or(path);
    format!("git config --add ralph.writable {}", quote(&path.to_string_lossy()))
}
