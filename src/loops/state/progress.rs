//! What a loop has done so far.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::Findings;
use super::review::Review;
use crate::agent::{Reply, Tokens, Trouble};
use crate::error::Failure;
use crate::gate::landed::lasting::Companions;
use crate::loops::budget::Meter;
use crate::model::Oid;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    /// It waits for one of the `--jobs` to be free.
    pub queued: bool,
    #[serde(default)]
    pub preparation: Preparation,
    pub companions: Companions,

    pub started_at: String,
    pub last_updated: String,
    /// How many iterations are recorded.
    pub iteration: u32,
    /// Time spent running, over all resumptions.
    pub elapsed_ms: u64,
    /// `None` until a reply reports a cost.
    pub cost_usd: Option<f64>,
    pub tokens: Option<Tokens>,
    /// The cost as `--max-cost` counts it, with the runs that reported none.
    #[serde(default)]
    pub charged: Meter,

    /// The branch when the loop started.
    pub first_commit: Option<Oid>,
    /// The branch when we last looked.
    pub tip: Option<Oid>,
    /// Where its own work begins, while that stands on beads which have not landed.
    #[serde(default)]
    pub own_base: Option<Oid>,
    pub conflicts: Vec<Conflict>,
    /// Set while one of the user's hooks keeps the work in the worktree from being committed.
    #[serde(default)]
    pub refused: Option<Refused>,
    /// A repository inside the worktree was left out, and the agent has not been told. It may hold
    /// all of the work, as when a tool has made a new project.
    #[serde(default)]
    pub has_new_repository: bool,
    /// The agent's latest `Commit:` line.
    #[serde(default)]
    pub subject: Option<String>,

    pub open: Option<OpenIteration>,
    pub last: Last,
    /// The last few summaries, oldest first.
    pub attempts: Vec<String>,
    /// `None` until a commit is judged.
    pub findings: Option<Findings>,
    #[serde(default)]
    pub review: Review,
    pub streaks: Streaks,
    #[serde(default)]
    pub news: News,
    /// The end of what the agent wrote, if its last run failed.
    pub agent_error: Option<String>,
    /// The paths that confinement kept its last run from writing.
    #[serde(default)]
    pub unwritable: Vec<PathBuf>,
    /// What kept its last run from the model.
    #[serde(default)]
    pub trouble: Option<Trouble>,
    /// When the rate limit that it has just met ends, if the agent said so.
    #[serde(skip)]
    pub reset: Option<Reset>,
    /// While it waits out a rate limit: when it will try again.
    pub waits_until: Option<Timestamp>,

    /// The stored spec is no longer the one that the loop is judged by.
    pub spec_changed: bool,
    /// None of its required criteria fails without its work.
    #[serde(default)]
    pub unproven: bool,
    /// The first files that the whole loop changed, and how many it did. Worked out when it stops.
    pub files_changed: Vec<String>,
    pub file_count: usize,
}

impl Progress {
    pub fn is_green(&self) -> bool {
        self.findings.as_ref().is_some_and(Findings::passed)
    }

    /// Notes the agent's reply to the doubts in its prompt. Returns whether there were any.
    pub fn take_answer(&mut self, reply: &Reply, has_changed: bool) -> bool {
        let review = &mut self.review;
        let raised = self.findings.iter().filter(|it| it.is_held()).flat_map(|it| &it.for_agent);
        let was_unmet = review.is_current && review.unmet().next().is_some();
        let had_doubts = was_unmet || raised.clone().next().is_some();
        review.raised.extend(raised.cloned());
        review.rounds += u32::from(was_unmet);
        // A second look at the same work would only be a second throw of the dice.
        review.is_current = !has_changed && review.doubt().is_some();
        if had_doubts {
            review.explanation = Some(reply.words.clone()).filter(|words| !words.is_empty());
        }
        had_doubts
    }

    pub fn spent_usd(&self) -> f64 {
        self.charged.spent.max(self.cost_usd.unwrap_or(0.0))
    }

    /// Completes "the agent is", while it has to wait.
    pub fn why_waiting(&self) -> &'static str {
        self.trouble.unwrap_or(Trouble::RateLimit).in_words()
    }

    /// The number of the iteration under way, else of the last one.
    pub fn latest_iteration(&self) -> u32 {
        self.iteration + u32::from(self.open.is_some())
    }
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
    /// One of the user's hooks has refused the landing, and the agent was told.
    #[serde(default)]
    pub landing_hook_refused: bool,
    pub unchanged: u32,
    pub failures: u32,
    pub rate_limits: u32,
    pub unreviewed: u32,
    /// Runs that reported no cost.
    #[serde(default)]
    pub unpriced: u32,
    #[serde(default)]
    pub rut: Rut,
}

/// Iterations that fail in the same way, and change no file that the first of them did not.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rut {
    pub length: u32,
    failures: String,
    files: BTreeSet<String>,
}

impl Rut {
    /// The rut after one more iteration. `failures` is `None` if it passed.
    pub fn after(&self, failures: Option<String>, files: BTreeSet<String>) -> Self {
        match failures {
            None => Self::default(),
            Some(failures) if failures == self.failures && files.is_subset(&self.files) => {
                Self { length: self.length + 1, ..self.clone() }
            }
            Some(failures) => Self { length: 1, failures, files },
        }
    }
}

/// A hook's refusal of the work.
#[derive(Clone, Serialize, Deserialize)]
pub struct Refused {
    pub failure: Failure,
    /// The tree that it was shown.
    pub tree: Oid,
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
    /// The agent crashed or was stopped, so the loop cannot complete on this iteration.
    #[serde(default)]
    pub is_cut_short: bool,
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
