//! Finding the bead that causes a failure, by running the criterion on trees with fewer beads.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::members::{Combined, Member, Work};
use super::model::{Attribution, Blame};
use crate::error::{Result, contain};
use crate::gate::arrival::survey::Survey;
use crate::gate::engine::{Job, Options, judge};
use crate::gate::verify::prepare::merged;
use crate::model::{BeadId, CriterionResult, Observer, Oid, Status, TestFailure, Verdict};

/// The failing tests of one command that are traced one by one.
const TRACED_TESTS: usize = 100;

/// What is asked of each tree: does this criterion pass, or this one test of it?
#[derive(Clone, Copy)]
struct Question<'a> {
    result: &'a CriterionResult,
    /// Whose criterion it is; `None` for the repository's.
    of: Option<&'a Member>,
    test: Option<&'a TestFailure>,
}

/// A commit on the way to the combined tree, and the bead that it adds.
type Stage<'a> = (Option<&'a Member>, &'a Oid);

pub struct Inquiry<'a> {
    survey: &'a Survey<'a>,
    combined: &'a Combined,
    job: Job<'a>,
    verdict: &'a Verdict,
    observer: &'a dyn Observer,
    /// By tree and by whose criteria ran; `None` if that tree could not be judged.
    probes: HashMap<(Oid, Option<BeadId>), Option<Verdict>>,
    /// By stage and bead.
    merges: HashMap<(Oid, BeadId), Option<Oid>>,
    /// The failing tests' blame, by execution.
    traced: HashMap<String, Vec<Blame>>,
}

impl<'a> Inquiry<'a> {
    pub fn new(
        survey: &'a Survey<'a>,
        combined: &'a Combined,
        job: Job<'a>,
        verdict: &'a Verdict,
        observer: &'a dyn Observer,
    ) -> Self {
        let (probes, merges, traced) = Default::default();
        Self { survey, combined, job, verdict, observer, probes, merges, traced }
    }

    /// `execution` is the same for the results of one run of one command.
    pub fn attribute(
        &mut self,
        result: &CriterionResult,
        execution: String,
    ) -> Result<Attribution> {
        let members = &self.combined.members;
        let owner =
            members.iter().find(|member| Some(&member.subject.bead) == result.bead.as_ref());
        if !result.blocks() || result.command.is_none() {
            let task = result.bead.clone().filter(|_| result.status == Status::Failed);
            let blame = Blame { task, with: None };
            return Ok(Attribution { blame, tests: Vec::new(), alone: None, execution });
        }
        let question = Question { result, of: owner, test: None };
        let blame = self.blame(question, owner)?;
        // Beads often share a whole suite, so whose criterion it is says little about each test.
        if !self.traced.contains_key(&execution) {
            let tests = result.failing_tests().iter().take(TRACED_TESTS);
            let tests =
                tests.map(|test| self.blame(Question { test: Some(test), ..question }, None));
            let tests = tests.collect::<Result<_>>()?;
            self.traced.insert(execution.clone(), tests);
        }
        let alone = self
            .probe(question, owner, &self.combined.base)?
            .filter(|again| owner.is_some() && again.blocks());
        let alone = alone.map(|result| result.output).filter(|output| !output.is_empty());
        Ok(Attribution { blame, tests: self.traced[&execution].clone(), alone, execution })
    }

    fn blame(&mut self, question: Question<'_>, owner: Option<&Member>) -> Result<Blame> {
        let owner = if owner.is_some() { owner } else { self.breaker(question, None)? };
        let Some(owner) = owner else { return Ok(Blame::default()) };
        let task = owner.subject.bead.clone();
        let with = self.breaker(question, Some(owner))?.map(|member| member.subject.bead.clone());
        Ok(Blame { with: with.filter(|with| *with != task), task: Some(task) })
    }

