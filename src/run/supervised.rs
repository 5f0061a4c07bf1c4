//! Running a command to its end or its time limit, with everything that it starts.

use std::fs::File;
use std::io::{PipeReader, Read};
use std::os::fd::OwnedFd;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::group::Group;
use super::interrupt::{TICK, check_interrupt};
use super::keeper::Keepers;
use crate::error::{Context, Result};

/// How long a process that left the group may keep the pipe open before we stop listening.
const LEAKED_PIPE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Death by a signal is 128 plus its number, as in a shell.
    Code(i32),
    Timeout,
}

/// A command to run to its end, and everything that it starts with it.
pub struct Supervised<'a> {
    pub command: Command,
    pub timeout: Duration,
    pub stdin: Option<OwnedFd>,
    /// `None` mixes it into the output, in order.
    pub stderr: Option<OwnedFd>,
    /// Stays locked until the processes are gone, even if we are killed.
    pub lock: Option<&'a File>,
    /// With these, the processes that leave the command's group are ended too, once the keepers are
    /// dropped.
    pub keepers: Option<&'a Keepers>,
}

impl Supervised<'_> {
    pub fn new(command: Command, timeout: Duration) -> Self {
        Self { command, timeout, stdin: None, stderr: None, lock: None, keepers: None }
    }

    /// Streams the output to `sink`. However this returns, the process group is gone.
    pub fn run(self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<Exit> {
        self.run_until(&mut || false, sink)
    }

    /// Like `run`, but it also times out once `is_done`, which is asked at every tick.
    pub fn run_until(
        mut self,
        is_done: &mut dyn FnMut() -> bool,
        sink: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<Exit> {
        check_interrupt()?;
        let (reader, writer) = std::io::pipe()?;
        let stdin = match self.stdin {
            Some(stdin) => stdin,
            None => File::open("/dev/null")?.into(),
        };
        let stderr = match self.stderr {
            Some(stderr) => stderr,
            None => writer.try_clone()?.into(),
        };
        let group = if let Some(keepers) = self.keepers {
            keepers.spawn(&self.command, [stdin, writer.into(), stderr], self.lock).map(Group::from)
        } else {
            self.command.stdin(stdin).stdout(writer).stderr(stderr);
            Group::spawn(self.command, self.lock)
        };
        let mut group = group.context("cannot start a shell")?;
        let mut output =
            Pipe { reader: Some(reader), buffer: vec![0; 64 * 1024], nap: Duration::ZERO };
        let started = Instant::now();
        let exit = loop {
            output.pump(sink)?;
            if let Some(code) = group.exit_code()? {
                break Exit::Code(code);
            }
            if is_done() || started.elapsed() >= self.timeout || check_interrupt().is_err() {
                break Exit::Timeout;
            }
        };
        group.end(|| output.pump(sink))?;
        let ended = Instant::now();
        while output.reader.is_some() && ended.elapsed() < LEAKED_PIPE {
            output.pump(sink)?;
        }
        check_interrupt()?;
        Ok(exit)
    }
}

struct Pipe {
    reader: Option<PipeReader>,
    buffer: Vec<u8>,
    nap: Duration,
}

impl Pipe {
    /// Waits up to a tick for output, and passes it on.
    fn pump(&mut self, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let Some(reader) = &mut self.reader else {
            // A closed pipe mostly means that the exit is microseconds away.
            self.nap = (self.nap * 2).clamp(Duration::from_micros(100), TICK);
            std::thread::sleep(self.nap);
            return Ok(());
        };
        let ready =
            poll(&mut [PollFd::new(reader, PollFlags::IN)], Some(&Timespec::try_from(TICK)?));
        if ready.is_ok_and(|count| count > 0) {
            match reader.read(&mut self.buffer)? {
                0 => self.reader = None,
                length => sink(&self.buffer[..length])?,
            }
        }
        Ok(())
    }
}
