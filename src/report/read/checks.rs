//! What `v-tasks.md` and `v-feature.md` say.

use std::collections::HashMap;

use super::document::{Document, Topic};
use super::entry::{self, Entry, STATUS, TASK, WHAT, listed};
use super::outline::{Kind, Node};
use super::references::{self, has_digit, task_key};
use super::words;
use crate::report::model::{Check, Evidence, FeatureLevel, Mark, State, Task};

const FILES: &[&str] = &[
    "files",
    "files touched",
    "files changed",
    "files modified",
    "changed files",
    "modified files",
];
const ISSUES: &[&str] = &["issues", "issue", "gaps", "gap", "reason", "notes"];

/// The status in a field, behind the title, or in a checkbox.
fn mark(entry: &Entry<'_>) -> Option<Mark> {
    if let Some(status) = entry.node(STATUS) {
        return Some(words::mark(status.value()).unwrap_or(Mark::Unknown));
    }
    let suffix = entry.head.text.rsplit_once(['—', '–', ':', '(']).map(|(_, suffix)| suffix);
    let suffix = suffix.filter(|suffix| {
        words::key_of(suffix).split(' ').count() == 1
            || matches!(words::key_of(suffix).split(' ').next(), Some("not" | "partially"))
    });
    let ticked = entry.head.ticked.map(|ticked| if ticked { Mark::Passed } else { Mark::Failed });
    // On any other heading, a tick or cross may only sum up the entries under it.
    let is_one = || {
        is_numbered(entry)
            || (entry.head.is_heading() && words::key_of(&entry.head.text).starts_with("task "))
    };
    let sign = || words::sign(&entry.head.text).filter(|_| is_one());
    suffix.and_then(words::mark).or(ticked).or_else(sign)
}

