//! One verification file: its sections, and the status that it states.

use pulldown_cmark::HeadingLevel;

use super::doubt;
use super::outline::{self, Kind, Node};
use super::words::{self, key_of};
use crate::report::folder::Input;
use crate::report::model::{Source, State};
use crate::text;

/// What a section is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Status,
    Issues,
    BuildSystem,
    Result,
    Errors,
    Warnings,
    Environment,
    Results,
    FailingTests,
    Tasks,
    FailingTasks,
    Criteria,
    Regressions,
    Readiness,
}

impl Topic {
    pub fn of(node: &Node) -> Option<Self> {
        if !node.is_heading() {
            return None;
        }
        let title = node.text.split([':', '(', '—', '–']).next().unwrap_or_default();
        let title = key_of(title.split(" - ").next().unwrap_or_default());
        let title = title.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
        let title = [
            "overall ",
            "final ",
            "updated ",
            "revised ",
            "verification ",
            "build ",
            "test ",
            "feature level ",
            "feature ",
        ]
        .iter()
        .fold(title, |title, filler| title.strip_prefix(filler).unwrap_or(title));
        Some(match title {
            "status" | "verdict" => Self::Status,
            "issues found" | "issues" | "findings" | "issues identified" | "issues summary"
            | "problems" | "open issues" => Self::Issues,
            "system" => Self::BuildSystem,
            "result" => Self::Result,
            "errors" => Self::Errors,
            "warnings" => Self::Warnings,
            "environment" => Self::Environment,
            "results" | "summary" | "results summary" => Self::Results,
            "failing tests" | "failed tests" | "failures" => Self::FailingTests,
            "failing tasks" | "failed tasks" | "failed task ids" => Self::FailingTasks,
            "tasks" | "task verification" | "task results" => Self::Tasks,
            "regressions" | "regression check" => Self::Regressions,
            "readiness" | "readiness assessment" => Self::Readiness,
            _ if title.starts_with("issues found ") => Self::Issues,
            _ if title.ends_with(" issues") && words::severity_label(title).is_some() => {
                Self::Issues
            }
            _ if title.starts_with("failing task ") => Self::FailingTasks,
            _ if title.starts_with("failing test ") => Self::FailingTests,
            _ if title.starts_with("regression check ") => Self::Regressions,
            _ if title.starts_with("per task ") => Self::Tasks,
            _ if title.contains("acceptance criteria") || title == "criteria" => Self::Criteria,
            _ => return None,
        })
    }
}

pub struct Document {
    pub source: Source,
    pub text: String,
    pub root: Node,
}

impl Document {
    pub fn new(source: Source, input: &Input) -> Self {
        let text = if let Input::Text(text) = input { outline::tidy(text) } else { String::new() };
        Self { source, root: outline::parse(&text), text }
    }

    /// The heading that all else stands under, if there is one.
    fn title(&self) -> Option<&Node> {
        let mut headings = self.root.children.iter().filter(|node| node.is_heading());
        let first = headings.next()?;
        let has_status =
            || first.children.iter().any(|child| Topic::of(child) == Some(Topic::Status));
        let is_top = first.kind == Kind::Heading(HeadingLevel::H1);
        let is_title = match Topic::of(first) {
            None => is_top || headings.next().is_none(),
            Some(_) => is_top && has_status(),
        };
        is_title.then_some(first)
    }

    /// The file's own sections. A heading further down may be the name of a test, or a part of
    /// a task.
    pub fn outline(&self) -> Vec<(Topic, &Node)> {
        let title = self.title();
        let mut found = Vec::new();
        for top in &self.root.children {
            let is_title = title.is_some_and(|title| std::ptr::eq(title, top));
            let is_part = top.kind == Kind::Heading(HeadingLevel::H1) && Topic::of(top).is_none();
            let nodes = if is_title || is_part { &top.children } else { std::slice::from_ref(top) };
            for (topic, node) in nodes.iter().filter_map(|node| Some((Topic::of(node)?, node))) {
                found.push((topic, node));
                let inner: &[Topic] = match topic {
                    Topic::Tasks => &[Topic::FailingTasks],
                    Topic::Results => &[Topic::FailingTests, Topic::Issues],
                    _ => continue,
                };
                let nested =
                    node.children.iter().filter_map(|child| Some((Topic::of(child)?, child)));
                found.extend(nested.filter(|(topic, _)| inner.contains(topic)));
            }
        }
        found
    }

    pub fn sections(&self, topic: Topic) -> impl Iterator<Item = &Node> {
        self.outline().into_iter().filter(move |(own, _)| *own == topic).map(|(_, node)| node)
    }

    /// The lines before the first section, where a short file may put its fields.
    pub fn preamble(&self) -> impl Iterator<Item = &Node> {
        let under_title = self.title().into_iter().flat_map(|title| &title.children);
        self.root.children.iter().chain(under_title).filter(|node| !node.is_heading())
    }

    /// The state and the words that give it, or why there is none.
    pub fn status(&self) -> Result<(State, String), String> {
        let is_status =
            |node: &&Node| matches!(node.key.as_str(), "status" | "overall status" | "verdict");
        let mut stated: Vec<&str> = self.preamble().filter(is_status).map(Node::value).collect();
        for section in self.sections(Topic::Status) {
            // `PASS` above a rule is a heading to Markdown.
            let underlined = || {
                let next = self.root.walk().find(|node| node.span.start >= section.span.end)?;
                Some(next).filter(|next| !self.text[next.span.clone()].starts_with('#'))
            };
            let own = Some(section).filter(|node| !node.key.is_empty() && !node.value().is_empty());
            let first = own.or_else(|| section.children.iter().find(|child| is_meant(child)));
            stated.push(first.or_else(underlined).map_or("", |node| {
                let is_labelled = is_status(&node) || node.key == "result" || node.key == "overall";
                if is_labelled { node.value() } else { &node.text }
            }));
        }
        let shown = |said: &str, length| text::cut(&text::one_line(said), length);
        let read = |said: &&str| match words::state(said) {
            Some(state) => Ok(state),
            None if said.is_empty() => Err("its Status section is empty".to_owned()),
            None => Err(format!("\"{}\" is not one of PASS, FAIL and PARTIAL", shown(said, 60))),
        };
        let found = stated.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        let state = *found.first().ok_or("it has no Status section")?;
        if let Some(other) = found.iter().find(|other| **other != state) {
            return Err(format!("it states both {state} and {other}"));
        }
        let mut lines = stated.iter().copied().chain(self.beside_status());
        match lines.find(|line| state == State::Pass && doubt::is_raised_by(line)) {
            Some(line) => Err(format!(
                "\"{}\" casts doubt on its PASS; if nothing fails, write PASS alone",
                shown(line, 120)
            )),
            None => Ok((state, shown(stated[0], 300))),
        }
    }

    /// All that stands under Status, and the outcome under Build Result.
    fn beside_status(&self) -> impl Iterator<Item = &str> {
        let lines = |topic| {
            let lines = self.sections(topic).flat_map(|section| &section.children);
            lines.filter(|node| !node.is_heading() && is_meant(node))
        };
        let is_outcome = |node: &&Node| {
            node.kind != Kind::Verbatim && matches!(node.key.as_str(), "" | "status" | "result")
        };
        let under_status = lines(Topic::Status).flat_map(Node::walk);
        under_status.chain(lines(Topic::Result).find(is_outcome)).map(|node| node.text.as_str())
    }
}

/// Of a list of boxes, only a ticked one says anything.
fn is_meant(node: &Node) -> bool {
    node.ticked != Some(false)
}
