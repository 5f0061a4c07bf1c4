//! Landed beads, to be judged on the target as it is now.

use std::collections::BTreeSet;

use anyhow::bail;

use super::prepare::Prepared;
use crate::context::Gate;
use crate::error::{Code, Failure, Result, contain};
use crate::gate::arrival::candidate::Candidate;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::specs;
use crate::gate::bead::subject::Subject;
use crate::gate::engine::{Job, Options, judge, narrow};
use crate::gate::landed::lasting;
use crate::gate::landed::standing::{self, Bead, Standing};
use crate::gate::policy;
use crate::git::Branch;
use crate::model::{BeadId, BranchName, Observer, ProgressOnly, Reason, Refusal};
use crate::text::quote;

/// With none `named`, every bead that has a spec and whose work the target holds.
pub(super) fn prepare(
    survey: &Survey<'_>,
    named: &[BeadId],
) -> Result<Vec<(BeadId, Result<Prepared, Failure>)>> {
    let mut beads = named.to_vec();
    if named.is_empty() {
        let records = survey.gate.store.bead_records();
        let landed = records
            .filter(|record| record.landing.as_ref().is_some_and(|landing| landing.spec.is_some()));
        beads.extend(landed.map(|record| BeadId::from(record.bead)));
        beads.extend(specs::noted_beads(&survey.gate.repo)?);
        beads.sort();
        beads.dedup();
    }
    let mut found = standing::of_named(survey, &beads)?;
    found.retain(|bead| !named.is_empty() || bead.standing.is_on_target());
    found
        .into_iter()
        .map(|bead| Ok((bead.id.clone(), contain(prepare_one(survey, &bead))?)))
        .collect()
}

fn prepare_one(survey: &Survey<'_>, bead: &Bead) -> Result<Prepared> {
    let target = &survey.receiver.name;
    let id = &bead.id;
    let (Standing::Landed(landing, _) | Standing::Reopened(landing)) = &bead.standing else {
        bail!(
            Code::Usage
                .because(format!("{target} does not hold the work of {id}"))
                .hint(format!("judge an open bead with `git ralph verify {}`", quote(id)))
        );
    };
    let subject =
        lasting::criteria(survey.gate, id, landing)?.ok_or_else(|| specs::not_found(id))?;
    let tip = survey.receiver.require_base()?;
    let warnings = subject.warnings.clone();
    let candidate = Candidate {
        bead: id.clone(),
        branch: Branch { name: target.clone(), remote: None, tip: tip.clone() },
        subjects: vec![subject],
        commits: Vec::new(),
        absorbed: Vec::new(),
        needs: Vec::new(),
        wording: None,
        caught_up_with: None,
    };
    Ok(Prepared { candidate, commit: tip.clone(), warnings })
}

/// Checks these landed beads on the target, and again those that were found broken before. All share
/// one run. Returns those that fail, each with what does, and notes that for `summary`.
pub fn recheck(
    gate: &Gate,
    target: &BranchName,
    landed: &[BeadId],
    observer: &dyn Observer,
) -> Result<Vec<(BeadId, String)>> {
    let earlier = gate.store.bead_records().filter(|record| record.broken.is_some());
    let beads: BTreeSet<BeadId> =
        earlier.map(|record| record.bead.into()).chain(landed.iter().cloned()).collect();
    if beads.is_empty() {
        return Ok(Vec::new());
    }
    let (policy, receiver) = policy::load_with_receiver(&gate.repo, Some(target))?;
    let tip = receiver.require_base()?;
    let mut config = receiver.config(&gate.repo)?;
    let mut subjects = Vec::new();
    let mut has_just_passed = false;
    for bead in standing::of_named(&Survey::new(gate, &policy, &receiver, &[])?, &beads)? {
        let Standing::Landed(landing, _) = &bead.standing else { continue };
        // A forge may have merged a tree that nobody has judged.
        if landing.commit == *tip && gate.repo.local_branch(target)?.is_some() {
            has_just_passed = true;
        } else {
            subjects.extend(lasting::criteria(gate, &bead.id, landing)?);
        }
    }
    if has_just_passed {
        // So have the repository's own commands, which need not run again.
        for Subject { spec, .. } in &mut subjects {
            spec.criteria
                .retain(|own| own.prepares() || !config.criteria.iter().any(|it| it.repeats(own)));
        }
        config.criteria = narrow::only(&config.criteria, |_| None, true);
    }
    let mut broken = Vec::new();
    if subjects.iter().any(|subject| !has_just_passed || !subject.spec.criteria.is_empty()) {
        let options = Options::default();
        let job = Job {
            commit: tip,
            base: Some(tip),
            branch: target,
            config: &config,
            subjects: &subjects,
            options,
        };
        let attempt = judge::attempt(gate, job, &ProgressOnly(observer))?;
        let verdict = attempt.result.clone()?;
        for Subject { bead, .. } in &subjects {
            let mut own = verdict.clone();
            own.criteria.retain(|result| result.bead.as_ref().is_none_or(|owner| owner == bead));
            if !own.passed() {
                broken.push((bead.clone(), Refusal::by_verdict(Reason::Failed, &own).cause));
            }
        }
        if !broken.is_empty() {
            attempt.record(
                &gate.store,
                &broken.iter().map(|(bead, _)| bead.clone()).collect::<Vec<_>>(),
            )?;
        }
    }
    for bead in &beads {
        let cause = broken.iter().find(|(other, _)| other == bead).map(|(_, cause)| cause.clone());
        gate.store.update_bead(bead, |record| record.broken = cause)?;
    }
    Ok(broken)
}
