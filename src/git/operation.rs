//! What git has in progress in this worktree, as its own files and variables tell.

use std::ffi::OsString;

use super::refs::Branch;
use super::repo::{Repo, read_if_present};
use crate::error::Result;
use crate::model::Oid;

/// What `git merge` is merging, with the name that the user typed for each.
pub struct MergeHeads(Vec<(Oid, String)>);

impl MergeHeads {
    /// `MERGE_HEAD` does not exist yet when hooks run; the environment has the heads.
    pub fn from_environment() -> Self {
        let head = |(name, value): (OsString, OsString)| {
            let commit = Oid::parse(name.to_str()?.strip_prefix("GITHEAD_")?)?;
            Some((commit, value.to_string_lossy().into_owned()))
        };
        Self(std::env::vars_os().filter_map(head).collect())
    }

    pub fn commits(&self) -> Vec<Oid> {
        self.0.iter().map(|(commit, _)| commit.clone()).collect()
    }

    /// Those of `branches` that the user named: to `git merge`, to `git pull`, or to the merge that
    /// this commit concludes.
    pub fn named<'a>(
        &self,
        repo: &Repo,
        branches: impl Iterator<Item = &'a Branch>,
    ) -> Result<Vec<Branch>> {
        let is_pull = self.0.iter().any(|(commit, name)| commit.as_str() == name);
        let (record, lines) = match is_pull {
            true => (read_if_present(&repo.git_dir.join("FETCH_HEAD"))?, usize::MAX),
            false if self.0.is_empty() => (read_if_present(&repo.git_dir.join("MERGE_MSG"))?, 1),
            false => (String::new(), 0),
        };
        let lines = record.lines().filter(|line| !line.contains("not-for-merge")).take(lines);
        let is_named = |branch: &&Branch| {
            self.0.iter().any(|(_, name)| branch.is_called(name))
                || lines.clone().any(|line| line.contains(&format!("'{}'", branch.label())))
        };
        Ok(branches.filter(is_named).cloned().collect())
    }
}

/// The commits whose changes a new commit copies, where git says so.
pub enum Copied {
    Nothing,
    Picked(Oid),
    Squashed(Vec<Oid>),
}

impl Copied {
    /// For the commit `new` that is being made here on top of `old`, or in its place.
    pub fn by(repo: &Repo, old: &Oid, new: &Oid) -> Result<Self> {
        if let Some(commit) = repo.resolve("CHERRY_PICK_HEAD")? {
            return Ok(Self::Picked(commit));
        }
        let message = read_if_present(&repo.git_dir.join("SQUASH_MSG"))?;
        let listed = |line: &str| Oid::parse(line.strip_prefix("commit ")?.split(' ').next()?);
        let commits: Vec<Oid> =
            message.lines().filter_map(listed).filter(|commit| repo.has_commit(commit)).collect();
        // An abandoned squash leaves its message behind for the next commit.
        let theirs = repo.touched(&commits)?;
        let is_squash =
            !theirs.is_empty() && repo.changed(old, new)?.iter().any(|path| theirs.contains(path));
        Ok(if is_squash { Self::Squashed(commits) } else { Self::Nothing })
    }

    pub fn commits(&self) -> &[Oid] {
        match self {
            Self::Nothing => &[],
            Self::Picked(commit) => std::slice::from_ref(commit),
            Self::Squashed(commits) => commits,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Am,
    Rebase,
    Merge,
}

impl Operation {
    pub fn in_progress(repo: &Repo) -> Option<Self> {
        let signs = [
            ("rebase-apply/applying", Self::Am),
            ("rebase-apply", Self::Rebase),
            ("rebase-merge", Self::Rebase),
            ("MERGE_HEAD", Self::Merge),
        ];
        signs.into_iter().find(|(file, _)| repo.git_dir.join(file).exists()).map(|(_, it)| it)
    }
}

/// The name under which a merge has put the user's edits aside, if it has.
pub fn autostash(repo: &Repo) -> Result<Option<&'static str>> {
    const NAME: &str = "MERGE_AUTOSTASH";
    Ok(repo.resolve(NAME)?.map(|_| NAME))
}
