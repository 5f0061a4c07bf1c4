//! Small, pure helpers for text that people wrote or will read.

use std::borrow::Cow;

/// Text that is not in any encoding we can recognise.
#[derive(Debug)]
pub struct Undecodable {
    pub line: usize,
}

/// Decodes a file as editors save it (UTF-8 or UTF-16, with or without a BOM) and normalises
/// its line ends to `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, Undecodable> {
    let text = match bytes {
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => std::str::from_utf8(bytes)
            .map_err(|error| Undecodable {
                line: bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count(),
            })?
            .to_owned(),
    };
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    Ok(text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"))
}

/// For a file of which what can be read is better than nothing.
pub fn decode_lossy(bytes: &[u8]) -> String {
    decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Undecodable> {
    let (pairs, _) = bytes.as_chunks::<2>();
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    String::from_utf16(&units).map_err(|_| Undecodable { line: 1 })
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

/// `1 warning`, `2 warnings`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn some_of(items: &[String]) -> String {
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
    }

    #[test]
    fn output_cannot_move_the_cursor() {
        assert_eq!(plain(b"\x1b[31mred\x1b[0m\rover\x00\x1b]0;x\nnext"), "red\nover\nnext");
    }
}
