//! The current facts about each bead, kept apart from the history so that reading them is quick.

use serde::{Deserialize, Serialize};

use super::{Store, digest};
use crate::error::Result;
use crate::git::Oid;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BeadRecord {
    pub bead: String,
    /// Set once a spec is seen and cleared only by `spec remove`, so a lost note is noticed.
    pub had_spec: bool,
    pub landing: Option<Landing>,
    pub approvals: Vec<Approval>,
    /// Required criteria that have failed since the last landing.
    pub failed: Vec<FailedCriterion>,
    pub last_verdict: Option<LastVerdict>,
}

/// A pass on the way into a protected branch. Whether the branch still holds it is git's to say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub tip: Oid,
    pub spec: Option<String>,
    pub target: String,
    /// The target before and after this bead.
    pub base: Oid,
    pub commit: Oid,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    /// The fingerprint of what was signed off.
    pub criterion: String,
    pub tip: Oid,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedCriterion {
    pub name: String,
    pub fingerprint: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LastVerdict {
    pub passed: bool,
    pub tip: Oid,
    pub base: Option<Oid>,
    /// A digest of the spec that it was judged by.
    pub spec: String,
}

fn file_of(bead: &str) -> String {
    format!("beads/{}.json", digest(bead))
}

impl Store {
    pub fn bead(&self, bead: &str) -> Result<BeadRecord> {
        Ok(self
            .load(&file_of(bead))?
            .unwrap_or_else(|| BeadRecord { bead: bead.to_owned(), ..BeadRecord::default() }))
    }

    pub fn update_bead(&self, bead: &str, change: impl FnOnce(&mut BeadRecord)) -> Result<()> {
        let _lock = self.lock("beads")?;
        let before = self.bead(bead)?;
        let mut after = before.clone();
        change(&mut after);
        if after == before { Ok(()) } else { self.save(&file_of(bead), &after) }
    }
}
