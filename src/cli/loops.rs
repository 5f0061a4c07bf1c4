use std::time::Duration;

use jiff::Timestamp;

use super::loop_flags::{RunFlags, StartFlags, iterations};
use super::narrator::Teller;
use super::ui::{Exit, Format, Ui, bead_ids, open, open_quickly};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::bead::branch;
use crate::loops::run::Backlog;
use crate::loops::state::State;
use crate::loops::state::ending::{Delivery, Ending};
use crate::loops::{Control, NotStarted, Obstacle, Options, REVIEW_TEMPLATE, Ran, TEMPLATE, talk};
use crate::model::{BeadId, Event, EventKind};
use crate::overview::facts::{self, LoopFacts, Silent};
use crate::overview::loop_view::{self, LoopView, Told};
use crate::overview::{next, summary};
use crate::render::loops::{LogBody, LogPrinter, LoopsBody, TemplateBody};
use crate::render::screen::Screen;
use crate::{notify, render, run};

/// How many iterations of each loop a list of all loops shows.
const RECENT: u32 = 10;

#[derive(clap::Args)]
#[command(
    after_help = "A loop exits 0 when complete, 4 when held or blocked, 5 at a limit, 2 on an error and 130 when interrupted or cancelled."
)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

impl Args {
    pub fn only_reads(&self) -> bool {
        matches!(
            self.command,
            Command::Status { .. } | Command::Log { .. } | Command::Template { .. }
        )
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
    /// Add guidance to every later prompt of a loop; a finished, held or undone bead is opened again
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
    Template {
        /// The reviewer's, which .ralph/prompts/review.md replaces
        #[arg(long)]
        review: bool,
    },
}

#[derive(clap::Args)]
struct Start {
    /// The beads to work on [default: `loop_id` in .ralph/config.json]
    #[arg(value_name = "BEAD", conflicts_with = "all")]
    beads: Vec<String>,
    #[command(flatten)]
    flags: StartFlags,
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

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    run::catch_signals()?;
    match &args.command {
        Command::Start(start) => {
            let options = start.flags.options();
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
        Command::Template { review } => {
            let template = if *review { REVIEW_TEMPLATE } else { TEMPLATE };
            Ok(ui.finish(Exit::Passed, &TemplateBody { template }, || template.into()))
        }
    }
}

pub(super) fn drive(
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
    let wants_summary = is_summed_up || options.is_selective;
    let summary = wants_summary.then(|| summary::since(&gate, began, reporter).ok()).flatten();
    let resume = next::resume_all(Backlog::of(&gate.store)).filter(|_| summary.is_none());
    let lines =
        || render::loops::closing(&ran, options.all && summary.is_none(), resume.as_deref());
    let text = match &summary {
        Some(summary) if is_summed_up => render::loops::closing_screen(&ran, summary),
        Some(summary)
            if ran.states.is_empty()
                && !summary.pull_requests.is_empty()
                && ran.not_started.is_empty() =>
        {
            render::summary::screen(summary, Screen::current(), false)
        }
        Some(summary) => {
            lines() + "\n" + &render::summary::screen(summary, Screen::current(), false)
        }
        None => lines(),
    };
    ran.unpublished.iter().for_each(|failure| render::err(&render::failure(failure)));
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
        .chain(ran.broken.iter().map(|_| Exit::Failed))
        .chain(ran.unpublished.iter().map(|_| Exit::Error))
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
        LoopFacts { state, is_live }
    };
    LoopView::of_each(gate, states.into_iter().map(facts).collect(), recent)
}

fn exit_of(state: &State) -> Exit {
    if let Some(failure) = state.failure().filter(|failure| failure.code != Code::HookRefused) {
        return if failure.code == Code::Interrupted { Exit::Interrupted } else { Exit::Error };
    }
    match &state.ending {
        Some(
            Ending::Complete { delivery: Delivery::Refused { .. }, .. } | Ending::TargetRed { .. },
        ) => Exit::Failed,
        Some(Ending::Complete { delivery: Delivery::Proposed { is_held: true, .. }, .. }) => {
            Exit::Blocked
        }
        Some(Ending::Complete { .. }) => Exit::Passed,
        Some(Ending::Cancelled { .. }) if state.outside.task_done => Exit::Failed,
        Some(Ending::Asked { .. } | Ending::Held { .. } | Ending::Waiting { .. }) => Exit::Blocked,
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
    let facts = facts::gather(&gate, None, Some(std::slice::from_ref(&bead)), &Silent)?.beads;
    let next =
        facts.iter().filter(|facts| !facts.is_live()).find_map(next::of).map(|next| next.command);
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
