//! Waiting out a rate limit. One loop meets it, and all loops of that agent wait.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::context::LoopContext;
use crate::agent;
use crate::error::Result;
use crate::iterate::markdown::{moment, span};
use crate::iterate::state::{Reset, State, decide, log};
use crate::model::BeadId;
use crate::run;
use crate::spec::millis;
use crate::store::digest;

#[derive(Serialize, Deserialize)]
struct Pause {
    until: Timestamp,
    /// Whether the agent named that time. If not, it is our guess.
    announced: bool,
    bead: BeadId,
    /// The pause ends with this process: whoever starts anew may have changed accounts.
    process: u32,
}

fn record_of(state: &State) -> String {
    let agent = agent::preset(&state.agent).map_or(state.agent.trim(), |preset| preset.name());
    format!("pauses/{}.json", digest(agent))
}

fn ms_until(at: Timestamp) -> u64 {
    millis(at.duration_since(Timestamp::now()).try_into().unwrap_or_default())
}

fn after(wait_ms: u64) -> Timestamp {
    Timestamp::now().checked_add(Duration::from_millis(wait_ms)).unwrap_or(Timestamp::MAX)
}

fn current(cx: &LoopContext<'_>, state: &State) -> Option<Pause> {
    let pause: Pause = cx.gate.store.recall(&record_of(state))?;
    (ms_until(pause.until) > 0 && run::is_alive(pause.process)).then_some(pause)
}

/// Counts a rate limit that this loop has met, and tells the other loops of its agent.
pub fn begin(cx: &LoopContext<'_>, state: &mut State, resets_at: Option<Timestamp>) -> Result<()> {
    state.streaks.rate_limits += 1;
    state.reset = resets_at.map(|at| Reset { at, in_ms: ms_until(at) });
    let until = after(decide::wait_ms(state));
    let _lock = cx.gate.store.lock("loop-pauses")?;
    if current(cx, state).is_some_and(|pause| pause.until >= until) {
        return Ok(());
    }
    let (announced, process) = (resets_at.is_some(), std::process::id());
    let pause = Pause { until, announced, bead: cx.bead.clone(), process };
    cx.gate.store.save(&record_of(state), &pause)
}

/// Waits `own_ms`, and then for any pause of the agent. Returns whether there is time to run it.
pub fn wait(cx: &LoopContext<'_>, state: &mut State, own_ms: u64) -> Result<bool> {
    if own_ms > 0 {
        sleep(cx, state, own_ms, "rate limited")?;
    }
    state.reset = None;
    while let Some(pause) = current(cx, state).filter(|_| decide::time_left_ms(state) > 0) {
        let (in_ms, left_ms) = (ms_until(pause.until), decide::time_left_ms(state));
        if pause.announced && in_ms >= left_ms {
            state.reset = Some(Reset { at: pause.until, in_ms });
            return Ok(false);
        }
        let why = format!("paused by the rate limit that {} met", pause.bead);
        sleep(cx, state, in_ms.min(left_ms), &why)?;
    }
    Ok(decide::time_left_ms(state) > 0)
}

fn sleep(cx: &LoopContext<'_>, state: &mut State, wait_ms: u64, why: &str) -> Result<()> {
    let until = after(wait_ms);
    let message = format!("{why}; trying again in {}", span(wait_ms));
    cx.note(&message);
    log::note(&cx.folder, state.latest_iteration(), &format!("{message}, at {}", moment(until)));
    state.waits_until = Some(until);
    cx.save(state)?;
    // By the wall clock, which goes on while the machine sleeps.
    while let Ok(left) = Duration::try_from(until.duration_since(Timestamp::now())) {
        run::sleep(left.min(Duration::from_secs(1)))?;
    }
    state.waits_until = None;
    cx.save(state)
}
