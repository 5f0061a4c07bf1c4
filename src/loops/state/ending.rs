//! How a loop ended. Each ending holds its cause, so that every view can show it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Failure;
use crate::gate::land::outcome::BeadOutcome;
use crate::model::{Oid, Reason};

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Ending {
    Complete {
        reason: String,
        delivery: Delivery,
    },
    /// The agent needs a person.
    Asked {
        question: String,
    },
    /// Its commands pass, and something is left that only a person can settle.
    Held {
        reason: String,
    },
    /// For its prerequisites: to land with them once it `is_done`, or else for their conflict to end.
    Waiting {
        reason: String,
        is_done: bool,
    },
    /// Its own criteria pass, and the rest fail just as they do on the target.
    TargetRed {
        reason: String,
    },
    Limit {
        limit: Limit,
        reason: String,
    },
    /// `said` is the end of what the agent wrote.
    AgentFailed {
        reason: String,
        said: String,
    },
    Cancelled {
        reason: String,
    },
    /// An error or a signal cut a step short. A resumed loop takes that step again.
    Error {
        failure: Failure,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Iterations,
    Time,
    /// The loop's own `--max-cost`.
    Cost,
    /// The `--budget` of its run.
    Budget,
    /// Its `--budget-tokens`.
    Tokens,
    /// A limit on spending cannot be kept, since no cost is known.
    Unpriced,
    Paused,
    Stalled,
    RateLimited,
}

impl Limit {
    /// The option that raises it, if it is a budget of the run.
    pub fn budget_option(self) -> Option<&'static str> {
        match self {
            Self::Budget => Some("--budget USD"),
            Self::Tokens => Some("--budget-tokens N"),
            _ => None,
        }
    }
}

/// What became of a loop's finished work.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Delivery {
    /// It was not asked to land it.
    OnBranch,
    /// `spec_changed` names the required criteria that failed, and were then changed or removed.
    Landed {
        commit: Oid,
        spec_changed: Vec<String>,
    },
    /// It is on a pull request, which lists what `is_held`.
    Proposed {
        commit: Oid,
        pull_request: String,
        is_held: bool,
    },
    Refused {
        reason: Reason,
        error: Option<Failure>,
    },
}

impl Delivery {
    pub fn of(outcome: BeadOutcome) -> Self {
        let BeadOutcome { commit, reason, spec_changed, error, pull_request, is_held, .. } =
            outcome;
        match (commit, pull_request) {
            (Some(commit), Some(pull_request)) => Self::Proposed { commit, pull_request, is_held },
            (Some(commit), None) => Self::Landed { commit, spec_changed },
            (None, _) => Self::Refused { reason: reason.unwrap_or(Reason::Error), error },
        }
    }
}

/// A loop's state in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    /// A kill, a signal or an error ended its process.
    Interrupted,
    Complete,
    Blocked,
    /// Its commands pass, and something is left that only a person can settle.
    Held,
    /// It cannot land, or cannot start, before a prerequisite has landed.
    Waiting,
    Cancelled,
    MaxIterationsReached,
    MaxTimeReached,
    MaxCostReached,
    /// A `safety` value asks for a review.
    Paused,
    /// Three iterations in a row changed nothing, or five failed in the same way.
    Stalled,
    RateLimited,
    AgentFailed,
    /// Its own criteria pass, and the rest fail just as they do on the target.
    TargetRed,
}

crate::text::display_as_serialised!(Status);

impl Ending {
    pub fn cancelled() -> Self {
        Self::Cancelled { reason: "cancelled on request".into() }
    }

    /// For a limit on spending that the agent has given nothing to go by.
    pub fn unpriced(option: &str) -> Self {
        let reason =
            format!("a run of the agent did not report what it spent, so {option} cannot be kept");
        Self::Limit { limit: Limit::Unpriced, reason }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Complete { .. } => Status::Complete,
            Self::Asked { .. } => Status::Blocked,
            Self::Held { .. } => Status::Held,
            Self::Waiting { .. } => Status::Waiting,
            Self::TargetRed { .. } => Status::TargetRed,
            Self::AgentFailed { .. } => Status::AgentFailed,
            Self::Cancelled { .. } => Status::Cancelled,
            Self::Error { .. } => Status::Interrupted,
            Self::Limit { limit, .. } => match limit {
                Limit::Iterations => Status::MaxIterationsReached,
                Limit::Time => Status::MaxTimeReached,
                Limit::Cost | Limit::Budget | Limit::Tokens | Limit::Unpriced => {
                    Status::MaxCostReached
                }
                Limit::Paused => Status::Paused,
                Limit::Stalled => Status::Stalled,
                Limit::RateLimited => Status::RateLimited,
            },
        }
    }

    pub fn reason(&self) -> &str {
        match self {
            Self::Complete { reason, .. }
            | Self::Asked { question: reason }
            | Self::Held { reason }
            | Self::Waiting { reason, .. }
            | Self::TargetRed { reason }
            | Self::Limit { reason, .. }
            | Self::AgentFailed { reason, .. }
            | Self::Cancelled { reason } => reason,
            Self::Error { failure } => &failure.message,
        }
    }
}
