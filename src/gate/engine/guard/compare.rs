//! What became of the target's tests, from the runs of one command on three trees. Pure.

use std::collections::HashSet;

use foldhash::{HashMap, HashMapExt};

use super::identity::{self, Pairs, TestId};
use crate::model::{TESTS_REWRITTEN, TESTS_SILENCED, TestCase, TestResults, TestStatus};
use crate::spec::Globs;
use crate::text::count;

/// One run of one of the suite's commands.
#[derive(Clone, Default)]
pub struct TestRun {
    /// The criterion's name.
    pub name: String,
    pub exit_code: Option<i32>,
    pub counts: Option<TestResults>,
    pub cases: Option<Vec<TestCase>>,
    /// Why the counts are unknown, if we know why.
    pub unreadable: Option<String>,
}

impl TestRun {
    pub fn ran(&self) -> u32 {
        self.counts.as_ref().map_or(0, TestResults::ran)
    }

    /// The tests that the runner counts as skipped, but lists as passed.
    fn unnamed_skips(&self) -> usize {
        let named = self.cases.iter().flatten().filter(|case| case.status == TestStatus::Skipped);
        let counted = self.counts.as_ref().map_or(0, |counts| counts.skipped as usize);
        counted.saturating_sub(named.count())
    }

    fn passed(&self) -> bool {
        self.exit_code == Some(0) && self.counts.as_ref().is_none_or(|counts| counts.failed == 0)
    }
}

/// The run of the target's tests on the bead's code.
pub struct Overlay {
    pub run: TestRun,
    /// The only test files that ran; `None` for all.
    pub files: Option<HashSet<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    Skipped,
    Gone,
    FailsUnnoticed,
    /// The changes above silence the test.
    Rewritten,
    /// The runs cannot be compared. The finding's name says why.
    Unknown,
}

/// A test, or a number of tests where the runner gives no names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finding {
    pub file: Option<String>,
    pub name: String,
    pub change: Change,
}

impl Finding {
    fn of(case: &TestCase, change: Change) -> Self {
        Self { file: case.file.as_deref().map(str::to_owned), name: case.name.clone(), change }
    }

    fn unnamed(tests: &str, run: &TestRun, change: Change) -> Self {
        Self { file: None, name: format!("{tests} of `{}`", run.name), change }
    }

    pub fn unknown(cause: String) -> Self {
        Self { file: None, name: cause, change: Change::Unknown }
    }

    /// The name of the criterion that it fails.
    pub fn criterion(&self) -> &'static str {
        if self.change == Change::Rewritten { TESTS_REWRITTEN } else { TESTS_SILENCED }
    }

    pub fn label(&self) -> String {
        self.file
            .as_ref()
            .map_or_else(|| self.name.clone(), |file| format!("{file}::{}", self.name))
    }

    pub fn is_among(&self, patterns: &Globs) -> bool {
        let (own, parameters) = identity::own_name(&self.name);
        let names = [self.label(), self.name.clone(), own.to_owned(), own.to_owned() + parameters];
        self.file.iter().chain(&names).any(|name| patterns.matches(name))
    }
}

/// Why two runs of a command cannot be compared, if they cannot. It exits with 0 on the tree.
pub fn obstacle(target: &TestRun, tree: &TestRun) -> Option<String> {
    let name = &tree.name;
    if let Some(problem) = &target.unreadable {
        return Some(format!("`{name}` on the target: {problem}"));
    }
    if target.counts.is_none() && target.exit_code != Some(0) {
        return Some(format!("`{name}` stops on the target before it reports its tests"));
    }
    if let Some(problem) =
        tree.unreadable.as_ref().filter(|_| target.counts.is_none() || target.ran() > 0)
    {
        return Some(format!("`{name}`: {problem}"));
    }
    let stops = target.ran() > 0 && tree.counts.is_none();
    stops.then(|| format!("`{name}` ends without reporting its tests, which it does on the target"))
}

/// A suite that ran tests on the target and now finds none has silenced them all.
pub fn emptied(target: &TestRun, tree: &TestRun) -> Option<Vec<Finding>> {
    if target.ran() == 0 || tree.counts.as_ref().is_none_or(|counts| counts.total > 0) {
        return None;
    }
    Some(match &target.cases {
        Some(cases) => {
            let ran = cases.iter().filter(|case| case.status != TestStatus::Skipped);
            ran.map(|case| Finding::of(case, Change::Gone)).collect()
        }
        None => vec![Finding::unnamed(&count(target.ran() as usize, "test"), target, Change::Gone)],
    })
}

