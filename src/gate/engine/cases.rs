//! The list of a command's tests, in a file beside its log.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Context, Result};
use crate::model::{TestCase, TestStatus};

/// A file, and the tests that it has in a row.
type Group<Text> = (Option<Text>, Vec<(Text, TestStatus)>);

fn file_beside(log: &Path) -> PathBuf {
    log.with_extension("tests.json")
}

/// `None` stands for a runner that names no tests.
pub fn save(log: &Path, cases: Option<&[TestCase]>) -> Result<()> {
    fn group(row: &[TestCase]) -> Group<&str> {
        (row[0].file.as_deref(), row.iter().map(|case| (&*case.name, case.status)).collect())
    }
    let groups: Option<Vec<_>> =
        cases.map(|cases| cases.chunk_by(|a, b| a.file == b.file).map(group).collect());
    let file = file_beside(log);
    std::fs::write(&file, serde_json::to_vec(&groups)?)
        .with_context(|| format!("cannot write {}", file.display()))
}

pub fn load(log: &Path) -> Result<Option<Vec<TestCase>>> {
    let groups: Option<Vec<Group<String>>> =
        serde_json::from_str(&std::fs::read_to_string(file_beside(log))?)?;
    let cases = |(file, tests): Group<String>| {
        let file = file.map(Arc::from);
        tests.into_iter().map(move |(name, status)| TestCase { name, file: file.clone(), status })
    };
    Ok(groups.map(|groups| groups.into_iter().flat_map(cases).collect()))
}
