//! A merge in progress: refused before it touches a file if we can foresee its result, and
//! judged again when git is about to commit it.

use std::collections::HashSet;

use super::{Cause, Decision, Refusal, Update, recovery, returning, skip_reason};
use crate::error::{Code, Result};
use crate::event::Observer;
use crate::gate::Gate;
use crate::gate::arrival::Survey;
use crate::gate::land::plain;
use crate::git::{Authorship, Branch, Caller, Merged, Oid, Snapshot, read_if_present};

/// What `git merge` is merging, with the name that the user typed for each.
pub struct Heads(Vec<(Oid, String)>);

impl Heads {
    /// `MERGE_HEAD` does not exist yet when hooks run; the environment has the heads.
    pub fn from_environment() -> Self {
        let head = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((
                Oid::parse(name.to_str()?.strip_prefix("GITHEAD_")?)?,
                value.to_string_lossy().into_owned(),
            ))
        };
        Self(std::env::vars_os().filter_map(head).collect())
    }

    pub fn commits(&self) -> Vec<Oid> {
        self.0.iter().map(|(commit, _)| commit.clone()).collect()
    }

    /// The branches among `merged` that bring something and were named: to `git merge`, to
    /// `git pull`, or to the merge that this commit concludes.
    pub fn named(
        &self,
        survey: &Survey<'_>,
        arriving: &HashSet<&Oid>,
        merged: &[Oid],
    ) -> Result<Vec<Branch>> {
        let is_pull = self.0.iter().any(|(commit, name)| commit.as_str() == name);
        let file = if is_pull { "FETCH_HEAD" } else { "MERGE_MSG" };
        let record = if is_pull || self.0.is_empty() {
            read_if_present(&survey.gate.repo.git_dir.join(file))?
        } else {
            String::new()
        };
        let lines: Vec<&str> = record
            .lines()
            .filter(|line| !line.contains("not-for-merge"))
            .take(if is_pull { usize::MAX } else { 1 })
            .collect();
        let is_named = |branch: &&Branch| {
            let typed = self
                .0
                .iter()
                .any(|(_, name)| *name == branch.label() || *name == branch.reference());
            merged.contains(&branch.tip)
                && arriving.contains(&branch.tip)
                && (typed
                    || lines.iter().any(|line| line.contains(&format!("'{}'", branch.label()))))
        };
        Ok(survey.branches.iter().filter(is_named).cloned().collect())
    }
}

impl Gate {
    /// git updates `ORIG_HEAD` first, before it changes any file.
    pub(super) fn before_merge(&self, observer: &dyn Observer) -> Result<Option<Refusal>> {
        let heads = Heads::from_environment();
        if heads.0.is_empty() || skip_reason().is_some() {
            return Ok(None);
        }
        let refusal =
            self.judge_merge(&heads, true, observer, |base| self.foresee(base, &heads))?;
        // On reftable `pre-merge-commit` may still run the criteria; the ref update decides.
        Ok(refusal.filter(|refusal| {
            !matches!(&refusal.cause, Cause::Error(error) if error.code == Code::NotVerified)
        }))
    }

    pub(super) fn before_merge_commit(&self, observer: &dyn Observer) -> Result<Option<Refusal>> {
        let heads = Heads::from_environment();
        let staged = |base: &Oid| {
            let parents = [vec![base.clone()], heads.commits()].concat();
            self.repo
                .commit_tree(
                    &self.repo.staged_tree()?,
                    &parents,
                    "The merge in progress",
                    Authorship::Scratch,
                )
                .map(Some)
        };
        let refusal = self.judge_merge(&heads, false, observer, staged)?;
        Ok(refusal.map(|refusal| Refusal {
            aftermath: Some(recovery::MERGE_IN_PROGRESS.into()),
            ..refusal
        }))
    }

    /// `None` if the merge will conflict or we cannot tell; then the ref update decides.
    fn foresee(&self, base: &Oid, heads: &Heads) -> Result<Option<Oid>> {
        let mut result = base.clone();
        for (head, _) in &heads.0 {
            result = if self.repo.is_ancestor(&result, head)? {
                head.clone()
            } else if let Ok(Merged::Clean(tree)) = self.repo.merge_trees(&result, head) {
                self.repo.commit_tree(
                    &tree,
                    &[result, head.clone()],
                    "The foreseen merge",
                    Authorship::Scratch,
                )?
            } else {
                return Ok(None);
            };
        }
        Ok(Some(result))
    }

    fn judge_merge(
        &self,
        heads: &Heads,
        is_early: bool,
        observer: &dyn Observer,
        result: impl FnOnce(&Oid) -> Result<Option<Oid>>,
    ) -> Result<Option<Refusal>> {
        let Some((policy, branch)) = self.protected_head()? else { return Ok(None) };
        let before = Snapshot::take(&self.repo)?;
        let Some(base) = self.repo.resolve("HEAD")? else { return Ok(None) };
        if matches!(heads.0.as_slice(), [(head, _)] if self.is_landing(&branch, Some(&base), head))
            && is_early
        {
            return Ok(None);
        }
        let _announced = plain::announce(&self.store, &branch)?;
        let receiver = self.receiver_at(&branch, Some(base.clone()))?;
        let survey = Survey::new(self, &policy, &receiver, &heads.commits())?;
        let arriving: HashSet<&Oid> =
            heads.commits().iter().flat_map(|head| survey.graph.reach(head)).collect();
        // Without any heads, as when a hook manager clears the environment, assume a merge.
        if arriving.is_empty() && !heads.0.is_empty() {
            return Ok(None);
        }
        let Some(commit) = result(&base)? else { return Ok(None) };
        let named = heads.named(&survey, &arriving, &heads.commits())?;
        if named.is_empty() && returning::undoes_a_reset(&survey, &commit)? {
            return Ok(None);
        }
        let action = format!("the merge into {branch}");
        let update = Update {
            action: action.clone(),
            survey: &survey,
            arrivals: survey
                .owners(&arriving)
                .and_then(|owners| survey.beads(owners, &named, &arriving)),
            outrun: Vec::new(),
            is_merge: true,
            commit: &commit,
            config: self.config_at(Some(&base), &branch),
            cached_only: is_early && self.repo.is_reftable(),
        };
        if let Decision::Refused(refusal) = self.decide(update, observer) {
            return Ok(Some(refusal));
        }
        // git read both before it called us, and would now write over what changed.
        if !before.is_current(&self.repo)? {
            let error = Code::TargetBusy
                .because("HEAD or the index changed while the merge was being verified")
                .hint("your changes are safe; run the merge again");
            let cause = Cause::Error(error);
            return Ok(Some(Refusal { action, beads: Vec::new(), cause, aftermath: None }));
        }
        plain::announce_merge(&self.store, &branch, &base, Caller::find().pid)?;
        Ok(None)
    }
}