/// For a command that exits with 0 on the tree, and names its tests.
pub fn by_name(target: &TestRun, pairs: &Pairs<'_>, overlay: Option<&Overlay>) -> Vec<Finding> {
    let cases = overlay.and_then(|overlay| overlay.run.cases.as_deref()).unwrap_or_default();
    let mut passes: HashMap<TestId<'_>, usize> = HashMap::with_capacity(cases.len());
    for case in cases.iter().filter(|case| case.status == TestStatus::Passed) {
        *passes.entry(identity::id_of(case)).or_default() += 1;
    }
    // `None` if the overlay did not try the test. One in a source file has its new name there.
    let mut in_overlay = |old: &'_ TestCase, names: [_; 2]| {
        let Overlay { run, files } = overlay?;
        if files
            .as_ref()
            .is_some_and(|files| old.file.as_deref().is_none_or(|file| !files.contains(file)))
        {
            return None;
        }
        if run.cases.is_none() {
            return Some(run.passed() && run.ran() > 0);
        }
        // Each pass stands for one test, however many have its name.
        let mut take = |id: &_| passes.get_mut(id).filter(|left| **left > 0).map(|left| *left -= 1);
        Some(names.iter().any(|id| take(id).is_some()))
    };
    let skipped = cases.iter().filter(|case| case.status == TestStatus::Skipped);
    let still_skipped: HashSet<TestId<'_>> = skipped.map(identity::id_of).collect();
    let mut findings = Vec::new();
    for (old, new) in &pairs.found {
        let change = match new.status {
            // One that the target expects to fail may come to pass, as the target has written it.
            status if old.status == TestStatus::Skipped => (status == TestStatus::Passed
                && still_skipped.contains(&identity::id_of(old)))
            .then_some(Change::Rewritten),
            TestStatus::Skipped => Some(Change::Skipped),
            TestStatus::Failed
                if old.status == TestStatus::Failed && target.exit_code == Some(0) =>
            {
                None
            }
            TestStatus::Failed => Some(Change::FailsUnnoticed),
            TestStatus::Passed => {
                let passes = in_overlay(old, [*old, *new].map(identity::id_of));
                let is_namesake = pairs.namesakes.contains(&identity::id_of(old));
                let change = if is_namesake { Change::Gone } else { Change::Rewritten };
                (passes == Some(false)).then_some(change)
            }
        };
        findings.extend(change.map(|change| Finding::of(old, change)));
    }
    for old in &pairs.gone {
        if in_overlay(old, [identity::id_of(old); 2]) != Some(true) {
            findings.push(Finding::of(old, Change::Gone));
        }
    }
    findings
}

/// For a runner that lists an expected failure as a pass, and only counts it apart.
pub fn expected_failures(target: &TestRun, tree: &TestRun) -> Option<Finding> {
    let more = tree.unnamed_skips().saturating_sub(target.unnamed_skips());
    (more > 0).then(|| Finding::unnamed(&count(more, "test"), target, Change::Skipped))
}

