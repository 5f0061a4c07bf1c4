//! A bead as the engine judges it.

use serde::{Deserialize, Serialize};

use crate::model::{BeadId, Observer, Oid, StoredSpec};
use crate::spec::{Criterion, Spec};

/// A bead as it is judged: its spec, and what its commits did to protected paths.
#[derive(Clone, Serialize, Deserialize)]
pub struct Subject {
    pub bead: BeadId,
    pub tip: Oid,
    pub spec: Spec,
    /// `None` for a plain branch, which answers only to the repository-wide criteria.
    pub spec_text: Option<String>,
    /// The protected paths that it changes.
    pub violations: Vec<String>,
    /// Whether all of the bead arrives, and not only some of its commits.
    pub whole: bool,
    pub warnings: Vec<String>,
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

    /// A bead that has landed, with the criteria that must go on passing. It counts as a plain
    /// branch, so that no sign-off or proof is asked for again.
    pub fn landed(bead: &BeadId, tip: &Oid, mut stored: StoredSpec) -> Self {
        stored.spec.criteria.retain(Criterion::outlasts_landing);
        stored.spec.prove = false;
        Self { spec_text: None, ..Self::new(bead, tip, Some(stored)) }
    }

    pub fn new(bead: &BeadId, tip: &Oid, stored: Option<StoredSpec>) -> Self {
        let (spec, spec_text, warnings) = match stored {
            Some(stored) => (stored.spec, Some(stored.text), stored.warnings),
            None => Default::default(),
        };
        Self {
            bead: bead.to_owned(),
            tip: tip.clone(),
            spec,
            spec_text,
            violations: Vec::new(),
            whole: true,
            warnings,
        }
    }
}
