//! What all commands share: exit codes, the output format, and reading the user's input.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::bail;
use serde::Serialize;

use crate::agent::role;
use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::gate::bead::branch::parse_id;
use crate::gate::bead::loan;
use crate::gate::engine::Options;
use crate::gate::land::plain;
use crate::git::Repo;
use crate::model::{BeadId, StoredSpec};
use crate::render::reporter::{Reporter, Verdicts};
use crate::render::{self, json};
use crate::spec::{self, MAX_BYTES};

/// Never 3 or 124: the hook chain of the beads tracker reads both as success.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Passed = 0,
    Failed = 1,
    Error = 2,
    Blocked = 4,
    LimitReached = 5,
    Interrupted = 130,
}

impl Exit {
    /// For several beads: a red one outranks one that could not be judged.
    pub fn of(any_red: bool, any_error: bool) -> Self {
        match (any_red, any_error) {
            (true, _) => Self::Failed,
            (_, true) => Self::Error,
            _ => Self::Passed,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// Only for `verify`
    Junit,
    /// Only for `verify` and `summary`
    Markdown,
}

pub struct Ui {
    pub format: Format,
    reporter: Reporter,
}

/// Opens the repository, and checks the version of git.
pub fn open() -> Result<Gate> {
    let gate = open_quickly()?;
    gate.repo.require_modern_git()?;
    Ok(gate)
}

/// For commands that may finish without starting git. They check its version once they must.
pub fn open_quickly() -> Result<Gate> {
    let repo = Repo::discover()?;
    // A person in a worktree that is lent to an agent means the real repository.
    Ok(settled(if role::is_under_a_loop() { repo } else { repo.real()? }))
}

/// Finishes what earlier commands left undone.
pub fn settled(repo: Repo) -> Gate {
    let gate = Gate::of(repo);
    // What cannot be written now, as where `.git` is read-only, is left for later.
    gate.store.relocate_old_files().ok();
    loan::end_abandoned(&gate.store);
    plain::settle(&gate, &Reporter::new(Verdicts::Hidden, false)).ok();
    gate
}

impl Ui {
    pub fn new(format: Format, verbose: bool, is_hook: bool) -> Self {
        let verdicts = match format {
            _ if is_hook => Verdicts::Stderr,
            Format::Text => Verdicts::Stdout,
            _ => Verdicts::Hidden,
        };
        Self { format, reporter: Reporter::new(verdicts, verbose) }
    }

    pub fn reporter(&self) -> &Reporter {
        &self.reporter
    }

    /// Prints a command's result in the chosen format.
    pub fn finish(&self, exit: Exit, body: &impl Serialize, text: impl FnOnce() -> String) -> Exit {
        match self.format {
            Format::Json => render::out_raw(json::document(exit as u8, body).as_bytes()),
            Format::Text => render::out(&text()),
            Format::Junit | Format::Markdown => render::out_raw(text().as_bytes()),
        }
        exit
    }

    pub fn fail(&self, error: &anyhow::Error) -> Exit {
        let failure = Failure::of(error);
        render::err(&render::failure(&failure));
        let exit = if failure.code == Code::Interrupted { Exit::Interrupted } else { Exit::Error };
        self.finish(exit, &json::ErrorBody { error: &failure }, String::new)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Running criteria")]
pub struct RunFlags {
    /// Run every criterion, even if this tree passed before
    #[arg(long)]
    no_cache: bool,
    /// Like --no-cache, and also drop what `setup` made and `keep` keeps
    #[arg(long)]
    fresh: bool,
    /// Stop at the first required failure
    #[arg(long)]
    fail_fast: bool,
}

impl RunFlags {
    pub fn options(&self) -> Options {
        let Self { no_cache, fresh, fail_fast } = *self;
        Options { no_cache, fresh, fail_fast, ..Options::default() }
    }
}

/// The ids in what the user typed, each once.
pub fn bead_ids(typed: &[String]) -> Result<Vec<BeadId>> {
    let mut ids: Vec<BeadId> = Vec::new();
    for name in typed {
        let id = parse_id(name)?;
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    Ok(ids)
}

/// A file, or stdin for `-`. It reads just enough to tell that an input is past the limit.
pub fn read_input(path: &Path) -> Result<Vec<u8>> {
    let read = || -> std::io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let limit = MAX_BYTES as u64 + 1;
        match path == Path::new("-") {
            true => std::io::stdin().take(limit).read_to_end(&mut bytes)?,
            false => File::open(path)?.take(limit).read_to_end(&mut bytes)?,
        };
        Ok(bytes)
    };
    Ok(read().map_err(|error| {
        Code::Usage
            .because(format!("cannot read {}: {error}", path.display()))
            .hint("give the path of a file, or `-` for standard input")
    })?)
}

pub fn read_spec(path: &Path, bead: Option<&BeadId>) -> Result<StoredSpec> {
    let name =
        if path == Path::new("-") { "standard input".into() } else { path.to_string_lossy() };
    let bytes = read_input(path)?;
    let is_yaml = (path.extension()).is_some_and(|extension| {
        extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
    });
    let closed = spec::decode(&bytes).ok().and_then(|text| spec::close_document(&text));
    let bytes = closed.filter(|_| is_yaml).map_or(bytes, String::into_bytes);
    Ok(StoredSpec::parse(&bytes, bead).map_err(|problem| {
        Code::SpecInvalid
            .because(format!("{name}, {problem}"))
            .hint("nothing was stored; fix it, and test it with `git ralph spec check -F FILE`")
    })?)
}

/// Goes on only if a person says yes, or `--yes` did for them.
pub fn require_consent(yes: bool, question: &str, without_terminal: Failure) -> Result<()> {
    match yes.then_some(true).or_else(|| render::terminal::confirm(question)) {
        Some(true) => Ok(()),
        Some(false) => bail!(Code::ConsentRequired.because("declined; nothing was changed")),
        None => bail!(without_terminal),
    }
}
