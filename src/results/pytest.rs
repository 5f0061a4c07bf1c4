//! The output of pytest.

use std::collections::{HashMap, VecDeque};

use super::lines::{block, file_of, is_blank};
use super::tally::{self, Tally, read_counts};
use crate::model::{Reading, TestFailure, TestResults, TestStatus};

/// The tracebacks that no line of the short summary has claimed, by title, each with its position.
/// Tests in different files may share a title.
type Tracebacks<'a> = HashMap<&'a str, VecDeque<(usize, &'a [&'a str])>>;

pub fn read(lines: &[&str], tally: &mut Tally) {
    let mut tracebacks = Tracebacks::new();
    let mut in_short_summary = false;
    let mut in_failures = false;
    let mut named = 0;
    for (at, line) in lines.iter().enumerate() {
        if let Some(title) = section_title(line).filter(|_| in_failures) {
            let ends = |line: &str| {
                section_title(line).is_some() || line.starts_with("===") || line.starts_with("---")
            };
            tracebacks.entry(title).or_default().push_back((at, block(lines, at, ends)));
        } else if let Some(counts) = summary(line) {
            tally.summary("pytest", counts.failed);
            tally.count(&counts);
            // With `-rs` and the like, the short summary names no failure.
            let mut rest: Vec<_> = tracebacks
                .drain()
                .flat_map(|(title, all)| all.into_iter().map(move |(at, lines)| (at, title, lines)))
                .collect();
            rest.sort_unstable();
            for (_, title, lines) in
                rest.into_iter().take((counts.failed as usize).saturating_sub(named))
            {
                tally.fail(unnamed(title, lines));
            }
            (in_short_summary, in_failures, named) = (false, false, 0);
        } else if line.starts_with('=') {
            in_short_summary = line.contains(" short test summary info ");
            in_failures = line.contains("= FAILURES =") || line.contains("= ERRORS =");
        } else if let Some(("FAILED" | "ERROR", entry)) =
            line.split_once(' ').filter(|_| in_short_summary)
        {
            named += 1;
            tally.fail(listed(entry, &mut tracebacks));
        }
    }
}

/// pytest's report marks a test as skipped if one of its subtests is. Its output knows better.
pub fn correct_report(lines: &[&str], reading: &mut Reading) {
    let (Some(counts), Some(cases)) = (&mut reading.tests, &mut reading.cases) else { return };
    let mut summaries = lines.iter().filter_map(|line| summary(line));
    let (Some(said), None) = (summaries.next(), summaries.next()) else { return };
    let partly_run = said.passed.saturating_sub(counts.passed).min(counts.skipped);
    if partly_run == 0 {
        return;
    }
    counts.passed += partly_run;
    counts.skipped -= partly_run;
    // The progress lines give each test's outcome, in the order of the report.
    let passes: Vec<bool> = lines.iter().flat_map(|line| passes_in(line)).collect();
    let agrees = passes.len() == cases.len()
        && cases.iter().zip(&passes).all(|(case, passes)| match case.status {
            TestStatus::Passed => *passes,
            TestStatus::Failed => !*passes,
            TestStatus::Skipped => true,
        });
    if !agrees {
        reading.cases = None;
        return;
    }
    for (case, _) in cases.iter_mut().zip(passes).filter(|(_, passes)| *passes) {
        case.status = TestStatus::Passed;
    }
}

/// Whether each test passed, from `a.py ..sF [ 50%]` or from `a.py::test_sum PASSED [ 50%]`.
fn passes_in(line: &str) -> Vec<bool> {
    let Some((said, _)) = line.rsplit_once('[').filter(|_| line.ends_with("%]")) else {
        return Vec::new();
    };
    if said.contains("::") {
        let outcome = said.split(' ').find_map(|word| match word {
            "PASSED" | "XPASS" => Some(true),
            "FAILED" | "ERROR" | "SKIPPED" | "XFAIL" => Some(false),
            _ => None,
        });
        return Vec::from_iter(outcome);
    }
    // Other letters stand for subtests.
    let letters = said.split_whitespace().next_back().unwrap_or_default().chars();
    letters
        .filter(|letter| ".XFEsx".contains(*letter))
        .map(|letter| ".X".contains(letter))
        .collect()
}

/// `2 failed, 3 passed in 0.03s`, between rules unless the run was quiet.
fn summary(line: &str) -> Option<TestResults> {
    let (counts, time) = line.trim_matches(['=', ' ']).rsplit_once(" in ")?;
    time.split(' ').next()?.strip_suffix('s')?.parse::<f64>().ok()?;
    if counts == "no tests ran" {
        return Some(TestResults::default());
    }
    let is_count = |part: &str| {
        part.split_once(' ').is_some_and(|(number, words)| {
            number.parse::<u32>().is_ok() && words.chars().all(|c| c.is_alphabetic() || c == ' ')
        })
    };
    counts.split(", ").all(is_count).then(|| read_counts(counts))?
}

/// The test in `____ name ____`. An error's title has words before the name.
fn section_title(line: &str) -> Option<&str> {
    let title = line.strip_prefix('_')?.strip_suffix('_')?.trim_matches('_');
    let title = title.strip_prefix(' ')?.strip_suffix(' ')?;
    let name = ["ERROR at setup of ", "ERROR at teardown of ", "ERROR collecting "]
        .iter()
        .find_map(|prefix| title.strip_prefix(prefix));
    // A row of `_ _ _` parts the frames of one traceback.
    Some(name.unwrap_or(title)).filter(|name| !name.starts_with("_ "))
}

/// From `file::Class::test[a - b] - message`, whose message is cut to the terminal's width.
fn listed(entry: &str, tracebacks: &mut Tracebacks<'_>) -> TestFailure {
    let end = match (entry.find('['), entry.find(" - ")) {
        (Some(open), Some(dash)) if open < dash => entry.find("] - ").map(|close| close + 1),
        (_, dash) => dash,
    };
    let (id, short) = entry.split_at(end.unwrap_or(entry.len()));
    let (file, name) = id.split_once("::").unwrap_or((id, id));
    let lines = tracebacks.get_mut(name.replace("::", ".").as_str()).and_then(VecDeque::pop_front);
    failure(id, Some(file), short.trim_start_matches(" - "), lines.unwrap_or_default().1)
}

/// From a traceback alone. Its first frame is the test's, unless a fixture failed.
fn unnamed(title: &str, lines: &[&str]) -> TestFailure {
    let frame = lines
        .iter()
        .find_map(|line| file_of(line.split(": ").next()?).filter(|file| !file.contains(' ')));
    let file = frame.filter(|file| !file.ends_with("conftest.py"));
    let (name, parameters) = title.split_at(title.find('[').unwrap_or(title.len()));
    let id = match file.filter(|file| *file != title && !file.starts_with('/')) {
        Some(file) => format!("{file}::{}{parameters}", name.replace('.', "::")),
        None => title.to_owned(),
    };
    failure(&id, file, lines.iter().rfind(|line| !is_blank(line)).unwrap_or(&""), lines)
}

fn failure(id: &str, file: Option<&str>, fallback: &str, lines: &[&str]) -> TestFailure {
    let error = lines.iter().position(|line| line.starts_with("E  "));
    let message = error.map_or(fallback, |at| &lines[at][1..]);
    // The source before the error can be long, and the error is what a reader needs.
    tally::failure(id, file, message, &lines[error.unwrap_or(0).saturating_sub(5)..])
}
