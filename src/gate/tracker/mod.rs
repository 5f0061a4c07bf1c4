//! The beads tracker: calling it, and importing specs from it.

mod issue;
mod tell;

use std::io::{Read, Seek};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{bail, ensure};
use serde_json::Value;

use super::Gate;
use super::specs::StoredSpec;

use crate::error::{Code, Failure, Result};
use crate::event::Observer;
use crate::git;
use crate::run::{Exit, Supervised};

use crate::text::{self, quote};

/// Marks our own comments, which quote command output and must never be read as specs.
const COMMENT_PREFIX: &str = "git-ralph:";
const EXPORT: &str = ".beads/issues.jsonl";
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 256 * 1024 * 1024;

fn too_large(what: &str) -> Failure {
    Code::Usage
        .because(format!("{what} is larger than the limit of 256 MiB"))
        .hint("save the one issue to a file, and give that to `-F`")
}

impl Gate {
    fn bd(&self, args: &[&str]) -> Result<String> {
        let failed = |how: &str| Code::TrackerFailed.because(format!("`bd {}` {how}", args[0]));
        let mut command =
            Command::new(which::which("bd").map_err(|_| failed("cannot run: bd is not on PATH"))?);
        git::scrub(&mut command);
        command.args(args).current_dir(self.repo.root());
        let (mut stdout, mut stderr) = (Vec::new(), tempfile::tempfile()?);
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

    fn bd_json(&self, verb: &str, bead: &str) -> Result<Value> {
        let reply = self.bd(&[verb, bead, "--json"])?;
        Ok(serde_json::from_str(&reply).map_err(|error| {
            Code::TrackerFailed.because(format!("`bd {verb}` printed no JSON: {error}"))
        })?)
    }

    /// The issue with exactly this id. Ask before any other call about a bead: with no `bd-12`,
    /// `bd` takes that id to mean `bd-123`.
    fn exact_issue(&self, bead: &str) -> Result<Value> {
        let shown = self.bd_json("show", bead)?;
        let issues = issue::records(&shown);
        let Some(issue) = issues.iter().find(|issue| issue["id"] == bead) else {
            let other = issues.first().and_then(|issue| issue["id"].as_str());
            let only = other.map(|id| format!(", only {}", text::one_line(id))).unwrap_or_default();
            bail!(Code::TrackerFailed.because(format!("bd knows no issue {bead}{only}")));
        };
        Ok((*issue).clone())
    }

    /// The issue with its comments. Without those, an older spec could pass for the current one.
    fn ask_bd(&self, bead: &str) -> Result<Value> {
        let mut issue = self.exact_issue(bead)?;
        let comments = self.bd_json("comments", bead)?;
        issue["comments"] = issue::records(&comments).into_iter().cloned().collect();
        Ok(issue)
    }

    /// The spec in the tracker's issue, and where it was. With `file`, `bd` is not asked.
    pub fn import_spec(
        &self,
        bead: &str,
        file: Option<&Path>,
        observer: &dyn Observer,
    ) -> Result<(String, StoredSpec)> {
        let issue = match file {
            Some(file) => read_export(file, bead)?,
            None => self.ask_bd(bead).or_else(|error| {
                let failure = Failure::of(&error);
                let Some(export) = self
                    .repo
                    .work_dir
                    .iter()
                    .chain([&self.repo.root()])
                    .map(|dir| dir.join(EXPORT))
                    .find(|path| path.exists())
                else {
                    bail!(failure.hint(format!("mend that, or export the issues to {EXPORT}")));
                };
                crate::run::check_interrupt()?;
                observer.warn(&format!("{failure}; reading {EXPORT}, which may be stale"));
                read_export(&export, bead)
            })?,
        };
        let Some((place, parsed)) =
            issue::find_spec(bead, &issue, &issue::records(&issue["comments"]))
        else {
            bail!(
                Code::SpecNotFound
                    .because(format!("the issue {bead} holds no ralph_spec"))
                    .hint(format!("write one with `git ralph spec add {} COMMAND`", quote(bead)))
            );
        };
        let stored = parsed.map_err(|problem| {
            Code::SpecInvalid
                .because(format!("the spec in {place} of {bead}, {problem}"))
                .hint("nothing was stored; mend it in the tracker")
        })?;
        Ok((place, stored))
    }
}

/// The last record of the bead in an export. A line that is damaged matters only if it is the bead's.
fn read_export(path: &Path, bead: &str) -> Result<Value> {
    let refuse = |cause: String| {
        Code::Usage
            .because(format!("{}: {cause}", path.display()))
            .hint("export the issues again with `bd export`")
    };
    let size = path.metadata().map_err(|error| refuse(error.to_string()))?.len();
    if size > MAX_BYTES as u64 {
        bail!(too_large(&path.to_string_lossy()));
    }
    let content = text::decode(&std::fs::read(path)?)
        .map_err(|bad| refuse(format!("line {} is not UTF-8 text", bad.line)))?;
    let of_bead = |value: &Value| {
        issue::records(value).into_iter().rfind(|issue| issue["id"] == bead).cloned()
    };
    // What `bd show --json` prints is one document over many lines.
    let mut found = serde_json::from_str(&content).ok().and_then(|whole| of_bead(&whole));
    if found.is_none() {
        let id = Value::from(bead).to_string();
        for (index, line) in
            content.lines().enumerate().filter(|(_, line)| line.contains(&id) || !bead.is_ascii())
        {
            let record = serde_json::from_str(line)
                .map_err(|error| refuse(format!("line {} is not JSON ({error})", index + 1)))?;
            found = of_bead(&record).or(found);
        }
    }
    Ok(found.ok_or_else(|| Failure {
        code: Code::BeadNotFound,
        ..refuse(format!("there is no issue {bead}"))
    })?)
}
