//! The submodule commits that a push would refer to, and whether their remotes have them.
//!
//! `git push --recurse-submodules` cannot serve: it looks only in this checkout's clone of a
//! submodule, not in a bead's, and it passes our refspec on to repositories that lack its commit.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::bail;

use super::remote::BARE_FETCH;
use super::{Git, Repo, Worktree};
use crate::error::{Code, Result, contain};
use crate::model::Oid;
use crate::text::quote;

/// One of the clones of a submodule on this machine.
struct Submodule {
    git_dir: PathBuf,
    remote: String,
    timeout: Duration,
}

impl Repo {
    /// Makes sure that each submodule's remote has the commits that `commit` adds to `published`. They
    /// are pushed if git's settings ask for that, and otherwise it is an error.
    pub fn publish_submodules(&self, commit: &Oid, published: &[Oid]) -> Result<()> {
        if self.lookup(&self.tree_of(commit)?, ".gitmodules")?.is_none() {
            return Ok(());
        }
        let blob = format!("{commit}:.gitmodules");
        let declared = self.git().args(["config", "-z", "--list", "--blob", &blob]).fields()?;
        for (path, wanted) in self.new_gitlinks(commit, published)? {
            let Some(name) = name_of(&declared, Path::new(&path)) else { continue };
            let short = wanted.short();
            let Some(clone) = self.clone_of(name, &path, &wanted)? else {
                bail!(
                    Code::GitFailed
                        .because(format!("the submodule {path} is not cloned here, so its remote cannot be asked for {short}"))
                        .hint(format!("run `git submodule update --init --checkout {}`, then merge again; the pass is cached", quote(&path)))
                );
            };
            // A fresh clone goes by `.gitmodules`, whereas this clone's `origin` may be a fork.
            let url = self.url_of(&declared, name).unwrap_or(&clone.remote);
            if clone.is_published(&wanted, url)? {
                continue;
            }
            // Never to that URL, which a bead may have chosen.
            if let Some(branch) = clone.branch_with(&wanted).filter(|_| self.pushes_submodules()) {
                clone.push(&wanted, &branch)?;
            }
            if !clone.is_published(&wanted, url)? {
                let git_dir = clone.git_dir.to_string_lossy();
                bail!(
                    Code::GitFailed
                        .because(format!("the remote of the submodule {path} lacks its commit {short}, so nothing is pushed"))
                        .hint(format!(
                            "push it with `git --git-dir {} push {} {short}:refs/heads/BRANCH`, then merge again; the pass is cached",
                            quote(&git_dir),
                            quote(url)
                        ))
                );
            }
        }
        Ok(())
    }

    /// Whether a fresh clone could check out the repository at `path` as `worktree` has it.
    pub fn can_supply(&self, worktree: &Path, path: &Path) -> Result<bool> {
        let settings = Git::at(worktree).args(["config", "-z", "--list", "-f", ".gitmodules"]);
        let declared = settings.fields().unwrap_or_default();
        let inner = Worktree::at(&worktree.join(path));
        let (Some(name), Some(commit)) = (name_of(&declared, path), inner.head()) else {
            return Ok(false);
        };
        let timeout = self.remote_timeout()?;
        let clone = Submodule { git_dir: inner.git_dir()?, remote: "origin".into(), timeout };
        let url = self.url_of(&declared, name).unwrap_or(&clone.remote);
        Ok(contain(clone.is_published(&commit, url))?.unwrap_or(false))
    }

    /// A relative URL is taken as git resolved it when it cloned the submodule.
    fn url_of<'a>(&'a self, declared: &'a [String], name: &str) -> Option<&'a str> {
        let key = format!("submodule.{name}.url");
        let url =
            declared.iter().find_map(|setting| setting.strip_prefix(&key)?.strip_prefix('\n'))?;
        if url.starts_with('.') { self.config.get(&key) } else { Some(url) }
    }

    fn pushes_submodules(&self) -> bool {
        match self.config.get("push.recursesubmodules") {
            Some(mode) => matches!(mode, "on-demand" | "only"),
            None => self.config.flag("submodule.recurse") == Some(true),
        }
    }

