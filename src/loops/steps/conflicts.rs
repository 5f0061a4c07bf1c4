//! Merging the target into a bead's worktree, and telling when its conflicts are resolved.

use std::path::{Path, PathBuf};

use super::context::LoopContext;
use crate::error::{Result, contain};
use crate::git::PrivateGit;
use crate::git::status::Edit;
use crate::loops::state::progress::Conflict;
use crate::model::{BeadId, Oid};
use crate::store::{Record, digest_bytes};
use crate::text;

/// `tip` is the target with the beads `below`. Returns the conflicts, which are left for the agent.
pub fn merge(cx: &LoopContext<'_>, tip: &Oid, below: &[BeadId]) -> Result<Vec<Conflict>> {
    let target = &cx.settings.target;
    if cx.gate.repo.is_ancestor(tip, &cx.tip()?)? {
        return unmerged(cx);
    }
    cx.note(&match below {
        [] => format!("merging {target}, which has moved"),
        below => format!("building on {}, which has yet to land", text::some_of(below)),
    });
    if let Err(failure) = contain(cx.bench().merge(tip, target))? {
        cx.warn(&text::one_line(&failure.detail.unwrap_or(failure.message)));
    }
    unmerged(cx)
}

fn has_markers(content: &[u8]) -> bool {
    let mut lines = content.split(|byte| *byte == b'\n');
    lines.any(|line| line.starts_with(b"<<<<<<< "))
        && lines.any(|line| line.starts_with(b">>>>>>> "))
}

/// A file's bytes, or where a link leads.
pub fn content(root: &Path, path: &str) -> Option<Vec<u8>> {
    let path = root.join(path);
    let link = std::fs::read_link(&path).ok();
    link.map(|to| to.into_os_string().into_encoded_bytes()).or_else(|| std::fs::read(path).ok())
}

pub fn digest_of(root: &Path, path: &str) -> Option<String> {
    content(root, path).as_deref().map(digest_bytes)
}

fn conflict(root: &Path, path: &Path) -> Conflict {
    let path = path.to_string_lossy().into_owned();
    Conflict { digest: digest_of(root, &path), path }
}

/// The files that git has as unmerged now.
pub fn unmerged(cx: &LoopContext<'_>) -> Result<Vec<Conflict>> {
    let unmerged = cx.bench().unmerged()?;
    Ok(unmerged.iter().map(|path| conflict(&cx.settings.worktree, path)).collect())
}

/// The files with markers that the agent's own git has as unmerged, as after a `git stash pop`.
pub fn left_by_agent(cx: &LoopContext<'_>, edits: &[Edit]) -> Vec<PathBuf> {
    const LARGEST: u64 = 1 << 20;
    let root = &cx.settings.worktree;
    let is_marked = |edit: &Edit| {
        let file = root.join(&edit.path);
        file.symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= LARGEST)
            && std::fs::read(file).is_ok_and(|content| has_markers(&content))
    };
    match edits.iter().any(is_marked) {
        true => PrivateGit::unmerged(&cx.folder.path(Record::PrivateGit), root).unwrap_or_default(),
        false => Vec::new(),
    }
}

/// The known conflicts that are still open, and any others that have markers.
pub fn still_open(root: &Path, known: &[Conflict], unmerged: &[PathBuf]) -> Vec<Conflict> {
    let marked = |path: &str| content(root, path).is_some_and(|content| has_markers(&content));
    let now: Vec<Conflict> = unmerged.iter().map(|path| conflict(root, path)).collect();
    // A binary or deleted file has no markers: it is open until it is staged or changed.
    let untouched = |known: &Conflict| {
        now.iter().any(|other| (&other.path, &other.digest) == (&known.path, &known.digest))
    };
    let mut open = known.to_vec();
    open.retain(|known| marked(&known.path) || untouched(known));
    for conflict in now {
        if marked(&conflict.path) && open.iter().all(|known| known.path != conflict.path) {
            open.push(conflict);
        }
    }
    open
}
