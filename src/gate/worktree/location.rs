//! Where worktrees live.
//!
//! Build tools search parent folders, runners in the checkout find worktrees inside it, and some tools
//! treat a path below a hidden folder differently. So worktrees live beside the checkout, in
//! `PROJECT.worktrees`. The worktree root, `.worktrees`, holds a link to each, and those are the paths
//! that we print.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::bail;
use etcetera::BaseStrategy;
use rustix::fs::Access;

use crate::error::{Code, Context, Result};
use crate::git::Repo;
use crate::store::digest;

/// In a bead's worktree: the loop's copies of logs, for an agent that may read nothing outside it.
pub const LOG_COPIES: &str = ".ralph-logs/";

const SLOT_PREFIX: &str = "ralph-gate-";
const DEFAULT_ROOT: &str = ".worktrees";
const ROOT_KEY: &str = "ralph.worktreeroot";

/// The folder that holds the worktrees, or the links to them.
pub fn worktree_root(repo: &Repo) -> PathBuf {
    let configured = repo.config.get(ROOT_KEY).unwrap_or(DEFAULT_ROOT);
    let root = match (configured.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => repo.root().join(configured),
    };
    resolve(&root)
}

/// Where a path leads, even if its last parts do not exist.
pub fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        (Some(parent), None) => resolve(parent).parent().unwrap_or(parent).to_owned(),
        (None, _) => path.to_owned(),
    })
}

/// The path that we print for a worktree: its link, if it has one.
pub fn shown(repo: &Repo, worktree: &Path) -> PathBuf {
    let link = worktree_root(repo).join(worktree.file_name().unwrap_or_default());
    if resolve(&link) == worktree { link } else { worktree.to_owned() }
}

pub fn slot_name(number: usize) -> String {
    format!("{SLOT_PREFIX}{number}")
}

/// The N of a path that ends in `ralph-gate-N`.
pub fn slot_number(path: &Path) -> Option<usize> {
    path.file_name()?.to_str()?.strip_prefix(SLOT_PREFIX)?.parse().ok()
}

/// Whether `path` is one of our links to a worktree.
pub fn is_our_link(path: &Path) -> bool {
    let Ok(target) = fs::read_link(path) else { return false };
    let folder = target.parent().unwrap_or(&target);
    target.is_absolute() && folder.to_string_lossy().ends_with(DEFAULT_ROOT)
}

/// Removes a link of ours whose worktree is gone.
pub fn remove_dead_link(path: &Path) {
    if is_our_link(path) && path.try_exists().is_ok_and(|exists| !exists) {
        fs::remove_file(path).ok();
    }
}

/// `PROJECT.worktrees`, if we may write there and it is as much the user's place as the checkout is.
pub fn beside_checkout(repo: &Repo) -> Option<PathBuf> {
    let checkout = repo.root();
    let parent = checkout.parent()?;
    let mut name = checkout.file_name()?.to_owned();
    name.push(DEFAULT_ROOT);
    let folder = parent.join(name);

    let own = checkout.metadata().ok()?;
    let is_usable = match folder.symlink_metadata() {
        // In a shared folder such as /tmp, someone else may have made it.
        Ok(meta) => {
            let owners = [own.uid(), rustix::process::geteuid().as_raw()];
            meta.is_dir() && owners.contains(&meta.uid()) && is_writable(&folder)
        }
        Err(_) => is_writable(parent),
    };
    // In a container that mounts only the checkout, work beside it would vanish with the container.
    let is_same_disk = parent.metadata().ok()?.dev() == own.dev();
    // Codex's sandbox leaves an empty `.git` in the folders that it may write to.
    let is_project =
        |above: &Path| above.join(".git").is_file() || above.join(".git/HEAD").exists();
    let is_in_other_project = parent.ancestors().any(is_project);
    (is_usable && is_same_disk && !is_in_other_project).then_some(folder)
}

