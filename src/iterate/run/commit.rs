//! Getting whatever is in the bead's worktree onto its branch.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::bail;

use super::context::{LoopContext, target};
use crate::error::{Code, Result, contain};
use crate::gate::policy;
use crate::gate::worktree::location::LOG_COPIES;
use crate::git::Repo;
use crate::git::work::{Bench, Change};
use crate::iterate::state::inputs::FrozenInputs;
use crate::iterate::state::{Conflict, State};
use crate::model::Oid;
use crate::spec::Globs;
use crate::store::{Lock, digest_bytes};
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

pub fn bench<'a>(lock: &'a Lock, state: &'a State) -> Bench<'a> {
    Bench { path: &state.worktree, branch: &state.branch, lock: &lock.file }
}

pub fn tip(repo: &Repo, state: &State) -> Result<Oid> {
    let (name, seen) = (&state.branch, state.tip.as_ref());
    let Some(branch) = repo.local_branch(name)? else {
        let at = seen.map_or("COMMIT", Oid::short);
        bail!(
            Code::BeadNotFound
                .because(format!("the branch {name} is gone"))
                .hint(format!("put it back with `git branch {} {at}`", quote(name)))
        );
    };
    Ok(branch.tip)
}

/// Without this, git's own complaint would name neither the cause nor the remedy.
pub fn require_worktree(state: &State) -> Result<()> {
    let (path, bead) = (&state.worktree, quote(&state.bead));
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

pub fn trailers(inputs: &FrozenInputs, state: &State, iteration: u32) -> String {
    let (task, of) = (text::one_line(&inputs.task_id), state.limits.max_iterations);
    format!("Loop: {}\nTask: {task}\nIteration: {iteration}/{of}\n", state.bead)
}

/// Commits all edits, and returns how the branch then differs from `since`. While a conflict
/// is open it commits nothing, and the edits stay where they are.
pub fn commit_work(
    cx: &LoopContext<'_>,
    state: &mut State,
    since: &Oid,
    message: impl FnOnce(&[Change]) -> String,
) -> Result<Vec<Change>> {
    require_worktree(state)?;
    let unmerged = bench(&cx.lock, state).unmerged()?;
    state.conflicts = still_open(&state.worktree, &state.conflicts, &unmerged);
    if !state.conflicts.is_empty() {
        return Ok(Vec::new());
    }
    state.nested = bench(&cx.lock, state).nested_repositories()?;
    let repo = &cx.gate.repo;
    let (bench, old_tip) = (bench(&cx.lock, state), tip(repo, state)?);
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
    let mut changes = bench.stage(since, is_private, &state.nested)?;
    let links = borrowed_links(cx, state, &changes)?;
    if !links.is_empty() {
        cx.warn(&format!(
            "not committing {}: a link at a `keep` path must not lead out of the worktree",
            text::some_of(&links)
        ));
        changes = bench.unstage(since, &links)?;
    }
    let made = cx.folder.made_by_setup()?.files;
    let is_setups =
        |path: &&String| made.get(*path).is_some_and(|it| *it == digest_of(&state.worktree, path));
    let setups: Vec<String> =
        changes.iter().map(|it| &it.path).filter(is_setups).cloned().collect();
    // In parts, to stay under the limit on arguments.
    for paths in setups.chunks(500) {
        changes = bench.unstage(since, paths)?;
    }
    let staged =
        if on_branch && old_tip == *since { !changes.is_empty() } else { bench.has_staged()? };
    if staged || bench.is_merging()? {
        bench.commit(&message(&changes))?;
    }
    if on_branch {
        return Ok(changes);
    }
    bench.reattach(&old_tip)?;
    repo.changes(since, &tip(repo, state)?)
}

/// The changes that are links from a `keep` path out of the worktree, as when an agent borrows
/// the main checkout's `node_modules`. The ignore pattern `node_modules/` covers no link.
fn borrowed_links(cx: &LoopContext<'_>, state: &State, changes: &[Change]) -> Result<Vec<String>> {
    let root = &state.worktree;
    let mut links: Vec<String> = changes
        .iter()
        .filter(|change| leads_out(root, Path::new(&change.path)))
        .map(|change| change.path.clone())
        .collect();
    if links.is_empty() {
        return Ok(links);
    }
    let (target, config) = target(cx.gate, state)?;
    let keep = Globs::new(&config.keep)?;
    // A link that came with a merge of the target is not the agent's.
    let on_target = |path: &str| cx.gate.repo.file_at(target.base.as_ref()?, path).ok()?;
    links.retain(|path| keep.matches(path) && on_target(path) != content(root, path));
    Ok(links)
}

/// Commits edits made outside an iteration, so that they do not count as the agent's progress
/// and no merge overwrites them.
pub fn checkpoint(cx: &LoopContext<'_>, state: &mut State) -> Result<()> {
    // Record the conflicts of a merge under way first, or they would be committed as resolved.
    if state.conflicts.is_empty() {
        record_conflicts(cx, state)?;
    }
    let trailers = format!("Loop: {}\n", state.bead);
    let summary = "keep the changes found in the worktree";
    let message = |changes: &[Change]| message("Ralph checkpoint", summary, changes, &trailers);
    commit_work(cx, state, &tip(&cx.gate.repo, state)?, message).map(drop)
}

/// Merges a target that has moved, so that the agent sees what the gate judged. An agent in
/// a sandbox could not do this itself.
pub fn catch_up(cx: &LoopContext<'_>, state: &mut State) -> Result<()> {
    if !state.findings.as_ref().is_some_and(|findings| findings.behind) {
        return Ok(());
    }
    checkpoint(cx, state)?;
    let target = policy::receiver(&cx.gate.repo, &state.target)?;
    target.base.map_or(Ok(()), |base| merge_target(cx, state, &base))
}

/// Merges the target's tip, unless a conflict is open. New conflicts are left for the agent.
pub fn merge_target(cx: &LoopContext<'_>, state: &mut State, tip: &Oid) -> Result<()> {
    if !state.conflicts.is_empty() {
        return Ok(());
    }
    cx.note(&format!("merging {}, which has moved", state.target));
    if let Err(failure) = contain(bench(&cx.lock, state).merge(tip, &state.target))? {
        cx.warn(&text::one_line(&failure.detail.unwrap_or(failure.message)));
    }
    record_conflicts(cx, state)
}

/// Removes the `index.lock` of a git that was killed along with the agent. A lock from before
/// or after the agent's run is someone else's, and stays.
pub fn free_index(cx: &LoopContext<'_>, state: &State) -> Result<()> {
    const HEARTBEATS: Duration = Duration::from_secs(2);
    let lock = bench(&cx.lock, state).index_lock()?;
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

fn record_conflicts(cx: &LoopContext<'_>, state: &mut State) -> Result<()> {
    let unmerged = bench(&cx.lock, state).unmerged()?;
    state.conflicts = unmerged.iter().map(|path| conflict(&state.worktree, path)).collect();
    Ok(())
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
