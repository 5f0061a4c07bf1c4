use std::path::PathBuf;

use anyhow::bail;
use schemars::JsonSchema;
use serde::Serialize;

use super::ui::{Exit, Format, Ui, open, read_spec};
use crate::backlog::import;
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::gate::arrival::lookup;
use crate::gate::bead::branch::{self, parse_id};
use crate::gate::bead::edit;
use crate::gate::bead::specs::{self, RawSpec};
use crate::gate::policy;
use crate::model::{BeadId, Observer, StoredSpec};
use crate::render;
use crate::spec::{NewCriterion, Spec};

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
    /// Take a bead's spec from its issue in the beads tracker
    Import {
        /// The bead, which is also the id
        bead: String,
        /// Read this export and do not ask `bd` [default: `bd`, else .beads/issues.jsonl]
        #[arg(short = 'F', long, value_name = "FILE")]
        file: Option<PathBuf>,
    },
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
    /// The shell command, as one argument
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
    match command {
        Command::Set { bead, file } => {
            let (gate, bead) = (open()?, &parse_id(&bead)?);
            let stored = read_spec(&file, Some(bead))?;
            edit::set(&gate, bead, &stored, &edit::lock(&gate.store)?)?;
            Ok(stored_for(bead, &stored, ui))
        }
        Command::Add(AddArgs { bead, command, kind, name, severity, timeout }) => {
            let bead = &parse_id(&bead)?;
            let fields = [
                ("type", Some(kind)),
                ("name", name),
                ("command", Some(command)),
                ("severity", severity),
                ("timeout", timeout),
            ];
            let new = NewCriterion(
                fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect(),
            );
            let gate = open()?;
            let stored = edit::add(&gate, bead, lookup::lineage_of(&gate, bead)?.as_ref(), &new)?;
            if matches!(branch::find(&gate.repo, bead), Ok(None)) {
                let start = format!("git ralph start {}", crate::text::quote(bead));
                ui.reporter().note(&format!("{bead} has no branch yet; `{start}` makes it"));
            }
            Ok(stored_for(bead, &stored, ui))
        }
        Command::Edit { bead } => {
            let (gate, bead) = open_bead(bead.as_deref())?;
            Ok(stored_for(
                &bead,
                &edit::in_editor(&gate, &bead, lookup::lineage_of(&gate, &bead)?.as_ref())?,
                ui,
            ))
        }
        Command::Show { bead } => {
            let (bead, raw) = in_force(bead.as_deref())?;
            if ui.format == Format::Text {
                render::out_raw(&raw.bytes);
            }
            let stored = raw.parse(&bead)?;
            Ok(describe(Some(&bead), Some(&raw), &stored, ui, String::new()))
        }
        Command::Check { bead, file: Some(file) } => {
            let bead = bead.as_deref().map(parse_id).transpose()?;
            let stored = read_spec(&file, bead.as_ref())?;
            Ok(describe(bead.as_deref(), None, &stored, ui, listing("The spec is valid", &stored)))
        }
        Command::Check { bead, file: None } => {
            let (bead, raw) = in_force(bead.as_deref())?;
            let stored = raw.parse(&bead)?;
            Ok(describe(
                Some(&bead),
                Some(&raw),
                &stored,
                ui,
                listing(&format!("The spec of {bead} is valid"), &stored),
            ))
        }
        Command::Import { bead, file } => {
            let (gate, bead) = (open()?, &parse_id(&bead)?);
            let (place, stored) = import::spec(&gate.repo, bead, file.as_deref(), ui.reporter())?;
            edit::set(&gate, bead, &stored, &edit::lock(&gate.store)?)?;
            ui.reporter().note(&format!("found in {place} of the issue"));
            Ok(stored_for(bead, &stored, ui))
        }
        Command::Remove { bead } => {
            let bead = &parse_id(&bead)?;
            let gate = open()?;
            let sources: Vec<String> =
                edit::remove(&gate, bead, lookup::lineage_of(&gate, bead)?.as_ref())?
                    .iter()
                    .map(ToString::to_string)
                    .collect();
            Ok(ui.finish(Exit::Passed, &RemoveBody { bead, removed: &sources }, || {
                sources.iter().fold(format!("{bead} has no spec now.\n"), |text, source| {
                    text + &format!("  removed {source}\n")
                })
            }))
        }
    }
}

/// The repository, and the named bead or else the current one.
fn open_bead(bead: Option<&str>) -> Result<(Gate, BeadId)> {
    let gate = open()?;
    let bead = match bead {
        Some(typed)
            if std::path::Path::new(typed).is_file()
                && parse_id(typed).map_or(true, |id| {
                    lookup::raw_spec(&gate, &id).is_ok_and(|raw| raw.is_none())
                }) =>
        {
            bail!(Code::Usage.because(format!("{typed} is a file, not a bead")).hint(format!(
                "check it with `git ralph spec check -F {}`",
                crate::text::quote(typed)
            )))
        }
        Some(typed) => parse_id(typed)?,
        None => branch::current_bead(&gate.repo, &policy::load(&gate.repo)?)?,
    };
    Ok((gate, bead))
}

fn in_force(bead: Option<&str>) -> Result<(BeadId, RawSpec)> {
    let (gate, bead) = open_bead(bead)?;
    let raw = lookup::raw_spec(&gate, &bead)?.ok_or_else(|| specs::not_found(&bead))?;
    Ok((bead, raw))
}

fn listing(opening: &str, stored: &StoredSpec) -> String {
    format!(
        "{opening}, with {}:\n{}",
        render::specs::count(&stored.spec.criteria),
        render::specs::criteria(&stored.spec.criteria)
    )
}

fn stored_for(bead: &BeadId, stored: &StoredSpec, ui: &Ui) -> Exit {
    describe(Some(bead), None, stored, ui, listing(&format!("Stored the spec of {bead}"), stored))
}

fn describe(
    bead: Option<&str>,
    raw: Option<&RawSpec>,
    stored: &StoredSpec,
    ui: &Ui,
    text: String,
) -> Exit {
    stored.warnings.iter().for_each(|warning| ui.reporter().warn(warning));
    let source = raw.map(|raw| raw.source.to_string());
    ui.finish(Exit::Passed, &SpecBody { bead, source, spec: &stored.spec }, || text)
}
