//! Finding out, before anything is paid for, whether the token can do the job.

use anyhow::bail;
use serde_json::json;
use ureq::http::Method;

use super::Forge;
use crate::error::{Code, Result};

impl Forge<'_> {
    /// A token does not tell its rights. So each write is tried with a request that is invalid: the
    /// forge checks the rights first, and makes nothing.
    pub fn check_access(&self) -> Result<()> {
        let head = self.head.full_name();
        let project = self.client.get(&self.head.url(""), &format!("show {head}"))?;
        let families = ["parent", "source"].map(|key| project[key]["full_name"].as_str());
        if self.is_from_fork()
            && !families.into_iter().flatten().any(|name| self.base.is_called(name))
        {
            bail!(
                Code::Usage
                    .because(format!("{head} is not a fork of {}", self.base.full_name()))
                    .hint("name the remote for pull requests with `git config ralph.forgeRemote REMOTE`")
            );
        }
        self.try_write(&self.base.url("/pulls"), "open pull requests")?;
        if self.is_github() {
            self.try_write(
                &self.head.url(&format!("/statuses/{}", "0".repeat(40))),
                "set a commit's status",
            )?;
        } else if project["permissions"]["push"] != true {
            bail!(
                Code::ForgeFailed
                    .because(format!("the token's user may not write to {head}"))
                    .hint("ask for write access, or make origin your fork and call this remote upstream")
            );
        }
        Ok(())
    }

    fn try_write(&self, url: &str, purpose: &str) -> Result<()> {
        match self.client.send(&Method::POST, url, Some(&json!({})))? {
            reply if reply.status == 422 => Ok(()),
            reply => bail!(self.client.refusal(&reply, &format!("let the token {purpose}"))),
        }
    }
}
