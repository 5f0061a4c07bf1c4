//! Narrow runs, which look for a culprit with only what failed in a whole run. Pure.

use crate::gate::bead::subject::Subject;
use crate::gate::engine::narrow;
use crate::model::{Cause, CriterionResult, Oid, PROOF, TESTS_REWRITTEN, TESTS_SILENCED, Verdict};
use crate::spec::{Config, Criterion};

pub struct Probe<'a> {
    /// The whole run.
    pub failed: &'a Verdict,
    /// What is to be judged now.
    pub commit: &'a Oid,
    /// The target's commit, for a run whose failure would keep a bead out.
    pub blames_against: Option<&'a Oid>,
    pub file_at: &'a dyn Fn(&Oid, &str) -> Option<Vec<u8>>,
}

impl Probe<'_> {
    /// The config and the beads with only the criteria that failed, and the steps that those need.
    pub fn narrow(&self, config: &Config, subjects: &[Subject]) -> (Config, Vec<Subject>) {
        let failures: Vec<&CriterionResult> = self.failed.blocking().collect();
        let narrow_bead = |subject: &Subject| {
            let own = |name: &str| {
                let is_its = |it: &CriterionResult| it.bead.as_ref() == Some(&subject.bead);
                failures
                    .iter()
                    .find(|result| !result.repository_wide && is_its(result) && result.name == name)
            };
            let mut narrowed = subject.clone();
            if own(PROOF).is_none() {
                // Specs seldom give types, so any earlier step may be one that is needed.
                let all = &subject.spec.criteria;
                let needed = all
                    .iter()
                    .rposition(|criterion| own(&criterion.name).is_some())
                    .map_or(0, |at| at + 1);
                let part = |it: &Criterion| match own(&it.name) {
                    Some(failure) => self.failing_part(it, failure),
                    None => Some(it.clone()),
                };
                narrowed.spec.criteria = all[..needed].iter().filter_map(part).collect();
                narrowed.spec.prove = Some(false);
            }
            narrowed
        };
        let subjects: Vec<Subject> = subjects.iter().map(narrow_bead).collect();
        // The guard compares whole suites.
        let is_guard = |it: &&CriterionResult| {
            it.command.is_none() && [TESTS_SILENCED, TESTS_REWRITTEN].contains(&&*it.kind)
        };
        let needs_guard = failures.iter().any(is_guard);
        // The proof and the checks may rest on any of the repository's commands.
        let needs_all = failures
            .iter()
            .any(|it| matches!(it.cause, Some(Cause::NotProven | Cause::ChecksChanged)));
        let choose = |criterion: &Criterion| {
            if needs_all || needs_guard && criterion.runs_tests() {
                return Some(criterion.clone());
            }
            let failure = failures
                .iter()
                .find(|result| result.repository_wide && result.name == criterion.name);
            self.failing_part(criterion, failure?)
        };
        let more_follow = subjects.iter().any(|subject| !subject.spec.criteria.is_empty());
        let needs_paths = needs_guard || needs_all;
        let criteria = narrow::only(&config.criteria, choose, more_follow);
        let tests = config.tests.clone().filter(|_| needs_paths);
        (Config { criteria, tests, ..config.clone() }, subjects)
    }

    /// The criterion for only the files that failed, if `focus` can run them; `None` if this tree
    /// has none of them.
    fn failing_part(&self, criterion: &Criterion, failure: &CriterionResult) -> Option<Criterion> {
        let tests = failure.failing_tests();
        let files: Option<Vec<&String>> = tests.iter().map(|test| test.file.as_ref()).collect();
        let is_known = |file: &&String| {
            self.failed.commit.as_ref().is_some_and(|commit| (self.file_at)(commit, file).is_some())
        };
        let Some(mut files) = files.filter(|files| {
            criterion.focus.is_some() && !files.is_empty() && files.iter().all(is_known)
        }) else {
            return Some(criterion.clone());
        };
        files.retain(|file| (self.file_at)(self.commit, file).is_some());
        // A file may fail merely for being run without the others. Only the target can show that it
        // does not, and only for its own criteria and its own version of the file.
        let is_unproven = |file: &&String| {
            self.blames_against.is_some_and(|target| {
                !failure.repository_wide
                    || (self.file_at)(target, file) != (self.file_at)(self.commit, file)
            })
        };
        if files.iter().any(is_unproven) {
            return Some(criterion.clone());
        }
        (!files.is_empty())
            .then(|| narrow::focused(criterion, files).unwrap_or_else(|| criterion.clone()))
    }
}

/// Whether a narrow run failed as the whole one did. Running a few files may also fail for its own
/// reasons, such as a floor on coverage, so there one of the same tests must fail.
pub fn reproduces(whole: &Verdict, narrow: &Verdict) -> bool {
    narrow.blocking().any(|result| {
        let same = |it: &&CriterionResult| {
            (&it.name, it.repository_wide) == (&result.name, result.repository_wide)
                && (it.repository_wide || it.bead == result.bead)
        };
        let Some(before) = whole.blocking().find(same) else { return true };
        let failed_before =
            |name: &str| before.failing_tests().iter().any(|test| test.name == name);
        before.command == result.command
            || result.failing_tests().iter().any(|test| failed_before(&test.name))
    })
}
