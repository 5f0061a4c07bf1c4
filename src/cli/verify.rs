use std::path::PathBuf;

use super::ui::{Exit, Format, RunFlags, Ui, bead_ids, open, open_quickly, read_input};
use crate::agent::role;
use crate::error::{Code, Context, Failure, Result, contain};
use crate::gate::bead::branch;
use crate::gate::engine::Options;
use crate::gate::policy;
use crate::gate::verify::in_place::{self, VerifierRequest};
use crate::gate::verify::prepare::Selection;
use crate::gate::verify::{self, Request, Verified};
use crate::model::{BeadId, EventKind, Observer};
use crate::render::report::{Judged, junit, summary, verification};
use crate::render::reporter::Reporter;
use crate::render::{self, json};
use crate::report::feature;
use crate::report::folder::Folder;
use crate::run;

#[derive(clap::Args)]
pub struct Args {
    /// The beads to judge, each on its own [default: the current branch]
    #[arg(value_name = "BEAD", conflicts_with_all = ["all", "request"])]
    beads: Vec<String>,
    /// Judge every open bead
    #[arg(long)]
    all: bool,
    /// Run the criteria of landed beads on the target as it is now [default: all of them]
    #[arg(long, conflicts_with_all = ["all", "prove", "in_place", "request", "feature"])]
    landed: bool,
    /// With --all: only the K-th of N parts of the beads
    #[arg(long, value_name = "K/N", requires = "all", value_parser = parse_shard)]
    shard: Option<(u64, u64)>,
    /// Judge this many beads at once
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=64))]
    jobs: u8,
    /// Judge the merge into this branch [default: the current protected branch, or the target]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Also warn of each required criterion that passes without the bead's work
    #[arg(long)]
    prove: bool,
    /// Show what holds a bead and pass, as for a pull request, whose review settles that
    #[arg(long, conflicts_with = "feature")]
    list_holds: bool,
    /// Run in the bead's own worktree as it is; this does not count for the gate
    #[arg(long, conflicts_with_all = ["all", "prove", "into", "fresh"])]
    in_place: bool,
    /// Run the criteria of a JSON request, from a file or from `-` for standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["all", "prove", "into", "fresh", "in_place"])]
    request: Option<PathBuf>,
    /// Judge the named beads together, and write docs/feature/SLUG/verification/ for `report`
    #[arg(long, value_name = "SLUG", requires = "beads")]
    #[arg(conflicts_with_all = ["all", "prove", "in_place", "request", "jobs", "fail_fast"])]
    feature: Option<String>,
    /// Also write the result to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit_file: Option<PathBuf>,
    /// Also write the result to this file as Markdown
    #[arg(long, value_name = "FILE")]
    markdown_file: Option<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
}

fn parse_shard(text: &str) -> Result<(u64, u64), &'static str> {
    let numbers =
        text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    numbers
        .filter(|(index, count)| (1..=*count).contains(index))
        .ok_or("write it as K/N with K from 1 to N, such as 2/4")
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let outcome = match &args.feature {
        Some(slug) => together(args, slug, ui).inspect_err(|error| {
            let text =
                render::verdict::could_not_verify(&args.beads.join(", "), &Failure::of(error));
            ui.reporter().print_verdict(&text);
        }),
        None => one_by_one(args, ui),
    };
    outcome.inspect_err(|error| {
        // CI that collects a report gets one, whatever happens.
        let failure = Failure::of(error);
        let judged = [("verify", Err(&failure))];
        render::out_raw(document(ui.format, &judged).as_bytes());
        write_files(args, &judged).ok();
    })
}

