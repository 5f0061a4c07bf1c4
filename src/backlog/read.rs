//! Getting a whole backlog from the tracker or a file, and telling its format.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{bail, ensure};
use serde_json::Value;

use super::backlog_md::Place;
pub use super::bd::EXPORT;
use super::bd::{self, MAX_BYTES, too_large};
use super::beads::{self, Issues};
use super::json::{self, Item};
use super::task::{Backlog, Contents, Fault, Spot, State, Task};
use super::{backlog_md, checklist, issue, prd, spec_kit, task_master};
use crate::error::{Code, Result};
use crate::git::Repo;
use crate::model::{BeadId, Observer};
use crate::text;

const LIST: [&str; 4] = ["list", "--all", "--limit", "0"];

pub const TRACKER: &str = "the tracker";

/// Every issue, from `bd` or else from its export.
pub fn tracker(repo: &Repo, observer: &dyn Observer) -> Result<Backlog> {
    let text = match ask_bd(repo) {
        Ok(text) => text,
        Err(error) => return file(repo, &bd::export_instead(repo, &error, observer)?, None),
    };
    match issues(&text) {
        Ok(issues) => Ok(Backlog { origin: TRACKER.into(), contents: issues.finish(true), text }),
        Err(fault) => bail!(
            Code::SpecInvalid
                .because(format!("in the tracker, {}", fault.message))
                .hint("nothing was stored; fix it there, then import again")
        ),
    }
}

/// The issues as an export would hold them, with the comments of those that are not closed.
fn ask_bd(repo: &Repo) -> Result<String> {
    let listed = bd::bd_json(repo, &LIST)?;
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

/// The tracker's issues, as far as they bear on this one. `None` if `bd` cannot say.
pub fn tracker_around(repo: &Repo, bead: &BeadId) -> Option<Contents> {
    let shown = bd::exact_issue(repo, bead).ok();
    let state =
        shown.and_then(|value| beads::state(&Item { value: &value, spot: Spot::at(0) }).ok());
    // Only the list tells of its parents and blockers, and tells a deleted issue from a failure of `bd`.
    if matches!(state, None | Some(State::Open))
        && let Ok(listed) = bd::bd_json(repo, &LIST)
        && let Ok(issues) = issues(&listed.to_string())
    {
        let contents = issues.finish(true);
        if state.is_none() || contents.tasks.iter().any(|task| task.bead == **bead) {
            return Some(contents);
        }
    }
    let task = Task { bead: bead.to_string(), state: state?, ..Task::default() };
    Some(Contents { tasks: vec![task], is_tracker: true, ..Contents::default() })
}

/// `-` is standard input. `tag` is for Task Master.
pub fn file(repo: &Repo, path: &Path, tag: Option<&str>) -> Result<Backlog> {
    let backlog = known_file(repo, path, tag)?;
    let cause = match backlog.contents.tasks[..] {
        [] if path.is_dir() => "this folder has no task of Backlog.md; name a backlog file",
        [] if backlog.contents.is_checklist => {
            "this is not a backlog: it is not JSON, and has no item such as `- [ ] text`"
        }
        _ => return Ok(backlog),
    };
    bail!(Spot::at(0).fault(cause).explain(&backlog.origin, &backlog.text))
}

/// The same for one that is known to be a backlog, and so may have lost its last task.
pub fn known_file(repo: &Repo, path: &Path, tag: Option<&str>) -> Result<Backlog> {
    let origin =
        if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
    let (text, contents) = if path.is_dir() {
        (String::new(), folder(path)?)
    } else {
        let text = text_of(path, &origin)?;
        let contents = parse(&text, &locate(repo, path), [tag, current_tag(path).as_deref()]);
        (text, contents)
    };
    let contents = contents.map_err(|fault| fault.explain(&origin, &text))?;
    if tag.is_some() && contents.tag.is_none() {
        bail!(
            Code::Usage
                .because(format!("{origin} is not Task Master's, and has no tags"))
                .hint("leave out `--tag`")
        );
    }
    Ok(Backlog { origin, text, contents })
}

/// The tag in which Task Master is working, from the file above its `tasks` folder.
fn current_tag(path: &Path) -> Option<String> {
    let state = path.canonicalize().ok()?.parent()?.with_file_name("state.json");
    let state: Value =
        serde_json::from_str(&text::decode(&std::fs::read(state).ok()?).ok()?).ok()?;
    Some(state["currentTag"].as_str()?.to_owned())
}

/// The files of a Backlog.md folder, or of its `tasks` folder, each with its place.
fn task_files(path: &Path) -> Vec<(PathBuf, Place)> {
    let is_top = ["tasks", "completed", "archive"].iter().any(|name| path.join(name).is_dir());
    let [top, tasks] = if is_top {
        [path.to_owned(), path.join("tasks")]
    } else {
        [path.join(".."), path.to_owned()]
    };
    let mut found = Vec::new();
    // Any other folder may be a whole project, which is not to be searched.
    let has_subfolders = tasks.ends_with("tasks");
    let mut folders = vec![
        (top.join("archive/tasks"), Place::PutAway),
        (top.join("completed"), Place::PutAway),
        (tasks, Place::Tasks),
    ];
    while let Some((folder, place)) = folders.pop() {
        let entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().collect();
        for entry in entries.iter().filter(|_| has_subfolders) {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let inner = if place == Place::PutAway { place } else { Place::Subfolder };
                folders.push((entry.path(), inner));
            }
        }
        let is_task = |path: &PathBuf| {
            path.is_file() && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"))
        };
        let mut paths: Vec<PathBuf> =
            entries.iter().map(std::fs::DirEntry::path).filter(is_task).collect();
        paths.sort();
        found.extend(paths.into_iter().map(|path| (path, place)));
    }
    found
}

