//! `prd.json`, of snarktank/ralph and subsy/ralph-tui: a bead for each story.

use super::json::{self, Item};
use super::task::{
    Contents, Fault, Names, State, Task, bead_name, chain, first_words, items_of, sections, shown,
};
use crate::text::{self, letters};

const DONE: [&str; 4] = ["passes", "complete", "completed", "done"];
const DEPENDS_ON: [&str; 3] = ["dependsOn", "dependencies", "blockedBy"];

/// Other tools keep stories of the same shape under another key, or in a bare list.
fn stories<'a>(root: &Item<'a>) -> Option<Vec<Item<'a>>> {
    let lists = [root.list("stories"), root.list("tasks"), root.clone().items()];
    let are_stories = |list: &Vec<Item<'_>>| {
        list.iter().any(|item| {
            DONE[..2].iter().any(|key| {
                item.get(key).is_some_and(|it| *key == "passes" || it.value.is_boolean())
            })
        })
    };
    root.get("userStories").map(Item::items).or_else(|| lists.into_iter().find(are_stories))
}

pub fn is_one(root: &Item<'_>) -> bool {
    stories(root).is_some()
}

/// `fallback` names a file that does not name itself.
pub fn read(root: &Item<'_>, fallback: &str) -> Result<Contents, Fault> {
    let branch = root.text("branchName")?;
    let branch = branch.split_once('/').map_or(&*branch, |(_, name)| name);
    let names = [branch.to_owned(), root.prose("project"), root.prose("name")];
    let source = names.iter().find(|name| !name.is_empty()).map_or(fallback, |name| name);
    let stories = stories(root).unwrap_or_default();
    let has_ids = stories.iter().any(|story| story.get("id").is_some());
    let mut names = Names::default();
    let mut ranked = Vec::new();
    for story in &stories {
        let priority = story.priority()?;
        let title =
            story.get("title").map_or_else(|| story.prose("description"), |_| story.prose("title"));
        let mut after = Vec::new();
        for key in DEPENDS_ON {
            after.extend(story.ids(key)?.iter().map(|id| bead_name(source, id)));
        }
        let criteria = story.prose(if story.get("acceptanceCriteria").is_some() {
            "acceptanceCriteria"
        } else {
            "steps"
        });
        let task = Task {
            bead: if has_ids || title.is_empty() {
                bead_name(source, &story.id("story")?)
            } else {
                names.unique(bead_name(source, &first_words(&title)))
            },
            spot: story.spot.clone(),
            title,
            text: sections(&[
                ("", story.prose("description")),
                ("Acceptance criteria", criteria.clone()),
                ("Notes", story.prose("notes")),
                ("The feature that this story is part of", root.prose("description")),
            ]),
            checks: items_of(&criteria),
            state: state(story)?,
            after,
            priority: json::whole(priority),
            ..Task::default()
        };
        ranked.push((priority.unwrap_or(f64::MAX), task));
    }
    ranked.sort_by(|(left, _), (right, _)| left.total_cmp(right));
    let mut tasks: Vec<Task> = ranked.into_iter().map(|(_, task)| task).collect();
    // Where the file gives no dependencies, each story builds on the one before.
    if stories.iter().all(|story| DEPENDS_ON.iter().all(|key| story.get(key).is_none())) {
        chain(&mut tasks);
    }
    let mut warnings = Vec::from_iter(json::unread_order(
        &[stories.as_slice(), std::slice::from_ref(root)].concat(),
        &DEPENDS_ON,
    ));
    warnings.extend(other_lists(root, &stories));
    if !root.list("verifyCommands").is_empty() {
        warnings
            .push("the file's `verifyCommands` are not run; give each with `--criterion`".into());
    }
    Ok(Contents { tasks, warnings, ..Contents::default() })
}

/// A warning for each list of open tasks beside the `stories` that are read.
fn other_lists(root: &Item<'_>, stories: &[Item<'_>]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (key, list) in root.entries().filter(|(_, list)| list.value.is_array()) {
        let items = list.items();
        let is_read = items
            .first()
            .zip(stories.first())
            .is_some_and(|(item, story)| item.spot.path == story.spot.path);
        let is_of_tasks = ["stories", "tasks"].contains(&&*letters(key).collect::<String>())
            || items.iter().any(|item| item.get("passes").is_some());
        if is_read || !is_of_tasks {
            continue;
        }
        let name = |item: &Item<'_>| {
            let known =
                ["id", "title", "description"].into_iter().find(|key| item.get(key).is_some());
            shown(&known.map_or_else(|| item.value.to_string(), |key| item.prose(key)))
        };
        let open: Vec<String> = items
            .iter()
            .filter(|item| !matches!(state(item), Ok(State::Finished)))
            .map(name)
            .collect();
        if !open.is_empty() {
            warnings.push(format!(
                "only one list is read, so these in `{}` are not imported: {}",
                shown(key),
                text::some_of(&open)
            ));
        }
    }
    warnings
}

/// Where a story's keys disagree, it is left out.
fn state(story: &Item<'_>) -> Result<State, Fault> {
    let is_flag = |key: &&str| *key == "passes" || story.prose(key).parse::<bool>().is_ok();
    let flag = DONE.into_iter().filter(is_flag).find(|key| story.get(key).is_some());
    let status = story.prose("status");
    Ok(
        match (flag.map(|key| story.flag(key)).transpose()?, &*letters(&status).collect::<String>())
        {
            (Some(true), _)
            | (None, "done" | "complete" | "completed" | "closed" | "cancelled") => State::Finished,
            (
                _,
                "done" | "complete" | "completed" | "closed" | "cancelled" | "blocked" | "deferred"
                | "skipped",
            ) => State::OnHold(format!("its status is {}", shown(&status))),
            _ => State::Open,
        },
    )
}
