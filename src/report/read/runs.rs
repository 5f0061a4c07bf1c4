//! What `v-build.md` and `v-tests.md` say.

use super::document::{Document, Topic};
use super::entry::{ACTION, CROSS_TASK, Entry, TRACE, WHAT, WHERE, listed};
use super::outline::{Kind, Node};
use super::{references, words};
use crate::report::model::{Build, FailingTest, Tests};
use crate::text;

pub fn build(document: &Document) -> Build {
    let titles = |topic| {
        let entries = document.sections(topic).flat_map(listed);
        entries.map(|entry| text::one_line(entry.head.text.trim_end_matches(':'))).collect()
    };
    let system = document.sections(Topic::BuildSystem).next().map(Entry::of).map(|system| {
        let name = system.field(&["name"]).unwrap_or_else(|| system.prose());
        system.remark(&["version"]).map_or(name.clone(), |version| format!("{name} {version}"))
    });
    let environment = document.sections(Topic::Environment).flat_map(|section| &section.children);
    Build {
        system: system.filter(|name| !name.is_empty()),
        errors: titles(Topic::Errors),
        warnings: titles(Topic::Warnings),
        environment: environment
            .flat_map(pairs)
            .map(|(key, value)| match key {
                "" => value.to_owned(),
                _ => format!("{key}: {value}"),
            })
            .collect(),
    }
}

/// The labelled values of a line such as `Total: 5 | Passing: 4`, or of a table's row.
fn pairs(node: &Node) -> Vec<(&str, &str)> {
    fn pair(text: &str) -> (&str, &str) {
        words::split_field(text).map_or(("", text), |(key, value)| (key.trim(), value))
    }
    match (node.kind, &node.children[..]) {
        (Kind::Row, [label, value]) if words::number(label.value()).is_none() => {
            vec![(label.value(), value.value())]
        }
        (Kind::Row, cells) => cells.iter().map(|cell| pair(&cell.text)).collect(),
        _ => node.text.split('|').map(|part| pair(part.trim())).collect(),
    }
}

pub fn tests(document: &Document) -> Tests {
    let results = document.sections(Topic::Results).flat_map(|section| &section.children);
    let lines: Vec<&Node> = results.chain(document.preamble()).collect();
    // In a table with a row for each suite, the first row is not the whole.
    let is_suite = |node: &Node| node.kind == Kind::Row && node.children.len() > 2;
    let by_suite = lines.iter().filter(|node| is_suite(node)).count() > 1;
    let stated: Vec<(String, &str)> = lines
        .iter()
        .filter(|node| !(by_suite && is_suite(node)) || words::key_of(&node.text) == "total")
        .flat_map(|node| pairs(node))
        .map(|(key, value)| (words::key_of(key).replace("tests", "").trim().to_owned(), value))
        .collect();
    let value = |keys: &[&str]| {
        stated.iter().find(|(key, _)| keys.contains(&key.as_str())).map(|(_, value)| *value)
    };
    let count = |keys: &[&str]| value(keys).and_then(words::number);
    let entries: Vec<_> =
        document.sections(Topic::FailingTests).flat_map(listed).flat_map(ungrouped).collect();
    let issues = document.sections(Topic::Issues).flat_map(listed).collect::<Vec<_>>();
    let cross_task = entries.iter().map(|(entry, _)| entry).chain(&issues).filter_map(|entry| {
        let said =
            entry.remark(CROSS_TASK).filter(|said| !words::key_of(said).starts_with("no "))?;
        Some(format!("{} ({said})", words::take_severity(&entry.head.text).1))
    });
    Tests {
        total: count(&["total"]),
        passing: count(&["passing", "passed", "pass"]),
        failing: count(&["failing", "failed", "fail", "failures"]),
        skipped: count(&["skipped", "ignored"]),
        partial: value(&["total"]).is_some_and(|total| total.ends_with("or more")),
        duration: value(&["duration", "time"]).map(str::to_owned),
        cross_task: cross_task.collect(),
        failures: entries
            .iter()
            .map(|(entry, file)| failing_test(document, entry, file.as_ref()))
            .collect(),
    }
}

/// The tests under a heading that only names their file, each with that file; else the entry itself.
fn ungrouped(entry: Entry<'_>) -> Vec<(Entry<'_>, Option<String>)> {
    let head = entry.head;
    let text = entry.head.text.trim_matches('`');
    let is_test = |node: &Node| {
        let (key, more): (_, &[&str]) = (
            words::key_of(&node.text),
            &["root cause", "cause", "analysis", "failure", "expected"],
        );
        node.is_heading()
            && ![TRACE, WHAT, ACTION, more].iter().any(|keys| keys.contains(&key.as_str()))
    };
    if head.children.first().is_some_and(is_test) && references::files(text) == [text] {
        listed(head).into_iter().map(|test| (test, Some(text.to_owned()))).collect()
    } else {
        vec![(entry, None)]
    }
}

fn failing_test(document: &Document, entry: &Entry<'_>, group: Option<&String>) -> FailingTest {
    let name =
        entry.field(&["test", "name", "test name"]).unwrap_or_else(|| entry.head.text.clone());
    let name = text::one_line(&name);
    let name = match name.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')) {
        Some(inside) if !inside.contains('`') => inside.to_owned(),
        _ => name,
    };
    let code = entry.nodes().find(|node| node.kind == Kind::Verbatim).map(|node| node.text.clone());
    let excerpt = code.or_else(|| entry.field(TRACE)).unwrap_or_default();
    let first_line = || excerpt.lines().next().unwrap_or_default().trim().to_owned();
    let mut evidence = entry.evidence(&document.text, &name);
    evidence.names.insert(0, name.clone());
    // In "renders task 1 in the list", "task 1" is test data, not one of our tasks.
    let key = words::key_of(&name);
    let key: Vec<&str> = key.split(' ').collect();
    let is_data = |words: &[&str]| matches!(words, [before, "task", _, _] if !["by", "in", "from", "of", "for"].contains(before));
    let is_own = key.windows(4).any(is_data) && !name.contains(['(', '[', '—', ':']);
    for id in references::mentioned_tasks(&name).into_iter().filter(|_| is_own) {
        if let Some(at) = evidence.mentioned.iter().position(|other| *other == id) {
            evidence.mentioned.remove(at);
        }
    }
    let stated = entry.node(WHERE).and(evidence.files.first().cloned());
    evidence.files.extend(group.filter(|_| stated.is_none()).cloned());
    FailingTest {
        file: stated.or(group.cloned()),
        message: entry.field(WHAT).unwrap_or_else(first_line),
        name,
        excerpt,
        evidence,
    }
}
