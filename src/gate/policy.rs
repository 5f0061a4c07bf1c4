//! Which branches are protected, and by what configuration.

use anyhow::bail;

use super::Gate;
use crate::error::{Code, Failure, Result};
use crate::event::Observer;
use crate::git::Oid;
use crate::spec::{self, CONFIG_FILE, Config, Globs};
use crate::text::quote;

pub const USUAL_TARGETS: [&str; 3] = ["main", "master", "trunk"];

pub struct Policy {
    pub target: String,
    /// `None` before the target's first commit.
    pub tip: Option<Oid>,
    /// The target's config or, while that is broken, its last readable one.
    pub config: Config,
}

impl Policy {
    pub fn protects(&self, branch: &str) -> bool {
        branch == self.target || Globs::names(&self.config.protected, branch)
    }
}

/// A branch that is about to take in commits, as it stands before it does.
pub struct Receiver {
    pub name: String,
    pub base: Option<Oid>,
    /// What these reach does not count as arriving. The branch's tip comes first.
    pub settled: Vec<Oid>,
}

impl Receiver {
    /// Where the branch stands. That is `base`, unless a pushed bead is judged from its fork point.
    pub fn tip(&self) -> Option<&Oid> {
        self.base.as_ref().and(self.settled.first())
    }
}

impl Gate {
    /// `ralph.target`, else the remote's default branch, else the first usual name that exists.
    pub fn target_name(&self) -> Result<Option<String>> {
        if let Some(name) = self.repo.config.get("ralph.target") {
            return Ok(Some(name.trim_start_matches("refs/heads/").to_owned()));
        }
        let mut remotes = self.repo.remotes();
        remotes.sort_by_key(|remote| *remote != "origin");
        if let Some(remote) = remotes.first() {
            let prefix = format!("refs/remotes/{remote}/");
            let default = self.repo.symbolic(&format!("{prefix}HEAD"))?;
            // A clone of a checkout takes whatever branch was checked out there for the default.
            let default = default.as_deref().and_then(|name| name.strip_prefix(&prefix));
            if let Some(name) = default.filter(|name| !Config::default().requires_spec(name))
                && self.branch_tip(name)?.is_some()
            {
                return Ok(Some(self.renamed(name)?.unwrap_or(name).to_owned()));
            }
        }
        for name in USUAL_TARGETS {
            if self.branch_tip(name)?.is_some() {
                return Ok(Some(name.to_owned()));
            }
        }
        Ok(None)
    }

