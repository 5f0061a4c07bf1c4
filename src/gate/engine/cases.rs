//! The list of a command's tests, in a file beside its log.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::model::{Reading, TestCase, TestStatus, Verdict};
use crate::project;

/// The tests that one file has in a row.
#[derive(Serialize, Deserialize)]
struct Group(Option<String>, Vec<(String, TestStatus)>);

/// What a run tells of its tests beyond their number, in a form that names each file once.
#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    /// `None` for a runner that names no tests.
    groups: Option<Vec<Group>>,
    /// Why not even their number is known, if we know why.
    pub unreadable: Option<String>,
}

impl Listing {
    fn of(reading: &Reading) -> Self {
        let group = |row: &[TestCase]| {
            let tests = row.iter().map(|case| (case.name.clone(), case.status));
            Group(row[0].file.as_deref().map(str::to_owned), tests.collect())
        };
        let cases = reading.cases.as_ref();
        let groups =
            cases.map(|cases| cases.chunk_by(|a, b| a.file == b.file).map(group).collect());
        let problems = reading.problems();
        let is_unreadable = reading.tests.is_none() && !problems.is_empty();
        Self { groups, unreadable: is_unreadable.then(|| problems.join(", and ")) }
    }

    pub fn into_cases(self) -> Option<Vec<TestCase>> {
        let mut cases = Vec::new();
        for Group(file, tests) in self.groups? {
            let file = file.map(Arc::from);
            for (name, status) in tests {
                cases.push(TestCase { name, file: file.clone(), status });
            }
        }
        Some(cases)
    }
}

fn file_beside(log: &Path) -> PathBuf {
    log.with_extension("tests.json")
}

pub fn save(log: &Path, reading: &Reading) -> Result<()> {
    let file = file_beside(log);
    std::fs::write(&file, serde_json::to_vec(&Listing::of(reading))?)
        .with_context(|| format!("cannot write {}", file.display()))
}

/// The tests that the repository's suite listed in a verdict.
pub fn of_suite(verdict: &Verdict) -> Vec<TestCase> {
    let logs = verdict.criteria.iter().filter(|it| it.repository_wide).flat_map(|it| &it.log);
    logs.filter_map(|log| load(Path::new(log)).ok()?.into_cases()).flatten().collect()
}

/// Whether a file holds tests, going by the `cases` and by its name.
pub fn holds_tests(cases: &[TestCase], path: &str) -> bool {
    project::is_named_like_a_test(path)
        || cases.iter().any(|case| case.file.as_deref() == Some(path))
}

pub fn load(log: &Path) -> Result<Listing> {
    Ok(serde_json::from_str(&std::fs::read_to_string(file_beside(log))?)?)
}
