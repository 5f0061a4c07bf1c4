//! Finding the YAML in a note: front matter, a code block, a `## ralph_spec` section, JSON, or
//! bare text. Whatever form it has, no criterion may be left outside unnoticed.

use std::ops::Range;

use super::fields::normalise;
use super::keys;
use super::source::{Problem, is_mentioned};

pub struct Found {
    /// The YAML, padded so that its line numbers are the note's.
    pub yaml: String,
    /// Its lines in the note, counted from 0.
    pub lines: Range<usize>,
    pub body: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Opener {
    Start,
    Rule,
    Fence,
    FenceEnd,
    Heading,
}

/// The lines between two delimiters.
struct Segment {
    opener: Opener,
    lines: Range<usize>,
}

pub fn find(text: &str) -> Result<Found, Problem> {
    let lines: Vec<&str> = text.lines().collect();
    let segments = segments(&lines);
    let mut anchored = segments.iter().enumerate().filter_map(|(index, segment)| {
        Some((index, segment.lines.clone().find(|at| is_anchor(lines[*at]))?))
    });
    let Some((index, anchor)) = anchored.next() else {
        let mention = lines.iter().position(|line| is_mentioned(line.as_bytes()));
        return Err(Problem::at(
            mention.unwrap_or(0) + 1,
            "there is no `ralph_spec:` with `acceptance_criteria:` under it",
        ));
    };
    let second = |at: usize| {
        Problem::at(at + 1, "a second spec starts here; keep one, and merge their criteria")
    };
    if let Some((_, at)) = anchored.next() {
        return Err(second(at));
    }
    let segment = &segments[index];
    let closer = segments.get(index + 1).map(|next| next.opener);
    let unclosed = |mark: &str| {
        Problem::at(
            segment.lines.start,
            format!("this block is never closed; end it with a `{mark}` line"),
        )
    };
    let (inner, outer) = match (segment.opener, closer) {
        (Opener::Fence, None) => return Err(unclosed("```")),
        (Opener::Rule, Some(Opener::Rule)) | (Opener::Fence, _) => {
            (segment.lines.clone(), segment.lines.start - 1..segment.lines.end + 1)
        }
        (Opener::Rule, _)
            if lines[segment.lines.start..anchor].iter().all(|line| continues(line)) =>
        {
            return Err(unclosed("---"));
        }
        _ => {
            let inner = bare_extent(&lines, &segment.lines, anchor);
            let heading = segment.opener == Opener::Heading;
            (inner.clone(), if heading { segment.lines.start - 1 } else { inner.start }..inner.end)
        }
    };
    // Code blocks are not searched, except an unclosed one, which could hide the rest of a spec.
    for (_, other) in segments
        .iter()
        .enumerate()
        .filter(|(at, other)| other.opener != Opener::Fence || at + 1 == segments.len())
    {
        for at in other.lines.clone().filter(|at| !outer.contains(at)) {
            if is_anchor(lines[at]) {
                return Err(second(at));
            }
            if is_stray(
                lines[at],
                lines[outer.end.min(at)..at].iter().all(|line| line.trim().is_empty())
                    && at >= outer.end,
            ) {
                return Err(Problem::at(
                    at + 1,
                    "this looks like part of the spec but stands outside it; move it in, or put it in a code block",
                ));
            }
        }
    }
    let yaml =
        super::yaml::from_json("\n".repeat(inner.start) + &lines[inner.clone()].join("\n") + "\n");
    let body = [&lines[..outer.start], &lines[outer.end..]].concat().join("\n").trim().to_owned();
    Ok(Found { yaml, lines: inner, body })
}

/// A YAML file may open with `---` and never close it. Adds that end, which front matter must have.
pub fn close_document(yaml: &str) -> Option<String> {
    let is_rule = |line: &str| matches!(line.trim_end(), "---" | "...");
    let mut lines =
        yaml.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(['#', '%']));
    let is_open = lines.next().is_some_and(is_rule) && !lines.any(is_rule);
    is_open.then(|| format!("{yaml}{}---\n", if yaml.ends_with('\n') { "" } else { "\n" }))
}

fn segments(lines: &[&str]) -> Vec<Segment> {
    let mut found = Vec::new();
    let mut current = Segment { opener: Opener::Start, lines: 0..0 };
    let mut fence: Option<&str> = None;
    for (at, line) in lines.iter().map(|line| line.trim_end()).enumerate() {
        let marks = &line[..line.len() - line.trim_start_matches(['`', '~']).len()];
        let opener = match fence {
            Some(open) if line == marks && marks.starts_with(open) => Opener::FenceEnd,
            None if marks.len() >= 3 && !line[marks.len()..].contains('`') => Opener::Fence,
            None if (line.len() >= 3 && line.bytes().all(|byte| byte == b'-')) || line == "..." => {
                Opener::Rule
            }
            None if line.starts_with('#')
                && normalise(line.trim_matches(['#', ' ', ':', '`'])) == "ralph_spec" =>
            {
                Opener::Heading
            }
            _ => continue,
        };
        fence = (opener == Opener::Fence).then_some(marks);
        current.lines.end = at;
        found.push(std::mem::replace(&mut current, Segment { opener, lines: at + 1..at + 1 }));
    }
    current.lines.end = lines.len();
    found.push(current);
    found.into_iter().flat_map(|segment| unwrap_front_matter(lines, segment)).collect()
}

