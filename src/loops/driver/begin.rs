//! Before the first step, and after each resumption: taking stock, and making the worktree ready.

use super::Loop;
use crate::error::Result;
use crate::gate::bead::left_out;
use crate::gate::landed::lasting::Fork;
use crate::gate::worktree::warm;
use crate::git::{Authorship, Worktree};
use crate::loops::state::ending::Ending;
use crate::loops::state::progress::Preparation;
use crate::loops::steps::base::Base;
use crate::loops::steps::commit::{self, Checks};
use crate::loops::steps::{conflicts, preparation};
use crate::model::Oid;
use crate::project;
use crate::text::{self, count};

impl Loop<'_> {
    /// There is an ending if no agent can start.
    pub(super) fn begin(&mut self) -> Result<Option<Ending>> {
        commit::require_worktree(&self.cx)?;
        if self.state.progress.preparation == Preparation::InSetup {
            // What the killed `setup` left must not be committed as a person's edits.
            preparation::note_made_files(&self.cx, &[])?;
        }
        self.take_stock()?;
        if self.state.progress.open.is_none()
            && let Some(ending) = self.take_up_prerequisites()?
        {
            return Ok(Some(ending));
        }
        if self.state.progress.preparation != Preparation::Done {
            self.prepare()?;
            self.state.progress.preparation = Preparation::Done;
        }
        self.state.progress.waits_until = None;
        Ok(None)
    }

    /// Merges what the beads below this one have gained, whether or not they have landed.
    fn take_up_prerequisites(&mut self) -> Result<Option<Ending>> {
        let base = Base::of(&self.cx)?;
        if !base.has_news_for(&self.cx, &self.cx.tip()?)? {
            base.note_tips(&self.cx, true)?;
            return Ok(None);
        }
        if !self.merge_base(&base)? {
            let names = text::some_of(&base.names());
            let reason = format!(
                "its prerequisites conflict with each other or with {}: {names}",
                self.cx.settings.target
            );
            return Ok(Some(Ending::Waiting { reason, is_done: false }));
        }
        self.note_tip()?;
        let progress = &mut self.state.progress;
        progress.findings = None;
        if progress.iteration == 0 {
            progress.first_commit = progress.tip.clone();
        }
        Ok(None)
    }

    /// Reports what changed while the loop was not running, and keeps it from counting as progress.
    fn take_stock(&mut self) -> Result<()> {
        let cx = &self.cx;
        let progress = &self.state.progress;
        if progress.latest_iteration() > 0 {
            let done = count(progress.iteration as usize, "iteration");
            cx.note(&format!("resuming after {done} of {}", cx.settings.limits.max_iterations));
        }
        if let Some(seen) = &progress.tip {
            self.report_commits_since(seen)?;
        }
        let edits =
            left_out::other_edits(&cx.gate.store, &cx.bead, &Worktree::at(&cx.settings.worktree))?;
        if !edits.is_empty() {
            cx.note(&format!("keeping uncommitted changes: {}", text::some_of(&edits)));
        }
        // In the middle of an iteration the edits are the agent's, and go into its commit.
        if progress.open.is_none() {
            self.checkpoint()?;
            let tip = Some(self.cx.tip()?);
            let progress = &mut self.state.progress;
            if tip != progress.tip {
                progress.findings = None;
                progress.review.is_current = false;
                progress.streaks.unchanged = 0;
            }
            if progress.iteration == 0 {
                progress.first_commit = tip;
            }
        }
        self.note_tip()
    }

    fn report_commits_since(&self, seen: &Oid) -> Result<()> {
        let cx = &self.cx;
        let repo = &cx.gate.repo;
        let tip = cx.tip()?;
        if *seen == tip {
            return Ok(());
        }
        cx.warn(&format!(
            "{} has changed since the last step: {} is now {}",
            cx.settings.branch,
            seen.short(),
            tip.short()
        ));
        if repo.has_commit(seen) {
            for commit in repo.subjects_between(seen, &tip, 20)? {
                cx.note(&format!("new commit {commit}"));
            }
            cx.note(&format!("changed files: {}", text::some_of(&repo.changed(seen, &tip)?)));
        }
        Ok(())
    }

    /// Gives the worktree the newest target, then runs `setup`. Its edits have been committed.
    fn prepare(&mut self) -> Result<()> {
        let repo = &self.cx.gate.repo;
        // Read first, so that no landing falls between the two.
        let history = self.cx.gate.store.history_length();
        let (receiver, config) = self.cx.target()?;
        let base = receiver.require_base()?;
        let tip = self.cx.tip()?;
        let mut fork = repo.merge_base(base, &tip)?;
        let has_no_work = fork.as_ref() == Some(&tip);
        let has_landed_before = self.cx.gate.store.bead(&self.cx.bead)?.landing.is_some();
        if self.state.progress.latest_iteration() == 0
            && fork.as_ref() != Some(base)
            && (has_no_work || has_landed_before || !self.cx.inputs.spec.depends_on.is_empty())
        {
            self.merge_base(&Base::of(&self.cx)?)?;
            self.note_tip()?;
            self.state.progress.first_commit = self.state.progress.tip.clone();
            fork = Some(base.clone());
        }
        let since = &mut self.state.progress.companions.since;
        if let Some(commit) = fork
            && self.cx.settings.in_backlog
            && since.is_none()
        {
            *since = Some(Fork { history: if commit == *base { history } else { 0 }, commit });
        }
        let config = project::with_setup(repo, &self.cx.tip()?, &config)?;
        warm::cargo_builds(self.cx.gate, &self.cx.settings.worktree, &config);
        if config.setup.is_none() {
            return Ok(());
        }
        let before = Worktree::at(&self.cx.settings.worktree).edited_files()?;
        // After a kill, only a clean start tells which edits are those of `setup`.
        self.state.progress.preparation =
            if before.is_empty() { Preparation::InSetup } else { Preparation::Due };
        self.save()?;
        preparation::run_setup(&self.cx, &self.cx.settings.worktree, &config, base)?;
        preparation::note_made_files(&self.cx, &before)
    }

    pub(super) fn note_tip(&mut self) -> Result<()> {
        self.state.progress.tip = Some(self.cx.tip()?);
        Ok(())
    }

    /// Commits edits made outside an iteration, so that they do not count as the agent's progress
    /// and no merge overwrites them.
    pub(super) fn checkpoint(&mut self) -> Result<()> {
        // Record the conflicts of a merge under way first, or they would be committed as resolved.
        if self.state.progress.conflicts.is_empty() {
            self.state.progress.conflicts = conflicts::unmerged(&self.cx)?;
        }
        let trailers = format!("Loop: {}\n", self.cx.bead);
        let summary = "keep the changes found in the worktree";
        self.commit(&self.cx.tip()?, Checks::Files, |changes| {
            commit::message("Ralph checkpoint", summary, changes, &trailers)
        })?;
        Ok(())
    }

    /// Merges the base, unless some work is not committed. New conflicts are left for the agent.
    /// Returns false if the base has conflicts within itself.
    pub(super) fn merge_base(&mut self, base: &Base) -> Result<bool> {
        let Some(commit) = base.commit(&self.cx, Authorship::User)? else { return Ok(false) };
        let pull_request = base.pull_request(&self.cx)?.map(|(commit, name)| (commit, vec![name]));
        base.note_tips(&self.cx, false)?;
        let was_free = self.state.progress.conflicts.is_empty();
        for (commit, names) in pull_request.into_iter().chain([(commit.clone(), base.names())]) {
            let progress = &mut self.state.progress;
            if progress.conflicts.is_empty() && progress.refused.is_none() {
                progress.conflicts = conflicts::merge(&self.cx, &commit, &names)?;
                // If the merge ends an approval, the reviewer is asked again. A doubt stands.
                progress.review.is_current = progress.review.doubt().is_some();
            }
        }
        let is_merging = was_free && !self.state.progress.conflicts.is_empty();
        if is_merging || self.cx.gate.repo.is_ancestor(&commit, &self.cx.tip()?)? {
            base.note_tips(&self.cx, true)?;
        }
        Ok(true)
    }
}
