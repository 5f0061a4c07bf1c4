//! Getting the files in the bead's worktree onto its branch, past the user's hooks.

use std::path::{Path, PathBuf};

use anyhow::bail;

use super::context::LoopContext;
use super::{admission, conflicts};
use crate::error::{Code, Result, contain};
use crate::gate::bead::left_out::{self, Why};
use crate::gate::worktree::commit_hooks::{self, CommitHooks, PRE_COMMIT};
use crate::git::Worktree;
use crate::git::work::Change;
use crate::loops::state::progress::{Conflict, Refused};
use crate::model::Oid;
use crate::store::Guarded;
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

/// The same under the agent's own subject. The body is plain and short, to suit a linter of messages.
pub fn message_under(subject: &str, summary: &str, trailers: &str) -> String {
    format!("{subject}\n\n{}\n{trailers}", text::paragraph(summary))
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

/// Which of the user's hooks a commit has to pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Checks {
    Files,
    Message,
    Both,
}

/// What `commit_work` did, and what it could not.
#[derive(Default)]
pub struct Committed {
    pub changes: Vec<Change>,
    pub conflicts: Vec<Conflict>,
    pub refused: Option<Refused>,
    pub has_new_repository: bool,
}

/// Commits the edits, and returns how the work then differs from `since`. While a conflict is open or
/// a hook refuses, it commits nothing, and the edits stay where they are.
pub fn commit_work(
    cx: &LoopContext<'_>,
    known_conflicts: &[Conflict],
    since: &Oid,
    checks: Checks,
    message: impl FnOnce(&[Change]) -> String,
) -> Result<Committed> {
    require_worktree(cx)?;
    let bench = cx.bench();
    let worktree = Worktree::at(bench.path);
    let status = worktree.unstaged()?;
    require_branch(cx, status.branch.as_deref())?;
    let unmerged = status.edits.iter().filter(|edit| edit.is_unmerged);
    let mut unmerged: Vec<PathBuf> = unmerged.map(|edit| edit.path.clone()).collect();
    unmerged.extend(conflicts::left_by_agent(cx, &status.edits));
    let conflicts = conflicts::still_open(bench.path, known_conflicts, &unmerged);
    if !conflicts.is_empty() {
        return Ok(Committed { conflicts, ..Committed::default() });
    }
    let tip = cx.tip()?;
    let sorted = admission::sort(cx, &tip, &status.edits)?;
    let news = left_out::set(&cx.gate.store, &cx.bead, &sorted.left_out)?;
    if !news.is_empty() {
        cx.warn_and_log(&format!("not committing {}", left_out::in_words(&news)));
    }
    let has_new_repository = news.iter().any(|file| file.why == Why::Repository);
    bench.untrack(&sorted.to_untrack)?;
    bench.stage(&sorted.to_stage)?;
    let changes = bench.staged(since)?;
    // After a kill, the work may be committed already.
    let has_staged =
        if tip == *since { !changes.is_empty() } else { !bench.staged(&tip)?.is_empty() };
    if !has_staged && !bench.is_merging() {
        return Ok(Committed { changes, has_new_repository, ..Committed::default() });
    }
    let answer = contain(checked(cx, checks, message(&changes)))?;
    // A hook may have run `git add`.
    bench.unstage(&sorted.left_out.iter().map(|file| Path::new(&file.path)).collect::<Vec<_>>())?;
    match answer {
        Ok(message) => bench.commit(&message)?,
        Err(failure) if failure.code == Code::HookRefused => {
            let refused = Some(Refused { tree: worktree.staged_tree()?, failure });
            // The agent may answer by ignoring a new file, which git would not do for a staged one.
            bench.untrack(&sorted.new)?;
            return Ok(Committed { changes, refused, has_new_repository, ..Committed::default() });
        }
        Err(failure) => bail!(failure),
    }
    Ok(Committed { changes, has_new_repository, ..Committed::default() })
}

/// Shows the user's hooks what is staged, and returns the message as they leave it.
pub fn checked(cx: &LoopContext<'_>, checks: Checks, message: String) -> Result<String> {
    let repo = &cx.gate.repo;
    if !commit_hooks::exists(repo, PRE_COMMIT)? && !commit_hooks::exists_for_message(repo)? {
        return Ok(message);
    }
    // lint-staged keeps its backup in the stash, where two at once take each other's.
    let _lock = cx.gate.store.lock(Guarded::CommitHooks)?;
    cx.with_shell(&cx.settings.worktree, |shell| {
        let hooks = CommitHooks { repo, shell: &shell.without_runner(), bead: &cx.bead };
        if checks != Checks::Message {
            hooks.check_files(PRE_COMMIT)?;
        }
        if checks == Checks::Files { Ok(message) } else { hooks.check_message(&message) }
    })
}

/// An agent cannot move the worktree, so a person has, and may be at work there.
fn require_branch(cx: &LoopContext<'_>, current: Option<&str>) -> Result<()> {
    let branch = &cx.settings.branch;
    let path = cx.settings.worktree.to_string_lossy();
    if current != Some(&**branch) {
        bail!(
            Code::LocalChanges.because(format!("the worktree {path} has left {branch}")).hint(
                format!("put it back with `git -C {} switch {}`", quote(&path), quote(branch))
            )
        );
    }
    Ok(())
}
