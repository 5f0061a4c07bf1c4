//! A landing that is under way, written down so that it survives a kill at any point.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::records;
use crate::gate::bead::subject::Subject;
use crate::git::Repo;
use crate::model::{BeadId, BranchName, Event, EventKind, Oid};
use crate::store::{Landing, Store, digest};

/// Saved before the target moves, and removed once all is recorded.
#[derive(Clone, Serialize, Deserialize)]
pub struct Journal {
    pub target: BranchName,
    pub base: Oid,
    pub commit: Oid,
    pub beads: Vec<Arrived>,
    /// The length of the history before the landing.
    #[serde(default)]
    pub history: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Arrived {
    pub bead: BeadId,
    pub landing: Landing,
    pub spec_changed: Vec<String>,
}

impl Arrived {
    /// A bead whose landing takes `target` from `base` to `commit`.
    pub fn new(
        store: &Store,
        subject: &Subject,
        target: &BranchName,
        [base, commit]: [&Oid; 2],
    ) -> Result<Self> {
        let landing = Landing {
            tip: subject.tip.clone(),
            spec: subject.spec_text.clone(),
            target: target.to_owned(),
            base: base.clone(),
            commit: commit.clone(),
            flaky: false,
        };
        let spec_changed = records::spec_changes(store, subject)?;
        Ok(Self { bead: subject.bead.clone(), landing, spec_changed })
    }
}

pub fn file_of(target: &BranchName) -> String {
    format!("landing-{}.json", digest(target))
}

/// Whether `git ralph merge` is making this very update, which our hook then need not judge.
pub fn announces(store: &Store, target: &BranchName, old: Option<&Oid>, new: &Oid) -> bool {
    let journal = store.recall::<Journal>(&file_of(target));
    journal.is_some_and(|journal| journal.commit == *new && Some(&journal.base) == old)
}

impl Journal {
    /// Whether the target has moved to the commit, or beyond it.
    pub fn has_landed(&self, repo: &Repo) -> Result<bool> {
        match repo.local_branch(&self.target)? {
            Some(branch) if repo.has_commit(&self.commit) => {
                repo.is_ancestor(&self.commit, &branch.tip)
            }
            _ => Ok(false),
        }
    }

    /// Records each bead's landing, unless that is done. The history is written last, so it tells.
    pub fn record(&self, gate: &Gate) -> Result<()> {
        let is_this_landing = |event: &Event| match &event.kind {
            EventKind::Landing { target, commit, .. } => {
                (target, commit) == (&self.target, &self.commit)
            }
            _ => false,
        };
        let events = gate.store.history_from(self.history)?.into_iter().filter(is_this_landing);
        let recorded: HashSet<BeadId> = events.flat_map(|event| event.beads).collect();
        for Arrived { bead, landing, spec_changed } in &self.beads {
            if !recorded.contains(bead) {
                records::record_landing(gate, bead, landing, &self.commit, spec_changed)?;
            }
        }
        Ok(())
    }
}
