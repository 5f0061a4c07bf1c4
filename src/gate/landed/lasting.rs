//! What a landed bead must go on passing.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::standing::{self, Standing};
use crate::context::Gate;
use crate::error::{Result, contain};
use crate::gate::arrival::lookup;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::specs::RawSpec;
use crate::gate::bead::subject::{Role, Subject};
use crate::model::{BeadId, EventKind, Oid, StoredSpec};
use crate::spec::Criterion;
use crate::store::Landing;

/// The bead's current spec, so that a person can update a criterion which later work has outdated.
/// Without one, it is the spec that the bead landed with.
pub fn spec(gate: &Gate, bead: &BeadId, landing: &Landing) -> Result<Option<StoredSpec>> {
    let raw = lookup::raw_spec(gate, bead)?.or_else(|| RawSpec::of_landing(landing));
    Ok(raw.map(|raw| raw.parse(bead)).transpose()?)
}

/// The bead with those criteria of that spec which outlast a landing. No sign-off and no proof is
/// asked for again. `None` if it has no spec.
pub fn criteria(gate: &Gate, bead: &BeadId, landing: &Landing) -> Result<Option<Subject>> {
    let Some(mut stored) = spec(gate, bead, landing)? else { return Ok(None) };
    stored.spec.criteria.retain(Criterion::outlasts_landing);
    stored.spec.prove = Some(false);
    Ok(Some(Subject { role: Role::Landed, ..Subject::new(bead, &landing.tip, Some(stored)) }))
}

/// The beads that land beside another. Once one has landed, the other must not break it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Companions {
    pub named: Vec<BeadId>,
    /// If set, they are instead all the beads that the target has gained since this fork.
    pub since: Option<Fork>,
    /// Their criteria that fail on the target too, by name, and are left out.
    pub outdated: Vec<(BeadId, String)>,
}

/// Where a bead left the target.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fork {
    pub commit: Oid,
    /// Every later landing is recorded past this many bytes of the history.
    pub history: u64,
}

impl Companions {
    /// Those that the receiver holds now, with their lasting criteria. One whose spec cannot be read
    /// is left out, and `warn` is told.
    pub fn landed(
        &self,
        survey: &Survey<'_>,
        of: &BeadId,
        warn: &dyn Fn(&str),
    ) -> Result<Vec<Subject>> {
        let mut ids = match &self.since {
            Some(fork) => gained_since(survey, fork)?,
            None => self.named.iter().cloned().collect(),
        };
        ids.remove(of);
        // Most have not landed yet, and need no look at the target.
        ids.retain(|id| match survey.gate.store.bead(id) {
            Ok(record) => record.landing.is_some(),
            Err(error) => {
                warn(&format!("{error}; its criteria are left out"));
                false
            }
        });
        let mut subjects = Vec::new();
        for bead in standing::of_named(survey, &ids)? {
            let (Standing::Landed(landing, _) | Standing::Pushed(landing)) = &bead.standing else {
                continue;
            };
            match contain(criteria(survey.gate, &bead.id, landing))? {
                Ok(subject) => subjects.extend(subject),
                Err(failure) => warn(&format!("{}; its criteria are left out", failure.message)),
            }
        }
        for Subject { bead, spec, .. } in &mut subjects {
            spec.criteria.retain(|criterion| {
                criterion.cache && !self.outdated.contains(&(bead.clone(), criterion.name.clone()))
            });
        }
        subjects.retain(|subject| !subject.spec.criteria.is_empty());
        Ok(subjects)
    }
}

fn gained_since(survey: &Survey<'_>, fork: &Fork) -> Result<BTreeSet<BeadId>> {
    let mut beads = BTreeSet::new();
    let tip = survey.receiver.base.as_ref();
    if tip == Some(&fork.commit) {
        return Ok(beads);
    }
    let gained = survey.gate.repo.graph(tip, std::slice::from_ref(&fork.commit))?;
    for event in survey.gate.store.history_from(fork.history)? {
        if matches!(&event.kind, EventKind::Landing { commit, .. } if gained.contains(commit)) {
            beads.extend(event.beads);
        }
    }
    Ok(beads)
}
