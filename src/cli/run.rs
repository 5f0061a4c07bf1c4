use std::path::PathBuf;

use super::loop_flags::StartFlags;
use super::spec::{self, ImportFlags};
use super::ui::{Exit, Format, Ui};
use crate::error::Result;
use crate::loops::Options;
use crate::store::digest;
use crate::{render, run};

#[derive(clap::Args)]
#[command(
    after_help = "Beads land with --squash and --cleanup. With a FILE or any option, a new run begins with just those options and a new budget, and keeps the work so far. Without, the last run goes on.\n\nIt exits 0 when all has landed or is on a pull request, 4 when a bead is held or blocked, 5 at a limit, 1 when a landed bead fails, and 2 on an error."
)]
pub struct Args {
    /// A backlog to import first, as `spec import --all` does
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    import: ImportFlags,
    #[command(flatten)]
    flags: StartFlags,
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let imports = args.file.is_some() || args.import.is_given();
    if imports {
        let report = spec::import_all(args.file.as_deref(), &args.import, ui)?;
        if report.dry_run || report.is_empty_for_lack_of_criteria() {
            return Ok(spec::finish_import(&report, ui));
        }
        if ui.format == Format::Text {
            render::out(&render::import::plan(&report));
        }
    }
    run::catch_signals()?;
    let given = args.flags.options();
    let is_new = imports || digest(&given) != digest(&Options::default());
    let options = Options { all: true, is_selective: true, ..given };
    super::loops::drive(ui, &options, true, |control| control.run_all(is_new))
}
