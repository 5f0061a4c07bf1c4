//! Making sure that a folder can be removed whole, before any of it is.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use rustix::fs::Access;

use crate::error::{Context, Result};

/// A folder in which all can be read and removed. What is left of it gets its modes back when
/// this is dropped.
pub struct Removable {
    opened: Vec<(PathBuf, Permissions)>,
}

impl Removable {
    /// Opens up the read-only folders in `root`, or fails with what stands in the way.
    pub fn make(root: &Path) -> Result<Self> {
        let root = root.canonicalize()?;
        let mut removable = Self { opened: Vec::new() };
        let mut pending = vec![root.clone()];
        let device = root.parent().unwrap_or(&root).metadata()?.dev();
        require_removable(&root)?;
        while let Some(folder) = pending.pop() {
            let meta = folder.symlink_metadata()?;
            ensure!(meta.dev() == device, "{} is a mount point", folder.display());
            let open = Permissions::from_mode(meta.mode() | 0o700);
            if meta.mode() & 0o700 != 0o700 && fs::set_permissions(&folder, open).is_ok() {
                removable.opened.push((folder.clone(), meta.permissions()));
            }
            let entries = fs::read_dir(&folder)
                .with_context(|| format!("cannot read {}", folder.display()))?;
            for (index, entry) in entries.enumerate() {
                let entry = entry?;
                if index == 0 || meta.mode() & STICKY != 0 {
                    require_removable(&entry.path())?;
                }
                if entry.file_type()?.is_dir() {
                    pending.push(entry.path());
                }
            }
        }
        Ok(removable)
    }
}

/// In such a folder, only a file's owner and the folder's may remove it.
const STICKY: u32 = 0o1000;

fn require_removable(path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let meta = folder.metadata()?;
    let user = rustix::process::geteuid();
    ensure!(
        rustix::fs::access(folder, Access::WRITE_OK | Access::EXEC_OK).is_ok()
            && (meta.mode() & STICKY == 0
                || user.is_root()
                || [meta.uid(), path.symlink_metadata()?.uid()].contains(&user.as_raw())),
        "you may not remove files from {}",
        folder.display()
    );
    Ok(())
}

impl Drop for Removable {
    fn drop(&mut self) {
        for (folder, mode) in self.opened.drain(..).rev() {
            fs::set_permissions(folder, mode).ok();
        }
    }
}
