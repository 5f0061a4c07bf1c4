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
    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let dir = self.path("locks");
        let open = || File::options().read(true).append(true).create(true).open(dir.join(name));
        let file = open()
            .or_else(|_| fs::create_dir_all(&dir).and_then(|()| open()))
            .with_context(|| format!("cannot create a lock in {}", dir.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock { file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).context("this file system has no locks"),
        }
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
