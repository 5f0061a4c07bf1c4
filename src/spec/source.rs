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

/// Text pasted from a web page or a chat has these, and they look like plain spaces.
pub(super) const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

/// Names the first no-break space that is no gap between two words, or else the first of all.
pub(super) fn no_break_space(text: &str) -> Option<Problem> {
    let places = || text.match_indices(NO_BREAK_SPACES).map(|(at, _)| at);
    let is_syntax = |at: &usize| !text[..*at].ends_with(char::is_alphanumeric);
    let at = places().find(is_syntax).or_else(|| places().next())?;
    let message = "this line has a no-break space, which only looks like a space; type a plain one";
    Some(Problem::at(text::line_of(text, at), message))
}

/// Parses a text. If it fails only because of no-break spaces, that is the problem.
pub(super) fn parse_blaming_spaces<T>(
    text: &str,
    parse: impl Fn(&str) -> Result<T, Problem>,
) -> Result<T, Problem> {
    parse(text).map_err(|problem| {
        let is_cause = |_: &Problem| {
            parse(&text.replace(NO_BREAK_SPACES, " ")).err().as_ref() != Some(&problem)
        };
        no_break_space(text).filter(is_cause).unwrap_or(problem)
    })
}

/// Whether a git note is meant as a spec, and so must parse. Other notes are ignored.
pub fn is_mentioned(bytes: &[u8]) -> bool {
    let text = text::decode_lossy(bytes).to_lowercase();
    ["ralph_spec", "ralph-spec", "acceptance_criteria"].iter().any(|word| text.contains(word))
}
