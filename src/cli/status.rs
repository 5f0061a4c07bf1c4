use super::ui::{Exit, Ui, open};
use crate::error::Result;
use crate::overview::status;
use crate::render;
use crate::setup::doctor;

pub fn run(ui: &Ui) -> Result<Exit> {
    let mut gate = open()?;
    gate.repo.allow_read_only()?;
    let body = status::of_all(&gate, ui.reporter())?;
    doctor::warn_if_hooks_are_off(&gate, ui.reporter());
    Ok(ui.finish(Exit::Passed, &body, || render::status::table(&body)))
}
