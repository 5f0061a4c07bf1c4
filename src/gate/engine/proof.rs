//! Whether a bead's criteria show that it did something: one must fail on its base, with its tests.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::guard::unless_broken;
use super::job::{Job, Options};
use super::{cases, criteria, holds, narrow, stack};
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::subject::Subject;
use crate::model::{Cause, CriterionResult, InRun, Oid, Status, TestCase, TestStatus, Verdict};
use crate::project::{self, checks};
use crate::spec::{Config, Criterion, Globs, Severity};
use crate::store::{Record, Stored, digest};

/// What some required criteria do without the bead's work.
#[derive(Default, Serialize, Deserialize)]
struct Proof {
    /// The names of those that pass there.
    passing: Vec<String>,
    /// Whether any fails there.
    holds: bool,
}

impl Stored for Proof {
    const RECORD: Record = Record::Proof;
}

/// One bead, and the tree without its work.
struct Trial<'a> {
    gate: &'a Gate,
    job: Job<'a>,
    events: InRun<'a>,
    bead: &'a Subject,
    /// Its base, with the test paths that it has changed. Without those, a test that checks nothing
    /// would fail there just because its file is missing.
    commit: Oid,
    changed: HashSet<String>,
    /// Those of the changed files that hold tests.
    tests: Vec<String>,
    /// The names of the tests that are skipped with its work.
    skipped: BTreeSet<String>,
}

fn is_required(criterion: &Criterion) -> bool {
    criterion.command.is_some() && criterion.severity == Severity::Required
}

/// The result of the `proof` criterion. There is no `verdict` for a tree that is refused already.
pub fn judge(
    gate: &Gate,
    job: Job<'_>,
    bead: &Subject,
    verdict: Option<&Verdict>,
    events: InRun<'_>,
) -> Result<CriterionResult> {
    let criterion = holds::proof(&bead.spec);
    let is_proven = |verdict: &Verdict| -> Result<bool> {
        let Some(trial) = Trial::new(gate, job, bead, &cases::of_suite(verdict), events)? else {
            return Ok(false);
        };
        // A run that breaks down proves nothing.
        Ok(unless_broken(trial.holds())?.unwrap_or(false))
    };
    let result = match verdict {
        None => CriterionResult::skipped(&criterion),
        Some(verdict)
            if holds::is_approved(gate, job, bead, &criterion)? || is_proven(verdict)? =>
        {
            CriterionResult::passed(&criterion)
        }
        Some(_) => CriterionResult::skipped(&criterion).failing(
            Cause::NotProven,
            "none of the bead's required criteria fails without its work; add a test that does",
        ),
    };
    Ok(CriterionResult { bead: Some(bead.bead.clone()), ..result })
}

/// The names of the bead's own required criteria that pass without its work.
pub fn passing(
    gate: &Gate,
    job: Job<'_>,
    bead: &Subject,
    events: InRun<'_>,
) -> Result<Vec<String>> {
    let Some(trial) = Trial::new(gate, job, bead, &[], events)? else { return Ok(Vec::new()) };
    Ok(trial.own(is_required)?.passing)
}

impl<'a> Trial<'a> {
    /// `cases` are the suite's, with the bead's work.
    fn new(
        gate: &'a Gate,
        job: Job<'a>,
        bead: &'a Subject,
        cases: &[TestCase],
        events: InRun<'a>,
    ) -> Result<Option<Self>> {
        let repo = &gate.repo;
        let Some(target) = job.base else { return Ok(None) };
        let base = stack::base_of(gate, target, job.subjects, bead)?;
        let work = stack::with_bead(gate, &base, bead)?.unwrap_or_else(|| job.commit.clone());
        let changed = repo.changed(&base, &work)?;
        let paths = Globs::new(job.config.tests.as_ref().map_or(&[], |guard| &guard.paths))?;
        let is_all_skipped = |path: &str| {
            let mut own = cases.iter().filter(|case| case.file.as_deref() == Some(path)).peekable();
            own.peek().is_some() && own.all(|case| case.status == TestStatus::Skipped)
        };
        let carried: HashSet<&str> = (changed.iter().map(String::as_str))
            .filter(|path| paths.matches(path) && !is_all_skipped(path))
            .collect();
        let commit = match carried.is_empty() {
            true => base,
            false => repo.commit_with_paths_of(&base, &work, |path| {
                carried.contains(&*path.to_string_lossy())
            })?,
        };
        let mut tests = Vec::new();
        for path in carried {
            if repo.file_at(&work, path).ok().flatten().is_some()
                && (cases::holds_tests(cases, path) || cases.iter().all(|case| case.file.is_none()))
            {
                tests.push(path.to_owned());
            }
        }
        let skipped = cases.iter().filter(|case| case.status == TestStatus::Skipped);
        let skipped = skipped.map(|case| case.name.clone()).collect();
        let changed = changed.into_iter().collect();
        Ok(Some(Self { gate, job, events, bead, commit, changed, tests, skipped }))
    }

