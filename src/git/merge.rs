//! Building trees and commits without touching any checkout.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::bail;

use super::{Git, Repo};
use crate::error::{Code, Result};
use crate::model::Oid;

pub enum Merged {
    Clean(Oid),
    Conflict(Vec<String>),
}

/// Whose commit it is.
#[derive(Clone, Copy)]
pub enum Authorship<'a> {
    /// Ours, and never to land: it needs no identity and no signature.
    Scratch,
    /// The user's, signed if they sign.
    User,
    /// The user's copy of this commit, which keeps its author.
    CopyOf(&'a Oid),
}

impl Repo {
    pub fn merge_trees(&self, ours: &Oid, theirs: &Oid) -> Result<Merged> {
        let output = self
            .git()
            .args(["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"])
            .args([ours.as_str(), theirs.as_str()])
            .output()?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        let mut fields = stdout.split('\0').filter(|field| !field.is_empty());
        // Exit 1 also means a bad revision; only a real merge prints a tree.
        match (fields.next().and_then(Oid::parse), output.status.code()) {
            (Some(tree), Some(0)) => Ok(Merged::Clean(tree)),
            (Some(_), Some(1)) => Ok(Merged::Conflict(fields.map(str::to_owned).collect())),
            _ => bail!(
                Code::GitFailed
                    .because(format!("git cannot merge {} into {}", theirs.short(), ours.short()))
                    .detail(crate::text::plain(&output.stderr))
                    .hint(if self.is_shallow() {
                        "this clone is shallow; run `git fetch --unshallow`"
                    } else {
                        "check that the two share history with `git merge-base`"
                    })
            ),
        }
    }

    /// The conflicting paths of each of `theirs` with `ours`, from one process. `None` before git
    /// 2.39, or if any of the merges cannot be attempted.
    pub fn conflicts_of_each(&self, ours: &Oid, theirs: &[&Oid]) -> Option<Vec<Vec<String>>> {
        let pairs: String =
            theirs.iter().flat_map(|commit| [ours.as_str(), " ", commit.as_str(), "\n"]).collect();
        let output = self
            .git()
            .args(["merge-tree", "--stdin", "--name-only", "--no-messages"])
            .input(pairs)
            .text()
            .ok()?;
        // Each record is a status, a tree and the paths, and ends in an empty field.
        let paths = |record: &str| record.split('\0').skip(2).map(str::to_owned).collect();
        Some(output.split_terminator("\0\0").map(paths).collect::<Vec<_>>())
            .filter(|records| records.len() == theirs.len())
    }

    /// Like `merge_trees`, for an `ours` that has the changes of `absorbed` without the commits.
    pub fn merge_over(&self, ours: &Oid, absorbed: &[Oid], theirs: &Oid) -> Result<Merged> {
        if absorbed.is_empty() {
            return self.merge_trees(ours, theirs);
        }
        // With those commits as parents, git does not try to apply their changes again.
        let parents = [std::slice::from_ref(ours), absorbed].concat();
        self.merge_trees(
            &self.commit_tree(&self.tree_of(ours)?, &parents, "absorbed", Authorship::Scratch)?,
            theirs,
        )
    }

    /// The tree of `onto` with the change of one commit applied, as cherry-pick would make it.
    pub fn pick(&self, commit: &Oid, onto: &Oid) -> Result<Merged> {
        // `--merge-base` needs git 2.40; a stand-in with the same parents has the same effect.
        let parents = self.commit(commit)?.parents;
        let ours = self.commit_tree(&self.tree_of(onto)?, &parents, "pick", Authorship::Scratch)?;
        self.merge_trees(&ours, commit)
    }

    /// The tree of `onto` without the change from `before` to `after`.
    pub fn revert(&self, [before, after]: [&Oid; 2], onto: &Oid) -> Result<Merged> {
        let parent = std::slice::from_ref(after);
        self.pick(
            &self.commit_tree(&self.tree_of(before)?, parent, "revert", Authorship::Scratch)?,
            onto,
        )
    }

