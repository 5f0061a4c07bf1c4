//! Starting an agent: a preset, or any shell command.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

use super::permissions::Permissions;
use super::presets::{preset, program_in};
use super::reader::Reader;
use super::reply::Output;
use super::transcript::Activity;
use crate::error::Result;
use crate::git;
use crate::run::{Capture, Supervised};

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
    pub agent: &'a str,
    pub runner: Option<&'a str>,
    pub permissions: Permissions<'a>,
    pub bead: &'a str,
    pub dir: &'a Path,
    /// The main checkout.
    pub checkout: PathBuf,
    pub iteration: u32,
    /// A file that already holds the prompt.
    pub prompt_file: PathBuf,
    /// Where stdout is saved. Stderr goes to the same path with the extension `err`.
    pub log: PathBuf,
    pub timeout: Duration,
    pub lock: &'a File,
}

impl Call<'_> {
    fn command(&self) -> Command {
        let preset = preset(self.agent);
        let mut command =
            preset.map_or_else(|| shell(self.agent), |preset| Command::new(preset.name()));
        command.args(preset.iter().flat_map(|preset| preset.arguments(&self.permissions)));
        if let Some(runner) = self.runner {
            let inner = std::mem::replace(&mut command, Command::new("sh"));
            command.args(["-c", &format!("{runner} \"$@\""), "ralph.agentRunner"]);
            command.arg(inner.get_program()).args(inner.get_args());
        }
        let variables = preset.iter().flat_map(|preset| {
            [preset.variables(), preset.inherited_from(&self.checkout)].concat()
        });
        command.envs(variables.filter(|(name, _)| std::env::var_os(name).is_none()));
        git::scrub(&mut command);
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
        command
    }

    /// Whether a result is the end of the whole command. A script may have more to do after it.
    fn is_one_program(&self) -> bool {
        program_in(self.agent).is_some() && !self.agent.trim().contains([';', '&', '|', '\n'])
    }

    /// Passes on what the agent says and does as it happens.
    pub fn run(&self, on_activity: &dyn Fn(Vec<Activity>)) -> Result<Output> {
        let (stderr, chunks) = piped()?;
        let mut out_log = Capture::create(&self.log)?;
        let mut err_log = Capture::create(&self.log.with_extension("err"))?;
        let reader = RefCell::new(Reader::new(self.agent));
        let last_output = Cell::new(Instant::now());
        let read = |stream: fn(&mut Reader, &[u8]), chunk: &[u8]| {
            let reader = &mut *reader.borrow_mut();
            stream(reader, chunk);
            on_activity(std::mem::take(&mut reader.transcript.activity));
        };
        let mut read_stderr = |chunk: Vec<u8>| {
            read(Reader::stderr, &chunk);
            err_log.write(&chunk).ok();
        };
        let is_one_program = self.is_one_program();
        let mut is_done = || {
            chunks.try_iter().take(BACKLOG).for_each(&mut read_stderr);
            if !reader.borrow().transcript.finished {
                last_output.set(Instant::now());
            }
            is_one_program && last_output.get().elapsed() >= LINGER
        };
        let exit = Supervised {
            stdin: File::open(&self.prompt_file)?.into(),
            stderr: Some(stderr),
            lock: Some(self.lock),
            ..Supervised::new(self.command(), self.timeout)
        }
        .run_until(&mut is_done, &mut |chunk| {
            last_output.set(Instant::now());
            read(Reader::stdout, chunk);
            out_log.write(chunk)
        });
        // A process that left the group may keep the pipe open for ever.
        let deadline = Instant::now() + Duration::from_secs(1);
        let next = || chunks.recv_timeout(deadline.checked_duration_since(Instant::now())?).ok();
        std::iter::from_fn(next).for_each(&mut read_stderr);
        chunks.try_iter().take(BACKLOG).for_each(&mut read_stderr);
        out_log.finish()?;
        err_log.finish()?;
        let mut output = reader.into_inner().finish(exit?);
        on_activity(std::mem::take(&mut output.transcript.activity));
        Ok(output)
    }
}

/// A pipe for a child, and what it writes there.
fn piped() -> Result<(Stdio, mpsc::Receiver<Vec<u8>>)> {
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
