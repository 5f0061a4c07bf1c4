//! What history says about reverts.

use std::collections::HashMap;

use super::Repo;
use super::history::not_before;
use crate::error::Result;
use crate::model::Oid;

/// As `git revert` words it.
const PHRASE: &str = "This reverts commit ";

/// A path whose content a change replaced, with the id that it had before.
pub type Replaced = (String, Option<Oid>);

impl Repo {
    /// Each commit below `tip` and since a time that says it reverts another, with that other.
    /// Newest first.
    pub fn declared_reverts(&self, tip: &Oid, since: i64) -> Result<Vec<(Oid, Oid)>> {
        let listing = self
            .git()
            .args(["rev-list", "--date-order", "--fixed-strings", "--grep", PHRASE])
            .args([&not_before(since), tip.as_str(), "--"])
            .text()?;
        let mut found = Vec::new();
        for revert in listing.lines().filter_map(Oid::parse) {
            for undone in self.said_to_revert(&revert)? {
                found.push((revert.clone(), undone));
            }
        }
        Ok(found)
    }

    /// The commits that one says it reverts.
    pub fn said_to_revert(&self, commit: &Oid) -> Result<Vec<Oid>> {
        let mut found = Vec::new();
        for line in self.commit(commit)?.message.lines() {
            let id = line
                .trim_start()
                .strip_prefix(PHRASE)
                .and_then(|rest| rest.split(|c: char| !c.is_ascii_hexdigit()).next());
            if let Some(id) = id.filter(|id| id.len() >= 4) {
                found.extend(self.commit_named(id)?);
            }
        }
        Ok(found)
    }

    /// What each change from one commit to another replaced, from one process.
    pub fn replaced_by_each<'a>(
        &self,
        changes: &[[&'a Oid; 2]],
    ) -> Result<HashMap<[&'a Oid; 2], Vec<Replaced>>> {
        let input: String =
            changes.iter().flat_map(|[from, to]| [to.as_str(), " ", from.as_str(), "\n"]).collect();
        let fields = self
            .git()
            .env("GIT_INDEX_FILE", self.common_dir.join("ralph-no-index"))
            .args(["diff-tree", "--stdin", "--always", "-r", "-z", "--raw", "--no-renames"])
            .arg("--ignore-submodules=none")
            .input(input)
            .fields()?;
        // Each change is a commit's id, and then `:MODE MODE ID ID STATUS` and a path for each file.
        let mut fields = fields.into_iter();
        let mut lists = Vec::<Vec<Replaced>>::new();
        while let Some(field) = fields.next() {
            match (&field.split(' ').collect::<Vec<_>>()[..], lists.last_mut()) {
                ([_, _, old, new, _], Some(list)) => {
                    let path = fields.next().filter(|_| old != new);
                    list.extend(path.map(|path| (path, Oid::parse(old))));
                }
                _ => lists.push(Vec::new()),
            }
        }
        anyhow::ensure!(lists.len() == changes.len(), "git did not list every change");
        Ok(changes.iter().copied().zip(lists).collect())
    }
}
