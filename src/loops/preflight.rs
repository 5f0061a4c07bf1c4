//! Checks before the first iteration, for problems that would make every iteration fail.

use std::sync::Once;

use anyhow::bail;

use super::integrations::{CONFIG_FILE, LoopConfig};
use super::options::Options;
use super::pulls::route::Route;
use super::state::State;
use super::state::inputs::FrozenInputs;
use super::state::settings::Settings;
use super::steps::context::target;
use super::steps::prompt::{self, Found};
use super::steps::review;
use crate::agent;
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::bead::branch;
use crate::gate::bead::specs::Sources;
use crate::gate::land::upstream;
use crate::gate::worktree::location::Location;
use crate::model::{BeadId, Observer, Oid};
use crate::project;
use crate::run::{is_known, missing_program, program_of};
use crate::spec::Severity;
use crate::text::{self, quote};

/// `from` is the commit that the agent will find.
pub fn check(
    gate: &Gate,
    inputs: &FrozenInputs,
    state: &State,
    from: &Oid,
    observer: &dyn Observer,
) -> Result<()> {
    for (option, command) in programs(&state.settings) {
        check_agent(gate, &state.bead, option, command, from)?;
        if agent::needs_confinement(&gate.repo, command) {
            agent::confine::trial()?;
        }
    }
    inputs.review_template.as_deref().map(review::try_template).transpose()?;
    if !state.settings.allow_shell
        && let Some(preset) = agent::preset(&state.settings.agent)
        && let Some(why) = preset.needs_allow_shell(&gate.repo.root())
    {
        // Once for all the beads of a command.
        static WARNED: Once = Once::new();
        WARNED.call_once(|| observer.warn(why));
    }
    let (_, config) = target(gate, &state.settings)?;
    let config = project::with_setup(&gate.repo, from, &config)?;
    let has_runner = gate.repo.config.get("ralph.runner").is_some();
    if let Some(program) = config.setup.as_deref().filter(|_| !has_runner).and_then(missing_program)
    {
        bail!(
            Code::Usage
                .because(format!("`setup` needs `{program}`, which is not on PATH"))
                .hint("install it, or fix the command")
        );
    }
    // A runner or a setup may supply what this machine lacks.
    let as_it_is = config.setup.is_none() && !has_runner;
    for criterion in config.criteria.iter().chain(&inputs.spec.criteria).filter(|_| as_it_is) {
        let Some(program) = criterion.command_on_our_path().and_then(missing_program) else {
            continue;
        };
        let message = format!(
            "`{}` of {} needs `{program}`, which is not on PATH",
            criterion.name, state.bead
        );
        if criterion.severity == Severity::Required {
            bail!(Code::Usage.because(message).hint("install it, or fix the command"));
        }
        observer.warn(&message);
    }
    if state.settings.merge && inputs.spec.criteria.is_empty() {
        bail!(
            Code::SpecNotFound
                .because(format!("{} has no criteria, so the gate cannot land it", state.bead))
                .hint(format!(
                    "add one with `git ralph spec add {} COMMAND` or under `validation` in {}, or leave out --merge",
                    quote(&state.bead),
                    CONFIG_FILE
                ))
        );
    }
    check_landing(gate, state, from)?;
    if !gate.repo.has_identity()? {
        bail!(
            Code::GitFailed
                .because("git has no name and address to put in the loop's commits")
                .hint(
                    "set them with `git config user.name NAME` and `git config user.email ADDRESS`"
                )
        );
    }
    prompt::build(inputs, state, &config, &Found::default()).map(drop)
}

/// The commands that a loop runs as agents, each with its option.
fn programs(settings: &Settings) -> impl Iterator<Item = (&'static str, &str)> {
    let reviewer = settings.reviewer().filter(|reviewer| *reviewer != settings.agent);
    std::iter::once(("--agent", settings.agent.as_str()))
        .chain(reviewer.map(|it| ("--reviewer", it)))
}

