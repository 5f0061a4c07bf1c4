//! Getting whatever is in the bead's worktree onto its branch.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::bail;

use super::context::LoopContext;
use crate::error::{Code, Result, contain};
use crate::gate::worktree::location::LOG_COPIES;
use crate::git::work::Change;
use crate::loops::state::progress::Conflict;
use crate::model::Oid;
use crate::spec::Globs;
use crate::store::digest_bytes;
use crate::text::{self, quote};

const SUBJECT: usize = 72;
const LISTED: usize = 30;

/// A commit message. The summary and the paths get a prefix, so git cannot take one for a trailer.
pub fn message(kind: &str, summary: &str, changes: &[Change], trailers: &str) -> String {
    let line =
        |change: &Change| format!("- {:?} {}\n", change.action, text::one_line(&change.path));
    let mut body: String = changes.iter().take(LISTED).map(line).collect();
    if changes.len() > LISTED {
        body += &format!("- and {} more\n", changes.len() - LISTED);
    }
    let subject = text::cut(summary, SUBJECT);
    if subject != summary {
        body = format!("- {summary}\n{body}");
    }
    format!("{kind}: {subject}\n\n{body}\n{trailers}")
}

fn has_markers(content: &[u8]) -> bool {
    let mut lines = content.split(|byte| *byte == b'\n');
    lines.any(|line| line.starts_with(b"<<<<<<< "))
        && lines.any(|line| line.starts_with(b">>>>>>> "))
}

/// Whether `path` is a link that leads out of `root`, or would in another checkout.
fn leads_out(root: &Path, path: &Path) -> bool {
    let link = root.join(path);
    let Ok(to) = link.read_link() else { return false };
    let depth =
        path.with_file_name("").join(to).components().try_fold(0_usize, |depth, part| match part {
            Component::Normal(_) => Some(depth + 1),
            Component::CurDir => Some(depth),
            Component::ParentDir => depth.checked_sub(1),
            Component::RootDir | Component::Prefix(_) => None,
        });
    // It may also leave by way of another link.
    let real = link.canonicalize().ok().zip(root.canonicalize().ok());
    depth.is_none() || real.is_some_and(|(end, root)| !end.starts_with(root))
}

/// Without this, git's own complaint would name neither the cause nor the remedy.
pub fn require_worktree(cx: &LoopContext<'_>) -> Result<()> {
    let path = &cx.settings.worktree;
    let bead = quote(&cx.bead);
    if path.join(".git").exists() {
        return Ok(());
    }
    let (lost, remedy) = match path.exists() {
        true => ("has lost its `.git` file", "run `git worktree repair`, then"),
        false => ("is gone", "it is made again from the branch by"),
    };
    bail!(
        Code::WorktreeNotFound
            .because(format!("the worktree {} {lost}", path.display()))
            .hint(format!("{remedy} `git ralph loop resume {bead}`"))
    )
}

pub fn trailers(cx: &LoopContext<'_>, iteration: u32) -> String {
    let task = text::one_line(&cx.inputs.task_id);
    let of = cx.settings.limits.max_iterations;
    format!("Loop: {}\nTask: {task}\nIteration: {iteration}/{of}\n", cx.bead)
}

/// What `commit_work` did, and what it could not.
#[derive(Default)]
pub struct Committed {
    pub changes: Vec<Change>,
    pub conflicts: Vec<Conflict>,
    /// The git repositories inside the worktree, which it had to leave out.
    pub nested: Vec<String>,
}

