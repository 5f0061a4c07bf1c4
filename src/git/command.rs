//! Starting git with an environment that means what we think it means.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::error::{Code, Result};
use crate::model::Oid;
use crate::run;

/// What ties a process to one repository or to the git command in progress: all of
/// `git rev-parse --local-env-vars` but the config variables, and what git adds for hooks.
const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_EDITOR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REFLOG_ACTION",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "RALPH_SKIP",
];

/// The events that our own git calls can set off.
const HOOK_EVENTS: &[&str] = &[
    "commit-msg",
    "post-checkout",
    "post-commit",
    "post-index-change",
    "post-merge",
    "post-rewrite",
    "pre-auto-gc",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "prepare-commit-msg",
    "reference-transaction",
];

/// The names of the hooks that git config defines, which `core.hooksPath` does not turn off.
static CONFIGURED_HOOKS: OnceLock<Vec<String>> = OnceLock::new();

/// git 2.54 can turn these off only by name. Later versions can by event, which also covers the
/// config of submodules and other worktrees.
pub(super) fn turn_off_hooks(names: Vec<&str>) {
    // `-c` would end the key at an `=`.
    let names = names.into_iter().filter(|name| !name.contains('='));
    CONFIGURED_HOOKS.get_or_init(|| names.map(str::to_owned).collect());
}

fn remove_variables(command: &mut Command, names: &[&str], prefix: &str) {
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| names.contains(&name) || name.starts_with(prefix)) {
            command.env_remove(name);
        }
    }
}

/// Cuts a user's command loose from our repository, so that its own git calls cannot land there.
pub fn scrub(command: &mut Command) {
    remove_variables(command, REPOSITORY_VARIABLES, "GITHEAD_");
    remove_variables(command, &["GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT"], "GIT_AUTHOR_");
}

fn variable_of(lock: &Metadata) -> String {
    format!("GIT_RALPH_HOLDS_{}_{}", lock.dev(), lock.ino())
}

/// Whether we come from a hook of a git that was given this lock to hold.
pub fn is_in_hook_under(lock: &Path) -> bool {
    lock.metadata().is_ok_and(|lock| std::env::var_os(variable_of(&lock)).is_some())
}

/// One git invocation. Hooks are off unless asked for, since ours would call us again.
#[must_use]
pub struct Git {
    command: Command,
    input: Option<Vec<u8>>,
    outlives_us: bool,
    uninterruptible: bool,
    /// For a command that reaches a remote: its time limit, and a lock to hold until it has ended.
    remote: Option<(Duration, Option<File>)>,
    /// For a command that runs the user's signer, which may wait for a person.
    signer_limit: Option<Duration>,
}

impl Git {
    /// In the caller's own environment and directory.
    pub(super) fn inherited() -> Self {
        let mut command = Command::new("git");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env("GIT_OPTIONAL_LOCKS", "0");
        // These are meant for one particular git command, and would derail ours.
        command.env_remove("GIT_CONFIG").env_remove("GIT_INTERNAL_SUPER_PREFIX");
        Self {
            command,
            input: None,
            outlives_us: false,
            uninterruptible: false,
            remote: None,
            signer_limit: None,
        }
    }

    /// In a checkout as the user would run it there, hooks included.
    pub fn as_user(dir: &Path) -> Self {
        let mut git = Self::inherited();
        remove_variables(&mut git.command, REPOSITORY_VARIABLES, "GITHEAD_");
        git.command.current_dir(dir).env_remove("GIT_OPTIONAL_LOCKS");
        // A worktree that lost its `.git` file must not fall through to the checkout around it.
        match dir.parent() {
            Some(parent) => git.env("GIT_CEILING_DIRECTORIES", parent),
            None => git,
        }
    }

    /// On the checkout at `dir`.
    pub fn at(dir: &Path) -> Self {
        let git = Self::as_user(dir)
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .config("core.hooksPath=/dev/null");
        let names = CONFIGURED_HOOKS.get().into_iter().flatten().map(String::as_str);
        (HOOK_EVENTS.iter().copied().chain(names))
            .fold(git, |git, hook| git.config(&format!("hook.{hook}.enabled=false")))
    }

