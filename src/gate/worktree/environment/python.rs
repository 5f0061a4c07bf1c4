//! Python environments in which another checkout is installed as editable.
//!
//! `shims/sitecustomize.py` redirects the imports of any environment. This file finds those on
//! `PATH`, to name them and to keep the redirection on when a script sets `PYTHONPATH` itself.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::bail;

use crate::error::{Code, Result};
use crate::gate::worktree::checkouts::Checkouts;

use crate::spec::CONFIG_FILE;

pub fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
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
        .filter(|path| path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"py")))
        .flat_map(|version| ["site-packages", "dist-packages"].map(|name| version.join(name)))
        .flat_map(|packages| entries(&packages).map(|entry| entry.path()))
        .filter(names_checkout)
        .collect()
}

/// `python -I` and `python -E` ignore `PYTHONPATH`, and would import the other checkout.
pub fn require_redirectable(script: &str, editable: &[PathBuf]) -> Result<()> {
    let Some(install) = editable.first() else { return Ok(()) };
    let mut words = script.split_whitespace();
    while words.any(|word| word.trim_end_matches(|c: char| c.is_numeric() || c == '.') == "python")
    {
        let mut options = words.clone().take_while(|word| word.starts_with('-'));
        if options.any(|option| option.len() <= 4 && option.contains(['I', 'E'])) {
            bail!(
                Code::NotSealed
                    .because(format!(
                        "with -I or -E, Python would import another checkout through {}",
                        install.display()
                    ))
                    .hint(format!(
                        "drop that option, or have `setup` in {CONFIG_FILE} make an environment and run its .venv/bin/python"
                    ))
            );
        }
    }
    Ok(())
}
