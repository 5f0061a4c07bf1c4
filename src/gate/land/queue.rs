//! Requests that wait for their turn at a target. Whoever has the turn takes along those that can
//! share its runs, and leaves each an answer. There is no daemon: a request is a file, and lives as
//! long as its caller holds a lock.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use anyhow::bail;
use serde::{Deserialize, Serialize};

use super::outcome::MergeReport;
use super::request::{Request, Terms, Unfinished};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::git::{self, Branch};
use crate::model::{BeadId, BranchName, Observer, Oid};
use crate::run;
use crate::store::{Guarded, Lock, Record, Store, Stored, digest};

const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    /// These sort by the time of arrival.
    pub id: String,
    /// Requests with the same one can share runs.
    key: String,
    /// `None` stands for every open bead.
    pub beads: Option<Vec<BeadId>>,
    pub terms: HashMap<BeadId, Terms>,
    pub unfinished: HashMap<BeadId, Unfinished>,
    /// When those were looked up.
    pub asked: SystemTime,
}

impl Stored for Ticket {
    const RECORD: Record = Record::Ticket;
}

/// One caller's part of a turn.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub report: MergeReport,
    /// Each bead's branch as it was judged.
    pub branches: HashMap<BeadId, Branch>,
    /// The commit whose config applied.
    pub base: Option<Oid>,
    /// What the caller has not been shown yet.
    pub warnings: Vec<String>,
    pub are_verdicts_shown: bool,
}

impl Stored for Answer {
    const RECORD: Record = Record::Answer;
}

pub enum Waited {
    /// With the lock of the target.
    Turn(Lock),
    Answered(Box<Answer>),
}

/// A place in the queue. Dropping it withdraws the request.
pub struct Place<'a> {
    store: &'a Store,
    pub ticket: Ticket,
    _alive: Lock,
}

/// A digest of all that could make a run or a commit differ from one caller to the next.
fn sharing_key(gate: &Gate, target: &BranchName, request: &Request<'_>) -> String {
    let environment = run::variables::that_matter();
    let options = (request.strategy, request.options, request.push.is_some());
    let config = gate.repo.config.shared_settings();
    digest(&(env!("CARGO_PKG_VERSION"), target, options, config, environment))
}

impl Ticket {
    pub fn is_waiting(&self, store: &Store) -> bool {
        store.is_locked(Guarded::Ticket(&self.id))
    }

    pub fn answer(&self, store: &Store, answer: &Answer) -> Result<()> {
        store.save(&self.id, answer)
    }

    /// Whether the two would have one bead judged by different specs.
    fn contradicts(&self, other: &Self) -> bool {
        let mut common = self.beads.iter().flatten().filter(|bead| other.names(bead));
        common.any(|bead| digest(&self.terms.get(bead)) != digest(&other.terms.get(bead)))
    }

    fn names(&self, bead: &BeadId) -> bool {
        self.beads.as_ref().is_some_and(|beads| beads.contains(bead))
    }
}

impl<'a> Place<'a> {
    pub fn take(gate: &'a Gate, target: &BranchName, request: &Request<'_>) -> Result<Self> {
        let caller = digest(&(std::process::id(), &request.beads));
        let id = format!("{:020}-{}", jiff::Timestamp::now().as_nanosecond(), &caller[..8]);
        let ticket = Ticket {
            key: sharing_key(gate, target, request),
            beads: request.beads.clone(),
            terms: request.terms.clone(),
            unfinished: request.unfinished.clone(),
            asked: SystemTime::now(),
            id,
        };
        let store = &gate.store;
        let place = Self { store, _alive: store.lock(Guarded::Ticket(&ticket.id))?, ticket };
        store.save(&place.ticket.id, &place.ticket)?;
        Ok(place)
    }

    pub fn wait(&self, target: &BranchName, observer: &dyn Observer) -> Result<Waited> {
        let turn = Guarded::Turn(target);
        let mut is_announced = false;
        loop {
            // In this order, since an answer is written before the lock is let go.
            let lock = self.store.try_lock(turn)?;
            match (self.store.recall(&self.ticket.id), lock) {
                (Some(answer), _) => return Ok(Waited::Answered(Box::new(answer))),
                (None, Some(lock)) => return Ok(Waited::Turn(lock)),
                (None, None) if is_announced => {}
                (None, None) if git::is_in_hook_under(&self.store.lock_path(turn)) => bail!(
                    Code::TargetBusy
                        .because(format!("a hook of a merge into {target} started this one, and each would wait for the other"))
                        .hint("take it out of the hook, and run it after that merge has ended")
                ),
                (None, None) => observer.note(&format!("waiting for another merge into {target}")),
            }
            is_announced = true;
            run::sleep(POLL)?;
        }
    }

    /// This request and the waiting ones that can share its runs, in the order of arrival.
    pub fn gather(&self) -> Vec<Ticket> {
        let store = self.store;
        let mut taken = vec![self.ticket.clone()];
        for id in &store.keys(Record::Ticket) {
            if !store.is_locked(Guarded::Ticket(id)) {
                remove(store, id);
            } else if let Some(ticket) = store.recall::<Ticket>(id)
                && ticket.id != self.ticket.id
                && ticket.key == self.ticket.key
                && !store.path(Record::Answer, id).exists()
                && !taken.iter().any(|other| other.contradicts(&ticket))
            {
                taken.push(ticket);
            }
        }
        // An answer may have been written just as its caller gave up.
        for id in &store.keys(Record::Answer) {
            if !store.is_locked(Guarded::Ticket(id)) {
                remove(store, id);
            }
        }
        taken.sort_by(|one, other| one.id.cmp(&other.id));
        taken
    }
}

/// What cannot be removed now is removed by the next turn.
fn remove(store: &Store, id: &str) {
    store.forget(Record::Answer, id).ok();
    store.forget(Record::Ticket, id).ok();
    store.forget_lock(Guarded::Ticket(id)).ok();
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        remove(self.store, &self.ticket.id);
    }
}
