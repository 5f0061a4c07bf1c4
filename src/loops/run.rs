//! A run: the loops of one `loop start`, with what they may spend together and what they have spent.
//!
//! It is always stored, and is read from the store before each agent starts. So its budget holds after
//! a kill, and when several commands resume its loops at once.

use serde::{Deserialize, Serialize};

use super::budget::{Budget, Cost, Leave, Spending, UnderWay};
use super::options::Options;
use super::pulls::route::Route;
use super::state::ending::{Ending, Limit};
use crate::context::Gate;
use crate::error::Result;
use crate::model::{BeadId, BranchName};
use crate::store::{Guarded, Record, Store, Stored, digest};

/// The id of the run of `--all`. There is one at a time.
pub const BACKLOG: &str = "all";

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    /// `None` stands for every planned or open bead.
    pub beads: Option<Vec<BeadId>>,
    /// With the budget.
    pub options: Options,
    pub spending: Spending,
    /// How many of its agents can be at work at once.
    #[serde(default)]
    pub jobs: usize,
    /// Set once no more agents may start, until it is resumed. Each loop that needs one ends so.
    #[serde(default)]
    pub halt: Option<Ending>,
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
        let options = options.to_remember()?;
        Ok(Self { id, beads, options, spending: Spending::default(), jobs: 1, halt: None })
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
            run.options.budget_tokens = latest.options.budget_tokens;
            run.spending = latest.spending;
        }
        Ok(run)
    }

    /// Stores a new run, in place of any that had its id.
    pub fn begin(&self, store: &Store, jobs: usize) -> Result<()> {
        let _lock = store.lock(Guarded::LoopRuns)?;
        store.save(&self.id, &Self { jobs, ..self.clone() })
    }

    /// Stores the options with which it goes on. What it has spent stays.
    pub fn go_on(&self, store: &Store, jobs: usize) -> Result<()> {
        let _lock = store.lock(Guarded::LoopRuns)?;
        let spending = store.load::<Self>(&self.id)?.unwrap_or_else(|| self.clone()).spending;
        store.save(&self.id, &Self { spending, jobs, halt: None, ..self.clone() })
    }

    pub fn budget(&self) -> Budget {
        Budget { usd: self.options.budget, tokens: self.options.budget_tokens, jobs: self.jobs }
    }

    /// Charges the agents that were killed with their loops, since they will never report.
    fn charge_the_dead(&mut self, store: &Store) {
        let is_dead = |agent: &mut UnderWay| {
            !crate::run::is_alive(agent.process) || !store.is_locked(Guarded::Loop(&agent.bead))
        };
        for _ in 0..self.spending.under_way.extract_if(.., is_dead).count() {
            self.spending.charge(Cost::default());
        }
        self.spending.begun.retain_mut(|agent| !is_dead(agent));
    }
}

/// Changes some runs together, and stores those that differ afterwards.
fn change<T>(store: &Store, ids: &[String], change: impl FnOnce(&mut [Run]) -> T) -> Result<T> {
    let _lock = store.lock(Guarded::LoopRuns)?;
    let mut runs: Vec<Run> = Vec::new();
    for id in ids {
        runs.extend(store.load(id)?);
    }
    let before: Vec<String> = runs.iter().map(digest).collect();
    let result = change(&mut runs);
    for (run, before) in runs.iter().zip(before) {
        if digest(run) != before {
            store.save(&run.id, run)?;
        }
    }
    Ok(result)
}

