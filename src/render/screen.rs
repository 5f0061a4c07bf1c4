//! Fitting text to a terminal.

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::paint;

#[derive(Clone, Copy)]
pub struct Screen {
    pub columns: usize,
    pub rows: usize,
}

impl Screen {
    /// The terminal on stdout, or else one of 80 by 24.
    pub fn current() -> Self {
        let size = terminal_size::terminal_size_of(std::io::stdout());
        let (columns, rows) = size.map_or((80, 24), |(width, height)| (width.0, height.0));
        Self { columns: columns.into(), rows: rows.into() }
    }

    /// How many rows a text takes.
    pub fn height_of(self, text: &str) -> usize {
        let plain = anstream::adapter::strip_str(text).to_string();
        plain.lines().map(|line| line.width().div_ceil(self.columns.max(1)).max(1)).sum()
    }
}

/// As many of the characters as fit.
fn take(chars: impl Iterator<Item = char>, mut room: usize) -> Vec<char> {
    let fits =
        |c: &char| room.checked_sub(c.width().unwrap_or(0)).map(|left| room = left).is_some();
    chars.take_while(fits).collect()
}

/// The text, with its end cut off if it is too wide.
pub fn clip(text: &str, width: usize) -> String {
    match text.width() <= width {
        true => text.to_owned(),
        false if width == 0 => String::new(),
        false => take(text.chars(), width - 1).into_iter().chain(['…']).collect(),
    }
}

/// An id, with its middle cut out if it is too wide: related ids differ at one end or the other.
pub fn abridge(id: &str, width: usize) -> String {
    if id.width() <= width {
        return id.to_owned();
    }
    let end = take(id.chars().rev(), width / 2);
    clip(id, width - width / 2) + &end.into_iter().rev().collect::<String>()
}

pub type Cell = (Style, String);

/// Rows of a table that fit `columns`. The first cell is an id, and gives way down to `ID_WIDTH`; the
/// last is free text, and is cut. Cells from `numbers` on are set flush right.
pub fn table<const N: usize>(
    rows: &[[Cell; N]],
    numbers: usize,
    last_needs: usize,
    columns: usize,
) -> Vec<String> {
    const ID_WIDTH: usize = 14;
    let mut widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].1.width()).max().unwrap_or(0));
    let fixed: usize = widths[1..N - 1].iter().map(|width| width + 1).sum();
    let spare = columns.saturating_sub(fixed + 3);
    widths[0] = widths[0].min(spare.saturating_sub(last_needs).max(ID_WIDTH));
    let room = spare.saturating_sub(widths[0]);
    let cell = |(at, (style, text)): (usize, &Cell)| {
        let text = if at == 0 { abridge(text, widths[0]) } else { text.clone() };
        let pad = " ".repeat(widths[at].saturating_sub(text.width()));
        match at {
            _ if at == N - 1 && (text.is_empty() || room == 0) => String::new(),
            _ if at == N - 1 => format!(" {}", paint(*style, clip(&text, room))),
            0 => paint(*style, text) + &pad + "  ",
            _ if at < numbers => paint(*style, text) + &pad + " ",
            _ => pad + &paint(*style, text) + " ",
        }
    };
    let line = |row: &[Cell; N]| row.iter().enumerate().map(cell).collect::<String>();
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect()
}

/// A span without the milliseconds, which would make a column jump.
pub fn whole_seconds(millis: u64) -> String {
    crate::text::span(millis - millis % 1000)
}

/// A loop's status in a narrow column.
pub fn short_status(status: &str) -> String {
    match status {
        "max_iterations_reached" | "max_time_reached" | "max_cost_reached" => "limit".into(),
        other => other.replace('_', " "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_by_its_width_on_the_screen() {
        assert_eq!(abridge("checkout-redesign-US-001", 14), "checko…-US-001");
        assert_eq!(abridge("日本語の長い名前-1", 9), "日本…前-1");
        assert_eq!([clip("日本語", 6), clip("日本語", 4), clip("ab", 0)], ["日本語", "日…", ""]);
        assert_eq!(crate::text::wrap("a bb ccccc d".split(' '), 4), ["a bb", "ccccc", "d"]);
    }
}
