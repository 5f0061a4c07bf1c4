use super::ui::{Exit, Ui, open};
use crate::error::Result;
use crate::gate::status::{BeadStatus, NextStep, open_beads};
use crate::iterate;
use crate::render::status::{self, Row, StatusBody};
use crate::setup::doctor;

pub fn run(ui: &Ui) -> Result<Exit> {
    let mut gate = open()?;
    gate.repo.allow_read_only()?;
    let (target, beads) = open_beads(&gate, ui.reporter())?;
    doctor::warn_if_hooks_are_off(&gate, ui.reporter());
    let row = |status: BeadStatus| {
        let progress = iterate::progress(&gate, &status.bead);
        let held = iterate::hold(&gate, &status.bead, &status.tip)?.is_some();
        let of_loop = progress.as_ref().and_then(|progress| match progress.status.as_str() {
            _ if progress.live => Some(NextStep::Wait),
            _ if held => Some(NextStep::Review),
            "complete" | "cancelled" => None,
            _ => Some(NextStep::Resume),
        });
        Ok(Row { next_step: status.next_step(of_loop), status, progress })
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
