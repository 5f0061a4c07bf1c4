//! A time limit for the user's hooks and signer, for work that nobody attends.

use std::cell::Cell;
use std::process::{Child, Output};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::interrupt::{TICK, check_interrupt};
use crate::error::Result;

/// Between TERM, on which git removes its locks, and KILL.
const GRACE: Duration = Duration::from_millis(500);

thread_local! {
    static LIMIT: Cell<Option<Duration>> = const { Cell::new(None) };
}

/// Runs `work` with this limit, on this thread only.
pub fn with_patience<T>(limit: Duration, work: impl FnOnce() -> T) -> T {
    let outer = LIMIT.replace(Some(limit));
    let result = work();
    LIMIT.set(outer);
    result
}

/// `None` where a person waits for the command, and can end it.
pub fn patience() -> Option<Duration> {
    LIMIT.get()
}

/// Waits for a child that leads a process group. `None` if the group had to be ended at the limit.
pub fn output_within(child: Child, limit: Duration) -> Result<Option<Output>> {
    let group = Pid::from_child(&child);
    let (sender, receiver) = channel();
    std::thread::Builder::new().spawn(move || sender.send(child.wait_with_output()))?;
    let started = Instant::now();
    while started.elapsed() < limit && check_interrupt().is_ok() {
        match receiver.recv_timeout(TICK) {
            Err(RecvTimeoutError::Timeout) => {}
            finished => return Ok(Some(finished??)),
        }
    }
    kill_process_group(group, Signal::TERM).ok();
    receiver.recv_timeout(GRACE).ok();
    kill_process_group(group, Signal::KILL).ok();
    check_interrupt()?;
    Ok(None)
}
