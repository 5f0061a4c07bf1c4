//! Calling `bd`, the program of the beads tracker.

use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{bail, ensure};
use serde_json::Value;

use super::issue;
use crate::error::{Code, Failure, Result};
use crate::git::{self, Repo};
use crate::model::{BeadId, Observer};
use crate::run::{Exit, Supervised};
use crate::text;

pub fn bd(repo: &Repo, args: &[&str]) -> Result<String> {
    let failed = |how: &str| Code::TrackerFailed.because(format!("`bd {}` {how}", args[0]));
    let mut command =
        Command::new(which::which("bd").map_err(|_| failed("cannot run: bd is not on PATH"))?);
    git::scrub(&mut command);
    command.args(args).current_dir(repo.root());
    let mut stdout = Vec::new();
    let mut stderr = tempfile::tempfile()?;
    let exit = Supervised {
        stderr: Some(stderr.try_clone()?.into()),
        ..Supervised::new(command, TIMEOUT)
    }
    .run(&mut |chunk| {
        stdout.extend_from_slice(chunk);
        ensure!(stdout.len() <= MAX_BYTES, too_large("the reply of bd"));
        Ok(())
    })?;
    let mut complaint = Vec::new();
    stderr.rewind()?;
    stderr.take(4096).read_to_end(&mut complaint)?;
    match exit {
        Exit::Code(0) => Ok(String::from_utf8_lossy(&stdout).into_owned()),
        Exit::Code(_) => {
            // It may print several warnings first, and its error on either stream.
            let said = text::plain(&complaint) + "\n" + &text::plain(&stdout);
            let lines = said.lines().filter(|line| !line.to_lowercase().starts_with("warning"));
            let cause = text::one_line(&lines.collect::<Vec<_>>().join(" "));
            bail!(failed(&format!("failed: {}", text::cut(&cause, 400))))
        }
        Exit::Timeout => bail!(failed("gave no answer in 30 seconds")),
    }
}

pub fn bd_json(repo: &Repo, args: &[&str]) -> Result<Value> {
    let verb = args[0];
    let reply = bd(repo, &[args, &["--json"]].concat())?;
    Ok(serde_json::from_str(&reply).map_err(|error| {
        Code::TrackerFailed.because(format!("`bd {verb}` printed no JSON: {error}"))
    })?)
}

/// The issue with exactly this id. Ask before any other call about a bead: with no `bd-12`,
/// `bd` takes that id to mean `bd-123`.
pub fn exact_issue(repo: &Repo, bead: &BeadId) -> Result<Value> {
    let shown = bd_json(repo, &["show", bead])?;
    let issues = issue::records(&shown);
    let Some(issue) = issues.iter().find(|issue| issue["id"] == **bead) else {
        let other = issues.first().and_then(|issue| issue["id"].as_str());
        let only = other.map(|id| format!(", only {}", text::one_line(id))).unwrap_or_default();
        bail!(Code::TrackerFailed.because(format!("bd knows no issue {bead}{only}")));
    };
    Ok((*issue).clone())
}

pub fn comments(repo: &Repo, id: &str) -> Result<Value> {
    Ok(issue::records(&bd_json(repo, &["comments", id])?).into_iter().cloned().collect())
}

/// The export to read, now that `bd` has failed with `error`.
pub fn export_instead(
    repo: &Repo,
    error: &anyhow::Error,
    observer: &dyn Observer,
) -> Result<PathBuf> {
    crate::run::check_interrupt()?;
    let failure = Failure::of(error);
    let root = repo.root();
    let mut exports = repo.work_dir.iter().chain([&root]).map(|dir| dir.join(EXPORT));
    let Some(export) = exports.find(|path| path.exists()) else {
        bail!(
            failure
                .hint(format!("fix that, export the issues to {EXPORT}, or name a file with `-F`"))
        );
    };
    observer.warn(&format!("{failure}; reading {EXPORT}, which may be stale"));
    Ok(export)
}

pub const EXPORT: &str = ".beads/issues.jsonl";

const TIMEOUT: Duration = Duration::from_secs(30);

pub const MAX_BYTES: usize = 256 * 1024 * 1024;

pub fn too_large(what: &str) -> Failure {
    Code::Usage
        .because(format!("{what} is larger than the limit of 256 MiB"))
        .hint("save only the issues that you need to a file, and give that to `-F`")
}
