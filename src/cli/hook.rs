use std::io::Read;

use super::ui::{Exit, Ui, settled};
use crate::agent::role;
use crate::error::Result;
use crate::gate::hooks::decision::RefusalCause;
use crate::gate::hooks::{self, Hook};
use crate::git::Repo;
use crate::{render, run};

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
    let repo = Repo::discover()?;
    if repo.is_private() {
        return Ok(Exit::Passed);
    }
    if args.hook != Hook::ReferenceTransaction
        || args.from_git.iter().any(|word| word == "prepared")
    {
        role::require_user(&repo, "update a ref or push")?;
    }
    let gate = settled(repo);
    let input = String::from_utf8_lossy(&input);
    let refusal = hooks::run(&gate, args.hook, &args.from_git, &input, ui.reporter())?;
    let Some(refusal) = refusal else { return Ok(Exit::Passed) };
    render::err(&render::verdict::refusal(&refusal));
    Ok(if run::check_interrupt().is_err() {
        Exit::Interrupted
    } else {
        Exit::of(!matches!(refusal.cause, RefusalCause::Error(_)), true)
    })
}
