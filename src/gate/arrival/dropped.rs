//! Landings whose commits the receiver has dropped, as by a reset.
//!
//! A bead that forked meanwhile still has those commits, and would bring them back. They stay the
//! work of the bead that landed them, also when its branch is gone, so that bead is judged again.

use std::collections::{HashMap, HashSet};

use crate::context::Gate;
use crate::error::Result;
use crate::gate::policy::Receiver;
use crate::model::{BeadId, Oid};
use crate::store::Landing;

pub struct Dropped {
    pub bead: BeadId,
    pub landing: Landing,
    /// The commits that held its work on the receiver.
    pub work: Vec<Oid>,
}

/// It reads every bead's record, so it is asked only when there is a sign of such a landing.
pub fn find(gate: &Gate, receiver: &Receiver) -> Result<Vec<Dropped>> {
    let mut landings = Vec::new();
    for record in gate.store.bead_records() {
        if let Some(landing) = record.landing
            && landing.target == receiver.name
            && gate.repo.has_commit(&landing.commit)
        {
            landings.push((BeadId::from(record.bead), landing));
        }
    }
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
            dropped.push(Dropped { bead, work: lacking.in_order(work), landing });
        }
    }
    leave_lower_beads_their_work(&mut dropped);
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
    /// The arriving commits that are its work or a copy of it, each with the commit that it stands
    /// for. `alike` has the arriving commits by their author, date and subject.
    pub fn among(
        &self,
        gate: &Gate,
        arriving: &HashSet<&Oid>,
        alike: &HashMap<String, Vec<&Oid>>,
    ) -> Result<Vec<[Oid; 2]>> {
        let mut found = Vec::new();
        for commit in &self.work {
            if arriving.contains(commit) {
                found.push([commit.clone(), commit.clone()]);
                continue;
            }
            for other in alike.get(&gate.repo.commit(commit)?.authored).into_iter().flatten() {
                let patches = gate.repo.patch_ids([commit, *other])?;
                if patches.contains_key(commit) && patches.get(commit) == patches.get(*other) {
                    found.push([(*other).clone(), commit.clone()]);
                }
            }
        }
        Ok(found)
    }
}
