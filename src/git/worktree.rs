//! The user's worktrees: finding them, and moving their files without losing edits.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use super::{Git, Removable, Repo, crypt};
use crate::error::Result;
use crate::model::Oid;

#[derive(Clone, Debug, Default)]
pub struct Worktree {
    pub path: PathBuf,
    /// `None` when detached, as in mid-rebase.
    pub branch: Option<String>,
    pub is_main: bool,
}

impl Worktree {
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }

    pub fn head(&self) -> Option<Oid> {
        Git::at(&self.path).args(["rev-parse", "--verify", "HEAD"]).oid().ok()
    }

    /// Changed, staged and untracked paths, whatever the user's `status` settings hide.
    pub fn edits(&self) -> Result<Vec<String>> {
        self.status(&["--untracked-files=normal", "--ignore-submodules=none"], &[])
    }

    /// The same, with each file of an untracked folder.
    pub fn edited_files(&self) -> Result<Vec<String>> {
        self.status(&["--untracked-files=all", "--ignore-submodules=none"], &[])
    }

    /// Those of `paths` that an update would overwrite, ignored files included.
    pub fn edits_among(&self, paths: &[String]) -> Result<Vec<String>> {
        let mut found = Vec::new();
        // Chunked to stay under the limit on arguments.
        for chunk in paths.chunks(500) {
            found.extend(self.status(
                &["--untracked-files=all", "--ignored", "--ignore-submodules=all"],
                chunk,
            )?);
        }
        // A pathspec also matches all that lies in a folder of that name.
        let wanted: HashSet<&String> = paths.iter().collect();
        found.retain(|path| wanted.contains(path));
        Ok(found)
    }

    fn status(&self, options: &[&str], paths: &[String]) -> Result<Vec<String>> {
        let git = Git::at(&self.path).env("GIT_LITERAL_PATHSPECS", "1");
        let entries = git
            .args(["status", "--porcelain", "-z", "--no-renames"])
            .args(options)
            .arg("--")
            .args(paths)
            .fields()?;
        Ok(entries.iter().filter_map(|entry| entry.get(3..)).map(str::to_owned).collect())
    }

    /// The tracked paths whose working files are not as in `commit`.
    pub fn differs_from(&self, commit: &Oid) -> Result<Vec<String>> {
        let diff = Git::at(&self.path).args(["diff", "--no-ext-diff"]).names_only();
        diff.args([commit.as_str(), "--"]).fields()
    }

    /// Files that are present, but whose edits `status` has been told to overlook.
    pub fn overlooked(&self) -> Result<Vec<String>> {
        let entries = Git::at(&self.path).args(["ls-files", "-z", "-v"]).fields()?;
        let marked = entries
            .iter()
            .filter(|entry| entry.starts_with(|tag: char| tag == 'S' || tag.is_ascii_lowercase()));
        Ok(marked
            .filter_map(|entry| entry.get(2..))
            .filter(|path| self.path.join(path).exists())
            .map(str::to_owned)
            .collect())
    }

    /// Ignored files that match these pathspecs.
    pub fn ignored(&self, pathspecs: &[String]) -> Result<Vec<PathBuf>> {
        Git::at(&self.path)
            .args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"])
            .args(pathspecs)
            .paths()
    }

    pub fn tracked(&self, pathspec: &str) -> Result<Vec<PathBuf>> {
        Git::at(&self.path).args(["ls-files", "-z", "--", pathspec]).paths()
    }

    pub fn tracks(&self, path: &Path) -> Result<bool> {
        let git = Git::at(&self.path).env("GIT_LITERAL_PATHSPECS", "1");
        Ok(!git.args(["ls-files", "-z", "--"]).arg(path).bytes()?.is_empty())
    }

    /// The folder in which git looks for hooks here.
    pub fn hooks_dir(&self) -> Result<PathBuf> {
        Git::as_user(&self.path)
            .args(["rev-parse", "--path-format=absolute", "--git-path", "hooks"])
            .path()
    }

    /// The names of the hooks that git runs here for an event; none before git 2.54.
    pub fn hooks_for(&self, event: &str) -> Vec<String> {
        Git::as_user(&self.path).args(["hook", "list", "-z", event]).fields().unwrap_or_default()
    }

    /// Moves the checked-out branch and its files forward, and returns what git and the user's
    /// hooks printed.
    pub fn fast_forward(
        &self,
        branch: &str,
        commit: &Oid,
        action: &str,
        lock: &File,
    ) -> Result<Vec<u8>> {
        let mut git = Git::as_user(&self.path)
            .env("GIT_REFLOG_ACTION", action)
            // The user's defaults could turn this into a squash or a new, unverified commit.
            // `-c` would end the key at an `=` in the branch's name.
            .env("GIT_RALPH_NOTHING", "")
            .arg(format!("--config-env=branch.{branch}.mergeOptions=GIT_RALPH_NOTHING"))
            .args([
                "merge",
                "-q",
                "--ff-only",
                "--no-autostash",
                "--no-overwrite-ignore",
                "--no-stat",
                "--no-progress",
            ])
            .arg(commit.as_str())
            .holding(lock)?;
        let output = git.output()?;
        // A limit on file size ends git in mid-write, when the index is locked.
        if output.status.signal() == Some(signal_hook::consts::SIGXFSZ) {
            fs::remove_file(self.git_dir()?.join("index.lock")).ok();
        }
        if output.status.success() { Ok(output.stderr) } else { Err(git.failure(&output)) }
    }

    pub fn git_dir(&self) -> Result<PathBuf> {
        Git::at(&self.path).args(["rev-parse", "--absolute-git-dir"]).path()
    }
}

