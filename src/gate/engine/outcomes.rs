//! Which steps of a run have an outcome, and which must still run. Pure.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::steps::{List, Position, Step};
use crate::model::{Outcome, Reuse};
use crate::store::{Record, Stored};

/// An outcome, and where it came from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Known {
    pub outcome: Outcome,
    pub worktree: String,
    /// The bead that it ran for.
    pub bead: String,
    /// `None` if it comes from this run.
    pub reuse: Option<Reuse>,
}

impl Stored for Known {
    const RECORD: Record = Record::Pass;
}

pub struct Outcomes<'a> {
    lists: &'a [List<'a>],
    /// Each step's outcome, from the cache or from this run.
    pub known: HashMap<Position, Known>,
    /// By share key: the runs that later steps may use.
    shared: HashMap<&'a str, Known>,
    /// The share keys of runs that stand only for the current list.
    private: Vec<&'a str>,
}

impl<'a> Outcomes<'a> {
    pub fn new(lists: &'a [List<'a>], cached: HashMap<Position, Known>) -> Self {
        Self { lists, known: cached, shared: HashMap::new(), private: Vec::new() }
    }

    fn is_pending(&self, (list, at): Position) -> bool {
        let step = &self.lists[list].steps[at];
        step.criterion.command.is_some()
            && !self.known.contains_key(&(list, at))
            && !self.shared.contains_key(step.keys.share.as_str())
    }

    pub fn has_work(&self, list: usize) -> bool {
        (0..self.lists[list].steps.len()).any(|at| self.is_pending((list, at)))
    }

    /// The steps to run now for the one at this position: none, or itself and the `parallel` steps
    /// that follow it.
    pub fn to_run(&self, (list, first): Position) -> Vec<&'a Step<'a>> {
        let steps = &self.lists[list].steps;
        let together =
            steps[first..].iter().take_while(|step| step.criterion.parallel).count().max(1);
        let mut keys = HashSet::new();
        (first..first + together)
            .filter(|at| self.is_pending((list, first)) && self.is_pending((list, *at)))
            .map(|at| &steps[at])
            .filter(|step| keys.insert(&step.keys.share))
            .collect()
    }

    /// A private run is one in a worktree that the current list's own steps had changed.
    pub fn add(&mut self, step: &'a Step<'a>, known: Known, is_private: bool) {
        self.shared.insert(&step.keys.share, known);
        self.private.extend(is_private.then_some(step.keys.share.as_str()));
    }

    /// Fixes the outcome that a step is judged by; `None` if it has not run.
    pub fn settle(&mut self, (list, at): Position) -> Option<&Known> {
        if let Some(shared) = self.shared.get(self.lists[list].steps[at].keys.share.as_str()) {
            let bead = self.lists[list].bead().to_owned();
            self.known.entry((list, at)).or_insert_with(|| Known { bead, ..shared.clone() });
        }
        self.known.get(&(list, at))
    }

    pub fn end_list(&mut self) {
        for key in self.private.drain(..) {
            self.shared.remove(key);
        }
    }

    /// The worktree was prepared again, so the builds must run again for the lists that follow.
    pub fn forget_builds(&mut self) {
        let steps = self.lists.iter().flat_map(|list| &list.steps);
        for build in steps.filter(|step| step.criterion.prepares()) {
            self.shared.remove(build.keys.share.as_str());
        }
    }
}
