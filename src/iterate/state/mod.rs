//! Where a loop stands. It is saved after every step, and does not grow with the iterations.

pub mod decide;
pub mod folder;
pub mod guidance;
pub mod inputs;
pub mod log;
pub mod record;

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::{Reply, Tokens};
use crate::error::{Code, Failure};
use crate::gate::land::combine::Strategy;
use crate::gate::land::outcome::Reason;
use crate::model::{BeadId, BranchName, Oid};
use record::Findings;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Running,
    /// It was running when its process ended. Never stored: the lock tells.
    Interrupted,
    Complete,
    Blocked,
    Cancelled,
    MaxIterationsReached,
    MaxTimeReached,
    MaxCostReached,
    /// A `safety` value asks for a review.
    Paused,
    /// Three iterations in a row changed nothing.
    Stalled,
    RateLimited,
    AgentFailed,
    /// Its own criteria pass, and the rest fail just as they do on the target.
    TargetRed,
}

impl Status {
    pub fn seen(self, live: bool) -> Self {
        if self == Self::Running && !live { Self::Interrupted } else { self }
    }

    pub fn is_limit(self) -> bool {
        matches!(
            self,
            Self::MaxIterationsReached
                | Self::MaxTimeReached
                | Self::MaxCostReached
                | Self::Paused
                | Self::Stalled
                | Self::RateLimited
        )
    }
}

crate::text::display_as_serialised!(Status);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Limits {
    pub max_iterations: u32,
    pub max_time_ms: Option<u64>,
    pub max_cost_usd: Option<f64>,
    pub agent_timeout_ms: u64,
    /// The first wait after a rate limit; each further one doubles.
    pub rate_limit_wait_ms: u64,
    pub safety: Safety,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Safety {
    pub max_files: Option<u32>,
    pub max_lines: Option<u32>,
    pub review_after: Option<u32>,
}

/// An iteration that has begun and is not yet recorded.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenIteration {
    pub started_at: String,
    /// The loop's clock when it began.
    pub began_ms: u64,
    /// The branch when it began.
    pub from: Oid,
    /// Set once the agent has ended, so that a resumed loop does not pay for it twice.
    pub reply: Option<Reply>,
    /// Spent on the agent and on waiting out rate limits.
    pub agent_ms: u64,
    pub cost_usd: Option<f64>,
    pub tokens: Option<Tokens>,
}

/// How many times in a row each thing has happened. Resuming a stopped loop resets them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Streaks {
    pub unchanged: u32,
    pub failures: u32,
    pub rate_limits: u32,
    pub unreviewed: u32,
}

/// What the last iteration said and did, as far as the next step depends on it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Last {
    pub summary: String,
    pub promised: bool,
    /// The reply held the promise tag, but only copied from the prompt.
    pub echoed: bool,
    pub blocker: Option<String>,
    pub timed_out: bool,
    /// The commands and other tools that the agent was not allowed to use.
    #[serde(default)]
    pub denied: Vec<String>,
    pub files: usize,
    pub lines: u64,
}

/// The end of a rate limit.
#[derive(Clone, Copy)]
pub struct Reset {
    pub at: Timestamp,
    /// How far off that was when we learnt of it.
    pub in_ms: u64,
}

/// What a person has said since the loop started, and how much of it the agent has seen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct News {
    /// How many pieces of guidance there are, and how many were in the last answered prompt.
    pub told: usize,
    pub heard: usize,
    /// The task was edited after that prompt.
    pub task_edited: bool,
}

impl News {
    pub fn is_unheard(&self) -> bool {
        self.task_edited || self.told > self.heard
    }
}

/// A file that a merge of the target left conflicted.
#[derive(Clone, Serialize, Deserialize)]
pub struct Conflict {
    pub path: String,
    /// The digest of its content after the merge. For a file without conflict markers, a
    /// change of content shows that it was resolved.
    pub digest: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Landed {
    /// Where the target went; null if the bead did not land.
    pub commit: Option<Oid>,
    #[schemars(with = "Option<Reason>")]
    pub reason: Option<String>,
    /// The required criteria that failed and were then changed or removed.
    pub spec_changed: Vec<String>,
}

/// How `--merge` lands the bead.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LandingOptions {
    pub strategy: Option<Strategy>,
    pub cleanup: bool,
    pub push: bool,
}

/// Whether the worktree still needs the newest target, and `setup`.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preparation {
    #[default]
    Done,
    Due,
    /// `setup` was started in a clean worktree, and has not ended.
    InSetup,
}

/// Where a bead left the target.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fork {
    pub commit: Oid,
    /// Every later landing is recorded past this many bytes of the history.
    pub history: u64,
}

