//! Adding to `memory.md`. Text is only ever inserted, in the file's own encoding and line ends.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::model::{Basis, Report};
use crate::text::count;

const AUTHOR: &str = "v-aggregator, step-6";
const STAMP: &str = "(inputs ";
const KEY_SECTIONS: &str =
    "Summary, Failing Task IDs, Issues Summary, Unresolved Tensions, Actionable Items";

/// The file with this report noted; `None` if its latest note is of the same inputs.
pub fn updated(old: &[u8], report: &Report, inputs: &str) -> Option<Vec<u8>> {
    let mut memory = Memory::new(old);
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
    Some(memory.bytes)
}

/// In our words only, so that nothing from an input reaches the agents that read this file.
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

#[derive(Clone, Copy)]
enum Encoding {
    Bytes,
    Utf16 { big_endian: bool },
}

struct Memory {
    bytes: Vec<u8>,
    encoding: Encoding,
    /// One ASCII character for each code unit, so that its offsets are the file's.
    shadow: String,
    line_end: &'static str,
}

/// The blocks of a section, by where they end.
#[derive(Default)]
struct Section {
    start: usize,
    end: usize,
    ends_in_list: bool,
    /// Its last table's end, and how many columns that has.
    table: Option<(usize, usize)>,
}

impl Memory {
    fn new(bytes: &[u8]) -> Self {
        let encoding = match bytes {
            [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => Encoding::Utf16 { big_endian: false },
            [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => Encoding::Utf16 { big_endian: true },
            _ => Encoding::Bytes,
        };
        let units: Vec<u16> = match encoding {
            Encoding::Bytes => bytes.iter().copied().map(u16::from).collect(),
            Encoding::Utf16 { big_endian } => {
                let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                bytes.as_chunks::<2>().0.iter().copied().map(unit).collect()
            }
        };
        let ascii = |unit: &u16| u8::try_from(*unit).ok().filter(u8::is_ascii).map(char::from);
        // As spaces, a byte order mark leaves the heading behind it a heading.
        let shadow: String = units.iter().map(|unit| ascii(unit).unwrap_or(' ')).collect();
        let mark = if bytes.starts_with(b"\xEF\xBB\xBF") { 3 } else { 1 };
        let shadow = shadow
            .char_indices()
            .map(|(at, c)| if at >= mark && units[at] > 0x7f { '?' } else { c })
            .collect::<String>();
        let line_end = ["\r\n", "\n", "\r"].into_iter().find(|end| shadow.contains(end));
        Self { bytes: bytes.to_vec(), encoding, line_end: line_end.unwrap_or("\n"), shadow }
    }

    /// `text` is ASCII.
    fn insert(&mut self, at: usize, text: &str) {
        let text = text.replace('\n', self.line_end);
        let (at_byte, encoded): (usize, Vec<u8>) = match self.encoding {
            Encoding::Bytes => (at, text.bytes().collect()),
            Encoding::Utf16 { big_endian } => {
                let unit = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                (at * 2, text.encode_utf16().flat_map(unit).collect())
            }
        };
        self.bytes.splice(at_byte..at_byte, encoded);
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
        let (mut depth, mut found) = (0, None);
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
        let (section, entry) = (self.section(title), format!("- [{AUTHOR}] {text}"));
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
