use std::time::Duration;

use super::ui::{Exit, Ui, open};
use crate::error::Result;
use crate::gate::worktree::clean;
use crate::{iterate, render};

#[derive(clap::Args)]
pub struct Args {
    /// Keep the logs and finished loops of this many days; 0 removes them all
    #[arg(long, value_name = "DAYS", default_value = "7", value_parser = days)]
    keep_logs: u32,
}

fn days(text: &str) -> Result<u32, String> {
    text.strip_suffix('d').unwrap_or(text).parse().map_err(|_| "give a number of days".to_owned())
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let (gate, age) = (open()?, Duration::from_hours(24 * u64::from(args.keep_logs)));
    let mut report = clean::run(&gate, age)?;
    iterate::prune::run(&gate, age, &mut report)?;
    Ok(ui.finish(Exit::Passed, &report, || render::setup::cleaned(&report)))
}
