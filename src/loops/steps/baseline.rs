//! Failures that the target has too, and that are therefore not the agent's to fix.

use super::context::LoopContext;
use crate::error::{Code, Failure, Result, contain};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::subject::Subject;
use crate::gate::engine::{Job, Options, judge};
use crate::gate::policy;
use crate::loops::state::progress::Progress;
use crate::loops::state::record::Findings;
use crate::model::{BeadId, CriterionResult, ProgressOnly, Verdict};
use crate::spec::Criterion;

/// The required criteria that fail on the target alone; none if it cannot be judged.
fn failures_of_target(cx: &LoopContext<'_>, subjects: &[Subject]) -> Result<Vec<CriterionResult>> {
    Ok(judge_target(cx, subjects, None)?
        .map(|verdict| verdict.blocking().cloned().collect())
        .unwrap_or_default())
}

pub fn fails_setup_too(cx: &LoopContext<'_>) -> Result<bool> {
    let nothing = Criterion::new("check", Some("true".into()));
    Ok(judge_target(cx, &[], Some(nothing))?
        .is_err_and(|failure| failure.code == Code::SetupFailed))
}

/// `only` takes the place of the repository's criteria.
fn judge_target(
    cx: &LoopContext<'_>,
    subjects: &[Subject],
    only: Option<Criterion>,
) -> Result<Result<Verdict, Failure>> {
    let (receiver, mut config) = cx.target()?;
    config.criteria = only.map_or(config.criteria, |only| vec![only]);
    let commit = receiver.require_base()?;
    let job = Job {
        commit,
        base: Some(commit),
        branch: &receiver.name,
        config: &config,
        subjects,
        options: Options::default(),
    };
    contain(judge::commit(cx.gate, job, &ProgressOnly(cx.observer)))
}

/// Whether only repository-wide commands fail, each in the same way as on the target.
pub fn is_target_red(cx: &LoopContext<'_>, findings: &Findings) -> Result<bool> {
    let failed: Vec<&CriterionResult> =
        findings.blocking().filter(|result| !result.holds()).collect();
    if failed.is_empty()
        || !failed.iter().all(|result| result.repository_wide && result.command.is_some())
    {
        return Ok(false);
    }
    let on_target = failures_of_target(cx, &[])?;
    Ok(failed.iter().all(|ours| on_target.iter().any(|theirs| fail_alike(ours, theirs))))
}

/// By the failing tests or, where none is named, by the last line without its times and counts.
fn fail_alike(ours: &CriterionResult, theirs: &CriterionResult) -> bool {
    let manner = |result: &CriterionResult| {
        let mut signs: Vec<String> =
            result.failing_tests().iter().map(|test| test.name.clone()).collect();
        if signs.is_empty() {
            signs.push(result.output.replace(|c: char| c.is_ascii_digit(), ""));
        }
        signs.sort();
        (
            result.name.clone(),
            result.exit_code,
            result.tests.as_ref().map(|tests| tests.failed),
            signs,
        )
    };
    manner(ours) == manner(theirs)
}

/// In a backlog, later work may outdate what an earlier bead checked. These are the companions'
/// criteria that fail in `results`, and on the target too.
pub fn outdated(
    cx: &LoopContext<'_>,
    progress: &Progress,
    results: &[CriterionResult],
) -> Result<Vec<(BeadId, String)>> {
    let failed = results.iter().filter(|result| result.refuses() && !result.repository_wide);
    let others: Vec<&BeadId> =
        failed.flat_map(|result| &result.bead).filter(|bead| **bead != cx.bead).collect();
    let mut outdated = Vec::new();
    if !cx.settings.in_backlog || others.is_empty() {
        return Ok(outdated);
    }
    let (policy, receiver) = policy::load_with_receiver(&cx.gate.repo, Some(&cx.settings.target))?;
    let survey = Survey::new(cx.gate, &policy, &receiver, &[])?;
    let mut subjects = progress.companions.landed(&survey, &cx.bead, &|_| ())?;
    subjects.retain(|subject| others.contains(&&subject.bead));
    if subjects.is_empty() {
        return Ok(outdated);
    }
    for result in failures_of_target(cx, &subjects)? {
        if let Some(bead) = result.bead
            && !result.repository_wide
        {
            cx.note(&format!("{} of {bead} fails on the target too, and is left out", result.name));
            outdated.push((bead, result.name));
        }
    }
    Ok(outdated)
}
