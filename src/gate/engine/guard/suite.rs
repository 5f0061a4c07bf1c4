//! Running the repository's suite on other trees, and remembering its results by tree.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::compare::TestRun;
use crate::context::Gate;
use crate::error::{Code, Context, Failure, Result, contain};
use crate::gate::engine::cases::{self, Listing};
use crate::gate::engine::job::{Job, Options};
use crate::gate::engine::{criteria, narrow};
use crate::model::{CriterionResult, InRun, Oid};
use crate::spec::{Config, Criterion};

pub struct Suite<'a> {
    pub gate: &'a Gate,
    pub job: Job<'a>,
    pub events: InRun<'a>,
}

#[derive(Serialize, Deserialize)]
struct Remembered {
    results: Vec<CriterionResult>,
}

pub fn is_member(result: &CriterionResult) -> bool {
    result.repository_wide && result.kind == "test" && result.command.is_some()
}

/// Whether the run says anything of the tests. One that broke down before them does not.
pub fn is_usable(run: &TestRun) -> bool {
    run.exit_code == Some(0) || run.counts.is_some()
}

/// Sets apart the failure of a tree on which the suite cannot even start.
pub fn unless_broken<T>(result: Result<T>) -> Result<Result<T, Failure>> {
    let is_broken =
        |code| matches!(code, Code::SetupFailed | Code::WorktreeModified | Code::NotSealed);
    match contain(result)? {
        Err(failure) if !is_broken(failure.code) => Err(failure.into()),
        result => Ok(result),
    }
}

impl Suite<'_> {
    /// `None` if `clean` has removed a list of tests, or if the run came before the guard.
    fn read(&self, results: &[CriterionResult]) -> Option<Vec<TestRun>> {
        let read = |result: &CriterionResult| {
            let CriterionResult { name, exit_code, tests, log, .. } = result.clone();
            let Listing { cases, unreadable } = match self.job.config.tests {
                Some(_) => cases::load(Path::new(&log?)).ok()?,
                None => Listing::default(),
            };
            Some(TestRun { name, exit_code, counts: tests, cases, unreadable })
        };
        results.iter().filter(|result| is_member(result)).map(read).collect()
    }

    /// The config with only those of the suite's commands that `choose` returns, and their builds.
    pub fn config(&self, choose: impl Fn(&Criterion) -> Option<Criterion>) -> Config {
        let choose = |it: &Criterion| it.runs_tests().then(|| choose(it)).flatten();
        Config {
            criteria: narrow::only(&self.job.config.criteria, choose, false),
            ..self.job.config.clone()
        }
    }

    fn job_on<'j>(&'j self, commit: &'j Oid, config: &'j Config) -> Job<'j> {
        let cached_only = self.job.options.cached_only;
        // The cache of passes may lack the list of tests.
        let options = Options { no_cache: true, cached_only, ..Options::default() };
        Job { commit, config, subjects: &[], options, ..self.job }
    }

    fn file_of(&self, commit: &Oid) -> Result<String> {
        let whole = self.config(|it| Some(it.clone()));
        Ok(format!(
            "cache/suite-{}.json",
            criteria::fingerprint(self.gate, self.job_on(commit, &whole))?
        ))
    }

    /// Runs the criteria of `config`, whatever is remembered.
    pub fn run(&self, commit: &Oid, config: &Config) -> Result<Vec<TestRun>> {
        let verdict = criteria::aside(self.gate, self.job_on(commit, config), self.events)?;
        self.read(&verdict.criteria).context("the list of tests was not kept")
    }

    /// The results of the whole suite, from an earlier run if there is one.
    pub fn results_on(&self, commit: &Oid) -> Result<Vec<TestRun>> {
        let remembered = self.gate.store.recall::<Remembered>(&self.file_of(commit)?);
        let remembered = remembered.filter(|_| self.job.options.may_recall());
        if let Some(runs) = remembered.and_then(|it| self.read(&it.results)) {
            return Ok(runs);
        }
        let whole = self.config(|it| Some(it.clone()));
        let verdict = criteria::aside(self.gate, self.job_on(commit, &whole), self.events)?;
        self.remember(commit, &verdict.criteria)?.context("the list of tests was not kept")
    }

    /// The results of a second run of the whole suite, which is made once for each tree.
    pub fn second_results_on(&self, commit: &Oid) -> Result<Vec<TestRun>> {
        let file = self.file_of(commit)?.replace("suite-", "suite-again-");
        if self.job.options.may_recall()
            && let Some(Remembered { results }) = self.gate.store.recall(&file)
            && let Some(runs) = self.read(&results)
        {
            return Ok(runs);
        }
        let whole = self.config(|it| Some(it.clone()));
        let results =
            criteria::aside(self.gate, self.job_on(commit, &whole), self.events)?.criteria;
        let runs = self.read(&results).context("the list of tests was not kept")?;
        if runs.iter().all(is_usable) {
            self.gate.store.save(&file, &Remembered { results })?;
        }
        Ok(runs)
    }

    /// Reads the suite's part of a verdict, and keeps it for the day when `commit` is the target.
    pub fn remember(
        &self,
        commit: &Oid,
        results: &[CriterionResult],
    ) -> Result<Option<Vec<TestRun>>> {
        let runs = self.read(results);
        let results: Vec<_> = results.iter().filter(|result| is_member(result)).cloned().collect();
        let holds_for_any_bead = results.iter().all(|result| result.bead.is_none());
        // A failure may be a flake, and would then count against every bead.
        let is_green = !results.iter().any(CriterionResult::blocks);
        if holds_for_any_bead
            && is_green
            && runs.as_ref().is_some_and(|runs| runs.iter().all(is_usable))
        {
            self.gate.store.save(&self.file_of(commit)?, &Remembered { results })?;
        }
        Ok(runs)
    }
}
