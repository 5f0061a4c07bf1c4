//! The list of a command's tests, in a file beside its log.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::model::{Reading, TestCase, TestStatus};

/// A file, and the tests that it has in a row.
type Group<Text> = (Option<Text>, Vec<(Text, TestStatus)>);

fn file_beside(log: &Path) -> PathBuf {
    log.with_extension("tests.json")
}

#[derive(Serialize, Deserialize)]
struct Stored<Text> {
    groups: Option<Vec<Group<Text>>>,
    unreadable: Option<String>,
}

/// What a run tells of its tests beyond their number.
#[derive(Default)]
pub struct Listing {
    /// `None` for a runner that names no tests.
    pub cases: Option<Vec<TestCase>>,
    /// Why not even their number is known, if we know why.
    pub unreadable: Option<String>,
}

pub fn save(log: &Path, reading: &Reading) -> Result<()> {
    fn group(row: &[TestCase]) -> Group<&str> {
        (row[0].file.as_deref(), row.iter().map(|case| (&*case.name, case.status)).collect())
    }
    let cases = reading.cases.as_ref();
    let groups = cases.map(|cases| cases.chunk_by(|a, b| a.file == b.file).map(group).collect());
    let problems = reading.problems();
    let is_unreadable = reading.tests.is_none() && !problems.is_empty();
    let unreadable = is_unreadable.then(|| problems.join(", and "));
    let file = file_beside(log);
    std::fs::write(&file, serde_json::to_vec(&Stored { groups, unreadable })?)
        .with_context(|| format!("cannot write {}", file.display()))
}

pub fn load(log: &Path) -> Result<Listing> {
    let Stored::<String> { groups, unreadable } =
        serde_json::from_str(&std::fs::read_to_string(file_beside(log))?)?;
    let cases = |(file, tests): Group<String>| {
        let file = file.map(Arc::from);
        tests.into_iter().map(move |(name, status)| TestCase { name, file: file.clone(), status })
    };
    let cases = groups.map(|groups| groups.into_iter().flat_map(cases).collect());
    Ok(Listing { cases, unreadable })
}
