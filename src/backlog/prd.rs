//! `prd.json`, of snarktank/ralph and subsy/ralph-tui: a bead for each story.

use super::json::{self, Item};
use super::task::{Fault, State, Task, bead_name, items_of, sections};

/// Other tools keep stories of the same shape under another key, or in a bare list.
fn stories<'a>(root: &Item<'a>) -> Option<Vec<Item<'a>>> {
    let lists = [root.list("stories"), root.list("tasks"), root.clone().items()];
    let are_stories = |list: &Vec<Item<'_>>| list.iter().any(|item| item.get("passes").is_some());
    root.get("userStories").map(Item::items).or_else(|| lists.into_iter().find(are_stories))
}

pub fn is_one(root: &Item<'_>) -> bool {
    stories(root).is_some()
}

/// `fallback` names a file that does not name itself.
pub fn read(root: &Item<'_>, fallback: &str) -> Result<Vec<Task>, Fault> {
    let branch = root.text("branchName")?;
    let branch = branch.split_once('/').map_or(&*branch, |(_, name)| name);
    let names = [branch.to_owned(), root.prose("project"), root.prose("name")];
    let source = names.iter().find(|name| !name.is_empty()).map_or(fallback, |name| name);
    let stories = stories(root).unwrap_or_default();
    let mut ranked = Vec::new();
    for story in &stories {
        let priority = story.priority()?;
        let task = Task {
            bead: bead_name(source, &story.id("story")?),
            spot: story.spot.clone(),
            title: story.prose("title"),
            text: sections(&[
                ("", story.prose("description")),
                ("Acceptance criteria", story.prose("acceptanceCriteria")),
                ("Notes", story.prose("notes")),
                ("The feature that this story is part of", root.prose("description")),
            ]),
            checks: items_of(&story.prose("acceptanceCriteria")),
            state: if story.flag("passes")? { State::Finished } else { State::Open },
            after: story.ids("dependsOn")?.iter().map(|id| bead_name(source, id)).collect(),
            priority: json::whole(priority),
            ..Task::default()
        };
        ranked.push((priority.unwrap_or(f64::MAX), task));
    }
    ranked.sort_by(|(left, _), (right, _)| left.total_cmp(right));
    let mut tasks: Vec<Task> = ranked.into_iter().map(|(_, task)| task).collect();
    // Where the file gives no dependencies, each story builds on the one before.
    if stories.iter().all(|story| story.get("dependsOn").is_none()) {
        let mut previous = None;
        for task in tasks.iter_mut().filter(|task| task.state == State::Open) {
            task.after.extend(previous.replace(task.bead.clone()));
        }
    }
    Ok(tasks)
}
