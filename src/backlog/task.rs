//! What every backlog format is read into.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::error::{Code, Failure};
use crate::model::StoredSpec;
use crate::{spec, text};

pub struct Backlog {
    /// The file or the command that gave it, for messages.
    pub origin: String,
    /// What the tasks' spots point into; empty if it is not one file.
    pub text: String,
    pub contents: Contents,
}

#[derive(Default)]
pub struct Contents {
    /// Whether the tasks bear the tracker's own ids.
    pub is_tracker: bool,
    /// Whether the tasks are the items of a checklist, which are named by their words.
    pub is_checklist: bool,
    /// In the order of the file, the finished ones too.
    pub tasks: Vec<Task>,
    pub warnings: Vec<String>,
    /// Task Master's tag, if the file has tags.
    pub tag: Option<String>,
}

#[derive(Default)]
pub struct Task {
    pub bead: String,
    pub spot: Spot,
    pub title: String,
    /// Markdown, without the title.
    pub text: String,
    /// Its acceptance criteria in prose, which are in the text too.
    pub checks: Vec<String>,
    pub state: State,
    /// The beads of its prerequisites.
    pub after: Vec<String>,
    pub priority: Option<u32>,
    /// The number of its issue on a forge.
    pub closes: Option<u32>,
    /// The spec that an issue of the tracker holds.
    pub own: Option<StoredSpec>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Open,
    /// Done, cancelled or deleted: nothing waits for it.
    Finished,
    /// Unfinished, but not to be started, for this reason.
    OnHold(String),
}

/// A place in a backlog. Its line costs a pass over the text, so it is worked out only for an error.
#[derive(Clone, Debug, Default)]
pub struct Spot {
    /// Where a line or a JSON document starts.
    pub offset: usize,
    /// The way down that document: a position at each level.
    pub path: Vec<usize>,
}

#[derive(Debug)]
pub struct Fault {
    pub spot: Spot,
    pub message: String,
}

impl Spot {
    pub fn at(offset: usize) -> Self {
        Self { offset, path: Vec::new() }
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { spot: self.clone(), message: message.into() }
    }

    pub fn line_in(&self, text: &str) -> usize {
        let start = text::line_of(text, self.offset);
        match self.path.is_empty() {
            true => start,
            false => start - 1 + spec::json_line_of(&text[self.offset..], &self.path),
        }
    }
}

impl Fault {
    pub fn explain(&self, origin: &str, text: &str) -> Failure {
        let line = if text.is_empty() {
            String::new()
        } else {
            format!(", line {}", self.spot.line_in(text))
        };
        Code::Usage
            .because(format!("{origin}{line}: {}", self.message))
            .hint("nothing was stored; fix the backlog, then import it again")
    }
}

/// `SOURCE-ID`, with a dash for whatever a branch's name could not hold.
pub fn bead_name(source: &str, id: &str) -> String {
    let slug = |name: &str| {
        let words = name.split(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '.')));
        let words = words.map(|word| word.trim_matches('.').replace("..", "."));
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
    };
    let source = text::cut(&slug(source), 40);
    format!(
        "{}-{}",
        if source.is_empty() { "task" } else { source.trim_end_matches('-') },
        slug(id)
    )
}

/// The part of a name that comes from a title.
pub fn first_words(title: &str) -> String {
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let start = text::cut(&words.take(5).collect::<Vec<_>>().join("-").to_lowercase(), 32);
    if start.is_empty() { "item".into() } else { start }
}

/// The names given out so far.
#[derive(Default)]
pub struct Names(HashMap<String, usize>);

impl Names {
    /// A name that is taken gets a number.
    pub fn unique(&mut self, name: String) -> String {
        match *self.0.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1) {
            1 => name,
            uses => format!("{name}.{uses}"),
        }
    }
}

/// Makes each open task wait for the open one before it.
pub fn chain(tasks: &mut [Task]) {
    let mut previous = None;
    for task in tasks.iter_mut().filter(|task| task.state == State::Open) {
        task.after.extend(previous.replace(task.bead.clone()));
    }
}

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// The parts of a task's text that are not empty, each under its heading if it has one.
pub fn sections(parts: &[(&str, String)]) -> String {
    let section = |(heading, text): &(&str, String)| match *heading {
        "" => text.trim().to_owned(),
        _ => format!("## {heading}\n\n{}", text.trim()),
    };
    let filled = parts.iter().filter(|(_, text)| !text.trim().is_empty());
    filled.map(section).collect::<Vec<_>>().join("\n\n")
}

/// The items of a Markdown list, each with the lines that go on below it. Other text is one item.
pub fn items_of(prose: &str) -> Vec<String> {
    static MARK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^ ?(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s*)?"));
    let mut items: Vec<String> = Vec::new();
    for line in prose.lines() {
        match (MARK.find(line), items.last_mut()) {
            (Some(mark), _) => items.push(line[mark.end()..].to_owned()),
            (None, Some(item)) => *item += &format!(" {line}"),
            (None, None) => items.push(line.to_owned()),
        }
    }
    // A line that only introduces the list is no check.
    let is_check = |item: &String| item.chars().any(char::is_alphanumeric) && !item.ends_with(':');
    items.iter().map(|item| text::one_line(item)).filter(is_check).collect()
}

/// Someone's word, as it may stand in a message.
pub fn shown(word: &str) -> String {
    text::cut(&text::one_line(word), 60)
}
