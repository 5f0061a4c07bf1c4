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
use crate::git::Repo;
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
    let commits = landings.iter().map(|(_, landing)| &landing.commit);
    let lacking = gate.repo.graph(commits, &receiver.settled)?;
    let mut dropped = Vec::new();
    for (bead, landing) in landings {
        let brought = lacking.between(&landing.base, &landing.commit);
        // A landing may bring several beads. After a squash or a rebase, none has its own tip there.
        let mut work = if brought.contains(&&landing.tip) {
            lacking.between(&landing.base, &landing.tip)
        } else {
            brought.clone()
        };
        if lacking.parents(&landing.commit).len() > 1 && !work.contains(&&landing.commit) {
            work.push(&landing.commit);
        }
        if !brought.is_empty() {
            dropped.push(Dropped {
                bead,
                work: lacking.in_order(work),
                landing,
                reverts: Vec::new(),
            });
        }
    }
    leave_lower_beads_their_work(&mut dropped);
    Ok(dropped)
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
    landings.retain(|(_, landing)| !lacking.contains(&landing.commit));
    let held: Vec<&Landing> = landings.iter().map(|(_, landing)| landing).collect();
    let found = reverts::find(repo, tip, &held)?;
    let mut dropped = Vec::new();
    for ((bead, landing), reverted) in landings.into_iter().zip(found) {
        let Some(reverted) = reverted else { continue };
        // After a squash, a copy may be of the bead's own commits or of the one that landed.
        let tips = [&landing.tip, &landing.commit].into_iter().filter(|tip| repo.has_commit(tip));
        let work = repo.graph(tips, std::slice::from_ref(&landing.base))?;
        let work = work.in_order(work.commits());
        dropped.push(Dropped { bead, landing, work, reverts: reverted.commits });
    }
    Ok(dropped)
}

/// In a stack, a commit is the work of the bead that has the fewest.
fn leave_lower_beads_their_work(dropped: &mut [Dropped]) {
    let mut fewest: HashMap<Oid, usize> = HashMap::new();
    for one in dropped.iter() {
        for commit in &one.work {
            let count = fewest.entry(commit.clone()).or_insert(usize::MAX);
            *count = one.work.len().min(*count);
        }
    }
    for one in dropped {
        let count = one.work.len();
        one.work.retain(|commit| fewest[commit] == count);
    }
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
