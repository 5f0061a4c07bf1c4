//! Reading the Markdown of task lists, line by line.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Prose,
    /// The line that opens or closes a code block.
    Fence,
    Code,
    Comment,
}

/// Each line's text, without its indentation, and what it is part of.
pub fn scan<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Vec<(Kind, String)> {
    let (mut fence, mut in_comment): (Option<String>, bool) = (None, false);
    let classify = |line: &[u8]| {
        let whole = String::from_utf8_lossy(line).replace('\u{a0}', " ");
        let text = whole.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'));
        let info = mark.map_or(text, |mark| text.trim_start_matches(mark));
        let marks = &text[..text.len() - info.len()];
        let kind = match &fence {
            Some(open) if marks.starts_with(open.as_str()) && info.is_empty() => {
                fence = None;
                Kind::Fence
            }
            Some(_) => return (Kind::Code, whole),
            None if in_comment || text.starts_with("<!--") => {
                in_comment = !text.contains("-->");
                Kind::Comment
            }
            None if marks.len() >= 3 && !info.contains('`') => {
                fence = Some(marks.to_owned());
                Kind::Fence
            }
            None => Kind::Prose,
        };
        (kind, text.to_owned())
    };
    lines.map(classify).collect()
}

/// A list item without its bullet or number; `None` for any other line.
pub fn item(line: &str) -> Option<&str> {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = if after_number.len() < line.len() {
        after_number.strip_prefix(['.', ')'])?
    } else {
        line.strip_prefix(['-', '*', '+'])?
    };
    rest.starts_with([' ', '\t']).then(|| rest.trim_start())
}
