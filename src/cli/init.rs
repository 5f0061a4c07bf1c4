use schemars::JsonSchema;
use serde::Serialize;

use super::install::exit_after;
use super::ui::{Exit, Ui};
use crate::error::Result;
use crate::gate::Gate;
use crate::gate::hooks::Hook;
use crate::gate::init::Starter;
use crate::gate::install::Change;
use crate::gate::workspace::location::{Location, Nesting, command_to_unnest};
use crate::render;
use crate::spec::{CONFIG_FILE, Config};
use crate::text::quote;

#[derive(Serialize, JsonSchema)]
pub struct InitBody {
    config: Starter,
    changes: Vec<Change>,
    /// The commands to run next, in order.
    next: Vec<String>,
}

pub fn run(ui: &Ui) -> Result<Exit> {
    let gate = Gate::open()?;
    let config = gate.write_starter()?;
    let changes = gate.install(&Hook::ALL, false, &ui.reporter())?;
    // The `setup` that was just written ends the borrowing of modules, once it is committed.
    let will_be = Config { setup: config.setup.clone(), ..Config::default() };
    let is_nested = matches!(
        Location::find(&gate.repo, &will_be).nesting,
        Some(Nesting::Configured | Nesting::NoCacheFolder)
    );
    let nesting = gate.check_nesting().filter(|_| is_nested || config.setup.is_none());
    let mut next = Vec::from_iter(is_nested.then(|| command_to_unnest(&gate.repo)));
    if gate.has_uncommitted_config()? {
        let at_top = gate.repo.work_dir == std::env::current_dir()?.canonicalize().ok();
        let file = if at_top { CONFIG_FILE.to_owned() } else { format!(":/{CONFIG_FILE}") };
        let elsewhere = gate
            .target_name()?
            .filter(|target| gate.repo.current_branch().ok().flatten().as_ref() != Some(target));
        next.extend(elsewhere.map(|target| format!("git switch {}", quote(&target))));
        next.push(format!("git add {file} && git commit -m 'Add the merge gate' {file}"));
    }
    next.push("git ralph start my-bead".into());
    let body = InitBody { config, changes, next };
    Ok(ui.finish(exit_after(&body.changes), &body, || {
        render::setup::starter(&body.config)
            + &render::setup::changes(&body.changes)
            + &nesting.as_ref().map(render::setup::finding).unwrap_or_default()
            + &render::setup::next_steps(&body.next)
    }))
}
