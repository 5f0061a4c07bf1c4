//! The current facts about each bead, kept apart from the history so that reading them is quick.

use serde::{Deserialize, Serialize};

use super::contents::{Guarded, Record, Stored};
use super::digest::digest;
use super::files::Store;
use crate::error::Result;
use crate::model::{BeadId, BranchName, Hold, Oid, Refusal};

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
    /// Why it was last kept off a branch, until it passes.
    pub refusal: Option<Refusal>,
    /// The digest of the spec that a command of ours last stored, which no agent can run.
    pub saved_spec: Option<String>,
    /// The digest of a spec that changed while a loop ran on the bead. Unless it is the saved one, an
    /// agent may have written the note with plain git, so the loop does not take it up.
    pub spec_stored_in_loop: Option<String>,
    pub wording: Option<Wording>,
    /// Set once a loop of this clone has taken it, until it lands.
    pub of_loop: Option<OfLoop>,
    pub held: Option<Held>,
    /// `git ralph undo` has taken its work back, and nobody has taken it up again.
    pub is_undone: bool,
    /// Its task was closed in the backlog that it came from, when that was last looked up.
    pub is_closed: bool,
    /// What failed on the target when it was last checked there, after its landing.
    pub broken: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OfLoop {
    /// The loop was given `--hold`.
    pub hold: bool,
    /// Its agent insists that the task needs no change.
    pub needs_no_change: bool,
    /// The tips of the unlanded prerequisites, as the loop last merged them.
    pub built_on: Vec<Oid>,
}

/// What held a bead when it was last judged, without what has been approved since.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub tip: Oid,
    /// A digest of the spec that it was judged by.
    pub spec: String,
    pub holds: Vec<Hold>,
}

impl BeadRecord {
    /// `None` unless it was found held at this tip and with this spec. Empty once all is approved.
    pub fn holds_at(&self, tip: &Oid, spec_text: Option<&str>) -> Option<&[Hold]> {
        let held = self.held.as_ref()?;
        (held.tip == *tip && held.spec == digest(&spec_text)).then_some(&held.holds)
    }
}

/// What a loop's agent has said of its work, for the commit that lands it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Wording {
    /// Its latest `Commit:` line.
    pub subject: Option<String>,
    pub summary: String,
}

impl Stored for BeadRecord {
    const RECORD: Record = Record::Bead;
}

impl Stored for Landing {
    const RECORD: Record = Record::Landing;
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

impl Store {
    /// Fails if the record is damaged. Whoever looks at many beads must not fail with it.
    pub fn bead(&self, bead: &BeadId) -> Result<BeadRecord> {
        Ok(self
            .load_bead(&digest(bead), bead)?
            .unwrap_or_else(|| BeadRecord { bead: bead.to_string(), ..BeadRecord::default() }))
    }

    /// Every record that can be read.
    pub fn bead_records(&self) -> impl Iterator<Item = BeadRecord> {
        self.keys(Record::Bead).into_iter().filter_map(|key| self.recall(&key))
    }

    fn load_bead(&self, key: &str, bead: &BeadId) -> Result<Option<BeadRecord>> {
        let lost = "the bead's approvals and its landing are forgotten";
        self.load_described(key, format_args!("the record of {bead}"), lost)
    }

    /// An error for each record that cannot be read. `bead_of` names the bead that has a digest.
    pub fn damaged_beads(&self, bead_of: &dyn Fn(&str) -> BeadId) -> Vec<anyhow::Error> {
        let check = |key: &String| self.load_bead(key, &bead_of(key)).err();
        self.keys(Record::Bead).iter().filter_map(check).collect()
    }

    pub fn update_bead(&self, bead: &BeadId, change: impl FnOnce(&mut BeadRecord)) -> Result<()> {
        let _lock = self.lock(Guarded::BeadRecords)?;
        let before = self.bead(bead)?;
        let mut after = before.clone();
        change(&mut after);
        if after == before { Ok(()) } else { self.save(&digest(bead), &after) }
    }
}
