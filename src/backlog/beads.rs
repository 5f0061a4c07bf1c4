//! The issues of the beads tracker: a bead for each that is open and no epic.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::issue;
use super::json::{self, Item};
use super::task::{Contents, Fault, State, Task, sections, shown};
use crate::model::id_of;
use crate::text;

/// The issues read so far.
#[derive(Default)]
pub struct Issues {
    /// `after` holds only each one's own blockers.
    all: Vec<Issue>,
    by_id: HashMap<String, usize>,
}

struct Issue {
    task: Task,
    is_epic: bool,
    parents: Vec<String>,
    /// The issues whose children it waits for.
    awaits_children_of: Vec<String>,
    lacks_comments: bool,
    /// It speaks of a spec, but holds none.
    mentions_spec: bool,
}

impl Issues {
    /// Adds a record, or those in a reply of `bd`. A later record replaces one with the same id.
    pub fn add(&mut self, document: Item<'_>) -> Result<(), Fault> {
        let wrapped = document.get("data").filter(|_| document.get("id").is_none());
        for record in wrapped.unwrap_or(document).items() {
            // An export may also hold the tracker's memories.
            if matches!(&*record.prose("_type"), "" | "issue") || record.get("id").is_some() {
                let issue = read(&record)?;
                let at = *self.by_id.entry(issue.task.bead.clone()).or_insert(self.all.len());
                self.all.splice(at..self.all.len().min(at + 1), [issue]);
            }
        }
        Ok(())
    }

    /// `is_partial` says that a blocker may exist though it is not here, as `bd list` hides gates.
    pub fn finish(self, is_partial: bool) -> Contents {
        let mut children: HashMap<&str, Vec<&str>> = HashMap::new();
        for issue in &self.all {
            for parent in &issue.parents {
                children.entry(parent).or_default().push(&issue.task.bead);
            }
        }
        let resolve = |issue: &Issue| match issue.task.state {
            State::Open if !issue.is_epic => Some(self.prerequisites(issue, &children, is_partial)),
            State::Open
                if issue.task.after.is_empty() && !children.contains_key(&*issue.task.bead) =>
            {
                Some(Err("it is an epic with no issues".to_owned()))
            }
            _ => None,
        };
        let resolved: Vec<_> = self.all.iter().map(resolve).collect();
        let warning = |has: fn(&Issue) -> bool, what: &str| {
            let open =
                self.all.iter().filter(|issue| issue.task.state == State::Open && !issue.is_epic);
            let ids: Vec<&str> =
                open.filter(|issue| has(issue)).map(|issue| &*issue.task.bead).collect();
            (!ids.is_empty()).then(|| format!("{what}: {}", text::some_of(&ids)))
        };
        let warnings = [
            warning(|issue| issue.lacks_comments, issue::LACKS_COMMENTS),
            warning(|issue| issue.mentions_spec, "a spec is mentioned, but none is found, in"),
        ];
        let mut tasks = Vec::new();
        for (Issue { mut task, is_epic, .. }, resolved) in self.all.into_iter().zip(resolved) {
            let is_listed = !is_epic || resolved.is_some();
            match resolved {
                Some(Ok(after)) => task.after = after,
                Some(Err(reason)) => task.state = State::OnHold(reason),
                None => {}
            }
            tasks.extend(is_listed.then_some(task));
        }
        Contents {
            is_tracker: true,
            tasks,
            warnings: warnings.into_iter().flatten().collect(),
            ..Contents::default()
        }
    }

    fn get(&self, id: &str) -> Option<&Issue> {
        self.by_id.get(id).map(|at| &self.all[*at])
    }

    /// An issue, then its unfinished parents, theirs, and so on.
    fn lineage<'a>(&'a self, issue: &'a Issue) -> Vec<&'a Task> {
        let mut found = vec![issue];
        let mut seen = HashSet::from([&issue.task.bead]);
        let mut next = 0;
        while let Some(issue) = found.get(next) {
            let parents = issue.parents.iter().filter_map(|id| self.get(id));
            let open = parents.filter(|parent| parent.task.state != State::Finished);
            found.extend(open.filter(|parent| seen.insert(&parent.task.bead)));
            next += 1;
        }
        found.into_iter().map(|issue| &issue.task).collect()
    }

    fn is_within(&self, id: &str, outer: &str) -> bool {
        self.get(id).is_some_and(|issue| self.lineage(issue).iter().any(|task| task.bead == outer))
    }

