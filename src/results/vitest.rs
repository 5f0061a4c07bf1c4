//! The output of Vitest, which names its passing tests under `--reporter=verbose`.

use super::lines::{block, first_text, is_time};
use super::tally::{self, Tally, read_counts};
use crate::model::{Reading, TestCase, TestResults, TestStatus};

pub fn read(lines: &[&str], tally: &mut Tally) {
    let mut in_failures = false;
    let mut cases = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        if line.starts_with('⎯') {
            in_failures |= line.contains(" Failed ");
        } else if let Some(test) = line.strip_prefix(" FAIL ").filter(|_| in_failures) {
            let said = block(lines, at, |line| line.starts_with('⎯'));
            // Tests that failed alike are listed together, above one error.
            let said = &said[said.iter().take_while(|line| line.starts_with(" FAIL ")).count()..];
            let (file, name) = test.split_once(" > ").unwrap_or((test, test));
            tally.fail(tally::failure(name, file_in(file), first_text(said), said));
        } else if let Some(summary) = line.trim_start().strip_prefix("Tests  ") {
            in_failures = false;
            let none = (summary.trim() == "no tests").then(TestResults::default);
            let counts = read_counts(summary).filter(|_| summary.trim_end().ends_with(')'));
            if let Some(counts) = counts.or(none) {
                // A file that does not load fails with no test to its name.
                let files = lines[..at]
                    .last()
                    .and_then(|line| line.trim_start().strip_prefix("Test Files "));
                let broken = files.and_then(read_counts).map_or(0, |files| files.failed);
                tally.summary("vitest", counts.failed.max(broken));
                tally.count_named(&counts, std::mem::take(&mut cases));
            }
        } else if line.starts_with("No test files found, exiting with code") {
            tally.count(&TestResults::default());
        } else {
            cases.extend(listed(line));
        }
    }
}

/// Vitest's report shows `test.fails` as a plain pass. Its summary counts those, but names none.
pub fn correct_report(lines: &[&str], reading: &mut Reading) {
    let Some(counts) = &mut reading.tests else { return };
    let summaries = lines.iter().filter_map(|line| line.trim_start().strip_prefix("Tests  "));
    for part in summaries.flat_map(|summary| summary.split(" | ")) {
        let expected =
            part.split_once(" expected fail").and_then(|(number, _)| number.parse().ok());
        let expected = counts.passed.min(expected.unwrap_or(0));
        counts.passed -= expected;
        counts.skipped += expected;
    }
}

/// A project's name may stand before the file.
fn file_in(words: &str) -> Option<&str> {
    words.split(" [ ").next()?.split_whitespace().next_back()
}

/// From ` ✓ file > suite > title 3ms (retry x1)`.
fn listed(line: &str) -> Option<TestCase> {
    let (mark, rest) = line.strip_prefix(' ')?.split_once(' ')?;
    let status = match mark {
        "✓" => TestStatus::Passed,
        "×" => TestStatus::Failed,
        "↓" | "□" => TestStatus::Skipped,
        _ => return None,
    };
    let (file, name) = rest.split_once(" > ")?;
    let name = [" (repeat x", " (retry x"]
        .iter()
        .fold(name, |name, note| name.rsplit_once(note).map_or(name, |(name, _)| name));
    let timed = name.rsplit_once(' ').filter(|(_, time)| time.ends_with("ms") && is_time(time));
    Some(tally::case(timed.map_or(name, |(name, _)| name), file_in(file), status))
}
