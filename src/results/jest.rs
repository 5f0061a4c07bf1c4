//! Jest: its output, which names passing tests under `--verbose`, and the report of `--json`.

use serde::Deserialize;

use super::lines::{Outline, block, first_text, indent, is_blank, without_time};
use super::tally::{self, Tally, read_counts};
use crate::model::{TestCase, TestResults, TestStatus};
use crate::text;

pub fn read(lines: &[&str], tally: &mut Tally) {
    let mut failing_file = None;
    let mut cases = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        if let Some((verdict @ ("PASS" | "FAIL"), rest)) = line.trim_start().split_once(' ') {
            let file = rest.split(" (").next().and_then(|head| head.split_whitespace().next_back());
            failing_file = file.filter(|_| verdict == "FAIL").or(failing_file);
            cases.extend(listed(&lines[at + 1..], file));
        } else if let Some(name) = line.strip_prefix("  ● ").filter(|name| *name != "Console") {
            let said = block(lines, at, |line| !is_blank(line) && indent(line) <= 2);
            if failing_file.is_some() {
                tally.fail(tally::failure(name, failing_file, first_text(said), said));
            }
        } else if let Some(summary) = line.strip_prefix("Tests:").filter(|s| s.ends_with(" total"))
        {
            let listed = std::mem::take(&mut cases);
            let cases = printed_report(block(lines, at, |line| line.starts_with("Tests:")));
            if let Some(counts) = read_counts(summary) {
                // A file that does not load fails with no test to its name.
                let files = lines[..at].last().and_then(|line| line.strip_prefix("Test Suites:"));
                let broken = files.and_then(read_counts).map_or(0, |files| files.failed);
                tally.summary("jest", counts.failed.max(broken));
                tally.count_named(&counts, cases.unwrap_or(listed));
            }
        } else if line.starts_with("No tests found, exiting with code") {
            tally.count(&TestResults::default());
        }
    }
}

/// The tests that `--verbose` lists below the name of their file.
fn listed(lines: &[&str], file: Option<&str>) -> Vec<TestCase> {
    let mut outline = Outline::default();
    let mut cases = Vec::new();
    let is_listed = |line: &&&str| {
        indent(line) >= 2 && !["● ", "PASS ", "FAIL "].iter().any(|end| line[2..].starts_with(end))
    };
    for line in lines.iter().take_while(is_listed) {
        let depth = indent(line);
        let text = line.trim_start();
        let (status, title) = match text.split_once(' ') {
            Some(("✓", title)) => (TestStatus::Passed, without_time(title)),
            Some(("✕", title)) => (TestStatus::Failed, without_time(title)),
            Some(("○" | "✎", rest)) => {
                (TestStatus::Skipped, rest.split_once(' ').unwrap_or_default().1)
            }
            _ => {
                outline.open(depth, text);
                continue;
            }
        };
        cases.push(tally::case(outline.name(depth, title), file, status));
    }
    cases
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    #[serde(default)]
    message: String,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    /// It is marked as expected to fail.
    #[serde(default)]
    failing: bool,
    failure_messages: Option<Vec<String>>,
}

impl Test {
    fn case(&self, file: &str) -> TestCase {
        let status = match self.status.as_str() {
            "passed" if !self.failing => TestStatus::Passed,
            "failed" => TestStatus::Failed,
            _ => TestStatus::Skipped,
        };
        let suites = self.ancestor_titles.iter().flat_map(|suite| [suite, " > "]);
        tally::case(suites.chain([&*self.title]).collect::<String>(), Some(file), status)
    }
}

/// The tests of the report that `--json` prints after the summary.
fn printed_report(lines: &[&str]) -> Option<Vec<TestCase>> {
    let line = lines.iter().find(|line| line.starts_with("{\"num"))?;
    let files = serde_json::from_str::<Report>(line).ok()?.test_results;
    let tests = files
        .iter()
        .flat_map(|file| file.assertion_results.iter().map(|test| test.case(&file.name)));
    Some(tests.collect())
}

/// Reads the file that `--json --outputFile` writes.
pub fn read_report(json: &str, tally: &mut Tally) -> serde_json::Result<()> {
    let report: Report = serde_json::from_str(json)?;
    tally.count(&TestResults::default());
    let mut add = |case: TestCase, said: &str| {
        if case.status == TestStatus::Failed && tally.wants_failures() {
            let said = text::plain(said.as_bytes());
            let lines: Vec<&str> = said.lines().filter(|line| !line.starts_with("  ● ")).collect();
            tally.list(tally::failure(
                &case.name,
                case.file.as_deref(),
                first_text(&lines),
                &lines,
            ));
        }
        tally.count_case(case);
    };
    for file in report.test_results {
        if file.status == "failed" && file.assertion_results.is_empty() {
            add(
                tally::case(TestCase::BROKEN_FILE, Some(&file.name), TestStatus::Failed),
                &file.message,
            );
        }
        for test in &file.assertion_results {
            let said = test.failure_messages.iter().flatten().next();
            add(test.case(&file.name), said.map_or("", String::as_str));
        }
    }
    Ok(())
}
