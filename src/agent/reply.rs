//! What an agent's output says: its tags, its cost, and whether it failed. Pure.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::run::Exit;
use crate::text;

pub const BLOCKED: &str = "BLOCKED";
const OPEN: &str = "<promise>";
const CLOSE: &str = "</promise>";
/// A tag counts as copied from the prompt if this many letters next to it match the prompt.
const CONTEXT: usize = 40;
/// Only the last tags of a reply are considered.
const MAX_TAGS: usize = 200;
const RATE_LIMITS: &[&str] = &[
    "rate limit exceeded",
    "rate limit reached",
    "rate limit error",
    "ratelimiterror",
    "rate limited",
    "usage limit",
    "hit your limit",
    "hour limit",
    "weekly limit",
    "too many requests",
    "quota exceeded",
    "exceeded your current quota",
    "resource exhausted",
    "overloaded",
    "error 429",
    "status 429",
    "http 429",
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reply {
    pub summary: String,
    pub promised: bool,
    /// The promise tag appears, but only copied from the prompt or mentioned in a sentence.
    pub echoed: bool,
    pub blocker: Option<String>,
    pub cost_usd: Option<f64>,
    pub timed_out: bool,
    /// What it wrote, if it ended with an error.
    pub failure: Option<String>,
    pub rate_limited: bool,
}

pub struct Output {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

impl Reply {
    pub fn read(output: &Output, prompt: &str, promise: Option<&str>) -> Self {
        let envelope = envelope(&output.stdout);
        let field = |name: &str| envelope.as_ref().and_then(|envelope| envelope.get(name));
        let message = field("result").and_then(Value::as_str).unwrap_or(&output.stdout);
        let timed_out = output.exit == Exit::Timeout;
        let marked_as_error = field("is_error") == Some(&Value::Bool(true));
        let failed = !timed_out && (output.exit != Exit::Code(0) || marked_as_error);
        let (echoes, own) = Echoes::of(prompt).sort(message);
        let last = own.iter().rfind(|tag| *tag == BLOCKED || Some(tag.as_str()) == promise);
        let lines = own_lines(message, prompt);
        let last_words = |lines: &[String]| lines[lines.len().saturating_sub(5)..].join(" ");
        let blocked = last.is_some_and(|tag| tag == BLOCKED);
        let failed = failed && last.is_none();
        Self {
            summary: summary(&lines),
            promised: last.is_some() && !blocked && !timed_out,
            echoed: last.is_none() && echoes.iter().any(|tag| Some(tag.as_str()) == promise),
            blocker: blocked.then(|| match text::cut(&last_words(&lines), 1000) {
                words if words.is_empty() => "the agent gave no reason".to_owned(),
                words => words,
            }),
            cost_usd: field("total_cost_usd").and_then(Value::as_f64).filter(|cost| *cost >= 0.0),
            timed_out,
            failure: failed.then(|| failure(output, &last_words(&lines))),
            // Only a failed run can be rate limited. A successful one may just discuss limits.
            rate_limited: failed
                && (is_rate_limit(&last_words(&own_lines(&output.stderr, prompt)), true)
                    || is_rate_limit(&last_words(&lines), marked_as_error)),
        }
    }
}

/// The JSON result that ends the output of agents such as Claude Code.
fn envelope(stdout: &str) -> Option<Value> {
    let read = |text: &str| {
        let value = match serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()? {
            Value::Array(mut messages) => messages.pop()?,
            value => value,
        };
        let known = value["result"].is_string()
            || value["is_error"].is_boolean()
            || value["total_cost_usd"].is_number();
        known.then_some(value)
    };
    read(stdout).or_else(|| stdout.lines().rev().take(20).find_map(read))
}

fn failure(output: &Output, last_words: &str) -> String {
    let how = match output.exit {
        Exit::Code(code @ 1..) => format!("exit code {code}"),
        _ => "its reply is marked as an error".to_owned(),
    };
    if output.stderr.trim().is_empty() && last_words.is_empty() {
        return how;
    }
    let parts = [output.stderr.trim(), &text::cut(last_words, 1000), &format!("({how})")];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// In an error message any mention is enough; in a reply it may be the subject of the work.
fn is_rate_limit(words: &str, is_error_message: bool) -> bool {
    // Not rate limits: a test named `test_rate_limit`, or a compiler's "overloaded method".
    const OVERLOADABLE: [&str; 6] =
        ["signature", "method", "function", "operator", "constructor", "call"];
    let words = words.to_lowercase();
    let is_test = |word: &&str| {
        ["test_", "_test", "tests/", "tests::", ".test."].iter().any(|part| word.contains(part))
    };
    let words: Vec<&str> = words.split([' ', '"', ',']).filter(|word| !is_test(word)).collect();
    let words = words.join(" ").replace(['_', '-'], " ").replace(':', "");
    let words = OVERLOADABLE
        .iter()
        .fold(words, |words, noun| words.replace(&format!("overloaded {noun}"), ""));
    RATE_LIMITS.iter().any(|phrase| words.contains(phrase))
        || is_error_message && words.contains("rate limit")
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
struct Echoes {
    /// By the tag's text and the side.
    sides: HashSet<(String, usize, String)>,
    lines: Vec<(String, [String; 2])>,
}

impl Echoes {
    fn of(prompt: &str) -> Self {
        let (mut sides, mut lines) = (HashSet::new(), Vec::new());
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
    fn sort(&self, message: &str) -> (Vec<String>, Vec<String>) {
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

/// The last lines that the agent wrote itself. Tags are removed, since these lines are
/// quoted in the next prompt.
fn own_lines(message: &str, prompt: &str) -> Vec<String> {
    const KEPT: usize = 200;
    let theirs: HashSet<&str> = prompt.lines().map(str::trim).collect();
    let clean = |line: &str| {
        let mut line = text::one_line(&text::cut(line, 2000));
        for tag in tags(&line).collect::<Vec<_>>().iter().rev() {
            line.replace_range(tag.start..tag.end, "");
        }
        let line = text::one_line(&line.replace(OPEN, "").replace(CLOSE, ""));
        line.chars().any(char::is_alphanumeric).then_some(line)
    };
    let own = message.lines().rev().filter(|line| !theirs.contains(line.trim()));
    let mut lines: Vec<String> = own.filter_map(clean).take(KEPT).collect();
    lines.reverse();
    lines
}

/// The line that the agent labelled as its summary, else its last.
fn summary(lines: &[String]) -> String {
    fn labelled(line: &str) -> Option<&str> {
        let (label, rest) = line.split_once(':')?;
        let rest = rest.trim_start_matches(['*', ' ']);
        (label.trim_matches(['*', '#', ' ']).eq_ignore_ascii_case("summary") && !rest.is_empty())
            .then_some(rest)
    }
    let line = lines.iter().rev().find_map(|line| labelled(line));
    text::cut(line.or(lines.last().map(String::as_str)).unwrap_or_default(), 300)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROMPT: &str = "Write the parser, and keep to the grammar in the manual. Then print:\n\n\
        <promise>DONE</promise>\n\nIf you are stuck, print <promise>BLOCKED</promise> and why.\n";

    fn read(stdout: &str) -> Reply {
        let output = Output { exit: Exit::Code(0), stdout: stdout.into(), stderr: String::new() };
        Reply::read(&output, PROMPT, Some("DONE"))
    }

    #[test]
    fn an_echo_counts_for_nothing_however_it_is_dressed() {
        let numbered = PROMPT.lines().zip(1..).map(|(line, n)| format!("{n}: > {line}\r\n"));
        let wrapped = PROMPT.replace(", ", ",\n");
        let one_line = format!("user: {}", PROMPT.lines().last().unwrap());
        for echo in [PROMPT.to_owned(), numbered.collect(), wrapped, one_line] {
            let reply = read(&echo);
            assert!(!reply.promised && reply.blocker.is_none(), "{echo}");
            assert!(read(&format!("{echo}\nWritten.\n<promise>DONE</promise>")).promised);
        }
    }

    #[test]
    fn a_tag_that_is_only_spoken_of_counts_for_nothing() {
        let with_tag = |text: &str| read(&text.replace("TAG", "<promise>DONE</promise>")).promised;
        for text in [
            "I will not output the TAG tag yet.",
            "I will not add TAG yet",
            "I am not outputting TAG",
            "I haven't included TAG",
            "Once they are written, I will output TAG.",
            "docs/task.md:12:TAG",
            "    12\tTAG",
        ] {
            assert!(!with_tag(text), "{text}");
        }
        for text in [
            "No test fails. TAG",
            "Nothing is left TAG",
            "I will now output TAG",
            "TAG All tests pass.",
            "Passing: 12 TAG",
            "No further changes are needed, so I will output TAG.",
            "All tests pass, so I output TAG as instructed.",
            "Emitting TAG now.",
            "No test fails in the output TAG",
        ] {
            assert!(with_tag(text), "{text}");
        }
        assert!(with_tag("TAG\nNothing blocked me, so <promise>BLOCKED</promise> does not apply"));
        for text in [
            "I cannot go on TAG",
            "TAG until the key is provided.",
            "TAG Is not the database up?",
            "I can't reach the database, so I'll emit TAG.",
            "Signaling TAG because the key is missing.",
            "I don't have the server address TAG",
        ] {
            assert!(
                read(&text.replace("TAG", "<promise>BLOCKED</promise>")).blocker.is_some(),
                "{text}"
            );
        }
    }

    #[test]
    fn a_name_that_speaks_of_a_rate_limit_is_none() {
        assert!(!is_rate_limit("FAILED tests/test_rate_limit.py::test_burst", true));
        assert!(!is_rate_limit("the overloaded signature does not match", true));
        for real in [
            "Overloaded, try again",
            "Api::RateLimitError (429)",
            r#"{"type":"rate_limit_error","doc":"https://a.example/e"}"#,
        ] {
            assert!(is_rate_limit(real, false), "{real}");
        }
    }

    #[test]
    fn only_the_exact_tags_count() {
        for text in
            ["DONE", "not BLOCKED", "<promise>NOT DONE</promise>", "<promise>blocked</promise>"]
        {
            let reply = read(text);
            assert!(!reply.promised && reply.blocker.is_none(), "{text}");
        }
        assert!(read("<promise>\n DONE </promise>").promised);
        assert_eq!(read("No key. <promise>BLOCKED</promise>").blocker.unwrap(), "No key.");
    }
}
