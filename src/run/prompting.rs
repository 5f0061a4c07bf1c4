//! Running a git command that may ask for a password, or never end.

use std::fs::File;
use std::io::{IsTerminal, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::command::started_by;
use super::interrupt::sleep;
use super::supervised::{Exit, Supervised};
use crate::error::Result;

/// The output of a copy of `template`, and whether it was ended at its time limit. It can reach the
/// terminal only if a person is there; otherwise a prompt fails at once.
pub fn prompting(
    template: &Command,
    timeout: Duration,
    lock: Option<&File>,
) -> Result<(Output, bool)> {
    let mut command = started_by(template, &[]);
    let mut stdout = Vec::new();
    let mut stderr = tempfile::tempfile()?;
    let exit = if std::io::stdin().is_terminal() && std::io::stderr().is_terminal() {
        let mut file = tempfile::tempfile()?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(stderr.try_clone()?);
        let exit = in_foreground(command, timeout)?;
        stdout = read_back(&mut file)?;
        exit
    } else {
        command.env("GIT_TERMINAL_PROMPT", "0").env("GCM_INTERACTIVE", "never");
        let errors = Some(stderr.try_clone()?.into());
        Supervised { stderr: errors, lock, ..Supervised::new(command, timeout) }.run(
            &mut |chunk| {
                stdout.extend(chunk);
                Ok(())
            },
        )?
    };
    let status = ExitStatus::from_raw(if let Exit::Code(code) = exit { code << 8 } else { 1 << 8 });
    Ok((Output { status, stdout, stderr: read_back(&mut stderr)? }, exit == Exit::Timeout))
}

fn read_back(file: &mut File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// In our own process group, since only that may read from the terminal.
fn in_foreground(mut command: Command, timeout: Duration) -> Result<Exit> {
    let mut child = command.spawn()?;
    let started = Instant::now();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Exit::Code(status.code().unwrap_or(1)));
        }
        let slept = sleep(Duration::from_millis(5));
        if slept.is_err() || started.elapsed() >= timeout {
            // TERM, so that git removes its locks and restores the terminal.
            kill_process(Pid::from_child(&child), Signal::TERM).ok();
            child.wait()?;
            return slept.map(|()| Exit::Timeout);
        }
    }
}
