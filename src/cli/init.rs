use schemars::JsonSchema;
use serde::Serialize;

use super::install::exit_after;
use super::ui::{Exit, Format, Ui, open};
use crate::error::Result;
use crate::gate::hooks::Hook;
use crate::gate::policy;
use crate::setup::doctor::{self, Finding};
use crate::setup::init::{self, FirstRun, Starter};
use crate::setup::install::{self, Change};
use crate::spec::CONFIG_FILE;
use crate::text::quote;
use crate::{agent, backlog, render, run};

#[derive(clap::Args)]
pub struct Args {
    /// Do not run the new config once to see whether the project is green
    #[arg(long)]
    no_check: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct InitBody {
    config: Starter,
    changes: Vec<Change>,
    /// What the config names that this machine or this project lacks.
    warnings: Vec<Finding>,
    /// Null if nothing was run.
    check: Option<FirstRun>,
    /// The backlog that was found, if any.
    backlog: Option<String>,
    /// The commands to run next, in order.
    next: Vec<String>,
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let gate = open()?;
    let config = init::write_starter(&gate.repo)?;
    let changes = install::add(&gate, &Hook::ALL, false, ui.reporter())?;
    let mut next = Vec::new();
    if policy::has_uncommitted_config(&gate.repo)? {
        let at_top = gate.repo.work_dir == std::env::current_dir()?.canonicalize().ok();
        let file = if at_top { CONFIG_FILE.to_owned() } else { format!(":/{CONFIG_FILE}") };
        let elsewhere = policy::target_name(&gate.repo)?
            .filter(|target| gate.repo.current_branch().ok().flatten().as_ref() != Some(target));
        next.extend(elsewhere.map(|target| format!("git switch {}", quote(&target))));
        next.push(format!("git add {file} && git commit -m 'Add the merge gate' {file}"));
    }
    let on_disk = doctor::config_on_disk(&gate.repo).unwrap_or_default();
    let mut warnings = doctor::check_config(&gate.repo, &on_disk);
    warnings.extend(doctor::check_confinement(&gate.repo, false));
    warnings.retain(|finding| finding.level != doctor::Level::Ok);
    let top = gate.repo.work_dir.clone().unwrap_or_default();
    let backlog = backlog::read::find(&gate.repo, &top);
    match &backlog {
        Some(file) => {
            let here = std::env::current_dir()?.canonicalize()?;
            let path = if here == top { file.into() } else { top.join(file) };
            next.push(format!(
                "git ralph run {} {}",
                quote(&path.to_string_lossy()),
                agent_options()
            ));
        }
        None => next.extend(
            ["git ralph start my-bead", "git ralph spec add my-bead COMMAND"].map(Into::into),
        ),
    }
    // The first run may take minutes, so what is done already is shown before it.
    if ui.format == Format::Text {
        let warnings: String = warnings.iter().map(render::setup::finding).collect();
        render::out(
            &(render::setup::starter(&config) + &render::setup::changes(&changes) + &warnings),
        );
    }
    let mut check = None;
    if config.written && !config.criteria.is_empty() && !args.no_check {
        run::catch_signals()?;
        check = init::first_run(&gate, &on_disk, ui.reporter())?;
    }
    let body = InitBody { config, changes, warnings, check, backlog, next };
    Ok(ui.finish(exit_after(&body.changes), &body, || {
        body.check.as_ref().map(render::setup::first_run).unwrap_or_default()
            + &render::setup::next_steps(&body.next)
    }))
}

/// The first preset that is installed, with a budget that it can be held to.
fn agent_options() -> String {
    let installed = agent::PRESETS.into_iter().find(|preset| run::is_known(preset.name()));
    let preset = installed.unwrap_or(agent::PRESETS[0]);
    let budget = if preset.reports_cost() { "--budget 20" } else { "--budget-tokens 5000000" };
    format!("--agent {} {budget}", preset.name())
}
