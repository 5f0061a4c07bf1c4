//! Trees with only some of a job's beads, for judging each as if it landed in its turn.

use std::collections::{BTreeSet, HashSet};

use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::records;
use crate::gate::bead::subject::Subject;
use crate::git::{Authorship, Graph, Merged, Repo};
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

/// A bead's base: the target with those of `subjects` that the bead needs. Its diff, its proof and its
/// approvals are taken against that. It is the target alone if they do not merge.
pub fn base_of(gate: &Gate, target: &Oid, subjects: &[Subject], bead: &Subject) -> Result<Oid> {
    let arriving: Vec<&Subject> = subjects.iter().filter(|it| it.is_arriving_bead()).collect();
    let Some(at) = arriving.iter().position(|other| other.bead == bead.bead) else {
        return Ok(target.clone());
    };
    let needed = needed_by(&gate.repo, target, &arriving, at)?;
    let needed: Vec<&Subject> = needed.into_iter().map(|at| arriving[at]).collect();
    Ok(with_beads(gate, target, &needed)?.unwrap_or_else(|| target.clone()))
}

/// A scratch commit of `onto` with a tip merged in; `None` if it conflicts there.
pub fn with_tip(gate: &Gate, onto: &Oid, tip: &Oid) -> Result<Option<Oid>> {
    let repo = &gate.repo;
    if repo.is_known_ancestor(onto, tip) {
        return Ok(Some(tip.clone()));
    }
    let graph = repo.graph([tip], std::slice::from_ref(onto))?;
    if !graph.contains(tip) {
        return Ok(Some(onto.clone()));
    }
    if graph.commits().iter().any(|commit| graph.parents(commit).contains(onto)) {
        return Ok(Some(tip.clone()));
    }
    let absorbed = absorbed(gate, onto, &graph);
    let Ok(Merged::Clean(tree)) = repo.merge_over(onto, &absorbed, tip) else { return Ok(None) };
    let parents = [onto.clone(), tip.clone()];
    repo.commit_tree(&tree, &parents, "beads alone", Authorship::Scratch).map(Some)
}

/// The latest commits of the graph that have landed below `onto` by a squash or a rebase.
pub fn absorbed(gate: &Gate, onto: &Oid, graph: &Graph) -> Vec<Oid> {
    let mut found = Vec::new();
    let mut below = HashSet::new();
    for commit in graph.commits() {
        if !below.contains(commit)
            && let Some(landing) = records::landing_of_tip(&gate.store, commit)
            && gate.repo.is_ancestor(&landing.commit, onto).unwrap_or(false)
        {
            graph.walk(commit, &mut below);
            found.push(commit.clone());
        }
    }
    found
}

/// Like `with_tip`, for a bead.
pub fn with_bead(gate: &Gate, onto: &Oid, bead: &Subject) -> Result<Option<Oid>> {
    // Only a part of such a bead arrives, so its tip says nothing.
    if bead.whole { with_tip(gate, onto, &bead.tip) } else { Ok(None) }
}

/// The same for several beads. In a stack, the top one brings all the others.
pub fn with_beads(gate: &Gate, onto: &Oid, beads: &[&Subject]) -> Result<Option<Oid>> {
    let mut below: HashSet<Oid> = HashSet::new();
    if beads.len() > 1 {
        let graph =
            gate.repo.graph(beads.iter().map(|bead| &bead.tip), std::slice::from_ref(onto))?;
        below.extend(graph.commits().iter().flat_map(|commit| graph.parents(commit)).cloned());
    }
    let mut commit = onto.clone();
    for bead in beads.iter().filter(|bead| !bead.whole || !below.contains(&bead.tip)) {
        let Some(next) = with_bead(gate, &commit, bead)? else { return Ok(None) };
        commit = next;
    }
    Ok(Some(commit))
}
