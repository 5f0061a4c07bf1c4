//! Running `setup` in a bead's worktree.

use std::collections::HashSet;
use std::path::Path;

use super::conflicts;
use super::context::LoopContext;
use crate::error::Result;
use crate::gate::engine::{Job, Options};
use crate::git::Worktree;
use crate::model::{Oid, StepId};
use crate::spec::{Config, Criterion};
use crate::text;

/// A failure is only a warning: the task may be to fix it, and the gate runs `setup` too.
pub fn run_setup(cx: &LoopContext<'_>, dir: &Path, config: &Config, base: &Oid) -> Result<()> {
    let commit = &cx.tip()?;
    let job = Job {
        commit,
        base: Some(base),
        branch: &cx.settings.target,
        config,
        subjects: &[],
        options: Options::default(),
    };
    let setup = Criterion {
        timeout_ms: config.setup_timeout_ms,
        ..Criterion::new("setup", config.setup.clone())
    };
    let step = StepId { number: 0, label: format!("{} setup", cx.bead) };
    let outcome =
        cx.with_shell(dir, |shell| shell.execute(&setup, &step, &job.variables(&cx.bead)))?;
    if outcome.exit_code != Some(0) {
        cx.warn(&format!("setup failed in its worktree; see {}", outcome.log.display()));
    }
    Ok(())
}

/// Notes the edits other than those from `before` as the work of `setup`.
pub fn note_made_files(cx: &LoopContext<'_>, before: &[String]) -> Result<()> {
    let mut made = Worktree::at(&cx.settings.worktree).edited_files()?;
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
    let digest = |path: String| (path.clone(), conflicts::digest_of(&cx.settings.worktree, &path));
    all.files.extend(made.into_iter().map(digest));
    cx.folder.save(&all)
}
