use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::narrator::Teller;
use super::ui::{Exit, Format, Ui, bead_ids, open, open_quickly};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::bead::branch;
use crate::gate::land::combine::Strategy;
use crate::loops::run::Backlog;
use crate::loops::state::State;
use crate::loops::state::ending::{Delivery, Ending};
use crate::loops::state::settings::MAX_ITERATIONS;
use crate::loops::{Control, NotStarted, Obstacle, Options, Ran, TEMPLATE, talk};
use crate::model::{BeadId, Event, EventKind};
use crate::overview::facts::LoopFacts;
use crate::overview::loop_view::{self, LoopView, Told};
use crate::overview::{next, summary};
use crate::render::loops::{LogBody, LogPrinter, LoopsBody, TemplateBody};
use crate::{notify, render, run, spec};

/// How many iterations of each loop a list of all loops shows.
const RECENT: u32 = 10;

#[derive(clap::Args)]
#[command(
    after_help = "A loop exits 0 when complete, 4 when blocked, 5 at a limit, 2 on an error and 130 when interrupted or cancelled."
)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

impl Args {
    pub fn only_reads(&self) -> bool {
        matches!(self.command, Command::Status { .. } | Command::Log { .. } | Command::Template)
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run an agent on beads until their criteria pass
    Start(Start),
    /// Go on with a loop that stopped or was killed; options not given stay as they were
    Resume(Resume),
    /// Show each loop's progress, and the criteria that each iteration passed
    Status {
        /// The beads to show in full [default: all, with their last ten iterations]
        #[arg(value_name = "BEAD")]
        beads: Vec<String>,
        /// Keep showing the progress until none of the loops is running
        #[arg(long)]
        watch: bool,
    },
    /// Show what a loop's agent said and did
    Log {
        #[arg(value_name = "BEAD")]
        bead: String,
        /// Keep showing what it does until the loop stops
        #[arg(short, long)]
        follow: bool,
    },
    /// Add guidance to every later prompt of a running or stopped loop
    Tell {
        #[arg(value_name = "BEAD")]
        bead: String,
        /// What the agent should know, such as the answer to its question
        #[arg(value_name = "TEXT", allow_hyphen_values = true)]
        text: String,
    },
    /// End a loop, keeping its work
    Cancel {
        /// The beads whose loops end [default: the only running one]
        #[arg(value_name = "BEAD", conflicts_with = "all")]
        beads: Vec<String>,
        /// End every run: its loops stop, and its other beads do not start
        #[arg(long)]
        all: bool,
    },
    /// Print the built-in prompt template, as a start for your own
    Template,
}

#[derive(clap::Args)]
struct Start {
    /// The beads to work on [default: `loop_id` in .ralph/config.json]
    #[arg(value_name = "BEAD", conflicts_with = "all")]
    beads: Vec<String>,
    /// The task [default: the text of the bead's spec]
    #[arg(long, value_name = "TEXT", conflicts_with = "prompt_file", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Read the task from a file
    #[arg(long, value_name = "FILE")]
    prompt_file: Option<PathBuf>,
    /// The prompt template [default: .ralph/prompts/template.md, else the built-in one]
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// The text that the agent puts in a promise tag when it is done
    #[arg(long, value_name = "TEXT")]
    completion_promise: Option<String>,
    /// Stop after this many iterations [default: as the config or the spec says, else 50]
    #[arg(long, value_name = "N", value_parser = iterations())]
    max_iterations: Option<u32>,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(clap::Args)]
struct Resume {
    /// The beads whose loops go on [default: the only unfinished one]
    #[arg(value_name = "BEAD", conflicts_with = "all")]
    beads: Vec<String>,
    /// Raise the limit on iterations by this many
    #[arg(long, value_name = "N", value_parser = iterations())]
    add_iterations: Option<u32>,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(clap::Args)]
struct RunFlags {
    /// Take every planned or open bead, each once its prerequisites have landed
    #[arg(long)]
    all: bool,
    /// A shell command, or claude, codex, gemini, aider or opencode [default: git config ralph.agent]
    #[arg(long, value_name = "COMMAND|PRESET")]
    agent: Option<String>,
    /// Let a preset run any command, not only the criteria, and trust the folder
    #[arg(long)]
    allow_shell: bool,
    /// Land each finished bead through the gate
    #[arg(long)]
    merge: bool,
    /// With --merge: make one commit of each bead
    #[arg(long, conflicts_with = "rebase")]
    squash: bool,
    /// With --merge: replay the bead's commits on the target
    #[arg(long)]
    rebase: bool,
    /// With --merge: remove each landed branch and its worktree
    #[arg(long)]
    cleanup: bool,
    /// With --merge: land on the target's upstream first
    #[arg(long)]
    push: bool,
    /// How many loops run at once [default: 4]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=64))]
    jobs: Option<u8>,
    /// The most that all agents together may cost; none starts that it might not cover
    #[arg(long, value_name = "USD", value_parser = amount)]
    budget: Option<f64>,
    /// The same in tokens, for a program that reports no cost
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    budget_tokens: Option<u64>,
    /// Stop when a loop has run this long in all, such as 90m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    max_time: Option<Duration>,
    /// Stop when a loop's agent has reported this many dollars in all
    #[arg(long, value_name = "USD", value_parser = amount)]
    max_cost: Option<f64>,
    /// The longest that one run of the agent, a hook or a signer may take [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// The first wait after an outage, or a rate limit with no reset time; later ones double [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    rate_limit_wait: Option<Duration>,
    /// The Archon server, if the config names a project [default: `ARCHON_URL`]
    #[arg(long, value_name = "URL")]
    archon_url: Option<String>,
}

fn iterations() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=i64::from(MAX_ITERATIONS))
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    spec::parse_duration(text).ok_or("give a time such as 300, 90s, 5m or 2h")
}

