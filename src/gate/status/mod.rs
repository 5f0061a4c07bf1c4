//! Every open bead at a glance. It runs no criteria.

pub mod log;
mod planned;
mod refusal;
mod relations;

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arrival::standing::{self, Standing};
use super::arrival::survey::Survey;
use super::bead::sync;
use super::policy;
use crate::context::Gate;
use crate::error::{Code, Failure, Result, contain};
use crate::git::{Branch, Merged};
use crate::model::schedule::Task;
use crate::model::{BeadId, BranchName, Observer, Oid, id_of};
use crate::run;
use crate::spec::Spec;
use crate::store::digest;
use crate::text::quote;
pub use planned::Planned;
pub use refusal::refusal_in_words;
use relations::Rival;

const CONFLICTS_FILE: &str = "cache/conflicts.json";

#[derive(Serialize, JsonSchema)]
pub struct BeadStatus {
    pub bead: BeadId,
    pub branch: String,
    pub tip: Oid,
    /// How many criteria its spec has; null if the spec is missing or broken.
    pub criteria: Option<usize>,
    pub spec_error: Option<Failure>,
    /// Commits that the target lacks.
    pub ahead: usize,
    pub last_verdict: Option<LastVerdict>,
    /// The paths in which it conflicts with the target.
    pub conflicts: Vec<String>,
    pub conflicts_with: Vec<Rival>,
    /// The prerequisites that have not landed.
    pub waits_for: Vec<BeadId>,
    /// The red bead that it is stacked on.
    pub blocked_by: Option<BeadId>,
    /// Why it was last kept off a branch; null once it has passed since.
    pub last_refusal: Option<String>,
}

pub struct Overview {
    /// The branch that the beads are compared with.
    pub target: BranchName,
    /// Oldest first.
    pub open: Vec<BeadStatus>,
    pub planned: Vec<Planned>,
}

#[derive(Serialize, JsonSchema)]
pub struct LastVerdict {
    pub passed: bool,
    /// Whether the bead, its spec and the target are all as they were then.
    pub current: bool,
}

/// What a bead needs next, the most pressing first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NextStep {
    Merge,
    Verify,
    #[serde(rename = "mend_spec")]
    FixSpec,
    AddSpec,
    Resolve,
    #[serde(rename = "mend")]
    Fix,
    Resume,
    Review,
    Wait,
    Work,
    /// A prerequisite must land first.
    Waiting,
}

impl BeadStatus {
    /// `of_loop` is the step that the bead's loop calls for, if any.
    pub fn next_step(&self, of_loop: Option<NextStep>) -> NextStep {
        let verdict = self
            .last_verdict
            .as_ref()
            .filter(|verdict| verdict.current)
            .map(|verdict| verdict.passed);
        match (&self.spec_error, of_loop) {
            (_, Some(step)) if step != NextStep::Resume || verdict != Some(true) => step,
            (Some(error), _) if error.code == Code::SpecNotFound => NextStep::AddSpec,
            (Some(_), _) => NextStep::FixSpec,
            _ if !self.waits_for.is_empty() => NextStep::Waiting,
            _ if self.ahead == 0 => NextStep::Work,
            _ if !self.conflicts.is_empty() => NextStep::Resolve,
            _ => verdict.map_or(NextStep::Verify, |passed| {
                if passed { NextStep::Merge } else { NextStep::Fix }
            }),
        }
    }
}

