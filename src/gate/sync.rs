//! Exchanging specs with a remote, note by note.
//!
//! For each remote we keep the notes as both sides last agreed on them. Against those, a change
//! on one side goes to the other, and a change on both is a clash that neither side loses.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use schemars::JsonSchema;
use serde::Serialize;

use super::Gate;
use super::specs::NOTES_REF;
use crate::error::{Code, Failure, Result};
use crate::git::{NoteEdit, Notes, Oid};
use crate::store::digest;
use crate::text::{self, quote};

pub struct Request<'a> {
    pub remote: Option<&'a str>,
    /// Beads whose clash is settled in favour of the local spec, or of the remote's.
    pub ours: &'a [String],
    pub theirs: &'a [String],
}

/// A change from the remote, which runs nothing until someone consents to it.
#[derive(Serialize, JsonSchema)]
pub struct Incoming {
    /// The bead, or the commit that the note is on.
    pub bead: String,
    pub is_new: bool,
    /// Null if the remote removed the spec.
    pub text: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct SyncReport {
    pub remote: String,
    pub adopted: Vec<String>,
    pub published: Vec<String>,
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

impl Gate {
    /// Whether a branch, by its label, is that of a remote whose specs were never fetched.
    pub(super) fn awaits_sync(&self, label: &str) -> bool {
        self.repo.remotes().into_iter().any(|remote| {
            label.starts_with(&format!("{remote}/"))
                && matches!(self.repo.resolve(&format!("{}/fetched", home_of(remote))), Ok(None))
        })
    }

    fn side(&self, commit: Option<Oid>) -> Result<Side> {
        let notes = self.repo.notes_at(commit)?;
        Ok(Side { all: self.repo.all_notes(&notes)?, notes })
    }

    fn sync_remote(&self, asked: Option<&str>) -> Result<String> {
        let remotes = self.repo.remotes();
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

    /// `consent` is shown what the remote would change here, and fails to refuse it.
    pub fn sync(
        &self,
        request: &Request<'_>,
        consent: &dyn Fn(&[Incoming]) -> Result<()>,
    ) -> Result<SyncReport> {
        let repo = &self.repo;
        let remote = self.sync_remote(request.remote)?;
        let _turn = self.store.lock("sync")?;
        let home = home_of(&remote);
        let theirs =
            self.side(repo.fetch_ref(&remote, NOTES_REF, &format!("{home}/fetched"))?)?;
        let ours = self.side(repo.resolve(NOTES_REF)?)?;
        let agreed_ref = format!("{home}/agreed");
        let agreed = repo.resolve(&agreed_ref)?;
        // A side that lost its whole notes ref has deleted nothing, even if it has begun a new one.
        let mut unbroken = true;
        for (name, side) in [("local", &ours), ("remote", &theirs)] {
            if let Some((then, now)) =
                repo.resolve(&format!("{home}/{name}"))?.zip(side.notes.commit.as_ref())
            {
                unbroken &= repo.is_ancestor(&then, now)?;
            }
        }
        let base = self.side(
            match ours.notes.commit.as_ref().zip(theirs.notes.commit.as_ref()).filter(|_| unbroken)
            {
                Some((ours, theirs)) => agreed
                    .clone()
                    .map_or_else(|| repo.merge_base(ours, theirs), |agreed| Ok(Some(agreed)))?,
                None => None,
            },
        )?;

        let mut report = SyncReport { remote, ..SyncReport::default() };
        let (mut adopt, mut publish, mut settled, mut incoming) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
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
            let bead = if anchored {
                text::cut(&text::one_line(&String::from_utf8_lossy(&repo.blob(object)?)), 200)
            } else {
                object.short().to_owned()
            };
            let edit = |note: Option<&Oid>| NoteEdit {
                object: object.clone(),
                note: note.cloned(),
                anchored,
            };
            let offered = || -> Result<Incoming> {
                let text = other
                    .map(|note| repo.blob(note))
                    .transpose()?
                    .map(|bytes| text::decode_lossy(&bytes));
                Ok(Incoming { bead: bead.clone(), is_new: mine.is_none(), text })
            };
            let chosen = match decide(old, mine, other) {
                Move::Clash | Move::Adopt if request.ours.contains(&bead) => Move::Publish,
                Move::Clash if request.theirs.contains(&bead) => Move::Adopt,
                other => other,
            };
            match chosen {
                Move::Agreed => settled.push(edit(mine)),
                Move::Clash => report.clashes.push(offered()?),
                Move::Publish => {
                    publish.push(edit(mine));
                    settled.push(edit(mine));
                    report.published.push(bead);
                }
                Move::Adopt => {
                    incoming.push(offered()?);
                    adopt.push(edit(other));
                    settled.push(edit(other));
                    report.adopted.push(bead);
                }
            }
        }
        if !incoming.is_empty() {
            consent(&incoming)?;
        }
        let tips = self.exchange(&report, (&ours, &adopt), (&theirs, &publish))?;
        if !settled.is_empty() {
            repo.update_ref(
                &agreed_ref,
                &repo.edit_notes(&base.notes, &settled, None, "Agreed specs")?,
                agreed.as_ref(),
                "sync",
            )?;
        }
        for (name, tip) in ["local", "remote"].into_iter().zip(tips) {
            if let Some(tip) = tip {
                let reference = format!("{home}/{name}");
                repo.update_ref(&reference, &tip, repo.resolve(&reference)?.as_ref(), "sync")?;
            }
        }
        for change in incoming.iter().filter(|change| change.text.is_none()) {
            self.store.update_bead(&change.bead, |record| record.had_spec = false)?;
        }
        Ok(report)
    }

    /// Returns where the local notes and the remote's stand afterwards.
    fn exchange(
        &self,
        report: &SyncReport,
        (ours, adopt): (&Side, &[NoteEdit]),
        (theirs, publish): (&Side, &[NoteEdit]),
    ) -> Result<[Option<Oid>; 2]> {
        let (repo, remote) = (&self.repo, &report.remote);
        let again = |error: anyhow::Error| {
            Failure::of(&error).hint(format!(
                "nothing is lost; if a spec changed meanwhile, run `git ralph sync {}` again",
                quote(remote)
            ))
        };
        // Without clashes both sides end alike, and can share one history.
        let joined =
            |other: &Side| other.notes.commit.clone().filter(|_| report.clashes.is_empty());
        let (mut local, mut pushed) = (None, None);
        if !publish.is_empty() {
            let commit =
                repo.edit_notes(&theirs.notes, publish, joined(ours).as_ref(), "Publish specs")?;
            repo.push_ref(remote, &commit, NOTES_REF).map_err(again)?;
            local = report.clashes.is_empty().then(|| commit.clone());
            pushed = Some(commit);
        }
        if local.is_none() && !adopt.is_empty() {
            local = Some(repo.edit_notes(
                &ours.notes,
                adopt,
                joined(theirs).as_ref(),
                "Adopt specs",
            )?);
        }
        if let Some(local) = &local {
            let _lock = self.lock_specs()?;
            repo.update_ref(NOTES_REF, local, ours.notes.commit.as_ref(), "sync").map_err(again)?;
        }
        Ok([
            local.or_else(|| ours.notes.commit.clone()),
            pushed.or_else(|| theirs.notes.commit.clone()),
        ])
    }
}
