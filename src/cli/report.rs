use std::path::PathBuf;

use super::ui::{Exit, Format, Ui};
use crate::error::{Failure, Result};
use crate::git::Repo;
use crate::model::Observer;
use crate::render::report::{completion, verifier};
use crate::render::{self, json};
use crate::report::folder::Folder;
use crate::report::model::Conclusion;
use crate::report::publish;

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 DONE, 1 NEEDS_REVISION, 2 ERROR.")]
pub struct Args {
    /// The feature, whose folder is docs/feature/SLUG
    #[arg(required_unless_present = "dir")]
    slug: Option<String>,
    /// Use this folder instead; it holds verification/ and memory.md
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

pub fn run(args: &Args, ui: &Ui) -> Result<Exit> {
    let published = folder(args).and_then(|folder| publish(&folder, verifier::document));
    let report = published.inspect_err(|error| {
        // An orchestrator that waits for the completion line gets one.
        if ui.format == Format::Text {
            render::out(&completion::error(&Failure::of(error).message));
        }
    })?;
    ui.reporter().warn_all(&report.warnings);
    let exit = match report.result {
        Conclusion::Done => Exit::Passed,
        Conclusion::NeedsRevision => Exit::Failed,
        Conclusion::Error => Exit::Error,
    };
    let line = completion::line(&report);
    let body = json::ReportBody { completion: line.trim_end(), report: &report };
    Ok(ui.finish(exit, &body, || line.clone()))
}

fn folder(args: &Args) -> Result<Folder> {
    if let Some(dir) = &args.dir {
        return Ok(Folder::at(dir, args.slug.as_deref()));
    }
    // Aggregating needs no repository.
    let root = Repo::discover().ok().and_then(|repo| repo.work_dir).unwrap_or_default();
    Folder::of_slug(&root, args.slug.as_deref().unwrap_or_default())
}
