//! A loop's state, as its row in the live table. Pure.

use super::State;
use super::ending::{Delivery, Ending};
use super::record::Findings;
use crate::model::{LoopProgress, LoopStage};
use crate::text::moment;

pub fn of(state: &State) -> LoopProgress {
    let progress = &state.progress;
    let (reached, status) = match &state.ending {
        None if progress.queued => (LoopStage::Queued, "queued".into()),
        None => (LoopStage::Running, step(state).into()),
        Some(Ending::Complete { delivery, .. }) => match delivery {
            Delivery::OnBranch => (LoopStage::Done, "complete".into()),
            Delivery::Landed { .. } => (LoopStage::Done, "landed".into()),
            Delivery::Proposed { .. } => (LoopStage::Done, "proposed".into()),
            Delivery::Refused { .. } => (LoopStage::Stopped, "refused".into()),
        },
        Some(ending) => (LoopStage::Stopped, ending.status().to_string()),
    };
    let reason = match (state.delivery(), progress.waits_until) {
        (Some(Delivery::Refused { error: Some(error), .. }), _) => error.with_detail(),
        (Some(Delivery::Refused { reason, .. }), _) => reason.to_string(),
        (Some(Delivery::Proposed { pull_request, .. }), _) => pull_request.clone(),
        (Some(_), _) => String::new(),
        (None, Some(until)) => format!("{} until {}", progress.why_waiting(), moment(until)),
        (None, None) => state.reason().to_owned(),
    };
    let tally = progress.findings.as_ref().map(Findings::tally);
    LoopProgress {
        stage: reached,
        status,
        reason,
        iteration: progress.latest_iteration(),
        max_iterations: state.settings.limits.max_iterations,
        criteria: tally.map(|tally| (tally.done, tally.total)),
        elapsed_ms: progress.elapsed_ms,
        cost_usd: progress.cost_usd,
    }
}

fn step(state: &State) -> &'static str {
    let progress = &state.progress;
    match &progress.open {
        _ if progress.waits_until.is_some() => "waiting",
        Some(open) if open.reply.is_none() => "working",
        None if progress.findings.as_ref().is_some_and(Findings::is_held) => "in review",
        None if state.settings.merge && progress.is_green() => "landing",
        None if progress.iteration == 0 => "starting",
        _ => "verifying",
    }
}
