use std::io::Read;

use super::ui::{Exit, Ui};
use crate::error::Result;
use crate::gate::Gate;
use crate::gate::hooks::{Cause, Hook};
use crate::render::{self, Reporter, Verdicts};
use crate::run;

#[derive(clap::Args)]
pub struct Args {
    hook: Hook,
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    from_git: Vec<String>,
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    run::end_with_parent();
    let mut input = Vec::new();
    if args.hook != Hook::PreMergeCommit {
        std::io::stdin().read_to_end(&mut input)?;
    }
    run::catch_signals()?;
    let reporter = Reporter::new(Verdicts::Stderr, ui.verbose);
    let Some(refusal) = Gate::open_unchecked()?.hook(
        args.hook,
        &args.from_git,
        &String::from_utf8_lossy(&input),
        &reporter,
    )?
    else {
        return Ok(Exit::Passed);
    };
    render::err(&render::verdict::refusal(&refusal));
    Ok(if run::check_interrupt().is_err() {
        Exit::Interrupted
    } else {
        Exit::of(!matches!(refusal.cause, Cause::Error(_)), true)
    })
}
