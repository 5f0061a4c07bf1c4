//! The end of a loop: its last commit, its landing, and what its summary needs.

use std::collections::HashMap;
use std::time::Duration;

use super::assess::Judge;
use super::context::{LoopContext, target};
use super::{baseline, commit, companions};
use crate::context::Gate;
use crate::error::{Context, Result, contain};
use crate::gate::arrival::survey::Survey;
use crate::gate::arrival::{lookup, prerequisites};
use crate::gate::bead::branch;
use crate::gate::land::outcome::{BeadOutcome, Reason};
use crate::gate::land::request::{Loops, Request};
use crate::gate::{hooks, land, policy};
use crate::git::Branch;
use crate::iterate::state::folder::Folder;
use crate::iterate::state::record::{Findings, LISTED_FILES};
use crate::iterate::state::{Landed, State, Status};
use crate::iterate::view;
use crate::model::{Observer, ProgressOnly};
use crate::store::{Landing, Lock};
use crate::text;

pub const LOOPS: Loops = Loops { hold: view::hold, companions: companions::of_bead };

const COMPLETE: &str = "Ralph complete";

/// Ends the loop, and lands the bead if asked to. If the bead needs more work, the loop goes on.
pub fn complete(
    cx: &LoopContext<'_>,
    state: &mut State,
    judge: &mut Judge<'_>,
    signal: &str,
) -> Result<()> {
    if state.merge && lacks_work(cx, state)? {
        let findings = state.findings.get_or_insert_default();
        findings.problem = Some("the bead changes no file, so there is nothing to land".into());
        return Ok(());
    }
    state.unproven = judge.is_unproven(state)?;
    commit_completion(cx, state)?;
    sum_up(cx, state);
    if state.merge {
        cx.save(state)?;
        let outcome = land(cx, state)?;
        if let Some(Reason::Conflict | Reason::Clash | Reason::Failed) = outcome.reason {
            let results = outcome.verdict.as_ref().map_or(&[][..], |it| &it.criteria);
            if baseline::excuse_outdated(cx, state, results)? {
                judge.forget();
            } else {
                send_back(cx, state, outcome);
            }
            return Ok(());
        }
        let reason = outcome.reason.map(|reason| reason.to_string());
        state.landing =
            Some(Landed { commit: outcome.commit, reason, spec_changed: outcome.spec_changed });
        state.error = outcome.error;
    }
    let plans = state.findings.iter().flat_map(|findings| &findings.plans);
    let open = plans.filter(|plan| plan.tally.done < plan.tally.total);
    let reason = open.fold(signal.to_owned(), |reason, plan| {
        format!(
            "{reason}, with only {} of {} items of {} done",
            plan.tally.done, plan.tally.total, plan.path
        )
    });
    if reason != signal {
        cx.warn(&reason);
    }
    (state.status, state.reason) = (Status::Complete, reason);
    cx.save(state)
}

/// Criteria that pass from the start do not show that the agent did anything.
fn lacks_work(cx: &LoopContext<'_>, state: &State) -> Result<bool> {
    let (repo, tip) = (&cx.gate.repo, commit::tip(&cx.gate.repo, state)?);
    let receiver = policy::receiver(repo, &state.target)?;
    let Some(fork) = repo.merge_base(receiver.require_base()?, &tip)? else { return Ok(false) };
    if repo.tree_of(&fork)? != repo.tree_of(&tip)? {
        return Ok(false);
    }
    // A bead that has landed differs in nothing either.
    let policy = policy::load(repo)?;
    let survey = Survey::new(cx.gate, &policy, &receiver, &[])?;
    Ok(prerequisites::held(&survey, [&state.bead].into_iter())?.is_empty())
}

fn fails_merged(state: &State) -> String {
    format!("the work fails once it is merged with {}", state.target)
}

/// An empty commit, so the tree that passed is still the tree at the tip.
fn commit_completion(cx: &LoopContext<'_>, state: &mut State) -> Result<()> {
    let (repo, tip) = (&cx.gate.repo, commit::tip(&cx.gate.repo, state)?);
    // A sign-off is for one commit, so a new commit would void it.
    let signed = cx.gate.store.bead(&state.bead)?.approvals.iter().any(|it| it.tip == tip);
    if signed
        || state.first_commit.as_ref() == Some(&tip)
        || repo.commit(&tip)?.message.starts_with(COMPLETE)
        || commit::bench(&cx.lock, state).has_staged()?
    {
        return Ok(());
    }
    let verified = state.findings.as_ref().is_some_and(Findings::verifies);
    commit::bench(&cx.lock, state).commit(&format!(
        "{COMPLETE}: {}\n\n- {}\n\nLoop: {}\nIterations: {}\nStatus: Complete{}\n",
        state.title,
        state.last.summary,
        state.bead,
        state.iteration,
        if verified { "" } else { " (unverified)" }
    ))?;
    let new = commit::tip(&cx.gate.repo, state)?;
    cx.gate.store.update_bead(&state.bead, |record| {
        if let Some(verdict) = record.last_verdict.as_mut().filter(|last| last.tip == tip) {
            verdict.tip = new.clone();
        }
    })?;
    state.tip = Some(new);
    Ok(())
}

