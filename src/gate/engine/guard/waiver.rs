//! Which findings count against the beads, once plain commits and waivers are set aside.

use std::collections::HashSet;

use serde::Serialize;

use super::compare::Finding;
use super::inspect::{Inspection, Inspector};
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::subject::Subject;
use crate::gate::engine::job::Job;
use crate::gate::engine::{holds, stack};
use crate::spec::{Criterion, Globs};

/// What a person has allowed one bead.
#[derive(Serialize)]
pub struct Waiver<'a> {
    patterns: &'a [String],
    /// The names of the criteria that are signed off.
    approved: Vec<&'a str>,
}

impl<'a> Waiver<'a> {
    pub fn of(
        gate: &Gate,
        job: Job<'_>,
        bead: &'a Subject,
        criteria: &'a [Criterion],
    ) -> Result<Self> {
        let mut approved = Vec::new();
        for criterion in criteria {
            if holds::is_approved(gate, job, bead, criterion)? {
                approved.push(criterion.name.as_str());
            }
        }
        Ok(Self { patterns: &bead.spec.changes_tests, approved })
    }
}

/// Drops the findings that come from a person's plain commits, and those that a person has allowed.
/// A bead's waiver covers only what that bead does, and not what lands beside or below it.
pub fn excuse(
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
    let patterns =
        waivers.iter().map(|waiver| Globs::new(waiver.patterns)).collect::<Result<Vec<_>>>()?;
    let allows = |at: usize, finding: &Finding| {
        waivers[at].approved.contains(&finding.criterion()) || finding.is_among(&patterns[at])
    };
    findings.retain(|finding| !(0..beads.len()).all(|at| allows(at, finding)));
    let known = findings.clone();
    for at in 0..beads.len() {
        if !findings.iter().any(|finding| allows(at, finding)) {
            continue;
        }
        let below = stack::needed_by(&inspector.suite.gate.repo, inspector.base, beads, at)?;
        let mut group: Vec<&Subject> = below.iter().map(|at| beads[*at]).collect();
        let before = match group.is_empty() {
            true => Some(HashSet::new()),
            false => findings_with_only(inspector, &group, &known)?,
        };
        group.push(beads[at]);
        let after = findings_with_only(inspector, &group, &known)?.unwrap_or_default();
        let is_its_own =
            |finding: &Finding| before.as_ref().is_some_and(|earlier| !earlier.contains(finding));
        findings.retain(|finding| {
            let is_covered = is_its_own(finding) || below.iter().all(|at| allows(*at, finding));
            !(allows(at, finding) && after.contains(finding) && is_covered)
        });
    }
    Ok(())
}

/// The findings on the target with nothing but these beads; `None` if that cannot be told.
/// `known` are those of the inspector's own tree.
fn findings_with_only(
    inspector: &Inspector<'_>,
    beads: &[&Subject],
    known: &[Finding],
) -> Result<Option<HashSet<Finding>>> {
    let repo = &inspector.suite.gate.repo;
    let suite = inspector.suite;
    let Some(commit) = stack::with_beads(suite.gate, inspector.base, beads)? else {
        return Ok(None);
    };
    if repo.tree_of(&commit)? == repo.tree_of(inspector.commit)? {
        return Ok(Some(known.iter().cloned().collect()));
    }
    let runs = suite.results_on(&commit)?;
    let Inspection { findings, is_provisional, .. } =
        Inspector { commit: &commit, ..*inspector }.inspect(&runs)?;
    let is_complete = !is_provisional && runs.iter().all(|run| run.exit_code == Some(0));
    Ok(is_complete.then(|| findings.into_iter().collect()))
}