    /// The path and the commit of each submodule that a new commit sets, the newest first.
    fn new_gitlinks(&self, tip: &Oid, published: &[Oid]) -> Result<Vec<(String, Oid)>> {
        let graph = self.graph([tip], published)?;
        let commits: String = graph.commits().iter().flat_map(|id| [id.as_str(), "\n"]).collect();
        let changes = self
            .git()
            .args(["diff-tree", "--stdin", "--no-commit-id", "--root", "-r", "-c", "--raw", "-z"])
            .args(["--no-renames", "--ignore-submodules=none"])
            .input(commits)
            .fields()?;
        let mut found = Vec::new();
        for [change, path] in changes.as_chunks().0 {
            // The modes, then the ids, then a status. The last mode and id are the commit's own.
            let words: Vec<&str> = change.split(' ').collect();
            let (modes, rest) = words.split_at(words.len() / 2);
            if let ([.., "160000"], [.., id, _]) = (modes, rest) {
                found.extend(Oid::parse(id).map(|id| (path.clone(), id)));
            }
        }
        Ok(found)
    }

    /// A clone that has a remote, and if possible the commit. Each worktree has its own.
    fn clone_of(&self, name: &str, path: &str, commit: &Oid) -> Result<Option<Submodule>> {
        let mut git_dirs: Vec<PathBuf> =
            self.git_dirs().iter().map(|home| home.join("modules").join(name)).collect();
        git_dirs.push(self.root().join(path).join(".git"));
        let mut first = None;
        for git_dir in git_dirs.into_iter().filter(|dir| dir.is_dir()) {
            let remotes = Git::on(&git_dir, &git_dir).arg("remote").text()?;
            let Some(remote) = remotes.lines().min_by_key(|remote| *remote != "origin") else {
                continue;
            };
            let clone =
                Submodule { git_dir, remote: remote.to_owned(), timeout: self.remote_timeout()? };
            if clone.has(commit.as_str()) {
                return Ok(Some(clone));
            }
            first.get_or_insert(clone);
        }
        Ok(first)
    }
}

/// The name of the submodule at `path`, from the settings of a `.gitmodules`.
pub(super) fn name_of<'a>(declared: &'a [String], path: &Path) -> Option<&'a str> {
    let ending = format!(".path\n{}", path.display());
    declared.iter().find_map(|setting| setting.strip_prefix("submodule.")?.strip_suffix(&ending))
}

impl Submodule {
    /// Its work tree may be gone, and none of these commands needs one.
    fn git(&self) -> Git {
        Git::on(&self.git_dir, &self.git_dir)
    }

    fn has(&self, commit: &str) -> bool {
        self.git().args(["cat-file", "-e", commit]).run().is_ok()
    }

    /// Asks the remote itself, since a remote-tracking branch may be stale.
    fn is_published(&self, commit: &Oid, url: &str) -> Result<bool> {
        let remote = || self.git().reaching_remote(self.timeout, None);
        let listing = remote().args(["ls-remote", "--", url]).text()?;
        let refs: Vec<(&str, &str)> =
            listing.lines().filter_map(|line| line.split_once('\t')).collect();
        if refs.iter().any(|(tip, _)| *tip == commit.as_str()) {
            return Ok(true);
        }
        let is_reached = || -> Result<bool> {
            let tips: String = refs.iter().flat_map(|(tip, _)| ["^", tip, "\n"]).collect();
            let beyond = self.git().args(["rev-list", "-1", "--ignore-missing", "--stdin"]);
            Ok(self.has(commit.as_str())
                && beyond.input(format!("{commit}\n{tips}")).text()?.is_empty())
        };
        if is_reached()? {
            return Ok(true);
        }
        // The remote's branches may have moved on. This fetches their commits, and moves no ref here.
        let branches: Vec<&str> = refs
            .iter()
            .map(|(_, name)| *name)
            .filter(|name| name.starts_with("refs/heads/"))
            .collect();
        for some in branches.chunks(500) {
            remote().args(BARE_FETCH).args(["--", url]).args(some).run()?;
        }
        is_reached()
    }

    /// The branch that git would push: the current one, if it holds the commit.
    fn branch_with(&self, commit: &Oid) -> Option<String> {
        let branch = self.git().args(["symbolic-ref", "-q", "HEAD"]).optional().ok()??;
        let holds =
            self.git().args(["merge-base", "--is-ancestor", commit.as_str(), &branch]).test();
        holds.ok()?.then_some(branch)
    }

    /// With the user's hooks. Later commits of the branch stay private.
    fn push(&self, commit: &Oid, branch: &str) -> Result<()> {
        Git::as_user(&self.git_dir)
            .env("GIT_DIR", &self.git_dir)
            .reaching_remote(self.timeout, None)
            .args([
                "push",
                "-q",
                "--no-follow-tags",
                "--recurse-submodules=check",
                "--",
                &self.remote,
            ])
            .arg(format!("{commit}:{branch}"))
            .run()
    }
}
