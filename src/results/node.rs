//! The output of `node --test`, by its TAP or its spec reporter. Neither gives the file of a
//! passing test, so no case has one: a test must not become another by failing.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::lines::{
    Outline, after_output, block, file_of, first_text, indent, is_blank, without_time,
};
use super::sources::Sources;
use super::tally::{self, Tally};
use crate::model::{Reading, TestCase, TestFailure, TestResults, TestStatus};

/// One run, up to its summary.
#[derive(Default)]
struct Run<'a> {
    outline: Outline<'a>,
    /// The spec reporter shows a suite like a test with subtests, so its suites are among these.
    cases: Vec<TestCase>,
    /// Those that TAP marks as suites.
    suites: usize,
}

pub fn read(lines: &[&str], tally: &mut Tally) {
    let mut run = Run::default();
    // The full name for each line that the spec reporter repeats at the end.
    let mut failed = HashMap::new();
    let mut details_end = 0;
    for (at, line) in lines.iter().enumerate() {
        // TAP wraps what a test prints. The spec reporter does not.
        let is_tap = line.trim_start().starts_with('#') || tap_result(line.trim_start()).is_some();
        let is_timed = without_time(line) != *line || line.contains("ms) # ");
        let marks: &[&str] = if is_timed {
            &["✔ ", "✖ ", "﹣ ", "⚠ ", "▶ "]
        } else {
            &["▶ ", "ℹ tests "]
        };
        let line = if is_tap { line } else { after_output(line, marks) };
        let depth = indent(line);
        let text = line.trim_start();
        let location = at.checked_sub(1).and_then(|at| lines[at].strip_prefix("test at "));
        if at < details_end {
            // An error message may quote other TAP.
        } else if let Some(name) = text.strip_prefix("# Subtest: ") {
            run.outline.open(depth, name);
        } else if let Some((title, status)) = tap_result(text) {
            let said = block(lines, at, |next| !is_blank(next) && indent(next) <= depth);
            details_end = at + 1 + said.len();
            let name = run.outline.name(depth, title).replace("\\#", "#").replace("\\\\", "\\");
            if status == TestStatus::Failed {
                tap_failure(&name, said).into_iter().for_each(|failure| tally.fail(failure));
            }
            if said.iter().any(|line| line.get(depth..) == Some("  type: 'suite'")) {
                run.suites += 1;
            } else {
                run.cases.push(tally::case(name, None, status));
            }
        } else if let Some((title, status)) = spec_result(text) {
            if location.is_none() {
                let name = run.outline.name(depth, title);
                if status == TestStatus::Failed {
                    failed.entry(text).or_insert_with(|| name.clone());
                }
                run.outline.close(depth);
                run.cases.push(tally::case(name, None, status));
            } else if status == TestStatus::Failed {
                let said = block(lines, at, |line| !is_blank(line) && indent(line) == 0);
                let name = failed.get(text).map_or(title, String::as_str);
                tally.fail(tally::failure(
                    name,
                    location.and_then(file_of),
                    first_text(said),
                    said,
                ));
            }
        } else if let Some(name) = text.strip_prefix("▶ ") {
            run.outline.open(depth, name);
        } else if count(line, "tests").is_some() {
            let summary = block(lines, at, |line| !line.starts_with(['#', 'ℹ']));
            std::mem::take(&mut run).close(summary, tally);
        }
    }
}

impl Run<'_> {
    fn close(self, summary: &[&str], tally: &mut Tally) {
        let stated = |key| summary.iter().find_map(|line| count(line, key));
        let both = |one, other| stated(one).unwrap_or(0).saturating_add(stated(other).unwrap_or(0));
        let (Some(passed), Some(_)) = (stated("pass"), stated("fail")) else { return };
        let counts = TestResults::of(passed, both("fail", "cancelled"), both("skipped", "todo"));
        tally.summary("node", counts.failed);
        let tests = counts.total as usize;
        let suites = stated("suites").unwrap_or(0) as usize;
        if self.cases.len() + self.suites == tests + suites {
            tally.count_all(&counts, self.cases);
        } else {
            tally.count(&counts);
        }
    }
}

/// Node reports a file in which no test ran as one passing test. That is right for a plain script,
/// but not for a file whose tests were all filtered out.
pub fn discount_idle_files(sources: &Sources, reading: &mut Reading) {
    let (Some(counts), Some(cases)) = (&mut reading.tests, &mut reading.cases) else { return };
    for case in cases.iter_mut().filter(|case| case.status == TestStatus::Passed) {
        let is_script = case.name.ends_with("js") || case.name.ends_with("ts");
        if is_script && sources.content(&case.name).is_some_and(|source| declares_tests(&source)) {
            case.status = TestStatus::Skipped;
            counts.passed = counts.passed.saturating_sub(1);
            counts.skipped += 1;
        }
    }
}

/// A helper may load `node:test` too, for its mocks.
fn declares_tests(source: &str) -> bool {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)(^|[^.\w])(test|it|describe|suite)\(|node:test['"]\)(\.test)?\("#)
            .expect("the pattern is valid")
    });
    source.contains("node:test") && CALL.is_match(source)
}

fn count(line: &str, key: &str) -> Option<u32> {
    line.strip_prefix(['#', 'ℹ'])?.trim_start().strip_prefix(key)?.trim().parse().ok()
}

/// From `not ok 3 - title # TODO`. A `#` in the title is escaped.
fn tap_result(text: &str) -> Option<(&str, TestStatus)> {
    let (status, rest) = match text.strip_prefix("not ok ") {
        Some(rest) => (TestStatus::Failed, rest),
        None => (TestStatus::Passed, text.strip_prefix("ok ")?),
    };
    let (_, title) = rest.split_once(" - ").filter(|(number, _)| number.parse::<u32>().is_ok())?;
    Some(title.split_once(" # ").map_or((title, status), |(title, _)| (title, TestStatus::Skipped)))
}

/// From `✔ title (0.2ms) # TODO`, where a reason may take the place of `TODO` or `SKIP`.
fn spec_result(text: &str) -> Option<(&str, TestStatus)> {
    let (mark, rest) = text.split_once(' ')?;
    let status = match mark {
        "✔" => TestStatus::Passed,
        "✖" if rest != "failing tests:" => TestStatus::Failed,
        "﹣" | "⚠" => TestStatus::Skipped,
        // Before Node 20, a suite ends with its title again.
        "▶" if without_time(rest) != rest => TestStatus::Passed,
        _ => return None,
    };
    Some(match rest.rfind("ms) # ") {
        Some(at) => (without_time(&rest[..at + 3]), TestStatus::Skipped),
        None => (without_time(rest), status),
    })
}

fn tap_failure(name: &str, said: &[&str]) -> Option<TestFailure> {
    let field = |key: &str| {
        said.iter().enumerate().find_map(|(at, line)| {
            Some((at, line.trim_start().strip_prefix(key)?.strip_prefix(": ")?.trim_matches('\'')))
        })
    };
    if field("failureType")?.1 == "subtestsFailed" {
        return None;
    }
    let (at, error) = field("error")?;
    let message = if error.starts_with('|') { first_text(&said[at + 1..]) } else { error };
    let file = field("location").and_then(|(_, location)| file_of(location));
    Some(tally::failure(name, file, message, &said[at..]))
}
