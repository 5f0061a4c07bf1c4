//! The checkouts that a repository has registered, read without starting git.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::MARKER;
use crate::git::repo::Repo;

/// A gate worktree as the repository lists it. Its folder may be gone, or no longer ours.
pub struct Registered {
    pub path: PathBuf,
    pub git_dir: PathBuf,
}

/// The path in one of git's link files, which may be relative to the file's folder.
pub fn read_link_file(dir: &Path, name: &str, prefix: &[u8]) -> Option<PathBuf> {
    let content = fs::read(dir.join(name)).ok()?;
    Some(dir.join(OsStr::from_bytes(content.strip_prefix(prefix)?.trim_ascii_end())))
}

fn worktree_of(git_dir: &Path) -> Option<PathBuf> {
    let path = read_link_file(git_dir, "gitdir", b"")?.parent()?.to_owned();
    Some(path.canonicalize().unwrap_or(path))
}

impl Repo {
    /// The real paths of the main checkout and of all linked worktrees.
    pub fn checkout_paths(&self) -> Vec<PathBuf> {
        let main = Some(self.root()).filter(|_| self.config.flag("core.bare") != Some(true));
        let linked = self.git_dirs().into_iter().filter_map(|git_dir| worktree_of(&git_dir));
        main.into_iter().chain(linked).collect()
    }

    pub fn gate_worktrees(&self) -> Vec<Registered> {
        let marked = self.git_dirs().into_iter().filter(|git_dir| git_dir.join(MARKER).exists());
        marked
            .filter_map(|git_dir| Some(Registered { path: worktree_of(&git_dir)?, git_dir }))
            .collect()
    }
}

/// Whether `path` is a linked worktree whose git directory no longer exists.
pub fn is_orphan(path: &Path) -> bool {
    !path.is_symlink()
        && read_link_file(path, ".git", b"gitdir: ")
            .is_some_and(|git_dir| git_dir.try_exists().is_ok_and(|exists| !exists))
}
