//! Changing a bead's spec: storing it, adding to it, editing it and removing it.

use std::process::Command;

use anyhow::bail;

use super::Gate;
use super::specs::{NOTES_REF, RawSpec, Source, Sources, StoredSpec, not_found};
use crate::error::{Code, Context, Result};
use crate::git::{NoteEdit, Oid, Repo};
use crate::spec::{self, NewCriterion};
use crate::store::Lock;
use crate::text::quote;

const STARTER: &str = include_str!("../../templates/spec.md");

pub fn add(gate: &Gate, bead: &str, new: &NewCriterion) -> Result<StoredSpec> {
    let lock = gate.lock_specs()?;
    let current = gate.raw_spec(bead)?.map(|raw| raw.parse(bead)).transpose()?;
    let stored = spec::append(current.as_ref().map(|stored| stored.text.as_str()), new)
        .and_then(|text| StoredSpec::parse(text.as_bytes(), Some(bead)))
        .map_err(|problem| {
            Code::SpecInvalid
                .because(problem.message)
                .hint("nothing was stored; see `git ralph spec add -h`")
        })?;
    gate.set_spec(bead, &stored, &lock)?;
    Ok(stored)
}

/// An edit that cannot be stored stays in its file.
pub fn edit(gate: &Gate, bead: &str) -> Result<StoredSpec> {
    let before = gate.raw_spec(bead)?.map(|raw| raw.bytes);
    let drafts = gate.store.path("drafts");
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
        "your text is kept; mend it, then run `git ralph spec set {} -F {}`",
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
    let lock = gate.lock_specs()?;
    if gate.raw_spec(bead)?.map(|raw| raw.bytes) != before {
        bail!(
            Code::Conflict
                .because(format!("someone changed the spec of {bead} while you were editing it"))
                .hint(kept)
        );
    }
    gate.set_spec(bead, &stored, &lock)?;
    std::fs::remove_file(&draft)?;
    Ok(stored)
}

impl Gate {
    /// Taken around any change to the notes, and around the read that it builds on.
    pub fn lock_specs(&self) -> Result<Lock> {
        self.store.lock("notes")
    }

    /// Stores a spec in the bead's own note.
    pub fn set_spec(&self, bead: &str, stored: &StoredSpec, _lock: &Lock) -> Result<()> {
        let edit = NoteEdit {
            object: self.repo.write_blob(bead.as_bytes())?,
            note: Some(self.repo.write_blob(stored.text.as_bytes())?),
            anchored: true,
        };
        self.write_notes(NOTES_REF, &[edit], &format!("Set the spec of {bead}"))?;
        self.store.update_bead(bead, |record| record.had_spec = true)
    }

    /// Our lock does not hold back `git notes`, so a lost race is tried again.
    fn write_notes(&self, reference: &str, edits: &[NoteEdit], message: &str) -> Result<()> {
        loop {
            let notes = self.repo.notes(reference)?;
            let commit = self.repo.edit_notes(&notes, edits, None, message)?;
            let written = self.repo.update_ref(reference, &commit, notes.commit.as_ref(), message);
            if written.is_ok() || self.repo.resolve(reference)? == notes.commit {
                return written;
            }
        }
    }

    /// Removes a bead's spec from every source, and returns those that had one.
    pub fn remove_spec(&self, bead: &str) -> Result<Vec<Source>> {
        let _lock = self.lock_specs()?;
        let (sources, lineage) = (Sources::open(self)?, self.lineage_of(bead)?);
        let mut found = sources.all(bead, lineage.as_ref())?;
        found.extend(
            lineage.map(|lineage| sources.left_behind(&lineage)).transpose()?.unwrap_or_default(),
        );
        if found.is_empty() && !sources.had_spec(bead)? {
            bail!(
                not_found(bead)
                    .hint("there is nothing to remove; `git ralph status` lists the beads")
            );
        }
        let message = format!("Remove the spec of {bead}");
        let removal = |object: Oid| [NoteEdit { object, note: None, anchored: false }];
        if self.repo.resolve(NOTES_REF)?.is_some() {
            self.write_notes(NOTES_REF, &removal(self.repo.blob_id(bead.as_bytes())?), &message)?;
        }
        let mut removed = Vec::new();
        for RawSpec { source, .. } in found {
            match &source {
                _ if removed.contains(&source) => continue,
                Source::BeadNote => {}
                Source::FormerName { bead } => {
                    self.write_notes(
                        NOTES_REF,
                        &removal(self.repo.blob_id(bead.as_bytes())?),
                        &message,
                    )?;
                }
                Source::CommitNote { reference, commit } => {
                    self.write_notes(reference, &removal(commit.clone()), &message)?;
                }
                Source::Description { branch } => {
                    self.repo.unset_config(&format!("branch.{branch}.description"))?;
                }
            }
            removed.push(source);
        }
        self.store.update_bead(bead, |record| record.had_spec = false)?;
        Ok(removed)
    }
}