/// What has reached Archon.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Mirrored {
    pub document_id: Option<String>,
    pub task_id: Option<String>,
    /// Somebody else marked the task done.
    pub task_done: bool,
    /// Our first update has not reached the task, so a `done` there is from earlier work.
    pub reopens_task: bool,
    /// The last iteration that the harness notes hold.
    pub noted: u32,
    pub behind: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct State {
    pub bead: BeadId,
    pub title: String,
    pub branch: BranchName,
    pub target: BranchName,
    pub worktree: PathBuf,
    pub agent: String,
    #[serde(default)]
    pub allow_shell: bool,
    pub merge: bool,
    /// The beads that were started with it. Once one has landed, this one must not break it.
    pub companions: Vec<BeadId>,
    /// It was taken by `--all`, and must not break the beads that have landed since its `fork`.
    #[serde(default)]
    pub in_backlog: bool,
    pub fork: Option<Fork>,
    /// Criteria of those beads that fail on the target too, by name.
    #[serde(default)]
    pub outdated: Vec<(BeadId, String)>,
    #[serde(default)]
    pub preparation: Preparation,
    #[serde(default)]
    pub landing_options: LandingOptions,
    pub limits: Limits,
    /// Whether it needs a sign that the agent is done, such as the promise, as well as passing.
    pub needs_signal: bool,
    pub status: Status,
    /// It waits for one of the `--jobs` to be free.
    pub queued: bool,
    /// Why it has that status.
    pub reason: String,
    /// The end of what a failing agent wrote.
    pub agent_error: Option<String>,
    pub started_at: String,
    pub last_updated: String,
    /// How many iterations are recorded.
    pub iteration: u32,
    /// Time spent running, over all resumptions.
    pub elapsed_ms: u64,
    /// `None` until a reply reports a cost.
    pub cost_usd: Option<f64>,
    pub tokens: Option<Tokens>,
    /// When the rate limit that it has just met ends, if the agent said so.
    #[serde(skip)]
    pub reset: Option<Reset>,
    /// While it waits out a rate limit: when it will try again.
    pub waits_until: Option<Timestamp>,
    #[serde(default)]
    pub news: News,
    /// The branch when the loop started, and when we last looked.
    pub first_commit: Option<Oid>,
    pub tip: Option<Oid>,
    #[serde(rename = "turn")]
    pub open: Option<OpenIteration>,
    pub streaks: Streaks,
    pub last: Last,
    /// `None` until a commit is judged.
    pub findings: Option<Findings>,
    pub conflicts: Vec<Conflict>,
    /// The git repositories inside the worktree that the last commit had to leave out.
    #[serde(skip)]
    pub nested: Vec<String>,
    /// The stored spec is no longer the one that the loop started with.
    pub spec_changed: bool,
    /// It completed, but none of its required criteria fails without its work.
    #[serde(default)]
    pub unproven: bool,
    /// Over the whole loop; worked out when it stops.
    pub files_changed: Vec<String>,
    pub file_count: usize,
    /// The last few summaries, oldest first.
    pub attempts: Vec<String>,
    pub landing: Option<Landed>,
    pub mirrored: Mirrored,
    /// What ended this run of the loop, if it was an error.
    #[serde(skip)]
    pub error: Option<Failure>,
}

impl State {
    pub fn is_green(&self) -> bool {
        self.findings.as_ref().is_some_and(Findings::passed)
    }

    pub fn has_landed(&self) -> bool {
        self.landing.as_ref().is_some_and(|landing| landing.commit.is_some())
    }

    /// Whether a fix of the target is all that it needs.
    pub fn met_red_target(&self) -> bool {
        let refusal = self.landing.as_ref().and_then(|landing| landing.reason.as_deref());
        self.status == Status::TargetRed || refusal == Some("target_red")
    }

    /// The number of the iteration under way, else of the last one.
    pub fn latest_iteration(&self) -> u32 {
        self.iteration + u32::from(self.open.is_some())
    }

    /// Whether nothing is left to do but bring the mirror up to date.
    pub fn is_over(&self) -> bool {
        self.status == Status::Complete && (self.has_landed() || !self.merge)
    }

    /// The error that it ended with, be it ours or the agent's.
    pub fn failure(&self) -> Option<Failure> {
        let of_agent = || {
            let said = self.agent_error.clone().unwrap_or_default();
            Code::AgentFailed.because(format!("{}: {}", self.bead, self.reason)).detail(said)
        };
        self.error.clone().or_else(|| (self.status == Status::AgentFailed).then(of_agent))
    }

    /// The status that its Archon task should have.
    pub fn task_status(&self) -> &'static str {
        match self.status {
            _ if self.mirrored.task_done => "done",
            Status::Running | Status::Interrupted => "doing",
            Status::Complete if self.landing.as_ref().is_none_or(|l| l.commit.is_some()) => "done",
            Status::Blocked | Status::Cancelled | Status::AgentFailed => "todo",
            _ => "review",
        }
    }

    /// Whether it completed on the agent's word alone.
    pub fn is_unverified(&self) -> bool {
        self.status == Status::Complete && !self.findings.as_ref().is_some_and(Findings::verifies)
    }
}

pub fn now() -> String {
    format!("{:.3}", Timestamp::now())
}