    /// A scratch commit: `onto`, with the chosen paths as `source` has them.
    pub fn commit_with_paths_of(
        &self,
        onto: &Oid,
        source: &Oid,
        is_chosen: impl Fn(&PathBuf) -> bool,
    ) -> Result<Oid> {
        let difference = self
            .git()
            .env("GIT_INDEX_FILE", self.common_dir.join("ralph-no-index"))
            .args(["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"])
            .args([onto.as_str(), source.as_str()])
            .paths()?;
        let mut entries = Vec::new();
        for [change, path] in difference.as_chunks().0.iter().filter(|[_, path]| is_chosen(path)) {
            // The old and new modes, then the old and new ids. A mode of 0 removes the path.
            if let [_, mode, _, id, _] = change.to_string_lossy().split(' ').collect::<Vec<_>>()[..]
            {
                entries.extend(
                    [format!("{mode} {id}\t").as_bytes(), path.as_os_str().as_bytes(), b"\0"]
                        .concat(),
                );
            }
        }
        self.commit_with_entries(onto, entries)
    }

    /// A scratch commit: `onto`, with this content in these plain files.
    pub fn commit_with_files(&self, onto: &Oid, files: &[(String, Vec<u8>)]) -> Result<Oid> {
        let mut entries = Vec::new();
        for (path, content) in files {
            entries.extend(format!("100644 {}\t{path}\0", self.write_blob(content)?).bytes());
        }
        self.commit_with_entries(onto, entries)
    }

    /// `entries` are as `update-index -z --index-info` takes them.
    fn commit_with_entries(&self, onto: &Oid, entries: Vec<u8>) -> Result<Oid> {
        if entries.is_empty() {
            return Ok(onto.clone());
        }
        let scratch = tempfile::tempdir()?;
        let git = || {
            self.git()
                .config("core.splitIndex=false")
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        git().args(["read-tree", onto.as_str()]).run()?;
        git().args(["update-index", "-z", "--index-info"]).input(entries).run()?;
        let tree = git().arg("write-tree").oid()?;
        self.commit_tree(&tree, std::slice::from_ref(onto), "overlay", Authorship::Scratch)
    }

    pub fn commit_tree(
        &self,
        tree: &Oid,
        parents: &[Oid],
        message: &str,
        by: Authorship<'_>,
    ) -> Result<Oid> {
        let git = self.committer(tree, parents);
        let git = match by {
            Authorship::Scratch => ["AUTHOR", "COMMITTER"].iter().fold(git, |git, role| {
                git.env(&format!("GIT_{role}_NAME"), "git-ralph")
                    .env(&format!("GIT_{role}_EMAIL"), "git-ralph@localhost")
            }),
            Authorship::User => self.signed(git),
            Authorship::CopyOf(original) => {
                let author = self
                    .git()
                    .args([
                        "log",
                        "-1",
                        "--no-show-signature",
                        "--date=raw",
                        "--format=%an%n%ae%n%ad",
                    ])
                    .args([original.as_str(), "--"])
                    .text()?;
                let names = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];
                names
                    .iter()
                    .zip(author.lines())
                    .fold(self.signed(git), |git, (name, value)| git.env(name, value))
            }
        };
        git.input(message).oid()
    }

    pub(super) fn committer(&self, tree: &Oid, parents: &[Oid]) -> Git {
        let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        self.git().args(["commit-tree", tree.as_str()]).args(parents)
    }

    /// `commit-tree` ignores `commit.gpgSign`.
    fn signed(&self, git: Git) -> Git {
        if self.signs() { git.arg("-S").signing() } else { git }
    }

    pub fn signs(&self) -> bool {
        self.config.flag("commit.gpgsign") == Some(true)
    }

    /// The tree of the index that the calling git command is using.
    pub fn staged_tree(&self) -> Result<Oid> {
        let mut git = self.git();
        if let Some(index) = std::env::var_os("GIT_INDEX_FILE") {
            git = git.env("GIT_INDEX_FILE", std::path::absolute(index)?);
        }
        git.arg("write-tree").oid()
    }
}
