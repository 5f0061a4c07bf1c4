//! The gate's worktrees: taking one, and making it hold exactly the tree under test.

mod copies;
mod litter;
mod shelf;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::bail;
use serde::{Deserialize, Serialize};

pub use copies::Copies;
pub use shelf::{SHELF_PREFIX, Shelf, Turn};

use super::Gate;
use super::engine::{Job, Site, TreeFiles};
use crate::error::{Code, Result};
use crate::event::Observer;
use crate::git::{Checkout, Oid};
use crate::spec::{CONFIG_FILE, Config, Criterion, Globs};
use crate::store::{Lock, Store, digest};
use crate::text;
use litter::{Litter, Stamp};

pub const SLOT_PREFIX: &str = "ralph-gate-";
const STATE: &str = "slot.json";
const WRITTEN: &str = "written.json";

/// A gate worktree that is ours alone for as long as this lives.
pub struct Slot {
    pub number: usize,
    pub lock: Lock,
    pub checkout: Checkout,
}

/// What a slot holds. It is stored with the worktree, and absent while that is being changed.
#[derive(Default, Serialize, Deserialize)]
struct State {
    setup: Option<String>,
    /// What `setup` left, by path.
    made: BTreeMap<String, Stamp>,
}

/// The commit whose files were last written. Unlike `State`, it outlives a failed setup.
#[derive(Serialize, Deserialize)]
struct Written {
    commit: Oid,
}

impl Gate {
    pub(super) fn slot_path(&self, number: usize) -> PathBuf {
        self.worktree_root().join(format!("{SLOT_PREFIX}{number}"))
    }

    pub(super) fn lock_slot(&self, number: usize) -> Result<Option<Lock>> {
        self.store.try_lock(&format!("slot-{number}"))
    }

    /// The first slot that is free, and whose folder is ours or absent.
    pub(super) fn take_slot(&self, commit: &Oid, observer: &dyn Observer) -> Result<Slot> {
        let mut number = 0;
        loop {
            number += 1;
            let Some(lock) = self.lock_slot(number)? else { continue };
            let path = self.slot_path(number);
            let mut checkout = self.repo.owned_checkout(&path);
            if checkout.is_none() {
                let worktrees = self.store.lock("worktrees")?;
                self.make_worktree_root()?;
                checkout =
                    self.repo.create_checkout(&self.slot_path(number), commit, &worktrees.file)?;
            }
            match checkout {
                Some(checkout) if checkout.is_on_branch() => {
                    observer.warn(&format!("someone has checked a branch out in {}, so it is left alone", path.display()));
                }
                Some(checkout) => return Ok(Slot { number, lock, checkout }),
                None => observer.warn(&format!(
                    "{} is not provably the gate's worktree, so it is left alone; delete it if nobody needs it",
                    path.display()
                )),
            }
        }
    }
}

impl Drop for Slot {
    /// A branch that a criterion checked out must not look like a person's.
    fn drop(&mut self) {
        if self.checkout.is_on_branch() {
            self.checkout.detach().ok();
        }
    }
}

/// What a slot is to hold.
pub struct Contents<'a> {
    pub job: &'a Job<'a>,
    pub files: &'a TreeFiles<'a>,
    pub copies: &'a Copies,
    /// A digest of all that `setup` depends on besides the tree.
    pub context: &'a str,
}

impl Slot {
    /// Leaves the job's tracked files, the copied files, what `setup` makes and the `keep`
    /// paths, and nothing else.
    pub fn prepare(
        &self,
        gate: &Gate,
        contents: &Contents<'_>,
        site: &Site<'_>,
        run_dir: &Path,
    ) -> Result<()> {
        let Contents { job, files, copies, context } = *contents;
        let (config, checkout) = (job.config, &self.checkout);
        let store = Store::new(&checkout.git_dir);
        let mut state: State =
            store.recall(STATE).filter(|_| !job.options.fresh).unwrap_or_default();
        store.forget(STATE)?;
        let mut setup = match &config.setup_inputs {
            Some(inputs) if config.setup.is_some() => {
                Some(digest(&(context, files.digest(inputs)?)))
            }
            _ => None,
        };
        if setup.is_none() || setup != state.setup {
            (state.setup, state.made) = Default::default();
        }
        let written = store.recall::<Written>(WRITTEN).map(|written| written.commit);
        store.forget(WRITTEN)?;
        checkout.break_locks();
        let reused = written
            .filter(|_| !job.options.fresh)
            .and_then(|written| self.check_out(gate, &written, job.commit).ok());
        if reused.is_none() {
            // The `keep` paths go too: any of them may hold files that an earlier commit tracked.
            checkout.forget_files();
            Litter::new(checkout, &[])?.sweep(&checkout.untracked()?, &BTreeMap::new())?;
            checkout.fill(job.commit, &self.lock.file)?;
            state = State::default();
        }
        store.save(WRITTEN, &Written { commit: job.commit.clone() })?;
        checkout.fill_submodules(&gate.repo)?;
        let litter = Litter::new(checkout, &config.keep)?;
        if !litter.is_intact(&state.made) {
            (state.setup, state.made) = Default::default();
        }
        let untracked = [reused.unwrap_or_default(), checkout.untracked_in_submodules()?].concat();
        litter.sweep(&untracked, &state.made)?;
        copies.place(gate, &checkout.path, job.commit)?;
        if config.setup.is_some() && state.setup.is_none() {
            self.run_setup(config, site, run_dir)?;
            // What it did to tracked files is undone before the next run, so it must run again.
            if setup.is_some() && !checkout.is_pristine()? {
                setup = None;
            }
            if setup.is_some() {
                state.made = litter.stamps()?;
            }
        }
        store.save(STATE, &State { setup, made: state.made })
    }

    /// Goes from one commit's files to another's, and returns the untracked paths.
    fn check_out(&self, gate: &Gate, from: &Oid, to: &Oid) -> Result<Vec<PathBuf>> {
        let (checkout, lock) = (&self.checkout, &self.lock.file);
        let changed = &gate.repo.changed_paths(from, to)?;
        checkout.retire_submodules(&gate.repo, to, changed)?;
        // git rewrites only the files that differ, but `.gitattributes` changes how all are written.
        if changed.iter().any(|path| path.ends_with(".gitattributes")) {
            checkout.empty(lock)?;
        } else if let Ok(untracked) = checkout.switch([from, to], changed, lock) {
            return Ok(untracked);
        }
        checkout.reset(to, lock)
    }

    fn run_setup(&self, config: &Config, site: &Site<'_>, run_dir: &Path) -> Result<()> {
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
