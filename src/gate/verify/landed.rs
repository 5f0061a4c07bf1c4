//! Landed beads, to be judged on the target as it is now.

use anyhow::bail;

use super::prepare::Prepared;
use crate::error::{Code, Failure, Result, contain};
use crate::gate::arrival::candidate::Candidate;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::specs;
use crate::gate::landed::lasting;
use crate::gate::landed::standing::{self, Bead, Standing};
use crate::git::Branch;
use crate::model::BeadId;
use crate::text::quote;

/// With none `named`, every bead that has a spec and whose work the target holds.
pub fn prepare(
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
    found.retain(|bead| !named.is_empty() || bead.standing.is_held());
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
    };
    Ok(Prepared { candidate, commit: tip.clone(), warnings })
}
