//! Making a gate worktree hold exactly the tree under test.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::bail;
use serde::{Deserialize, Serialize};

use super::checkouts::Checkouts;
use super::copied::CopiedFiles;
use super::environment::Environment;
use super::environment::python::{self, Layer};
use super::escapes;
use super::keep::Keep;
use super::packages::{self, Packages};
use super::shell::Shell;
use super::slot::Slot;
use super::untracked::{self, Stamp, UntrackedFiles};
use crate::error::{Code, Result};
use crate::git::{Checkout, Repo};
use crate::model::{COMMAND_NOT_FOUND, Oid, StepId};
use crate::run;
use crate::spec::{CONFIG_FILE, Config, Criterion, Globs};
use crate::store::{Record, Store, Stored};
use crate::text;

/// What a slot holds. It is stored with the worktree, and absent while that is being changed.
#[derive(Default, Serialize, Deserialize)]
struct SlotState {
    setup: Option<String>,
    /// What `setup` left, by path.
    made: BTreeMap<String, Stamp>,
    /// The packages that `setup` left.
    #[serde(default)]
    packages: Packages,
    /// The layers over the user's Python environments, into which `setup` may have installed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    layers: Vec<String>,
}

impl Stored for SlotState {
    const RECORD: Record = Record::Slot;
}

/// The commit whose files were last written. Unlike `SlotState`, it outlives a failed setup.
#[derive(Serialize, Deserialize)]
struct Written {
    commit: Oid,
}

impl Stored for Written {
    const RECORD: Record = Record::Written;
}

/// What a reused worktree had in it: its untracked paths, and the tracked ones that had to change.
#[derive(Default)]
struct Reused {
    untracked: Vec<PathBuf>,
    changed: Vec<PathBuf>,
}

/// What a gate worktree is to hold.
pub struct Contents<'a> {
    pub repo: &'a Repo,
    pub commit: &'a Oid,
    pub base: Option<&'a Oid>,
    pub config: &'a Config,
    pub copied: &'a CopiedFiles,
    /// A digest of all that `setup` depends on; `None` if it must run every time.
    pub setup_key: Option<String>,
    /// Whether to drop what `setup` made and what `keep` keeps.
    pub fresh: bool,
}

/// Leaves the commit's files, the copied files, what `setup` makes and the `keep` paths, and nothing
/// else. `variables` are for `setup`.
pub fn prepare<'a>(
    slot: &'a Slot,
    contents: &Contents<'a>,
    shell: &mut Shell<'a>,
    variables: &[(&'static str, String)],
) -> Result<()> {
    let (&Contents { repo, commit, config, copied, .. }, checkout) = (contents, &slot.checkout);
    shell.end_leftovers();
    let store = Store::new(&checkout.git_dir);
    let state: Option<SlotState> = store.recall("");
    store.forget(Record::Slot, "")?;
    let reused = write_files(slot, contents)?;
    let mut state = state.filter(|_| reused.is_some()).unwrap_or_default();
    let Reused { untracked: found, changed } = reused.unwrap_or_default();
    let mut setup = contents.setup_key.clone();
    let untracked = UntrackedFiles::new(checkout, Keep::new(&config.keep)?);
    let items = untracked.expand(&[found, checkout.untracked_in_submodules()?].concat())?;
    let packages = untracked.packages(&items)?;
    let checkouts = Checkouts::new(repo, &checkout.path, &repo.tree_of(commit)?);
    let layers = python::layers(&checkouts, checkout, || has_python(checkout, contents))?;
    let layer_names: Vec<String> =
        layers.iter().map(|layer| layer.folder.display().to_string()).collect();
    // An installer may leave packages that only the previous tree asked for, so those are deleted.
    let needs_others = match state.setup.as_ref().zip(setup.as_ref()) {
        Some((before, now)) => before != now,
        None => changed.iter().any(|path| packages::lists_packages(path)),
    };
    if needs_others || packages != state.packages || layer_names != state.layers {
        packages.remove(&checkout.path)?;
        state = SlotState::default();
    }
    if setup.is_none() || setup != state.setup || !untracked.is_intact(&state.made) {
        (state.setup, state.made) = Default::default();
    }
    untracked.sweep(&items, &state.made)?;
    copied.place(repo, &checkout.path, commit)?;
    shell.sealed = Some((slot, seal(slot, contents, checkouts, layers)?));
    let needs_setup = config.setup.is_some() && state.setup.is_none();
    if needs_setup {
        run_setup(checkout, config, shell, variables)?;
        // What it did to tracked files is undone before the next run, so it must run again.
        if setup.is_some() && !checkout.is_pristine()? {
            setup = None;
        }
    }
    if needs_setup || copied.sources().next().is_some() || layer_names != state.layers {
        let items = untracked.items()?;
        state.packages = untracked.packages(&items)?;
        if needs_setup && setup.is_some() {
            state.made = untracked::stamps(&items);
        }
    }
    store.save("", &SlotState { setup, layers: layer_names, ..state })
}

/// Whether the tree has Python files, or has removed the target's.
fn has_python(checkout: &Checkout, contents: &Contents<'_>) -> Result<bool> {
    let is_python = |path: &[u8]| path.ends_with(b".py");
    if !checkout.tracked_files(is_python)?.is_empty() {
        return Ok(true);
    }
    let Some(base) = contents.base else { return Ok(false) };
    let changed = contents.repo.changed(base, contents.commit)?;
    Ok(changed.iter().any(|path| is_python(path.as_bytes())))
}

/// Puts the tracked files in place. `None` if the worktree had to be emptied first.
fn write_files(slot: &Slot, contents: &Contents<'_>) -> Result<Option<Reused>> {
    let &Contents { repo, commit, fresh, .. } = contents;
    let checkout = &slot.checkout;
    let store = Store::new(&slot.checkout.git_dir);
    let written = store.recall::<Written>("").map(|written| written.commit);
    store.forget(Record::Written, "")?;
    checkout.break_locks();
    let reuse = |from: Oid| {
        let changed = repo.changed_paths(&from, commit).ok()?;
        let untracked = check_out(slot, repo, [&from, commit], &changed).ok()?;
        Some(Reused { untracked, changed })
    };
    let reused = written.filter(|_| !fresh).and_then(reuse);
    if reused.is_none() {
        run::check_interrupt()?;
        // The `keep` paths go too: any of them may hold files that an earlier commit tracked.
        checkout.forget_files();
        let untracked = UntrackedFiles::new(checkout, Keep::new(&[])?);
        untracked.sweep(&untracked.items()?, &BTreeMap::new())?;
        checkout.fill(commit, &slot.lock.file)?;
    }
    store.save("", &Written { commit: commit.clone() })?;
    checkout.fill_submodules(repo)?;
    Ok(reused)
}

/// Keeps the commands that follow away from the other checkouts, or refuses the tree.
fn seal<'a>(
    slot: &Slot,
    contents: &Contents<'a>,
    checkouts: Checkouts<'a>,
    layers: Vec<Layer>,
) -> Result<Environment<'a>> {
    let (&Contents { repo, base, config, .. }, checkout) = (contents, &slot.checkout);
    escapes::require_safe_links(repo, &checkouts, checkout, config, base)?;
    Environment::new(repo, checkouts, checkout, config.setup.is_some(), layers)
}

