//! The loop's next step, from its state alone. Pure.

use super::State;
use super::ending::{Ending, Limit};
use super::record::Findings;
use crate::loops::budget::has_reached;
use crate::loops::integrations::DONE_ELSEWHERE;
use crate::model::{Cause, Hold};
use crate::text::{self, count, dollars, moment, span};

const MAX_UNCHANGED: u32 = 3;
const LONGEST_RUT: u32 = 5;
/// How often the reviewer may send the work back.
const MAX_ROUNDS: u32 = 2;
const MAX_FAILURES: u32 = 3;
const MAX_RATE_LIMITS: u32 = 8;
/// A wait grows to 16 times the first.
const MAX_DOUBLINGS: u32 = 4;

pub enum Next {
    /// Run the agent, after waiting this many milliseconds.
    Work {
        wait_ms: u64,
    },
    /// Commit and judge what the agent left.
    Settle,
    /// Judge the branch as it is.
    Assess,
    /// Run the reviewer, after the same kind of wait.
    Review {
        wait_ms: u64,
    },
    Complete(&'static str),
    Stop(Ending),
}

pub fn next(state: &State) -> Next {
    match &state.progress.open {
        Some(open) if open.reply.is_some() => return Next::Settle,
        Some(_) => {}
        None => {
            if let Some(next) = outcome(state) {
                return next;
            }
        }
    }
    match limit(state) {
        Some(ending) => Next::Stop(ending),
        None => Next::Work { wait_ms: wait_ms(state).min(time_left_ms(state)) },
    }
}

/// What follows from the last iteration, whatever budget is left.
fn outcome(state: &State) -> Option<Next> {
    let Some(findings) = &state.progress.findings else {
        return (state.progress.iteration > 0 || state.outside.task_done).then_some(Next::Assess);
    };
    if let Some(reason) = oversized(state) {
        return Some(Next::Stop(Ending::Limit { limit: Limit::Paused, reason }));
    }
    // The agent's last word is out of date if a person has spoken since.
    if state.progress.news.is_unheard() && !state.outside.task_done {
        return None;
    }
    if let Some(blocker) = &state.progress.last.blocker {
        return Some(Next::Stop(Ending::Asked { question: blocker.clone() }));
    }
    // What a crash left may pass and still be half done.
    if state.progress.last.is_cut_short && !state.outside.task_done {
        return None;
    }
    if state.progress.has_new_repository && limit(state).is_none() {
        return None;
    }
    let signal = signal(state, findings);
    if let Some(signal) = signal
        && findings.passed()
    {
        return Some(Next::Complete(signal));
    }
    if signal.is_some() && findings.is_held() {
        return of_doubts(state, findings);
    }
    if state.outside.task_done {
        let reason = format!("{DONE_ELSEWHERE}, but required criteria fail");
        return Some(Next::Stop(Ending::Cancelled { reason }));
    }
    // An agent that has not said that it is done, and still changes files, has more to do.
    if signal.is_none() && state.progress.streaks.unchanged == 0 {
        return None;
    }
    let names: Vec<String> = findings
        .blocking()
        .filter(|result| !result.holds())
        .map(|result| result.name.clone())
        .collect();
    let names = findings.problem.clone().unwrap_or_else(|| text::some_of(&names));
    if findings.target_red {
        let reason =
            format!("{} fails in the same way without this bead: {names}", state.settings.target);
        return Some(Next::Stop(Ending::TargetRed { reason }));
    }
    None
}

/// For finished work that only a judgment holds. `None` sends it back to the agent. Where the agent may
/// not run again, the work is held rather than stalled.
fn of_doubts(state: &State, findings: &Findings) -> Option<Next> {
    let review = &state.progress.review;
    let is_news = findings.for_agent.iter().any(|name| !review.raised.contains(name));
    let is_unmet =
        review.is_current && review.unmet().next().is_some() && review.rounds < MAX_ROUNDS;
    if (is_news || is_unmet) && limit_on_work(state).is_none() && !state.outside.task_done {
        return None;
    }
    if !review.is_current
        && !findings.for_reviewer.is_empty()
        && state.settings.reviewer().is_some()
    {
        return Some(match limit_on_runs(state) {
            Some(ending) => Next::Stop(ending),
            None => Next::Review { wait_ms: wait_ms(state).min(time_left_ms(state)) },
        });
    }
    let mut holds = findings.holds();
    if let Some(doubt) = review.doubt() {
        holds.retain(|hold| !findings.for_reviewer.contains(&hold.name));
        holds.push(Hold {
            name: String::new(),
            cause: Cause::NeedsReview,
            why: doubt,
            detail: String::new(),
        });
    }
    Some(Next::Stop(Ending::Held { reason: Hold::in_words(&holds) }))
}

fn signal(state: &State, findings: &Findings) -> Option<&'static str> {
    let signals = [
        (state.progress.last.promised, "the agent gave its promise"),
        (findings.plans_done(), "every item of the plan is done"),
        (state.outside.task_done, DONE_ELSEWHERE),
        (!state.settings.needs_signal, "the required criteria pass"),
    ];
    signals.into_iter().find_map(|(given, signal)| given.then_some(signal))
}

