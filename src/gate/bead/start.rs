//! Giving a bead its branch and worktree.

use std::path::{Path, PathBuf};

use anyhow::bail;

use super::{branch, edit};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::policy;
use crate::gate::worktree::copied::CopiedFiles;
use crate::gate::worktree::location::{self, Location};
use crate::git::{Branch, Repo};
use crate::model::{BRANCH_PREFIX, BeadId, BranchName, Oid, StoredSpec};
use crate::store::Guarded;
use crate::text::{self, quote};

pub struct Started {
    pub branch: BranchName,
    /// Where its files really are.
    pub worktree: PathBuf,
    /// The path that we print, which may be a link to the worktree.
    pub shown: PathBuf,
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
    create(gate, bead, spec, from, None)
}

/// The same for a loop, whose new branch starts at its `target`. git finishes its work even if we are
/// killed, so no worktree is half made.
pub fn unattended(
    gate: &Gate,
    bead: &BeadId,
    spec: Option<&StoredSpec>,
    target: &BranchName,
) -> Result<Started> {
    create(gate, bead, spec, None, Some(target))
}

fn create(
    gate: &Gate,
    bead: &BeadId,
    spec: Option<&StoredSpec>,
    from: Option<&str>,
    of_loop: Option<&BranchName>,
) -> Result<Started> {
    let repo = &gate.repo;
    let policy = policy::load(&gate.repo)?;
    let lock = gate.store.lock(Guarded::Worktrees)?;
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
        (None, None) => {
            let target = of_loop.unwrap_or(&policy.target);
            (policy::receiver(repo, target)?.require_base()?.clone(), target.to_string())
        }
    };
    let name = existing
        .as_ref()
        .map_or_else(|| format!("{BRANCH_PREFIX}{bead}").into(), |existing| existing.name.clone());
    let checked_out = repo.worktree_of(&name)?.map(|worktree| worktree.path);
    let location = Location::of_beads(repo);
    let folder = branch::worktree_name(bead);
    let shown = location.shown(&folder);
    if checked_out.is_none() && is_occupied(&shown) {
        bail!(
            Code::LocalChanges
                .because(format!("{} exists, and is not a checkout of {name}", shown.display()))
                .hint(format!(
                    "switch that worktree back with `git switch {}`, or move the folder away",
                    quote(&name)
                ))
        );
    }
    let path = checked_out.clone().unwrap_or_else(|| free_path(&location, &folder));
    let is_new = existing.as_ref().is_none_or(|branch| branch.remote.is_some());
    if is_new {
        repo.create_branch(&name, &tip, &origin, &lock.file)?;
    }
    let furnish = || {
        repo.share_hooks_path()?;
        // The link comes first, so that a kill leaves no worktree without one. `git clean` removes links.
        if checked_out.is_none() || path == location.real(&folder) {
            location.make(repo)?;
            location.link(&folder, &path)?;
        }
        if checked_out.is_none() {
            repo.add_worktree(&path, &name, of_loop.map(|_| &lock.file))?;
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
        location::remove_dead_link(&shown);
        return Err(error);
    }
    gate.store.update_bead(bead, |record| record.is_undone = false).ok();
    let shown = if location::resolve(&shown) == path { shown } else { path.clone() };
    Ok(Started { worktree: path, shown, branch: name, created: existing.is_none() })
}

fn is_occupied(path: &Path) -> bool {
    path.exists() && path.read_dir().map_or(true, |mut entries| entries.next().is_some())
}

/// A clone that had this one's path before may have left a worktree of that name, with work in it.
fn free_path(location: &Location, folder: &str) -> PathBuf {
    let mut path = location.real(folder);
    let mut number = 1;
    while is_occupied(&path) {
        number += 1;
        path = location.real(&format!("{folder}~{number}"));
    }
    path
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
