//! Collecting the test results of one attempt, without mistaking an earlier attempt's for them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::reports::Reports;
use super::sources::Sources;
use super::tally::Tally;
use super::{ava, go, jest, mocha, node, pytest, rust, unittest, vitest};
use crate::model::Reading;
use crate::text;

const MAX_OUTPUT: usize = 16 * 1024 * 1024;

pub struct Watch<'a> {
    sources: Sources,
    reports: Option<Reports<'a>>,
    /// `None` past the limit, since a part of the output would give a part of the count.
    output: Option<Vec<u8>>,
}

impl<'a> Watch<'a> {
    pub fn start(root: &Path, cwd: Option<&str>, junit: Option<&'a str>) -> Self {
        let sources = Sources::new(root, cwd);
        let reports = junit.map(|name| Reports::before_attempt(&sources.dir, name));
        Self { sources, reports, output: Some(Vec::new()) }
    }

    pub fn write(&mut self, chunk: &[u8]) {
        self.output.take_if(|output| output.len() + chunk.len() > MAX_OUTPUT);
        self.output.iter_mut().for_each(|output| output.extend_from_slice(chunk));
    }

    /// For an attempt that ran to its end.
    pub fn finish(self) -> Reading {
        let mut reading = match self.reports.as_ref().map(|reports| reports.read(&self.sources)) {
            Some(Ok(tally)) => tally.finish(),
            Some(Err(problem)) => Reading { junit_problem: Some(problem), ..self.read_output() },
            None => self.read_output(),
        };
        self.make_relative(&mut reading);
        reading
    }

    fn read_output(&self) -> Reading {
        let output = self.output.as_deref().unwrap_or_default();
        let output = if output.contains(&0x1b) || output.contains(&b'\r') {
            text::plain(output).into()
        } else {
            String::from_utf8_lossy(output)
        };
        let lines: Vec<&str> = output.lines().collect();
        let mut tally = Tally::default();
        for read in [pytest::read, jest::read, vitest::read, node::read, mocha::read, ava::read] {
            read(&lines, &mut tally);
        }
        for read in [rust::read, go::read, unittest::read] {
            read(&lines, &self.sources, &mut tally);
        }
        tally.finish()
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
