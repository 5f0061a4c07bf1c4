//! Committing and comparing the work in a bead's worktree.

use std::fs::File;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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

/// A bead's worktree, in whatever state an agent left it.
pub struct Bench<'a> {
    pub path: &'a Path,
    pub branch: &'a str,
    /// Held by every git that writes, so that no later run meets a stale `index.lock`.
    pub lock: &'a File,
}

impl Bench<'_> {
    fn git(&self) -> Git {
        Git::at(self.path).config("maintenance.auto=false").config("gc.auto=0")
    }

    fn writer(&self, args: &[&str]) -> Result<Git> {
        self.git().args(args).holding(self.lock)
    }

    fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    pub fn is_on_branch(&self) -> Result<bool> {
        Ok(self.git().args(["symbolic-ref", "-q", "HEAD"]).optional()? == Some(self.reference()))
    }

    /// The file that exists while a git writes the index, and stays if that git is killed.
    pub fn index_lock(&self) -> Result<PathBuf> {
        self.git().args(["rev-parse", "--path-format=absolute", "--git-path", "index.lock"]).path()
    }

    pub fn is_merging(&self) -> Result<bool> {
        self.git().args(["rev-parse", "-q", "--verify", "MERGE_HEAD"]).test()
    }

    pub fn unmerged(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.git().args(["diff-files", "--diff-filter=U"]).names_only().paths()?;
        paths.dedup();
        Ok(paths)
    }

    /// The untracked folders that are repositories of their own. git would commit none of their files.
    pub fn nested_repositories(&self) -> Result<Vec<String>> {
        let mut paths =
            self.git().args(["ls-files", "-z", "--others", "--exclude-standard"]).fields()?;
        paths.retain(|path| path.ends_with('/'));
        Ok(paths)
    }

    /// Stages everything but the new files that are private and the `nested` repositories, and returns how the
    /// result differs from `since`.
    pub fn stage(
        &self,
        since: &Oid,
        is_private: impl Fn(&String) -> bool,
        nested: &[String],
    ) -> Result<Vec<Change>> {
        let excluded = nested.iter().map(|path| format!(":(exclude,literal){path}"));
        self.writer(&["add", "-A", "--", "."])?.args(excluded).run()?;
        let mut changes = self.staged(since)?;
        let is_left_out =
            |change: &mut Change| change.action == Action::Created && is_private(&change.path);
        for change in changes.extract_if(.., is_left_out) {
            self.writer(&["update-index", "--force-remove", "--", &change.path])?.run()?;
        }
        Ok(changes)
    }

    fn staged(&self, since: &Oid) -> Result<Vec<Change>> {
        let git = self.git().args(["diff-index", "--cached"]).args(CHANGES);
        Ok(parse_changes(&git.args([since.as_str(), "--"]).fields()?))
    }

    /// Stages `paths` as `since` has them, and returns how the index then differs from `since`.
    pub fn unstage(&self, since: &Oid, paths: &[String]) -> Result<Vec<Change>> {
        let pathspecs = paths.iter().map(|path| format!(":(literal){path}"));
        self.writer(&["reset", "-q", since.as_str(), "--"])?.args(pathspecs).run()?;
        self.staged(since)
    }

    pub fn has_staged(&self) -> Result<bool> {
        Ok(!self.git().args(["diff-index", "--cached", "--quiet", "HEAD", "--"]).test()?)
    }

    /// Commits the index, and with it any merge in progress.
    pub fn commit(&self, message: &str) -> Result<()> {
        self.writer(&["commit", "-q", "--allow-empty", "--cleanup=whitespace", "-m", message])?
            .run()
    }

    /// Leaves whichever branch the agent switched to, so that no commit of ours moves it.
    pub fn detach(&self) -> Result<()> {
        let head = self.git().args(["rev-parse", "-q", "--verify", "HEAD"]).optional()?;
        // An orphan branch grows from nothing: the files that it lacks were not deleted.
        let root = || {
            let empty = self.git().arg("mktree").text()?;
            self.git().args(["commit-tree", "-m", "Start from nothing", &empty]).text()
        };
        let head = head.map_or_else(root, Ok)?;
        self.writer(&["update-ref", "--no-deref", "HEAD", &head])?.run()
    }

    /// Puts a clean, detached worktree back on the branch, which then holds both histories.
    pub fn reattach(&self, tip: &Oid) -> Result<()> {
        // It fails when no rebase is in progress.
        self.writer(&["rebase", "--quit"])?.output()?;
        let merge = |how: &str| {
            self.merger(&[how, "--allow-unrelated-histories", tip.as_str()], self.branch)
        };
        if !merge("-Xours")?.output()?.status.success() {
            self.writer(&["merge", "--abort"])?.output()?;
            merge("-sours")?.run()?;
        }
        let reference = self.reference();
        // The gate reads a `commit` entry of the reflog as work that was done on this branch.
        self.writer(&["update-ref", "-m", "commit: work left off the branch", &reference, "HEAD"])?
            .run()?;
        self.writer(&["symbolic-ref", "HEAD", &reference])?.run()
    }

    fn merger(&self, args: &[&str], name: &str) -> Result<Git> {
        self.git()
            .config(&format!("branch.{}.mergeOptions=", self.branch))
            .args(["merge", "-q", "--ff", "--no-edit", "--no-verify-signatures", "--no-autostash"])
            .args(["--no-overwrite-ignore", "-m", &format!("Merge {name} into {}", self.branch)])
            .args(args)
            .holding(self.lock)
    }

    /// Merges `commit`, the tip of `name`. A conflict is left in the files.
    pub fn merge(&self, commit: &Oid, name: &str) -> Result<()> {
        self.merger(&[commit.as_str()], name)?.accepting(&[0, 1]).map(drop)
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
    pub fn changes(&self, from: &Oid, to: &Oid) -> Result<Vec<Change>> {
        let git = self.git().args(["diff-tree", "-r"]).args(CHANGES);
        Ok(parse_changes(&git.args([from.as_str(), to.as_str()]).fields()?))
    }

    /// The same for many pairs of commits, from one process.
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
