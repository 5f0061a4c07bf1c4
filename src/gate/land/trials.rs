//! The batch planner's oracle: real merges and real runs, each remembered.

use std::collections::HashMap;

use super::batch::{Oracle, Trial};
use super::combine::{self, Step, Strategy};
use crate::error::{Failure, Result, contain};
use crate::event::{Observer, ProgressOnly};
use crate::gate::Gate;
use crate::gate::arrival::Subject;
use crate::gate::candidate::Candidate;
use crate::gate::engine::Job;
use crate::gate::verdict::Verdict;
use crate::git::{Authorship, Oid};
use crate::text;

pub struct Trials<'a> {
    pub gate: &'a Gate,
    /// The job of judging the target itself.
    pub baseline: Job<'a>,
    pub target: &'a str,
    pub candidates: &'a [Candidate],
    pub strategy: Strategy,
    pub observer: &'a dyn Observer,
    pub built: HashMap<Vec<usize>, Result<Oid, Failure>>,
    pub verdicts: HashMap<Vec<usize>, Result<Verdict, Failure>>,
}

impl Trials<'_> {
    /// The target with `members` added in order.
    pub fn build(&mut self, members: &[usize]) -> Result<Result<Oid, Failure>> {
        let Some((last, before)) = members.split_last() else {
            return Ok(Ok(self.baseline.commit.clone()));
        };
        if let Some(built) = self.built.get(members) {
            return Ok(built.clone());
        }
        let built = match self.build(before)? {
            Err(failure) => Err(failure),
            Ok(onto) => {
                let candidate = &self.candidates[*last];
                let mut absorbed = candidate.absorbed.clone();
                if matches!(self.strategy, Strategy::Squash | Strategy::Rebase) {
                    let related = |other: &&Candidate| {
                        other.commits.iter().any(|commit| candidate.commits.contains(commit))
                    };
                    absorbed.extend(
                        before
                            .iter()
                            .map(|index| &self.candidates[*index])
                            .filter(related)
                            .map(|other| other.branch.tip.clone()),
                    );
                }
                let step = Step { candidate, absorbed: &absorbed, target: self.target };
                contain(combine::apply(
                    &self.gate.repo,
                    &onto,
                    &step,
                    self.strategy,
                    Authorship::User,
                ))?
            }
        };
        self.built.insert(members.to_vec(), built.clone());
        Ok(built)
    }

    /// Every bead that `members` bring, once; for a bead that comes twice, with all that
    /// either arrival found.
    pub fn subjects(&self, members: &[usize]) -> Vec<Subject> {
        let mut subjects: Vec<Subject> = Vec::new();
        for subject in members.iter().flat_map(|index| &self.candidates[*index].subjects) {
            match subjects.iter_mut().find(|known| known.bead == subject.bead) {
                Some(known) => {
                    known.whole |= subject.whole;
                    let new: Vec<String> = subject
                        .violations
                        .iter()
                        .filter(|path| !known.violations.contains(path))
                        .cloned()
                        .collect();
                    known.violations.extend(new);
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

    fn judge(&mut self, members: &[usize]) -> Result<Result<Verdict, Failure>> {
        let commit = match self.build(members)? {
            Ok(commit) => commit,
            Err(failure) => return Ok(Err(failure)),
        };
        let subjects = self.subjects(members);
        let job = Job { commit: &commit, subjects: &subjects, ..self.baseline };
        let verdict = if self.is_live() && !members.is_empty() {
            contain(self.gate.judge(job, self.observer))?
        } else {
            let verdict = contain(self.gate.judge(job, &ProgressOnly(self.observer)))?;
            let names: Vec<String> =
                members.iter().map(|index| self.candidates[*index].bead().to_owned()).collect();
            let with = if names.is_empty() {
                "alone".to_owned()
            } else {
                format!("with {}", text::some_of(&names))
            };
            let how = if verdict.as_ref().is_ok_and(Verdict::passed) { "passes" } else { "fails" };
            self.observer.note(&format!("{} {with} {how}", self.target));
            verdict
        };
        if let (Ok(verdict), [_]) = (&verdict, members) {
            self.gate.remember(verdict, &subjects)?;
        }
        Ok(verdict)
    }
}

impl Oracle for Trials<'_> {
    fn mergeable(&mut self, members: &[usize]) -> Result<Vec<usize>> {
        let mut kept = Vec::new();
        for member in members {
            kept.push(*member);
            if self.build(&kept)?.is_err() {
                kept.pop();
            }
        }
        Ok(kept)
    }

    fn trial(&mut self, members: &[usize]) -> Result<Trial> {
        let verdict = self.judge(members)?;
        let trial = match &verdict {
            Ok(verdict) if verdict.passed() => Trial::Passed,
            Ok(verdict) => {
                let shared = |command: &Option<String>| {
                    command.is_some()
                        && verdict
                            .criteria
                            .iter()
                            .filter(|result| result.command == *command)
                            .count()
                            > 1
                };
                let blamed: Vec<&String> = verdict
                    .blocking()
                    .filter(|result| !shared(&result.command))
                    .filter_map(|result| result.bead.as_ref())
                    .collect();
                let brings_blamed = |index: &usize| {
                    self.candidates[*index]
                        .subjects
                        .iter()
                        .any(|subject| blamed.contains(&&subject.bead))
                };
                Trial::Failed {
                    suspects: members.iter().copied().filter(brings_blamed).collect(),
                    repository_wide: verdict
                        .blocking()
                        .all(|result| result.repository_wide && result.command.is_some()),
                }
            }
            Err(_) => Trial::Failed { suspects: Vec::new(), repository_wide: false },
        };
        self.verdicts.insert(members.to_vec(), verdict);
        Ok(trial)
    }
}
