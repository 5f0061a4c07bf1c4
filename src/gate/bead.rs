//! From the name of a bead to its branch and worktree.

use std::path::PathBuf;

use anyhow::bail;

use super::Gate;
use super::policy::Policy;
use crate::error::{Code, Result};
use crate::git::{Branch, Repo};
use crate::text::{self, quote};

pub const BRANCH_PREFIX: &str = "ralph/";
const MAX_ID_BYTES: usize = 200;

pub fn id_of(branch: &str) -> &str {
    branch.strip_prefix(BRANCH_PREFIX).unwrap_or(branch)
}

/// The id in what the user typed. A valid one is safe in a ref, a path and a git argument.
pub fn parse_id(typed: &str) -> Result<&str> {
    let id = id_of(typed.strip_prefix("refs/heads/").unwrap_or(typed));
    let refuse = |why: &str| {
        Code::Usage
            .because(format!("`{}` cannot be a bead: {why}", text::cut(&text::one_line(typed), 80)))
    };
    if id.len() > MAX_ID_BYTES {
        bail!(refuse("it is longer than the limit of 200 bytes").hint("choose a shorter name"));
    }
    if !Repo::is_branch_name(id) || id.chars().any(|c| c.is_control() || c.is_whitespace()) {
        bail!(
            refuse("git would not take it as a branch name")
                .hint("use letters, digits, `-` and `.`, as in `beads-123`")
        );
    }
    if id.to_lowercase().strip_prefix("gate-").is_some_and(|n| n.parse::<u64>().is_ok()) {
        bail!(
            refuse("the names gate-N belong to the gate's worktrees").hint("choose another name")
        );
    }
    Ok(id)
}

impl Gate {
    /// The branch `ralph/ID` or `ID`: a local one, else a remote-tracking one.
    pub fn find_branch(&self, id: &str) -> Result<Option<Branch>> {
        let mut found = Vec::new();
        for remote in std::iter::once(None).chain(self.repo.remotes().into_iter().map(Some)) {
            for name in [&format!("{BRANCH_PREFIX}{id}"), id] {
                found.extend(self.repo.branch(name, remote)?);
            }
            if remote.is_none() && !found.is_empty() {
                break;
            }
        }
        if found.iter().any(|branch| branch.tip != found[0].tip) {
            let labels: Vec<String> = found.iter().map(Branch::label).collect();
            bail!(
                Code::BeadAmbiguous
                    .because(format!("the branches {} differ, and each could be {id}", labels.join(" and ")))
                    .hint("keep one local branch of that name: rename the other with `git branch -m`, or create one with `git switch`")
            );
        }
        Ok(found.into_iter().next())
    }

    pub fn bead_branch(&self, policy: &Policy, id: &str) -> Result<Branch> {
        match self.find_branch(id)? {
            Some(branch) if policy.protects(&branch.name) => bail!(
                Code::Usage
                    .because(format!("{id} is a protected branch, not a bead"))
                    .hint("name a bead; `git ralph status` lists them")
            ),
            Some(branch) => Ok(branch),
            None => bail!(
                Code::BeadNotFound
                    .because(format!("there is no branch {BRANCH_PREFIX}{id} or {id}"))
                    .hint(format!("list the beads with `git ralph status`, or create this one with `git ralph start {}`", quote(id)))
            ),
        }
    }

    /// The bead whose branch is checked out here.
    pub fn current_bead(&self, policy: &Policy) -> Result<String> {
        match self.repo.current_branch()? {
            Some(name) if !policy.protects(&name) => Ok(id_of(&name).to_owned()),
            _ => bail!(
                Code::Usage
                    .because("no bead is checked out here")
                    .hint("name one; `git ralph status` lists them")
            ),
        }
    }

    /// Where `start` puts the bead's worktree.
    pub fn bead_worktree(&self, id: &str) -> PathBuf {
        self.worktree_root().join(format!("ralph-{}", id.replace('/', "--")))
    }

    /// The name of the lock that a loop holds on its bead.
    pub fn loop_lock(id: &str) -> String {
        format!("loop-{}", crate::store::digest(id))
    }

    pub fn has_live_loop(&self, id: &str) -> Result<bool> {
        let name = Self::loop_lock(id);
        Ok(self.store.path(&format!("locks/{name}")).exists()
            && self.store.try_lock(&name)?.is_none())
    }
}