fn oversized(state: &State) -> Option<String> {
    let safety = state.settings.limits.safety;
    let last = &state.progress.last;
    let sizes = [
        (last.files as u64, safety.max_files, "files", "max_files_per_iteration"),
        (last.lines, safety.max_lines, "lines", "max_lines_changed_per_iteration"),
    ];
    sizes.into_iter().find_map(|(size, limit, unit, key)| {
        let limit = limit.filter(|limit| size > u64::from(*limit))?;
        Some(format!(
            "iteration {} changed {size} {unit}, and {key} is {limit}",
            state.progress.iteration
        ))
    })
}

pub fn is_over_max_cost(state: &State) -> bool {
    let spent = state.progress.spent_usd();
    state.settings.limits.max_cost_usd.is_some_and(|limit| has_reached(spent, limit))
}

/// What keeps the agent from running again.
fn limit(state: &State) -> Option<Ending> {
    limit_on_work(state).or_else(|| limit_on_runs(state))
}

#[expect(clippy::unnecessary_wraps, reason = "it is what its callers return")]
fn stop(limit: Limit, reason: String) -> Option<Ending> {
    Some(Ending::Limit { limit, reason })
}

/// What says that more work is of no use.
fn limit_on_work(state: &State) -> Option<Ending> {
    let limits = &state.settings.limits;
    let progress = &state.progress;
    let streaks = &progress.streaks;
    if streaks.failures >= MAX_FAILURES {
        return Some(Ending::AgentFailed {
            reason: format!("the agent failed {MAX_FAILURES} times without doing any work"),
            said: progress.agent_error.clone().unwrap_or_default(),
        });
    }
    if progress.iteration >= limits.max_iterations {
        let used = count(limits.max_iterations as usize, "iteration");
        return stop(Limit::Iterations, format!("reached {used}"));
    }
    if streaks.unchanged >= MAX_UNCHANGED {
        let outcome =
            match progress.findings.as_ref().and_then(|findings| findings.problem.as_ref()) {
                Some(problem) => format!("left this as it was: {problem}"),
                None => "changed nothing".to_owned(),
            };
        return stop(Limit::Stalled, format!("{MAX_UNCHANGED} iterations in a row {outcome}"));
    }
    if streaks.rut.length >= LONGEST_RUT {
        return stop(
            Limit::Stalled,
            format!("{LONGEST_RUT} iterations in a row failed in the same way"),
        );
    }
    if let Some(every) = limits.safety.review_after
        && streaks.unreviewed >= every
    {
        return stop(Limit::Paused, format!("a review is due: require_review_after is {every}"));
    }
    None
}

