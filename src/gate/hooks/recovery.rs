//! After a late refusal: put the user's files back, or say how, without losing their edits.

use super::transaction::Copied;
use crate::error::Result;
use crate::gate::Gate;
use crate::git::{Oid, Worktree, calling_git};
use crate::store::write_atomically;
use crate::text::quote;

pub const MERGE_IN_PROGRESS: &str =
    "the merge is still in progress; back out of it with `git merge --abort`";

/// With more paths than this, the command reads them from a file.
const INLINE_PATHS: usize = 10;

/// The refused update.
pub struct Underway<'a> {
    pub branch: &'a str,
    pub new: &'a Oid,
    pub copied: &'a Copied,
    /// The further parents, if it is a merge commit on the checked-out branch.
    pub merged: &'a [Oid],
}

pub fn after_refusal(gate: &Gate, underway: &Underway<'_>) -> Option<String> {
    recover(gate, underway).unwrap_or_else(|_| {
        Some(format!(
            "if git had changed your files already, `git read-tree -m -u {} HEAD` puts them back",
            underway.new.short()
        ))
    })
}

fn recover(gate: &Gate, underway: &Underway<'_>) -> Result<Option<String>> {
    let repo = &gate.repo;
    let Some((work_dir, head)) = repo.work_dir.as_ref().zip(repo.resolve("HEAD")?) else {
        return Ok(None);
    };
    if head == *underway.new && repo.current_branch()?.is_none() {
        let rebasing =
            ["rebase-merge", "rebase-apply"].iter().any(|state| repo.git_dir.join(state).exists());
        return Ok(Some(match rebasing {
            true => {
                "the rebase is still in progress; back out of it with `git rebase --abort`".into()
            }
            false => {
                format!("HEAD is detached; go back with `git switch {}`", quote(underway.branch))
            }
        }));
    }
    if repo.git_dir.join("rebase-apply/applying").exists() {
        return Ok(Some("the patch is still staged; back out of it with `git am --abort`".into()));
    }
    let is_merging = repo.git_dir.join("MERGE_HEAD").exists() && !underway.merged.is_empty();
    let (what, theirs) = match underway.copied {
        _ if is_merging => {
            ("merge", repo.graph(underway.merged, std::slice::from_ref(&head))?.commits().to_vec())
        }
        Copied::Picked(commit) => ("cherry-pick", vec![commit.clone()]),
        Copied::Squashed(commits) => ("squash", commits.clone()),
        Copied::Nothing => {
            // These change no file, so whatever matches the refused commit is the user's own doing.
            let caller = calling_git();
            let only_moves_refs = caller.first().is_some_and(|command| {
                ["branch", "update-ref", "fetch"].contains(&command.as_str())
            }) || caller.iter().any(|word| word == "--soft");
            let restored =
                !only_moves_refs && Worktree::at(work_dir).undo_checkout(underway.new, &head)?;
            return Ok(if repo.resolve("MERGE_AUTOSTASH")?.is_some() {
                Some("git had stashed your local edits; get them back with `git stash apply MERGE_AUTOSTASH`".into())
            } else {
                restored.then(|| "the files that git had changed are put back".into())
            });
        }
    };
    // What is staged may hold the user's own work, such as a resolved conflict, so it stays.
    let theirs = repo.touched(&theirs)?;
    let (brought, own): (Vec<String>, Vec<String>) =
        repo.changed(&head, underway.new)?.into_iter().partition(|path| theirs.contains(path));
    let command = if (own.is_empty() || brought.is_empty()) && what != "squash" {
        format!("git {what} --abort")
    } else {
        // `--abort` and `reset --merge` would also drop the other changes that are staged.
        let quit = if what == "squash" { String::new() } else { format!(" && git {what} --quit") };
        // A file with edits beyond the refused commit is only unstaged.
        let unsaved = Worktree::at(work_dir).differs_from(underway.new)?;
        let (edited, safe): (Vec<String>, Vec<String>) =
            brought.into_iter().partition(|path| unsaved.contains(path));
        let mut steps = Vec::new();
        for (paths, place) in [(safe, "--staged --worktree"), (edited, "--staged")]
            .into_iter()
            .filter(|(paths, _)| !paths.is_empty())
        {
            steps.push(format!(
                "git restore --source=HEAD {place} {}",
                pathspecs(gate, &paths, steps.len())?
            ));
        }
        steps.join(" && ") + &quit
    };
    Ok(Some(format!(
        "the {what} is still staged, and saved as commit {}; back out of it with `{command}`",
        underway.new.short()
    )))
}

fn pathspecs(gate: &Gate, paths: &[String], step: usize) -> Result<String> {
    let specs: Vec<String> = paths.iter().map(|path| format!(":(top,literal){path}")).collect();
    if specs.len() <= INLINE_PATHS && !paths.iter().any(|path| path.contains(['`', '\n'])) {
        return Ok(specs
            .iter()
            .fold("--".to_owned(), |line, spec| format!("{line} {}", quote(spec))));
    }
    let file = gate.repo.git_dir.join(format!("ralph-refused-paths-{step}"));
    write_atomically(&file, specs.join("\0").as_bytes(), 0o666)?;
    Ok(format!("--pathspec-file-nul --pathspec-from-file {}", quote(&file.to_string_lossy())))
}
