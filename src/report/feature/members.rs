//! Finding a feature's beads, landed or open, and merging the open ones onto the target.

use anyhow::bail;

use super::model::FeatureTask;
use crate::error::{Code, Failure, Result, contain};
use crate::gate::arrival::candidate::{self, Candidate};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::branch;
use crate::gate::bead::subject::Subject;
use crate::gate::landed::lasting;
use crate::gate::landed::standing::{self, Standing};
use crate::gate::verify::prepare::merged;
use crate::model::{BeadId, Oid};
use crate::spec::Config;
use crate::store::Landing;

pub enum Work {
    Landed(Landing),
    Open(Candidate),
}

/// A bead that is in the combined tree.
pub struct Member {
    pub subject: Subject,
    pub work: Work,
    /// The combination so far, with this bead.
    pub reached: Oid,
}

pub struct Combined {
    pub base: Oid,
    pub commit: Oid,
    pub members: Vec<Member>,
    /// The members, and the beads that had to be left out.
    pub tasks: Vec<FeatureTask>,
}

pub fn combine(survey: &Survey<'_>, config: &Config, beads: &[BeadId]) -> Result<Combined> {
    let base = survey.receiver.require_base()?.clone();
    let mut combined =
        Combined { commit: base.clone(), base, members: Vec::new(), tasks: Vec::new() };
    for bead in beads {
        let found = contain(find(survey, config, bead))?;
        match &found {
            Err(failure) if matches!(failure.code, Code::BeadNotFound | Code::Usage) => {
                bail!(failure.clone())
            }
            // The beads that it is stacked on come along, so they are tasks too.
            Ok((_, Work::Open(candidate))) => {
                for below in candidate.subjects.iter().filter(|subject| subject.bead != *bead) {
                    let found = contain(find(survey, config, &below.bead))?;
                    combined.add(survey, &below.bead, found)?;
                }
            }
            _ => {}
        }
        combined.add(survey, bead, found)?;
    }
    Ok(combined)
}

fn find(survey: &Survey<'_>, config: &Config, bead: &BeadId) -> Result<(Subject, Work)> {
    let gate = survey.gate;
    let standing = standing::of(survey, bead, branch::find(&gate.repo, bead)?.as_ref())?;
    if let Standing::Landed(landing, _) = &standing
        && let Some(stored) = lasting::spec(gate, bead, landing)?
    {
        return Ok((Subject::new(bead, &landing.tip, Some(stored)), Work::Landed(landing.clone())));
    }
    let branch = branch::require(&gate.repo, survey.policy, bead)?;
    if matches!(standing, Standing::Empty) {
        bail!(
            Code::NoCommits
                .because(format!("{bead} has no commits"))
                .hint(format!("commit the work on {}", branch.label()))
        );
    }
    let candidate = candidate::find(survey, &branch, config)?;
    let subject = candidate.subjects.last().cloned();
    Ok((subject.unwrap_or_else(|| Subject::new(bead, &branch.tip, None)), Work::Open(candidate)))
}

fn files(survey: &Survey<'_>, work: &Work) -> Result<Vec<String>> {
    let repo = &survey.gate.repo;
    let mut files = match work {
        Work::Open(it) => repo.touched(&survey.lineage(&it.branch)?.own)?.into_iter().collect(),
        Work::Landed(it) if repo.has_commit(&it.commit) => repo.changed(&it.base, &it.commit)?,
        Work::Landed(_) => Vec::new(),
    };
    files.sort();
    Ok(files)
}

impl Combined {
    fn add(
        &mut self,
        survey: &Survey<'_>,
        bead: &BeadId,
        found: Result<(Subject, Work), Failure>,
    ) -> Result<()> {
        if self.tasks.iter().any(|task| task.bead == *bead) {
            return Ok(());
        }
        let spec = found.as_ref().ok().map(|(subject, _)| &subject.spec);
        let mut task = FeatureTask {
            bead: bead.to_owned(),
            title: spec.and_then(|spec| spec.title.clone()),
            landed: matches!(found, Ok((_, Work::Landed(_)))),
            files: Vec::new(),
            impact_paths: spec.map(|spec| spec.impact_paths.clone()).unwrap_or_default(),
            error: found.as_ref().err().cloned(),
            conflicts_with: Vec::new(),
        };
        if let Ok((subject, work)) = found {
            task.files = files(survey, &work)?;
            if let Work::Open(candidate) = &work {
                match contain(merged(survey, &self.commit, candidate))? {
                    Ok(commit) => self.commit = commit,
                    Err(failure) => self.explain(survey, candidate, failure, &mut task)?,
                }
            }
            if task.error.is_none() {
                self.members.push(Member { subject, work, reached: self.commit.clone() });
            }
        }
        self.tasks.push(task);
        Ok(())
    }

    /// Finds out whether a conflict is with the target or with another bead.
    fn explain(
        &self,
        survey: &Survey<'_>,
        candidate: &Candidate,
        failure: Failure,
        task: &mut FeatureTask,
    ) -> Result<()> {
        task.error = Some(failure);
        let Ok(alone) = contain(merged(survey, &self.base, candidate))? else { return Ok(()) };
        for member in &self.members {
            if let Work::Open(other) = &member.work
                && contain(merged(survey, &alone, other))?.is_err()
            {
                task.conflicts_with.push(member.subject.bead.clone());
            }
        }
        if let Some(other) = task.conflicts_with.first() {
            let message =
                format!("{} conflicts with {}", task.bead, task.conflicts_with.join(" and "));
            let hint = format!(
                "land {other} first, then merge {} into {}",
                survey.receiver.name, task.bead
            );
            task.error = Some(Code::Conflict.because(message).hint(hint));
        }
        Ok(())
    }
}
