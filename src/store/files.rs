//! Reading and writing records, one JSON file each.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::bail;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Code, Context, Failure, Result};

pub(super) const FORMAT_VERSION: u32 = 1;

/// How the names of the records that must survive a power cut begin.
const DURABLE: [&str; 9] = [
    "allowed/",
    "pushing/",
    "rollback-",
    "beads/",
    "landings/",
    "landing-",
    "loops/",
    "sync-",
    "install.json",
];

pub struct Store {
    pub(super) root: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Versioned<T> {
    pub format_version: u32,
    #[serde(flatten)]
    pub record: T,
}

/// A hash of any value, fit for a file name.
pub fn digest(value: &(impl Serialize + ?Sized)) -> String {
    // Our keys hold only strings, numbers and lists, which always serialise.
    digest_bytes(&serde_json::to_vec(value).expect("a key serialises"))
}

pub fn digest_bytes(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..20].iter().fold(String::new(), |hex, byte| hex + &format!("{byte:02x}"))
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

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Reads a record that matters: one that exists but cannot be read is an error.
    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.path(name);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        match serde_json::from_slice::<Versioned<T>>(&bytes) {
            Ok(Versioned { format_version: FORMAT_VERSION, record }) => Ok(Some(record)),
            _ => bail!(
                Code::Io
                    .because(format!("{} is damaged, or from a newer git-ralph", path.display()))
                    .hint("upgrade git-ralph, or move that file away")
            ),
        }
    }

    /// Like `load`, for a record of one bead. Its error says whose `record` it is, and what is
    /// `lost` with the file.
    pub fn load_described<T: DeserializeOwned>(
        &self,
        name: &str,
        record: impl Display,
        lost: &str,
    ) -> Result<Option<T>> {
        self.load(name).map_err(|error| {
            let Failure { message, hint, .. } = Failure::of(&error);
            let hint = format!("{}; without the file, {lost}", hint.unwrap_or_default());
            Code::Io.because(format!("{record}: {message}")).hint(hint).into()
        })
    }

    /// Reads a record that can be worked out again: one that cannot be read is absent.
    pub fn recall<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.load(name).ok().flatten()
    }

    pub fn save<T: Serialize>(&self, name: &str, record: &T) -> Result<()> {
        let json = serde_json::to_vec(&Versioned { format_version: FORMAT_VERSION, record })?;
        let path = self.path(name);
        if !DURABLE.iter().any(|start| name.starts_with(start)) {
            return write_atomically(&path, &json, 0o666);
        }
        replace(&path, &json, 0o666, File::sync_all)?;
        sync_name(&path);
        Ok(())
    }

    /// The names in a folder of the store, in order, without unfinished writes.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten().flatten();
        let mut names: Vec<String> =
            entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names
    }

    pub fn forget(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.path(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }
}
