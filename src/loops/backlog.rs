//! Choosing the beads of `--all`: every one that is planned or open, and that nobody is working on.

use std::time::Duration;

use anyhow::bail;

use super::integrations::LoopConfig;
use super::opening::{Opener, Origin, Verb};
use super::pulls::record::PullRequest;
use super::pulls::route::Route;
use super::state::State;
use super::state::folder::Folder;
use super::{edits, setup, turn};
use crate::context::Gate;
use crate::error::{Code, Result, contain};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::branch;
use crate::gate::landed::standing::{self, Bead, Standing, Witness};
use crate::gate::policy;
use crate::git::{Branch, Worktree};
use crate::model::{BeadId, Oid};
use crate::run;
use crate::store::{Guarded, Lock};

/// The children of a loop that was just killed hold its lock for a moment longer.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Chosen {
    /// The open beads, oldest first, then the planned ones.
    pub origins: Vec<Origin>,
    /// Beads whose loop was cut short before it learnt of their landing, each with its commit.
    pub landed: Vec<(BeadId, Oid)>,
    /// The stopped loops that `git ralph run` leaves as they are.
    pub left: Vec<State>,
}

pub fn lock(gate: &Gate) -> Result<Lock> {
    let Some(lock) = gate.store.try_lock(Guarded::Backlog)? else {
        bail!(Code::LoopRunning.because("another `loop` command is running all the beads").hint(
            "follow it with `git ralph loop status --watch`, or end it with `git ralph loop \
             cancel --all`"
        ));
    };
    // A git of a killed run may still be making or removing a worktree.
    drop(gate.store.lock(Guarded::Worktrees)?);
    Ok(lock)
}

pub fn choose(opener: &Opener<'_>, target: &str, config: Option<&LoopConfig>) -> Result<Chosen> {
    let gate = opener.gate;
    let (policy, receiver) = policy::load_with_receiver(&gate.repo, Some(target))?;
    let proposed = PullRequest::proposed(&gate.store)?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let worktrees = gate.repo.worktrees()?;
    let mut chosen = Chosen::default();
    for Bead { id, branch, standing } in standing::of_all(&survey)? {
        run::check_interrupt()?;
        let state = || Folder::of(gate, &id).state();
        let is_told = Folder::of(gate, &id).is_told();
        match standing {
            Standing::Landed(..) | Standing::TakenBack(_) | Standing::Undone
                if is_told && !branch::has_live_loop(&gate.store, &id) =>
            {
                chosen.origins.push(opener.to_start(&id, config)?);
                continue;
            }
            Standing::Landed(landing, witness) => {
                let Ok(Some(state)) = state() else { continue };
                if !state.is_undecided() && !state.is_parked() {
                    continue;
                }
                // A new loop on a landed bead catches up with the target before it has any work.
                let has_no_work = state.progress.tip == state.progress.first_commit;
                if witness != Witness::History || !has_no_work || branch.is_none() {
                    chosen.landed.push((id, landing.commit));
                    continue;
                }
            }
            Standing::Pushed(landing) => {
                opener.observer.warn(&format!(
                    "{id} is pushed, but {} here lacks it; catch up with `git pull`",
                    receiver.name
                ));
                chosen.landed.push((id, landing.commit));
                continue;
            }
            Standing::TakenBack(taken_back) => {
                opener
                    .observer
                    .warn(&format!("skipped {id}: it landed, but {}", taken_back.cause()));
                continue;
            }
            Standing::Closed
                if opener.sources.withdrawal(gate, &id, opener.observer)?.is_some() =>
            {
                continue;
            }
            Standing::Undone | Standing::Elsewhere => continue,
            Standing::Planned
            | Standing::Closed
            | Standing::Empty
            | Standing::Open
            | Standing::Reopened(_) => {}
        }
        let Some(branch) = branch else {
            chosen.origins.push(opener.to_start(&id, config)?);
            continue;
        };
        let state = state()?;
        if !is_told && state.as_ref().map_or(proposed.contains(&id), State::is_proposed) {
            continue;
        }
        if opener.options().pr
            && let Err(failure) = contain(Route::usual(&gate.repo)?.require_published_base(
                &gate.repo,
                &id,
                &branch.tip,
            ))?
        {
            opener.observer.warn(&format!("skipped {id}: {}", failure.message));
            continue;
        }
        let obstacle = match &state {
            Some(_) if Folder::of(gate, &id).try_lock(PATIENCE)?.is_none() => {
                Some("a loop is running on it")
            }
            Some(_) => None,
            None => why_no_loop(opener, &survey, &branch, &worktrees, config)?,
        };
        match (obstacle, state) {
            (Some(why), _) => opener.observer.warn(&format!("skipped {id}: {why}")),
            (None, Some(state))
                if opener.given.is_selective && !is_told && stays(gate, &state)? =>
            {
                chosen.left.push(state);
            }
            (None, Some(state)) if goes_on(opener, &state, &branch.tip)? => {
                chosen.origins.push(opener.saved(state, config)?);
            }
            (None, _) => chosen.origins.push(opener.to_start(&id, config)?),
        }
    }
    Ok(chosen)
}

/// Why an open bead that has had no loop is not to get one.
fn why_no_loop(
    opener: &Opener<'_>,
    survey: &Survey<'_>,
    branch: &Branch,
    worktrees: &[Worktree],
    config: Option<&LoopConfig>,
) -> Result<Option<&'static str>> {
    for worktree in worktrees {
        if worktree.branch.as_deref() == Some(&branch.name) && !worktree.edits()?.is_empty() {
            return Ok(Some("its worktree has uncommitted changes"));
        }
    }
    let options = opener.options();
    let is_prompted = options.prompt.is_some()
        || options.prompt_file.is_some()
        || config.is_some_and(|config| config.describes(&crate::model::id_of(&branch.name)));
    Ok(match contain(survey.spec_of(&survey.lineage(branch)?))? {
        Err(failure) if failure.code == Code::SpecNotFound => Some("it has no spec"),
        Ok(Some(stored)) if setup::task_in(&stored.spec).is_none() && !is_prompted => {
            Some("its spec has no task text")
        }
        _ => None,
    })
}

/// Whether the saved loop goes on, rather than a new one starting on its work.
fn goes_on(opener: &Opener<'_>, state: &State, tip: &Oid) -> Result<bool> {
    if state.saw_landing() {
        return Ok(false);
    }
    if opener.verb == Verb::Resume || opener.given.is_selective {
        return Ok(true);
    }
    // A loop that completed with this tip and the stored spec is not paid for again.
    Ok((state.is_complete() || state.is_parked())
        && state.progress.tip.as_ref() == Some(tip)
        && !edits::is_spec_edited(opener.gate, &state.bead)?)
}

fn stays(gate: &Gate, state: &State) -> Result<bool> {
    Ok(!state.goes_on_by_itself() && !edits::is_spec_edited(gate, &state.bead)?)
}

/// Completes the loops of `Chosen::landed`.
pub fn conclude_landed(gate: &Gate, landed: Vec<(BeadId, Oid)>) -> Result<Vec<State>> {
    let mut concluded = Vec::new();
    for (bead, commit) in landed {
        let folder = Folder::of(gate, &bead);
        if let Some(lock) = folder.try_lock(PATIENCE)? {
            concluded.extend(turn::conclude(&folder, commit, &lock)?);
        }
    }
    Ok(concluded)
}
