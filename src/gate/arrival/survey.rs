//! Which beads an update brings in.

use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::dropped::{self, Dropped};
use super::memo::Memo;
use super::ownership::{self, Holder, Role};
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::records;
use crate::gate::bead::specs::{Lineage, Sources};
use crate::gate::policy::{Policy, Receiver};
use crate::git::{Branch, Commit, Graph, Moved, ReflogEntry};
use crate::model::{BeadId, Oid, StoredSpec, id_of};
use crate::run;

/// The branches of a repository, and their commits that a receiving branch does not have.
pub struct Survey<'a> {
    pub gate: &'a Gate,
    pub policy: &'a Policy,
    pub receiver: &'a Receiver,
    pub branches: Vec<Branch>,
    pub graph: Graph,
    pub sources: Sources<'a>,
    /// Specs to use in place of the stored ones, by bead.
    pub pinned: HashMap<BeadId, StoredSpec>,
    /// Off while a protected branch is being rewritten: its new commits copy its own old ones.
    pub follows_copies: bool,
    pub(super) known: Known,
    /// The indices of the branches, by their tip.
    by_tip: HashMap<Oid, Vec<usize>>,
    holders: Vec<OnceCell<Holder>>,
}

/// What a survey has worked out so far.
#[derive(Default)]
pub(super) struct Known {
    pub originals: OnceCell<Originals>,
    /// Whether the receiver holds a landing, by its tip and commit.
    pub held: Memo<[Oid; 2], bool>,
    /// The paths that merging a commit into the receiver would change.
    pub changes: Memo<Oid, Option<Vec<String>>>,
    /// The protected paths that some commits change, by the suspect paths, the commits and their tip.
    pub violations: Memo<(Vec<String>, Vec<Oid>, Oid), Vec<String>>,
    lineages: Memo<Branch, Lineage>,
    specs: Memo<(Branch, Vec<Oid>), Option<StoredSpec>>,
    depths: Memo<Oid, usize>,
    /// For a commit, the index of the last branch from which another was found to inherit it.
    donors: RefCell<HashMap<Oid, usize>>,
    replaced: OnceCell<HashSet<Oid>>,
    dropped: OnceCell<Vec<Dropped>>,
    /// Whether the receiver may have reverted a landing since a time.
    has_reverts: Memo<i64, bool>,
    reverted: OnceCell<Vec<Dropped>>,
    reflog: OnceCell<Vec<ReflogEntry>>,
    /// The receiver's commits since a time.
    recent: RefCell<Option<(i64, HashSet<Oid>)>>,
}

impl<'a> Survey<'a> {
    /// `heads` are further commits to take in, which may be on no branch.
    pub fn new(
        gate: &'a Gate,
        policy: &'a Policy,
        receiver: &'a Receiver,
        heads: &[Oid],
    ) -> Result<Self> {
        let branches = gate.repo.branches()?;
        let graph = gate
            .repo
            .graph(branches.iter().map(|branch| &branch.tip).chain(heads), &receiver.settled)?;
        let holders = branches.iter().map(|_| OnceCell::new()).collect();
        let mut by_tip: HashMap<Oid, Vec<usize>> = HashMap::new();
        for (index, branch) in branches.iter().enumerate() {
            by_tip.entry(branch.tip.clone()).or_default().push(index);
        }
        Ok(Self {
            gate,
            policy,
            receiver,
            branches,
            graph,
            sources: Sources::open(gate)?,
            pinned: HashMap::new(),
            follows_copies: true,
            known: Known::default(),
            by_tip,
            holders,
        })
    }

    /// The branches whose tip is one of `tips`, and is arriving.
    pub fn branches_at(
        &self,
        tips: &[Oid],
        arriving: &HashSet<&Oid>,
    ) -> impl Iterator<Item = &Branch> {
        self.branches
            .iter()
            .filter(|branch| tips.contains(&branch.tip) && arriving.contains(&branch.tip))
    }

    /// The branch of the same name, as it was when it was surveyed.
    pub fn as_seen(&self, branch: &Branch) -> Option<&Branch> {
        let at = self.branches.binary_search_by_key(&branch.reference(), Branch::reference);
        at.ok().map(|at| &self.branches[at])
    }

    /// The indices of the branches that hold any of `commits`.
    fn indices_above(&self, commits: &HashSet<&Oid>) -> Vec<usize> {
        let tips = self.graph.above(commits).into_iter();
        let mut found: Vec<_> =
            tips.filter_map(|tip| self.by_tip.get(tip)).flatten().copied().collect();
        found.sort_unstable();
        found
    }

