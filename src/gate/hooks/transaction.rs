//! The update of a protected ref: the last word on every route.

use std::collections::HashSet;

use super::merge::Heads;
use super::recovery::{self, Underway};
use super::{Decision, Refusal, Update, new_value, returning, unreadable};
use crate::error::Result;
use crate::event::Observer;
use crate::gate::Gate;
use crate::gate::arrival::{Subject, Survey};
use crate::gate::land::advance::{Arrived, Journal};
use crate::gate::land::plain;
use crate::gate::policy::{Policy, USUAL_TARGETS};
use crate::git::{Caller, Oid, read_if_present};
use crate::store::Landing;

/// The commits whose changes a new commit copies, where git says so.
pub(super) enum Copied {
    Nothing,
    Picked(Oid),
    Squashed(Vec<Oid>),
}

impl Copied {
    pub fn commits(&self) -> &[Oid] {
        match self {
            Self::Nothing => &[],
            Self::Picked(commit) => std::slice::from_ref(commit),
            Self::Squashed(commits) => commits,
        }
    }
}

impl Gate {
    pub(super) fn before_ref_update(
        &self,
        input: &str,
        observer: &dyn Observer,
    ) -> Result<Option<Refusal>> {
        for line in input.lines().filter(|line| !line.is_empty()) {
            let [_, new, reference] = line.split(' ').collect::<Vec<_>>()[..] else {
                anyhow::bail!(unreadable(line));
            };
            let new = match new.strip_prefix("ref:") {
                // A branch that becomes another name for a bead takes in its commits too.
                Some(other) if reference.starts_with("refs/heads/") => self.repo.resolve(other)?,
                Some(_) => None,
                None => new_value(new)?,
            };
            // A deletion is never refused: that is how `branch -M` would lose the renamed branch.
            let Some(new) = new else { continue };
            let refusal = match reference.strip_prefix("refs/heads/") {
                Some(branch) => self.before_branch_update(branch, &new, observer)?,
                None if reference == "ORIG_HEAD" => self.before_merge(observer)?,
                None => None,
            };
            if refusal.is_some() {
                return Ok(refusal);
            }
        }
        Ok(None)
    }

    fn before_branch_update(
        &self,
        branch: &str,
        new: &Oid,
        observer: &dyn Observer,
    ) -> Result<Option<Refusal>> {
        // The old value on stdin is often zeros, so it is read from the ref.
        let old = self.repo.resolve(&format!("refs/heads/{branch}"))?;
        if old.as_ref() == Some(new) {
            return Ok(None);
        }
        let target = self
            .target_name()?
            .or_else(|| USUAL_TARGETS.contains(&branch).then(|| branch.to_owned()));
        let Some(policy) = target.map(|target| self.policy_for(target)).transpose()? else {
            return Ok(None);
        };
        if !policy.protects(branch) || self.is_landing(branch, old.as_ref(), new) {
            return Ok(None);
        }
        let parents = self.repo.commit(new)?.parents;
        let checked_out = self.repo.current_branch()?.as_deref() == Some(branch);
        let is_commit_here = checked_out && old.is_some() && parents.first() == old.as_ref();
        let copied = match &old {
            // An amend takes in what is staged just as a commit does.
            Some(old)
                if is_commit_here || (checked_out && self.repo.commit(old)?.parents == parents) =>
            {
                self.copied_by(old, new)?
            }
            _ => Copied::Nothing,
        };
        // A plain commit: one new commit that nobody has seen before.
        if let ([parent], Copied::Nothing) = (parents.as_slice(), &copied)
            && old.as_ref() == Some(parent)
            && Heads::from_environment().commits().is_empty()
            && (Caller::parent().command() == Some("commit")
                || !(self.repo.is_on_a_branch(new, parent)?
                    || self.resembles_work(&policy, new)?))
        {
            return Ok(None);
        }
        let refusal = self.judge_update(&policy, branch, old.as_ref(), new, &copied, observer)?;
        Ok(refusal.map(|refusal| {
            let underway = Underway {
                branch,
                new,
                copied: &copied,
                merged: if is_commit_here { &parents[1..] } else { &[] },
            };
            Refusal { aftermath: recovery::after_refusal(self, &underway), ..refusal }
        }))
    }

    fn copied_by(&self, old: &Oid, new: &Oid) -> Result<Copied> {
        if let Some(commit) = self.repo.resolve("CHERRY_PICK_HEAD")? {
            return Ok(Copied::Picked(commit));
        }
        let message = read_if_present(&self.repo.git_dir.join("SQUASH_MSG"))?;
        let listed = message
            .lines()
            .filter_map(|line| Oid::parse(line.strip_prefix("commit ")?.split(' ').next()?));
        let commits: Vec<Oid> = listed.filter(|commit| self.repo.has_commit(commit)).collect();
        if commits.is_empty() {
            return Ok(Copied::Nothing);
        }
        // An abandoned squash leaves its message behind for the next commit.
        let theirs = self.repo.touched(&commits)?;
        let is_squash = self.repo.changed(old, new)?.iter().any(|path| theirs.contains(path));
        Ok(if is_squash { Copied::Squashed(commits) } else { Copied::Nothing })
    }

