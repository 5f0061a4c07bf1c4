use super::ui::{Exit, Ui, bead_ids, open};
use crate::error::Result;
use crate::gate::land::undo;
use crate::loops::pulls::record::PullRequest;
use crate::render;

#[derive(clap::Args)]
#[command(after_help = "Landed work is reverted. Other work is kept under refs/ralph/dropped/.")]
pub struct Args {
    /// The beads whose work is taken back
    #[arg(value_name = "BEAD", required = true)]
    beads: Vec<String>,
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let gate = open()?;
    let beads = bead_ids(&args.beads)?;
    PullRequest::require_none_on(&gate.store, &beads)?;
    let report = undo::beads(&gate, &beads, ui.reporter())?;
    Ok(ui.finish(Exit::Passed, &report, || render::review::undone(&report)))
}
