use super::ui::{Exit, Ui, bead_ids, open};
use crate::error::Result;
use crate::gate::land::undo;
use crate::render;

#[derive(clap::Args)]
#[command(after_help = "Landed work is reverted. Other work is kept under refs/ralph/dropped/.")]
pub struct Args {
    /// The beads whose work is taken back
    #[arg(value_name = "BEAD", required = true)]
    beads: Vec<String>,
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let report = undo::beads(&open()?, &bead_ids(&args.beads)?, ui.reporter())?;
    Ok(ui.finish(Exit::Passed, &report, || render::review::undone(&report)))
}
