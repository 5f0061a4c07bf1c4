use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::ui::{Exit, Ui, open};
use crate::error::{Result, contain};
use crate::gate::worktree::clean::{self, CleanReport};
use crate::overview::status::{self, Leftovers};
use crate::{loops, render};

#[derive(clap::Args)]
pub struct Args {
    /// Keep the logs, trash and finished loops of this many days; 0 removes them all
    #[arg(long, value_name = "DAYS", default_value = "7", value_parser = days)]
    keep_logs: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct CleanBody {
    #[serde(flatten)]
    report: CleanReport,
    /// Null if no landed bead has a branch.
    landed: Option<Leftovers>,
}

fn days(text: &str) -> Result<u32, String> {
    text.strip_suffix('d').unwrap_or(text).parse().map_err(|_| "give a number of days".to_owned())
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let gate = open()?;
    let age = Duration::from_hours(24 * u64::from(args.keep_logs));
    // Cleaning must also work where the target is missing or its config is broken.
    let landed = contain(status::leftovers(&gate))?.unwrap_or_default();
    let mut report = clean::run(&gate, age)?;
    loops::prune::run(&gate, age, &mut report)?;
    let body = CleanBody { report, landed };
    Ok(ui.finish(Exit::Passed, &body, || {
        body.landed.as_ref().map(render::setup::leftovers).unwrap_or_default()
            + &render::setup::cleaned(&body.report)
    }))
}
