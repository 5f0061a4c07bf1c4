//! A run: the loops of one `loop start`, with what they may spend together and what they have spent.
//!
//! It is always stored, and is read from the store before each agent starts. So its budget holds after
//! a kill, and when several commands resume its loops at once.

use serde::{Deserialize, Serialize};

use super::options::Options;
use crate::error::Result;
use crate::model::BeadId;
use crate::store::{Guarded, Record, Store, Stored};
use crate::text::dollars;

/// The id of the run of `--all`. There is one at a time.
pub const BACKLOG: &str = "all";

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    /// `None` stands for every planned or open bead.
    pub beads: Option<Vec<BeadId>>,
    /// With the budget.
    pub options: Options,
    pub spent_usd: f64,
    /// No more agents start until it is resumed.
    pub is_cancelled: bool,
}

impl Stored for Run {
    const RECORD: Record = Record::LoopRun;
}

impl Run {
    pub fn new(beads: Option<&[BeadId]>, options: &Options) -> Result<Self> {
        let id = match beads {
            None => BACKLOG.to_owned(),
            Some(_) => {
                format!("{}-{}", jiff::Timestamp::now().as_microsecond(), std::process::id())
            }
        };
        let beads = beads.map(<[BeadId]>::to_vec);
        Ok(Self { id, beads, options: options.to_remember()?, spent_usd: 0.0, is_cancelled: false })
    }

    /// The run of `--all`. If there has been none, it takes over the latest budget of named beads.
    pub fn to_resume_all(store: &Store) -> Result<Self> {
        if let Some(run) = store.load(BACKLOG)? {
            return Ok(run);
        }
        let mut run = Self::new(None, &Options { all: true, ..Options::default() })?;
        if let Some(id) = with_budget(store, &store.keys(Record::LoopRun))?.into_iter().max()
            && let Some(latest) = store.load::<Self>(&id)?
        {
            run.options.budget = latest.options.budget;
            run.spent_usd = latest.spent_usd;
        }
        Ok(run)
    }

    /// Stores a new run, in place of any that had its id.
    pub fn begin(&self, store: &Store) -> Result<()> {
        let _lock = store.lock(Guarded::LoopRuns)?;
        store.save(&self.id, self)
    }

    /// Stores the options with which it goes on. What it has spent stays.
    pub fn go_on(&self, store: &Store) -> Result<()> {
        let _lock = store.lock(Guarded::LoopRuns)?;
        let spent_usd =
            store.load::<Self>(&self.id)?.map_or(self.spent_usd, |stored| stored.spent_usd);
        store.save(&self.id, &Self { spent_usd, is_cancelled: false, ..self.clone() })
    }

    /// Why no agent may start any more, if its budget is used up.
    fn used_up(&self) -> Option<String> {
        let budget = self.options.budget?;
        has_reached(self.spent_usd, budget).then(|| {
            let spent = dollars(self.spent_usd);
            format!("the run has spent {spent} of its --budget of {}", dollars(budget))
        })
    }
}

/// Sums of cents fall just short of the round number in binary.
pub fn has_reached(spent_usd: f64, limit_usd: f64) -> bool {
    spent_usd + 1e-9 >= limit_usd
}

fn change(store: &Store, ids: &[String], change: impl Fn(&mut Run)) -> Result<()> {
    let _lock = store.lock(Guarded::LoopRuns)?;
    for id in ids {
        if let Some(mut run) = store.load::<Run>(id)? {
            change(&mut run);
            store.save(id, &run)?;
        }
    }
    Ok(())
}

pub fn charge(store: &Store, ids: &[String], usd: f64) -> Result<()> {
    change(store, ids, |run| run.spent_usd += usd)
}

pub fn cancel_all(store: &Store) -> Result<()> {
    change(store, &store.keys(Record::LoopRun), |run| run.is_cancelled = true)
}

pub fn is_cancelled(store: &Store, id: &str) -> Result<bool> {
    Ok(store.load::<Run>(id)?.is_some_and(|run| run.is_cancelled))
}

/// The one place that decides whether a budget allows another agent. If not, it says why.
pub fn used_up(store: &Store, ids: &[String]) -> Result<Option<String>> {
    for id in ids {
        if let Some(why) = store.load::<Run>(id)?.and_then(|run| run.used_up()) {
            return Ok(Some(why));
        }
    }
    Ok(None)
}

/// Those of the runs that have a budget.
pub fn with_budget(store: &Store, ids: &[String]) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for id in ids {
        if store.load::<Run>(id)?.is_some_and(|run| run.options.budget.is_some()) {
            found.push(id.clone());
        }
    }
    Ok(found)
}

/// How the run of `--all` stands.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Backlog {
    /// There has been none, or a person has cancelled it.
    #[default]
    None,
    Live,
    Stopped,
    /// Stopped, and it can start no agent without a higher budget.
    Spent,
}

impl Backlog {
    pub fn of(store: &Store) -> Self {
        if store.is_locked(Guarded::Backlog) {
            return Self::Live;
        }
        match store.recall::<Run>(BACKLOG) {
            Some(run) if run.is_cancelled => Self::None,
            Some(run) if run.used_up().is_some() => Self::Spent,
            Some(_) => Self::Stopped,
            None => Self::None,
        }
    }
}
