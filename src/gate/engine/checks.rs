//! Whether a bead passes only because it has changed the target's checks.
//!
//! If it has changed one, they run as the target has them: first with the target's tests, and if that
//! fails, with the bead's. New code needs its new tests to meet a floor on coverage.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::guard::unless_broken;
use super::job::{Job, Options};
use super::{cases, criteria, holds, narrow, stack};
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::subject::Subject;
use crate::model::{Cause, CriterionResult, InRun, Oid, TestCase, Verdict};
use crate::project::checks::{self, Checks};
use crate::spec::{Config, Criterion, Globs};
use crate::store::{Record, Stored, digest};
use crate::text;

/// Lets a cached verdict do without a diff.
#[derive(Serialize, Deserialize)]
struct Untouched {}

impl Stored for Untouched {
    const RECORD: Record = Record::Checks;
}

/// A failure for each bead that is held for this. `verdict` is that of the job's commands.
pub fn judge(
    gate: &Gate,
    job: Job<'_>,
    beads: &[&Subject],
    verdict: &Verdict,
    events: InRun<'_>,
) -> Result<Vec<CriterionResult>> {
    let Some(target) = job.base.filter(|_| !beads.is_empty()) else { return Ok(Vec::new()) };
    let key = digest(&(target, &verdict.tree, job.config));
    if gate.store.recall::<Untouched>(&key).is_some() {
        return Ok(Vec::new());
    }
    let inquiry = Inquiry {
        gate,
        job,
        events,
        checks: Checks::at(&gate.repo, target, job.config)?,
        test_paths: Globs::new(job.config.tests.as_ref().map_or(&[], |guard| &guard.paths))?,
        cases: cases::of_suite(verdict),
    };
    if inquiry.changes(target, job.commit)?.are_harmless() {
        gate.store.save(&key, &Untouched {})?;
        return Ok(Vec::new());
    }
    let mut results = Vec::new();
    for bead in beads {
        if holds::is_approved(gate, job, bead, &holds::checks())? {
            continue;
        }
        let base = stack::base_of(gate, target, job.subjects, bead)?;
        let work = stack::with_bead(gate, &base, bead)?.unwrap_or_else(|| job.commit.clone());
        if let Some((why, excerpt)) = inquiry.finding(&base, &work)? {
            let result =
                CriterionResult::skipped(&holds::checks()).failing(Cause::ChecksChanged, &why);
            results.push(CriterionResult { bead: Some(bead.bead.clone()), excerpt, ..result });
        }
    }
    Ok(results)
}

/// The changed paths that matter here.
#[derive(Clone, Default)]
struct Changes {
    hooks: Vec<String>,
    /// Files that hold tests, which are the test guard's business.
    tests: Vec<String>,
    checks: Vec<String>,
    /// Manifests, each with the bead's dependencies and the target's checks.
    manifests: Vec<(String, Vec<u8>)>,
}

impl Changes {
    fn are_harmless(&self) -> bool {
        self.hooks.is_empty() && self.checks.is_empty() && self.manifests.is_empty()
    }
}

struct Inquiry<'a> {
    gate: &'a Gate,
    job: Job<'a>,
    events: InRun<'a>,
    checks: Checks,
    test_paths: Globs,
    cases: Vec<TestCase>,
}

