//! The submodules of a gate worktree, filled from the clones on this machine where possible.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::scan::Gitlink;
use super::{Checkout, LIST_UNTRACKED, break_locks, is_redirected};
use crate::error::Result;
use crate::git::submodules::name_of;
use crate::git::{Git, Repo, Worktree};
use crate::model::Oid;

impl Checkout {
    pub(super) fn gitlinks(&self) -> Result<Vec<Gitlink>> {
        self.with_index(|index| Some(index.gitlinks())).map_or_else(|| gitlinks(self.git()), Ok)
    }

    /// Puts the tracked files of every submodule at its recorded commit. One that a recursive
    /// clone would leave empty is empty.
    pub fn fill_submodules(&self, repo: &Repo) -> Result<()> {
        let links = self.gitlinks()?;
        if links.is_empty() {
            Ok(())
        } else {
            self.fill_in(repo, &self.path, links, &repo.git_dirs())
        }
    }

    /// Empties all submodules if `changed`, on the way to `commit`, removes or redefines any. Their
    /// files and their remotes would otherwise stay.
    pub fn retire_submodules(&self, repo: &Repo, commit: &Oid, changed: &[PathBuf]) -> Result<()> {
        if !self.path.join(".gitmodules").exists() {
            return Ok(());
        }
        let links = self.gitlinks()?;
        let tree = repo.tree_of(commit)?;
        let stays = |path: &Path| {
            !changed.iter().any(|other| other == path)
                || matches!(repo.lookup(&tree, &path.to_string_lossy()), Ok(Some(entry)) if !entry.is_tree)
        };
        if changed.iter().all(|path| path != Path::new(".gitmodules"))
            && links.iter().all(|link| stays(&link.path))
        {
            return Ok(());
        }
        self.forget_submodules();
        let mut ours = links.iter().filter(|link| !is_redirected(&self.path, &link.path));
        ours.try_for_each(|link| make_empty(&self.path.join(&link.path)))
    }

    pub(super) fn forget_submodules(&self) {
        super::remove_all(&self.git_dir.join("modules")).ok();
    }

    /// `homes` are git directories whose `modules/` may hold clones of the submodules of `dir`.
    fn fill_in(
        &self,
        repo: &Repo,
        dir: &Path,
        links: Vec<Gitlink>,
        homes: &[PathBuf],
    ) -> Result<()> {
        let declared = match dir.join(".gitmodules").exists() {
            true => Git::at(dir).args(["config", "-z", "-f", ".gitmodules", "--list"]).fields()?,
            false => Vec::new(),
        };
        for Gitlink { path, commit } in links {
            anyhow::ensure!(
                !is_redirected(dir, &path),
                "a link stands above the submodule {}",
                path.display()
            );
            let inner = dir.join(&path);
            let name = name_of(&declared, &path);
            match name.and_then(|_| self.own_git_dir(&inner)) {
                Some(git_dir) => break_locks(&git_dir),
                None => make_empty(&inner)?,
            }
            let Some(name) = name else { continue };
            let clones: Vec<PathBuf> =
                homes.iter().map(|home| home.join("modules").join(name)).collect();
            // As at the top, these two change more than the files that a checkout would rewrite.
            let diff = [
                "diff-tree",
                "-r",
                "--quiet",
                "HEAD",
                commit.as_str(),
                "--",
                "*.gitattributes",
                ".gitmodules",
            ];
            let mut source = fetch_locally(&inner, &commit, &clones)?;
            if source == Source::Local && Git::at(&inner).args(diff).test().is_ok_and(|same| !same)
            {
                make_empty(&inner)?;
                source = fetch_locally(&inner, &commit, &clones)?;
            }
            if source == Source::Local {
                Git::at(&inner)
                    .args(["checkout", "-q", "--force", "--detach", commit.as_str()])
                    .run()?;
            } else {
                make_empty(&inner)?;
                if declared.contains(&format!("submodule.{name}.update\nnone")) {
                    continue;
                }
                // Active for this call only: `--init` would write to the user's config.
                Git::at(dir)
                    .reaching_remote(repo.remote_timeout()?, None)
                    .env("GIT_LITERAL_PATHSPECS", "1")
                    .config(&format!("submodule.{name}.active=true"))
                    .args(["submodule", "update", "-q", "--force", "--checkout", "--"])
                    .arg(&path)
                    .run()?;
            }
            self.fill_in(repo, &inner, gitlinks(Git::at(&inner))?, &clones)?;
        }
        Ok(())
    }

