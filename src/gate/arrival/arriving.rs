//! Which beads an update brings in.

use std::collections::{HashMap, HashSet};

use super::survey::Survey;
use super::{absorbed, rewritten};
use crate::error::{Result, contain};
use crate::gate::bead::records;
use crate::gate::bead::specs::Lineage;
use crate::gate::bead::subject::Subject;
use crate::git::{Branch, Merged, Moved};
use crate::model::{BRANCH_PREFIX, Oid, PULL_PREFIX, id_of};

/// The branches that are not protected and have own commits among `arriving`, oldest work
/// first. Not all of them are beads.
pub fn owners(survey: &Survey<'_>, arriving: &HashSet<&Oid>) -> Result<Vec<Lineage>> {
    let mut found = Vec::new();
    for branch in
        survey.branches_above(arriving).filter(|branch| !survey.policy.protects(&branch.name))
    {
        let lineage = survey.lineage(branch)?;
        // Beads that forked before a reset share what it dropped. That does not make one bring another.
        let counts = |commit: &Oid| *commit == branch.tip || !lineage.dropped.contains(commit);
        if lineage.own.iter().any(|commit| arriving.contains(commit) && counts(commit)) {
            found.push(lineage);
        }
    }
    // A bead that has landed by a squash leaves its commits to all that were stacked on it. One of those
    // does not bring another just for that.
    if found.iter().any(|lineage| !arriving.contains(&lineage.branch.tip)) {
        let mut landed = HashSet::new();
        for tip in absorbed::among(survey, arriving.iter().copied())? {
            survey.graph.walk(&tip, &mut landed);
        }
        found.retain(|Lineage { branch, own, .. }| {
            arriving.contains(&branch.tip)
                || own.iter().any(|commit| arriving.contains(commit) && !landed.contains(commit))
        });
    }
    let known: HashSet<&str> = found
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
    found.extend(returning(survey, arriving, &found)?);
    let mut ranked = Vec::new();
    for lineage in found {
        let tip = &lineage.branch.tip;
        let was_reverted = match &lineage.landing {
            Some(landing) => survey.receiver_has(&landing.commit)?,
            None => false,
        };
        if was_reverted || !brings_nothing(survey, &lineage.branch, arriving)? {
            let depth = match arriving.contains(tip) {
                true => survey.ahead(tip)?,
                false => survey.graph.reach(tip).intersection(arriving).count(),
            };
            ranked.push((depth, lineage));
        }
    }
    ranked.sort_by_key(|(depth, _)| *depth);
    Ok(ranked.into_iter().map(|(_, lineage)| lineage).collect())
}

/// The beads whose landing the receiver has dropped, and whose work arrives without their branch.
fn returning(
    survey: &Survey<'_>,
    arriving: &HashSet<&Oid>,
    found: &[Lineage],
) -> Result<Vec<Lineage>> {
    let owned: HashSet<&Oid> = found.iter().flat_map(|lineage| &lineage.own).collect();
    // After a rebase, the dropped commits look like the own work of the bead that carries them.
    let was_reset = || survey.reflog().iter().any(|entry| entry.reason == Moved::Reset);
    if arriving.is_empty() {
        return Ok(Vec::new());
    }
    let mut dropped: Vec<_> = survey.reverted_landings(arriving)?.iter().collect();
    let is_proposed = found.iter().any(|lineage| lineage.branch.name.starts_with(PULL_PREFIX));
    if is_proposed || !arriving.is_subset(&owned) || was_reset() {
        dropped.extend(survey.dropped_landings()?);
    }
    dropped.retain(|landed| {
        // Merging a reverted branch as it landed brings nothing, so it cannot stand for its work.
        let is_spent = |tip: &Oid| {
            landed.is_reverted() && *tip == landed.landing.tip && !arriving.contains(tip)
        };
        let mut its_branches =
            found.iter().filter(|other| id_of(&other.branch.name) == landed.bead);
        its_branches.all(|other| is_spent(&other.branch.tip))
    });
    if dropped.is_empty() {
        return Ok(Vec::new());
    }
    let mut alike: HashMap<String, Vec<&Oid>> = HashMap::new();
    for commit in arriving {
        alike.entry(survey.gate.repo.commit(commit)?.authored).or_default().push(commit);
    }
    let mut lineages = Vec::new();
    for landed in dropped {
        let pairs = landed.among(survey.gate, arriving, &alike)?;
        if pairs.is_empty() {
            continue;
        }
        let tip = &landed.landing.tip;
        let mut copied: Vec<Oid> = pairs.iter().map(|[_, original]| original.clone()).collect();
        if landed.is_reverted() || copied.len() >= landed.work.len() {
            // With these, the receiver has all of its work, in whatever commits.
            copied.extend(survey.graph.reach(tip).into_iter().chain([tip]).cloned());
        }
        let name = format!("{BRANCH_PREFIX}{}", landed.bead).into();
        lineages.push(Lineage {
            branch: Branch { name, remote: None, tip: tip.clone() },
            own: pairs.into_iter().map(|[arriving, _]| arriving).collect(),
            forks: Vec::new(),
            copied,
            dropped: Vec::new(),
            landing: Some(landed.landing.clone()),
        });
    }
    Ok(lineages)
}

