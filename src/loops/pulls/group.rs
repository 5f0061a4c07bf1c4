//! Which pull request a bead goes on.

use std::collections::{BTreeSet, HashMap};

use anyhow::bail;

use super::record::PullRequest;
use super::route::Route;
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::forge::Forge;
use crate::gate::arrival::survey::Survey;
use crate::gate::landed::standing::{self, Standing};
use crate::gate::policy;
use crate::git::RemoteBranch;
use crate::model::{BeadId, PULL_PREFIX, id_of};
use crate::text;

/// The beads that have yet to land, each with those that it depends on or that depend on it.
pub struct Groups(HashMap<BeadId, Vec<BeadId>>);

impl Groups {
    pub fn read(gate: &Gate, route: &Route) -> Result<Self> {
        let (policy, receiver) = policy::load_with_receiver(&gate.repo, Some(&route.label()))?;
        let survey = Survey::new(gate, &policy, &receiver, &[])?;
        let mut beads = standing::of_all(&survey)?;
        beads.retain(|bead| {
            bead.standing.has_work_to_land()
                || matches!(bead.standing, Standing::Planned | Standing::Empty)
        });
        let mut links: HashMap<BeadId, Vec<BeadId>> =
            beads.iter().map(|bead| (bead.id.clone(), Vec::new())).collect();
        for bead in &beads {
            // A broken spec is for others to report.
            let stored = match &bead.branch {
                Some(branch) => survey.spec_of(&survey.lineage(branch)?).ok().flatten(),
                None => {
                    survey.sources.bead_note(&bead.id)?.and_then(|raw| raw.parse(&bead.id).ok())
                }
            };
            for other in stored.iter().flat_map(|it| &it.spec.depends_on).map(|name| id_of(name)) {
                if let Some(theirs) = links.get_mut(&other) {
                    theirs.push(bead.id.clone());
                    links.entry(bead.id.clone()).or_default().push(other);
                }
            }
        }
        Ok(Self(links))
    }

    /// These beads, and all that are linked to them in any number of steps.
    pub fn around(&self, beads: &[BeadId]) -> BTreeSet<BeadId> {
        let mut found = BTreeSet::new();
        let mut pending = beads.to_vec();
        while let Some(bead) = pending.pop() {
            if found.insert(bead.clone()) {
                pending.extend(self.0.get(&bead).into_iter().flatten().cloned());
            }
        }
        found
    }
}

/// The bead's own, else that of the beads `below` it, else that of its `group`.
pub fn existing(
    gate: &Gate,
    route: &Route,
    bead: &BeadId,
    below: &[BeadId],
    group: &BTreeSet<BeadId>,
) -> Result<Option<PullRequest>> {
    let mut all = PullRequest::all(&gate.store)?;
    if let Some(own) = all.iter().find(|it| it.concerns(bead)) {
        return Ok(Some(own.clone()));
    }
    all.retain(|it| it.route == *route);
    let carrying: Vec<&PullRequest> =
        all.iter().filter(|it| below.iter().any(|lower| it.entry(lower).is_some())).collect();
    if carrying.len() > 1 {
        let links: Vec<String> = carrying.iter().map(|it| it.link()).collect();
        bail!(
            Code::Waiting
                .because(format!(
                    "{bead} builds on several pull requests: {}",
                    text::some_of(&links)
                ))
                .hint("merge them, then run `git ralph run`")
        );
    }
    let of_group = || all.iter().find(|it| group.iter().any(|other| it.concerns(other)));
    Ok(carrying.first().copied().or_else(of_group).cloned())
}

/// We never force-push, and answer only for what we have judged. So a name that has been used gets a number.
pub fn begin(gate: &Gate, forge: &Forge<'_>, route: &Route, first: &BeadId) -> Result<PullRequest> {
    let ours = PullRequest::all(&gate.store)?;
    let mut name = format!("{PULL_PREFIX}{first}");
    for number in 2.. {
        let branch = RemoteBranch { remote: route.head.clone(), name: name.clone() };
        let is_free = ours.iter().all(|it| *it.branch != *name)
            && gate.repo.local_branch(&name)?.is_none()
            && gate.repo.fetch_branch(&branch)?.is_none()
            && forge.latest_pull(&name, &route.base.name)?.is_none();
        if is_free {
            break;
        }
        name = format!("{PULL_PREFIX}{first}-{number}");
    }
    Ok(PullRequest::new(name.into(), route.clone()))
}
