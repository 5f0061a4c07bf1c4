//! Which beads a merge takes, into which branch, and in what order.

use std::collections::HashSet;

use anyhow::bail;

use super::outcome::{BeadOutcome, Skipped};
use super::request::Hold;
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::arrival::candidate::{self, Candidate};
use crate::gate::arrival::standing::{self, Standing};
use crate::gate::arrival::survey::Survey;
use crate::gate::arrival::{arriving, lookup};
use crate::gate::bead::branch;
use crate::gate::policy::{self, Policy};
use crate::git::{Branch, Worktree};
use crate::model::{BeadId, BranchName, Oid, id_of};
use crate::spec::Config;
use crate::store::Landing;
use crate::text::{self, quote};

pub enum Selected {
    Candidate(Candidate),
    /// With its branch, if `--cleanup` may remove that.
    AlreadyLanded(Box<BeadOutcome>, Option<Branch>),
}

/// `into`, else the current branch if it is protected, else the target when run from a bead.
pub fn landing_target(gate: &Gate, policy: &Policy, into: Option<&str>) -> Result<BranchName> {
    let name = policy::destination(&gate.repo, policy, into)?;
    let current = gate.repo.current_branch()?;
    if into.is_none() && current.as_ref() != Some(&name) && gate.repo.work_dir.is_some() {
        let on_bead = match &current {
            Some(branch) => {
                policy.config.requires_spec(branch)
                    || lookup::raw_spec(gate, &id_of(branch))?.is_some()
            }
            None => false,
        };
        if !on_bead {
            bail!(
                Code::Usage
                    .because(format!(
                        "{} is neither protected nor a bead, so the target is unclear",
                        current.as_deref().unwrap_or("a detached HEAD")
                    ))
                    .hint(format!("add `--into {}`, or name another branch", quote(&name)))
            );
        }
    }
    if gate.repo.local_branch(&name)?.is_none() {
        bail!(
            Code::TargetNotFound
                .because(format!("there is no local branch {}", text::one_line(&name)))
                .hint("create it with `git branch`, or name another with `--into`")
        );
    }
    Ok(name)
}

/// The open beads that nobody is still working on, oldest first.
pub fn ready_beads(
    survey: &Survey<'_>,
    hold: Option<Hold>,
    skipped: &mut Vec<Skipped>,
) -> Result<Vec<BeadId>> {
    let (mut ready, worktrees) = (Vec::new(), survey.gate.repo.worktrees()?);
    let mut landed = Vec::new();
    for branch in standing::bead_branches(survey)? {
        let bead = id_of(&branch.name);
        let worktree =
            worktrees.iter().find(|worktree| worktree.branch.as_deref() == Some(&branch.name));
        let reason = match standing::of(survey, &branch)? {
            Standing::Empty if survey.gate.store.bead(&bead).is_err() => {
                "its record is damaged; run `git ralph doctor`"
            }
            Standing::Landed(landing) | Standing::Shared(landing) => {
                landed.push((bead, landing));
                continue;
            }
            Standing::Pushed(_) => "it has landed on the remote; catch up with `git pull`",
            Standing::Empty => "it has no commits",
            Standing::Open if branch::has_live_loop(&survey.gate.store, &bead) => {
                "a loop is running on it"
            }
            Standing::Open
                if worktree.is_some_and(|worktree| {
                    worktree.edits().is_ok_and(|edits| !edits.is_empty())
                }) =>
            {
                "its worktree has uncommitted changes"
            }
            Standing::Open
                if survey.lineage(&branch)?.own.is_empty()
                    && survey.never_committed(&branch)?
                    && survey.graph.contains(&branch.tip) =>
            {
                "it has no commits"
            }
            Standing::Open => {
                let Some(reason) =
                    hold.map_or(Ok(None), |hold| hold(survey.gate, &bead, &branch.tip))?
                else {
                    ready.push(branch);
                    continue;
                };
                reason
            }
        };
        skipped.push(Skipped { bead, reason: reason.to_owned() });
    }
    for (bead, _) in standing::reverted(survey, &landed)? {
        let reason = format!("it landed, but {} has since reverted it", survey.receiver.name);
        skipped.push(Skipped { bead, reason });
    }
    let busy: HashSet<BeadId> = skipped.iter().map(|skipped| skipped.bead.clone()).collect();
    let mut beads = Vec::new();
    for branch in ready {
        let bead = id_of(&branch.name);
        let below = if busy.is_empty() {
            Vec::new()
        } else {
            arriving::owners(survey, &survey.graph.reach(&branch.tip))?
        };
        match below
            .iter()
            .map(|lineage| id_of(&lineage.branch.name))
            .find(|lower| busy.contains(lower))
        {
            Some(lower) => {
                skipped.push(Skipped { bead, reason: format!("it is stacked on {lower}") });
            }
            None => beads.push(bead),
        }
    }
    Ok(beads)
}

