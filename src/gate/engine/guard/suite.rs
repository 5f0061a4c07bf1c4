//! Running the repository's suite on other trees, and remembering its results by tree.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::compare::TestRun;
use crate::context::Gate;
use crate::error::{Code, Context, Failure, Result, contain};
use crate::gate::engine::cases::{self, Listing};
use crate::gate::engine::job::{Job, Options};
use crate::gate::engine::{criteria, narrow};
use crate::model::{CriterionResult, InRun, Oid, TestResults};
use crate::spec::{Config, Criterion};
use crate::store::{Record, Stored, digest};

pub struct Suite<'a> {
    pub gate: &'a Gate,
    pub job: Job<'a>,
    pub events: InRun<'a>,
}

/// The suite's results on one tree. They hold their tests, and so outlast the logs of their run.
#[derive(Serialize, Deserialize)]
struct Remembered {
    commands: Vec<RememberedCommand>,
}

impl Stored for Remembered {
    const RECORD: Record = Record::Suite;
}

#[derive(Serialize, Deserialize)]
struct RememberedCommand {
    name: String,
    exit_code: Option<i32>,
    counts: Option<TestResults>,
    listing: Listing,
}

impl Remembered {
    /// Whether each run says anything of the tests. One that broke down before them does not.
    fn is_usable(&self) -> bool {
        self.commands.iter().all(|run| run.exit_code == Some(0) || run.counts.is_some())
    }

    fn into_runs(self) -> Vec<TestRun> {
        let run = |RememberedCommand { name, exit_code, counts, mut listing }| {
            let unreadable = listing.unreadable.take();
            TestRun { name, exit_code, counts, unreadable, cases: listing.into_cases() }
        };
        self.commands.into_iter().map(run).collect()
    }
}

pub fn is_member(result: &CriterionResult) -> bool {
    result.repository_wide && result.kind == "test" && result.command.is_some()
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
    fn read(&self, results: &[CriterionResult]) -> Option<Remembered> {
        let mut commands = Vec::new();
        for result in results.iter().filter(|result| is_member(result)) {
            let CriterionResult { name, exit_code, tests, log, .. } = result.clone();
            let listing = match self.job.config.tests {
                Some(_) => cases::load(Path::new(&log?)).ok()?,
                None => Listing::default(),
            };
            commands.push(RememberedCommand { name, exit_code, counts: tests, listing });
        }
        Some(Remembered { commands })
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

    /// `attempt` tells the first run on a tree from the second.
    fn key_of(&self, commit: &Oid, attempt: u8) -> Result<String> {
        let whole = self.config(|criterion| Some(criterion.clone()));
        let run = criteria::fingerprint(self.gate, self.job_on(commit, &whole))?;
        // Without the guard, a run does not list its tests.
        Ok(digest(&(run, attempt, self.job.config.tests.is_some())))
    }

    fn recall(&self, key: &str) -> Option<Vec<TestRun>> {
        if !self.job.options.may_recall() {
            return None;
        }
        self.gate.store.recall(key).map(Remembered::into_runs)
    }

    /// Runs the criteria of `config`, whatever is remembered.
    pub fn run(&self, commit: &Oid, config: &Config) -> Result<Vec<TestRun>> {
        let verdict = criteria::aside(self.gate, self.job_on(commit, config), self.events)?;
        Ok(self.read(&verdict.criteria).context("the list of tests was not kept")?.into_runs())
    }

    /// The results of the whole suite, from an earlier run if there is one.
    pub fn results_on(&self, commit: &Oid) -> Result<Vec<TestRun>> {
        if let Some(runs) = self.recall(&self.key_of(commit, 1)?) {
            return Ok(runs);
        }
        let whole = self.config(|criterion| Some(criterion.clone()));
        let verdict = criteria::aside(self.gate, self.job_on(commit, &whole), self.events)?;
        self.remember(commit, &verdict.criteria)?.context("the list of tests was not kept")
    }

    /// The results of a second run of the whole suite, which is made once for each tree.
    pub fn second_results_on(&self, commit: &Oid) -> Result<Vec<TestRun>> {
        let key = self.key_of(commit, 2)?;
        if let Some(runs) = self.recall(&key) {
            return Ok(runs);
        }
        let whole = self.config(|criterion| Some(criterion.clone()));
        let results =
            criteria::aside(self.gate, self.job_on(commit, &whole), self.events)?.criteria;
        let remembered = self.read(&results).context("the list of tests was not kept")?;
        if remembered.is_usable() {
            self.gate.store.save(&key, &remembered)?;
        }
        Ok(remembered.into_runs())
    }

    /// Reads the suite's part of a verdict, and keeps it for the day when `commit` is the target.
    pub fn remember(
        &self,
        commit: &Oid,
        results: &[CriterionResult],
    ) -> Result<Option<Vec<TestRun>>> {
        let Some(remembered) = self.read(results) else { return Ok(None) };
        let mut members = results.iter().filter(|result| is_member(result));
        // A failure may be a flake, and would then count against every bead.
        let holds_for_any_bead = members.all(|result| result.bead.is_none() && !result.blocks());
        if holds_for_any_bead && remembered.is_usable() {
            self.gate.store.save(&self.key_of(commit, 1)?, &remembered)?;
        }
        Ok(Some(remembered.into_runs()))
    }
}