    /// The branches that hold any of `commits`.
    pub fn branches_above(&self, commits: &HashSet<&Oid>) -> impl Iterator<Item = &Branch> {
        self.indices_above(commits).into_iter().map(|index| &self.branches[index])
    }

    /// How many commits `tip` has that the receiver lacks.
    pub fn ahead(&self, tip: &Oid) -> Result<usize> {
        self.known.depths.get(tip.clone(), || Ok(self.graph.reach(tip).len()))
    }

    /// Whether a commit is in the receiver's history. Many yeses share a few git processes.
    pub fn receiver_has(&self, commit: &Oid) -> Result<bool> {
        let repo = &self.gate.repo;
        let Some(tip) = self.receiver.tip().filter(|_| !self.graph.contains(commit)) else {
            return Ok(false);
        };
        let time = repo.commit(commit)?.time;
        let mut recent = self.known.recent.borrow_mut();
        if recent.as_ref().is_none_or(|(since, _)| time < *since) {
            // Twice as far back as is needed now, so that it is seldom listed again.
            let since = time.saturating_sub(repo.commit(tip)?.time.saturating_sub(time).max(0));
            *recent = Some((since, repo.commits_since(tip, since)?));
        }
        // A wrong clock can keep a commit off the list.
        Ok(recent.as_ref().is_some_and(|(_, commits)| commits.contains(commit))
            || repo.is_ancestor(commit, tip)?)
    }

    /// The receiver's own reflog.
    pub(super) fn reflog(&self) -> &[ReflogEntry] {
        self.known.reflog.get_or_init(|| {
            self.gate.repo.reflog(&format!("refs/heads/{}", self.receiver.name)).unwrap_or_default()
        })
    }

    pub(super) fn dropped_landings(&self) -> Result<&[Dropped]> {
        if let Some(known) = self.known.dropped.get() {
            return Ok(known);
        }
        let found = dropped::find(self.gate, self.receiver)?;
        Ok(self.known.dropped.get_or_init(|| found))
    }

    /// Empty unless the receiver has a revert that is recent enough for one of `arriving` to undo it.
    pub(super) fn reverted_landings(&self, arriving: &HashSet<&Oid>) -> Result<&[Dropped]> {
        let Gate { repo, store } = self.gate;
        let Some(tip) = self.receiver.tip() else { return Ok(&[]) };
        let since = dropped::earliest_revert(repo, arriving)?;
        let has_reverts = self.known.has_reverts.get(since, || {
            Ok(!records::landed_tips(store).is_empty()
                && !repo.declared_reverts(tip, since)?.is_empty())
        })?;
        if !has_reverts {
            return Ok(&[]);
        }
        if let Some(known) = self.known.reverted.get() {
            return Ok(known);
        }
        let found = dropped::reverted(self.gate, self.receiver, tip)?;
        Ok(self.known.reverted.get_or_init(|| found))
    }

    fn holder(&self, branch: &Branch) -> Result<Holder> {
        let role = if self.policy.protects(&branch.name) {
            Role::Protected
        } else if self.sources.is_declared(self.policy, branch)? {
            Role::Bead
        } else {
            Role::Other
        };
        let reflog = self.gate.repo.reflog(&branch.reference())?;
        Ok(Holder::new(&self.graph, branch.clone(), role, &reflog))
    }

    /// The branch's own commits, newest first, and the commits that they grew from.
    pub fn lineage(&self, branch: &Branch) -> Result<Lineage> {
        run::check_overdue()?;
        self.known.lineages.get(branch.clone(), || self.find_lineage(branch))
    }

    /// The commits that the receiver had until an amend, or a rebase onto new commits, replaced them.
    /// Those that a reset or any other rebase took off may have been moved to a bead.
    fn replaced(&self) -> &HashSet<Oid> {
        if let Some(known) = self.known.replaced.get() {
            return known;
        }
        let repo = &self.gate.repo;
        let mut found = HashSet::new();
        for [before, after] in
            self.reflog().array_windows().filter(|[it, _]| self.graph.contains(&it.new))
        {
            match &after.reason {
                Moved::Committed => {
                    let is_amend = |made: Commit| !made.parents.contains(&before.new);
                    if repo.commit(&after.new).is_ok_and(is_amend) {
                        found.insert(before.new.clone());
                    }
                }
                Moved::Rebased { onto: Some(onto) }
                    if matches!(repo.is_ancestor(onto, &before.new), Ok(false)) =>
                {
                    found.extend(self.graph.between(&after.new, &before.new).into_iter().cloned());
                }
                _ => {}
            }
        }
        self.known.replaced.get_or_init(|| found)
    }

