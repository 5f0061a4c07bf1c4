//! Finding, opening and editing a pull request, and the status of its commit.

use anyhow::bail;
use serde_json::{Value, json};
use ureq::http::Method;

use super::Forge;
use super::address::encoded;
use crate::error::{Code, Result};
use crate::model::Oid;
use crate::text;

/// The name of our status on a commit.
pub const GATE: &str = "ralph/gate";
/// Gitea takes a pull request with such a title for a draft.
const DRAFT_MARK: &str = "WIP: ";

#[derive(Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Open,
    /// With the commit that the target then moved to, if the forge says.
    Merged(Option<Oid>),
    Closed,
    /// Deleted, or merged into another branch than we asked for.
    Gone,
}

#[derive(Default)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub stage: Stage,
    /// The branch that it is to be merged into.
    base: String,
    pub is_draft: bool,
    /// Without the mark of a draft.
    pub title: String,
    /// Its id in GitHub's other API.
    node: String,
}

pub struct Text {
    pub title: String,
    pub body: String,
}

fn read(pull: &Value) -> Result<Pull> {
    let word = |key: &str| text::one_line(pull[key].as_str().unwrap_or_default());
    let (Some(number), Some(status)) = (pull["number"].as_u64(), pull["state"].as_str()) else {
        bail!(
            Code::ForgeFailed
                .because("the forge's answer is no pull request")
                .hint("check `git config ralph.forge`")
        );
    };
    let stage = match status {
        "open" => Stage::Open,
        _ if pull["merged"] == true || pull["merged_at"].is_string() => {
            Stage::Merged(Oid::parse(&word("merge_commit_sha")))
        }
        _ => Stage::Closed,
    };
    Ok(Pull {
        number,
        url: word("html_url"),
        stage,
        base: pull["base"]["ref"].as_str().unwrap_or_default().to_owned(),
        is_draft: pull["draft"] == true,
        title: word("title").trim_start_matches(DRAFT_MARK).to_owned(),
        node: word("node_id"),
    })
}

impl Forge<'_> {
    pub fn pull(&self, number: u64, base: &str) -> Result<Pull> {
        let reply =
            self.client.send(&Method::GET, &self.base.url(&format!("/pulls/{number}")), None)?;
        // A token that cannot see the project gets the same answer.
        if reply.status == 404 && self.client.get(&self.base.url(""), "show the project").is_ok() {
            return Ok(Pull { number, stage: Stage::Gone, ..Pull::default() });
        }
        let mut pull = read(&self.client.json(&reply, &format!("show pull request {number}"))?)?;
        if matches!(pull.stage, Stage::Merged(_)) && pull.base != base {
            pull.stage = Stage::Gone;
        }
        Ok(pull)
    }

    /// The latest pull request from this branch of ours, be it open or not.
    pub fn latest_pull(&self, branch: &str, base: &str) -> Result<Option<Pull>> {
        let purpose = "list pull requests";
        if self.is_github() {
            let head = encoded(&format!("{}:{branch}", self.head.owner));
            let route = format!("/pulls?state=all&head={head}&base={}&per_page=1", encoded(base));
            return self.client.get(&self.base.url(&route), purpose)?.get(0).map(read).transpose();
        }
        // Gitea cannot filter by branch, and its route for one pair of branches gives the oldest.
        let is_ours = |pull: &&Value| {
            pull["head"]["label"] == branch
                && pull["base"]["ref"] == base
                && pull["head"]["repo"]["full_name"]
                    .as_str()
                    .is_some_and(|name| self.head.is_called(name))
        };
        let open = self.client.list(&self.base.url("/pulls?state=open"), None, purpose)?;
        if let Some(pull) = open.iter().flatten().find(is_ours) {
            return read(pull).map(Some);
        }
        let url = self.base.url("/pulls?state=closed&sort=recentupdate&limit=50");
        let closed = self.client.get(&url, purpose)?;
        closed.as_array().into_iter().flatten().find(is_ours).map(read).transpose()
    }

    pub fn open_pull(&self, branch: &str, base: &str, text: &Text, is_draft: bool) -> Result<Pull> {
        let mut fields = json!({"head": branch, "base": base, "body": text.body});
        fields["title"] = self.marked(&text.title, is_draft).into();
        if self.is_from_fork() {
            fields["head"] = format!("{}:{branch}", self.head.owner).into();
        }
        if self.is_github() {
            fields["draft"] = is_draft.into();
            if self.is_from_fork() && self.head.owner == self.base.owner {
                fields["head_repo"] = self.head.name.as_str().into();
            }
        }
        read(&self.client.call(
            &Method::POST,
            &self.base.url("/pulls"),
            Some(&fields),
            "open a pull request",
        )?)
    }

    fn marked(&self, title: &str, is_draft: bool) -> String {
        if self.is_github() {
            return title.to_owned();
        }
        let is_marked = |mark: &&str| {
            title.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark))
        };
        let own_mark = ["WIP:", "[WIP]"].into_iter().find(is_marked).unwrap_or_default();
        format!(
            "{}{}",
            if is_draft { DRAFT_MARK } else { "" },
            title[own_mark.len()..].trim_start()
        )
    }

    fn patch(&self, pull: &Pull, fields: &Value) -> Result<Pull> {
        let url = self.base.url(&format!("/pulls/{}", pull.number));
        read(&self.client.call(
            &Method::PATCH,
            &url,
            Some(fields),
            &format!("edit {}", pull.url),
        )?)
    }

    pub fn edit(&self, pull: &Pull, text: &Text) -> Result<Pull> {
        self.patch(
            pull,
            &json!({"title": self.marked(&text.title, pull.is_draft), "body": text.body}),
        )
    }

    pub fn set_draft(&self, pull: &Pull, is_draft: bool) -> Result<()> {
        if !self.is_github() {
            return self
                .patch(pull, &json!({"title": self.marked(&pull.title, is_draft)}))
                .map(drop);
        }
        // GitHub's REST API has no way to do this.
        let change =
            if is_draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let query = format!(
            "mutation($id: ID!) {{ {change}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        );
        let request = json!({"query": query, "variables": {"id": pull.node}});
        let purpose =
            format!("mark {} as {}", pull.url, if is_draft { "a draft" } else { "ready" });
        let reply = self.client.send(&Method::POST, &self.base.graphql(), Some(&request))?;
        if self.client.json(&reply, &purpose)?["data"][change].is_null() {
            bail!(self.client.refusal(&reply, &purpose));
        }
        Ok(())
    }

    /// Someone who only has a fork cannot set it where the pull request is, and sets it on the fork.
    pub fn set_status(&self, commit: &Oid, has_passed: bool, description: &str) -> Result<()> {
        let state = if has_passed { "success" } else { "failure" };
        let fields =
            json!({"state": state, "context": GATE, "description": text::cut(description, 140)});
        let route = format!("/statuses/{commit}");
        let mut reply = self.client.send(&Method::POST, &self.base.url(&route), Some(&fields))?;
        if matches!(reply.status, 403 | 404) && self.is_from_fork() {
            reply = self.client.send(&Method::POST, &self.head.url(&route), Some(&fields))?;
        }
        self.client.json(&reply, &format!("set the status of {}", commit.short()))?;
        Ok(())
    }
}