    /// Bisects for the first bead that makes the criterion fail. Every tree tried holds `owner`.
    fn breaker(
        &mut self,
        question: Question<'_>,
        owner: Option<&Member>,
    ) -> Result<Option<&'a Member>> {
        let combined = self.combined;
        let open = combined.members.iter().filter(|member| matches!(member.work, Work::Open(_)));
        let mut stages: Vec<Stage<'a>> = vec![(None, &combined.base)];
        stages.extend(open.map(|member| (Some(member), &member.reached)));
        if self.passes(question, owner, &combined.base)? != Some(true) {
            // It fails on the target already, perhaps since another bead of the feature landed.
            stages = self.landed_stages(owner)?;
            let Some((_, first)) = stages.first() else { return Ok(None) };
            if self.passes(question, owner, first)? != Some(true) {
                return Ok(None);
            }
        }
        let mut good = 0;
        let mut bad = stages.len() - 1;
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            match self.passes(question, owner, stages[middle].1)? {
                Some(true) => good = middle,
                Some(false) => bad = middle,
                None => return Ok(None),
            }
        }
        Ok(stages[bad].0)
    }

    /// The target before and after each landing since the owner's, and as it is now.
    fn landed_stages(&self, owner: Option<&Member>) -> Result<Vec<Stage<'a>>> {
        let repo = &self.survey.gate.repo;
        let combined = self.combined;
        let mut stages: Vec<Stage<'a>> = Vec::new();
        for member in &combined.members {
            let Work::Landed(landing) = &member.work else { continue };
            if repo.has_commit(&landing.commit)
                && repo.is_ancestor(&landing.commit, &combined.base)?
            {
                let mut at = stages.len();
                while at > 0 && repo.is_ancestor(&landing.commit, stages[at - 1].1)? {
                    at -= 2;
                }
                stages.splice(at..at, [(None, &landing.base), (Some(member), &landing.commit)]);
            }
        }
        if let Some(Member { work: Work::Landed(own), .. }) = owner {
            let since = stages.iter().position(|(_, commit)| **commit == own.commit);
            stages.drain(..since.unwrap_or(stages.len()));
        }
        if !stages.is_empty() {
            stages.push((None, &combined.base));
        }
        Ok(stages)
    }

    /// `None` if there is no such tree, or it cannot be judged.
    fn passes(
        &mut self,
        question: Question<'_>,
        owner: Option<&Member>,
        stage: &Oid,
    ) -> Result<Option<bool>> {
        Ok(self.probe(question, owner, stage)?.map(|again| match question.test {
            // A test that is not there yet does not fail.
            Some(test) => !again
                .failing_tests()
                .iter()
                .any(|other| other.name == test.name && other.file == test.file),
            None => again.status == Status::Passed,
        }))
    }

    /// The criterion's result on a stage, with the owner's work merged in.
    fn probe(
        &mut self,
        question: Question<'_>,
        owner: Option<&Member>,
        stage: &Oid,
    ) -> Result<Option<CriterionResult>> {
        let (gate, Question { result, of, .. }) = (self.survey.gate, question);
        let Some(commit) = self.with_owner(stage, owner)? else { return Ok(None) };
        let key = (gate.repo.tree_of(&commit)?, result.bead.clone());
        if Some(&key.0) == self.verdict.tree.as_ref() {
            return Ok(Some(result.clone()));
        }
        if !self.probes.contains_key(&key) {
            let whose = result.bead.as_deref().unwrap_or("the repository");
            self.observer.note(&format!(
                "Looking for the cause: the criteria of {whose} on {}",
                commit.short()
            ));
            let subject = of.map(|member| &member.subject);
            let job = Job {
                commit: &commit,
                subjects: subject.map(std::slice::from_ref).unwrap_or_default(),
                options: Options { fresh: false, ..self.job.options },
                ..self.job
            };
            self.probes.insert(key.clone(), contain(judge::commit(gate, job, self.observer))?.ok());
        }
        let same = |other: &&CriterionResult| {
            other.name == result.name && other.repository_wide == result.repository_wide
        };
        Ok(self.probes[&key].iter().flat_map(|verdict| &verdict.criteria).find(same).cloned())
    }

    /// `None` if the owner conflicts with the stage.
    fn with_owner(&mut self, stage: &Oid, owner: Option<&Member>) -> Result<Option<Oid>> {
        let Some(Member { work: Work::Open(candidate), subject, .. }) = owner else {
            return Ok(Some(stage.clone()));
        };
        Ok(match self.merges.entry((stage.clone(), subject.bead.clone())) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                new.insert(contain(merged(self.survey, stage, candidate))?.ok()).clone()
            }
        })
    }
}
