//! What we know of one pull request. It is stored before each step that the forge would remember, and
//! forgotten once the pull request is merged or closed.

use std::collections::BTreeSet;

use anyhow::bail;
use serde::{Deserialize, Serialize};

use super::route::Route;
use crate::error::{Code, Result};
use crate::git::RemoteBranch;
use crate::loops::state::review::Answer;
use crate::model::{BeadId, BranchName, Hold, Oid, Status};
use crate::store::{Record, Store, Stored, digest};
use crate::text;

/// How often a failed check or a change request goes back to an agent.
pub const MAX_ROUNDS: u32 = 3;

#[derive(Clone, Serialize, Deserialize)]
pub struct PullRequest {
    pub branch: BranchName,
    pub route: Route,
    /// Where we last saw the branch.
    pub head: Option<Oid>,
    /// The beads on it, in the order in which they came.
    pub beads: Vec<Entry>,
    /// Work that is on its way to the branch, or was refused there.
    pub offered: Vec<Entry>,
    /// `None` until the forge has confirmed it.
    pub opened: Option<Opened>,
    pub feedback: Feedback,
}

impl Stored for PullRequest {
    const RECORD: Record = Record::PullRequest;
}

/// One bead's work, as the text shows it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub bead: BeadId,
    pub tip: Oid,
    pub title: String,
    pub task: String,
    pub closes: Option<u32>,
    pub results: Vec<Outcome>,
    pub holds: Vec<Hold>,
    pub answers: Vec<Answer>,
    /// What the agent said of the doubts.
    pub explanation: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub name: String,
    pub status: Status,
    pub output: String,
}

/// What the forge has been told.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Opened {
    pub number: u64,
    pub url: String,
    /// Digests of the title and the text.
    pub title: String,
    pub body: String,
    /// The commit that has our status.
    pub judged: Option<Oid>,
    pub draft: Draft,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Draft {
    #[default]
    No,
    Yes,
    /// We have asked for a change, and not seen the answer.
    Unknown,
    /// A person has marked it ready, and it stays as people set it.
    Overruled,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Feedback {
    pub rounds: u32,
    /// The ids of the objections that have gone to an agent, or never will.
    pub known: BTreeSet<String>,
    /// What stood against `head` at the last look.
    pub open: Vec<String>,
    /// The end of the output, if another person's commit at `head` fails the gate.
    pub gate_failure: Option<String>,
}

impl PullRequest {
    pub fn new(branch: BranchName, route: Route) -> Self {
        Self {
            branch,
            route,
            head: None,
            beads: Vec::new(),
            offered: Vec::new(),
            opened: None,
            feedback: Feedback::default(),
        }
    }

    pub fn all(store: &Store) -> Result<Vec<Self>> {
        let lost = "the pull request is no longer followed";
        let mut all: Vec<Self> = Vec::new();
        for key in store.keys(Record::PullRequest) {
            all.extend(store.load_described(
                &key,
                format_args!("the record of a pull request"),
                lost,
            )?);
        }
        all.sort_by_key(|it| (it.opened.as_ref().map(|opened| opened.number), it.branch.clone()));
        Ok(all)
    }

    /// The one that the bead is on, or is on its way to.
    pub fn of_bead(store: &Store, bead: &BeadId) -> Result<Option<Self>> {
        Ok(Self::all(store)?.into_iter().find(|it| it.concerns(bead)))
    }

    /// The beads on any.
    pub fn proposed(store: &Store) -> Result<BTreeSet<BeadId>> {
        Ok(Self::all(store)?.iter().flat_map(Self::names).collect())
    }

    /// For `undo`, which cannot take work off a pull request.
    pub fn require_none_on(store: &Store, beads: &[BeadId]) -> Result<()> {
        for record in Self::all(store)? {
            if let Some(bead) = beads.iter().find(|bead| record.entry(bead).is_some()) {
                bail!(
                    Code::Usage
                        .because(format!("{bead} is on {}, where it could still be merged", record.link()))
                        .hint("close that, or take its commit off the branch; then run `git ralph run`")
                );
            }
        }
        Ok(())
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        store.save(&digest(&self.branch), self)
    }

    pub fn forget(&self, store: &Store) -> Result<()> {
        store.forget(Record::PullRequest, &digest(&self.branch))
    }

    pub fn names(&self) -> Vec<BeadId> {
        self.beads.iter().map(|entry| entry.bead.clone()).collect()
    }

    pub fn entry(&self, bead: &BeadId) -> Option<&Entry> {
        self.beads.iter().find(|entry| entry.bead == *bead)
    }

    pub fn concerns(&self, bead: &BeadId) -> bool {
        self.beads.iter().chain(&self.offered).any(|entry| entry.bead == *bead)
    }

    pub fn remote_branch(&self) -> RemoteBranch {
        RemoteBranch { remote: self.route.head.clone(), name: self.branch.to_string() }
    }

    pub fn has_holds(&self) -> bool {
        self.beads.iter().any(|entry| !entry.holds.is_empty())
    }

    /// Whether the forge shows all that it should, as far as we know.
    pub fn is_settled(&self) -> bool {
        let is_told = |opened: &Opened| {
            opened.judged == self.head
                && (matches!(opened.draft, Draft::No | Draft::Overruled)
                    || opened.draft == Draft::Yes && self.has_holds())
        };
        self.beads.is_empty() || self.opened.as_ref().is_some_and(is_told)
    }

    /// Its address, or its branch while it has none.
    pub fn link(&self) -> String {
        self.opened.as_ref().map_or_else(|| self.branch.to_string(), |opened| opened.url.clone())
    }

    /// Completes "it waits for".
    pub fn waits_for(&self) -> String {
        let Some(opened) = self.opened.as_ref().filter(|opened| opened.judged == self.head) else {
            return "`git ralph run`, since the forge has not heard of its latest commit"
                .to_owned();
        };
        if !self.feedback.open.is_empty() {
            let who = if self.feedback.rounds < MAX_ROUNDS {
                "a fix"
            } else {
                "a person's fix, after three by agents"
            };
            return format!("{who}: {}", text::some_of(&self.feedback.open));
        }
        match opened.draft {
            Draft::Yes if self.has_holds() => "a review of what is held, and is a draft until then",
            Draft::Yes => "the rest of its beads",
            _ => "a review and a merge",
        }
        .to_owned()
    }
}
