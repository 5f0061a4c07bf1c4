//! Giving a bead its branch and worktree.

use std::path::PathBuf;

use anyhow::bail;

use super::{branch, edit};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::policy;
use crate::gate::worktree::copied::CopiedFiles;
use crate::gate::worktree::location;
use crate::git::{Branch, Repo};
use crate::model::{BRANCH_PREFIX, BeadId, BranchName, Oid, StoredSpec};
use crate::text::{self, quote};

pub struct Started {
    pub branch: BranchName,
    pub worktree: PathBuf,
    /// Whether the branch is new.
    pub created: bool,
}

/// Creates whatever the bead lacks, so running it again is harmless.
pub fn run(
    gate: &Gate,
    bead: &BeadId,
    spec: Option<&StoredSpec>,
    from: Option<&str>,
) -> Result<Started> {
    create(gate, bead, spec, from, false)
}

/// The same for a loop. git finishes its work even if we are killed, so no worktree is half made.
pub fn unattended(gate: &Gate, bead: &BeadId, spec: Option<&StoredSpec>) -> Result<Started> {
    create(gate, bead, spec, None, true)
}

fn create(
    gate: &Gate,
    bead: &BeadId,
    spec: Option<&StoredSpec>,
    from: Option<&str>,
    is_unattended: bool,
) -> Result<Started> {
    let (repo, policy) = (&gate.repo, policy::load(&gate.repo)?);
    let lock = gate.store.lock("worktrees")?;
    let existing =
        branch::find(repo, bead)?.map(|_| branch::require(repo, &policy, bead)).transpose()?;
    let (tip, origin) = match (&existing, from) {
        (Some(branch), Some(_)) => bail!(
            Code::Usage
                .because(format!(
                    "the branch {} exists already, so --from cannot apply",
                    branch.label()
                ))
                .hint(format!("run `git ralph start {}` to use it as it is", quote(bead)))
        ),
        (Some(branch), None) => (branch.tip.clone(), branch.label()),
        (None, Some(revision)) => starting_point(repo, revision)?,
        (None, None) => (
            policy::receiver(repo, &policy.target)?.require_base()?.clone(),
            policy.target.to_string(),
        ),
    };
    let name = existing
        .as_ref()
        .map_or_else(|| format!("{BRANCH_PREFIX}{bead}").into(), |it| it.name.clone());
    let checked_out = repo.worktree_of(&name)?.map(|worktree| worktree.path);
    let path = branch::worktree_path(repo, bead);
    if checked_out.is_none()
        && path.exists()
        && path.read_dir().map_or(true, |mut entries| entries.next().is_some())
    {
        bail!(
            Code::LocalChanges
                .because(format!("{} exists, and is not a checkout of {name}", path.display()))
                .hint(format!(
                    "switch that worktree back with `git switch {}`, or move the folder away",
                    quote(&name)
                ))
        );
    }
    let is_new = existing.as_ref().is_none_or(|branch| branch.remote.is_some());
    if is_new {
        repo.create_branch(&name, &tip, &origin, &lock.file)?;
    }
    let furnish = || {
        if checked_out.is_none() {
            location::make_worktree_root(repo)?;
            repo.add_worktree(&path, &name, is_unattended.then_some(&lock.file))?;
            CopiedFiles::find(repo, &policy.config, policy.tip.as_ref())?
                .place(repo, &path, &tip)?;
        }
        spec.map_or(Ok(()), |spec| edit::set(gate, bead, spec, &edit::lock(&gate.store)?))
    };
    if let Err(error) = furnish() {
        // Undo what was made, ignoring further errors. The branch stays if its worktree does.
        if checked_out.is_none() && repo.discard_worktree(&path).is_ok() && is_new {
            repo.delete_branch(&Branch { name, remote: None, tip }, &lock.file).ok();
        }
        return Err(error);
    }
    // A damaged record is for `doctor` to name.
    gate.store.update_bead(bead, |record| record.had_branch = true).ok();
    Ok(Started { worktree: checked_out.unwrap_or(path), branch: name, created: existing.is_none() })
}

/// The commit that a revision or else a bead names, and what to call it in the reflog.
fn starting_point(repo: &Repo, revision: &str) -> Result<(Oid, String)> {
    let shown = text::one_line(revision);
    if let Some(tip) = repo.commit_named(revision)? {
        return Ok((tip, shown));
    }
    let Ok(Some(bead)) = branch::parse_id(revision).and_then(|id| branch::find(repo, &id)) else {
        let hint = "give --from a branch, a bead or a commit";
        bail!(Code::Usage.because(format!("`{shown}` names no commit")).hint(hint));
    };
    Ok((bead.tip.clone(), bead.label()))
}