    /// The usual name that the local branch `name` has been given, as from master to main.
    fn renamed(&self, name: &str) -> Result<Option<&'static str>> {
        if self.repo.local_branch(name)?.is_none() {
            for usual in USUAL_TARGETS {
                let reference = format!("refs/heads/{usual}");
                let message = format!("Branch: renamed refs/heads/{name} to {reference}");
                let reflog = self.repo.reflog(&reference)?;
                if reflog.iter().any(|entry| entry.message == message) {
                    // The reflog expires, and the old name may be checked out again.
                    self.repo.set_config("ralph.target", usual).ok();
                    return Ok(Some(usual));
                }
            }
        }
        Ok(None)
    }

    /// The local branch or, as in a CI checkout, the remote's.
    fn branch_tip(&self, name: &str) -> Result<Option<Oid>> {
        match self.repo.local_branch(name)? {
            Some(branch) => Ok(Some(branch.tip)),
            None => Ok(self.repo.upstream(name)?.map(|branch| branch.tip)),
        }
    }

    pub fn policy(&self) -> Result<Policy> {
        let Some(target) = self.target_name()? else {
            bail!(
                Code::TargetNotFound
                    .because("there is no main, master or trunk branch with a commit on it")
                    .hint("make a first commit, or name the branch with `git config ralph.target BRANCH`")
            );
        };
        self.policy_for(target)
    }

    pub fn policy_for(&self, target: String) -> Result<Policy> {
        const LOOK_BACK: usize = 20;
        let tip = self.branch_tip(&target)?;
        let config = match (self.config_at(tip.as_ref(), &target), &tip) {
            (Ok(config), _) => config,
            // A typo must not unprotect the release branches.
            (Err(error), Some(tip)) if Failure::of(&error).code == Code::ConfigInvalid => {
                (self.repo.revisions_of(tip, CONFIG_FILE, LOOK_BACK)?.iter())
                    .find_map(|commit| self.config_at(Some(commit), &target).ok())
                    .unwrap_or_default()
            }
            (Err(error), _) => return Err(error),
        };
        Ok(Policy { target, tip, config })
    }

    /// The config committed at `commit`, which is on `branch`.
    pub fn config_at(&self, commit: Option<&Oid>, branch: &str) -> Result<Config> {
        let file =
            commit.map(|commit| self.repo.file_at(commit, CONFIG_FILE)).transpose()?.flatten();
        let parsed = file.map_or_else(|| Ok(Config::default()), |bytes| Config::parse(&bytes));
        Ok(parsed.map_err(|problem| {
            Code::ConfigInvalid.because(format!("{CONFIG_FILE} on {branch}, {problem}")).hint(
                format!("mend the file and commit it on {branch}; plain commits are never gated"),
            )
        })?)
    }

    /// Whether the config has an edit that the user may believe to be in force.
    pub fn has_uncommitted_config(&self) -> Result<bool> {
        let on_disk =
            self.repo.work_dir.as_ref().and_then(|dir| std::fs::read(dir.join(CONFIG_FILE)).ok());
        let Some(on_disk) = on_disk else { return Ok(false) };
        let committed = self
            .repo
            .resolve("HEAD")?
            .map(|head| self.repo.file_at(&head, CONFIG_FILE))
            .transpose()?
            .flatten();
        Ok(committed.map(|bytes| spec::decode(&bytes)) != Some(spec::decode(&on_disk)))
    }

    pub fn warn_of_uncommitted_config(&self, observer: &dyn Observer) -> Result<()> {
        if self.has_uncommitted_config()? {
            observer.warn(&format!(
                "{CONFIG_FILE} has uncommitted changes; only what the target has committed applies"
            ));
        }
        Ok(())
    }

    pub fn receiver(&self, name: &str) -> Result<Receiver> {
        let Some(base) = self.branch_tip(name)? else {
            bail!(Code::TargetNotFound.because(format!("the branch {name} does not exist")).hint(
                match self.repo.resolve("HEAD")? {
                    Some(_) => format!(
                        "create it with `git branch {}`, or check `git config ralph.target`",
                        quote(name)
                    ),
                    None => "make a first commit".to_owned(),
                }
            ));
        };
        self.receiver_at(name, Some(base))
    }

    pub fn receiver_at(&self, name: &str, base: Option<Oid>) -> Result<Receiver> {
        let settled = base.iter().cloned().chain(self.published(name)?).collect();
        Ok(Receiver { name: name.to_owned(), base, settled })
    }

    /// Where the branch stands on its upstream, and on the remotes that usually hold the project.
    /// Any other remote may be a contributor's or an agent's.
    pub fn published(&self, name: &str) -> Result<Vec<Oid>> {
        let mut branches = Vec::from_iter(
            self.repo
                .upstream(name)?
                .filter(|branch| !Config::default().requires_spec(&branch.name)),
        );
        for remote in
            self.repo.remotes().into_iter().filter(|remote| ["origin", "upstream"].contains(remote))
        {
            branches.extend(self.repo.branch(name, Some(remote))?);
        }
        Ok(branches.into_iter().map(|branch| branch.tip).collect())
    }

    /// The branch that `verify` judges against: `into`, the current one if it is protected, or
    /// else the target.
    pub fn destination(&self, policy: &Policy, into: Option<&str>) -> Result<String> {
        Ok(match into {
            Some(name) => name.to_owned(),
            None => self
                .repo
                .current_branch()?
                .filter(|name| policy.protects(name))
                .unwrap_or_else(|| policy.target.clone()),
        })
    }
}
