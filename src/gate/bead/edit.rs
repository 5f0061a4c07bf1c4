//! Changing a bead's spec: storing it, adding to it, editing it and removing it.

use std::process::Command;

use anyhow::bail;

use super::specs::{self, Lineage, NOTES_REF, RawSpec, Source, Sources, not_found};
use crate::context::Gate;
use crate::error::{Code, Context, Result};
use crate::git::{NoteEdit, Repo};
use crate::model::{BeadId, Oid, StoredSpec};
use crate::spec::{self, NewCriterion};
use crate::store::{Guarded, Lock, Record, Store, digest};
use crate::text::quote;

const STARTER: &str = include_str!("../../../templates/spec.md");

pub fn add(
    gate: &Gate,
    bead: &BeadId,
    lineage: Option<&Lineage>,
    new: &NewCriterion,
) -> Result<StoredSpec> {
    let lock = lock(&gate.store)?;
    let current = specs::in_force(gate, bead, lineage)?.map(|raw| raw.parse(bead)).transpose()?;
    let stored = spec::append(current.as_ref().map(|stored| stored.text.as_str()), new)
        .and_then(|text| StoredSpec::parse(text.as_bytes(), Some(bead)))
        .map_err(|problem| {
            Code::SpecInvalid
                .because(problem.message)
                .hint("nothing was stored; see `git ralph spec add -h`")
        })?;
    set(gate, bead, &stored, &lock)?;
    Ok(stored)
}

/// Opens the spec in git's editor. If the result cannot be stored, the draft file is kept.
pub fn in_editor(gate: &Gate, bead: &BeadId, lineage: Option<&Lineage>) -> Result<StoredSpec> {
    let before = specs::in_force(gate, bead, lineage)?.map(|raw| raw.bytes);
    let drafts = gate.store.folder(Record::Draft);
    std::fs::create_dir_all(&drafts)?;
    let (_, draft) =
        tempfile::Builder::new().prefix("spec-").suffix(".md").tempfile_in(drafts)?.keep()?;
    std::fs::write(&draft, before.as_deref().unwrap_or(STARTER.as_bytes()))?;
    let editor = Repo::editor()?;
    let status = Command::new("sh")
        .args(["-c", &format!("{editor} \"$@\""), &editor])
        .arg(&draft)
        .status()
        .context("cannot start the editor")?;
    let path = draft.to_string_lossy();
    let kept = format!(
        "your text is kept; fix it, then run `git ralph spec set {} -F {}`",
        quote(bead),
        quote(&path)
    );
    if !status.success() {
        bail!(
            Code::Usage
                .because(format!("the editor ({editor}) failed, so nothing was stored"))
                .hint(kept)
        );
    }
    let stored = StoredSpec::parse(&std::fs::read(&draft)?, Some(bead)).map_err(|problem| {
        Code::SpecInvalid.because(format!("the edited spec, {problem}")).hint(&kept)
    })?;
    let lock = lock(&gate.store)?;
    if specs::in_force(gate, bead, lineage)?.map(|raw| raw.bytes) != before {
        bail!(
            Code::Conflict
                .because(format!("someone changed the spec of {bead} while you were editing it"))
                .hint(kept)
        );
    }
    set(gate, bead, &stored, &lock)?;
    std::fs::remove_file(&draft)?;
    Ok(stored)
}

/// Hold this from reading the notes until the change to them is written.
pub fn lock(store: &Store) -> Result<Lock> {
    store.lock(Guarded::Notes)
}

/// Stores a spec in the bead's own note.
pub fn set(gate: &Gate, bead: &BeadId, stored: &StoredSpec, lock: &Lock) -> Result<()> {
    set_all(gate, &[(bead, stored)], &format!("Set the spec of {bead}"), lock)
}

/// Stores all of these specs or none.
pub fn set_all(
    gate: &Gate,
    specs: &[(&BeadId, &StoredSpec)],
    message: &str,
    _lock: &Lock,
) -> Result<()> {
    let repo = &gate.repo;
    let blobs = specs.iter().map(|(bead, stored)| [bead.as_bytes(), stored.text.as_bytes()]);
    repo.write_blobs(blobs.clone().flatten())?;
    let edit = |[id, text]: [&[u8]; 2]| {
        Ok(NoteEdit { object: repo.blob_id(id)?, note: Some(repo.blob_id(text)?), anchored: true })
    };
    write_notes(repo, NOTES_REF, &blobs.map(edit).collect::<Result<Vec<_>>>()?, message)?;
    for (bead, stored) in specs {
        gate.store.update_bead(bead, |record| {
            record.had_spec = true;
            record.saved_spec = Some(digest(&stored.text));
        })?;
    }
    Ok(())
}

/// Our lock does not hold back `git notes`, so a lost race is tried again.
fn write_notes(repo: &Repo, reference: &str, edits: &[NoteEdit], message: &str) -> Result<()> {
    loop {
        let notes = repo.notes(reference)?;
        let commit = repo.edit_notes(&notes, edits, None, message)?;
        let written = repo.update_ref(reference, &commit, notes.commit.as_ref(), message);
        if written.is_ok() || repo.resolve(reference)? == notes.commit {
            return written;
        }
    }
}

/// Removes a bead's spec from every source, and returns those that had one.
pub fn remove(gate: &Gate, bead: &BeadId, lineage: Option<&Lineage>) -> Result<Vec<Source>> {
    let _lock = lock(&gate.store)?;
    let sources = Sources::open(gate)?;
    let mut found = sources.all(bead, lineage)?;
    found.extend(lineage.map_or(Ok(Vec::new()), |lineage| sources.left_behind(lineage))?);
    if found.is_empty() && !sources.had_spec(bead)? {
        bail!(
            not_found(bead).hint("there is nothing to remove; `git ralph status` lists the beads")
        );
    }
    let message = format!("Remove the spec of {bead}");
    let remove_note = |reference: &str, object: Oid| {
        let edit = NoteEdit { object, note: None, anchored: false };
        write_notes(&gate.repo, reference, &[edit], &message)
    };
    let remove_own = |bead: &BeadId| remove_note(NOTES_REF, gate.repo.blob_id(bead.as_bytes())?);
    if gate.repo.resolve(NOTES_REF)?.is_some() {
        remove_own(bead)?;
    }
    let mut removed = Vec::new();
    for RawSpec { source, .. } in found {
        match &source {
            _ if removed.contains(&source) => continue,
            Source::BeadNote | Source::Landing => {}
            Source::FormerName { bead } => remove_own(bead)?,
            Source::CommitNote { reference, commit } => remove_note(reference, commit.clone())?,
            Source::Description { branch } => {
                gate.repo.unset_config(&format!("branch.{branch}.description"))?;
            }
        }
        removed.push(source);
    }
    gate.store.update_bead(bead, |record| record.had_spec = false)?;
    Ok(removed)
}
