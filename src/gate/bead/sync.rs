//! Exchanging specs with a remote, note by note.
//!
//! For each remote we keep the notes as both sides last agreed on them. Against those, a change
//! on one side goes to the other, and a change on both is a clash that neither side loses.
//!
//! The two sides and that agreement cannot move in one step. So a sync writes a journal first, from
//! which the next one works out how far an interrupted one got.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::edit;
use super::specs::NOTES_REF;
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::git::{NoteEdit, Notes, Repo};
use crate::model::{BeadId, Oid};
use crate::store::{Guarded, Record, Store, Stored, digest};
use crate::text::{self, quote};

pub struct Request<'a> {
    pub remote: Option<&'a str>,
    /// Beads whose clash is settled in favour of the local spec, or of the remote's.
    pub ours: &'a [BeadId],
    pub theirs: &'a [BeadId],
}

/// A change from the remote, which runs nothing until someone consents to it.
#[derive(Serialize, JsonSchema)]
pub struct Incoming {
    /// The bead, or the commit that the note is on.
    pub bead: BeadId,
    pub is_new: bool,
    /// Null if the remote removed the spec.
    pub text: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct SyncReport {
    pub remote: String,
    pub adopted: Vec<BeadId>,
    pub published: Vec<BeadId>,
    /// Changed on both sides; each side keeps its own.
    pub clashes: Vec<Incoming>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Move {
    Agreed,
    Publish,
    Adopt,
    Clash,
}

fn decide(base: Option<&Oid>, ours: Option<&Oid>, theirs: Option<&Oid>) -> Move {
    match (ours == theirs, ours == base, theirs == base) {
        (true, ..) => Move::Agreed,
        (_, true, _) => Move::Adopt,
        (_, _, true) => Move::Publish,
        _ => Move::Clash,
    }
}

/// The notes of one side, by annotated object.
struct Side {
    notes: Notes,
    all: BTreeMap<Oid, Oid>,
}

/// Outside `refs/notes`, so that nothing reads what is fetched as a spec.
fn home_of(remote: &str) -> String {
    format!("refs/ralph/remotes/{}", digest(remote))
}

/// What a sync does to the notes of one side.
#[derive(Serialize, Deserialize)]
struct Transfer {
    from: Option<Oid>,
    /// `None` if they stay as they are.
    to: Option<Oid>,
    /// What the side takes over from the other.
    edits: Vec<NoteEdit>,
}

/// Written before either side moves, and removed once the agreement is recorded.
#[derive(Serialize, Deserialize)]
struct SyncJournal {
    /// The agreement as it was stored, and the notes that the sides were compared with.
    agreed: Option<Oid>,
    base: Option<Oid>,
    /// What both sides changed in the same way.
    alike: Vec<NoteEdit>,
    local: Transfer,
    remote: Transfer,
}

impl Stored for SyncJournal {
    const RECORD: Record = Record::SyncJournal;
}

impl SyncJournal {
    /// Records as agreed what has reached the sides, which now stand at `tips`, the local one first.
    fn conclude(&self, repo: &Repo, home: &str, tips: [Option<&Oid>; 2]) -> Result<()> {
        let mut settled = self.alike.clone();
        for ((name, transfer), tip) in
            [("local", &self.local), ("remote", &self.remote)].into_iter().zip(tips)
        {
            let mut reached = transfer.from.as_ref();
            if let Some((to, tip)) = transfer.to.as_ref().zip(tip)
                && (to == tip || repo.has_commit(to) && repo.is_ancestor(to, tip)?)
            {
                settled.extend_from_slice(&transfer.edits);
                reached = Some(to);
            }
            if let Some(reached) = reached {
                let reference = format!("{home}/{name}");
                repo.update_ref(&reference, reached, repo.resolve(&reference)?.as_ref(), "sync")?;
            }
        }
        // An agreement that was set aside, because a side lost its notes, must not come back.
        let set_aside = self.agreed.is_some() && self.base.is_none();
        if settled.is_empty() && !set_aside {
            return Ok(());
        }
        let base = repo.notes_at(self.base.clone())?;
        let agreed = repo.edit_notes(&base, &settled, None, "Agreed specs")?;
        repo.update_ref(&format!("{home}/agreed"), &agreed, self.agreed.as_ref(), "sync")
    }
}

/// Concludes a sync that was interrupted, unless the agreement has moved on or its notes are gone.
fn recover(repo: &Repo, store: &Store, remote: &str, tips: [Option<&Oid>; 2]) -> Result<()> {
    let home = home_of(remote);
    let key = digest(remote);
    if let Some(journal) = store.recall::<SyncJournal>(&key)
        && journal.agreed == repo.resolve(&format!("{home}/agreed"))?
        && [&journal.base, &journal.local.from, &journal.remote.from]
            .into_iter()
            .flatten()
            .all(|commit| repo.has_commit(commit))
    {
        journal.conclude(repo, &home, tips)?;
    }
    store.forget(Record::SyncJournal, &key)
}

/// Makes the commits that the local notes and the remote's are to move to.
fn transfers(
    repo: &Repo,
    has_clashes: bool,
    (ours, adopt): (&Side, Vec<NoteEdit>),
    (theirs, publish): (&Side, Vec<NoteEdit>),
) -> Result<[Transfer; 2]> {
    // Without clashes both sides end alike, and can share one history.
    let commit = |side: &Side, edits: &[NoteEdit], other: &Side, message: &str| {
        let joined = other.notes.commit.as_ref().filter(|_| !has_clashes);
        (!edits.is_empty())
            .then(|| repo.edit_notes(&side.notes, edits, joined, message))
            .transpose()
    };
    let pushed = commit(theirs, &publish, ours, "Publish specs")?;
    let local = match &pushed {
        Some(pushed) if !has_clashes => Some(pushed.clone()),
        _ => commit(ours, &adopt, theirs, "Adopt specs")?,
    };
    Ok([
        Transfer { from: ours.notes.commit.clone(), to: local, edits: adopt },
        Transfer { from: theirs.notes.commit.clone(), to: pushed, edits: publish },
    ])
}

/// Whether a branch, by its label, is that of a remote whose specs were never fetched.
pub fn awaits_sync(repo: &Repo, label: &str) -> bool {
    repo.remotes().into_iter().any(|remote| {
        label.starts_with(&format!("{remote}/"))
            && matches!(repo.resolve(&format!("{}/fetched", home_of(remote))), Ok(None))
    })
}

fn side(repo: &Repo, commit: Option<Oid>) -> Result<Side> {
    let notes = repo.notes_at(commit)?;
    Ok(Side { all: repo.all_notes(&notes)?, notes })
}

fn sync_remote(repo: &Repo, asked: Option<&str>) -> Result<String> {
    let remotes = repo.remotes();
    let usual = if remotes.len() == 1 { remotes[0] } else { "origin" };
    let remote = asked.unwrap_or(usual);
    if !remotes.contains(&remote) {
        bail!(
            Code::Usage
                .because(format!("there is no remote called {}", text::one_line(remote)))
                .hint("list them with `git remote`, or add one with `git remote add`")
        );
    }
    Ok(remote.to_owned())
}

/// `consent` is shown what the remote would change here, and refuses it by returning an error.
pub fn run(
    gate: &Gate,
    request: &Request<'_>,
    consent: &dyn Fn(&[Incoming]) -> Result<()>,
) -> Result<SyncReport> {
    let repo = &gate.repo;
    let remote = sync_remote(repo, request.remote)?;
    let _lock = gate.store.lock(Guarded::Sync)?;
    let home = home_of(&remote);
    let theirs = side(repo, repo.fetch_ref(&remote, NOTES_REF, &format!("{home}/fetched"))?)?;
    let ours = side(repo, repo.resolve(NOTES_REF)?)?;
    recover(repo, &gate.store, &remote, [&ours, &theirs].map(|side| side.notes.commit.as_ref()))?;
    let agreed = repo.resolve(&format!("{home}/agreed"))?;
    // If a side's notes ref was lost or started anew, the specs that it lacks were not deleted.
    let mut unbroken = true;
    for (name, side) in [("local", &ours), ("remote", &theirs)] {
        if let Some((then, now)) =
            repo.resolve(&format!("{home}/{name}"))?.zip(side.notes.commit.as_ref())
        {
            unbroken &= repo.is_ancestor(&then, now)?;
        }
    }
    let base = match ours.notes.commit.as_ref().zip(theirs.notes.commit.as_ref()) {
        Some(_) if unbroken && agreed.is_some() => agreed.clone(),
        Some((ours, theirs)) if unbroken => repo.merge_base(ours, theirs)?,
        _ => None,
    };
    let base = side(repo, base)?;

    let mut report = SyncReport { remote, ..SyncReport::default() };
    let mut adopt = Vec::new();
    let mut publish = Vec::new();
    let mut alike = Vec::new();
    let mut incoming = Vec::new();
    for object in
        base.all.keys().chain(ours.all.keys()).chain(theirs.all.keys()).collect::<BTreeSet<_>>()
    {
        let [old, mine, other] = [&base, &ours, &theirs].map(|side| side.all.get(object));
        if old == mine && mine == other {
            continue;
        }
        let anchored = repo.is_anchored(&ours.notes, object)?
            || repo.is_anchored(&theirs.notes, object)?
            || repo.is_anchored(&base.notes, object)?;
        let bead = BeadId::from(if anchored {
            text::cut(&text::one_line(&String::from_utf8_lossy(&repo.blob(object)?)), 200)
        } else {
            object.short().to_owned()
        });
        let edit =
            |note: Option<&Oid>| NoteEdit { object: object.clone(), note: note.cloned(), anchored };
        let offered = || -> Result<Incoming> {
            let text = other
                .map(|note| repo.blob(note).map(|bytes| text::decode_lossy(&bytes)))
                .transpose()?;
            Ok(Incoming { bead: bead.clone(), is_new: mine.is_none(), text })
        };
        let chosen = match decide(old, mine, other) {
            Move::Clash | Move::Adopt if request.ours.contains(&bead) => Move::Publish,
            Move::Clash if request.theirs.contains(&bead) => Move::Adopt,
            other => other,
        };
        match chosen {
            Move::Agreed => alike.push(edit(mine)),
            Move::Clash => report.clashes.push(offered()?),
            Move::Publish => {
                publish.push(edit(mine));
                report.published.push(bead);
            }
            Move::Adopt => {
                incoming.push(offered()?);
                adopt.push(edit(other));
                report.adopted.push(bead);
            }
        }
    }
    if !incoming.is_empty() {
        consent(&incoming)?;
    }
    let has_clashes = !report.clashes.is_empty();
    let [local, remote] = transfers(repo, has_clashes, (&ours, adopt), (&theirs, publish))?;
    let journal = SyncJournal { agreed, base: base.notes.commit, alike, local, remote };
    exchange(gate, &report.remote, &journal, &incoming)?;
    Ok(report)
}

/// Moves the remote's notes, then the local ones, then the agreement.
fn exchange(gate: &Gate, remote: &str, journal: &SyncJournal, incoming: &[Incoming]) -> Result<()> {
    let repo = &gate.repo;
    let key = digest(remote);
    let again = |error: anyhow::Error| {
        Failure::of(&error).hint(format!(
            "nothing is lost; if a spec changed meanwhile, run `git ralph sync {}` again",
            quote(remote)
        ))
    };
    gate.store.save(&key, journal)?;
    if let Some(commit) = &journal.remote.to {
        repo.push_ref(remote, commit, NOTES_REF).map_err(again)?;
    }
    if let Some(commit) = &journal.local.to {
        let _lock = edit::lock(&gate.store)?;
        // Before the notes move, or after a kill a removed spec would look lost.
        for Incoming { bead, text, .. } in incoming {
            if text.is_none() && gate.store.bead(bead).is_ok() {
                gate.store.update_bead(bead, |record| record.had_spec = false)?;
            }
        }
        repo.update_ref(NOTES_REF, commit, journal.local.from.as_ref(), "sync").map_err(again)?;
    }
    let tips = [&journal.local, &journal.remote].map(|side| side.to.as_ref());
    journal.conclude(repo, &home_of(remote), tips)?;
    gate.store.forget(Record::SyncJournal, &key)
}
