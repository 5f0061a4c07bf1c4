//! A detached worktree that the gate owns, and may therefore reset and delete.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::{Git, Oid, Repo};
use crate::error::Result;

/// In the worktree's git directory: the proof that we made it.
const MARKER: &str = "ralph-gate";

/// Our own index. Whatever a criterion stages or marks as unchanged cannot hide from this one.
const INDEX: &str = "ralph-index";

/// Settings with which git would skip files or overlook changes to them.
const STRICT: &[&str] = &[
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.checkStat=default",
    "core.trustCtime=true",
    "diff.autoRefreshIndex=true",
    "submodule.recurse=false",
];

pub struct Checkout {
    pub path: PathBuf,
    pub git_dir: PathBuf,
}

impl Repo {
    /// The git directory of this repository that `path/.git` names, if it names `path` back.
    fn registration(&self, path: &Path) -> Option<PathBuf> {
        let link = fs::read_to_string(path.join(".git")).ok()?;
        let git_dir =
            path.join(link.strip_prefix("gitdir: ")?.trim_end_matches('\n')).canonicalize().ok()?;
        let back = fs::read_to_string(git_dir.join("gitdir")).ok()?;
        let back = git_dir.join(back.trim_end_matches('\n')).canonicalize().ok()?;
        let ours = git_dir.parent()? == self.common_dir.join("worktrees")
            && back == path.canonicalize().ok()?.join(".git")
            && !path.is_symlink();
        ours.then_some(git_dir)
    }

    /// The gate's worktree at `path`, if it provably is one.
    pub fn owned_checkout(&self, path: &Path) -> Option<Checkout> {
        let git_dir = self.registration(path)?;
        let marker = git_dir.join(MARKER);
        // Killed between creating and marking it: there is nothing in it to lose.
        if !marker.exists()
            && !git_dir.join("index").exists()
            && fs::read_dir(path).ok()?.count() == 1
        {
            fs::write(&marker, "").ok()?;
        }
        marker.exists().then(|| Checkout { path: path.to_owned(), git_dir })
    }

    /// Registers an empty worktree at `path`; `None` if something else is there.
    pub fn create_checkout(
        &self,
        path: &Path,
        commit: &Oid,
        lock: &File,
    ) -> Result<Option<Checkout>> {
        if path.symlink_metadata().is_ok() && fs::remove_dir(path).is_err() {
            return Ok(None);
        }
        self.git()
            .args([
                "worktree",
                "add",
                "-q",
                "--force",
                "--force",
                "--no-checkout",
                "--detach",
                "--",
            ])
            .arg(path)
            .arg(commit.as_str())
            .holding(lock)?
            .run()?;
        Ok(self.owned_checkout(path))
    }
}

impl Checkout {
    pub(super) fn git(&self) -> Git {
        let git =
            Git::on(&self.git_dir, &self.path).env("GIT_INDEX_FILE", self.git_dir.join(INDEX));
        STRICT.iter().fold(git, |git, setting| git.config(setting))
    }

    /// Untracked paths, ignored ones included. A wholly untracked folder is one entry.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        self.git().args(["ls-files", "-z", "--others", "--directory"]).paths()
    }

    /// Whether every tracked file is untouched since the last `switch`.
    pub fn is_pristine(&self) -> bool {
        self.git_dir.join(INDEX).exists()
            && self
                .git()
                .args(["diff-files", "--quiet", "--ignore-submodules=all"])
                .test()
                .unwrap_or(false)
    }

    /// Tracked files whose content differs from what `switch` wrote.
    pub fn modified(&self) -> Result<Vec<String>> {
        self.git()
            .args([
                "diff",
                "-z",
                "--name-only",
                "--no-renames",
                "--no-relative",
                "--no-ext-diff",
                "--no-textconv",
            ])
            .arg("--ignore-submodules=untracked")
            .fields()
    }

    /// Makes the tracked files those of `commit`. With the commit that a pristine worktree is
    /// at, git need not look at the files that stay the same.
    pub fn switch(&self, commit: &Oid, pristine_at: Option<&Oid>, lock: &File) -> Result<()> {
        // The caller's lock means that whoever left these is dead.
        for stale in ["ralph-index.lock", "index.lock", "HEAD.lock"] {
            fs::remove_file(self.git_dir.join(stale)).ok();
        }
        let read_tree =
            |args: &[&str]| self.git().args(["read-tree", "-u"]).args(args).holding(lock)?.run();
        if pristine_at.is_none_or(|old| read_tree(&["-m", old.as_str(), commit.as_str()]).is_err())
        {
            let reset = || read_tree(&["--reset", commit.as_str()]);
            reset().or_else(|_| {
                fs::remove_file(self.git_dir.join(INDEX)).ok();
                reset()
            })?;
        }
        self.git()
            .args(["update-ref", "--no-deref", "HEAD", commit.as_str()])
            .holding(lock)?
            .run()?;
        // git replaces an index rather than writing into it, so the two can share a file.
        let (ours, theirs) = (self.git_dir.join(INDEX), self.git_dir.join("index"));
        fs::remove_file(&theirs).ok();
        if fs::hard_link(&ours, &theirs).is_err() {
            fs::copy(&ours, &theirs)?;
        }
        Ok(())
    }
}
