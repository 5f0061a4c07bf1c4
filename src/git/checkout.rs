//! A detached worktree that the gate owns, and may therefore reset and delete.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::ensure;

use super::scan::{Findings, Index, Question};
use super::{Git, Oid, Repo};
use crate::error::{Context, Result};

/// In the worktree's git directory: the proof that we made it.
const MARKER: &str = "ralph-gate";

/// Our own index. Whatever a criterion stages or marks as unchanged cannot hide from this one.
const INDEX: &str = "ralph-index";

/// Past this many real changes, the rest are not worth a process each.
const MAX_REHASHED: usize = 50;

/// Past this many paths, git is quicker at checking all files than at matching each against them.
const MAX_NAMED: usize = 50;

const NO_SUBMODULES: &str = "--ignore-submodules=all";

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
    hash: gix::hash::Kind,
    /// Our index as it was last read.
    index: Mutex<Option<Box<Index>>>,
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
        marker.exists().then(|| Checkout {
            path: path.to_owned(),
            git_dir,
            hash: self.hash_kind(),
            index: Mutex::default(),
        })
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

    fn scan(&self, question: Question, wanted: impl Fn(&Path) -> bool) -> Option<Findings> {
        let (path, mut index) = (self.git_dir.join(INDEX), self.index.lock().ok()?);
        if !index.as_ref().is_some_and(|index| index.is_at(&path)) {
            *index =
                File::open(path).ok().and_then(|file| Index::read(file, self.hash)).map(Box::new);
        }
        index.as_ref()?.scan(&self.path, question, wanted)
    }

    /// What a diff command says of the suspects, or of all files if they are not known.
    fn ask_about(&self, suspects: Option<&[PathBuf]>, diff: &[&str]) -> Result<Vec<String>> {
        let named = match suspects {
            Some([]) => return Ok(Vec::new()),
            Some(few) if few.len() <= MAX_NAMED => few,
            _ => &[],
        };
        self.git().env("GIT_LITERAL_PATHSPECS", "1").args(diff).arg("--").args(named).fields()
    }

    /// Untracked paths, ignored ones included. A wholly untracked folder is one entry.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        match self.scan(Question::Untracked, |_| true) {
            Some(findings) => Ok(findings.untracked),
            None => self.git().args(["ls-files", "-z", "--others", "--directory"]).paths(),
        }
    }

    /// Tracked files whose content differs from the commit that we put there.
    pub fn modified(&self) -> Result<Vec<String>> {
        self.differences("--ignore-submodules=untracked")
    }

    fn differences(&self, submodules: &str) -> Result<Vec<String>> {
        let suspects = self.scan(Question::Touched, |_| true).map(|findings| findings.suspects);
        let fields = self.ask_about(
            suspects.as_deref(),
            &[
                "diff",
                "-z",
                "--raw",
                "--no-abbrev",
                "--no-renames",
                "--no-relative",
                "--no-ext-diff",
                "--no-textconv",
                submodules,
            ],
        )?;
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

    /// Holding the slot's lock means that whoever left one of git's is dead.
    pub fn break_locks(&self) {
        for stale in ["ralph-index.lock", "index.lock", "HEAD.lock"] {
            fs::remove_file(self.git_dir.join(stale)).ok();
        }
    }

    fn read_tree(&self, args: &[&str], lock: &File) -> Result<()> {
        self.git().args(["read-tree", "-u"]).args(args).holding(lock)?.run()
    }

    /// Makes the tracked files those of `commit`, whatever state they are in.
    pub fn reset(&self, commit: &Oid, lock: &File) -> Result<()> {
        let reset = || self.read_tree(&["--reset", commit.as_str()], lock);
        // git takes files for intact even when a link to them has replaced their folder.
        if reset().is_err() || !self.differences(NO_SUBMODULES)?.is_empty() {
            self.forget_files();
            reset()?;
        }
        self.move_head(commit, lock)?;
        self.share_index()
    }

    /// The quick way from the commit of the last run to the next, given the paths in which they
    /// differ. It fails if any tracked file was touched in between, and returns what is untracked.
    pub fn switch(
        &self,
        [from, to]: [&Oid; 2],
        changed: &[PathBuf],
        lock: &File,
    ) -> Result<Vec<PathBuf>> {
        // The folders that git leaves alone are scanned while it writes, by the old index.
        let busy: HashSet<&Path> = changed.iter().flat_map(|path| path.ancestors()).collect();
        let old = File::open(self.git_dir.join(INDEX))?;
        let (calm, rest) = std::thread::scope(|scope| -> Result<_> {
            let calm = scope.spawn(|| {
                Index::read(old, self.hash)?
                    .scan(&self.path, Question::Both, |folder| !busy.contains(folder))
            });
            if !changed.is_empty() {
                self.read_tree(&["-m", from.as_str(), to.as_str()], lock)?;
            }
            self.move_head(to, lock)?;
            let rest = self.scan(Question::Both, |folder| busy.contains(folder));
            Ok((calm.join().ok().flatten(), rest))
        })?;
        let (calm, rest) = calm.zip(rest).context("tracked folders were touched")?;
        let mut suspects = [calm.suspects, rest.suspects].concat();
        suspects.retain(|path| !busy.contains(path.as_path()));
        let diff = ["diff-files", "-z", "--name-only", NO_SUBMODULES];
        ensure!(self.ask_about(Some(&suspects), &diff)?.is_empty(), "tracked files were touched");
        self.share_index()?;
        Ok([calm.untracked, rest.untracked].concat())
    }

    fn move_head(&self, commit: &Oid, lock: &File) -> Result<()> {
        self.git().args(["update-ref", "--no-deref", "HEAD", commit.as_str()]).holding(lock)?.run()
    }

    /// Shows our index to the git commands that criteria run. git replaces an index rather than
    /// writing into it, so two names can share a file.
    fn share_index(&self) -> Result<()> {
        let (ours, theirs) = (self.git_dir.join(INDEX), self.git_dir.join("index"));
        fs::remove_file(&theirs).ok();
        if fs::hard_link(&ours, &theirs).is_err() {
            fs::copy(&ours, &theirs)?;
            // git compares this time with the files' to spot changes made within the same tick.
            File::options()
                .write(true)
                .open(&theirs)?
                .set_modified(ours.metadata()?.modified()?)?;
        }
        Ok(())
    }
}