/// A whole spec pasted into a code block has its `---` lines inside the fence.
fn unwrap_front_matter(lines: &[&str], segment: Segment) -> Vec<Segment> {
    let Range { start, end } = segment.lines;
    let mut rules = (start..end).filter(|at| lines[*at].trim_end() == "---");
    match (segment.opener, rules.next(), rules.next()) {
        (Opener::Fence, Some(open), Some(close))
            if open == start && lines[open..close].iter().any(|line| is_anchor(line)) =>
        {
            vec![
                Segment { opener: Opener::Rule, lines: open + 1..close },
                Segment { opener: Opener::Rule, lines: close + 1..end },
            ]
        }
        _ => vec![segment],
    }
}

/// The key that a line starts with, if it is a single word.
fn key_of(line: &str) -> Option<String> {
    let key = line.split_once(':')?.0.trim().trim_matches(['"', '\'']);
    (!key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-')))
        .then(|| normalise(key))
}

pub fn is_anchor(line: &str) -> bool {
    matches!(key_of(line).as_deref(), Some("ralph_spec" | "acceptance_criteria"))
        || (line.trim_start().starts_with(['{', '"'])
            && is_mentioned(line.as_bytes())
            && line.contains(':'))
}

/// Whether a line outside the spec is probably a piece of it. Right below the spec, where a
/// stray `---` would leave one, the test is stricter.
fn is_stray(line: &str, right_below: bool) -> bool {
    let item = line.trim_start().strip_prefix("- ");
    let indented = line.starts_with(' ');
    match key_of(item.unwrap_or(line)).as_deref() {
        Some("command") => (item.is_some() || indented) && line.contains("command:"),
        Some("protect") => line.contains("protect:") && (indented || right_below),
        Some(key) => {
            right_below
                && (item.is_some() || indented)
                && [keys::CRITERION, keys::SPEC].concat().contains(&key)
        }
        None => false,
    }
}

/// Whether a line could continue a YAML document.
fn continues(line: &str) -> bool {
    line.trim().is_empty()
        || line.starts_with([' ', '\t', '#', '{', '}', ']', '"'])
        || line.starts_with("- ")
        || key_of(line).is_some()
}

/// The lines around `anchor` that are YAML, where no fence marks them off from prose.
fn bare_extent(lines: &[&str], within: &Range<usize>, anchor: usize) -> Range<usize> {
    let ours = |line: &str| {
        key_of(line).is_some_and(|key| {
            keys::SPEC.contains(&key.as_str()) || ["bead_id", "title"].contains(&key.as_str())
        })
    };
    let mut start = anchor;
    for at in (within.start..anchor).rev().take_while(|at| continues(lines[*at])) {
        let apart = lines[at..start].iter().any(|line| line.trim().is_empty());
        if ours(lines[at]) || lines[at].starts_with('{') || (key_of(lines[at]).is_some() && !apart)
        {
            start = at;
        }
    }
    let mut end = anchor + 1;
    let mut after_break = false;
    for (at, line) in lines.iter().enumerate().take(within.end).skip(anchor + 1) {
        if line.trim().is_empty() || line.starts_with('#') {
            after_break = true;
            continue;
        }
        // After a blank line or a heading, only what is plainly the spec's goes on.
        let item = line
            .strip_prefix("- ")
            .and_then(key_of)
            .is_some_and(|key| keys::CRITERION.contains(&key.as_str()));
        let plain_item =
            line.starts_with("- ") && !lines[end..at].iter().any(|line| line.starts_with('#'));
        if after_break
            && !(line.starts_with([' ', '\t', '}', ']']) || item || plain_item || ours(line))
        {
            break;
        }
        (end, after_break) = (at + 1, false);
    }
    start..end
}

/// Whether a text has the key or the heading of a spec, and does not just talk about one.
pub fn is_present(text: &str) -> bool {
    text.lines().any(is_anchor)
}

/// Whether a text that cannot be read as a spec is a broken one. If not, it is prose about specs.
pub fn is_attempted(text: &str) -> bool {
    let is_ours = |part: &str| {
        matches!(
            key_of(part.trim_start_matches([' ', '-'])).as_deref(),
            Some("ralph_spec" | "command")
        )
    };
    is_mentioned(text.as_bytes()) && text.split(['\n', '{']).any(is_ours)
}
