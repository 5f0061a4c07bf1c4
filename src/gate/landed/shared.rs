//! Landings that travel between clones. They say which beads are done, and never count as a pass.
//!
//! A remote keeps them in a notes ref of their own, so a clone that knows only the specs leaves them
//! alone. A bead's note has a line for each of its landings. Lines are only added, so nothing clashes.

use crate::error::Result;
use crate::git::{Notes, Repo};
use crate::model::{BeadId, BranchName, Oid};
use crate::store::{Landing, digest};
use crate::text;

/// Where we keep a remote's ref as last seen.
pub(super) fn copy_of(remote: &str) -> String {
    format!("refs/ralph/remotes/{}/landings", digest(remote))
}

/// The landings that the remotes had when we last asked.
pub struct SharedLandings(pub(super) Vec<Notes>);

impl SharedLandings {
    pub fn open(repo: &Repo) -> Result<Self> {
        let notes = repo.remotes().into_iter().map(|remote| repo.notes(&copy_of(remote)));
        notes.collect::<Result<_>>().map(Self)
    }

    /// Those whose commit this clone has, oldest first.
    pub fn of(&self, repo: &Repo, target: &BranchName, bead: &BeadId) -> Result<Vec<Landing>> {
        let mut found = Vec::new();
        for notes in &self.0 {
            let parse = |line: &str| {
                let mut ids = line.split(' ').map(Oid::parse);
                let tip = ids.next()??;
                let base = ids.next()??;
                let commit = ids.next()??;
                repo.has_commit(&commit).then_some(Landing {
                    flaky: false,
                    tip,
                    spec: None,
                    target: target.clone(),
                    base,
                    commit,
                })
            };
            found.extend(note_of(repo, notes, bead)?.lines().filter_map(parse));
        }
        Ok(found)
    }
}

pub(super) fn note_of(repo: &Repo, notes: &Notes, bead: &BeadId) -> Result<String> {
    let blob = repo.note(notes, &repo.blob_id(bead.as_bytes())?)?;
    Ok(text::decode_lossy(&blob.map_or(Ok(Vec::new()), |blob| repo.blob(&blob))?))
}