impl Inquiry<'_> {
    fn changes(&self, base: &Oid, work: &Oid) -> Result<Changes> {
        let repo = &self.gate.repo;
        let has_commands = self.job.config.criteria.iter().any(|it| it.command.is_some());
        let mut changes = Changes::default();
        for path in repo.changed(base, work)? {
            let is_test_path = self.test_paths.matches(&path);
            if checks::is_hook(&path) {
                changes.hooks.push(path);
            } else if is_test_path && cases::holds_tests(&self.cases, &path) {
                changes.tests.push(path);
            } else if has_commands && (is_test_path || self.checks.has(&path)) {
                changes.checks.push(path);
            } else if has_commands && checks::is_manifest(&path) {
                let texts = repo.file_at(base, &path)?.zip(repo.file_at(work, &path)?);
                let restored =
                    texts.and_then(|(theirs, ours)| checks::restored(&path, &theirs, &ours));
                changes.manifests.extend(restored.map(|content| (path, content)));
            }
        }
        Ok(changes)
    }

    /// What the bead does in a line, and the details.
    fn finding(&self, base: &Oid, work: &Oid) -> Result<Option<(String, String)>> {
        let changes = self.changes(base, work)?;
        let mut said = Vec::new();
        let mut detail = String::new();
        if !changes.hooks.is_empty() {
            said.push(format!("changes your hooks: {}", text::some_of(&changes.hooks)));
        }
        // A guess may be the program under test, and to put that back would hide what the bead broke in
        // it. So the other checks first run without the guesses.
        let mut certain = changes.clone();
        certain.checks.retain(|path| !self.checks.is_guess(path) || self.test_paths.matches(path));
        let mut failures = self.failures(base, work, &certain)?;
        if failures.is_none() && certain.checks != changes.checks {
            failures = self.failures(base, work, &changes)?;
        }
        if let Some(failures) = failures {
            let mut paths = changes.checks.clone();
            paths.extend(changes.manifests.iter().map(|(path, _)| path.clone()));
            said.push(format!(
                "fails the target's checks, which it changes: {}",
                text::some_of(&paths)
            ));
            detail = failures;
        }
        Ok((!said.is_empty()).then(|| (said.join(", and "), detail)))
    }

    /// What the target's checks say against the bead's code, beyond what the test guard does.
    fn failures(&self, base: &Oid, work: &Oid, changes: &Changes) -> Result<Option<String>> {
        if changes.checks.is_empty() && changes.manifests.is_empty() {
            return Ok(None);
        }
        let is_only_tests = changes.manifests.is_empty()
            && changes.checks.iter().all(|path| self.test_paths.matches(path));
        let mut config = self.job.config.clone();
        if is_only_tests {
            let of_suite = |it: &Criterion| it.runs_tests().then(|| it.clone());
            config.criteria = narrow::only(&config.criteria, of_suite, false);
        }
        let run_with = |tests: &[String]| {
            let paths: HashSet<&String> = changes.checks.iter().chain(tests).collect();
            unless_broken(self.run(base, work, &paths, changes, &config))
        };
        let mut outcome = run_with(&changes.tests)?;
        if is_only_tests
            && outcome.as_ref().is_ok_and(|failed| failed.iter().all(is_a_test_finding))
        {
            return Ok(None);
        }
        if !changes.tests.is_empty() && !outcome.as_ref().is_ok_and(Vec::is_empty) {
            outcome = run_with(&[])?;
        }
        Ok(match outcome {
            Ok(failed) if failed.is_empty() => None,
            Ok(failed) => Some(failed.iter().map(describe).collect::<Vec<_>>().join("\n")),
            Err(failure) => Some(failure.with_detail()),
        })
    }

    /// The required commands that fail on the bead's code, with these paths as the base has them.
    fn run(
        &self,
        base: &Oid,
        work: &Oid,
        paths: &HashSet<&String>,
        changes: &Changes,
        config: &Config,
    ) -> Result<Vec<CriterionResult>> {
        let repo = &self.gate.repo;
        let is_chosen =
            |path: &std::path::PathBuf| paths.contains(&path.to_string_lossy().into_owned());
        let commit = repo.commit_with_paths_of(work, base, is_chosen)?;
        let commit = repo.commit_with_files(&commit, &changes.manifests)?;
        let no_cache = !self.job.options.may_recall();
        let options = Options { fail_fast: false, fresh: false, no_cache, ..self.job.options };
        let job = Job { commit: &commit, config, subjects: &[], options, ..self.job };
        Ok(criteria::aside(self.gate, job, self.events)?.blocking().cloned().collect())
    }
}

/// The guard reports a test that fails, and any failure of a runner that lists no tests.
fn is_a_test_finding(result: &CriterionResult) -> bool {
    let lists_tests =
        |log: &String| cases::load(log.as_ref()).is_ok_and(|it| it.into_cases().is_some());
    !result.failing_tests().is_empty() || !result.log.as_ref().is_some_and(lists_tests)
}

fn describe(result: &CriterionResult) -> String {
    format!("`{}` fails as the target has it:\n{}", result.name, result.excerpt)
}
