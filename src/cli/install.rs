use schemars::JsonSchema;
use serde::Serialize;

use super::ui::{Exit, Ui, open, open_quickly};
use crate::error::Result;
use crate::gate::hooks::Hook;
use crate::render;
use crate::setup::doctor::{self, Level};
use crate::setup::install::{self, Action, Change};

#[derive(clap::Args)]
pub struct Args {
    /// The hooks to install, separated by commas [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    hooks: Vec<Hook>,
    /// Also write the hooks to .githooks/, to be committed
    #[arg(long)]
    shared: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct InstallBody<'a> {
    changes: &'a [Change],
}

/// Like `doctor`, 1 means that the gate is not on yet.
pub fn exit_after(changes: &[Change]) -> Exit {
    Exit::of(changes.iter().any(|change| change.action == Action::NeedsLines), false)
}

pub fn install(args: &Args, ui: &Ui) -> Result<Exit> {
    let hooks = if args.hooks.is_empty() { &Hook::ALL[..] } else { &args.hooks };
    let changes = install::add(&open()?, hooks, args.shared, ui.reporter())?;
    let exit = exit_after(&changes);
    Ok(ui.finish(exit, &InstallBody { changes: &changes }, || {
        render::setup::changes(&changes)
            + match (exit, args.shared) {
                (Exit::Passed, true) => {
                    "Commit .githooks/. Each clone turns the gate on with `git ralph install`.\n"
                }
                (Exit::Passed, false) => "",
                _ => "The gate is not fully on until then. Check it with `git ralph doctor`.\n",
            }
    }))
}

pub fn uninstall(ui: &Ui) -> Result<Exit> {
    let changes = install::remove(&open_quickly()?, ui.reporter())?;
    Ok(ui.finish(Exit::Passed, &InstallBody { changes: &changes }, || {
        if changes.is_empty() {
            "There is no hook of git-ralph to remove.\n".into()
        } else {
            render::setup::changes(&changes)
        }
    }))
}

pub fn doctor(ui: &Ui) -> Result<Exit> {
    let gate = open()?;
    let bead_of = crate::gate::bead::specs::names_by_digest(&gate.repo);
    let mut damaged = gate.store.damaged_beads(&bead_of);
    damaged.extend(crate::loops::state::folder::Folder::damaged(&gate, &bead_of));
    damaged.extend(crate::loops::pulls::record::PullRequest::all(&gate.store).err());
    let diagnosis = doctor::diagnose(&gate, &damaged)?;
    let exit =
        Exit::of(diagnosis.findings.iter().any(|finding| finding.level == Level::Problem), false);
    Ok(ui.finish(exit, &diagnosis, || {
        render::setup::diagnosis(&diagnosis.findings, diagnosis.gate_on)
    }))
}