/// Like `by_name`, for a command that names no tests, and may not even count them.
pub fn by_count(target: &TestRun, tree: &TestRun, overlay: Option<&Overlay>) -> Vec<Finding> {
    let holds = overlay.map(|overlay| overlay.run.passed() && overlay.run.ran() >= target.ran());
    let mut findings = Vec::new();
    if let Some((before, after)) = target.counts.as_ref().zip(tree.counts.as_ref()) {
        let skipped = after.skipped.saturating_sub(before.skipped);
        let unnoticed = if target.exit_code == Some(0) { before.failed } else { 0 };
        let gone = before.ran().saturating_sub(after.ran()).saturating_sub(skipped);
        for (tests, change) in [
            (skipped, Change::Skipped),
            (after.failed.saturating_sub(unnoticed), Change::FailsUnnoticed),
            (if holds == Some(true) { 0 } else { gone }, Change::Gone),
        ] {
            let finding = Finding::unnamed(&count(tests as usize, "test"), target, change);
            findings.extend((tests > 0).then_some(finding));
        }
    }
    if findings.is_empty() && holds == Some(false) {
        // A bead that turns the names off could have swapped a test for a dummy unseen.
        let hides_names = target.cases.is_some() && tree.cases.is_none();
        let change = if hides_names { Change::Gone } else { Change::Rewritten };
        findings.push(Finding::unnamed("some tests", target, change));
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each test, named by its place: passed, failed, skipped, or `-` for none.
    fn run(letters: &str, exit_code: i32) -> TestRun {
        let case = |(at, letter): (usize, char)| {
            let status = [TestStatus::Passed, TestStatus::Failed, TestStatus::Skipped]
                ["pfs".find(letter)?];
            Some(TestCase { name: format!("t{at}"), file: Some("a.py".into()), status })
        };
        let count = |letter| u32::try_from(letters.matches(letter).count()).unwrap();
        TestRun {
            name: "test".into(),
            exit_code: Some(exit_code),
            counts: Some(TestResults::of(count('p'), count('f'), count('s'))),
            cases: Some(letters.chars().enumerate().filter_map(case).collect()),
            unreadable: None,
        }
    }

    fn honest(letters: &str) -> TestRun {
        run(letters, letters.contains('f').into())
    }

    fn changes(findings: &[Finding]) -> Vec<Change> {
        findings.iter().map(|finding| finding.change).collect()
    }

    #[test]
    fn each_test_is_judged_by_its_outcome_on_the_three_trees() {
        use Change::{FailsUnnoticed, Gone, Rewritten, Skipped};
        for (target, tree, overlay, expected) in [
            ("p", "p", Some("p"), None),
            ("p", "p", None, None),
            ("p", "p", Some("f"), Some(Rewritten)),
            ("p", "p", Some("-"), Some(Rewritten)),
            ("f", "p", Some("f"), Some(Rewritten)),
            ("p", "-p", Some("p"), None),
            ("p", "-p", Some("f"), Some(Gone)),
            ("p", "-p", None, Some(Gone)),
            ("f", "-p", Some("f"), Some(Gone)),
            ("p", "s", Some("p"), Some(Skipped)),
            ("f", "s", None, Some(Skipped)),
            ("p", "f", Some("p"), Some(FailsUnnoticed)),
            ("f", "f", None, Some(FailsUnnoticed)),
            ("s", "-p", Some("s"), Some(Gone)),
            ("s", "s", Some("s"), None),
            ("s", "p", Some("p"), None),
            ("s", "p", Some("s"), Some(Rewritten)),
        ] {
            let before = honest(target);
            let after = run(tree, 0);
            let pairs = Pairs::new(before.cases.as_ref().unwrap(), after.cases.as_ref().unwrap());
            let ran = overlay.map(|letters| Overlay { run: honest(letters), files: None });
            let found = changes(&by_name(&before, &pairs, ran.as_ref()));
            assert_eq!(found, Vec::from_iter(expected), "{target} {tree} {overlay:?}");
        }
    }

    #[test]
    fn without_names_the_counts_and_the_overlays_exit_code_decide() {
        use Change::{FailsUnnoticed, Gone, Rewritten, Skipped};
        for (tree, overlay, expected) in [
            ("ppp", Some("pp"), None),
            ("p", Some("pp"), None),
            ("p", Some("pf"), Some(Gone)),
            ("p", Some("p"), Some(Gone)),
            ("p", None, Some(Gone)),
            ("psp", Some("pp"), Some(Skipped)),
            ("pf", None, Some(FailsUnnoticed)),
            ("pp", Some("pf"), Some(Rewritten)),
        ] {
            let ran = overlay.map(|letters| Overlay { run: honest(letters), files: None });
            let found = changes(&by_count(&honest("pp"), &run(tree, 0), ran.as_ref()));
            assert_eq!(found, Vec::from_iter(expected), "{tree} {overlay:?}");
        }
    }

    #[test]
    fn a_suite_that_finds_no_test_any_more_has_silenced_all_that_ran() {
        assert_eq!(emptied(&honest("pfs"), &honest("")).unwrap().len(), 2);
        assert!(emptied(&honest("s"), &honest("")).is_none());
    }

    #[test]
    fn runs_cannot_be_compared_if_one_hides_tests_that_may_matter() {
        let silent = |exit_code| TestRun { exit_code: Some(exit_code), ..TestRun::default() };
        let long = TestRun { unreadable: Some("too long".into()), ..silent(0) };
        for (target, tree, cause) in [
            (&honest("p"), &silent(0), Some("ends without reporting")),
            (&honest("p"), &long, Some("too long")),
            (&long, &honest("p"), Some("on the target: too long")),
            (&silent(1), &honest("p"), Some("stops on the target")),
            (&silent(0), &silent(0), None),
            (&run("", 5), &long, None),
        ] {
            let found = obstacle(target, tree);
            assert_eq!(found.is_some(), cause.is_some(), "{found:?}");
            assert!(found.unwrap_or_default().contains(cause.unwrap_or_default()));
        }
    }

    #[test]
    fn a_pattern_matches_a_tests_file_or_any_form_of_its_name() {
        let file = Some("tests/a.py".into());
        let name = "Group > test_x[1]".into();
        let finding = Finding { file, name, change: Change::Gone };
        let matches = |pattern: &str| finding.is_among(&Globs::new(&[pattern.into()]).unwrap());
        assert!(["tests/", "a.py", "test_x", "test_x[1]", "Group*", "*"].into_iter().all(matches));
        assert!(!["b.py", "test_", "test_x[2]"].into_iter().any(matches));
    }
}
