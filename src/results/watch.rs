//! Collecting the test results of one attempt, without mistaking an earlier attempt's for them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::reports::Reports;
use super::sources::Sources;
use super::tally::Tally;
use super::{ava, go, jest, maven, mocha, node, pytest, rust, unittest, vitest};
use crate::model::Reading;
use crate::text;

const MAX_OUTPUT: usize = Reading::MAX_OUTPUT_MIB << 20;

/// Of a longer output, at least this much of the end is kept, for the runner's last summary.
const KEPT_END: usize = 1 << 20;

pub struct Watch<'a> {
    sources: Sources,
    reports: Option<Reports<'a>>,
    output: Vec<u8>,
    is_too_long: bool,
}

impl<'a> Watch<'a> {
    pub fn start(root: &Path, cwd: Option<&str>, junit: Option<&'a str>) -> Self {
        let sources = Sources::new(root, cwd);
        let reports = junit.map(|name| Reports::before_attempt(&sources.dir, name));
        Self { sources, reports, output: Vec::new(), is_too_long: false }
    }

    pub fn write(&mut self, chunk: &[u8]) {
        if self.output.len() + chunk.len() > MAX_OUTPUT {
            self.output.drain(..self.output.len().saturating_sub(KEPT_END));
            self.is_too_long = true;
        }
        self.output.extend_from_slice(chunk);
    }

    /// For an attempt that ran to its end.
    pub fn finish(mut self) -> Reading {
        if self.is_too_long {
            self.output.drain(..self.output.len().saturating_sub(KEPT_END));
        }
        let output = if self.output.contains(&0x1b) || self.output.contains(&b'\r') {
            text::plain(&self.output).into()
        } else {
            String::from_utf8_lossy(&self.output)
        };
        let lines: Vec<&str> = output.lines().collect();
        let mut reading = match self.reports.as_ref().map(|reports| reports.read(&self.sources)) {
            Some(Ok(tally)) => {
                let mut reading = tally.finish();
                pytest::correct_report(&lines, &mut reading);
                vitest::correct_report(&lines, &mut reading);
                reading
            }
            Some(Err(problem)) => Reading { junit_problem: Some(problem), ..self.read(&lines) },
            None => self.read(&lines),
        };
        node::discount_idle_files(&self.sources, &mut reading);
        self.make_relative(&mut reading);
        reading
    }

    fn read(&self, lines: &[&str]) -> Reading {
        let mut tally = Tally::default();
        tally.incomplete = self.is_too_long;
        for read in [
            pytest::read,
            jest::read,
            vitest::read,
            node::read,
            mocha::read,
            ava::read,
            maven::read,
        ] {
            read(lines, &mut tally);
        }
        for read in [rust::read, go::read, unittest::read] {
            read(lines, &self.sources, &mut tally);
        }
        Reading { is_too_long: self.is_too_long, ..tally.finish() }
    }

    /// Files and names must be the same in whichever worktree the tests ran.
    fn make_relative(&self, reading: &mut Reading) {
        let root = self.sources.root_prefix();
        let cases = reading.cases.as_deref_mut().unwrap_or_default();
        for case in cases.iter_mut().filter(|case| case.name.contains(&root)) {
            case.name = case.name.replace(&root, "");
        }
        let mut known: HashMap<String, Arc<str>> = HashMap::new();
        let mut relative = |file: &str| {
            let known = known.entry(file.to_owned());
            Arc::clone(known.or_insert_with(|| self.sources.seen_from_root(file).into()))
        };
        for row in cases.chunk_by_mut(|a, b| a.file == b.file) {
            let file = row[0].file.as_deref().map(&mut relative);
            row.iter_mut().for_each(|case| case.file.clone_from(&file));
        }
        let counted = reading.tests.iter_mut().flat_map(|tests| &mut tests.failures);
        for file in counted.chain(&mut reading.uncounted).filter_map(|test| test.file.as_mut()) {
            *file = relative(file).to_string();
        }
    }
}
