//! What has been said about the doubts on a loop's work: by its reviewer, and by its agent.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::answers::Finding;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// From the reviewer's latest run.
    pub answers: Vec<Answer>,
    /// Whether they are about the work as it is.
    pub is_current: bool,
    /// How often they have gone back to the agent.
    pub rounds: u32,
    /// The gate's findings that have gone back to the agent, by name. Each does so once.
    pub raised: BTreeSet<String>,
    /// What the agent said to the latest of either.
    pub explanation: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ReviewAnswer")]
pub struct Answer {
    pub check: String,
    /// Null if the reviewer gave none.
    pub finding: Option<Finding>,
    pub words: String,
}

impl Review {
    pub fn unmet(&self) -> impl Iterator<Item = &Answer> {
        self.answers.iter().filter(|answer| answer.finding == Some(Finding::Unmet))
    }

    /// The worst that the reviewer says of the work as it is, unless that is no doubt.
    pub fn doubt(&self) -> Option<String> {
        let open =
            self.answers.iter().filter(|it| self.is_current && it.finding != Some(Finding::Met));
        let Answer { check, finding, words } = open.rev().max_by_key(|answer| answer.finding)?;
        let words = if words.is_empty() { check } else { words };
        Some(match finding {
            Some(Finding::Unmet) => format!("the reviewer misses something: {words}"),
            Some(_) => format!("the reviewer is unsure: {words}"),
            None => "the reviewer gave no answer".to_owned(),
        })
    }
}