impl Repo {
    /// The worktrees whose folders exist; a bare repository is not one.
    pub fn worktrees(&self) -> Result<Vec<Worktree>> {
        let mut found: Vec<Worktree> = Vec::new();
        let mut is_main = true;
        for field in self.git().args(["worktree", "list", "--porcelain", "-z"]).paths()? {
            let field = field.as_os_str().as_bytes();
            if let Some(path) = field.strip_prefix(b"worktree ") {
                // git lists a submodule or a separate git directory in place of its checkout.
                let path =
                    if is_main { self.root() } else { std::ffi::OsStr::from_bytes(path).into() };
                found.push(Worktree { path, branch: None, is_main });
                is_main = false;
            } else if field == b"bare" {
                found.pop();
            } else if let (Some(name), Some(last)) =
                (field.strip_prefix(b"branch refs/heads/"), found.last_mut())
            {
                last.branch = Some(String::from_utf8_lossy(name).into_owned());
            }
        }
        found.retain(|worktree| worktree.path.is_dir());
        Ok(found)
    }

    pub fn worktree_of(&self, branch: &str) -> Result<Option<Worktree>> {
        Ok(self
            .worktrees()?
            .into_iter()
            .find(|worktree| worktree.branch.as_deref() == Some(branch)))
    }

    /// The private git directories of all worktrees.
    pub(super) fn git_dirs(&self) -> Vec<PathBuf> {
        let linked =
            fs::read_dir(self.common_dir.join("worktrees")).into_iter().flatten().flatten();
        std::iter::once(self.common_dir.clone()).chain(linked.map(|entry| entry.path())).collect()
    }

    /// Whether some worktree is rebasing or bisecting this branch, which git lists as detached.
    pub fn is_being_rewritten(&self, branch: &str) -> bool {
        let files = ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"];
        self.git_dirs().iter().flat_map(|dir| files.map(|file| dir.join(file))).any(|file| {
            fs::read_to_string(file)
                .is_ok_and(|name| name.trim_end().trim_start_matches("refs/heads/") == branch)
        })
    }

