//! Undoing a reset. A protected branch may return to a commit that it held, if every bead that
//! comes back has a passing landing.

use std::collections::HashSet;

use crate::error::Result;
use crate::gate::arrival::arriving;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::records;
use crate::gate::bead::specs::Lineage;
use crate::git::Branch;
use crate::model::{BeadId, BranchName, EventKind, Oid, id_of};
use crate::store::Store;

/// The beads that came by the override after their last passing landing, or without one.
fn overridden(store: &Store, branch: &BranchName) -> Result<HashSet<BeadId>> {
    let mut beads = HashSet::new();
    for entry in store.history()? {
        match entry.kind {
            EventKind::Skip { target, .. } if target == *branch => beads.extend(entry.beads),
            EventKind::Landing { .. } => beads.retain(|bead| !entry.beads.contains(bead)),
            _ => {}
        }
    }
    Ok(beads)
}

/// Whether moving the survey's receiver to `new` only undoes a reset. `named` are the branches that
/// the user asked to merge; a bead among them is always judged.
pub fn undoes_a_reset(survey: &Survey<'_>, new: &Oid, named: &[Branch]) -> Result<bool> {
    let gate = survey.gate;
    let graph = &survey.graph;
    let branch = &survey.receiver.name;
    let reflog = gate.repo.reflog(&format!("refs/heads/{branch}"))?;
    if !reflog.iter().any(|entry| entry.new == *new) {
        return Ok(false);
    }
    for branch in named.iter().filter(|branch| !survey.policy.protects(&branch.name)) {
        if !matches!(survey.spec_of(&survey.lineage(branch)?), Ok(None)) {
            return Ok(false);
        }
    }
    let arriving = graph.reach(new);
    let owners = arriving::owners(survey, &arriving)?;
    let overridden =
        if owners.is_empty() { HashSet::new() } else { overridden(&gate.store, branch)? };
    let has_landed = |owner: &Lineage| {
        // The tip that landed may be an earlier commit of the bead, or one that was rebased since.
        let tips = std::iter::once(&owner.branch.tip).chain(&owner.own).chain(&owner.copied);
        let mut landed = HashSet::new();
        let originals = graph.reach(&owner.branch.tip);
        for landing in tips.filter_map(|tip| records::landing_of_tip(&gate.store, tip)) {
            let work = graph.reach(&landing.tip);
            if !owner.copied.is_empty() && owner.copied.iter().all(|commit| work.contains(commit)) {
                landed.extend(owner.own.iter().filter(|commit| !originals.contains(commit)));
            }
            if arriving.contains(&landing.commit) {
                landed.extend(graph.reach(&landing.commit));
            }
        }
        owner.own.iter().all(|commit| !arriving.contains(commit) || landed.contains(commit))
    };
    Ok(owners.iter().all(|owner| {
        !overridden.contains(&id_of(&owner.branch.name))
            && (has_landed(owner) || matches!(survey.spec_of(owner), Ok(None)))
    }))
}
