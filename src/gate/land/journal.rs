//! The one record of a landing that is under way. docs/design/landing.md has the reasons.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::records;
use crate::gate::bead::subject::Subject;
use crate::git::{Repo, Rollback};
use crate::model::{BeadId, BranchName, EventKind, Oid};
use crate::store::{Landing, Record, Store, Stored, digest};

/// Saved before anything moves, and removed by `recovery::conclude`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Journal {
    key: String,
    pub stage: Stage,
    pub target: BranchName,
    /// The target before and after.
    pub base: Oid,
    pub commit: Oid,
    pub beads: Vec<Arrived>,
    /// The length of the history before the landing.
    #[serde(default)]
    history: u64,
}

impl Stored for Journal {
    const RECORD: Record = Record::Journal;
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// A plain `git merge` has passed our first hook, and is writing its files.
    Merging { pid: u32 },
    /// Our last hook has let plain git move the target. git may still fail to.
    Allowed { pid: u32, closes_issues: bool },
    /// The commit is being pushed, or is pushed and the target here has yet to follow.
    Pushing,
    /// We are moving the target, and the files of its checkout if it has one.
    Moving { checkout: Option<Rollback>, is_pushed: bool },
}

impl Stage {
    /// The plain git that makes the landing; `None` if `git ralph merge` does.
    pub fn git_process(&self) -> Option<u32> {
        match self {
            Self::Merging { pid } | Self::Allowed { pid, .. } => Some(*pid),
            Self::Pushing | Self::Moving { .. } => None,
        }
    }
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
            spec: subject.spec_text().map(str::to_owned),
            target: target.to_owned(),
            base: base.clone(),
            commit: commit.clone(),
            flaky: false,
        };
        let spec_changed = records::spec_changes(store, subject)?;
        Ok(Self { bead: subject.bead.clone(), landing, spec_changed })
    }
}

/// In the key of each journal of plain git. The hook script looks for it without starting a process.
const BY_GIT: &str = "-git-";

impl Journal {
    pub fn new(
        store: &Store,
        stage: Stage,
        target: &BranchName,
        [base, commit]: [&Oid; 2],
        beads: Vec<Arrived>,
    ) -> Self {
        // One git command goes through its stages under one key, though its commit changes.
        let key = match stage.git_process() {
            Some(pid) => format!("{}{BY_GIT}{pid}", digest(target)),
            None => format!("{}-{}", digest(target), commit.short()),
        };
        Self {
            key,
            stage,
            target: target.clone(),
            base: base.clone(),
            commit: commit.clone(),
            beads,
            history: store.history_length(),
        }
    }

    /// Those of `git ralph merge` for one target. A damaged one is an error: it may hide a landing.
    pub fn ours(store: &Store, target: &BranchName) -> Result<Vec<Self>> {
        let of_target = digest(target);
        let mut journals = Vec::new();
        for key in store.keys(Record::Journal) {
            if key.starts_with(&of_target) && !key.contains(BY_GIT) {
                journals.extend(store.load(&key)?);
            }
        }
        Ok(journals)
    }

    /// Every one that can be read.
    pub fn all(store: &Store) -> Vec<Self> {
        store.keys(Record::Journal).iter().filter_map(|key| store.recall(key)).collect()
    }

    /// The journal as it is stored now, which another process may have changed or concluded.
    pub fn reread(&self, store: &Store) -> Option<Self> {
        store.recall(&self.key)
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        store.save(&self.key, self)
    }

    pub fn forget(&self, store: &Store) -> Result<()> {
        store.forget(Record::Journal, &self.key)
    }

    /// Whether the target has moved to the commit, or beyond it.
    pub fn has_landed(&self, repo: &Repo) -> Result<bool> {
        match repo.local_branch(&self.target)? {
            Some(branch) if repo.has_commit(&self.commit) => {
                repo.is_ancestor(&self.commit, &branch.tip)
            }
            _ => Ok(false),
        }
    }

    pub fn is_target_at_base(&self, repo: &Repo) -> Result<bool> {
        Ok(repo.local_branch(&self.target)?.is_some_and(|branch| branch.tip == self.base))
    }

    /// Records each bead's landing, once however often it is called.
    ///
    /// A landing's line in the history is the last thing written for it. So a bead that has that line
    /// is fully recorded, and for any other all the writes are repeated.
    pub fn record(&self, gate: &Gate) -> Result<()> {
        let mut recorded = HashSet::new();
        for event in gate.store.history_from(self.history)? {
            if let EventKind::Landing { target, commit, .. } = &event.kind
                && *target == self.target
                && *commit == self.commit
            {
                recorded.extend(event.beads);
            }
        }
        for Arrived { bead, landing, spec_changed } in &self.beads {
            if !recorded.contains(bead) {
                records::record_landing(gate, bead, landing, &self.commit, spec_changed)?;
            }
        }
        Ok(())
    }
}

/// Whether `git ralph merge` is making this very update, which our hook then need not judge.
pub fn announces_move(store: &Store, target: &BranchName, old: Option<&Oid>, new: &Oid) -> bool {
    Journal::all(store).iter().any(|journal| {
        matches!(journal.stage, Stage::Moving { .. })
            && journal.target == *target
            && Some(&journal.base) == old
            && journal.commit == *new
    })
}

/// The same for a push of this very commit.
pub fn announces_push(store: &Store, commit: &Oid) -> bool {
    Journal::all(store)
        .iter()
        .any(|journal| matches!(journal.stage, Stage::Pushing) && journal.commit == *commit)
}
