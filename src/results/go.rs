//! The output of `go test`, which names its passing tests only under `-v` or `-json`.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Deserialize;

use super::lines::{after_output, block, file_of, first_text, indent};
use super::sources::Sources;
use super::tally::{self, Tally};
use crate::model::{TestResults, TestStatus};

pub fn read(lines: &[&str], sources: &Sources, tally: &mut Tally) {
    read_text(lines, sources, tally);
    for output in output_by_package(lines).values() {
        read_text(&output.lines().collect::<Vec<_>>(), sources, tally);
    }
}

/// `-json` wraps what `-v` would print, and mixes the packages.
fn output_by_package(lines: &[&str]) -> BTreeMap<String, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Event {
        package: String,
        output: String,
    }
    let mut outputs: BTreeMap<String, String> = BTreeMap::new();
    for Event { package, output } in lines
        .iter()
        .filter(|line| is_event(line))
        .filter_map(|line| serde_json::from_str(line).ok())
    {
        *outputs.entry(package).or_default() += &output;
    }
    outputs
}

fn read_text(lines: &[&str], sources: &Sources, tally: &mut Tally) {
    let mut package = Package::default();
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| !is_event(line)) {
        let line = after_output(line, &["=== RUN ", "--- PASS: ", "--- FAIL: ", "--- SKIP: "]);
        if let Some(name) = ["=== RUN ", "=== CONT ", "=== NAME "]
            .iter()
            .find_map(|prefix| line.trim_start().strip_prefix(prefix))
        {
            let logged = block(lines, at, |line| indent(line) == 0);
            package.logs.entry(name.trim()).or_default().extend(logged);
        } else if let Some((status, name)) = result(line) {
            let ends = |next: &str| indent(next) <= indent(line) || result(next).is_some();
            let said = match lines.get(at + 1) {
                Some(next) if next.starts_with("panic: ") => block(lines, at, is_package_line),
                _ => block(lines, at, ends),
            };
            package.results.push((status, name, said));
        } else if is_package_line(line) {
            std::mem::take(&mut package).close(line, sources, tally);
        }
    }
}

#[derive(Default)]
struct Package<'a> {
    /// By test; only under `-v`.
    logs: HashMap<&'a str, Vec<&'a str>>,
    results: Vec<(&'a str, &'a str, &'a [&'a str])>,
}

impl Package<'_> {
    fn close(self, line: &str, sources: &Sources, tally: &mut Tally) {
        let empty = line.ends_with("[no test files]") || line.ends_with("[no tests to run]");
        tally.incomplete |=
            !empty && (self.logs.is_empty() || self.results.len() < self.logs.len());
        tally.count(&TestResults::default());
        let package = line.split(['\t', ' ']).filter(|word| !word.is_empty()).nth(1).unwrap_or("");
        tally.is_replayed |= line.starts_with("ok") && line.contains("\t(cached)");
        // A package that does not build fails with no test to its name.
        let failed = self
            .results
            .iter()
            .filter(|(status, name, _)| *status == "FAIL" && !name.contains('/'));
        let failed = u32::try_from(failed.count()).unwrap_or(u32::MAX).max(1);
        tally.summary(&format!("go {package}"), if line.starts_with("FAIL") { failed } else { 0 });
        let files =
            if self.results.is_empty() { HashMap::default() } else { sources.go_files(package) };
        for (at, (status, name, said)) in self.results.iter().enumerate() {
            let is_child =
                |other: &str| other.strip_prefix(name).is_some_and(|r| r.starts_with('/'));
            let mut children = self.results[at + 1..]
                .iter()
                .take_while(|(_, other, _)| is_child(other))
                .peekable();
            // A parent only sums up its subtests, unless it failed on its own.
            if children.peek().is_some()
                && (*status != "FAIL" || children.any(|(status, ..)| *status == "FAIL"))
            {
                continue;
            }
            let outcome = match *status {
                "PASS" => TestStatus::Passed,
                "FAIL" => TestStatus::Failed,
                _ => TestStatus::Skipped,
            };
            let own_file =
                name.split('/').next().and_then(|top| files.get(top)).map(String::as_str);
            tally.count_case(match own_file {
                Some(_) => tally::case(*name, own_file, outcome),
                None => tally::case(format!("{package} > {name}"), None, outcome),
            });
            if *status == "FAIL" {
                let lines = [self.logs.get(name).map_or(&[][..], Vec::as_slice), said].concat();
                let first = first_text(&lines);
                let located =
                    first.split_once(": ").and_then(|(place, rest)| Some((file_of(place)?, rest)));
                let (file, message) =
                    located.map_or((None, first), |(file, rest)| (Some(file), rest));
                tally.fail(tally::failure(name, own_file.or(file), message, &lines));
            }
        }
    }
}

/// The status and the test in `--- FAIL: TestName (0.00s)`.
fn result(line: &str) -> Option<(&str, &str)> {
    let (status, rest) = line.trim_start().strip_prefix("--- ")?.split_once(": ")?;
    let (name, _) = rest.rsplit_once(" (")?;
    matches!(status, "PASS" | "FAIL" | "SKIP").then_some((status, name))
}

fn is_package_line(line: &str) -> bool {
    ["ok  \t", "FAIL\t", "?   \t"].iter().any(|prefix| line.starts_with(prefix))
}

fn is_event(line: &str) -> bool {
    line.starts_with("{\"Time\":")
}
