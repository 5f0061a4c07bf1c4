//! A suite that ran no test fails, unless the target has none yet.

use super::guard::{Suite, unless_broken};
use super::job::Job;
use super::results::is_undecided;
use crate::context::Gate;
use crate::error::Result;
use crate::model::{EventKind, InRun, Verdict};
use crate::project;

/// For a verdict on a commit.
pub fn decide(gate: &Gate, job: Job<'_>, verdict: &mut Verdict, events: InRun<'_>) -> Result<()> {
    decide_by(job, verdict, events, || {
        // The files come first: a runner that finds no test here may find none on the target either.
        let Some(base) = job.base else { return Ok(false) };
        if project::has_tests(&gate.repo, base, None)? {
            return Ok(true);
        }
        let runs = unless_broken(Suite { gate, job, events }.results_on(base))?;
        Ok(runs.is_ok_and(|runs| runs.iter().any(|run| run.ran() > 0)))
    })
}

/// For a verdict on a folder, where no gate worktree may be at hand to run the target in.
pub fn decide_by_files(
    gate: &Gate,
    job: Job<'_>,
    verdict: &mut Verdict,
    events: InRun<'_>,
) -> Result<()> {
    decide_by(job, verdict, events, || match job.base {
        Some(base) => project::has_tests(&gate.repo, base, None),
        None => Ok(false),
    })
}

fn decide_by(
    job: Job<'_>,
    verdict: &mut Verdict,
    events: InRun<'_>,
    target_has_tests: impl FnOnce() -> Result<bool>,
) -> Result<()> {
    let undecided: Vec<_> =
        verdict.criteria.iter_mut().filter(|result| is_undecided(job.config, result)).collect();
    if undecided.is_empty() {
        return Ok(());
    }
    let fails = target_has_tests()?;
    for result in undecided {
        if fails {
            *result = result.clone().without_tests();
        } else {
            result.warnings.push("it ran no tests, and the target has none yet".into());
        }
        events.emit(EventKind::Judged { result: Box::new(result.clone()) });
    }
    Ok(())
}
