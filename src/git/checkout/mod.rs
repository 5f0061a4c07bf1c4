//! A detached worktree that the gate owns, and may therefore reset and delete.

mod inspect;
pub mod registry;
mod scan;
mod submodule;
mod write;

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Git, Repo};
use crate::error::Result;
use crate::model::Oid;
use scan::Index;

/// In the worktree's git directory: the proof that we made it.
const MARKER: &str = "ralph-gate";

/// Our own index. Whatever a criterion stages or marks as unchanged cannot hide from this one.
const INDEX: &str = "ralph-index";

/// The filters that the files were written through.
const FILTERS: &str = "ralph-filters";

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
    "submodule.recurse=false",
];

pub struct Checkout {
    pub path: PathBuf,
    pub git_dir: PathBuf,
    hash: gix::hash::Kind,
    filters: String,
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
            filters: self.config.filters(),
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
    fn git(&self) -> Git {
        let git =
            Git::on(&self.git_dir, &self.path).env("GIT_INDEX_FILE", self.git_dir.join(INDEX));
        STRICT.iter().fold(git, |git, setting| git.config(setting))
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

    /// Makes it look as if the checked-out commit, which has these parents, were about to be made.
    pub fn uncommit(&self, parents: &[Oid]) -> Result<()> {
        let Some((first, merged)) = parents.split_first() else { return Ok(()) };
        for head in merged {
            fs::write(self.git_dir.join("MERGE_HEAD"), format!("{head}\n"))?;
        }
        self.git().args(["update-ref", "--no-deref", "HEAD", first.as_str()]).run()
    }

    /// Holding the slot's lock means that whoever left one of git's, or a merge, is dead.
    pub fn break_locks(&self) {
        fs::remove_file(self.git_dir.join("MERGE_HEAD")).ok();
        break_locks(&self.git_dir);
    }
}

fn break_locks(git_dir: &Path) {
    for stale in ["ralph-index.lock", "index.lock", "HEAD.lock", "shallow.lock", "config.lock"] {
        fs::remove_file(git_dir.join(stale)).ok();
    }
}

/// Whether a link above `path` could lead out of `root`.
pub fn is_redirected(root: &Path, path: &Path) -> bool {
    path.ancestors().skip(1).any(|folder| root.join(folder).is_symlink())
}

/// Opens up a folder that a tool left read-only, as Go does with its module cache.
pub fn unlock(dir: &Path, meta: &fs::Metadata) {
    if meta.mode() & 0o700 != 0o700 {
        fs::set_permissions(dir, fs::Permissions::from_mode(meta.mode() | 0o700)).ok();
    }
}

/// Like `fs::remove_dir_all`, read-only folders included.
pub fn remove_all(path: &Path) -> Result<()> {
    crate::run::check_overdue()?;
    let meta = path.symlink_metadata()?;
    if !meta.is_dir() {
        return Ok(fs::remove_file(path)?);
    }
    unlock(path, &meta);
    fs::read_dir(path)?.try_for_each(|entry| remove_all(&entry?.path()))?;
    Ok(fs::remove_dir(path)?)
}
