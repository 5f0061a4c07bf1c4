//! Escaping text, and formatting numbers and times, for Markdown.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::plan::Tally;
use crate::text;

/// One line that renders as it was written.
pub fn escape(text: &str) -> String {
    let line: Vec<char> = text::one_line(text).chars().collect();
    let in_word = |at: usize| {
        let is_word =
            |at: Option<usize>| at.and_then(|at| line.get(at)).is_some_and(|c| c.is_alphanumeric());
        is_word(at.checked_sub(1)) && is_word(Some(at + 1))
    };
    let mut escaped = String::new();
    for (at, c) in line.iter().enumerate() {
        let special = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '|' | '~' | '&' => true,
            '_' => !in_word(at),
            '#' | '-' | '+' | '=' | '>' => at == 0,
            _ => false,
        };
        escaped.extend(special.then_some('\\').into_iter().chain([*c]));
    }
    escaped
}

fn ticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat((longest + 1).max(at_least))
}

/// A code span that its content cannot end.
pub fn code(text: &str) -> String {
    let line = text::plain(text.as_bytes()).trim().replace('\n', " ");
    let (ticks, pad) = (ticks(&line, 1), if line.contains('`') { " " } else { "" });
    format!("{ticks}{pad}{line}{pad}{ticks}")
}

/// A code block that its content cannot end.
pub fn fence(text: &str) -> String {
    let ticks = ticks(text, 3);
    format!("{ticks}\n{}\n{ticks}", text.trim_end())
}

/// `4m 32s`.
pub fn span(millis: u64) -> String {
    match millis / 1000 {
        0 => format!("{millis}ms"),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// `2026-03-14 15:09:26 CET`, in the user's time zone.
pub fn moment(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z").to_string()
}

pub fn dollars(amount: f64) -> String {
    format!("${amount:.2}")
}

/// `[==========----------] 50% (5/10 criteria)`.
pub fn bar(tally: Tally, unit: &str) -> String {
    const WIDTH: usize = 20;
    let filled = "=".repeat(tally.percent().min(100) * WIDTH / 100);
    format!("[{filled:-<WIDTH$}] {}% ({}/{} {unit})", tally.percent(), tally.done, tally.total)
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
