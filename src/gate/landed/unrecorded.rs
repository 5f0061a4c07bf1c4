//! Work that reached the target without the gate: merged, picked or squashed, here or on a server.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::gate::arrival::absorbed::holds;
use crate::gate::arrival::survey::Survey;
use crate::git::{Authorship, Branch, Moved};
use crate::model::{BeadId, Oid, id_of};
use crate::store::{BeadRecord, Landing, Record, Stored};

/// A bead for which the target holds no recorded landing.
pub struct Work {
    /// The caller's number for it.
    pub index: usize,
    pub bead: BeadId,
    pub branch: Option<Branch>,
    pub record: BeadRecord,
}

/// A bead's last commit, which the target's history lacks.
struct Unmerged {
    index: usize,
    tip: Oid,
    /// The target's latest commit that it holds.
    fork: Oid,
}

/// A landing for each bead whose work the target has all the same, with the bead's index.
pub fn find(survey: &Survey<'_>, beads: &[Work]) -> Result<Vec<(usize, Landing)>> {
    let repo = &survey.gate.repo;
    let Some(target) = survey.receiver.tip() else { return Ok(Vec::new()) };
    let has_all_branches = beads.iter().all(|work| work.branch.is_some());
    let merges = if has_all_branches { HashMap::new() } else { plain_merges(survey)? };
    let mut tips = Vec::new();
    for work in beads {
        tips.extend(last_work(survey, work, merges.get(&work.bead))?.map(|tip| (work.index, tip)));
    }
    // The survey knows only the commits that are on a branch.
    let wider;
    let graph = if tips.iter().all(|(_, tip)| survey.graph.contains(tip)) {
        &survey.graph
    } else {
        wider = repo.graph(tips.iter().map(|(_, tip)| tip), std::slice::from_ref(target))?;
        &wider
    };
    let mut found = Vec::new();
    let mut unmerged = Vec::new();
    for (index, tip) in tips {
        if !graph.contains(&tip) {
            let parents = repo.commit(&tip)?.parents;
            found.extend(parents.first().map(|base| (index, landing(survey, base, &tip))));
        } else if let Some(fork) = repo.fork_of(graph, &tip)?
            && fork != *target
        {
            unmerged.push(Unmerged { index, tip, fork });
        }
    }
    for work in may_be_squashed(survey, target, &unmerged)? {
        if is_squashed(survey, target, work)? {
            found.push((work.index, landing(survey, &work.fork, &work.tip)));
        }
    }
    Ok(found)
}

fn landing(survey: &Survey<'_>, base: &Oid, tip: &Oid) -> Landing {
    Landing {
        flaky: false,
        tip: tip.clone(),
        spec: None,
        target: survey.receiver.name.clone(),
        base: base.clone(),
        commit: tip.clone(),
    }
}

/// The commit with which `git merge` last brought each bead, as far as the reflog remembers.
fn plain_merges(survey: &Survey<'_>) -> Result<HashMap<BeadId, Oid>> {
    let repo = &survey.gate.repo;
    let remotes = repo.remotes();
    let bead_of = |name: &str| match name.split_once('/') {
        Some((remote, branch)) if remotes.contains(&remote) => id_of(branch),
        _ => id_of(name),
    };
    let merges = repo.merges_by_name(&survey.receiver.name)?;
    Ok(merges.into_iter().rev().map(|(name, commit)| (bead_of(&name), commit)).collect())
}

/// The last commit that is known to hold the bead's work. `None` if it is not known to have any.
fn last_work(survey: &Survey<'_>, work: &Work, merged: Option<&Oid>) -> Result<Option<Oid>> {
    let repo = &survey.gate.repo;
    if let Some(branch) = &work.branch {
        return Ok(has_work(survey, branch)?.then(|| branch.tip.clone()));
    }
    if let Some(commit) = merged.filter(|commit| repo.has_commit(commit)) {
        return Ok(Some(commit.clone()));
    }
    let Some(verdict) = &work.record.last_verdict else { return Ok(None) };
    let Some(base) = &verdict.base else { return Ok(None) };
    let had_work = matches!(repo.is_ancestor(&verdict.tip, base), Ok(false));
    Ok(had_work.then(|| verdict.tip.clone()))
}

