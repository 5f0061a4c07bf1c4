//! Locks that the kernel releases when their holder dies.

use std::fs::{self, File, TryLockError};
use std::time::Duration;

use super::Store;
use crate::error::{Context, Result};
use crate::run;

/// Held until this and every copy of `file` given to a child are closed.
pub struct Lock {
    pub file: File,
}

impl Store {
    fn lock_file(&self, name: &str) -> Result<File> {
        let dir = self.path("locks");
        let open = || File::options().read(true).append(true).create(true).open(dir.join(name));
        open()
            .or_else(|_| fs::create_dir_all(&dir).and_then(|()| open()))
            .with_context(|| format!("cannot create a lock in {}", dir.display()))
    }

    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let file = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock { file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).context("this file system has no locks"),
        }
    }

    /// Only for a name that is never used again.
    pub fn forget_lock(&self, name: &str) -> Result<()> {
        self.forget(&format!("locks/{name}"))
    }

    /// Whether a process holds the lock. This writes nothing.
    pub fn is_locked(&self, name: &str) -> bool {
        let file = File::open(self.path("locks").join(name));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// A lock that many can hold at once, for a name that `lock` only ever holds for an instant.
    pub fn lock_shared(&self, name: &str) -> Result<Lock> {
        let file = self.lock_file(name)?;
        file.lock_shared().context("this file system has no locks")?;
        Ok(Lock { file })
    }

    /// Waits for a lock. It polls, because a blocking call would not notice Ctrl-C.
    pub fn lock(&self, name: &str) -> Result<Lock> {
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(lock) = self.try_lock(name)? {
                return Ok(lock);
            }
            run::sleep(pause)?;
            pause = (pause * 2).min(Duration::from_millis(25));
        }
    }
}
