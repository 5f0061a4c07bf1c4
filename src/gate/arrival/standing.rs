//! Whether a bead is open, empty or landed.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::reverts;
use super::survey::Survey;
use crate::context::Gate;
use crate::error::{Failure, Result};
use crate::gate::bead::records;
use crate::git::{Branch, Merged, Repo};
use crate::model::{BeadId, BranchName, Oid, id_of};
use crate::run;
use crate::store::{Landing, digest};

/// Those of `commits` whose changes the receiver already has, from a squash or a rebase.
pub fn absorbed<'c>(
    survey: &Survey<'_>,
    commits: impl Iterator<Item = &'c Oid>,
) -> Result<Vec<Oid>> {
    let mut absorbed = Vec::new();
    for landing in commits.filter_map(|commit| records::landing_of_tip(&survey.gate.store, commit))
    {
        if holds(survey, &landing)? {
            absorbed.push(landing.tip);
        }
    }
    Ok(absorbed)
}

pub fn of(survey: &Survey<'_>, branch: &Branch) -> Result<Standing> {
    run::check_overdue()?;
    let repo = &survey.gate.repo;
    // With a damaged record it is not known to have landed, and `spec_of` refuses it.
    let record = survey.gate.store.bead(&id_of(&branch.name)).unwrap_or_default();
    let landing =
        record.landing.filter(|it| it.tip == branch.tip || is_stale(repo, branch, &it.tip));
    let merged = match &survey.receiver.base {
        Some(_) if survey.graph.contains(&branch.tip) => false,
        Some(base) => {
            survey.receiver.settled.iter().all(|commit| commit == base)
                || survey.receiver_has(&branch.tip)?
        }
        None => false,
    };
    Ok(match landing {
        Some(landing) if merged || holds(survey, &landing)? => Standing::Landed(landing),
        Some(landing) if awaits_pull(repo, &survey.receiver.name, &landing)? => {
            Standing::Pushed(landing)
        }
        _ => match shared_landing(survey, branch)? {
            Some(landing) => Standing::Shared(landing),
            None if merged => Standing::Empty,
            None => Standing::Open,
        },
    })
}

/// The remote's copy of a landed bead is stale unless it builds on what `landed`.
fn is_stale(repo: &Repo, branch: &Branch, landed: &Oid) -> bool {
    branch.remote.is_some() && !repo.is_ancestor(landed, &branch.tip).unwrap_or(false)
}

/// Another clone's landing of this branch, if the receiver holds it.
fn shared_landing(survey: &Survey<'_>, branch: &Branch) -> Result<Option<Landing>> {
    let (repo, landings) = (&survey.gate.repo, survey.shared_landings(&id_of(&branch.name))?);
    // A branch that forked after the landing is new work under an old name.
    let outdates =
        |it: &&Landing| is_stale(repo, branch, &it.tip) && is_stale(repo, branch, &it.commit);
    let of_tip = landings.iter().filter(|landing| landing.tip == branch.tip);
    for landing in of_tip.chain(landings.last().into_iter().filter(outdates)) {
        if holds(survey, landing)? {
            return Ok(Some(landing.clone()));
        }
    }
    Ok(None)
}

/// Whether a landing is on the target's upstream, as last seen, but not yet on the target here.
pub fn awaits_pull(repo: &Repo, target: &BranchName, landing: &Landing) -> Result<bool> {
    let Some(upstream) = repo.push_destination(target)? else { return Ok(false) };
    let has_it = |reference: String| match repo.resolve(&reference)? {
        Some(tip) if repo.has_commit(&landing.commit) => repo.is_ancestor(&landing.commit, &tip),
        _ => Ok(false),
    };
    Ok(has_it(format!("refs/remotes/{}", upstream.label()))?
        && !has_it(format!("refs/heads/{target}"))?)
}

/// Whether the receiver has a landing's commits or, if they were rewritten, their changes.
pub fn holds(survey: &Survey<'_>, landing: &Landing) -> Result<bool> {
    let repo = &survey.gate.repo;
    let Some(base) = survey.receiver.tip() else { return Ok(false) };
    survey.known.held.get([landing.tip.clone(), landing.commit.clone()], || {
        if repo.has_commit(&landing.commit) && has_commits_or_copies(survey, base, landing)? {
            return Ok(true);
        }
        let tree = repo.tree_of(base)?;
        Ok(matches!(repo.merge_trees(base, &landing.tip), Ok(Merged::Clean(merged)) if merged == tree))
    })
}

