//! Putting a commit's files into a gate worktree.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::scan::{Findings, Index, Question};
use super::{Checkout, FILTERS, INDEX};
use crate::error::{Context, Result};
use crate::git::{Git, crypt};
use crate::model::Oid;

const DISTURBED: &str = "a tracked folder was removed or replaced";

/// In the worktree's git directory: the folders in which the last scan found nothing untracked.
const TIDY: &str = "ralph-tidy";

/// Past this many paths, git is quicker at merging two trees than at matching each file against them.
const MAX_RESTORED: usize = 20;

impl Checkout {
    /// The quick way from the commit of the last run to the next, given the paths in which they
    /// differ. Like `reset`, it returns what is untracked outside submodules.
    pub fn switch(
        &self,
        [from, to]: [&Oid; 2],
        changed: &[PathBuf],
        lock: &File,
    ) -> Result<Vec<PathBuf>> {
        self.require_same_filters()?;
        crypt::share_keys(&self.git_dir)?;
        // The folders that git leaves alone are scanned while it writes, by the old index.
        let busy: HashSet<&Path> = changed.iter().flat_map(|path| path.ancestors()).collect();
        let old = File::open(self.git_dir.join(INDEX))?;
        let tidy = self.tidy_folders().unwrap_or_default();
        let (calm, rest) = std::thread::scope(|scope| -> Result<_> {
            let calm = scope.spawn(|| {
                let mut index = Index::read(old, self.hash)?;
                index.tidy = tidy;
                index.scan(&self.path, Question::Both, |folder| !busy.contains(folder))
            });
            self.write_changes([from, to], changed, lock)?;
            self.move_head(to, lock)?;
            let rest = self.scan(Question::Both, |folder| busy.contains(folder));
            Ok((calm.join().ok().flatten(), rest))
        })?;
        let mut found = calm.context(DISTURBED)?.and(rest.context(DISTURBED)?);
        found.recent.retain(|path| !busy.contains(path.as_path()));
        self.restore(&found)?;
        self.share_index()?;
        let stamps: Vec<u8> = found.tidy.iter().flat_map(|stamp| stamp.to_le_bytes()).collect();
        fs::write(self.git_dir.join(TIDY), stamps)?;
        Ok(found.untracked)
    }

    /// `None` on a file system where a new file does not show in its folder's time.
    fn tidy_folders(&self) -> Option<HashSet<u64>> {
        let stamps = fs::read(self.git_dir.join(TIDY)).ok()?;
        let time = || self.path.metadata().ok().map(|meta| (meta.ctime(), meta.ctime_nsec()));
        let before = time()?;
        tempfile::NamedTempFile::new_in(&self.path).ok()?;
        (time()? != before)
            .then(|| stamps.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }

    fn write_changes(&self, [from, to]: [&Oid; 2], changed: &[PathBuf], lock: &File) -> Result<()> {
        let is_also_a_folder =
            |path: &PathBuf| changed.iter().any(|other| other != path && other.starts_with(path));
        if changed.is_empty() {
            Ok(())
        } else if changed.len() > MAX_RESTORED || changed.iter().any(is_also_a_folder) {
            self.read_tree(&["-m", from.as_str(), to.as_str()], lock)
        } else {
            let git = self.git().env("GIT_LITERAL_PATHSPECS", "1");
            let restore =
                git.args(["restore", "--staged", "--worktree", "--source", to.as_str(), "--"]);
            restore.args(changed).holding(lock)?.interruptible().run()
        }
    }

    /// Makes the tracked files those of `commit`, unless the worktree is too far gone for that.
    pub fn reset(&self, commit: &Oid, lock: &File) -> Result<Vec<PathBuf>> {
        self.require_same_filters()?;
        self.with_index(|_| Some(())).context("the list of tracked files is lost")?;
        self.fill(commit, lock)?;
        // git takes files for intact even when a link to them has replaced their folder.
        self.restore(&self.scan(Question::Touched, |_| true).context(DISTURBED)?)?;
        self.share_index()?;
        self.untracked_outside_submodules()
    }

    /// For a worktree that holds no tracked file.
    pub fn fill(&self, commit: &Oid, lock: &File) -> Result<()> {
        crypt::share_keys(&self.git_dir)?;
        fs::write(self.git_dir.join(FILTERS), &self.filters)?;
        self.read_tree(&["--reset", commit.as_str()], lock)?;
        self.move_head(commit, lock)?;
        self.share_index()
    }

    /// git does not write files again when their filter changes, as after `git-crypt unlock`.
    fn require_same_filters(&self) -> Result<()> {
        let used = fs::read_to_string(self.git_dir.join(FILTERS)).unwrap_or_default();
        anyhow::ensure!(used == self.filters, "the files were written through other filters");
        Ok(())
    }

    /// Deletes the tracked files.
    pub fn empty(&self, lock: &File) -> Result<()> {
        self.scan(Question::Touched, |_| true).context(DISTURBED)?;
        self.read_tree(&["--reset", &self.hash.empty_tree().to_string()], lock)
    }

    /// Makes every file untracked.
    pub fn forget_files(&self) {
        fs::remove_file(self.git_dir.join(INDEX)).ok();
        self.forget_submodules();
        if let Ok(meta) = self.path.metadata() {
            super::unlock(&self.path, &meta);
        }
    }

    /// Writes every touched file again, whatever git would make of the change.
    fn restore(&self, found: &Findings) -> Result<()> {
        let mut paths = [found.touched.clone(), self.differing(Some(&found.recent))?].concat();
        paths.sort();
        paths.dedup();
        for path in &paths {
            match fs::remove_file(self.path.join(path)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        if paths.is_empty() { Ok(()) } else { self.write_files("--index", &paths).run() }
    }

    pub(super) fn write_files(&self, option: &str, paths: &[PathBuf]) -> Git {
        self.git().args(["checkout-index", "--force", option, "-z", "--stdin"]).input_paths(paths)
    }

    fn read_tree(&self, args: &[&str], lock: &File) -> Result<()> {
        self.git().args(["read-tree", "-u"]).args(args).holding(lock)?.interruptible().run()
    }

    fn move_head(&self, commit: &Oid, lock: &File) -> Result<()> {
        self.git().args(["update-ref", "--no-deref", "HEAD", commit.as_str()]).holding(lock)?.run()
    }

    /// Shows our index to the git commands that criteria run. git replaces an index rather than
    /// writing into it, so two names can share a file.
    fn share_index(&self) -> Result<()> {
        let ours = self.git_dir.join(INDEX);
        let theirs = self.git_dir.join("index");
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