    /// Removes the lock files of a git that died while moving `branch` to `commit`. The id in
    /// the lock proves that it was that update's.
    pub fn break_dead_lock(&self, branch: &str, commit: &Oid) -> Result<()> {
        let lock = self.common_dir.join(format!("refs/heads/{branch}.lock"));
        if !fs::read_to_string(&lock).is_ok_and(|content| content.trim_end() == commit.as_str()) {
            return Ok(());
        }
        for dir in self.git_dirs() {
            let head = fs::read_to_string(dir.join("HEAD")).unwrap_or_default();
            if head.trim_end() == format!("ref: refs/heads/{branch}") {
                fs::remove_file(dir.join("HEAD.lock")).ok();
            }
        }
        Ok(fs::remove_file(lock)?)
    }

    /// Moves a branch that no worktree has checked out, as the user's own command would.
    pub fn move_branch(
        &self,
        branch: &str,
        new: &Oid,
        old: &Oid,
        action: &str,
        lock: &File,
    ) -> Result<()> {
        Git::as_user(&self.common_dir)
            .env("GIT_DIR", &self.common_dir)
            .args([
                "update-ref",
                "-m",
                action,
                &format!("refs/heads/{branch}"),
                new.as_str(),
                old.as_str(),
            ])
            .holding(lock)?
            .run()
    }

    /// Checks a branch out for the user, with their post-checkout hook. With a `lock`, git finishes
    /// even if we are killed.
    pub fn add_worktree(&self, path: &Path, branch: &str, lock: Option<&File>) -> Result<()> {
        let here = self.work_dir.as_ref().unwrap_or(&self.git_dir);
        // `--force` only takes over a registration whose folder is gone.
        let add = Git::as_user(here).args(["worktree", "add", "-q", "--force"]).holding_if(lock)?;
        if !crypt::is_unlocked(&self.common_dir) {
            return add.arg("--").arg(path).arg(branch).run();
        }
        // The same steps as git takes, with the keys in place before any file is written.
        add.args(["--no-checkout", "--"]).arg(path).arg(branch).run()?;
        crypt::share_keys(&Worktree::at(path).git_dir()?)?;
        Git::as_user(path)
            .args(["reset", "-q", "--hard", "--no-recurse-submodules"])
            .holding_if(lock)?
            .run()?;
        let head = Git::at(path).args(["rev-parse", "HEAD"]).text()?;
        Git::as_user(path)
            .args(["hook", "run", "--ignore-missing", "post-checkout", "--"])
            .args([&"0".repeat(head.len()), &head, "1"])
            .run()
    }

    /// Removes whatever a failed `add_worktree` left at a path that held nothing before.
    pub fn discard_worktree(&self, path: &Path) -> Result<()> {
        if !path.join(".git").exists() {
            return Ok(());
        }
        let _removable = Removable::make(path)?;
        Git::bare(&self.common_dir).args(["worktree", "remove", "--force", "--"]).arg(path).run()
    }

    /// git refuses if the worktree is locked or has edits.
    pub fn remove_worktree(&self, path: &Path, lock: &File) -> Result<()> {
        Git::bare(&self.common_dir)
            .args(["worktree", "remove", "--"])
            .arg(path)
            .holding(lock)?
            .run()
    }

    /// Lists a path of a worktree in `info/exclude`.
    pub fn exclude(&self, relative: &Path) -> Result<()> {
        let mut pattern = String::from("/");
        for c in relative.to_string_lossy().chars() {
            if matches!(c, '*' | '?' | '[' | '\\' | ' ') {
                pattern.push('\\');
            }
            pattern.push(c);
        }
        self.exclude_pattern(&pattern)
    }

    pub fn exclude_pattern(&self, pattern: &str) -> Result<()> {
        let file = self.common_dir.join("info/exclude");
        let mut content = fs::read(&file).unwrap_or_default();
        if content.split(|byte| *byte == b'\n').any(|line| line == pattern.as_bytes()) {
            return Ok(());
        }
        if content.last().is_some_and(|byte| *byte != b'\n') {
            content.push(b'\n');
        }
        content.extend(pattern.bytes().chain([b'\n']));
        fs::create_dir_all(self.common_dir.join("info"))?;
        Ok(fs::write(file, content)?)
    }
}
