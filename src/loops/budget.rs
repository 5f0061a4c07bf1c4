//! What a budget allows, given what has been spent and which agents are at work. Pure.

use serde::{Deserialize, Serialize};

use super::state::ending::Limit;
use crate::agent::Reply;
use crate::model::BeadId;
use crate::text::dollars;

/// Sums of cents fall just short of the round number in binary.
const ROUNDING: f64 = 1e-9;
const SMALLEST_CAP: f64 = 0.01;

/// The runs so far, in dollars or in tokens.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Meter {
    pub spent: f64,
    /// Zero until a run has cost anything.
    dearest: f64,
    /// The runs that reported nothing before any price was known. They get the first that is.
    unpriced: u32,
}

impl Meter {
    /// A run that reports nothing counts as the dearest so far.
    pub fn charge(&mut self, reported: Option<f64>) {
        let cost = reported.unwrap_or(self.dearest);
        self.dearest = self.dearest.max(cost);
        if self.dearest > 0.0 {
            self.spent += cost + f64::from(std::mem::take(&mut self.unpriced)) * self.dearest;
        } else if reported.is_none() {
            self.unpriced += 1;
        }
    }

    pub fn knows_no_price(self) -> bool {
        self.dearest <= 0.0
    }

    fn covers_a_run(self, left: f64) -> bool {
        left > ROUNDING && left + ROUNDING >= self.dearest
    }
}

pub fn has_reached(spent: f64, limit: f64) -> bool {
    spent + ROUNDING >= limit
}

/// What one run cost. `None` is unknown, which is not the same as nothing.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub usd: Option<f64>,
    pub tokens: Option<f64>,
}

impl Cost {
    pub fn of(reply: &Reply) -> Self {
        // A run that could not reach its model was not billed.
        let otherwise = reply.trouble.map(|_| 0.0);
        let tokens = reply.tokens.map(|tokens| amount(tokens.input.saturating_add(tokens.output)));
        Self { usd: reply.cost_usd.or(otherwise), tokens: tokens.or(otherwise) }
    }
}

#[expect(clippy::cast_precision_loss, reason = "no count of tokens or of jobs is that large")]
fn amount(count: u64) -> f64 {
    count as f64
}

#[derive(Clone, Copy)]
pub struct Budget {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
    /// How many agents may be at work at once.
    pub jobs: usize,
}

/// An agent that is at work.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct UnderWay {
    pub bead: BeadId,
    pub process: u32,
    /// The most that it may spend, if its program keeps to a cap.
    pub cap_usd: Option<f64>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spending {
    pub usd: Meter,
    pub tokens: Meter,
    pub under_way: Vec<UnderWay>,
    /// The loops that have had an agent and go on. Each will need another, if only its reviewer.
    pub begun: Vec<UnderWay>,
}

#[derive(Debug, PartialEq)]
pub enum Leave {
    Go {
        cap_usd: Option<f64>,
    },
    /// Until an agent that is at work has reported.
    Wait,
    Stop(Limit, String),
}

impl Budget {
    pub fn is_set(self) -> bool {
        self.usd.is_some() || self.tokens.is_some()
    }
}

impl Spending {
    pub fn charge(&mut self, cost: Cost) {
        self.usd.charge(cost.usd);
        self.tokens.charge(cost.tokens);
    }

