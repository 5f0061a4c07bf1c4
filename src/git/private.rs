//! The repository that an agent finds in its worktree. It borrows our objects and shares nothing
//! else, so whatever git the agent runs there leaves the real one alone.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::checkout::registry::read_link_file;
use super::config::LENDER;
use super::repo::read_if_present;
use super::{Git, Repo, crypt, remove_all};
use crate::error::{Context, Result};
use crate::model::Oid;

/// How the keys begin that tie a config to the real repository, its remotes or its hooks.
const NOT_COPIED: [&str; 10] = [
    "branch.",
    "core.bare",
    "core.repositoryformatversion",
    "core.worktree",
    "extensions.",
    "hook.",
    "include.",
    "includeif.",
    "lfs.storage",
    "remote.",
];

/// Copied from the worktree's own git directory, along with the parts of a split index.
const OF_WORKTREE: [&str; 5] =
    ["index", "info/sparse-checkout", "MERGE_HEAD", "MERGE_MODE", "MERGE_MSG"];
const OF_REPOSITORY: [&str; 3] = ["info/attributes", "info/exclude", "shallow"];

#[derive(serde::Serialize, serde::Deserialize)]
pub struct PrivateGit {
    pub dir: PathBuf,
    worktree: PathBuf,
    /// The worktree's real git directory, and the `.git` file that leads there.
    real: PathBuf,
    link: String,
}

impl PrivateGit {
    /// Makes one in `dir`, in place of any that was there. It has `branch` checked out.
    pub fn create(
        repo: &Repo,
        dir: &Path,
        worktree: &Path,
        branch: (&str, &Oid),
        target: (&str, &Oid),
    ) -> Result<Self> {
        let real = read_link_file(worktree, ".git", b"gitdir: ")
            .and_then(|real| real.canonicalize().ok())
            .with_context(|| format!("{} is not a linked worktree", worktree.display()))?;
        let link = fs::read_to_string(worktree.join(".git"))?;
        let private = Self { dir: dir.to_owned(), worktree: worktree.to_owned(), real, link };
        if dir.exists() {
            remove_all(dir)?;
        }
        let objects = repo.common_dir.join("objects");
        private.write("objects/info/alternates", objects.as_os_str().as_bytes())?;
        private.write("config", private.config(repo, target.0)?)?;
        private.write("HEAD", format!("ref: refs/heads/{}\n", branch.0))?;
        // A build may ask for tags, and `git ralph` for the specs.
        let format = "--format=%(objectname) %(refname)";
        let refs = repo.git().args(["for-each-ref", format, "refs/notes", "refs/tags"]).bytes()?;
        private.write("packed-refs", refs)?;
        private.copy_state(repo)?;
        let merged = merge_head(&private.real)?;
        for (name, tip) in [branch, (target.0, merged.as_ref().unwrap_or(target.1))] {
            private.write(&format!("refs/heads/{name}"), format!("{tip}\n"))?;
        }
        crypt::lend_keys(&repo.common_dir, dir)?;
        // A submodule that the agent clones must still have its git directory afterwards.
        fs::create_dir_all(private.modules())?;
        std::os::unix::fs::symlink(private.modules(), dir.join("modules"))?;
        Ok(private)
    }

