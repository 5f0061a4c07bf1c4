//! Which beads an update brings in.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Gate;
use super::bead::id_of;
use super::copies::Originals;
use super::ownership::{self, Holder, Role};
use super::policy::{Policy, Receiver};
use super::specs::{Lineage, Sources, StoredSpec};
use crate::error::Result;
use crate::git::{Branch, Graph, Merged, Oid};
use crate::spec::Spec;

/// A bead as it is judged: its spec, and what its commits did to protected paths.
#[derive(Clone, Serialize, Deserialize)]
pub struct Subject {
    pub bead: String,
    pub tip: Oid,
    pub spec: Spec,
    /// `None` for a plain branch, which answers only to the repository-wide criteria.
    pub spec_text: Option<String>,
    /// The protected paths that it changes.
    pub violations: Vec<String>,
    /// Whether all of the bead arrives, and not only some of its commits.
    pub whole: bool,
    pub warnings: Vec<String>,
}

impl Subject {
    pub fn new(bead: &str, tip: &Oid, stored: Option<StoredSpec>) -> Self {
        let (spec, spec_text, warnings) = match stored {
            Some(stored) => (stored.spec, Some(stored.text), stored.warnings),
            None => Default::default(),
        };
        Self {
            bead: bead.to_owned(),
            tip: tip.clone(),
            spec,
            spec_text,
            violations: Vec::new(),
            whole: true,
            warnings,
        }
    }
}

/// The branches of a repository, and their commits that a receiving branch does not have.
pub struct Survey<'a> {
    pub gate: &'a Gate,
    pub policy: &'a Policy,
    pub receiver: &'a Receiver,
    pub branches: Vec<Branch>,
    pub graph: Graph,
    pub sources: Sources<'a>,
    /// Specs to use in place of the stored ones, by bead.
    pub pinned: HashMap<String, StoredSpec>,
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

    /// The branches that are not protected and have own commits among `arriving`, oldest work
    /// first. Not all of them are beads.
    pub fn owners(&self, arriving: &HashSet<&Oid>) -> Result<Vec<Lineage>> {
        let above = self.graph.above(arriving);
        let mut found = Vec::new();
        for branch in self
            .branches
            .iter()
            .filter(|branch| above.contains(&branch.tip) && !self.policy.protects(&branch.name))
        {
            let lineage = self.lineage(branch)?;
            if lineage.own.iter().any(|commit| arriving.contains(commit)) {
                found.push(lineage);
            }
        }
        let known: Vec<&str> = found
            .iter()
            .filter(|lineage| lineage.branch.remote.is_none())
            .map(|lineage| lineage.branch.name.as_str())
            .collect();
        for (index, copies) in self.copies(arriving, &known)? {
            let mut lineage = self.lineage(&self.branches[index])?;
            lineage.own.extend(copies.iter().map(|copy| copy.arriving.clone()));
            lineage.copied = copies.into_iter().map(|copy| copy.original).collect();
            found.push(lineage);
        }
        for index in (0..found.len()).rev() {
            if self.brings_nothing(&found[index].branch, arriving)? {
                found.remove(index);
            }
        }
        found.sort_by_cached_key(|lineage| {
            self.graph.reach(&lineage.branch.tip).intersection(arriving).count()
        });
        Ok(found)
    }

    /// Whether the bead landed as other commits, so that its own, arriving under a bead stacked
    /// on it, change nothing.
    fn brings_nothing(&self, branch: &Branch, arriving: &HashSet<&Oid>) -> Result<bool> {
        let Some((landing, base)) = self.gate.landing_of_tip(&branch.tip).zip(self.receiver.tip())
        else {
            return Ok(false);
        };
        if !self.holds(&landing)? {
            return Ok(false);
        }
        let repo = &self.gate.repo;
        // A landing that was reverted would come back, cleanly or as a conflict is resolved.
        let returning = match repo.merge_trees(base, &branch.tip) {
            Ok(Merged::Clean(merged)) => repo.changed(base, &merged)?,
            Ok(Merged::Conflict(paths)) => paths,
            Err(_) => return Ok(false),
        };
        if returning.is_empty() {
            return Ok(true);
        }
        // Unless what undid it comes along too: the branch as it was before a `pull --rebase`, or a
        // bead on top that has landed as well.
        let above = self.graph.above(&HashSet::from([&branch.tip]));
        let follows = |commit: &&Oid| {
            **commit != branch.tip && above.contains(commit) && arriving.contains(commit)
        };
        let reflog = repo.reflog(&format!("refs/heads/{}", self.receiver.name)).unwrap_or_default();
        let former = reflog.iter().rev().map(|entry| &entry.new).find(follows);
        let stacked = self.branches.iter().map(|other| &other.tip).filter(follows);
        let landed = stacked.filter(|tip| self.gate.landing_of_tip(tip).is_some());
        for commit in former.into_iter().chain(landed) {
            if let Ok(Merged::Clean(merged)) = repo.merge_trees(base, commit)
                && !repo.changed(base, &merged)?.iter().any(|path| returning.contains(path))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn never_committed(&self, branch: &Branch) -> Result<bool> {
        Ok(ownership::never_committed(branch, &self.gate.repo.reflog(&branch.reference())?))
    }

    /// The spec of a bead, `None` for a plain branch, or an error for a bead without a usable one.
    pub fn spec_of(&self, lineage: &Lineage) -> Result<Option<StoredSpec>> {
        match self.pinned.get(id_of(&lineage.branch.name)) {
            Some(pinned) => Ok(Some(pinned.clone())),
            None => self.sources.of_branch(self.policy, lineage),
        }
    }

    /// The beads among `owners` and `named`, each once, with the named ones last.
    pub fn beads(
        &self,
        mut owners: Vec<Lineage>,
        named: &[Branch],
        arriving: &HashSet<&Oid>,
    ) -> Result<Vec<Arrival>> {
        for branch in named.iter().filter(|branch| !self.policy.protects(&branch.name)) {
            owners.retain(|owner| id_of(&owner.branch.name) != id_of(&branch.name));
            owners.push(self.lineage(branch)?);
        }
        let mut found: Vec<Arrival> = Vec::new();
        for lineage in owners {
            let Some(stored) = self.spec_of(&lineage)? else { continue };
            let reach = self.graph.reach(&lineage.branch.tip);
            let mut subject =
                Subject::new(id_of(&lineage.branch.name), &lineage.branch.tip, Some(stored));
            let copied = |commit: &&Oid| lineage.copied.contains(commit);
            subject.whole = reach.iter().all(|commit| arriving.contains(commit) || copied(commit))
                && (lineage.copied.is_empty() || copied(&&lineage.branch.tip));
            let mut own: Vec<Oid> =
                lineage.own.into_iter().filter(|commit| arriving.contains(commit)).collect();
            let carried = reach.intersection(arriving).map(|commit| (*commit).clone()).collect();
            // A local branch and its remote copy are one bead: the one that brings more stands for it.
            if let Some(index) = found.iter().position(|other| other.subject.bead == subject.bead) {
                let twin = &mut found[index];
                if twin.subject.whole && twin.own.len() >= own.len() || twin.own.len() > own.len() {
                    twin.own.append(&mut own);
                    continue;
                }
                own.append(&mut found.remove(index).own);
            }
            found.push(Arrival { subject, own, carried });
        }
        Ok(found)
    }
}

/// A bead that arrives, and with which commits.
pub struct Arrival {
    pub subject: Subject,
    pub own: Vec<Oid>,
    /// All of the arriving commits that it holds, whoever made them.
    pub carried: Vec<Oid>,
}
