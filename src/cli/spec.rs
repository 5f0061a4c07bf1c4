use std::path::{Path, PathBuf};

use anyhow::bail;
use schemars::JsonSchema;
use serde::Serialize;

use super::ui::{Exit, Format, Ui, open, open_quickly, read_spec};
use crate::backlog::{Defaults, import};
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::arrival::lookup;
use crate::gate::bead::branch::{self, parse_id};
use crate::gate::bead::edit;
use crate::gate::bead::specs::{self, RawSpec};
use crate::gate::engine::guard;
use crate::gate::policy::{self, Policy};
use crate::model::{BeadId, Observer, StoredSpec};
use crate::setup::import::{ImportReport, Source};
use crate::spec::{Criterion, NewCriterion, Severity, Spec};
use crate::text::{quote, some_of};
use crate::{render, setup};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a spec for a bead, which need not have a branch yet
    Set {
        /// The bead
        bead: String,
        /// The spec, or `-` for standard input
        #[arg(short = 'F', long, value_name = "FILE")]
        file: PathBuf,
    },
    /// Add a criterion, creating the spec if there is none
    Add(AddArgs),
    /// Print a bead's spec
    Show {
        /// The bead [default: the current branch]
        bead: Option<String>,
    },
    /// Edit a bead's spec in git's editor
    Edit {
        /// The bead [default: the current branch]
        bead: Option<String>,
    },
    /// Check a spec and list its criteria, without running them
    Check {
        /// The bead [default: the current branch]
        bead: Option<String>,
        /// Check this file, or `-` for standard input
        #[arg(short = 'F', long, value_name = "FILE")]
        file: Option<PathBuf>,
    },
    /// Take a bead's spec from the beads tracker, or plan a whole backlog
    Import(ImportArgs),
    /// Remove a bead's spec from wherever it is kept
    Remove {
        /// The bead
        bead: String,
    },
}

#[derive(clap::Args)]
pub struct AddArgs {
    /// The bead
    bead: String,
    /// The shell command, as one argument; with `--type manual`, what a person is to sign off
    command: String,
    /// test, lint, build, typecheck, script or any other label
    #[arg(long = "type", value_name = "TYPE", default_value = "test")]
    kind: String,
    /// A name for the criterion [default: its type]
    #[arg(long)]
    name: Option<String>,
    /// What a failure means [default: required]
    #[arg(long, ignore_case = true, value_parser = ["required", "recommended", "optional"])]
    severity: Option<String>,
    /// Seconds, or a time such as 90s or 5m [default: 300]
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// The folder in which it runs, from the top of the repository
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,
}

#[derive(clap::Args)]
pub struct ImportArgs {
    /// The bead, which is also the issue's id
    #[arg(required_unless_present = "all", conflicts_with_all = ["all", "criterion", "prove", "no_review", "dry_run", "issues", "tag", "cwd"])]
    bead: Option<String>,
    /// Every unfinished task, with its dependencies and priority
    #[arg(long)]
    all: bool,
    /// An export of the tracker; with --all, also a prd.json, a Markdown checklist, a Spec Kit or Task Master
    /// file, or a Backlog.md folder [default: `bd`, else .beads/issues.jsonl]
    #[arg(short = 'F', long, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    flags: ImportFlags,
}

#[derive(clap::Args)]
pub struct ImportFlags {
    /// Take the open issues with this label on the project's forge as the backlog
    #[arg(long, value_name = "LABEL", conflicts_with = "file", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    issues: Option<String>,
    /// A required criterion for each task that has no spec of its own; may be repeated. Not needed
    /// if the config has a suite
    #[arg(long, value_name = "COMMAND")]
    criterion: Vec<String>,
    /// The folder in which those criteria run, from the top of the repository
    #[arg(long, value_name = "DIR", requires = "criterion")]
    cwd: Option<String>,
    /// The tag of a Task Master file [default: its current one, else master]
    #[arg(long, value_name = "NAME", requires = "file")]
    tag: Option<String>,
    /// Set `prove: true`: a criterion must fail without the bead's work, whatever the reviewer says
    #[arg(long)]
    prove: bool,
    /// Make no criteria for the reviewer from a task's prose
    #[arg(long)]
    no_review: bool,
    /// Show the plan, and store nothing
    #[arg(long)]
    dry_run: bool,
}