/// A branch that only followed another has none, nor has one that was reset to the target.
fn has_work(survey: &Survey<'_>, branch: &Branch) -> Result<bool> {
    let repo = &survey.gate.repo;
    let reflog = repo.reflog(&branch.reference())?;
    let reset = reflog.iter().rposition(|entry| entry.reason == Moved::Reset);
    let Some(reset) = reset.filter(|_| !survey.graph.contains(&branch.tip)) else {
        return Ok(!survey.never_committed(branch)?);
    };
    let is_own = |reason: &Moved| matches!(reason, Moved::Committed | Moved::Applied);
    match reflog.iter().rposition(|entry| is_own(&entry.reason)) {
        Some(last) => Ok(last > reset || repo.is_ancestor(&reflog[last].new, &branch.tip)?),
        None => Ok(false),
    }
}

/// The beads each of whose files the target has changed since their fork. Comparing patches costs
/// several processes for each bead, and this rules out nearly all of them with two.
fn may_be_squashed<'w>(
    survey: &Survey<'_>,
    target: &Oid,
    unmerged: &'w [Unmerged],
) -> Result<Vec<&'w Unmerged>> {
    let repo = &survey.gate.repo;
    let forks: HashSet<&Oid> = unmerged.iter().map(|work| &work.fork).collect();
    let Some(oldest) = repo.common_ancestor(forks)? else { return Ok(Vec::new()) };
    let gained = repo.graph([target], &[oldest])?;
    let mut commits: Vec<[&Oid; 2]> = Vec::new();
    for commit in gained.commits() {
        if let [parent] = gained.parents(commit) {
            commits.push([parent, commit]);
        }
    }
    let beads: Vec<[&Oid; 2]> = unmerged.iter().map(|work| [&work.fork, &work.tip]).collect();
    let changes = repo.replaced_by_each(&[commits.as_slice(), &beads].concat())?;
    let changed_by = |commits: &[[&Oid; 2]], work: &Unmerged| {
        let since: HashSet<&Oid> = gained.between(&work.fork, target).into_iter().collect();
        let later = commits.iter().filter(|[_, commit]| since.contains(commit));
        let theirs: HashSet<&String> =
            later.flat_map(|change| &changes[change]).map(|(path, _)| path).collect();
        let ours = &changes[&[&work.fork, &work.tip]];
        !ours.is_empty() && ours.iter().all(|(path, _)| theirs.contains(path))
    };
    let all: HashSet<&String> =
        commits.iter().flat_map(|change| &changes[change]).map(|(path, _)| path).collect();
    let mut suspects: Vec<&Unmerged> = unmerged.iter().collect();
    suspects.retain(|work| {
        changes[&[&work.fork, &work.tip]].iter().all(|(path, _)| all.contains(path))
    });
    if suspects.is_empty() {
        return Ok(suspects);
    }
    // Another bead that made the same change has landed. This one has not, and has yet to pass.
    let mut of_beads = HashSet::new();
    for landing in survey.gate.store.bead_records().filter_map(|record| record.landing) {
        of_beads.extend(gained.between(&landing.base, &landing.commit));
    }
    commits.retain(|[_, commit]| !of_beads.contains(commit));
    suspects.retain(|work| changed_by(&commits, work));
    Ok(suspects)
}

/// The answer for one tip, at one commit of the target.
#[derive(Serialize, Deserialize)]
struct Squashed {
    target: Oid,
    is_squashed: bool,
}

impl Stored for Squashed {
    const RECORD: Record = Record::Squashed;
}

fn is_squashed(survey: &Survey<'_>, target: &Oid, work: &Unmerged) -> Result<bool> {
    let repo = &survey.gate.repo;
    let store = &survey.gate.store;
    if let Some(known) = store.recall::<Squashed>(work.tip.as_str()) {
        if known.target == *target {
            return Ok(known.is_squashed);
        }
        if known.is_squashed
            && repo.has_commit(&known.target)
            && survey.receiver_has(&known.target)?
        {
            return Ok(true);
        }
    }
    // As one commit, the work has the patch of its squash, whatever changed those lines later.
    let tree = repo.tree_of(&work.tip)?;
    let whole =
        repo.commit_tree(&tree, std::slice::from_ref(&work.fork), "all", Authorship::Scratch)?;
    let is_squashed = repo.has_patches(target, &work.fork, &whole)?
        || holds(survey, &landing(survey, &work.fork, &work.tip))?;
    // Only a cache, and `.git` may be read-only.
    store.save(work.tip.as_str(), &Squashed { target: target.clone(), is_squashed }).ok();
    Ok(is_squashed)
}
