//! What a bead needs from a person, and the command for it.

use std::collections::{HashMap, HashSet};

use super::facts::Facts;
use super::model::{Need, NeedKind};
use crate::context::Gate;
use crate::error::Code;
use crate::gate::bead::branch;
use crate::gate::status::{BeadStatus, refusal_in_words};
use crate::iterate::run::BacklogRun;
use crate::iterate::state::decide::is_over_budget;
use crate::iterate::state::folder::Folder;
use crate::iterate::state::record::Findings;
use crate::iterate::state::{State, Status};
use crate::iterate::summary::next_command;
use crate::model::{BeadId, BranchName, Cause};
use crate::text::{self, quote};

/// Its kind, its reason and its command.
type Wanted = (NeedKind, String, String);

/// The most pressing first, and among equals the one that holds back most.
pub fn of_all(gate: &Gate, target: &BranchName, beads: &[Facts]) -> Vec<Need> {
    let mut dependents: HashMap<&BeadId, Vec<&BeadId>> = HashMap::new();
    for facts in beads {
        facts.waits_for().iter().for_each(|it| dependents.entry(it).or_default().push(&facts.bead));
    }
    let backlog = BacklogRun::of(&gate.store);
    let need = |facts: &Facts| {
        let (kind, reason, command) = in_backlog(of_bead(gate, target, facts), facts, backlog)?;
        let (bead, holds_back) = (facts.bead.clone(), held_back(&facts.bead, &dependents));
        let spec_error = facts.open.as_ref().and_then(|open| open.spec_error.as_ref());
        let give_up = (spec_error.filter(|error| error.code == Code::SpecNotFound))
            .and_then(|_| branch::command_to_give_up(&gate.repo, &bead));
        Some(Need { bead, kind, reason: text::one_line(&reason), command, give_up, holds_back })
    };
    let mut needs: Vec<Need> = beads.iter().filter_map(need).collect();
    needs.sort_by_key(|need| (need.kind, std::cmp::Reverse(need.holds_back.len())));
    needs
}

/// A run of `--all` goes on as a whole, and a live one will come to the bead by itself.
fn in_backlog(wanted: Option<Wanted>, facts: &Facts, run: BacklogRun) -> Option<Wanted> {
    let resume = |reason: String, options: &str| {
        let command = format!("git ralph loop resume --all{options}");
        (run == BacklogRun::Stopped).then_some((NeedKind::Resume, reason, command))
    };
    match (wanted, facts.state.as_ref().filter(|state| state.in_backlog)) {
        (None, _) if facts.planned.is_some() && facts.waits_for().is_empty() => {
            resume("ready, and not yet started".into(), "")
        }
        (Some((NeedKind::Resume, reason, _)), Some(state))
            if run == BacklogRun::Stopped || state.status == Status::Running =>
        {
            resume(reason, "")
        }
        (Some(_), Some(state))
            if state.status == Status::MaxCostReached && !is_over_budget(state) =>
        {
            resume("the run's budget is spent".into(), " --budget USD")
        }
        (wanted, _) => wanted,
    }
}

fn held_back(bead: &BeadId, dependents: &HashMap<&BeadId, Vec<&BeadId>>) -> Vec<BeadId> {
    let (mut found, mut seen, mut next) = (vec![bead], HashSet::from([bead]), 0);
    while let Some(waiting) = found.get(next).map(|bead| dependents.get(bead)) {
        found.extend(waiting.into_iter().flatten().filter(|bead| seen.insert(bead)));
        next += 1;
    }
    found.into_iter().skip(1).cloned().collect()
}

