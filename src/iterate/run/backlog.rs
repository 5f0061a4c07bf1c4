//! `--all`: one run over every planned or open bead, which can be resumed as a whole.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::bail;

use super::budget::Budget;
use super::opening::{Opener, Origin};
use super::options::Options;
use super::scheduler::{Ran, Scheduler};
use super::{finish, setup};
use crate::context::Gate;
use crate::error::{Code, Result, contain};
use crate::gate::arrival::standing::{self, Standing};
use crate::gate::arrival::survey::Survey;
use crate::gate::arrival::{lookup, prerequisites};
use crate::gate::bead::branch;
use crate::gate::land::cleanup;
use crate::gate::policy;
use crate::iterate::state::folder::Folder;
use crate::iterate::state::{State, Status};
use crate::model::{BeadId, Event, EventKind, Observer, Oid, id_of};
use crate::store::{Landing, Store};
use crate::{run, text};

const LOCK: &str = "backlog";
const OPTIONS: &str = "loops/backlog.json";
/// The children of a loop that was just killed hold its lock for a moment longer.
const PATIENCE: Duration = Duration::from_secs(2);

/// How the latest run of `--all` stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BacklogRun {
    None,
    Live,
    Stopped,
}

impl BacklogRun {
    pub fn of(store: &Store) -> Self {
        match store.path(OPTIONS).exists() {
            _ if store.is_locked(LOCK) => Self::Live,
            true => Self::Stopped,
            false => Self::None,
        }
    }
}

pub fn start(opener: Opener<'_>) -> Result<Ran> {
    let changes = &Options { is_new_run: true, ..opener.options.clone() };
    run_all(Opener { changes, ..opener })
}

/// Options that are not given are those of the run so far.
pub fn resume(opener: Opener<'_>) -> Result<Ran> {
    let given = opener.options;
    let options = &given.over(&opener.gate.store.load(OPTIONS)?.unwrap_or_default())?;
    let Options { merge, strategy, cleanup, push, .. } = *options;
    let changes = &Options { merge, strategy, cleanup, push, ..given.clone() };
    run_all(Opener { options, changes, ..opener })
}

fn run_all(opener: Opener<'_>) -> Result<Ran> {
    let resumes = !opener.changes.is_new_run;
    let Opener { gate, options, .. } = opener;
    let observer = &WarnOnce { observer: opener.observer, said: Mutex::default() };
    let opener = Opener { observer, ..opener };
    let Some(_lock) = gate.store.try_lock(LOCK)? else {
        bail!(
            Code::LoopRunning
                .because("another `loop` command is running all the beads")
                .hint("follow it with `git ralph loop status --watch`")
        );
    };
    // A git of a killed run may still be making or removing a worktree.
    drop(gate.store.lock("worktrees")?);
    let (policy, receiver) = policy::load_with_receiver(&gate.repo, None)?;
    let config = setup::read_config(gate)?;
    let is_prompted = |bead: &BeadId| {
        options.prompt.is_some()
            || options.prompt_file.is_some()
            || setup::config_of(config.as_ref(), bead).is_some()
    };
    let Found { beads, landed } =
        find(&Survey::new(gate, &policy, &receiver, &[])?, is_prompted, observer)?;
    let origin = |bead: &BeadId| -> Result<Origin> {
        run::check_interrupt()?;
        let tip = branch::find(&gate.repo, bead)?.map(|branch| branch.tip);
        let saved = Folder::of(gate, bead).state()?;
        match saved.filter(|state| tip.is_some() && !state.has_landed()) {
            Some(state) if resumes || is_finished(gate, &state, tip.as_ref())? => {
                opener.saved(state)
            }
            _ => opener.to_start(bead, config.as_ref()),
        }
    };
    let scheduler =
        Scheduler::check(opener, &[], beads.iter().map(origin).collect::<Result<_>>()?)?;
    if !resumes {
        Budget::reset(&gate.store)?;
    }
    let budget = Budget::stored(options.budget, &gate.store)?;
    gate.store.save(OPTIONS, &options.to_remember()?)?;
    let mut concluded = Vec::new();
    for (bead, landing) in landed {
        let folder = Folder::of(gate, &bead);
        if folder.state().is_ok_and(|state| state.is_some_and(|it| it.status == Status::Running))
            && let Some(lock) = folder.try_lock(PATIENCE)?
        {
            concluded.extend(finish::conclude(&folder, landing, &lock)?);
        }
    }
    let mut ran = scheduler.run(&budget);
    if options.cleanup && run::check_interrupt().is_ok() {
        let done: HashSet<&BeadId> = ran.states.iter().map(|state| &state.bead).collect();
        cleanup::of_earlier_landings(gate, &receiver.name, |it| done.contains(it), observer)?;
    }
    ran.states.splice(0..0, concluded);
    Ok(ran)
}

