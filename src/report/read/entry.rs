//! A titled thing with fields: an issue, a test, a task or a criterion.

use super::outline::{Kind, Node};
use super::{references, words};
use crate::report::model::{Evidence, Severity};
use crate::text;

const QUOTED_CHARS: usize = 4000;

pub const SEVERITY: &[&str] = &["severity", "priority", "level"];
pub const TITLE: &[&str] = &["title", "issue", "finding", "summary"];
pub const WHAT: &[&str] =
    &["what", "details", "detail", "description", "problem", "message", "error", "reason"];
pub const WHERE: &[&str] = &["where", "file", "files", "file s", "location", "path", "test file"];
pub const IMPACT: &[&str] = &["impact"];
pub const ACTION: &[&str] = &[
    "suggested action",
    "action",
    "action required",
    "fix",
    "suggested fix",
    "required fix",
    "required fixes",
    "recommendation",
];
pub const TASK: &[&str] = &[
    "task",
    "tasks",
    "task s",
    "task id",
    "task ids",
    "bead",
    "beads",
    "responsible task",
    "related task",
    "affected task",
    "affected tasks",
];
pub const STATUS: &[&str] = &["status", "result", "verdict"];
pub const TRACE: &[&str] = &["stack trace", "trace", "output"];
pub const CROSS_TASK: &[&str] = &["cross task integration issue", "cross task", "cross task issue"];

const COMPARED: &[&str] = &["expected", "actual", "received", "got"];

fn is_field(node: &Node) -> bool {
    [SEVERITY, WHAT, WHERE, IMPACT, ACTION, TASK, STATUS, TRACE, CROSS_TASK]
        .iter()
        .any(|keys| keys.contains(&node.key.as_str()))
}

pub struct Entry<'a> {
    pub head: &'a Node,
    /// The head's children, and the fields that follow it as its siblings.
    pub body: Vec<&'a Node>,
}

impl<'a> Entry<'a> {
    pub fn of(head: &'a Node) -> Self {
        Self { head, body: head.children.iter().collect() }
    }

    /// The entries among siblings. Fields belong to the line before them, until one repeats.
    pub fn list(nodes: impl IntoIterator<Item = &'a Node>) -> Vec<Self> {
        let mut entries: Vec<Self> = Vec::new();
        for node in nodes {
            let continues = |last: &&mut Self| {
                let is_new_field = || {
                    (is_field(node) || COMPARED.contains(&node.key.as_str()))
                        && last.head.key != node.key
                        && last.body.iter().all(|other| other.key != node.key)
                };
                !node.is_heading()
                    && node.kind != Kind::Row
                    && (node.kind == Kind::Verbatim || is_new_field())
            };
            match entries.last_mut().filter(continues) {
                Some(last) => last.body.push(node),
                None => entries.push(Self::of(node)),
            }
        }
        entries
    }

