//! Reading the open issues that have a label.

use anyhow::bail;
use serde_json::Value;
use ureq::http::Method;

use super::Forge;
use super::address::encoded;
use crate::error::{Code, Result};
use crate::model::{Blocker, Issue};

impl Forge<'_> {
    pub fn project(&self) -> String {
        self.base.full_name()
    }

    /// The oldest first.
    pub fn issues(&self, label: &str) -> Result<Vec<Issue>> {
        let mut route = "/issues?state=open".to_owned();
        if !self.is_github() {
            route += "&type=issues";
        }
        // A comma would separate two labels.
        if !label.contains(',') && (self.is_github() || label == label.to_lowercase()) {
            route += &format!("&labels={}", encoded(label));
        }
        let Some(mut listed) = self.client.list(&self.base.url(&route), None, "list issues")?
        else {
            bail!(
                Code::ForgeFailed
                    .because(format!("{} has no issues that the token can see", self.project()))
                    .hint("check the remote's address, and that the token may read issues")
            );
        };
        // Gitea ignores a label that does not exist, and GitHub lists pull requests too.
        let is_label = |it: &Value| {
            it["name"].as_str().is_some_and(|name| name.to_lowercase() == label.to_lowercase())
        };
        listed.retain(|issue| {
            issue["pull_request"].is_null()
                && issue["labels"].as_array().into_iter().flatten().any(is_label)
        });
        // One that is opened meanwhile pushes another onto a second page.
        listed.sort_by_key(|issue| issue["number"].as_u64());
        listed.dedup_by_key(|issue| issue["number"].as_u64());
        listed.iter().map(|issue| self.issue(issue)).collect()
    }

    /// `false` also for one that has been deleted.
    pub fn is_issue_open(&self, number: u32) -> Result<bool> {
        let reply =
            self.client.send(&Method::GET, &self.base.url(&format!("/issues/{number}")), None)?;
        Ok(reply.status != 410 && self.client.json(&reply, "show an issue")?["state"] == "open")
    }

    fn issue(&self, issue: &Value) -> Result<Issue> {
        let number = number_of(issue);
        let routes: &[(&str, &Value)] = match self.is_github() {
            true => &[
                (
                    "dependencies/blocked_by",
                    &issue["issue_dependencies_summary"]["total_blocked_by"],
                ),
                ("sub_issues", &issue["sub_issues_summary"]["total"]),
            ],
            false => &[("dependencies", &Value::Null)],
        };
        let mut blockers = Vec::new();
        for (route, _) in routes.iter().filter(|(_, count)| **count != 0) {
            let url = self.base.url(&format!("/issues/{number}/{route}"));
            let others = self.client.list(&url, None, "list what an issue waits for")?;
            for other in others.iter().flatten().filter(|other| other["state"] != "closed") {
                let of_github = || Some(other["repository_url"].as_str()?.split_once("/repos/")?.1);
                let project = other["repository"]["full_name"].as_str().or_else(of_github);
                let elsewhere =
                    project.filter(|name| !self.base.is_called(name)).map(str::to_owned);
                blockers.push(Blocker { number: number_of(other), elsewhere });
            }
        }
        let word = |key: &str| issue[key].as_str().unwrap_or_default().to_owned();
        Ok(Issue { number, title: word("title"), body: word("body"), blockers })
    }
}

fn number_of(issue: &Value) -> u32 {
    issue["number"].as_u64().and_then(|number| number.try_into().ok()).unwrap_or(0)
}
