use schemars::JsonSchema;
use serde::Serialize;

use super::ui::{Exit, Ui, open};
use crate::error::Result;
use crate::gate::bead::branch::parse_id;
use crate::model::Event;
use crate::overview::log;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// Only this bead's entries
    bead: Option<String>,
    /// Show the full output of the latest run
    #[arg(long)]
    output: bool,
    /// Show the full output of this run
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// How many entries to list, newest first; 0 lists all
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
    limit: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct LogBody<'a> {
    /// Newest first.
    entries: &'a [Event],
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let gate = open()?;
    let bead = args.bead.as_deref().map(parse_id).transpose()?;
    let bead = bead.as_ref();
    if args.output || args.run.is_some() {
        let past = log::past_run(&gate.store, bead, args.run.as_deref())?;
        return Ok(ui.finish(Exit::Passed, &past, || render::history::run(&past)));
    }
    let mut entries = log::entries(&gate.store, bead)?;
    if args.limit > 0 && entries.len() > args.limit {
        render::err(&render::hint(&format!(
            "these are the newest {} of {} entries; `-n 0` lists all",
            args.limit,
            entries.len()
        )));
        entries.truncate(args.limit);
    }
    Ok(ui.finish(Exit::Passed, &LogBody { entries: &entries }, || {
        render::history::entries(&entries, bead)
    }))
}
