//! The output of mocha. Its default reporter names every test, but no file.

use super::lines::{Outline, block, first_text, indent, is_blank, own_frame, without_time};
use super::tally::{self, Tally};
use crate::model::{TestCase, TestResults, TestStatus};

pub fn read(lines: &[&str], tally: &mut Tally) {
    let (mut start, mut failed, mut explained) = (0, 0, 0);
    for (at, line) in lines.iter().enumerate() {
        if let Some(passed) = count(line, "passing").filter(|_| line.ends_with(')')) {
            let summary = block(lines, at, is_blank);
            let stated = |word| summary.iter().find_map(|line| count(line, word)).unwrap_or(0);
            let counts = TestResults::of(passed, stated("failing"), stated("pending"));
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
/// a line that is indented as mocha would do it can be a suite.
fn listed(lines: &[&str]) -> Vec<TestCase> {
    let (mut outline, mut cases, mut deepest) = (Outline::default(), Vec::new(), 2);
    for line in lines {
        let (depth, text) = (indent(line), line.trim());
        if depth < 2 || depth % 2 == 1 || depth > deepest || text.is_empty() {
            continue;
        }
        let (mark, title) = text.split_once(' ').unwrap_or_default();
        let (status, title) = match mark {
            "✔" | "✓" => (TestStatus::Passed, without_time(title)),
            "-" => (TestStatus::Skipped, title),
            _ if mark.strip_suffix(')').is_some_and(|number| number.parse::<u32>().is_ok()) => {
                (TestStatus::Failed, title)
            }
            _ => {
                outline.open(depth, text);
                deepest = depth + 2;
                continue;
            }
        };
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
