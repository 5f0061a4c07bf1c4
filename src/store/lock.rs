//! Locks that the kernel releases when their holder dies.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use super::contents::Guarded;
use super::files::{Store, remove_if_present};
use crate::error::{Context, Result};
use crate::run;

/// Held until this and every copy of `file` given to a child are closed.
pub struct Lock {
    pub file: File,
}

impl Store {
    pub fn lock_path(&self, guarded: Guarded<'_>) -> PathBuf {
        self.root.join("locks").join(guarded.file_name())
    }

    fn lock_file(&self, guarded: Guarded<'_>) -> Result<File> {
        let path = self.lock_path(guarded);
        let dir = self.root.join("locks");
        let open = || File::options().read(true).append(true).create(true).open(&path);
        open()
            .or_else(|_| fs::create_dir_all(&dir).and_then(|()| open()))
            .with_context(|| format!("cannot create a lock in {}", dir.display()))
    }

    pub fn try_lock(&self, guarded: Guarded<'_>) -> Result<Option<Lock>> {
        let file = self.lock_file(guarded)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock { file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).context("this file system has no locks"),
        }
    }

    /// Only for a lock that is never used again.
    pub fn forget_lock(&self, guarded: Guarded<'_>) -> Result<()> {
        remove_if_present(&self.lock_path(guarded))
    }

    /// Whether a process holds the lock. This writes nothing.
    pub fn is_locked(&self, guarded: Guarded<'_>) -> bool {
        let file = File::open(self.lock_path(guarded));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// A lock that many can hold at once, for a lock that `lock` only ever holds for an instant.
    pub fn lock_shared(&self, guarded: Guarded<'_>) -> Result<Lock> {
        let file = self.lock_file(guarded)?;
        file.lock_shared().context("this file system has no locks")?;
        Ok(Lock { file })
    }

    /// Waits for a lock. It polls, because a blocking call would not notice Ctrl-C.
    pub fn lock(&self, guarded: Guarded<'_>) -> Result<Lock> {
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(lock) = self.try_lock(guarded)? {
                return Ok(lock);
            }
            run::sleep(pause)?;
            pause = (pause * 2).min(Duration::from_millis(25));
        }
    }
}