/// Asks every run that pays for a bead's agent. If all allow it, it counts as at work until `charge`.
pub fn ask(store: &Store, ids: &[String], bead: &BeadId, takes_cap: bool) -> Result<Leave> {
    change(store, ids, |runs| {
        // The caller looks at that next.
        if runs.last().is_some_and(|run| Some(&run.id) == ids.last() && run.halt.is_some()) {
            return Leave::Wait;
        }
        let mut runs: Vec<&mut Run> = runs.iter_mut().filter(|run| run.budget().is_set()).collect();
        let mut caps = Vec::new();
        for run in &mut runs {
            run.charge_the_dead(store);
            match run.spending.ask(bead, run.budget(), takes_cap) {
                Leave::Go { cap_usd } => caps.extend(cap_usd),
                refusal => return refusal,
            }
        }
        let cap_usd = caps.into_iter().reduce(f64::min);
        for run in runs {
            let agent = UnderWay { bead: bead.clone(), process: std::process::id(), cap_usd };
            if !run.spending.has_begun(bead) {
                run.spending.begun.push(agent.clone());
            }
            run.spending.under_way.push(agent);
        }
        Leave::Go { cap_usd }
    })
}

/// For an agent that has ended. If a budget can no longer be kept, the current run is halted in the
/// same step, so that no agent starts in between.
pub fn charge(store: &Store, ids: &[String], bead: &BeadId, cost: Cost) -> Result<()> {
    change(store, ids, |runs| {
        let mut blind = None;
        for run in &mut *runs {
            // Without a budget, and with nothing reported, there is nothing to note.
            if run.budget().is_set() || cost.usd.or(cost.tokens).is_some() {
                run.spending.under_way.retain(|agent| agent.bead != *bead);
                run.spending.charge(cost);
                blind = blind.or(run.spending.cannot_keep(run.budget(), cost));
            }
        }
        if let Some((option, current)) = blind.zip(runs.last_mut()) {
            current.halt = Some(Ending::unpriced(option));
        }
    })
}

/// Lets no more agents of these runs start.
pub fn halt(store: &Store, ids: &[String], ending: &Ending) -> Result<()> {
    change(store, ids, |runs| runs.iter_mut().for_each(|run| run.halt = Some(ending.clone())))
}

pub fn halted(store: &Store, id: &str) -> Result<Option<Ending>> {
    Ok(store.load::<Run>(id)?.and_then(|run| run.halt))
}

/// How a loop ends if a budget allows no more agents at all.
pub fn used_up(store: &Store, ids: &[String]) -> Result<Option<Ending>> {
    for id in ids {
        if let Some(run) = store.load::<Run>(id)?
            && let Some((limit, reason)) = run.spending.used_up(run.budget())
        {
            return Ok(Some(Ending::Limit { limit, reason }));
        }
    }
    Ok(None)
}

/// Those of the runs that have a budget.
pub fn with_budget(store: &Store, ids: &[String]) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for id in ids {
        if store.load::<Run>(id)?.is_some_and(|run| run.budget().is_set()) {
            found.push(id.clone());
        }
    }
    Ok(found)
}

/// If the last run of `--all` had `--pr`: the branch on the forge, against which its beads were judged.
pub fn forge_target(gate: &Gate) -> Option<BranchName> {
    gate.store.recall::<Run>(BACKLOG).filter(|run| run.options.pr)?;
    let label = Route::usual(&gate.repo).ok()?.label();
    gate.repo.resolve(&format!("refs/remotes/{label}")).ok()?.map(|_| label)
}

/// How the run of `--all` stands.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Backlog {
    /// There has been none, or a person has cancelled it.
    #[default]
    None,
    Live,
    Stopped,
    /// The same for one that `git ralph run` began.
    RunStopped,
    /// Stopped, and it can start no agent without a higher budget.
    Spent(Limit),
}

impl Backlog {
    pub fn of(store: &Store) -> Self {
        if store.is_locked(Guarded::Backlog) {
            return Self::Live;
        }
        match store.recall::<Run>(BACKLOG) {
            Some(Run { halt: Some(Ending::Cancelled { .. }), .. }) | None => Self::None,
            Some(run) => match run.spending.used_up(run.budget()) {
                Some((limit, _)) => Self::Spent(limit),
                None if run.options.is_selective => Self::RunStopped,
                None => Self::Stopped,
            },
        }
    }
}
