//! Starting an agent: a preset, or any shell command.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

use super::adapter::{Adapter, Confined};
use super::confine::{self, Denials, Grants};
use super::permissions::Permissions;
use super::presets::{PRESETS, one_program, preset};
use super::reader::Reader;
use super::reply::Output;
use super::role::{self, Role};
use super::transcript::Activity;
use crate::error::Result;
use crate::git;
use crate::run::{Capture, Keepers, Supervised};
use crate::store::write_atomically;

/// How long an agent may stay silent after its final result before it is ended.
const LINGER: Duration = Duration::from_secs(10);
/// How many chunks of stderr may wait to be read.
const BACKLOG: usize = 256;

/// Without `-e`: an agent's command is not a check, and one failing part need not end it.
fn shell(script: &str) -> Command {
    static HAS_BASH: LazyLock<bool> = LazyLock::new(|| which::which("bash").is_ok());
    let mut command = Command::new(if *HAS_BASH { "bash" } else { "sh" });
    command.args(["-c", "--", script]);
    command
}

/// The prefix for the agent's command, from `ralph.agentRunner`.
pub fn runner(repo: &git::Repo) -> Option<&str> {
    repo.config.get("ralph.agentrunner").map(str::trim).filter(|runner| !runner.is_empty())
}

pub struct Call<'a> {
    pub repo: &'a git::Repo,
    pub agent: &'a str,
    pub model: Option<&'a str>,
    pub role: Role,
    pub permissions: Permissions<'a>,
    pub bead: &'a str,
    pub dir: &'a Path,
    pub iteration: u32,
    /// A file that already holds the prompt.
    pub prompt_file: PathBuf,
    /// A place for a script, where the agent cannot write.
    pub script_file: PathBuf,
    /// Where stdout is saved. Stderr goes to the same path with the extension `err`.
    pub log: PathBuf,
    pub timeout: Duration,
    pub lock: &'a File,
}

/// Where this agent may write, besides its worktree and its private git. A script may start any program.
pub fn places_of(repo: &git::Repo, agent: &str) -> Result<Vec<PathBuf>> {
    confine::shared_places(repo, &programs_of(agent), confine::is_on(repo, runner(repo)))
}

/// The programs that an agent's command may start. A script may start any.
fn programs_of(agent: &str) -> Vec<&'static dyn Adapter> {
    one_program(agent).map_or(PRESETS.to_vec(), |program| vec![program])
}

/// Whether it is up to us to confine this agent.
pub fn needs_confinement(repo: &git::Repo, agent: &str) -> bool {
    confine::is_on(repo, runner(repo))
        && one_program(agent).is_none_or(|program| program.confined() != Confined::ByItself)
}

/// Whether a command, or a script that it names, speaks of Claude Code.
fn may_start_claude(agent: &str, dir: &Path) -> bool {
    const LONGEST_SCRIPT: u64 = 64 * 1024;
    let speaks_of_it = |word: String| {
        let path = which::which(&word).unwrap_or_else(|_| dir.join(&word));
        let is_small =
            path.metadata().is_ok_and(|file| file.is_file() && file.len() < LONGEST_SCRIPT);
        is_small && std::fs::read_to_string(path).is_ok_and(|script| script.contains("claude"))
    };
    agent.contains("claude") || shlex::Shlex::new(agent).any(speaks_of_it)
}

