//! Making a bead's worktree ready when its turn comes: the newest target, then `setup`.

use std::collections::HashSet;

use super::commit;
use super::context::{LoopContext, target};
use crate::error::Result;
use crate::gate::engine::{Job, Options};
use crate::gate::worktree::shell::Shell;
use crate::git::Worktree;
use crate::iterate::state::{Fork, Preparation, State};
use crate::model::{InRun, Oid, StepId};
use crate::project;
use crate::spec::{Config, Criterion};
use crate::text;

/// Does what is due. The worktree's edits must have been committed.
pub fn run(cx: &LoopContext<'_>, state: &mut State) -> Result<()> {
    if state.preparation == Preparation::Done {
        return Ok(());
    }
    // Read first, so that no landing falls between the two.
    let (repo, history) = (&cx.gate.repo, cx.gate.store.history_length());
    let (receiver, config) = target(cx.gate, state)?;
    let base = receiver.require_base()?;
    let tip = commit::tip(repo, state)?;
    let mut fork = repo.merge_base(base, &tip)?;
    let has_no_work = fork.as_ref() == Some(&tip);
    if state.latest_iteration() == 0
        && fork.as_ref() != Some(base)
        && (has_no_work || !cx.inputs.spec.depends_on.is_empty())
    {
        commit::merge_target(cx, state, base)?;
        let tip = commit::tip(repo, state)?;
        (state.first_commit, state.tip, fork) = (Some(tip.clone()), Some(tip), Some(base.clone()));
    }
    if let Some(commit) = fork.filter(|_| state.in_backlog && state.fork.is_none()) {
        state.fork = Some(Fork { history: if commit == *base { history } else { 0 }, commit });
    }
    let config = project::with_setup(repo, &commit::tip(repo, state)?, &config)?;
    if config.setup.is_some() {
        let before = Worktree::at(&state.worktree).edited_files()?;
        // After a kill, only a clean start tells which edits are those of `setup`.
        state.preparation = if before.is_empty() { Preparation::InSetup } else { Preparation::Due };
        cx.save(state)?;
        run_setup(cx, state, &config, base)?;
        note_made_files(cx, state, &before)?;
    }
    state.preparation = Preparation::Done;
    Ok(())
}

/// A failure is only a warning: the task may be to fix it, and the gate runs `setup` too.
fn run_setup(cx: &LoopContext<'_>, state: &State, config: &Config, base: &Oid) -> Result<()> {
    let (commit, beads) = (&commit::tip(&cx.gate.repo, state)?, std::slice::from_ref(&cx.bead));
    let job = Job {
        commit,
        base: Some(base),
        branch: &state.target,
        config,
        subjects: &[],
        options: Options::default(),
    };
    let events = InRun { observer: cx.observer, run: &cx.bead.to_string().into(), beads };
    let setup = Criterion {
        timeout_ms: config.setup_timeout_ms,
        ..Criterion::new("setup", config.setup.clone())
    };
    let shell = Shell::new(&cx.gate.repo, &state.worktree, cx.folder.path(""), events);
    let step = StepId { number: 0, label: format!("{} setup", cx.bead) };
    let outcome = shell.execute(&setup, &step, &job.variables(&cx.bead))?;
    if outcome.exit_code != Some(0) {
        cx.warn(&format!("setup failed in its worktree; see {}", outcome.log.display()));
    }
    Ok(())
}

/// After a kill in `setup`, keeps what that left from being committed as a person's edits.
pub fn recover(cx: &LoopContext<'_>, state: &State) -> Result<()> {
    if state.preparation == Preparation::InSetup { note_made_files(cx, state, &[]) } else { Ok(()) }
}

fn note_made_files(cx: &LoopContext<'_>, state: &State, before: &[String]) -> Result<()> {
    let mut made = Worktree::at(&state.worktree).edited_files()?;
    let before: HashSet<&String> = before.iter().collect();
    made.retain(|path| !before.contains(path));
    if made.is_empty() {
        return Ok(());
    }
    cx.warn(&format!(
        "setup wrote files that git does not ignore, which are committed only if the agent changes them: {}",
        text::some_of(&made)
    ));
    let mut all = cx.folder.made_by_setup()?;
    let digest = |path: String| (path.clone(), commit::digest_of(&state.worktree, &path));
    all.files.extend(made.into_iter().map(digest));
    cx.folder.save_made_by_setup(&all)
}
