//! A Markdown file as lines that can be written back byte for byte.

use encoding_rs::Encoding;

use crate::markdown::{self, Kind};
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

impl Document {
    pub fn read(bytes: &[u8]) -> Self {
        let (bytes, encoding) = text::for_editing(bytes);
        let mut lines = Vec::new();
        let mut rest = bytes.as_slice();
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
        markdown::scan(self.lines.iter().map(|line| line.bytes.as_slice()))
    }
}