impl ImportFlags {
    pub fn is_given(&self) -> bool {
        !self.criterion.is_empty()
            || self.prove
            || self.no_review
            || self.dry_run
            || self.issues.is_some()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct SpecBody<'a> {
    bead: Option<&'a str>,
    /// Where it was found, for `show` and `check`.
    source: Option<String>,
    spec: &'a Spec,
}

#[derive(Serialize, JsonSchema)]
pub struct RemoveBody<'a> {
    bead: &'a str,
    removed: &'a [String],
}

pub fn run(command: Command, ui: &Ui) -> Result<Exit> {
    let (bead, stored) = match command {
        Command::Show { bead } => return show(bead.as_deref(), ui),
        Command::Check { bead, file } => return check(bead.as_deref(), file.as_deref(), ui),
        Command::Remove { bead } => return remove(&parse_id(&bead)?, ui),
        Command::Add(args) => add(args, ui)?,
        Command::Set { bead, file } => {
            let gate = open()?;
            let bead = parse_id(&bead)?;
            let stored = read_spec(&file, Some(&bead))?;
            edit::set(&gate, &bead, &stored, &edit::lock(&gate.store)?)?;
            (bead, stored)
        }
        Command::Edit { bead } => {
            let (gate, bead) = open_bead(bead.as_deref())?;
            let stored = edit::in_editor(&gate, &bead, lookup::lineage_of(&gate, &bead)?.as_ref())?;
            (bead, stored)
        }
        Command::Import(ImportArgs { bead: None, file, flags, .. }) => {
            return Ok(finish_import(&import_all(file.as_deref(), &flags, ui)?, ui));
        }
        Command::Import(ImportArgs { bead: Some(bead), file, .. }) => {
            let gate = open()?;
            let bead = parse_id(&bead)?;
            let (place, stored) = import::spec(&gate.repo, &bead, file.as_deref(), ui.reporter())?;
            edit::set(&gate, &bead, &stored, &edit::lock(&gate.store)?)?;
            ui.reporter().note(&format!("found in {place} of the issue"));
            (bead, stored)
        }
    };
    let exit =
        describe(Some(&bead), None, &stored, ui, Some(&format!("Stored the spec of {bead}")));
    note_repository_wide(ui);
    Ok(exit)
}

/// A spec can be stored before there is a target, so a failure to read the config is no error.
fn note_repository_wide(ui: &Ui) {
    let Ok(Policy { config, .. }) = open_quickly().and_then(|gate| policy::load(&gate.repo)) else {
        return;
    };
    let of_guard = guard::criteria(&config);
    let names: Vec<&str> =
        config.criteria.iter().chain(&of_guard).map(|criterion| &*criterion.name).collect();
    if !names.is_empty() {
        ui.reporter()
            .note(&format!("the repository-wide criteria come on top: {}", some_of(&names)));
    }
}

fn add(args: AddArgs, ui: &Ui) -> Result<(BeadId, StoredSpec)> {
    let bead = parse_id(&args.bead)?;
    let gate = open()?;
    let text_key = if args.kind.eq_ignore_ascii_case("manual") { "check" } else { "command" };
    let keys = ["type", "name", text_key, "severity", "timeout", "cwd"].into_iter();
    let values =
        [Some(args.kind), args.name, Some(args.command), args.severity, args.timeout, args.cwd];
    let new = NewCriterion(keys.zip(values).filter_map(|(key, it)| Some((key, it?))).collect());
    let stored = edit::add(&gate, &bead, lookup::lineage_of(&gate, &bead)?.as_ref(), &new)?;
    if matches!(branch::find(&gate.repo, &bead), Ok(None)) {
        let start = format!("git ralph start {}", quote(&bead));
        ui.reporter().note(&format!("{bead} has no branch yet; `{start}` makes it"));
    }
    Ok((bead, stored))
}

fn show(bead: Option<&str>, ui: &Ui) -> Result<Exit> {
    let (bead, raw) = in_force(bead)?;
    if ui.format == Format::Text {
        render::out_raw(&raw.bytes);
    }
    Ok(describe(Some(&bead), Some(&raw), &raw.parse(&bead)?, ui, None))
}