fn land(cx: &LoopContext<'_>, state: &State) -> Result<BeadOutcome> {
    let bead = &state.bead;
    let request = Request {
        beads: Some(vec![bead.clone()]),
        into: Some(&state.target),
        pinned_specs: HashMap::from([(bead.clone(), cx.inputs.pinned())]),
        loops: Some(LOOPS),
        strategy: state.landing_options.strategy,
        push: state.landing_options.push.then_some(hooks::check_publication),
        ..Request::default()
    };
    Ok(match contain(land::beads(cx.gate, &request, &ProgressOnly(cx.observer)))? {
        Ok(mut report) => report.beads.pop().context("the merge did not report on the bead")?,
        Err(failure) => BeadOutcome::refused(bead, failure),
    })
}

fn send_back(cx: &LoopContext<'_>, state: &mut State, outcome: BeadOutcome) {
    let problem = outcome.error.map_or_else(|| fails_merged(state), |failure| failure.message);
    cx.note(&format!("it goes back to the agent: {}", text::one_line(&problem)));
    let (run, mut criteria) =
        outcome.verdict.map(|v| (Some(v.run), v.criteria)).unwrap_or_default();
    for result in criteria.iter_mut().filter(|result| !result.repository_wide) {
        if let Some(other) = result.bead.as_ref().filter(|bead| **bead != state.bead) {
            result.name = format!("{} of {other}", result.name);
        }
    }
    state.findings =
        Some(Findings { run, criteria, behind: true, ..Findings::of_problem(problem) });
}

/// Completes a loop that was killed before it learnt that its bead had landed.
pub fn conclude(folder: &Folder<'_>, landing: Landing, _lock: &Lock) -> Result<Option<State>> {
    let Some(mut state) = folder.state()?.filter(|state| state.status == Status::Running) else {
        return Ok(None);
    };
    (state.status, state.reason) = (Status::Complete, "the bead has landed".into());
    state.landing =
        Some(Landed { commit: Some(landing.commit), reason: None, spec_changed: Vec::new() });
    folder.save(&state)?;
    Ok(Some(state))
}

/// For `--cleanup`, once the loop has ended and freed its bead.
pub fn clean_up(gate: &Gate, state: &State, observer: &dyn Observer) {
    let wanted = state.landing_options.cleanup && state.has_landed();
    let exists = || matches!(gate.repo.local_branch(&state.branch), Ok(Some(_)));
    let Some(tip) = state.tip.clone().filter(|_| wanted && exists()) else { return };
    // A process that another thread is starting shares the loop's lock for an instant.
    for _ in (0..100).take_while(|_| branch::has_live_loop(&gate.store, &state.bead)) {
        std::thread::sleep(Duration::from_millis(10));
    }
    match target(gate, state) {
        Ok((_, config)) => {
            let branch = Branch { name: state.branch.clone(), remote: None, tip };
            land::cleanup::run(gate, &branch, &config, observer);
        }
        Err(error) => observer.warn(&format!("kept {}: {error}", state.branch)),
    }
}

/// Collects what the closing summary shows. Errors are ignored: a partial summary beats none.
pub fn sum_up(cx: &LoopContext<'_>, state: &mut State) {
    let gate = cx.gate;
    let changed = || -> Result<Vec<String>> {
        let (tip, target) =
            (commit::tip(&cx.gate.repo, state)?, policy::receiver(&gate.repo, &state.target)?);
        let fork = target.base.map(|base| gate.repo.merge_base(&base, &tip)).transpose()?;
        fork.flatten().map_or(Ok(Vec::new()), |fork| gate.repo.changed(&fork, &tip))
    };
    // Once the bead has landed there is no difference left to list.
    let changed = changed().ok().filter(|changed| !changed.is_empty());
    if let Ok(stored) = lookup::raw_spec(gate, &state.bead) {
        let text = stored.map(|raw| text::decode(&raw.bytes).unwrap_or_default());
        state.spec_changed = text != cx.inputs.spec_text;
    }
    if let Some(mut changed) = changed {
        state.file_count = changed.len();
        changed.truncate(LISTED_FILES);
        state.files_changed = changed;
    }
}
