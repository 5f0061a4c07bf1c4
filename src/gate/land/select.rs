//! Which beads a merge takes, into which branch, and in what order.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use anyhow::bail;

use super::outcome::{BeadOutcome, Skipped};
use super::request::Unfinished;
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::arrival::candidate::{self, Candidate};
use crate::gate::arrival::survey::Survey;
use crate::gate::arrival::{arriving, lookup};
use crate::gate::bead::{branch, left_out};
use crate::gate::landed::standing::{self, Bead, Standing, Witness};
use crate::gate::policy::{self, Policy};
use crate::git::{Branch, Worktree};
use crate::model::{BeadId, BranchName, Oid, id_of};
use crate::spec::Config;
use crate::store::{Record, digest};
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

/// The open beads that nobody is still working on, oldest first, and those that are passed over.
/// `unfinished` was looked up at the time `asked`.
pub fn ready_beads(
    survey: &Survey<'_>,
    unfinished: &HashMap<BeadId, Unfinished>,
    asked: SystemTime,
) -> Result<(Vec<BeadId>, Vec<Skipped>)> {
    let worktrees = survey.gate.repo.worktrees()?;
    let mut ready = Vec::new();
    let mut skipped = Vec::new();
    let mut busy = HashSet::new();
    for Bead { id, branch, standing } in standing::of_branches(survey)? {
        let Some(branch) = branch else { continue };
        // What a reset took away may come back under another bead, and is then judged again.
        let holds_others_back =
            !matches!(&standing, Standing::TakenBack(taken_back) if taken_back.reverted.is_none());
        let reason = match standing {
            Standing::Empty if survey.gate.store.bead(&id).is_err() => {
                Some("its record is damaged; run `git ralph doctor`".into())
            }
            Standing::Empty => Some("it has no commits".into()),
            Standing::Pushed(_) => {
                Some("it has landed on the remote; catch up with `git pull`".into())
            }
            Standing::TakenBack(taken_back) => {
                Some(format!("it landed, but {}", taken_back.cause()))
            }
            Standing::Open | Standing::Reopened(_) => {
                why_not_ready(survey, unfinished.get(&id), asked, &branch, &worktrees)?
            }
            Standing::Landed(..)
            | Standing::Planned
            | Standing::Undone
            | Standing::Closed
            | Standing::Elsewhere => {
                continue;
            }
        };
        if reason.is_some() && holds_others_back {
            busy.insert(id.clone());
        }
        match reason {
            Some(reason) => skipped.push(Skipped { bead: id, reason }),
            None => ready.push(branch),
        }
    }
    let mut beads = Vec::new();
    for branch in ready {
        let bead = id_of(&branch.name);
        match busy_bead_below(survey, &branch, &busy)? {
            Some(lower) => {
                skipped.push(Skipped { bead, reason: format!("it is stacked on {lower}") });
            }
            None => beads.push(bead),
        }
    }
    Ok((beads, skipped))
}

fn why_not_ready(
    survey: &Survey<'_>,
    unfinished: Option<&Unfinished>,
    asked: SystemTime,
    branch: &Branch,
    worktrees: &[Worktree],
) -> Result<Option<String>> {
    let store = &survey.gate.store;
    let bead = id_of(&branch.name);
    if branch::has_live_loop(store, &bead) {
        return Ok(Some("a loop is running on it".into()));
    }
    // The unfinished beads were looked up before the wait for this turn, and say nothing of such a loop.
    let saved = store.path(Record::LoopState, &digest(&bead)).metadata();
    if saved.and_then(|file| file.modified()).is_ok_and(|saved| saved > asked) {
        return Ok(Some("a loop has worked on it while this merge waited".into()));
    }
    let worktree =
        worktrees.iter().find(|worktree| worktree.branch.as_deref() == Some(&branch.name));
    if let Some(worktree) = worktree
        && left_out::other_edits(store, &bead, worktree).is_ok_and(|edits| !edits.is_empty())
    {
        return Ok(Some("its worktree has uncommitted changes".into()));
    }
    if survey.graph.contains(&branch.tip)
        && survey.lineage(branch)?.own.is_empty()
        && survey.never_committed(branch)?
    {
        return Ok(Some("it has no commits".into()));
    }
    Ok(match unfinished {
        Some(Unfinished { tip, reason }) if tip.as_ref().is_none_or(|tip| *tip == branch.tip) => {
            Some(reason.clone())
        }
        _ => None,
    })
}

/// A bead that would land along with this one, and is not to land yet.
fn busy_bead_below(
    survey: &Survey<'_>,
    branch: &Branch,
    busy: &HashSet<BeadId>,
) -> Result<Option<BeadId>> {
    if busy.is_empty() {
        return Ok(None);
    }
    let below = arriving::owners(survey, &survey.graph.reach(&branch.tip))?;
    Ok(below.iter().map(|lower| id_of(&lower.branch.name)).find(|lower| busy.contains(lower)))
}

pub fn bead(
    survey: &Survey<'_>,
    found: &Bead,
    config: &Config,
    checkout: Option<&Worktree>,
) -> Result<Selected> {
    let gate = survey.gate;
    let bead = &found.id;
    let already_landed = |commit: &Oid, removable: Option<Branch>| {
        let outcome = BeadOutcome { already_landed: true, ..BeadOutcome::landed(bead, commit) };
        Ok(Selected::AlreadyLanded(Box::new(outcome), removable))
    };
    // A damaged record is an error.
    gate.store.bead(bead)?;
    if found.branch.is_none() && branch::find(&gate.repo, bead)?.is_some() {
        // It is a protected branch, or one that was made a moment ago.
        branch::require(&gate.repo, survey.policy, bead)?;
    }
    match &found.standing {
        Standing::Landed(landing, witness) => {
            // The recorded commit may have been rewritten since, or be another target's.
            let is_there = survey.receiver_has(&landing.commit).unwrap_or(false);
            let commit = if is_there { &landing.commit } else { survey.receiver.require_base()? };
            return already_landed(
                commit,
                found.branch.clone().filter(|_| *witness == Witness::Gate),
            );
        }
        Standing::Pushed(landing) => return already_landed(&landing.commit, found.branch.clone()),
        Standing::Undone => {
            bail!(Code::NoCommits.because(format!("{bead} was undone")).hint(format!(
                "to have it done anew, run `git ralph loop tell {} TEXT`",
                quote(bead)
            )))
        }
        // Merging its branch again brings back what a reset took away, but not what was reverted.
        Standing::TakenBack(taken_back)
            if taken_back.reverted.is_some() || found.branch.is_none() =>
        {
            bail!(taken_back.explain(bead, found.branch.is_some()))
        }
        _ => {}
    }
    let Some(branch) = &found.branch else {
        branch::require(&gate.repo, survey.policy, bead)?;
        bail!(
            Code::TargetBusy.because(format!("{bead} got its branch only now")).hint("merge again")
        );
    };
    if matches!(found.standing, Standing::Empty) {
        bail!(
            Code::NoCommits
                .because(format!("{bead} has no commits that {} lacks", survey.receiver.name))
                .hint(format!("commit the work on {}, then merge again", branch.label()))
        );
    }
    let candidate = candidate::find(survey, branch, config)?;
    // Found now, so that nobody waits for a test suite only to be told this.
    if let Some((checkout, base)) = checkout.zip(survey.receiver.base.as_ref()) {
        let fork = gate.repo.fork_of(&survey.graph, &branch.tip)?.unwrap_or_else(|| base.clone());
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
