//! The output of Jest, Vitest and `node --test`.

use std::collections::HashMap;

use super::lines::{block, file_of, first_text, indent, is_blank};
use super::tally::{self, Tally, read_counts};
use crate::model::{TestFailure, TestResults};

pub fn jest(lines: &[&str], tally: &mut Tally) {
    let mut file = None;
    for (at, line) in lines.iter().enumerate() {
        if let Some(suite) = line.trim_start().strip_prefix("FAIL ") {
            file = suite.split(" (").next().and_then(|words| words.split_whitespace().next_back());
        } else if let Some(name) = line.strip_prefix("  ● ").filter(|name| *name != "Console") {
            let said = block(lines, at, |line| !is_blank(line) && indent(line) <= 2);
            if file.is_some() {
                tally.fail(tally::failure(name, file, first_text(said), said));
            }
        } else if let Some(summary) = line.strip_prefix("Tests:").filter(|s| s.ends_with(" total"))
        {
            read_counts(summary).iter().for_each(|counts| tally.count(counts));
        } else if line.starts_with("No tests found, exiting with code") {
            tally.count(&TestResults::default());
        }
    }
}

pub fn vitest(lines: &[&str], tally: &mut Tally) {
    let mut in_failures = false;
    for (at, line) in lines.iter().enumerate() {
        if line.starts_with('⎯') {
            in_failures |= line.contains(" Failed ");
        } else if let Some(test) = line.strip_prefix(" FAIL ").filter(|_| in_failures) {
            let said = block(lines, at, |line| line.starts_with('⎯'));
            // Tests that failed alike are listed together, above one error.
            let said = &said[said.iter().take_while(|line| line.starts_with(" FAIL ")).count()..];
            let (file, name) = test.split_once(" > ").unwrap_or((test, test));
            let file =
                file.split(" [ ").next().and_then(|words| words.split_whitespace().next_back());
            tally.fail(tally::failure(name, file, first_text(said), said));
        } else if let Some(summary) = line.trim_start().strip_prefix("Tests  ") {
            in_failures = false;
            let none = (summary.trim() == "no tests").then(TestResults::default);
            let counts = read_counts(summary).filter(|_| summary.trim_end().ends_with(')'));
            counts.or(none).iter().for_each(|counts| tally.count(counts));
        } else if line.starts_with("No test files found, exiting with code") {
            tally.count(&TestResults::default());
        }
    }
}

/// Both of its reporters: TAP and spec.
pub fn node(lines: &[&str], tally: &mut Tally) {
    // The open suites with their indents, and the suites of each line that the spec reporter repeats.
    let (mut suites, mut placed) = (Vec::<(usize, &str)>::new(), HashMap::new());
    for (at, line) in lines.iter().enumerate() {
        let (depth, text) = (indent(line), line.trim_start());
        let path = || -> String {
            suites
                .iter()
                .filter(|(own, _)| *own < depth)
                .flat_map(|(_, name)| [name, " > "])
                .collect()
        };
        if let Some(name) = text.strip_prefix("# Subtest: ").or_else(|| text.strip_prefix("▶ ")) {
            suites.retain(|(own, _)| *own < depth);
            suites.push((depth, name));
        } else if let Some(test) = text.strip_prefix("✖ ") {
            placed.entry(test).or_insert_with(path);
        } else if node_count(line, "tests").is_some() {
            let summary = block(lines, at, |line| !line.starts_with(['#', 'ℹ']));
            let count = |key| summary.iter().find_map(|line| node_count(line, key));
            let both =
                |one, other| count(one).unwrap_or(0).saturating_add(count(other).unwrap_or(0));
            if let (Some(passed), Some(_)) = (count("pass"), count("fail")) {
                let (failed, skipped) = (both("fail", "cancelled"), both("skipped", "todo"));
                tally.count(&TestResults::of(passed, failed, skipped));
            }
        } else if let Some((_, name)) =
            line.trim_start().strip_prefix("not ok ").and_then(|rest| rest.split_once(" - "))
        {
            let said = block(lines, at, |next| !is_blank(next) && indent(next) <= indent(line));
            tap_failure(&(path() + name), said).into_iter().for_each(|failure| tally.fail(failure));
        } else if let Some(location) = line.strip_prefix("test at ")
            && let Some(name) = lines.get(at + 1).and_then(|next| next.strip_prefix("✖ "))
        {
            let said = block(lines, at + 1, |line| !is_blank(line) && indent(line) == 0);
            let path = placed.get(name).cloned().unwrap_or_default();
            let name = path + name.rsplit_once(" (").map_or(name, |(name, _)| name);
            tally.fail(tally::failure(&name, file_of(location), first_text(said), said));
        }
    }
}

fn node_count(line: &str, key: &str) -> Option<u32> {
    line.strip_prefix(['#', 'ℹ'])?.trim_start().strip_prefix(key)?.trim().parse().ok()
}

fn tap_failure(name: &str, said: &[&str]) -> Option<TestFailure> {
    let field = |key: &str| {
        said.iter().enumerate().find_map(|(at, line)| {
            Some((at, line.trim_start().strip_prefix(key)?.strip_prefix(": ")?.trim_matches('\'')))
        })
    };
    if field("failureType")?.1 == "subtestsFailed" || name.contains(" # TODO") {
        return None;
    }
    let (at, error) = field("error")?;
    let message = if error.starts_with('|') { first_text(&said[at + 1..]) } else { error };
    let file = field("location").and_then(|(_, location)| file_of(location));
    Some(tally::failure(name, file, message, &said[at..]))
}
