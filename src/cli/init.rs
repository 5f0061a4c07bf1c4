use schemars::JsonSchema;
use serde::Serialize;

use super::install::exit_after;
use super::ui::{Exit, Ui, open};
use crate::error::Result;
use crate::gate::hooks::Hook;
use crate::gate::policy;
use crate::render;
use crate::setup::doctor::{self, Finding};
use crate::setup::init::{self, Starter};
use crate::setup::install::{self, Change};
use crate::spec::CONFIG_FILE;
use crate::text::quote;

#[derive(Serialize, JsonSchema)]
pub struct InitBody {
    config: Starter,
    changes: Vec<Change>,
    /// What the config names that this machine or this project lacks.
    warnings: Vec<Finding>,
    /// The commands to run next, in order.
    next: Vec<String>,
}

pub fn run(ui: &Ui) -> Result<Exit> {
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
    next.push("git ralph start my-bead".into());
    let on_disk = doctor::config_on_disk(&gate.repo).unwrap_or_default();
    let mut why_verify = "";
    if !on_disk.criteria.is_empty() {
        next.extend(
            ["git ralph spec add my-bead true", "git ralph verify my-bead"].map(Into::into),
        );
        why_verify = "\nThe last step below checks that the target passes, since my-bead has no commits yet.\n";
    }
    let mut warnings = doctor::check_config(&gate.repo, &on_disk);
    warnings.extend(doctor::check_confinement(&gate.repo, false));
    warnings.retain(|finding| finding.level != doctor::Level::Ok);
    let body = InitBody { config, changes, warnings, next };
    Ok(ui.finish(exit_after(&body.changes), &body, || {
        render::setup::starter(&body.config)
            + &render::setup::changes(&body.changes)
            + &body.warnings.iter().map(render::setup::finding).collect::<String>()
            + why_verify
            + &render::setup::next_steps(&body.next)
    }))
}
