//! The branch that beads land on. Only a passed verdict can move it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};

use super::combine::Strategy;
use super::journal::{Arrived, Journal, Stage};
use super::plain;
use super::recovery::{self, Fate};
use super::upstream::{Pushed, Upstream};
use crate::context::Gate;
use crate::error::{Code, Failure, Result, contain};
use crate::gate::policy;
use crate::git::{Rollback, Worktree};
use crate::model::{BranchName, Observer, Oid, Passed};
use crate::run;
use crate::store::Lock;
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

/// The command to repeat. An `undo` moves the target too, and brings no bead.
fn again(beads: &[&str]) -> String {
    let names: Vec<_> = beads.iter().map(|bead| quote(bead)).collect();
    if names.is_empty() {
        "it again".into()
    } else {
        format!("`git ralph merge {}`", names.join(" "))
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
        for journal in Journal::ours(&gate.store, &target.name)? {
            if matches!(journal.stage, Stage::Moving { .. }) {
                gate.repo.break_dead_lock(&target.name, &journal.commit)?;
            }
            if recovery::conclude(gate, &journal, observer)? == Fate::Pushed {
                target.follow_push(&journal, observer)?;
            }
        }
        Ok(target)
    }

    fn tip(&self) -> Result<Oid> {
        Ok(policy::receiver(&self.gate.repo, &self.name)?.require_base()?.clone())
    }

    /// With the strategy of a push, it fetches the upstream.
    pub fn footing(&self, push: Option<Strategy>) -> Result<Footing> {
        let repo = &self.gate.repo;
        let name = &self.name;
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

    /// Moves the upstream, if the footing has one, and then the branch here.
    pub fn advance(
        &self,
        passed: &Passed,
        footing: &Footing,
        beads: &[Arrived],
        observer: &dyn Observer,
    ) -> Result<Advance> {
        ensure!(*passed.base() == footing.base, "the verdict is for another base");
        let commits = [&footing.local, passed.commit()];
        let stage = match footing.upstream {
            Some(_) => Stage::Pushing,
            None => Stage::Moving { checkout: None, is_pushed: false },
        };
        let journal = Journal::new(&self.gate.store, stage, &self.name, commits, beads.to_vec());
        let Some(upstream) = &footing.upstream else {
            return self.move_branch(journal, false, observer);
        };
        run::check_interrupt()?;
        if !journal.is_target_at_base(&self.gate.repo)? {
            return Ok(Advance::Overtaken);
        }
        match upstream.push(self.gate, &journal, &self.lock.file, observer)? {
            Pushed::Published => {
                journal.record(self.gate)?;
                self.follow_push(&journal, observer)?;
                Ok(Advance::Landed)
            }
            Pushed::Lost => Ok(Advance::Overtaken),
        }
    }

    /// The beads have landed on the remote, whether or not the branch here can follow.
    fn follow_push(&self, journal: &Journal, observer: &dyn Observer) -> Result<()> {
        let Gate { repo, store } = self.gate;
        let mut local = journal.clone();
        local.base = self.tip()?;
        let moved = if journal.has_landed(repo)? {
            Ok(Advance::Landed)
        } else if repo.is_ancestor(&local.base, &local.commit)? {
            contain(self.move_branch(local, true, observer))?
        } else {
            Ok(Advance::Overtaken)
        };
        let why = match moved {
            Ok(Advance::Landed) => return journal.forget(store),
            Ok(Advance::Overtaken) => "it has new commits".to_owned(),
            Err(failure) => text::one_line(&failure.detail.unwrap_or(failure.message)),
        };
        observer.warn(&format!(
            "{} is pushed, but {} here could not follow: {why}; catch up with `git pull`",
            journal.commit.short(),
            self.name
        ));
        // A journal whose files could not be put back is kept for the next turn.
        match journal.reread(store) {
            Some(kept) if contain(recovery::conclude(self.gate, &kept, observer))?.is_err() => {
                Ok(())
            }
            _ => journal.forget(store),
        }
    }

    fn move_branch(
        &self,
        mut journal: Journal,
        is_pushed: bool,
        observer: &dyn Observer,
    ) -> Result<Advance> {
        let Gate { repo, store } = self.gate;
        let name = &self.name;
        plain::wait(self.gate, name, observer)?;
        let checkout = self.checkout()?;
        run::check_interrupt()?;
        if !journal.is_target_at_base(repo)? {
            return Ok(Advance::Overtaken);
        }
        let rollback = checkout.as_ref().map(|checkout| self.prepare(checkout, &journal));
        journal.stage = Stage::Moving { checkout: rollback.transpose()?, is_pushed };
        journal.save(store)?;

        let beads: Vec<&str> = journal.beads.iter().map(|arrived| &*arrived.bead).collect();
        let action = format!("ralph merge {}", text::some_of(&beads));
        let lock = &self.lock.file;
        let moved = match &checkout {
            Some(checkout) => checkout.fast_forward(name, &journal.commit, &action, lock),
            None => repo
                .move_branch(name, &journal.commit, &journal.base, &action, lock)
                .map(|()| Vec::new()),
        };
        let has_landed = recovery::conclude(self.gate, &journal, observer)? == Fate::Landed;
        match moved {
            Ok(said) => text::plain(&said).lines().for_each(|line| observer.note(line)),
            Err(error) if !has_landed && journal.is_target_at_base(repo)? => bail!(
                Code::TargetBusy
                    .because(format!("git could not move {name}, which is unchanged"))
                    .detail(Failure::of(&error).detail.unwrap_or_default())
                    .hint(format!(
                        "fix what git reports, then run {}; the pass is cached",
                        again(&beads)
                    ))
            ),
            Err(_) => {}
        }
        Ok(if has_landed { Advance::Landed } else { Advance::Overtaken })
    }

    /// Notes how the checkout is before we write to it.
    ///
    /// It fails if the user has staged any path that we change. git would accept one that is staged
    /// just as it lands, and an undo could then not tell the user's work from ours.
    fn prepare(&self, checkout: &Worktree, journal: &Journal) -> Result<Rollback> {
        let paths = self.gate.repo.changed_paths(&journal.base, &journal.commit)?;
        let changing: HashSet<&Path> = paths.iter().map(PathBuf::as_path).collect();
        let mut staged = checkout.staged_unlike(&journal.base)?;
        staged.retain(|path| changing.contains(Path::new(path)));
        if staged.is_empty() {
            return Rollback::prepare(checkout, &paths);
        }
        bail!(
            Code::LocalChanges
                .because(format!(
                    "the landing would overwrite staged changes in {}: {}",
                    checkout.path.display(),
                    text::some_of(&staged)
                ))
                .hint("commit them or move them away, then merge again; the pass is cached")
        )
    }
}
