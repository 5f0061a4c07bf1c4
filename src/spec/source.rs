//! The text of a spec or a config, and a problem at one of its lines.

use std::fmt;

use crate::text;

pub const MAX_BYTES: usize = 1024 * 1024;

/// Why a spec or a config cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub line: usize,
    pub message: String,
}

impl Problem {
    pub(super) fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

/// A file's text, or a refusal of one that is too large or in an unknown encoding.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > MAX_BYTES {
        return Err(Problem::at(
            1,
            "it is larger than the limit of 1 MiB; move long text or scripts into files",
        ));
    }
    text::decode(bytes)
        .map_err(|bad| Problem::at(bad.line, "this is not UTF-8 text; save the file as UTF-8"))
}

/// Whether a git note is meant as a spec, and so must parse. Other notes are ignored.
pub fn is_mentioned(bytes: &[u8]) -> bool {
    let text = text::decode_lossy(bytes).to_lowercase();
    ["ralph_spec", "ralph-spec", "acceptance_criteria"].iter().any(|word| text.contains(word))
}
