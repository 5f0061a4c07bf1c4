//! Giving a bead its branch and worktree.

use std::path::PathBuf;

use anyhow::bail;

use super::{branch, edit};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::policy;
use crate::gate::worktree::copied::CopiedFiles;
use crate::gate::worktree::location;
use crate::git::Branch;
use crate::model::{BRANCH_PREFIX, BeadId, BranchName, StoredSpec};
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
    let policy = policy::load(&gate.repo)?;
    let _lock = gate.store.lock("worktrees")?;
    let existing = branch::find(&gate.repo, bead)?
        .map(|_| branch::require(&gate.repo, &policy, bead))
        .transpose()?;
    let (name, tip, origin) = match (&existing, from) {
        (Some(branch), Some(_)) => bail!(
            Code::Usage
                .because(format!(
                    "the branch {} exists already, so --from cannot apply",
                    branch.label()
                ))
                .hint(format!("run `git ralph start {}` to use it as it is", quote(bead)))
        ),
        (Some(branch), None) => (branch.name.clone(), Some(branch.tip.clone()), branch.label()),
        (None, Some(revision)) => {
            let stacked_on = branch::parse_id(revision)
                .ok()
                .and_then(|id| branch::find(&gate.repo, &id).ok().flatten());
            let (tip, origin) = match (gate.repo.commit_named(revision)?, stacked_on) {
                (None, Some(branch)) => (Some(branch.tip.clone()), branch.label()),
                (tip, _) => (tip, text::one_line(revision)),
            };
            (format!("{BRANCH_PREFIX}{bead}").into(), tip, origin)
        }
        (None, None) => (
            format!("{BRANCH_PREFIX}{bead}").into(),
            policy::receiver(&gate.repo, &policy.target)?.base,
            policy.target.to_string(),
        ),
    };
    let Some(tip) = tip else {
        bail!(
            Code::Usage
                .because(format!("`{origin}` names no commit"))
                .hint("give --from a branch, a bead or a commit")
        );
    };
    let checked_out = gate.repo.worktree_of(&name)?.map(|worktree| worktree.path);
    let path = branch::worktree_path(&gate.repo, bead);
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
        gate.repo.create_branch(&name, &tip, &origin)?;
    }
    let furnish = || {
        if checked_out.is_none() {
            location::make_worktree_root(&gate.repo)?;
            gate.repo.add_worktree(&path, &name)?;
            CopiedFiles::find(&gate.repo, &policy.config, policy.tip.as_ref())?
                .place(&gate.repo, &path, &tip)?;
        }
        spec.map_or(Ok(()), |spec| edit::set(gate, bead, spec, &edit::lock(&gate.store)?))
    };
    if let Err(error) = furnish() {
        // The first error is the one to report. A branch stays while it has a worktree.
        if checked_out.is_none() && gate.repo.discard_worktree(&path).is_ok() && is_new {
            gate.repo.delete_branch(&Branch { name, remote: None, tip }).ok();
        }
        return Err(error);
    }
    Ok(Started {
        worktree: checked_out.unwrap_or_else(|| branch::worktree_path(&gate.repo, bead)),
        branch: name,
        created: existing.is_none(),
    })
}
