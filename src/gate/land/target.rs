//! The branch that beads land on. Only a passed verdict can move it.

use anyhow::{bail, ensure};

use super::combine::Strategy;
use super::journal::{self, Arrived, Journal};
use super::plain;
use super::upstream::{self, Pushed, Upstream};
use crate::context::Gate;
use crate::error::{Code, Failure, Result, contain};
use crate::gate::policy;
use crate::git::{Rewritten, Rollback, Worktree};
use crate::model::{BranchName, Observer, Oid, Passed};
use crate::run;
use crate::store::{Lock, digest};
use crate::text::{self, quote};

/// The target, while it is our turn to land on it.
pub struct Target<'a> {
    gate: &'a Gate,
    pub name: BranchName,
    lock: Lock,
}

#[derive(PartialEq)]
pub enum Advance {
    Landed,
    /// Someone else moved the target first.
    Overtaken,
}

/// What a round builds on.
pub struct Footing {
    /// The target's tip here.
    local: Oid,
    /// That tip or, for a push, that tip together with the upstream's.
    pub base: Oid,
    pub upstream: Option<Upstream>,
}

impl Footing {
    /// The upstream, if a push would also publish commits that the target has already.
    pub fn unpublished(&self) -> Option<&Upstream> {
        self.upstream.as_ref().filter(|upstream| upstream.tip.as_ref() != Some(&self.base))
    }
}

impl<'a> Target<'a> {
    /// Begins the turn by finishing or undoing what a killed run left.
    pub fn take(
        gate: &'a Gate,
        name: BranchName,
        lock: Lock,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let target = Self { gate, name, lock };
        if let Some(journal) = gate.store.load::<Journal>(&journal::file_of(&target.name))? {
            gate.repo.break_dead_lock(&target.name, &journal.commit)?;
            target.conclude(&journal)?;
        }
        for journal in
            upstream::unfinished(&gate.store).iter().filter(|it| it.target == target.name)
        {
            match contain(Upstream::fetch(&gate.repo, &target.name))? {
                Ok(upstream) if upstream.holds(&gate.repo, &journal.commit)? => {
                    target.follow_push(journal, observer)?;
                }
                Ok(_) => upstream::forget(&gate.store, journal)?,
                Err(failure) => observer.warn(&format!(
                    "cannot tell whether an earlier merge pushed {}: {}",
                    journal.commit.short(),
                    failure.message
                )),
            }
        }
        Ok(target)
    }

    fn tip(&self) -> Result<Oid> {
        Ok(policy::receiver(&self.gate.repo, &self.name)?.require_base()?.clone())
    }

    /// With the strategy of a push, it fetches the upstream.
    pub fn footing(&self, push: Option<Strategy>) -> Result<Footing> {
        let (repo, name) = (&self.gate.repo, &self.name);
        let upstream = push.map(|_| Upstream::fetch(repo, name)).transpose()?;
        let local = self.tip()?;
        let base = match upstream.as_ref().zip(push) {
            Some((upstream, strategy)) => upstream.with_local(repo, name, &local, strategy)?,
            None => local.clone(),
        };
        Ok(Footing { local, base, upstream })
    }

    /// The target's checkout, if it has one. It is an error if that is not free to move.
    pub fn checkout(&self) -> Result<Option<Worktree>> {
        if self.gate.repo.is_being_rewritten(&self.name) {
            bail!(
                Code::TargetBusy
                    .because(format!("{} is in the middle of a rebase or a bisect", self.name))
                    .hint("finish it, or end it with `git rebase --abort` or `git bisect reset`")
            );
        }
        self.gate.repo.worktree_of(&self.name)
    }

    fn is_at(&self, commit: &Oid) -> Result<bool> {
        Ok(self.gate.repo.local_branch(&self.name)?.is_some_and(|branch| branch.tip == *commit))
    }

    /// Saved with the journal: how the checkout's files were before the landing.
    fn rollback_file(&self) -> String {
        format!("rollback-{}.json", digest(&self.name))
    }

    /// Moves the upstream, if the footing has one, and then the branch here.
    pub fn advance(
        &self,
        passed: &Passed,
        footing: &Footing,
        beads: &[Arrived],
        observer: &dyn Observer,
    ) -> Result<Advance> {
        ensure!(*passed.base() == footing.base, "the verdict is for another base");
        let journal = Journal {
            target: self.name.clone(),
            base: footing.local.clone(),
            commit: passed.commit().clone(),
            beads: beads.to_vec(),
            history: self.gate.store.history_length(),
        };
        let Some(upstream) = &footing.upstream else { return self.move_branch(&journal, observer) };
        run::check_interrupt()?;
        if !self.is_at(&footing.local)? {
            return Ok(Advance::Overtaken);
        }
        match upstream.push(self.gate, &journal, &self.lock.file, observer)? {
            Pushed::Published => self.follow_push(&journal, observer).map(|()| Advance::Landed),
            Pushed::Lost => Ok(Advance::Overtaken),
        }
    }

