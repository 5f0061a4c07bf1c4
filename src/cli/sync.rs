use super::ui::{Exit, Ui, bead_ids, open, require_consent};
use crate::error::{Code, Result};
use crate::gate::bead::sync::{self, Request};
use crate::gate::landed::sharing;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// The remote [default: the only one, or origin]
    remote: Option<String>,
    /// Adopt the remote's commands without asking
    #[arg(short, long)]
    yes: bool,
    /// Settle a clash by publishing the local spec of this bead
    #[arg(long, value_name = "BEAD")]
    ours: Vec<String>,
    /// Settle a clash by adopting the remote's spec of this bead
    #[arg(long, value_name = "BEAD")]
    theirs: Vec<String>,
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let request = Request {
        remote: args.remote.as_deref(),
        ours: &bead_ids(&args.ours)?,
        theirs: &bead_ids(&args.theirs)?,
    };
    let gate = open()?;
    let report = sync::run(&gate, &request, &|incoming| {
        render::err(&incoming.iter().map(render::specs::incoming).collect::<String>());
        let refusal = Code::ConsentRequired
            .because("these specs hold someone else's shell commands, and there is no terminal to ask on; nothing was changed")
            .hint("read them, then run this in a terminal or add `--yes`");
        require_consent(args.yes, "Their commands will run on this machine. Adopt them?", refusal)
    })?;
    sharing::exchange(&gate, &report.remote, ui.reporter())?;
    Ok(ui.finish(Exit::of(!report.clashes.is_empty(), false), &report, || {
        render::specs::synced(&report)
    }))
}