    pub(super) fn bare(git_dir: &Path) -> Self {
        Self::at(git_dir).env("GIT_DIR", git_dir)
    }

    pub(super) fn on(git_dir: &Path, work_dir: &Path) -> Self {
        Self::at(work_dir).env("GIT_DIR", git_dir).env("GIT_WORK_TREE", work_dir)
    }

    /// A `-c` setting; it must come before the subcommand.
    pub fn config(self, setting: &str) -> Self {
        self.args(["-c", setting])
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Has a diff list only its paths, for `paths` or `fields`. A rename is both of its names.
    pub fn names_only(self) -> Self {
        self.args(["-z", "--name-only", "--no-renames"])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    /// For a command with `-z --stdin`.
    pub(super) fn input_paths(self, paths: &[impl AsRef<Path>]) -> Self {
        let names = paths.iter().flat_map(|path| [path.as_ref().as_os_str().as_bytes(), b"\0"]);
        self.input(names.collect::<Vec<_>>().concat())
    }

    /// Lets git finish even if we are killed, and keeps `lock` held until it has, so that no
    /// later run meets a half-written index or ref.
    pub fn holding(mut self, lock: &File) -> Result<Self> {
        self.command.process_group(0).stdin(lock.try_clone()?);
        self.announce(lock);
        (self.outlives_us, self.uninterruptible) = (true, true);
        Ok(self)
    }

    /// Tells git's hooks that the lock is held until they end.
    fn announce(&mut self, lock: &File) {
        self.command.envs(lock.metadata().map(|lock| (variable_of(&lock), "1")));
    }

    /// For work that nobody attends. Otherwise git stays on the terminal, where a hook may ask.
    pub(super) fn holding_if(self, lock: Option<&File>) -> Result<Self> {
        match lock {
            Some(lock) => Ok(self.holding(lock)?.interruptible()),
            None => Ok(self),
        }
    }

    /// Lets an interrupt end git even though it is `holding` a lock.
    pub(super) fn interruptible(self) -> Self {
        Self { uninterruptible: false, ..self }
    }

    /// Keeps the user's signer from holding up work that nobody attends.
    pub(super) fn signing(mut self) -> Self {
        self.signer_limit = run::patience();
        if self.signer_limit.is_some() {
            self.command.process_group(0);
        }
        self
    }

    pub(super) fn reaching_remote(mut self, timeout: Duration, lock: Option<File>) -> Self {
        if let Some(lock) = &lock {
            self.announce(lock);
        }
        self.remote = Some((timeout, lock));
        self
    }

    fn output_within(&self, timeout: Duration, lock: Option<&File>) -> Result<Output> {
        let started = Instant::now();
        let (output, is_late) = run::prompting(&self.command, timeout, lock)?;
        tracing::debug!(time = ?started.elapsed(), code = output.status.code(), "git {}", self.words().join(" "));
        if is_late {
            let name = self.words().into_iter().next().unwrap_or_default();
            anyhow::bail!(
                Code::GitFailed
                    .because(format!("`git {name}` did not end within {}s", timeout.as_secs_f64()))
                    .detail(crate::text::plain(&output.stderr))
                    .hint("check the connection, or allow more time with `git config ralph.remoteTimeout 20m`")
            );
        }
        Ok(output)
    }

    /// Runs git; its exit status is the caller's business.
    pub fn output(&mut self) -> Result<Output> {
        if let Some((timeout, lock)) = &self.remote {
            return self.output_within(*timeout, lock.as_ref());
        }
        if let Some(input) = self.input.take() {
            let mut file = tempfile::tempfile()?;
            file.write_all(&input)?;
            file.rewind()?;
            self.command.stdin(file);
        }
        // A pipe would end git with SIGPIPE once we are gone.
        let mut transcript = self.outlives_us.then(tempfile::tempfile).transpose()?;
        if let Some(file) = &transcript {
            self.command.stdout(file.try_clone()?).stderr(file.try_clone()?);
        }
        if !self.uninterruptible {
            run::check_overdue()?;
        }
        let started = Instant::now();
        let child = self.command.spawn().map_err(|error| {
            Code::GitFailed
                .because(format!("cannot start git: {error}"))
                .hint("check that git is on PATH and that the working directory still exists")
        })?;
        let mut output = match self.signer_limit {
            Some(limit) => run::output_within(child, limit)?.ok_or_else(|| {
                Code::GitFailed
                    .because(format!("a commit was not signed within {}s", limit.as_secs_f64()))
                    .hint("unlock the signing key, so that it asks nothing, or raise --timeout")
            })?,
            None if self.uninterruptible => {
                child.wait_with_output().inspect(|_| run::allow_clean_up())?
            }
            None => run::output_of(child)?,
        };
        tracing::debug!(time = ?started.elapsed(), code = output.status.code(), "git {}", self.words().join(" "));
        if let Some(file) = &mut transcript {
            file.rewind()?;
            file.read_to_end(&mut output.stderr)?;
        }
        if output.status.code().is_none() {
            run::check_interrupt()?;
        }
        Ok(output)
    }

    /// Runs git, and fails unless it exits with one of `codes`.
    pub fn accepting(mut self, codes: &[i32]) -> Result<Output> {
        let output = self.output()?;
        if output.status.code().is_some_and(|code| codes.contains(&code)) {
            return Ok(output);
        }
        Err(self.failure(&output))
    }

    /// The subcommand and what follows it.
    fn words(&self) -> Vec<String> {
        let args: Vec<&OsStr> = self.command.get_args().collect();
        let settings = args.chunks(2).take_while(|pair| pair[0] == "-c").count();
        args[settings * 2..].iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }

    pub(super) fn failure(&self, output: &Output) -> anyhow::Error {
        let name = self.words().into_iter().next();
        let mut complaint = crate::text::plain(&output.stderr);
        if output.status.code().is_none() {
            complaint += &format!("git was ended by {}", output.status);
        }
        Code::GitFailed
            .because(format!("`git {}` failed", name.unwrap_or_default()))
            .detail(complaint)
            .hint("fix what git reports, then run the command again")
            .into()
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.accepting(&[0])?.stdout)
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end_matches('\n').to_owned())
    }

