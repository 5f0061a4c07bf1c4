//! The command line: arguments in, an exit code out.

mod approve;
mod clean;
mod confine;
mod demo;
#[cfg(test)]
mod generated;
mod help;
mod hook;
mod init;
mod install;
mod log;
mod loop_flags;
mod loops;
mod manual;
mod merge;
mod narrator;
mod report;
mod review;
mod run;
mod spec;
mod start;
mod status;
mod summary;
mod sync;
mod ui;
mod undo;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::agent::role;
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::git::Repo;
use crate::setup::doctor;
use ui::{Exit, Format, Ui};

#[derive(Parser)]
#[command(name = "git-ralph", bin_name = "git ralph", version, max_term_width = 100)]
#[command(
    about = "A merge gate: a bead lands only if the exact tree that lands passed its criteria"
)]
#[command(
    after_help = "Exit codes: 0 passed, 1 a required criterion failed, 2 could not verify or wrong usage, 130 interrupted."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// text or json; `verify` also prints junit and markdown, and `summary` markdown
    #[arg(
        long,
        global = true,
        value_enum,
        default_value_t,
        hide_possible_values = true,
        help_heading = "Output"
    )]
    format: Format,
    /// Stream all that the commands print
    #[arg(short, long, global = true, help_heading = "Output")]
    verbose: bool,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Work through a backlog with agents, and land what passes
    Run(Box<run::Args>),
    /// Look at each held bead, and approve it, send it back or undo it
    Review(review::Args),
    /// Take a bead's work back
    Undo(undo::Args),
    /// Watch the gate at work in a throwaway repository
    Demo,
    /// Write a starter .ralph.toml for this project, and install the hooks
    Init(init::Args),
    /// Install the git hooks, keeping any that are there
    Install(install::Args),
    /// Remove the hooks, and put the earlier ones back
    Uninstall,
    /// Say whether the gate is really on
    Doctor,
    /// Create a bead's branch and worktree
    Start(start::Args),
    /// Set, show, edit or check a bead's acceptance criteria
    #[command(subcommand)]
    Spec(spec::Command),
    /// Judge what would land, and land nothing
    Verify(verify::Args),
    /// Verify beads, then land exactly what was verified
    Merge(merge::Args),
    /// Clear what holds a bead
    Approve(approve::Args),
    /// Show every open bead, and what to do next
    Status,
    /// Show on one screen what needs you, and what became of each bead
    Summary(summary::Args),
    /// Show past runs, landings, approvals and skips
    Log(log::Args),
    /// Aggregate a feature's verification files into verifier.md
    Report(report::Args),
    /// Run an agent on a bead until its criteria pass
    Loop(loops::Args),
    /// Exchange specs with a remote
    Sync(sync::Args),
    /// Remove gate worktrees, old logs and cached verdicts
    Clean(clean::Args),
    /// Print a completion script for bash, zsh or fish
    Completions(manual::CompletionsArgs),
    /// Print or install the man pages
    Man(manual::ManArgs),
    /// Run a hook; git does this
    #[command(hide = true)]
    Hook(hook::Args),
    /// Run a command that may write only to some paths; the loop does this
    #[command(hide = true)]
    Confine(confine::Args),
}

impl Command {
    /// What it changes that is for the user alone to change.
    #[expect(clippy::match_same_arms, reason = "each exception stands above its rule")]
    fn privilege(&self) -> Option<&'static str> {
        match self {
            Self::Init(_) | Self::Install(_) | Self::Uninstall => Some("change the hooks"),
            Self::Start(_) | Self::Merge(_) | Self::Undo(_) => Some("make or move a branch"),
            Self::Spec(spec::Command::Show { .. } | spec::Command::Check { .. }) => None,
            Self::Spec(_) | Self::Sync(_) => Some("change a spec"),
            Self::Approve(_) | Self::Review(_) => Some("approve anything"),
            Self::Loop(args) if args.only_reads() => None,
            Self::Loop(_) | Self::Run(_) => Some("start, change or end a loop"),
            Self::Clean(_) => Some("remove records"),
            Self::Demo
            | Self::Doctor
            | Self::Verify(_)
            | Self::Status
            | Self::Summary(_)
            | Self::Log(_)
            | Self::Report(_)
            | Self::Completions(_)
            | Self::Man(_)
            | Self::Hook(_)
            | Self::Confine(_) => None,
        }
    }
}

