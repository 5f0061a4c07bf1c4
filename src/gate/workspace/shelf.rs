//! Keeping beads that share a worktree from seeing each other's output.
//!
//! Files that a step creates belong to the beads that list the step. A step sees only the files
//! that belong to all of its own beads; the rest are moved aside, so one bead's `dist/` cannot
//! make another pass.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::Slot;
use super::litter::{self, Item, Litter, Stamp};
use super::packages::Packages;
use crate::error::{Context, Result};
use crate::git::Checkout;
use crate::spec::Config;

pub const SHELF_PREFIX: &str = ".ralph-shelf-";

/// Beads, by their position in the run.
pub type Users = BTreeSet<usize>;

/// Steps that run together.
#[derive(Clone, PartialEq)]
pub struct Turn {
    /// The beads that list each of them.
    pub users: Vec<Users>,
    /// Whether any is a build or a script.
    pub prepares: bool,
}

/// What the steps of one set of beads created.
struct Output {
    users: Users,
    items: Vec<Item>,
    prepares: bool,
    shelved: bool,
}

pub struct Shelf<'a> {
    checkout: &'a Checkout,
    config: &'a Config,
    beads: usize,
    litter: Litter<'a>,
    /// Beside the worktree, so that a move is a rename.
    dir: TempDir,
    present: HashMap<PathBuf, Stamp>,
    /// The tracked files that `may_modify` has let a step change.
    rewritten: Vec<(String, Stamp)>,
    packages: Packages,
    outputs: Vec<Output>,
    /// The steps since the last look.
    current: Option<Turn>,
    spoilt: bool,
}

impl<'a> Shelf<'a> {
    pub fn new(slot: &'a Slot<'_>, config: &'a Config, beads: usize) -> Result<Self> {
        let checkout = &slot.checkout;
        let litter = Litter::new(checkout, &config.keep)?;
        let parent = checkout.path.parent().context("a worktree has no parent")?;
        let dir = tempfile::Builder::new()
            .prefix(&format!("{SHELF_PREFIX}{}-", slot.number))
            .tempdir_in(parent)?;
        let items = litter.items()?;
        let packages = litter.packages(&items)?;
        let present = items.into_iter().map(|item| (item.path, item.stamp)).collect();
        let (rewritten, outputs, current, spoilt) = Default::default();
        let mut shelf = Self {
            checkout,
            config,
            beads,
            litter,
            dir,
            present,
            rewritten,
            packages,
            outputs,
            current,
            spoilt,
        };
        shelf.rewritten = shelf.rewritten_now()?;
        Ok(shelf)
    }

    fn rewritten_now(&self) -> Result<Vec<(String, Stamp)>> {
        let paths = if self.config.may_modify.is_empty() {
            Vec::new()
        } else {
            self.checkout.modified()?
        };
        let stamp = |path: &str| {
            self.checkout.path.join(path).symlink_metadata().ok().as_ref().map(litter::stamp)
        };
        Ok(paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect())
    }

    /// Books what the last steps did to the worktree.
    fn look(&mut self) -> Result<()> {
        let Some(turn) = self.current.take() else { return Ok(()) };
        let users: Users = turn.users.into_iter().flatten().collect();
        let mut items = self.litter.items()?;
        let now = items.iter().map(|item| (item.path.clone(), item.stamp)).collect();
        let (before, rewritten) =
            (std::mem::replace(&mut self.present, now), self.rewritten_now()?);
        // Test runners rewrite each other's caches all the time, but no step may rely on those.
        let free: HashSet<&PathBuf> = (self.outputs.iter())
            .filter(|output| output.users == users || !(output.prepares || turn.prepares))
            .flat_map(|output| output.items.iter().map(|item| &item.path))
            .collect();
        let overwrote = before
            .iter()
            .any(|(path, stamp)| self.present.get(path) != Some(stamp) && !free.contains(path));
        let packages = self.litter.packages(&items)?;
        self.spoilt |= users.len() < self.beads
            && (overwrote || rewritten != self.rewritten || packages != self.packages);
        (self.rewritten, self.packages) = (rewritten, packages);
        items.retain(|item| !item.kept && !before.contains_key(&item.path));
        self.outputs.push(Output { users, items, prepares: turn.prepares, shelved: false });
        Ok(())
    }

    /// Whether some beads' steps changed files that others rely on, which no move can undo.
    pub fn is_spoilt(&mut self) -> Result<bool> {
        self.look()?;
        Ok(self.spoilt)
    }

    /// The same, as of the last `arrange_for`.
    pub fn was_spoilt(&self) -> bool {
        self.spoilt
    }

    pub fn arrange_for(&mut self, turn: Turn) -> Result<()> {
        if self.current.as_ref() == Some(&turn) {
            return Ok(());
        }
        self.look()?;
        let is_wanted =
            |output: &Output| turn.users.iter().any(|users| users.is_subset(&output.users));
        let (worktree, dir) = (&self.checkout.path, self.dir.path());
        for (index, output) in self
            .outputs
            .iter_mut()
            .enumerate()
            .rev()
            .filter(|(_, output)| !output.shelved && !is_wanted(output))
        {
            for item in output.items.iter().rev() {
                transfer(item, worktree, &dir.join(index.to_string()))?;
                self.present.remove(&item.path);
            }
            output.shelved = true;
        }
        for (index, output) in self
            .outputs
            .iter_mut()
            .enumerate()
            .filter(|(_, output)| output.shelved && is_wanted(output))
        {
            for item in &output.items {
                transfer(item, &dir.join(index.to_string()), worktree)?;
                if let Ok(meta) = worktree.join(&item.path).symlink_metadata() {
                    self.present
                        .insert(item.path.clone(), item.stamp.map(|_| litter::stamp(&meta)));
                }
            }
            output.shelved = false;
        }
        self.current = Some(turn);
        Ok(())
    }
}

fn transfer(item: &Item, from: &Path, to: &Path) -> Result<()> {
    let (source, target) = (from.join(&item.path), to.join(&item.path));
    // A later step may have deleted it.
    if source.symlink_metadata().is_err() {
        return Ok(());
    }
    if item.is_dir {
        fs::create_dir_all(target)?;
        // It stays if it also holds something of another's.
        fs::remove_dir(source).ok();
    } else {
        fs::create_dir_all(target.parent().unwrap_or(to))?;
        fs::rename(&source, target).with_context(|| format!("cannot move {}", source.display()))?;
    }
    Ok(())
}
