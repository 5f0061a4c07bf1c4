//! Keeping beads that share a worktree from seeing each other's output.
//!
//! Files that a step creates belong to the beads that list the step. While another bead's steps
//! run they are moved aside, so one bead's `dist/` cannot make another pass.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::Slot;
use super::litter::{Item, Litter};
use crate::error::{Context, Result};
use crate::spec::Config;

pub const SHELF_PREFIX: &str = ".ralph-shelf-";

/// What the steps of one set of beads created.
struct Output {
    users: BTreeSet<usize>,
    items: Vec<Item>,
    shelved: bool,
}

pub struct Shelf<'a> {
    worktree: &'a Path,
    litter: Litter<'a>,
    /// Beside the worktree, so that a move is a rename.
    dir: TempDir,
    present: HashSet<PathBuf>,
    outputs: Vec<Output>,
    /// The bead whose turn it is, and the users of the steps since the last look.
    current: Option<(usize, BTreeSet<usize>)>,
}

impl<'a> Shelf<'a> {
    pub fn new(slot: &'a Slot, config: &Config) -> Result<Self> {
        let worktree = slot.checkout.path.as_path();
        let litter = Litter::new(&slot.checkout, &config.keep)?;
        let prefix = format!("{SHELF_PREFIX}{}-", slot.number);
        let dir = tempfile::Builder::new()
            .prefix(&prefix)
            .tempdir_in(worktree.parent().context("a worktree has no parent")?)?;
        let present = litter.items()?.into_iter().map(|item| item.path).collect();
        Ok(Self { worktree, litter, dir, present, outputs: Vec::new(), current: None })
    }

    /// Arranges the worktree for a step of bead `turn` that the beads `users` share.
    pub fn before_step(&mut self, turn: usize, users: BTreeSet<usize>) -> Result<()> {
        let next = Some((turn, users));
        if self.current == next {
            return Ok(());
        }
        let Some((_, users)) = std::mem::replace(&mut self.current, next) else { return Ok(()) };
        let mut items = self.litter.items()?;
        let before = std::mem::replace(
            &mut self.present,
            items.iter().map(|item| item.path.clone()).collect(),
        );
        items.retain(|item| !item.kept && !before.contains(&item.path));
        self.outputs.push(Output { users, items, shelved: false });
        for (index, output) in self
            .outputs
            .iter_mut()
            .enumerate()
            .rev()
            .filter(|(_, output)| !output.shelved && !output.users.contains(&turn))
        {
            for item in output.items.iter().rev() {
                transfer(item, self.worktree, &self.dir.path().join(index.to_string()))?;
                self.present.remove(&item.path);
            }
            output.shelved = true;
        }
        for (index, output) in self
            .outputs
            .iter_mut()
            .enumerate()
            .filter(|(_, output)| output.shelved && output.users.contains(&turn))
        {
            for item in &output.items {
                transfer(item, &self.dir.path().join(index.to_string()), self.worktree)?;
                self.present.insert(item.path.clone());
            }
            output.shelved = false;
        }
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