/// Goes from one commit's files to another's, and returns the untracked paths.
fn check_out(
    slot: &Slot,
    repo: &Repo,
    [from, to]: [&Oid; 2],
    changed: &[PathBuf],
) -> Result<Vec<PathBuf>> {
    let checkout = &slot.checkout;
    let lock = &slot.lock.file;
    checkout.retire_submodules(repo, to, changed)?;
    // git rewrites only the files that differ, but `.gitattributes` changes how all are written.
    if changed.iter().any(|path| path.ends_with(".gitattributes")) {
        checkout.empty(lock)?;
    } else if let Ok(untracked) = checkout.switch([from, to], changed, lock) {
        return Ok(untracked);
    }
    run::check_interrupt()?;
    checkout.reset(to, lock)
}

fn run_setup(
    checkout: &Checkout,
    config: &Config,
    shell: &Shell<'_>,
    variables: &[(&'static str, String)],
) -> Result<()> {
    let setup = Criterion {
        timeout_ms: config.setup_timeout_ms,
        ..Criterion::new("setup", config.setup.clone())
    };
    let outcome = shell.execute(&setup, &StepId { number: 0, label: "setup".into() }, variables)?;
    let how = match outcome.exit_code {
        Some(0) => return require_unmodified(checkout, config, "setup"),
        Some(code) => format!("failed with exit code {code}"),
        None => "ran past `setup_timeout`".to_owned(),
    };
    let remedy = match config.setup.as_deref().and_then(run::missing_program) {
        Some(program) if outcome.exit_code == Some(COMMAND_NOT_FOUND) => {
            format!("install `{program}`")
        }
        _ => "fix the files that it reads".to_owned(),
    };
    bail!(
        Code::SetupFailed
            .because(format!(
                "setup (`{}`) {how}",
                text::one_line(config.setup.as_deref().unwrap_or_default())
            ))
            .detail(outcome.excerpt)
            .hint(format!(
                "{remedy}, or change `setup` in {CONFIG_FILE}; the full output is in {}",
                outcome.log.display()
            ))
    )
}

/// A pass on files that the run itself changed proves nothing about the commit.
pub fn require_unmodified(checkout: &Checkout, config: &Config, culprit: &str) -> Result<()> {
    let mut modified = checkout.modified()?;
    if !modified.is_empty() {
        let allowed = Globs::new(&config.may_modify)?;
        modified.retain(|path| !allowed.matches(path));
    }
    if modified.is_empty() {
        return Ok(());
    }
    bail!(
        Code::WorktreeModified
            .because(format!("{culprit} changed tracked files: {}", text::some_of(&modified)))
            .hint(format!("commit those changes on the bead, use a command that only checks, or list the files under `may_modify` in {CONFIG_FILE}"))
    )
}