/// The formats that are printed once, at the end.
fn document(format: Format, judged: &[Judged<'_>]) -> String {
    match format {
        Format::Junit => junit::document(judged),
        Format::Markdown => summary::document(judged),
        Format::Text | Format::Json => String::new(),
    }
}

/// Overwrites each file rather than replacing it, since a CI runner may hold it open.
fn write_files(args: &Args, judged: &[Judged<'_>]) -> Result<()> {
    for (path, format) in
        [(&args.junit_file, Format::Junit), (&args.markdown_file, Format::Markdown)]
    {
        if let Some(path) = path {
            std::fs::write(path, document(format, judged))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(())
}

fn together(args: &Args, slug: &str, ui: &Ui) -> Result<Exit> {
    let beads = bead_ids(&args.beads)?;
    let gate = open()?;
    let root = gate.repo.work_dir.as_ref().ok_or_else(|| {
        Code::Usage
            .because("a bare repository has no place for the verification files")
            .hint("run the command in a worktree")
    })?;
    let folder = Folder::of_slug(root, slug)?;
    run::catch_signals()?;
    let reporter = ui.reporter();
    let outcome =
        feature::verify(&gate, &beads, args.into.as_deref(), args.run.options(), reporter);
    let write = |files: &[String; 4]| folder.write_verification(files, &gate.store, reporter);
    let run = match contain(outcome)? {
        Ok(run) => run,
        Err(failure) => {
            // A mistyped name says nothing about the feature.
            if !matches!(failure.code, Code::Usage | Code::BeadNotFound | Code::TargetNotFound) {
                write(&verification::of_failure(&failure))?;
            }
            return Err(failure.into());
        }
    };
    let files = write(&verification::of_run(&run))?;
    let mut judged: Vec<Judged<'_>> = vec![(slug, Ok(&run.verdict))];
    for task in &run.tasks {
        if let Some(failure) = &task.error {
            reporter.on(EventKind::Unverified { failure: failure.clone() }
                .of(std::slice::from_ref(&task.bead)));
            judged.push((&task.bead, Err(failure)));
        }
    }
    reporter.note(&format!(
        "Wrote docs/feature/{slug}/verification/; aggregate it with `git ralph report {slug}`"
    ));
    let exit = Exit::of(!run.verdict.passed(), judged.len() > 1);
    let body = json::FeatureBody { feature: slug, files: &files, run: &run };
    write_files(args, &judged)?;
    Ok(ui.finish(exit, &body, || document(ui.format, &judged)))
}

fn one_by_one(args: &Args, ui: &Ui) -> Result<Exit> {
    let beads = bead_ids(&args.beads)?;
    let input = args.request.as_deref().map(read_input).transpose()?;
    let mut request = input.map(|bytes| VerifierRequest::parse(&bytes)).transpose()?;
    run::catch_signals()?;
    let reporter = ui.reporter();
    let results = judge(args, &beads, request.as_mut(), reporter).inspect_err(|error| {
        // A parser that waits for a verdict line gets one.
        for bead in beads.iter().chain(request.as_ref().map(|request| &request.bead)) {
            reporter.print_verdict(&render::verdict::could_not_verify(bead, &Failure::of(error)));
        }
    })?;
    if results.is_empty() && ui.format == Format::Text {
        let which = if args.landed { "landed" } else { "open" };
        render::out(&format!("[verify] There is no {which} bead to verify.\n"));
    }
    let any_red =
        results.iter().flat_map(|outcome| &outcome.result).any(|verdict| !verdict.passed());
    let exit = Exit::of(any_red, results.iter().any(|verified| verified.result.is_err()));
    let judged: Vec<Judged<'_>> =
        results.iter().map(|verified| (&*verified.bead, verified.result.as_ref())).collect();
    write_files(args, &judged)?;
    Ok(ui.finish(exit, &json::VerifyBody::new(&results), || document(ui.format, &judged)))
}

fn judge(
    args: &Args,
    beads: &[BeadId],
    request: Option<&mut VerifierRequest>,
    reporter: &Reporter,
) -> Result<Vec<Verified>> {
    let lists_holds = args.list_holds || args.in_place && role::is_under_a_loop();
    let options = Options { lists_holds, ..args.run.options() };
    let as_it_is = |bead: &BeadId, result| -> Result<Verified> {
        let verified = Verified { bead: bead.to_owned(), result: contain(result)?, unproven: None };
        verified.announce(reporter);
        Ok(verified)
    };
    if let Some(request) = request {
        let result = request
            .open_gate()
            .and_then(|gate| in_place::request(&gate, request, options, reporter));
        return Ok(vec![as_it_is(&request.bead, result)?]);
    }
    let mut gate = open_quickly()?;
    if args.in_place {
        gate.repo.allow_read_only()?;
        let beads = if beads.is_empty() {
            vec![branch::current_bead(&gate.repo, &policy::load(&gate.repo)?)?]
        } else {
            beads.to_vec()
        };
        return beads
            .iter()
            .map(|bead| as_it_is(bead, in_place::bead(&gate, bead, options, reporter)))
            .collect();
    }
    let selection = if args.all {
        Selection::All { shard: args.shard }
    } else {
        Selection::Named(beads.to_vec())
    };
    let request = Request {
        selection,
        into: args.into.as_deref(),
        options,
        jobs: args.jobs.into(),
        prove: args.prove,
        landed: args.landed,
    };
    verify::beads(&gate, &request, reporter)
}