/// The entries under a node, looking through the headings that only group them.
fn entries<'a>(parent: &'a Node, is_one: &impl Fn(&Entry<'a>) -> bool) -> Vec<Entry<'a>> {
    let mut found = Vec::new();
    for entry in Entry::list(&parent.children) {
        if is_one(&entry) {
            found.push(entry);
        } else if entry.head.is_heading()
            && !matches!(Topic::of(entry.head), Some(Topic::FailingTasks | Topic::Issues))
        {
            found.extend(entries(entry.head, is_one));
        }
    }
    found
}

/// Whether it is a task's or a criterion's own entry, whatever else it holds.
pub fn is_checked(entry: &Entry<'_>) -> bool {
    let is_task = || references::task_title(&entry.head.text).is_some_and(|(.., called)| called);
    entry.head.is_heading() && entry.node(STATUS).is_some() && (is_task() || is_numbered(entry))
}

fn is_numbered(entry: &Entry<'_>) -> bool {
    entry.head.is_heading() && words::key_of(&entry.head.text).starts_with("ac ")
}

fn is_task(entry: &Entry<'_>) -> bool {
    let head = entry.head;
    let Some((id, _, called)) = references::task_title(&head.text) else { return false };
    let numbered = has_digit(&id);
    let has_status = entry.node(STATUS).is_some();
    match head.kind {
        Kind::Heading(_) if called && has_status => true,
        Kind::Heading(_) if Topic::of(head).is_some() => false,
        Kind::Heading(_) => numbered && (called || mark(entry).is_some()),
        Kind::Row => has_status && (called || numbered || entry.node(TASK).is_some()),
        _ => mark(entry).is_some() && (called || (numbered && has_status)),
    }
}

pub fn tasks(document: &Document) -> Vec<Task> {
    let mut list = TaskList::default();
    entries(&document.root, &is_task)
        .iter()
        .filter_map(|entry| task(document, entry))
        .for_each(|task| list.add(task));
    for entry in document.sections(Topic::FailingTasks).flat_map(listed) {
        list.fail(document, &entry);
    }
    list.tasks
}

fn task(document: &Document, entry: &Entry<'_>) -> Option<Task> {
    let column = entry.node(TASK).filter(|_| entry.head.kind == Kind::Row);
    let (id, title, _) =
        references::task_title(column.map_or(&entry.head.text, |cell| cell.value()))?;
    let unticked: Vec<&str> = entry
        .nodes()
        .filter(|node| node.ticked == Some(false))
        .map(|node| node.text.as_str())
        .collect();
    let issues = entry.remark(ISSUES).unwrap_or_else(|| unticked.join("; "));
    let tests = entry.field(&["tests", "test", "failing tests"]).unwrap_or_default();
    let prose = unticked.into_iter().chain([issues.as_str(), &tests]);
    let names = prose.flat_map(references::names).collect();
    let paths = |keys| {
        let lines = entry.node(keys).into_iter().flat_map(Node::walk);
        lines.flat_map(|node| references::stated_files(node.value())).collect()
    };
    let written = |node: &Node| document.text[node.span.clone()].lines().next().unwrap_or_default();
    let status = entry.node(STATUS).filter(|_| entry.head.kind != Kind::Row);
    let quote =
        std::iter::once(entry.head).chain(status).map(written).collect::<Vec<_>>().join("\n");
    Some(Task {
        id,
        title: title.to_owned(),
        status: mark(entry).unwrap_or_default(),
        files: paths(FILES),
        impact_paths: paths(&["impact paths"]),
        evidence: Evidence { names, quote: entry::quote(&quote), ..Evidence::default() },
        issues,
        overruled_by: None,
    })
}

#[derive(Default)]
struct TaskList {
    tasks: Vec<Task>,
    by_id: HashMap<String, usize>,
    by_key: HashMap<String, usize>,
}

impl TaskList {
    /// A task may be in a summary table and have a section too. The worse status holds.
    fn add(&mut self, task: Task) {
        let Some(known) = self.by_id.get(&task.id).map(|at| &mut self.tasks[*at]) else {
            self.by_id.insert(task.id.clone(), self.tasks.len());
            self.by_key.insert(task_key(&task.id), self.tasks.len());
            return self.tasks.push(task);
        };
        if matches!(
            (known.status, task.status),
            (Mark::Unknown, _) | (_, Mark::Failed) | (Mark::Passed, Mark::Partial)
        ) {
            known.status = task.status;
        }
        if task.issues.len() > known.issues.len() {
            known.issues = task.issues;
        }
        known.files.extend(task.files);
        known.evidence.names.extend(task.evidence.names);
    }

    fn find(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).or_else(|| self.by_key.get(&task_key(id))).copied()
    }

    /// The ids that a line of Failing Task IDs names, and its reason. An empty id stands for none.
    fn named_in(&self, text: &str) -> (Vec<String>, String) {
        let text = &references::with_plain_ranges(text);
        let Some((first, rest, called)) = references::task_title(text) else {
            return Default::default();
        };
        let (before, after) = text.split_once(':').unwrap_or((text, ""));
        let is_known = |id: &str| self.find(id).is_some();
        let is_id = |id: &String| is_known(id) || has_digit(id);
        let noun =
            before.split_whitespace().skip(1).find(|word| !matches!(*word, "failed" | "failing"));
        let is_count = !called
            && noun.is_some_and(|noun| matches!(noun.to_lowercase().as_str(), "task" | "tasks"));
        let several = references::stated_tasks(before);
        let (mut ids, reason) = match () {
            () if several.len() > 1 => (several, after.trim()),
            () if !is_count && (called || before == first || is_id(&first)) => (vec![first], rest),
            // A sentence: the ids follow its colon, or the word "Task".
            () => {
                let mut ids =
                    [references::stated_tasks(after), references::mentioned_tasks(text)].concat();
                ids.retain(|id| is_id(id) && (self.tasks.is_empty() || is_known(id)));
                (ids, text.as_str())
            }
        };
        ids.extend(ids.is_empty().then(String::new));
        (ids.iter().flat_map(|id| references::spelt_out(id, is_known)).collect(), reason.to_owned())
    }

    /// Takes in one entry of Failing Task IDs.
    fn fail(&mut self, document: &Document, entry: &Entry<'_>) {
        if entry.head.kind == Kind::Verbatim {
            // An indented line of several words goes on from the one above.
            let is_own = |line: &&str| !line.starts_with([' ', '\t']) || !line.trim().contains(' ');
            for line in entry.head.text.lines().filter(is_own) {
                self.fail_line(line.trim_matches([' ', '\t', '"', ',']), "", &|| {
                    entry::quote(line)
                });
            }
            return;
        }
        let column = entry.node(TASK).filter(|_| entry.head.kind == Kind::Row);
        let details = entry.field(WHAT).unwrap_or_else(|| entry.prose());
        self.fail_line(column.map_or(&entry.head.text, Node::value), &details, &|| {
            entry.quote(&document.text)
        });
    }

    fn fail_line(&mut self, line: &str, details: &str, quote: &dyn Fn() -> String) {
        /// Further reasons for one task are dropped, to keep a huge file quick to read.
        const LONGEST_REASONS: usize = 4000;
        let (ids, reason) = self.named_in(line);
        let reason = format!("{reason} {details}").trim().to_owned();
        for id in ids {
            let at = self.find(&id).filter(|_| !id.is_empty()).unwrap_or_else(|| {
                self.by_id.insert(id.clone(), self.tasks.len());
                self.tasks.push(Task { id, status: Mark::Failed, ..Task::default() });
                self.tasks.len() - 1
            });
            let task = &mut self.tasks[at];
            if task.status == Mark::Passed {
                task.overruled_by = Some(quote());
            }
            if task.status != Mark::Partial {
                task.status = Mark::Failed;
            }
            task.evidence.names.extend(references::names(&reason));
            if task.issues.len() < LONGEST_REASONS && !task.issues.contains(&reason) {
                let gap = if task.issues.is_empty() { "" } else { "; " };
                task.issues.insert_str(0, &format!("{reason}{gap}"));
            }
        }
    }
}

