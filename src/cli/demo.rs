use super::ui::{Exit, Format, Ui};
use crate::error::Result;
use crate::render;
use crate::setup::demo;

pub fn run(ui: &Ui) -> Result<Exit> {
    let print = if ui.format == Format::Text { render::out } else { render::err };
    demo::run(&|line| print(&render::setup::demo(&line)))?;
    Ok(ui.finish(Exit::Passed, &super::manual::ManualBody::default(), String::new))
}
