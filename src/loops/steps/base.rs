//! What a bead builds on: the target, and those of its prerequisites that have not landed.

use super::context::LoopContext;
use crate::error::Result;
use crate::gate::arrival::survey::Survey;
use crate::gate::engine::stack;
use crate::gate::landed::{prerequisites, standing};
use crate::gate::policy;
use crate::git::{Authorship, Branch};
use crate::loops::pulls::record::PullRequest;
use crate::model::{BeadId, Oid, id_of};

pub struct Base {
    target: Oid,
    /// The branches of the prerequisites that have not landed.
    pub unlanded: Vec<Branch>,
    /// Tips that landed by a squash or a rebase, and with which the bead shares commits. Unless git
    /// is told so, it meets their changes twice, and sees conflicts.
    absorbed: Vec<Oid>,
    /// Tips that the bead built on, and whose work it must now take from the base alone.
    outdated: Vec<Oid>,
    /// Once the bead has been offered to a pull request, that stands in for its prerequisites.
    pull_request: Option<(PullRequest, Oid)>,
}

impl Base {
    pub fn of(cx: &LoopContext<'_>) -> Result<Self> {
        let repo = &cx.gate.repo;
        let (policy, receiver) = policy::load_with_receiver(repo, Some(&cx.settings.target))?;
        let target = receiver.require_base()?.clone();
        let needed: Vec<BeadId> =
            cx.inputs.spec.depends_on.iter().map(|name| id_of(name)).collect();
        let tip = cx.tip()?;
        let mut base = Self {
            target,
            unlanded: Vec::new(),
            absorbed: Vec::new(),
            outdated: prerequisites::outdated_tips(cx.gate, &cx.bead, &cx.inputs.spec, &tip)?,
            pull_request: None,
        };
        if cx.settings.landing_options.pr
            && let Some(record) =
                PullRequest::of_bead(&cx.gate.store, &cx.bead)?.filter(|it| !it.beads.is_empty())
        {
            base.pull_request = record.head.clone().map(|head| (record, head));
        } else if !needed.is_empty() {
            let beads =
                standing::of_named(&Survey::new(cx.gate, &policy, &receiver, &[])?, &needed)?;
            let open =
                beads.into_iter().filter(|bead| matches!(bead.standing, standing::Standing::Open));
            base.unlanded.extend(open.filter_map(|bead| bead.branch));
        }
        let is_on_target = |commit: &Oid| repo.is_ancestor(commit, &base.target).unwrap_or(false);
        let shares_work = |other: &Oid| -> Result<bool> {
            let graph = repo.graph([other, &tip], std::slice::from_ref(&base.target))?;
            Ok(!graph.reach(other).is_disjoint(&graph.reach(&tip)))
        };
        let mut absorbed = Vec::new();
        for bead in needed.iter().chain([&cx.bead]) {
            if let Some(landing) = cx.gate.store.bead(bead).ok().and_then(|record| record.landing)
                && repo.has_commit(&landing.tip)
                && shares_work(&landing.tip)?
                && is_on_target(&landing.commit)
            {
                absorbed.push(landing.tip);
            }
        }
        Ok(Self { absorbed, ..base })
    }

    pub fn names(&self) -> Vec<BeadId> {
        self.unlanded.iter().map(|branch| id_of(&branch.name)).collect()
    }

    /// Whether a prerequisite has work that this tip has not taken up, or has dropped some that it has.
    pub fn has_news_for(&self, cx: &LoopContext<'_>, tip: &Oid) -> Result<bool> {
        let head = self.pull_request.iter().map(|(_, head)| head);
        for other in
            self.unlanded.iter().map(|branch| &branch.tip).chain(&self.absorbed).chain(head)
        {
            if !cx.gate.repo.is_ancestor(other, tip)? {
                return Ok(true);
            }
        }
        Ok(!self.outdated.is_empty())
    }

    /// Notes which unlanded tips the bead stands on. Until the merge is done, the earlier ones count too.
    pub fn note_tips(&self, cx: &LoopContext<'_>, is_merged: bool) -> Result<()> {
        // A pull request keeps all that was once on it.
        let unlanded = self.unlanded.iter().filter(|_| !cx.settings.landing_options.pr);
        cx.gate.store.update_bead(&cx.bead, |record| {
            if let Some(of_loop) = &mut record.of_loop {
                of_loop.built_on.retain(|_| !is_merged);
                of_loop.built_on.extend(unlanded.map(|branch| branch.tip.clone()));
                of_loop.built_on.dedup();
            }
        })
    }

    /// The pull request's branch as a commit to merge, with its name. `None` if the bead has all of it.
    pub fn pull_request(&self, cx: &LoopContext<'_>) -> Result<Option<(Oid, BeadId)>> {
        let repo = &cx.gate.repo;
        let Some((record, head)) = &self.pull_request else { return Ok(None) };
        if repo.is_ancestor(head, &cx.tip()?)? {
            return Ok(None);
        }
        // Its commits are squashes of these.
        let tips = record.beads.iter().map(|entry| &entry.tip).filter(|tip| repo.has_commit(tip));
        let parents: Vec<Oid> = [head].into_iter().chain(tips).cloned().collect();
        let message = format!("Merge {}\n", record.branch);
        let commit =
            repo.commit_tree(&repo.tree_of(head)?, &parents, &message, Authorship::User)?;
        Ok(Some((commit, id_of(&record.branch))))
    }

    /// The base as one commit; `None` if the prerequisites conflict with each other or the target.
    pub fn commit(&self, cx: &LoopContext<'_>, by: Authorship<'_>) -> Result<Option<Oid>> {
        let repo = &cx.gate.repo;
        let target = &cx.settings.target;
        let mut commit = self.target.clone();
        if !self.absorbed.is_empty() {
            let parents = [std::slice::from_ref(&commit), &self.absorbed].concat();
            let message = format!("Merge what has landed on {target}\n");
            commit = repo.commit_tree(&repo.tree_of(&commit)?, &parents, &message, by)?;
        }
        for Branch { name, tip, .. } in &self.unlanded {
            let Some(merged) = stack::with_tip(cx.gate, &commit, tip)? else { return Ok(None) };
            commit = if merged == commit || merged == *tip {
                merged
            } else {
                let message = format!("Merge {name} with {target}\n");
                repo.commit_tree(&repo.tree_of(&merged)?, &[commit, tip.clone()], &message, by)?
            };
        }
        // With these as parents, merging it takes their work out of the bead.
        if !self.outdated.is_empty() {
            let parents = [std::slice::from_ref(&commit), &self.outdated].concat();
            let message = "Take out what the prerequisites have dropped\n";
            commit = repo.commit_tree(&repo.tree_of(&commit)?, &parents, message, by)?;
        }
        Ok(Some(commit))
    }

    /// The commit at which the bead's own work begins.
    pub fn fork(&self, cx: &LoopContext<'_>) -> Result<Option<Oid>> {
        let commit = self.commit(cx, Authorship::Scratch)?.unwrap_or_else(|| self.target.clone());
        cx.gate.repo.merge_base(&commit, &cx.tip()?)
    }
}