impl Call<'_> {
    fn command(&self) -> Result<Command> {
        let preset = preset(self.agent);
        let mut command =
            preset.map_or_else(|| shell(self.agent), |preset| Command::new(preset.name()));
        command.args(preset.iter().flat_map(|preset| preset.arguments(&self.permissions)));
        if let Some(preset) = preset
            && let Some(model) = self.model
        {
            command.args(preset.model_arguments(model));
        }
        if let Some(runner) = runner(self.repo) {
            let inner = std::mem::replace(&mut command, Command::new("sh"));
            command.args(["-c", &format!("{runner} \"$@\""), "ralph.agentRunner"]);
            command.arg(inner.get_program()).args(inner.get_args());
        }
        let root = self.repo.root();
        let inherited = programs_of(self.agent).into_iter().flat_map(|it| it.inherited_from(&root));
        let variables = preset.iter().flat_map(|it| it.variables()).chain(inherited).copied();
        command.envs(variables.filter(|(name, _)| std::env::var_os(name).is_none()));
        command.envs(self.model.map(|model| ("RALPH_MODEL", model)));
        git::scrub(&mut command);
        for name in crate::run::variables::FORGE_TOKENS {
            command.env_remove(name);
        }
        if let Some(login) = one_program(self.agent).and_then(Adapter::forge_login) {
            let names = std::iter::once(&login.variable).chain(login.sources);
            if let Some(token) = names.filter_map(std::env::var_os).find(|token| !token.is_empty())
            {
                command.env(login.variable, token);
            }
        }
        role::mark(&mut command, self.repo, self.role);
        command
            .current_dir(self.dir)
            .env("PWD", self.dir)
            .env("RALPH_BEAD", self.bead)
            .env("RALPH_ITERATION", self.iteration.to_string())
            .env("RALPH_PROMPT_FILE", &self.prompt_file)
            // Claude Code sets this for its children, and refuses to start if it is set.
            .env_remove("CLAUDECODE");
        // Should the worktree lose its `.git`, git must not find the user's checkout above it.
        command.envs(self.dir.parent().map(|parent| ("GIT_CEILING_DIRECTORIES", parent)));
        if needs_confinement(self.repo, self.agent) { self.confine(command) } else { Ok(command) }
    }

    fn writable(&self) -> Vec<PathBuf> {
        let mut paths = self.permissions.writable.clone();
        paths.push(self.dir.canonicalize().unwrap_or_else(|_| self.dir.to_owned()));
        paths
    }

    fn confine(&self, mut command: Command) -> Result<Command> {
        let mut grants = Grants { writable: self.writable(), ..Grants::default() };
        if let Some(Confined::Commands(variable)) = one_program(self.agent).map(Adapter::confined) {
            // Each command is confined by itself, and must be able to end the server of an earlier one.
            grants.signals = true;
            let users = std::env::var(variable).ok().filter(|prefix| !prefix.is_empty());
            write_atomically(
                &self.script_file,
                grants.script(users.as_deref())?.as_bytes(),
                0o777,
            )?;
            command.env(variable, &self.script_file);
            return Ok(command);
        }
        // To renew its login, Claude Code takes a lock: a folder directly in the home folder.
        if one_program(self.agent).is_none() && may_start_claude(self.agent, self.dir) {
            grants.folders = std::env::home_dir();
        }
        grants.around(&command)
    }

    /// Reads and removes the program's `report_file`.
    fn take_report(&self) -> Option<serde_json::Value> {
        const LONGEST: u64 = 1024 * 1024;
        let path = self.dir.join(one_program(self.agent)?.report_file()?);
        // The agent may have put anything there, such as a pipe that would never end.
        let file = path.symlink_metadata().ok()?;
        if !file.is_file() || file.len() > LONGEST {
            return None;
        }
        let report = std::fs::read(&path).ok()?;
        std::fs::remove_file(&path).ok();
        serde_json::from_slice(&report).ok()
    }

    /// Passes on what the agent says and does as it happens.
    pub fn run(&self, on_activity: &dyn Fn(Vec<Activity>)) -> Result<Output> {
        let (stderr, chunks) = piped()?;
        let mut out_log = Capture::create(&self.log)?;
        let mut err_log = Capture::create(&self.log.with_extension("err"))?;
        let reader = RefCell::new(Reader::new(self.agent));
        let writable = self.writable();
        let denials = RefCell::new(Denials::new(self.dir, &writable));
        let last_output = Cell::new(Instant::now());
        let read = |stream: fn(&mut Reader, &[u8]), chunk: &[u8]| {
            let reader = &mut *reader.borrow_mut();
            stream(reader, chunk);
            let activity = std::mem::take(&mut reader.transcript.activity);
            for line in activity.iter().flat_map(|one| one.text.lines()) {
                denials.borrow_mut().read(line);
            }
            on_activity(activity);
        };
        let mut read_stderr = |chunk: Vec<u8>| {
            read(Reader::stderr, &chunk);
            err_log.write(&chunk).ok();
        };
        let is_one_program = one_program(self.agent).is_some();
        let keepers = Keepers::default();
        let mut is_done = || {
            chunks.try_iter().take(BACKLOG).for_each(&mut read_stderr);
            if !reader.borrow().transcript.finished {
                last_output.set(Instant::now());
            }
            is_one_program && last_output.get().elapsed() >= LINGER
        };
        let exit = Supervised {
            stdin: Some(File::open(&self.prompt_file)?.into()),
            stderr: Some(stderr),
            lock: Some(self.lock),
            keepers: Some(&keepers),
            ..Supervised::new(self.command()?, self.timeout)
        }
        .run_until(&mut is_done, &mut |chunk| {
            last_output.set(Instant::now());
            read(Reader::stdout, chunk);
            out_log.write(chunk)
        });
        drop(keepers);
        // A process that cannot be ended, as under `sudo`, may keep the pipe open for ever.
        let deadline = Instant::now() + Duration::from_secs(1);
        let next = || chunks.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok();
        std::iter::from_fn(next).for_each(&mut read_stderr);
        chunks.try_iter().take(BACKLOG).for_each(&mut read_stderr);
        if let Some(report) = self.take_report() {
            // The first newline ends any line that the agent left unfinished.
            let line = format!("\n{report}\n");
            read(Reader::stdout, line.as_bytes());
            out_log.write(line.as_bytes())?;
        }
        out_log.finish()?;
        err_log.finish()?;
        let mut output = reader.into_inner().finish(exit?);
        on_activity(std::mem::take(&mut output.transcript.activity));
        if confine::is_on(self.repo, runner(self.repo)) {
            output.unwritable = denials.into_inner().found;
        }
        Ok(output)
    }
}

/// A pipe for a child, and what it writes there.
fn piped() -> Result<(OwnedFd, mpsc::Receiver<Vec<u8>>)> {
    let (mut reader, writer) = std::io::pipe()?;
    let (sender, chunks) = mpsc::sync_channel(BACKLOG);
    std::thread::spawn(move || {
        let mut buffer = vec![0; 16 * 1024];
        while let Ok(length @ 1..) = reader.read(&mut buffer) {
            if sender.send(buffer[..length].to_vec()).is_err() {
                break;
            }
        }
    });
    Ok((writer.into(), chunks))
}
