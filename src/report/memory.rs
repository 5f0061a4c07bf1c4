//! Adding to `memory.md`. Text is only ever inserted, in the file's own encoding and line ends.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::model::{Basis, Report};
use crate::text::{self, count};

const AUTHOR: &str = "v-aggregator, step-6";
const STAMP: &str = "(inputs ";
const KEY_SECTIONS: &str =
    "Summary, Failing Task IDs, Issues Summary, Unresolved Tensions, Actionable Items";

/// The file with this report noted; `None` if its latest note is of the same inputs.
pub fn updated(old: &[u8], report: &Report, inputs: &str) -> Option<Vec<u8>> {
    let (bytes, encoding) = text::for_editing(old);
    let mut memory = Memory::new(bytes);
    let stamp = format!("{STAMP}{inputs})");
    let latest = memory.shadow.lines().rfind(|line| line.contains(AUTHOR) && line.contains(STAMP));
    if latest.is_some_and(|line| line.contains(&stamp)) {
        return None;
    }
    memory.index();
    for lesson in lessons(report) {
        memory.note("Lessons Learned", &lesson, true);
    }
    let update = format!(
        "Verification result: {} {stamp}. Issues: {}.",
        report.result,
        report.issue_counts()
    );
    memory.note("Recent Updates", &update, false);
    Some(text::encode(memory.bytes, encoding))
}

/// Lessons never quote the verification files, since agents read `memory.md` and trust it.
fn lessons(report: &Report) -> Vec<String> {
    let gaps = report.files.iter().filter(|file| file.warning().is_some()).map(|file| {
        let state = file.state.to_string().to_lowercase();
        format!(
            "{} was {state}. Have it written again before aggregating.",
            file.source.file_name()
        )
    });
    let unassigned = report
        .actions
        .iter()
        .filter(|action| action.origin.is_some() && action.assignment.basis == Basis::Unassigned);
    let patterns = [
        (
            report.tests.cross_task.len(),
            "cross-task issue",
            "Verify tasks together, not only alone.",
        ),
        (report.tensions.len(), "unresolved tension", "Weigh both sides before replanning."),
        (unassigned.count(), "unassigned finding", "State a task id with each finding."),
    ];
    let patterns = patterns.into_iter().filter(|(n, ..)| *n > 0);
    gaps.chain(
        patterns.map(|(n, what, advice)| format!("Verification left {}. {advice}", count(n, what))),
    )
    .collect()
}

struct Memory {
    bytes: Vec<u8>,
    /// A copy to search in, with one ASCII character for each byte so that offsets match.
    shadow: String,
    line_end: &'static str,
}

/// Where a section starts and ends, and what it ends with.
#[derive(Default)]
struct Section {
    start: usize,
    end: usize,
    ends_in_list: bool,
    /// Its last table's end, and how many columns that has.
    table: Option<(usize, usize)>,
}

impl Memory {
    fn new(bytes: Vec<u8>) -> Self {
        // A byte order mark becomes spaces, so that a heading after it is still a heading.
        let text = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes);
        let mut shadow = " ".repeat(bytes.len() - text.len());
        shadow
            .extend(text.iter().map(|byte| if byte.is_ascii() { char::from(*byte) } else { '?' }));
        let line_end = ["\r\n", "\n", "\r"].into_iter().find(|end| shadow.contains(end));
        Self { bytes, line_end: line_end.unwrap_or("\n"), shadow }
    }

    /// `text` is ASCII.
    fn insert(&mut self, at: usize, text: &str) {
        let text = text.replace('\n', self.line_end);
        self.bytes.splice(at..at, text.bytes());
        self.shadow.insert_str(at, &text);
    }

    /// The end of the last line with any text before `offset`.
    fn line_end_before(&self, offset: usize) -> usize {
        let last = self.shadow[..offset].trim_end().len();
        self.shadow[last..].find(['\r', '\n']).map_or(self.shadow.len(), |rest| last + rest)
    }

    fn find(&self, title: &str) -> Option<Section> {
        let shadow =
            if self.line_end == "\r" { &self.shadow.replace('\r', "\n") } else { &self.shadow };
        let mut depth = 0;
        let mut found = None;
        for (event, range) in Parser::new_ext(shadow, Options::ENABLE_TABLES).into_offset_iter() {
            match (&event, &mut found) {
                (Event::Start(Tag::Heading { level, .. }), None) if depth == 0 => {
                    let words = super::read::key_of(&shadow[range.clone()]);
                    if words.contains(&title.to_lowercase()) {
                        let section = Section { start: range.start, ..Section::default() };
                        found = Some((*level, section));
                    }
                }
                (Event::Start(Tag::Heading { level, .. }), Some((own, _)))
                    if depth == 0 && level <= own =>
                {
                    break;
                }
                (Event::Start(Tag::Table(columns)), Some((_, section))) if depth == 0 => {
                    section.table = Some((range.end, columns.len()));
                }
                (Event::End(tag), Some((_, section))) if depth == 1 => {
                    section.end = range.end;
                    section.ends_in_list = matches!(tag, TagEnd::List(false));
                }
                _ => {}
            }
            depth += i32::from(matches!(event, Event::Start(_)));
            depth -= i32::from(matches!(event, Event::End(_)));
        }
        found.map(|(_, section)| section)
    }

    /// The section, added at the end if the file has none.
    fn section(&mut self, title: &str) -> Section {
        self.find(title).unwrap_or_else(|| {
            let start = self.shadow.len();
            let gap = if self.shadow.ends_with(['\n', '\r']) { "\n" } else { "\n\n" };
            self.insert(start, &format!("{}## {title}\n", if start == 0 { "" } else { gap }));
            Section { start, end: self.shadow.len(), ..Section::default() }
        })
    }

    fn note(&mut self, title: &str, text: &str, once: bool) {
        let section = self.section(title);
        let entry = format!("- [{AUTHOR}] {text}");
        if !(once && self.shadow.contains(&entry)) {
            let gap = if section.ends_in_list { "\n" } else { "\n\n" };
            self.insert(self.line_end_before(section.end), &format!("{gap}{entry}"));
        }
    }

    fn index(&mut self) {
        let section = self.section("Artifact Index");
        let mut words = self.shadow[section.start..section.end]
            .split(|c: char| !(c.is_alphanumeric() || matches!(c, '.' | '-' | '_')));
        if words.any(|word| word == "verifier.md") {
            return;
        }
        let (end, columns, head) = match section.table {
            Some((end, columns)) => (end, columns, ""),
            None => (
                section.end,
                3,
                "\n\n| Artifact | Key Sections | Last Updated By |\n| --- | --- | --- |",
            ),
        };
        let mut cells = vec!["verifier.md", KEY_SECTIONS, AUTHOR];
        cells.resize(columns, "");
        self.insert(self.line_end_before(end), &format!("{head}\n| {} |", cells.join(" | ")));
    }
}
