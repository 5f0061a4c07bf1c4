//! The end of a loop: its last commit, its landing, and what its summary needs.

use std::collections::HashMap;

use anyhow::bail;

use super::assess;
use super::base::Base;
use super::commit::{self, Checks};
use super::context::LoopContext;
use crate::error::{Code, Context, Result, contain};
use crate::gate::arrival::lookup;
use crate::gate::arrival::survey::Survey;
use crate::gate::engine::Options;
use crate::gate::land::outcome::BeadOutcome;
use crate::gate::land::request::{Request, Terms};
use crate::gate::landed::standing::{self, Standing};
use crate::gate::{hooks, land, policy};
use crate::loops::pulls::propose::{Proposer, Work};
use crate::loops::pulls::route::Route;
use crate::loops::state::State;
use crate::loops::state::progress::Progress;
use crate::loops::state::record::Findings;
use crate::model::ProgressOnly;
use crate::store::{Wording, digest};
use crate::text;

const COMPLETE: &str = "Ralph complete";

/// Criteria that pass from the start do not show that the agent did anything.
pub fn lacks_work(cx: &LoopContext<'_>, progress: &Progress) -> Result<bool> {
    let repo = &cx.gate.repo;
    let tip = cx.tip()?;
    let receiver = policy::receiver(repo, &cx.settings.target)?;
    let Some(fork) = Base::of(cx)?.fork(cx)? else { return Ok(false) };
    if repo.tree_of(&fork)? != repo.tree_of(&tip)? {
        return Ok(false);
    }
    // A bead that has landed differs in nothing either.
    let policy = policy::load(repo)?;
    let survey = Survey::new(cx.gate, &policy, &receiver, &[])?;
    let standing = standing::of_named(&survey, [&cx.bead])?.remove(0).standing;
    Ok(match (standing, &progress.first_commit) {
        // That landing was an earlier loop's, and a person has asked for more since.
        (Standing::Landed(landing, _) | Standing::Reopened(landing), Some(first)) => {
            progress.news.told > 0 && repo.is_ancestor(&landing.commit, first).unwrap_or(false)
        }
        (standing, _) => !standing.is_on_target() && !matches!(standing, Standing::Pushed(_)),
    })
}

/// Notes whether the agent finds that its task needs no change. If so, an empty commit gives a person
/// something to approve, and other beads something to build on.
pub fn note_no_change(cx: &LoopContext<'_>, needs_none: bool) -> Result<()> {
    cx.gate.store.update_bead(&cx.bead, |record| {
        record.of_loop.get_or_insert_default().needs_no_change = needs_none;
    })?;
    if needs_none {
        cx.bench().commit(&format!("{COMPLETE}: {} needs no change\n", cx.bead))?;
    }
    Ok(())
}

/// Makes an empty commit, so the tree that passed is still the tree at the tip.
pub fn commit_completion(cx: &LoopContext<'_>, progress: &Progress) -> Result<()> {
    let tip = cx.tip()?;
    if progress.first_commit.as_ref() == Some(&tip)
        || cx.gate.repo.commit(&tip)?.message.starts_with(COMPLETE)
        || !cx.bench().staged(&tip)?.is_empty()
    {
        return Ok(());
    }
    let is_verified = progress.findings.as_ref().is_some_and(Findings::verifies);
    let message = format!(
        "{COMPLETE}: {}\n\n- {}\n\nLoop: {}\nIterations: {}\nStatus: Complete{}\n",
        cx.settings.title,
        progress.last.summary,
        cx.bead,
        progress.iteration,
        if is_verified { "" } else { " (unverified)" }
    );
    match contain(commit::checked(cx, Checks::Message, message))? {
        Ok(message) => cx.bench().commit(&message)?,
        Err(failure) if failure.code == Code::HookRefused => return Ok(()),
        Err(failure) => bail!(failure),
    }
    let new = cx.tip()?;
    cx.gate.store.update_bead(&cx.bead, |record| {
        if let Some(verdict) = &mut record.last_verdict
            && verdict.tip == tip
        {
            verdict.tip = new;
        }
    })
}

pub fn land(cx: &LoopContext<'_>, state: &State) -> Result<BeadOutcome> {
    let bead = &cx.bead;
    let options = &cx.settings.landing_options;
    if options.pr {
        let route = &Route::labelled(&cx.gate.repo, &cx.settings.target)?;
        let proposer = Proposer {
            gate: cx.gate,
            route,
            options: Options::default(),
            observer: &ProgressOnly(cx.observer),
        };
        return proposer
            .bead(bead, Some(&Work { state, task: &cx.inputs.task, spec: cx.inputs.pinned() }));
    }
    let terms = Terms { spec: cx.inputs.pinned(), companions: state.progress.companions.clone() };
    let request = Request {
        beads: Some(vec![bead.clone()]),
        into: Some(&cx.settings.target),
        terms: HashMap::from([(bead.clone(), terms)]),
        strategy: options.strategy,
        push: options.push.then_some(hooks::check_publication),
        ..Request::default()
    };
    match contain(land::beads(cx.gate, &request, &ProgressOnly(cx.observer)))? {
        Ok(mut report) => report.beads.pop().context("the merge did not report on the bead"),
        Err(failure) => Ok(BeadOutcome::refused(bead, failure)),
    }
}

/// What the agent is to fix, after the gate has refused its work.
pub fn findings_of_refusal(cx: &LoopContext<'_>, outcome: BeadOutcome) -> Findings {
    let (problem, problem_output) = match outcome.error {
        Some(failure) => (failure.message, failure.detail),
        None => (format!("the work fails once it is merged with {}", cx.settings.target), None),
    };
    let said = format!("it goes back to the agent: {}", text::one_line(&problem));
    cx.note(&said);
    cx.log(&said);
    let judged =
        outcome.verdict.map(|verdict| assess::findings_of(cx, verdict)).unwrap_or_default();
    Findings { behind: true, problem: Some(problem), problem_output, ..judged }
}

/// Keeps the agent's words for the commit that lands its work, whenever that is.
pub fn note_wording(cx: &LoopContext<'_>, progress: &Progress) -> Result<()> {
    if progress.iteration == 0 {
        return Ok(());
    }
    let wording =
        Wording { subject: progress.subject.clone(), summary: progress.last.summary.clone() };
    cx.gate.store.update_bead(&cx.bead, |record| record.wording = Some(wording))
}

/// Whether the stored spec differs from the loop's. If so, the agent may have written it, and the
/// bead's record is told, so that `resume` does not take it up.
pub fn has_spec_changed(cx: &LoopContext<'_>) -> Result<bool> {
    let stored = lookup::raw_spec(cx.gate, &cx.bead)?;
    let text = stored.map(|raw| text::decode(&raw.bytes).unwrap_or_default());
    if text == cx.inputs.spec_text {
        return Ok(false);
    }
    let in_loop = text.as_ref().map(digest);
    cx.gate.store.update_bead(&cx.bead, |record| record.spec_stored_in_loop = in_loop)?;
    Ok(true)
}
