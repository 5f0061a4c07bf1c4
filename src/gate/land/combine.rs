//! Building the commit that would land, by each strategy, without touching any checkout.

use anyhow::bail;

use crate::error::{Code, Result};
use crate::gate::arrival::candidate::Candidate;
use crate::git::{Authorship, Merged, Repo};
use crate::markdown;
use crate::model::{BranchName, Oid, PULL_PREFIX};
use crate::text::{self, quote};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Strategy {
    /// Fast-forward where possible, else a merge commit.
    #[default]
    Merge,
    NoFastForward,
    FastForwardOnly,
    Squash,
    Rebase,
}

impl Strategy {
    /// What `merge.ff` asks for.
    pub fn configured(repo: &Repo) -> Self {
        match (repo.config.get("merge.ff"), repo.config.flag("merge.ff")) {
            (Some("only"), _) => Self::FastForwardOnly,
            (_, Some(false)) => Self::NoFastForward,
            _ => Self::Merge,
        }
    }
}

pub struct Step<'a> {
    pub candidate: &'a Candidate,
    /// Commits of the candidate whose changes are in already, though the commits are not.
    pub absorbed: &'a [Oid],
    pub target: &'a BranchName,
    /// It is known that neither side holds the other, so git need not walk back to their fork.
    pub are_diverged: bool,
}

/// `onto` with the candidate added; `onto` itself if the candidate brings nothing.
pub fn apply(
    repo: &Repo,
    onto: &Oid,
    step: &Step<'_>,
    strategy: Strategy,
    by: Authorship<'_>,
) -> Result<Oid> {
    let Step { candidate, target, .. } = step;
    let tip = &candidate.branch.tip;
    let fork = if step.are_diverged { None } else { repo.merge_base(onto, tip)? };
    if fork.as_ref() == Some(tip) {
        return Ok(onto.clone());
    }
    let ahead = fork.as_ref() == Some(onto);
    match strategy {
        Strategy::Merge | Strategy::FastForwardOnly if ahead => Ok(tip.clone()),
        Strategy::FastForwardOnly => bail!(
            Code::Usage
                .because(format!("{target} cannot be fast-forwarded to {}", &candidate.bead))
                .hint(format!(
                    "land it with `git ralph merge --rebase {}`",
                    quote(&candidate.bead)
                ))
        ),
        Strategy::Merge | Strategy::NoFastForward => {
            let usual = format!("Merge branch '{}' into {target}", candidate.branch.label());
            let mut message = format!("{}\n", agents_subject(candidate).unwrap_or(&usual));
            if let Some(title) = title(candidate) {
                message += &format!("\n{title}\n");
            }
            repo.commit_tree(
                &merged_tree(repo, onto, step)?,
                &[onto.clone(), tip.clone()],
                &for_forge(message, step),
                by,
            )
        }
        Strategy::Squash => squash(repo, onto, step, ahead, by),
        Strategy::Rebase => rebase(repo, onto, step, ahead),
    }
}

fn title(candidate: &Candidate) -> Option<&str> {
    candidate.subjects.last()?.spec.title.as_deref()
}

fn agents_subject(candidate: &Candidate) -> Option<&str> {
    candidate.wording.as_ref()?.subject.as_deref()
}

fn merged_tree(repo: &Repo, onto: &Oid, step: &Step<'_>) -> Result<Oid> {
    match repo.merge_over(onto, step.absorbed, &step.candidate.branch.tip)? {
        Merged::Clean(tree) => Ok(tree),
        Merged::Conflict(paths) => bail!(step.candidate.conflict(step.target, &paths)),
    }
}

/// The candidate's commits that are not in yet, oldest first, and whether any is a merge.
fn missing(repo: &Repo, onto: &Oid, step: &Step<'_>) -> Result<(Vec<Oid>, bool)> {
    let graph = repo.graph(
        [&step.candidate.branch.tip],
        &[std::slice::from_ref(onto), step.absorbed].concat(),
    )?;
    let plain: Vec<Oid> = graph
        .commits()
        .iter()
        .rev()
        .filter(|commit| graph.parents(commit).len() < 2)
        .cloned()
        .collect();
    let has_merges = plain.len() < graph.commits().len();
    Ok((plain, has_merges))
}

fn squash(
    repo: &Repo,
    onto: &Oid,
    step: &Step<'_>,
    ahead: bool,
    by: Authorship<'_>,
) -> Result<Oid> {
    let candidate = step.candidate;
    // A bead that has merged its pull request has settled all that differs from its earlier work there.
    let tree = match ahead && step.target.starts_with(PULL_PREFIX) {
        true => repo.tree_of(&candidate.branch.tip)?,
        false => merged_tree(repo, onto, step)?,
    };
    // Without that parent, a pull request would show what its base has gained as its own changes.
    let parents: Vec<Oid> = [onto].into_iter().chain(&candidate.caught_up_with).cloned().collect();
    if tree == repo.tree_of(onto)? && parents.len() == 1 {
        return Ok(onto.clone());
    }
    let bead = &candidate.bead;
    let usual = format!("Land {bead}");
    let subject = agents_subject(candidate).or(title(candidate)).unwrap_or(&usual);
    let mut message = format!("{subject}\n\n");
    if let Some(wording) = &candidate.wording {
        message += &text::paragraph(&wording.summary);
    } else {
        for commit in missing(repo, onto, step)?.0 {
            let own = repo.commit(&commit)?.message;
            message += &format!("* {}\n", own.lines().next().unwrap_or_default());
        }
    }
    repo.commit_tree(&tree, &parents, &format!("{}\nBead: {bead}\n", for_forge(message, step)), by)
}

/// A forge acts on a commit's message. An issue's title must close no other issue than its own.
fn for_forge(message: String, step: &Step<'_>) -> String {
    let closes = step.candidate.subjects.last().and_then(|subject| subject.spec.closes);
    match closes {
        Some(number) => format!("{}\n\nCloses #{number}\n", markdown::inert(message.trim_end())),
        None if step.target.starts_with(PULL_PREFIX) => markdown::inert(&message),
        None => message,
    }
}

fn rebase(repo: &Repo, onto: &Oid, step: &Step<'_>, ahead: bool) -> Result<Oid> {
    let (commits, has_merges) = missing(repo, onto, step)?;
    if ahead && !has_merges {
        return Ok(step.candidate.branch.tip.clone());
    }
    let mut head = onto.clone();
    for commit in &commits {
        let tree = match repo.pick(commit, &head)? {
            Merged::Clean(tree) => tree,
            Merged::Conflict(paths) => {
                bail!(step.candidate.conflict(step.target, &paths).hint(format!(
                    "in the bead's worktree, run `git rebase {}` and resolve the conflict",
                    quote(step.target)
                )))
            }
        };
        if tree != repo.tree_of(&head)? {
            head = repo.commit_tree(
                &tree,
                &[head],
                &repo.commit(commit)?.message,
                Authorship::CopyOf(commit),
            )?;
        }
    }
    if has_merges && repo.tree_of(&head)? != merged_tree(repo, onto, step)? {
        bail!(
            Code::Conflict
                .because(format!(
                    "a rebase would drop changes that {} made in a merge commit",
                    &step.candidate.bead
                ))
                .hint(format!(
                    "land it with `git ralph merge --squash {}`",
                    quote(&step.candidate.bead)
                ))
        );
    }
    Ok(head)
}
