//! A child in a session of its own, which cannot outlive us.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use process_wrap::std::{ChildWrapper, CommandWrap, ProcessSession};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use super::interrupt::check_interrupt;
use super::keeper::Kept;
use crate::error::{Context, Result};

/// Between TERM and KILL.
const GRACE: Duration = Duration::from_secs(1);

/// The same after an interrupt, which must take effect within a second.
const SHORT_GRACE: Duration = Duration::from_millis(600);

/// Learns the group, then waits on a pipe that closes only if we die without cleaning up. TERM comes
/// first, so that a git in the group can remove its lock files.
const WATCHDOG: &str = r#"read -r group || exit; read -r _; kill -s TERM -- "-$group"
for _ in 1 2 3 4 5 6 7 8 9 10; do kill -s 0 -- "-$group" || exit; sleep 0.02; done
kill -s KILL -- "-$group""#;

pub struct Group {
    leader: Leader,
    id: Pid,
    gone: bool,
}

enum Leader {
    /// Our own child. The watchdog ends its group if we are killed.
    Watched { child: Box<dyn ChildWrapper>, watchdog: Child },
    /// A keeper's child. The keeper also ends what has left the group.
    Kept(Kept),
}

impl From<Kept> for Group {
    fn from(kept: Kept) -> Self {
        Self { id: kept.id, leader: Leader::Kept(kept), gone: false }
    }
}

impl Group {
    pub fn spawn(command: Command, lock: Option<&File>) -> Result<Self> {
        let mut watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(lock.map(File::try_clone).transpose()?.map_or_else(Stdio::null, Stdio::from))
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let child = CommandWrap::from(command).wrap(ProcessSession).spawn().inspect_err(|_| {
            watchdog.wait().ok();
        })?;
        let id = Pid::from_raw(child.id().try_into()?).context("a child has no process id")?;
        let message = format!("{}\n", id.as_raw_nonzero());
        let told = watchdog.stdin.as_mut().map(|pipe| pipe.write_all(message.as_bytes()));
        let group = Self { leader: Leader::Watched { child, watchdog }, id, gone: false };
        told.transpose()?;
        Ok(group)
    }

    /// `None` while the leader runs. Death by a signal is 128 plus its number, as in a shell.
    pub fn exit_code(&mut self) -> Result<Option<i32>> {
        match &mut self.leader {
            Leader::Kept(kept) => kept.exit_code(),
            Leader::Watched { child, .. } => {
                // The wrapper's own `try_wait` waits for the whole group.
                let Some(status) = child.inner_mut().try_wait()? else { return Ok(None) };
                Ok(Some(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))))
            }
        }
    }

    /// Asks whatever is left to end, and calls `wait` until it has or the grace is over.
    pub fn end(mut self, mut wait: impl FnMut() -> Result<()>) -> Result<()> {
        self.gone = kill_process_group(self.id, Signal::TERM).is_err();
        let asked = Instant::now();
        let grace = || if check_interrupt().is_ok() { GRACE } else { SHORT_GRACE };
        while !self.gone && asked.elapsed() < grace() {
            wait()?;
            self.exit_code()?;
            self.gone = test_kill_process_group(self.id).is_err();
        }
        Ok(())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if !self.gone {
            kill_process_group(self.id, Signal::KILL).ok();
        }
        match &mut self.leader {
            Leader::Kept(kept) => drop(kept.wait()),
            Leader::Watched { child, watchdog } => {
                child.inner_mut().wait().ok();
                watchdog.kill().ok();
                watchdog.wait().ok();
            }
        }
    }
}