    /// The beads have landed on the remote, whether or not the branch here can follow.
    fn follow_push(&self, journal: &Journal, observer: &dyn Observer) -> Result<()> {
        let (Gate { repo, store }, name) = (self.gate, &self.name);
        journal.record(self.gate)?;
        let local = Journal { base: self.tip()?, ..journal.clone() };
        let moved = if journal.has_landed(repo)? {
            Ok(Advance::Landed)
        } else if repo.is_ancestor(&local.base, &local.commit)? {
            contain(self.move_branch(&local, observer))?
        } else {
            Ok(Advance::Overtaken)
        };
        let why = match moved {
            Ok(Advance::Landed) => return upstream::forget(store, journal),
            Ok(Advance::Overtaken) => "it has new commits".to_owned(),
            Err(failure) => text::one_line(&failure.detail.unwrap_or(failure.message)),
        };
        observer.warn(&format!(
            "{} is pushed, but {name} here could not follow: {why}; catch up with `git pull`",
            journal.commit.short()
        ));
        upstream::forget(store, journal)
    }

    fn move_branch(&self, journal: &Journal, observer: &dyn Observer) -> Result<Advance> {
        let (Gate { repo, store }, name) = (self.gate, &self.name);
        let Journal { base, commit, beads, .. } = journal;
        plain::wait(repo, store, name, observer)?;
        let checkout = self.checkout()?;
        run::check_interrupt()?;
        if !self.is_at(base)? {
            return Ok(Advance::Overtaken);
        }
        match &checkout {
            Some(worktree) => {
                let rollback =
                    Rollback::prepare(&worktree.path, &repo.changed_paths(base, commit)?);
                store.save(&self.rollback_file(), &rollback)?;
            }
            None => store.forget(&self.rollback_file())?,
        }
        store.save(&journal::file_of(name), journal)?;
        let names: Vec<String> = beads.iter().map(|arrived| arrived.bead.to_string()).collect();
        let (action, lock) = (format!("ralph merge {}", text::some_of(&names)), &self.lock.file);
        let moved = match &checkout {
            Some(worktree) => worktree.fast_forward(name, commit, &action, lock),
            None => repo.move_branch(name, commit, base, &action, lock).map(|()| Vec::new()),
        };
        let advance = self.conclude(journal)?;
        match moved {
            Ok(said) => text::plain(&said).lines().for_each(|line| observer.note(line)),
            Err(error) if self.is_at(base)? && advance != Advance::Landed => bail!(
                Code::TargetBusy
                    .because(format!("git could not move {name}, which is unchanged"))
                    .detail(Failure::of(&error).detail.unwrap_or_default())
                    .hint(format!(
                        "fix what git reports, then run `git ralph merge {}`; the pass is cached",
                        names.iter().map(|name| quote(name)).collect::<Vec<_>>().join(" ")
                    ))
            ),
            Err(_) => {}
        }
        Ok(advance)
    }

    /// Records the landing if the target moved, and otherwise puts its files back.
    fn conclude(&self, journal: &Journal) -> Result<Advance> {
        let Gate { repo, store } = self.gate;
        let landed = journal.has_landed(repo)?;
        if landed {
            journal.record(self.gate)?;
        } else if repo.has_commit(&journal.commit)
            && self.is_at(&journal.base)?
            && let Some(worktree) = repo.worktree_of(&self.name)?
            && let Err(error) = self.put_back(&worktree, journal)
        {
            let failure = Failure::of(&error);
            bail!(
                Code::TargetBusy
                    .because(format!(
                        "a landing on {} failed, and not all files in {} could be put back",
                        self.name,
                        worktree.path.display()
                    ))
                    .detail(failure.detail.unwrap_or(failure.message))
                    .hint("make room or fix the permissions, then merge again, which puts them back first")
            );
        }
        store.forget(&journal::file_of(&self.name))?;
        store.forget(&self.rollback_file())?;
        Ok(if landed { Advance::Landed } else { Advance::Overtaken })
    }

    /// git writes the files, then the index, then the branch, and may have stopped anywhere.
    fn put_back(&self, worktree: &Worktree, Journal { base, commit, .. }: &Journal) -> Result<()> {
        if worktree.staged_as(commit, base)?.is_some() {
            // If the user has edited one of the files since, they all stay.
            let back = |what: Rewritten| worktree.switch_back(commit, base, what);
            back(Rewritten::IndexAndFiles).or_else(|_| back(Rewritten::Index))?;
        } else if let Some(rollback) = self.gate.store.recall::<Rollback>(&self.rollback_file()) {
            rollback.run(&worktree.path, &self.gate.repo.changed_paths(base, commit)?, commit)?;
        }
        Ok(())
    }
}
