//! The gate's worktrees: taking one, and making it hold exactly the tree under test.

mod checkouts;
mod copies;
mod environment;
mod escapes;
mod litter;
pub mod location;
mod packages;
mod shelf;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::bail;
use serde::{Deserialize, Serialize};

pub use copies::Copies;
pub use environment::Environment;
pub use shelf::{SHELF_PREFIX, Shelf, Turn};

use super::Gate;
use super::engine::{Job, Site, TreeFiles};
use crate::error::{Code, Context, Result};
use crate::event::Observer;
use crate::git::{Checkout, Oid, Repo, is_orphan, remove_all};
use crate::spec::{CONFIG_FILE, Config, Criterion, Globs};
use crate::store::{Lock, Store, digest};
use crate::text;
use checkouts::Checkouts;
use litter::{Litter, Stamp};
use location::{Location, Nesting};
use packages::Packages;

const STATE: &str = "slot.json";
const WRITTEN: &str = "written.json";

/// A gate worktree that is ours alone for as long as this lives.
pub struct Slot<'a> {
    pub number: usize,
    pub lock: Lock,
    pub checkout: Checkout,
    /// The path that we print, which may be a link to the checkout.
    pub shown: PathBuf,
    nesting: Option<Nesting>,
    /// Set once the files are in place.
    pub environment: OnceLock<Environment<'a>>,
}

/// What a slot holds. It is stored with the worktree, and absent while that is being changed.
#[derive(Default, Serialize, Deserialize)]
struct State {
    setup: Option<String>,
    /// What `setup` left, by path.
    made: BTreeMap<String, Stamp>,
    /// The packages that `setup` left.
    #[serde(default)]
    packages: Packages,
}

/// The commit whose files were last written. Unlike `State`, it outlives a failed setup.
#[derive(Serialize, Deserialize)]
struct Written {
    commit: Oid,
}

impl Gate {
    pub(super) fn lock_slot(&self, number: usize) -> Result<Option<Lock>> {
        self.store.try_lock(&format!("slot-{number}"))
    }

    /// The first slot that is free, and whose folder is ours or absent.
    pub(super) fn take_slot(
        &self,
        location: &Location,
        commit: &Oid,
        observer: &dyn Observer,
    ) -> Result<Slot<'_>> {
        let nesting = location.nesting;
        if let Some(nesting) = nesting.filter(|nesting| *nesting != Nesting::Configured) {
            observer.warn(&format!(
                "this run is not sealed from your checkout, because {}; {}",
                nesting.cause(),
                nesting.remedy(&self.repo)
            ));
        }
        let mut number = 0;
        loop {
            number += 1;
            let Some(lock) = self.lock_slot(number)? else { continue };
            let (shown, real) = (location.shown(number), location.real(number));
            let mut checkout =
                self.repo.owned_checkout(&real).filter(|_| location.is_linked(number));
            if checkout.is_none() {
                let worktrees = self.store.lock("worktrees")?;
                checkout = create_slot(&self.repo, location, number, commit, &worktrees)?;
            }
            match checkout {
                Some(checkout) if checkout.is_on_branch() => {
                    observer.warn(&format!("someone has checked a branch out in {}, so it is left alone", shown.display()));
                }
                Some(checkout) => {
                    let environment = OnceLock::new();
                    return Ok(Slot { number, lock, checkout, shown, nesting, environment });
                }
                None => observer.warn(&format!(
                    "{} is not provably the gate's worktree, so it is left alone; delete it if nobody needs it",
                    location::resolve(&shown).display()
                )),
            }
        }
    }
}

