//! The files that a loop would not commit. They stay in the bead's worktree.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::git::Worktree;
use crate::model::BeadId;
use crate::store::{Record, Store, Stored, digest};
use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LeftOut {
    pub path: String,
    pub why: Why,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    MissingFilter,
    Repository,
    Ignored,
    TooLarge,
    Name,
    Link,
}

impl Why {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::MissingFilter => "its git filter is missing",
            Self::Repository => {
                "a git repository of its own, which .gitmodules lacks or whose remote lacks its commit"
            }
            Self::Ignored => "the target ignores it",
            Self::TooLarge => "over 5 MiB",
            Self::Name => "named like a secret or a leftover",
            Self::Link => "a link out of the worktree",
        }
    }
}

#[derive(Serialize, Deserialize)]
struct List {
    files: Vec<LeftOut>,
}

impl Stored for List {
    const RECORD: Record = Record::LeftOut;
}

pub fn of(store: &Store, bead: &BeadId) -> Vec<LeftOut> {
    store.recall::<List>(&digest(bead)).map(|list| list.files).unwrap_or_default()
}

/// Returns those that were not left out before.
pub fn set(store: &Store, bead: &BeadId, files: &[LeftOut]) -> Result<Vec<LeftOut>> {
    let before = of(store, bead);
    if before != files {
        store.save(&digest(bead), &List { files: files.to_vec() })?;
    }
    let known: HashSet<&String> = before.iter().map(|file| &file.path).collect();
    Ok(files.iter().filter(|file| !known.contains(&file.path)).cloned().collect())
}

/// The first few, each with its reason.
pub fn in_words(files: &[LeftOut]) -> String {
    let describe =
        |file: &LeftOut| format!("{} ({})", text::one_line(&file.path), file.why.in_words());
    text::some_of(&files.iter().map(describe).collect::<Vec<_>>())
}

/// Those that are still there and untracked. `--cleanup` moves them to the trash.
pub fn untracked(store: &Store, bead: &BeadId, worktree: &Worktree) -> Result<Vec<String>> {
    let files: HashSet<String> = of(store, bead).into_iter().map(|file| file.path).collect();
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let edits = worktree.unstaged()?.edits.into_iter().filter(|edit| edit.is_untracked);
    let paths = edits.map(|edit| edit.path.to_string_lossy().into_owned());
    Ok(paths.filter(|path| files.contains(path)).collect())
}

/// The uncommitted paths in a bead's worktree, but for those.
pub fn other_edits(store: &Store, bead: &BeadId, worktree: &Worktree) -> Result<Vec<String>> {
    let excused: HashSet<String> = untracked(store, bead, worktree)?.into_iter().collect();
    if excused.is_empty() {
        return worktree.edits();
    }
    let mut edits = worktree.edited_files()?;
    edits.retain(|path| !excused.contains(path.trim_end_matches('/')));
    Ok(edits)
}