    /// The git directory of the repository at `inner`, if both provably belong to this worktree. A
    /// command may have put a link to the user's own submodule there, or a copy of its `.git` file.
    fn own_git_dir(&self, inner: &Path) -> Option<PathBuf> {
        if inner.is_symlink() || !inner.join(".git").exists() {
            return None;
        }
        let ask =
            |what: &str| Git::at(inner).args(["rev-parse", what]).path().ok()?.canonicalize().ok();
        let git_dir = ask("--absolute-git-dir")?;
        let inner = inner.canonicalize().ok()?;
        let is_ours = git_dir.starts_with(self.path.canonicalize().ok()?)
            || git_dir.starts_with(self.git_dir.join("modules"));
        (is_ours && ask("--show-toplevel")? == inner).then_some(git_dir)
    }

    pub fn untracked_in_submodules(&self) -> Result<Vec<PathBuf>> {
        let mut pending: Vec<PathBuf> =
            self.gitlinks()?.into_iter().map(|link| link.path).collect();
        let mut untracked = Vec::new();
        while let Some(path) = pending.pop() {
            let inner = self.path.join(&path);
            if is_redirected(&self.path, &path) || inner.is_symlink() {
                continue;
            }
            let names = if self.own_git_dir(&inner).is_some() {
                pending.extend(
                    gitlinks(Git::at(&inner))?.into_iter().map(|link| path.join(link.path)),
                );
                Git::at(&inner).args(LIST_UNTRACKED).paths()?
            } else {
                let entries = fs::read_dir(&inner).into_iter().flatten().flatten();
                entries.map(|entry| entry.file_name().into()).collect()
            };
            // git names the root itself when it tracks nothing.
            untracked.extend(
                names.iter().filter(|name| *name != Path::new(".")).map(|name| path.join(name)),
            );
        }
        Ok(untracked)
    }
}

impl Worktree {
    pub fn submodule_paths(&self) -> Result<Vec<PathBuf>> {
        Ok(gitlinks(Git::at(&self.path))?.into_iter().map(|link| link.path).collect())
    }
}

fn gitlinks(git: Git) -> Result<Vec<Gitlink>> {
    let read = |entry: &[u8]| {
        let entry = entry.strip_prefix(b"160000 ")?;
        let (id, path) = entry.split_at(entry.iter().position(|byte| *byte == b'\t')?);
        let commit = Oid::parse(str::from_utf8(id).ok()?.split(' ').next()?)?;
        Some(Gitlink { path: OsStr::from_bytes(&path[1..]).into(), commit })
    };
    Ok(git
        .args(["ls-files", "-z", "--stage"])
        .bytes()?
        .split(|byte| *byte == 0)
        .filter_map(read)
        .collect())
}

/// Whatever is there goes, and no link is followed.
fn make_empty(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        super::remove_all(path)?;
    }
    Ok(fs::create_dir_all(path)?)
}

/// Where a submodule's commit comes from.
#[derive(PartialEq)]
enum Source {
    Local,
    Network,
}

/// Gets `commit` into the repository at `inner` without the network, which may not even have
/// it yet: a bead's submodule commit is often unpublished.
fn fetch_locally(inner: &Path, commit: &Oid, clones: &[PathBuf]) -> Result<Source> {
    let has = |git: Git| git.args(["cat-file", "-e", commit.as_str()]).run().is_ok();
    if inner.join(".git").exists() && has(Git::at(inner)) {
        return Ok(Source::Local);
    }
    let Some(clone) = clones.iter().find(|clone| clone.is_dir() && has(Git::on(clone, clone)))
    else {
        return Ok(Source::Network);
    };
    let format = if commit.as_str().len() == 64 { "sha256" } else { "sha1" };
    fs::create_dir_all(inner)?;
    Git::at(inner).args(["init", "-q", "--template=", "--object-format", format]).run()?;
    Git::at(inner)
        .config("protocol.file.allow=always")
        .config("protocol.version=2")
        .args(["fetch", "-q", "--no-tags", "--update-shallow", "--"])
        .arg(clone)
        .arg(commit.as_str())
        .run()?;
    Ok(Source::Local)
}
