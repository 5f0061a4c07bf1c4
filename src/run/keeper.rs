//! Ending every process that a command started, also those that left its process group.
//!
//! The command's parent is a *keeper*: a second copy of this program. On Linux, a process that
//! loses its parent becomes a child of the keeper, so nothing gets away from it. The keeper tells us
//! the command's id and then its exit code over a socket, over which we have sent it the command's
//! input and its stream for errors. When we write to that socket because the run is over, or it
//! closes because we were killed, the keeper ends whatever is left.
//!
//! The socket is read and written as a file, since Codex's sandbox forbids `send` and `shutdown`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use process_wrap::std::{CommandWrap, ProcessSession};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait, waitpid};

use super::command::started_by;
use super::descendants;
use crate::error::{Context, Result};

/// The name under which the program is a keeper. `pkill git-ralph` does not match it.
const NAME: &str = "ralph-keeper";

/// Between TERM and KILL. It is short, since an interrupt must take effect within a second.
const GRACE: Duration = Duration::from_millis(300);

/// A process of another user, as under `sudo`, cannot be ended at all.
const GIVE_UP: Duration = Duration::from_secs(2);

/// The exit code of a command whose keeper was killed.
const KILLED: i32 = 128 + 9;

/// The keepers of one run. Dropping this ends all that their commands have left running.
#[derive(Default)]
pub struct Keepers(Mutex<Vec<(Child, File)>>);

/// A command that runs under a keeper.
pub struct Kept {
    pub id: Pid,
    reports: BufReader<File>,
    exit_code: Option<i32>,
}

impl Keepers {
    /// Starts the command in a session of its own. `lock` stays held until all that it starts is gone.
    pub fn spawn(
        &self,
        command: &Command,
        [stdin, stdout, stderr]: [OwnedFd; 3],
        lock: Option<&File>,
    ) -> Result<Kept> {
        let (ours, theirs) = UnixStream::pair()?;
        send(&ours, [stdin.as_fd(), stderr.as_fd()])?;
        drop((stdin, stderr));
        let ours = File::from(OwnedFd::from(ours));
        let lock = lock.map(File::try_clone).transpose()?;
        let keeper = started_by(command, &[own_program()?.as_os_str()])
            .arg0(NAME)
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(stdout)
            .stderr(lock.map_or_else(Stdio::null, Stdio::from))
            .spawn()?;
        let mut reports = BufReader::new(ours.try_clone()?);
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Most keepers end with their command, and a long list of criteria must not use up our files.
        all.retain_mut(|(keeper, _)| !matches!(keeper.try_wait(), Ok(Some(_))));
        all.push((keeper, ours));
        drop(all);

        let mut line = String::new();
        reports.read_line(&mut line)?;
        let Some(id) = line.trim().parse().ok().and_then(Pid::from_raw) else {
            return Err(std::io::Error::other(line).into());
        };
        ioctl_fionbio(reports.get_ref(), true)?;
        Ok(Kept { id, reports, exit_code: None })
    }

    /// Ends all that the commands so far have left running, and waits until it is gone.
    pub fn end_all(&self) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (_, socket) in all.iter_mut() {
            socket.write_all(b".").ok();
        }
        for (mut keeper, _) in all.drain(..) {
            keeper.wait().ok();
        }
    }
}

impl Drop for Keepers {
    fn drop(&mut self) {
        self.end_all();
    }
}

impl Kept {
    /// `None` while the command runs.
    pub fn exit_code(&mut self) -> Result<Option<i32>> {
        if self.exit_code.is_none() {
            let mut line = String::new();
            match self.reports.read_line(&mut line) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
                read => read?,
            };
            self.exit_code = Some(line.trim().parse().unwrap_or(KILLED));
        }
        Ok(self.exit_code)
    }

    pub fn wait(&mut self) -> Result<()> {
        ioctl_fionbio(self.reports.get_ref(), false)?;
        self.exit_code().map(drop)
    }
}

/// A path by which this process, or a keeper, can start this program.
pub fn own_program() -> Result<PathBuf> {
    // This link still leads to the running program after an upgrade has replaced its file.
    let running = PathBuf::from("/proc/self/exe");
    if running.exists() {
        return Ok(running);
    }
    std::env::current_exe().context("cannot find the git-ralph program")
}