/// Refuses a limit in dollars for a program that cannot be held to one.
pub fn check_limits(settings: &Settings, of_run: &Options) -> Result<()> {
    let mut known = programs(settings).filter_map(|(_, command)| agent::one_program(command));
    let Some(program) = known.find(|program| !program.reports_cost()) else { return Ok(()) };
    let limits = [(of_run.budget, "--budget"), (settings.limits.max_cost_usd, "--max-cost")];
    for (limit, option) in limits {
        if limit.is_some() {
            bail!(
                Code::Usage
                    .because(format!(
                        "{} reports no cost, so {option} cannot be kept",
                        program.name()
                    ))
                    .hint("start the loop with `--budget-tokens N` instead")
            );
        }
    }
    Ok(())
}

fn check_landing(gate: &Gate, state: &State, from: &Oid) -> Result<()> {
    if state.settings.landing_options.pr {
        Route::labelled(&gate.repo, &state.settings.target)?.require_published_base(
            &gate.repo,
            &state.bead,
            from,
        )?;
    } else if state.settings.landing_options.push {
        upstream::destination(&gate.repo, &state.settings.target)?;
    }
    Ok(())
}

/// Refuses words that were not meant as beads, since each would get an agent.
pub fn check_names(gate: &Gate, beads: &[BeadId], config: Option<&LoopConfig>) -> Result<()> {
    let looks_like_dash = |c: char| {
        matches!(c, '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{fe58}' | '\u{fe63}' | '\u{ff0d}')
    };
    let mut new = Vec::new();
    for bead in beads {
        if branch::find(&gate.repo, bead)?.is_none()
            && Sources::open(gate)?.bead_note(bead)?.is_none()
            && !config.is_some_and(|config| config.describes(bead))
        {
            new.push(bead.clone());
        }
    }
    if let Some(word) = new.iter().find(|word| word.starts_with(looks_like_dash)) {
        bail!(
            Code::Usage
                .because(format!("`{word}` starts with a typographic dash, so it is no option"))
                .hint("type the dashes of an option as plain `--`")
        );
    }
    if !new.is_empty() && new.len() < beads.len() {
        bail!(
            Code::Usage
                .because(format!("there is neither a branch nor a spec for {}", text::some_of(&new)))
                .hint("put quotes around a value of several words; start new beads in a command of their own")
        );
    }
    Ok(())
}

fn check_agent(gate: &Gate, bead: &BeadId, option: &str, command: &str, from: &Oid) -> Result<()> {
    let who = option.trim_start_matches('-');
    let presets = agent::preset_names();
    let preset = agent::preset(command).map(|preset| preset.name().to_owned());
    if command.trim().is_empty() {
        bail!(
            Code::Usage
                .because(format!("the {who}'s command is empty"))
                .hint(format!("give {option} a shell command or one of {presets}"))
        );
    }
    // Behind a runner, the agent may be somewhere that only the runner knows.
    let (what, option, program) = match agent::runner(&gate.repo) {
        Some(runner) => ("agent's runner", "ralph.agentRunner", program_of(runner)),
        None => (who, option, preset.or_else(|| program_of(command))),
    };
    let Some(program) = program else { return Ok(()) };
    let missing = |place: &str| {
        Code::Usage.because(format!("the {what} `{}` is not {place}", text::one_line(&program)))
    };
    if program.contains('/') && !program.starts_with('/') {
        let committed = gate.repo.file_at(from, program.trim_start_matches("./"))?.is_some();
        let lexical = Location::of_beads(&gate.repo).real(&branch::worktree_name(bead));
        let ups = program.split('/').take_while(|part| *part == "..").count();
        // The worktree may not exist yet, so `..` cannot be followed through it.
        let there = lexical.ancestors().nth(ups).map(|dir| dir.join(&program[ups * 3..]));
        if !committed && !there.is_some_and(|path| path.exists()) {
            bail!(
                missing("in the bead's worktree, where it would run")
                    .hint(format!("commit it, or give {option} its absolute path"))
            );
        }
    } else if !is_known(&program) {
        let presets = if what == who { format!(" or one of {presets}") } else { String::new() };
        bail!(
            missing("a command that can be run here")
                .hint(format!("install it, or give {option} another command{presets}"))
        );
    }
    Ok(())
}
