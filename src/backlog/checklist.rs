//! A Markdown checklist, such as `fix_plan.md`: a bead for each item at the top level, in a chain. Where
//! there are `Task N` headings, a bead for each of those.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::task::{Contents, Names, Spot, State, Task, chain, pattern};
use crate::markdown::{self, Kind};
use crate::text;

static TASK_HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\W*(?:task|iteration)\s*\d"));
static CHECKBOX: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\[\s*([^\sa-wyzA-WYZ0-9]?)\s*\](?:$|([^(\[:].*))"));

pub struct Line<'a> {
    pub number: usize,
    pub offset: usize,
    pub kind: Kind,
    /// As it was written, and without its indentation.
    pub whole: &'a str,
    pub text: String,
}

pub fn lines(text: &str) -> Vec<Line<'_>> {
    let scanned = markdown::scan(text.lines().map(str::as_bytes));
    let mut next = 0;
    let mut found = Vec::new();
    for (index, (whole, (kind, text))) in text.lines().zip(scanned).enumerate() {
        found.push(Line { number: index + 1, offset: next, kind, whole: whole.trim_end(), text });
        next += whole.len() + 1;
    }
    found
}

impl Line<'_> {
    /// Its level and its words.
    pub fn heading(&self) -> Option<(usize, &str)> {
        let title = self.text.trim_start_matches('#');
        let level = self.text.len() - title.len();
        let is_number = title.starts_with(|c: char| c.is_ascii_digit());
        (self.kind == Kind::Prose && level > 0 && !is_number)
            .then(|| (level, title.trim_end_matches('#').trim()))
    }

    /// Without its bullet.
    pub fn item(&self) -> Option<&str> {
        markdown::item(&self.text).filter(|_| self.kind == Kind::Prose)
    }

    /// For an item with a box: whether it is open, and its words.
    pub fn boxed(&self) -> Option<(bool, &str)> {
        let parts = CHECKBOX.captures(self.item()?)?;
        let is_open = !["x", "X", "✓", "✔", "✅"].contains(&&parts[1]);
        Some((is_open, parts.get(2).map_or("", |words| words.as_str().trim())))
    }

    pub fn is_open(&self) -> bool {
        self.boxed().is_some_and(|(is_open, _)| is_open)
    }

    fn indent(&self) -> usize {
        self.whole
            .chars()
            .take_while(|c| c.is_whitespace())
            .map(|c| if c == '\t' { 4 } else { 1 })
            .sum()
    }
}

/// The lines of one bead, the first of which names it.
struct Block<'a> {
    lines: &'a [Line<'a>],
    title: &'a str,
    /// The heading above it.
    section: &'a str,
}

/// `source` names the beads, and `path` is where the agent finds the file.
pub fn read(lines: &[Line<'_>], source: &str, path: Option<&str>) -> Contents {
    let mut blocks = blocks(lines, true);
    if blocks.is_empty() {
        blocks = self::blocks(lines, false);
    }
    let mut names = Names::default();
    let mut tasks: Vec<Task> =
        blocks.iter().map(|block| task(block, names.of(source, block.title), path)).collect();
    chain(&mut tasks);

    let mut is_taken = vec![false; lines.len() + 1];
    blocks.iter().flat_map(|block| block.lines).for_each(|line| is_taken[line.number] = true);
    let outside = lines.iter().filter(|line| line.is_open() && !is_taken[line.number]);
    let mut warnings = Vec::from_iter(left_out("open items outside any task", outside));
    let is_of_commands = |line: &&Line<'_>| {
        line.heading().is_some_and(|(_, it)| it.to_lowercase().contains("validation commands"))
    };
    if let Some(line) = lines.iter().find(is_of_commands) {
        warnings.push(format!(
            "the commands below line {} are not run; give each with `--criterion`",
            line.number
        ));
    }
    Contents { tasks, warnings, ..Contents::default() }
}

/// A warning, if there are any such lines.
pub fn left_out<'l>(what: &str, lines: impl Iterator<Item = &'l Line<'l>>) -> Option<String> {
    let numbers: Vec<String> = lines.map(|line| line.number.to_string()).collect();
    (!numbers.is_empty())
        .then(|| format!("{what} are not imported: line {}", text::some_of(&numbers)))
}

/// Those that have a box in them.
fn blocks<'a>(lines: &'a [Line<'a>], by_heading: bool) -> Vec<Block<'a>> {
    let mut found = Vec::new();
    let mut section = "";
    let mut at = 0;
    while let Some(first) = lines.get(at) {
        let start = match (first.heading(), first.item()) {
            (Some((_, title)), _) if by_heading && TASK_HEADING.is_match(title) => Some(title),
            (Some((_, title)), _) => {
                section = title;
                None
            }
            (None, Some(item)) if !by_heading => {
                Some(first.boxed().map_or(item, |(_, words)| words))
            }
            _ => None,
        };
        let is_inside = |line: &&Line<'_>| match (first.heading(), line.heading()) {
            (Some((own, _)), other) => other.is_none_or(|(level, _)| level > own),
            (None, _) => {
                line.text.is_empty()
                    || line.kind == Kind::Code
                    || line.indent() > first.indent() + 1
                    || line.indent() > first.indent() && line.item().is_none()
            }
        };
        let length = 1 + start.map_or(0, |_| lines[at + 1..].iter().take_while(is_inside).count());
        let lines = &lines[at..at + length];
        if let Some(title) = start.filter(|_| lines.iter().any(|line| line.boxed().is_some())) {
            found.push(Block { lines, title, section });
        }
        at += length;
    }
    found
}

fn task(block: &Block<'_>, bead: String, path: Option<&str>) -> Task {
    let below = &block.lines[1..];
    let mut text = format!("This is one item of {}", path.unwrap_or("a list"));
    if !block.section.is_empty() {
        text += &format!(", under \"{}\"", text::cut(block.section, 200));
    }
    text += ". Do only this item.\n\n";
    text.extend(
        below.iter().filter(|line| line.kind != Kind::Comment).flat_map(|line| [line.whole, "\n"]),
    );
    let open = below
        .iter()
        .filter_map(Line::boxed)
        .filter(|(is_open, words)| *is_open && !words.is_empty());
    Task {
        bead,
        spot: Spot::at(block.lines[0].offset),
        title: block.title.replace("**", ""),
        text,
        checks: open.map(|(_, words)| words.to_owned()).collect(),
        state: state(block),
        ..Task::default()
    }
}

fn state(block: &Block<'_>) -> State {
    let is_struck = block.title.starts_with("~~") && block.title.ends_with("~~");
    if !block.lines.iter().any(Line::is_open) {
        State::Finished
    } else if is_struck || block.lines[0].item().is_some_and(|item| item.starts_with("[-]")) {
        State::OnHold("it is struck out".into())
    } else {
        State::Open
    }
}
