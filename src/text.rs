//! Small, pure helpers for text that people wrote or will read.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use unicode_width::UnicodeWidthStr;

/// The one place where a file's bytes become text. They are UTF-8 unless a byte order mark says
/// UTF-16. The flag says whether any were malformed, and so replaced by U+FFFD.
fn read(bytes: &[u8]) -> (Cow<'_, str>, &'static Encoding, bool) {
    UTF_8.decode(bytes)
}

/// A file that is not text in an encoding that we read.
#[derive(Debug)]
pub struct Undecodable {
    pub line: usize,
}

/// A file's text, with `\n` for line ends.
pub fn decode(bytes: &[u8]) -> Result<String, Undecodable> {
    match read(bytes) {
        (text, ..) if has_early_nul(text.as_bytes()) => Err(Undecodable { line: 1 }),
        (text, _, false) => Ok(tidy(&text)),
        (text, _, true) => {
            Err(Undecodable { line: line_of(&text, text.find('\u{fffd}').unwrap_or(0)) })
        }
    }
}

/// UTF-16 without a byte order mark can pass for UTF-8, but has a NUL in its first few bytes.
fn has_early_nul(bytes: &[u8]) -> bool {
    bytes.iter().take(4).any(|byte| *byte == 0)
}

/// Like `decode`, but it drops NULs and replaces malformed bytes instead of failing.
pub fn decode_lossy(bytes: &[u8]) -> String {
    let text = read(bytes).0;
    if text.contains('\0') { tidy(&text.replace('\0', "")) } else { tidy(&text) }
}

fn tidy(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    if !text.contains('\r') {
        return text.to_owned();
    }
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
}

/// A file to edit: UTF-16 as UTF-8, and any other bytes as they are. `encode` undoes it.
pub fn for_editing(bytes: &[u8]) -> (Vec<u8>, &'static Encoding) {
    match read(bytes) {
        (text, encoding, false) if encoding != UTF_8 => (text.as_bytes().to_vec(), encoding),
        _ => (bytes.to_vec(), UTF_8),
    }
}

/// Whether ASCII can be added to what `for_editing` gives, without mixing two encodings.
pub fn is_editable(bytes: &[u8]) -> bool {
    !has_early_nul(&for_editing(bytes).0)
}

pub fn encode(edited: Vec<u8>, encoding: &'static Encoding) -> Vec<u8> {
    if encoding == UTF_8 {
        return edited;
    }
    // `encoding_rs` reads UTF-16 but does not write it.
    let unit = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
    format!("\u{feff}{}", String::from_utf8_lossy(&edited)).encode_utf16().flat_map(unit).collect()
}

/// The 1-based line that holds a byte offset.
pub fn line_of(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// Command output without escape sequences or control characters, so that it cannot move the
/// cursor or start a line of its own when printed.
pub fn plain(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    let mut plain = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        // Line by line, so that an unterminated sequence cannot swallow the rest.
        let stripped = anstream::adapter::strip_str(line).to_string();
        plain.extend(stripped.chars().filter_map(|c| match c {
            '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => Some('\n'),
            '\n' | '\t' => Some(c),
            '\u{fffe}' | '\u{ffff}' => None,
            _ => (!c.is_control()).then_some(c),
        }));
        if line.ends_with('\n') && !plain.ends_with('\n') {
            plain.push('\n');
        }
    }
    plain
}

/// The text on a single line, with runs of white space folded.
pub fn one_line(text: &str) -> String {
    plain(text.as_bytes()).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// At most `limit` characters.
pub fn cut(text: &str, limit: usize) -> String {
    text.chars().take(limit).collect()
}

/// A key or a status without its letter case and separators, on which other tools' files differ.
pub fn letters(word: &str) -> impl Iterator<Item = char> {
    word.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
}

/// Words in lines of at most `width`. A longer word has a line to itself.
pub fn wrap<'a>(words: impl Iterator<Item = &'a str>, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= width => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// Lines as wide as a commit message should have them.
pub fn paragraph(text: &str) -> String {
    wrap(text.split_whitespace(), 72).iter().flat_map(|line| [line, "\n"]).collect()
}

/// `1 warning`, `2 warnings`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn some_of(items: &[impl std::ops::Deref<Target = str>]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<String> = items.iter().take(SHOWN).map(|item| one_line(item)).collect();
    match items.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// One shell word, for commands that we suggest or write into hooks.
pub fn quote(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(Cow::Borrowed("''"))
}

/// Implements `Display` with an enum's serialised names, so that text and JSON agree.
macro_rules! display_as_serialised {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(f)
            }
        }
    )*};
}
pub(crate) use display_as_serialised;

/// Defines a kind of name. It reads and serialises as text, but cannot be taken for another kind.
macro_rules! name_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[schemars(inline, description = "")]
        pub struct $name(String);

        impl<T: Into<String>> From<T> for $name {
            fn from(text: T) -> Self {
                Self(text.into())
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;
            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                self
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, other: &&str) -> bool {
                self.0 == *other
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}
pub(crate) use name_type;

/// The start and the end of an error, on one line. Programs put the cause at one end or the other.
pub fn gist(said: &str) -> String {
    let lines: Vec<&str> = said.lines().filter(|line| !line.trim().is_empty()).collect();
    let kept = match lines.as_slice() {
        [first, _, .., before_last, last] => vec![*first, "…", before_last, last],
        all => all.to_vec(),
    };
    let shortened: Vec<String> = kept.iter().map(|line| cut(&one_line(line), 200)).collect();
    shortened.join(" ")
}

/// `4m 32s`.
pub fn span(millis: u64) -> String {
    match millis / 1000 {
        0 if millis > 0 => format!("{millis}ms"),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// `2026-03-14 15:09:26 CET`, in the user's time zone.
pub fn moment(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z").to_string()
}

pub fn dollars(amount: f64) -> String {
    format!("${amount:.2}")
}

/// With every character spelt out that could hide or reorder text on a terminal.
pub fn made_visible(text: &str) -> String {
    let is_hidden = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let show = |c: char| if is_hidden(c) { c.escape_unicode().to_string() } else { c.to_string() };
    text.chars().map(show).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let units = || "\u{feff}é\r\nb".encode_utf16();
        let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
        for bytes in [&little[..], &big, "\u{feff}é\r\nb".as_bytes(), "é\rb".as_bytes()] {
            assert_eq!(decode(bytes).unwrap(), "é\nb");
        }
        assert_eq!(decode(b"a\nb\n\xe9").unwrap_err().line, 3);
        assert_eq!(decode(b"a\0b\0").unwrap_err().line, 1);
        assert_eq!(decode(b"A task\0").unwrap(), "A task\0");
    }

    #[test]
    fn output_cannot_move_the_cursor() {
        assert_eq!(plain(b"\x1b[31mred\x1b[0m\rover\x00\x1b]0;x\nnext"), "red\nover\nnext");
    }
}
