//! All that is known of a bead, gathered in one way for every view.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use super::open::{self, BeadStatus, Planned};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::{branch, sync};
use crate::gate::landed::standing::{self, Standing};
use crate::gate::policy;
use crate::gate::worktree::location;
use crate::loops::pulls::record::PullRequest;
use crate::loops::run::{self, Backlog};
use crate::loops::state::State;
use crate::loops::state::folder::Folder;
use crate::model::schedule::Task;
use crate::model::{BeadId, BranchName, Hold, Observer, Reason};

#[derive(Default)]
pub struct Facts {
    pub bead: BeadId,
    pub target: BranchName,
    /// `None` if the target could not be asked.
    pub standing: Option<Standing>,
    pub has_branch: bool,
    /// It has neither a branch nor a spec any more.
    pub is_given_up: bool,
    /// At most one of these two is set.
    pub open: Option<BeadStatus>,
    pub planned: Option<Planned>,
    pub worktree: Option<PathBuf>,
    /// Its spec is missing, and may be among those that a remote has yet to be asked for.
    pub awaits_sync: bool,
    pub is_record_damaged: bool,
    pub of_loop: Option<LoopFacts>,
    pub is_loop_damaged: bool,
    /// A person has told its agent something that it has not seen.
    pub is_told: bool,
    /// A prerequisite that keeps it from acting on that, and that no run will take up.
    pub stuck_behind: Option<BeadId>,
    /// Another bead waits for it.
    pub is_awaited: bool,
    /// What of it failed on the target after its landing, or when it was to land again.
    pub broken: Option<String>,
    /// The address of the open pull request that has all its work.
    pub pull_request: Option<String>,
    pub backlog: Backlog,
}

pub struct LoopFacts {
    pub state: State,
    /// Whether a process is driving it now.
    pub is_live: bool,
}

impl Facts {
    /// With nothing but its loop.
    pub fn of_loop(gate: &Gate, of_loop: LoopFacts) -> Self {
        Self {
            bead: of_loop.state.bead.clone(),
            target: of_loop.state.settings.target.clone(),
            backlog: Backlog::of(&gate.store),
            is_told: Folder::of(gate, &of_loop.state.bead).is_told(),
            of_loop: Some(of_loop),
            ..Self::default()
        }
    }

    /// Its loop, unless that was an attempt which has been thrown away.
    pub fn state(&self) -> Option<&State> {
        let of_loop = self.of_loop.as_ref().filter(|_| self.planned.is_none())?;
        Some(&of_loop.state)
    }

    /// Whether no loop has stopped on it before the work was done.
    pub fn is_finished(&self) -> bool {
        self.state().is_none_or(|state| state.is_complete() || state.is_parked())
    }

    pub fn is_live(&self) -> bool {
        self.of_loop.as_ref().is_some_and(|of_loop| of_loop.is_live)
    }

    /// What holds it at its tip, and has not been approved.
    pub fn holds(&self) -> &[Hold] {
        self.open
            .as_ref()
            .filter(|_| !self.is_told && self.pull_request.is_none())
            .map_or(&[], |open| &open.holds)
    }

    /// The prerequisites that have not landed.
    pub fn waits_for(&self) -> &[BeadId] {
        match (&self.open, &self.planned) {
            (Some(open), _) => &open.waits_for,
            (_, Some(planned)) => &planned.waits_for,
            _ => &[],
        }
    }

    fn read_loop(&mut self, gate: &Gate) {
        // The lock before the state, or a loop that ends in between looks interrupted.
        let is_live = branch::has_live_loop(&gate.store, &self.bead);
        let folder = Folder::of(gate, &self.bead);
        self.is_told = folder.is_told();
        match folder.state() {
            Ok(state) => self.of_loop = state.map(|state| LoopFacts { state, is_live }),
            Err(_) => self.is_loop_damaged = true,
        }
    }
}

pub struct Gathered {
    pub target: BranchName,
    /// Those with a branch, oldest first, and then the others.
    pub beads: Vec<Facts>,
}

