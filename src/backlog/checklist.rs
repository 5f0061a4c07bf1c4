//! A Markdown checklist, such as `fix_plan.md`: a bead for each item at the top level, in a chain. Where
//! there are `Task N` headings, a bead for each of those.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::checklist_order::{self as order, Said};
use super::task::{Contents, Names, Spot, State, Task, bead_name, first_words, pattern, shown};
use crate::markdown::{self, Kind};
use crate::store::digest;
use crate::text;

static TASK_HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\W*(?:task|iteration)\s*\d"));
static CHECKBOX: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\[\s*([^\sa-wyzA-WYZ0-9]?)\s*\](?:$|([^(\[:].*))"));
/// A heading over items that are not to be done.
static SET_ASIDE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[\W\d]*(?:out.of.scope\b|not in scope\b|non.?goals?\b|(?:won\W?t (?:do|fix)|not (?:doing|planned)|deferred|postponed|on hold|blocked|cancell?ed|rejected|dropped|icebox|someday|done|completed)(?: items| tasks| work)?(?:\W*$|\s*[(/]))",
    )
});
/// The end of a line that leaves it to the list below to say what is needed.
static LEAD_IN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:depends? on|blocked by|(?:dependencies|prerequisites?|requires?|needs?|after|before|blocks)\**:)[*:\s]*$",
    )
});

pub struct Line<'a> {
    pub number: usize,
    pub offset: usize,
    pub kind: Kind,
    /// As it was written, and without its indentation.
    pub whole: &'a str,
    pub text: String,
    /// For an item in a list below words such as `US2 depends on:`, that line.
    pub lead_in: Option<&'a str>,
}

pub fn lines(text: &str) -> Vec<Line<'_>> {
    let scanned = markdown::scan(text.lines().map(str::as_bytes));
    let mut next = 0;
    let mut found = Vec::new();
    // The last lead-in, and the least indentation of the items of its list.
    let mut list: Option<(&str, usize)> = None;
    for (index, (whole, (kind, text))) in text.lines().zip(scanned).enumerate() {
        let mut line = Line {
            number: index + 1,
            offset: next,
            kind,
            whole: whole.trim_end(),
            text,
            lead_in: None,
        };
        if !line.text.is_empty() {
            let is_item = line.item().is_some();
            list = list.filter(|(_, indent)| is_item && line.indent() >= *indent);
            line.lead_in = list.map(|(words, _)| words).filter(|_| line.boxed().is_none());
            if kind == Kind::Prose && line.text.len() < 1000 && LEAD_IN.is_match(&line.text) {
                list = Some((line.whole.trim_start(), line.indent() + usize::from(is_item)));
            }
        }
        found.push(line);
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

    /// Whether it has an open box, even where no task is read: in a quotation, a heading or a table.
    pub fn looks_open(&self) -> bool {
        static BOX: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?:^|\|)[-*+>#\d.)\s]*\[ \](?:$|[^(\[:])"));
        self.is_open() || self.kind == Kind::Prose && BOX.is_match(&self.text)
    }

    /// Its words, after those of its lead-in.
    pub fn sentence(&self) -> String {
        match (self.lead_in, self.item()) {
            (Some(lead_in), Some(item)) => format!("{lead_in} {item}"),
            _ => self.text.clone(),
        }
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
    /// A heading above it, at any level, which says that it is not to be done.
    set_aside_by: Option<&'a str>,
}

impl Block<'_> {
    fn has_box(&self) -> bool {
        self.lines.iter().any(|line| line.boxed().is_some())
    }

    /// Its title, without letter case, emphasis and the punctuation of a sentence.
    fn words(&self) -> String {
        let title = self.title.replace("**", "").replace("~~", "").to_lowercase();
        let words =
            title.split_whitespace().map(|word| word.trim_end_matches([',', '.', ':', ';']));
        words.collect::<Vec<_>>().join(" ")
    }
}

