//! Landed beads, to be judged on the target as it is now.

use anyhow::bail;

use super::prepare::Prepared;
use crate::error::{Code, Failure, Result, contain};
use crate::gate::arrival::candidate::Candidate;
use crate::gate::arrival::survey::Survey;
use crate::gate::arrival::{lookup, prerequisites};
use crate::gate::bead::specs;
use crate::gate::bead::subject::Subject;
use crate::git::Branch;
use crate::model::{BeadId, StoredSpec};
use crate::text::quote;

/// With none `named`, every bead that has a spec and whose work the target holds.
pub fn prepare(
    survey: &Survey<'_>,
    named: &[BeadId],
) -> Result<Vec<(BeadId, Result<Prepared, Failure>)>> {
    let mut beads = named.to_vec();
    if named.is_empty() {
        let records = survey.gate.store.bead_records();
        let landed = records.filter(|it| it.landing.as_ref().is_some_and(|it| it.spec.is_some()));
        beads.extend(landed.map(|record| BeadId::from(record.bead)));
        beads.extend(specs::noted_beads(&survey.gate.repo)?);
        beads.sort();
        beads.dedup();
    }
    let held = prerequisites::held(survey, beads.iter())?;
    beads.retain(|bead| !named.is_empty() || held.contains(bead));
    let prepare = |bead: &BeadId| {
        let target = &survey.receiver.name;
        if !held.contains(bead) {
            bail!(
                Code::Usage
                    .because(format!("{target} does not hold the work of {bead}"))
                    .hint(format!("judge an open bead with `git ralph verify {}`", quote(bead)))
            );
        }
        let (tip, stored) = (survey.receiver.require_base()?.clone(), spec_of(survey, bead)?);
        let (warnings, subjects) =
            (stored.warnings.clone(), vec![Subject::landed(bead, &tip, stored)]);
        let branch = Branch { name: target.clone(), remote: None, tip: tip.clone() };
        let (commits, absorbed, needs) = Default::default();
        let candidate =
            Candidate { bead: bead.clone(), branch, subjects, commits, absorbed, needs };
        Ok(Prepared { candidate, commit: tip, warnings })
    };
    beads.into_iter().map(|bead| Ok((bead.clone(), contain(prepare(&bead))?))).collect()
}

/// The bead's own note, where a person can update an outdated criterion. Else what it landed with.
fn spec_of(survey: &Survey<'_>, bead: &BeadId) -> Result<StoredSpec> {
    let landed_with = survey.gate.store.bead(bead)?.landing.and_then(|landing| landing.spec);
    let landed_with = landed_with.and_then(|it| StoredSpec::parse(it.as_bytes(), Some(bead)).ok());
    Ok(match (survey.sources.bead_note(bead)?, landed_with) {
        (Some(note), _) => note.parse(bead)?,
        (None, Some(stored)) => stored,
        (None, None) => {
            lookup::raw_spec(survey.gate, bead)?.ok_or(specs::not_found(bead))?.parse(bead)?
        }
    })
}
