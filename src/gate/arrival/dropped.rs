//! Landings whose work the receiver has dropped, by a reset or a revert.
//!
//! Another bead may bring it back: it forked before the reset, copies the commits, or undoes the revert.
//! That stays the work of the bead that landed it, also when its branch is gone, so it is judged again.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::reverts::{self, CLOCK_SKEW};
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::records;
use crate::gate::policy::Receiver;
use crate::git::{Graph, Repo};
use crate::model::{BeadId, EventKind, Oid, PULL_PREFIX};
use crate::store::{BeadRecord, Landing, Record};

pub struct Dropped {
    pub bead: BeadId,
    pub landing: Landing,
    /// The commits that held its work on the receiver.
    pub work: Vec<Oid>,
    /// The commits that reverted it. None after a reset.
    reverts: Vec<Oid>,
}

/// It reads every bead's record, so it is asked only when there is a sign of a dropped landing.
fn landings_on(gate: &Gate, receiver: &Receiver) -> Result<Vec<(BeadId, Landing)>> {
    let store = &gate.store;
    let readable: Vec<BeadRecord> = store.bead_records().collect();
    let mut landings = BTreeMap::new();
    if readable.len() < store.keys(Record::Bead).len() {
        // A damaged record must not hide a landing, so the history stands in for it.
        for event in store.history()? {
            let EventKind::Landing { tip, .. } = &event.kind else { continue };
            for bead in event.beads.iter().filter(|bead| store.bead(bead).is_err()) {
                landings.extend(records::load_landing(store, tip)?.map(|one| (bead.clone(), one)));
            }
        }
    }
    for record in readable {
        landings.extend(record.landing.map(|landing| (BeadId::from(record.bead), landing)));
    }
    // The work on a pull request's branch is still its bead's, and may have holds that were only listed there.
    let is_here = !receiver.name.starts_with(PULL_PREFIX)
        && gate.repo.local_branch(&receiver.name)?.is_some();
    landings.retain(|_, landing| {
        (landing.target == receiver.name || is_here && landing.target.starts_with(PULL_PREFIX))
            && gate.repo.has_commit(&landing.commit)
    });
    Ok(landings.into_iter().collect())
}

/// The landings that are no longer in the receiver's history.
pub fn find(gate: &Gate, receiver: &Receiver) -> Result<Vec<Dropped>> {
    let landings = landings_on(gate, receiver)?;
    if landings.is_empty() {
        return Ok(Vec::new());
    }
    let repo = &gate.repo;
    let commits = landings.iter().map(|(_, landing)| &landing.commit);
    let lacking = repo.graph(commits, &receiver.settled)?;
    let tips = tips_of(&landings);
    let mut dropped = Vec::new();
    for (bead, landing) in landings {
        if !lacking.between(&landing.base, &landing.commit).is_empty() {
            let work = landed_as(repo, &lacking, &landing, &tips)?;
            dropped.push(Dropped { bead, landing, work, reverts: Vec::new() });
        }
    }
    Ok(dropped)
}

fn tips_of(landings: &[(BeadId, Landing)]) -> HashSet<Oid> {
    landings.iter().map(|(_, landing)| landing.tip.clone()).collect()
}

/// A bead's commits in the graph, without those of the beads below it, which end in one of `tips`.
fn own_in<'g>(graph: &'g Graph, landing: &Landing, tips: &HashSet<Oid>) -> Vec<&'g Oid> {
    let mut own = graph.between(&landing.base, &landing.tip);
    let mut below = HashSet::new();
    for tip in own.iter().filter(|commit| ***commit != landing.tip && tips.contains(commit)) {
        graph.walk(tip, &mut below);
    }
    own.retain(|commit| !below.contains(commit));
    own
}

/// The same, as they were on its branch.
fn originals(repo: &Repo, landing: &Landing, tips: &HashSet<Oid>) -> Result<Vec<Oid>> {
    if !repo.has_commit(&landing.tip) {
        return Ok(Vec::new());
    }
    let graph = repo.graph([&landing.tip], std::slice::from_ref(&landing.base))?;
    Ok(graph.in_order(own_in(&graph, landing, tips)))
}

