//! Which beads an update brings in.

use std::collections::HashSet;

use super::survey::Survey;
use super::{rewritten, standing};
use crate::error::Result;
use crate::gate::bead::records;
use crate::gate::bead::specs::Lineage;
use crate::gate::bead::subject::Subject;
use crate::git::{Branch, Merged};
use crate::model::{Oid, id_of};

/// The branches that are not protected and have own commits among `arriving`, oldest work
/// first. Not all of them are beads.
pub fn owners(survey: &Survey<'_>, arriving: &HashSet<&Oid>) -> Result<Vec<Lineage>> {
    let above = survey.graph.above(arriving);
    let mut found = Vec::new();
    for branch in survey
        .branches
        .iter()
        .filter(|branch| above.contains(&branch.tip) && !survey.policy.protects(&branch.name))
    {
        let lineage = survey.lineage(branch)?;
        if lineage.own.iter().any(|commit| arriving.contains(commit)) {
            found.push(lineage);
        }
    }
    let known: Vec<&str> = found
        .iter()
        .filter(|lineage| lineage.branch.remote.is_none())
        .map(|lineage| &*lineage.branch.name)
        .collect();
    for (index, copies) in rewritten::copies(survey, arriving, &known)? {
        let mut lineage = survey.lineage(&survey.branches[index])?;
        lineage.own.extend(copies.iter().map(|copy| copy.arriving.clone()));
        lineage.copied = copies.into_iter().map(|copy| copy.original).collect();
        found.push(lineage);
    }
    for index in (0..found.len()).rev() {
        if brings_nothing(survey, &found[index].branch, arriving)? {
            found.remove(index);
        }
    }
    found.sort_by_cached_key(|lineage| {
        survey.graph.reach(&lineage.branch.tip).intersection(arriving).count()
    });
    Ok(found)
}

/// Whether the bead landed as other commits, so that its own, arriving under a bead stacked
/// on it, change nothing.
fn brings_nothing(survey: &Survey<'_>, branch: &Branch, arriving: &HashSet<&Oid>) -> Result<bool> {
    let Some((landing, base)) =
        records::landing_of_tip(&survey.gate.store, &branch.tip).zip(survey.receiver.tip())
    else {
        return Ok(false);
    };
    if !standing::holds(survey, &landing)? {
        return Ok(false);
    }
    let repo = &survey.gate.repo;
    // A landing that was reverted would come back, cleanly or as a conflict is resolved.
    let returning = match repo.merge_trees(base, &branch.tip) {
        Ok(Merged::Clean(merged)) => repo.changed(base, &merged)?,
        Ok(Merged::Conflict(paths)) => paths,
        Err(_) => return Ok(false),
    };
    if returning.is_empty() {
        return Ok(true);
    }
    // Unless what undid it comes along too: the branch as it was before a `pull --rebase`, or a
    // bead on top that has landed as well.
    let above = survey.graph.above(&HashSet::from([&branch.tip]));
    let follows = |commit: &&Oid| {
        **commit != branch.tip && above.contains(commit) && arriving.contains(commit)
    };
    let reflog = repo.reflog(&format!("refs/heads/{}", survey.receiver.name)).unwrap_or_default();
    let former = reflog.iter().rev().map(|entry| &entry.new).find(follows);
    let stacked = survey.branches.iter().map(|other| &other.tip).filter(follows);
    let landed = stacked.filter(|tip| records::landing_of_tip(&survey.gate.store, tip).is_some());
    for commit in former.into_iter().chain(landed) {
        if let Ok(Merged::Clean(merged)) = repo.merge_trees(base, commit)
            && !repo.changed(base, &merged)?.iter().any(|path| returning.contains(path))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The beads among `owners` and `named`, each once, with the named ones last.
pub fn beads(
    survey: &Survey<'_>,
    mut owners: Vec<Lineage>,
    named: &[Branch],
    arriving: &HashSet<&Oid>,
) -> Result<Vec<Arrival>> {
    for branch in named.iter().filter(|branch| !survey.policy.protects(&branch.name)) {
        owners.retain(|owner| id_of(&owner.branch.name) != id_of(&branch.name));
        owners.push(survey.lineage(branch)?);
    }
    let mut found: Vec<Arrival> = Vec::new();
    for lineage in owners {
        let Some(stored) = survey.spec_of(&lineage)? else { continue };
        let reach = survey.graph.reach(&lineage.branch.tip);
        let mut subject =
            Subject::new(&id_of(&lineage.branch.name), &lineage.branch.tip, Some(stored));
        let copied = |commit: &&Oid| lineage.copied.contains(commit);
        subject.whole = reach.iter().all(|commit| arriving.contains(commit) || copied(commit))
            && (lineage.copied.is_empty() || copied(&&lineage.branch.tip));
        let mut own: Vec<Oid> =
            lineage.own.into_iter().filter(|commit| arriving.contains(commit)).collect();
        let carried = reach.intersection(arriving).map(|commit| (*commit).clone()).collect();
        // A local branch and its remote copy are one bead: the one that brings more stands for it.
        if let Some(index) = found.iter().position(|other| other.subject.bead == subject.bead) {
            let twin = &mut found[index];
            if twin.subject.whole && twin.own.len() >= own.len() || twin.own.len() > own.len() {
                twin.own.append(&mut own);
                continue;
            }
            own.append(&mut found.remove(index).own);
        }
        found.push(Arrival { subject, own, carried });
    }
    for Arrival { subject: Subject { bead, whole, .. }, own, .. } in &found {
        let is_named = named.iter().any(|branch| id_of(&branch.name) == *bead);
        let own_commits: Vec<&str> = own.iter().map(Oid::short).collect();
        tracing::debug!(is_named, whole, ?own_commits, "{bead} arrives");
    }
    Ok(found)
}

/// A bead that arrives, and with which commits.
pub struct Arrival {
    pub subject: Subject,
    pub own: Vec<Oid>,
    /// All of the arriving commits that it holds, whoever made them.
    pub carried: Vec<Oid>,
}
