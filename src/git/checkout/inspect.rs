//! What has happened to the files of a gate worktree since they were written.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::scan::{Findings, Index, Question};
use super::{Checkout, INDEX, is_redirected};
use crate::error::{Context, Result};

const NO_INDEX: &str = "the gate worktree's list of tracked files cannot be read";

/// Past this many paths, git is quicker at checking all files than at matching each against them.
const MAX_NAMED: usize = 50;

impl Checkout {
    pub(super) fn with_index<T>(&self, read: impl FnOnce(&Index) -> Option<T>) -> Option<T> {
        let path = self.git_dir.join(INDEX);
        let mut index = self.index.lock().ok()?;
        if !index.as_ref().is_some_and(|index| index.is_at(&path)) {
            *index =
                File::open(path).ok().and_then(|file| Index::read(file, self.hash)).map(Box::new);
        }
        read(index.as_ref()?)
    }

    pub(super) fn scan(
        &self,
        question: Question,
        wanted: impl Fn(&Path) -> bool,
    ) -> Option<Findings> {
        self.with_index(|index| index.scan(&self.path, question, wanted))
    }

    /// The tracked paths that `wanted` accepts.
    pub fn tracked_files(&self, wanted: impl Fn(&[u8]) -> bool) -> Result<Vec<PathBuf>> {
        self.with_index(|index| Some(index.paths(|path, _| wanted(path)))).context(NO_INDEX)
    }

    pub fn tracked_links(&self) -> Result<Vec<PathBuf>> {
        self.with_index(|index| Some(index.paths(|_, is_link| is_link))).context(NO_INDEX)
    }

    /// Untracked paths, ignored ones and those in submodules included. A wholly untracked folder
    /// is one entry.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        Ok([self.untracked_outside_submodules()?, self.untracked_in_submodules()?].concat())
    }

    pub(super) fn untracked_outside_submodules(&self) -> Result<Vec<PathBuf>> {
        match self.scan(Question::Untracked, |_| true) {
            Some(findings) => Ok(findings.untracked),
            None => self.git().args(super::LIST_UNTRACKED).paths(),
        }
    }

    /// The files that git takes for changed, among `paths` or else among all.
    pub(super) fn differing(&self, paths: Option<&[PathBuf]>) -> Result<Vec<PathBuf>> {
        self.diff_files(paths, "--ignore-submodules=all")
    }

    fn diff_files(&self, paths: Option<&[PathBuf]>, option: &str) -> Result<Vec<PathBuf>> {
        let named = match paths {
            Some([]) => return Ok(Vec::new()),
            Some(few) if few.len() <= MAX_NAMED => few,
            _ => &[],
        };
        let git = self.git().env("GIT_LITERAL_PATHSPECS", "1");
        git.args(["diff-files", "-z", "--name-only", option, "--"]).args(named).paths()
    }

    /// Tracked files whose content or executable bit has changed, and submodules that have moved
    /// or have such files.
    pub fn modified(&self) -> Result<Vec<String>> {
        let links: Vec<PathBuf> = self.gitlinks()?.into_iter().map(|link| link.path).collect();
        let mut modified = self.diff_files(Some(&links), "--ignore-submodules=untracked")?;
        modified.retain(|path| links.contains(path));
        let (reshaped, rewritten) = self.unlike_fresh_copies()?;
        modified.extend(reshaped);
        modified.extend(self.with_other_content(rewritten)?);
        modified.sort();
        modified.dedup();
        Ok(modified.iter().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    /// Whether every tracked file is, byte for byte, as a checkout writes it.
    pub fn is_pristine(&self) -> Result<bool> {
        Ok(self.unlike_fresh_copies()? == Default::default())
    }

    /// The files that differ from a fresh copy in kind or executable bit, and those that differ only
    /// in their bytes. git's own comparison overlooks line ends and, on request, modes.
    fn unlike_fresh_copies(&self) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let paths = match self.scan(Question::Touched, |_| true) {
            Some(found) => [found.touched, self.differing(Some(&found.recent))?].concat(),
            None => self.differing(None)?,
        };
        if paths.is_empty() {
            return Ok(Default::default());
        }
        // In the worktree: its file system decides the modes, and the next run sweeps up after a crash.
        let copies = tempfile::Builder::new().prefix(".ralph-copies-").tempdir_in(&self.path)?;
        let name = copies.path().file_name().unwrap_or_default().to_string_lossy();
        self.write_files(&format!("--prefix={name}/"), &paths).run()?;
        let mut reshaped = Vec::new();
        let mut rewritten = Vec::new();
        for path in paths {
            let ours = self.path.join(&path);
            let fresh = copies.path().join(&path);
            if is_redirected(&self.path, &path) || shape(&ours) != shape(&fresh) {
                reshaped.push(path);
            } else if !ours.is_symlink() && !has_same_bytes(&ours, &fresh).unwrap_or(false) {
                rewritten.push(path);
            }
        }
        Ok((reshaped, rewritten))
    }

    /// Without those that differ only as checkouts do between machines: by `core.autocrlf`, or by a
    /// filter such as that of git-lfs. Line ends that an `eol` attribute prescribes are content.
    fn with_other_content(&self, mut paths: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let names: Vec<&str> = paths
            .iter()
            .filter_map(|path| path.to_str())
            .filter(|name| !name.contains(['\n', '\r', '"']))
            .collect();
        if names.is_empty() {
            return Ok(paths);
        }
        let ids = self
            .git()
            .args(["hash-object", "--stdin-paths"])
            .input(names.join("\n") + "\n")
            .text()
            .unwrap_or_default();
        let ends = self
            .git()
            .args(["check-attr", "-z", "--stdin", "eol"])
            .input(names.join("\0") + "\0")
            .fields()?;
        let excused: HashSet<&Path> = (ends.as_chunks().0.iter().zip(ids.lines()))
            .filter(|([name, _, eol], id)| {
                eol == "unspecified"
                    && self.with_index(|index| index.blob_at(Path::new(name))).as_deref()
                        == Some(*id)
            })
            .map(|([name, ..], _)| Path::new(name))
            .collect();
        paths.retain(|path| !excused.contains(path.as_path()));
        Ok(paths)
    }
}

/// A file's kind and executable bit, and where it leads if it is a link.
fn shape(path: &Path) -> Option<(fs::FileType, u32, Option<PathBuf>)> {
    let meta = path.symlink_metadata().ok()?;
    Some((meta.file_type(), meta.mode() & 0o100, fs::read_link(path).ok()))
}

fn has_same_bytes(one: &Path, other: &Path) -> std::io::Result<bool> {
    let mut one = BufReader::new(File::open(one)?);
    let mut other = BufReader::new(File::open(other)?);
    loop {
        let ours = one.fill_buf()?;
        let theirs = other.fill_buf()?;
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