pub fn main() -> ExitCode {
    if crate::run::is_keeper() {
        return crate::run::keep().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    if let Some(level) =
        std::env::var("RALPH_LOG").ok().and_then(|level| level.parse::<tracing::Level>().ok())
    {
        let timer = tracing_subscriber::fmt::time::uptime();
        let log = tracing_subscriber::fmt().with_max_level(level).with_timer(timer);
        log.with_target(false).with_writer(std::io::stderr).init();
    }
    let exit = match parse() {
        Ok(cli) => {
            let ui = Ui::new(cli.format, cli.verbose, matches!(cli.command, Command::Hook(_)));
            let exit = run(cli.command, &ui).unwrap_or_else(|error| ui.fail(&error));
            // A package's install script may have replaced our hooks.
            if ui.reporter().has_run_commands()
                && let Ok(gate) = Repo::discover().map(Gate::of)
            {
                doctor::warn_if_hooks_are_off(&gate, ui.reporter());
            }
            exit
        }
        Err(error) => refuse_usage(&error),
    };
    ExitCode::from(exit as u8)
}

fn parse() -> Result<Cli, clap::Error> {
    Cli::from_arg_matches(&help::grouped(Cli::command()).try_get_matches()?)
}

fn refuse_usage(error: &clap::Error) -> Exit {
    let words: Vec<String> =
        std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let wants_json = words.windows(2).any(|pair| pair == ["--format", "json"])
        || words.iter().any(|word| word == "--format=json");
    if error.use_stderr() && wants_json {
        let message = crate::text::one_line(
            error.to_string().split("\n\n").next().unwrap_or_default().trim_start_matches("error:"),
        );
        return Ui::new(Format::Json, false, false)
            .fail(&Code::Usage.because(message).hint("see `git ralph -h`").into());
    }
    error.print().ok();
    if error.kind() == clap::error::ErrorKind::UnknownArgument
        && words.get(1..3).is_some_and(|given| given == ["spec", "add"])
    {
        crate::render::err(&crate::render::hint(
            "quote the command, as in `git ralph spec add BEAD 'npm test'`",
        ));
    }
    // A planner reads the one completion line of `report`, whatever happens.
    if error.use_stderr() && words.get(1).is_some_and(|command| command == "report") {
        crate::render::out("ERROR: wrong usage; see `git ralph report -h`\n");
    }
    if error.use_stderr() { Exit::Error } else { Exit::Passed }
}

fn run(command: Command, ui: &Ui) -> Result<Exit> {
    // A command that reads stdin catches them itself afterwards, or Ctrl-C could not end the read.
    if matches!(command, Command::Demo | Command::Init(_) | Command::Install(_)) {
        manual::install_quietly(Cli::command());
    }
    if matches!(command, Command::Demo | Command::Merge(_) | Command::Undo(_)) {
        crate::run::catch_signals()?;
    }
    let has_format = match ui.format {
        Format::Text | Format::Json => true,
        Format::Junit => matches!(command, Command::Verify(_)),
        Format::Markdown => matches!(command, Command::Verify(_) | Command::Summary(_)),
    };
    if !has_format {
        return Err(Code::Usage
            .because("only `verify` prints JUnit and Markdown, and `summary` Markdown")
            .hint("use `--format text` or `--format json`")
            .into());
    }
    if role::is_under_a_loop()
        && let Some(what) = command.privilege()
    {
        role::require_user(&Repo::discover()?, what)?;
    }
    match command {
        Command::Run(args) => run::run(&args, ui),
        Command::Review(args) => review::run(&args, ui),
        Command::Undo(args) => undo::run(&args, ui),
        Command::Demo => demo::run(ui),
        Command::Install(args) => install::install(&args, ui),
        Command::Uninstall => install::uninstall(ui),
        Command::Doctor => install::doctor(ui),
        Command::Start(args) => start::run(&args, ui),
        Command::Spec(command) => spec::run(command, ui),
        Command::Verify(args) => verify::run(&args, ui),
        Command::Merge(args) => merge::run(&args, ui),
        Command::Approve(args) => approve::run(&args, ui),
        Command::Log(args) => log::run(&args, ui),
        Command::Report(args) => report::run(&args, ui),
        Command::Loop(args) => loops::run(&args, ui),
        Command::Sync(args) => sync::run(&args, ui),
        Command::Clean(args) => clean::run(&args, ui),
        Command::Init(args) => init::run(&args, ui),
        Command::Summary(args) => summary::run(&args, ui),
        Command::Status => status::run(ui),
        Command::Completions(args) => Ok(manual::completions(&args, &Cli::command(), ui)),
        Command::Man(args) => manual::man(&args, Cli::command(), ui),
        Command::Hook(args) => hook::run(&args, ui),
        Command::Confine(args) => confine::run(&args),
    }
}
