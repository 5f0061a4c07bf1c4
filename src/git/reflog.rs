//! Reflogs, and what their messages mean.

use super::repo::{Repo, read_if_present};
use crate::error::Result;
use crate::model::Oid;

#[derive(Clone, Debug)]
pub struct ReflogEntry {
    pub new: Oid,
    pub time: i64,
    pub reason: Moved,
    /// Whether a pull or a merge took in a remote's commits.
    pub is_pull: bool,
}

/// Why a ref moved.
#[derive(Clone, Debug, PartialEq)]
pub enum Moved {
    /// By `git commit` or an amend.
    Committed,
    /// To another commit that was made here: by a cherry-pick, a revert or a patch, or the first one.
    Applied,
    /// To a merge commit that was made here.
    Merged,
    Rebased {
        onto: Option<Oid>,
    },
    /// To commits from a remote.
    Fetched,
    Created {
        from: String,
    },
    Reset,
    /// To commits that this repository had already, as by a fast-forward.
    Forwarded,
    Renamed {
        from: String,
    },
    /// The entries before this one are another branch's.
    Copied,
    Unknown,
}

impl Moved {
    pub fn parse(message: &str) -> Self {
        let (action, detail) = message.split_once(": ").unwrap_or((message, ""));
        let renamed =
            detail.strip_prefix("renamed refs/heads/").and_then(|names| names.split_once(' '));
        match (action.split([' ', ':']).next().unwrap_or_default(), renamed) {
            _ if action == "commit (merge)" || message.contains(": Merge made by") => Self::Merged,
            _ if action.ends_with("finish)") => Self::Rebased {
                onto: detail.rsplit_once(" onto ").and_then(|parts| Oid::parse(parts.1)),
            },
            _ if ["commit", "commit (amend)"].contains(&action) => Self::Committed,
            ("cherry-pick", _) if detail == "fast-forward" => Self::Forwarded,
            ("commit" | "cherry-pick" | "revert" | "am", _) => Self::Applied,
            ("fetch" | "pull", _) if action.split(' ').any(|word| word == ".") => Self::Forwarded,
            ("fetch" | "pull" | "clone", _) => Self::Fetched,
            ("branch", _) => (detail.strip_prefix("Created from "))
                .map_or(Self::Forwarded, |from| Self::Created { from: from.to_owned() }),
            ("merge" | "update", _) => Self::Forwarded,
            ("reset", _) => Self::Reset,
            ("Branch", Some((from, _))) => Self::Renamed { from: from.to_owned() },
            ("Branch", None) if detail.starts_with("copied") => Self::Copied,
            _ => Self::Unknown,
        }
    }
}

impl Repo {
    /// Oldest first; empty where git keeps no reflog.
    pub fn reflog(&self, reference: &str) -> Result<Vec<ReflogEntry>> {
        if self.is_reftable() {
            return self.reflog_with_git(reference);
        }
        let home = if reference == "HEAD" { &self.git_dir } else { &self.common_dir };
        let log = read_if_present(&home.join("logs").join(reference))?;
        let parse = |line: &str| {
            let (fields, message) = line.split_once('\t').unwrap_or((line, ""));
            Some(ReflogEntry {
                new: Oid::parse(fields.split(' ').nth(1)?)?,
                time: fields.rsplit(' ').nth(1)?.parse().ok()?,
                reason: Moved::parse(message),
                is_pull: self.is_pull(message),
            })
        };
        Ok(log.lines().filter_map(parse).collect())
    }

    fn is_pull(&self, message: &str) -> bool {
        let (action, detail) = message.split_once(": ").unwrap_or((message, ""));
        let is_remote = |name: &str| {
            let first = name.split('/').next().unwrap_or_default();
            name == "FETCH_HEAD" || name.contains("remotes/") || self.remotes().contains(&first)
        };
        let mut words = action.split(' ');
        match words.next() {
            Some("pull") => words.all(|word| word != "."),
            Some("merge") => words.any(is_remote),
            // After a conflict, only the subject that git proposed tells what was merged.
            _ => {
                action == "commit (merge)"
                    && ["' of ", "remote-tracking"].iter().any(|sign| detail.contains(sign))
            }
        }
    }

    /// Each name that `git merge` has merged into a branch, with the commit that this gave.
    pub fn merges_by_name(&self, branch: &str) -> Result<Vec<(String, Oid)>> {
        let log = self
            .git()
            .args(["log", "-g", "--ignore-missing", "--no-show-signature", "--format=%H %gs"])
            .args([&format!("refs/heads/{branch}"), "--"])
            .text()?;
        let mut found = Vec::new();
        for (commit, message) in log.lines().filter_map(|line| line.split_once(" merge ")) {
            if let Some((commit, (names, _))) = Oid::parse(commit).zip(message.split_once(": ")) {
                found.extend(names.split(' ').map(|name| (name.to_owned(), commit.clone())));
            }
        }
        Ok(found)
    }

    /// The entries of the stash; none if they cannot be read.
    pub fn stash(&self) -> Vec<Oid> {
        self.reflog("refs/stash").into_iter().flatten().map(|entry| entry.new).collect()
    }

    fn reflog_with_git(&self, reference: &str) -> Result<Vec<ReflogEntry>> {
        let log = self
            .git()
            .args([
                "log",
                "-g",
                "--ignore-missing",
                "--no-show-signature",
                "--date=unix",
                "--format=%H %gd %gs",
                reference,
                "--",
            ])
            .text()?;
        let parse = |line: &str| {
            let mut fields = line.splitn(3, ' ');
            let new = fields.next()?;
            let selector = fields.next()?;
            let message = fields.next().unwrap_or_default();
            Some(ReflogEntry {
                new: Oid::parse(new)?,
                time: selector.rsplit_once("@{")?.1.strip_suffix('}')?.parse().ok()?,
                reason: Moved::parse(message),
                is_pull: self.is_pull(message),
            })
        };
        Ok(log.lines().rev().filter_map(parse).collect())
    }
}
