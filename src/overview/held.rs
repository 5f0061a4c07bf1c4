//! `git ralph review`: all that a person needs to judge a held bead.

use schemars::JsonSchema;
use serde::Serialize;

use super::facts;
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::left_out::{self, LeftOut};
use crate::gate::verify::sign_off::Doubts;
use crate::loops::state::folder::Folder;
use crate::loops::state::review::Answer;
use crate::model::schedule::{Schedule, Task};
use crate::model::{BeadId, Hold, Observer, Oid};
use crate::spec::Globs;
use crate::{project, text};

#[derive(Serialize, JsonSchema)]
pub struct Dossier {
    pub bead: BeadId,
    pub title: Option<String>,
    pub tip: Oid,
    pub task: String,
    /// Empty if nothing holds it.
    pub holds: Vec<Hold>,
    /// What the reviewer said of the work as it is.
    pub reviewer: Vec<Answer>,
    /// The agent's last summary, and what it said to the doubts that went back to it.
    pub summary: Option<String>,
    pub explanation: Option<String>,
    /// The files that its loop would not commit.
    pub left_out: Vec<LeftOut>,
    /// Against its base, with the changed tests first.
    pub diff: String,
}

/// The held beads, each after those that it waits for.
pub fn beads(gate: &Gate, observer: &dyn Observer) -> Result<Vec<BeadId>> {
    let all = facts::gather(gate, None, None, observer)?.beads;
    let is_open = |bead: &BeadId| all.iter().any(|facts| facts.bead == *bead);
    let task = |facts: &facts::Facts| Task {
        bead: facts.bead.clone(),
        priority: 0,
        waits_for: facts.waits_for().iter().filter(|bead| is_open(bead)).cloned().collect(),
    };
    let order = Schedule::new(&all.iter().map(task).collect::<Vec<_>>()).order_with_cycles();
    let is_held = |facts: &&facts::Facts| {
        facts.is_finished() && !facts.holds().is_empty() && !facts.is_live()
    };
    Ok(order
        .into_iter()
        .map(|at| &all[at])
        .filter(is_held)
        .map(|facts| facts.bead.clone())
        .collect())
}

impl Dossier {
    pub fn of(gate: &Gate, doubts: &Doubts, has_colour: bool) -> Result<Self> {
        let Doubts { subject, holds, range: [base, work], config } = doubts;
        let folder = Folder::of(gate, &subject.bead);
        let state = folder.state()?;
        let progress =
            state.map(|state| state.progress).filter(|it| it.tip.as_ref() == Some(&subject.tip));
        let review = progress.as_ref().map(|progress| progress.review.clone()).unwrap_or_default();
        let paths = Globs::new(config.tests.as_ref().map_or(&[], |guard| &guard.paths))?;
        let mut tests = gate.repo.changed(base, work)?;
        tests.retain(|path| paths.matches(path) || project::is_named_like_a_test(path));
        let patch = |has_colour| gate.repo.patch([base, work], &tests, has_colour);
        let plain = String::from_utf8_lossy(&patch(false)?).replace("\r\n", "\n");
        // The work could otherwise hide a line from a terminal, or redraw it.
        let diff = match text::made_visible(&plain) {
            visible if has_colour && visible == plain => {
                String::from_utf8_lossy(&patch(true)?).into_owned()
            }
            visible => visible,
        };
        Ok(Self {
            bead: subject.bead.clone(),
            title: subject.spec.title.clone(),
            tip: subject.tip.clone(),
            task: folder.inputs().map_or_else(|_| subject.spec.body.clone(), |inputs| inputs.task),
            holds: holds.clone(),
            reviewer: if review.is_current { review.answers } else { Vec::new() },
            summary: progress.map(|progress| progress.last.summary).filter(|it| !it.is_empty()),
            explanation: review.explanation,
            left_out: left_out::of(&gate.store, &subject.bead),
            diff,
        })
    }
}
