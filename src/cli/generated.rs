//! Files that are made from the code. `RALPH_UPDATE=1 cargo test` rewrites them.

use std::path::Path;

use clap::CommandFactory;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::{Cli, approve, init, install, log, manual, spec, start};
use crate::gate;
use crate::render::json::{Document, ErrorBody, FeatureBody, ReportBody, VerifyBody};

#[track_caller]
fn is_current(file: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if std::env::var_os("RALPH_UPDATE").is_some() {
        crate::store::write_atomically(&path, expected.as_bytes(), 0o666).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).is_ok_and(|actual| actual == expected),
        "{file} is stale; run `RALPH_UPDATE=1 cargo test`"
    );
}

fn reference(command: &clap::Command) -> String {
    let name = command.get_bin_name().unwrap_or_default().to_owned();
    let help = command.clone().term_width(100).render_help().to_string();
    let help: Vec<&str> = help.lines().map(str::trim_end).collect();
    let own = format!("\n## `{name}`\n\n```text\n{}\n```\n", help.join("\n"));
    command
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .fold(own, |all, command| all + &reference(command))
}

#[test]
fn the_command_reference_is_current() {
    let mut command = super::help::grouped(Cli::command()).disable_help_subcommand(true);
    command.build();
    is_current(
        "docs/cli.md",
        &format!(
            "# Commands\n\nThis page is generated from the program's own help.\n{}",
            reference(&command)
        ),
    );
}

#[test]
fn the_page_that_the_wheel_installs_is_current() {
    let (name, roff) = super::manual::all_pages(Cli::command()).unwrap().remove(0);
    is_current(&format!("wheel/data/share/man/man1/{name}"), &String::from_utf8(roff).unwrap());
}

#[test]
fn the_table_of_stored_records_is_current() {
    let page =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/formats.md")).unwrap();
    let (before, table) = page.split_once("| Path | Content |").unwrap();
    let (_, after) = table.split_once("\n\n").unwrap();
    is_current("docs/formats.md", &format!("{before}{}\n{after}", crate::store::table()));
}

fn output_schema() -> Value {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut documents = Vec::new();
    macro_rules! prints {
        ($($commands:literal: $body:ty,)*) => {$(
            let mut schema = <Document<$body> as schemars::JsonSchema>::json_schema(&mut generator);
            schema.insert("title".into(), $commands.into());
            documents.push(schema);
        )*};
    }
    prints! {
        "any command that fails as a whole": ErrorBody<'_>,
        "approve": approve::ApproveBody<'_>,
        "clean": super::clean::CleanBody,
        "completions, demo, man": manual::ManualBody,
        "doctor": crate::setup::doctor::Diagnosis,
        "init": init::InitBody,
        "install, uninstall": install::InstallBody<'_>,
        "log": log::LogBody<'_>,
        "log --output, log --run": crate::overview::log::PastRun,
        "loop cancel, resume, start, status; run": crate::render::loops::LoopsBody,
        "loop log": crate::render::loops::LogBody,
        "loop tell": crate::overview::loop_view::Told,
        "loop template": crate::render::loops::TemplateBody,
        "merge": gate::land::outcome::MergeReport,
        "review": super::review::ReviewBody,
        "undo": gate::land::undo::UndoReport,
        "spec import --all": crate::setup::import::ImportReport,
        "spec remove": spec::RemoveBody<'_>,
        "spec add, check, edit, import, set, show": spec::SpecBody<'_>,
        "start": start::StartBody<'_>,
        "status": crate::overview::status::StatusBody,
        "summary": crate::overview::summary::Summary,
        "sync": gate::bead::sync::SyncReport,
        "verify": VerifyBody<'_>,
        "verify --feature": FeatureBody<'_>,
        "report": ReportBody<'_>,
    }
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "What git ralph prints with --format json",
        "anyOf": documents,
        "$defs": generator.take_definitions(true),
    })
}

#[test]
fn the_schemas_are_current() {
    for (name, schema) in [
        ("spec", crate::spec::schema::spec()),
        ("config", crate::spec::schema::config()),
        ("output", output_schema()),
    ] {
        is_current(&format!("schemas/{name}.schema.json"), &format!("{schema:#}\n"));
    }
}
