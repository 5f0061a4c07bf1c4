//! Recognising a bead's work after a rebase or an amend has changed its commit ids.
//!
//! The reflog lists what was committed on each branch. An arriving commit is that work if it is
//! one of those commits, or has the same author, date, subject and patch as one.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Gate;
use super::arrival::Survey;
use super::policy::Policy;
use crate::error::Result;
use crate::git::{Branch, Oid};

/// More than this is a history being imported, not a bead's work.
const MAX_ARRIVING: usize = 10_000;
/// How far back each reflog is read.
const MAX_ENTRIES: usize = 500;

/// The commits made on the beads' branches, by `Commit::authored`, each with its branch's index.
pub type Originals = HashMap<String, Vec<(usize, Oid)>>;

/// An arriving commit, and the bead's commit that it is or copies.
pub struct Copy {
    pub arriving: Oid,
    pub original: Oid,
}

impl Gate {
    /// Whether `commit` has the author, date and subject of one that was made on a bead.
    pub(super) fn resembles_work(&self, policy: &Policy, commit: &Oid) -> Result<bool> {
        let originals = self.originals(policy, &self.repo.branches()?)?;
        Ok(originals.contains_key(&self.repo.commit(commit)?.authored))
    }

    fn originals(&self, policy: &Policy, branches: &[Branch]) -> Result<Originals> {
        let (repo, mut found) = (&self.repo, Originals::new());
        for (index, branch) in branches
            .iter()
            .enumerate()
            .filter(|(_, branch)| branch.remote.is_none() && !policy.protects(&branch.name))
        {
            let reflog = repo.reflog(&branch.reference())?;
            // A copied branch has a copy of the reflog too.
            let since = reflog
                .iter()
                .rposition(|entry| entry.message.starts_with("Branch: copied"))
                .unwrap_or(0);
            for entry in reflog[since.max(reflog.len().saturating_sub(MAX_ENTRIES))..]
                .iter()
                .filter(|entry| {
                    entry.message.starts_with("commit: ")
                        || entry.message.starts_with("commit (amend)")
                })
            {
                if let Ok(commit) = repo.commit(&entry.new) {
                    found.entry(commit.authored).or_default().push((index, entry.new.clone()));
                }
            }
        }
        Ok(found)
    }
}

impl Survey<'_> {
    fn originals(&self) -> Result<&Originals> {
        if let Some(known) = self.originals.get() {
            return Ok(known);
        }
        let found = self.gate.originals(self.policy, &self.branches)?;
        Ok(self.originals.get_or_init(|| found))
    }

    /// By the index of the branch, for the branches not in `known`.
    pub(super) fn copies(
        &self,
        arriving: &HashSet<&Oid>,
        known: &[&str],
    ) -> Result<BTreeMap<usize, Vec<Copy>>> {
        let mut found: BTreeMap<usize, Vec<Copy>> = BTreeMap::new();
        if !self.follows_copies || arriving.is_empty() || arriving.len() > MAX_ARRIVING {
            return Ok(found);
        }
        let (repo, originals) = (&self.gate.repo, self.originals()?);
        let mut suspects = Vec::new();
        for commit in arriving {
            let alike = originals.get(&repo.commit(commit)?.authored).into_iter().flatten();
            suspects.extend(
                alike
                    .filter(|(index, _)| !known.contains(&self.branches[*index].name.as_str()))
                    .map(|(index, original)| (*index, *commit, original)),
            );
        }
        // Alike commits that were each made on a branch of their own are not copies of each other.
        let is_original = |commit: &Oid| {
            repo.commit(commit).is_ok_and(|read| {
                originals[&read.authored].iter().any(|(_, original)| original == commit)
            })
        };
        suspects.retain(|(_, commit, original)| commit == original || !is_original(commit));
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
}
