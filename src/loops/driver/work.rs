//! The steps that cost money: the agent works, or the reviewer looks, once the budget and the model allow.

use std::time::{Duration, Instant};

use super::Loop;
use crate::agent::{self, Adapter, Reply, Tokens, Trouble};
use crate::error::Result;
use crate::loops::budget::{Cost, Leave};
use crate::loops::run;
use crate::loops::state::ending::Ending;
use crate::loops::state::progress::{OpenIteration, Reset};
use crate::loops::state::{self, decide};
use crate::loops::steps::base::Base;
use crate::loops::steps::{agent_run, pause, review};
use crate::spec::millis;
use crate::text::{self, moment, span};

/// How often a loop asks whether the budget has room for its agent.
const POLL: Duration = Duration::from_millis(50);

fn plus(sum: Option<f64>, cost: Option<f64>) -> Option<f64> {
    sum.into_iter().chain(cost).reduce(|sum, cost| sum + cost)
}

/// Whether a program may start.
enum Start {
    Now { cap_usd: Option<f64> },
    OutOfTime,
    Never(Box<Ending>),
}

impl Loop<'_> {
    /// Runs the agent once, unless the run forbids it. An agent that cannot reach its model leaves the
    /// iteration open, to be tried again.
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
        match self.wait_for_leave(wait_ms, &self.cx.settings.agent.clone())? {
            Start::Now { cap_usd } => {
                let reply = self.run_agent(cap_usd)?;
                self.take_reply(&mut open, reply)?;
            }
            Start::OutOfTime => {}
            Start::Never(ending) => return Ok(Some(*ending)),
        }
        open.agent_ms += millis(started.elapsed());
        self.state.progress.open = Some(open);
        Ok(None)
    }

    /// Runs the reviewer once. One that cannot reach its model has not reviewed anything.
    pub(super) fn review(&mut self, wait_ms: u64) -> Result<Option<Ending>> {
        if self.objects_to_no_work()? {
            return Ok(None);
        }
        let reviewer = self.cx.settings.reviewer().unwrap_or_default().to_owned();
        let cap_usd = match self.wait_for_leave(wait_ms, &reviewer)? {
            Start::Now { cap_usd } => cap_usd,
            Start::OutOfTime => return Ok(None),
            Start::Never(ending) => return Ok(Some(*ending)),
        };
        self.cx.log("the reviewer looks at the work");
        let mut answers = Vec::new();
        let reply = review::run(&self.cx, &self.state, cap_usd).map(|(reply, given)| {
            answers = given;
            reply
        });
        let reply = self.charge(reply)?;
        if self.must_try_again(&reply)? || reply.trouble == Some(Trouble::Account) {
            return Ok(None);
        }
        if let Some(failure) = &reply.failure {
            self.cx.warn_and_log(&format!("the reviewer failed: {}", text::gist(failure)));
        }
        let progress = &mut self.state.progress;
        progress.review.answers = answers;
        progress.review.is_current = true;
        progress.findings = None;
        self.cx
            .note(&progress.review.doubt().unwrap_or_else(|| "the reviewer finds all met".into()));
        Ok(None)
    }

    fn wait_for_leave(&mut self, mut wait_ms: u64, agent: &str) -> Result<Start> {
        let takes_cap = agent::preset(agent).is_some_and(Adapter::takes_cap);
        while self.wait_out_rate_limits(std::mem::take(&mut wait_ms))? {
            // Other loops may have stopped the run meanwhile.
            if let Some(ending) = self.stopped_by_run()? {
                return Ok(Start::Never(Box::new(ending)));
            }
            let settings = &self.cx.settings;
            match run::ask(&self.cx.gate.store, &settings.runs, &self.cx.bead, takes_cap)? {
                Leave::Go { cap_usd } => {
                    let left = settings
                        .limits
                        .max_cost_usd
                        .map(|max| max - self.state.progress.spent_usd());
                    return Ok(Start::Now {
                        cap_usd: cap_usd.into_iter().chain(left).reduce(f64::min),
                    });
                }
                Leave::Wait => crate::run::sleep(POLL)?,
                Leave::Stop(limit, reason) => {
                    return Ok(Start::Never(Box::new(Ending::Limit { limit, reason })));
                }
            }
        }
        Ok(Start::OutOfTime)
    }

    fn stopped_by_run(&self) -> Result<Option<Ending>> {
        let store = &self.cx.gate.store;
        let runs = &self.cx.settings.runs;
        let Some(current) = runs.last() else { return Ok(None) };
        Ok(run::halted(store, current)?.or(run::used_up(store, runs)?))
    }

    fn open_iteration(&mut self) -> Result<OpenIteration> {
        let started_at = state::now();
        let began_ms = self.clock.elapsed_ms();
        // The agent is to see what the gate judged. In a sandbox it could not merge that itself.
        if self.state.progress.findings.as_ref().is_some_and(|findings| findings.behind) {
            self.checkpoint()?;
            self.merge_base(&Base::of(&self.cx)?)?;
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

    fn run_agent(&mut self, cap_usd: Option<f64>) -> Result<Reply> {
        let reply = self.cx.folder.guidance().and_then(|guidance| {
            self.state.progress.news.told = guidance.notes.len();
            agent_run::run(&self.cx, &self.state, &guidance, cap_usd)
        });
        self.charge(reply)
    }

    /// However a program ends, the run is charged, and before the loop is saved: after a kill, too much
    /// is better than too little.
    fn charge(&mut self, reply: Result<Reply>) -> Result<Reply> {
        let cx = &self.cx;
        let cost = reply.as_ref().map(Cost::of).unwrap_or_default();
        let progress = &mut self.state.progress;
        progress.charged.charge(cost.usd);
        progress.streaks.unpriced =
            if cost.usd.is_some() { 0 } else { progress.streaks.unpriced + 1 };
        let store = &cx.gate.store;
        let runs = &cx.settings.runs;
        crate::run::despite_interrupt(|| run::charge(store, runs, &cx.bead, cost))?;
        let reply = reply?;
        if reply.trouble == Some(Trouble::Account) {
            let reason = "the agent's login has failed, or its account needs payment".to_owned();
            let said = reply.failure.clone().unwrap_or_default();
            run::halt(
                store,
                &runs[runs.len().saturating_sub(1)..],
                &Ending::AgentFailed { reason, said },
            )?;
        }
        Ok(reply)
    }

    fn take_reply(&mut self, open: &mut OpenIteration, reply: Reply) -> Result<()> {
        let progress = &mut self.state.progress;
        open.cost_usd = plus(open.cost_usd, reply.cost_usd);
        open.tokens = Tokens::sum(open.tokens, reply.tokens);
        progress.unwritable.clone_from(&reply.unwritable);
        if reply.subject.is_some() {
            progress.subject.clone_from(&reply.subject);
        }
        progress.agent_error.clone_from(&reply.failure);
        if reply.failure.is_none() {
            progress.news.heard = progress.news.told;
            progress.news.task_edited = false;
            progress.has_new_repository = false;
        }
        if !self.must_try_again(&reply)? {
            open.reply = Some(reply);
        }
        Ok(())
    }

    /// Adds up what a run has used, and begins a pause if it could not reach its model.
    fn must_try_again(&mut self, reply: &Reply) -> Result<bool> {
        let progress = &mut self.state.progress;
        progress.cost_usd = plus(progress.cost_usd, reply.cost_usd);
        progress.tokens = Tokens::sum(progress.tokens, reply.tokens);
        progress.trouble = reply.trouble;
        if !reply.must_wait() {
            progress.streaks.rate_limits = 0;
            return Ok(false);
        }
        progress.streaks.rate_limits += 1;
        progress.reset = reply.resets_at.map(|at| Reset { at, in_ms: pause::ms_until(at) });
        let is_outage = reply.trouble == Some(Trouble::Outage);
        pause::begin(&self.cx, decide::wait_ms(&self.state), reply.resets_at.is_some(), is_outage)?;
        Ok(true)
    }

    /// Waits `own_ms`, and then for any pause of the agent. Returns whether there is time to run it.
    fn wait_out_rate_limits(&mut self, own_ms: u64) -> Result<bool> {
        if own_ms > 0 {
            self.sleep(own_ms, self.state.progress.why_waiting())?;
        }
        self.state.progress.reset = None;
        loop {
            self.state.progress.elapsed_ms = self.clock.elapsed_ms();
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
            let what = if pause.is_outage { "outage" } else { "rate limit" };
            let why = format!("paused by the {what} that {} met", pause.bead);
            self.sleep(in_ms.min(left_ms), &why)?;
        }
    }

    fn sleep(&mut self, wait_ms: u64, why: &str) -> Result<()> {
        let until = pause::after(wait_ms);
        let message = format!("{why}; trying again in {}", span(wait_ms));
        self.cx.note(&message);
        self.cx.log(&format!("{message}, at {}", moment(until)));
        self.state.progress.waits_until = Some(until);
        self.save()?;
        pause::sleep_until(until)?;
        self.state.progress.waits_until = None;
        self.save()
    }
}
