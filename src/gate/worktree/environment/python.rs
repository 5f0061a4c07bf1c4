//! The user's Python environments. A run uses each through a *layer*: a virtual environment of the
//! gate worktree's own, which sees the user's packages and takes whatever the run installs.
//!
//! `shims/layer.py` makes a layer, and `shims/sitecustomize.py` redirects its editable installs.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::bail;

use super::shims::{self, entries};
use crate::error::{Code, Result};
use crate::gate::worktree::checkouts::Checkouts;
use crate::gate::worktree::location::resolve;
use crate::gate::worktree::packages::LAYERS;
use crate::git::{self, Checkout, remove_all};
use crate::run::Supervised;
use crate::store::digest;
use crate::text;

const MAKE_LAYER: &str = include_str!("../../../../shims/layer.py");

/// Some shims install the Python that the project asks for.
const SHIM_TIMEOUT: Duration = Duration::from_mins(5);

pub struct Layer {
    /// The `bin` folder of the user's environment, links resolved.
    their_bin: PathBuf,
    /// The folders on `PATH` whose shims start this environment, links resolved.
    shim_folders: Vec<PathBuf>,
    python: PathBuf,
    /// Its name changes when the user's environment gains or loses a program.
    pub folder: PathBuf,
}

fn is_virtual(bin: &Path) -> bool {
    bin.ends_with("bin") && bin.with_file_name("pyvenv.cfg").exists()
}

/// A layer for each virtual environment that is active, on `PATH` or behind a shim there, and for any
/// other such Python in which a checkout is installed as editable. They may not exist yet.
///
/// A shim is slow to ask, so that is done only if the project `has_python`.
pub fn layers(
    checkouts: &Checkouts<'_>,
    checkout: &Checkout,
    has_python: impl Fn() -> Result<bool>,
) -> Result<Vec<Layer>> {
    let active = std::env::var_os("VIRTUAL_ENV").map(|prefix| Path::new(&prefix).join("bin"));
    let mut bins = shims::path_folders();
    bins.extend(active.filter(|bin| bin.is_absolute()));
    let mut behind = Vec::new();
    for shim in first_shims() {
        if has_python()?
            && let Some(bin) = bin_behind(&shim, &checkout.path)?
        {
            behind.push((resolve(&shim.with_file_name("")), resolve(&bin)));
            bins.push(bin);
        }
    }
    let mut found: Vec<Layer> = Vec::new();
    for bin in bins {
        if !is_virtual(&bin) && editable_installs(&bin, checkouts).is_empty() {
            continue;
        }
        let their_bin = resolve(&bin);
        let is_new = found.iter().all(|layer| layer.their_bin != their_bin);
        let Some(python) = interpreter(&bin).filter(|_| is_new) else { continue };
        let changed = bin.metadata().map(|meta| (meta.mtime(), meta.mtime_nsec())).ok();
        let paths = [&python, &their_bin, &checkout.git_dir].map(|path| path.to_string_lossy());
        let folder = checkout.git_dir.join(LAYERS).join(&digest(&(paths, changed))[..8]);
        let own = behind.iter().filter(|(_, bin)| *bin == their_bin);
        let shim_folders = own.map(|(folder, _)| folder.clone()).collect();
        found.push(Layer { their_bin, shim_folders, python, folder });
    }
    Ok(found)
}

/// What `python3` and `python` start, where that is a shim such as pyenv's: one for each folder.
fn first_shims() -> Vec<PathBuf> {
    let is_shim = |program: &PathBuf| {
        let mut start = [0; 2];
        let is_read = fs::File::open(program).and_then(|mut file| file.read_exact(&mut start));
        // The shims of mise are links to mise itself.
        let name = resolve(program).file_name().unwrap_or_default().to_ascii_lowercase();
        is_read.is_ok() && start == *b"#!" || !name.as_encoded_bytes().starts_with(b"py")
    };
    let programs = ["python3", "python"].into_iter().filter_map(|name| which::which(name).ok());
    let mut shims: Vec<PathBuf> = programs.filter(is_shim).collect();
    shims.dedup_by(|one, other| one.parent() == other.parent());
    shims
}