fn check(bead: Option<&str>, file: Option<&Path>, ui: &Ui) -> Result<Exit> {
    if let Some(file) = file {
        let bead = bead.map(parse_id).transpose()?;
        let stored = read_spec(file, bead.as_ref())?;
        return Ok(describe(bead.as_deref(), None, &stored, ui, Some("The spec is valid")));
    }
    let (bead, raw) = in_force(bead)?;
    let opening = format!("The spec of {bead} is valid");
    Ok(describe(Some(&bead), Some(&raw), &raw.parse(&bead)?, ui, Some(&opening)))
}

fn remove(bead: &BeadId, ui: &Ui) -> Result<Exit> {
    let gate = open()?;
    let sources = edit::remove(&gate, bead, lookup::lineage_of(&gate, bead)?.as_ref())?;
    let removed: &[String] = &sources.iter().map(ToString::to_string).collect::<Vec<_>>();
    let exit = ui.finish(Exit::Passed, &RemoveBody { bead, removed }, || {
        let opening = format!("{bead} has no spec now.\n");
        removed.iter().fold(opening, |text, source| text + &format!("  removed {source}\n"))
    });
    if let Some(command) = branch::command_to_give_up(&gate.repo, bead) {
        ui.reporter()
            .note(&format!("its branch is still there; to give the bead up, run `{command}`"));
    }
    Ok(exit)
}

pub fn import_all(file: Option<&Path>, flags: &ImportFlags, ui: &Ui) -> Result<ImportReport> {
    if flags.criterion.iter().any(|command| command.trim().is_empty()) {
        bail!(
            Code::Usage
                .because("a `--criterion` is empty")
                .hint("give a shell command, as in `--criterion 'npm test'`")
        );
    }
    let gate = open()?;
    // Specs can be stored before there is a target.
    let config = policy::load(&gate.repo).map(|policy| policy.config).unwrap_or_default();
    let is_of_suite = |it: &Criterion| it.runs_tests() && it.severity == Severity::Required;
    let defaults = Defaults {
        commands: flags.criterion.clone(),
        cwd: flags.cwd.clone(),
        prove: flags.prove,
        review: !flags.no_review,
        expects_suite: config.detect,
        suite: config.criteria.into_iter().filter(is_of_suite).collect(),
    };
    let source = flags
        .issues
        .as_deref()
        .map(Source::Issues)
        .or(file.map(|file| Source::File(file, flags.tag.as_deref())));
    setup::import::all(
        &gate,
        source.unwrap_or(Source::Tracker),
        &defaults,
        flags.dry_run,
        ui.reporter(),
    )
}

pub fn finish_import(report: &ImportReport, ui: &Ui) -> Exit {
    let exit = Exit::of(false, report.is_empty_for_lack_of_criteria());
    ui.finish(exit, report, || render::import::report(report))
}

/// The repository, and the named bead or else the current one.
fn open_bead(bead: Option<&str>) -> Result<(Gate, BeadId)> {
    let gate = open()?;
    let Some(typed) = bead else {
        let bead = branch::current_bead(&gate.repo, &policy::load(&gate.repo)?)?;
        return Ok((gate, bead));
    };
    let has_no_spec = |id| matches!(lookup::raw_spec(&gate, &id), Ok(None));
    if Path::new(typed).is_file() && parse_id(typed).map_or(true, has_no_spec) {
        let hint = format!("check it with `git ralph spec check -F {}`", quote(typed));
        bail!(Code::Usage.because(format!("{typed} is a file, not a bead")).hint(hint));
    }
    Ok((gate, parse_id(typed)?))
}

fn in_force(bead: Option<&str>) -> Result<(BeadId, RawSpec)> {
    let (gate, bead) = open_bead(bead)?;
    let raw = lookup::raw_spec(&gate, &bead)?.ok_or_else(|| specs::not_found(&bead))?;
    Ok((bead, raw))
}

/// With an `opening`, the text format lists the criteria after it.
fn describe(
    bead: Option<&str>,
    raw: Option<&RawSpec>,
    StoredSpec { spec, warnings, .. }: &StoredSpec,
    ui: &Ui,
    opening: Option<&str>,
) -> Exit {
    ui.reporter().warn_all(warnings);
    let source = raw.map(|raw| raw.source.to_string());
    ui.finish(Exit::Passed, &SpecBody { bead, source, spec }, || {
        opening.map(|opening| render::specs::listing(opening, &spec.criteria)).unwrap_or_default()
    })
}
