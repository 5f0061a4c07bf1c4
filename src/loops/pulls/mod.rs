//! Delivery by pull request. docs/design/pull-requests.md has the reasons.
//!
//! A finished bead is put on its `group`'s branch by `propose`, through the ordinary landing. `publish`
//! makes the forge show what our `record` says, in the words of `text`. `follow` reads what has happened
//! there since, and `ending` deals with a pull request that is merged or closed.

mod ending;
pub mod follow;
mod group;
pub mod propose;
mod publish;
pub mod record;
pub mod route;
mod text;

use std::time::SystemTime;

use crate::error::{Result, contain};
use crate::gate::arrival::lookup;
use crate::gate::arrival::survey::Survey;
use crate::gate::land::outcome::MergeReport;
use crate::gate::land::select;
use crate::gate::policy;
use crate::model::BeadId;
use crate::model::schedule::{Schedule, Task};
use propose::Proposer;

/// `git ralph merge --pr`: the `named` beads, or else all that are ready, each after its prerequisites.
pub fn merge(proposer: &Proposer<'_>, named: Option<Vec<BeadId>>) -> Result<MergeReport> {
    let Proposer { gate, route, observer, .. } = *proposer;
    route.check(&gate.repo, observer)?;
    let mut report = MergeReport { target: route.label(), ..MergeReport::default() };
    let beads = if let Some(named) = named {
        named
    } else {
        let (policy, receiver) = policy::load_with_receiver(&gate.repo, Some(&route.label()))?;
        let survey = Survey::new(gate, &policy, &receiver, &[])?;
        let (ready, skipped) =
            select::ready_beads(&survey, &super::unfinished::unfinished(gate)?, SystemTime::now())?;
        report.skipped = skipped;
        ready
    };
    let mut tasks = Vec::new();
    for bead in &beads {
        let stored = contain(lookup::raw_spec(gate, bead))?
            .ok()
            .flatten()
            .and_then(|raw| raw.parse(bead).ok());
        let mut task = Task::new(bead, &stored.map(|stored| stored.spec).unwrap_or_default());
        task.waits_for.retain(|other| beads.contains(other));
        tasks.push(task);
    }
    for at in Schedule::new(&tasks).order_with_cycles() {
        report.beads.push(proposer.bead(&beads[at], None)?);
    }
    Ok(report)
}
