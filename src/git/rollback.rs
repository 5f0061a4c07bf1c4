//! Taking back the files that a failed checkout wrote. git leaves them, and the index as it was.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Git, is_redirected};
use crate::error::{Context, Result};
use crate::model::Oid;

/// How the paths that a checkout is about to write were before it.
#[derive(Serialize, Deserialize)]
pub struct Rollback {
    /// The inode of the checkout's folder, since the branch may be checked out elsewhere by then.
    root: Option<u64>,
    before: Vec<State>,
}

#[derive(Serialize, Deserialize)]
struct State {
    /// The inode, size and time of change, if a file or a link is there.
    file: Option<(u64, u64, i64, i64)>,
    /// How many parts of the path, from its end, are not folders.
    non_folders: usize,
}

impl State {
    fn of(root: &Path, path: &Path) -> Self {
        let meta = |path: &Path| {
            root.join(path).symlink_metadata().ok().filter(|_| !is_redirected(root, path))
        };
        let is_folder =
            |path: &Path| path.as_os_str().is_empty() || meta(path).is_some_and(|m| m.is_dir());
        Self {
            file: meta(path)
                .filter(|meta| !meta.is_dir())
                .map(|meta| (meta.ino(), meta.size(), meta.ctime(), meta.ctime_nsec())),
            non_folders: path.ancestors().take_while(|path| !is_folder(path)).count(),
        }
    }
}

impl Rollback {
    pub fn prepare(root: &Path, paths: &[PathBuf]) -> Self {
        Self { root: inode(root), before: paths.iter().map(|path| State::of(root, path)).collect() }
    }

    /// Undoes what a checkout of `new` did to `paths`, which are those given to `prepare`. It can
    /// be run again after a failure.
    pub fn run(&self, root: &Path, paths: &[PathBuf], new: &Oid) -> Result<()> {
        if inode(root) != self.root {
            return Ok(());
        }
        let (mut written, mut lost) = (Vec::new(), Vec::new());
        for (path, before) in paths.iter().zip(&self.before) {
            let now = State::of(root, path).file;
            if now == before.file || (now.is_some() && !is_from(root, path, new)) {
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

/// Whether the file is as `commit` has it, or the start of that.
fn is_from(root: &Path, path: &Path, commit: &Oid) -> bool {
    let mut name = OsString::from(format!("{commit}:"));
    name.push(path);
    let file = root.join(path);
    let found = fs::read_link(&file)
        .map(|target| target.into_os_string().into_vec())
        .or_else(|_| fs::read(&file));
    let whole = Git::at(root).args(["cat-file", "--filters"]).arg(name).bytes();
    matches!((found, whole), (Ok(found), Ok(whole)) if whole.starts_with(&found))
}

/// Writes files from the index, and overwrites nothing.
fn restore(root: &Path, paths: &[&PathBuf]) -> Result<()> {
    let names: Vec<&[u8]> = paths.iter().map(|path| path.as_os_str().as_bytes()).collect();
    Git::at(root).args(["checkout-index", "-z", "--stdin"]).input(names.join(&0)).run()
}
