//! Saving what git cannot give back from a worktree that is about to be removed.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::keep::Keep;
use super::location::LOG_COPIES;
use crate::context::Gate;
use crate::error::{Context, Result};
use crate::git::{Worktree, remove_all};
use crate::spec::Config;
use crate::store::{Record, Store};

/// It has a folder for each worktree that had anything to save.
pub fn folder(store: &Store) -> PathBuf {
    store.folder(Record::Trash)
}

/// A path in the trash that nothing has yet.
pub fn new_place(store: &Store, name: &str) -> PathBuf {
    folder(store).join(format!("{}-{name}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f")))
}

/// The files of one worktree in the trash.
pub struct Trashed {
    worktree: PathBuf,
    pub folder: PathBuf,
    /// The same below both folders.
    pub paths: Vec<PathBuf>,
}

impl Trashed {
    /// Moves all that git would delete unasked, and the `untracked` files. After a failure, all is
    /// where it was.
    pub fn from(
        gate: &Gate,
        worktree: &Worktree,
        config: &Config,
        untracked: &[String],
    ) -> Result<Self> {
        let name = worktree.path.file_name().unwrap_or_default().to_string_lossy();
        let folder = new_place(&gate.store, &name);
        let mut trashed = Self { worktree: worktree.path.clone(), folder, paths: Vec::new() };
        let mut paths = irreplaceable(gate, worktree, config)?;
        paths.extend(untracked.iter().map(PathBuf::from));
        for path in paths {
            if let Err(error) = transfer(&trashed.worktree.join(&path), &trashed.folder.join(&path))
            {
                trashed.put_back();
                return Err(error);
            }
            trashed.paths.push(path);
        }
        Ok(trashed)
    }

    /// For a worktree that stays after all. What cannot be put back stays in the trash.
    pub fn put_back(self) {
        let mut is_empty = true;
        for path in &self.paths {
            is_empty &= transfer(&self.folder.join(path), &self.worktree.join(path)).is_ok();
        }
        if is_empty && !self.paths.is_empty() {
            remove_all(&self.folder).ok();
        }
    }
}

/// The ignored files outside `keep`, and the files in the folder of a submodule that is not checked out.
fn irreplaceable(gate: &Gate, worktree: &Worktree, config: &Config) -> Result<Vec<PathBuf>> {
    let keep = Keep::new(&config.keep)?;
    let is_copy = |path: &Path| {
        let ours = worktree.path.join(path);
        let original = gate.repo.root().join(path);
        ours.is_file() && fs::read(original).is_ok_and(|bytes| fs::read(ours).ok() == Some(bytes))
    };
    let mut paths = worktree.loose_ignored()?;
    // git lists a folder that holds only ignored files, and then those files too.
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths.retain(|path| {
        let path: PathBuf = path.components().collect();
        !keep.covers(&worktree.path, &path) && path != Path::new(LOG_COPIES) && !is_copy(&path)
    });
    for submodule in worktree.submodule_paths()? {
        let folder = worktree.path.join(&submodule);
        if !folder.join(".git").exists() {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            paths.extend(entries.map(|entry| submodule.join(entry.file_name())));
        }
    }
    Ok(paths.iter().map(|path| path.components().collect()).collect())
}

fn transfer(from: &Path, to: &Path) -> Result<()> {
    let moved = || -> std::io::Result<()> {
        fs::create_dir_all(to.with_file_name(""))?;
        match fs::rename(from, to) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                let mv = Command::new("mv").args([from, to]).stdin(Stdio::null()).output()?;
                if mv.status.success() { Ok(()) } else { Err(error) }
            }
            renamed => renamed,
        }
    };
    moved().with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}
