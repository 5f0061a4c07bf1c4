//! Where each open bead conflicts with the target.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::gate::arrival::absorbed;
use crate::gate::arrival::survey::Survey;
use crate::git::{Branch, Merged};
use crate::model::Oid;
use crate::run;
use crate::store::{Record, Stored};

/// The conflicting paths of each tip, for one commit of the target.
#[derive(Default, Serialize, Deserialize)]
struct Conflicts {
    base: Option<Oid>,
    by_tip: BTreeMap<Oid, Vec<String>>,
}

impl Stored for Conflicts {
    const RECORD: Record = Record::Conflicts;
}

pub fn with_target(survey: &Survey<'_>, open: &[Branch]) -> Result<BTreeMap<Oid, Vec<String>>> {
    let Some(base) = &survey.receiver.base else { return Ok(BTreeMap::new()) };
    let gate = survey.gate;
    let known =
        gate.store.recall::<Conflicts>("").filter(|known| known.base.as_ref() == Some(base));
    let mut by_tip = known.unwrap_or_default().by_tip;
    let mut unknown = Vec::new();
    for tip in open.iter().map(|branch| &branch.tip).filter(|tip| !by_tip.contains_key(tip)) {
        let reach = survey.graph.reach(tip);
        if !reach.is_empty()
            && !reach.iter().any(|commit| survey.graph.parents(commit).contains(base))
        {
            unknown.push((absorbed::among(survey, reach.into_iter())?, tip));
        }
    }
    let plain: Vec<&Oid> =
        unknown.iter().filter(|(absorbed, _)| absorbed.is_empty()).map(|(_, tip)| *tip).collect();
    let worked = !unknown.is_empty();
    if !plain.is_empty()
        && let Some(found) = gate.repo.conflicts_of_each(base, &plain)
    {
        by_tip.extend(plain.into_iter().cloned().zip(found));
        unknown.retain(|(absorbed, _)| !absorbed.is_empty());
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    // A merge that git cannot even attempt is for `verify` to explain.
    let found = run::in_parallel(&unknown, cores, |_, (absorbed, tip)| {
        match gate.repo.merge_over(base, absorbed, tip) {
            Ok(Merged::Conflict(paths)) => paths,
            _ => Vec::new(),
        }
    });
    by_tip.extend(unknown.iter().map(|(_, tip)| (*tip).clone()).zip(found));
    let conflicts = Conflicts { base: Some(base.clone()), by_tip };
    if worked {
        // Only a cache, and `.git` may be read-only.
        gate.store.save("", &conflicts).ok();
    }
    Ok(conflicts.by_tip)
}
