//! Small programs that stand before the real ones on the `PATH` of a gate run.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::python::{self, entries};
use crate::error::Result;
use crate::gate::worktree::checkouts::Checkouts;
use crate::git::{Checkout, Repo, remove_all};

use crate::store::write_atomically;
use crate::text::quote;

const GIT: &str = include_str!("../../../../shims/git.sh");
const SITECUSTOMIZE: &str = include_str!("../../../../shims/sitecustomize.py");

/// Only the system's package manager writes here, and they are large.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

pub struct Shims {
    /// In the gate worktree's git directory.
    root: PathBuf,
    /// For a folder on `PATH`, the folder of shims for its programs.
    folders: HashMap<PathBuf, PathBuf>,
    /// The editable installs of other checkouts that were found.
    pub editable: Vec<PathBuf>,
}

/// The folders on `PATH` in which the user installs programs.
pub fn path_folders() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = Vec::new();
    for folder in std::env::split_paths(&path).filter(|folder| folder.is_absolute()) {
        if !folders.contains(&folder) && !SYSTEM_FOLDERS.iter().any(|it| folder == Path::new(it)) {
            folders.push(folder);
        }
    }
    folders
}

/// The links in a folder to another checkout's programs, each with the gate worktree's own.
pub fn links(folder: &Path, checkouts: &Checkouts<'_>) -> Vec<(PathBuf, PathBuf)> {
    let is_link = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_symlink());
    // git's own folder has a hundred links to git, and only one that leaves its folder can matter.
    let leaves = |link: &PathBuf| fs::read_link(link).is_ok_and(|to| to.components().count() > 1);
    let links = entries(folder).filter(is_link).map(|entry| entry.path()).filter(leaves);
    links.filter_map(|link| checkouts.redirect(&link).map(|ours| (link, ours))).collect()
}

fn word(path: &Path) -> String {
    quote(&path.to_string_lossy()).into_owned()
}

impl Shims {
    pub fn write(repo: &Repo, checkouts: &Checkouts<'_>, checkout: &Checkout) -> Result<Self> {
        let root = checkout.git_dir.join("ralph-shims");
        if root.exists() {
            remove_all(&root)?;
        }
        let mut shims = Self { root, folders: HashMap::new(), editable: Vec::new() };
        shims.write_python(checkouts)?;
        let keep_redirecting = format!(
            "export PYTHONPATH={}${{PYTHONPATH:+:$PYTHONPATH}}",
            word(&shims.python_folder())
        );
        for folder in path_folders().iter().filter(|it| checkouts.redirect(it).is_none()) {
            let installs = python::editable_installs(folder, checkouts);
            for program in entries(folder).map(|it| it.path()).filter(|_| !installs.is_empty()) {
                // Not `activate`, which is found on `PATH` to be read by a shell.
                if which::which(&program).is_ok() {
                    let exec = format!("exec {} \"$@\"", word(&program));
                    shims.add(&program, &format!("#!/bin/sh\n{keep_redirecting}\n{exec}\n"))?;
                }
            }
            shims.editable.extend(installs);
            for (link, ours) in links(folder, checkouts) {
                shims.add(&link, &format!("#!/bin/sh\nexec {} \"$@\"\n", word(&ours)))?;
            }
        }
        let git = which::which("git")?;
        let values = [
            ("@GIT@", &git),
            ("@GIT_DIR@", &checkout.git_dir),
            ("@COMMON_DIR@", &repo.common_dir),
            ("@WORK_TREE@", &checkout.path),
            ("@PRIVATE@", &shims.root.join("stash")),
        ];
        let fill = |text: String, (name, path): &(&str, &PathBuf)| {
            text.replace(&format!("'{name}'"), &word(path))
        };
        shims.add(&git, &values.iter().fold(GIT.to_owned(), fill))?;
        Ok(shims)
    }

    fn write_python(&self, checkouts: &Checkouts<'_>) -> Result<()> {
        let roots = std::iter::once(&checkouts.gate).chain(&checkouts.roots);
        let roots: Vec<&[u8]> = roots.map(|root| root.as_os_str().as_bytes()).collect();
        let folder = self.python_folder();
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("checkouts"), roots.join(&0))?;
        Ok(fs::write(folder.join("sitecustomize.py"), SITECUSTOMIZE)?)
    }

    fn add(&mut self, program: &Path, script: &str) -> Result<()> {
        let next = self.root.join(self.folders.len().to_string());
        let folder = self.folders.entry(program.with_file_name("")).or_insert(next);
        let shim = folder.join(program.file_name().unwrap_or_default());
        write_atomically(&shim, script.as_bytes(), 0o777)
    }

    /// The folder that goes first on `PYTHONPATH`.
    pub fn python_folder(&self) -> PathBuf {
        self.root.join("python")
    }

    /// The folder that goes before this one on `PATH`, if there is one.
    pub fn before(&self, folder: &Path) -> Option<PathBuf> {
        self.folders.get(folder).cloned()
    }
}
