//! Giving an agent's worktree a copy of what Cargo has built in one of the gate's, so that it need not
//! compile every dependency again. Nothing ever goes the other way.

use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

use super::location::slot_number;
use super::slot;
use crate::context::Gate;
use crate::git::remove_all;
use crate::spec::Config;

/// It only saves time, so it gives up quietly.
pub fn cargo_builds(gate: &Gate, worktree: &Path, config: &Config) {
    let folders = config.criteria.iter().filter_map(|criterion| criterion.cwd.as_deref());
    for folder in folders.chain([""]).map(Path::new) {
        if worktree.join(folder).join("Cargo.toml").is_file() {
            copy_from_a_slot(gate, worktree, &folder.join("target"));
        }
    }
}

fn copy_from_a_slot(gate: &Gate, worktree: &Path, target: &Path) -> Option<()> {
    let ours = worktree.join(target);
    let is_ignored = gate.repo.ignored_in(worktree, &[&target.join("debug")]);
    if ours.symlink_metadata().is_ok() || is_ignored.ok()?.is_empty() {
        return None;
    }
    // Cargo goes by file times. It would take a later build of another tree for one of this.
    let checked_out = worktree.metadata().ok()?.created().ok()?;
    for checkout in gate.repo.gate_worktrees() {
        let theirs = checkout.path.join(target);
        if let Some(number) = slot_number(&checkout.path).filter(|_| theirs.is_dir())
            && let Ok(Some(_lock)) = slot::lock(&gate.store, number)
        {
            if copy(&theirs, &ours, checked_out).is_err() {
                remove_all(&ours).ok();
            }
            break;
        }
    }
    Some(())
}

/// The files from `before` that time, with their times. They share their blocks where the file system can.
fn copy(from: &Path, to: &Path, before: SystemTime) -> std::io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (meta, new) = (entry.metadata()?, to.join(entry.file_name()));
        if meta.is_dir() && entry.file_name() != "incremental" {
            copy(&entry.path(), &new, before)?;
        } else if meta.is_file() && meta.modified()? < before {
            fs::copy(entry.path(), &new)?;
            File::open(new)?.set_modified(meta.modified()?)?;
        }
    }
    Ok(())
}