    /// The commits of a branch that it did not inherit from another.
    fn own_commits(&self, branch: &Branch, ours: &Holder) -> Result<HashSet<&Oid>> {
        let bead = id_of(&branch.name);
        let (mut own, mut doubtful): (HashSet<&Oid>, HashSet<&Oid>) =
            self.graph.reach(&branch.tip).into_iter().partition(|commit| ours.made(commit));
        if !doubtful.is_empty() {
            let replaced = self.replaced();
            doubtful.retain(|commit| !(ours.borrowed(commit) && replaced.contains(*commit)));
        }
        let mut donors = self.known.donors.borrow_mut();
        // In a stack, or above a long-lived branch, this settles nearly all without a search.
        doubtful.retain(|commit| {
            let donor = donors.get(*commit).and_then(|index| self.holders[*index].get());
            !donor.is_some_and(|donor| {
                id_of(&donor.branch.name) != bead && ours.inherited(commit, donor)
            })
        });
        let mut rivals = self.indices_above(&doubtful);
        // The lowest is the likeliest to have made them.
        rivals.sort_by_cached_key(|index| Reverse(self.graph.position(&self.branches[*index].tip)));
        for index in rivals {
            let other = &self.branches[index];
            let cell = &self.holders[index];
            if doubtful.is_empty() || id_of(&other.name) == bead {
                continue;
            }
            run::check_overdue()?;
            if cell.get().is_none() {
                cell.set(self.holder(other)?).ok();
            }
            let lost = doubtful
                .extract_if(|commit| cell.get().is_some_and(|rival| ours.inherited(commit, rival)));
            donors.extend(lost.map(|commit| (commit.clone(), index)));
        }
        if doubtful.iter().any(|commit| ours.borrowed(commit)) {
            for landed in self.dropped_landings()?.iter().filter(|landed| landed.bead != bead) {
                doubtful.retain(|commit| !(ours.borrowed(commit) && landed.work.contains(commit)));
            }
        }
        own.extend(doubtful);
        Ok(own)
    }

    fn find_lineage(&self, branch: &Branch) -> Result<Lineage> {
        let holder = self.holder(branch)?;
        let commits = self.own_commits(branch, &holder)?;
        let own = self.graph.in_order(commits.iter().copied());
        let parents = own.iter().flat_map(|commit| self.graph.parents(commit));
        let forks = std::iter::once(&branch.tip)
            .chain(parents)
            .filter(|commit| !commits.contains(commit))
            .cloned()
            .collect();
        let mut dropped: Vec<Oid> =
            own.iter().filter(|commit| holder.borrowed(commit)).cloned().collect();
        if !dropped.is_empty() {
            let mut once_held = HashSet::new();
            for entry in self.reflog() {
                self.graph.walk(&entry.new, &mut once_held);
            }
            dropped.retain(|commit| once_held.contains(commit));
        }
        Ok(Lineage {
            branch: branch.clone(),
            own,
            forks,
            copied: Vec::new(),
            dropped,
            landing: None,
        })
    }

    pub fn never_committed(&self, branch: &Branch) -> Result<bool> {
        Ok(ownership::never_committed(branch, &self.gate.repo.reflog(&branch.reference())?))
    }

    /// The spec of a bead, `None` for a plain branch, or an error for a bead without a usable one.
    pub fn spec_of(&self, lineage: &Lineage) -> Result<Option<StoredSpec>> {
        match self.pinned.get(&id_of(&lineage.branch.name)) {
            Some(pinned) => Ok(Some(pinned.clone())),
            None => self.known.specs.get((lineage.branch.clone(), lineage.own.clone()), || {
                self.sources.of_branch(self.policy, lineage)
            }),
        }
    }
}

/// The commits that were made on the beads' branches.
#[derive(Default)]
pub struct Originals {
    /// The indices of the branches on which each was made.
    pub made_on: HashMap<Oid, Vec<usize>>,
    /// By `Commit::authored`.
    pub alike: HashMap<String, Vec<Oid>>,
}
