//! Where a loop stands: its `settings`, its `progress` and its `ending`. It is saved after every step,
//! and does not grow with the iterations.

pub mod decide;
pub mod ending;
pub mod folder;
pub mod guidance;
pub mod inputs;
pub mod log;
pub mod progress;
pub mod record;
pub mod review;
pub mod row;
pub mod settings;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::integrations::Outside;
use crate::agent::Trouble;
use crate::error::{Code, Failure};
use crate::model::{BeadId, Reason};
use crate::store::{Record, Stored};
use ending::{Delivery, Ending, Limit, Status};
use progress::Progress;
use record::Findings;
use settings::Settings;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct State {
    pub bead: BeadId,
    pub settings: Settings,
    pub progress: Progress,
    /// `None` while it runs, and after a kill.
    pub ending: Option<Ending>,
    pub outside: Outside,
}

impl Stored for State {
    const RECORD: Record = Record::LoopState;
}

impl State {
    /// `is_live` says whether a process is driving it now.
    pub fn status(&self, is_live: bool) -> Status {
        match &self.ending {
            Some(ending) => ending.status(),
            None if is_live => Status::Running,
            None => Status::Interrupted,
        }
    }

    /// Why it stopped; empty while it runs, and after a kill.
    pub fn reason(&self) -> &str {
        self.ending.as_ref().map_or("", Ending::reason)
    }

    /// Whether it has reached no decision: it runs, or a kill or an error cut it short.
    pub fn is_undecided(&self) -> bool {
        matches!(self.ending, None | Some(Ending::Error { .. }))
    }

    pub fn is_complete(&self) -> bool {
        matches!(self.ending, Some(Ending::Complete { .. }))
    }

    /// What became of its finished work.
    pub fn delivery(&self) -> Option<&Delivery> {
        match &self.ending {
            Some(Ending::Complete { delivery, .. }) => Some(delivery),
            _ => None,
        }
    }

    /// Whether it saw its bead land. Whether the target still holds that is for `gate::landed` to say.
    pub fn saw_landing(&self) -> bool {
        matches!(self.delivery(), Some(Delivery::Landed { .. }))
    }

    pub fn is_proposed(&self) -> bool {
        matches!(self.delivery(), Some(Delivery::Proposed { .. }))
    }

    /// Whether it has done all that it was asked to.
    pub fn is_over(&self) -> bool {
        self.saw_landing() || self.is_proposed() || self.is_complete() && !self.settings.merge
    }

    /// Whether its work is done, and waits only for a person's word on it or on a bead below it.
    pub fn is_parked(&self) -> bool {
        matches!(self.ending, Some(Ending::Held { .. } | Ending::Waiting { is_done: true, .. }))
    }

    /// Whether the budget of a run has stopped it.
    pub fn met_budget(&self) -> bool {
        matches!(self.ending, Some(Ending::Limit { limit: Limit::Budget | Limit::Tokens, .. }))
    }

    /// Whether a fix of the target is all that it needs.
    pub fn met_red_target(&self) -> bool {
        matches!(self.ending, Some(Ending::TargetRed { .. }))
            || matches!(self.delivery(), Some(Delivery::Refused { reason: Reason::TargetRed, .. }))
    }

    /// Whether `git ralph run` takes it up again, though nobody has done anything about it.
    pub fn goes_on_by_itself(&self) -> bool {
        match &self.ending {
            Some(Ending::Limit { limit, .. }) => {
                matches!(
                    limit,
                    Limit::Budget | Limit::Tokens | Limit::Unpriced | Limit::RateLimited
                )
            }
            // The whole run had stopped, for want of a login or a payment.
            Some(Ending::AgentFailed { .. }) => {
                self.progress.trouble == Some(Trouble::Account)
                    || self.progress.agent_error.is_none()
            }
            Some(Ending::Asked { .. } | Ending::Cancelled { .. }) => false,
            _ => true,
        }
    }

    /// The error that it ended with, be it ours, the gate's or the agent's.
    pub fn failure(&self) -> Option<Failure> {
        match self.ending.as_ref()? {
            Ending::Error { failure } => Some(failure.clone()),
            Ending::Complete { delivery: Delivery::Refused { error, .. }, .. } => error.clone(),
            Ending::AgentFailed { reason, said } => {
                Some(Code::AgentFailed.because(format!("{}: {reason}", self.bead)).detail(said))
            }
            _ => None,
        }
    }

    /// Whether it completed on the agent's word alone.
    pub fn is_unverified(&self) -> bool {
        self.is_complete() && !self.progress.findings.as_ref().is_some_and(Findings::verifies)
    }
}

pub fn now() -> String {
    format!("{:.3}", Timestamp::now())
}
