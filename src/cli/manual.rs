//! Completions and man pages, both made from the one definition of the command line.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::ui::{Exit, Format, Ui};
use crate::error::{Context, Result};
use crate::render;
use crate::store::write_atomically;

/// git's own completion calls `_git_ralph`, with `git` and its options still in the words.
const BASH_BRIDGE: &str = include_str!("../../templates/bridge.bash");

const FISH_BEADS: &str = include_str!("../../templates/beads.fish");
/// The action for an argument that names a bead.
const ZSH_BEADS: &str = r#":{compadd -- ${(f)"$(git for-each-ref --format="%(refname\:lstrip=3)" refs/heads/ralph 2>/dev/null)"}}'"#;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell to print a script for
    shell: Shell,
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// Write all the pages, so that `git ralph --help` works
    #[arg(long)]
    install: bool,
    /// Write them to this folder [default: share/man/man1 beside the program's folder]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct ManualBody {
    /// The script or the page.
    text: Option<String>,
    /// The files that were written.
    files: Vec<String>,
}

fn print(bytes: &[u8], ui: &Ui) -> Exit {
    if ui.format == Format::Text {
        render::out_raw(bytes);
    }
    let text = Some(String::from_utf8_lossy(bytes).into_owned());
    ui.finish(Exit::Passed, &ManualBody { text, files: Vec::new() }, String::new)
}

/// Without the hidden commands, which the generators would otherwise offer.
fn public_commands(all: &clap::Command) -> clap::Command {
    let visible = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    clap::Command::new("git-ralph")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments().cloned())
        .subcommands(visible)
}

pub fn completions(args: &CompletionsArgs, all: &clap::Command, ui: &Ui) -> Exit {
    let (shell, name, bridge) = match args.shell {
        // Under a name with no hyphen, which this generator would read as a subcommand.
        Shell::Bash => (clap_complete::Shell::Bash, "gitralph", BASH_BRIDGE),
        Shell::Zsh => (clap_complete::Shell::Zsh, "git-ralph", ""),
        Shell::Fish => (clap_complete::Shell::Fish, "git-ralph", FISH_BEADS),
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public_commands(all).name(name), name, &mut script);
    let script = String::from_utf8_lossy(&script);
    let lines = script.lines().map(|line| match shell {
        clap_complete::Shell::Zsh
            if line.trim_start_matches(['\'', '*', ':']).starts_with("bead") =>
        {
            line.replace(":_default'", ZSH_BEADS) + "\n"
        }
        _ => format!("{line}\n"),
    });
    print((lines.collect::<String>() + bridge).as_bytes(), ui)
}

fn pages(command: &clap::Command, found: &mut Vec<(String, Vec<u8>)>) -> Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    let mut roff = Vec::new();
    page.render(&mut roff)?;
    found.push((page.get_filename(), roff));
    command
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .try_for_each(|command| pages(command, found))
}

/// The main page first.
pub fn all_pages(all: clap::Command) -> Result<Vec<(String, Vec<u8>)>> {
    let mut command = all.disable_help_subcommand(true);
    command.build();
    let mut found = Vec::new();
    pages(&command, &mut found)?;
    Ok(found)
}

/// git answers `git ralph --help` with `man`, and `cargo install` installs no page. So an installed
/// program puts the main one where `man` looks for it, if it may.
pub fn install_quietly(all: clap::Command) -> Option<()> {
    let program = std::env::current_exe().ok()?;
    let prefix = program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
    let (name, roff) = all_pages(all).ok()?.into_iter().next()?;
    let path = prefix.join("share/man/man1").join(name);
    if std::fs::read(&path).is_ok_and(|present| present == roff) {
        return Some(());
    }
    write_atomically(&path, &roff, 0o666).ok()
}

pub fn man(args: &ManArgs, all: clap::Command, ui: &Ui) -> Result<Exit> {
    let found = all_pages(all)?;
    let dir = match &args.dir {
        Some(dir) => dir.clone(),
        // man looks beside each folder on PATH.
        None if args.install => std::env::current_exe()?
            .ancestors()
            .nth(2)
            .context("the program is in the root folder")?
            .join("share/man/man1"),
        None => return Ok(print(&found[0].1, ui)),
    };
    let mut body = ManualBody::default();
    for (name, roff) in found {
        write_atomically(&dir.join(&name), &roff, 0o666)?;
        body.files.push(dir.join(name).to_string_lossy().into_owned());
    }
    Ok(ui.finish(Exit::Passed, &body, || {
        format!("Wrote {} man pages to {}\n", body.files.len(), dir.display())
    }))
}
