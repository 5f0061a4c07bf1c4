use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::ui::{Exit, Ui, open, read_spec};
use crate::error::Result;
use crate::gate::arrival::lookup;
use crate::gate::bead::branch::parse_id;
use crate::gate::bead::start::{self, Started};
use crate::model::Observer;
use crate::render;
use crate::text::quote;

#[derive(clap::Args)]
pub struct Args {
    /// The bead; its branch is ralph/BEAD
    bead: String,
    /// Also set the spec, from this file or from `-` for standard input
    #[arg(short = 'F', long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Start from this branch, bead or commit [default: the target]
    #[arg(long, value_name = "REV")]
    from: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct StartBody<'a> {
    bead: &'a str,
    branch: &'a str,
    worktree: &'a str,
    /// Whether the branch is new.
    created: bool,
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let gate = open()?;
    let bead = &parse_id(&args.bead)?;
    let spec = args.file.as_deref().map(|file| read_spec(file, Some(bead))).transpose()?;
    spec.iter().flat_map(|spec| &spec.warnings).for_each(|warning| ui.reporter().warn(warning));
    let started = start::run(&gate, bead, spec.as_ref(), args.from.as_deref())?;
    let worktree = started.shown.to_string_lossy();
    let Started { branch, created, .. } = &started;
    let body = StartBody { bead, branch, worktree: &worktree, created: *created };
    let verb = if *created { "Started" } else { "Using" };
    let exit = ui.finish(Exit::Passed, &body, || format!("{verb} {branch} in {worktree}\n"));
    if lookup::raw_spec(&gate, bead)?.is_none() {
        let add = format!("git ralph spec add {} COMMAND", quote(bead));
        render::err(&render::hint(&format!("it needs a criterion: `{add}`")));
    }
    Ok(exit)
}
