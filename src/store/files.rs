//! Reading and writing records, one JSON file each.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::bail;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::contents::{Keeping, Record, Stored};
use super::upgrade;
use crate::error::{Code, Context, Failure, Result};

pub struct Store {
    pub(super) root: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Versioned<T> {
    pub format_version: u32,
    #[serde(flatten)]
    pub record: T,
}

/// Replaces a file in one step, so that a reader or a crash never meets half of it. A new file
/// gets `mode`, less the umask.
pub fn write_atomically(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    replace(path, content, mode, |_| Ok(()))
}

/// `sync` is given the new file before it is renamed.
fn replace(
    path: &Path,
    content: &[u8],
    mode: u32,
    sync: fn(&File) -> io::Result<()>,
) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let write = || -> Result<()> {
        let dir = path.parent().context("it has no folder")?;
        fs::create_dir_all(dir)?;
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(mode))
            .tempfile_in(dir)?;
        file.write_all(content)?;
        sync(file.as_file())?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Puts a file's name on the disk. Some file systems cannot sync a folder; a power cut there may
/// bring back the earlier record, which is still whole.
pub(super) fn sync_name(path: &Path) {
    if let Some(dir) = path.parent() {
        File::open(dir).and_then(|dir| dir.sync_all()).ok();
    }
}

impl Store {
    pub fn new(common_dir: &Path) -> Self {
        Self { root: common_dir.join("ralph") }
    }

    /// Where a record is. A `key` has a part for each `*` in the record's pattern, with `/` between.
    pub fn path(&self, record: Record, key: &str) -> PathBuf {
        let mut name = record.pattern().to_owned();
        for part in key.splitn(record.pattern().matches('*').count(), '/') {
            name = name.replacen('*', part, 1);
        }
        self.root.join(name)
    }

    /// The folder that holds all records of a kind.
    pub fn folder(&self, record: Record) -> PathBuf {
        let before_key = record.pattern().split('*').next().unwrap_or_default();
        self.root.join(before_key.rsplit_once('/').map_or("", |(folder, _)| folder))
    }

    /// Reads a record that matters: one that exists but cannot be read is an error.
    pub fn load<T: Stored>(&self, key: &str) -> Result<Option<T>> {
        let path = self.path(T::RECORD, key);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let Some(record) = decode(key, &bytes) else {
            bail!(
                Code::Io
                    .because(format!("{} is damaged, or from a newer git-ralph", path.display()))
                    .hint("upgrade git-ralph, or move that file away")
            );
        };
        Ok(Some(record))
    }

    /// Like `load`, for a record of one bead. Its error says whose `record` it is, and what is
    /// `lost` with the file.
    pub fn load_described<T: Stored>(
        &self,
        key: &str,
        record: impl Display,
        lost: &str,
    ) -> Result<Option<T>> {
        self.load(key).map_err(|error| {
            let Failure { message, hint, .. } = Failure::of(&error);
            let hint = format!("{}; without the file, {lost}", hint.unwrap_or_default());
            Code::Io.because(format!("{record}: {message}")).hint(hint).into()
        })
    }

    /// Reads a record that can be worked out again: one that cannot be read is absent.
    pub fn recall<T: Stored>(&self, key: &str) -> Option<T> {
        self.load(key).ok().flatten()
    }

    pub fn save<T: Stored>(&self, key: &str, record: &T) -> Result<()> {
        let versioned = Versioned { format_version: T::RECORD.version(), record };
        self.write(T::RECORD, key, &serde_json::to_vec(&versioned)?)
    }

    pub fn write(&self, record: Record, key: &str, content: &[u8]) -> Result<()> {
        let path = self.path(record, key);
        if record.keeping() != Keeping::Durable {
            return write_atomically(&path, content, 0o666);
        }
        replace(&path, content, 0o666, File::sync_all)?;
        sync_name(&path);
        Ok(())
    }

    /// The keys of all records of a kind, in order, without unfinished writes.
    pub fn keys(&self, record: Record) -> Vec<String> {
        let mut parts = record.pattern().split('/');
        let Some((start, end)) = parts.find_map(|part| part.split_once('*')) else {
            return Vec::new();
        };
        let mut keys = Vec::new();
        for entry in fs::read_dir(self.folder(record)).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !name.starts_with('.')
                && let Some(rest) = name.strip_prefix(start)
                && let Some(key) = rest.strip_suffix(end)
            {
                keys.push(key.to_owned());
            }
        }
        keys.sort();
        keys
    }

    pub fn forget(&self, record: Record, key: &str) -> Result<()> {
        remove_if_present(&self.path(record, key))
    }
}

pub(super) fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

/// `None` for what is damaged, or of a format that is newer than ours.
fn decode<T: Stored>(key: &str, bytes: &[u8]) -> Option<T> {
    let mut value: Value = serde_json::from_slice(bytes).ok()?;
    match value["format_version"].as_u64()? {
        version if version == u64::from(T::RECORD.version()) => {}
        1 => value = upgrade::record(T::RECORD, key, value)?,
        _ => return None,
    }
    serde_json::from_value(value).ok()
}
