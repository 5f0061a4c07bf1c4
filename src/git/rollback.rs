//! Taking back what a failed fast-forward wrote in a checkout.
//!
//! git writes the files, then the index, then the branch, and may stop anywhere. By the time we look,
//! a person may have worked there too, so only what is provably git's doing is undone.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Git, Rewritten, Worktree, is_redirected};
use crate::error::{Context, Result};
use crate::model::Oid;

/// A checkout before a fast-forward. Its index had the paths that change just as HEAD has them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rollback {
    /// The inode of the checkout's folder, since the branch may be checked out elsewhere by then.
    root: Option<u64>,
    /// The end of its reflog, which a reset, a switch or a commit changes. `None` if not recorded.
    last_moves: Option<String>,
    index: Option<Stamp>,
    /// One for each path that changes.
    before: Vec<PathState>,
}

/// The inode, size and time of change of a file or a link.
type Stamp = (u64, u64, i64, i64);

fn stamp(meta: &fs::Metadata) -> Stamp {
    (meta.ino(), meta.size(), meta.ctime(), meta.ctime_nsec())
}

#[derive(Clone, Serialize, Deserialize)]
struct PathState {
    file: Option<Stamp>,
    /// How many parts of the path, from its end, are not folders.
    non_folders: usize,
}

impl PathState {
    fn of(root: &Path, path: &Path) -> Self {
        let meta = |path: &Path| {
            root.join(path).symlink_metadata().ok().filter(|_| !is_redirected(root, path))
        };
        let is_folder =
            |path: &Path| path.as_os_str().is_empty() || meta(path).is_some_and(|m| m.is_dir());
        Self {
            file: meta(path).filter(|meta| !meta.is_dir()).map(|meta| stamp(&meta)),
            non_folders: path.ancestors().take_while(|path| !is_folder(path)).count(),
        }
    }
}

impl Rollback {
    pub fn prepare(checkout: &Worktree, paths: &[PathBuf]) -> Result<Self> {
        let root = &checkout.path;
        Ok(Self {
            root: inode(root),
            last_moves: Some(last_moves(root)?),
            index: index_stamp(checkout)?,
            before: paths.iter().map(|path| PathState::of(root, path)).collect(),
        })
    }

    /// Undoes a fast-forward from `old` to `new`, unless a person has taken over since. `paths` are
    /// those given to `prepare`. It can be run again after a failure.
    pub fn run(&self, checkout: &Worktree, paths: &[PathBuf], old: &Oid, new: &Oid) -> Result<()> {
        let root = &checkout.path;
        let moves = last_moves(root)?;
        if inode(root) != self.root
            || self.last_moves.as_ref().is_some_and(|before| *before != moves)
            || checkout.git_dir()?.join("MERGE_HEAD").exists()
        {
            return Ok(());
        }
        if checkout.staged_as(new, old)?.is_some() {
            // If the user has edited one of the files since, they all stay.
            let back = |what: Rewritten| checkout.switch_back(new, old, what);
            return back(Rewritten::IndexAndFiles).or_else(|_| back(Rewritten::Index));
        }
        // Once anyone has written the index, git has finished the files. A short one is then an edit.
        let may_be_cut_short = index_stamp(checkout)? == self.index;
        self.restore_files(root, paths, |path| is_from(root, path, new, may_be_cut_short))
    }

    fn restore_files(
        &self,
        root: &Path,
        paths: &[PathBuf],
        is_gits: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        let mut written = Vec::new();
        let mut lost = Vec::new();
        for (path, before) in paths.iter().zip(&self.before) {
            let now = PathState::of(root, path).file;
            if now == before.file || (now.is_some() && !is_gits(path)) {
                continue;
            }
            written.extend(now.map(|_| path));
            // git replaces only files that are as the index has them.
            lost.extend(before.file.map(|_| path));
        }
        // Removing comes first, since it makes room on a full disk.
        for path in written {
            fs::remove_file(root.join(path))
                .with_context(|| format!("cannot remove {}", path.display()))?;
        }
        for (path, before) in paths.iter().zip(&self.before) {
            if before.non_folders == 0 && !is_redirected(root, path) {
                fs::create_dir_all(root.join(path)).ok();
            }
            for folder in path.ancestors().take(before.non_folders) {
                // It stays if it holds anything.
                if !is_redirected(root, folder) {
                    fs::remove_dir(root.join(folder)).ok();
                }
            }
        }
        if lost.is_empty() || restore(root, &lost).is_ok() {
            return Ok(());
        }
        // A file that is restored only in part would later pass for the user's edit.
        let mut result = Ok(());
        for path in lost.into_iter().filter(|path| !is_redirected(root, path)) {
            fs::remove_file(root.join(path)).ok();
            if let Err(error) = restore(root, &[path]) {
                fs::remove_file(root.join(path)).ok();
                result = Err(error);
            }
        }
        result
    }
}

fn inode(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|meta| meta.ino())
}

fn index_stamp(checkout: &Worktree) -> Result<Option<Stamp>> {
    Ok(checkout.git_dir()?.join("index").metadata().ok().as_ref().map(stamp))
}

/// Empty if the checkout keeps no reflog.
fn last_moves(root: &Path) -> Result<String> {
    let log = ["log", "-g", "-3", "--no-show-signature", "--date=raw", "--format=%gd %H %gs"];
    let output = Git::at(root).args(log).args(["HEAD", "--"]).output()?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Whether the file is as `commit` has it or, if that may be, the start of that.
fn is_from(root: &Path, path: &Path, commit: &Oid, may_be_cut_short: bool) -> bool {
    let mut name = OsString::from(format!("{commit}:"));
    name.push(path);
    let file = root.join(path);
    let found = fs::read_link(&file)
        .map(|target| target.into_os_string().into_vec())
        .or_else(|_| fs::read(&file));
    let whole = Git::at(root).args(["cat-file", "--filters"]).arg(name).bytes();
    match (found, whole) {
        (Ok(found), Ok(whole)) => found == whole || may_be_cut_short && whole.starts_with(&found),
        _ => false,
    }
}

/// Writes files from the index, and overwrites nothing.
fn restore(root: &Path, paths: &[&PathBuf]) -> Result<()> {
    let names: Vec<&[u8]> = paths.iter().map(|path| path.as_os_str().as_bytes()).collect();
    Git::at(root).args(["checkout-index", "-z", "--stdin"]).input(names.join(&0)).run()
}
