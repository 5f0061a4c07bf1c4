//! An iteration, in its two steps: the agent works, then what it left is committed and judged.

use std::time::{Duration, Instant};

use super::assess::Judge;
use super::context::LoopContext;
use super::{agent_run, commit, pause};
use crate::agent::{Reply, Tokens};
use crate::error::{Context, Result};
use crate::git::work::Change;
use crate::iterate::iteration_summary;
use crate::iterate::state::record::{Iteration, LISTED_FILES};
use crate::iterate::state::{self, Last, OpenIteration, State, log};
use crate::model::EventKind;
use crate::spec::millis;
use crate::text::{self, count};

const KEPT_ATTEMPTS: usize = 5;

fn plus(sum: Option<f64>, cost: Option<f64>) -> Option<f64> {
    sum.into_iter().chain(cost).reduce(|sum, cost| sum + cost)
}

/// Runs the agent once. A rate-limited run leaves the iteration open, to be tried again.
pub fn work(cx: &LoopContext<'_>, state: &mut State, wait_ms: u64) -> Result<()> {
    let (started_at, began_ms) = (state::now(), cx.elapsed_ms());
    let mut open = if let Some(open) = state.open.clone() {
        open
    } else {
        commit::catch_up(cx, state)?;
        let from = commit::tip(&cx.gate.repo, state)?;
        state.tip = Some(from.clone());
        let (cost_usd, tokens) = (None, None);
        OpenIteration { started_at, began_ms, from, reply: None, agent_ms: 0, cost_usd, tokens }
    };
    state.open = Some(open.clone());
    cx.save(state)?;
    let started = Instant::now();
    if pause::wait(cx, state, wait_ms)? {
        let reply = agent_run::run(cx, state)?;
        open.cost_usd = plus(open.cost_usd, reply.cost_usd);
        state.cost_usd = plus(state.cost_usd, reply.cost_usd);
        open.tokens = Tokens::sum(open.tokens, reply.tokens);
        state.tokens = Tokens::sum(state.tokens, reply.tokens);
        state.agent_error.clone_from(&reply.failure);
        if reply.failure.is_none() {
            (state.news.heard, state.news.task_edited) = (state.news.told, false);
        }
        if reply.rate_limited {
            pause::begin(cx, state, reply.resets_at)?;
        } else {
            state.streaks.rate_limits = 0;
            open.reply = Some(reply);
        }
    }
    open.agent_ms += millis(started.elapsed());
    state.open = Some(open);
    Ok(())
}

/// Commits and judges what the agent left. It is safe to repeat after a kill, because changes
/// are measured from the commit at which the iteration began.
pub fn settle(cx: &LoopContext<'_>, state: &mut State, judge: &mut Judge<'_>) -> Result<()> {
    let open = state.open.clone().context("no iteration is under way")?;
    let reply = open.reply.clone().unwrap_or_default();
    let (n, conflicts) = (state.iteration + 1, state.conflicts.len());
    let summary = |changes: &[Change]| match (&reply.summary, changes.len()) {
        (said, _) if !said.is_empty() => said.clone(),
        (_, 0) => "No change".to_owned(),
        (_, files) => format!("Changed {}", count(files, "file")),
    };
    let trailers = commit::trailers(&cx.inputs, state, n);
    // One that still has markers is found again.
    state.conflicts.retain(|conflict| !reply.kept.contains(&conflict.path));
    let changes = commit::commit_work(cx, state, &open.from, |changes| {
        commit::message(&format!("Ralph iteration {n}"), &summary(changes), changes, &trailers)
    })?;
    let progressed = !changes.is_empty() || state.conflicts.len() < conflicts;
    if let Some(failure) = &reply.failure {
        cx.warn(&format!("the agent failed: {}", text::cut(&text::one_line(failure), 200)));
        if !progressed {
            // The agent failed before it changed anything, so this does not use up an iteration.
            state.streaks.failures += 1;
            state.open = None;
            return Ok(());
        }
    }
    state.tip = Some(commit::tip(&cx.gate.repo, state)?);
    cx.save(state)?;
    judge.criteria_ms = 0;
    let findings = judge.assess(state, n)?;
    let (tests, tally) = (findings.tests(), findings.tally());
    let took_ms = cx.elapsed_ms().saturating_sub(open.began_ms);
    let mut record = Iteration {
        n,
        started_at: open.started_at,
        completed_at: state::now(),
        duration_seconds: Duration::from_millis(took_ms).as_secs_f64(),
        summary: summary(&changes),
        files_changed: changes.iter().take(LISTED_FILES).map(|c| c.path.clone()).collect(),
        tests_run: tests.as_ref().map(|tests| tests.total),
        tests_passed: tests.as_ref().map(|tests| tests.passed),
        tests_failed: tests.as_ref().map(|tests| tests.failed),
        build_success: findings.build_success(),
        commit_sha: state.tip.as_ref().map(ToString::to_string),
        criteria_passed: tally.done,
        criteria_total: tally.total,
        failed: findings.blocking().map(|result| result.name.clone()).collect(),
        promised: reply.promised,
        run: findings.run.clone(),
        cost_usd: open.cost_usd,
        tokens: open.tokens,
        denied: reply.denied.clone(),
        agent_ms: open.agent_ms,
        criteria_ms: judge.criteria_ms,
        controller_ms: took_ms.saturating_sub(open.agent_ms + judge.criteria_ms),
        changes: Vec::new(),
    };
    // Write the record before the state, so that a kill in between only repeats this step.
    cx.folder.record(&record)?;
    // What a merge brings in from the target is not the agent's doing.
    let own = if conflicts == 0 { changes.as_slice() } else { &[] };
    count_iteration(state, &record, reply, own, progressed);
    state.findings = Some(findings);
    cx.save(state)?;
    log::note(&cx.folder, n, &iteration_summary::line(state, &record));
    record.changes = changes;
    let summary = iteration_summary::iteration(state, &record);
    cx.observer.on(EventKind::LoopIterated { summary }.of(std::slice::from_ref(&state.bead)));
    Ok(())
}

fn count_iteration(
    state: &mut State,
    record: &Iteration,
    reply: Reply,
    own: &[Change],
    progressed: bool,
) {
    (state.iteration, state.open, state.agent_error) = (record.n, None, None);
    state.streaks.failures = 0;
    state.streaks.unreviewed += 1;
    state.streaks.unchanged = if progressed { 0 } else { state.streaks.unchanged + 1 };
    state.attempts.push(format!("Iteration {}: {}", record.n, record.summary));
    state.attempts.drain(..state.attempts.len().saturating_sub(KEPT_ATTEMPTS));
    state.last = Last {
        summary: record.summary.clone(),
        promised: reply.promised,
        echoed: reply.echoed,
        blocker: reply.blocker,
        timed_out: reply.timed_out,
        denied: reply.denied,
        files: own.len(),
        lines: own.iter().map(|change| change.lines).sum(),
    };
}
