//! Landings that the target has taken back. Their commits are still in its history, so ancestry
//! alone would call them landed.

use std::collections::HashSet;

use crate::error::Result;
use crate::git::{Replaced, Repo};
use crate::model::Oid;
use crate::store::Landing;

/// How far the clock of whoever made a revert may be behind, in seconds.
pub const CLOCK_SKEW: i64 = 24 * 60 * 60;

#[derive(Clone)]
pub struct Reverted {
    /// The commits that took a landing back, newest first.
    pub commits: Vec<Oid>,
    has_merges: bool,
}

impl Reverted {
    fn by(repo: &Repo, commits: Vec<Oid>) -> Self {
        let is_merge = |commit| repo.commit(commit).is_ok_and(|commit| commit.parents.len() > 1);
        Self { has_merges: commits.iter().any(is_merge), commits }
    }

    pub fn commits(&self) -> String {
        self.commits.iter().map(Oid::short).collect::<Vec<_>>().join(" ")
    }

    pub fn command_to_undo(&self) -> String {
        let side = if self.has_merges { "-m 1 " } else { "" };
        format!("git revert {side}{}", self.commits())
    }
}

/// A revert that has not been reverted in turn.
struct Revert {
    commit: Oid,
    /// The commit that it reverts, by what a rebase leaves of it.
    undone: String,
    /// The commit's parent.
    parent: Oid,
}

/// For each of `landings`, what has reverted it below `tip`. A landing is reverted if a commit says
/// so, or if all of its files are as they were before it. Other landings cost no process of their
/// own.
pub fn find(repo: &Repo, tip: &Oid, landings: &[&Landing]) -> Result<Vec<Option<Reverted>>> {
    let mut changes = Vec::new();
    let mut since = i64::MAX;
    for Landing { base, commit, .. } in landings {
        if commit != tip && repo.has_commit(commit) && repo.has_commit(base) {
            changes.push([base, commit]);
            since = since.min(repo.commit(commit)?.time - CLOCK_SKEW);
        }
    }
    if changes.is_empty() {
        return Ok(landings.iter().map(|_| None).collect());
    }
    let reverts = reverts_in_force(repo, tip, since)?;
    changes.extend(reverts.iter().map(|revert| [&revert.parent, &revert.commit]));
    let replaced = repo.replaced_by_each(&changes)?;
    let mut suspects = Vec::new();
    for revert in &reverts {
        let files = &replaced[&[&revert.parent, &revert.commit]];
        // Otherwise the work was brought back by hand.
        if !is_as_before(repo, tip, files)? {
            suspects.push((revert, files));
        }
    }
    let judge = |landing: &&Landing| {
        let Some(files) = replaced.get(&[&landing.base, &landing.commit]) else { return Ok(None) };
        let paths: HashSet<&String> = files.iter().map(|(path, _)| path).collect();
        let nearby: Vec<&Revert> = suspects
            .iter()
            .filter(|(_, files)| files.iter().any(|(path, _)| paths.contains(path)))
            .map(|(revert, _)| *revert)
            .collect();
        let mut commits = reverts_of(repo, landing, &nearby)?;
        if commits.is_empty() && is_as_before(repo, tip, files)? {
            commits.extend(undone_by(repo, tip, &files[0].0, &paths)?);
        }
        Ok((!commits.is_empty()).then(|| Reverted::by(repo, commits)))
    };
    landings.iter().map(judge).collect()
}

fn reverts_in_force(repo: &Repo, tip: &Oid, since: i64) -> Result<Vec<Revert>> {
    let mut found: Vec<Revert> = Vec::new();
    for (commit, undone) in repo.declared_reverts(tip, since)? {
        let revert = repo.commit(&commit)?;
        if let Some(parent) = revert.parents.into_iter().next()
            && !found.iter().any(|later| later.undone == revert.authored)
        {
            found.push(Revert { commit, undone: repo.commit(&undone)?.authored, parent });
        }
    }
    Ok(found)
}

/// Those of `reverts` that came after the landing, and name one of its commits.
fn reverts_of(repo: &Repo, landing: &Landing, reverts: &[&Revert]) -> Result<Vec<Oid>> {
    if reverts.is_empty() {
        return Ok(Vec::new());
    }
    // The landing may also have brought a bead that is stacked on this one.
    let tip = if repo.has_commit(&landing.tip) { &landing.tip } else { &landing.commit };
    let landed = repo.commit(&landing.commit)?;
    let is_merge_or_squash = landed.parents.first() == Some(&landing.base);
    let mut own: HashSet<String> =
        is_merge_or_squash.then_some(landed.authored).into_iter().collect();
    for commit in repo.graph([tip], std::slice::from_ref(&landing.base))?.commits() {
        own.insert(repo.commit(commit)?.authored);
    }
    let mut found = Vec::new();
    for Revert { commit, undone, .. } in reverts {
        if own.contains(undone)
            && !own.contains(&repo.commit(commit)?.authored)
            && !repo.is_ancestor(commit, &landing.commit)?
        {
            found.push(commit.clone());
        }
    }
    found.dedup();
    Ok(found)
}

/// Whether a change replaced any files, and `tip` has them all as they were before it.
fn is_as_before(repo: &Repo, tip: &Oid, files: &[Replaced]) -> Result<bool> {
    let tree = repo.tree_of(tip)?;
    for (path, before) in files {
        let now = repo.lookup(&tree, path)?.filter(|entry| !entry.is_tree).map(|entry| entry.oid);
        if now != *before {
            return Ok(false);
        }
    }
    Ok(!files.is_empty())
}

/// The commit that last changed `path`, unless it added files beyond `paths`: then the work moved.
fn undone_by(repo: &Repo, tip: &Oid, path: &str, paths: &HashSet<&String>) -> Result<Option<Oid>> {
    let Some(commit) = repo.revisions_of(tip, &format!(":(top,literal){path}"), 1)?.pop() else {
        return Ok(None);
    };
    let Some(parent) = repo.commit(&commit)?.parents.into_iter().next() else { return Ok(None) };
    let moved = (repo.replaced_by_each(&[[&parent, &commit]])?.values().flatten())
        .any(|(path, before)| before.is_none() && !paths.contains(path));
    Ok((!moved).then_some(commit))
}
