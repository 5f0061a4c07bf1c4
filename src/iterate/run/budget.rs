//! What all the agents of one run may spend together.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::iterate::markdown::dollars;
use crate::store::Store;

const FILE: &str = "loops/spent.json";

#[derive(Default, Serialize, Deserialize)]
struct Spent {
    usd: f64,
}

pub struct Budget<'a> {
    pub limit: Option<f64>,
    spent: Mutex<Spent>,
    /// Set if the sum must outlast this process.
    store: Option<&'a Store>,
}

impl<'a> Budget<'a> {
    pub fn new(limit: Option<f64>) -> Self {
        Self { limit, spent: Mutex::default(), store: None }
    }

    /// The budget of `--all`, with what that run has spent so far.
    pub fn stored(limit: Option<f64>, store: &'a Store) -> Result<Self> {
        Ok(Self {
            limit,
            spent: Mutex::new(store.load(FILE)?.unwrap_or_default()),
            store: Some(store),
        })
    }

    /// Begins a new run of `--all`.
    pub fn reset(store: &Store) -> Result<()> {
        store.forget(FILE)
    }

    fn spent(&self) -> MutexGuard<'_, Spent> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn charge(&self, usd: f64) -> Result<()> {
        let mut spent = self.spent();
        spent.usd += usd;
        self.store.filter(|_| usd > 0.0).map_or(Ok(()), |store| store.save(FILE, &*spent))
    }

    /// Once no agent may be started any more: why not.
    pub fn used_up(&self) -> Option<String> {
        let spent = self.spent().usd;
        // Sums of cents fall just short of the round number in binary.
        let limit = self.limit.filter(|limit| spent + 1e-9 >= *limit)?;
        Some(format!("the run has spent {} of its --budget of {}", dollars(spent), dollars(limit)))
    }
}