/// Makes the slot's worktree and its link, and removes the one that the slot had elsewhere.
/// `None` if something that is not ours is in the way.
fn create_slot(
    repo: &Repo,
    location: &Location,
    number: usize,
    commit: &Oid,
    worktrees: &Lock,
) -> Result<Option<Checkout>> {
    let real = location.real(number);
    let remove =
        |it: &Path| remove_all(it).with_context(|| format!("cannot remove {}", it.display()));
    location::make_worktree_root(repo)?;
    for earlier in repo.gate_worktrees() {
        if earlier.path != real && location::slot_number(&earlier.path) == Some(number) {
            match repo.owned_checkout(&earlier.path) {
                Some(checkout) if checkout.is_on_branch() => continue,
                Some(checkout) => remove(&checkout.path)?,
                // The repository was moved or copied, and only its record of the worktree is ours.
                None => {}
            }
            remove(&earlier.git_dir)?;
        }
    }
    // Left by a repository that once had this one's path.
    if location.is_in_cache() && is_orphan(&real) {
        remove(&real)?;
    }
    if !location.link(number)? {
        return Ok(repo.owned_checkout(&location.shown(number)).filter(Checkout::is_on_branch));
    }
    match repo.owned_checkout(&real) {
        Some(checkout) => Ok(Some(checkout)),
        None => repo.create_checkout(&real, commit, &worktrees.file),
    }
}

/// What a run of `commit` would redirect into the gate worktree, for people to read.
pub fn redirections(repo: &Repo, config: &Config, commit: &Oid) -> Result<Vec<String>> {
    let gate = Location::find(repo, config).real(1);
    let checkouts = Checkouts::new(repo, &gate, &repo.tree_of(commit)?);
    Ok(environment::describe(&checkouts, &repo.root(), config.setup.is_some()))
}

impl Drop for Slot<'_> {
    /// A branch that a criterion checked out must not look like a person's.
    fn drop(&mut self) {
        if self.checkout.is_on_branch() {
            self.checkout.detach().ok();
        }
    }
}

/// What was found on the way from the last run's files to this one's.
#[derive(Default)]
struct Reused {
    untracked: Vec<PathBuf>,
    changed: Vec<PathBuf>,
}

/// What a slot is to hold.
pub struct Contents<'a> {
    pub job: &'a Job<'a>,
    pub files: &'a TreeFiles<'a>,
    pub copies: &'a Copies,
    /// A digest of all that `setup` depends on besides the tree.
    pub context: &'a str,
}

impl<'a> Slot<'a> {
    /// Leaves the job's tracked files, the copied files, what `setup` makes and the `keep`
    /// paths, and nothing else.
    pub fn prepare(
        &self,
        gate: &'a Gate,
        contents: &Contents<'_>,
        site: &Site<'_, '_>,
        run_dir: &Path,
    ) -> Result<()> {
        let Contents { job, files, copies, context } = *contents;
        let (repo, config, checkout) = (&gate.repo, job.config, &self.checkout);
        let store = Store::new(&checkout.git_dir);
        let state: Option<State> = store.recall(STATE);
        store.forget(STATE)?;
        let reused = self.write_files(repo, job)?;
        let mut state = state.filter(|_| reused.is_some()).unwrap_or_default();
        let Reused { untracked, changed } = reused.unwrap_or_default();
        let mut setup = match &config.setup_inputs {
            Some(inputs) if config.setup.is_some() => {
                Some(digest(&(context, files.digest(inputs)?)))
            }
            _ => None,
        };
        let litter = Litter::new(checkout, &config.keep)?;
        let items = litter.expand(&[untracked, checkout.untracked_in_submodules()?].concat())?;
        let packages = litter.packages(&items)?;
        // An installer need not remove what another tree asked for, so it starts from nothing.
        let needs_others = match state.setup.as_ref().zip(setup.as_ref()) {
            Some((before, now)) => before != now,
            None => changed.iter().any(|path| packages::lists_packages(path)),
        };
        if needs_others || packages != state.packages {
            packages.remove(&checkout.path)?;
            state = State::default();
        }
        if setup.is_none() || setup != state.setup || !litter.is_intact(&state.made) {
            (state.setup, state.made) = Default::default();
        }
        litter.sweep(&items, &state.made)?;
        copies.place(gate, &checkout.path, job.commit)?;
        self.seal(repo, job)?;
        let needs_setup = config.setup.is_some() && state.setup.is_none();
        if needs_setup {
            self.run_setup(config, site, run_dir)?;
            // What it did to tracked files is undone before the next run, so it must run again.
            if setup.is_some() && !checkout.is_pristine()? {
                setup = None;
            }
        }
        if needs_setup || copies.sources().next().is_some() {
            let items = litter.items()?;
            state.packages = litter.packages(&items)?;
            if needs_setup && setup.is_some() {
                state.made = litter::stamps(&items);
            }
        }
        store.save(STATE, &State { setup, ..state })
    }