/// The paths that merging a commit into the receiver would change, cleanly or as a conflict is
/// resolved. `None` if git cannot attempt the merge.
fn changes(survey: &Survey<'_>, commit: &Oid) -> Result<Option<Vec<String>>> {
    let (repo, Some(base)) = (&survey.gate.repo, survey.receiver.tip()) else { return Ok(None) };
    survey.known.changes.get(commit.clone(), || {
        Ok(match contain(repo.merge_trees(base, commit))? {
            Ok(Merged::Clean(merged)) => Some(repo.changed(base, &merged)?),
            Ok(Merged::Conflict(paths)) => Some(paths),
            Err(_) => None,
        })
    })
}

/// Whether the bead landed as other commits, so that its own, arriving under a bead stacked
/// on it, change nothing.
fn brings_nothing(survey: &Survey<'_>, branch: &Branch, arriving: &HashSet<&Oid>) -> Result<bool> {
    let Some((landing, base)) =
        records::landing_of_tip(&survey.gate.store, &branch.tip).zip(survey.receiver.tip())
    else {
        return Ok(false);
    };
    if !absorbed::holds(survey, &landing)? {
        return Ok(false);
    }
    let repo = &survey.gate.repo;
    // A landing that was reverted would come back.
    let Some(returning) = changes(survey, &branch.tip)? else { return Ok(false) };
    if returning.is_empty() {
        return Ok(true);
    }
    // Unless what undid it comes along too: the branch as it was before a `pull --rebase`, or a
    // bead on top that has landed as well.
    let above = survey.graph.above(&HashSet::from([&branch.tip]));
    let follows = |commit: &&Oid| {
        **commit != branch.tip && above.contains(commit) && arriving.contains(commit)
    };
    let former = survey.reflog().iter().rev().map(|entry| &entry.new).find(follows);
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
    let graph = &survey.graph;
    let parents = arriving.iter().flat_map(|commit| graph.parents(commit));
    let above_a_gap = graph.above(&parents.filter(|parent| !arriving.contains(parent)).collect());
    let mut found = Vec::<Arrival>::new();
    let mut seen = HashSet::new();
    for lineage in owners {
        let Some(stored) = survey.spec_of(&lineage)? else { continue };
        let tip = &lineage.branch.tip;
        let mut subject = Subject::new(&id_of(&lineage.branch.name), tip, Some(stored));
        let arrives = |commit: &&Oid| arriving.contains(commit) || lineage.copied.contains(commit);
        subject.whole = match lineage.copied.is_empty() {
            true => !graph.contains(tip) || arriving.contains(tip) && !above_a_gap.contains(tip),
            false => lineage.copied.contains(tip) && graph.reach(tip).iter().all(arrives),
        };
        let mut own: Vec<Oid> =
            lineage.own.into_iter().filter(|commit| arriving.contains(commit)).collect();
        // A local branch and its remote copy are one bead: the one that brings more stands for it.
        if !seen.insert(subject.bead.clone())
            && let Some(index) = found.iter().position(|other| other.subject.bead == subject.bead)
        {
            let twin = &mut found[index];
            if twin.subject.whole && twin.own.len() >= own.len() || twin.own.len() > own.len() {
                twin.own.append(&mut own);
                continue;
            }
            own.append(&mut found.remove(index).own);
        }
        found.push(Arrival { subject, own, carried: Vec::new() });
    }
    let unowned = arriving - &found.iter().flat_map(|arrival| &arrival.own).collect();
    let unowned: HashSet<Oid> = unowned.into_iter().cloned().collect();
    for Arrival { subject, carried, .. } in found.iter_mut().filter(|_| !unowned.is_empty()) {
        *carried = graph.in_order(
            graph.reach(&subject.tip).into_iter().filter(|commit| unowned.contains(commit)),
        );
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
    /// The arriving commits that it holds, and that are no arriving bead's own.
    pub carried: Vec<Oid>,
}
