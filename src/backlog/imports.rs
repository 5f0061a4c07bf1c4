//! What earlier imports stored, and where each task came from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::store::{Record, Stored, digest};

/// Without it every spec counts as edited, which loses nothing.
#[derive(Default, Serialize, Deserialize)]
pub struct Imports {
    pub beads: BTreeMap<String, Import>,
}

impl Stored for Imports {
    const RECORD: Record = Record::Imports;
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Import {
    /// The backlog, from the top of the checkout. Empty for the tracker and for a forge.
    pub file: String,
    /// A digest of the spec.
    pub spec: String,
    /// The export of the tracker that was read in its place.
    pub export: Option<String>,
    /// Task Master's.
    pub tag: Option<String>,
    /// Its number on the forge.
    pub issue: Option<u32>,
    /// The tracker's own export was read, since `bd` had failed.
    pub is_from_fallback: bool,
    /// The task's title, which an edit of the spec does not change.
    pub title: Option<String>,
    /// Why the last import stopped this bead: its name, or that of a prerequisite, now stands for
    /// another task.
    pub stopped: Option<String>,
}

/// For the beads of a file, if another file has taken their names.
pub fn prefix(file: &str) -> String {
    format!("{}-", &digest(file)[..4])
}
