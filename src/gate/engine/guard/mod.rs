//! The test guard: the target's tests must keep running, and keep passing.
//!
//! `suite` runs the tests on other trees, `identity` pairs them up, `compare` says what became of
//! each, and `varying` deals with ids that change. `inspect` drives those for one tree, `waiver` sets
//! aside what is allowed, and `turns` takes a batch apart where that could change the answer.

mod compare;
mod identity;
mod inspect;
mod suite;
mod turns;
mod varying;
mod waiver;

use serde::{Deserialize, Serialize};

use super::criteria;
use super::job::Job;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::subject::Subject;
use crate::model::{Cause, CriterionResult, InRun, TESTS_REWRITTEN, TESTS_SILENCED, Verdict};
use crate::spec::{Config, Criterion, Globs};
use crate::store::{Record, Stored, digest};
use crate::text;
use compare::{Change, Finding};
use inspect::{Inspection, Inspector};
pub(super) use suite::{Suite, unless_broken};
use waiver::Waiver;

/// How many tests a result lists.
const LISTED: usize = 50;

/// The guard's two criteria, if the config has the guard. A person may sign either off.
pub fn criteria(config: &Config) -> Vec<Criterion> {
    let Some(guard) = &config.tests else { return Vec::new() };
    let criterion = |name: &str, severity, check: &str| Criterion {
        severity,
        check: Some(check.into()),
        ..Criterion::new(name, None)
    };
    vec![
        criterion(
            TESTS_SILENCED,
            guard.silenced,
            "The bead may skip or remove tests of the target.",
        ),
        criterion(
            TESTS_REWRITTEN,
            guard.rewritten,
            "The bead may change what tests of the target expect.",
        ),
    ]
}

#[derive(Serialize, Deserialize)]
struct Remembered {
    results: Vec<CriterionResult>,
}

impl Stored for Remembered {
    const RECORD: Record = Record::Guard;
}

/// The results of the guard's criteria for `beads`, given the verdict on all the others.
pub fn judge(
    gate: &Gate,
    job: Job<'_>,
    beads: &[&Subject],
    verdict: &Verdict,
    events: InRun<'_>,
) -> Result<Vec<CriterionResult>> {
    let (Some(guard), Some(base), [_, ..]) = (&job.config.tests, job.base, beads) else {
        return Ok(Vec::new());
    };
    let owner = if let [only] = beads { Some(only.bead.clone()) } else { None };
    let assigned = |result| CriterionResult {
        bead: owner.clone(),
        repository_wide: owner.is_none(),
        ..result
    };
    let criteria = criteria(job.config);
    // A suite that fails already refuses the bead, and its list of tests may be cut short.
    let stops = |it: &CriterionResult| {
        it.refuses() && (job.options.fail_fast || suite::is_member(it) && it.exit_code != Some(0))
    };
    if verdict.criteria.iter().any(stops) {
        return Ok(criteria.iter().map(CriterionResult::skipped).map(assigned).collect());
    }
    let waivers = beads
        .iter()
        .map(|bead| Waiver::of(gate, job, bead, &criteria))
        .collect::<Result<Vec<_>>>()?;
    // In a batch, what each bead did on the way to the tree matters too.
    let tips: Vec<_> = beads.iter().map(|bead| &bead.tip).filter(|_| beads.len() > 1).collect();
    let key = (criteria::fingerprint(gate, job)?, gate.repo.tree_of(base)?, guard, &waivers, tips);
    let key = digest(&key);
    if let Some(Remembered { results }) = gate.store.recall(&key).filter(|_| verdict.cached) {
        return Ok(results.into_iter().map(assigned).collect());
    }
    let suite = Suite { gate, job, events };
    let runs = match suite.remember(job.commit, &verdict.criteria)? {
        Some(runs) => runs,
        None => suite.results_on(job.commit)?,
    };
    let paths = &Globs::new(&guard.paths)?;
    let inspector = Inspector { suite: &suite, paths, base, commit: job.commit };
    let mut inspection = inspector.inspect(&runs)?;
    waiver::excuse(&inspector, beads, &waivers, &mut inspection.findings)?;
    turns::refine(&inspector, beads, &waivers, &runs, &mut inspection)?;
    let results: Vec<_> =
        criteria.iter().map(|criterion| assigned(result_of(criterion, &inspection))).collect();
    if !inspection.is_provisional && !results.iter().any(CriterionResult::blocks) {
        gate.store.save(&key, &Remembered { results: results.clone() })?;
    }
    Ok(results)
}

fn result_of(criterion: &Criterion, inspection: &Inspection) -> CriterionResult {
    let is_its = |finding: &&Finding| finding.criterion() == criterion.name;
    let findings: Vec<&Finding> = inspection.findings.iter().filter(is_its).collect();
    let line = |finding: &&Finding| {
        let what = match finding.change {
            Change::Skipped => "skipped, or expected to fail",
            Change::Gone => "no longer run",
            Change::FailsUnnoticed => "failing, though the command exits with 0",
            Change::Rewritten => "passing only as the bead has changed it",
            Change::Unknown => "so the tests cannot be compared",
        };
        let joint = if finding.change == Change::Unknown { ',' } else { ':' };
        format!("{}{joint} {what}\n", text::one_line(&finding.label()))
    };
    let mut list: String = findings.iter().take(LISTED).map(line).collect();
    if findings.len() > LISTED {
        list += &format!("and {} more\n", findings.len() - LISTED);
    }
    let names =
        text::some_of(&findings.iter().map(|finding| finding.name.clone()).collect::<Vec<_>>());
    let mut result = CriterionResult { excerpt: list, ..CriterionResult::passed(criterion) };
    let (cause, what) = if criterion.name == TESTS_SILENCED {
        result.warnings.clone_from(&inspection.warnings);
        result.tests_added = Some(inspection.tests_added);
        (Cause::TestsSilenced, "silences tests of the target")
    } else {
        (Cause::TestsRewritten, "changes what tests of the target expect")
    };
    if findings.is_empty() {
        result
    } else if findings.iter().all(|finding| finding.change == Change::Unknown) {
        result.failing(Cause::NeedsSignOff, &format!("the tests cannot be compared: {names}"))
    } else {
        result.failing(cause, &format!("{what}: {names}"))
    }
}
