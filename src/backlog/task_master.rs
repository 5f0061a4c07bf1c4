//! Task Master's `tasks.json`: a bead for each task of each tag, with its subtasks in its text.

use std::collections::{HashMap, HashSet};

use super::json::{self, Item};
use super::task::{Fault, State, Task, bead_name, sections};

/// Each tag with its tasks. Files from before there were tags have only `tasks`.
fn tags<'a>(root: &Item<'a>) -> Vec<(&'a str, Item<'a>)> {
    let tasks = |tag: &Item<'a>| tag.get("tasks").filter(|tasks| tasks.get("tasks").is_none());
    let tagged = root.entries().filter_map(|(name, tag)| Some((name, tasks(&tag)?)));
    tasks(root).map(|tasks| ("master", tasks)).into_iter().chain(tagged).collect()
}

pub fn is_one(root: &Item<'_>) -> bool {
    !tags(root).is_empty()
}

pub fn read(root: &Item<'_>) -> Result<Vec<Task>, Fault> {
    let mut tasks = Vec::new();
    for (tag, list) in tags(root) {
        let items = list.items();
        let known = Known::of(&items)?;
        for item in &items {
            tasks.push(task(item, tag, &known)?);
        }
    }
    Ok(tasks)
}

/// The ids in one tag.
#[derive(Default)]
struct Known {
    tasks: HashSet<String>,
    /// By full id, such as `3.2`.
    subtasks: HashMap<String, State>,
}

impl Known {
    fn of(items: &[Item<'_>]) -> Result<Self, Fault> {
        let mut known = Self::default();
        for item in items {
            let id = item.id("task")?;
            for subtask in item.list("subtasks") {
                let own = subtask.text("id")?;
                let number = own.rsplit('.').next().unwrap_or_default();
                known.subtasks.insert(format!("{id}.{number}"), state(&subtask)?);
            }
            known.tasks.insert(id);
        }
        Ok(known)
    }

    /// The task that `waiter` must wait for, if any, because it needs this task or subtask.
    fn prerequisite<'a>(&self, needed: &'a str, waiter: &str) -> Option<&'a str> {
        match needed.split_once('.') {
            Some((task, _)) if !self.tasks.contains(needed) => {
                let is_met = self.subtasks.get(needed) == Some(&State::Finished);
                (task != waiter && !is_met).then_some(task)
            }
            _ => Some(needed),
        }
    }
}

fn state(item: &Item<'_>) -> Result<State, Fault> {
    Ok(match &*item.word("status")? {
        "done" | "completed" | "cancelled" | "canceled" => State::Finished,
        "deferred" => State::OnHold("it is deferred".into()),
        _ => State::Open,
    })
}

fn task(item: &Item<'_>, tag: &str, known: &Known) -> Result<Task, Fault> {
    let id = item.id("task")?;
    let mut needed = item.ids("dependencies")?;
    let mut subtasks = String::new();
    for subtask in item.list("subtasks") {
        let title = subtask.value.as_str().map_or_else(|| subtask.prose("title"), str::to_owned);
        let title = crate::text::one_line(&title);
        if state(&subtask)? == State::Open {
            let parts =
                ["description", "details", "testStrategy"].map(|key| ("", subtask.prose(key)));
            subtasks += &format!("### {title}\n\n{}\n\n", sections(&parts));
            // A plain number there is a subtask of the same task.
            needed.extend(subtask.ids("dependencies")?.into_iter().filter(|id| id.contains('.')));
        } else {
            subtasks += &format!("### {title} ({})\n\n", subtask.word("status")?);
        }
    }
    let after = needed.iter().filter_map(|needed| known.prerequisite(needed, &id));
    Ok(Task {
        bead: bead_name(tag, &id),
        spot: item.spot.clone(),
        title: item.prose("title"),
        text: sections(&[
            ("", item.prose("description")),
            ("Details", item.prose("details")),
            ("Test strategy", item.prose("testStrategy")),
            ("Subtasks", subtasks),
        ]),
        checks: Vec::new(),
        state: state(item)?,
        after: after.map(|id| bead_name(tag, id)).collect(),
        priority: json::whole(item.priority()?),
        ..Task::default()
    })
}