impl NextStep {
    /// The command for this step, on all of `beads` if it can take several.
    pub fn command(self, gate: &Gate, target: &BranchName, beads: &[&BeadStatus]) -> String {
        const NAMED_AT_MOST: usize = 8;
        let names: Vec<_> = beads.iter().map(|status| quote(&status.bead)).collect();
        let (first, some) = (
            names.first().cloned().unwrap_or_default(),
            names[..names.len().min(NAMED_AT_MOST)].join(" "),
        );
        match self {
            Self::Merge => format!("git ralph merge {some}"),
            Self::Verify if names.len() > NAMED_AT_MOST => "git ralph verify --all".into(),
            Self::Verify => format!("git ralph verify {some}"),
            Self::FixSpec if beads.iter().any(|status| gate.store.bead(&status.bead).is_err()) => {
                "git ralph doctor".into()
            }
            Self::FixSpec => format!("git ralph spec edit {first}"),
            // In a fresh clone, the specs of the remote's beads have yet to be fetched.
            Self::AddSpec
                if beads.iter().any(|status| sync::awaits_sync(&gate.repo, &status.branch)) =>
            {
                "git ralph sync".into()
            }
            Self::AddSpec => format!("git ralph spec add {first} COMMAND"),
            Self::Fix => format!("git ralph log {first} --output"),
            // It prints the command that goes on from wherever the loop stopped.
            Self::Resume | Self::Review => format!("git ralph loop status {first}"),
            Self::Wait => format!("git ralph loop status {first} --watch"),
            Self::Work => format!("git ralph loop start {first} --agent COMMAND"),
            Self::Waiting => "git ralph loop start --all --merge --agent COMMAND".into(),
            Self::Resolve => {
                match beads.first().and_then(|status| gate.repo.worktree_of(&status.branch).ok()?) {
                    Some(worktree) => format!(
                        "git -C {} merge {}",
                        quote(&worktree.path.to_string_lossy()),
                        quote(target)
                    ),
                    None => format!("git ralph start {first}"),
                }
            }
        }
    }
}

/// The conflicting paths of each tip, for one commit of the target.
#[derive(Default, Serialize, Deserialize)]
struct Conflicts {
    base: Option<Oid>,
    by_tip: BTreeMap<Oid, Vec<String>>,
}

pub fn overview(gate: &Gate, observer: &dyn Observer) -> Result<Overview> {
    let (policy, receiver) = policy::load_with_receiver(&gate.repo, None)?;
    policy::warn_if_behind(&gate.repo, &receiver.name, observer)?;
    let survey = Survey::new(gate, &policy, &receiver, &[])?;
    let (mut open, mut landed) = (Vec::new(), Vec::new());
    for branch in standing::bead_branches(&survey)? {
        match standing::of(&survey, &branch)? {
            Standing::Landed(landing) | Standing::Shared(landing) => {
                landed.push((id_of(&branch.name), landing));
            }
            Standing::Pushed(_) => {}
            _ => open.push(branch),
        }
    }
    for (_, why) in standing::reverted(&survey, &landed)? {
        observer.warn(&format!("{}; {}", why.message, why.hint.unwrap_or_default()));
    }
    let conflicts = conflicts(gate, &survey, &open)?;
    let rivals = relations::rivals(&survey, &open)?;
    let (mut tasks, mut red, empty) = (Vec::new(), HashMap::new(), Spec::default());
    let status = |(branch, conflicts_with): (Branch, _)| {
        let bead = id_of(&branch.name);
        let spec = contain(survey.spec_of(&survey.lineage(&branch)?))?;
        let judged_by = digest(&spec.as_ref().ok().and_then(|stored| Some(&stored.as_ref()?.text)));
        // A damaged record is already the error in `spec`.
        let record = gate.store.bead(&bead).unwrap_or_default();
        let mut blocked_by = None;
        let last_verdict = record.last_verdict.map(|last| {
            let is_unchanged = last.tip == branch.tip && last.spec == judged_by;
            let current = is_unchanged && last.base == receiver.base;
            if is_unchanged && !last.passed && last.blocked_by.is_none() {
                red.insert(last.tip, bead.clone());
            }
            blocked_by = last.blocked_by.filter(|_| current);
            LastVerdict { passed: last.passed, current }
        });
        let stored = spec.as_ref().ok().and_then(Option::as_ref);
        tasks.push(Task::new(&bead, stored.map_or(&empty, |stored| &stored.spec)));
        Ok(BeadStatus {
            bead,
            criteria: stored.map(|stored| stored.spec.criteria.len()),
            spec_error: spec.err(),
            ahead: survey.graph.reach(&branch.tip).len(),
            last_verdict,
            conflicts: conflicts.get(&branch.tip).cloned().unwrap_or_default(),
            conflicts_with,
            waits_for: Vec::new(),
            blocked_by,
            last_refusal: record.last_refusal,
            branch: branch.label(),
            tip: branch.tip,
        })
    };
    let mut open: Vec<BeadStatus> =
        open.into_iter().zip(rivals).map(status).collect::<Result<_>>()?;
    let planned = planned::list(&survey, &mut tasks, observer)?;
    let above_red = relations::above_red(&survey, &red);
    for (status, task) in open.iter_mut().zip(tasks) {
        status.waits_for = task.waits_for;
        // One that has passed fixes the red bead below it.
        if !status.last_verdict.as_ref().is_some_and(|last| last.passed && last.current) {
            status.blocked_by = above_red.get(&status.tip).cloned().or(status.blocked_by.take());
        }
    }
    Ok(Overview { target: receiver.name.clone(), open, planned })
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
    let into = match gate.repo.current_branch()?.as_ref() == Some(&receiver.name) {
        true => String::new(),
        false => format!(" --into {}", quote(&receiver.name)),
    };
    let names: Vec<_> = beads.iter().map(|bead| quote(bead)).collect();
    let command = format!("git ralph merge --cleanup{into} {}", names.join(" "));
    Ok((!beads.is_empty()).then_some(Leftovers { beads, command }))
}

