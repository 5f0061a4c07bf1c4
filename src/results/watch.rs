//! Collecting the test results of one attempt, without mistaking an earlier attempt's for them.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::tally::Tally;
use super::{go, javascript, junit, pytest, rust};
use crate::model::{Reading, TestResults};
use crate::text;

const MAX_OUTPUT: usize = 16 * 1024 * 1024;
const MAX_JUNIT: u64 = 64 * 1024 * 1024;
/// File times advance in ticks no longer than this.
const CLOCK_TICK: Duration = Duration::from_millis(20);

type Stamp = (u64, u64, i64, i64);

pub struct Watch<'a> {
    root: &'a Path,
    /// Where the command runs.
    dir: PathBuf,
    junit: Option<&'a str>,
    /// The `JUnit` file before the attempt. It is compared, not deleted: it may be the user's.
    before: Option<Stamp>,
    /// `None` past the limit, since a part of the output would give a part of the count.
    output: Option<Vec<u8>>,
}

fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

impl<'a> Watch<'a> {
    pub fn start(root: &'a Path, cwd: Option<&str>, junit: Option<&'a str>) -> Self {
        let dir = root.join(cwd.unwrap_or_default());
        let old = junit.and_then(|name| fs::metadata(dir.join(name)).ok());
        let age = old.as_ref().and_then(|file| file.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| age < CLOCK_TICK) {
            // Or a quick rewrite could leave the same time behind.
            std::thread::sleep(CLOCK_TICK);
        }
        Self { root, dir, junit, before: old.as_ref().map(stamp), output: Some(Vec::new()) }
    }

    pub fn write(&mut self, chunk: &[u8]) {
        self.output.take_if(|output| output.len() + chunk.len() > MAX_OUTPUT);
        self.output.iter_mut().for_each(|output| output.extend_from_slice(chunk));
    }

    /// For an attempt that ran to its end.
    pub fn finish(self) -> Reading {
        let mut reading = match self.junit.map(|name| (name, self.read_junit(name))) {
            Some((_, Ok(tests))) => Reading { tests: Some(tests), ..Reading::default() },
            Some((name, Err(problem))) => Reading {
                junit_problem: Some(format!("its `junit` file {name} {problem}")),
                ..self.read_output()
            },
            None => self.read_output(),
        };
        let counted = reading.tests.iter_mut().flat_map(|tests| &mut tests.failures);
        for file in counted.chain(&mut reading.uncounted).filter_map(|test| test.file.as_mut()) {
            *file = self.seen_from_root(file);
        }
        reading
    }

    fn read_output(&self) -> Reading {
        let output = self.output.as_deref().unwrap_or_default();
        if output.contains(&0x1b) || output.contains(&b'\r') {
            read_output(&text::plain(output))
        } else {
            read_output(&String::from_utf8_lossy(output))
        }
    }

    fn read_junit(&self, name: &str) -> Result<TestResults, String> {
        let path = self.dir.join(name);
        let file = fs::metadata(&path).ok().filter(Metadata::is_file);
        match file.filter(|file| Some(stamp(file)) != self.before) {
            None => Err("was not written by this run".into()),
            Some(file) if file.len() > MAX_JUNIT => Err("is past the limit of 64 MiB".into()),
            Some(_) => {
                junit::read(&fs::read(path).map_err(|why| format!("cannot be read: {why}"))?)
            }
        }
    }

    /// A file of the tree as git names it; any other as the runner did.
    fn seen_from_root(&self, file: &str) -> String {
        let path: PathBuf = self.dir.join(file).components().collect();
        match path.strip_prefix(self.root) {
            Ok(inside) if path.exists() => inside.to_string_lossy().into_owned(),
            _ => file.trim_start_matches("./").to_owned(),
        }
    }
}

/// Reads the whole output of one attempt.
fn read_output(output: &str) -> Reading {
    let lines: Vec<&str> = output.lines().collect();
    let mut tally = Tally::default();
    for reader in
        [rust::read, pytest::read, javascript::jest, javascript::vitest, javascript::node, go::read]
    {
        reader(&lines, &mut tally);
    }
    tally.finish()
}
