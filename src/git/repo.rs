//! Finding and opening the repository.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::bail;

use super::command::{self, Git};
use super::config::{GitConfig, LENDER};
use crate::error::{Code, Context, Result};
use crate::model::Oid;

const OLDEST_GIT: (u32, u32) = (2, 38);

/// A tree's entries by name: the id and the mode of each.
pub(super) type Listing = HashMap<Vec<u8>, (gix::ObjectId, gix::objs::tree::EntryMode)>;

pub struct Repo {
    /// The private directory of the invoking worktree.
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    /// The invoking worktree; `None` in a bare repository.
    pub work_dir: Option<PathBuf>,
    pub config: GitConfig,
    /// `None` where gix cannot open the repository.
    pub(super) gix: Option<Mutex<gix::Repository>>,
    /// The objects last read, newest first.
    pub(super) recent: Mutex<VecDeque<(Oid, gix::objs::Kind, Vec<u8>)>>,
    pub(super) trees: Mutex<HashMap<Oid, Arc<Listing>>>,
    pub(super) last_difference: Mutex<Option<([Oid; 2], Vec<PathBuf>)>>,
    /// Pairs of an ancestor and its descendant.
    pub(super) ancestry: Mutex<HashSet<[Oid; 2]>>,
    pub(super) main_hooks: OnceLock<PathBuf>,
    version: OnceLock<Option<(u32, u32)>>,
    /// Where git writes new objects if it cannot write them to the repository.
    scratch: Option<tempfile::TempDir>,
}

impl Repo {
    /// The repository that git itself would use here.
    pub fn discover() -> Result<Self> {
        let cwd = std::env::current_dir()?;
        let shared = gix::ThreadSafeRepository::discover_with_environment_overrides(&cwd).ok();
        let gix = shared.map(|shared| shared.to_thread_local());
        let (git_dir, common_dir, work_dir) = match &gix {
            Some(gix) => {
                (gix.git_dir().into(), gix.common_dir().into(), gix.workdir().map(Into::into))
            }
            None => Self::locate_with_git()?,
        };
        Self::open(gix, &git_dir, &common_dir, work_dir)
    }

    /// Whether this is an agent's private git.
    pub fn is_private(&self) -> bool {
        self.config.get(LENDER).is_some()
    }

    /// The same worktree in the repository that has lent it, if this is an agent's private git.
    pub fn real(self) -> Result<Self> {
        let Some(git_dir) = self.config.get(LENDER).map(PathBuf::from) else { return Ok(self) };
        Self::open(gix::open(&git_dir).ok(), &git_dir, &git_dir.join("../.."), self.work_dir)
    }

    fn open(
        mut gix: Option<gix::Repository>,
        git_dir: &Path,
        common_dir: &Path,
        work_dir: Option<PathBuf>,
    ) -> Result<Self> {
        gix.iter_mut().for_each(|gix| gix.objects.ignore_replacements = true);
        let git_dir = git_dir.canonicalize()?;
        // gix does not see `git -c`.
        let config = match &gix {
            Some(gix) if std::env::var_os("GIT_CONFIG_PARAMETERS").is_none() => {
                GitConfig::from_gix(gix)
            }
            _ => GitConfig::from_git(&git_dir)?,
        };
        command::turn_off_hooks(config.subsections("hook", "event"));
        Ok(Self {
            git_dir,
            common_dir: common_dir.canonicalize()?,
            work_dir: work_dir.and_then(|dir| dir.canonicalize().ok()),
            config,
            gix: gix.map(Mutex::new),
            recent: Mutex::default(),
            trees: Mutex::default(),
            last_difference: Mutex::default(),
            ancestry: Mutex::default(),
            main_hooks: OnceLock::new(),
            version: OnceLock::new(),
            scratch: None,
        })
    }

    fn locate_with_git() -> Result<(PathBuf, PathBuf, Option<PathBuf>)> {
        let ask = |what: &str| Git::inherited().args(["rev-parse", "--path-format=absolute", what]);
        let found = ask("--git-dir").output()?;
        if !found.status.success() {
            bail!(
                Code::NotARepository
                    .because("this is not a git repository")
                    .detail(String::from_utf8_lossy(&found.stderr))
                    .hint("run the command inside a repository, or try `git ralph demo`")
            );
        }
        Ok((
            ask("--git-dir").path()?,
            ask("--git-common-dir").path()?,
            ask("--show-toplevel").path().ok(),
        ))
    }

