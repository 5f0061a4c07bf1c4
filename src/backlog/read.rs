//! Getting a whole backlog from the tracker or a file, and telling its format.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{bail, ensure};
use serde_json::Value;

use super::bd::{self, MAX_BYTES, too_large};
use super::beads::Issues;
use super::json::{self, Item};
use super::task::{Backlog, Contents, Fault, Spot};
use super::{issue, prd, spec_kit, task_master};
use crate::error::{Code, Result};
use crate::git::Repo;
use crate::model::Observer;
use crate::text;

/// Every issue, from `bd` or else from its export.
pub fn tracker(repo: &Repo, observer: &dyn Observer) -> Result<Backlog> {
    let text = match ask_bd(repo) {
        Ok(text) => text,
        Err(error) => return file(repo, &bd::export_instead(repo, &error, observer)?),
    };
    match issues(&text) {
        Ok(issues) => {
            Ok(Backlog { origin: "the tracker".into(), contents: issues.finish(true), text })
        }
        Err(fault) => bail!(
            Code::SpecInvalid
                .because(format!("in the tracker, {}", fault.message))
                .hint("nothing was stored; fix it there, then import again")
        ),
    }
}

/// The issues as an export would hold them, with the comments of those that are not closed.
fn ask_bd(repo: &Repo) -> Result<String> {
    let listed = bd::bd_json(repo, &["list", "--all", "--limit", "0"])?;
    let mut export = String::new();
    for issue in issue::records(&listed) {
        let mut issue = issue.clone();
        let is_wanted = issue["status"] != "closed" && !issue::is_deleted(&issue);
        if let Some(id) = issue["id"].as_str().filter(|_| is_wanted && issue["comment_count"] != 0)
        {
            issue["comments"] = bd::comments(repo, id)?;
        }
        export += &format!("{issue}\n");
    }
    Ok(export)
}

/// `-` is standard input.
pub fn file(repo: &Repo, path: &Path) -> Result<Backlog> {
    let is_stdin = path == Path::new("-");
    let origin = if is_stdin { "standard input".into() } else { path.display().to_string() };
    let unreadable = |error: std::io::Error| {
        Code::Usage.because(format!("cannot read {origin}: {error}")).hint(
            "give a prd.json, a Spec Kit tasks.md, a Task Master tasks.json or a beads export",
        )
    };
    let source: Box<dyn Read> = if is_stdin {
        Box::new(std::io::stdin())
    } else {
        ensure!(path.metadata().map_err(unreadable)?.len() <= MAX_BYTES as u64, too_large(&origin));
        Box::new(File::open(path).map_err(unreadable)?)
    };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    ensure!(bytes.len() <= MAX_BYTES, too_large(&origin));
    let text = text::decode(&bytes).map_err(|bad| {
        Code::Usage
            .because(format!("{origin}, line {}: this is not UTF-8 text", bad.line))
            .hint("nothing was stored; save the file as UTF-8")
    })?;
    let contents =
        parse(&text, &locate(repo, path)).map_err(|fault| fault.explain(&origin, &text))?;
    Ok(Backlog { origin, text, contents })
}

/// A file's path from the top of the checkout, or its whole path if it is outside.
pub fn locate(repo: &Repo, path: &Path) -> std::path::PathBuf {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let top = repo.work_dir.as_ref().and_then(|top| top.canonicalize().ok());
    top.and_then(|top| Some(path.strip_prefix(top).ok()?.to_owned())).unwrap_or(path)
}

/// `path` is what `locate` gives.
fn parse(text: &str, path: &Path) -> Result<Contents, Fault> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_json = match path.extension().map(std::ffi::OsStr::to_ascii_lowercase) {
        Some(ending) if ending == "json" || ending == "jsonl" => true,
        Some(ending) if ending == "md" => false,
        _ => text.trim_start().starts_with(['{', '[']),
    };
    if !is_json {
        // Spec Kit keeps each feature's tasks.md in a folder named after the feature.
        let folder = path.parent().and_then(Path::file_name).filter(|_| stem == "tasks");
        let source = folder.map_or(stem, |folder| folder.to_string_lossy());
        let inside = path.to_str().filter(|inside| path.is_relative() && *inside != "-");
        return spec_kit::read(text, &source, inside);
    }
    let mut documents = json::documents(text);
    let (value, spot) = documents.next().transpose()?.unwrap_or((Value::Null, Spot::at(0)));
    let root = Item { value: &value, spot };
    let is_record = ["id", "data", "_type"].iter().any(|key| root.get(key).is_some());
    let tasks = if prd::is_one(&root) {
        prd::read(&root, &stem)?
    } else if root.get("id").is_none() && task_master::is_one(&root) {
        task_master::read(&root)?
    } else if is_record
        || value.is_array()
        || path.extension().is_some_and(|extension| extension == "jsonl")
    {
        return Ok(issues(text)?.finish(false));
    } else {
        return Err(root.spot.fault(
            "this is not a backlog: it has no `userStories`, no `tasks`, and no issue with an `id`",
        ));
    };
    match documents.next().transpose()? {
        Some((_, spot)) => Err(spot.fault("a second JSON document starts here; keep one")),
        None => Ok(Contents { tasks, ..Contents::default() }),
    }
}

fn issues(text: &str) -> Result<Issues, Fault> {
    let mut issues = Issues::default();
    for document in json::documents(text) {
        let (value, spot) = document?;
        issues.add(Item { value: &value, spot })?;
    }
    Ok(issues)
}