    fn holds(&self) -> Result<bool> {
        let is_of_suite = |criterion: &Criterion| {
            self.job
                .config
                .criteria
                .iter()
                .any(|other| is_required(other) && other.repeats(criterion))
        };
        Ok(self.own(|criterion| self.can_prove(criterion) && !is_of_suite(criterion))?.holds
            || self.repository_wide()?.holds)
    }

    /// A criterion whose own script the bead has changed says only what the bead wants it to.
    fn can_prove(&self, criterion: &Criterion) -> bool {
        let is_changed = |script: &String| {
            self.changed.contains(script) && !project::is_named_like_a_test(script)
        };
        is_required(criterion)
            && checks::scripts_of(&self.gate.repo, self.job.commit, criterion)
                .is_ok_and(|scripts| !scripts.iter().any(is_changed))
    }

    fn own(&self, is_chosen: impl Fn(&Criterion) -> bool) -> Result<Proof> {
        let choose = |criterion: &Criterion| is_chosen(criterion).then(|| criterion.clone());
        let mut subject = Subject { violations: Vec::new(), ..self.bead.clone() };
        subject.spec.criteria = narrow::only(&self.bead.spec.criteria, choose, false);
        let chosen: Vec<Criterion> = self.bead.spec.criteria.iter().filter_map(choose).collect();
        self.run(narrow::only(&self.job.config.criteria, |_| None, true), &[subject], &chosen)
    }

    /// Without new tests this is the base as it is, whose pass is mostly known.
    fn repository_wide(&self) -> Result<Proof> {
        let all = &self.job.config.criteria;
        if self.tests.is_empty() {
            let chosen: Vec<Criterion> =
                all.iter().filter(|it| self.can_prove(it)).cloned().collect();
            return self.run(all.clone(), &[], &chosen);
        }
        let choose = |criterion: &Criterion| {
            let focused =
                || narrow::focused(criterion, &self.tests).unwrap_or_else(|| criterion.clone());
            (criterion.runs_tests() && self.can_prove(criterion)).then(focused)
        };
        let chosen: Vec<Criterion> = all.iter().filter_map(choose).collect();
        self.run(narrow::only(all, choose, false), &[], &chosen)
    }

    /// Runs the repository's `criteria` and those of the `subjects`. Only the `chosen` ones count.
    fn run(
        &self,
        criteria: Vec<Criterion>,
        subjects: &[Subject],
        chosen: &[Criterion],
    ) -> Result<Proof> {
        if chosen.is_empty() {
            return Ok(Proof::default());
        }
        let Self { gate, job, events, .. } = *self;
        let config = Config { criteria, ..job.config.clone() };
        let no_cache = !job.options.may_recall();
        let options = Options { fail_fast: false, fresh: false, no_cache, ..job.options };
        let job = Job { commit: &self.commit, config: &config, subjects, options, ..job };
        let key = digest(&(criteria::fingerprint(gate, job)?, chosen, &self.skipped));
        let is_cacheable = !no_cache && chosen.iter().all(|criterion| criterion.cache);
        if let Some(proof) = gate.store.recall(&key).filter(|_| is_cacheable) {
            return Ok(proof);
        }
        let mut results = criteria::aside(gate, job, events)?.criteria;
        results.retain(|result| {
            result.repository_wide == subjects.is_empty()
                && chosen.iter().any(|criterion| criterion.name == result.name)
        });
        let holds = results.iter().any(|result| self.is_evidence(result));
        results.retain(|result| result.status == Status::Passed);
        let proof =
            Proof { passing: results.into_iter().map(|result| result.name).collect(), holds };
        gate.store.save(&key, &proof)?;
        Ok(proof)
    }

    /// A few files may fail for reasons of their own, such as a floor on coverage, so there a test
    /// must fail. One that is skipped with the bead's work proves nothing.
    fn is_evidence(&self, result: &CriterionResult) -> bool {
        let is_focused = result.repository_wide
            && self.job.config.criteria.iter().all(|criterion| criterion.command != result.command);
        result.status == Status::Failed
            && match result.failing_tests() {
                [] => !is_focused || result.tests.is_none(),
                tests => tests.iter().any(|test| !self.skipped.contains(&test.name)),
            }
    }
}
