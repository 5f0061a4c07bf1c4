//! A detached worktree that the gate owns, and may therefore reset and delete.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::ensure;

use super::{Git, Oid, Repo};
use crate::error::{Context, Result};

/// In the worktree's git directory: the proof that we made it.
const MARKER: &str = "ralph-gate";

/// Our own index. Whatever a criterion stages or marks as unchanged cannot hide from this one.
const INDEX: &str = "ralph-index";
const INDEX_BEFORE: &str = "ralph-index-before";

/// Past this many real changes, the rest are not worth a process each.
const MAX_REHASHED: usize = 50;

const LIST_UNTRACKED: &[&str] = &["ls-files", "-z", "--others", "--directory"];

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
        self.git().args(LIST_UNTRACKED).paths()
    }

    /// Tracked files whose content differs from the commit that we put there.
    pub fn modified(&self) -> Result<Vec<String>> {
        let fields = self
            .git()
            .args([
                "diff",
                "-z",
                "--raw",
                "--no-abbrev",
                "--no-renames",
                "--no-relative",
                "--no-ext-diff",
                "--no-textconv",
            ])
            .arg("--ignore-submodules=untracked")
            .fields()?;
        let mut modified = Vec::new();
        for [change, path] in fields.as_chunks::<2>().0 {
            // git also reports an untouched file that was committed before its line ends had a rule.
            let untouched = match change.split([':', ' ']).collect::<Vec<_>>()[..] {
                ["", before, after, blob, _, "M"]
                    if before == after && modified.len() < MAX_REHASHED =>
                {
                    self.git()
                        .args(["hash-object", "--no-filters", "--", path])
                        .text()
                        .is_ok_and(|raw| raw == blob)
                }
                _ => false,
            };
            modified.extend((!untouched).then(|| path.clone()));
        }
        Ok(modified)
    }

    /// Whether a branch is checked out here, which the gate never does.
    pub fn is_on_branch(&self) -> bool {
        // With reftable the file always looks like that, and only git knows.
        fs::read(self.git_dir.join("HEAD")).is_ok_and(|head| head.starts_with(b"ref:"))
            && self.git().args(["symbolic-ref", "-q", "HEAD"]).test().unwrap_or(true)
    }

    pub fn detach(&self) -> Result<()> {
        self.git().args(["update-ref", "--no-deref", "HEAD", "HEAD"]).run()
    }

    /// Makes every file untracked.
    pub fn forget_files(&self) {
        fs::remove_file(self.git_dir.join(INDEX)).ok();
    }

    fn read_tree(&self, args: &[&str], lock: &File) -> Result<()> {
        self.git().args(["read-tree", "-u"]).args(args).holding(lock)?.run()
    }

    /// Makes the tracked files those of `commit`, whatever state they are in.
    pub fn reset(&self, commit: &Oid, lock: &File) -> Result<()> {
        // The caller's lock means that whoever left these is dead.
        for stale in ["ralph-index.lock", "index.lock", "HEAD.lock"] {
            fs::remove_file(self.git_dir.join(stale)).ok();
        }
        let reset = || self.read_tree(&["--reset", commit.as_str()], lock);
        reset().or_else(|_| {
            self.forget_files();
            reset()
        })?;
        self.publish(commit, lock)
    }

    /// The quick way from the commit of the last run to the next, which fails if any tracked file
    /// was touched in between. It returns what was untracked before, or became tracked meanwhile.
    ///
    /// Writing the difference, checking the other files and listing the untracked ones each cost
    /// a pass over the whole worktree, so they run at once, the readers on the old index.
    pub fn switch(&self, from: &Oid, to: &Oid, lock: &File) -> Result<Vec<PathBuf>> {
        let before = self.git_dir.join(INDEX_BEFORE);
        self.share_index(&before)?;
        // On few cores, the twenty threads with which git checks files would starve the writer.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let preload = format!("core.preloadIndex={}", cores > 3);
        let on_old = |args: &[&str]| {
            self.git().env("GIT_INDEX_FILE", &before).config(&preload).args(args).paths()
        };
        let (written, touched, untracked) = std::thread::scope(|scope| {
            let touched = scope
                .spawn(|| on_old(&["diff-files", "-z", "--name-only", "--ignore-submodules=all"]));
            let untracked = scope.spawn(|| on_old(LIST_UNTRACKED));
            (
                self.read_tree(&["-m", from.as_str(), to.as_str()], lock),
                touched.join(),
                untracked.join(),
            )
        });
        written?;
        let (touched, untracked) =
            touched.ok().zip(untracked.ok()).context("a scan of the worktree failed")?;
        let touched = touched?;
        if !touched.is_empty() {
            let difference = self
                .git()
                .args(["diff-tree", "-r", "-z", "--name-only", from.as_str(), to.as_str()])
                .paths()?;
            let rewritten: HashSet<PathBuf> = difference.into_iter().collect();
            ensure!(
                touched.iter().all(|path| rewritten.contains(path)),
                "tracked files were touched"
            );
        }
        self.publish(to, lock)?;
        untracked
    }

    /// Shows the commit to the git commands that criteria run.
    fn publish(&self, commit: &Oid, lock: &File) -> Result<()> {
        self.git()
            .args(["update-ref", "--no-deref", "HEAD", commit.as_str()])
            .holding(lock)?
            .run()?;
        self.share_index(&self.git_dir.join("index"))
    }

    /// git replaces an index rather than writing into it, so two names can share a file.
    fn share_index(&self, name: &Path) -> Result<()> {
        let ours = self.git_dir.join(INDEX);
        fs::remove_file(name).ok();
        if fs::hard_link(&ours, name).is_err() {
            fs::copy(&ours, name)?;
            // git compares this time with the files' to spot changes made within the same tick.
            File::options().write(true).open(name)?.set_modified(ours.metadata()?.modified()?)?;
        }
        Ok(())
    }
}
