//! Recognising a bead's work after a rebase or an amend has changed its commit ids.
//!
//! The reflog lists what was committed on each branch. An arriving commit is that work if it is
//! one of those commits, or has the same author, date, subject and patch as one.

use std::collections::{BTreeMap, HashSet};

use super::survey::{Originals, Survey};
use crate::error::Result;
use crate::gate::policy::Policy;
use crate::git::{Branch, Moved, Repo};
use crate::model::Oid;
use crate::run;

/// More than this is a history being imported, not a bead's work.
const MAX_ARRIVING: usize = 10_000;
/// How far back each reflog is read.
const MAX_ENTRIES: usize = 500;

/// An arriving commit, and the bead's commit that it is or copies.
pub struct Copy {
    pub arriving: Oid,
    pub original: Oid,
}

/// Whether `commit` has the author, date and subject of one that was made on a bead.
pub fn resembles_work(repo: &Repo, policy: &Policy, commit: &Oid) -> Result<bool> {
    let originals = originals(repo, policy, &repo.branches()?)?;
    Ok(originals.alike.contains_key(&repo.commit(commit)?.authored))
}

fn originals(repo: &Repo, policy: &Policy, branches: &[Branch]) -> Result<Originals> {
    let mut found = Originals::default();
    for (index, branch) in branches
        .iter()
        .enumerate()
        .filter(|(_, branch)| branch.remote.is_none() && !policy.protects(&branch.name))
    {
        run::check_overdue()?;
        let reflog = repo.reflog(&branch.reference())?;
        // A copied branch has a copy of the reflog too.
        let since = reflog.iter().rposition(|entry| entry.reason == Moved::Copied).unwrap_or(0);
        for entry in reflog[since.max(reflog.len().saturating_sub(MAX_ENTRIES))..]
            .iter()
            .filter(|entry| entry.reason == Moved::Committed)
        {
            if let Ok(commit) = repo.commit(&entry.new) {
                found.alike.entry(commit.authored).or_default().push(entry.new.clone());
                found.made_on.entry(entry.new.clone()).or_default().push(index);
            }
        }
    }
    Ok(found)
}

fn originals_of<'a>(survey: &'a Survey<'_>) -> Result<&'a Originals> {
    if let Some(known) = survey.known.originals.get() {
        return Ok(known);
    }
    let found = originals(&survey.gate.repo, survey.policy, &survey.branches)?;
    Ok(survey.known.originals.get_or_init(|| found))
}

/// By the index of the branch, for the branches not in `known`.
pub fn copies(
    survey: &Survey<'_>,
    arriving: &HashSet<&Oid>,
    known: &HashSet<&str>,
) -> Result<BTreeMap<usize, Vec<Copy>>> {
    let mut found: BTreeMap<usize, Vec<Copy>> = BTreeMap::new();
    if !survey.follows_copies || arriving.is_empty() || arriving.len() > MAX_ARRIVING {
        return Ok(found);
    }
    let repo = &survey.gate.repo;
    let originals = originals_of(survey)?;
    let mut suspects = Vec::new();
    for commit in arriving {
        // Alike commits that were each made on a branch of their own are not copies of each other.
        let alike = match originals.made_on.contains_key(*commit) {
            true => std::slice::from_ref(*commit),
            false if originals.alike.is_empty() => &[],
            false => {
                originals.alike.get(&repo.commit(commit)?.authored).map_or(&[][..], Vec::as_slice)
            }
        };
        for original in alike {
            let branches = originals.made_on[original].iter();
            let unknown = branches.filter(|index| !known.contains(&*survey.branches[**index].name));
            suspects.extend(unknown.map(|index| (*index, *commit, original)));
        }
    }
    let patches = repo.patch_ids(
        suspects
            .iter()
            .filter(|(_, commit, original)| commit != original)
            .flat_map(|(_, commit, original)| [*commit, *original]),
    )?;
    for (index, commit, original) in suspects {
        if commit == original
            || patches.get(commit).is_some_and(|patch| patches.get(original) == Some(patch))
        {
            found
                .entry(index)
                .or_default()
                .push(Copy { arriving: commit.clone(), original: original.clone() });
        }
    }
    Ok(found)
}
