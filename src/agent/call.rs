//! Starting an agent: a preset, or any shell command.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use super::presets::{FILE, PROMPT, preset};
use super::reply::Output;
use crate::error::Result;
use crate::run::{Capture, Supervised};
use crate::{git, text};

/// Linux takes no argument longer than 128 KiB.
const LONGEST_ARGUMENT: usize = 100 * 1024;
/// The reply is read from this much of the end of stdout.
const KEPT_STDOUT: usize = 4 * 1024 * 1024;
const KEPT_STDERR: u64 = 4 * 1024;

/// Without `-e`: an agent's command is not a check, and one failing part need not end it.
pub fn shell(script: &str) -> Command {
    static HAS_BASH: LazyLock<bool> = LazyLock::new(|| which::which("bash").is_ok());
    let mut command = Command::new(if *HAS_BASH { "bash" } else { "sh" });
    command.args(["-c", "--", script]);
    command
}

pub struct Call<'a> {
    pub agent: &'a str,
    pub bead: &'a str,
    pub dir: &'a Path,
    pub iteration: u32,
    pub prompt: &'a str,
    /// A file that already holds the prompt.
    pub prompt_file: PathBuf,
    /// Where stdout is saved. Stderr goes to the same path with the extension `err`.
    pub log: PathBuf,
    pub timeout: Duration,
    pub lock: &'a File,
}

impl Call<'_> {
    /// The command, and whether the prompt goes on stdin: agents that take it as an argument
    /// would read it twice.
    fn command(&self) -> (Command, bool) {
        let Some(words) = preset(self.agent) else { return (shell(self.agent), true) };
        let fits = self.prompt.len() <= LONGEST_ARGUMENT;
        let mut command = Command::new(words[0]);
        for word in &words[1..] {
            match *word {
                FILE => command.arg(&self.prompt_file),
                // With a dash in front it would be read as an option.
                PROMPT if fits && self.prompt.starts_with('-') => {
                    command.arg(format!("\n{}", self.prompt))
                }
                PROMPT if fits => command.arg(self.prompt),
                PROMPT => command.arg(format!(
                    "Follow the instructions on standard input. They are also in the file {}",
                    self.prompt_file.display()
                )),
                word => command.arg(word),
            };
        }
        (command, !(words.contains(&FILE) || fits && words.contains(&PROMPT)))
    }

    pub fn run(&self, on_stdout: impl Fn(&[u8])) -> Result<Output> {
        let (mut command, on_stdin) = self.command();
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
        let stdin = if on_stdin { File::open(&self.prompt_file)?.into() } else { Stdio::null() };
        let stderr_log = self.log.with_extension("err");
        let (stderr, drained) = drain_into(&stderr_log)?;
        let (mut capture, mut stdout) = (Capture::create(&self.log)?, Vec::new());
        let exit = Supervised {
            stdin,
            stderr: Some(stderr),
            lock: Some(self.lock),
            ..Supervised::new(command, self.timeout)
        }
        .run(&mut |chunk| {
            on_stdout(chunk);
            stdout.extend_from_slice(chunk);
            if stdout.len() > 2 * KEPT_STDOUT {
                stdout.drain(..stdout.len() - KEPT_STDOUT);
            }
            capture.write(chunk)
        });
        capture.finish()?;
        let exit = exit?;
        // A process that left the group may keep the pipe open for ever.
        drained.recv_timeout(Duration::from_secs(1)).ok();
        Ok(Output { exit, stdout: text::plain(&stdout), stderr: end_of(&stderr_log)? })
    }
}

/// A pipe into a log of bounded size, and a channel that closes when the log is complete.
fn drain_into(log: &Path) -> Result<(Stdio, mpsc::Receiver<()>)> {
    let (mut reader, writer) = std::io::pipe()?;
    let mut capture = Capture::create(log)?;
    let (done, drained) = mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 16 * 1024];
        while let Ok(length @ 1..) = reader.read(&mut buffer) {
            capture.write(&buffer[..length]).ok();
        }
        capture.finish().ok();
        drop(done);
    });
    Ok((writer.into(), drained))
}

fn end_of(log: &Path) -> Result<String> {
    let (mut file, mut end) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(KEPT_STDERR)))?;
    file.take(KEPT_STDERR).read_to_end(&mut end)?;
    Ok(text::plain(&end))
}
