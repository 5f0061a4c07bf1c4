//! Promise tags, and which of them an agent meant as its own. Pure.

use std::collections::HashSet;

use crate::text;

pub const BLOCKED: &str = "BLOCKED";
const OPEN: &str = "<promise>";
const CLOSE: &str = "</promise>";
/// A tag counts as copied from the prompt if this many letters next to it match the prompt.
const CONTEXT: usize = 40;
/// Only the last tags of a reply are considered.
const MAX_TAGS: usize = 200;

pub fn without_tags(line: &str) -> String {
    let mut line = text::one_line(line);
    for tag in tags(&line).collect::<Vec<_>>().iter().rev() {
        line.replace_range(tag.start..tag.end, "");
    }
    text::one_line(&line.replace(OPEN, "").replace(CLOSE, ""))
}

struct Tag {
    start: usize,
    end: usize,
    text: String,
}

fn tags(text: &str) -> impl Iterator<Item = Tag> {
    const LONGEST: usize = 1000;
    text.match_indices(OPEN).filter_map(|(start, _)| {
        let rest = &text[start + OPEN.len()..];
        let inner = &rest[..rest[..rest.floor_char_boundary(LONGEST)].find(CLOSE)?];
        let end = start + OPEN.len() + inner.len() + CLOSE.len();
        (!inner.contains(OPEN)).then(|| Tag { start, end, text: text::one_line(inner) })
    })
}

impl Tag {
    /// The nearest letters before and after the tag, up to a `stop`. Only letters are compared,
    /// since a copy of the prompt may be quoted, wrapped or numbered.
    fn letters(&self, text: &str, stop: Option<char>) -> [String; 2] {
        let near = |chars: &mut dyn Iterator<Item = char>| -> String {
            let reach = chars.take(CONTEXT * 20).take_while(|c| Some(*c) != stop);
            reach.filter(|c| c.is_alphabetic()).take(CONTEXT).collect()
        };
        [near(&mut text[..self.start].chars().rev()), near(&mut text[self.end..].chars())]
    }

    /// Whether the tag is only talked about ("I will not print TAG") or shown in a file listing.
    fn is_mentioned(&self, text: &str) -> bool {
        const LEADS: [&str; 17] = [
            "not", "for", "the", "output", "say", "print", "emit", "give", "send", "use", "write",
            "return", "claim", "add", "include", "declare", "signal",
        ];
        const HEDGES: [&str; 10] =
            ["not", "no", "cannot", "never", "once", "until", "when", "if", "would", "before"];
        let words = |text: &str| -> Vec<String> {
            let text = text.to_lowercase().replace("n't", " not").replace("n’t", " not");
            text.split(|c: char| !c.is_alphabetic())
                .filter(|word| !word.is_empty())
                .map(str::to_owned)
                .collect()
        };
        let before =
            &text[text.floor_char_boundary(self.start.saturating_sub(CONTEXT * 4))..self.start];
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = &text[self.end..text.floor_char_boundary(self.end + CONTEXT)];
        let after = after.split(['\n', '.', ':', ';', '!']).next().unwrap_or_default();
        let sentence = words(before.rsplit(['.', ':', ';', '!']).next().unwrap_or_default());
        let clause = sentence.rsplit(|word| word == "so").next().unwrap_or_default();
        let is_form_of = |word: &str, lead: &str| {
            let ending = word.strip_prefix(lead.trim_end_matches('e'));
            ending.is_some_and(|ending| ["", "e", "ed", "ing", "ted", "ting"].contains(&ending))
        };
        let is_withheld =
            clause.last().is_some_and(|last| LEADS.iter().any(|lead| is_form_of(last, lead)))
                && !matches!(clause, [.., article, _] if article == "the")
                && clause.iter().any(|word| HEDGES.contains(&word.as_str()));
        let is_denied = !sentence.is_empty()
            && matches!(&words(after)[..], [verb, not, ..] if not == "not" && ["does", "is", "would"].contains(&verb.as_str()));
        // As `grep -n` and `cat -n` print a line.
        let is_numbered = before.strip_suffix([':', '\t']).is_some_and(|rest| {
            rest.trim_start().rsplit(':').next().is_some_and(|number| number.parse::<u32>().is_ok())
        });
        is_numbered || is_withheld || is_denied
    }
}

/// The surroundings of each tag in the prompt.
pub struct Echoes {
    /// By the tag's text and the side.
    sides: HashSet<(String, usize, String)>,
    lines: Vec<(String, [String; 2])>,
}

impl Echoes {
    pub fn of(prompt: &str) -> Self {
        let mut sides = HashSet::new();
        let mut lines = Vec::new();
        for tag in tags(prompt) {
            let near = tag.letters(prompt, None).into_iter().enumerate();
            sides.extend(
                near.filter(|(_, near)| !near.is_empty())
                    .map(|(side, near)| (tag.text.clone(), side, near)),
            );
            let line = tag.letters(prompt, Some('\n'));
            if line.iter().any(|side| !side.is_empty()) {
                lines.push((tag.text, line));
            }
        }
        Self { sides, lines }
    }

    /// The texts of the tags that are echoes or mere mentions, and of those that are the agent's own.
    pub fn sort(&self, message: &str) -> (Vec<String>, Vec<String>) {
        let mut found: Vec<Tag> = tags(message).collect();
        found.drain(..found.len().saturating_sub(MAX_TAGS));
        let is_echo = |tag: &Tag| {
            let ([before, after], sides) =
                (tag.letters(message, Some('\n')), tag.letters(message, None));
            tag.is_mentioned(message)
                || (sides.into_iter().enumerate())
                    .any(|(side, near)| self.sides.contains(&(tag.text.clone(), side, near)))
                || self.lines.iter().any(|(text, [left, right])| {
                    *text == tag.text && before.starts_with(left) && after.starts_with(right)
                })
        };
        let (echoes, own): (Vec<Tag>, Vec<Tag>) = found.into_iter().partition(is_echo);
        let texts = |tags: Vec<Tag>| tags.into_iter().map(|tag| tag.text).collect();
        (texts(echoes), texts(own))
    }
}
