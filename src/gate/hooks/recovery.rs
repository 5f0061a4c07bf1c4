//! After a late refusal: put the user's files back, or say how, without losing their edits.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use crate::error::{Context, Result};
use crate::git::{Caller, Copied, Moved, Operation, Repo, Rewritten, Worktree, autostash};
use crate::model::Oid;
use crate::store::write_atomically;
use crate::text::quote;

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

pub fn after_refusal(repo: &Repo, underway: &Underway<'_>) -> Option<String> {
    recover(repo, underway).unwrap_or_else(|_| Some(by_hand(underway.new)))
}

/// For a refusal by `pre-merge-commit`. `staged` is the merge of `heads` that was judged.
pub fn after_refused_merge(repo: &Repo, staged: &Oid, heads: &[Oid]) -> String {
    let command = || -> Result<String> {
        let head = repo.resolve("HEAD")?.context("HEAD has no commit")?;
        if Worktree::at(work_dir(repo)?).staged_unlike(staged)?.is_empty() {
            return Ok("git merge --abort".into());
        }
        back_out(
            repo,
            "merge",
            repo.graph(heads, std::slice::from_ref(&head))?.commits(),
            [&head, staged],
        )
    };
    match command() {
        Ok(command) => format!("the merge is still in progress; back out of it with `{command}`"),
        Err(_) => "the merge is still in progress".into(),
    }
}

fn work_dir(repo: &Repo) -> Result<&Path> {
    repo.work_dir.as_deref().context("there is no checkout")
}

fn by_hand(new: &Oid) -> String {
    format!(
        "your files are left as they are; if git changed them, `git read-tree -m -u {} HEAD` puts them back",
        new.short()
    )
}

/// What a git command has done by the time it moves the branch.
#[derive(Debug, PartialEq)]
enum Effect {
    Nothing,
    Rewrote(Rewritten),
    Unknown,
}

fn effect_of(words: &[String]) -> Effect {
    let Some((command, arguments)) = words.split_first() else { return Effect::Unknown };
    // git accepts any unambiguous prefix of an option.
    let mode = |word: &String| {
        let modes = ["--soft", "--mixed", "--hard", "--keep", "--merge"];
        modes.into_iter().find(|mode| word.len() > 2 && mode.starts_with(word.as_str()))
    };
    match (command.as_str(), arguments.iter().rev().find_map(mode)) {
        ("branch" | "update-ref" | "symbolic-ref" | "fetch" | "receive-pack" | "commit", _)
        | ("reset", Some("--soft")) => Effect::Nothing,
        ("reset", None | Some("--mixed")) => Effect::Rewrote(Rewritten::Index),
        ("reset" | "checkout" | "switch" | "merge" | "pull" | "cherry-pick", _) => {
            Effect::Rewrote(Rewritten::IndexAndFiles)
        }
        _ => Effect::Unknown,
    }
}

/// Undoes what git wrote for the refused commit, if we know that git wrote it and not the user.
fn undo(repo: &Repo, worktree: &Worktree, new: &Oid, head: &Oid) -> Result<Option<String>> {
    let effect = effect_of(&Caller::find().words);
    let staged = if effect == Effect::Nothing { None } else { worktree.staged_as(new, head)? };
    let Some(paths) = staged else { return Ok(None) };
    let Effect::Rewrote(what) = effect else { return Ok(Some(by_hand(new))) };
    if what == Rewritten::IndexAndFiles {
        // A reset away from that commit may have left its files here.
        let was_reset = repo.reflog("HEAD")?.windows(2).any(|pair| {
            pair[0].new == *new && pair[1].new != *new && pair[1].reason == Moved::Reset
        });
        // git creates the new index before it writes any file.
        let started = repo.git_dir.join("index").metadata()?.created().unwrap_or(UNIX_EPOCH);
        let is_older = |meta: std::fs::Metadata| {
            let seconds = meta.ctime().try_into().unwrap_or(0);
            UNIX_EPOCH + Duration::new(seconds, meta.ctime_nsec().try_into().unwrap_or(0)) < started
        };
        let mut files =
            paths.iter().filter_map(|path| worktree.path.join(path).symlink_metadata().ok());
        if was_reset || files.any(|meta| !meta.is_dir() && is_older(meta)) {
            return Ok(Some(by_hand(new)));
        }
    }
    worktree.switch_back(new, head, what)?;
    Ok(Some(match what {
        Rewritten::Index => "the index is put back, and your files were not touched".into(),
        Rewritten::IndexAndFiles => "the files that git had changed are put back".into(),
    }))
}

