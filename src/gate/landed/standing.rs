//! How a bead stands to a branch.

use std::collections::HashSet;

use super::shared::SharedLandings;
use super::unrecorded::{self, Work};
use crate::error::{Code, Failure, Result};
use crate::gate::arrival::absorbed::holds;
use crate::gate::arrival::reverts::{self, Reverted};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::{branch, specs};
use crate::git::{Branch, Repo};
use crate::model::{BRANCH_PREFIX, BeadId, BranchName, Oid, id_of};
use crate::run;
use crate::store::{BeadRecord, Landing};
use crate::text::quote;

#[derive(Clone)]
pub enum Standing {
    /// It has no branch, and no work that we know to be anywhere.
    Planned,
    /// Its branch has no work.
    Empty,
    /// Its branch has work that the target lacks.
    Open,
    /// The same, on top of earlier work that has landed.
    Reopened(Landing),
    Landed(Landing, Witness),
    /// It has landed on the upstream, which the target has yet to pull.
    Pushed(Landing),
    TakenBack(TakenBack),
    /// `git ralph undo` has taken its work back.
    Undone,
    /// It has no work, and needs none, since its task was closed in its backlog.
    Closed,
    /// It has no branch, and passed, but its work went to another branch or can no longer be traced.
    Elsewhere,
}

/// How we know of a landing. Only our own is a pass, or a reason to delete a branch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Witness {
    Gate,
    AnotherClone,
    /// The target has the work, as after a merge or a squash on a server.
    History,
}

/// A landing that the target no longer holds.
#[derive(Clone)]
pub struct TakenBack {
    pub landing: Landing,
    /// `None` if its commits have left the target's history, as by a reset.
    pub reverted: Option<Reverted>,
}

impl Standing {
    /// Whether the target holds the bead's work.
    pub fn is_on_target(&self) -> bool {
        matches!(self, Self::Landed(..) | Self::Reopened(_))
    }

    /// Whether the beads that depend on it may go on.
    pub fn is_met(&self) -> bool {
        self.is_on_target() || matches!(self, Self::Closed)
    }

    pub fn has_work_to_land(&self) -> bool {
        matches!(self, Self::Open | Self::Reopened(_))
    }
}

impl TakenBack {
    /// Completes "it landed, but".
    pub fn cause(&self) -> String {
        let target = &self.landing.target;
        match &self.reverted {
            Some(reverted) => format!("{target} has since reverted it in {}", reverted.commits()),
            None => format!("{target} no longer holds it"),
        }
    }

    /// The command that brings the work back. A revert is to be run on the target.
    pub fn remedy(&self, bead: &BeadId, has_branch: bool) -> String {
        let merge = format!("git ralph merge {}", quote(bead));
        match &self.reverted {
            Some(reverted) => reverted.command_to_undo(),
            None if has_branch => merge,
            None => {
                let name = format!("{BRANCH_PREFIX}{bead}");
                format!("git branch {} {} && {merge}", quote(&name), self.landing.tip.short())
            }
        }
    }

    pub fn explain(&self, bead: &BeadId, has_branch: bool) -> Failure {
        let target = quote(&self.landing.target);
        let give_up = if has_branch { "delete the bead's branch, and run" } else { "run" };
        Code::NoCommits.because(format!("{bead} landed, but {}", self.cause())).hint(format!(
            "to give it up, {give_up} `git ralph spec remove {}`; to bring the work back, run `{}` on {target}",
            quote(bead),
            self.remedy(bead, has_branch)
        ))
    }
}

pub struct Bead {
    pub id: BeadId,
    pub branch: Option<Branch>,
    pub standing: Standing,
}

/// For one bead, at this branch of it.
pub fn of(survey: &Survey<'_>, id: &BeadId, branch: Option<&Branch>) -> Result<Standing> {
    Ok(of_each(survey, vec![(id.clone(), branch.cloned())])?.remove(0).standing)
}

/// For beads that are known only by name. One whose name two branches claim counts as having none.
pub fn of_named<'b>(
    survey: &Survey<'_>,
    ids: impl IntoIterator<Item = &'b BeadId>,
) -> Result<Vec<Bead>> {
    let with_branch =
        |id: &BeadId| (id.clone(), branch::find(&survey.gate.repo, id).ok().flatten());
    of_each(survey, ids.into_iter().map(with_branch).collect())
}

/// Every bead that has a branch, oldest first. A bead with a broken or missing spec is one too.
pub fn of_branches(survey: &Survey<'_>) -> Result<Vec<Bead>> {
    of_each(survey, branches(survey)?)
}

