//! A bead as the engine judges it.

use serde::{Deserialize, Serialize};

use crate::model::{BeadId, Observer, Oid, StoredSpec};
use crate::spec::Spec;

/// A bead as it is judged: its spec, and what its commits did to protected paths.
#[derive(Clone, Serialize, Deserialize)]
pub struct Subject {
    pub bead: BeadId,
    pub tip: Oid,
    pub spec: Spec,
    pub role: Role,
    /// The protected paths that it changes.
    pub violations: Vec<String>,
    /// Whether all of the bead arrives, and not only some of its commits.
    pub whole: bool,
    pub warnings: Vec<String>,
}

/// Why a subject is judged.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// It arrives, and answers to all of its spec. The text is empty in a loop that has only a prompt.
    Bead { spec_text: String },
    /// It arrives without a spec, and answers only to the repository-wide criteria.
    PlainBranch,
    /// It is on the target already, and only its lasting criteria run.
    Landed,
}

/// Passes on what is odd about the specs of these beads.
pub fn warn(subjects: &[Subject], observer: &dyn Observer) {
    subjects.iter().for_each(|subject| observer.warn_all(&subject.warnings));
}

impl Subject {
    pub fn add_violations(&mut self, paths: Vec<String>) {
        self.violations.extend(paths);
        self.violations.sort();
        self.violations.dedup();
    }

    pub fn is_arriving_bead(&self) -> bool {
        matches!(self.role, Role::Bead { .. })
    }

    /// The stored spec that it arrives under.
    pub fn spec_text(&self) -> Option<&str> {
        match &self.role {
            Role::Bead { spec_text } if !spec_text.is_empty() => Some(spec_text),
            _ => None,
        }
    }

    pub fn new(bead: &BeadId, tip: &Oid, stored: Option<StoredSpec>) -> Self {
        let plain = Self {
            bead: bead.to_owned(),
            tip: tip.clone(),
            spec: Spec::default(),
            role: Role::PlainBranch,
            violations: Vec::new(),
            whole: true,
            warnings: Vec::new(),
        };
        match stored {
            Some(StoredSpec { text, spec, warnings }) => {
                Self { spec, role: Role::Bead { spec_text: text }, warnings, ..plain }
            }
            None => plain,
        }
    }
}
