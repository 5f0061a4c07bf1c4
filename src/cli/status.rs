use super::ui::{Exit, Ui};
use crate::error::Result;
use crate::gate::Gate;
use crate::iterate;
use crate::render::status::{self, Row, StatusBody};

pub fn run(ui: &Ui) -> Result<Exit> {
    let gate = Gate::open()?;
    let (target, beads) = gate.status()?;
    let row = |status: crate::gate::status::BeadStatus| {
        let progress = iterate::progress(&gate, &status.bead)?;
        let unfinished =
            progress.as_ref().filter(|progress| progress.live || progress.status == "interrupted");
        Ok(Row {
            next_step: status.next_step(unfinished.map(|progress| progress.live)),
            status,
            progress,
        })
    };
    let beads: Vec<Row> = beads.into_iter().map(row).collect::<Result<_>>()?;
    let next = beads.iter().map(|row| row.next_step).min().map_or_else(
        || "git ralph start my-bead".to_owned(),
        |step| {
            step.command(
                &gate,
                &target,
                &beads
                    .iter()
                    .filter(|row| row.next_step == step)
                    .map(|row| &row.status)
                    .collect::<Vec<_>>(),
            )
        },
    );
    let body = StatusBody { target, beads, next };
    Ok(ui.finish(Exit::Passed, &body, || status::table(&body)))
}
