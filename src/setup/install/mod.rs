//! Putting our hooks in place beside whatever is there, and taking them out again.

pub mod shim;
pub mod wiring;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::bail;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::Gate;
use crate::error::{Code, Context, Result};
use crate::gate::hooks::Hook;
use crate::gate::policy;
use crate::git::{Repo, Worktree};
use crate::model::Observer;
use crate::spec::Config;
use crate::store::{Guarded, Record, Stored, write_atomically};
use wiring::{Owner, Wiring};

/// Beside the hooks folder; the shims know this name too.
const KEPT_DIR: &str = crate::gate::worktree::commit_hooks::KEPT_HOOKS;
const SHARED_DIR: &str = ".githooks";
const EXECUTABLE: u32 = 0o777;

/// The hooks that the user asked for, so that `doctor` knows which are missing on purpose.
#[derive(Serialize, Deserialize)]
pub struct Choice {
    pub hooks: Vec<Hook>,
}

impl Stored for Choice {
    const RECORD: Record = Record::ChosenHooks;
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Installed,
    /// Installed, and the hook that was there runs first.
    Chained,
    /// Another tool's hook calls us already.
    Integrated,
    /// The file is not ours to edit: see `lines`.
    NeedsLines,
    Removed,
    /// Removed, and the earlier hook is back.
    Restored,
}

#[derive(Serialize, JsonSchema)]
pub struct Change {
    pub hook: String,
    pub action: Action,
    pub path: String,
    /// What to add to the file at `path` by hand.
    pub lines: Option<String>,
}

impl Change {
    fn new(hook: Hook, action: Action, path: &Path) -> Self {
        Self { hook: hook.to_string(), action, path: path.display().to_string(), lines: None }
    }

    fn by_hand(wiring: &Wiring) -> Self {
        match wiring.reaches_us() {
            true => Self::new(wiring.hook, Action::Integrated, &wiring.link),
            false => Self {
                lines: Some(wiring.lines_to_add()),
                ..Self::new(wiring.hook, Action::NeedsLines, &wiring.link)
            },
        }
    }
}

pub fn kept_dir(hooks_dir: &Path) -> PathBuf {
    hooks_dir.with_file_name(KEPT_DIR)
}

fn write_shim(path: &Path, hook: Hook, binary: Option<&Path>) -> Result<()> {
    let text = shim::text(hook, binary) + shim::appended(&wiring::read(path));
    write_atomically(path, text.as_bytes(), EXECUTABLE)
}

pub fn here(repo: &Repo) -> Worktree {
    Worktree::at(repo.work_dir.as_ref().unwrap_or(&repo.git_dir))
}

fn hooks_dir(repo: &Repo) -> Result<PathBuf> {
    let dir = here(repo).hooks_dir()?;
    Ok(dir.canonicalize().unwrap_or(dir))
}

/// The worktree that a path is a working file of.
fn worktree_holding(repo: &Repo, path: &Path) -> Result<Option<Worktree>> {
    let holders = repo
        .worktrees()?
        .into_iter()
        .filter(|worktree| path.starts_with(&worktree.path) && !path.starts_with(&repo.common_dir));
    Ok(holders.max_by_key(|worktree| worktree.path.as_os_str().len()))
}

