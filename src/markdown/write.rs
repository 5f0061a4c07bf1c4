//! Writing Markdown in which other people's text stays text.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::text;

/// One line that renders as it was written. It cannot end a table cell, or start a link, a tag or a
/// block.
pub fn escape(text: &str) -> String {
    guard_start(escape_marks(&one_line(text)))
}

/// The same, but its simple code spans stay code.
pub fn inline(text: &str) -> String {
    let line = one_line(text);
    if line.contains("``") || line.matches('`').count() % 2 == 1 {
        return escape(&line);
    }
    let mut safe = String::with_capacity(line.len());
    for (at, part) in line.split('`').enumerate() {
        let is_code = at % 2 == 1;
        match (is_code, part.contains('|')) {
            (true, false) => safe.extend(["`", part, "`"]),
            (true, true) => safe += &escape_marks(&format!("`{part}`")),
            (false, _) => safe += &escape_marks(part),
        }
    }
    guard_start(safe)
}

/// Text in which a forge finds no mention of a person, and no issue to link or to close. It looks the same.
/// An escape would not do, since a title, a commit message and the text of a squash are no Markdown.
pub fn inert(text: &str) -> String {
    static LIVE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(\B@)(\w)|([#!]|\bGH-|/(?:issues|pulls?)/)(\d)")
            .expect("the pattern is valid")
    });
    LIVE.replace_all(text, "$1$3\u{2060}$2$4").into_owned()
}

/// A line of printable ASCII keeps its spaces.
fn one_line(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    if is_plain { text.trim().to_owned() } else { text::one_line(text) }
}

fn escape_marks(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let is_inside_word = || {
            text[..at].ends_with(char::is_alphanumeric)
                && text[at + 1..].starts_with(char::is_alphanumeric)
        };
        if matches!(c, '\\' | '`' | '*' | '[' | ']' | '<' | '|' | '#' | '&' | '~')
            || c == '_' && !is_inside_word()
        {
            safe.push('\\');
        }
        safe.push(c);
    }
    safe
}

/// At the start of a line these would open a list, a quotation or a rule.
fn guard_start(mut line: String) -> String {
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    match line.as_bytes().get(digits..) {
        Some([b'-' | b'+' | b'>' | b'=', ..]) if digits == 0 => line.insert(0, '\\'),
        Some([b'.' | b')', b' ', ..]) if digits > 0 => line.insert(digits, '\\'),
        _ => {}
    }
    line
}

fn ticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat((longest + 1).max(at_least))
}

/// A code span that its content cannot end.
pub fn code(text: &str) -> String {
    let line = text::plain(text.as_bytes()).trim().replace('\n', " ");
    let ticks = ticks(&line, 1);
    let pad = if line.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{line}{pad}{ticks}")
}

/// A code block that its content cannot end.
pub fn fence(text: &str) -> String {
    let ticks = ticks(text, 3);
    format!("{ticks}\n{}\n{ticks}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser};

    use super::*;

    #[test]
    fn escaped_text_renders_as_it_was_written() {
        for text in ["# a *b* _c_ d_e", "- [x](y) <b>&amp; `z` | ~~w~~ \\", "> <!-- q -->", "---"] {
            let escaped = escape(text);
            let shown =
                Parser::new_ext(&escaped, Options::ENABLE_STRIKETHROUGH).filter_map(|event| {
                    if let Event::Text(text) = event { Some(text.to_string()) } else { None }
                });
            assert_eq!(shown.collect::<String>(), text);
        }
    }
}
