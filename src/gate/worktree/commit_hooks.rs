//! The user's own commit hooks, on a commit that we are about to make.
//!
//! They are the main checkout's, by absolute path, so a bead cannot switch them off. We run them one
//! by one rather than through `git commit`, which would also run hooks that notify or push.

use std::fs;
use std::time::Duration;

use anyhow::bail;

use super::shell::Shell;
use crate::error::{Code, Result, contain};
use crate::git::{Repo, Worktree};
use crate::model::StepId;
use crate::run;
use crate::spec::{Criterion, millis};
use crate::text::{self, quote, span};

pub const PRE_COMMIT: &str = "pre-commit";
pub const PRE_MERGE_COMMIT: &str = "pre-merge-commit";
const PREPARE_COMMIT_MSG: &str = "prepare-commit-msg";
pub const COMMIT_MSG: &str = "commit-msg";

/// The last line of a hook that `install` wrote. Other tools may have added theirs below it.
pub const END_OF_SHIM: &str = "# End of the git-ralph shim.\n";
/// Beside the hooks' folder: the hooks that were there before ours.
pub const KEPT_HOOKS: &str = "ralph-kept-hooks";

/// For a merge that a person runs.
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);

/// Whether git would run anything of the user's for this hook.
pub fn exists(repo: &Repo, hook: &str) -> Result<bool> {
    if !repo.config.subsections("hook", "event").is_empty()
        && !Worktree::at(&repo.root()).hooks_for(hook).is_empty()
    {
        return Ok(true);
    }
    let dir = repo.main_hooks_dir()?;
    let Ok(script) = fs::read(dir.join(hook)) else { return Ok(dir.join(hook).exists()) };
    let is_only_ours = script.ends_with(END_OF_SHIM.as_bytes())
        && !dir.with_file_name(KEPT_HOOKS).join(hook).exists();
    Ok(!is_only_ours)
}

/// Whether the user has a hook that sees a commit's message.
pub fn exists_for_message(repo: &Repo) -> Result<bool> {
    Ok(exists(repo, PREPARE_COMMIT_MSG)? || exists(repo, COMMIT_MSG)?)
}

/// Runs hooks in the shell's folder, whose index holds the commit. A refusal is an error with the
/// code `HookRefused`.
pub struct CommitHooks<'a> {
    pub repo: &'a Repo,
    pub shell: &'a Shell<'a>,
    pub bead: &'a str,
}

impl CommitHooks<'_> {
    /// What the hook reformats is staged, and the hook is then asked once more.
    pub fn check_files(&self, hook: &str) -> Result<()> {
        if !exists(self.repo, hook)? {
            return Ok(());
        }
        let worktree = Worktree::at(&self.shell.dir);
        let unstaged = worktree.changed_since_staged()?;
        let tree = worktree.staged_tree()?;
        let answer = contain(self.run(hook, &[]))?;
        let mut reformatted = worktree.changed_since_staged()?;
        reformatted.retain(|path| !unstaged.contains(path));
        worktree.stage_again(&reformatted)?;
        let is_fixed =
            !reformatted.is_empty() || answer.is_err() && worktree.staged_tree()? != tree;
        match answer {
            Err(failure) if failure.code != Code::HookRefused || !is_fixed => Err(failure.into()),
            _ if is_fixed => self.run(hook, &[]),
            _ => Ok(()),
        }
    }

    /// Returns the message as the hooks leave it.
    pub fn check_message(&self, message: &str) -> Result<String> {
        if !exists_for_message(self.repo)? {
            return Ok(message.to_owned());
        }
        let git_dir = Worktree::at(&self.shell.dir).git_dir()?;
        let file = git_dir.join("COMMIT_EDITMSG");
        fs::write(&file, message)?;
        let path = file.to_string_lossy();
        if exists(self.repo, PREPARE_COMMIT_MSG)? {
            // git tells this hook where the message comes from.
            let source = if git_dir.join("MERGE_HEAD").exists() { "merge" } else { "message" };
            self.run(PREPARE_COMMIT_MSG, &[&path, source])?;
        }
        if exists(self.repo, COMMIT_MSG)? {
            self.run(COMMIT_MSG, &[&path])?;
        }
        Ok(text::decode_lossy(&fs::read(&file)?))
    }

    fn run(&self, hook: &str, arguments: &[&str]) -> Result<()> {
        let setting = format!("core.hooksPath={}", self.repo.main_hooks_dir()?.display());
        let mut command = format!("git -c {} hook run --ignore-missing {hook} --", quote(&setting));
        for argument in arguments {
            command += &format!(" {}", quote(argument));
        }
        let timeout_ms = millis(run::patience().unwrap_or(DEFAULT_TIMEOUT));
        let mut criterion = Criterion { timeout_ms, ..Criterion::new(hook, Some(command)) };
        // A criterion has these hook managers switched off.
        for name in ["HUSKY", "SKIP_INSTALL_SIMPLE_GIT_HOOKS"] {
            criterion.env.insert(name.into(), std::env::var(name).unwrap_or_default());
        }
        criterion.env.insert("GIT_EDITOR".into(), ":".into());
        let step = StepId { number: 1, label: format!("{} {hook}", self.bead) };
        let outcome = self.shell.execute(&criterion, &step, &[])?;
        match outcome.exit_code {
            Some(0) => Ok(()),
            Some(_) => bail!(
                Code::HookRefused
                    .because(format!("the {hook} hook refused the commit"))
                    .detail(outcome.excerpt)
                    .hint("fix what the hook reports in the bead's worktree, and commit that")
            ),
            None => bail!(
                Code::GitFailed
                    .because(format!("the {hook} hook did not end within {}", span(timeout_ms)))
                    .detail(outcome.excerpt)
                    .hint("make it finish without asking anything, or raise a loop's --timeout")
            ),
        }
    }
}