/// Commits all edits, and returns how the branch then differs from `since`. While a conflict
/// is open it commits nothing, and the edits stay where they are.
pub fn commit_work(
    cx: &LoopContext<'_>,
    conflicts: &[Conflict],
    since: &Oid,
    message: impl FnOnce(&[Change]) -> String,
) -> Result<Committed> {
    require_worktree(cx)?;
    let bench = cx.bench();
    let conflicts = still_open(&cx.settings.worktree, conflicts, &bench.unmerged()?);
    if !conflicts.is_empty() {
        return Ok(Committed { conflicts, ..Committed::default() });
    }
    let nested = bench.nested_repositories()?;
    let repo = &cx.gate.repo;
    let old_tip = cx.tip()?;
    let on_branch = bench.is_on_branch()?;
    if !on_branch {
        cx.note(&format!("the worktree had left {}; bringing its work back", bench.branch));
        bench.detach()?;
    }
    if !repo.is_ancestor(since, &old_tip)? {
        let kept = format!("refs/ralph/dropped/{since}");
        repo.update_ref(&kept, since, repo.resolve(&kept)?.as_ref(), "loop")?;
        cx.warn(&format!(
            "the agent rewrote {}; its earlier commits are kept at {kept}",
            bench.branch
        ));
    }
    let is_private =
        |path: &String| path.starts_with(LOG_COPIES) || cx.inputs.copied.contains(path);
    let mut changes = bench.stage(since, is_private, &nested)?;
    let links = borrowed_links(cx, &changes)?;
    if !links.is_empty() {
        cx.warn(&format!(
            "not committing {}: a link at a `keep` path must not lead out of the worktree",
            text::some_of(&links)
        ));
        changes = bench.unstage(since, &links)?;
    }
    let made = cx.folder.made_by_setup()?.files;
    let is_setups = |path: &&String| {
        made.get(*path).is_some_and(|made| *made == digest_of(&cx.settings.worktree, path))
    };
    let setups: Vec<String> =
        changes.iter().map(|change| &change.path).filter(is_setups).cloned().collect();
    // In parts, to stay under the limit on arguments.
    for paths in setups.chunks(500) {
        changes = bench.unstage(since, paths)?;
    }
    let staged =
        if on_branch && old_tip == *since { !changes.is_empty() } else { bench.has_staged()? };
    if staged || bench.is_merging()? {
        bench.commit(&message(&changes))?;
    }
    if !on_branch {
        bench.reattach(&old_tip)?;
        changes = repo.changes(since, &cx.tip()?)?;
    }
    Ok(Committed { changes, conflicts, nested })
}

/// The changes that are links from a `keep` path out of the worktree, as when an agent borrows
/// the main checkout's `node_modules`. The ignore pattern `node_modules/` covers no link.
fn borrowed_links(cx: &LoopContext<'_>, changes: &[Change]) -> Result<Vec<String>> {
    let root = &cx.settings.worktree;
    let mut links: Vec<String> = changes
        .iter()
        .filter(|change| leads_out(root, Path::new(&change.path)))
        .map(|change| change.path.clone())
        .collect();
    if links.is_empty() {
        return Ok(links);
    }
    let (target, config) = cx.target()?;
    let keep = Globs::new(&config.keep)?;
    // A link that came with a merge of the target is not the agent's.
    let on_target = |path: &str| cx.gate.repo.file_at(target.base.as_ref()?, path).ok()?;
    links.retain(|path| keep.matches(path) && on_target(path) != content(root, path));
    Ok(links)
}

/// Returns the conflicts, which are left for the agent.
pub fn merge_target(cx: &LoopContext<'_>, tip: &Oid) -> Result<Vec<Conflict>> {
    let target = &cx.settings.target;
    cx.note(&format!("merging {target}, which has moved"));
    if let Err(failure) = contain(cx.bench().merge(tip, target))? {
        cx.warn(&text::one_line(&failure.detail.unwrap_or(failure.message)));
    }
    conflicts(cx)
}

/// Removes the `index.lock` of a git that was killed along with the agent. A lock from before
/// or after the agent's run is someone else's, and stays.
pub fn free_index(cx: &LoopContext<'_>) -> Result<()> {
    const HEARTBEATS: Duration = Duration::from_secs(2);
    let lock = cx.bench().index_lock()?;
    let taken = lock.metadata().and_then(|file| file.modified()).ok();
    if let Some((taken, (began, alive))) = taken.zip(cx.folder.agent_run())
        && (began..alive + HEARTBEATS).contains(&taken)
    {
        cx.note("removing the index.lock that the agent's git left behind");
        std::fs::remove_file(lock)?;
    }
    Ok(())
}

fn content(root: &Path, path: &str) -> Option<Vec<u8>> {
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
pub fn conflicts(cx: &LoopContext<'_>) -> Result<Vec<Conflict>> {
    let unmerged = cx.bench().unmerged()?;
    Ok(unmerged.iter().map(|path| conflict(&cx.settings.worktree, path)).collect())
}

/// The known conflicts that are still open, and any new ones from a merge by the agent.
fn still_open(root: &Path, known: &[Conflict], unmerged: &[PathBuf]) -> Vec<Conflict> {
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
