//! The issues of a forge as tasks. Pure.

use std::collections::HashSet;

use super::checklist::{self, Line};
use super::task::{Backlog, Contents, State, Task, shown};
use crate::model::{Blocker, Issue};
use crate::text;

/// In characters. It is GitHub's own limit.
const MAX_TEXT: usize = 65_536;

fn bead_of(number: u32) -> String {
    format!("issue-{number}")
}

pub fn backlog(origin: String, issues: &[Issue]) -> Backlog {
    let taken: HashSet<u32> = issues.iter().map(|issue| issue.number).collect();
    let tasks = issues.iter().map(|issue| task(issue, &taken)).collect();
    Backlog {
        origin,
        text: String::new(),
        contents: Contents { is_tracker: true, tasks, ..Contents::default() },
    }
}

fn task(issue: &Issue, taken: &HashSet<u32>) -> Task {
    let mut task = Task {
        bead: bead_of(issue.number),
        title: issue.title.clone(),
        closes: Some(issue.number),
        ..Task::default()
    };
    if issue.body.chars().count() > MAX_TEXT {
        return Task {
            state: State::OnHold(format!("its text has more than {MAX_TEXT} characters")),
            ..task
        };
    }
    for Blocker { number, elsewhere } in &issue.blockers {
        match elsewhere {
            None if taken.contains(number) => task.after.push(bead_of(*number)),
            None => {
                task.state =
                    State::OnHold(format!("it waits for #{number}, which lacks the label"));
            }
            Some(project) => {
                task.state = State::OnHold(format!("it waits for {}#{number}", shown(project)));
            }
        }
    }
    let body = text::plain(issue.body.replace("\r\n", "\n").as_bytes());
    let lines = checklist::lines(&body);
    let items = lines.iter().filter_map(Line::boxed).map(|(_, words)| words.to_owned());
    task.checks = items.filter(|words| !words.is_empty()).collect();
    // As a quotation, no part of it can be taken for a spec.
    task.text = body
        .trim()
        .lines()
        .fold(String::new(), |all, line| all + format!("> {line}").trim_end() + "\n");
    task
}
