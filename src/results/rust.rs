//! The output of `cargo test` and of nextest.

use std::collections::{HashMap, HashSet};

use super::lines::{block, file_of, first_text, indent};
use super::sources::Sources;
use super::tally::{self, Tally, read_counts};
use crate::model::{TestCase, TestFailure, TestStatus};

/// What one test binary has printed so far.
#[derive(Default)]
struct Binary<'a> {
    /// Each test, and whether it was ignored.
    tests: Vec<(&'a str, bool)>,
    /// From the list at the end, since what a test prints can part its name from its outcome.
    failed: HashSet<&'a str>,
    /// The captured output has begun, which may quote another run.
    is_explaining: bool,
}

impl Binary<'_> {
    /// A test keeps its ` - should panic`: with that it expects the opposite, and is another test.
    fn cases(self, file: Option<&str>) -> Vec<TestCase> {
        let case = |(title, is_ignored): (&str, bool)| {
            let listed = [" - should panic", " - compile fail", " - compile"]
                .iter()
                .find_map(|mode| title.strip_suffix(mode));
            let status = match is_ignored {
                true => TestStatus::Skipped,
                false if self.failed.contains(listed.unwrap_or(title)) => TestStatus::Failed,
                false => TestStatus::Passed,
            };
            match doctest(title) {
                Some((file, name)) => tally::case(name, Some(file), status),
                None => tally::case(title, file, status),
            }
        };
        self.tests.iter().copied().map(case).collect()
    }
}

/// The file, and a name without the line, from `src/lib.rs - add (line 4) - compile`.
fn doctest(title: &str) -> Option<(&str, String)> {
    let (file, rest) = title.split_once(" - ")?;
    let (item, rest) = rest.rsplit_once("(line ")?;
    Some((file, format!("{item}(doctest){}", rest.split_once(')')?.1)))
}

/// The source and the binary in `Running unittests src/lib.rs (target/debug/deps/calc-c662)`.
fn started(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix("Running ")?.strip_suffix(')')?;
    rest.strip_prefix("unittests ").unwrap_or(rest).split_once(" (")
}

pub fn read(lines: &[&str], sources: &Sources, tally: &mut Tally) {
    let panics = panics(lines);
    let failure = |name: &str| match panics.get(name) {
        Some(at) => explain(name, lines, *at),
        None => tally::failure(name, None, "", &[]),
    };
    // The size of the binary that is running. Only a summary of that size is its own: a test
    // may print the summary of another run.
    let mut running: Option<u32> = None;
    let mut binary = Binary::default();
    let mut file = None;
    let mut program = None;
    let mut in_nextest = false;
    let mut after_nextest = false;
    for (at, line) in lines.iter().enumerate() {
        let text = line.trim_start();
        if text.starts_with("Starting ") && text.contains(" across ") && text.contains(" binar") {
            (in_nextest, after_nextest) = (true, false);
        } else if let Some(summary) = nextest_summary(text) {
            (in_nextest, after_nextest) = (false, true);
            if let Some(counts) = read_counts(summary) {
                tally.summary("nextest", counts.failed);
                tally.count(&counts);
            }
        } else if let Some(name) = nextest_failure(text).filter(|_| after_nextest) {
            tally.fail(failure(name));
        } else if in_nextest {
            // It starts each test as a binary of its own, whose summary must not count again.
        } else if let Some((source, path)) = started(text).filter(|_| running.is_none()) {
            file = Some(sources.rust_file(source, path));
            program = Some(path);
        } else if let Some(size) = announced(line) {
            running = running.or(Some(size));
        } else if let Some(counts) = line.strip_prefix("test result: ").and_then(read_counts) {
            if running.is_none_or(|size| size == counts.total) {
                running = None;
                // One run of cargo has a summary for each binary. Without its name, none replaces another.
                let source = program.take().map_or_else(|| at.to_string(), str::to_owned);
                tally.summary(&source, counts.failed);
                tally.count_named(
                    &counts,
                    std::mem::take(&mut binary).cases(file.take().as_deref()),
                );
            }
        } else if *line == "failures:" && running.is_some() {
            let names = lines[at + 1..].iter().map_while(|line| line.strip_prefix("    "));
            names.clone().for_each(|name| tally.fail(failure(name)));
            (binary.failed, binary.is_explaining) = (names.collect(), true);
        } else if *line == "successes:" && running.is_some() {
            binary.is_explaining = true;
        } else if running.is_some()
            && !binary.is_explaining
            && let Some((title, outcome)) =
                line.strip_prefix("test ").and_then(|rest| rest.split_once(" ..."))
            // trybuild reports its files in the same form, from inside one test.
            && !matches!(title.split(" [").next().and_then(|head| head.rsplit_once('.')), Some((_, "rs")))
        {
            let is_ignored = outcome == " ignored" || outcome.starts_with(" ignored, ");
            binary.tests.push((title.trim_end(), is_ignored));
        }
    }
    tally.incomplete |= running.is_some() || in_nextest;
}

fn announced(line: &str) -> Option<u32> {
    let (size, noun) = line.strip_prefix("running ")?.split_once(' ')?;
    size.parse().ok().filter(|_| matches!(noun, "test" | "tests"))
}

fn nextest_summary(text: &str) -> Option<&str> {
    Some(text.strip_prefix("Summary [")?.split_once(" run: ")?.1)
}

/// The test in `FAIL [ 0.083s] (3/5) crate tests::name`.
fn nextest_failure(text: &str) -> Option<&str> {
    let (status, rest) = text.split_once(" [")?;
    let word = status.rsplit(' ').next()?;
    let failed = word.contains("FAIL") || word.starts_with("SIG") || word == "TIMEOUT";
    rest.split_once("s] ").filter(|_| failed)?.1.rsplit(' ').next()
}

/// Where each test's failure is told: its panic, else the head of its captured output.
fn panics<'a>(lines: &[&'a str]) -> HashMap<&'a str, usize> {
    let mut found = HashMap::new();
    for (at, line) in lines.iter().enumerate() {
        let captured =
            line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----"));
        let panicked = line.trim_start().strip_prefix("thread '").and_then(|rest| {
            rest.split_once('\'').filter(|(_, rest)| rest.contains(" panicked at "))
        });
        found.extend(captured.or(panicked.map(|(name, _)| name)).map(|name| (name, at)));
    }
    found
}

fn explain(name: &str, lines: &[&str], at: usize) -> TestFailure {
    let rest = block(lines, at, |line| {
        let text = line.trim_start();
        (!text.is_empty() && indent(line) < indent(lines[at]))
            || ["---- ", "failures:", "note: run with", "FAILED", "test result:"]
                .iter()
                .any(|end| text.starts_with(end))
    });
    let (file, message) =
        panic_in(&lines[at..=at + rest.len()]).unwrap_or((None, first_text(rest)));
    let from = at + usize::from(lines[at].starts_with("---- "));
    tally::failure(name, file, message, &lines[from..=at + rest.len()])
}

/// The file and the message of the first panic.
pub fn panic_in<'a>(lines: &[&'a str]) -> Option<(Option<&'a str>, &'a str)> {
    lines.iter().enumerate().find_map(|(at, line)| {
        let (_, location) = line.split_once(" panicked at ")?;
        Some((file_of(location), first_text(&lines[at + 1..])))
    })
}
