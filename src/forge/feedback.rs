//! What stands against a pull request: failed checks, and changes that a writer has asked for.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use ureq::http::Method;

use super::Forge;
use super::address::encoded;
use super::client::Client;
use super::pulls::GATE;
use crate::error::Result;
use crate::model::Oid;
use crate::text;

/// The most of one objection that is passed on, in characters.
const MAX_WORDS: usize = 8000;

pub struct Objection {
    /// The same for as long as it is the same objection.
    pub id: String,
    /// In a few words.
    pub what: String,
    /// Empty for one that is `known`.
    pub words: String,
}

fn word<'v>(value: &'v Value, key: &str) -> &'v str {
    value[key].as_str().unwrap_or_default()
}

fn joined(parts: &[&str]) -> String {
    let filled: Vec<&str> =
        parts.iter().map(|part| part.trim()).filter(|it| !it.is_empty()).collect();
    text::cut(&text::plain(filled.join("\n\n").as_bytes()), MAX_WORDS)
}

impl Objection {
    pub fn of_check(name: &str, commit: &Oid, words: &[&str]) -> Self {
        let what = format!("the check {} fails", text::cut(&text::one_line(name), 80));
        Self { id: format!("check {commit} {name}"), what, words: joined(words) }
    }
}

/// The end of a job's log, without the times and without the clean-up that follows its last error.
fn end_of_log(log: &str) -> String {
    let end = log
        .rfind("##[error]")
        .map_or(log.len(), |at| log[at..].find('\n').map_or(log.len(), |length| at + length));
    let mut lines = Vec::new();
    let mut room = MAX_WORDS * 3 / 4;
    for line in log[..end].lines().rev() {
        let timed =
            line.split_once(' ').filter(|(time, _)| time.parse::<jiff::Timestamp>().is_ok());
        let line = text::cut(timed.map_or(line, |(_, rest)| rest), 500);
        let Some(left) = room.checked_sub(line.len() + 1) else { break };
        room = left;
        lines.push(line);
    }
    lines.reverse();
    lines.join("\n")
}

impl Forge<'_> {
    /// Those of other programs. The logs of `known` ones are not fetched again.
    pub fn failed_checks(&self, commit: &Oid, known: &BTreeSet<String>) -> Result<Vec<Objection>> {
        let list = |route: &str, key| {
            self.client.list(
                &self.base.url(&format!("/commits/{commit}/{route}")),
                Some(key),
                "list a commit's checks",
            )
        };
        let mut found = Vec::new();
        for status in list("status", "statuses")?.iter().flatten() {
            let state = word(status, if self.is_github() { "state" } else { "status" });
            let name = word(status, "context");
            if matches!(state, "failure" | "error") && name != GATE {
                found.push(Objection::of_check(
                    name,
                    commit,
                    &[word(status, "description"), word(status, "target_url")],
                ));
            }
        }
        if !self.is_github() {
            return Ok(found);
        }
        for run in list("check-runs", "check_runs")?.iter().flatten() {
            if !matches!(word(run, "conclusion"), "failure" | "timed_out") {
                continue;
            }
            let name = word(run, "name");
            let is_new = !known.contains(&Objection::of_check(name, commit, &[]).id);
            let log = if is_new && run["app"]["slug"] == "github-actions" {
                self.log_of(run)?
            } else {
                String::new()
            };
            let [title, summary, details] =
                ["title", "summary", "text"].map(|key| word(&run["output"], key));
            found.push(Objection::of_check(name, commit, &[title, &log, summary, details]));
        }
        Ok(found)
    }

    /// Empty if it has expired, or the token may not read it.
    fn log_of(&self, run: &Value) -> Result<String> {
        let url = self.base.url(&format!("/actions/jobs/{}/logs", run["id"].as_u64().unwrap_or(0)));
        let reply = self.client.send(&Method::GET, &url, None)?;
        let log =
            reply.header("location").filter(|_| reply.status == 302).and_then(Client::download);
        Ok(end_of_log(&log.unwrap_or_default()))
    }

    /// Each reviewer's last word counts. One that is `known` stands only until `head` has moved. Anyone can
    /// write a review, so a stranger's is left out, and noted in `known`.
    pub fn change_requests(
        &self,
        number: u64,
        head: &Oid,
        known: &mut BTreeSet<String>,
    ) -> Result<Vec<Objection>> {
        let route = format!("/pulls/{number}/reviews");
        let reviews =
            self.client.list(&self.base.url(&route), None, "list reviews")?.unwrap_or_default();
        let mut latest = BTreeMap::new();
        for review in &reviews {
            if matches!(
                word(review, "state"),
                "APPROVED" | "DISMISSED" | "CHANGES_REQUESTED" | "REQUEST_CHANGES"
            ) {
                latest.insert(word(&review["user"], "login"), review);
            }
        }
        let mut found = Vec::new();
        for (login, review) in latest {
            let number = review["id"].as_u64().unwrap_or(0);
            let id = format!("review {number}");
            let of_stranger = format!("stranger {number}");
            let what = format!("{} asks for changes", text::cut(&text::one_line(login), 80));
            if !word(review, "state").contains("CHANGES")
                || review["dismissed"] == true
                || known.contains(&of_stranger)
            {
                continue;
            }
            if known.contains(&id) {
                found.extend((review["commit_id"] == head.as_str()).then(|| Objection {
                    id,
                    what,
                    words: String::new(),
                }));
                continue;
            }
            if !self.is_by_writer(review)? {
                known.insert(of_stranger);
                continue;
            }
            let url = self.base.url(&format!("{route}/{number}/comments"));
            let mut parts = vec![word(review, "body").to_owned()];
            for comment in
                self.client.list(&url, None, "list a review's comments")?.iter().flatten()
            {
                let hunk: Vec<&str> = word(comment, "diff_hunk").lines().collect();
                let lines = hunk[hunk.len().saturating_sub(4)..].join("\n");
                parts.push(format!(
                    "In {}, at:\n{lines}\n{}",
                    word(comment, "path"),
                    word(comment, "body")
                ));
            }
            found.push(Objection {
                id,
                what,
                words: joined(&parts.iter().map(String::as_str).collect::<Vec<_>>()),
            });
        }
        Ok(found)
    }

    fn is_by_writer(&self, review: &Value) -> Result<bool> {
        if !self.is_github() {
            return Ok(review["official"] == true);
        }
        let route =
            format!("/collaborators/{}/permission", encoded(word(&review["user"], "login")));
        let reply = self.client.send(&Method::GET, &self.base.url(&route), None)?;
        // Only a writer may ask. A member or a collaborator may be a mere reader.
        if matches!(reply.status, 403 | 404) {
            return Ok(review["author_association"] == "OWNER");
        }
        let answer = self.client.json(&reply, "show a reviewer's rights")?;
        Ok(matches!(word(&answer, "permission"), "admin" | "write"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_cut_to_what_leads_up_to_its_last_error() {
        let time = "2026-01-02T03:04:05.1234567Z";
        let log = format!(
            "{}{time} 1 failed\n{time} ##[error]exit 1\n{time} Cleaning up\n",
            "noise\n".repeat(9000)
        );
        let end = end_of_log(&log);
        assert!(
            end.ends_with("noise\n1 failed\n##[error]exit 1") && end.len() < MAX_WORDS,
            "{end}"
        );
    }
}
