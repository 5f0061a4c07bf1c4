//! The output of Python's unittest, which names its passing tests under `-v`.

use std::collections::{BTreeMap, BTreeSet};

use super::lines::{block, indent, is_blank, is_time};
use super::sources::{Classes, Sources};
use super::tally::{self, Tally};
use crate::model::{TestCase, TestResults, TestStatus};

/// A test's class, with its module, and its method.
type Id<'a> = (&'a str, &'a str);

pub fn read(lines: &[&str], sources: &Sources, tally: &mut Tally) {
    let mut start = 0;
    for (at, line) in lines.iter().enumerate() {
        if let Some(ran) = ran(line)
            && at > 0
            && is_rule(lines[at - 1], '-')
            && let Some(verdict) = lines[at + 1..].iter().take(3).find(|line| is_verdict(line))
        {
            read_run(&lines[start..at], ran, verdict, &mut sources.classes(&sources.dir), tally);
            start = at;
        }
    }
}

/// From `Ran 9 tests in 0.005s`.
fn ran(line: &str) -> Option<u32> {
    let (number, rest) = line.strip_prefix("Ran ")?.split_once(" test")?;
    number.parse().ok().filter(|_| rest.rsplit(' ').next().is_some_and(is_time))
}

fn is_verdict(line: &str) -> bool {
    matches!(line.split(" (").next(), Some("OK" | "FAILED" | "NO TESTS RAN"))
}

fn is_rule(line: &str, sign: char) -> bool {
    line.len() == 70 && line.chars().all(|c| c == sign)
}

/// From `test_sum (shop.TestCart.test_sum)`. Before Python 3.11, the method is not repeated.
fn id(text: &str) -> Option<Id<'_>> {
    let (method, rest) = text.split_once(" (")?;
    let (class, _) = rest.split_once(')')?;
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.'))
    };
    let class = class.strip_suffix(method).and_then(|rest| rest.strip_suffix('.')).unwrap_or(class);
    (is_name(method) && is_name(class)).then_some((class, method))
}

/// These are reported like tests, but are not among those that ran.
fn is_fixture((_, method): &Id<'_>) -> bool {
    matches!(*method, "setUpClass" | "tearDownClass" | "setUpModule" | "tearDownModule")
}

fn case((class, method): Id<'_>, status: TestStatus, classes: &mut Classes<'_>) -> TestCase {
    match classes.find(class) {
        Some((file, "")) => tally::case(method, Some(file), status),
        Some((file, class)) => tally::case(format!("{class}::{method}"), Some(file), status),
        None => tally::case(format!("{class}::{method}"), None, status),
    }
}

fn read_run(lines: &[&str], ran: u32, verdict: &str, classes: &mut Classes<'_>, tally: &mut Tally) {
    let mut failed = BTreeSet::new();
    let mut listing_end = lines.len();
    for at in (1..lines.len()).filter(|at| is_rule(lines[at - 1], '=')) {
        let Some((kind @ ("FAIL" | "ERROR" | "UNEXPECTED SUCCESS"), title)) =
            lines[at].split_once(": ")
        else {
            continue;
        };
        let Some(id) = id(title) else { continue };
        listing_end = listing_end.min(at);
        failed.insert(id);
        let said = block(lines, at, |line| is_rule(line, '='));
        let said = said.split(|line| is_rule(line, '-')).nth(1).unwrap_or_default();
        let is_error =
            |line: &&&str| !is_blank(line) && indent(line) == 0 && !line.starts_with("Traceback");
        let message = said.iter().find(is_error).unwrap_or(&kind);
        let TestCase { name, file, .. } = case(id, TestStatus::Failed, classes);
        tally.fail(tally::failure(&name, file.as_deref(), message, said));
    }
    let counts = counts(ran, verdict, &failed);
    tally.summary("unittest", counts.failed);
    let mut listed = listed(&lines[..listing_end]);
    if listed.keys().filter(|id| !is_fixture(id)).count() == ran as usize {
        listed.extend(failed.into_iter().map(|id| (id, TestStatus::Failed)));
        tally.count(&TestResults::default());
        listed.into_iter().for_each(|(id, status)| tally.count_case(case(id, status, classes)));
    } else {
        tally.count(&counts);
    }
}

/// Each test that `-v` lists, as passed or skipped. What a test prints comes before its outcome.
fn listed<'a>(lines: &[&'a str]) -> BTreeMap<Id<'a>, TestStatus> {
    let mut tests = BTreeMap::new();
    let mut current = None;
    for (at, line) in lines.iter().enumerate() {
        // A docstring takes a line of its own.
        let has_dots = || lines[at..].iter().take(2).any(|line| line.contains(" ..."));
        if let Some(id) = id(line).filter(|_| has_dots()) {
            tests.insert(id, TestStatus::Passed);
            current = Some(id);
        }
        // A subtest's line is indented. If it is skipped, the rest of its test has still run.
        if indent(line) > 0 && id(line.trim_start()).is_some() {
            continue;
        }
        let outcome = line.split_once(" ... ").map_or(*line, |(_, outcome)| outcome);
        let is_skip = outcome.contains("skipped '") || outcome.contains("skipped \"");
        if outcome == "ok" {
            tests.extend(current.take().map(|id| (id, TestStatus::Passed)));
        } else if is_skip || outcome.ends_with("expected failure") {
            tests.extend(current.map(|id| (id, TestStatus::Skipped)));
        }
    }
    tests
}

/// From `FAILED (failures=3, skipped=1)`. That counts each subtest, so named failures come first.
fn counts(ran: u32, verdict: &str, failed: &BTreeSet<Id<'_>>) -> TestResults {
    let sum = |keys: &[&str]| {
        let pairs = verdict.split(['(', ',', ')']).filter_map(|part| part.trim().split_once('='));
        let wanted = pairs.filter(|(key, _)| keys.contains(key));
        wanted.filter_map(|(_, number)| number.parse().ok()).fold(0, u32::saturating_add)
    };
    let size = |n: usize| u32::try_from(n).unwrap_or(u32::MAX);
    let fixtures = size(failed.iter().filter(|id| is_fixture(id)).count());
    let failed = match failed.len() {
        0 => sum(&["failures", "errors", "unexpected successes"]),
        named => size(named),
    };
    let skipped = sum(&["skipped", "expected failures"]);
    TestResults::of(ran.saturating_sub(failed - fixtures).saturating_sub(skipped), failed, skipped)
}
