//! Small programs and links that a gate run finds in place of the real ones.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::gate::worktree::checkouts::Checkouts;
use crate::git::{Checkout, Repo, remove_all};
use crate::store::write_atomically;
use crate::text::quote;

const GIT: &str = include_str!("../../../../shims/git.sh");
const GO: &str = include_str!("../../../../shims/go.sh");
const SITECUSTOMIZE: &str = include_str!("../../../../shims/sitecustomize.py");

/// These are not searched: they are large, and only the system's package manager writes to them.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

pub struct Shims {
    /// In the gate worktree's git directory.
    root: PathBuf,
    /// For a folder on `PATH`, the folder of shims for its programs.
    folders: HashMap<PathBuf, PathBuf>,
    /// The `go` that has a shim. That has a folder to itself, which it takes off `PATH`.
    go: Option<PathBuf>,
    /// For a folder on `NODE_PATH` that has links into another checkout, the folder to use instead.
    pub node_folders: HashMap<PathBuf, PathBuf>,
}

pub fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

/// The folders on `PATH` in which the user installs programs.
pub fn path_folders() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = Vec::new();
    for folder in std::env::split_paths(&path).filter(|folder| folder.is_absolute()) {
        if !folders.contains(&folder)
            && !SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system))
        {
            folders.push(folder);
        }
    }
    folders
}

/// The links in a folder to another checkout's source, each with the gate worktree's own path.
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
        let mut shims =
            Self { root, folders: HashMap::new(), go: None, node_folders: HashMap::new() };
        shims.write_python(checkouts)?;
        shims.write_node(checkouts)?;
        for folder in path_folders() {
            // A folder of source leaves `PATH`, but the programs installed in it must still run.
            let installed = checkouts.installed_among_source(&folder)?;
            let programs = installed.into_iter().map(|program| (program.clone(), program));
            let links = links(&folder, checkouts);
            let is_source = !links.is_empty() && checkouts.redirect(&folder).is_some();
            let mut programs: HashMap<PathBuf, PathBuf> = programs.collect();
            for (link, ours) in links {
                if !is_source || programs.contains_key(&link) {
                    programs.insert(link, ours);
                }
            }
            for (name, real) in programs {
                shims.add(&name, &format!("#!/bin/sh\nexec {} \"$@\"\n", word(&real)))?;
            }
        }
        // The tree's own `go`, or a link to it, is redirected instead.
        if let Some(go) = which::which("go").ok().filter(|go| checkouts.redirect(go).is_none()) {
            let script = GO.replace("'@GO@'", &word(&go));
            write_atomically(&shims.root.join("go/go"), script.as_bytes(), 0o777)?;
            shims.go = Some(go);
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

    /// `npm link` leaves a link to the checkout among the global packages. Such a folder is copied
    /// as links, since Node would pass over a package that the tree lacks and search the original.
    fn write_node(&mut self, checkouts: &Checkouts<'_>) -> Result<()> {
        let is_scope = |entry: &fs::DirEntry| entry.file_name().as_bytes().starts_with(b"@");
        let path = std::env::var_os("NODE_PATH").unwrap_or_default();
        for (index, folder) in std::env::split_paths(&path).enumerate() {
            if !folder.is_absolute() || checkouts.foreign(&folder).is_some() {
                continue;
            }
            let scopes = entries(&folder).filter(is_scope).map(|scope| scope.path());
            let parents: Vec<PathBuf> = scopes.chain([folder.clone()]).collect();
            let moved: HashMap<_, _> =
                parents.iter().flat_map(|parent| links(parent, checkouts)).collect();
            if moved.is_empty() {
                continue;
            }
            let copy = self.root.join(format!("node-{index}"));
            for package in
                parents.iter().flat_map(|parent| entries(parent)).filter(|entry| !is_scope(entry))
            {
                let (package, link) =
                    (package.path(), copy.join(package.path().strip_prefix(&folder)?));
                fs::create_dir_all(link.with_file_name(""))?;
                symlink(moved.get(&package).unwrap_or(&package), link)?;
            }
            self.node_folders.insert(folder, copy);
        }
        Ok(())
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

    /// The folders that go before this one on `PATH`.
    pub fn before(&self, folder: &Path) -> Vec<PathBuf> {
        let mut folders = Vec::from_iter(self.folders.get(folder).cloned());
        if self.go.as_ref().is_some_and(|go| go.parent() == Some(folder)) {
            folders.push(self.root.join("go"));
        }
        folders
    }
}