fn of_bead(gate: &Gate, target: &BranchName, facts: &Facts) -> Option<Wanted> {
    if let Some(broken) = facts.planned.as_ref().and_then(|planned| planned.spec_error.as_ref()) {
        let edit = format!("git ralph spec edit {}", quote(&facts.bead));
        return Some((NeedKind::Fix, broken.message.clone(), edit));
    }
    let open = facts.open.as_ref().filter(|_| !facts.is_live)?;
    match facts.state.as_ref().filter(|state| !state.has_landed()) {
        // A person ended it, and knows.
        Some(state) if state.status == Status::Cancelled => None,
        Some(state) if state.status != Status::Complete => Some(of_stopped(gate, state, open)),
        _ if !open.waits_for.is_empty() || open.ahead == 0 => None,
        Some(state) => Some(of_complete(state, open)),
        None => {
            let command = open.next_step(None).command(gate, target, &[open]);
            Some((NeedKind::Fix, not_landed(open.last_refusal.as_ref()?), command))
        }
    }
}

fn not_landed(why: &str) -> String {
    format!("not landed: {}", refusal_in_words(why))
}

fn of_complete(state: &State, open: &BeadStatus) -> Wanted {
    let bead = quote(&state.bead);
    let refusal = state.landing.as_ref().and_then(|landing| landing.reason.as_ref());
    match open.last_refusal.as_ref().or(refusal) {
        Some(why) if state.merge => {
            (NeedKind::Fix, not_landed(why), format!("git ralph loop resume {bead}"))
        }
        Some(why) => {
            (NeedKind::Fix, not_landed(why), format!("git ralph loop resume {bead} --merge"))
        }
        None if state.is_unverified() => {
            let range = format!("{}...{}", state.target, state.branch);
            let reason = "complete on the agent's word alone, with no required criterion";
            (NeedKind::Fix, reason.into(), format!("git diff {}", quote(&range)))
        }
        None => (
            NeedKind::Merge,
            "complete, and not yet landed".into(),
            format!("git ralph merge {bead}"),
        ),
    }
}

fn of_stopped(gate: &Gate, state: &State, open: &BeadStatus) -> Wanted {
    let (bead, resume) = (quote(&state.bead), next_command(state).unwrap_or_default());
    let mut blocking = state.findings.iter().flat_map(Findings::blocking);
    match state.status {
        Status::Blocked if state.last.blocker.is_some() => {
            let guidance = Folder::of(gate, &state.bead).guidance().unwrap_or_default();
            if guidance.notes.len() > state.news.heard {
                return (NeedKind::Resume, "answered, and not yet resumed".into(), resume);
            }
            (NeedKind::Answer, state.reason.clone(), format!("git ralph loop tell {bead} TEXT"))
        }
        Status::Blocked => {
            let approvals = gate.store.bead(&state.bead).unwrap_or_default().approvals;
            let signed = approvals.iter().filter(|approval| approval.tip == open.tip).count();
            let unsigned: Vec<_> =
                blocking.filter(|it| it.cause == Some(Cause::NeedsSignOff)).collect();
            if signed >= unsigned.len() {
                return (NeedKind::Resume, "signed off, and not yet resumed".into(), resume);
            }
            let approve = unsigned.iter().map(|result| {
                let owner = quote(result.bead.as_ref().unwrap_or(&state.bead));
                format!("git ralph approve {owner} {}", quote(&result.name))
            });
            (NeedKind::SignOff, state.reason.clone(), approve.collect::<Vec<_>>().join(" && "))
        }
        Status::TargetRed => (NeedKind::Fix, state.reason.clone(), resume),
        Status::Running => (NeedKind::Resume, "interrupted".into(), resume),
        _ => {
            let said =
                state.agent_error.as_deref().and_then(|said| said.trim().lines().next_back());
            let failed = blocking.next().map(|result| match result.output.as_str() {
                "" => format!("{} fails", result.name),
                output => format!("{} fails: {output}", result.name),
            });
            let cause = said.map(str::to_owned).or(failed).map(|cause| format!("; {cause}"));
            (NeedKind::Fix, state.reason.clone() + &cause.unwrap_or_default(), resume)
        }
    }
}