/// Installs `hooks`, and removes those of ours that are not among them.
pub fn add(
    gate: &Gate,
    hooks: &[Hook],
    shared: bool,
    observer: &dyn Observer,
) -> Result<Vec<Change>> {
    let _lock = gate.store.lock(Guarded::Install)?;
    gate.repo.include_hooks_path()?;
    let dir = hooks_dir(&gate.repo)?;
    let binary = std::env::current_exe()?;
    if dir.exists() && !dir.is_dir() {
        bail!(
            Code::Usage
                .because(format!("core.hooksPath is {}, which turns all hooks off", dir.display()))
                .hint("run `git config --unset core.hooksPath`")
        );
    }
    settle_target(&gate.repo, observer)?;
    let mut changes = if shared { write_shared(&gate.repo, hooks)? } else { Vec::new() };
    let serves_others =
        gate.repo.hooks_path_is_global()? && worktree_holding(&gate.repo, &dir)?.is_none();
    for hook in Hook::ALL {
        let wiring = Wiring::with_config(hook, &dir, &here(&gate.repo).path, &gate.repo.config);
        if !hooks.contains(&hook) {
            changes.extend(remove_shim(&gate.repo, &wiring, &dir)?);
        } else if serves_others || wiring.owner == Owner::Config {
            changes.push(Change::by_hand(&wiring));
        } else if !changes.iter().any(|change| Path::new(&change.path) == wiring.link) {
            changes.push(add_shim(&gate.repo, &wiring, &dir, &binary)?);
            if let Some(script) = wiring.script.as_ref().filter(|_| !wiring.reaches_us()) {
                let lines = Some(format!("git-ralph hook {hook} \"$@\"\n"));
                changes.push(Change { lines, ..Change::new(hook, Action::NeedsLines, script) });
            }
        }
    }
    gate.repo.set_config("ralph.binary", &binary.to_string_lossy())?;
    gate.store.save("", &Choice { hooks: hooks.to_vec() })?;
    Ok(changes)
}

/// Hooks with no target would protect nothing, and look as if they did.
fn settle_target(repo: &Repo, observer: &dyn Observer) -> Result<()> {
    if policy::target_name(repo)?.is_some() {
        return Ok(());
    }
    let Some(branch) = repo.current_branch()?.filter(|name| !Config::default().requires_spec(name))
    else {
        return policy::load(repo).map(drop);
    };
    observer.note(&format!(
        "the protected branch is {branch}; change it with `git config ralph.target BRANCH`"
    ));
    repo.set_config("ralph.target", &branch)
}

fn write_shared(repo: &Repo, hooks: &[Hook]) -> Result<Vec<Change>> {
    let Some(work_dir) = &repo.work_dir else {
        bail!(
            Code::Usage
                .because("a bare repository has no files to share")
                .hint("run `git ralph install --shared` in a worktree")
        );
    };
    let write = |hook: &Hook| {
        let wiring = Wiring::of(*hook, &work_dir.join(SHARED_DIR), work_dir);
        if !matches!(wiring.owner, Owner::Nobody | Owner::Us) {
            return Ok(Change::by_hand(&wiring));
        }
        write_shim(&wiring.entry, *hook, None)?;
        Ok(Change::new(*hook, Action::Installed, &wiring.entry))
    };
    hooks.iter().map(write).collect()
}

fn add_shim(repo: &Repo, wiring: &Wiring, dir: &Path, binary: &Path) -> Result<Change> {
    let Wiring { hook, link, owner, .. } = wiring;
    let worktree = worktree_holding(repo, link)?;
    let tracked = worktree.as_ref().map_or(Ok(false), |worktree| worktree.tracks(link))?;
    let is_foreign = link.symlink_metadata().is_ok() && !wiring.has_shim();
    // Working files are the user's, and a manager would rewrite a hook that we wrapped.
    if matches!(owner, Owner::Husky | Owner::Lefthook)
        || tracked
        || (is_foreign && (worktree.is_some() || wiring.reaches_us()))
    {
        return Ok(Change::by_hand(wiring));
    }
    let kept = kept_dir(dir).join(hook.to_string());
    // The file may be what `uninstall` left of a shim to which another tool had added lines.
    let leftover = wiring::read(link);
    let their_lines = leftover
        .split_once(&format!("/{KEPT_DIR}/{hook}\" \"$@\" || exit\n"))
        .filter(|_| is_foreign);
    if let Some((_, lines)) = their_lines {
        write_atomically(link, (shim::text(*hook, None) + lines).as_bytes(), EXECUTABLE)?;
    } else if is_foreign {
        keep(link, &kept)?;
    }
    write_shim(link, *hook, Some(binary))?;
    if let Some(inside) =
        worktree.as_ref().and_then(|worktree| link.strip_prefix(&worktree.path).ok())
    {
        repo.exclude(inside)?;
    }
    let chained = kept.symlink_metadata().is_ok();
    if chained {
        mirror_neighbours(dir)?;
    }
    Ok(Change::new(*hook, if chained { Action::Chained } else { Action::Installed }, link))
}

