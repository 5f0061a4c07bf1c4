//! A named bead, pinned at its tip, with everything that would land along with it.

use anyhow::bail;
use serde::{Deserialize, Serialize};

use super::survey::Survey;
use super::{absorbed, arriving, protect};
use crate::error::{Code, Failure, Result};
use crate::gate::bead::specs;
use crate::gate::bead::subject::Subject;
use crate::git::Branch;
use crate::model::{BeadId, Oid, id_of};
use crate::spec::Config;
use crate::store::Wording;
use crate::text::{self, quote};

#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub bead: BeadId,
    pub branch: Branch,
    /// The beads that it is stacked on, then the bead itself.
    pub subjects: Vec<Subject>,
    /// Its commits that the receiver lacks, newest first.
    pub commits: Vec<Oid>,
    /// Those of its commits whose changes the receiver already has, from a squash or a rebase.
    pub absorbed: Vec<Oid>,
    /// In a merge: the other candidates that must land before it.
    #[serde(skip)]
    pub needs: Vec<BeadId>,
    #[serde(skip)]
    pub wording: Option<Wording>,
    /// For a pull request's branch: the commit of its base that the bead has merged, if the branch lacks that.
    #[serde(default)]
    pub caught_up_with: Option<Oid>,
}

impl Candidate {
    pub fn conflict(&self, with: &str, paths: &[String]) -> Failure {
        Code::Conflict
            .because(format!("{} conflicts with {with} in {}", self.bead, text::some_of(paths)))
            .hint(format!(
                "in the bead's worktree, run `git merge {}` and resolve the conflict",
                quote(with)
            ))
    }
}

pub fn find(survey: &Survey<'_>, branch: &Branch, config: &Config) -> Result<Candidate> {
    let bead = id_of(&branch.name);
    let arriving = survey.graph.reach(&branch.tip);
    let arrivals = arriving::beads(
        survey,
        arriving::owners(survey, &arriving)?,
        std::slice::from_ref(branch),
        &arriving,
    )?;
    let is_bead = arrivals.last().is_some_and(|arrival| arrival.subject.bead == bead);
    if arrivals.is_empty() && config.criteria.is_empty() {
        bail!(specs::not_found(&bead));
    }
    let mut subjects = protect::subjects(survey, arrivals, config, &branch.tip)?;
    protect::excuse_copies(survey, &mut subjects, &branch.tip)?;
    if !is_bead {
        subjects.push(Subject::new(&bead, &branch.tip, None));
    }
    let commits = survey.graph.in_order(arriving);
    let absorbed = absorbed::among(survey, commits.iter())?;
    Ok(Candidate {
        bead: bead.clone(),
        branch: branch.clone(),
        subjects,
        commits,
        absorbed,
        needs: Vec::new(),
        wording: survey.gate.store.bead(&bead)?.wording,
        caught_up_with: None,
    })
}
