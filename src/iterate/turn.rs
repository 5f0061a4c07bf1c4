//! An iteration, in its two steps: the agent works, then what it left is committed and judged.

use std::time::{Duration, Instant};

use super::agent::Call;
use super::driver::Loop;
use super::markdown::span;
use super::prompt::{self, LastCommit};
use super::record::{Iteration, LISTED_FILES};
use super::reply::Reply;
use super::state::{self, Last, Turn, millis};
use super::{News, commit, decide};
use crate::error::{Context, Result};
use crate::git::work::Change;
use crate::run;
use crate::text::{self, count};

const KEPT_ATTEMPTS: usize = 5;

fn plus(sum: Option<f64>, cost: Option<f64>) -> Option<f64> {
    sum.into_iter().chain(cost).reduce(|sum, cost| sum + cost)
}

impl Loop<'_> {
    pub fn work(&mut self, wait_ms: u64) -> Result<()> {
        let (started_at, began_ms) = (state::now(), self.elapsed_ms());
        let mut turn = if let Some(turn) = self.state.turn.clone() {
            turn
        } else {
            self.catch_up()?;
            let from = self.tip()?;
            self.state.tip = Some(from.clone());
            Turn { started_at, began_ms, from, reply: None, agent_ms: 0, cost_usd: None }
        };
        self.state.turn = Some(turn.clone());
        if wait_ms > 0 {
            self.note(&format!("rate limited; trying again in {}", span(wait_ms)));
            run::sleep(Duration::from_millis(wait_ms))?;
            turn.agent_ms += wait_ms;
        }
        self.save()?;
        if decide::time_left_ms(&self.state) == 0 {
            return Ok(());
        }
        let (reply, took_ms) = self.call_agent()?;
        turn.agent_ms += took_ms;
        turn.cost_usd = plus(turn.cost_usd, reply.cost_usd);
        self.state.cost_usd = plus(self.state.cost_usd, reply.cost_usd);
        self.state.agent_error.clone_from(&reply.failure);
        if reply.rate_limited {
            self.state.streaks.rate_limits += 1;
        } else {
            self.state.streaks.rate_limits = 0;
            turn.reply = Some(reply);
        }
        self.state.turn = Some(turn);
        Ok(())
    }

    fn call_agent(&self) -> Result<(Reply, u64)> {
        let (gate, state) = (self.gate, &self.state);
        let (tip, iteration) = (self.tip()?, state.iteration + 1);
        let message = text::plain(gate.repo.commit(&tip)?.message.as_bytes());
        let commit = LastCommit { id: tip.short().to_owned(), message: text::cut(&message, 4000) };
        let config = gate.config_at(gate.receiver(&state.target)?.base.as_ref(), &state.target)?;
        let prompt = prompt::build(&self.terms, state, &config, &commit)?;
        let timeout_ms = state.limits.agent_timeout_ms.min(decide::time_left_ms(state));
        let call = Call {
            agent: &state.agent,
            bead: &state.bead,
            dir: &state.worktree,
            iteration,
            prompt: &prompt,
            prompt_file: self.folder.prompt_file(),
            log: self.folder.path(&format!("iterations/{iteration}.out")),
            timeout: Duration::from_millis(timeout_ms),
            lock: &self.lock.file,
        };
        let started = Instant::now();
        let output = call.run(self.audience.observer)?;
        let took_ms = millis(started.elapsed());
        let reply = Reply::read(&output, &prompt, self.terms.promise.as_deref());
        if reply.timed_out {
            self.warn(&format!("the agent was stopped after {}", span(timeout_ms)));
            self.free_index()?;
        }
        let unpriced = reply.cost_usd.or(state.cost_usd).is_none() && reply.failure.is_none();
        if unpriced && state.limits.max_cost_usd.is_some() {
            self.warn("the agent's reply reports no cost, so --max-cost cannot stop it");
        }
        Ok((reply, took_ms))
    }

    /// Safe to repeat after a kill: work that is committed already still differs from `from`.
    pub fn settle(&mut self) -> Result<()> {
        let turn = self.state.turn.clone().context("no iteration is under way")?;
        let reply = turn.reply.clone().unwrap_or_default();
        let (n, conflicts) = (self.state.iteration + 1, self.state.conflicts.len());
        let summary = |changes: &[Change]| match (&reply.summary, changes.len()) {
            (said, _) if !said.is_empty() => said.clone(),
            (_, 0) => "No change".to_owned(),
            (_, files) => format!("Changed {}", count(files, "file")),
        };
        let trailers = self.trailers(n);
        let changes = self.commit_work(&turn.from, |changes| {
            commit::message(&format!("Ralph iteration {n}"), &summary(changes), changes, &trailers)
        })?;
        let progressed = !changes.is_empty() || self.state.conflicts.len() < conflicts;
        if let Some(failure) = &reply.failure {
            self.warn(&format!("the agent failed: {}", text::cut(&text::one_line(failure), 200)));
            if !progressed {
                // It never got to work, so the iteration is not spent.
                self.state.streaks.failures += 1;
                self.state.turn = None;
                return Ok(());
            }
        }
        self.state.tip = Some(self.tip()?);
        self.save()?;
        self.criteria_ms = 0;
        let findings = self.assess(n)?;
        let (tests, tally) = (findings.tests(), findings.tally());
        let took_ms = self.elapsed_ms().saturating_sub(turn.began_ms);
        let mut record = Iteration {
            n,
            started_at: turn.started_at,
            completed_at: state::now(),
            duration_seconds: Duration::from_millis(took_ms).as_secs_f64(),
            summary: summary(&changes),
            files_changed: changes.iter().take(LISTED_FILES).map(|c| c.path.clone()).collect(),
            tests_run: tests.map(|tests| tests.run),
            tests_passed: tests.map(|tests| tests.passed),
            tests_failed: tests.map(|tests| tests.failed),
            build_success: findings.build_success(),
            commit_sha: self.state.tip.as_ref().map(ToString::to_string),
            criteria_passed: tally.done,
            criteria_total: tally.total,
            failed: findings.blocking().map(|result| result.name.clone()).collect(),
            promised: reply.promised,
            run: findings.run.clone(),
            cost_usd: turn.cost_usd,
            agent_ms: turn.agent_ms,
            criteria_ms: self.criteria_ms,
            controller_ms: took_ms.saturating_sub(turn.agent_ms + self.criteria_ms),
            changes: Vec::new(),
        };
        // The record first: the state that counts it is the one step that cannot be half done.
        self.folder.record(&record)?;
        // What a merge brings in from the target is not the agent's doing.
        let own = if conflicts == 0 { changes.as_slice() } else { &[] };
        self.count_iteration(&record, reply, own, progressed);
        self.state.findings = Some(findings);
        self.save()?;
        record.changes = changes;
        (self.audience.news)(News::Iterated(&self.state, &record));
        Ok(())
    }

    fn count_iteration(
        &mut self,
        record: &Iteration,
        reply: Reply,
        own: &[Change],
        progressed: bool,
    ) {
        let state = &mut self.state;
        (state.iteration, state.turn, state.agent_error) = (record.n, None, None);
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
            files: own.len(),
            lines: own.iter().map(|change| change.lines).sum(),
        };
    }
}
