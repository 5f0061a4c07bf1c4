//! A slice of history, held in memory. A question costs as much as its answer, not as the slice.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::model::Oid;

/// Parents outside the slice are named but not walked.
#[derive(Default)]
pub struct Graph {
    /// Children before their parents. The lists below are in the same order.
    order: Vec<Oid>,
    parents: Vec<Vec<Oid>>,
    children: Vec<Vec<usize>>,
    positions: HashMap<Oid, usize>,
}

impl Graph {
    /// From (commit, parents) pairs, children first.
    pub fn new(commits: impl IntoIterator<Item = (Oid, Vec<Oid>)>) -> Self {
        let (order, parents): (Vec<Oid>, Vec<Vec<Oid>>) = commits.into_iter().unzip();
        let positions: HashMap<Oid, usize> = order.iter().cloned().zip(0..).collect();
        let mut children = vec![Vec::new(); order.len()];
        for (child, parents) in parents.iter().enumerate() {
            for parent in parents.iter().filter_map(|parent| positions.get(parent)) {
                children[*parent].push(child);
            }
        }
        Self { order, parents, children, positions }
    }

    pub fn commits(&self) -> &[Oid] {
        &self.order
    }

    pub fn contains(&self, commit: &Oid) -> bool {
        self.positions.contains_key(commit)
    }

    /// Its place in `commits`.
    pub fn position(&self, commit: &Oid) -> Option<usize> {
        self.positions.get(commit).copied()
    }

    pub fn parents(&self, commit: &Oid) -> &[Oid] {
        self.position(commit).map_or(&[], |at| &self.parents[at])
    }

    /// Those of `commits` that are in the slice, children first.
    pub fn in_order<'a>(&self, commits: impl IntoIterator<Item = &'a Oid>) -> Vec<Oid> {
        let mut positions: Vec<_> =
            commits.into_iter().filter_map(|commit| self.position(commit)).collect();
        positions.sort_unstable();
        positions.into_iter().map(|at| self.order[at].clone()).collect()
    }

    /// Adds to `seen` the commits of the slice that `tip` reaches, and returns the new ones.
    pub fn walk<'a>(&'a self, tip: &Oid, seen: &mut HashSet<&'a Oid>) -> Vec<&'a Oid> {
        let mut found = Vec::new();
        let mut pending = vec![tip];
        while let Some(next) = pending.pop() {
            if let Some(at) = self.position(next)
                && seen.insert(&self.order[at])
            {
                found.push(&self.order[at]);
                pending.extend(&self.parents[at]);
            }
        }
        found
    }

    /// The commits of the slice that `tip` reaches, itself included.
    pub fn reach(&self, tip: &Oid) -> HashSet<&Oid> {
        let mut seen = HashSet::new();
        self.walk(tip, &mut seen);
        seen
    }

    /// The commits of the slice that `tip` reaches and `base` does not.
    pub fn between(&self, base: &Oid, tip: &Oid) -> Vec<&Oid> {
        // By position, so that a commit comes up after all of its children: whether `base` reaches it.
        let ends = [(tip, false), (base, true)].into_iter();
        let mut pending: BTreeMap<usize, bool> = BTreeMap::new();
        pending.extend(ends.filter_map(|(end, hidden)| Some((self.position(end)?, hidden))));
        let mut found = Vec::new();
        while pending.values().any(|hidden| !hidden)
            && let Some((at, hidden)) = pending.pop_first()
        {
            found.extend((!hidden).then_some(&self.order[at]));
            for parent in self.parents[at].iter().filter_map(|parent| self.position(parent)) {
                *pending.entry(parent).or_default() |= hidden;
            }
        }
        found
    }

    /// The commits that reach any of `commits`, those included.
    pub fn above(&self, commits: &HashSet<&Oid>) -> HashSet<&Oid> {
        let mut pending: Vec<usize> =
            commits.iter().filter_map(|commit| self.position(commit)).collect();
        let mut found = HashSet::new();
        while let Some(at) = pending.pop() {
            if found.insert(&self.order[at]) {
                pending.extend(&self.children[at]);
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_short_walks_agree_with_whole_ones(
            steps in prop::collection::vec(prop::collection::vec(1..5usize, 0..3), 1..12),
        ) {
            let id = |at: usize| Oid::from_library(&at);
            let parents = |at: usize| steps[at].iter().map(|step| id(at + step)).collect();
            let graph = Graph::new((0..steps.len()).map(|at| (id(at), parents(at))));
            for one in graph.commits() {
                let above = graph.above(&HashSet::from([one]));
                for other in graph.commits() {
                    let range = &graph.reach(other) - &graph.reach(one);
                    prop_assert_eq!(graph.between(one, other).into_iter().cloned().collect::<Vec<_>>(), graph.in_order(range));
                    prop_assert_eq!(above.contains(other), graph.reach(other).contains(one));
                }
            }
        }
    }
}
