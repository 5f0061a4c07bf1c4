use std::collections::HashMap;

use anyhow::bail;

use super::ui::{Exit, Format, RunFlags, Ui, bead_ids, open};
use crate::context::Gate;
use crate::error::{Code, Failure, Result, contain};
use crate::gate::bead::branch;
use crate::gate::land::combine::Strategy;
use crate::gate::land::outcome::{BeadOutcome, MergeReport};
use crate::gate::land::request::Request;
use crate::gate::{land, policy};
use crate::loops::pulls;
use crate::loops::pulls::propose::Proposer;
use crate::loops::pulls::route::Route;
use crate::model::BeadId;
use crate::overview::facts::{self, Silent};
use crate::overview::next::{self, Next};
use crate::{loops, render};

#[derive(clap::Args)]
pub struct Args {
    /// The beads to land, in order
    #[arg(value_name = "BEAD", conflicts_with = "all")]
    beads: Vec<String>,
    /// Land every open bead that nobody is working on, oldest first
    #[arg(long)]
    all: bool,
    /// The branch to land on [default: the current protected branch, or the target]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Remove each landed branch and its worktree, unless they hold unsaved work
    #[arg(long)]
    cleanup: bool,
    /// Land on the target's upstream first: fetch, verify on its tip, and push without force
    #[arg(long)]
    push: bool,
    /// Put each bead on a pull request as one commit, and leave the target here as it is
    #[arg(long, conflicts_with_all = ["push", "cleanup", "no_ff", "ff_only", "rebase"])]
    pr: bool,
    #[command(flatten)]
    strategy: StrategyFlags,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Strategy (default: fast-forward if possible, else merge)")]
struct StrategyFlags {
    /// Always make a merge commit
    #[arg(long)]
    no_ff: bool,
    /// Refuse a bead that is not a fast-forward
    #[arg(long)]
    ff_only: bool,
    /// Make one commit of each bead
    #[arg(long)]
    squash: bool,
    /// Replay the bead's commits on the target
    #[arg(long)]
    rebase: bool,
}

impl StrategyFlags {
    fn chosen(&self) -> Option<Strategy> {
        let flags = [
            (self.no_ff, Strategy::NoFastForward),
            (self.ff_only, Strategy::FastForwardOnly),
            (self.squash, Strategy::Squash),
            (self.rebase, Strategy::Rebase),
        ];
        flags.into_iter().find_map(|(set, strategy)| set.then_some(strategy))
    }
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let beads = bead_ids(&args.beads)?;
    if beads.is_empty() && !args.all {
        bail!(
            Code::Usage
                .because("no bead is named")
                .hint("name the beads to land, or use `git ralph merge --all`")
        );
    }
    let mut request = Request {
        beads: (!args.all).then(|| beads.clone()),
        into: args.into.as_deref(),
        strategy: args.strategy.chosen(),
        cleanup: args.cleanup,
        options: args.run.options(),
        push: args.push.then_some(crate::gate::hooks::check_publication),
        ..Request::default()
    };
    let mut unpublished = None;
    let merge = |gate: Gate| {
        if args.pr {
            let (report, failure) = propose(&gate, &request, ui)?;
            unpublished = failure;
            return Ok((report, HashMap::new()));
        }
        if args.all {
            request.unfinished = loops::unfinished(&gate)?;
        }
        let mut report = land::beads(&gate, &request, ui.reporter())?;
        report.beads.iter_mut().for_each(|outcome| offer_to_give_up(&gate, outcome));
        let next = next_steps(&gate, &report);
        Ok((report, next))
    };
    let (report, next) = match open().and_then(merge) {
        Ok(merged) => merged,
        // Whatever went wrong, an orchestrator finds a line for each bead that it named.
        Err(error) if ui.format == Format::Text && !beads.is_empty() => {
            let exit = ui.fail(&error);
            let refused = |bead| BeadOutcome::refused(bead, Failure::of(&error));
            render::out(&render::merge::summary(&MergeReport {
                beads: beads.iter().map(refused).collect(),
                ..MergeReport::default()
            }));
            return Ok(exit);
        }
        Err(error) => return Err(error),
    };
    render::err(&render::merge::advice(&report, &next));
    unpublished.iter().for_each(|failure| render::err(&render::failure(failure)));
    let exit = Exit::of(
        report.beads.iter().any(BeadOutcome::is_red),
        unpublished.is_some() || report.beads.iter().any(|outcome| outcome.commit.is_none()),
    );
    Ok(ui.finish(exit, &report, || render::merge::summary(&report)))
}

/// With the reason, if the forge does not show all that was pushed.
fn propose(gate: &Gate, request: &Request<'_>, ui: &Ui) -> Result<(MergeReport, Option<Failure>)> {
    let target = policy::destination(&gate.repo, &policy::load(&gate.repo)?, request.into)?;
    let route = &Route::to(&gate.repo, &target)?;
    let proposer = Proposer { gate, route, options: request.options, observer: ui.reporter() };
    let report = pulls::merge(&proposer, request.beads.clone())?;
    Ok((report, contain(pulls::follow::publish_all(gate, ui.reporter()))?.err()))
}

/// For the beads that a criterion kept out. They are only hints, so a failure leaves them out.
fn next_steps(gate: &Gate, report: &MergeReport) -> HashMap<BeadId, Next> {
    let red = report.beads.iter().filter(|outcome| outcome.is_red());
    let red: Vec<BeadId> = red.map(|outcome| outcome.bead.clone()).collect();
    if red.is_empty() {
        return HashMap::new();
    }
    let Ok(gathered) = facts::gather(gate, Some(&report.target), Some(&red), &Silent) else {
        return HashMap::new();
    };
    gathered.beads.iter().filter_map(|facts| Some((facts.bead.clone(), next::of(facts)?))).collect()
}

/// A bead may lack a spec because its owner removed it, and wants the bead gone.
fn offer_to_give_up(gate: &Gate, outcome: &mut BeadOutcome) {
    if let Some(Failure { code: Code::SpecNotFound, message, hint: Some(hint), .. }) = &mut outcome.error
        // The spec may be that of a bead below this one.
        && message.split(' ').next() == Some(&outcome.bead)
        && let Some(command) = branch::command_to_give_up(&gate.repo, &outcome.bead)
    {
        *hint += &format!("; to give the bead up, run `{command}`");
    }
}