fn amount(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok();
    amount.filter(|usd| usd.is_finite() && *usd > 0.0).ok_or("give an amount such as 5 or 2.50")
}

impl RunFlags {
    fn options(&self) -> Options {
        Options {
            agent: self.agent.clone(),
            allow_shell: self.allow_shell,
            merge: self.merge,
            all: self.all,
            strategy: (self.squash.then_some(Strategy::Squash))
                .or(self.rebase.then_some(Strategy::Rebase)),
            cleanup: self.cleanup,
            push: self.push,
            jobs: self.jobs.map(usize::from),
            budget: self.budget,
            budget_tokens: self.budget_tokens,
            max_time: self.max_time,
            max_cost: self.max_cost,
            timeout: self.timeout,
            rate_limit_wait: self.rate_limit_wait,
            archon_url: self.archon_url.clone(),
            ..Options::default()
        }
    }
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    run::catch_signals()?;
    match &args.command {
        Command::Start(start) => {
            let options = Options {
                prompt: start.prompt.clone(),
                prompt_file: start.prompt_file.clone(),
                template: start.template.clone(),
                promise: start.completion_promise.clone(),
                max_iterations: start.max_iterations,
                ..start.run.options()
            };
            let beads = bead_ids(&start.beads)?;
            drive(ui, &options, beads.len() > 1, |control| control.start(&beads))
        }
        Command::Resume(resume) => {
            let add_iterations = resume.add_iterations.unwrap_or(0);
            let options = Options { add_iterations, ..resume.run.options() };
            let beads = bead_ids(&resume.beads)?;
            drive(ui, &options, beads.len() > 1, |control| control.resume(&beads))
        }
        Command::Status { beads, watch } => status(ui, &bead_ids(beads)?, *watch),
        Command::Log { bead, follow } => log(ui, &branch::parse_id(bead)?, *follow),
        Command::Tell { bead, text } => tell(ui, branch::parse_id(bead)?, text),
        Command::Cancel { beads, all } => cancel(ui, &bead_ids(beads)?, *all),
        Command::Template => {
            Ok(ui.finish(Exit::Passed, &TemplateBody { template: TEMPLATE }, || TEMPLATE.into()))
        }
    }
}

