//! The packages that are installed under `keep` paths. They stay between runs only while they are
//! as `setup` left them.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::git::{Checkout, remove_all, unlock};
use crate::project::MANIFESTS;
use crate::run;
use crate::store::digest_bytes;

/// The folder, in a gate worktree's git directory, of its layers over the user's Python environments.
pub const LAYERS: &str = "ralph-python";

/// How far below a kept path package folders are looked for, as in `.tox/py311`.
const SEARCH_DEPTH: usize = 2;

/// Packages are what lies in a folder with one of these names, or in a Python environment. Anything
/// else that is kept, such as `target`, is a build tool's cache.
const FOLDERS: [&str; 7] =
    ["node_modules", ".venv", "venv", "__pypackages__", "vendor", "bower_components", "Pods"];

/// At the top of a package folder, a hidden name is a cache or bookkeeping, except for these.
const HIDDEN_PACKAGES: [&str; 4] = [".bin", ".pnpm", ".prisma", ".store"];

fn is_package_folder(path: &Path) -> bool {
    FOLDERS.iter().any(|name| path.ends_with(name))
}

fn is_cache(path: &Path) -> bool {
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let is_hidden = name.starts_with('.') && !HIDDEN_PACKAGES.contains(&name);
    ["__pycache__", ".cache"].contains(&name)
        || is_hidden && path.parent().is_some_and(is_package_folder)
}

/// Whether a file, by its name, says which packages a project needs.
pub fn lists_packages(path: &Path) -> bool {
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    MANIFESTS.contains(&name)
        || ["setup.py", "composer.json", "Pipfile"].contains(&name)
        || [".lock", "-lock.json", "-lock.yaml"].iter().any(|end| name.ends_with(end))
        || path.to_string_lossy().contains("requirements")
}

/// A digest of each path that holds any packages.
#[derive(Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Packages(BTreeMap<String, String>);

impl Packages {
    /// `kept` are the untracked paths of the worktree that match `keep`.
    pub fn read(checkout: &Checkout, kept: &[PathBuf]) -> Result<Self> {
        let worktree = &checkout.path;
        let mut packages = BTreeMap::new();
        let holds_packages = |path: &Path| {
            is_package_folder(path) || worktree.join(path).join("pyvenv.cfg").exists()
        };
        let mut found =
            Vec::from_iter(Some(checkout.git_dir.join(LAYERS)).filter(|path| path.exists()));
        let mut pending: Vec<(PathBuf, usize)> =
            kept.iter().map(|path| (path.clone(), 0)).collect();
        while let Some((path, depth)) = pending.pop() {
            if holds_packages(&path) || depth == 0 && path.ancestors().any(holds_packages) {
                found.push(path);
            } else if depth < SEARCH_DEPTH {
                let entries = fs::read_dir(worktree.join(&path)).into_iter().flatten().flatten();
                let folders =
                    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                pending.extend(folders.map(|entry| (path.join(entry.file_name()), depth + 1)));
            }
        }
        for path in found {
            let digest = fingerprint(&worktree.join(&path))?;
            packages.extend(digest.map(|digest| (path.to_string_lossy().into_owned(), digest)));
        }
        Ok(Self(packages))
    }

    pub fn remove(&self, worktree: &Path) -> Result<()> {
        self.0.keys().try_for_each(|path| remove_all(&worktree.join(path)))
    }
}

/// A digest of the names, sizes and times at and under `top`; `None` if there are only caches.
fn fingerprint(top: &Path) -> Result<Option<String>> {
    let mut hash = Sha256::new();
    let mut is_empty = true;
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        run::check_overdue()?;
        if is_cache(&path) {
            continue;
        }
        let meta = path.symlink_metadata()?;
        if meta.is_dir() {
            unlock(&path, &meta);
            let first = pending.len();
            for entry in fs::read_dir(&path)? {
                pending.push(entry?.path());
            }
            pending[first..].sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
            // A tool may create `node_modules` only to put its cache there.
            if path == top || is_package_folder(&path) {
                continue;
            }
        } else {
            let size = meta.len().cast_signed();
            let inode = meta.ino().cast_signed();
            hash.update(
                [size, inode, meta.mtime(), meta.mtime_nsec()].map(i64::to_le_bytes).concat(),
            );
        }
        hash.update(path.as_os_str().as_encoded_bytes());
        is_empty = false;
    }
    Ok((!is_empty).then(|| digest_bytes(&hash.finalize())))
}
