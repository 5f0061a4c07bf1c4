//! Whose fault a failure on the combined tree is, shown by running the criterion on smaller trees.

use std::collections::HashMap;

use super::Attribution;
use super::members::{Combined, Member, Work, apply};
use crate::error::{Result, contain};
use crate::event::Observer;
use crate::gate::arrival::Survey;
use crate::gate::engine::{Job, Options};
use crate::gate::verdict::{CriterionResult, Status, Verdict};
use crate::git::Oid;

/// A commit on the way to the combined tree, and the bead that it adds.
type Stage<'a> = (Option<&'a Member>, &'a Oid);

pub struct Inquiry<'a> {
    survey: &'a Survey<'a>,
    combined: &'a Combined,
    job: Job<'a>,
    verdict: &'a Verdict,
    observer: &'a dyn Observer,
    /// By tree and by whose criteria ran; `None` if that tree could not be judged.
    probes: HashMap<(Oid, Option<String>), Option<Verdict>>,
}

impl<'a> Inquiry<'a> {
    pub fn new(
        survey: &'a Survey<'a>,
        combined: &'a Combined,
        job: Job<'a>,
        verdict: &'a Verdict,
        observer: &'a dyn Observer,
    ) -> Self {
        Self { survey, combined, job, verdict, observer, probes: HashMap::new() }
    }

    pub fn attribute(&mut self, result: &CriterionResult) -> Result<Attribution> {
        if result.status != Status::Failed {
            return Ok(Attribution::default());
        }
        if !result.blocks() || result.command.is_none() {
            return Ok(Attribution { task: result.bead.clone(), ..Attribution::default() });
        }
        let members = &self.combined.members;
        let owner = match members.iter().find(|it| Some(&it.subject.bead) == result.bead.as_ref()) {
            Some(owner) => Some(owner),
            None => self.breaker(result, None)?,
        };
        let with = match owner {
            Some(owner) => self.breaker(result, Some(owner))?,
            None => None,
        };
        let id = |member: &Member| member.subject.bead.clone();
        let (task, with) = (owner.map(id), with.map(id));
        Ok(Attribution {
            with: with.filter(|with| Some(with) != task.as_ref()),
            task,
            execution: String::new(),
        })
    }

    /// The bead whose arrival makes the criterion fail, on trees that all hold `owner`.
    fn breaker(
        &mut self,
        result: &CriterionResult,
        owner: Option<&Member>,
    ) -> Result<Option<&'a Member>> {
        let combined = self.combined;
        let open = combined.members.iter().filter(|member| matches!(member.work, Work::Open(_)));
        let mut stages: Vec<Stage<'a>> = vec![(None, &combined.base)];
        stages.extend(open.map(|member| (Some(member), &member.reached)));
        if self.passes(result, owner, &combined.base)? != Some(true) {
            // It fails on the target already, perhaps since another bead of the feature landed.
            stages = self.landed_stages(owner)?;
            let Some((_, first)) = stages.first() else { return Ok(None) };
            if self.passes(result, owner, first)? != Some(true) {
                return Ok(None);
            }
        }
        let (mut good, mut bad) = (0, stages.len() - 1);
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            match self.passes(result, owner, stages[middle].1)? {
                Some(true) => good = middle,
                Some(false) => bad = middle,
                None => return Ok(None),
            }
        }
        Ok(stages[bad].0)
    }

    /// The target before and after each landing since the owner's, and as it is now.
    fn landed_stages(&self, owner: Option<&Member>) -> Result<Vec<Stage<'a>>> {
        let (repo, combined) = (&self.survey.gate.repo, self.combined);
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
        result: &CriterionResult,
        owner: Option<&Member>,
        stage: &Oid,
    ) -> Result<Option<bool>> {
        let gate = self.survey.gate;
        let commit = match owner.map(|owner| &owner.work) {
            Some(Work::Open(candidate)) => apply(self.survey, stage, candidate)?.ok(),
            _ => Some(stage.clone()),
        };
        let Some(commit) = commit else { return Ok(None) };
        let key = (gate.repo.tree_of(&commit)?, result.bead.clone());
        if Some(&key.0) == self.verdict.tree.as_ref() {
            return Ok(Some(false));
        }
        if !self.probes.contains_key(&key) {
            let whose = result.bead.as_deref().unwrap_or("the repository");
            self.observer.note(&format!(
                "Running the criteria of {whose} on fewer beads, to find the cause"
            ));
            let subject = owner.filter(|_| result.bead.is_some()).map(|owner| &owner.subject);
            let job = Job {
                commit: &commit,
                subjects: subject.map(std::slice::from_ref).unwrap_or_default(),
                options: Options { fresh: false, ..self.job.options },
                ..self.job
            };
            self.probes.insert(key.clone(), contain(gate.judge(job, self.observer))?.ok());
        }
        let same = |other: &&CriterionResult| {
            other.name == result.name && other.repository_wide == result.repository_wide
        };
        let again = self.probes[&key].iter().flat_map(|verdict| &verdict.criteria).find(same);
        Ok(again.map(|again| again.status == Status::Passed))
    }
}