    pub fn node(&self, keys: &[&str]) -> Option<&'a Node> {
        let own = Some(self.head).filter(|head| !head.is_heading() && head.kind != Kind::Row);
        self.body.iter().copied().chain(own).find(|node| keys.contains(&node.key.as_str()))
    }

    /// A field's value and the items under it, on one line.
    pub fn field(&self, keys: &[&str]) -> Option<String> {
        let node = self.node(keys)?;
        let below = node
            .walk()
            .skip(1)
            .filter(|part| part.kind != Kind::Verbatim && !std::ptr::eq(node, self.head));
        let parts = std::iter::once(node.value()).chain(below.map(|part| part.text.as_str()));
        Some(parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; "))
    }

    /// Like `field`, unless it says "None".
    pub fn remark(&self, keys: &[&str]) -> Option<String> {
        self.field(keys).filter(|value| !words::is_none(value))
    }

    pub fn nodes(&self) -> impl Iterator<Item = &'a Node> {
        std::iter::once(self.head).chain(self.body.iter().flat_map(|node| node.walk()))
    }

    /// The lines that are not one of the known fields.
    pub fn prose(&self) -> String {
        let lines = self.body.iter().filter(|node| node.kind != Kind::Verbatim && !is_field(node));
        let lines =
            lines.map(|node| if self.head.kind == Kind::Row { node.value() } else { &node.text });
        lines.filter(|line| *line != self.head.text).collect::<Vec<_>>().join(" ")
    }

    /// The entry as it was written.
    pub fn quote(&self, source: &str) -> String {
        let end = self.body.last().map_or(0, |last| last.span.end).max(self.head.span.end);
        quote(&source[self.head.span.start..end])
    }

    /// The tasks that its prose mentions, except those it names as working.
    fn mentioned_tasks(&self) -> Vec<String> {
        let points_elsewhere = |gaps: String| {
            !(references::files(&gaps).is_empty() && references::mentioned_tasks(&gaps).is_empty())
        };
        let is_aside = |node: &Node| {
            node.key == "evidence" && self.remark(&["gaps", "gap"]).is_some_and(points_elsewhere)
        };
        let body = self.body.iter().filter(|node| !is_aside(node)).flat_map(|node| node.walk());
        let lines =
            std::iter::once(self.head).chain(body).filter(|line| line.kind != Kind::Verbatim);
        lines.flat_map(|line| references::mentioned_tasks(&line.text)).collect()
    }

    pub fn evidence(&self, source: &str, title: &str) -> Evidence {
        let lines: Vec<&str> = self
            .nodes()
            .filter(|node| node.kind != Kind::Verbatim)
            .map(|node| node.text.as_str())
            .collect();
        let in_prose = || {
            let what = self.field(WHAT).unwrap_or_default();
            let rest = self.field(&["gaps"]).unwrap_or_else(|| self.prose());
            let found = [title, &what, &rest].map(references::files);
            found.into_iter().find(|files| !files.is_empty()).unwrap_or_default()
        };
        let stated_files = self.field(WHERE).map(|value| references::stated_files(&value));
        Evidence {
            stated: self
                .field(TASK)
                .map(|value| references::stated_tasks(&value.replace(';', ","))),
            mentioned: self.mentioned_tasks(),
            names: lines.iter().flat_map(|line| references::names(line)).collect(),
            files: stated_files.filter(|files| !files.is_empty()).unwrap_or_else(in_prose),
            quote: self.quote(source),
        }
    }
}

pub fn quote(written: &str) -> String {
    let written = written.trim_end();
    let quote = text::cut(written, QUOTED_CHARS);
    if quote.len() < written.len() { quote + " [...]" } else { quote }
}

/// The entries of a list section, without a "None" and the comments that follow it.
pub fn listed(section: &Node) -> Vec<Entry<'_>> {
    const COMMENTS: [&str; 4] = ["notes", "note", "comments", "observations"];
    let mut entries = Entry::list(&section.children);
    let is_structured =
        |entry: &Entry<'_>| entry.head.kind != Kind::Paragraph || !entry.body.is_empty();
    let denial = entries
        .first()
        .map(|first| first.head)
        .filter(|head| head.kind == Kind::Paragraph && words::is_none(&head.text));
    // "No blocking issues" leaves room for a list of others.
    let is_graded = |key: String| {
        key.strip_prefix("no ").and_then(words::severity).is_some() && key.contains(" issues")
    };
    let denied = denial.is_some_and(|head| !is_graded(words::key_of(&head.text)));
    // Next to a list, a plain sentence is an introduction or a summary, not an entry.
    let has_list = denial.is_some() || entries.iter().any(is_structured);
    entries.retain(|entry| match entry.head.kind {
        _ if stated_severity(entry).is_some() => true,
        _ if words::is_none(&entry.head.text) && entry.head.kind != Kind::Row => false,
        Kind::Row => !entry.body.iter().all(|cell| words::is_none(cell.value())),
        Kind::Heading(_) => !COMMENTS.contains(&words::key_of(&entry.head.text).as_str()),
        _ => {
            !denied
                && (is_structured(entry)
                    || !has_list
                    || words::severity_label(&entry.head.text).is_some())
        }
    });
    entries
}

pub fn stated_severity(entry: &Entry<'_>) -> Option<Severity> {
    let field = entry.node(SEVERITY).and_then(|node| words::severity(node.value()));
    let inline = || {
        entry.nodes().filter(|_| !entry.head.is_heading()).find_map(|node| {
            let text = node.text.to_lowercase();
            words::severity(text.split_once("severity:").filter(|_| node.kind != Kind::Verbatim)?.1)
        })
    };
    let (in_title, rest) = words::take_severity(&entry.head.text);
    in_title.filter(|_| !words::is_none(&rest)).or(field).or_else(inline)
}
