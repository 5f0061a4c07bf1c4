//! Commits that would bring nothing, because the receiver has their changes already.

use serde::{Deserialize, Serialize};

use super::survey::Survey;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::records;
use crate::git::{Merged, Moved};
use crate::model::Oid;
use crate::store::{Landing, Record, Stored, digest};

/// Those of `commits` that have landed as other commits, by a squash or a rebase.
pub fn among<'c>(survey: &Survey<'_>, commits: impl Iterator<Item = &'c Oid>) -> Result<Vec<Oid>> {
    let mut absorbed = Vec::new();
    for commit in commits {
        if let Some(landing) = records::landing_of_tip(&survey.gate.store, commit)
            && holds(survey, &landing)?
        {
            absorbed.push(landing.tip);
        }
    }
    Ok(absorbed)
}

/// Whether the receiver has a landing's commits or, if they were rewritten, their changes. It may
/// have reverted them since.
pub fn holds(survey: &Survey<'_>, landing: &Landing) -> Result<bool> {
    let repo = &survey.gate.repo;
    let Some(base) = survey.receiver.tip() else { return Ok(false) };
    survey.known.held.get([landing.tip.clone(), landing.commit.clone()], || {
        if repo.has_commit(&landing.commit) && has_commits_or_copies(survey, base, landing)? {
            return Ok(true);
        }
        if !repo.has_commit(&landing.tip) {
            return Ok(false);
        }
        let tree = repo.tree_of(base)?;
        Ok(matches!(repo.merge_trees(base, &landing.tip), Ok(Merged::Clean(merged)) if merged == tree))
    })
}

/// A commit whose history has a copy of each commit of a landing.
#[derive(Serialize, Deserialize)]
struct Copied {
    into: Oid,
}

impl Stored for Copied {
    const RECORD: Record = Record::Copied;
}

/// Whether the receiver's `tip` has a landing's commits, or copies of them as after `pull --rebase`.
/// The search for copies reads every patch since the landing, so what it finds is kept.
fn has_commits_or_copies(survey: &Survey<'_>, tip: &Oid, landing: &Landing) -> Result<bool> {
    let Gate { repo, store } = survey.gate;
    let key = digest(&(&landing.base, &landing.commit));
    if let Some(Copied { into }) = store.recall(&key)
        && repo.has_commit(&into)
        && survey.receiver_has(&into)?
    {
        return Ok(true);
    }
    if survey.receiver_has(&landing.commit)? || is_amended(survey, &landing.commit)? {
        return Ok(true);
    }
    let found = repo.has_patches(tip, &landing.base, &landing.commit)?;
    if found {
        // Only a cache, and `.git` may be read-only.
        store.save(&key, &Copied { into: tip.clone() }).ok();
    }
    Ok(found)
}

/// Whether the receiver has the commit in the form that `git commit --amend` gave it.
fn is_amended(survey: &Survey<'_>, commit: &Oid) -> Result<bool> {
    let repo = &survey.gate.repo;
    let parents = repo.commit(commit)?.parents;
    let mut latest = commit;
    for [before, after] in survey.reflog().array_windows() {
        if before.new == *latest
            && after.reason == Moved::Committed
            && repo.commit(&after.new).is_ok_and(|made| made.parents == parents)
        {
            latest = &after.new;
        }
    }
    Ok(latest != commit && survey.receiver_has(latest)?)
}