    /// The clones of this one worktree's submodules.
    pub fn modules(&self) -> PathBuf {
        self.real.join("modules")
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.dir.join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))
    }

    fn copy_state(&self, repo: &Repo) -> Result<()> {
        let mut files: Vec<(&Path, PathBuf)> = Vec::new();
        files.extend(OF_WORKTREE.map(|name| (self.real.as_path(), name.into())));
        files.extend(OF_REPOSITORY.map(|name| (repo.common_dir.as_path(), name.into())));
        for entry in fs::read_dir(&self.real)? {
            let name = entry?.file_name();
            if name.as_bytes().starts_with(b"sharedindex.") {
                files.push((&self.real, name.into()));
            }
        }
        fs::create_dir_all(self.dir.join("info"))?;
        for (home, name) in files {
            let Ok(original) = home.join(&name).metadata() else { continue };
            let copy = self.dir.join(&name);
            fs::copy(home.join(&name), &copy)?;
            // git compares the index's time with the files' to spot changes within the same tick.
            File::open(copy)?.set_modified(original.modified()?)?;
        }
        Ok(())
    }

    /// The repository's own settings. git finds the user's global ones by itself.
    fn config(&self, repo: &Repo, target: &str) -> Result<String> {
        let git = Git::on(&self.real, &self.worktree);
        let listing = git.args(["config", "--list", "-z", "--show-scope"]).fields()?;
        let mut config = String::new();
        for [scope, entry] in listing.as_chunks().0 {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            if matches!(scope.as_str(), "local" | "worktree")
                && !NOT_COPIED.iter().any(|start| key.starts_with(start))
            {
                config += &setting(key, value);
            }
        }
        let own = [
            ("core.repositoryformatversion", "1"),
            (
                "extensions.objectformat",
                repo.config.get("extensions.objectformat").unwrap_or("sha1"),
            ),
            ("core.bare", "false"),
            ("core.fsmonitor", "false"),
            // The user's hooks and signer are for the commits that count, which the loop makes.
            ("core.hookspath", &self.dir.join("hooks").to_string_lossy()),
            ("commit.gpgsign", "false"),
            ("tag.gpgsign", "false"),
            ("maintenance.auto", "false"),
            ("gc.auto", "0"),
            ("ralph.target", target),
            ("ralph.worktreeroot", &self.dir.join("gate").to_string_lossy()),
            (LENDER, &self.real.to_string_lossy()),
        ]
        .map(|(key, value)| setting(key, value));
        Ok(config + &own.concat())
    }

    /// Makes it the git of a new folder instead, and writes its files there.
    pub fn check_out_in(mut self, folder: &Path) -> Result<Self> {
        fs::remove_dir(self.modules()).ok();
        fs::remove_file(self.dir.join("modules"))?;
        fs::remove_file(self.dir.join("index")).ok();
        fs::create_dir_all(folder)?;
        folder.clone_into(&mut self.worktree);
        self.attach()?;
        Git::on(&self.dir, folder).args(["read-tree", "--reset", "-u", "HEAD"]).run()?;
        Ok(self)
    }

    /// The paths that the one in `dir` has as unmerged.
    pub fn unmerged(dir: &Path, worktree: &Path) -> Result<Vec<PathBuf>> {
        let git = Git::on(dir, worktree).config("core.fsmonitor=false");
        let entries = git.args(["ls-files", "--unmerged", "-z"]).fields()?;
        Ok(entries.iter().filter_map(|entry| Some(entry.split_once('\t')?.1.into())).collect())
    }

    /// The files that the agent has staged or committed, and that `commit` lacks.
    pub fn added_to(commit: &Oid, dir: &Path, worktree: &Path) -> Result<Vec<PathBuf>> {
        let git = Git::on(dir, worktree).config("core.fsmonitor=false");
        let added = ["diff-index", "--cached", "--name-only", "-z", "--diff-filter=A"];
        git.args(added).args([commit.as_str(), "--"]).paths()
    }

    pub fn has_stash(&self) -> bool {
        self.dir.join("logs/refs/stash").metadata().is_ok_and(|log| log.len() > 0)
    }

    /// Makes the empty folder a repository that has the stash.
    pub fn copy_stash_to(&self, folder: &Path) -> Result<()> {
        let mut copy = std::process::Command::new("cp");
        let parts = ["HEAD", "objects", "refs", "logs", "config"].map(|part| self.dir.join(part));
        anyhow::ensure!(
            copy.arg("-R").args(parts).arg(folder).status()?.success(),
            "cannot keep the agent's stash"
        );
        Ok(())
    }

    /// From now on, git in the worktree is this one.
    pub fn attach(&self) -> Result<()> {
        self.set_link(&[b"gitdir: ", self.dir.as_os_str().as_bytes(), b"\n"].concat())
    }

    /// Gives the worktree its real git back, whatever has become of its `.git`. It may be repeated.
    pub fn detach(&self, lock: &File) -> Result<()> {
        if !self.worktree.is_dir() || !self.real.is_dir() {
            return Ok(());
        }
        self.set_link(self.link.as_bytes())?;
        // Even if it is empty, `git worktree remove` takes it for submodules and refuses.
        fs::remove_dir(self.modules()).ok();
        self.follow_merge(lock)
    }

    fn set_link(&self, content: &[u8]) -> Result<()> {
        let path = self.worktree.join(".git");
        // Only a plain file is written in place: a link could lead anywhere.
        if path.symlink_metadata().is_ok_and(|meta| !meta.is_file()) {
            remove_all(&path)?;
        }
        fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Files alone do not tell what became of a merge. One that the agent gave up must not be
    /// committed: that would undo all that the target brought.
    fn follow_merge(&self, lock: &File) -> Result<()> {
        let Some(merged) = merge_head(&self.real)? else { return Ok(()) };
        let ours = || Git::on(&self.real, &self.worktree);
        let theirs = || Git::on(&self.dir, &self.worktree).config("core.fsmonitor=false");
        let is_committed = theirs().args(["merge-base", "--is-ancestor", merged.as_str(), "HEAD"]);
        let is_open = merge_head(&self.dir).is_ok_and(|head| head.as_ref() == Some(&merged));
        if !is_open && !is_committed.test().unwrap_or(false) {
            return ours().args(["reset", "-q"]).holding(lock)?.run();
        }
        let Ok(still_open) = Self::unmerged(&self.dir, &self.worktree) else { return Ok(()) };
        let mut resolved = ours().args(["diff-files", "--diff-filter=U"]).names_only().paths()?;
        resolved.retain(|path| !still_open.contains(path));
        resolved.dedup();
        if resolved.is_empty() {
            return Ok(());
        }
        ours()
            .args(["update-index", "--add", "--remove", "-z", "--stdin"])
            .input_paths(&resolved)
            .run()
    }
}

fn merge_head(git_dir: &Path) -> Result<Option<Oid>> {
    Ok(Oid::parse(read_if_present(&git_dir.join("MERGE_HEAD"))?.trim_end()))
}

/// One setting as a config file has it.
fn setting(key: &str, value: &str) -> String {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
    };
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let header = match section.split_once('.') {
        Some((section, subsection)) => format!("{section} {}", quoted(subsection)),
        None => section.to_owned(),
    };
    format!("[{header}]\n\t{name} = {}\n", quoted(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_stays_one_setting_whatever_it_holds() {
        assert_eq!(setting("user.name", "A #1"), "[user]\n\tname = \"A #1\"\n");
        assert_eq!(
            setting("url.a.b\"c.insteadof", "x\\\n[core]"),
            "[url \"a.b\\\"c\"]\n\tinsteadof = \"x\\\\\\n[core]\"\n"
        );
    }
}
