//! A pull request that is over: merged by any method, or closed.

use std::time::Duration;

use anyhow::bail;

use super::publish::{Desk, copy_in};
use super::record::PullRequest;
use crate::backlog::tell;
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::bead::records;
use crate::gate::land::{cleanup, undo};
use crate::gate::policy;
use crate::git::{Branch, Repo};
use crate::loops::state::ending::{Delivery, Ending};
use crate::loops::state::folder::Folder;
use crate::model::{BeadId, Oid};
use crate::store::{Guarded, Landing};
use crate::text;

/// Records the landing of each bead that the merge took, cleans those up, and returns them. `base` is the
/// target's tip on the forge, and `merge` the commit that the merge moved it to.
pub fn merged(desk: &mut Desk<'_>, number: u64, base: &Oid, merge: &Oid) -> Result<Vec<BeadId>> {
    let Desk { gate, observer, .. } = *desk;
    let repo = &gate.repo;
    if !repo.has_commit(merge) || !repo.is_ancestor(merge, base)? {
        bail!(
            Code::ForgeFailed
                .because(format!(
                    "{} is merged, but {} lacks its commit",
                    desk.record.link(),
                    desk.record.route.label()
                ))
                .hint("run `git ralph run` again in a moment")
        );
    }
    // The branch may have gained commits since, but this ref has stood still.
    let reference = format!("refs/pull/{number}/head");
    if let Some(taken) =
        repo.fetch_ref(&desk.record.route.base.remote, &reference, "refs/ralph/merged")?
    {
        let before = desk.record.names();
        desk.forget_dropped(&taken)?;
        // Those that came too late get a new pull request. What a person has dropped waits for a person.
        for bead in before.iter().filter(|bead| desk.record.entry(bead).is_none()) {
            if let Some(landing) = gate.store.bead(bead)?.landing
                && repo.is_ancestor(&taken, &landing.commit)?
            {
                take_up_again(gate, bead)?;
            }
        }
    }
    let record = &desk.record;
    let config = policy::config_at(repo, Some(base), &record.route.label())?;
    let mut landed = Vec::new();
    for entry in &record.beads {
        let bead = &entry.bead;
        let Some(mut landing) = gate.store.bead(bead)?.landing else { continue };
        if landing.target == record.branch {
            let [before, after] = brought_by(repo, &landing, merge)?;
            landing = Landing {
                target: record.route.target.clone(),
                base: before,
                commit: after,
                ..landing
            };
            records::record_landing(gate, bead, &landing, merge, &[])?;
            if config.close_on_landing {
                tell::landing(repo, bead, &landing.target, merge, observer);
            }
        }
        end_loop(
            gate,
            bead,
            Delivery::Landed { commit: landing.commit.clone(), spec_changed: Vec::new() },
        )?;
        if let Some(branch) = crate::gate::bead::branch::find(repo, bead)? {
            cleanup::run(gate, &Branch { tip: landing.tip, ..branch }, &config, observer);
        }
        landed.push(bead.clone());
    }
    observer.note(&format!("{} is merged: {}", record.link(), text::some_of(&landed)));
    forget(gate, record)?;
    Ok(landed)
}

/// The target before and after a bead's commit: that very one, its copy after a rebase, or else the merge.
fn brought_by(repo: &Repo, landing: &Landing, merge: &Oid) -> Result<[Oid; 2]> {
    let commit = &copy_in(repo, merge, &landing.commit)?.unwrap_or_else(|| merge.clone());
    let parent = repo.commit(commit)?.parents.into_iter().next();
    Ok([parent.unwrap_or_else(|| commit.clone()), commit.clone()])
}

pub fn closed(desk: &Desk<'_>) -> Result<()> {
    let Desk { gate, observer, record, .. } = desk;
    for undone in undo::unlanded(gate, &record.route.label(), &record.names(), *observer)?.beads {
        let fate = if undone.replanned { "is planned again" } else { "is undone" };
        let kept = undone.kept.map(|name| format!("; {name} keeps its work")).unwrap_or_default();
        observer.note(&format!("{} is closed, so {} {fate}{kept}", record.link(), undone.bead));
    }
    forget(gate, record)
}

/// Its beads stay as they are, for a person to land or to undo.
pub fn gone(desk: &Desk<'_>) -> Result<()> {
    let Desk { gate, observer, record, .. } = desk;
    let beads = text::some_of(&record.names());
    observer.warn(&format!(
        "{} was deleted, or merged into another branch; these have not landed: {beads}",
        record.link()
    ));
    forget(gate, record)
}

/// The remote's branch stays. The one here is only a copy of it, unless the user has used it.
pub fn forget(gate: &Gate, record: &PullRequest) -> Result<()> {
    let repo = &gate.repo;
    if let Some(branch) = repo.local_branch(&record.branch)?
        && Some(&branch.tip) == record.head.as_ref()
        && repo.worktree_of(&branch.name)?.is_none()
    {
        repo.delete_branch(&branch, &gate.store.lock(Guarded::Worktrees)?.file)?;
    }
    record.forget(&gate.store)
}

/// Makes the next run judge a proposed bead anew, and deliver it again.
pub fn take_up_again(gate: &Gate, bead: &BeadId) -> Result<()> {
    end_loop(gate, bead, Delivery::OnBranch)
}

/// Only for a loop that has nothing left to do but wait for its pull request.
fn end_loop(gate: &Gate, bead: &BeadId, new: Delivery) -> Result<()> {
    let folder = Folder::of(gate, bead);
    if let Some(_lock) = folder.try_lock(Duration::from_millis(100))?
        && let Some(mut state) = folder.state()?
        && let Some(Ending::Complete { delivery: delivery @ Delivery::Proposed { .. }, .. }) =
            &mut state.ending
    {
        *delivery = new;
        folder.save(&state)?;
    }
    Ok(())
}
