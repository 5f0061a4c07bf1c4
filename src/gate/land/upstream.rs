//! Landing on the remote first: what to build on, and the push.

use std::fs::File;

use anyhow::bail;

use super::combine::Strategy;
use super::journal::Journal;
use crate::context::Gate;
use crate::error::{Code, Failure, Result, contain};
use crate::gate::policy;
use crate::git::{Authorship, Merged, RemoteBranch, Repo};
use crate::model::{BranchName, Observer, Oid, PULL_PREFIX};
use crate::text::{self, quote};

/// The target's upstream, as just fetched.
pub struct Upstream {
    pub branch: RemoteBranch,
    /// `None` if the remote has no such branch yet.
    pub tip: Option<Oid>,
}

pub enum Pushed {
    Published,
    /// Someone else pushed first.
    Lost,
}

/// Where `--push` lands.
pub fn destination(repo: &Repo, target: &BranchName) -> Result<RemoteBranch> {
    let Some(branch) = repo.push_destination(target)? else {
        bail!(Code::Usage.because(format!("{target} has no remote branch to be pushed to")).hint(
            format!("name one with `git branch --set-upstream-to REMOTE/BRANCH {}`", quote(target))
        ));
    };
    Ok(branch)
}

/// Whether the server itself refused a push, and so is likely to refuse the next.
pub fn is_refusal_by_server(failure: &Failure) -> bool {
    let said = failure.detail.as_deref().unwrap_or_default();
    failure.code == Code::GitFailed
        && ["[remote rejected]", "error: 403", "Permission to "]
            .iter()
            .any(|sign| said.contains(sign))
}

impl Upstream {
    pub fn fetch(repo: &Repo, target: &BranchName) -> Result<Self> {
        let branch = destination(repo, target)?;
        Ok(Self { tip: repo.fetch_branch(&branch)?, branch })
    }

    pub fn holds(&self, repo: &Repo, commit: &Oid) -> Result<bool> {
        match &self.tip {
            Some(tip) if repo.has_commit(commit) => repo.is_ancestor(commit, tip),
            _ => Ok(false),
        }
    }

    /// The upstream's tip together with the target's unpublished commits. Those are merged, never
    /// rewritten, so that the target can fast-forward to whatever is built on the result.
    pub fn with_local(
        &self,
        repo: &Repo,
        target: &BranchName,
        local: &Oid,
        strategy: Strategy,
    ) -> Result<Oid> {
        let Some(tip) = &self.tip else { return Ok(local.clone()) };
        match repo.merge_base(tip, local)? {
            Some(fork) if fork == *local => return Ok(tip.clone()),
            Some(fork) if fork == *tip => return Ok(local.clone()),
            _ => {}
        }
        let label = self.branch.label();
        let pull = format!("run `git pull --rebase` on {target}, then merge again");
        if strategy == Strategy::FastForwardOnly {
            bail!(Code::Usage.because(format!("{target} and {label} have diverged")).hint(pull));
        }
        match repo.merge_trees(tip, local)? {
            Merged::Clean(tree) => {
                let message = format!("Merge unpublished commits of {target} into {label}\n");
                repo.commit_tree(&tree, &[tip.clone(), local.clone()], &message, Authorship::User)
            }
            Merged::Conflict(paths) => {
                let paths = text::some_of(&paths);
                let message =
                    format!("unpublished commits of {target} conflict with {label} in {paths}");
                bail!(Code::TargetBusy.because(message).hint(pull))
            }
        }
    }

    /// Pushes the journal's commit, never with force. Once it is published, the journal stays
    /// until the target here has followed.
    pub fn push(
        &self,
        gate: &Gate,
        journal: &Journal,
        lock: &File,
        observer: &dyn Observer,
    ) -> Result<Pushed> {
        let repo = &gate.repo;
        let store = &gate.store;
        let commit = &journal.commit;
        // A new branch still shares its history with those that the remote has.
        let published = match &self.tip {
            Some(tip) => vec![tip.clone()],
            None if journal.target.starts_with(PULL_PREFIX) => vec![journal.base.clone()],
            None => policy::published(repo, &journal.target)?,
        };
        repo.publish_submodules(commit, &published)?;
        journal.save(store)?;
        let Err(Failure { message, detail, .. }) =
            contain(repo.push_branch(&self.branch, commit, lock))?
        else {
            return Ok(Pushed::Published);
        };
        let label = self.branch.label();
        let failure = |outcome: &str, hint: &str| {
            let said = detail.clone().unwrap_or_default();
            Code::GitFailed.because(format!("{message}, {outcome}")).detail(said).hint(hint)
        };
        // Only the remote can tell a lost race from a rejection, or from a lost reply.
        let Ok(now) = contain(Self::fetch(repo, &journal.target))? else {
            let hint = "fix what git reports, then merge again; nothing lands twice";
            bail!(failure(&format!("and {label} cannot be reached to see what it holds"), hint));
        };
        if now.holds(repo, commit)? {
            // A remote may have several push URLs, and another one may have refused.
            observer
                .warn(&format!("{label} has the landing, but `git push` also reported an error:"));
            for line in detail.iter().flat_map(|said| said.lines()) {
                observer.note(line);
            }
            return Ok(Pushed::Published);
        }
        journal.forget(store)?;
        if now.tip == self.tip {
            let hint = "fix what git reports, then merge again; the pass is cached";
            let failure = failure(&format!("so nothing landed on {label}"), hint);
            if is_refusal_by_server(&failure) && !journal.target.starts_with(PULL_PREFIX) {
                let message = format!(
                    "{}; if it takes only pull requests, use --pr in place of --push",
                    failure.message
                );
                bail!(Failure { message, ..failure });
            }
            bail!(failure);
        }
        Ok(Pushed::Lost)
    }
}
