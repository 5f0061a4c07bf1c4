//! Judging what would land, and landing nothing.

use std::sync::Mutex;

use anyhow::bail;
use serde::{Deserialize, Serialize};

use super::Gate;
use super::arrival::{Subject, Survey};
use super::bead::id_of;
use super::candidate::{Candidate, Standing};
use super::engine::{Job, Options};
use super::land::combine::{self, Strategy};
use super::policy::{Policy, Receiver};
use super::verdict::{Status, Verdict};
use crate::error::{Code, Failure, Result, contain};
use crate::event::{Observer, ProgressOnly};
use crate::git::{Authorship, Branch, Oid};
use crate::run;
use crate::spec::{Config, Severity};
use crate::store::digest;
use crate::text;

pub enum Selection {
    Named(Vec<String>),
    /// The open beads; with a shard `(k, n)`, those that fall to the k-th of n machines.
    All {
        shard: Option<(u64, u64)>,
    },
}

pub struct Request<'a> {
    pub selection: Selection,
    pub into: Option<&'a str>,
    pub options: Options,
    pub jobs: usize,
    pub prove: bool,
}

/// What became of one bead.
pub struct Verified {
    pub bead: String,
    pub result: Result<Verdict, Failure>,
    /// With `prove`: the required criteria that pass without the bead's work.
    pub unproven: Option<Vec<String>>,
}

/// A bead, and the commit that merging it would make.
#[derive(Serialize, Deserialize)]
pub struct Prepared {
    pub candidate: Candidate,
    pub commit: Oid,
    pub warnings: Vec<String>,
}

/// What was prepared while the branches, notes and config were as `key` says.
#[derive(Serialize, Deserialize)]
struct Memo {
    key: String,
    prepared: Prepared,
}

/// Results are handed on in order, however the jobs finish.
#[derive(Default)]
struct Finished {
    ordered: Vec<Verified>,
    early: Vec<(usize, Verified)>,
}

impl Survey<'_> {
    pub fn prepare(&self, branch: &Branch, config: &Config) -> Result<Prepared> {
        let Some(base) = &self.receiver.base else {
            bail!(Code::TargetNotFound.because("the target has no commits"))
        };
        let candidate = self.candidate(branch, config)?;
        let step = combine::Step {
            candidate: &candidate,
            absorbed: &candidate.absorbed,
            target: &self.receiver.name,
        };
        let commit =
            combine::apply(&self.gate.repo, base, &step, Strategy::Merge, Authorship::Scratch)?;
        let mut warnings: Vec<String> =
            candidate.subjects.iter().flat_map(|subject| subject.warnings.clone()).collect();
        if commit == *base {
            warnings.push(format!(
                "{} has no commits that {1} lacks, so this judges {1} as it is",
                candidate.bead(),
                self.receiver.name
            ));
        }
        Ok(Prepared { candidate, commit, warnings })
    }
}