/// Those, and then the beads that have only a spec, by name, with `x-2` before `x-10`.
pub fn of_all(survey: &Survey<'_>) -> Result<Vec<Bead>> {
    let with_branch: HashSet<BeadId> =
        survey.branches.iter().map(|branch| id_of(&branch.name)).collect();
    let mut noted = specs::noted_beads(&survey.gate.repo)?;
    // A name that came with `sync` may be anything.
    noted
        .retain(|id| !with_branch.contains(id) && branch::parse_id(id).is_ok_and(|own| own == *id));
    noted.sort_by_cached_key(|id| {
        let stem = id.trim_end_matches(|c: char| c.is_ascii_digit());
        (stem.to_owned(), id.len(), id.clone())
    });
    let mut beads = branches(survey)?;
    beads.extend(noted.into_iter().map(|id| (id, None)));
    of_each(survey, beads)
}

/// The local branches of the beads that the gate has landed, and that the target still holds.
pub fn landed_branches(survey: &Survey<'_>) -> Result<Vec<Branch>> {
    let mut beads = of_branches(survey)?;
    beads.retain(|bead| matches!(bead.standing, Standing::Landed(_, Witness::Gate)));
    let branches = beads.into_iter().filter_map(|bead| bead.branch);
    Ok(branches.filter(|branch| branch.remote.is_none()).collect())
}

/// Many beads share a few git processes, so ask for all of them at once.
pub fn of_each(survey: &Survey<'_>, asked: Vec<(BeadId, Option<Branch>)>) -> Result<Vec<Bead>> {
    let shared = SharedLandings::open(&survey.gate.repo)?;
    let mut beads = Vec::new();
    let mut untraced = Vec::new();
    for (id, branch) in asked {
        run::check_overdue()?;
        // With a damaged record it is not known to have landed, and reading its spec refuses it.
        let record = survey.gate.store.bead(&id);
        let is_damaged = record.is_err();
        let record = record.unwrap_or_default();
        let theirs = shared.of(&survey.gate.repo, &survey.receiver.name, &id)?;
        let standing = match by_records(survey, branch.as_ref(), &record, &theirs)? {
            Standing::Planned if is_damaged => Standing::Elsewhere,
            standing => standing,
        };
        if !is_damaged && !matches!(standing, Standing::Landed(..) | Standing::Pushed(_)) {
            untraced.push(Work {
                index: beads.len(),
                bead: id.clone(),
                branch: branch.clone(),
                record,
            });
        }
        beads.push(Bead { id, branch, standing });
    }
    for (index, landing) in unrecorded::find(survey, &untraced)? {
        beads[index].standing = Standing::Landed(landing, Witness::History);
    }
    mark_reverted(survey, &mut beads)?;
    for bead in &mut beads {
        let record = || survey.gate.store.bead(&bead.id).unwrap_or_default();
        match bead.standing {
            Standing::Planned | Standing::TakenBack(_) | Standing::Elsewhere
                if record().is_undone =>
            {
                bead.standing = Standing::Undone;
            }
            Standing::Planned if record().is_closed => bead.standing = Standing::Closed,
            _ => {}
        }
    }
    Ok(beads)
}

/// What our own landing and those of other clones say, before reverts are looked for.
fn by_records(
    survey: &Survey<'_>,
    branch: Option<&Branch>,
    record: &BeadRecord,
    theirs: &[Landing],
) -> Result<Standing> {
    let repo = &survey.gate.repo;
    let target = &survey.receiver.name;
    let is_merged = branch.map_or(Ok(false), |branch| is_merged(survey, &branch.tip))?;
    let ours = record.landing.as_ref().filter(|landing| {
        branch
            .is_none_or(|branch| landing.tip == branch.tip || is_stale(repo, branch, &landing.tip))
    });
    if let Some(landing) = ours {
        if is_merged || holds(survey, landing)? {
            return Ok(Standing::Landed(landing.clone(), Witness::Gate));
        }
        if awaits_pull(repo, target, landing)? {
            return Ok(Standing::Pushed(landing.clone()));
        }
    }
    for landing in covering(repo, branch, theirs) {
        if holds(survey, landing)? {
            return Ok(Standing::Landed(landing.clone(), Witness::AnotherClone));
        }
    }
    if let Some(landing) = ours
        && landing.target == *target
        && (branch.is_some() || repo.has_commit(&landing.commit))
    {
        return Ok(Standing::TakenBack(TakenBack { landing: landing.clone(), reverted: None }));
    }
    if branch.is_none() {
        // Once git has pruned a commit that passed, we cannot tell a squash from an attempt that was
        // thrown away. Doing the work twice would be the worse mistake.
        let verdict = record.last_verdict.as_ref();
        let is_pruned = verdict.is_some_and(|last| last.passed && !repo.has_commit(&last.tip));
        return Ok(if ours.is_some() || is_pruned {
            Standing::Elsewhere
        } else {
            Standing::Planned
        });
    }
    for landing in record.landing.iter().chain(theirs) {
        if holds(survey, landing)? {
            return Ok(if is_merged {
                // It has only caught up with the target since.
                Standing::Landed(landing.clone(), Witness::History)
            } else {
                Standing::Reopened(landing.clone())
            });
        }
    }
    Ok(if is_merged { Standing::Empty } else { Standing::Open })
}

