//! Changing a spec in place: by one criterion, or in the user's editor.

use std::process::Command;

use anyhow::bail;

use super::Gate;
use super::specs::StoredSpec;
use crate::error::{Code, Context, Result};
use crate::git::Repo;
use crate::spec::{self, NewCriterion};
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