    pub fn path(self) -> Result<PathBuf> {
        let bytes = self.bytes()?;
        Ok(OsStr::from_bytes(bytes.strip_suffix(b"\n").unwrap_or(&bytes)).into())
    }

    /// The answer of a command that exits 0 for yes and 1 for no.
    pub fn test(self) -> Result<bool> {
        Ok(self.accepting(&[0, 1])?.status.success())
    }

    /// The first line of a command that exits 1 when it has no answer.
    pub fn optional(self) -> Result<Option<String>> {
        let output = self.accepting(&[0, 1])?;
        Ok(String::from_utf8_lossy(&output.stdout).lines().next().map(str::to_owned))
    }

    pub fn oid(self) -> Result<Oid> {
        let text = self.text()?;
        Ok(Oid::parse(&text).ok_or_else(|| {
            Code::GitFailed.because(format!("git printed `{text}` for an object id"))
        })?)
    }

    /// The NUL-separated paths of a `-z` command, byte for byte.
    pub fn paths(self) -> Result<Vec<PathBuf>> {
        let bytes = self.bytes()?;
        let fields = bytes.split(|byte| *byte == 0).filter(|field| !field.is_empty());
        Ok(fields.map(|field| OsStr::from_bytes(field).into()).collect())
    }

    /// The NUL-separated fields of a `-z` command, as text.
    pub fn fields(self) -> Result<Vec<String>> {
        Ok(self.paths()?.iter().map(|field| field.to_string_lossy().into_owned()).collect())
    }
}
