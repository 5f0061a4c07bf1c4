//! Questions about commits: ancestry, ranges and what changed.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{MutexGuard, PoisonError};

use super::{Graph, Repo};
use crate::error::Result;
use crate::model::Oid;

fn lines<'a>(prefix: &str, commits: impl IntoIterator<Item = &'a Oid>) -> String {
    commits.into_iter().flat_map(|commit| [prefix, commit.as_str(), "\n"]).collect()
}

/// The option that ends a listing at `time`. With `--max-age`, git 2.39 overflows after 2038.
pub(super) fn not_before(time: i64) -> String {
    format!("--since=@{} +0000", time.max(0))
}

impl Repo {
    /// What `tips` reach and `hidden` do not.
    pub fn graph<'a>(
        &self,
        tips: impl IntoIterator<Item = &'a Oid>,
        hidden: &[Oid],
    ) -> Result<Graph> {
        let listing = self
            .git()
            .args(["rev-list", "--parents", "--topo-order", "--stdin"])
            .input(lines("", tips) + &lines("^", hidden))
            .text()?;
        Ok(Graph::new(listing.lines().filter_map(|line| {
            let mut ids = line.split(' ').filter_map(Oid::parse);
            Some((ids.next()?, ids.collect()))
        })))
    }

    /// Whether any branch holds `commit`, a child of `parent`.
    pub fn is_on_a_branch(&self, commit: &Oid, parent: &Oid) -> Result<bool> {
        let all = self.git().args(["rev-list", "--ignore-missing", "--branches", "--remotes"]);
        Ok(all.args([&format!("^{parent}"), "--"]).text()?.contains(commit.as_str()))
    }

    /// The commonest cases of ancestry, which need no process: the same commit, a parent, or a known
    /// ancestor of a parent. So a branch that grows commit by commit is never walked again.
    pub fn is_known_ancestor(&self, ancestor: &Oid, descendant: &Oid) -> bool {
        if ancestor == descendant {
            return true;
        }
        let parents = self.commit(descendant).map(|commit| commit.parents).unwrap_or_default();
        let mut known = self.ancestry();
        let pair = |commit: &Oid| [ancestor.clone(), commit.clone()];
        let leads_there = |commit: &Oid| commit == ancestor || known.contains(&pair(commit));
        let is_known = parents.iter().chain([descendant]).any(leads_there);
        known.extend(is_known.then(|| pair(descendant)));
        is_known
    }

    fn ancestry(&self) -> MutexGuard<'_, HashSet<[Oid; 2]>> {
        self.ancestry.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_ancestor(&self, ancestor: &Oid, descendant: &Oid) -> Result<bool> {
        if self.is_known_ancestor(ancestor, descendant) {
            return Ok(true);
        }
        self.git()
            .args(["merge-base", "--is-ancestor", ancestor.as_str(), descendant.as_str()])
            .test()
    }

    /// The commits that `tip` reaches without passing one that is older than `time`.
    pub fn commits_since(&self, tip: &Oid, time: i64) -> Result<HashSet<Oid>> {
        let listing =
            self.git().args(["rev-list", &not_before(time), tip.as_str(), "--"]).text()?;
        Ok(listing.lines().filter_map(Oid::parse).collect())
    }

    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        if self.is_known_ancestor(one, other) {
            return Ok(Some(one.clone()));
        }
        let found = self.git().args(["merge-base", one.as_str(), other.as_str()]).optional()?;
        let found = found.as_deref().and_then(Oid::parse);
        self.ancestry().extend(found.clone().map(|base| [base, other.clone()]));
        Ok(found)
    }

    /// Where `tip` leaves the graph. It has several such commits if it has merged the target.
    pub fn fork_of(&self, graph: &Graph, tip: &Oid) -> Result<Option<Oid>> {
        let parents = graph.reach(tip).into_iter().flat_map(|commit| graph.parents(commit));
        let mut forks: Vec<&Oid> = parents.filter(|parent| !graph.contains(parent)).collect();
        forks.sort();
        forks.dedup();
        let Some(mut latest) = forks.pop() else { return Ok(None) };
        for fork in forks {
            if self.is_ancestor(latest, fork)? {
                latest = fork;
            }
        }
        Ok(Some(latest.clone()))
    }

    /// A latest commit that all of `commits` hold.
    pub fn common_ancestor(&self, commits: HashSet<&Oid>) -> Result<Option<Oid>> {
        if commits.len() < 2 {
            return Ok(commits.into_iter().next().cloned());
        }
        let git = self.git().args(["merge-base", "--octopus"]);
        let found = git.args(commits.into_iter().map(Oid::as_str)).optional()?;
        Ok(found.as_deref().and_then(Oid::parse))
    }

    /// The paths that differ between two commits or trees. A rename is both of its names.
    pub fn changed(&self, from: &Oid, to: &Oid) -> Result<Vec<String>> {
        let paths = self.changed_paths(from, to)?;
        Ok(paths.iter().map(|path| path.to_string_lossy().into_owned()).collect())
    }

    /// The same, byte for byte. The parts of one landing all ask about the same two commits, so the
    /// last answer is kept.
    pub fn changed_paths(&self, from: &Oid, to: &Oid) -> Result<Vec<PathBuf>> {
        let last = || self.last_difference.lock().unwrap_or_else(PoisonError::into_inner);
        let ends = [from.clone(), to.clone()];
        if let Some((known, paths)) = &*last()
            && *known == ends
        {
            return Ok(paths.clone());
        }
        // git would load the whole index, though nothing in it bears on these names.
        let paths = self
            .git()
            .env("GIT_INDEX_FILE", self.common_dir.join("ralph-no-index"))
            .args(["diff-tree", "-r", "--ignore-submodules=none"])
            .names_only()
            .args([from.as_str(), to.as_str()])
            .paths()?;
        *last() = Some((ends, paths.clone()));
        Ok(paths)
    }

    /// The paths that these commits changed; for a merge, beyond what git would have merged.
    pub fn touched(&self, commits: &[Oid]) -> Result<HashSet<String>> {
        if commits.is_empty() {
            return Ok(HashSet::new());
        }
        let paths = self
            .git()
            .args(["log", "--no-walk", "--stdin", "--format=", "--root", "--remerge-diff"])
            .args(["--no-relative", "--no-show-signature", "--ignore-submodules=none"])
            .names_only()
            .input(lines("", commits))
            .fields()?;
        Ok(paths.into_iter().collect())
    }

    /// Whether `target` has a commit with the same patch as each one in `base..tip`.
    pub fn has_patches(&self, target: &Oid, base: &Oid, tip: &Oid) -> Result<bool> {
        let marks =
            self.git().args(["cherry", target.as_str(), tip.as_str(), base.as_str()]).text()?;
        Ok(!marks.is_empty() && marks.lines().all(|line| line.starts_with('-')))
    }

    /// The commits of `tip` that `target` has neither as they are nor with the same patch.
    pub fn without_copies_in(&self, target: &Oid, tip: &Oid) -> Result<Vec<Oid>> {
        let range = format!("{target}...{tip}");
        let listing =
            self.git().args(["rev-list", "--cherry-pick", "--right-only", &range, "--"]).text()?;
        Ok(listing.lines().filter_map(Oid::parse).collect())
    }

    /// The old and the new name of each file that a merge would take for renamed.
    pub fn renames(&self, from: &Oid, to: &Oid) -> Result<Vec<(String, String)>> {
        let options = ["diff-tree", "-r", "-z", "--name-status", "-M", "-l7000", "--diff-filter=R"];
        let fields = self.git().args(options).args([from.as_str(), to.as_str()]).fields()?;
        Ok(fields.as_chunks().0.iter().map(|[_, old, new]| (old.clone(), new.clone())).collect())
    }

    /// The id of each commit's patch. An empty commit or a merge has none.
    pub fn patch_ids<'a>(
        &self,
        commits: impl IntoIterator<Item = &'a Oid>,
    ) -> Result<HashMap<Oid, String>> {
        let commits = lines("", commits.into_iter().collect::<HashSet<_>>());
        if commits.is_empty() {
            return Ok(HashMap::new());
        }
        // Without context lines, which a rebase may change.
        let patches = self
            .git()
            .args(["diff-tree", "--stdin", "--root", "--full-index", "-U0"])
            .input(commits)
            .bytes()?;
        let ids = self.git().args(["patch-id", "--stable"]).input(patches).text()?;
        Ok(ids
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter_map(|(patch, commit)| Some((Oid::parse(commit)?, patch.to_owned())))
            .collect())
    }

    /// The latest commits below `tip` that changed a path, newest first.
    pub fn revisions_of(&self, tip: &Oid, path: &str, limit: usize) -> Result<Vec<Oid>> {
        let listing =
            self.git().args(["rev-list", &format!("-{limit}"), tip.as_str(), "--", path]).text()?;
        Ok(listing.lines().filter_map(Oid::parse).collect())
    }
}