    fn judge_update(
        &self,
        policy: &Policy,
        branch: &str,
        old: Option<&Oid>,
        new: &Oid,
        copied: &Copied,
        observer: &dyn Observer,
    ) -> Result<Option<Refusal>> {
        let _announced = plain::announce(&self.store, branch)?;
        // A new protected branch is compared with the target.
        let mut receiver = self.receiver_at(branch, old.or(policy.tip.as_ref()).cloned())?;
        if old.is_none() {
            let mut names: Vec<String> = self
                .repo
                .branches()?
                .into_iter()
                .map(|other| other.name)
                .filter(|name| policy.protects(name))
                .collect();
            names.sort();
            names.dedup();
            for name in names {
                receiver.settled.extend(self.published(&name)?);
            }
        }
        let mut survey = Survey::new(
            self,
            policy,
            &receiver,
            &[std::slice::from_ref(new), copied.commits()].concat(),
        )?;
        survey.follows_copies =
            old.map(|old| self.repo.is_ancestor(old, new)).transpose()?.unwrap_or(true);
        let mut arriving: HashSet<&Oid> = survey.graph.reach(new);
        arriving.extend(copied.commits().iter().filter(|commit| survey.graph.contains(commit)));
        let heads = Heads::from_environment();
        let parents = survey.graph.parents(new);
        let mut merged = heads.commits();
        merged.extend(parents.iter().skip(1).filter(|_| parents.first() == old).cloned());
        if let Copied::Squashed(commits) = copied {
            merged.extend(commits.iter().cloned());
        }
        let named = heads.named(&survey, &arriving, &merged)?;
        let is_named = !named.is_empty() && !heads.commits().is_empty();
        if !is_named && copied.commits().is_empty() && returning::undoes_a_reset(&survey, new)? {
            return Ok(None);
        }
        let update = Update {
            action: format!("the update of {branch}"),
            survey: &survey,
            arrivals: survey.owners(&arriving).and_then(|mut owners| {
                // With nothing to compare with, all history arrives, the beads that landed long ago included.
                owners.retain(|owner| {
                    receiver.base.is_some() || self.landing_of_tip(&owner.branch.tip).is_none()
                });
                survey.beads(owners, &named, &arriving)
            }),
            outrun: Vec::new(),
            is_merge: merged.iter().any(|commit| arriving.contains(commit)),
            commit: new,
            config: self.config_at(receiver.base.as_ref(), branch),
            cached_only: self.repo.is_reftable(),
        };
        if !update.arrivals.as_ref().is_ok_and(Vec::is_empty)
            && self.is_being_fetched(branch, new)?
        {
            return Ok(None);
        }
        let closes = branch == policy.target
            && update.config.as_ref().is_ok_and(|config| config.close_on_landing);
        let decision = self.decide(update, observer);
        self.store.forget(&self.granted_file())?;
        if let (Decision::Passed(subjects), Some(base)) = (&decision, &receiver.base) {
            self.allow_landing(subjects, branch, base, new, observer)?;
            // This also has the shim call us once git is done.
            self.close_once_landed(if closes { subjects } else { &[] }, branch, new)?;
        }
        Ok(decision.refusal())
    }

    /// `git fetch origin main:main` moves the branch before the remote-tracking one, so only the
    /// remote can say that the commits are published.
    fn is_being_fetched(&self, branch: &str, new: &Oid) -> Result<bool> {
        let may_be_fetch = Caller::find().command().is_none_or(|command| command == "fetch")
            && self.repo.current_branch()?.as_deref() != Some(branch);
        let Some(upstream) = self.repo.upstream(branch)?.filter(|_| may_be_fetch) else {
            return Ok(false);
        };
        Ok(upstream.remote.is_some_and(|remote| {
            self.repo.remote_tip(&remote, &upstream.name).as_ref() == Some(new)
        }))
    }

    fn allow_landing(
        &self,
        subjects: &[Subject],
        target: &str,
        base: &Oid,
        commit: &Oid,
        observer: &dyn Observer,
    ) -> Result<()> {
        let mut beads = Vec::new();
        for subject in subjects {
            let changed = self.spec_changes(subject)?;
            if !changed.is_empty() {
                observer.note(&format!("SPEC_CHANGED: {} {}", subject.bead, changed.join(", ")));
            }
            if subject.whole {
                let landing = Landing {
                    tip: subject.tip.clone(),
                    spec: subject.spec_text.clone(),
                    target: target.to_owned(),
                    base: base.clone(),
                    commit: commit.clone(),
                };
                beads.push(Arrived { bead: subject.bead.clone(), landing, spec_changed: changed });
            }
        }
        let (target, base, commit) = (target.to_owned(), base.clone(), commit.clone());
        plain::allow(&self.store, Journal { target, base, commit, beads }, Caller::find().pid)
    }
}