pub fn remove(gate: &Gate, observer: &dyn Observer) -> Result<Vec<Change>> {
    let _lock = gate.store.lock(Guarded::Install)?;
    let mut changes = Vec::new();
    let own = gate.repo.common_dir.join("hooks");
    let current = hooks_dir(&gate.repo)?;
    let checkout = here(&gate.repo).path;
    // Ours may still be in git's own folder after another tool has moved `core.hooksPath`.
    for dir in [&current, &own.canonicalize().unwrap_or(own)] {
        for hook in Hook::ALL {
            changes.extend(remove_shim(&gate.repo, &Wiring::of(hook, dir, &checkout), dir)?);
        }
    }
    let left =
        Hook::ALL.map(|hook| Wiring::with_config(hook, &current, &checkout, &gate.repo.config));
    for link in left.iter().filter(|wiring| wiring.reaches_us()).map(|wiring| wiring.link.display())
    {
        observer.warn(&format!("{link} still calls git-ralph; that is yours to edit"));
    }
    gate.repo.unset_config("ralph.binary")?;
    gate.repo.drop_hooks_path()?;
    gate.store.forget(Record::ChosenHooks, "")?;
    Ok(changes)
}

fn remove_shim(repo: &Repo, wiring: &Wiring, dir: &Path) -> Result<Option<Change>> {
    let Wiring { hook, link, .. } = wiring;
    if !wiring.has_shim()
        || worktree_holding(repo, link)?.map_or(Ok(false), |worktree| worktree.tracks(link))?
    {
        return Ok(None);
    }
    let kept = kept_dir(dir).join(hook.to_string());
    let current = wiring::read(link);
    let appended = shim::appended(&current);
    if !appended.is_empty() {
        // Another tool added lines to our shim. Keep them, and still run the earlier hook first.
        let earlier = format!("\"${{0%/*}}/../{KEPT_DIR}/{hook}\" \"$@\" || exit\n");
        let text = format!("#!/bin/sh\n{}{appended}", if kept.exists() { &earlier } else { "" });
        write_atomically(link, text.as_bytes(), EXECUTABLE)?;
        return Ok(Some(Change::new(*hook, Action::Restored, link)));
    }
    if kept.symlink_metadata().is_err() {
        fs::remove_file(link)?;
        return Ok(Some(Change::new(*hook, Action::Removed, link)));
    }
    fs::rename(&kept, link)?;
    if !Hook::ALL.iter().any(|hook| kept_dir(dir).join(hook.to_string()).symlink_metadata().is_ok())
    {
        for mirror in
            fs::read_dir(kept_dir(dir))?.flatten().filter(|entry| entry.path().is_symlink())
        {
            fs::remove_file(mirror.path())?;
        }
        // It stays if it holds a superseded hook.
        fs::remove_dir(kept_dir(dir)).ok();
    }
    Ok(Some(Change::new(*hook, Action::Restored, link)))
}

/// Moves a hook to where the shim runs it, under its own name. One that was kept before, and
/// that this one has since replaced, is set aside.
fn keep(hook: &Path, kept: &Path) -> Result<()> {
    fs::create_dir_all(kept.parent().context("the hooks folder has no parent")?)?;
    if kept.symlink_metadata().is_ok() {
        let now = jiff::Timestamp::now().as_millisecond();
        fs::rename(kept, kept.with_extension(format!("superseded-{now}")))?;
    }
    fs::rename(hook, kept).with_context(|| format!("cannot move {}", hook.display()))
}

/// A kept hook finds its helpers through `dirname "$0"`, so they must seem to be beside it.
fn mirror_neighbours(dir: &Path) -> Result<()> {
    let folder = Path::new("..").join(dir.file_name().unwrap_or_default());
    for entry in fs::read_dir(dir)?.flatten() {
        let name = entry.file_name();
        let text = name.to_string_lossy();
        let is_ours = Hook::ALL
            .iter()
            .any(|hook| text == hook.to_string() || text == format!("{hook}.legacy"));
        let mirror = kept_dir(dir).join(&name);
        if !is_ours && !text.ends_with(".sample") && mirror.symlink_metadata().is_err() {
            std::os::unix::fs::symlink(folder.join(&name), mirror)?;
        }
    }
    Ok(())
}
