//! On a terminal, a live line for each running command: its name, its time and its latest output.

use std::io::IsTerminal;
use std::sync::OnceLock;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use indicatif::{MultiProgress, ProgressBar, ProgressState, ProgressStyle};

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
        if let Some(line) = last_line(chunk) {
            self.0.set_message(line);
        }
    }
}

/// The last line of some output that is not blank.
pub fn last_line(chunk: &[u8]) -> Option<String> {
    let end = text::plain(&chunk[chunk.len().saturating_sub(1024)..]);
    end.lines().rfind(|line| !line.trim().is_empty()).map(text::one_line)
}

/// Lines that are made anew several times a second, in place of what a command prints.
pub struct LiveText {
    _line: LiveLine,
}

impl LiveText {
    /// `None` unless stdout and stderr are both a terminal that can redraw.
    pub fn start(make: impl Fn() -> String + Clone + Send + Sync + 'static) -> Option<Self> {
        let bars = std::io::stdout().is_terminal().then(|| BARS.get_or_init(MultiProgress::new));
        let bars = bars.filter(|bars| !bars.is_hidden())?;
        let has_colour = AutoStream::choice(&std::io::stderr()) != ColorChoice::Never;
        let write = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            let text = make();
            let text =
                if has_colour { text } else { anstream::adapter::strip_str(&text).to_string() };
            out.write_str(&text).ok();
        };
        let style = ProgressStyle::with_template("{text}").ok()?.with_key("text", write);
        let bar = bars.add(ProgressBar::new_spinner().with_style(style));
        bar.enable_steady_tick(Duration::from_millis(200));
        Some(Self { _line: LiveLine(bar) })
    }
}

impl Drop for LiveLine {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
