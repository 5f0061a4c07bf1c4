//! Where worktrees live.
//!
//! cargo, npm, Go and pytest all search parent folders, so the gate's worktrees live outside the
//! checkout, in the user's cache folder. The worktree root holds a link to each.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use rustix::fs::Access;

use crate::error::{Context, Result};
use crate::git::Repo;
use crate::spec::{CONFIG_FILE, Config};
use crate::store::digest;
use crate::text::quote;

pub const SLOT_PREFIX: &str = "ralph-gate-";
const DEFAULT_ROOT: &str = ".worktrees";
const ROOT_KEY: &str = "ralph.worktreeroot";

/// The folder that holds the beads' worktrees, and the gate's or the links to them.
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

/// Creates the worktree root, and hides it from `git status`.
pub fn make_worktree_root(repo: &Repo) -> Result<()> {
    let root = worktree_root(repo);
    fs::create_dir_all(&root).with_context(|| format!("cannot create {}", root.display()))?;
    root.strip_prefix(repo.root()).map_or(Ok(()), |inside| repo.exclude(inside))
}

fn cache_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("git-ralph"))
}

/// The folders in the cache that hold gate worktrees, of this repository and of others.
pub fn cached_roots() -> Vec<PathBuf> {
    let repositories = cache_folder().and_then(|cache| fs::read_dir(resolve(&cache)).ok());
    repositories.into_iter().flatten().flatten().map(|it| it.path().join(DEFAULT_ROOT)).collect()
}

/// This repository's folder in the cache, if that is writable and outside the checkout.
fn cached_root(repo: &Repo) -> Option<PathBuf> {
    let name = digest(&repo.common_dir.to_string_lossy());
    let root = resolve(&cache_folder()?).join(&name[..16]).join(DEFAULT_ROOT);
    if repo.work_dir.iter().chain([&repo.root()]).any(|checkout| root.starts_with(checkout)) {
        return None;
    }
    // Private, since `copy` brings secrets there.
    DirBuilder::new().recursive(true).mode(0o700).create(&root).ok()?;
    rustix::fs::access(&root, Access::WRITE_OK).ok().map(|()| root)
}

/// The N of a path that ends in `ralph-gate-N`.
pub fn slot_number(path: &Path) -> Option<usize> {
    path.file_name()?.to_str()?.strip_prefix(SLOT_PREFIX)?.parse().ok()
}

/// Whether `path` is one of our links to a gate worktree.
pub fn is_link_to_slot(path: &Path) -> bool {
    let tail = Path::new(DEFAULT_ROOT).join(path.file_name().unwrap_or_default());
    fs::read_link(path).is_ok_and(|target| target.is_absolute() && target.ends_with(tail))
}

/// Why the gate's worktrees are inside the checkout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Nesting {
    Configured,
    BorrowsModules,
    NoCacheFolder,
}

impl Nesting {
    pub fn cause(self) -> &'static str {
        match self {
            Self::Configured => "ralph.worktreeRoot says so",
            Self::BorrowsModules => "there is no `setup`, and criteria borrow its node_modules",
            Self::NoCacheFolder => "there is no writable cache folder outside it",
        }
    }

    pub fn remedy(self, repo: &Repo) -> String {
        match self {
            Self::Configured | Self::NoCacheFolder => format!("run `{}`", command_to_unnest(repo)),
            Self::BorrowsModules => {
                format!("commit a `setup` in {CONFIG_FILE}, such as `setup = \"npm ci\"`")
            }
        }
    }
}

pub fn command_to_unnest(repo: &Repo) -> String {
    let name = repo.root().file_name().unwrap_or_default().to_string_lossy().into_owned();
    format!("git config ralph.worktreeRoot {}", quote(&format!("../{name}.worktrees")))
}

/// Where the gate's worktrees of one repository are.
pub struct Location {
    root: PathBuf,
    /// Where they really are, if `root` holds only links.
    cache: Option<PathBuf>,
    pub nesting: Option<Nesting>,
}

impl Location {
    pub fn find(repo: &Repo, config: &Config) -> Self {
        let (root, checkout) = (worktree_root(repo), repo.root());
        let in_root = |why: Nesting| Self {
            nesting: root.starts_with(&checkout).then_some(why),
            root: root.clone(),
            cache: None,
        };
        if repo.config.get(ROOT_KEY).is_some() {
            return in_root(Nesting::Configured);
        }
        if config.setup.is_none() && checkout.join("node_modules").is_dir() {
            return in_root(Nesting::BorrowsModules);
        }
        match cached_root(repo) {
            Some(cache) => Self { root, cache: Some(cache), nesting: None },
            None => in_root(Nesting::NoCacheFolder),
        }
    }

    pub fn is_in_cache(&self) -> bool {
        self.cache.is_some()
    }

    /// The path that we print.
    pub fn shown(&self, number: usize) -> PathBuf {
        self.root.join(format!("{SLOT_PREFIX}{number}"))
    }

    /// The path in which commands run.
    pub fn real(&self, number: usize) -> PathBuf {
        self.cache.as_ref().unwrap_or(&self.root).join(format!("{SLOT_PREFIX}{number}"))
    }

    pub fn is_linked(&self, number: usize) -> bool {
        self.cache.is_none() || fs::read_link(self.shown(number)).ok() == Some(self.real(number))
    }

    /// Makes the shown path lead to the real one. Returns false if something else is there.
    pub fn link(&self, number: usize) -> Result<bool> {
        let shown = self.shown(number);
        if is_link_to_slot(&shown) {
            fs::remove_file(&shown)?;
        }
        if self.cache.is_some() {
            if shown.symlink_metadata().is_ok() && fs::remove_dir(&shown).is_err() {
                return Ok(false);
            }
            symlink(self.real(number), &shown)
                .with_context(|| format!("cannot create the link {}", shown.display()))?;
        }
        Ok(true)
    }
}
