//! The output of AVA. It names every test, behind its file's short name if there are several files.

use std::collections::HashMap;

use super::lines::{block, file_of, first_text, indent, is_blank, own_frame, without_time};
use super::tally::{self, Tally};
use crate::model::{TestCase, TestResults, TestStatus};

/// Ends the list of tests, and then the failures if there are any.
const RULE: &str = "  ─";

pub fn read(lines: &[&str], tally: &mut Tally) {
    let mut start = 0;
    for (at, _) in lines.iter().enumerate().filter(|(_, line)| **line == RULE) {
        let summary = block(lines, at, |line| !is_blank(line) && count(line).is_none());
        let counts = summary.iter().filter_map(|line| count(line));
        let Some(mut counts) = counts.reduce(|sum, more| sum.plus(&more)) else { continue };
        let run = &lines[start..at];
        let (list, failures) =
            run.split_at(run.iter().rposition(|line| *line == RULE).unwrap_or(run.len()));
        let cases = listed(list, failures, tally);
        // The summary of a run with failures leaves out the passes.
        if counts.failed > 0 && counts.passed == 0 {
            let passed = cases.iter().filter(|case| case.status == TestStatus::Passed);
            counts = passed.fold(counts, |sum, _| sum.plus(&TestResults::of(1, 0, 0)));
        }
        tally.summary("ava", counts.failed);
        tally.count_named(&counts, cases);
        start = at + 1;
    }
}

/// From `  2 tests passed` or `  1 known failure`.
fn count(line: &str) -> Option<TestResults> {
    let (number, what) = line.strip_prefix("  ")?.split_once(' ')?;
    let number = number.parse().ok()?;
    Some(match what.replace("tests", "test").trim_end_matches('s') {
        "test passed" => TestResults::of(number, 0, 0),
        "test failed" => TestResults::of(0, number, 0),
        "test skipped" | "test todo" | "known failure" => TestResults::of(0, 0, number),
        _ => TestResults::default(),
    })
}

fn listed(list: &[&str], failures: &[&str], tally: &mut Tally) -> Vec<TestCase> {
    let headings: HashMap<&str, usize> =
        failures.iter().enumerate().rev().map(|(at, line)| (line.trim(), at)).collect();
    let mut cases = Vec::new();
    for line in list.iter().filter(|line| indent(line) == 2).map(|line| line.trim()) {
        let idle = ["- [skip] ", "- [todo] ", "✔ [expected fail] "];
        if let Some(title) = idle.iter().find_map(|mark| line.strip_prefix(mark)) {
            cases.push(tally::case(name_of(without_time(title)), None, TestStatus::Skipped));
        } else if let Some(title) = line.strip_prefix("✔ ") {
            cases.push(tally::case(name_of(without_time(title)), None, TestStatus::Passed));
        } else if let Some(text) = line.strip_prefix("✘ [fail]: ") {
            // A message may follow the title, which stands alone above the details.
            let mut titles =
                std::iter::once(text).chain(text.rmatch_indices(' ').map(|(at, _)| &text[..at]));
            let title = titles.find(|title| headings.contains_key(title)).unwrap_or(text);
            let details = headings.get(title).map_or(&[][..], |at| block(failures, *at, |_| false));
            explain(&name_of(title), details, tally);
            cases.push(tally::case(name_of(title), None, TestStatus::Failed));
        }
    }
    cases
}

/// The details may open with the assertion's place and numbered lines of source. Three blank
/// lines end them.
fn explain(name: &str, details: &[&str], tally: &mut Tally) {
    let end = details.windows(3).position(|gap| gap.iter().all(|line| is_blank(line)));
    let said = &details[..end.unwrap_or(details.len())];
    let file = file_of(first_text(said));
    let mut paragraphs = said.split(|line| is_blank(line)).filter(|lines| !lines.is_empty());
    let message = paragraphs.nth(if file.is_some() { 2 } else { 0 }).map_or("", first_text);
    tally.fail(tally::failure(name, file.or_else(|| own_frame(said)), message, said));
}

fn name_of(title: &str) -> String {
    title.replace(" › ", " > ")
}
