//! Answering the planner's questions with real merges and real runs. Each answer is remembered.
//! `members` are positions among the candidates, in the order of landing.

use std::collections::HashMap;

use super::combine::{self, Strategy};
use super::journal::Arrived;
use super::order::with_prerequisites;
use super::planner::Trial;
use crate::context::Gate;
use crate::error::{Failure, Result, contain};
use crate::gate::arrival::candidate::Candidate;
use crate::gate::bead::records;
use crate::gate::bead::subject::Subject;
use crate::gate::engine::{Job, judge};
use crate::git::Authorship;
use crate::model::{BranchName, CriterionResult, Observer, Oid, ProgressOnly, Verdict};
use crate::text;

/// The target with some candidates added.
#[derive(Clone)]
pub enum Built {
    Commit(Oid),
    /// Mostly for a conflict.
    Refused(Failure),
}

pub struct Trials<'a> {
    gate: &'a Gate,
    /// The job of judging the target itself.
    baseline: Job<'a>,
    target: &'a BranchName,
    pub candidates: &'a [Candidate],
    strategy: Strategy,
    observer: &'a dyn Observer,
    built: HashMap<Vec<usize>, Built>,
    judged: HashMap<Vec<usize>, Result<Verdict, Failure>>,
}

impl<'a> Trials<'a> {
    pub fn new(
        gate: &'a Gate,
        baseline: Job<'a>,
        target: &'a BranchName,
        candidates: &'a [Candidate],
        strategy: Strategy,
        observer: &'a dyn Observer,
    ) -> Self {
        let (built, judged) = Default::default();
        Self { gate, baseline, target, candidates, strategy, observer, built, judged }
    }

    pub fn build(&mut self, members: &[usize]) -> Result<Built> {
        let members = &with_prerequisites(self.candidates, members)[..];
        let Some((last, before)) = members.split_last() else {
            return Ok(Built::Commit(self.baseline.commit.clone()));
        };
        if !self.built.contains_key(members) {
            let mut built = self.build(before)?;
            if let Built::Commit(onto) = &built {
                built = contain(self.add(onto, before, *last))?
                    .map_or_else(Built::Refused, Built::Commit);
            }
            self.built.insert(members.to_vec(), built);
        }
        Ok(self.built[members].clone())
    }

    /// Adds one candidate to `onto`, which holds those `before` it.
    fn add(&self, onto: &Oid, before: &[usize], index: usize) -> Result<Oid> {
        let candidate = &self.candidates[index];
        let mut absorbed = candidate.absorbed.clone();
        if matches!(self.strategy, Strategy::Squash | Strategy::Rebase) {
            let earlier = before.iter().map(|index| &self.candidates[*index]);
            let related =
                earlier.filter(|it| it.commits.iter().any(|it| candidate.commits.contains(it)));
            absorbed.extend(related.map(|other| other.branch.tip.clone()));
        }
        let step = combine::Step { candidate, absorbed: &absorbed, target: self.target };
        combine::apply(&self.gate.repo, onto, &step, self.strategy, Authorship::User)
    }

    /// `members` without each one that does not merge with those kept before it.
    pub fn mergeable(&mut self, members: &[usize]) -> Result<Vec<usize>> {
        let mut kept = Vec::new();
        for member in members {
            kept.push(*member);
            if matches!(self.build(&kept)?, Built::Refused(_)) {
                kept.pop();
            }
        }
        Ok(kept)
    }

    /// Every bead that `members` bring, once. For one that comes twice, the findings are added up.
    fn subjects(&self, members: &[usize]) -> Vec<Subject> {
        let mut subjects: Vec<Subject> = Vec::new();
        let members = with_prerequisites(self.candidates, members);
        for subject in members.iter().flat_map(|index| &self.candidates[*index].subjects) {
            match subjects.iter_mut().find(|known| known.bead == subject.bead) {
                Some(known) => {
                    known.whole |= subject.whole;
                    known.add_violations(subject.violations.clone());
                }
                None => subjects.push(subject.clone()),
            }
        }
        subjects
    }

    /// A lone bead's run is the answer, and is shown as it happens.
    pub fn is_live(&self) -> bool {
        self.candidates.len() == 1
    }

