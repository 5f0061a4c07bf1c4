//! Whether a bead's criteria show that it did something: they must fail without its work.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::job::{Job, Options};
use super::{criteria, narrow, stack};
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::subject::Subject;
use crate::model::{Cause, CriterionResult, InRun, Oid, PROOF, Status};
use crate::spec::{Config, Criterion, Globs, Severity};
use crate::store::{Record, Stored};

/// The bead's required criteria, on the target's code with the bead's tests.
#[derive(Default, Serialize, Deserialize)]
pub struct Proof {
    /// The names of those that pass there.
    pub passing: Vec<String>,
    /// Whether any fails there.
    pub holds: bool,
}

impl Stored for Proof {
    const RECORD: Record = Record::Proof;
}

pub fn run(gate: &Gate, job: Job<'_>, bead: &Subject, events: InRun<'_>) -> Result<Proof> {
    let is_required = |it: &Criterion| it.command.is_some() && it.severity == Severity::Required;
    let mut subject = Subject { violations: Vec::new(), ..bead.clone() };
    subject.spec.criteria = narrow::only(
        &bead.spec.criteria,
        |criterion| is_required(criterion).then(|| criterion.clone()),
        false,
    );
    let (Some(base), false) = (job.base, subject.spec.criteria.is_empty()) else {
        return Ok(Proof::default());
    };
    let config = Config {
        criteria: narrow::only(&job.config.criteria, |_| None, true),
        ..job.config.clone()
    };
    let commit = with_tests_of(gate, &without(gate, job, base, bead)?, &bead.tip, &config)?;
    let options = Options {
        fail_fast: false,
        fresh: false,
        no_cache: !job.options.may_recall(),
        ..job.options
    };
    let job = Job { commit: &commit, config: &config, subjects: &[subject], options, ..job };
    let key = criteria::fingerprint(gate, job)?;
    let is_cacheable = bead.spec.criteria.iter().all(|criterion| criterion.cache);
    if let Some(proof) = gate.store.recall(&key).filter(|_| is_cacheable && options.may_recall()) {
        return Ok(proof);
    }
    let mut results = criteria::aside(gate, job, events)?.criteria;
    results.retain(|result| !result.repository_wide && result.severity == Severity::Required);
    let holds = results.iter().any(|result| result.status == Status::Failed);
    results.retain(|result| result.status == Status::Passed);
    let proof = Proof { passing: results.into_iter().map(|result| result.name).collect(), holds };
    gate.store.save(&key, &proof)?;
    Ok(proof)
}

/// The target with the beads that this one needs, so that their work cannot be its proof.
fn without(gate: &Gate, job: Job<'_>, base: &Oid, bead: &Subject) -> Result<Oid> {
    let arriving: Vec<&Subject> =
        job.subjects.iter().filter(|subject| subject.is_arriving_bead()).collect();
    let Some(at) = arriving.iter().position(|other| other.bead == bead.bead) else {
        return Ok(base.clone());
    };
    let needed = stack::needed_by(&gate.repo, base, &arriving, at)?;
    let needed: Vec<&Subject> = needed.into_iter().map(|at| arriving[at]).collect();
    Ok(stack::with_beads(&gate.repo, base, &needed)?.unwrap_or_else(|| base.clone()))
}

/// The target with the test paths that the bead has changed, so that a test which checks nothing
/// does not fail there just because its file is missing.
fn with_tests_of(gate: &Gate, base: &Oid, tip: &Oid, config: &Config) -> Result<Oid> {
    let repo = &gate.repo;
    let Some(guard) = &config.tests else { return Ok(base.clone()) };
    let fork = repo.merge_base(base, tip)?.unwrap_or_else(|| base.clone());
    let paths = Globs::new(&guard.paths)?;
    let changed = repo.changed_paths(&fork, tip)?;
    let tests: std::collections::HashSet<PathBuf> =
        changed.into_iter().filter(|path| paths.matches(path)).collect();
    repo.commit_with_paths_of(base, tip, |path| tests.contains(path))
}

/// The result of the `proof` criterion. It is not tried on a tree that is refused already.
pub fn judge(
    gate: &Gate,
    job: Job<'_>,
    bead: &Subject,
    is_refused: bool,
    events: InRun<'_>,
) -> Result<CriterionResult> {
    let criterion = Criterion::new(PROOF, None);
    let result = match is_refused {
        true => CriterionResult::skipped(&criterion),
        false if run(gate, job, bead, events)?.holds => CriterionResult::passed(&criterion),
        false => CriterionResult::skipped(&criterion).failing(
            Cause::NotProven,
            "none of the bead's required criteria fails without its work; add a test that does",
        ),
    };
    Ok(CriterionResult { bead: Some(bead.bead.clone()), ..result })
}