fn conflicts(
    gate: &Gate,
    survey: &Survey<'_>,
    open: &[Branch],
) -> Result<BTreeMap<Oid, Vec<String>>> {
    let Some(base) = &survey.receiver.base else { return Ok(BTreeMap::new()) };
    let known = gate
        .store
        .recall::<Conflicts>(CONFLICTS_FILE)
        .filter(|known| known.base.as_ref() == Some(base));
    let mut by_tip = known.unwrap_or_default().by_tip;
    let tips: std::collections::HashSet<&Oid> = open.iter().map(|branch| &branch.tip).collect();
    by_tip.retain(|tip, _| tips.contains(tip));
    let mut unknown = Vec::new();
    for tip in open.iter().map(|branch| &branch.tip).filter(|tip| !by_tip.contains_key(tip)) {
        let reach = survey.graph.reach(tip);
        if !reach.is_empty()
            && !reach.iter().any(|commit| survey.graph.parents(commit).contains(base))
        {
            unknown.push((standing::absorbed(survey, reach.into_iter())?, tip));
        }
    }
    let plain: Vec<&Oid> =
        unknown.iter().filter(|(absorbed, _)| absorbed.is_empty()).map(|(_, tip)| *tip).collect();
    let worked = !unknown.is_empty();
    if let Some(found) =
        (!plain.is_empty()).then(|| gate.repo.conflicts_of_each(base, &plain)).flatten()
    {
        by_tip.extend(plain.into_iter().cloned().zip(found));
        unknown.retain(|(absorbed, _)| !absorbed.is_empty());
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // A merge that git cannot even attempt is for `verify` to explain.
    let found = run::in_parallel(&unknown, cores, |_, (absorbed, tip)| {
        match gate.repo.merge_over(base, absorbed, tip) {
            Ok(Merged::Conflict(paths)) => paths,
            _ => Vec::new(),
        }
    });
    by_tip.extend(unknown.iter().map(|(_, tip)| (*tip).clone()).zip(found));
    let conflicts = Conflicts { base: Some(base.clone()), by_tip };
    if worked {
        // Only a cache, and `.git` may be read-only.
        gate.store.save(CONFLICTS_FILE, &conflicts).ok();
    }
    Ok(conflicts.by_tip)
}
