//! A named bead, pinned at its tip, with everything that would land along with it.

use std::collections::HashSet;

use anyhow::bail;
use serde::{Deserialize, Serialize};

use super::arrival::{Subject, Survey};
use super::bead::id_of;
use super::{reverts, specs};
use crate::error::{Code, Failure, Result};
use crate::git::{Branch, Merged, Oid};
use crate::spec::Config;
use crate::store::Landing;
use crate::text::{self, quote};

#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub branch: Branch,
    /// The beads that it is stacked on, then the bead itself.
    pub subjects: Vec<Subject>,
    /// Its commits that the receiver lacks, newest first.
    pub commits: Vec<Oid>,
    /// Those of its commits whose changes the receiver already has, from a squash or a rebase.
    pub absorbed: Vec<Oid>,
}

impl Candidate {
    pub fn bead(&self) -> &str {
        id_of(&self.branch.name)
    }

    pub fn conflict(&self, with: &str, paths: &[String]) -> Failure {
        Code::Conflict
            .because(format!("{} conflicts with {with} in {}", self.bead(), text::some_of(paths)))
            .hint(format!(
                "in the bead's worktree, run `git merge {}` and resolve the conflict",
                quote(with)
            ))
    }
}

/// How a bead stands to the receiving branch.
#[derive(PartialEq)]
pub enum Standing {
    Open,
    /// It has no commits that the receiver lacks, and never landed.
    Empty,
    /// The receiver may have reverted it since; see `Survey::reverted`.
    Landed(Landing),
}

impl Survey<'_> {
    pub fn candidate(&self, branch: &Branch, config: &Config) -> Result<Candidate> {
        let bead = id_of(&branch.name);
        let arriving = self.graph.reach(&branch.tip);
        let arrivals =
            self.beads(self.owners(&arriving)?, std::slice::from_ref(branch), &arriving)?;
        let is_bead = arrivals.last().is_some_and(|arrival| arrival.subject.bead == bead);
        if arrivals.is_empty() && config.criteria.is_empty() {
            bail!(specs::not_found(bead));
        }
        let mut subjects = self.subjects(arrivals, config, &branch.tip)?;
        self.excuse_copies(&mut subjects, &branch.tip)?;
        if !is_bead {
            subjects.push(Subject::new(bead, &branch.tip, None));
        }
        let commits: Vec<Oid> = self
            .graph
            .commits()
            .iter()
            .filter(|commit| arriving.contains(commit))
            .cloned()
            .collect();
        let absorbed = self.absorbed(commits.iter())?;
        Ok(Candidate { branch: branch.clone(), subjects, commits, absorbed })
    }

    /// Those of `commits` whose changes the receiver already has, from a squash or a rebase.
    pub fn absorbed<'c>(&self, commits: impl Iterator<Item = &'c Oid>) -> Result<Vec<Oid>> {
        let mut absorbed = Vec::new();
        for landing in commits.filter_map(|commit| self.gate.landing_of_tip(commit)) {
            if self.holds(&landing)? {
                absorbed.push(landing.tip);
            }
        }
        Ok(absorbed)
    }

    pub fn standing(&self, branch: &Branch) -> Result<Standing> {
        // The remote's copy of a landed bead is stale unless it builds on what landed.
        let is_stale = |landing: &Landing| {
            branch.remote.is_some()
                && !self.gate.repo.is_ancestor(&landing.tip, &branch.tip).unwrap_or(false)
        };
        // With a damaged record it is not known to have landed, and `spec_of` refuses it.
        let record = self.gate.store.bead(id_of(&branch.name)).unwrap_or_default();
        let landing =
            record.landing.filter(|landing| landing.tip == branch.tip || is_stale(landing));
        let merged = match &self.receiver.base {
            Some(_) if self.graph.contains(&branch.tip) => false,
            Some(base) => {
                self.receiver.settled.iter().all(|commit| commit == base)
                    || self.gate.repo.is_ancestor(&branch.tip, base)?
            }
            None => false,
        };
        Ok(match landing {
            Some(landing) if merged || self.holds(&landing)? => Standing::Landed(landing),
            _ if merged => Standing::Empty,
            _ => Standing::Open,
        })
    }

    /// Whether the receiver has a landing's commits or, if they were rewritten, their changes.
    pub fn holds(&self, landing: &Landing) -> Result<bool> {
        let repo = &self.gate.repo;
        let Some(base) = self.receiver.tip() else { return Ok(false) };
        if repo.has_commit(&landing.commit)
            && (repo.is_ancestor(&landing.commit, base)?
                || repo.has_patches(base, &landing.base, &landing.commit)?)
        {
            return Ok(true);
        }
        let tree = repo.tree_of(base)?;
        Ok(
            matches!(repo.merge_trees(base, &landing.tip), Ok(Merged::Clean(merged)) if merged == tree),
        )
    }

    /// Those of these landed beads that the receiver has since reverted, each with the explanation.
    pub fn reverted(&self, landed: &[(String, Landing)]) -> Result<Vec<(String, Failure)>> {
        let (repo, target) = (&self.gate.repo, &self.receiver.name);
        let Some(tip) = self.receiver.tip() else { return Ok(Vec::new()) };
        let landings: Vec<&Landing> = landed.iter().map(|(_, landing)| landing).collect();
        let found = landed.iter().zip(reverts::find(repo, tip, &landings)?);
        Ok(found
            .filter_map(|((bead, _), by)| Some((bead.clone(), by?.explain(repo, bead, target))))
            .collect())
    }

    /// One branch for each bead, oldest first. A bead with a broken or missing spec is one too.
    pub fn bead_branches(&self) -> Result<Vec<Branch>> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        for branch in self.branches.iter().filter(|branch| !self.policy.protects(&branch.name)) {
            let is_bead = || -> Result<bool> {
                Ok(self.sources.is_declared(self.policy, branch)?
                    || !matches!(self.spec_of(&self.lineage(branch)?), Ok(None)))
            };
            if !seen.contains(id_of(&branch.name)) && is_bead()? {
                seen.insert(id_of(&branch.name));
                let repo = &self.gate.repo;
                let committed = repo.commit(&branch.tip)?.time;
                let created = repo
                    .reflog(&branch.reference())?
                    .first()
                    .filter(|_| branch.remote.is_none())
                    .map(|entry| entry.time);
                found.push((created.unwrap_or(committed), committed, branch.clone()));
            }
        }
        found.sort_by_key(|(created, committed, _)| (*created, *committed));
        Ok(found.into_iter().map(|(.., branch)| branch).collect())
    }
}
