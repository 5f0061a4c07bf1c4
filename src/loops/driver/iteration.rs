//! An iteration, in its two steps: the agent works, then what it left is committed and judged.

use std::time::{Duration, Instant};

use super::Loop;
use crate::agent::{Reply, Tokens};
use crate::error::{Context, Result};
use crate::gate::policy;
use crate::git::work::Change;
use crate::loops::run;
use crate::loops::state::ending::{Ending, Limit};
use crate::loops::state::progress::{Last, OpenIteration, Reset};
use crate::loops::state::record::{Findings, Iteration, LISTED_FILES};
use crate::loops::state::{self, decide, log};
use crate::loops::steps::{agent_run, assess, baseline, commit, pause};
use crate::model::{CriterionResult, Oid};
use crate::spec::millis;
use crate::text::{self, count, moment, span};

const KEPT_ATTEMPTS: usize = 5;

fn plus(sum: Option<f64>, cost: Option<f64>) -> Option<f64> {
    sum.into_iter().chain(cost).reduce(|sum, cost| sum + cost)
}

fn summary(reply: &Reply, changes: &[Change]) -> String {
    if !reply.summary.is_empty() {
        reply.summary.clone()
    } else if changes.is_empty() {
        "No change".to_owned()
    } else {
        format!("Changed {}", count(changes.len(), "file"))
    }
}

