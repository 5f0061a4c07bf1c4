//! The loop's next step, from its state alone. Pure.

use super::record::Findings;
use super::{State, Status};
use crate::iterate::markdown::{dollars, moment, span};
use crate::text::{self, count};

const MAX_UNCHANGED: u32 = 3;
const MAX_FAILURES: u32 = 3;
const MAX_RATE_LIMITS: u32 = 8;
/// A wait grows to 16 times the first.
const MAX_DOUBLINGS: u32 = 4;

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    /// Run the agent, after waiting this many milliseconds.
    Work {
        wait_ms: u64,
    },
    /// Commit and judge what the agent left.
    Settle,
    /// Judge the branch as it is.
    Assess,
    Complete(&'static str),
    Stop(Status, String),
}

pub fn next(state: &State) -> Next {
    match &state.open {
        Some(open) if open.reply.is_some() => return Next::Settle,
        Some(_) => {}
        None => {
            if let Some(next) = outcome(state) {
                return next;
            }
        }
    }
    match limit(state) {
        Some((status, reason)) => Next::Stop(status, reason),
        None => Next::Work { wait_ms: wait_ms(state).min(time_left_ms(state)) },
    }
}

/// What follows from the last iteration, whatever budget is left.
fn outcome(state: &State) -> Option<Next> {
    let Some(findings) = &state.findings else {
        return (state.iteration > 0 || state.mirrored.task_done).then_some(Next::Assess);
    };
    if let Some(reason) = oversized(state) {
        return Some(Next::Stop(Status::Paused, reason));
    }
    // The agent's last word is out of date if a person has spoken since.
    if state.news.is_unheard() && !state.mirrored.task_done {
        return None;
    }
    if let Some(blocker) = &state.last.blocker {
        return Some(Next::Stop(Status::Blocked, blocker.clone()));
    }
    let signal = signal(state, findings);
    if let Some(signal) = signal.filter(|_| findings.passed()) {
        return Some(Next::Complete(signal));
    }
    if state.mirrored.task_done {
        let reason = "the task was marked done in Archon, but required criteria fail";
        return Some(Next::Stop(Status::Cancelled, reason.into()));
    }
    // An agent that has not said that it is done, and still changes files, has more to do.
    if signal.is_none() && state.streaks.unchanged == 0 {
        return None;
    }
    let names: Vec<String> = findings.blocking().map(|result| result.name.clone()).collect();
    let names = text::some_of(&names);
    if findings.target_red {
        let reason = format!("{} fails in the same way without this bead: {names}", state.target);
        return Some(Next::Stop(Status::TargetRed, reason));
    }
    if findings.awaits_only_sign_offs() {
        let reason = format!("a person must sign off: {names}");
        return Some(Next::Stop(Status::Blocked, reason));
    }
    None
}

fn signal(state: &State, findings: &Findings) -> Option<&'static str> {
    let signals = [
        (state.last.promised, "the agent gave its promise"),
        (findings.plans_done(), "every item of the plan is done"),
        (state.mirrored.task_done, "the task was marked done in Archon"),
        (!state.needs_signal, "the required criteria pass"),
    ];
    signals.into_iter().find_map(|(given, signal)| given.then_some(signal))
}

fn oversized(state: &State) -> Option<String> {
    let (safety, last) = (state.limits.safety, &state.last);
    let sizes = [
        (last.files as u64, safety.max_files, "files", "max_files_per_iteration"),
        (last.lines, safety.max_lines, "lines", "max_lines_changed_per_iteration"),
    ];
    sizes.into_iter().find_map(|(size, limit, unit, key)| {
        let limit = limit.filter(|limit| size > u64::from(*limit))?;
        Some(format!("iteration {} changed {size} {unit}, and {key} is {limit}", state.iteration))
    })
}

pub fn is_over_budget(state: &State) -> bool {
    // Sums of cents fall just short of the round number in binary.
    state.limits.max_cost_usd.is_some_and(|limit| state.cost_usd.unwrap_or(0.0) + 1e-9 >= limit)
}

