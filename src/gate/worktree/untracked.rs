//! The untracked files of a gate worktree. Symbolic links are never followed.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::keep::Keep;
use super::packages::Packages;
use crate::error::{Context, Result};
use crate::git::{Checkout, unlock};
use crate::run;

/// A file's size and time. `None` for a folder or a kept path, whose changes do not matter.
pub type Stamp = Option<(u64, i64, i64)>;

pub struct UntrackedFiles<'a> {
    checkout: &'a Checkout,
    keep: Keep,
}

pub struct Item {
    pub path: PathBuf,
    pub is_dir: bool,
    pub kept: bool,
    pub stamp: Stamp,
}

pub fn stamp(meta: &fs::Metadata) -> (u64, i64, i64) {
    (meta.len(), meta.mtime(), meta.mtime_nsec())
}

pub fn stamps(items: &[Item]) -> BTreeMap<String, Stamp> {
    items.iter().map(|item| (item.path.to_string_lossy().into_owned(), item.stamp)).collect()
}

impl<'a> UntrackedFiles<'a> {
    pub fn new(checkout: &'a Checkout, keep: Keep) -> Self {
        Self { checkout, keep }
    }

    /// All that is at or under `roots`, each folder before its content. Kept folders are not entered.
    pub fn expand(&self, roots: &[PathBuf]) -> Result<Vec<Item>> {
        let mut pending: Vec<PathBuf> =
            roots.iter().map(|root| root.components().collect()).collect();
        let mut items = Vec::new();
        while let Some(path) = pending.pop() {
            run::check_overdue()?;
            let full = self.checkout.path.join(&path);
            let Ok(meta) = full.symlink_metadata() else { continue };
            // When nothing is tracked, git reports the root itself, as `.`.
            let path = path.strip_prefix(".").map_or_else(|_| path.clone(), Path::to_owned);
            // A link is never kept: an installer would follow it out of the worktree.
            let kept = !meta.is_symlink() && self.keep.keeps(&self.checkout.path, &path, &meta);
            let is_dir = meta.is_dir();
            if is_dir && !kept {
                unlock(&full, &meta);
                for entry in fs::read_dir(&full)? {
                    pending.push(path.join(entry?.file_name()));
                }
                pending.retain(|path| path != Path::new(".git"));
            }
            if !path.as_os_str().is_empty() {
                items.push(Item {
                    path,
                    is_dir,
                    kept,
                    stamp: (!is_dir && !kept).then(|| stamp(&meta)),
                });
            }
        }
        Ok(items)
    }

    pub fn items(&self) -> Result<Vec<Item>> {
        self.expand(&self.checkout.untracked()?)
    }

    pub fn is_intact(&self, made: &BTreeMap<String, Stamp>) -> bool {
        made.iter().all(|(path, was)| {
            self.checkout
                .path
                .join(path)
                .symlink_metadata()
                .is_ok_and(|meta| was.is_none_or(|was| was == stamp(&meta)))
        })
    }

    /// The packages among `items`.
    pub fn packages(&self, items: &[Item]) -> Result<Packages> {
        let kept: Vec<PathBuf> =
            items.iter().filter(|item| item.kept).map(|item| item.path.clone()).collect();
        Packages::read(self.checkout, &kept)
    }

    /// Deletes the items, except those that are kept or `spared`.
    pub fn sweep(&self, items: &[Item], spared: &BTreeMap<String, Stamp>) -> Result<()> {
        for item in items.iter().rev() {
            run::check_overdue()?;
            if item.kept || spared.contains_key(&*item.path.to_string_lossy()) {
                continue;
            }
            let full = self.checkout.path.join(&item.path);
            match if item.is_dir { fs::remove_dir(&full) } else { fs::remove_file(&full) } {
                Err(error)
                    if !matches!(
                        error.kind(),
                        ErrorKind::DirectoryNotEmpty | ErrorKind::NotFound
                    ) =>
                {
                    return Err(error).with_context(|| format!("cannot remove {}", full.display()));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