    pub fn run(&mut self, members: &[usize]) -> Result<Trial> {
        let unjudged = Trial::Failed { suspects: Vec::new(), repository_wide: false };
        if self.needs_a_failed_bead(members) {
            return Ok(unjudged);
        }
        let Built::Commit(commit) = self.build(members)? else { return Ok(unjudged) };
        let subjects = self.subjects(members);
        let job = Job { commit: &commit, subjects: &subjects, ..self.baseline };
        let (is_live, quiet) = (self.is_live() && !members.is_empty(), ProgressOnly(self.observer));
        let judged =
            contain(judge::commit(self.gate, job, if is_live { self.observer } else { &quiet }))?;
        let trial = judged.as_ref().map_or(unjudged, |verdict| self.read(members, verdict));
        if !is_live {
            let names: Vec<_> =
                members.iter().map(|it| self.candidates[*it].bead.clone()).collect();
            let with = if names.is_empty() {
                "alone".into()
            } else {
                format!("with {}", text::some_of(&names))
            };
            let how = if trial == Trial::Passed { "passes" } else { "fails" };
            self.observer.note(&format!("{} {with} {how}", self.target));
        }
        if let (Ok(verdict), [_]) = (&judged, members) {
            records::note_verdict(&self.gate.store, verdict, &subjects)?;
        }
        self.judged.insert(members.to_vec(), judged);
        Ok(trial)
    }

    /// Whether `members` depend on another bead that has failed alone. They then only wait.
    fn needs_a_failed_bead(&self, members: &[usize]) -> bool {
        let has_failed = |bead: &usize| {
            self.judged.get(&[*bead][..]).is_some_and(|it| !it.as_ref().is_ok_and(Verdict::passed))
        };
        let all = with_prerequisites(self.candidates, members);
        all.iter().any(|bead| has_failed(bead) && !members.contains(bead))
    }

    /// What a verdict tells the planner.
    fn read(&self, members: &[usize], verdict: &Verdict) -> Trial {
        if verdict.passed() {
            return Trial::Passed;
        }
        let is_shared = |result: &CriterionResult| {
            let same = verdict.criteria.iter().filter(|other| other.command == result.command);
            result.command.is_some() && same.count() > 1
        };
        let blamed: Vec<_> =
            verdict.blocking().filter(|it| !is_shared(it)).flat_map(|it| &it.bead).collect();
        let brings_blamed = |index: &usize| {
            self.candidates[*index].subjects.iter().any(|subject| blamed.contains(&&subject.bead))
        };
        Trial::Failed {
            suspects: members.iter().copied().filter(brings_blamed).collect(),
            repository_wide: verdict
                .blocking()
                .all(|it| it.repository_wide && it.command.is_some()),
        }
    }

    pub fn verdict(&self, members: &[usize]) -> Option<&Verdict> {
        self.judged.get(members)?.as_ref().ok()
    }

    /// What kept `members` from being built or judged.
    pub fn failure(&mut self, members: &[usize]) -> Result<Option<Failure>> {
        Ok(match self.build(members)? {
            Built::Refused(failure) => Some(failure),
            Built::Commit(_) => self.judged.get(members).and_then(|it| it.as_ref().err().cloned()),
        })
    }

    /// The beads that land whole with `members`, each with the commit that brings it.
    pub fn arrivals(&mut self, members: &[usize]) -> Result<Vec<Arrived>> {
        let (mut beads, mut base) = (Vec::<Arrived>::new(), self.baseline.commit.clone());
        let members = with_prerequisites(self.candidates, members);
        for (at, index) in members.iter().enumerate() {
            let commit = match self.build(&members[..=at])? {
                Built::Commit(commit) => commit,
                Built::Refused(failure) => return Err(failure.into()),
            };
            for subject in self.candidates[*index].subjects.iter().filter(|subject| subject.whole) {
                if !beads.iter().any(|arrived| arrived.bead == subject.bead) {
                    beads.push(Arrived::new(
                        &self.gate.store,
                        subject,
                        self.target,
                        [&base, &commit],
                    )?);
                }
            }
            base = commit;
        }
        Ok(beads)
    }
}