    /// The option whose limit cannot be kept after a run that cost this, with no price to go by.
    pub fn cannot_keep(&self, budget: Budget, cost: Cost) -> Option<&'static str> {
        if budget.usd.is_some() && cost.usd.is_none() && self.usd.knows_no_price() {
            return Some("--budget");
        }
        let is_blind = cost.tokens.is_none() && self.tokens.knows_no_price();
        (budget.tokens.is_some() && is_blind).then_some("--budget-tokens")
    }

    /// Why no agent may start any more, whatever those at work come to.
    pub fn used_up(&self, budget: Budget) -> Option<(Limit, String)> {
        let words = |meter: Meter, limit: f64, option: &str, show: fn(f64) -> String| {
            let left = limit - meter.spent;
            let mut words = format!(
                "the run has spent {} of its {option} of {}",
                show(meter.spent),
                show(limit)
            );
            if left > ROUNDING {
                words += &format!(", and one agent has cost {}", show(meter.dearest));
            }
            (!meter.covers_a_run(left)).then_some(words)
        };
        if let Some(why) = budget.usd.and_then(|limit| words(self.usd, limit, "--budget", dollars))
        {
            return Some((Limit::Budget, why));
        }
        let count = |tokens: f64| format!("{tokens:.0}");
        let why = words(self.tokens, amount(budget.tokens?), "--budget-tokens", count)?;
        Some((Limit::Tokens, why))
    }

    /// Whether a loop that has not begun must leave what is left to those that have. Else a budget
    /// could go on many beads, and land none.
    fn is_spoken_for(&self, budget: Budget) -> bool {
        let runs = amount((self.under_way.len() + self.begun.len()) as u64);
        let is_short = |meter: Meter, limit: f64| {
            !meter.covers_a_run(limit - meter.spent - runs * meter.dearest)
        };
        !self.begun.is_empty()
            && (budget.usd.is_some_and(|limit| is_short(self.usd, limit))
                || budget.tokens.is_some_and(|limit| is_short(self.tokens, amount(limit))))
    }

    pub fn has_begun(&self, bead: &BeadId) -> bool {
        self.begun.iter().any(|other| other.bead == *bead)
    }

    /// The one place that decides whether a budget allows another agent.
    pub fn ask(&self, bead: &BeadId, budget: Budget, takes_cap: bool) -> Leave {
        if let Some((limit, why)) = self.used_up(budget) {
            return Leave::Stop(limit, why);
        }
        if !self.has_begun(bead) && self.is_spoken_for(budget) {
            return Leave::Wait;
        }
        let at_work = self.under_way.len();
        if let Some(limit) = budget.tokens {
            let free =
                amount(limit) - self.tokens.spent - amount(at_work as u64) * self.tokens.dearest;
            if at_work > 0 && (self.tokens.knows_no_price() || !self.tokens.covers_a_run(free)) {
                return Leave::Wait;
            }
        }
        let Some(limit) = budget.usd else { return Leave::Go { cap_usd: None } };
        // A program notices its cap only after a turn, so even a capped run may be as dear as any.
        let set_aside = |agent: &UnderWay| agent.cap_usd.unwrap_or(0.0).max(self.usd.dearest);
        let free = limit - self.usd.spent - self.under_way.iter().map(set_aside).sum::<f64>();
        let are_all_capped =
            takes_cap && self.under_way.iter().all(|agent| agent.cap_usd.is_some());
        let is_blind = self.usd.knows_no_price() && !are_all_capped;
        if at_work > 0 && (is_blind || free < SMALLEST_CAP || !self.usd.covers_a_run(free)) {
            return Leave::Wait;
        }
        let share = free / amount(budget.jobs.saturating_sub(at_work).max(1) as u64);
        Leave::Go { cap_usd: takes_cap.then_some(share.max(self.usd.dearest)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEN: Budget = Budget { usd: Some(10.0), tokens: None, jobs: 4 };

    fn spending(costs: &[Option<f64>], caps: &[Option<f64>]) -> Spending {
        let mut spending = Spending::default();
        costs.iter().for_each(|usd| spending.charge(Cost { usd: *usd, tokens: None }));
        let at_work = |cap: &Option<f64>| UnderWay { bead: "a".into(), process: 1, cap_usd: *cap };
        spending.under_way = caps.iter().map(at_work).collect();
        spending
    }

    #[test]
    fn each_agent_is_taken_to_cost_as_much_as_the_dearest() {
        let ask = |costs: &[Option<f64>], at_work| {
            spending(costs, &vec![None; at_work]).ask(&"b".into(), TEN, false)
        };
        let go = Leave::Go { cap_usd: None };
        assert_eq!(ask(&[], 0), go);
        assert_eq!(ask(&[], 1), Leave::Wait);
        assert_eq!(ask(&[Some(0.0)], 1), Leave::Wait);
        assert_eq!(ask(&[Some(3.0), Some(1.0)], 1), go);
        assert_eq!(ask(&[Some(3.0), Some(1.0)], 2), Leave::Wait);
        assert!(matches!(ask(&[Some(3.0), None, Some(2.0)], 0), Leave::Stop(..)));
        assert!(matches!(ask(&[None, None, Some(3.0)], 0), Leave::Stop(..)));
    }

    #[test]
    fn a_program_that_takes_a_cap_gets_an_equal_share_from_the_start() {
        let cap = |usd| Leave::Go { cap_usd: Some(usd) };
        assert_eq!(spending(&[], &[]).ask(&"b".into(), TEN, true), cap(2.5));
        assert_eq!(spending(&[], &[Some(2.5); 3]).ask(&"b".into(), TEN, true), cap(2.5));
        assert_eq!(spending(&[], &[Some(2.5); 4]).ask(&"b".into(), TEN, true), Leave::Wait);
        assert_eq!(spending(&[], &[None]).ask(&"b".into(), TEN, true), Leave::Wait);
        assert_eq!(spending(&[Some(4.0)], &[]).ask(&"b".into(), TEN, true), cap(4.0));
    }
}