/// Whether this process was started as a keeper.
pub fn is_keeper() -> bool {
    std::env::args_os().next().is_some_and(|name| name == NAME)
}

/// The whole life of a keeper. Its arguments are the command.
pub fn keep() -> Result<()> {
    let mut socket = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let command = match start(&std::env::args_os().skip(1).collect::<Vec<_>>(), &socket) {
        Ok(command) => command,
        Err(error) => return Ok(writeln!(socket, "{error:#}")?),
    };
    // If nobody listens any more, the processes must still be ended.
    socket.write_all(format!("{}\n", command.as_raw_nonzero()).as_bytes()).ok();
    let mut orders = socket.try_clone()?;
    let is_childless = Arc::new(AtomicBool::new(false));
    let has_reaped_all = Arc::clone(&is_childless);
    std::thread::spawn(move || {
        reap_children(command, &mut socket);
        has_reaped_all.store(true, Ordering::SeqCst);
        if descendants::ARE_ADOPTED {
            // Nothing is left to keep, so the keeper need not wait for the end of the run.
            #[expect(clippy::exit, reason = "nothing else can end the read of the other thread")]
            std::process::exit(0);
        }
    });
    orders.read_exact(&mut [0]).ok();
    if !is_childless.load(Ordering::SeqCst) {
        end_descendants(Some(command));
    } else if !descendants::ARE_ADOPTED {
        end_descendants(None);
    }
    Ok(())
}

fn send(socket: &UnixStream, streams: [BorrowedFd; 2]) -> Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&streams));
    sendmsg(socket, &[IoSlice::new(b".")], &mut attached, SendFlags::empty())?;
    Ok(())
}

fn receive(socket: &File) -> Result<[OwnedFd; 2]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::empty())?;
    let mut streams = Vec::new();
    for message in attached.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            for stream in received {
                // Unlike the original, a copy is closed when the command starts.
                streams.push(stream.try_clone()?);
            }
        }
    }
    streams.try_into().ok().context("the command's streams did not arrive")
}

fn start(words: &[OsString], socket: &File) -> Result<Pid> {
    let [stdin, stderr] = receive(socket)?;
    let (program, arguments) = words.split_first().context("there is no command")?;
    let output = std::io::stdout().as_fd().try_clone_to_owned()?;
    // The reader takes the end of the output for a sign that the command has ended.
    rustix::stdio::dup2_stdout(File::open("/dev/null")?)?;
    let mut command = Command::new(program);
    command.args(arguments).stdin(stdin).stdout(output).stderr(stderr);
    descendants::track(&mut command)?;
    let child = CommandWrap::from(command).wrap(ProcessSession).spawn()?;
    Pid::from_raw(child.id().try_into()?).context("a child has no process id")
}

/// Waits until no child is left, and reports the exit code of `command` on the way.
fn reap_children(command: Pid, socket: &mut File) {
    loop {
        // Where nothing is adopted, the only other child is the `ps` that looks for descendants.
        let ended = match descendants::ARE_ADOPTED {
            true => wait(WaitOptions::empty()),
            false => waitpid(Some(command), WaitOptions::empty()),
        };
        match ended {
            Ok(Some((child, status))) if child == command => {
                let by_signal = 128 + status.terminating_signal().unwrap_or(0);
                let code = status.exit_status().unwrap_or(by_signal);
                socket.write_all(format!("{code}\n").as_bytes()).ok();
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => return,
        }
    }
}

/// TERM comes first, so that a git or a database can remove its lock files.
/// `group` is the command's, if it may still have members.
fn end_descendants(group: Option<Pid>) {
    let started = Instant::now();
    let mut asked = HashSet::new();
    while started.elapsed() < GIVE_UP {
        let left = descendants::list(group);
        if left.is_empty() {
            return;
        }
        for process in left {
            if started.elapsed() > GRACE {
                kill_process(process, Signal::KILL).ok();
            } else if asked.insert(process) {
                kill_process(process, Signal::TERM).ok();
            }
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