fn is_writable(folder: &Path) -> bool {
    rustix::fs::access(folder, Access::WRITE_OK).is_ok()
}

fn is_in_checkout(repo: &Repo, path: &Path) -> bool {
    repo.work_dir.iter().chain([&repo.root()]).any(|checkout| path.starts_with(checkout))
}

fn cache_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("git-ralph"))
}

/// The folders in the cache that hold gate worktrees, of this repository and of others.
pub fn cached_roots() -> Vec<PathBuf> {
    let repositories = cache_folder().and_then(|cache| fs::read_dir(resolve(&cache)).ok());
    repositories
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path().join(DEFAULT_ROOT))
        .collect()
}

/// This repository's folder in the cache, if that is writable and outside the checkout.
fn cached_root(repo: &Repo) -> Option<PathBuf> {
    let name = digest(&repo.common_dir.to_string_lossy());
    let root = resolve(&cache_folder()?).join(&name[..16]).join(DEFAULT_ROOT);
    if is_in_checkout(repo, &root) {
        return None;
    }
    // Private, since `copy` brings secrets there.
    DirBuilder::new().recursive(true).mode(0o700).create(&root).ok()?;
    is_writable(&root).then_some(root)
}

/// Where new worktrees of one kind go.
pub struct Location {
    /// The worktree root.
    root: PathBuf,
    /// Where they really are. If that is not the root, the root holds links.
    home: PathBuf,
}

impl Location {
    pub fn of_beads(repo: &Repo) -> Self {
        let root = worktree_root(repo);
        let beside = if repo.config.get(ROOT_KEY).is_some() { None } else { beside_checkout(repo) };
        Self { home: beside.unwrap_or_else(|| root.clone()), root }
    }

    /// Never inside the checkout, where tools would pick up its files.
    pub fn of_gate(repo: &Repo) -> Result<Self> {
        let root = worktree_root(repo);
        if repo.config.get(ROOT_KEY).is_some() && !is_in_checkout(repo, &root) {
            return Ok(Self { home: root.clone(), root });
        }
        let Some(home) = beside_checkout(repo).or_else(|| cached_root(repo)) else {
            bail!(
                Code::NotSealed
                    .because("criteria must run outside the checkout, and neither its parent folder nor the cache folder can hold a worktree")
                    .hint("name a folder outside it with `git config ralph.worktreeRoot FOLDER`, or set XDG_CACHE_HOME")
            );
        };
        Ok(Self { root, home })
    }

    pub fn has_links(&self) -> bool {
        self.home != self.root
    }

    /// The path that we print.
    pub fn shown(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// The path in which commands run.
    pub fn real(&self, name: &str) -> PathBuf {
        self.home.join(name)
    }

    pub fn is_linked(&self, name: &str) -> bool {
        !self.has_links() || fs::read_link(self.shown(name)).ok() == Some(self.real(name))
    }

    /// Creates the folders, and hides the root from `git status`.
    pub fn make(&self, repo: &Repo) -> Result<()> {
        // Whoever may not read the checkout may not read its worktrees either.
        let mode = repo.root().metadata()?.mode() & 0o777 | 0o700;
        for folder in [&self.root, &self.home] {
            let created = DirBuilder::new().recursive(true).mode(mode).create(folder);
            created.with_context(|| format!("cannot create {}", folder.display()))?;
        }
        self.root.strip_prefix(repo.root()).map_or(Ok(()), |inside| repo.exclude(inside))
    }

    /// Makes the shown path lead to `real`. Returns false if something else is there.
    pub fn link(&self, name: &str, real: &Path) -> Result<bool> {
        let shown = self.shown(name);
        if is_our_link(&shown) {
            fs::remove_file(&shown)?;
        }
        if shown != real {
            if shown.symlink_metadata().is_ok() && fs::remove_dir(&shown).is_err() {
                return Ok(false);
            }
            symlink(real, &shown)
                .with_context(|| format!("cannot create the link {}", shown.display()))?;
        }
        Ok(true)
    }
}
