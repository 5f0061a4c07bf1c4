//! Importing the spec of one issue of the beads tracker.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::bail;
use serde_json::Value;

use super::bd::{self, MAX_BYTES, too_large};
use super::issue;
use crate::error::{Code, Failure, Result};
use crate::git::Repo;
use crate::model::{BeadId, Observer, StoredSpec};
use crate::text::{self, quote};

/// The issue with its comments. Without those, an older spec could pass for the current one.
fn ask_bd(repo: &Repo, bead: &BeadId) -> Result<Value> {
    let mut issue = bd::exact_issue(repo, bead)?;
    issue["comments"] = bd::comments(repo, bead)?;
    Ok(issue)
}

/// The spec in the tracker's issue, and where it was. With `file`, `bd` is not asked.
pub fn spec(
    repo: &Repo,
    bead: &BeadId,
    file: Option<&Path>,
    observer: &dyn Observer,
) -> Result<(String, StoredSpec)> {
    let issue = match file {
        Some(file) => read_export(file, bead)?,
        None => ask_bd(repo, bead)
            .or_else(|error| read_export(&bd::export_instead(repo, &error, observer)?, bead))?,
    };
    if issue::is_deleted(&issue) {
        bail!(
            Code::BeadNotFound
                .because(format!("the issue {bead} was deleted"))
                .hint("nothing was stored; list the open issues with `bd list`")
        );
    }
    if issue::lacks_comments(&issue) {
        observer.warn(&format!("{}: {bead}", issue::LACKS_COMMENTS));
    }
    let Some(issue::Found { place, spec: parsed, is_mention: false }) =
        issue::find_spec(bead, &issue)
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
            .hint("nothing was stored; fix it in the tracker")
    })?;
    Ok((place, stored))
}

/// The last record of the bead in an export. A line that is damaged matters only if it is the bead's.
fn read_export(path: &Path, bead: &BeadId) -> Result<Value> {
    let refuse = |cause: String| {
        Code::Usage
            .because(format!("{}: {cause}", path.display()))
            .hint("export the issues again with `bd export`")
    };
    let file = File::open(path).map_err(|error| refuse(error.to_string()))?;
    let mut bytes = Vec::new();
    // A device or a pipe has no size to go by.
    let is_small = file.metadata()?.len() <= MAX_BYTES as u64;
    let mut limited = file.take(MAX_BYTES as u64 + 1);
    if !is_small
        || limited.read_to_end(&mut bytes).map_err(|error| refuse(error.to_string()))? > MAX_BYTES
    {
        bail!(too_large(&path.to_string_lossy()));
    }
    let content = text::decode(&bytes)
        .map_err(|bad| refuse(format!("line {} is not UTF-8 text", bad.line)))?;
    let of_bead = |value: &Value| {
        issue::records(value).into_iter().rfind(|issue| issue["id"] == **bead).cloned()
    };
    // What `bd show --json` prints is one document over many lines.
    let mut found = serde_json::from_str(&content).ok().and_then(|whole| of_bead(&whole));
    if found.is_none() {
        let id = Value::from(&**bead).to_string();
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
