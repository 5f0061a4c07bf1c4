//! Task Master's `tasks.json`: a bead for each task of one tag, with its subtasks in its text.

use std::collections::{HashMap, HashSet};

use super::json::{self, Item};
use super::task::{Contents, Fault, State, Task, bead_name, sections, shown};
use crate::text;

/// Each tag with its tasks. Files from before there were tags have only `tasks`.
fn tags<'a>(root: &Item<'a>) -> Vec<(&'a str, Item<'a>)> {
    let tasks = |tag: &Item<'a>| tag.get("tasks").filter(|tasks| tasks.get("tasks").is_none());
    let tagged = root.entries().filter_map(|(name, tag)| Some((name, tasks(&tag)?)));
    tasks(root).map(|tasks| ("master", tasks)).into_iter().chain(tagged).collect()
}

pub fn is_one(root: &Item<'_>) -> bool {
    !tags(root).is_empty()
}

/// Tags are often copies of each other, so only one is read: the `asked` one, else the `current` one.
pub fn read(
    root: &Item<'_>,
    asked: Option<&str>,
    current: Option<&str>,
) -> Result<Contents, Fault> {
    let tags = tags(root);
    let find = |name: &str| tags.iter().find(|(tag, _)| *tag == name);
    let usual =
        || current.and_then(find).or(find("master")).or(tags.first().filter(|_| tags.len() == 1));
    let names: Vec<String> = tags.iter().map(|(tag, _)| shown(tag)).collect();
    let Some((tag, list)) = asked.map_or_else(usual, find) else {
        return Err(root
            .spot
            .fault(format!("choose one of its tags with `--tag`: {}", text::some_of(&names))));
    };
    let items = list.clone().items();
    let known = Known::of(&items)?;
    let tasks = items.iter().map(|item| task(item, tag, &known)).collect::<Result<Vec<_>, _>>()?;
    let mut warnings = Vec::from_iter(json::unread_order(&items, &["dependencies"]));
    let is_in_review =
        |(item, _): &(&Item<'_>, &Task)| item.word("status").is_ok_and(|it| it == "review");
    let in_review: Vec<&str> =
        items.iter().zip(&tasks).filter(is_in_review).map(|(_, it)| &*it.bead).collect();
    if !in_review.is_empty() {
        warnings
            .push(format!("in review, and so taken as finished: {}", text::some_of(&in_review)));
    }
    if !known.stranded.is_empty() {
        warnings.push(format!(
            "open subtasks of finished tasks are not imported: {}",
            text::some_of(&known.stranded)
        ));
    }
    if tags.len() > 1 && asked.is_none() {
        warnings.push(format!(
            "only the tag {} is imported; `--tag` takes one of: {}",
            shown(tag),
            text::some_of(&names)
        ));
    }
    Ok(Contents { tasks, warnings, tag: Some((*tag).to_owned()), ..Contents::default() })
}

/// The ids in one tag.
#[derive(Default)]
struct Known {
    tasks: HashSet<String>,
    /// By full id, such as `3.2`.
    subtasks: HashMap<String, State>,
    /// The unfinished subtasks of tasks that are done, which no bead will build.
    stranded: Vec<String>,
}

impl Known {
    fn of(items: &[Item<'_>]) -> Result<Self, Fault> {
        let mut known = Self::default();
        for item in items {
            let id = item.id("task")?;
            let is_done =
                state(item)? == State::Finished && !item.word("status")?.starts_with("cancel");
            for subtask in item.list("subtasks") {
                let own = subtask.text("id")?;
                let number = own.rsplit('.').next().unwrap_or_default();
                let full_id = format!("{id}.{number}");
                let state = state(&subtask)?;
                if is_done && state != State::Finished && subtask.get("status").is_some() {
                    known.stranded.push(full_id.clone());
                }
                known.subtasks.insert(full_id, state);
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
        "done" | "completed" | "cancelled" | "canceled" | "review" => State::Finished,
        "" | "pending" | "inprogress" | "todo" => State::Open,
        status @ ("deferred" | "blocked") => State::OnHold(format!("it is {status}")),
        _ => State::OnHold(format!("its status is {}", shown(&item.text("status")?))),
    })
}

fn task(item: &Item<'_>, tag: &str, known: &Known) -> Result<Task, Fault> {
    let id = item.id("task")?;
    let mut needed = item.ids("dependencies")?;
    let mut subtasks = String::new();
    for subtask in item.list("subtasks") {
        let title = subtask.value.as_str().map_or_else(|| subtask.prose("title"), str::to_owned);
        let title = text::one_line(&title);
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
    let state = match (state(item)?, needed.iter().find(|id| known.stranded.contains(id))) {
        (State::Open, Some(subtask)) => State::OnHold(format!(
            "it waits for {}, an open subtask of a finished task",
            shown(subtask)
        )),
        (state, _) => state,
    };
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
        state,
        after: after.map(|id| bead_name(tag, id)).collect(),
        priority: json::whole(item.priority()?),
        ..Task::default()
    })
}
