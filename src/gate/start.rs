//! Giving a bead its branch and worktree.

use std::path::PathBuf;

use anyhow::bail;

use super::Gate;
use super::bead::BRANCH_PREFIX;
use super::specs::StoredSpec;
use super::workspace::Copies;
use crate::error::{Code, Result};
use crate::git::Branch;
use crate::text::{self, quote};

pub struct Started {
    pub branch: String,
    pub worktree: PathBuf,
    /// Whether the branch is new.
    pub created: bool,
}

impl Gate {
    /// Creates whatever the bead lacks, so running it again is harmless.
    pub fn start(
        &self,
        bead: &str,
        spec: Option<&StoredSpec>,
        from: Option<&str>,
    ) -> Result<Started> {
        let policy = self.policy()?;
        let _lock = self.store.lock("worktrees")?;
        let existing =
            self.find_branch(bead)?.map(|_| self.bead_branch(&policy, bead)).transpose()?;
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
                let stacked_on = super::bead::parse_id(revision)
                    .ok()
                    .and_then(|id| self.find_branch(id).ok().flatten());
                let (tip, origin) = match (self.repo.commit_named(revision)?, stacked_on) {
                    (None, Some(branch)) => (Some(branch.tip.clone()), branch.label()),
                    (tip, _) => (tip, text::one_line(revision)),
                };
                (format!("{BRANCH_PREFIX}{bead}"), tip, origin)
            }
            (None, None) => (
                format!("{BRANCH_PREFIX}{bead}"),
                self.receiver(&policy.target)?.base,
                policy.target.clone(),
            ),
        };
        let Some(tip) = tip else {
            bail!(
                Code::Usage
                    .because(format!("`{origin}` names no commit"))
                    .hint("give --from a branch, a bead or a commit")
            );
        };
        let checked_out = self.repo.worktree_of(&name)?.map(|worktree| worktree.path);
        let path = self.bead_worktree(bead);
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
            self.repo.create_branch(&name, &tip, &origin)?;
        }
        let furnish = || {
            if checked_out.is_none() {
                self.make_worktree_root()?;
                self.repo.add_worktree(&path, &name)?;
                Copies::find(self, &policy.config, policy.tip.as_ref())?
                    .place(self, &path, &tip)?;
            }
            spec.map_or(Ok(()), |spec| self.set_spec(bead, spec, &self.lock_specs()?))
        };
        if let Err(error) = furnish() {
            // The first error is the one to report. A branch stays while it has a worktree.
            if checked_out.is_none() && self.repo.discard_worktree(&path).is_ok() && is_new {
                self.repo.delete_branch(&Branch { name, remote: None, tip }).ok();
            }
            return Err(error);
        }
        Ok(Started {
            worktree: checked_out.unwrap_or_else(|| self.bead_worktree(bead)),
            branch: name,
            created: existing.is_none(),
        })
    }
}
