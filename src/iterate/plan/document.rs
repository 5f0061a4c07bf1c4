//! A Markdown file as lines that can be written back byte for byte.

use encoding_rs::Encoding;

use crate::text;

pub struct Line {
    /// Without the line's end.
    pub bytes: Vec<u8>,
    pub end: Vec<u8>,
}

pub struct Document {
    encoding: &'static Encoding,
    pub lines: Vec<Line>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Prose,
    /// The line that opens or closes a code block.
    Fence,
    Code,
    Comment,
}

impl Document {
    pub fn read(bytes: &[u8]) -> Self {
        let (bytes, encoding) = text::for_editing(bytes);
        let (mut lines, mut rest) = (Vec::new(), bytes.as_slice());
        while !rest.is_empty() {
            let length = rest.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(rest.len());
            let (line, after) = rest.split_at(length);
            let (end, after) = after.split_at(match after {
                [b'\r', b'\r', b'\n', ..] => 3,
                [b'\r', b'\n', ..] => 2,
                _ => after.len().min(1),
            });
            lines.push(Line { bytes: line.to_vec(), end: end.to_vec() });
            rest = after;
        }
        Self { encoding, lines }
    }

    pub fn write(&self) -> Vec<u8> {
        let bytes = self.lines.iter().flat_map(|line| line.bytes.iter().chain(&line.end));
        text::encode(bytes.copied().collect(), self.encoding)
    }

    /// Adds a line, with the same line end as the file's other lines.
    pub fn insert_after(&mut self, index: usize, text: &str) {
        let usual = self.lines.iter().map(|line| line.end.clone()).find(|end| !end.is_empty());
        let end = self.lines[index].end.clone();
        if end.is_empty() {
            self.lines[index].end = usual.unwrap_or_else(|| b"\n".to_vec());
        }
        self.lines.insert(index + 1, Line { bytes: text.into(), end });
    }

    /// Each line's text, without its indentation, and what it is part of.
    pub fn scan(&self) -> Vec<(Kind, String)> {
        let (mut fence, mut in_comment): (Option<String>, bool) = (None, false);
        let classify = |line: &Line| {
            let whole = String::from_utf8_lossy(&line.bytes).replace('\u{a0}', " ");
            let text = whole.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'));
            let info = mark.map_or(text, |mark| text.trim_start_matches(mark));
            let marks = &text[..text.len() - info.len()];
            let kind = match &fence {
                Some(open) if marks.starts_with(open.as_str()) && info.is_empty() => {
                    fence = None;
                    Kind::Fence
                }
                Some(_) => return (Kind::Code, whole),
                None if in_comment || text.starts_with("<!--") => {
                    in_comment = !text.contains("-->");
                    Kind::Comment
                }
                None if marks.len() >= 3 && !info.contains('`') => {
                    fence = Some(marks.to_owned());
                    Kind::Fence
                }
                None => Kind::Prose,
            };
            (kind, text.to_owned())
        };
        self.lines.iter().map(classify).collect()
    }
}

/// A list item without its bullet or number; `None` for any other line.
pub fn item(line: &str) -> Option<&str> {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = if after_number.len() < line.len() {
        after_number.strip_prefix(['.', ')'])?
    } else {
        line.strip_prefix(['-', '*', '+'])?
    };
    rest.starts_with([' ', '\t']).then(|| rest.trim_start())
}
