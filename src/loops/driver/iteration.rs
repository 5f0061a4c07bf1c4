//! The second step of an iteration: what the agent left is committed and judged.

use std::time::Duration;

use super::Loop;
use crate::agent::Reply;
use crate::error::{Code, Context, Failure, Result};
use crate::git::work::Change;
use crate::loops::state::progress::{Last, OpenIteration};
use crate::loops::state::record::{Findings, Iteration, LISTED_FILES};
use crate::loops::state::{self, log};
use crate::loops::steps::commit::{self, Checks};
use crate::loops::steps::{admission, assess, baseline};
use crate::model::{Cause, CriterionResult, Oid};
use crate::text::{self, count};

const KEPT_ATTEMPTS: usize = 5;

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
    /// Commits and judges what the agent left. It is safe to repeat after a kill, because changes
    /// are measured from the commit at which the iteration began.
    pub(super) fn settle(&mut self) -> Result<()> {
        let open = self.state.progress.open.clone().context("no iteration is under way")?;
        let reply = open.reply.clone().unwrap_or_default();
        let n = self.state.progress.iteration + 1;
        let conflicts = self.state.progress.conflicts.len();
        // One that still has markers is found again.
        self.state.progress.conflicts.retain(|conflict| !reply.kept.contains(&conflict.path));
        let refused_before =
            self.state.progress.refused.as_ref().map(|refused| refused.tree.clone());
        let changes = self.commit_iteration(&open.from, n, |changes| summary(&reply, changes))?;
        let progress = &self.state.progress;
        let has_progressed = match &progress.refused {
            Some(refused) => Some(&refused.tree) != refused_before.as_ref(),
            None => !changes.is_empty() || progress.conflicts.len() < conflicts,
        };
        if let Some(failure) = &reply.failure {
            self.cx.warn_and_log(&format!(
                "the agent failed: {}",
                text::cut(&text::one_line(failure), 200)
            ));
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
        self.state.progress.unproven &= !has_progressed;
        let findings = self.assess(n)?;
        if reply.promised || findings.blocking().any(|result| !result.holds()) {
            admission::note_ignored(&self.cx, &findings)?;
        }
        let record = self.record_of(n, open, &findings, changes);
        // Write the record before the state, so that a kill in between only repeats this step.
        self.cx.folder.record(&record)?;
        // What a merge brings in from the target is not the agent's doing.
        let own = if conflicts == 0 { record.changes.as_slice() } else { &[] };
        self.count_iteration(&record, reply, own, has_progressed);
        let files = record.changes.iter().map(|change| change.path.clone()).collect();
        let rut = &mut self.state.progress.streaks.rut;
        *rut = rut.after(findings.manner_of_failing(), files);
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
        let has_answered = progress.take_answer(&reply, has_progressed);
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
            // An agent that only explains its work is as done as it was.
            promised: reply.promised || has_answered && !has_progressed && progress.last.promised,
            echoed: reply.echoed,
            blocker: reply.blocker,
            timed_out: reply.timed_out,
            is_cut_short: reply.is_cut_short,
            denied: reply.denied,
            files: own.len(),
            lines: own.iter().map(|change| change.lines).sum(),
        };
    }

    /// Commits all edits, and returns how the branch then differs from `since`.
    pub(super) fn commit(
        &mut self,
        since: &Oid,
        checks: Checks,
        message: impl FnOnce(&[Change]) -> String,
    ) -> Result<Vec<Change>> {
        let progress = &mut self.state.progress;
        let committed = commit::commit_work(&self.cx, &progress.conflicts, since, checks, message)?;
        progress.conflicts = committed.conflicts;
        progress.refused = committed.refused;
        progress.has_new_repository |= committed.has_new_repository;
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
        let subject = self.state.progress.subject.clone();
        self.commit(since, Checks::Both, |changes| match subject {
            Some(subject) => commit::message_under(&subject, &summary(changes), &trailers),
            None => commit::message(&kind, &summary(changes), changes, &trailers),
        })
    }

    /// Judges the tip. A problem that the agent can fix is a finding; any other is an error.
    pub(super) fn assess(&mut self, n: u32) -> Result<Findings> {
        if let Some(findings) = assess::uncommitted(&self.state.progress) {
            return Ok(findings);
        }
        let findings = self.judge_tip(n);
        self.note_tip()?;
        findings.or_else(|error| {
            let target_red = Failure::of(&error).code == Code::SetupFailed
                && baseline::fails_setup_too(&self.cx)?;
            Ok(Findings { target_red, ..assess::as_finding(error)? })
        })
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
        self.state.progress.unproven |=
            findings.blocking().any(|it| it.cause == Some(Cause::NotProven));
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