/// `pinned` is the bead's branch as an earlier round found it.
pub fn bead(
    survey: &Survey<'_>,
    bead: &BeadId,
    pinned: Option<&Branch>,
    config: &Config,
    checkout: Option<&Worktree>,
) -> Result<Selected> {
    let (gate, target) = (survey.gate, &survey.receiver.name);
    let landed_as = |commit: &Oid| {
        Box::new(BeadOutcome { already_landed: true, ..BeadOutcome::landed(bead, commit) })
    };
    let already = |landing: Landing| {
        let recorded = &landing.commit.clone();
        if let Some((_, why)) = standing::reverted(survey, &[(bead.to_owned(), landing)])?.pop() {
            bail!(why);
        }
        // The recorded commit may have been rewritten since, or be another target's.
        let base = survey.receiver.base.as_ref().unwrap_or(recorded);
        let commit = if survey.receiver_has(recorded).unwrap_or(false) { recorded } else { base };
        Ok(landed_as(commit))
    };
    let record = gate.store.bead(bead)?;
    if pinned.is_none()
        && branch::find(&gate.repo, bead)?.is_none()
        && let Some(landing) = record.landing
    {
        if standing::holds(survey, &landing)? {
            return Ok(Selected::AlreadyLanded(already(landing)?, None));
        }
        if standing::awaits_pull(&gate.repo, target, &landing)? {
            return Ok(Selected::AlreadyLanded(landed_as(&landing.commit), None));
        }
    }
    let branch =
        pinned.cloned().map_or_else(|| branch::require(&gate.repo, survey.policy, bead), Ok)?;
    match standing::of(survey, &branch)? {
        Standing::Landed(landing) => {
            return Ok(Selected::AlreadyLanded(already(landing)?, Some(branch)));
        }
        Standing::Shared(landing) => return Ok(Selected::AlreadyLanded(already(landing)?, None)),
        Standing::Pushed(landing) => {
            return Ok(Selected::AlreadyLanded(landed_as(&landing.commit), Some(branch)));
        }
        Standing::Empty => bail!(
            Code::NoCommits
                .because(format!("{bead} has no commits that {target} lacks"))
                .hint(format!("commit the work on {}, then merge again", branch.label()))
        ),
        Standing::Open => {}
    }
    let candidate = candidate::find(survey, &branch, config)?;
    // Found now, so that nobody waits for a test suite only to be told this.
    if let Some((checkout, base)) = checkout.zip(survey.receiver.base.as_ref()) {
        let fork = gate.repo.merge_base(base, &branch.tip)?.unwrap_or_else(|| base.clone());
        let in_the_way = checkout.edits_among(&gate.repo.changed(&fork, &branch.tip)?)?;
        if !in_the_way.is_empty() {
            bail!(
                Code::LocalChanges
                    .because(format!(
                        "landing {bead} would overwrite local changes in {}: {}",
                        checkout.path.display(),
                        text::some_of(&in_the_way)
                    ))
                    .hint("commit them or move them away, then merge again")
            );
        }
    }
    Ok(Selected::Candidate(candidate))
}

/// Keeps the order, but moves each bead ahead of those that are stacked on it.
pub fn stack_order(candidates: Vec<Candidate>) -> Vec<Candidate> {
    let mut ordered: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        let brings = |upper: &Candidate, lower: &Candidate| {
            upper.subjects.iter().any(|subject| subject.bead == lower.bead)
        };
        let above = ordered
            .iter()
            .position(|other| brings(other, &candidate) && !brings(&candidate, other));
        ordered.insert(above.unwrap_or(ordered.len()), candidate);
    }
    ordered
}
