//! Backlog.md: a folder with a Markdown file for each task.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::checklist;
use super::json::{self, Item};
use super::task::{Contents, Fault, Spot, State, Task, bead_name, shown};

/// The others are left unread, since the tool itself accepts some that are no YAML, as in `assignee: @me`.
const KEYS: [&str; 6] = ["id", "title", "status", "dependencies", "priority", "parent_task_id"];

pub struct File {
    pub name: String,
    pub text: String,
    pub place: Place,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Tasks,
    /// In a folder below the tasks, whose meaning we cannot know.
    Subfolder,
    /// Among the completed or the archived ones.
    PutAway,
}

impl File {
    fn is_put_away(&self) -> bool {
        self.place == Place::PutAway
    }
}

/// The lines of the keys that we read, and the text below the front matter.
fn split(text: &str) -> Option<(String, &str)> {
    let (front, body) = text.trim_start().strip_prefix("---")?.split_once("\n---")?;
    let mut is_wanted = false;
    let mut yaml = String::new();
    for line in front.lines() {
        if let Some((key, _)) = line.split_once(':').filter(|_| !line.starts_with([' ', '\t', '-']))
        {
            is_wanted = KEYS.contains(&&*key.trim().to_lowercase());
        }
        yaml.extend(is_wanted.then(|| format!("{line}\n")));
    }
    Some((yaml, body))
}

pub fn is_task(text: &str) -> bool {
    split(text).is_some_and(|(yaml, _)| {
        ["id:", "status:"].iter().all(|key| yaml.lines().any(|line| line.starts_with(key)))
    })
}

/// What `TASK-07`, `task-7` and `7` have in common.
fn key(id: &str) -> String {
    let id = id.to_lowercase();
    let numbers = id.strip_prefix("task-").unwrap_or(&id).split('.');
    numbers.map(|number| number.trim_start_matches('0')).collect::<Vec<_>>().join(".")
}

pub fn read(files: &[File]) -> Result<Contents, Fault> {
    let mut contents = Contents::default();
    let mut found = Vec::new();
    let mut names = HashMap::new();
    let mut keys = HashSet::new();
    for file in files {
        let (id, parent, task) = match entry(file) {
            Ok(Some(entry)) => entry,
            Ok(None) if !file.is_put_away() && !file.name.eq_ignore_ascii_case("readme.md") => {
                contents.warnings.push(format!(
                    "{} has no front matter, and is not imported",
                    shown(&file.name)
                ));
                continue;
            }
            Err(fault) if !file.is_put_away() => {
                return Err(Spot::at(0).fault(format!(
                    "in {}, {}",
                    shown(&file.name),
                    fault.message
                )));
            }
            _ => continue,
        };
        // The id of an archived task may have been given out again.
        if keys.insert(key(&id)) || !file.is_put_away() {
            names.entry(key(&id)).or_insert_with(|| task.bead.clone());
            found.push((key(&id), parent, task));
        }
    }
    found.sort_by_cached_key(|(key, ..)| {
        key.rsplit('-')
            .next()
            .unwrap_or_default()
            .split('.')
            .map(|it| it.parse::<u64>().ok())
            .collect::<Vec<_>>()
    });
    let mut parts: HashMap<String, Vec<String>> = HashMap::new();
    for (own, parent, task) in &found {
        // A part that waits for its parent cannot also hold that back.
        if !task.after.iter().any(|id| key(id) == *parent) {
            parts.entry(parent.clone()).or_default().push(own.clone());
        }
    }
    for (own, _, mut task) in found {
        let needed: Vec<String> = std::mem::take(&mut task.after);
        for id in needed.iter().chain(parts.get(&own).into_iter().flatten()) {
            match names.get(&key(id)) {
                Some(name) => task.after.push(name.clone()),
                None if task.state == State::Open => {
                    task.state = State::OnHold(format!(
                        "it waits for {}, which is not in this backlog",
                        shown(id)
                    ));
                }
                None => {}
            }
        }
        contents.tasks.push(task);
    }
    Ok(contents)
}

/// Its id, its parent's key, and the task, which has ids in `after`.
fn entry(file: &File) -> Result<Option<(String, String, Task)>, Fault> {
    let Some((yaml, body)) = split(&file.text) else { return Ok(None) };
    let value: Value = serde_yaml::from_str(&yaml).map_err(|error| {
        Spot::at(0).fault(format!("the front matter is not valid YAML ({error})"))
    })?;
    let item = Item { value: &value, spot: Spot::at(0) };
    let id = item.id("task")?;
    let state = match &*item.word("status")? {
        _ if file.is_put_away() => State::Finished,
        "done" | "completed" | "closed" | "cancelled" | "canceled" | "wontdo" => State::Finished,
        _ if file.place == Place::Subfolder => {
            State::OnHold("its file is in a subfolder; move it up to the other tasks".into())
        }
        "" | "todo" | "inprogress" | "open" | "ready" => State::Open,
        _ => State::OnHold(format!("its status is {}", shown(&item.text("status")?))),
    };
    let mut text = String::new();
    let mut checks = Vec::new();
    let mut are_criteria = false;
    for line in checklist::lines(body.trim_start_matches('-')) {
        if let Some((..=2, title)) = line.heading() {
            are_criteria = title.to_lowercase().starts_with("acceptance criteria");
        }
        if let Some((_, words)) = line.boxed().filter(|_| are_criteria) {
            let numbered = words.strip_prefix('#').and_then(|rest| rest.split_once(' '));
            checks.push(numbered.map_or(words, |(_, words)| words).to_owned());
        }
        if line.kind != crate::markdown::Kind::Comment {
            text.extend([line.whole, "\n"]);
        }
    }
    checks.retain(|check| !check.trim().is_empty());
    let task = Task {
        bead: bead_name("backlog", &id.to_lowercase()),
        title: item.prose("title"),
        text: text.trim().to_owned(),
        checks,
        after: item.ids("dependencies")?,
        priority: json::whole(item.priority().unwrap_or_default()),
        state,
        ..Task::default()
    };
    let parent = item.text("parent_task_id")?;
    Ok(Some((id, if parent.is_empty() { "none".into() } else { key(&parent) }, task)))
}