/// Those of `commits` that the receiver's history has. One process answers for all.
pub(super) fn in_history<'c>(
    survey: &Survey<'_>,
    commits: impl Iterator<Item = &'c Oid>,
) -> Result<HashSet<&'c Oid>> {
    let repo = &survey.gate.repo;
    let mut found: HashSet<&Oid> = commits.filter(|commit| repo.has_commit(commit)).collect();
    let Some(tip) = survey.receiver.tip().filter(|_| !found.is_empty()) else {
        return Ok(HashSet::new());
    };
    let lacking = repo.graph(found.iter().copied(), std::slice::from_ref(tip))?;
    found.retain(|commit| !lacking.contains(commit));
    Ok(found)
}

/// A commit whose history has a copy of each commit of a landing.
#[derive(Serialize, Deserialize)]
struct Copied {
    into: Oid,
}

/// Whether the receiver's `tip` has a landing's commits, or copies of them as after `pull --rebase`.
/// The search for copies reads every patch since the landing, so what it finds is kept.
fn has_commits_or_copies(survey: &Survey<'_>, tip: &Oid, landing: &Landing) -> Result<bool> {
    let Gate { repo, store } = survey.gate;
    let file = format!("cache/copied-{}.json", digest(&(&landing.base, &landing.commit)));
    let copied = store.recall::<Copied>(&file).filter(|it| repo.has_commit(&it.into));
    if copied.map_or(Ok(false), |it| survey.receiver_has(&it.into))?
        || survey.receiver_has(&landing.commit)?
    {
        return Ok(true);
    }
    let found = repo.has_patches(tip, &landing.base, &landing.commit)?;
    if found {
        // Only a cache, and `.git` may be read-only.
        store.save(&file, &Copied { into: tip.clone() }).ok();
    }
    Ok(found)
}

/// The local branches of the beads that have landed, and have not been reverted since.
pub fn landed_branches(survey: &Survey<'_>) -> Result<Vec<Branch>> {
    let (mut branches, mut landed) = (Vec::new(), Vec::new());
    for branch in bead_branches(survey)?.into_iter().filter(|branch| branch.remote.is_none()) {
        if let Standing::Landed(landing) = of(survey, &branch)? {
            landed.push((id_of(&branch.name), landing));
            branches.push(branch);
        }
    }
    let reverted: HashSet<BeadId> =
        reverted(survey, &landed)?.into_iter().map(|(bead, _)| bead).collect();
    branches.retain(|branch| !reverted.contains(&id_of(&branch.name)));
    Ok(branches)
}

/// Those of these landed beads that the receiver has since reverted, each with the explanation.
pub fn reverted(
    survey: &Survey<'_>,
    landed: &[(BeadId, Landing)],
) -> Result<Vec<(BeadId, Failure)>> {
    let (repo, target) = (&survey.gate.repo, &survey.receiver.name);
    let Some(tip) = survey.receiver.tip() else { return Ok(Vec::new()) };
    let landings: Vec<&Landing> = landed.iter().map(|(_, landing)| landing).collect();
    let found = landed.iter().zip(reverts::find(repo, tip, &landings)?);
    Ok(found
        .filter_map(|((bead, _), by)| Some((bead.clone(), by?.explain(repo, bead, target))))
        .collect())
}

/// One branch for each bead, oldest first. A bead with a broken or missing spec is one too.
pub fn bead_branches(survey: &Survey<'_>) -> Result<Vec<Branch>> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for branch in survey.branches.iter().filter(|branch| !survey.policy.protects(&branch.name)) {
        run::check_overdue()?;
        let is_bead = || -> Result<bool> {
            Ok(survey.sources.is_declared(survey.policy, branch)?
                || !matches!(survey.spec_of(&survey.lineage(branch)?), Ok(None)))
        };
        if !seen.contains(&id_of(&branch.name)) && is_bead()? {
            seen.insert(id_of(&branch.name));
            let repo = &survey.gate.repo;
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

/// How a bead stands to the receiving branch.
#[derive(PartialEq)]
pub enum Standing {
    Open,
    /// It has no commits that the receiver lacks, and never landed.
    Empty,
    /// The receiver may have reverted it since; see `Survey::reverted`.
    Landed(Landing),
    /// It has landed on the upstream, which the receiver has yet to pull.
    Pushed(Landing),
    /// Another clone says that it landed. That is no pass, and no reason to delete its branch.
    Shared(Landing),
}
