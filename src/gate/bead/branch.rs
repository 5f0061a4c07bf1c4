//! From the name of a bead to its branch and worktree.

use std::path::PathBuf;

use anyhow::bail;

use super::left_out;
use crate::context::Gate;
use crate::error::{Code, Result, contain};
use crate::gate::policy::{self, Policy};
use crate::gate::worktree::location;
use crate::git::{Branch, Repo};
use crate::model::{BRANCH_PREFIX, BeadId, Observer, id_of};
use crate::store::{Guarded, Store};
use crate::text::{self, quote};

const MAX_ID_BYTES: usize = 200;

/// The id in what the user typed. A valid one is safe in a ref, a path and a git argument.
pub fn parse_id(typed: &str) -> Result<BeadId> {
    let id = id_of(typed.strip_prefix("refs/heads/").unwrap_or(typed));
    let refuse = |why: &str| {
        Code::Usage
            .because(format!("`{}` cannot be a bead: {why}", text::cut(&text::one_line(typed), 80)))
    };
    if id.len() > MAX_ID_BYTES {
        bail!(refuse("it is longer than the limit of 200 bytes").hint("choose a shorter name"));
    }
    if !Repo::is_branch_name(&id) || id.chars().any(|c| c.is_control() || c.is_whitespace()) {
        bail!(
            refuse("git would not take it as a branch name")
                .hint("use letters, digits, `-` and `.`, as in `beads-123`")
        );
    }
    if id.to_lowercase().strip_prefix("gate-").is_some_and(|n| n.parse::<u64>().is_ok()) {
        bail!(
            refuse("the names gate-N belong to the gate's worktrees").hint("choose another name")
        );
    }
    Ok(id)
}

/// The branch `ralph/ID` or `ID`: a local one, else a remote-tracking one.
pub fn find(repo: &Repo, id: &BeadId) -> Result<Option<Branch>> {
    let mut found = Vec::new();
    for remote in std::iter::once(None).chain(repo.remotes().into_iter().map(Some)) {
        for name in [&format!("{BRANCH_PREFIX}{id}"), &**id] {
            found.extend(repo.branch(name, remote)?);
        }
        if remote.is_none() && !found.is_empty() {
            break;
        }
    }
    if found.iter().any(|branch| branch.tip != found[0].tip) {
        let labels: Vec<String> = found.iter().map(Branch::label).collect();
        bail!(
            Code::BeadAmbiguous
                .because(format!("the branches {} differ, and each could be {id}", labels.join(" and ")))
                .hint("keep one local branch of that name: rename the other with `git branch -m`, or create one with `git switch`")
        );
    }
    Ok(found.into_iter().next())
}

pub fn require(repo: &Repo, policy: &Policy, id: &BeadId) -> Result<Branch> {
    match find(repo, id)? {
        Some(branch) if policy.protects(&branch.name) => bail!(
            Code::Usage
                .because(format!("{id} is a protected branch, not a bead"))
                .hint("name a bead; `git ralph status` lists them")
        ),
        Some(branch) => Ok(branch),
        None => {
            let branches = repo.branches()?;
            let meant = did_you_mean(id, branches.iter().map(|branch| id_of(&branch.name)));
            bail!(
                Code::BeadNotFound
                    .because(format!("there is no branch {BRANCH_PREFIX}{id} or {id}"))
                    .hint(format!("{meant}list the beads with `git ralph status`, or create this one with `git ralph start {}`", quote(id)))
            )
        }
    }
}

/// The start of a hint, naming those of `known` that differ from `typed` only in case or by a prefix
/// such as an import adds. Empty if there is none.
pub fn did_you_mean(typed: &BeadId, known: impl Iterator<Item = BeadId>) -> String {
    let is_near = |id: &BeadId| {
        let id = id.to_lowercase();
        let prefix = id.strip_suffix(&typed.to_lowercase());
        prefix.is_some_and(|prefix| !prefix.ends_with(char::is_alphanumeric))
    };
    let mut near: Vec<BeadId> = known.filter(|id| id != typed && is_near(id)).collect();
    near.sort();
    near.dedup();
    match near.as_slice() {
        [] => String::new(),
        [only] => format!("did you mean {only}? If not, "),
        several => format!("did you mean one of {}? If not, ", text::some_of(several)),
    }
}

/// The bead whose branch is checked out here.
pub fn current_bead(repo: &Repo, policy: &Policy) -> Result<BeadId> {
    match repo.current_branch()? {
        Some(name) if !policy.protects(&name) => Ok(id_of(&name)),
        _ => bail!(
            Code::Usage
                .because("no bead is checked out here")
                .hint("name one; `git ralph status` lists them")
        ),
    }
}

pub fn worktree_name(id: &BeadId) -> String {
    format!("ralph-{}", id.replace('/', "--"))
}

/// The path of the worktree that `start` makes, as we print it. It may be a link.
pub fn worktree_path(repo: &Repo, id: &BeadId) -> PathBuf {
    location::worktree_root(repo).join(worktree_name(id))
}

/// The command that gives a bead up, by removing its worktree and its local branch.
pub fn command_to_give_up(repo: &Repo, id: &BeadId) -> Option<String> {
    let branch = find(repo, id).ok()?.filter(|branch| branch.remote.is_none())?;
    let policy = policy::load(repo).ok().filter(|policy| !policy.protects(&branch.name))?;
    let delete = format!("git branch -D {}", quote(&branch.name));
    let Some(worktree) = repo.worktree_of(&branch.name).ok()? else { return Some(delete) };
    let path = location::shown(repo, &worktree.path);
    let path = path.to_string_lossy();
    let path = quote(&path);
    let target = quote(&policy.target);
    Some(match worktree.is_main {
        true => format!("git -C {path} switch {target} && {delete}"),
        false => format!("git worktree remove {path} && {delete}"),
    })
}

pub fn has_live_loop(store: &Store, id: &BeadId) -> bool {
    store.is_locked(Guarded::Loop(id))
}

/// The uncommitted paths in the worktree that has the branch checked out.
pub fn edits_on(gate: &Gate, branch: &Branch) -> Result<Vec<String>> {
    let worktree = gate.repo.worktree_of(&branch.name)?.filter(|_| branch.remote.is_none());
    let Some(worktree) = worktree else { return Ok(Vec::new()) };
    let edits = left_out::other_edits(&gate.store, &id_of(&branch.name), &worktree);
    Ok(contain(edits)?.unwrap_or_default())
}

pub fn warn_of_edits(gate: &Gate, branch: &Branch, observer: &dyn Observer) -> Result<()> {
    let edits = edits_on(gate, branch)?;
    if !edits.is_empty() {
        observer.warn(&format!(
            "the worktree of {} has uncommitted changes, which do not count: {}",
            id_of(&branch.name),
            text::some_of(&edits)
        ));
    }
    Ok(())
}