fn recover(repo: &Repo, underway: &Underway<'_>) -> Result<Option<String>> {
    let Some((work_dir, head)) = repo.work_dir.as_ref().zip(repo.resolve("HEAD")?) else {
        return Ok(None);
    };
    let operation = Operation::in_progress(repo);
    if head == *underway.new && repo.current_branch()?.is_none() {
        return Ok(Some(match operation == Some(Operation::Rebase) {
            true => {
                // `--abort` discards every edit.
                let command = match Worktree::at(work_dir).differs_from(&head)?.is_empty() {
                    true => "git rebase --abort",
                    false => "git stash && git rebase --abort && git stash pop",
                };
                format!("the rebase is still in progress; back out of it with `{command}`")
            }
            false => {
                format!("HEAD is detached; go back with `git switch {}`", quote(underway.branch))
            }
        }));
    }
    if operation == Some(Operation::Am) {
        let command =
            back_out(repo, "am", std::slice::from_ref(underway.new), [&head, underway.new])?;
        return Ok(Some(format!("the patch is still staged; back out of it with `{command}`")));
    }
    let is_merging = operation == Some(Operation::Merge) && !underway.merged.is_empty();
    let (what, theirs) = match underway.copied {
        _ if is_merging => {
            ("merge", repo.graph(underway.merged, std::slice::from_ref(&head))?.commits().to_vec())
        }
        Copied::Picked(commit) => ("cherry-pick", vec![commit.clone()]),
        Copied::Squashed(commits) => ("squash", commits.clone()),
        Copied::Nothing => {
            let undone = undo(repo, &Worktree::at(work_dir), underway.new, &head)?;
            let stashed = autostash(repo)?.map(|name| {
                format!(
                    "git had stashed your local edits; get them back with `git stash apply {name}`"
                )
            });
            return Ok(stashed.or(undone));
        }
    };
    // What is staged may hold the user's own work, such as a resolved conflict, so it stays.
    let command = back_out(repo, what, &theirs, [&head, underway.new])?;
    Ok(Some(format!(
        "the {what} is still staged, and saved as commit {}; back out of it with `{command}`",
        underway.new.short()
    )))
}

/// The command that unstages what the commits `theirs` brought into the refused commit `new`, ends
/// the operation `what`, and keeps all else.
fn back_out(repo: &Repo, what: &str, theirs: &[Oid], [head, new]: [&Oid; 2]) -> Result<String> {
    let worktree = Worktree::at(work_dir(repo)?);
    let theirs = repo.touched(theirs)?;
    let (brought, own): (Vec<String>, Vec<String>) =
        repo.changed(head, new)?.into_iter().partition(|path| theirs.contains(path));
    // `--abort` drops all that is staged, even what the user staged while we were verifying.
    if (own.is_empty() || brought.is_empty())
        && what != "squash"
        && worktree.staged_unlike(new)?.is_empty()
    {
        return Ok(format!("git {what} --abort"));
    }
    // A file with edits beyond the refused commit is only unstaged.
    let unsaved = worktree.differs_from(new)?;
    let (edited, safe): (Vec<String>, Vec<String>) =
        brought.into_iter().partition(|path| unsaved.contains(path));
    let mut steps = Vec::new();
    for (paths, place) in [(safe, "--staged --worktree"), (edited, "--staged")] {
        if !paths.is_empty() {
            let paths = pathspecs(repo, &paths, steps.len())?;
            steps.push(format!("git restore --source=HEAD {place} {paths}"));
        }
    }
    steps.extend((what != "squash").then(|| format!("git {what} --quit")));
    Ok(steps.join(" && "))
}

fn pathspecs(repo: &Repo, paths: &[String], step: usize) -> Result<String> {
    let specs: Vec<String> = paths.iter().map(|path| format!(":(top,literal){path}")).collect();
    if specs.len() <= INLINE_PATHS && !paths.iter().any(|path| path.contains(['`', '\n'])) {
        return Ok(specs
            .iter()
            .fold("--".to_owned(), |line, spec| format!("{line} {}", quote(spec))));
    }
    let file = repo.git_dir.join(format!("ralph-refused-paths-{step}"));
    write_atomically(&file, specs.join("\0").as_bytes(), 0o666)?;
    Ok(format!("--pathspec-file-nul --pathspec-from-file {}", quote(&file.to_string_lossy())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_command_is_taken_to_have_written_files() {
        let of = |line: &str| effect_of(&line.split(' ').map(String::from).collect::<Vec<_>>());
        assert_eq!(of("reset -q HEAD@{1} --"), Effect::Rewrote(Rewritten::Index));
        assert_eq!(of("reset --har x"), Effect::Rewrote(Rewritten::IndexAndFiles));
        assert_eq!(of("reset --hard --so x"), Effect::Nothing);
        assert_eq!(of("commit --amend"), Effect::Nothing);
        assert_eq!(of("filter-branch"), Effect::Unknown);
    }
}