fn limit(state: &State) -> Option<(Status, String)> {
    let (limits, streaks) = (&state.limits, &state.streaks);
    let spent = state.cost_usd.unwrap_or(0.0);
    Some(if streaks.failures >= MAX_FAILURES {
        (
            Status::AgentFailed,
            format!("the agent failed {MAX_FAILURES} times without doing any work"),
        )
    } else if state.iteration >= limits.max_iterations {
        let used = count(limits.max_iterations as usize, "iteration");
        (Status::MaxIterationsReached, format!("reached {used}"))
    } else if let Some(limit) = limits.max_time_ms.filter(|limit| state.elapsed_ms >= *limit) {
        (Status::MaxTimeReached, format!("ran for {} of {}", span(state.elapsed_ms), span(limit)))
    } else if let Some(limit) = limits.max_cost_usd.filter(|_| is_over_budget(state)) {
        (Status::MaxCostReached, format!("spent {} of {}", dollars(spent), dollars(limit)))
    } else if streaks.rate_limits > MAX_RATE_LIMITS {
        (Status::RateLimited, format!("the agent is rate limited after {MAX_RATE_LIMITS} waits"))
    } else if let Some(reset) = state.reset.filter(|reset| reset.in_ms >= time_left_ms(state)) {
        let until = moment(reset.at);
        (Status::RateLimited, format!("the agent is rate limited until {until}, past --max-time"))
    } else if streaks.unchanged >= MAX_UNCHANGED {
        let outcome = match state.findings.as_ref().and_then(|findings| findings.problem.as_ref()) {
            Some(problem) => format!("left this as it was: {problem}"),
            None => "changed nothing".to_owned(),
        };
        (Status::Stalled, format!("{MAX_UNCHANGED} iterations in a row {outcome}"))
    } else {
        let every = limits.safety.review_after.filter(|every| streaks.unreviewed >= *every)?;
        (Status::Paused, format!("a review is due: require_review_after is {every}"))
    })
}

/// How long to leave the agent alone after a rate limit.
pub fn wait_ms(state: &State) -> u64 {
    let Some(earlier) = state.streaks.rate_limits.checked_sub(1) else { return 0 };
    let guess = state.limits.rate_limit_wait_ms.saturating_mul(1 << earlier.min(MAX_DOUBLINGS));
    match state.reset {
        Some(reset) if earlier == 0 => reset.in_ms,
        // A limit that is back at once may name a few seconds each time, and use up the waits.
        Some(reset) => reset.in_ms.max(guess),
        None => guess,
    }
}

pub fn time_left_ms(state: &State) -> u64 {
    state.limits.max_time_ms.map_or(u64::MAX, |limit| limit.saturating_sub(state.elapsed_ms))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fresh() -> State {
        let mut state = State { needs_signal: true, ..State::default() };
        state.limits.max_iterations = 5;
        state.limits.rate_limit_wait_ms = 10;
        state
    }

    #[test]
    fn no_signal_completes_a_red_bead() {
        for signals in 0..8 {
            let mut state = fresh();
            state.last.promised = signals & 1 != 0;
            state.mirrored.task_done = signals & 2 != 0;
            state.needs_signal = signals & 4 == 0;
            state.findings = Some(Findings::of_problem("a conflict".into()));
            assert!(!matches!(next(&state), Next::Complete(_)));
            state.findings = Some(Findings::default());
            assert_eq!(matches!(next(&state), Next::Complete(_)), signals != 0);
        }
    }

    #[test]
    fn waits_double_up_to_a_bound_and_never_outlast_the_time_limit() {
        let mut state = fresh();
        let waits = (0..=8).map(|limited| {
            state.streaks.rate_limits = limited;
            wait_ms(&state)
        });
        assert_eq!(waits.collect::<Vec<_>>(), [0, 10, 20, 40, 80, 160, 160, 160, 160]);
        (state.limits.max_time_ms, state.elapsed_ms) = (Some(100), 93);
        assert_eq!(next(&state), Next::Work { wait_ms: 7 });
    }

    #[test]
    fn a_known_reset_is_waited_for_unless_the_time_limit_comes_first() {
        let mut state = fresh();
        let mut step = |limited: u32, in_ms: u64, max_time_ms: Option<u64>| {
            (state.streaks.rate_limits, state.limits.max_time_ms) = (limited, max_time_ms);
            state.reset = Some(super::super::Reset { at: jiff::Timestamp::UNIX_EPOCH, in_ms });
            next(&state)
        };
        assert_eq!(step(1, 5000, None), Next::Work { wait_ms: 5000 });
        assert_eq!(step(1, 3, None), Next::Work { wait_ms: 3 });
        assert_eq!(step(3, 3, None), Next::Work { wait_ms: 40 });
        assert!(matches!(step(1, 5000, Some(4000)), Next::Stop(Status::RateLimited, _)));
    }
}
