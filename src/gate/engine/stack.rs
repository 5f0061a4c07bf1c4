//! Trees with only some of a job's beads, for judging each as if it landed in its turn.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::gate::bead::subject::Subject;
use crate::git::{Authorship, Merged, Repo};
use crate::model::{Oid, id_of};

/// The places of the beads that the one at `at` cannot be tried without, in order: those that it
/// is stacked on or depends on, and theirs.
pub fn needed_by(
    repo: &Repo,
    base: &Oid,
    beads: &[&Subject],
    at: usize,
) -> Result<BTreeSet<usize>> {
    if beads.len() == 1 {
        return Ok(BTreeSet::new());
    }
    let graph = repo.graph(beads.iter().map(|bead| &bead.tip), std::slice::from_ref(base))?;
    let mut found = BTreeSet::from([at]);
    let mut pending = vec![beads[at]];
    while let Some(upper) = pending.pop() {
        let below = graph.reach(&upper.tip);
        for (place, lower) in beads.iter().enumerate() {
            let is_named = upper.spec.depends_on.iter().any(|name| id_of(name) == lower.bead);
            let is_below = below.contains(&lower.tip) && lower.tip != upper.tip;
            if (is_named || is_below) && found.insert(place) {
                pending.push(lower);
            }
        }
    }
    found.remove(&at);
    Ok(found)
}

/// A scratch commit of `onto` with the bead merged in; `None` if it conflicts there.
pub fn with_bead(repo: &Repo, onto: &Oid, bead: &Subject) -> Result<Option<Oid>> {
    // Only a part of such a bead arrives, so its tip says nothing.
    if !bead.whole {
        return Ok(None);
    }
    if repo.commit(&bead.tip)?.parents.contains(onto) {
        return Ok(Some(bead.tip.clone()));
    }
    let Ok(Merged::Clean(tree)) = repo.merge_trees(onto, &bead.tip) else { return Ok(None) };
    let parents = [onto.clone(), bead.tip.clone()];
    repo.commit_tree(&tree, &parents, "beads alone", Authorship::Scratch).map(Some)
}

/// The same for several beads, in order.
pub fn with_beads(repo: &Repo, onto: &Oid, beads: &[&Subject]) -> Result<Option<Oid>> {
    let mut commit = onto.clone();
    for bead in beads {
        let Some(next) = with_bead(repo, &commit, bead)? else { return Ok(None) };
        commit = next;
    }
    Ok(Some(commit))
}
