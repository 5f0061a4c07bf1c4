//! Which beads an update brings in.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use super::ownership::{self, Holder, Role};
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::specs::{Lineage, Sources};
use crate::gate::policy::{Policy, Receiver};
use crate::git::{Branch, Graph};
use crate::model::{BeadId, Oid, StoredSpec, id_of};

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
    pub(super) originals: OnceCell<Originals>,
    holders: Vec<OnceCell<Holder>>,
}

impl<'a> Survey<'a> {
    /// `heads` are further commits to take in, which may be on no branch.
    pub fn new(
        gate: &'a Gate,
        policy: &'a Policy,
        receiver: &'a Receiver,
        heads: &[Oid],
    ) -> Result<Self> {
        gate.repo.require_modern_git()?;
        let branches = gate.repo.branches()?;
        let graph = gate
            .repo
            .graph(branches.iter().map(|branch| &branch.tip).chain(heads), &receiver.settled)?;
        let holders = branches.iter().map(|_| OnceCell::new()).collect();
        Ok(Self {
            gate,
            policy,
            receiver,
            branches,
            graph,
            sources: Sources::open(gate)?,
            pinned: HashMap::new(),
            follows_copies: true,
            originals: OnceCell::new(),
            holders,
        })
    }

    /// The branches whose tip is one of `tips`, and is arriving.
    pub fn branches_at(
        &self,
        tips: &[Oid],
        arriving: &HashSet<&Oid>,
    ) -> impl Iterator<Item = &Branch> {
        self.branches.iter().filter(|it| tips.contains(&it.tip) && arriving.contains(&it.tip))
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
        let reach = self.graph.reach(&branch.tip);
        let ours = self.holder(branch)?;
        let doubtful: HashSet<&Oid> =
            reach.iter().copied().filter(|commit| !ours.made(commit)).collect();
        let above = if doubtful.is_empty() { HashSet::new() } else { self.graph.above(&doubtful) };
        let mut inherited = HashSet::new();
        for (other, cell) in self.branches.iter().zip(&self.holders) {
            if inherited.len() < doubtful.len()
                && above.contains(&other.tip)
                && id_of(&other.name) != id_of(&branch.name)
            {
                if cell.get().is_none() {
                    cell.set(self.holder(other)?).ok();
                }
                let lost =
                    |commit: &&Oid| cell.get().is_some_and(|rival| ours.inherited(commit, rival));
                inherited.extend(doubtful.iter().copied().filter(lost));
            }
        }
        let is_own = |commit: &Oid| reach.contains(commit) && !inherited.contains(commit);
        let own: Vec<Oid> =
            self.graph.commits().iter().filter(|commit| is_own(commit)).cloned().collect();
        let parents = own.iter().flat_map(|commit| self.graph.parents(commit));
        let forks = std::iter::once(&branch.tip)
            .chain(parents)
            .filter(|commit| !is_own(commit))
            .cloned()
            .collect();
        Ok(Lineage { branch: branch.clone(), own, forks, copied: Vec::new() })
    }

    pub fn never_committed(&self, branch: &Branch) -> Result<bool> {
        Ok(ownership::never_committed(branch, &self.gate.repo.reflog(&branch.reference())?))
    }

    /// The spec of a bead, `None` for a plain branch, or an error for a bead without a usable one.
    pub fn spec_of(&self, lineage: &Lineage) -> Result<Option<StoredSpec>> {
        match self.pinned.get(&id_of(&lineage.branch.name)) {
            Some(pinned) => Ok(Some(pinned.clone())),
            None => self.sources.of_branch(self.policy, lineage),
        }
    }
}

/// The commits made on the beads' branches, by `Commit::authored`, each with its branch's index.
pub type Originals = HashMap<String, Vec<(usize, Oid)>>;
