//! git-crypt keeps its keys in the main git directory, but looks for them in each worktree's own.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use crate::error::{Context, Result};

const KEYS: &str = "git-crypt/keys";

/// Lets an agent's private git use the keys, each by a link.
pub fn lend_keys(common_dir: &Path, git_dir: &Path) -> Result<()> {
    for name in key_names(common_dir) {
        fs::create_dir_all(git_dir.join(KEYS))?;
        let key = Path::new(KEYS).join(name);
        std::os::unix::fs::symlink(common_dir.join(&key), git_dir.join(&key))?;
    }
    Ok(())
}

fn key_names(common_dir: &Path) -> Vec<OsString> {
    let keys = fs::read_dir(common_dir.join(KEYS)).into_iter().flatten().flatten();
    keys.map(|key| key.file_name()).collect()
}

pub fn is_unlocked(common_dir: &Path) -> bool {
    !key_names(common_dir).is_empty()
}

/// Lets the linked worktree with this git directory use the keys. Each gets a link of its own: a
/// copy would outlive `git-crypt lock`, and through a link to their folder, that command would
/// delete the user's keys from any worktree.
pub fn share_keys(git_dir: &Path) -> Result<()> {
    for name in key_names(&git_dir.join("../..")) {
        let link = git_dir.join(KEYS).join(&name);
        if link.symlink_metadata().is_err() {
            fs::create_dir_all(git_dir.join(KEYS))?;
            std::os::unix::fs::symlink(Path::new("../../../..").join(KEYS).join(name), &link)
                .with_context(|| format!("cannot create {}", link.display()))?;
        }
    }
    Ok(())
}
