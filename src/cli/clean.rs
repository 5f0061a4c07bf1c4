use std::time::Duration;

use super::ui::{Exit, Ui};
use crate::error::Result;
use crate::gate::Gate;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// Keep the logs of this many days; 0 removes them all
    #[arg(long, value_name = "DAYS", default_value_t = 7)]
    keep_logs: u32,
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let report = Gate::open()?.clean(Duration::from_hours(24 * u64::from(args.keep_logs)))?;
    Ok(ui.finish(Exit::Passed, &report, || render::setup::cleaned(&report)))
}