/// A name stands for an item's whole title, so that no other item can come to bear it. What the
/// first words leave unsaid is in a digest. Only items with the same title are told apart by their heading.
fn names(blocks: &[Block<'_>], source: &str) -> Vec<String> {
    let mut uses: HashMap<String, usize> = HashMap::new();
    for block in blocks {
        *uses.entry(block.words()).or_default() += 1;
    }
    let mut names = Names::default();
    let name = |block: &Block<'_>| {
        let words = block.words();
        let start = first_words(&words);
        let id = if uses[&words] > 1 {
            format!("{start}-{}", &digest(&[&words, block.section])[..6])
        } else if start.replace('-', " ") == words {
            start
        } else {
            format!("{start}-{}", &digest(&words)[..6])
        };
        names.unique(bead_name(source, &id))
    };
    blocks.iter().map(name).collect()
}

/// `source` names the beads, and `path` is where the agent finds the file.
pub fn read(lines: &[Line<'_>], source: &str, path: Option<&str>) -> Contents {
    let mut warnings = Vec::new();
    let mut blocks = blocks(lines, true);
    if !blocks.iter().any(Block::has_box) {
        warnings
            .extend(left_out("tasks without a box", blocks.iter().map(|block| &block.lines[0])));
        blocks = self::blocks(lines, false);
    }
    let named = blocks.iter().zip(names(&blocks, source));
    let mut tasks: Vec<Task> = named.map(|(block, bead)| task(block, bead, path)).collect();

    // By line number, the place of the task that a line is part of.
    let mut owners = vec![None; lines.len() + 1];
    for (at, block) in blocks.iter().enumerate() {
        block.lines.iter().for_each(|line| owners[line.number] = Some(at));
    }
    let state_at = |line: &Line<'_>| owners[line.number].map(|at: usize| &tasks[at].state);
    let outside = lines
        .iter()
        .filter(|line| line.looks_open() && matches!(state_at(line), None | Some(State::Finished)));
    warnings.extend(left_out("open items outside any task", outside));
    let said: Vec<Said> = lines
        .iter()
        .filter(|line| {
            line.kind == Kind::Prose && matches!(state_at(line), None | Some(State::Open))
        })
        .map(|line| Said { line: line.number, task: owners[line.number], text: line.sentence() })
        .collect();
    warnings.extend(order::apply(&mut tasks, &said));
    let is_of_commands = |line: &&Line<'_>| {
        line.heading().is_some_and(|(_, it)| it.to_lowercase().contains("validation commands"))
    };
    if let Some(line) = lines.iter().find(is_of_commands) {
        warnings.push(format!(
            "the commands below line {} are not run; give each with `--criterion`",
            line.number
        ));
    }
    Contents { tasks, warnings, is_checklist: true, ..Contents::default() }
}

/// A warning, if there are any such lines.
pub fn left_out<'l>(what: &str, lines: impl Iterator<Item = &'l Line<'l>>) -> Option<String> {
    let numbers: Vec<String> = lines.map(|line| line.number.to_string()).collect();
    (!numbers.is_empty())
        .then(|| format!("{what} are not imported: line {}", text::some_of(&numbers)))
}

/// Each task heading, or else each item that has a box in it.
fn blocks<'a>(lines: &'a [Line<'a>], by_heading: bool) -> Vec<Block<'a>> {
    let mut found = Vec::new();
    let mut section = "";
    let mut set_aside: Option<(usize, &str)> = None;
    let mut at = 0;
    while let Some(first) = lines.get(at) {
        if let Some((level, title)) = first.heading() {
            let outer = set_aside.filter(|(outer, _)| level > *outer);
            set_aside = outer.or(SET_ASIDE.is_match(title).then_some((level, title)));
        }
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
        let set_aside_by = set_aside.map(|(_, heading)| heading);
        let block = start.map(|title| Block { lines, title, section, set_aside_by });
        found.extend(block.filter(|block| by_heading || block.has_box()));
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
    if !block.has_box() {
        State::OnHold("it has no box; put a `- [ ]` item below it".into())
    } else if !block.lines.iter().any(Line::is_open) {
        State::Finished
    } else if is_struck || block.lines[0].item().is_some_and(|item| item.starts_with("[-]")) {
        State::OnHold("it is struck out".into())
    } else if let Some(heading) = block.set_aside_by {
        State::OnHold(format!("it is under \"{}\"", shown(heading)))
    } else {
        State::Open
    }
}
