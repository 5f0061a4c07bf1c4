//! Where pull requests go, and from where.

use anyhow::bail;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Failure, Result, contain};
use crate::forge::Forge;
use crate::gate::policy;
use crate::git::{RemoteBranch, Repo};
use crate::model::{BeadId, BranchName, Observer, Oid, PULL_PREFIX};
use crate::text::quote;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// The branch here, which does not move.
    pub target: BranchName,
    /// Its counterpart on the forge.
    pub base: RemoteBranch,
    /// The remote that takes our branches.
    pub head: String,
}

impl Route {
    pub fn to(repo: &Repo, target: &BranchName) -> Result<Self> {
        let base = policy::on_forge(repo, target)?;
        let head =
            repo.push_destination(PULL_PREFIX)?.map_or_else(|| base.remote.clone(), |it| it.remote);
        Ok(Self { target: target.clone(), base, head })
    }

    /// To the branch that beads land on when none is named.
    pub fn usual(repo: &Repo) -> Result<Self> {
        Self::to(repo, &policy::destination(repo, &policy::load(repo)?, None)?)
    }

    /// The route of a loop, which has the `label` as its target.
    pub fn labelled(repo: &Repo, label: &BranchName) -> Result<Self> {
        let usual = Self::usual(repo)?;
        match label.strip_prefix(&format!("{}/", usual.base.remote)) {
            Some(name) if *label != usual.label() => Self::to(repo, &name.into()),
            _ => Ok(usual),
        }
    }

    /// Such as `origin/main`. Beads are judged against that, whatever the branch here holds.
    pub fn label(&self) -> BranchName {
        self.base.label().into()
    }

    pub fn forge<'a>(&self, repo: &Repo, observer: &'a dyn Observer) -> Result<Forge<'a>> {
        Forge::of(repo, [&self.base.remote, &self.head], observer)
    }

    /// Returns where the base stands now.
    pub fn fetch(&self, repo: &Repo) -> Result<Oid> {
        Ok(repo.fetch_branch(&self.base)?.ok_or_else(|| {
            Code::TargetNotFound
                .because(format!("{} has no branch {}", self.base.remote, self.base.name))
                .hint(format!(
                    "push it first, with `git push {} {}`",
                    quote(&self.base.remote),
                    quote(&self.target)
                ))
        })?)
    }

    /// Fails unless we can push a branch and open a pull request. It also fetches the base.
    pub fn check(&self, repo: &Repo, observer: &dyn Observer) -> Result<()> {
        self.forge(repo, observer)?.check_access()?;
        let tip = self.fetch(repo)?;
        let trial =
            RemoteBranch { remote: self.head.clone(), name: format!("{PULL_PREFIX}trial-{tip}") };
        if let Err(Failure { detail, .. }) = contain(repo.try_push(&trial, &tip))? {
            bail!(
                Code::GitFailed
                    .because(format!("git may not push to {}", self.head))
                    .detail(detail.unwrap_or_default())
                    .hint("give git a login with write access, or make origin your fork and call this remote upstream")
            );
        }
        Ok(())
    }

    /// A pull request must not publish what the user has kept on the branch here.
    pub fn require_published_base(&self, repo: &Repo, bead: &BeadId, tip: &Oid) -> Result<()> {
        let Some(local) = repo.local_branch(&self.target)? else { return Ok(()) };
        let base = policy::receiver(repo, &self.label())?;
        if let Some(fork) = repo.merge_base(&local.tip, tip)?
            && !repo.is_ancestor(&fork, base.require_base()?)?
        {
            bail!(
                Code::Usage
                    .because(format!(
                        "{bead} builds on commits of {} that {} lacks",
                        self.target,
                        self.label()
                    ))
                    .hint(format!(
                        "publish them first, or in its worktree run `git rebase --onto {} {}`",
                        quote(&self.label()),
                        fork.short()
                    ))
            );
        }
        Ok(())
    }
}
