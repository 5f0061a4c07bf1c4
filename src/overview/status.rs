//! `git ralph status`: every open bead at a glance.

use schemars::JsonSchema;
use serde::Serialize;

use super::facts::{self, Facts};
use super::next::{self, Next, NextStep};
use super::open::{BeadStatus, Planned};
use crate::context::Gate;
use crate::error::Result;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::flakes::{self, SeenFlake};
use crate::gate::landed::standing::{self, Standing};
use crate::gate::policy;
use crate::model::{BeadId, BranchName, Observer, id_of};
use crate::text::quote;

/// One command names no more beads than this.
const NAMED_AT_MOST: usize = 8;

#[derive(Serialize, JsonSchema)]
pub struct StatusBody {
    pub target: BranchName,
    /// Oldest first.
    pub beads: Vec<Row>,
    /// The most urgent first.
    pub planned: Vec<Planned>,
    pub taken_back: Vec<TakenBackBead>,
    /// The tests seen to flake in the last 30 days, the latest first.
    pub flaky: Vec<SeenFlake>,
    /// The command for the most pressing step.
    pub next: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Row {
    #[serde(flatten)]
    pub status: BeadStatus,
    #[serde(rename = "loop")]
    pub progress: Option<LoopAtAGlance>,
    pub next_step: NextStep,
}

#[derive(Serialize, JsonSchema)]
pub struct LoopAtAGlance {
    /// As in `loop status`, or `damaged` if its state cannot be read.
    pub status: String,
    pub iteration: u32,
    pub max_iterations: u32,
    /// Whether a process is driving it now.
    pub live: bool,
}

/// A bead that landed, and that a revert or a reset has taken off the target.
#[derive(Serialize, JsonSchema)]
pub struct TakenBackBead {
    pub bead: BeadId,
    pub message: String,
    pub hint: String,
}

pub fn of_all(gate: &Gate, observer: &dyn Observer) -> Result<StatusBody> {
    let gathered = facts::gather(gate, None, None, observer)?;
    let steps: Vec<Option<Next>> = gathered.beads.iter().map(next::of).collect();
    let mut body = StatusBody {
        target: gathered.target,
        next: most_pressing(&gathered.beads, &steps),
        beads: Vec::new(),
        planned: Vec::new(),
        taken_back: Vec::new(),
        flaky: flakes::seen(&gate.store),
    };
    for (facts, next) in gathered.beads.into_iter().zip(steps) {
        if let Some(Standing::TakenBack(taken_back)) = &facts.standing {
            let why = taken_back.explain(&facts.bead, facts.has_branch);
            let hint = why.hint.unwrap_or_default();
            body.taken_back.push(TakenBackBead {
                bead: facts.bead.clone(),
                message: why.message,
                hint,
            });
        }
        let progress = at_a_glance(&facts);
        if let Some(status) = facts.open {
            let next_step = next.map_or(NextStep::Work, |next| next.step);
            body.beads.push(Row { status, progress, next_step });
        }
        body.planned.extend(facts.planned);
    }
    body.planned.sort_by_key(|planned| (!planned.waits_for.is_empty(), planned.priority));
    Ok(body)
}

fn at_a_glance(facts: &Facts) -> Option<LoopAtAGlance> {
    if facts.is_loop_damaged {
        return Some(LoopAtAGlance {
            status: "damaged".into(),
            iteration: 0,
            max_iterations: 0,
            live: false,
        });
    }
    let state = facts.state()?;
    Some(LoopAtAGlance {
        status: state.status(facts.is_live()).to_string(),
        iteration: state.progress.iteration,
        max_iterations: state.settings.limits.max_iterations,
        live: facts.is_live(),
    })
}

/// The command for the most pressing step, on all the beads that need it if it can take several.
fn most_pressing(beads: &[Facts], steps: &[Option<Next>]) -> String {
    let Some(first) = steps.iter().flatten().min_by_key(|next| next.step) else {
        return "git ralph start my-bead".to_owned();
    };
    let mut names = Vec::new();
    for (facts, next) in beads.iter().zip(steps) {
        if next.as_ref().is_some_and(|next| next.step == first.step) {
            names.push(quote(&facts.bead));
        }
    }
    let some = names[..names.len().min(NAMED_AT_MOST)].join(" ");
    match first.step {
        NextStep::Merge => format!("git ralph merge {some}"),
        NextStep::Verify if names.len() > NAMED_AT_MOST => "git ralph verify --all".into(),
        NextStep::Verify => format!("git ralph verify {some}"),
        _ => first.now().to_owned(),
    }
}

/// The beads that have landed but still have a local branch, and the command that removes just those.
#[derive(Serialize, JsonSchema)]
pub struct Leftovers {
    pub beads: Vec<BeadId>,
    pub command: String,
}

pub fn leftovers(gate: &Gate) -> Result<Option<Leftovers>> {
    let (policy, receiver) = policy::load_with_receiver(&gate.repo, None)?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let beads: Vec<BeadId> =
        standing::landed_branches(&survey)?.iter().map(|branch| id_of(&branch.name)).collect();
    if beads.is_empty() {
        return Ok(None);
    }
    let is_on_target = gate.repo.current_branch()?.as_ref() == Some(&receiver.name);
    let into =
        if is_on_target { String::new() } else { format!(" --into {}", quote(&receiver.name)) };
    let names: Vec<_> = beads.iter().map(|bead| quote(bead)).collect();
    let command = format!("git ralph merge --cleanup{into} {}", names.join(" "));
    Ok(Some(Leftovers { beads, command }))
}