    /// Puts the tracked files in place. `None` if the worktree had to be emptied first.
    fn write_files(&self, repo: &Repo, job: &Job<'_>) -> Result<Option<Reused>> {
        let (checkout, store) = (&self.checkout, Store::new(&self.checkout.git_dir));
        let written = store.recall::<Written>(WRITTEN).map(|written| written.commit);
        store.forget(WRITTEN)?;
        checkout.break_locks();
        let reuse = |from: Oid| {
            let changed = repo.changed_paths(&from, job.commit).ok()?;
            let untracked = self.check_out(repo, [&from, job.commit], &changed).ok()?;
            Some(Reused { untracked, changed })
        };
        let reused = written.filter(|_| !job.options.fresh).and_then(reuse);
        if reused.is_none() {
            // The `keep` paths go too: any of them may hold files that an earlier commit tracked.
            checkout.forget_files();
            let litter = Litter::new(checkout, &[])?;
            litter.sweep(&litter.items()?, &BTreeMap::new())?;
            checkout.fill(job.commit, &self.lock.file)?;
        }
        store.save(WRITTEN, &Written { commit: job.commit.clone() })?;
        checkout.fill_submodules(repo)?;
        Ok(reused)
    }

    /// Keeps the commands that follow away from the other checkouts, or refuses the tree.
    fn seal(&self, repo: &'a Repo, job: &Job<'_>) -> Result<()> {
        let (config, checkout) = (job.config, &self.checkout);
        let checkouts = Checkouts::new(repo, &checkout.path, &repo.tree_of(job.commit)?);
        escapes::require_safe_links(repo, &checkouts, checkout, config, job.base)?;
        if let Some(nesting) = self.nesting {
            escapes::require_manifests(repo, &checkout.path, nesting)?;
            if config.setup.is_none() {
                escapes::link_own_packages(repo, &checkouts, nesting)?;
            }
        }
        if self.environment.get().is_none() {
            let environment = Environment::new(repo, checkouts, checkout, config.setup.is_some())?;
            self.environment.get_or_init(|| environment);
        }
        Ok(())
    }

    /// Goes from one commit's files to another's, and returns the untracked paths.
    fn check_out(
        &self,
        repo: &Repo,
        [from, to]: [&Oid; 2],
        changed: &[PathBuf],
    ) -> Result<Vec<PathBuf>> {
        let (checkout, lock) = (&self.checkout, &self.lock.file);
        checkout.retire_submodules(repo, to, changed)?;
        // git rewrites only the files that differ, but `.gitattributes` changes how all are written.
        if changed.iter().any(|path| path.ends_with(".gitattributes")) {
            checkout.empty(lock)?;
        } else if let Ok(untracked) = checkout.switch([from, to], changed, lock) {
            return Ok(untracked);
        }
        checkout.reset(to, lock)
    }

    fn run_setup(&self, config: &Config, site: &Site<'_, '_>, run_dir: &Path) -> Result<()> {
        let setup = Criterion {
            timeout_ms: config.setup_timeout_ms,
            ..Criterion::new("setup", config.setup.clone())
        };
        let outcome = site.execute(&setup, "setup", &run_dir.join("setup.log"))?;
        let how = match outcome.exit_code {
            Some(0) => return self.require_unmodified(config, "setup"),
            Some(code) => format!("failed with exit code {code}"),
            None => "ran past `setup_timeout`".to_owned(),
        };
        bail!(
            Code::SetupFailed
                .because(format!(
                    "setup (`{}`) {how}",
                    text::one_line(config.setup.as_deref().unwrap_or_default())
                ))
                .detail(outcome.excerpt)
                .hint(format!(
                    "mend the bead, or `setup` in {CONFIG_FILE}; the full output is in {}",
                    outcome.log.display()
                ))
        )
    }

    /// A pass on files that the run itself changed proves nothing about the commit.
    pub fn require_unmodified(&self, config: &Config, culprit: &str) -> Result<()> {
        let mut modified = self.checkout.modified()?;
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
}
