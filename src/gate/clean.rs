//! Freeing the disk space of gate worktrees, logs and cached verdicts. Specs, the history,
//! approvals and the beads' own worktrees are never touched.

use std::fs;
use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::Gate;
use super::workspace::{SHELF_PREFIX, SLOT_PREFIX};
use crate::error::{Context, Result};
use crate::git::remove_all;

#[derive(Default, Serialize, JsonSchema)]
pub struct CleanReport {
    pub worktrees: Vec<String>,
    pub runs: usize,
    pub cache_entries: usize,
    pub kept: Vec<Kept>,
}

#[derive(Serialize, JsonSchema)]
pub struct Kept {
    pub path: String,
    pub reason: String,
}

fn children(dir: &Path) -> Vec<fs::DirEntry> {
    let mut entries: Vec<_> = fs::read_dir(dir).into_iter().flatten().flatten().collect();
    entries.sort_by_key(fs::DirEntry::file_name);
    entries
}

impl Gate {
    /// Logs go once they are `older_than`.
    pub fn clean(&self, older_than: Duration) -> Result<CleanReport> {
        let mut report = CleanReport::default();
        let root = self.worktree_root();
        // git also knows those under an earlier `ralph.worktreeRoot`.
        let mut paths: Vec<_> = children(&root)
            .iter()
            .map(fs::DirEntry::path)
            .chain(self.repo.worktrees()?.into_iter().map(|worktree| worktree.path))
            .collect();
        paths.sort();
        paths.dedup();
        let mut live = false;
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let Some(number) =
                name.strip_prefix(SLOT_PREFIX).and_then(|number| number.parse().ok())
            else {
                continue;
            };
            let shown = path.to_string_lossy().into_owned();
            let lock = self.lock_slot(number)?;
            let reason = match self.repo.owned_checkout(&path) {
                _ if lock.is_none() => "a run is using it",
                None => "it is not provably the gate's",
                Some(checkout) if checkout.is_on_branch() => {
                    "someone has checked a branch out there"
                }
                Some(checkout) => {
                    let _worktrees = self.store.lock("worktrees")?;
                    let prefix = format!("{SHELF_PREFIX}{number}-");
                    let shelves = children(&root)
                        .into_iter()
                        .filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
                    for doomed in
                        shelves.map(|entry| entry.path()).chain([checkout.path, checkout.git_dir])
                    {
                        remove_all(&doomed)
                            .with_context(|| format!("cannot remove {}", doomed.display()))?;
                    }
                    report.worktrees.push(shown);
                    continue;
                }
            };
            live |= lock.is_none();
            report.kept.push(Kept { path: shown, reason: reason.to_owned() });
        }
        for run in children(&self.store.path("runs")) {
            let is_old = run.metadata()?.modified()?.elapsed().is_ok_and(|age| age >= older_than);
            // A run without a verdict may still be writing.
            if is_old && (!live || run.path().join("verdict.json").exists()) {
                remove_all(&run.path())?;
                report.runs += 1;
            }
        }
        for entry in children(&self.store.path("cache"))
            .iter()
            .filter(|entry| entry.path().extension().is_some())
        {
            report.cache_entries += usize::from(fs::remove_file(entry.path()).is_ok());
        }
        Ok(report)
    }
}
