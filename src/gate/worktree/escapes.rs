//! Trees that would lead tools out of the gate worktree. They are refused before anything runs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::bail;

use super::checkouts::Checkouts;
use super::location::{Nesting, resolve};
use crate::error::{Code, Result};
use crate::git::{Checkout, Repo, is_redirected};
use crate::model::Oid;
use crate::spec::{Config, Globs};

/// Files that a tool looks for in parent folders when its own folder has none.
pub const MANIFESTS: [&str; 13] = [
    "Cargo.toml",
    "package.json",
    "pnpm-workspace.yaml",
    "deno.json",
    "go.mod",
    "go.work",
    "pyproject.toml",
    "pytest.ini",
    "setup.cfg",
    "tox.ini",
    "Gemfile",
    "settings.gradle",
    "settings.gradle.kts",
];

/// For a gate worktree inside the checkout, whose manifests would stand in for missing ones.
pub fn require_manifests(repo: &Repo, gate: &Path, nesting: Nesting) -> Result<()> {
    let root = repo.root();
    let is_missing = |name: &&&str| root.join(name).is_file() && !gate.join(name).is_file();
    match MANIFESTS.iter().find(is_missing) {
        Some(name) => bail!(refusal(repo, name, nesting)),
        None => Ok(()),
    }
}

fn refusal(repo: &Repo, missing: &str, nesting: Nesting) -> crate::error::Failure {
    Code::NotSealed
        .because(format!(
            "this tree has no {missing}, so tools would use the one in your checkout: the gate worktree is inside it, because {}",
            nesting.cause()
        ))
        .hint(nesting.remedy(repo))
}

/// In a JavaScript workspace, the checkout's `node_modules` has links to the checkout's own
/// packages. A gate worktree that borrows those modules gets links to its own packages.
pub fn link_own_packages(repo: &Repo, checkouts: &Checkouts<'_>, nesting: Nesting) -> Result<()> {
    let (root, gate) = (repo.root(), &checkouts.gate);
    let mut pending = vec![PathBuf::from("node_modules")];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(root.join(&folder)).into_iter().flatten() {
            let (entry, name) = entry.map(|it| (it.path(), it.file_name()))?;
            let path = folder.join(&name);
            if !entry.is_symlink() {
                let holds_links = name == ".bin" || name.as_encoded_bytes().starts_with(b"@");
                pending.extend(holds_links.then_some(path));
                continue;
            }
            let is_installed = resolve(&entry).starts_with(root.join("node_modules"));
            let Some(ours) = (!is_installed).then(|| checkouts.redirect(&entry)).flatten() else {
                continue;
            };
            if !ours.exists() {
                bail!(refusal(repo, &ours.strip_prefix(gate)?.to_string_lossy(), nesting));
            }
            if !is_redirected(gate, &path) && gate.join(&path).symlink_metadata().is_err() {
                fs::create_dir_all(gate.join(&folder))?;
                std::os::unix::fs::symlink(ours, gate.join(path))?;
            }
        }
    }
    Ok(())
}

/// Refuses a committed link out of the worktree if a verdict would rest on another checkout's
/// source, or if an installer might write or delete through it.
pub fn require_safe_links(
    repo: &Repo,
    checkouts: &Checkouts<'_>,
    checkout: &Checkout,
    config: &Config,
    base: Option<&Oid>,
) -> Result<()> {
    for link in checkout.tracked_links()? {
        let full = checkout.path.join(&link);
        // With `core.symlinks` off, git writes a plain file.
        let Ok(text) = fs::read_link(&full) else { continue };
        let target = resolve(&full.with_file_name("").join(&text));
        if target.starts_with(&checkout.path) {
            continue;
        }
        let name = link.to_string_lossy();
        let on_base = base.map(|base| repo.file_at(base, &name)).transpose()?.flatten();
        let is_new = on_base.as_deref() != Some(text.as_os_str().as_encoded_bytes());
        let is_kept = |keep: &[String]| Globs::new(keep).map(|keep| keep.matches(&link));
        if is_kept(&config.keep)?
            || is_kept(&Config::default().keep)?
            || config.setup.is_some() && is_new && target.is_dir()
            || checkouts.redirect(&target).is_some()
        {
            bail!(
                Code::NotSealed
                    .because(format!(
                        "the committed link {name} leads out of the worktree, to {}",
                        text.display()
                    ))
                    .hint("remove the link with `git rm`, or make it relative and keep it inside the tree")
            );
        }
    }
    Ok(())
}
