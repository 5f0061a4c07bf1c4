//! A suite that ran no test fails, unless the target has none yet.

use super::guard::{Suite, unless_broken};
use super::job::Job;
use super::results::is_undecided;
use crate::context::Gate;
use crate::error::Result;
use crate::model::{CriterionResult, EventKind, InRun, Verdict};
use crate::project;

/// For a verdict on a commit.
pub fn decide(gate: &Gate, job: Job<'_>, verdict: &mut Verdict, events: InRun<'_>) -> Result<()> {
    decide_by(job, verdict, events, |result| {
        // The files come first: a runner that finds no test here may find none on the target either.
        if shows_tests(gate, job, result)? {
            return Ok(true);
        }
        let Some(base) = job.base else { return Ok(false) };
        let runs = unless_broken(Suite { gate, job, events }.results_on(base))?.unwrap_or_default();
        Ok(runs.iter().any(|run| run.name == result.name && run.ran() > 0))
    })
}

/// For a verdict on a folder, where no gate worktree may be at hand to run the target in.
pub fn decide_by_files(
    gate: &Gate,
    job: Job<'_>,
    verdict: &mut Verdict,
    events: InRun<'_>,
) -> Result<()> {
    decide_by(job, verdict, events, |result| shows_tests(gate, job, result))
}

fn shows_tests(gate: &Gate, job: Job<'_>, result: &CriterionResult) -> Result<bool> {
    let Some(base) = job.base else { return Ok(false) };
    project::has_tests(&gate.repo, base, result.command.as_deref().unwrap_or_default(), None)
}

fn decide_by(
    job: Job<'_>,
    verdict: &mut Verdict,
    events: InRun<'_>,
    target_has_tests: impl Fn(&CriterionResult) -> Result<bool>,
) -> Result<()> {
    for result in verdict.criteria.iter_mut().filter(|result| is_undecided(job.config, result)) {
        if target_has_tests(result)? {
            *result = result.clone().without_tests();
        } else {
            result.warnings.push("it ran no tests, and the target has none yet".into());
        }
        events.emit(EventKind::Judged { result: Box::new(result.clone()) });
    }
    Ok(())
}
