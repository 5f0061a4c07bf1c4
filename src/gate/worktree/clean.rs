//! Freeing the disk space of gate worktrees, logs, the trash and cached verdicts. Specs, the
//! history, approvals and the beads' own worktrees are never touched.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::isolation::ASIDE_PREFIX;
use super::location::{self, cached_roots, is_our_link, slot_number};
use super::{slot, trash};
use crate::context::Gate;
use crate::error::{Context, Result};
use crate::git::{is_orphan, remove_all};
use crate::store::{Guarded, Record};

#[derive(Default, Serialize, JsonSchema)]
pub struct CleanReport {
    pub worktrees: Vec<String>,
    pub runs: usize,
    pub cache_entries: usize,
    /// The stored loops of beads that have landed or are gone.
    pub loops: usize,
    /// The folders that `--cleanup` had moved to the trash, one for each bead.
    pub trash: usize,
    pub kept: Vec<Kept>,
    /// The disk space that the removed files took.
    pub freed_bytes: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Kept {
    pub path: String,
    pub reason: String,
}

fn children(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn disk_usage(path: &Path) -> u64 {
    let Ok(meta) = path.symlink_metadata() else { return 0 };
    let inside = if meta.is_dir() { children(path) } else { Vec::new() };
    meta.blocks() * 512 + inside.iter().map(|path| disk_usage(path)).sum::<u64>()
}

impl CleanReport {
    pub fn remove(&mut self, path: &Path) -> Result<()> {
        self.freed_bytes += disk_usage(path);
        remove_all(path).with_context(|| format!("cannot remove {}", path.display()))
    }

    /// Removes a gate worktree, and what a killed run had moved aside from it.
    fn remove_worktree(&mut self, path: &Path, number: usize) -> Result<()> {
        let prefix = format!("{ASIDE_PREFIX}{number}-");
        let mut doomed = children(&path.with_file_name(""));
        doomed.retain(|folder| {
            folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix))
        });
        doomed.iter().try_for_each(|isolation| self.remove(isolation))?;
        self.remove(path)
    }

    /// Removes the gate worktrees in the cache folder whose repository is gone.
    fn remove_orphans(&mut self) -> Result<()> {
        for root in cached_roots() {
            for path in children(&root).iter().filter(|path| is_orphan(path)) {
                if let Some(number) = slot_number(path) {
                    self.remove_worktree(path, number)?;
                    self.worktrees.push(path.to_string_lossy().into_owned());
                    // Each stays unless it is empty now.
                    root.ancestors().take(2).for_each(|folder| drop(fs::remove_dir(folder)));
                }
            }
        }
        Ok(())
    }
}

fn is_older(path: &Path, limit: Duration) -> Result<bool> {
    Ok(path.metadata()?.modified()?.elapsed().is_ok_and(|age| age >= limit))
}

/// Logs and the trash go once they are `older_than`.
pub fn run(gate: &Gate, older_than: Duration) -> Result<CleanReport> {
    let mut report = CleanReport::default();
    report.remove_orphans()?;
    let live = clean_worktrees(gate, &mut report)?;
    for run in children(&gate.store.folder(Record::Logs)) {
        // A run without a verdict may still be writing.
        if is_older(&run, older_than)? && (!live || run.join("verdict.json").exists()) {
            report.remove(&run)?;
            report.runs += 1;
        }
    }
    for folder in children(&trash::folder(&gate.store)) {
        if is_older(&folder, older_than)? {
            report.remove(&folder)?;
            report.trash += 1;
        }
    }
    for entry in children(&gate.store.folder(Record::Pass)) {
        report.cache_entries +=
            usize::from(entry.extension().is_some() && report.remove(&entry).is_ok());
    }
    Ok(report)
}

/// Returns whether a run is using any of them.
fn clean_worktrees(gate: &Gate, report: &mut CleanReport) -> Result<bool> {
    let mut paths = children(&location::worktree_root(&gate.repo));
    // git also knows those whose link is gone, and those under an earlier `ralph.worktreeRoot`.
    let listed: Vec<PathBuf> = paths.iter().map(|path| location::resolve(path)).collect();
    let registered = gate.repo.gate_worktrees().into_iter().map(|worktree| worktree.path);
    paths.extend(registered.filter(|path| path.exists() && !listed.contains(path)));
    let mut live = false;
    for path in paths {
        let Some(number) = slot_number(&path) else {
            location::remove_dead_link(&path);
            continue;
        };
        let shown = path.to_string_lossy().into_owned();
        let is_link = is_our_link(&path);
        let real = if is_link { location::resolve(&path) } else { path.clone() };
        let lock = slot::lock(&gate.store, number)?;
        let reason = match gate.repo.owned_checkout(&real) {
            _ if lock.is_none() => "a run is using it",
            None if is_link && !real.exists() => {
                report.remove(&path)?;
                continue;
            }
            None => "it is not provably the gate's",
            Some(checkout) if checkout.is_on_branch() => "someone has checked a branch out there",
            Some(checkout) => {
                let _worktrees = gate.store.lock(Guarded::Worktrees)?;
                report.remove_worktree(&real, number)?;
                report.remove(&checkout.git_dir)?;
                if is_link {
                    report.remove(&path)?;
                }
                report.worktrees.push(shown);
                continue;
            }
        };
        live |= lock.is_none();
        report.kept.push(Kept { path: shown, reason: reason.to_owned() });
    }
    if let Some(folder) = location::beside_checkout(&gate.repo) {
        let _worktrees = gate.store.lock(Guarded::Worktrees)?;
        // It stays unless it is empty now.
        fs::remove_dir(folder).ok();
    }
    Ok(live)
}
