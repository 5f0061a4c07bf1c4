use super::ui::{Exit, Ui, open};
use crate::error::Result;
use crate::gate::bead::flakes;
use crate::gate::status::{BeadStatus, NextStep, Overview, overview};
use crate::iterate;
use crate::render::status::{self, Row, StatusBody};
use crate::setup::doctor;

pub fn run(ui: &Ui) -> Result<Exit> {
    let mut gate = open()?;
    gate.repo.allow_read_only()?;
    let Overview { target, open: beads, planned } = overview(&gate, ui.reporter())?;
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
    let step = beads.iter().map(|row| row.next_step).min();
    let next = match step.or((!planned.is_empty()).then_some(NextStep::Waiting)) {
        None => "git ralph start my-bead".to_owned(),
        Some(step) => {
            let rows = beads.iter().filter(|row| row.next_step == step);
            step.command(&gate, &target, &rows.map(|row| &row.status).collect::<Vec<_>>())
        }
    };
    let body = StatusBody { target, beads, planned, flaky: flakes::seen(&gate.store), next };
    Ok(ui.finish(Exit::Passed, &body, || status::table(&body)))
}
