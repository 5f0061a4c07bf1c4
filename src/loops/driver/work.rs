//! The first step of an iteration: the agent works, once the budget and its model allow.

use std::time::{Duration, Instant};

use super::Loop;
use crate::agent::{self, Adapter, Reply, Tokens, Trouble};
use crate::error::Result;
use crate::gate::policy;
use crate::loops::budget::{Cost, Leave};
use crate::loops::run;
use crate::loops::state::ending::Ending;
use crate::loops::state::progress::{OpenIteration, Reset};
use crate::loops::state::{self, decide};
use crate::loops::steps::{agent_run, pause};
use crate::spec::millis;
use crate::text::{moment, span};

/// How often a loop asks whether the budget has room for its agent.
const POLL: Duration = Duration::from_millis(50);

fn plus(sum: Option<f64>, cost: Option<f64>) -> Option<f64> {
    sum.into_iter().chain(cost).reduce(|sum, cost| sum + cost)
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
        let mut wait_ms = wait_ms;
        while self.wait_out_rate_limits(std::mem::take(&mut wait_ms))? {
            // Other loops may have stopped the run meanwhile.
            if let Some(ending) = self.stopped_by_run()? {
                return Ok(Some(ending));
            }
            let takes_cap = agent::preset(&self.cx.settings.agent).is_some_and(Adapter::takes_cap);
            match run::ask(&self.cx.gate.store, &self.cx.settings.runs, &self.cx.bead, takes_cap)? {
                Leave::Go { cap_usd } => {
                    let reply = self.run_agent(cap_usd)?;
                    self.take_reply(&mut open, reply)?;
                    break;
                }
                Leave::Wait => crate::run::sleep(POLL)?,
                Leave::Stop(limit, reason) => {
                    return Ok(Some(Ending::Limit { limit, reason }));
                }
            }
        }
        open.agent_ms += millis(started.elapsed());
        self.state.progress.open = Some(open);
        Ok(None)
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

    /// However it ends, the run is charged, and before the loop is saved: after a kill, too much is
    /// better than too little.
    fn run_agent(&mut self, share_usd: Option<f64>) -> Result<Reply> {
        let cx = &self.cx;
        let own_left =
            cx.settings.limits.max_cost_usd.map(|max| max - self.state.progress.spent_usd());
        let cap_usd = share_usd.into_iter().chain(own_left).reduce(f64::min);
        let reply = cx.folder.guidance().and_then(|guidance| {
            self.state.progress.news.told = guidance.notes.len();
            agent_run::run(cx, &self.state, &guidance, cap_usd)
        });
        let cost = reply.as_ref().map(Cost::of).unwrap_or_default();
        let progress = &mut self.state.progress;
        progress.charged.charge(cost.usd);
        progress.streaks.unpriced =
            if cost.usd.is_some() { 0 } else { progress.streaks.unpriced + 1 };
        let store = &cx.gate.store;
        let runs = &cx.settings.runs;
        let blind = crate::run::despite_interrupt(|| run::charge(store, runs, &cx.bead, cost))?;
        let reply = reply?;
        let halt = if reply.trouble == Some(Trouble::Account) {
            let reason = "the agent's login has failed, or its account needs payment".to_owned();
            Some(Ending::AgentFailed { reason, said: reply.failure.clone().unwrap_or_default() })
        } else {
            blind.map(Ending::unpriced)
        };
        if let Some(ending) = halt {
            run::halt(store, &runs[runs.len().saturating_sub(1)..], &ending)?;
        }
        Ok(reply)
    }

    fn take_reply(&mut self, open: &mut OpenIteration, reply: Reply) -> Result<()> {
        let progress = &mut self.state.progress;
        open.cost_usd = plus(open.cost_usd, reply.cost_usd);
        progress.cost_usd = plus(progress.cost_usd, reply.cost_usd);
        open.tokens = Tokens::sum(open.tokens, reply.tokens);
        progress.tokens = Tokens::sum(progress.tokens, reply.tokens);
        progress.unwritable.clone_from(&reply.unwritable);
        progress.trouble = reply.trouble;
        if reply.subject.is_some() {
            progress.subject.clone_from(&reply.subject);
        }
        progress.agent_error.clone_from(&reply.failure);
        if reply.failure.is_none() {
            progress.news.heard = progress.news.told;
            progress.news.task_edited = false;
            progress.has_new_repository = false;
        }
        if !reply.must_wait() {
            progress.streaks.rate_limits = 0;
            open.reply = Some(reply);
            return Ok(());
        }
        progress.streaks.rate_limits += 1;
        progress.reset = reply.resets_at.map(|at| Reset { at, in_ms: pause::ms_until(at) });
        let is_outage = reply.trouble == Some(Trouble::Outage);
        pause::begin(&self.cx, decide::wait_ms(&self.state), reply.resets_at.is_some(), is_outage)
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
        self.log(&format!("{message}, at {}", moment(until)));
        self.state.progress.waits_until = Some(until);
        self.save()?;
        pause::sleep_until(until)?;
        self.state.progress.waits_until = None;
        self.save()
    }
}