impl Gate {
    /// Judges each bead on its own, and hands the results to `done` in order.
    pub fn verify(
        &self,
        request: &Request<'_>,
        observer: &dyn Observer,
        done: &(dyn Fn(&Verified) + Sync),
    ) -> Result<Vec<Verified>> {
        let policy = self.policy()?;
        let receiver = self.receiver(&self.destination(&policy, request.into)?)?;
        let config = self.config_at(receiver.base.as_ref(), &receiver.name)?;
        self.warn_of_uncommitted_config(observer)?;
        let plans = self.prepare_all(&policy, &receiver, &config, &request.selection)?;
        let finished: Mutex<Finished> = Mutex::default();
        let outcomes =
            run::in_parallel(&plans, request.jobs, |index, (bead, plan)| -> Result<()> {
                let quiet = ProgressOnly(observer);
                let live = if request.jobs > 1 { &quiet } else { observer };
                let mut verified = Verified {
                    bead: bead.clone(),
                    result: Err(Code::NotVerified.because("")),
                    unproven: None,
                };
                verified.result = match plan {
                    Err(failure) => Err(failure.clone()),
                    Ok(plan) => contain((|| {
                        let job = Job {
                            commit: &plan.commit,
                            base: receiver.base.as_ref(),
                            config: &config,
                            subjects: &plan.candidate.subjects,
                            options: request.options,
                        };
                        verified.unproven =
                            request.prove.then(|| self.prove(job, &quiet)).transpose()?;
                        self.verify_prepared(plan, job, live)
                    })())?,
                };
                let Finished { ordered, early } =
                    &mut *finished.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
                early.push((index, verified));
                while let Some(next) = early.iter().position(|(index, _)| *index == ordered.len()) {
                    let (_, verified) = early.swap_remove(next);
                    if let Some(verdict) =
                        verified.result.as_ref().ok().filter(|_| request.jobs > 1)
                    {
                        crate::event::replay(verdict, observer);
                    }
                    done(&verified);
                    ordered.push(verified);
                }
                Ok(())
            });
        outcomes.into_iter().collect::<Result<()>>()?;
        Ok(finished.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner).ordered)
    }

    fn verify_prepared(
        &self,
        plan: &Prepared,
        job: Job<'_>,
        observer: &dyn Observer,
    ) -> Result<Verdict> {
        plan.warnings.iter().for_each(|warning| observer.warn(warning));
        let verdict = self.judge(job, observer)?;
        self.remember(&verdict, job.subjects)?;
        if !verdict.passed() {
            self.warn_of_edits(&plan.candidate.branch, observer)?;
        }
        Ok(verdict)
    }

    /// The uncommitted paths in the worktree that has the branch checked out.
    pub fn edits_on(&self, branch: &Branch) -> Result<Vec<String>> {
        let worktree = self.repo.worktree_of(&branch.name)?.filter(|_| branch.remote.is_none());
        Ok(worktree.and_then(|worktree| worktree.edits().ok()).unwrap_or_default())
    }

    pub(super) fn warn_of_edits(&self, branch: &Branch, observer: &dyn Observer) -> Result<()> {
        let edits = self.edits_on(branch)?;
        if !edits.is_empty() {
            observer.warn(&format!(
                "the worktree of {} has uncommitted changes, which do not count: {}",
                id_of(&branch.name),
                text::some_of(&edits)
            ));
        }
        Ok(())
    }

    fn prepare_all(
        &self,
        policy: &Policy,
        receiver: &Receiver,
        config: &Config,
        selection: &Selection,
    ) -> Result<Vec<(String, Result<Prepared, Failure>)>> {
        // Taken before anything is read, so that a change made meanwhile spoils the memo.
        let stamp = self.repo.refs_stamp();
        let mut survey = None;
        let beads = match selection {
            Selection::Named(beads) if beads.is_empty() => vec![self.current_bead(policy)?],
            Selection::Named(beads) => beads.clone(),
            Selection::All { shard } => {
                let survey = survey.insert(Survey::new(self, policy, receiver, &[])?);
                let mut open = Vec::new();
                for branch in survey.bead_branches()? {
                    let bead = id_of(&branch.name).to_owned();
                    if shard.is_none_or(|shard| in_shard(&bead, shard))
                        && survey.standing(&branch)? == Standing::Open
                    {
                        open.push(bead);
                    }
                }
                open
            }
        };
        let mut prepare = |bead: &str| -> Result<Prepared> {
            let branch = self.bead_branch(policy, bead)?;
            let file = format!("cache/plan-{}.json", digest(bead));
            let facts = (
                env!("CARGO_PKG_VERSION"),
                &stamp,
                &branch,
                &policy.tip,
                &receiver.name,
                &receiver.settled,
                &self.repo.config,
            );
            let key = digest(&facts);
            let memo = self
                .store
                .recall::<Memo>(&file)
                .filter(|memo| memo.key == key && self.repo.has_commit(&memo.prepared.commit));
            if let Some(memo) = memo {
                return Ok(memo.prepared);
            }
            let survey = match &mut survey {
                Some(survey) => survey,
                empty => empty.insert(Survey::new(self, policy, receiver, &[])?),
            };
            let memo = Memo { key, prepared: survey.prepare(&branch, config)? };
            if stamp.is_some() {
                self.store.save(&file, &memo)?;
            }
            Ok(memo.prepared)
        };
        beads.into_iter().map(|bead| Ok((bead.clone(), contain(prepare(&bead))?))).collect()
    }

    /// The bead's required criteria that pass on the base, where they should not.
    fn prove(&self, job: Job<'_>, observer: &dyn Observer) -> Result<Vec<String>> {
        let (Some(base), Some(subject)) = (job.base, job.subjects.last()) else {
            return Ok(Vec::new());
        };
        let mut subject = Subject { violations: Vec::new(), ..subject.clone() };
        subject.spec.criteria.retain(|criterion| {
            criterion.command.is_some()
                && (criterion.severity == Severity::Required || criterion.prepares())
        });
        let options = Options { fail_fast: false, ..job.options };
        let verdict =
            self.judge(Job { commit: base, subjects: &[subject], options, ..job }, observer)?;
        let idle = verdict.criteria.into_iter().filter(|result| {
            !result.repository_wide
                && result.severity == Severity::Required
                && result.status == Status::Passed
        });
        Ok(idle.map(|result| result.name).collect())
    }
}

/// By name, so that a bead's shard does not depend on which other beads a machine sees.
fn in_shard(bead: &str, (index, count): (u64, u64)) -> bool {
    u64::from_str_radix(&digest(bead)[..8], 16).is_ok_and(|hash| hash % count + 1 == index)
}