pub fn feature(document: &Document) -> FeatureLevel {
    let check = |entry: &Entry<'_>, status| {
        let title = match entry.field(&["criterion", "description"]) {
            Some(text) if text != entry.head.text => format!("{}: {text}", entry.head.text),
            _ => entry.head.text.clone(),
        };
        Check {
            status,
            gaps: entry.remark(ISSUES).or_else(|| entry.field(WHAT)).unwrap_or_default(),
            evidence: entry.evidence(&document.text, &title),
            title,
        }
    };
    let is_criterion = |entry: &Entry<'_>| mark(entry).is_some() || is_numbered(entry);
    let sections = || document.sections(Topic::Criteria);
    let mut criteria: Vec<Entry<'_>> =
        sections().flat_map(|section| entries(section, &is_criterion)).collect();
    if criteria.is_empty() {
        criteria = entries(&document.root, &is_numbered);
    }
    let passes = document.status().is_ok_and(|(state, _)| state == State::Pass);
    let regressions =
        document.sections(Topic::Regressions).flat_map(|section| regressions(section, passes));
    let mut readiness = document
        .sections(Topic::Readiness)
        .flat_map(Node::walk)
        .chain(document.preamble().filter(|node| node.key.ends_with("readiness")));
    let readiness = readiness.find_map(|node| {
        Some((words::readiness(&node.text).or(words::readiness(node.value()))?, node))
    });
    FeatureLevel {
        has_no_criteria: sections().any(|section| {
            section.children.first().is_some_and(|first| words::is_none(&first.text))
        }),
        readiness: readiness.map(|(readiness, _)| readiness),
        readiness_quote: readiness
            .map(|(_, node)| entry::quote(&document.text[node.span.clone()]))
            .unwrap_or_default(),
        criteria: criteria
            .iter()
            .map(|entry| check(entry, mark(entry).unwrap_or_default()))
            .collect(),
        regressions: regressions.map(|entry| check(&entry, Mark::Failed)).collect(),
    }
}

/// Beside regressions, the section may list the checks that found none. In a file that passes,
/// an entry is taken for such a check unless it speaks of a failure.
fn regressions(section: &Node, passes: bool) -> Vec<Entry<'_>> {
    const GROUPS: [&str; 3] = ["regressions", "regressions found", "regressions detected"];
    let mut found = Vec::new();
    for entry in listed(section) {
        let title = words::key_of(&entry.head.text);
        let is_failure = mark(&entry).is_some()
            || ["regress", "fail", "broke", "break", "no longer"]
                .iter()
                .any(|word| title.contains(word));
        let is_clear = (passes && !is_failure)
            || mark(&entry) == Some(Mark::Passed)
            || entry.head.text.starts_with(['✅', '✓'])
            || title.contains("no regression")
            || title.contains("non regression");
        if entry.head.is_heading() && GROUPS.contains(&title.as_str()) {
            found.extend(regressions(entry.head, passes));
        } else if !is_clear {
            found.push(entry);
        }
    }
    found
}
