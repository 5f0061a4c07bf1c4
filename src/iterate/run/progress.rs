//! A loop's state, as its row in the live table. Pure.

use crate::iterate::markdown::moment;
use crate::iterate::state::record::Findings;
use crate::iterate::state::{State, Status};
use crate::model::{LoopProgress, LoopStage};

pub fn of(state: &State) -> LoopProgress {
    let refusal = state.landing.as_ref().and_then(|landing| landing.reason.clone());
    let (reached, status) = match state.status {
        _ if state.has_landed() => (LoopStage::Done, "landed".into()),
        _ if refusal.is_some() => (LoopStage::Stopped, "refused".into()),
        Status::Running if state.error.is_some() => (LoopStage::Stopped, "interrupted".into()),
        Status::Running if state.queued => (LoopStage::Queued, "queued".into()),
        Status::Running => (LoopStage::Running, step(state).into()),
        Status::Complete => (LoopStage::Done, "complete".into()),
        status => (LoopStage::Stopped, status.to_string()),
    };
    let waits = state.waits_until.map(|at| format!("rate limited until {}", moment(at)));
    let error = state.error.as_ref().map(|failure| failure.message.clone());
    let stopped = (reached == LoopStage::Stopped).then(|| state.reason.clone());
    let tally = state.findings.as_ref().map(Findings::tally);
    LoopProgress {
        stage: reached,
        status,
        reason: error.or(refusal).or(waits).or(stopped).unwrap_or_default(),
        iteration: state.latest_iteration(),
        max_iterations: state.limits.max_iterations,
        criteria: tally.map(|tally| (tally.done, tally.total)),
        elapsed_ms: state.elapsed_ms,
        cost_usd: state.cost_usd,
    }
}

fn step(state: &State) -> &'static str {
    match &state.open {
        _ if state.waits_until.is_some() => "waiting",
        Some(open) if open.reply.is_none() => "working",
        None if state.merge && state.is_green() => "landing",
        None if state.iteration == 0 => "starting",
        _ => "verifying",
    }
}