fn folder(path: &Path) -> Result<Result<Contents, Fault>> {
    let mut files = Vec::new();
    let mut size = 0;
    for (file, place) in task_files(path) {
        let text = text_of(&file, &file.to_string_lossy())?;
        size += text.len();
        ensure!(size <= MAX_BYTES, too_large(&path.to_string_lossy()));
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        files.push(backlog_md::File { name, text, place });
    }
    Ok(backlog_md::read(&files))
}

/// When a backlog was last written to; `None` if it is gone, or was a pipe.
pub fn last_change(path: &Path) -> Option<SystemTime> {
    if !path.is_file() && !path.is_dir() {
        return None;
    }
    let inner = if path.is_dir() { task_files(path) } else { Vec::new() };
    let all =
        inner.iter().flat_map(|(file, _)| [file, file.parent().unwrap_or(path)]).chain([path]);
    all.filter_map(|path| path.metadata().ok()?.modified().ok()).max()
}

fn text_of(path: &Path, origin: &str) -> Result<String> {
    let is_stdin = path == Path::new("-");
    let unreadable = |error: std::io::Error| {
        Code::Usage.because(format!("cannot read {origin}: {error}")).hint("give a prd.json, a Markdown checklist, a Task Master file, a Backlog.md folder or a beads export")
    };
    let source: Box<dyn Read> = if is_stdin {
        Box::new(std::io::stdin())
    } else {
        ensure!(path.metadata().map_err(unreadable)?.len() <= MAX_BYTES as u64, too_large(origin));
        Box::new(File::open(path).map_err(unreadable)?)
    };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    ensure!(bytes.len() <= MAX_BYTES, too_large(origin));
    Ok(text::decode(&bytes).map_err(|bad| {
        Code::Usage
            .because(format!("{origin}, line {}: this is not UTF-8 text", bad.line))
            .hint("nothing was stored; save the file as UTF-8")
    })?)
}

/// A file's path from the top of the checkout, or its whole path if it is outside.
pub fn locate(repo: &Repo, path: &Path) -> PathBuf {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let top = repo.work_dir.as_ref().and_then(|top| top.canonicalize().ok());
    top.and_then(|top| Some(path.strip_prefix(top).ok()?.to_owned())).unwrap_or(path)
}

/// `path` is what `locate` gives. The tags are the one that was asked for, and the current one.
fn parse(text: &str, path: &Path, [asked, current]: [Option<&str>; 2]) -> Result<Contents, Fault> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_json = match path.extension().map(std::ffi::OsStr::to_ascii_lowercase) {
        Some(ending) if ending == "json" || ending == "jsonl" => true,
        Some(ending) if ending == "md" => false,
        _ => text.trim_start().starts_with(['{', '[']),
    };
    if !is_json {
        // Spec Kit keeps each feature's tasks.md in a folder named after the feature.
        let is_called_tasks = stem == "tasks";
        let folder = path.parent().and_then(Path::file_name).filter(|_| is_called_tasks);
        let source = folder.map_or(stem, |folder| folder.to_string_lossy());
        let inside = path.to_str().filter(|inside| path.is_relative() && *inside != "-");
        return markdown(text, &source, inside, is_called_tasks);
    }
    let mut documents = json::documents(text);
    let (value, spot) = documents.next().transpose()?.unwrap_or((Value::Null, Spot::at(0)));
    let root = Item { value: &value, spot };
    let is_record = ["id", "data", "_type"].iter().any(|key| root.get(key).is_some());
    let contents = if prd::is_one(&root) {
        prd::read(&root, &stem)?
    } else if root.get("id").is_none() && task_master::is_one(&root) {
        task_master::read(&root, asked, current)?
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
        None => Ok(contents),
    }
}

fn markdown(
    text: &str,
    source: &str,
    path: Option<&str>,
    is_called_tasks: bool,
) -> Result<Contents, Fault> {
    if backlog_md::is_task(text) {
        return Err(Spot::at(0).fault("this is one task of Backlog.md; name its folder"));
    }
    let lines = checklist::lines(text);
    Ok(spec_kit::read(&lines, source, path, is_called_tasks)
        .unwrap_or_else(|| checklist::read(&lines, source, path)))
}

/// The first of the usual places in a checkout that has a backlog with an open task.
pub fn find(repo: &Repo, top: &Path) -> Option<String> {
    let features = top.join("specs").read_dir().into_iter().flatten().flatten();
    let latest = features
        .map(|entry| format!("specs/{}/tasks.md", entry.file_name().to_string_lossy()))
        .max();
    let others = [
        ".taskmaster/tasks/tasks.json",
        "backlog",
        EXPORT,
        "fix_plan.md",
        "@fix_plan.md",
        ".ralph/fix_plan.md",
        "IMPLEMENTATION_PLAN.md",
        "TODO.md",
    ];
    let mut places = ["prd.json", "scripts/ralph/prd.json", "ralph/prd.json"]
        .into_iter()
        .chain(latest.as_deref())
        .chain(others);
    let has_work =
        |backlog: Backlog| backlog.contents.tasks.iter().any(|task| task.state == State::Open);
    places.find(|place| file(repo, &top.join(place), None).is_ok_and(has_work)).map(str::to_owned)
}

fn issues(text: &str) -> Result<Issues, Fault> {
    let mut issues = Issues::default();
    for document in json::documents(text) {
        let (value, spot) = document?;
        issues.add(Item { value: &value, spot })?;
    }
    Ok(issues)
}
