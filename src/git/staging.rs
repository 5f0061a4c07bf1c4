//! The index of the user's worktree, around a git command that our hook holds up.

use std::collections::HashSet;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Git, Repo, Worktree};
use crate::error::Result;
use crate::model::{BranchName, Oid};

/// HEAD and the index at one moment.
pub struct Snapshot {
    branch: Option<BranchName>,
    head: Option<Oid>,
    /// git replaces an index rather than writing into it, so the open file stays as it was.
    index: Option<File>,
}

impl Snapshot {
    pub fn take(repo: &Repo) -> Result<Self> {
        let index = match File::open(repo.git_dir.join("index")) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            opened => Some(opened?),
        };
        Ok(Self { branch: repo.current_branch()?, head: repo.resolve("HEAD")?, index })
    }

    /// An index that was only refreshed, as by `git status`, counts as unchanged.
    pub fn is_current(&self, repo: &Repo) -> Result<bool> {
        let now = Self::take(repo)?;
        if (&now.branch, &now.head) != (&self.branch, &self.head) {
            return Ok(false);
        }
        let (Some(before), Some(after)) = (&self.index, &now.index) else {
            return Ok(self.index.is_none() && now.index.is_none());
        };
        let entries = |mut index: &File| {
            let mut copy = tempfile::NamedTempFile::new_in(&repo.git_dir)?;
            std::io::copy(&mut index, &mut copy)?;
            repo.git().env("GIT_INDEX_FILE", copy.path()).args(["ls-files", "-zsv"]).bytes()
        };
        Ok(before.metadata()?.ino() == after.metadata()?.ino()
            || entries(before)? == entries(after)?)
    }
}

/// What a git command rewrites before it moves the branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewritten {
    Index,
    IndexAndFiles,
}

impl Worktree {
    /// The paths in which `new` differs from `head`, if the index has all of them as `new` does.
    pub fn staged_as(&self, new: &Oid, head: &Oid) -> Result<Option<HashSet<PathBuf>>> {
        let names =
            |args: &[&str]| Git::at(&self.path).arg(args[0]).names_only().args(&args[1..]).paths();
        let changed: HashSet<PathBuf> =
            names(&["diff-tree", "-r", head.as_str(), new.as_str()])?.into_iter().collect();
        let unlike_new = names(&["diff-index", "--cached", new.as_str(), "--"])?;
        let is_staged = !changed.is_empty() && !unlike_new.iter().any(|p| changed.contains(p));
        Ok(is_staged.then_some(changed))
    }

    /// Goes back from `new` to `head`. It fails, and changes nothing, if an edit would be lost.
    pub fn switch_back(&self, new: &Oid, head: &Oid, what: Rewritten) -> Result<()> {
        Git::at(&self.path).args(["update-index", "-q", "--refresh"]).output()?;
        let files = if what == Rewritten::Index { "-i" } else { "-u" };
        Git::at(&self.path).args(["read-tree", "-m", files, new.as_str(), head.as_str()]).run()
    }

    /// The paths in which the index differs from `commit`.
    pub fn staged_unlike(&self, commit: &Oid) -> Result<Vec<String>> {
        let diff = ["diff-index", "--cached", "-z", "--name-only", commit.as_str(), "--"];
        Git::at(&self.path).args(diff).fields()
    }

    pub fn staged_tree(&self) -> Result<Oid> {
        Git::at(&self.path).arg("write-tree").oid()
    }

    /// The staged paths whose files have changed since.
    pub fn changed_since_staged(&self) -> Result<Vec<PathBuf>> {
        let names = |args: &[&str]| Git::at(&self.path).args(args).names_only().paths();
        let staged: HashSet<PathBuf> = names(&["diff", "--cached"])?.into_iter().collect();
        let mut changed = names(&["diff", "--ignore-submodules=all"])?;
        changed.retain(|path| staged.contains(path));
        Ok(changed)
    }

    pub fn stage_again(&self, paths: &[PathBuf]) -> Result<()> {
        let git = Git::at(&self.path).args(["update-index", "--remove", "-z", "--stdin"]);
        git.input_paths(paths).run()
    }

    /// The tracked files at or below a path, in submodules too.
    pub fn tracked_within(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let git = Git::at(&self.path).env("GIT_LITERAL_PATHSPECS", "1");
        git.args(["ls-files", "-z", "--recurse-submodules", "--"]).arg(path).paths()
    }

    /// Those of `files` that are ignored.
    pub fn ignored_among(&self, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let pathspecs = files.iter().map(|file| format!(":(literal){}", file.to_string_lossy()));
        if files.is_empty() { Ok(Vec::new()) } else { self.ignored(&pathspecs.collect::<Vec<_>>()) }
    }
}
