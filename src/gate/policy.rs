//! Which branches are protected, and by what configuration.

use anyhow::bail;

use crate::error::{Code, Failure, Result};
use crate::git::{Moved, RemoteBranch, Repo};
use crate::model::{BranchName, Observer, Oid};
use crate::project;
use crate::spec::{self, CONFIG_FILE, Config, Globs};
use crate::text::quote;

pub const USUAL_TARGETS: [&str; 3] = ["main", "master", "trunk"];

pub struct Policy {
    pub target: BranchName,
    /// `None` before the target's first commit.
    pub tip: Option<Oid>,
    /// The target's config as it is written or, while that is broken, its last readable one. Every hook
    /// loads it, so nothing is detected for it; `Receiver::config` has the criteria.
    pub config: Config,
}

impl Policy {
    /// Writes down a target that is known only from a rename, since the reflog expires and the old
    /// name may be checked out again. Commands that only ask questions do not call this.
    pub fn save_target(&self, repo: &Repo) {
        let default = remote_default(repo).ok().flatten();
        if repo.config.get("ralph.target").is_none()
            && default.is_some_and(|name| name != self.target)
        {
            repo.set_config("ralph.target", &self.target).ok();
        }
    }

    pub fn protects(&self, branch: &str) -> bool {
        self.target == branch || Globs::names(&self.config.protected, branch)
    }
}

/// A branch that is about to take in commits, as it stands before it does.
pub struct Receiver {
    pub name: BranchName,
    pub base: Option<Oid>,
    /// What these reach does not count as arriving. The branch's tip comes first.
    pub settled: Vec<Oid>,
}

impl Receiver {
    /// Where the branch stands. That is `base`, unless a pushed bead is judged from its fork point.
    pub fn tip(&self) -> Option<&Oid> {
        self.base.as_ref().and(self.settled.first())
    }

    pub fn require_base(&self) -> Result<&Oid, Failure> {
        let unborn = || Code::TargetNotFound.because("the target has no commits");
        self.base.as_ref().ok_or_else(|| unborn().hint("commit to it first"))
    }

    pub fn config(&self, repo: &Repo) -> Result<Config> {
        config_at(repo, self.base.as_ref(), &self.name)
    }
}

/// `ralph.target`, else the remote's default branch, else the first usual name that exists.
pub fn target_name(repo: &Repo) -> Result<Option<BranchName>> {
    if let Some(name) = repo.config.get("ralph.target") {
        return Ok(Some(name.trim_start_matches("refs/heads/").into()));
    }
    if let Some(name) = remote_default(repo)? {
        return Ok(Some(renamed(repo, &name)?.map_or(name, BranchName::from)));
    }
    for name in USUAL_TARGETS {
        if branch_tip(repo, name)?.is_some() {
            return Ok(Some(name.into()));
        }
    }
    Ok(None)
}

fn remote_default(repo: &Repo) -> Result<Option<BranchName>> {
    let Some(remote) = repo.remotes().into_iter().min_by_key(|remote| *remote != "origin") else {
        return Ok(None);
    };
    let prefix = format!("refs/remotes/{remote}/");
    let default = repo.symbolic(&format!("{prefix}HEAD"))?;
    // A clone of a checkout takes whatever branch was checked out there for the default.
    match default.as_deref().and_then(|name| name.strip_prefix(&prefix)) {
        Some(name) if !Config::default().requires_spec(name) => {
            Ok(branch_tip(repo, name)?.map(|_| name.into()))
        }
        _ => Ok(None),
    }
}

/// The usual name that the local branch `name` has been given, as from master to main.
fn renamed(repo: &Repo, name: &str) -> Result<Option<&'static str>> {
    if repo.local_branch(name)?.is_none() {
        for usual in USUAL_TARGETS {
            let reflog = repo.reflog(&format!("refs/heads/{usual}"))?;
            if reflog
                .iter()
                .any(|entry| matches!(&entry.reason, Moved::Renamed { from } if from == name))
            {
                return Ok(Some(usual));
            }
        }
    }
    Ok(None)
}

/// The local branch or, as in a CI checkout, the remote's. The name may also be one like `origin/main`.
fn branch_tip(repo: &Repo, name: &str) -> Result<Option<Oid>> {
    match repo.local_branch(name)? {
        Some(branch) => Ok(Some(branch.tip)),
        None => match (repo.upstream(name)?, name.split_once('/')) {
            (None, Some((remote, name))) if repo.remotes().contains(&remote) => {
                Ok(repo.branch(name, Some(remote))?.map(|branch| branch.tip))
            }
            (upstream, _) => Ok(upstream.map(|branch| branch.tip)),
        },
    }
}

pub fn load(repo: &Repo) -> Result<Policy> {
    let Some(target) = target_name(repo)? else {
        bail!(
            Code::TargetNotFound
                .because("there is no main, master or trunk branch with a commit on it")
                .hint(
                    "make a first commit, or name the branch with `git config ralph.target BRANCH`"
                )
        );
    };
    for_target(repo, target)
}

pub fn for_target(repo: &Repo, target: BranchName) -> Result<Policy> {
    const LOOK_BACK: usize = 20;
    let tip = branch_tip(repo, &target)?;
    let config = match (written_at(repo, tip.as_ref(), &target), &tip) {
        (Ok(config), _) => config,
        // A typo must not unprotect the release branches.
        (Err(error), Some(tip)) if Failure::of(&error).code == Code::ConfigInvalid => {
            (repo.revisions_of(tip, CONFIG_FILE, LOOK_BACK)?.iter())
                .find_map(|commit| written_at(repo, Some(commit), &target).ok())
                .unwrap_or_default()
        }
        (Err(error), _) => return Err(error),
    };
    Ok(Policy { target, tip, config })
}

