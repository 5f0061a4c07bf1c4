//! The test guard: the target's tests must keep running, and keep passing.
//!
//! `suite` runs the tests on other trees, `identity` pairs them up, `compare` says what became of
//! each, and `inspect` drives those for one tree. This file decides what a bead answers for.

mod compare;
mod identity;
mod inspect;
mod suite;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::criteria;
use super::job::Job;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::approvals;
use crate::gate::bead::subject::Subject;
use crate::git::{Authorship, Merged};
use crate::model::{Cause, CriterionResult, InRun, Oid, TESTS_REWRITTEN, TESTS_SILENCED, Verdict};
use crate::spec::{Config, Criterion, Globs};
use crate::store::digest;
use crate::text;
use compare::{Change, Finding};
use inspect::{Inspection, Inspector};
use suite::Suite;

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
        it.blocks() && (job.options.fail_fast || suite::is_member(it) && it.exit_code != Some(0))
    };
    if verdict.criteria.iter().any(stops) {
        return Ok(criteria.iter().map(CriterionResult::skipped).map(assigned).collect());
    }
    let waivers =
        beads.iter().map(|bead| Waiver::of(gate, bead, &criteria)).collect::<Result<Vec<_>>>()?;
    let key = (criteria::fingerprint(&gate.repo, job)?, gate.repo.tree_of(base)?, guard, &waivers);
    let file = format!("cache/guard-{}.json", digest(&key));
    if let Some(Remembered { results }) = gate.store.recall(&file).filter(|_| verdict.cached) {
        return Ok(results.into_iter().map(assigned).collect());
    }
    let suite = Suite { gate, job, events };
    let runs = suite.remember(job.commit, &verdict.criteria)?;
    let inspector = Inspector { suite: &suite, base, paths: Globs::new(&guard.paths)? };
    let mut inspection =
        inspector.inspect(job.commit, &runs.map_or_else(|| suite.results_on(job.commit), Ok)?)?;
    excuse(&inspector, beads, &waivers, &mut inspection.findings)?;
    let results: Vec<_> =
        criteria.iter().map(|criterion| assigned(result_of(criterion, &inspection))).collect();
    if !inspection.is_provisional && !results.iter().any(CriterionResult::blocks) {
        gate.store.save(&file, &Remembered { results: results.clone() })?;
    }
    Ok(results)
}

/// What a person has allowed one bead.
#[derive(Serialize)]
struct Waiver<'a> {
    patterns: &'a [String],
    /// The names of the criteria that are signed off.
    approved: Vec<&'a str>,
}

impl<'a> Waiver<'a> {
    fn of(gate: &Gate, bead: &'a Subject, criteria: &'a [Criterion]) -> Result<Self> {
        let mut approved = Vec::new();
        for criterion in criteria {
            if approvals::is_approved(&gate.store, bead, criterion)? {
                approved.push(criterion.name.as_str());
            }
        }
        Ok(Self { patterns: &bead.spec.changes_tests, approved })
    }
}

fn criterion_of(finding: &Finding) -> &'static str {
    if finding.change == Change::Rewritten { TESTS_REWRITTEN } else { TESTS_SILENCED }
}

/// Drops the findings that come from a person's plain commits, and those that a person has allowed.
/// A bead's waiver covers only what that bead does, whatever lands along with it.
fn excuse(
    inspector: &Inspector<'_>,
    beads: &[&Subject],
    waivers: &[Waiver<'_>],
    findings: &mut Vec<Finding>,
) -> Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    if let Some(theirs) = findings_with_only(inspector, beads, findings)? {
        findings.retain(|finding| theirs.contains(finding));
    }
    for (bead, waiver) in beads.iter().zip(waivers) {
        let patterns = Globs::new(waiver.patterns)?;
        let is_allowed =
            |it: &Finding| waiver.approved.contains(&criterion_of(it)) || it.is_among(&patterns);
        if beads.len() == 1 {
            findings.retain(|finding| !is_allowed(finding));
        } else if findings.iter().any(is_allowed) {
            let own = findings_with_only(inspector, &[bead], findings)?.unwrap_or_default();
            findings.retain(|finding| !(is_allowed(finding) && own.contains(finding)));
        }
    }
    Ok(())
}

/// The findings on the target with nothing but these beads; `None` if that cannot be told.
/// `known` are those of the job's own tree.
fn findings_with_only(
    inspector: &Inspector<'_>,
    beads: &[&Subject],
    known: &[Finding],
) -> Result<Option<HashSet<Finding>>> {
    let (repo, suite) = (&inspector.suite.gate.repo, inspector.suite);
    let mut commit: Oid = inspector.base.clone();
    for bead in beads {
        // Only a part of such a bead arrives, so its tip says nothing.
        let merged = if bead.whole { repo.merge_trees(&commit, &bead.tip).ok() } else { None };
        let Some(Merged::Clean(tree)) = merged else { return Ok(None) };
        commit = repo.commit_tree(
            &tree,
            &[commit, bead.tip.clone()],
            "beads alone",
            Authorship::Scratch,
        )?;
    }
    if repo.tree_of(&commit)? == repo.tree_of(suite.job.commit)? {
        return Ok(Some(known.iter().cloned().collect()));
    }
    let runs = suite.results_on(&commit)?;
    let Inspection { findings, is_provisional, .. } = inspector.inspect(&commit, &runs)?;
    let is_complete = !is_provisional && runs.iter().all(|run| run.exit_code == Some(0));
    Ok(is_complete.then(|| findings.into_iter().collect()))
}

fn result_of(criterion: &Criterion, inspection: &Inspection) -> CriterionResult {
    let is_its = |finding: &&Finding| criterion_of(finding) == criterion.name;
    let findings: Vec<&Finding> = inspection.findings.iter().filter(is_its).collect();
    let line = |finding: &&Finding| {
        let what = match finding.change {
            Change::Skipped => "skipped, or expected to fail",
            Change::Gone => "no longer run",
            Change::FailsUnnoticed => "failing, though the command exits with 0",
            Change::Rewritten => "passing only as the bead has changed it",
        };
        format!("{}: {what}\n", text::one_line(&finding.label()))
    };
    let mut list: String = findings.iter().take(LISTED).map(line).collect();
    if findings.len() > LISTED {
        list += &format!("and {} more\n", findings.len() - LISTED);
    }
    let names = text::some_of(&findings.iter().map(|it| it.name.clone()).collect::<Vec<_>>());
    let mut result = CriterionResult { excerpt: list, ..CriterionResult::passed(criterion) };
    let (cause, what) = if criterion.name == TESTS_SILENCED {
        result.warnings.clone_from(&inspection.warnings);
        result.tests_added = Some(inspection.tests_added);
        (Cause::TestsSilenced, "silences tests of the target")
    } else {
        (Cause::TestsRewritten, "changes what tests of the target expect")
    };
    if findings.is_empty() { result } else { result.failing(cause, &format!("{what}: {names}")) }
}
