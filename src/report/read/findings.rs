//! The issues that a file reports: all that it lists as such, and whatever else states a severity.

use std::collections::HashMap;

use super::document::{Document, Topic};
use super::entry::{ACTION, Entry, IMPACT, SEVERITY, TITLE, WHAT, WHERE, listed, stated_severity};
use super::outline::{Kind, Node};
use super::{checks, words};
use crate::report::model::{Finding, Severity, Source};

const LONG_STORY: usize = 100;

pub fn read(document: &Document) -> Vec<Finding> {
    let sections = document.outline().into_iter().map(|(topic, node)| (node.span.start, topic));
    let mut reader = Reader { document, sections: sections.collect(), found: Vec::new() };
    reader.search(&document.root);
    reader.found
}

struct Reader<'a> {
    document: &'a Document,
    /// By where each starts.
    sections: HashMap<usize, Topic>,
    found: Vec<Finding>,
}

impl Reader<'_> {
    fn search(&mut self, parent: &Node) {
        for node in &parent.children {
            let entry = Entry::of(node);
            let is_tagged = || {
                let tagged = words::key_of(&node.text).split(' ').any(|word| word == "severity")
                    && words::take_severity(&node.text).0.is_some();
                let is_a_field = node.key == "severity";
                !is_a_field && (tagged || entry.body.iter().any(|field| field.key == "severity"))
            };
            match self.sections.get(&node.span.start) {
                Some(Topic::Issues) => self.list(node, words::severity_label(&node.text)),
                Some(Topic::Errors) if self.document.source == Source::Build => {
                    self.list(node, Some(Severity::Critical));
                }
                // These are reported as failing tests, even if they state a severity.
                Some(Topic::FailingTests) => {}
                None if node.kind != Kind::Verbatim
                    && !checks::is_checked(&entry)
                    && is_tagged()
                    && stated_severity(&entry).is_some() =>
                {
                    self.add(&entry, None, true);
                }
                _ => self.search(node),
            }
        }
    }

    /// `default` is the severity of the heading or label that the entries stand under.
    fn list(&mut self, section: &Node, mut default: Option<Severity>) {
        for entry in listed(section) {
            let label =
                words::severity_label(&entry.head.text).filter(|_| entry.head.kind != Kind::Row);
            let has_fields = [WHAT, WHERE, ACTION].iter().any(|keys| entry.node(keys).is_some());
            let groups = entry.head.is_heading()
                && stated_severity(&entry).is_none()
                && entry.body.iter().any(|child| {
                    !is_a_field(child) && stated_severity(&Entry::of(child)).is_some()
                });
            match label {
                _ if has_fields => self.add(&entry, label.or(default), false),
                Some(_) if entry.body.is_empty() && !entry.head.is_heading() => default = label,
                Some(_) => self.list(entry.head, label),
                None if groups => self.list(entry.head, default),
                None => self.add(&entry, default, false),
            }
        }
    }

    fn add(&mut self, entry: &Entry<'_>, default: Option<Severity>, aside: bool) {
        let head = entry.head;
        let what = entry.field(WHAT).unwrap_or_else(|| {
            // Prose may go on behind the severity, as in `Severity: High — it leaks`.
            let behind = entry.node(SEVERITY).and_then(|node| node.value().split_once(' '));
            let behind = behind.map_or("", |(_, rest)| rest.trim_start_matches(['—', '-', ' ']));
            format!("{behind} {}", entry.prose()).trim().to_owned()
        });
        let title = match entry.field(TITLE).filter(|_| head.kind == Kind::Row) {
            Some(title) => title,
            None if head.kind == Kind::Row || is_a_field(head) => what.clone(),
            None => without_number(&words::take_severity(&head.text).1).to_owned(),
        };
        let title =
            [title, what.clone(), head.text.clone()].into_iter().find(|text| !text.is_empty());
        let title = crate::text::one_line(&title.unwrap_or_default());
        // A bullet may hold both the title and the description.
        let (title, what) = match title.split_once(": ") {
            Some((head, story))
                if what.is_empty() && story.len() > LONG_STORY && !head.contains('`') =>
            {
                (head.to_owned(), story.to_owned())
            }
            _ => (title, what),
        };
        self.found.push(Finding {
            source: self.document.source,
            severity: stated_severity(entry).or(default),
            what: if what == title { String::new() } else { what },
            place: entry.field(WHERE).unwrap_or_default(),
            impact: entry.field(IMPACT).unwrap_or_default(),
            action: entry.remark(ACTION).unwrap_or_default(),
            aside,
            evidence: entry.evidence(&self.document.text, &title),
            title,
        });
    }
}

fn is_a_field(node: &Node) -> bool {
    !node.is_heading() && (node.key == "severity" || node.key == "what")
}

/// Without `Issue 1:` or `1.`, which two files would number differently.
fn without_number(title: &str) -> &str {
    let numbered = title.split_once([':', '.', ')']).filter(|(label, rest)| {
        let label = words::key_of(label);
        let number = label.trim_start_matches("issue").trim_start_matches("finding").trim();
        number.parse::<u32>().is_ok() && rest.starts_with(' ')
    });
    numbered.map_or(title, |(_, rest)| rest.trim())
}
