//! Judging one tree by the criteria of any number of beads.

mod cache;
mod execute;
mod session;
mod steps;

use std::path::{Path, PathBuf};

use anyhow::bail;
use jiff::Timestamp;

pub(super) use cache::TreeFiles;
pub(super) use execute::Site;

use super::Gate;
use super::arrival::Subject;
use super::verdict::Verdict;
use super::workspace::location::Location;
use super::workspace::{Contents, Copies};
use crate::error::{Code, Failure, Result};
use crate::event::{Event, Observer};
use crate::git::Oid;
use crate::spec::Config;
use crate::store::{Happening, digest};
use cache::Cache;
use session::{Place, Session};

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub no_cache: bool,
    /// Also drop what `setup` made and what `keep` keeps.
    pub fresh: bool,
    pub fail_fast: bool,
    /// Run nothing: answer from the cache, or fail with `not_verified`.
    pub cached_only: bool,
    /// Take a cached pass even if a criterion that only warns failed in it. Plain git must be quick.
    pub accepts_warnings: bool,
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub commit: &'a Oid,
    pub base: Option<&'a Oid>,
    pub config: &'a Config,
    /// With none, only the repository-wide criteria run.
    pub subjects: &'a [Subject],
    pub options: Options,
}

impl Job<'_> {
    fn beads(&self) -> Vec<String> {
        self.subjects.iter().map(|subject| subject.bead.clone()).collect()
    }
}

/// A command that starts git by its full path gets past the gate worktree's own stash.
fn warn_of_lost_stashes(before: &[Oid], after: &[Oid], observer: &dyn Observer) {
    for lost in before.iter().filter(|entry| !after.contains(entry)) {
        observer.warn(&format!(
            "a stash entry went away during this run; if that was not you, get it back with `git stash store {lost}`"
        ));
    }
}

impl Gate {
    /// Judges the job's commit in a gate worktree, and records the verdict in the history.
    pub fn judge(&self, job: Job<'_>, observer: &dyn Observer) -> Result<Verdict> {
        self.recorded(job, observer, |run| {
            let tree = self.repo.tree_of(job.commit)?;
            let config = job.config;
            let copies = Copies::find(self, config, job.base)?;
            let told: Vec<_> = steps::variables(&job, &job.beads().join(" "))
                .into_iter()
                .filter(|(name, _)| config.setup.as_ref().is_some_and(|setup| setup.contains(name)))
                .map(|(name, value)| format!("{name}={value}"))
                .collect();
            let location = Location::find(&self.repo, config);
            let context = digest(&(
                &config.setup,
                told,
                &config.keep,
                &config.may_modify,
                copies.digest(),
                self.runner(),
                self.repo.config.filters(),
                // Tools that search parent folders can pass only where a worktree is nested.
                location.nesting,
            ));
            let files = TreeFiles::new(self, &tree, &copies);
            let reads_bead = job.subjects.len() > 1 && files.name_the_bead();
            let lists = steps::plan(&job, &tree, &context, reads_bead);
            let accepts_warnings = job.options.accepts_warnings;
            let cache = Cache { gate: self, config, files: &files, accepts_warnings };
            let mut session = Session::new(self, job, run, &lists, observer);
            if !(job.options.no_cache || job.options.fresh) {
                session.recall(&cache)?;
            }
            let place = if !session.has_work() {
                Place::Nowhere(location.shown(1))
            } else if job.options.cached_only {
                bail!(Code::NotVerified.because("this tree has no cached pass"));
            } else {
                Place::Slot(Box::new(self.take_slot(&location, job.commit, observer)?))
            };
            session.announce(&place);
            let contents =
                Contents { job: &job, files: &files, copies: &copies, context: &context };
            let prepare = |site: &Site<'_, '_>| match &place {
                Place::Slot(slot) => slot.prepare(self, &contents, site, &self.run_dir(run)),
                _ => Ok(()),
            };
            let stash = session.has_work().then(|| self.repo.stash());
            let verdict = session.run(&place, &prepare, Some(tree.clone()));
            if let Some(before) = stash {
                warn_of_lost_stashes(&before, &self.repo.stash(), observer);
                self.warn_if_hooks_are_off(observer);
            }
            let verdict = verdict?;
            session.remember(&cache)?;
            Ok(verdict)
        })
    }

    /// Judges a folder as it is. Nothing is prepared, cached or counted for the gate.
    pub fn judge_in_place(
        &self,
        dir: &Path,
        job: Job<'_>,
        observer: &dyn Observer,
    ) -> Result<Verdict> {
        self.recorded(job, observer, |run| {
            let lists = steps::plan(
                &job,
                job.commit,
                "",
                job.subjects.len() > 1 && self.names_the_bead(job.commit)?,
            );
            let mut session = Session::new(self, job, run, &lists, observer);
            let place = Place::AsItIs(dir);
            session.announce(&place);
            session.run(&place, &|_| Ok(()), None)
        })
    }

    fn names_the_bead(&self, commit: &Oid) -> Result<bool> {
        Ok(TreeFiles::new(self, &self.repo.tree_of(commit)?, &Copies::default()).name_the_bead())
    }

    pub fn run_dir(&self, run: &str) -> PathBuf {
        self.store.path(&format!("runs/{run}"))
    }

    /// The verdict of a past run, unless `clean` has removed it.
    pub fn past_verdict(&self, run: &str) -> Option<Verdict> {
        self.store.recall(&format!("runs/{run}/verdict.json"))
    }

    fn recorded(
        &self,
        job: Job<'_>,
        observer: &dyn Observer,
        judge: impl FnOnce(&str) -> Result<Verdict>,
    ) -> Result<Verdict> {
        let now = Timestamp::now();
        let unique = digest(&(now, std::process::id(), job.beads()));
        let run = format!("{}-{}", now.strftime("%Y%m%d-%H%M%S"), &unique[..8]);
        let mut verdict = match judge(&run) {
            Ok(verdict) => verdict,
            Err(error) => {
                let Failure { code, message, .. } = Failure::of(&error);
                if code != Code::NotVerified {
                    // The first error is the one to report.
                    self.store
                        .record(
                            &job.beads(),
                            Happening::Error { run, code: code.to_string(), message },
                        )
                        .ok();
                }
                return Err(error);
            }
        };
        // Like answers from the cache share one record, so that asking often costs no disk.
        if verdict.cached {
            verdict.run.clear();
            verdict.run = format!("cached-{}", &digest(&verdict)[..12]);
        }
        let (run, file) = (verdict.run.clone(), format!("runs/{}/verdict.json", verdict.run));
        if !self.store.path(&file).exists() {
            self.store.save(&file, &verdict)?;
        }
        let failed = verdict.blocking().map(|result| result.name.clone()).collect();
        let (commit, passed, cached) = (verdict.commit.clone(), verdict.passed(), verdict.cached);
        self.store
            .record(&verdict.beads, Happening::Verdict { run, commit, passed, cached, failed })?;
        observer.on(Event::Finished(&verdict));
        Ok(verdict)
    }
}
