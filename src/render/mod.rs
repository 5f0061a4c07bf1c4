//! The only code that prints. Results go to stdout; progress and diagnostics go to stderr.

pub mod history;
pub mod import;
pub mod json;
pub mod loops;
pub mod merge;
mod progress;
pub mod report;
pub mod reporter;
pub mod review;
pub mod screen;
pub mod setup;
pub mod specs;
pub mod status;
mod status_notes;
pub mod summary;
pub mod terminal;
pub mod verdict;

use std::io::Write;

use anstyle::{AnsiColor, Style};

use crate::error::Failure;
use crate::text;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub const STRONG: Style = Style::new().bold();

/// The colour is dropped when printed anywhere but on a terminal that wants it.
pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

// A reader that went away must not change the exit code, so write errors are ignored.

pub fn out(text: &str) {
    progress::suspend(|| anstream::stdout().write_all(text.as_bytes()).ok());
}

/// To stdout, byte for byte.
pub fn out_raw(bytes: &[u8]) {
    progress::suspend(|| std::io::stdout().write_all(bytes).ok());
}

pub fn err(text: &str) {
    progress::suspend(|| anstream::stderr().write_all(text.as_bytes()).ok());
}

/// Someone else's text, set in so that no line of it can pose as ours.
pub fn indented(text: &str, by: usize) -> String {
    text::plain(text.as_bytes())
        .lines()
        .fold(String::new(), |all, line| all + &format!("{:by$}{line}\n", ""))
}

/// The output of what failed, and the next step.
pub fn detail_and_hint(failure: &Failure) -> String {
    let detail =
        failure.detail.as_deref().map(|detail| indented(detail.trim_end(), 4)).unwrap_or_default();
    detail + &failure.hint.as_deref().map(hint).unwrap_or_default()
}

pub fn hint(text: &str) -> String {
    format!("{} {}\n", paint(STRONG, "hint:"), single_line(text))
}

pub fn failure(failure: &Failure) -> String {
    format!(
        "{} {}\n{}",
        paint(BAD, "error:"),
        single_line(&failure.message),
        detail_and_hint(failure)
    )
}

/// Unlike `text::one_line`, it keeps the spaces of a path or a command.
pub fn single_line(text: &str) -> String {
    text::plain(text.as_bytes()).replace('\n', " ")
}