/// The `bin` folder of the Python that a shim starts in `dir`, where a `.python-version` may choose
/// it. `None` if it starts none, and so can serve no criterion either.
fn bin_behind(shim: &Path, dir: &Path) -> Result<Option<PathBuf>> {
    let mut command = Command::new(shim);
    command.args(["-I", "-c", "import sys; print(sys.executable)"]).current_dir(dir);
    git::scrub(&mut command);
    let asking = Supervised {
        stderr: Some(std::fs::File::create("/dev/null")?.into()),
        ..Supervised::new(command, SHIM_TIMEOUT)
    };
    let mut answer = Vec::new();
    asking.run(&mut |chunk| Ok(answer.write_all(chunk)?))?;
    let answer = String::from_utf8_lossy(&answer);
    let python = Path::new(answer.lines().last().unwrap_or_default());
    let is_elsewhere = python.is_absolute() && python.is_file() && !python.starts_with(dir);
    Ok(python.parent().filter(|_| is_elsewhere).map(Path::to_owned))
}

/// A folder such as `~/.local/bin` has no Python of its own, and uses the next one on `PATH`.
fn interpreter(bin: &Path) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").filter(|_| !is_virtual(bin)).unwrap_or_default();
    let later = std::env::split_paths(&path).skip_while(|folder| folder != bin);
    let folders = std::iter::once(bin.to_owned()).chain(later);
    folders.map(|folder| folder.join("python3")).find(|python| python.is_file())
}

impl Layer {
    /// `startup` is the folder that holds our `sitecustomize`.
    pub fn make_if_missing(&self, startup: &Path) -> Result<()> {
        if self.folder.exists() {
            return Ok(());
        }
        let made = Command::new(&self.python)
            .args(["-E", "-B", "-c", MAKE_LAYER])
            .args([&self.folder, &self.their_bin, startup])
            // With `-c`, Python imports from the current folder first.
            .current_dir("/")
            .stdin(Stdio::null())
            .output();
        let complaint = match made {
            Ok(output) if output.status.success() => return Ok(()),
            Ok(output) => text::plain(&output.stderr),
            Err(error) => error.to_string(),
        };
        remove_all(&self.folder).ok();
        bail!(
            Code::NotSealed
                .because(format!("{} cannot make a virtual environment", self.python.display()))
                .detail(complaint)
                .hint("repair that Python environment, or deactivate it")
        )
    }

    /// The layer's own path for the user's virtual environment, its `bin`, or a program in that.
    pub fn in_place_of(&self, path: &Path) -> Option<PathBuf> {
        let bin = self.folder.join("bin");
        let real = resolve(path);
        if real == self.their_bin || self.shim_folders.contains(&real) {
            Some(bin)
        } else if resolve(&path.join("bin")) == self.their_bin {
            is_virtual(&self.their_bin).then(|| self.folder.clone())
        } else {
            let program = bin.join(path.file_name()?);
            (resolve(path.parent()?) == self.their_bin && program.exists()).then_some(program)
        }
    }
}

/// The files through which the environment of the folder `bin` imports another checkout.
pub fn editable_installs(bin: &Path, checkouts: &Checkouts<'_>) -> Vec<PathBuf> {
    let names_checkout = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_install = file.extension().is_some_and(|extension| {
            extension == "pth" || extension == "py" && name.contains("editable")
        });
        is_install
            && fs::read_to_string(file).is_ok_and(|content| {
                let mut words = content.split(['\n', '\r', '\'', '"']);
                words.any(|word| checkouts.redirect(Path::new(word)).is_some())
            })
    };
    let versions = entries(&bin.with_file_name("lib")).map(|entry| entry.path());
    versions
        .filter(|path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"py"))
        })
        .flat_map(|version| ["site-packages", "dist-packages"].map(|name| version.join(name)))
        .flat_map(|packages| entries(&packages).map(|entry| entry.path()))
        .filter(names_checkout)
        .collect()
}