/// Whether the receiver's history has a branch's tip.
fn is_merged(survey: &Survey<'_>, tip: &Oid) -> Result<bool> {
    let Some(base) = &survey.receiver.base else { return Ok(false) };
    if survey.graph.contains(tip) {
        return Ok(false);
    }
    // The survey also leaves out what only the upstream has.
    Ok(survey.receiver.settled.iter().all(|commit| commit == base) || survey.receiver_has(tip)?)
}

/// The remote's copy of a landed bead is stale unless it builds on what `landed`.
fn is_stale(repo: &Repo, branch: &Branch, landed: &Oid) -> bool {
    branch.remote.is_some() && !repo.is_ancestor(landed, &branch.tip).unwrap_or(false)
}

/// Those of other clones' landings that leave nothing on this branch to land.
fn covering<'l>(repo: &Repo, branch: Option<&Branch>, theirs: &'l [Landing]) -> Vec<&'l Landing> {
    let Some(branch) = branch else { return theirs.iter().collect() };
    let mut found: Vec<&Landing> = theirs.iter().filter(|one| one.tip == branch.tip).collect();
    // A branch that forked after the landing is new work under an old name.
    if let Some(last) = theirs.last()
        && is_stale(repo, branch, &last.tip)
        && is_stale(repo, branch, &last.commit)
    {
        found.push(last);
    }
    found
}

/// Whether a landing is on the target's upstream, as last seen, but not yet on the target here.
fn awaits_pull(repo: &Repo, target: &BranchName, landing: &Landing) -> Result<bool> {
    let Some(upstream) = repo.push_destination(target)? else { return Ok(false) };
    let has_it = |reference: String| match repo.resolve(&reference)? {
        Some(tip) if repo.has_commit(&landing.commit) => repo.is_ancestor(&landing.commit, &tip),
        _ => Ok(false),
    };
    Ok(has_it(format!("refs/remotes/{}", upstream.label()))?
        && !has_it(format!("refs/heads/{target}"))?)
}

fn mark_reverted(survey: &Survey<'_>, beads: &mut [Bead]) -> Result<()> {
    let Some(tip) = survey.receiver.tip() else { return Ok(()) };
    let mut held = Vec::new();
    for bead in beads {
        if let Standing::Landed(landing, _) | Standing::Reopened(landing) = &bead.standing {
            // It may have been recorded for a branch that this one has merged since.
            let landing = Landing { target: survey.receiver.name.clone(), ..landing.clone() };
            held.push((bead, landing));
        }
    }
    let landings: Vec<&Landing> = held.iter().map(|(_, landing)| landing).collect();
    let found = reverts::find(&survey.gate.repo, tip, &landings)?;
    for ((bead, landing), reverted) in held.into_iter().zip(found) {
        if reverted.is_some() {
            bead.standing = match bead.standing {
                Standing::Reopened(_) => Standing::Open,
                _ => Standing::TakenBack(TakenBack { landing, reverted }),
            };
        }
    }
    Ok(())
}

/// One branch for each bead, oldest first.
fn branches(survey: &Survey<'_>) -> Result<Vec<(BeadId, Option<Branch>)>> {
    let repo = &survey.gate.repo;
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for branch in &survey.branches {
        run::check_overdue()?;
        let id = id_of(&branch.name);
        if survey.policy.protects(&branch.name) || seen.contains(&id) || !is_bead(survey, branch)? {
            continue;
        }
        seen.insert(id.clone());
        let committed = repo.commit(&branch.tip)?.time;
        // A remote branch's reflog tells only when it was fetched.
        let created = match repo.reflog(&branch.reference())?.first() {
            Some(entry) if branch.remote.is_none() => entry.time,
            _ => committed,
        };
        found.push(((created, committed), id, branch));
    }
    found.sort_by_key(|(age, ..)| *age);
    Ok(found.into_iter().map(|(_, id, branch)| (id, Some(branch.clone()))).collect())
}

fn is_bead(survey: &Survey<'_>, branch: &Branch) -> Result<bool> {
    Ok(survey.sources.is_declared(survey.policy, branch)?
        || !matches!(survey.spec_of(&survey.lineage(branch)?), Ok(None)))
}