/// Whether a loop completed with this tip and the stored spec. Its work is not paid for again.
fn is_finished(gate: &Gate, state: &State, tip: Option<&Oid>) -> Result<bool> {
    if state.status != Status::Complete || state.tip.as_ref() != tip {
        return Ok(false);
    }
    let stored = lookup::raw_spec(gate, &state.bead)?;
    let stored = stored.map(|raw| text::decode(&raw.bytes).unwrap_or_default());
    Ok(stored == Folder::of(gate, &state.bead).inputs()?.spec_text)
}

struct Found {
    /// The open beads, oldest first, then the planned ones.
    beads: Vec<BeadId>,
    /// Those that have landed, and still have a branch.
    landed: Vec<(BeadId, Landing)>,
}

/// `is_prompted` says whether a bead's task may come from somewhere other than its spec.
fn find(
    survey: &Survey<'_>,
    is_prompted: impl Fn(&BeadId) -> bool,
    observer: &dyn Observer,
) -> Result<Found> {
    let (gate, worktrees) = (survey.gate, survey.gate.repo.worktrees()?);
    let (mut open, mut landed, mut unrecorded) = (Vec::new(), Vec::new(), Vec::new());
    for branch in standing::bead_branches(survey)? {
        let bead = id_of(&branch.name);
        let standing = standing::of(survey, &branch)?;
        if matches!(standing, Standing::Pushed(_)) {
            let target = &survey.receiver.name;
            observer.warn(&format!(
                "{bead} is pushed, but {target} here lacks it; catch up with `git pull`"
            ));
        }
        if let Standing::Landed(landing) | Standing::Pushed(landing) | Standing::Shared(landing) =
            standing
        {
            landed.push((bead, landing));
            continue;
        }
        let state = Folder::of(gate, &bead).state()?;
        // An interrupted loop may have a landing to finish, and one that landed has new work.
        let is_interrupted = state.as_ref().is_some_and(|state| state.status == Status::Running);
        if !is_interrupted && gate.store.bead(&bead)?.landing.is_none() {
            unrecorded.push(bead.clone());
        }
        open.push((bead, branch, state.is_some()));
    }
    let merged_by_hand = prerequisites::held(survey, unrecorded.iter())?;
    let mut beads = Vec::new();
    for (bead, branch, has_loop) in open.into_iter().filter(|it| !merged_by_hand.contains(&it.0)) {
        let worktree = worktrees.iter().find(|it| it.branch.as_deref() == Some(&branch.name));
        let what_it_lacks = || -> Result<Option<&str>> {
            Ok(match contain(survey.spec_of(&survey.lineage(&branch)?))? {
                Err(failure) if failure.code == Code::SpecNotFound => Some("it has no spec"),
                Ok(Some(stored))
                    if setup::task_in(&stored.spec).is_none() && !is_prompted(&bead) =>
                {
                    Some("its spec has no task text")
                }
                _ => None,
            })
        };
        let why = if has_loop && Folder::of(gate, &bead).try_lock(PATIENCE)?.is_none() {
            "a loop is running on it"
        } else if !has_loop
            && worktree.map_or(Ok(false), |it| it.edits().map(|it| !it.is_empty()))?
        {
            "its worktree has uncommitted changes"
        } else if !has_loop && let Some(lack) = what_it_lacks()? {
            lack
        } else {
            beads.push(bead);
            continue;
        };
        observer.warn(&format!("skipped {bead}: {why}"));
    }
    beads.extend(prerequisites::planned(survey)?.into_iter().map(|(bead, _)| bead));
    Ok(Found { beads, landed })
}

/// Many beads often earn the very same warning.
struct WarnOnce<'a> {
    observer: &'a dyn Observer,
    said: Mutex<HashSet<String>>,
}

impl Observer for WarnOnce<'_> {
    fn on(&self, event: Event) {
        let said = || self.said.lock().unwrap_or_else(PoisonError::into_inner);
        if !matches!(&event.kind, EventKind::Warning { message } if !said().insert(message.clone()))
        {
            self.observer.on(event);
        }
    }
}