    /// Lets a command that only asks questions try merges where `.git` is read-only.
    pub fn allow_read_only(&mut self) -> Result<()> {
        if tempfile::tempfile_in(self.common_dir.join("objects")).is_err() {
            self.scratch = Some(tempfile::tempdir()?);
        }
        Ok(())
    }

    /// git, on the invoking worktree.
    pub fn git(&self) -> Git {
        let git = match &self.work_dir {
            // `merge --cleanup` may have removed the worktree that it was run from.
            _ if !self.git_dir.exists() => Git::bare(&self.common_dir),
            Some(work_dir) => Git::on(&self.git_dir, work_dir),
            None => Git::bare(&self.git_dir),
        };
        let Some(scratch) = &self.scratch else { return git };
        git.env("GIT_OBJECT_DIRECTORY", scratch.path())
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", self.common_dir.join("objects"))
    }

    pub(super) fn with_gix<T>(
        &self,
        read: impl FnOnce(&gix::Repository) -> Option<T>,
    ) -> Option<T> {
        self.git_dir.exists().then(|| read(&*self.gix.as_ref()?.lock().ok()?))?
    }

    /// With reftable gix sees no refs, and a ref update locks every ref.
    pub fn is_reftable(&self) -> bool {
        self.config.get("extensions.refstorage") == Some("reftable")
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// The directory that `.worktrees` hangs from: the main checkout, or for a bare repository
    /// the directory that stands for it.
    pub fn root(&self) -> PathBuf {
        if let Some(work_dir) = self.work_dir.as_ref().filter(|_| self.git_dir == self.common_dir) {
            return work_dir.clone();
        }
        let configured = self.config.get("core.worktree").map(|dir| self.common_dir.join(dir));
        match (configured.and_then(|dir| dir.canonicalize().ok()), self.common_dir.parent()) {
            (Some(dir), _) => dir,
            (None, Some(parent))
                if parent.join(".git").exists() && Self::is_hidden(&self.common_dir) =>
            {
                parent.to_owned()
            }
            _ => self.common_dir.clone(),
        }
    }

    fn is_hidden(path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    }

    /// Writes to the repository's own config. This process keeps its earlier snapshot.
    pub fn set_config(&self, key: &str, value: &str) -> Result<()> {
        self.git().args(["config", "--local", "--", key, value]).run()
    }

    /// Every value of a key that may be given several times, with `~` expanded.
    pub fn config_paths(&self, key: &str) -> Result<Vec<PathBuf>> {
        if self.config.get(key).is_none() {
            return Ok(Vec::new());
        }
        self.git().args(["config", "-z", "--type=path", "--get-all", key]).paths()
    }

    pub fn unset_config(&self, key: &str) -> Result<()> {
        const NOT_SET: i32 = 5;
        self.git()
            .args(["config", "--local", "--unset-all", "--", key])
            .accepting(&[0, NOT_SET])
            .map(drop)
    }

    /// The editor that git would start, as a shell command.
    pub fn editor() -> Result<String> {
        Git::inherited().args(["var", "GIT_EDITOR"]).text()
    }

    /// Whether `core.hooksPath` comes from outside this repository, and so serves others too.
    pub fn hooks_path_is_global(&self) -> Result<bool> {
        let setting = Git::inherited()
            .env("GIT_DIR", &self.git_dir)
            .args(["config", "--show-scope", "--get", "core.hooksPath"])
            .optional()?;
        Ok(setting.is_some_and(|line| line.starts_with("global") || line.starts_with("system")))
    }

    /// Refuses a git without `merge-tree --write-tree`.
    pub fn require_modern_git(&self) -> Result<()> {
        if self.version.get().is_none() {
            self.version.set(parse_version(&Git::inherited().arg("version").text()?)).ok();
        }
        match self.version.get() {
            Some(Some((major, minor))) if (*major, *minor) < OLDEST_GIT => bail!(
                Code::GitTooOld
                    .because(format!(
                        "git {major}.{minor} is too old: git-ralph needs {}.{} or later",
                        OLDEST_GIT.0, OLDEST_GIT.1
                    ))
                    .hint("upgrade git, then check with `git version`")
            ),
            _ => Ok(()),
        }
    }
}

/// One of git's own files as text. It is empty if the file is absent, but not if it is unreadable.
pub fn read_if_present(path: &Path) -> Result<String> {
    use std::io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
    match std::fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | IsADirectory) => {
            Ok(String::new())
        }
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

fn parse_version(banner: &str) -> Option<(u32, u32)> {
    let mut numbers = banner.strip_prefix("git version ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