    /// What blocks an issue or its parents, with each epic replaced by its parts. The error says
    /// why the issue cannot be planned.
    fn prerequisites(
        &self,
        issue: &Issue,
        children: &HashMap<&str, Vec<&str>>,
        is_partial: bool,
    ) -> Result<Vec<String>, String> {
        let mut pending: Vec<&str> = issue.task.after.iter().map(String::as_str).collect();
        let awaited = issue.awaits_children_of.iter().filter_map(|id| children.get(id.as_str()));
        pending.extend(awaited.flatten().filter(|id| **id != issue.task.bead));
        for parent in self.lineage(issue).into_iter().skip(1) {
            if matches!(parent.state, State::OnHold(_)) {
                return Err(format!("its parent {} is on hold", shown(&parent.bead)));
            }
            // A parent that waits for its own children does not hold them back.
            let outside = parent.after.iter().filter(|id| !self.is_within(id, &parent.bead));
            pending.extend(outside.map(String::as_str));
        }
        // A spec may also name a bead that is no issue.
        let own = issue.task.own.iter().flat_map(|own| &own.spec.depends_on);
        let is_named_by_spec = |id: &str| own.clone().any(|name| id_of(name) == id);
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        let mut next = 0;
        while let Some(id) = pending.get(next).copied() {
            next += 1;
            match self.get(id) {
                _ if !seen.insert(id) => {}
                None if (is_partial && !is_named_by_spec(id)) || id.starts_with("external:") => {
                    return Err(format!(
                        "it waits for {}, which is not in this backlog",
                        shown(id)
                    ));
                }
                Some(blocker) if blocker.task.state == State::Finished => {}
                Some(epic) if epic.is_epic && self.is_within(&issue.task.bead, id) => {}
                Some(epic) if epic.is_epic => {
                    let parts = children.get(id).map(Vec::as_slice).unwrap_or_default();
                    if parts.is_empty() && epic.task.after.is_empty() {
                        return Err(format!("it waits for {}, an epic with no issues", shown(id)));
                    }
                    pending.extend(parts.iter().copied());
                    pending.extend(epic.task.after.iter().map(String::as_str));
                }
                _ => found.push(id.to_owned()),
            }
        }
        Ok(found)
    }
}

fn is_finished(status: &str) -> bool {
    matches!(&*status.to_lowercase(), "closed" | "tombstone" | "done" | "completed" | "cancelled")
}

/// As `bd ready` sees it, apart from what it waits for.
pub fn state(record: &Item<'_>) -> Result<State, Fault> {
    let deferred_until = record.prose("defer_until").parse::<Timestamp>().ok();
    let reason = match (&*record.word("status")?, &*record.word("issue_type")?) {
        (status, _) if is_finished(status) => return Ok(State::Finished),
        (status @ ("deferred" | "pinned" | "blocked"), _) => format!("it is {status}"),
        (status, _) if !matches!(status, "" | "open" | "inprogress") => {
            format!("its status is {}", shown(&record.text("status")?))
        }
        (_, kind @ ("gate" | "message")) => format!("it is a {kind}, and no work for an agent"),
        _ if record.flag("is_template")? => "it is a template".into(),
        _ if record.flag("pinned")? => "it is pinned".into(),
        _ if record.flag("ephemeral")? => "it is ephemeral".into(),
        _ if let Some(time) = deferred_until.filter(|time| *time > Timestamp::now()) => {
            format!("it is deferred until {time}")
        }
        _ => return Ok(State::Open),
    };
    Ok(State::OnHold(reason))
}

fn read(record: &Item<'_>) -> Result<Issue, Fault> {
    let id = record.id("issue")?;
    let has_text_id = record.get("id").is_some_and(|id| id.value.is_string());
    if !has_text_id || record.get("title").or_else(|| record.get("status")).is_none() {
        let cause =
            "this is no issue of the beads tracker, which has a `title` and an `id` in quotes";
        return Err(record.spot.fault(cause));
    }
    let state = state(record)?;
    let mut read = Issue {
        task: Task { bead: id.clone(), spot: record.spot.clone(), state, ..Task::default() },
        is_epic: matches!(&*record.word("issue_type")?, "epic" | "molecule"),
        parents: Vec::new(),
        awaits_children_of: Vec::new(),
        lacks_comments: issue::lacks_comments(record.value),
        mentions_spec: false,
    };
    let task = &mut read.task;
    // `bd list` and exports give edges; `bd show` gives the issues at their other ends.
    for edge in record.list("dependencies") {
        let (kind, other) = match edge.get("depends_on_id") {
            Some(_) => (edge.word("type")?, edge.text("depends_on_id")?),
            None => (edge.word("dependency_type")?, edge.id("dependency")?),
        };
        match &*kind {
            "blocks" | "" => task.after.push(other),
            "parentchild" => read.parents.push(other),
            "waitsfor" => read.awaits_children_of.push(other),
            "conditionalblocks" if task.state == State::Open => {
                task.state = State::OnHold(format!("it is to run only if {} fails", shown(&other)));
            }
            _ => {}
        }
    }
    task.title = record.prose("title");
    if task.state != State::Open || read.is_epic {
        return Ok(read);
    }
    task.priority = json::whole(record.priority()?);
    task.text = sections(&[
        ("", record.prose("description")),
        ("", record.prose("body")),
        ("Design", record.prose("design")),
        ("Acceptance criteria", record.prose("acceptance_criteria")),
        ("Notes", record.prose("notes")),
    ]);
    task.checks = super::task::items_of(&record.prose("acceptance_criteria"));
    match issue::find_spec(&id.as_str().into(), record.value) {
        Some(issue::Found { spec: Ok(own), .. }) => {
            task.after.extend(own.spec.depends_on.iter().map(|name| id_of(name).to_string()));
            task.own = Some(own);
        }
        Some(issue::Found { is_mention: true, .. }) => read.mentions_spec = true,
        Some(issue::Found { place, spec: Err(problem), .. }) => {
            let id = shown(&id);
            return Err(record.spot.fault(format!("the spec in {place} of {id}, {problem}")));
        }
        None => {}
    }
    Ok(read)
}
