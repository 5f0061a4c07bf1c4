//! The output of mocha. Its default reporter names every test, but no file.

use super::lines::{
    Outline, after_output, block, first_text, indent, is_blank, own_frame, without_time,
};
use super::tally::{self, Tally};
use crate::model::{TestCase, TestResults, TestStatus};

pub fn read(lines: &[&str], tally: &mut Tally) {
    let mut start = 0;
    let mut failed = 0;
    let mut explained = 0;
    for (at, line) in lines.iter().enumerate() {
        if let Some(passed) = count(line, "passing").filter(|_| line.ends_with(')')) {
            let summary = block(lines, at, is_blank);
            let stated = |word| summary.iter().find_map(|line| count(line, word)).unwrap_or(0);
            let counts = TestResults::of(passed, stated("failing"), stated("pending"));
            tally.summary("mocha", counts.failed);
            tally.count_named(&counts, listed(&lines[start..at]));
            (start, failed, explained) = (at, counts.failed, 0);
        } else if explained < failed
            && let Some(first) = line.strip_prefix(&format!("  {}) ", explained + 1))
        {
            explained += 1;
            start = at + 1;
            let next = format!("  {}) ", explained + 1);
            explain(first, block(lines, at, |line| line.starts_with(&next)), tally);
        }
    }
}

/// From `  2 passing (12ms)` or `  1 failing`.
fn count(line: &str, word: &str) -> Option<u32> {
    let (number, rest) = line.strip_prefix("  ")?.split_once(' ')?;
    number.parse().ok().filter(|_| rest.split(" (").next() == Some(word))
}

/// The tests of the outline that ends these lines. What the tests print stands in it too, so only
/// a line that is placed as mocha would place it can be a suite.
fn listed(lines: &[&str]) -> Vec<TestCase> {
    let mut outline = Outline::default();
    let mut cases = Vec::new();
    let mut deepest = 2;
    let mut in_object = false;
    for (at, line) in lines.iter().enumerate() {
        let line = after_output(line, &["  ✔ ", "  ✓ "]);
        let depth = indent(line);
        let text = line.trim();
        if depth == 0 {
            in_object = text.ends_with(['{', '[']);
        }
        if depth < 2 || depth % 2 == 1 || depth > deepest || text.is_empty() {
            continue;
        }
        let is_top = depth == 2;
        let (mark, title) = text.split_once(' ').unwrap_or_default();
        let is_numbered =
            mark.strip_suffix(')').is_some_and(|number| number.parse::<u32>().is_ok());
        let (status, title) = match mark {
            "✔" | "✓" => (TestStatus::Passed, without_time(title)),
            _ if in_object => continue,
            // The tests outside any suite come first.
            "-" if !is_top || deepest == 2 => (TestStatus::Skipped, title),
            _ if is_numbered => (TestStatus::Failed, title),
            "at" if is_stack_frame(text) => continue,
            _ if is_top && deepest > 2 && !is_blank(lines[at - 1]) => continue,
            _ => {
                outline.open(depth, text);
                deepest = depth + 2;
                continue;
            }
        };
        in_object = false;
        cases.push(tally::case(outline.name(depth, title), None, status));
    }
    cases
}

/// A failure starts with its suites and title, one a line and ending in a colon.
fn explain(first: &str, rest: &[&str], tally: &mut Tally) {
    let more = match first.ends_with(':') {
        true => 0,
        false => rest.iter().position(|line| line.ends_with(':')).map_or(0, |at| at + 1),
    };
    let (titles, said) = rest.split_at(more);
    let name = titles.iter().fold(first.to_owned(), |name, title| name + " > " + title.trim());
    let name = name.strip_suffix(':').unwrap_or(&name);
    tally.fail(tally::failure(name, own_frame(said), first_text(said), said));
}

/// As in `at run (test/a.js:1:9)`.
fn is_stack_frame(text: &str) -> bool {
    text.trim_end_matches(')')
        .rsplit_once(':')
        .is_some_and(|(_, column)| column.parse::<u32>().is_ok())
}
