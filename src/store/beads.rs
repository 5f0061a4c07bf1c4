//! The current facts about each bead, kept apart from the history so that reading them is quick.

use serde::{Deserialize, Serialize};

use super::{Store, digest};
use crate::error::Result;
use crate::model::{BeadId, BranchName, Oid};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BeadRecord {
    pub bead: String,
    /// Set once a spec is seen and cleared only by `spec remove`, so a lost note is noticed.
    pub had_spec: bool,
    /// Set once a branch is seen, so that a bead whose branch is deleted is not planned again.
    pub had_branch: bool,
    pub landing: Option<Landing>,
    pub approvals: Vec<Approval>,
    /// Required criteria that have failed since the last landing.
    pub failed: Vec<FailedCriterion>,
    pub last_verdict: Option<LastVerdict>,
    /// Why it was last kept off a branch, until it passes.
    pub last_refusal: Option<String>,
}

/// A pass on the way into a protected branch. Whether the branch still holds it is git's to say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub tip: Oid,
    pub spec: Option<String>,
    pub target: BranchName,
    /// The target before and after this bead.
    pub base: Oid,
    pub commit: Oid,
    /// The tree failed once before it passed.
    #[serde(default)]
    pub flaky: bool,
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
    /// The bead below it whose criteria failed, if its own passed.
    #[serde(default)]
    pub blocked_by: Option<BeadId>,
}

const FOLDER: &str = "beads";

fn file_of(bead: &BeadId) -> String {
    format!("{FOLDER}/{}.json", digest(bead))
}

impl Store {
    /// Fails if the record is damaged. Whoever looks at many beads must not fail with it.
    pub fn bead(&self, bead: &BeadId) -> Result<BeadRecord> {
        Ok(self
            .load_bead(&file_of(bead), bead)?
            .unwrap_or_else(|| BeadRecord { bead: bead.to_string(), ..BeadRecord::default() }))
    }

    /// Every record that can be read.
    pub fn bead_records(&self) -> impl Iterator<Item = BeadRecord> {
        self.list(FOLDER).into_iter().filter_map(|name| self.recall(&format!("{FOLDER}/{name}")))
    }

    fn load_bead(&self, file: &str, bead: &BeadId) -> Result<Option<BeadRecord>> {
        let lost = "the bead's approvals and its landing are forgotten";
        self.load_described(file, format_args!("the record of {bead}"), lost)
    }

    /// An error for each record that cannot be read. `bead_of` names the bead that has a digest.
    pub fn damaged_beads(&self, bead_of: &dyn Fn(&str) -> BeadId) -> Vec<anyhow::Error> {
        let check = |name: &String| {
            let bead = bead_of(name.strip_suffix(".json")?);
            self.load_bead(&format!("{FOLDER}/{name}"), &bead).err()
        };
        self.list(FOLDER).iter().filter_map(check).collect()
    }

    pub fn update_bead(&self, bead: &BeadId, change: impl FnOnce(&mut BeadRecord)) -> Result<()> {
        let _lock = self.lock("beads")?;
        let before = self.bead(bead)?;
        let mut after = before.clone();
        change(&mut after);
        if after == before { Ok(()) } else { self.save(&file_of(bead), &after) }
    }
}