fn drive(
    ui: &Ui,
    options: &Options,
    several: bool,
    action: impl FnOnce(&Control<'_>) -> Result<Ran>,
) -> Result<Exit> {
    let gate = open()?;
    let reporter = ui.reporter();
    ui.reporter().name_the_loops(several || options.all);
    let began = Timestamp::now();
    let narrator = &Teller { gate: &gate, reporter };
    let (ran, had_table) = reporter
        .with_table(|| action(&Control { gate: &gate, options, observer: reporter, narrator }));
    let ran = ran?;
    // The table gives way to the summary of this run.
    let is_summed_up = had_table && !ran.states.is_empty();
    let summary = is_summed_up.then(|| summary::since(&gate, began, reporter).ok()).flatten();
    let text = if let Some(summary) = &summary {
        render::loops::closing_screen(&ran, summary)
    } else {
        let resume = next::resume_all(Backlog::of(&gate.store));
        render::loops::closing(&ran, options.all, resume.as_deref())
    };
    let exit = exit_of_run(&ran);
    let ended = run_ended(&ran, exit);
    let loops =
        if ui.format == Format::Json { views(&gate, ran.states, u32::MAX) } else { Vec::new() };
    let body = LoopsBody { loops, not_started: ran.not_started };
    ui.finish(exit, &body, || text);
    notify::send(&gate.repo, &ended, reporter);
    Ok(exit)
}

fn run_ended(ran: &Ran, exit: Exit) -> Event {
    let loops = |has: fn(&State) -> bool| {
        ran.states.iter().filter(move |state| has(state)).map(|state| state.bead.clone())
    };
    let not_started = || ran.not_started.iter().map(|bead| bead.bead.clone());
    let landed = loops(State::saw_landing).collect();
    let unfinished = loops(|state| !state.is_over()).chain(not_started()).collect();
    let beads: Vec<BeadId> = loops(|_| true).chain(not_started()).collect();
    EventKind::RunEnded { exit_code: exit as u8, landed, unfinished }.of(&beads)
}

fn exit_of_run(ran: &Ran) -> Exit {
    let of_obstacle = |bead: &NotStarted| match bead.reason {
        Obstacle::Waiting => None,
        Obstacle::MaxCostReached => Some(Exit::LimitReached),
        Obstacle::Interrupted => Some(Exit::Interrupted),
        Obstacle::Error => Some(Exit::Error),
    };
    let exits: Vec<Exit> = ran
        .states
        .iter()
        .map(exit_of)
        .chain(ran.not_started.iter().filter_map(of_obstacle))
        .collect();
    // What most needs attention comes first. A bead that waits counts only if nothing else does.
    let order = [Exit::Interrupted, Exit::Failed, Exit::Error, Exit::Blocked, Exit::LimitReached];
    let otherwise = if ran.not_started.is_empty() { Exit::Passed } else { Exit::Blocked };
    order.into_iter().find(|exit| exits.contains(exit)).unwrap_or(otherwise)
}

fn views(gate: &Gate, states: Vec<State>, recent: u32) -> Vec<LoopView> {
    let facts = |state: State| {
        // A loop that is asked to stop may not have done so yet.
        let is_live = state.ending.is_none() && branch::has_live_loop(&gate.store, &state.bead);
        LoopFacts::of(gate, state, is_live)
    };
    LoopView::of_each(gate, states.into_iter().map(facts).collect(), recent)
}

fn exit_of(state: &State) -> Exit {
    if let Some(failure) = state.failure() {
        return if failure.code == Code::Interrupted { Exit::Interrupted } else { Exit::Error };
    }
    match &state.ending {
        Some(
            Ending::Complete { delivery: Delivery::Refused { .. }, .. } | Ending::TargetRed { .. },
        ) => Exit::Failed,
        Some(Ending::Complete { .. }) => Exit::Passed,
        Some(Ending::Cancelled { .. }) if state.outside.task_done => Exit::Failed,
        Some(Ending::Asked { .. } | Ending::AwaitsSignOff { .. }) => Exit::Blocked,
        Some(Ending::Limit { .. }) => Exit::LimitReached,
        _ => Exit::Interrupted,
    }
}

fn cancel(ui: &Ui, beads: &[BeadId], all: bool) -> Result<Exit> {
    let gate = &open()?;
    let reporter = ui.reporter();
    let options = &Options { all, ..Options::default() };
    let control =
        Control { gate, options, observer: reporter, narrator: &Teller { gate, reporter } };
    let recent = if ui.format == Format::Json { u32::MAX } else { 0 };
    let body =
        LoopsBody { loops: views(gate, control.cancel(beads)?, recent), not_started: Vec::new() };
    Ok(ui.finish(Exit::Passed, &body, || match body.loops.as_slice() {
        [] => "No loop was running.\n".to_owned(),
        loops => render::loops::status(loops),
    }))
}

fn tell(ui: &Ui, bead: BeadId, text: &str) -> Result<Exit> {
    let gate = open_quickly()?;
    let guidance = talk::tell(&gate, &bead, text)?;
    let loops = loop_view::read(&gate, std::slice::from_ref(&bead), ui.reporter())?;
    let next = LoopView::of_each(&gate, loops, 0).pop().and_then(|view| view.next);
    let told = Told { bead, guidance, next };
    Ok(ui.finish(Exit::Passed, &told, || render::loops::told(&told)))
}

fn log(ui: &Ui, bead: &BeadId, follow: bool) -> Result<Exit> {
    let mut body = LogBody { bead: bead.clone(), entries: Vec::new() };
    let mut printer = LogPrinter::default();
    talk::log(&open_quickly()?, bead, follow, &mut |entry| match ui.format {
        Format::Json => body.entries.push(entry),
        _ => printer.print(&entry),
    })?;
    Ok(ui.finish(Exit::Passed, &body, || printer.closing(bead)))
}

fn status(ui: &Ui, beads: &[BeadId], watch: bool) -> Result<Exit> {
    let gate = open_quickly()?;
    let reporter = ui.reporter();
    let in_full = ui.format == Format::Json || !(beads.is_empty() || watch);
    let mut shown = None;
    loop {
        let loops = loop_view::read(&gate, beads, reporter)?;
        let is_over = !loops.iter().any(|one| one.is_live);
        let now: Vec<_> = loops
            .iter()
            .map(|one| (one.state.status(one.is_live), one.state.progress.iteration))
            .collect();
        // A view asks git about the bead, so it is made only when there is news.
        if is_over || shown.as_ref() != Some(&now) {
            let loops = LoopView::of_each(&gate, loops, if in_full { u32::MAX } else { RECENT });
            let body = LoopsBody { loops, not_started: Vec::new() };
            let text = || render::loops::status(&body.loops);
            if !watch {
                return Ok(ui.finish(Exit::Passed, &body, text));
            }
            if ui.format == Format::Text && shown.as_ref() != Some(&now) {
                render::loops::redraw(&text());
            }
            if is_over {
                return Ok(ui.finish(Exit::Passed, &body, String::new));
            }
        }
        shown = Some(now);
        run::sleep(Duration::from_millis(250))?;
    }
}
