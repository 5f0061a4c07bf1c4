//! The list of a command's tests, in a file beside its log.

use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::model::TestCase;

fn file_beside(log: &Path) -> PathBuf {
    log.with_extension("tests.json")
}

/// `None` stands for a runner that names no tests.
pub fn save(log: &Path, cases: Option<&[TestCase]>) -> Result<()> {
    let file = file_beside(log);
    std::fs::write(&file, serde_json::to_vec(&cases)?)
        .with_context(|| format!("cannot write {}", file.display()))
}

pub fn load(log: &Path) -> Result<Option<Vec<TestCase>>> {
    Ok(serde_json::from_slice(&std::fs::read(file_beside(log))?)?)
}
