//! Moving the target to a verified commit, in a way that survives a kill at any point.

use anyhow::bail;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Failure, Result};
use crate::event::Observer;
use crate::gate::Gate;
use crate::git::{Oid, Rollback, Worktree};
use crate::store::{Landing, Lock, digest};
use crate::text::{self, quote};

/// Written before the target moves and removed once all is recorded. It also tells our own hook
/// that this very update is verified.
#[derive(Serialize, Deserialize)]
pub struct Journal {
    pub target: String,
    pub base: Oid,
    pub commit: Oid,
    pub beads: Vec<Arrived>,
}

#[derive(Serialize, Deserialize)]
pub struct Arrived {
    pub bead: String,
    pub landing: Landing,
    pub spec_changed: Vec<String>,
}

fn journal_file(target: &str) -> String {
    format!("landing-{}.json", digest(target))
}

/// Goes with the journal, where the target has a checkout.
fn rollback_file(target: &str) -> String {
    format!("rollback-{}.json", digest(target))
}

impl Gate {
    /// Waits for the turn to land on `target`, then finishes or undoes what a killed run left.
    pub(super) fn take_turn(&self, target: &str, observer: &dyn Observer) -> Result<Lock> {
        let name = format!("land-{}", digest(target));
        let lock = self.store.try_lock(&name)?.map_or_else(
            || {
                observer.note(&format!("waiting for another merge into {target}"));
                self.store.lock(&name)
            },
            Ok,
        )?;
        if let Some(journal) = self.store.load::<Journal>(&journal_file(target))? {
            self.repo.break_dead_lock(target, &journal.commit)?;
            self.conclude(&journal)?;
        }
        Ok(lock)
    }

    pub(in crate::gate) fn is_landing(&self, target: &str, old: Option<&Oid>, new: &Oid) -> bool {
        self.store
            .recall::<Journal>(&journal_file(target))
            .is_some_and(|journal| journal.commit == *new && Some(&journal.base) == old)
    }

    /// The target's checkout, if it has one and is free to move.
    pub(super) fn target_checkout(&self, target: &str) -> Result<Option<Worktree>> {
        if self.repo.is_being_rewritten(target) {
            bail!(
                Code::TargetBusy
                    .because(format!("{target} is in the middle of a rebase or a bisect"))
                    .hint("finish it, or end it with `git rebase --abort` or `git bisect reset`")
            );
        }
        self.repo.worktree_of(target)
    }

    /// Returns whether it landed; it does not if someone else moved the target first.
    pub(super) fn advance(
        &self,
        journal: &Journal,
        lock: &Lock,
        observer: &dyn Observer,
    ) -> Result<bool> {
        let Journal { target, base, commit, beads } = journal;
        let unmoved = || -> Result<bool> {
            Ok(self.repo.local_branch(target)?.is_some_and(|branch| branch.tip == *base))
        };
        let checkout = self.target_checkout(target)?;
        crate::run::check_interrupt()?;
        if !unmoved()? {
            return Ok(false);
        }
        match &checkout {
            Some(worktree) => self.store.save(
                &rollback_file(target),
                &Rollback::prepare(&worktree.path, &self.repo.changed_paths(base, commit)?),
            )?,
            None => self.store.forget(&rollback_file(target))?,
        }
        self.store.save(&journal_file(target), journal)?;
        let names: Vec<String> = beads.iter().map(|arrived| arrived.bead.clone()).collect();
        let action = format!("ralph merge {}", text::some_of(&names));
        let moved = match &checkout {
            Some(worktree) => worktree.fast_forward(target, commit, &action, &lock.file),
            None => self
                .repo
                .move_branch(target, commit, base, &action, &lock.file)
                .map(|()| Vec::new()),
        };
        let landed = self.conclude(journal)?;
        match moved {
            Ok(said) if landed => {
                text::plain(&said).lines().for_each(|line| observer.note(line));
                Ok(true)
            }
            Err(_) if landed => Ok(true),
            Err(error) if unmoved()? => bail!(
                Code::TargetBusy
                    .because(format!("git could not move {target}, which is unchanged"))
                    .detail(Failure::of(&error).detail.unwrap_or_default())
                    .hint(format!(
                        "fix what git reports, then run `git ralph merge {}`; the pass is cached",
                        names.iter().map(|name| quote(name)).collect::<Vec<_>>().join(" ")
                    ))
            ),
            _ => Ok(false),
        }
    }

    /// Records the landing if the target moved, and otherwise puts its files back.
    fn conclude(&self, journal: &Journal) -> Result<bool> {
        let tip = self.repo.local_branch(&journal.target)?.map(|branch| branch.tip);
        let exists = self.repo.has_commit(&journal.commit);
        let landed = match &tip {
            Some(tip) if exists => self.repo.is_ancestor(&journal.commit, tip)?,
            _ => false,
        };
        if landed {
            for Arrived { bead, landing, spec_changed } in &journal.beads {
                if !self
                    .store
                    .bead(bead)
                    .is_ok_and(|record| record.landing.as_ref() == Some(landing))
                {
                    self.record_landing(bead, landing, &journal.commit, spec_changed)?;
                }
            }
        } else if let Some(worktree) = self
            .repo
            .worktree_of(&journal.target)?
            .filter(|_| exists && tip.as_ref() == Some(&journal.base))
        {
            self.put_back(&worktree, journal).map_err(|error| {
                let failure = Failure::of(&error);
                Code::TargetBusy
                    .because(format!(
                        "a landing on {} failed, and not all files in {} could be put back",
                        journal.target,
                        worktree.path.display()
                    ))
                    .detail(failure.detail.unwrap_or(failure.message))
                    .hint("make room or fix the permissions, then merge again, which puts them back first")
            })?;
        }
        self.store.forget(&journal_file(&journal.target))?;
        self.store.forget(&rollback_file(&journal.target))?;
        Ok(landed)
    }

    /// git writes the files, then the index, then the branch, and may have stopped anywhere.
    fn put_back(&self, worktree: &Worktree, journal: &Journal) -> Result<()> {
        let Journal { target, base, commit, .. } = journal;
        if !worktree.undo_checkout(commit, base)?
            && let Some(rollback) = self.store.recall::<Rollback>(&rollback_file(target))
        {
            rollback.run(&worktree.path, &self.repo.changed_paths(base, commit)?, commit)?;
        }
        Ok(())
    }
}