/// What keeps the reviewer from running too: time, money and the model.
fn limit_on_runs(state: &State) -> Option<Ending> {
    let limits = &state.settings.limits;
    let progress = &state.progress;
    let streaks = &progress.streaks;
    if let Some(limit) = limits.max_time_ms
        && progress.elapsed_ms >= limit
    {
        return stop(
            Limit::Time,
            format!("ran for {} of {}", span(progress.elapsed_ms), span(limit)),
        );
    }
    if let Some(limit) = limits.max_cost_usd
        && is_over_max_cost(state)
    {
        let spent = dollars(progress.spent_usd());
        return stop(Limit::Cost, format!("spent {spent} of {}", dollars(limit)));
    }
    if limits.max_cost_usd.is_some() && streaks.unpriced > 0 && progress.charged.knows_no_price() {
        return Some(Ending::unpriced("--max-cost"));
    }
    let why_waiting = progress.why_waiting();
    if streaks.rate_limits > MAX_RATE_LIMITS {
        return stop(
            Limit::RateLimited,
            format!("the agent is {why_waiting} after {MAX_RATE_LIMITS} waits"),
        );
    }
    if let Some(reset) = progress.reset
        && reset.in_ms >= time_left_ms(state)
    {
        let until = moment(reset.at);
        return stop(
            Limit::RateLimited,
            format!("the agent is {why_waiting} until {until}, past --max-time"),
        );
    }
    None
}

/// How long to leave the agent alone after a rate limit.
pub fn wait_ms(state: &State) -> u64 {
    let Some(earlier) = state.progress.streaks.rate_limits.checked_sub(1) else { return 0 };
    let guess =
        state.settings.limits.rate_limit_wait_ms.saturating_mul(1 << earlier.min(MAX_DOUBLINGS));
    match state.progress.reset {
        Some(reset) if earlier == 0 => reset.in_ms,
        // A limit that is back at once may name a few seconds each time, and use up the waits.
        Some(reset) => reset.in_ms.max(guess),
        None => guess,
    }
}

pub fn time_left_ms(state: &State) -> u64 {
    state
        .settings
        .limits
        .max_time_ms
        .map_or(u64::MAX, |limit| limit.saturating_sub(state.progress.elapsed_ms))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fresh() -> State {
        let mut state = State::default();
        state.settings.needs_signal = true;
        state.settings.limits.max_iterations = 5;
        state.settings.limits.rate_limit_wait_ms = 10;
        state
    }

    #[test]
    fn no_signal_completes_a_red_bead() {
        for signals in 0..8 {
            let mut state = fresh();
            state.progress.last.promised = signals & 1 != 0;
            state.outside.task_done = signals & 2 != 0;
            state.settings.needs_signal = signals & 4 == 0;
            state.progress.findings = Some(Findings::of_problem("a conflict".into()));
            assert!(!matches!(next(&state), Next::Complete(_)));
            state.progress.findings = Some(Findings::default());
            assert_eq!(matches!(next(&state), Next::Complete(_)), signals != 0);
        }
    }

    #[test]
    fn waits_double_up_to_a_bound_and_never_outlast_the_time_limit() {
        let mut state = fresh();
        let waits = (0..=8).map(|limited| {
            state.progress.streaks.rate_limits = limited;
            wait_ms(&state)
        });
        assert_eq!(waits.collect::<Vec<_>>(), [0, 10, 20, 40, 80, 160, 160, 160, 160]);
        (state.settings.limits.max_time_ms, state.progress.elapsed_ms) = (Some(100), 93);
        assert!(matches!(next(&state), Next::Work { wait_ms: 7 }));
    }

    #[test]
    fn a_known_reset_is_waited_for_unless_the_time_limit_comes_first() {
        let mut state = fresh();
        let mut step = |limited: u32, in_ms: u64, max_time_ms: Option<u64>| {
            (state.progress.streaks.rate_limits, state.settings.limits.max_time_ms) =
                (limited, max_time_ms);
            state.progress.reset =
                Some(super::super::progress::Reset { at: jiff::Timestamp::UNIX_EPOCH, in_ms });
            next(&state)
        };
        assert!(matches!(step(1, 5000, None), Next::Work { wait_ms: 5000 }));
        assert!(matches!(step(1, 3, None), Next::Work { wait_ms: 3 }));
        assert!(matches!(step(3, 3, None), Next::Work { wait_ms: 40 }));
        assert!(matches!(
            step(1, 5000, Some(4000)),
            Next::Stop(Ending::Limit { limit: Limit::RateLimited, .. })
        ));
    }
}