/// For the `named` beads, or else for all. `into` is the branch to compare them with, if not the usual one.
pub fn gather(
    gate: &Gate,
    into: Option<&str>,
    named: Option<&[BeadId]>,
    observer: &dyn Observer,
) -> Result<Gathered> {
    let on_forge = run::forge_target(gate).filter(|_| into.is_none());
    let (policy, receiver) = policy::load_with_receiver(&gate.repo, into.or(on_forge.as_deref()))?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let found = if let Some(named) = named {
        standing::of_named(&survey, named)?
    } else {
        policy::warn_if_behind(&gate.repo, &receiver.name, observer)?;
        standing::of_all(&survey)?
    };
    let (mut open, mut planned) = open::describe(&survey, &found, named.is_none(), observer)?;
    let mut worktrees = HashMap::new();
    // Only a bead that has to merge the target is sent to its worktree.
    if open.values().any(BeadStatus::must_catch_up) {
        for worktree in gate.repo.worktrees()? {
            worktrees.extend(worktree.branch.map(|branch| (branch, worktree.path)));
        }
    }
    let backlog = Backlog::of(&gate.store);
    // `doctor` names a damaged one.
    let pulls = PullRequest::all(&gate.store).unwrap_or_default();
    let mut beads = Vec::new();
    for bead in found {
        let mut facts = Facts {
            open: open.remove(&bead.id),
            planned: planned.remove(&bead.id),
            bead: bead.id,
            target: receiver.name.clone(),
            standing: Some(bead.standing),
            has_branch: bead.branch.is_some(),
            backlog,
            ..Facts::default()
        };
        if let Some(open) = &facts.open {
            let has_it = |it: &&PullRequest| {
                it.entry(&facts.bead).is_some_and(|entry| entry.tip == open.tip)
            };
            facts.pull_request = pulls.iter().find(has_it).map(PullRequest::link);
            facts.worktree =
                worktrees.get(&open.branch).map(|path| location::shown(&gate.repo, path));
            if let Some(error) = &open.spec_error {
                facts.is_record_damaged = gate.store.bead(&facts.bead).is_err();
                facts.awaits_sync =
                    error.code == Code::SpecNotFound && sync::awaits_sync(&gate.repo, &open.branch);
            }
        }
        let record = || gate.store.bead(&facts.bead).ok();
        facts.broken = match facts.standing {
            Some(Standing::Landed(..) | Standing::Pushed(_)) => record().and_then(|it| it.broken),
            Some(Standing::TakenBack(_)) => record()
                .and_then(|it| it.refusal)
                .filter(|refusal| refusal.reason == Reason::Failed && refusal.other.is_none())
                .map(|refusal| refusal.cause),
            _ => None,
        };
        facts.read_loop(gate);
        if facts.is_told {
            facts.stuck_behind = prerequisite_taken_back(&survey, &facts.bead)?;
        }
        beads.push(facts);
    }
    let awaited: HashSet<BeadId> =
        beads.iter().flat_map(|facts| facts.waits_for().to_vec()).collect();
    beads.iter_mut().for_each(|facts| facts.is_awaited = awaited.contains(&facts.bead));
    Ok(Gathered { target: receiver.name.clone(), beads })
}

fn prerequisite_taken_back(survey: &Survey<'_>, bead: &BeadId) -> Result<Option<BeadId>> {
    let Some(Ok(stored)) = survey.sources.bead_note(bead)?.map(|note| note.parse(bead)) else {
        return Ok(None);
    };
    let needed = standing::of_named(survey, &Task::new(bead, &stored.spec).waits_for)?;
    let is_stuck = |other: &standing::Bead| {
        matches!(other.standing, Standing::TakenBack(_) | Standing::Undone)
            && !Folder::of(survey.gate, &other.id).is_told()
    };
    Ok(needed.into_iter().find(is_stuck).map(|other| other.id))
}

/// For these loops, each against its own target. Where git cannot say more, the loop alone speaks.
pub fn of_loops(gate: &Gate, loops: Vec<LoopFacts>) -> Vec<Facts> {
    let mut by_target: BTreeMap<&BranchName, Vec<BeadId>> = BTreeMap::new();
    for LoopFacts { state, .. } in loops.iter().filter(|of_loop| !of_loop.is_live) {
        by_target.entry(&state.settings.target).or_default().push(state.bead.clone());
    }
    let mut known = HashMap::new();
    for (target, beads) in by_target {
        if let Ok(gathered) = gather(gate, Some(target), Some(&beads), &Silent) {
            known.extend(gathered.beads.into_iter().map(|facts| (facts.bead.clone(), facts)));
        }
    }
    let complete = |of_loop: LoopFacts| match known.remove(&of_loop.state.bead) {
        Some(facts) => Facts { of_loop: Some(of_loop), ..facts },
        None => Facts::of_loop(gate, of_loop),
    };
    loops.into_iter().map(complete).collect()
}

/// For facts that only serve a hint. `status` gives the warnings.
pub struct Silent;

impl Observer for Silent {
    fn on(&self, _: crate::model::Event) {}
}
