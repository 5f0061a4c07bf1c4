//! Which paths lead into another checkout of the repository.

use std::path::{Path, PathBuf};

use super::location::resolve;
use crate::error::Result;
use crate::git::{Repo, Worktree};
use crate::model::Oid;

/// Files that are tracked only so that their folder exists.
const PLACEHOLDERS: [&str; 3] = [".gitkeep", ".keep", ".gitignore"];

/// The checkouts of a repository, as seen from a gate worktree that holds `tree`.
pub struct Checkouts<'a> {
    repo: &'a Repo,
    pub gate: PathBuf,
    tree: Oid,
    /// The gate worktree is among them.
    pub roots: Vec<PathBuf>,
}

/// A path in another checkout.
pub struct Foreign {
    root: PathBuf,
    pub relative: PathBuf,
    /// Whether that checkout tracks it, or the tree under test does. If not, it is something
    /// installed or built there.
    pub is_source: bool,
}

impl<'a> Checkouts<'a> {
    pub fn new(repo: &'a Repo, gate: &Path, tree: &Oid) -> Self {
        let roots = [repo.checkout_paths(), vec![gate.to_owned()]].concat();
        Self { repo, gate: gate.to_owned(), tree: tree.clone(), roots }
    }

    /// Where an absolute path leads, links followed, if that is in another checkout.
    pub fn foreign(&self, path: &Path) -> Option<Foreign> {
        let real = path.is_absolute().then(|| resolve(path))?;
        let holders = self.roots.iter().filter(|root| real.starts_with(root));
        let root =
            holders.max_by_key(|root| root.as_os_str().len()).filter(|root| **root != self.gate)?;
        let relative = real.strip_prefix(root).ok()?.to_owned();
        // If git cannot say, the path is taken for source, so that the other checkout is not used.
        let is_source = self.is_source(root, &relative).unwrap_or(true);
        Some(Foreign { root: root.clone(), relative, is_source })
    }

    fn is_source(&self, root: &Path, relative: &Path) -> Result<bool> {
        if relative.as_os_str().is_empty() {
            return Ok(true);
        }
        let in_tree = match self.repo.lookup(&self.tree, &relative.to_string_lossy())? {
            Some(entry) if entry.is_tree => !self.repo.has_only(&entry.oid, &PLACEHOLDERS)?,
            entry => entry.is_some(),
        };
        let is_content = |file: &PathBuf| !PLACEHOLDERS.iter().any(|name| file.ends_with(name));
        Ok(in_tree || Worktree::at(root).tracked_within(relative)?.iter().any(is_content))
    }

    /// The ignored programs in a folder of another checkout's source, as with `GOBIN=./bin`.
    pub fn installed_among_source(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let Some(Foreign { root, relative, .. }) =
            self.foreign(folder).filter(|foreign| foreign.is_source)
        else {
            return Ok(Vec::new());
        };
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let programs = entries.filter(|entry| which::which(entry.path()).is_ok());
        let programs: Vec<PathBuf> =
            programs.map(|program| relative.join(program.file_name())).collect();
        let ignored = Worktree::at(&root).ignored_among(&programs)?;
        Ok(ignored.iter().filter_map(|path| Some(folder.join(path.file_name()?))).collect())
    }

    /// The same place in the gate worktree.
    pub fn in_gate(&self, foreign: &Foreign) -> PathBuf {
        self.gate.iter().chain(&foreign.relative).collect()
    }

    /// The place in the gate worktree, for a path that leads to another checkout's source.
    pub fn redirect(&self, path: &Path) -> Option<PathBuf> {
        self.foreign(path).filter(|foreign| foreign.is_source).map(|foreign| self.in_gate(&foreign))
    }
}
