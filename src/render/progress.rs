//! On a terminal, a live line for each running command: its name, its time and its latest output.

use std::io::IsTerminal;
use std::sync::OnceLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::text;

static BARS: OnceLock<MultiProgress> = OnceLock::new();

/// Hides the live lines while something else is printed.
pub fn suspend<T>(print: impl FnOnce() -> T) {
    match BARS.get() {
        Some(bars) => bars.suspend(print),
        None => print(),
    };
}

pub struct LiveLine(ProgressBar);

impl LiveLine {
    pub fn start(name: &str) -> Option<Self> {
        if !std::io::stderr().is_terminal() {
            return None;
        }
        let style =
            ProgressStyle::with_template("{spinner} {prefix} ({elapsed}) {wide_msg}").ok()?;
        let bar = BARS
            .get_or_init(MultiProgress::new)
            .add(ProgressBar::new_spinner().with_style(style).with_prefix(name.to_owned()));
        bar.enable_steady_tick(Duration::from_millis(100));
        Some(Self(bar))
    }

    pub fn show(&self, chunk: &[u8]) {
        let end = text::plain(&chunk[chunk.len().saturating_sub(1024)..]);
        if let Some(line) = end.lines().rfind(|line| !line.trim().is_empty()) {
            self.0.set_message(text::one_line(line));
        }
    }
}

impl Drop for LiveLine {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
