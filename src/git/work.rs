//! Committing and comparing the work in a bead's worktree.

use std::fs::File;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checkout::registry::read_link_file;
use super::{Git, Repo, Worktree};
use crate::error::Result;
use crate::model::Oid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Created,
    Modified,
    Deleted,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub path: String,
    pub action: Action,
    /// Added plus removed; 0 for a binary file.
    pub lines: u64,
}

const CHANGES: [&str; 5] =
    ["--raw", "--numstat", "-z", "--no-renames", "--ignore-submodules=dirty"];

/// git lists every `--raw` entry, as two fields, and then every `--numstat` entry.
fn parse_changes(fields: &[String]) -> Vec<Change> {
    let (raw, counts) = fields.split_at(fields.len() / 3 * 2);
    let change = |([status, path], count): (&[String; 2], &String)| Change {
        path: path.clone(),
        action: match status.chars().last() {
            Some('A') => Action::Created,
            Some('D') => Action::Deleted,
            _ => Action::Modified,
        },
        lines: count.split('\t').take(2).filter_map(|number| number.parse::<u64>().ok()).sum(),
    };
    raw.as_chunks::<2>().0.iter().zip(counts).map(change).collect()
}

/// A bead's worktree, for a loop to commit in.
pub struct Bench<'a> {
    pub path: &'a Path,
    pub branch: &'a str,
    pub signs: bool,
    /// Held by every git that writes, so that no later run meets a stale `index.lock`.
    pub lock: &'a File,
}

impl Bench<'_> {
    fn git(&self) -> Git {
        Git::at(self.path).config("maintenance.auto=false").config("gc.auto=0")
    }

    fn committer(&self) -> Result<Git> {
        let git = self.git().holding(self.lock)?;
        Ok(if self.signs { git.signing() } else { git })
    }

    pub fn is_merging(&self) -> bool {
        read_link_file(self.path, ".git", b"gitdir: ")
            .is_some_and(|dir| dir.join("MERGE_HEAD").exists())
    }

    pub fn unmerged(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.git().args(["diff-files", "--diff-filter=U"]).names_only().paths()?;
        paths.dedup();
        Ok(paths)
    }

    /// Stages these files as they are.
    pub fn stage(&self, paths: &[&Path]) -> Result<()> {
        self.update_index(&["--add", "--replace"], paths)
    }

    /// Takes these paths out of the index, whether or not their files exist.
    pub fn untrack(&self, paths: &[&Path]) -> Result<()> {
        self.update_index(&["--force-remove"], paths)
    }

    /// Makes the index have these paths as the branch has them.
    pub fn unstage(&self, paths: &[&Path]) -> Result<()> {
        for part in paths.chunks(500) {
            let git = self.git().args(["--literal-pathspecs", "reset", "-q", "HEAD", "--"]);
            git.args(part).holding(self.lock)?.run()?;
        }
        Ok(())
    }

    fn update_index(&self, options: &[&str], paths: &[&Path]) -> Result<()> {
        // In parts, to stay under the limit on arguments.
        for part in paths.chunks(500) {
            let git = self.git().arg("update-index").args(options).arg("--").args(part);
            git.holding(self.lock)?.run()?;
        }
        Ok(())
    }

    /// How the index differs from `since`.
    pub fn staged(&self, since: &Oid) -> Result<Vec<Change>> {
        let git = self.git().args(["diff-index", "--cached"]).args(CHANGES);
        Ok(parse_changes(&git.args([since.as_str(), "--"]).fields()?))
    }

    /// Commits the index, and with it any merge in progress. No hook runs.
    pub fn commit(&self, message: &str) -> Result<()> {
        let options = ["commit", "-q", "--allow-empty", "--cleanup=whitespace", "-m", message];
        self.committer()?.args(options).run()
    }

    /// Merges `commit`, the tip of `name`. A conflict is left in the files.
    pub fn merge(&self, commit: &Oid, name: &str) -> Result<()> {
        self.committer()?
            .config(&format!("branch.{}.mergeOptions=", self.branch))
            .args(["merge", "-q", "--ff", "--no-edit", "--no-verify-signatures", "--no-autostash"])
            .args(["--no-overwrite-ignore", "-m", &format!("Merge {name} into {}", self.branch)])
            .arg(commit.as_str())
            .accepting(&[0, 1])
            .map(drop)
    }
}

impl Worktree {
    /// Ignored paths, with a wholly ignored folder as one entry.
    pub fn loose_ignored(&self) -> Result<Vec<PathBuf>> {
        let options = ["-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        Git::at(&self.path).arg("ls-files").args(options).paths()
    }
}

impl Repo {
    /// The changes between each of many pairs of commits, from one process.
    pub fn changes_of_each(&self, pairs: &[[&Oid; 2]]) -> Result<Vec<Vec<Change>>> {
        let input: String =
            pairs.iter().flat_map(|[from, to]| [to.as_str(), " ", from.as_str(), "\n"]).collect();
        let git = self.git().args(["diff-tree", "--stdin", "--always", "-r"]).args(CHANGES);
        let fields = git.input(input).fields()?;
        // Each pair gives a commit's id, and then its fields as for one pair.
        let mut rest = fields.as_slice();
        let mut lists = Vec::new();
        while let [_commit, after @ ..] = rest {
            let files = after.iter().step_by(2).take_while(|field| field.starts_with(':')).count();
            let (own, later) = after.split_at((files * 3).min(after.len()));
            lists.push(parse_changes(own));
            rest = later;
        }
        anyhow::ensure!(lists.len() == pairs.len(), "git did not list every change");
        Ok(lists)
    }

    /// The newest commits in `from..to`, a line each.
    pub fn subjects_between(&self, from: &Oid, to: &Oid, limit: usize) -> Result<Vec<String>> {
        let listing = self
            .git()
            .args(["log", "--no-show-signature", "--format=%h %s", &format!("-{limit}")])
            .args([&format!("{from}..{to}"), "--"])
            .text()?;
        Ok(listing.lines().map(str::to_owned).collect())
    }

    /// Whether git knows whom to name in a commit.
    pub fn has_identity(&self) -> Result<bool> {
        let ask = |role: &str| self.git().args(["var", role]).output();
        Ok(ask("GIT_AUTHOR_IDENT")?.status.success()
            && ask("GIT_COMMITTER_IDENT")?.status.success())
    }
}
