//! Exchanging single refs with a remote. Every call has a time limit.

use std::fs::File;
use std::time::Duration;

use super::{Git, Repo};
use crate::error::{Code, Result};
use crate::model::Oid;
use crate::spec::parse_duration;

/// A fetch that writes only the refs that it names. Without the empty refmap, a configured notes
/// refspec would overwrite the local notes.
pub(super) const BARE_FETCH: [&str; 6] =
    ["fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="];

const TIMEOUT_KEY: &str = "ralph.remotetimeout";
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);

/// A branch as a remote has it.
#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct RemoteBranch {
    pub remote: String,
    pub name: String,
}

impl RemoteBranch {
    pub fn label(&self) -> String {
        format!("{}/{}", self.remote, self.name)
    }
}

/// The address of a remote on another machine, without any login.
pub struct RemoteUrl {
    pub host: String,
    /// Its scheme, host and port, if git reaches it over the web.
    pub web: Option<String>,
    pub path: String,
}

impl RemoteUrl {
    /// `None` for a folder.
    pub fn parse(text: &str) -> Option<Self> {
        let url = gix::url::parse(text).ok()?;
        let host = url.host()?.to_owned();
        let scheme = url.scheme.as_str();
        let port = url.port.map(|port| format!(":{port}")).unwrap_or_default();
        let web = matches!(scheme, "http" | "https").then(|| format!("{scheme}://{host}{port}"));
        Some(Self { host, web, path: url.path.to_string() })
    }
}

impl Repo {
    /// As git would use it. If `insteadOf` makes a folder of it, as it was written.
    pub fn remote_url(&self, remote: &str) -> Result<Option<RemoteUrl>> {
        let used = self.git().args(["remote", "get-url", "--", remote]).text()?;
        let written = self.config.get(&format!("remote.{remote}.url"));
        Ok(RemoteUrl::parse(&used).or_else(|| RemoteUrl::parse(written?)))
    }

    /// Fails if the remote would not let us push at all. It sends nothing.
    pub fn try_push(&self, to: &RemoteBranch, commit: &Oid) -> Result<()> {
        self.git_for_remote()?
            .args(["push", "-q", "--dry-run", "--no-follow-tags", "--no-recurse-submodules", "--"])
            .args([&to.remote, &format!("{commit}:refs/heads/{}", to.name)])
            .run()
    }

    /// Where a remote's ref stands at this moment; `None` if it has no such ref.
    pub fn listed_tip(&self, remote: &str, reference: &str) -> Result<Option<Oid>> {
        let listing = self.git_for_remote()?.args(["ls-remote", "--", remote, reference]).text()?;
        Ok(listing.split('\t').next().and_then(Oid::parse))
    }

    /// How long a git command may take if it reaches a remote.
    pub(super) fn remote_timeout(&self) -> Result<Duration> {
        let Some(value) = self.config.get(TIMEOUT_KEY) else { return Ok(DEFAULT_TIMEOUT) };
        Ok(parse_duration(value).ok_or_else(|| {
            Code::ConfigInvalid
                .because(format!(
                    "git config ralph.remoteTimeout is `{value}`, which is no duration"
                ))
                .hint("write seconds, or a duration such as 90s or 10m")
        })?)
    }

    fn git_for_remote(&self) -> Result<Git> {
        Ok(self.git().reaching_remote(self.remote_timeout()?, None))
    }

    /// Where `git push` would send the branch. With no setting, that is `origin` or the only remote.
    pub fn push_destination(&self, branch: &str) -> Result<Option<RemoteBranch>> {
        let remotes = self.remotes();
        let configured = |key: &str| self.config.get(&format!("branch.{branch}.{key}"));
        let usual = if let [only] = remotes[..] { only } else { "origin" };
        let remote = configured("pushremote")
            .or(self.config.get("remote.pushdefault"))
            .or(configured("remote"))
            .unwrap_or(usual);
        if !remotes.contains(&remote) {
            return Ok(None);
        }
        let goes_upstream = configured("remote") == Some(remote)
            && !matches!(self.config.get("push.default"), Some("current" | "matching"));
        let reference = match self.mapped_for_push(remote, branch)? {
            Some(mapped) => mapped,
            None if goes_upstream => configured("merge").unwrap_or(branch).to_owned(),
            None => branch.to_owned(),
        };
        // A place such as Gerrit's `refs/for/main` is no branch, so nothing can land there.
        let name = reference.strip_prefix("refs/heads/").unwrap_or(&reference);
        let is_branch = !name.starts_with("refs/");
        Ok(is_branch.then(|| RemoteBranch { remote: remote.into(), name: name.into() }))
    }

    /// The ref to which the remote's own push refspecs send the branch.
    fn mapped_for_push(&self, remote: &str, branch: &str) -> Result<Option<String>> {
        if self.config.get(&format!("remote.{remote}.push")).is_none() {
            return Ok(None);
        }
        let listing = self.git().args(["for-each-ref", "--format=%(push:remoteref)"]);
        let mapped = listing.arg(format!("refs/heads/{branch}")).optional()?;
        Ok(mapped.filter(|name| !name.is_empty()))
    }

    /// Updates the remote-tracking branch; `None` if the remote does not have the branch.
    pub fn fetch_branch(&self, branch: &RemoteBranch) -> Result<Option<Oid>> {
        let tracking = format!("refs/remotes/{}", branch.label());
        self.fetch_ref(&branch.remote, &format!("refs/heads/{}", branch.name), &tracking)
    }

    /// Pushes as the user would, with their hooks, and never with force. Submodules are left to
    /// `publish_submodules`. `lock` stays held until git has ended.
    pub fn push_branch(&self, to: &RemoteBranch, commit: &Oid, lock: &File) -> Result<()> {
        Git::as_user(self.work_dir.as_ref().unwrap_or(&self.git_dir))
            .reaching_remote(self.remote_timeout()?, Some(lock.try_clone()?))
            .args(["push", "-q", "--no-follow-tags", "--no-recurse-submodules", "--", &to.remote])
            .arg(format!("{commit}:refs/heads/{}", to.name))
            .run()
    }

    /// Fetches one ref into `into` and nowhere else; `None` if the remote does not have it.
    pub fn fetch_ref(&self, remote: &str, reference: &str, into: &str) -> Result<Option<Oid>> {
        if self.listed_tip(remote, reference)?.is_none() {
            return Ok(None);
        }
        self.git_for_remote()?
            .args(BARE_FETCH)
            .args(["--", remote, &format!("+{reference}:{into}")])
            .run()?;
        self.resolve(into)
    }

    /// Where a remote's branch stands at this moment; `None` if it cannot be asked.
    pub fn remote_tip(&self, remote: &str, branch: &str) -> Option<Oid> {
        let git = self.git_for_remote().ok()?.env("GIT_TERMINAL_PROMPT", "0");
        let listing =
            git.args(["ls-remote", "--", remote, &format!("refs/heads/{branch}")]).text().ok()?;
        Oid::parse(listing.split('\t').next()?)
    }

    /// Never forces.
    pub fn push_ref(&self, remote: &str, commit: &Oid, reference: &str) -> Result<()> {
        // By URL: a push by name also moves whichever local ref a fetch refspec maps it to.
        let url = self.git().args(["remote", "get-url", "--push", "--", remote]).text();
        self.git_for_remote()?
            .args(["push", "-q", "--no-follow-tags", "--no-recurse-submodules", "--"])
            .args([url.as_deref().unwrap_or(remote), &format!("{commit}:{reference}")])
            .run()
    }
}