/// The config that applies at `commit`, which is on `branch`.
pub fn config_at(repo: &Repo, commit: Option<&Oid>, branch: &str) -> Result<Config> {
    let config = written_at(repo, commit, branch)?;
    match commit {
        Some(commit) if config.detect => project::with_detected(repo, commit, config),
        _ => Ok(config),
    }
}

fn written_at(repo: &Repo, commit: Option<&Oid>, branch: &str) -> Result<Config> {
    let file = commit.map(|commit| repo.file_at(commit, CONFIG_FILE)).transpose()?.flatten();
    let parsed = file.map_or_else(|| Ok(Config::default()), |bytes| Config::parse(&bytes));
    Ok(parsed.map_err(|problem| {
        Code::ConfigInvalid
            .because(format!("{CONFIG_FILE} on {branch}, {problem}"))
            .hint(format!("fix the file and commit it on {branch}; plain commits are never gated"))
    })?)
}

/// Whether the config has an edit that the user may believe to be in force.
pub fn has_uncommitted_config(repo: &Repo) -> Result<bool> {
    let on_disk = repo.work_dir.as_ref().and_then(|dir| std::fs::read(dir.join(CONFIG_FILE)).ok());
    let Some(on_disk) = on_disk else { return Ok(false) };
    let committed =
        repo.resolve("HEAD")?.map(|head| repo.file_at(&head, CONFIG_FILE)).transpose()?.flatten();
    Ok(committed.map(|bytes| spec::decode(&bytes)) != Some(spec::decode(&on_disk)))
}

pub fn warn_of_uncommitted_config(repo: &Repo, observer: &dyn Observer) -> Result<()> {
    if has_uncommitted_config(repo)? {
        observer.warn(&format!(
            "{CONFIG_FILE} has uncommitted changes; only what the target has committed applies"
        ));
    }
    Ok(())
}

/// Goes by what was last fetched, and asks no remote.
pub fn warn_if_behind(repo: &Repo, target: &BranchName, observer: &dyn Observer) -> Result<()> {
    let Some((ours, theirs)) = repo.local_branch(target)?.zip(repo.upstream(target)?) else {
        return Ok(());
    };
    if !repo.is_ancestor(&theirs.tip, &ours.tip)? {
        observer.warn(&format!(
            "{target} is behind {}, whose new commits no bead is judged with; pull them first",
            theirs.label()
        ));
    }
    Ok(())
}

pub fn receiver(repo: &Repo, name: &BranchName) -> Result<Receiver> {
    let Some(base) = branch_tip(repo, name)? else {
        bail!(Code::TargetNotFound.because(format!("the branch {name} does not exist")).hint(
            match repo.resolve("HEAD")? {
                Some(_) => format!(
                    "create it with `git branch {}`, or check `git config ralph.target`",
                    quote(name)
                ),
                None => "make a first commit".to_owned(),
            }
        ));
    };
    receiver_at(repo, name, Some(base))
}

pub fn receiver_at(repo: &Repo, name: &BranchName, base: Option<Oid>) -> Result<Receiver> {
    let settled = base.iter().cloned().chain(published(repo, name)?).collect();
    Ok(Receiver { name: name.clone(), base, settled })
}

/// Where the branch stands on its upstream, and on the remotes that usually hold the project.
/// Any other remote may be a contributor's or an agent's.
pub fn published(repo: &Repo, name: &str) -> Result<Vec<Oid>> {
    let mut branches = Vec::from_iter(
        repo.upstream(name)?.filter(|branch| !Config::default().requires_spec(&branch.name)),
    );
    for remote in
        repo.remotes().into_iter().filter(|remote| ["origin", "upstream"].contains(remote))
    {
        branches.extend(repo.branch(name, Some(remote))?);
    }
    Ok(branches.into_iter().map(|branch| branch.tip).collect())
}

/// The target's counterpart on the forge that has the project's issues and pull requests.
pub fn on_forge(repo: &Repo, target: &BranchName) -> Result<RemoteBranch> {
    let remotes = repo.remotes();
    let followed = |key: &str| repo.config.get(&format!("branch.{target}.{key}"));
    let only = remotes.first().copied().filter(|_| remotes.len() == 1);
    let usual = [Some("upstream"), followed("remote"), Some("origin"), only];
    let usual = usual.into_iter().flatten().find(|name| remotes.contains(name));
    let Some(remote) =
        repo.config.get("ralph.forgeremote").or(usual).filter(|it| remotes.contains(it))
    else {
        bail!(Code::Usage.because("no remote is known to lead to the project's forge").hint(
            "add one with `git remote add`, or name it with `git config ralph.forgeRemote REMOTE`"
        ));
    };
    let name = followed("merge").filter(|_| followed("remote") == Some(remote)).unwrap_or(target);
    Ok(RemoteBranch { remote: remote.into(), name: name.trim_start_matches("refs/heads/").into() })
}

/// The branch that `verify` judges against: `into`, the current one if it is protected, or
/// else the target.
pub fn destination(repo: &Repo, policy: &Policy, into: Option<&str>) -> Result<BranchName> {
    Ok(match into {
        Some(name) => name.into(),
        None => repo
            .current_branch()?
            .filter(|name| policy.protects(name))
            .unwrap_or_else(|| policy.target.clone()),
    })
}

/// The policy, and the branch that `destination` names as it stands now.
pub fn load_with_receiver(repo: &Repo, into: Option<&str>) -> Result<(Policy, Receiver)> {
    let policy = load(repo)?;
    let receiver = receiver(repo, &destination(repo, &policy, into)?)?;
    Ok((policy, receiver))
}