/// What those commits became on the receiver. The landing may also have brought other beads.
fn landed_as(
    repo: &Repo,
    graph: &Graph,
    landing: &Landing,
    tips: &HashSet<Oid>,
) -> Result<Vec<Oid>> {
    let brought = graph.between(&landing.base, &landing.commit);
    let mut work = Vec::new();
    if brought.contains(&&landing.tip) {
        work = own_in(graph, landing, tips);
    } else if brought.len() > 1 {
        // A rebase keeps each commit's author, date and subject.
        let mut authored = HashSet::new();
        for commit in originals(repo, landing, tips)? {
            authored.insert(repo.commit(&commit)?.authored);
        }
        for commit in &brought {
            work.extend(authored.contains(&repo.commit(commit)?.authored).then_some(*commit));
        }
    }
    if work.is_empty() {
        work = brought;
    } else if graph.parents(&landing.commit).len() > 1 && !work.contains(&&landing.commit) {
        work.push(&landing.commit);
    }
    Ok(graph.in_order(work))
}

/// A time before which no revert can be undone by one of `arriving`. It is the start of a day, so that
/// most beads of a batch ask the same question.
pub fn earliest_revert(repo: &Repo, arriving: &HashSet<&Oid>) -> Result<i64> {
    let mut since = i64::MAX;
    for commit in arriving {
        // A copy keeps the author's date.
        since = since.min(repo.commit(commit)?.author_time);
        for undone in repo.said_to_revert(commit)? {
            since = since.min(repo.commit(&undone)?.time);
        }
    }
    Ok((since / CLOCK_SKEW - 1) * CLOCK_SKEW)
}

/// The landings that the receiver has reverted below its `tip`.
pub fn reverted(gate: &Gate, receiver: &Receiver, tip: &Oid) -> Result<Vec<Dropped>> {
    let repo = &gate.repo;
    let mut landings = landings_on(gate, receiver)?;
    if landings.is_empty() {
        return Ok(Vec::new());
    }
    let commits = landings.iter().map(|(_, landing)| &landing.commit);
    let lacking = repo.graph(commits, std::slice::from_ref(tip))?;
    let tips = tips_of(&landings);
    landings.retain(|(_, landing)| !lacking.contains(&landing.commit));
    let held: Vec<&Landing> = landings.iter().map(|(_, landing)| landing).collect();
    let found = reverts::find(repo, tip, &held)?;
    let mut dropped = Vec::new();
    for ((bead, landing), reverted) in landings.into_iter().zip(found) {
        let Some(reverted) = reverted else { continue };
        // A copy may be of the bead's own commits, or of those that landed.
        let graph = repo.graph([&landing.commit], std::slice::from_ref(&landing.base))?;
        let mut work = originals(repo, &landing, &tips)?;
        work.retain(|commit| !graph.contains(commit));
        work.extend(landed_as(repo, &graph, &landing, &tips)?);
        dropped.push(Dropped { bead, landing, work, reverts: reverted.commits });
    }
    Ok(dropped)
}

impl Dropped {
    pub fn is_reverted(&self) -> bool {
        !self.reverts.is_empty()
    }

    /// The arriving commits that are its work or a copy of it, each with the commit that it stands
    /// for. `alike` has the arriving commits by their author, date and subject.
    pub fn among(
        &self,
        gate: &Gate,
        arriving: &HashSet<&Oid>,
        alike: &HashMap<String, Vec<&Oid>>,
    ) -> Result<Vec<[Oid; 2]>> {
        let mut found = Vec::new();
        for commit in arriving.iter().filter(|_| self.is_reverted()) {
            if gate.repo.said_to_revert(commit)?.iter().any(|undone| self.reverts.contains(undone))
            {
                found.push([(*commit).clone(), self.landing.commit.clone()]);
            }
        }
        let mut suspects = Vec::new();
        for commit in &self.work {
            if arriving.contains(commit) {
                found.push([commit.clone(), commit.clone()]);
            } else if let Some(others) = alike.get(&gate.repo.commit(commit)?.authored) {
                suspects.extend(others.iter().map(|other| [*other, commit]));
            }
        }
        let patches = gate.repo.patch_ids(suspects.iter().flatten().copied())?;
        for [other, commit] in suspects {
            if patches.contains_key(commit) && patches.get(commit) == patches.get(other) {
                found.push([other.clone(), commit.clone()]);
            }
        }
        Ok(found)
    }
}
