//! Ctrl-C and its kin: noticed at once, acted on at the next safe point.
//!
//! Work that reaches no safe point in time is cut short. Whatever starts after the interrupt has been
//! acted on is clean-up, and runs to its end.

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::process::{Child, Output};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use anyhow::bail;
use rustix::process::{Pid, Signal, getppid, kill_process, test_kill_process};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::{Code, Result};

/// How often we look at the interrupt flag, the clock and a silent child.
pub(super) const TICK: Duration = Duration::from_millis(20);

/// How long work may go on after a signal, to reach a safe point.
const PATIENCE: Duration = Duration::from_millis(200);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static ACTED_ON: AtomicBool = AtomicBool::new(false);
static PARENT: OnceLock<Option<Pid>> = OnceLock::new();

thread_local! {
    static STOP_FILE: RefCell<Option<PathBuf>> = const { RefCell::new(None) };
    static IS_SHIELDED: Cell<bool> = const { Cell::new(false) };
}

pub fn catch_signals() -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    Ok(())
}

/// Treats the death of our parent as an interrupt: git passes no signal on to its hooks.
pub fn end_with_parent() {
    PARENT.get_or_init(getppid);
}

/// Interrupts `work`, on this thread only, once `file` exists. A signal would also end the other
/// jobs of this process.
pub fn stoppable_by<T>(file: &Path, work: impl FnOnce() -> T) -> T {
    let outer = STOP_FILE.replace(Some(file.to_owned()));
    let result = work();
    STOP_FILE.set(outer);
    result
}

/// Wraps `work` for another thread, so that what would stop this one stops it too.
pub(super) fn inheriting<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let file = STOP_FILE.with_borrow(Clone::clone);
    move || {
        STOP_FILE.set(file);
        work()
    }
}

/// Runs `work` to its end even after an interrupt. It must have a time limit of its own.
pub fn despite_interrupt<T>(work: impl FnOnce() -> T) -> T {
    let outer = IS_SHIELDED.replace(true);
    let result = work();
    IS_SHIELDED.set(outer);
    result
}

pub fn check_interrupt() -> Result<()> {
    if IS_SHIELDED.get() {
        return Ok(());
    }
    if INTERRUPTED.load(Ordering::Relaxed)
        || PARENT.get().is_some_and(|parent| *parent != getppid())
        || STOP_FILE.with_borrow(|file| file.as_deref().is_some_and(Path::exists))
    {
        allow_clean_up();
        bail!(Code::Interrupted.because("interrupted"));
    }
    Ok(())
}

/// If a signal has come, lets the work that follows run to its end or its next safe point.
pub fn allow_clean_up() {
    ACTED_ON.store(INTERRUPTED.load(Ordering::Relaxed), Ordering::Relaxed);
}

fn is_overdue() -> bool {
    static NOTICED: OnceLock<Instant> = OnceLock::new();
    INTERRUPTED.load(Ordering::Relaxed) && NOTICED.get_or_init(Instant::now).elapsed() > PATIENCE
}

/// Like `check_interrupt`, for long work that may also be part of a clean-up.
pub fn check_overdue() -> Result<()> {
    if is_overdue() && !ACTED_ON.load(Ordering::Relaxed) { check_interrupt() } else { Ok(()) }
}

/// Waits for a child and its output, and ends it if it holds up an interrupt. Ctrl-C reaches a child
/// by itself, but a TERM that is sent to us does not.
pub fn output_of(child: Child) -> Result<Output> {
    if ACTED_ON.load(Ordering::Relaxed) {
        return Ok(child.wait_with_output()?);
    }
    let (pid, (sender, receiver)) = (Pid::from_child(&child), channel());
    std::thread::Builder::new().spawn(move || sender.send(child.wait_with_output()))?;
    loop {
        match receiver.recv_timeout(TICK) {
            Err(RecvTimeoutError::Timeout) if is_overdue() => {
                kill_process(pid, Signal::TERM).ok();
                // Its own children may keep its output open.
                receiver.recv_timeout(PATIENCE).ok();
                check_interrupt()?;
            }
            Err(RecvTimeoutError::Timeout) => {}
            finished => return Ok(finished??),
        }
    }
}

/// Sleeps, unless interrupted.
pub fn sleep(duration: Duration) -> Result<()> {
    let started = Instant::now();
    while let Some(left) = duration.checked_sub(started.elapsed()) {
        check_interrupt()?;
        std::thread::sleep(left.min(TICK));
    }
    Ok(())
}

pub fn is_alive(pid: u32) -> bool {
    i32::try_from(pid)
        .ok()
        .and_then(Pid::from_raw)
        .is_some_and(|pid| test_kill_process(pid).is_ok())
}
