//! Keeping beads that share a worktree from seeing each other's output.
//!
//! Files that a step creates belong to the beads that list the step. A step sees only the files
//! that belong to all of its own beads; the rest are moved aside, so one bead's `dist/` cannot
//! make another pass.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::keep::Keep;
use super::packages::Packages;
use super::slot::Slot;
use super::untracked::{self, Item, Stamp, UntrackedFiles};
use crate::error::{Context, Result};
use crate::git::Checkout;
use crate::spec::Config;

pub const ASIDE_PREFIX: &str = ".ralph-shelf-";

/// Beads, by their position in the run.
pub type Users = BTreeSet<usize>;

/// Steps that run together.
#[derive(Clone, PartialEq)]
pub struct StepGroup {
    /// For each step, the beads that list it.
    pub users: Vec<Users>,
    /// Whether any is a build or a script.
    pub prepares: bool,
}

/// What the steps of one set of beads created.
struct Output {
    users: Users,
    items: Vec<Item>,
    prepares: bool,
    is_aside: bool,
}

pub struct OutputIsolation<'a> {
    checkout: &'a Checkout,
    config: &'a Config,
    beads: usize,
    untracked: UntrackedFiles<'a>,
    /// Beside the worktree, so that a move is a rename.
    dir: TempDir,
    present: HashMap<PathBuf, Stamp>,
    /// The tracked files that `may_modify` has let a step change.
    rewritten: Vec<(String, Stamp)>,
    packages: Packages,
    outputs: Vec<Output>,
    /// The steps that have run since `note_changes` was last called.
    current: Option<StepGroup>,
    spoilt: bool,
}

impl<'a> OutputIsolation<'a> {
    pub fn new(slot: &'a Slot, config: &'a Config, beads: usize) -> Result<Self> {
        let checkout = &slot.checkout;
        let untracked = UntrackedFiles::new(checkout, Keep::new(&config.keep)?);
        let parent = checkout.path.parent().context("a worktree has no parent")?;
        let dir = tempfile::Builder::new()
            .prefix(&format!("{ASIDE_PREFIX}{}-", slot.number))
            .tempdir_in(parent)?;
        let items = untracked.items()?;
        let packages = untracked.packages(&items)?;
        let present = items.into_iter().map(|item| (item.path, item.stamp)).collect();
        let (rewritten, outputs, current, spoilt) = Default::default();
        let mut isolation = Self {
            checkout,
            config,
            beads,
            untracked,
            dir,
            present,
            rewritten,
            packages,
            outputs,
            current,
            spoilt,
        };
        isolation.rewritten = isolation.rewritten_now()?;
        Ok(isolation)
    }

    fn rewritten_now(&self) -> Result<Vec<(String, Stamp)>> {
        let paths = if self.config.may_modify.is_empty() {
            Vec::new()
        } else {
            self.checkout.modified()?
        };
        let stamp = |path: &str| {
            self.checkout.path.join(path).symlink_metadata().ok().as_ref().map(untracked::stamp)
        };
        Ok(paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect())
    }

    /// Records what the last steps did to the worktree.
    fn note_changes(&mut self) -> Result<()> {
        let Some(group) = self.current.take() else { return Ok(()) };
        let users: Users = group.users.into_iter().flatten().collect();
        let mut items = self.untracked.items()?;
        let now = items.iter().map(|item| (item.path.clone(), item.stamp)).collect();
        let before = std::mem::replace(&mut self.present, now);
        let rewritten = self.rewritten_now()?;
        // Test runners rewrite each other's caches all the time, but no step may rely on those.
        let free: HashSet<&PathBuf> = (self.outputs.iter())
            .filter(|output| output.users == users || !(output.prepares || group.prepares))
            .flat_map(|output| output.items.iter().map(|item| &item.path))
            .collect();
        let overwrote = before
            .iter()
            .any(|(path, stamp)| self.present.get(path) != Some(stamp) && !free.contains(path));
        let packages = self.untracked.packages(&items)?;
        self.spoilt |= users.len() < self.beads
            && (overwrote || rewritten != self.rewritten || packages != self.packages);
        (self.rewritten, self.packages) = (rewritten, packages);
        items.retain(|item| !item.kept && !before.contains_key(&item.path));
        self.outputs.push(Output { users, items, prepares: group.prepares, is_aside: false });
        Ok(())
    }

    /// Whether some beads' steps changed files that others rely on, which no move can undo.
    pub fn is_spoilt(&mut self) -> Result<bool> {
        self.note_changes()?;
        Ok(self.spoilt)
    }

    /// The same, as of the last `arrange_for`.
    pub fn was_spoilt(&self) -> bool {
        self.spoilt
    }

    pub fn arrange_for(&mut self, group: StepGroup) -> Result<()> {
        if self.current.as_ref() == Some(&group) {
            return Ok(());
        }
        self.note_changes()?;
        let is_wanted =
            |output: &Output| group.users.iter().any(|users| users.is_subset(&output.users));
        let worktree = &self.checkout.path;
        let dir = self.dir.path();
        for (index, output) in self
            .outputs
            .iter_mut()
            .enumerate()
            .rev()
            .filter(|(_, output)| !output.is_aside && !is_wanted(output))
        {
            for item in output.items.iter().rev() {
                transfer(item, worktree, &dir.join(index.to_string()))?;
                self.present.remove(&item.path);
            }
            output.is_aside = true;
        }
        for (index, output) in self
            .outputs
            .iter_mut()
            .enumerate()
            .filter(|(_, output)| output.is_aside && is_wanted(output))
        {
            for item in &output.items {
                transfer(item, &dir.join(index.to_string()), worktree)?;
                if let Ok(meta) = worktree.join(&item.path).symlink_metadata() {
                    self.present
                        .insert(item.path.clone(), item.stamp.map(|_| untracked::stamp(&meta)));
                }
            }
            output.is_aside = false;
        }
        self.current = Some(group);
        Ok(())
    }
}

fn transfer(item: &Item, from: &Path, to: &Path) -> Result<()> {
    let source = from.join(&item.path);
    let target = to.join(&item.path);
    // A later step may have deleted it.
    if source.symlink_metadata().is_err() {
        return Ok(());
    }
    if item.is_dir {
        fs::create_dir_all(target)?;
        // The folder stays if it also holds another bead's files.
        fs::remove_dir(source).ok();
    } else {
        fs::create_dir_all(target.parent().unwrap_or(to))?;
        fs::rename(&source, target).with_context(|| format!("cannot move {}", source.display()))?;
    }
    Ok(())
}
