//! Exchanging single refs with a remote.

use super::Repo;
use crate::error::Result;
use crate::model::Oid;

impl Repo {
    /// Fetches one ref into `into` and nowhere else; `None` if the remote does not have it.
    pub fn fetch_ref(&self, remote: &str, reference: &str, into: &str) -> Result<Option<Oid>> {
        const NO_MATCH: i32 = 2;
        let listed = self
            .git()
            .args(["ls-remote", "--exit-code", "--", remote, reference])
            .accepting(&[0, NO_MATCH])?;
        if !listed.status.success() {
            return Ok(None);
        }
        self.git()
            // An empty refmap, or a configured notes refspec would overwrite the local notes.
            .args([
                "fetch",
                "-q",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
                "--refmap=",
            ])
            .args(["--", remote, &format!("+{reference}:{into}")])
            .run()?;
        self.resolve(into)
    }

    /// Where a remote's branch stands at this moment; `None` if it cannot be asked.
    pub fn remote_tip(&self, remote: &str, branch: &str) -> Option<Oid> {
        let git = self.git().env("GIT_TERMINAL_PROMPT", "0");
        let listing =
            git.args(["ls-remote", "--", remote, &format!("refs/heads/{branch}")]).text().ok()?;
        Oid::parse(listing.split('\t').next()?)
    }

    /// Never forces.
    pub fn push_ref(&self, remote: &str, commit: &Oid, reference: &str) -> Result<()> {
        // By URL: a push by name also moves whichever local ref a fetch refspec maps it to.
        let url = self.git().args(["remote", "get-url", "--push", "--", remote]).text();
        self.git()
            .args(["push", "-q", "--no-follow-tags", "--no-recurse-submodules", "--"])
            .args([url.as_deref().unwrap_or(remote), &format!("{commit}:{reference}")])
            .run()
    }
}
