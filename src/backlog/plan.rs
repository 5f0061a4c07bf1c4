//! What an import will do with each unfinished task. Pure.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::draft::{self, Defaults};
use super::task::{Contents, Fault, State, Task, shown};
use crate::model::schedule::{self, Schedule};
use crate::model::{BeadId, StoredSpec};
use crate::text::letters;

/// What the repository has under a task's name.
pub enum Existing {
    /// A spec that is still as an earlier import stored it.
    Imported(String),
    /// A spec that someone wrote or edited.
    Written(String),
    Landed,
    /// It landed, and the target has lost its work since. The words say how.
    TakenBack(String),
    /// Work on another task that had this name. The words say so, with the way out.
    Other(String),
}

/// What is known of the task for which a bead has landed or is under way.
pub struct Begun {
    pub has_landed: bool,
    /// The one that it was imported with, and those of its specs.
    pub titles: Vec<String>,
    /// The prose of its specs.
    pub text: String,
}

impl Begun {
    /// Why this is not the work for an open task of the same name. A file may give an id out again,
    /// which a tracker never does.
    pub fn why_other(&self, task: &Task, backlog: &Contents) -> Option<String> {
        if backlog.is_tracker || task.state != State::Open {
            return None;
        }
        let earlier = self.titles.first()?;
        if backlog.is_checklist {
            // The name stands for the title, so only the items below that can differ.
            let text: String = letters(&self.text).collect();
            let is_new = |check: &&String| !text.contains(&letters(check).collect::<String>());
            let new = task.checks.iter().find(is_new).filter(|_| self.has_landed)?;
            return Some(format!(
                "a task of this title landed without \"{}\"; reword the title and import again",
                shown(new)
            ));
        }
        let title = draft::title(task);
        if self.titles.iter().any(|known| letters(known).eq(letters(&title))) {
            return None;
        }
        let stage = if self.has_landed { "has landed" } else { "is under way" };
        Some(format!(
            "its name belongs to \"{earlier}\", which {stage}; give it a new id, or that title if it is the same task, and import again"
        ))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    New,
    /// The task changed, and nobody had edited its spec.
    Updated,
    Unchanged,
    /// The bead keeps the spec that it has, or has landed.
    Kept,
    LeftOut,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ImportedTask")]
pub struct Entry {
    pub bead: BeadId,
    pub title: String,
    pub action: Action,
    /// Why it was kept or left out.
    pub reason: Option<String>,
    /// Its unfinished prerequisites in the backlog.
    pub depends_on: Vec<BeadId>,
    pub priority: Option<u32>,
    /// The commands that its issue brings, if that holds a spec.
    pub own_commands: Vec<String>,
    /// The spec to store.
    #[serde(skip)]
    pub spec: Option<StoredSpec>,
    /// Why no agent may start on its bead: its name, or that of a prerequisite, is another task's.
    #[serde(skip)]
    pub stopped: Option<String>,
}

pub const NO_CRITERIA: &str = "it has no criteria";

/// An entry for each unfinished task, after those of its prerequisites. `existing` covers the
/// names of the tasks and of their prerequisites.
pub fn plan(
    tasks: &[Task],
    existing: &HashMap<String, Existing>,
    defaults: &Defaults,
) -> Result<Vec<Entry>, Fault> {
    let mut by_name: HashMap<&str, &Task> = HashMap::new();
    for task in tasks {
        let other = by_name.insert(&task.bead, task);
        if other
            .is_some_and(|other| other.state != State::Finished || task.state != State::Finished)
        {
            let bead = shown(&task.bead);
            return Err(task
                .spot
                .fault(format!("this is a second task named {bead}; change its id")));
        }
    }
    let mut entries = Vec::new();
    let mut left_out = HashSet::new();
    let mut stopped_beads = HashSet::new();
    for task in in_order(tasks, &by_name)? {
        let mut seen = HashSet::new();
        let mut depends_on: Vec<BeadId> = Vec::new();
        for name in task.after.iter().filter(|name| task.state == State::Open && seen.insert(*name))
        {
            match by_name.get(&**name) {
                Some(prerequisite) if prerequisite.state == State::Finished => {}
                None if !existing.contains_key(name) => {
                    let bead = shown(&task.bead);
                    let name = shown(name);
                    let cause = format!("{bead} depends on {name}, which is not in the backlog");
                    return Err(task.spot.fault(cause));
                }
                _ => depends_on.push(name.as_str().into()),
            }
        }
        let spec = draft::spec(task, &depends_on, defaults).map_err(|problem| {
            task.spot.fault(format!("the spec for {}: {}", shown(&task.bead), problem.message))
        })?;
        let missing = depends_on.iter().find(|name| left_out.contains(*name));
        let existing = existing.get(&task.bead);
        let stopped =
            why_stopped(existing, depends_on.iter().find(|name| stopped_beads.contains(*name)));
        let (action, reason) = match &stopped {
            Some(why) => (Action::LeftOut, Some(why.clone())),
            None => decide(task, spec.as_ref(), existing, missing),
        };
        let bead = BeadId::from(task.bead.as_str());
        if stopped.is_some() {
            stopped_beads.insert(bead.clone());
        }
        if action == Action::LeftOut {
            left_out.insert(bead.clone());
        }
        let own = task.own.iter().flat_map(|own| &own.spec.criteria);
        entries.push(Entry {
            bead,
            title: crate::text::cut(&crate::text::one_line(&task.title), draft::MAX_TITLE),
            action,
            reason,
            depends_on,
            priority: spec.as_ref().map_or(task.priority, |stored| stored.spec.priority),
            own_commands: own.filter_map(|criterion| criterion.command.clone()).collect(),
            spec: spec.filter(|_| matches!(action, Action::New | Action::Updated)),
            stopped,
        });
    }
    Ok(entries)
}

/// `stopped` is a prerequisite that is stopped. The bead of that name may have landed, so waiting for
/// it would hold nothing back.
fn why_stopped(existing: Option<&Existing>, stopped: Option<&BeadId>) -> Option<String> {
    match existing {
        Some(Existing::Other(why)) => Some(why.clone()),
        Some(Existing::Landed | Existing::TakenBack(_)) => None,
        _ => stopped.map(|bead| format!("it waits for {bead}, which is left out")),
    }
}

/// `missing` is a prerequisite that is left out.
fn decide(
    task: &Task,
    spec: Option<&StoredSpec>,
    existing: Option<&Existing>,
    missing: Option<&BeadId>,
) -> (Action, Option<String>) {
    let obstacle = match (&task.state, spec, missing) {
        (State::OnHold(reason), ..) => Some(reason.clone()),
        (_, None, _) => Some(NO_CRITERIA.to_owned()),
        (.., Some(missing)) => Some(format!("it waits for {missing}, which is left out")),
        _ => None,
    };
    let is_same = |text: &String| spec.is_some_and(|spec| spec.text == *text);
    match (existing, obstacle) {
        (Some(Existing::Landed), _) => (Action::Kept, Some("it has landed".into())),
        (Some(Existing::TakenBack(how)), _) => {
            (Action::Kept, Some(format!("it landed, but {how}")))
        }
        (Some(Existing::Other(why)), _) => (Action::LeftOut, Some(why.clone())),
        (Some(_), Some(obstacle)) if task.state != State::Open => {
            (Action::Kept, Some(format!("no agent builds it, since {obstacle}")))
        }
        (Some(Existing::Imported(text) | Existing::Written(text)), None) if is_same(text) => {
            (Action::Unchanged, None)
        }
        (Some(Existing::Written(_)), _) => (Action::Kept, Some("its spec was edited".into())),
        (Some(Existing::Imported(_)), Some(obstacle)) => {
            (Action::Kept, Some(format!("it keeps its earlier spec, since now {obstacle}")))
        }
        (Some(Existing::Imported(_)), None) => (Action::Updated, None),
        (None, Some(obstacle)) => (Action::LeftOut, Some(obstacle)),
        (None, None) => (Action::New, None),
    }
}

/// The unfinished tasks in the order of the file, but each after its prerequisites.
fn in_order<'a>(tasks: &'a [Task], by_name: &HashMap<&str, &Task>) -> Result<Vec<&'a Task>, Fault> {
    let is_unfinished = |task: &&Task| task.state != State::Finished;
    let tasks: Vec<&Task> = tasks.iter().filter(is_unfinished).collect();
    let place = |task: &&Task| {
        let after =
            task.after.iter().filter(|name| by_name.get(&***name).is_some_and(is_unfinished));
        let waits_for = after.filter(|_| task.state == State::Open).map(BeadId::from).collect();
        schedule::Task { bead: task.bead.as_str().into(), priority: 0, waits_for }
    };
    let places: Vec<schedule::Task> = tasks.iter().map(place).collect();
    if let Some(cycle) = schedule::cycle(&places) {
        let first = cycle.split(' ').next().and_then(|name| by_name.get(name));
        let spot = first.map(|task| task.spot.clone()).unwrap_or_default();
        return Err(spot.fault(format!("the dependencies form a cycle: {cycle}")));
    }
    Ok(Schedule::new(&places).order().into_iter().map(|at| tasks[at]).collect())
}
