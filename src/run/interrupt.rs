//! Ctrl-C and its kin: noticed at once, acted on at the next safe point.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use anyhow::bail;
use rustix::process::{Pid, getppid, test_kill_process};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::{Code, Result};

/// How often we look at the interrupt flag, the clock and a silent child.
pub(super) const TICK: Duration = Duration::from_millis(20);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static PARENT: OnceLock<Option<Pid>> = OnceLock::new();

thread_local! {
    static STOP_FILE: RefCell<Option<PathBuf>> = const { RefCell::new(None) };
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

pub fn check_interrupt() -> Result<()> {
    if INTERRUPTED.load(Ordering::Relaxed)
        || PARENT.get().is_some_and(|parent| *parent != getppid())
        || STOP_FILE.with_borrow(|file| file.as_deref().is_some_and(Path::exists))
    {
        bail!(Code::Interrupted.because("interrupted"));
    }
    Ok(())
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