impl Loop<'_> {
    /// Runs the agent once, unless the run forbids it. A rate-limited agent leaves the iteration
    /// open, to be tried again.
    pub(super) fn work(&mut self, wait_ms: u64) -> Result<Option<Ending>> {
        if let Some(ending) = self.stopped_by_run()? {
            return Ok(Some(ending));
        }
        let mut open = match self.state.progress.open.clone() {
            Some(open) => open,
            None => self.open_iteration()?,
        };
        self.state.progress.open = Some(open.clone());
        self.save()?;
        let started = Instant::now();
        if self.wait_out_rate_limits(wait_ms)? {
            // Other loops may have spent the budget meanwhile.
            if let Some(ending) = self.stopped_by_run()? {
                return Ok(Some(ending));
            }
            let guidance = self.cx.folder.guidance()?;
            self.state.progress.news.told = guidance.notes.len();
            let reply = agent_run::run(&self.cx, &self.state, &guidance)?;
            self.take_reply(&mut open, reply)?;
        }
        open.agent_ms += millis(started.elapsed());
        self.state.progress.open = Some(open);
        Ok(None)
    }

    fn stopped_by_run(&self) -> Result<Option<Ending>> {
        let store = &self.cx.gate.store;
        let runs = &self.cx.settings.runs;
        if let Some(current) = runs.last()
            && run::is_cancelled(store, current)?
        {
            return Ok(Some(Ending::cancelled()));
        }
        Ok(run::used_up(store, runs)?.map(|reason| Ending::Limit { limit: Limit::Budget, reason }))
    }

    fn open_iteration(&mut self) -> Result<OpenIteration> {
        let started_at = state::now();
        let began_ms = self.clock.elapsed_ms();
        // The agent is to see what the gate judged. In a sandbox it could not merge that itself.
        if self.state.progress.findings.as_ref().is_some_and(|findings| findings.behind) {
            self.checkpoint()?;
            if let Some(tip) = policy::receiver(&self.cx.gate.repo, &self.cx.settings.target)?.base
            {
                self.merge_target(&tip)?;
            }
        }
        self.note_tip()?;
        Ok(OpenIteration {
            started_at,
            began_ms,
            from: self.cx.tip()?,
            reply: None,
            agent_ms: 0,
            cost_usd: None,
            tokens: None,
        })
    }

    fn take_reply(&mut self, open: &mut OpenIteration, reply: Reply) -> Result<()> {
        let store = &self.cx.gate.store;
        let runs = &self.cx.settings.runs;
        let progress = &mut self.state.progress;
        open.cost_usd = plus(open.cost_usd, reply.cost_usd);
        progress.cost_usd = plus(progress.cost_usd, reply.cost_usd);
        open.tokens = Tokens::sum(open.tokens, reply.tokens);
        progress.tokens = Tokens::sum(progress.tokens, reply.tokens);
        // The run is charged before the loop is saved: after a kill, too much is better than too little.
        if let Some(usd) = reply.cost_usd {
            crate::run::despite_interrupt(|| run::charge(store, runs, usd))?;
        } else if progress.cost_usd.is_none()
            && progress.iteration == 0
            && !run::with_budget(store, runs)?.is_empty()
        {
            self.cx.observer.warn("the agent's reply reports no cost, so --budget cannot stop it");
        }
        progress.agent_error.clone_from(&reply.failure);
        if reply.failure.is_none() {
            progress.news.heard = progress.news.told;
            progress.news.task_edited = false;
        }
        if !reply.rate_limited {
            progress.streaks.rate_limits = 0;
            open.reply = Some(reply);
            return Ok(());
        }
        progress.streaks.rate_limits += 1;
        progress.reset = reply.resets_at.map(|at| Reset { at, in_ms: pause::ms_until(at) });
        pause::begin(&self.cx, decide::wait_ms(&self.state), reply.resets_at.is_some())
    }

    /// Waits `own_ms`, and then for any pause of the agent. Returns whether there is time to run it.
    fn wait_out_rate_limits(&mut self, own_ms: u64) -> Result<bool> {
        if own_ms > 0 {
            self.sleep(own_ms, "rate limited")?;
        }
        self.state.progress.reset = None;
        loop {
            let left_ms = decide::time_left_ms(&self.state);
            if left_ms == 0 {
                return Ok(false);
            }
            let Some(pause) = pause::current(&self.cx) else { return Ok(true) };
            let in_ms = pause::ms_until(pause.until);
            if pause.announced && in_ms >= left_ms {
                self.state.progress.reset = Some(Reset { at: pause.until, in_ms });
                return Ok(false);
            }
            let why = format!("paused by the rate limit that {} met", pause.bead);
            self.sleep(in_ms.min(left_ms), &why)?;
        }
    }

    fn sleep(&mut self, wait_ms: u64, why: &str) -> Result<()> {
        let until = pause::after(wait_ms);
        let message = format!("{why}; trying again in {}", span(wait_ms));
        self.cx.note(&message);
        self.log(&format!("{message}, at {}", moment(until)));
        self.state.progress.waits_until = Some(until);
        self.save()?;
        pause::sleep_until(until)?;
        self.state.progress.waits_until = None;
        self.save()
    }

    /// Commits and judges what the agent left. It is safe to repeat after a kill, because changes
    /// are measured from the commit at which the iteration began.
    pub(super) fn settle(&mut self) -> Result<()> {
        let open = self.state.progress.open.clone().context("no iteration is under way")?;
        let reply = open.reply.clone().unwrap_or_default();
        let n = self.state.progress.iteration + 1;
        let conflicts = self.state.progress.conflicts.len();
        // One that still has markers is found again.
        self.state.progress.conflicts.retain(|conflict| !reply.kept.contains(&conflict.path));
        let changes = self.commit_iteration(&open.from, n, |changes| summary(&reply, changes))?;
        let has_progressed = !changes.is_empty() || self.state.progress.conflicts.len() < conflicts;
        if let Some(failure) = &reply.failure {
            self.cx
                .warn(&format!("the agent failed: {}", text::cut(&text::one_line(failure), 200)));
            if !has_progressed {
                // The agent failed before it changed anything, so this does not use up an iteration.
                self.state.progress.streaks.failures += 1;
                self.state.progress.open = None;
                return Ok(());
            }
        }
        self.note_tip()?;
        self.save()?;
        self.judge.criteria_ms = 0;
        let findings = self.assess(n)?;
        let record = self.record_of(n, open, &findings, changes);
        // Write the record before the state, so that a kill in between only repeats this step.
        self.cx.folder.record(&record)?;
        // What a merge brings in from the target is not the agent's doing.
        let own = if conflicts == 0 { record.changes.as_slice() } else { &[] };
        self.count_iteration(&record, reply, own, has_progressed);
        let line = findings.in_a_line(self.state.progress.tip.as_ref());
        self.state.progress.findings = Some(findings);
        self.save()?;
        log::note(&self.cx.folder, n, &line);
        self.narrator.iterated(&self.state, &record);
        Ok(())
    }

    fn record_of(
        &self,
        n: u32,
        open: OpenIteration,
        findings: &Findings,
        changes: Vec<Change>,
    ) -> Iteration {
        let reply = open.reply.unwrap_or_default();
        let tests = findings.tests();
        let tally = findings.tally();
        let took_ms = self.clock.elapsed_ms().saturating_sub(open.began_ms);
        let criteria_ms = self.judge.criteria_ms;
        Iteration {
            n,
            started_at: open.started_at,
            completed_at: state::now(),
            duration_seconds: Duration::from_millis(took_ms).as_secs_f64(),
            summary: summary(&reply, &changes),
            files_changed: changes
                .iter()
                .take(LISTED_FILES)
                .map(|change| change.path.clone())
                .collect(),
            tests_run: tests.as_ref().map(|tests| tests.total),
            tests_passed: tests.as_ref().map(|tests| tests.passed),
            tests_failed: tests.as_ref().map(|tests| tests.failed),
            build_success: findings.build_success(),
            commit_sha: self.state.progress.tip.as_ref().map(ToString::to_string),
            criteria_passed: tally.done,
            criteria_total: tally.total,
            failed: findings.blocking().map(|result| result.name.clone()).collect(),
            promised: reply.promised,
            run: findings.run.clone(),
            cost_usd: open.cost_usd,
            tokens: open.tokens,
            denied: reply.denied,
            agent_ms: open.agent_ms,
            criteria_ms,
            controller_ms: took_ms.saturating_sub(open.agent_ms + criteria_ms),
            changes,
        }
    }

    fn count_iteration(
        &mut self,
        record: &Iteration,
        reply: Reply,
        own: &[Change],
        has_progressed: bool,
    ) {
        let progress = &mut self.state.progress;
        progress.iteration = record.n;
        progress.open = None;
        progress.agent_error = None;
        progress.streaks.failures = 0;
        progress.streaks.unreviewed += 1;
        progress.streaks.unchanged =
            if has_progressed { 0 } else { progress.streaks.unchanged + 1 };
        progress.attempts.push(format!("Iteration {}: {}", record.n, record.summary));
        progress.attempts.drain(..progress.attempts.len().saturating_sub(KEPT_ATTEMPTS));
        progress.last = Last {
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

    /// Commits all edits, and returns how the branch then differs from `since`.
    pub(super) fn commit(
        &mut self,
        since: &Oid,
        message: impl FnOnce(&[Change]) -> String,
    ) -> Result<Vec<Change>> {
        let progress = &mut self.state.progress;
        let committed = commit::commit_work(&self.cx, &progress.conflicts, since, message)?;
        progress.conflicts = committed.conflicts;
        progress.nested = committed.nested;
        Ok(committed.changes)
    }

    fn commit_iteration(
        &mut self,
        since: &Oid,
        n: u32,
        summary: impl FnOnce(&[Change]) -> String,
    ) -> Result<Vec<Change>> {
        let kind = format!("Ralph iteration {n}");
        let trailers = commit::trailers(&self.cx, n);
        self.commit(since, |changes| commit::message(&kind, &summary(changes), changes, &trailers))
    }

    /// Judges the tip. A problem that the agent can fix is a finding; any other is an error.
    pub(super) fn assess(&mut self, n: u32) -> Result<Findings> {
        if let Some(problem) = assess::uncommitted(&self.state.progress) {
            return Ok(Findings::of_problem(problem));
        }
        let findings = self.judge_tip(n);
        self.note_tip()?;
        findings.or_else(assess::as_finding)
    }

    fn judge_tip(&mut self, n: u32) -> Result<Findings> {
        let mut findings = loop {
            let extra = self.cx.inputs.integrations.criteria();
            let findings = self.judge.run(&self.cx, &self.state.progress, extra)?;
            if !self.excuse_outdated(&findings.criteria)? {
                break findings;
            }
        };
        let tip = self.cx.tip()?;
        let integrations = &self.cx.inputs.integrations;
        let tasks = crate::loops::integrations::take_results(&mut findings.criteria);
        if let Some(summary) = integrations.mark(&self.cx.settings.worktree, &tasks, n, &tip)? {
            self.commit_iteration(&tip, n, |_| summary.to_owned())?;
            // The marks made a new tree, and only a tree that was judged may complete.
            findings = self.judge.run(&self.cx, &self.state.progress, Vec::new())?;
        }
        let tip = self.cx.tip()?;
        findings.plans = self.cx.inputs.integrations.progress(&self.cx.gate.repo, &tip, &tasks)?;
        findings.failed_tasks = tasks;
        findings.failed_tasks.retain(|task| task.status == crate::model::Status::Failed);
        findings.target_red =
            findings.failed_tasks.is_empty() && baseline::is_target_red(&self.cx, &findings)?;
        Ok(findings)
    }

    /// Frees the loop of its companions' criteria that the target fails too. Returns whether there
    /// were any among `results`.
    pub(super) fn excuse_outdated(&mut self, results: &[CriterionResult]) -> Result<bool> {
        let outdated = baseline::outdated(&self.cx, &self.state.progress, results)?;
        if outdated.is_empty() {
            return Ok(false);
        }
        self.state.progress.companions.outdated.extend(outdated);
        self.judge.forget();
        Ok(true)
    }
}
