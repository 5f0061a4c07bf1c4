//! Waiting out a rate limit or an outage. One loop meets it, and all loops of that agent wait.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::context::LoopContext;
use crate::agent;
use crate::error::Result;
use crate::model::BeadId;
use crate::run;
use crate::spec::millis;
use crate::store::{Guarded, Record, Stored, digest};

#[derive(Serialize, Deserialize)]
pub struct Pause {
    pub until: Timestamp,
    /// Whether the agent named that time. If not, it is our guess.
    pub announced: bool,
    #[serde(default)]
    pub is_outage: bool,
    pub bead: BeadId,
    /// The pause ends with this process: whoever starts anew may have changed accounts.
    process: u32,
}

impl Stored for Pause {
    const RECORD: Record = Record::Pause;
}

fn key_of(cx: &LoopContext<'_>) -> String {
    let agent = &cx.settings.agent;
    digest(agent::preset(agent).map_or(agent.trim(), |preset| preset.name()))
}

pub fn ms_until(at: Timestamp) -> u64 {
    millis(at.duration_since(Timestamp::now()).try_into().unwrap_or_default())
}

pub fn after(wait_ms: u64) -> Timestamp {
    Timestamp::now().checked_add(Duration::from_millis(wait_ms)).unwrap_or(Timestamp::MAX)
}

/// The pause that this loop's agent is in, whichever loop met the limit.
pub fn current(cx: &LoopContext<'_>) -> Option<Pause> {
    let pause: Pause = cx.gate.store.recall(&key_of(cx))?;
    (ms_until(pause.until) > 0 && run::is_alive(pause.process)).then_some(pause)
}

/// Tells the other loops of this agent to wait too.
pub fn begin(cx: &LoopContext<'_>, wait_ms: u64, announced: bool, is_outage: bool) -> Result<()> {
    let until = after(wait_ms);
    let _lock = cx.gate.store.lock(Guarded::Pauses)?;
    if current(cx).is_some_and(|pause| pause.until >= until) {
        return Ok(());
    }
    let pause =
        Pause { until, announced, is_outage, bead: cx.bead.clone(), process: std::process::id() };
    cx.gate.store.save(&key_of(cx), &pause)
}

/// By the wall clock, which goes on while the machine sleeps.
pub fn sleep_until(until: Timestamp) -> Result<()> {
    while let Ok(left) = Duration::try_from(until.duration_since(Timestamp::now())) {
        run::sleep(left.min(Duration::from_secs(1)))?;
    }
    Ok(())
}
