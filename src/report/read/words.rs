//! The vocabulary of verification files, as loosely as models use it.

use crate::report::model::{Mark, Readiness, Severity, State};

/// Lower-case words with one space between them, and nothing else.
pub fn key_of(text: &str) -> String {
    let mut key = String::with_capacity(text.len());
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        key.push_str(word);
        key.push(' ');
    }
    key.pop();
    key.to_lowercase()
}

/// `Key: value`, where the key is a few words.
pub fn split_field(text: &str) -> Option<(&str, &str)> {
    const LONGEST_KEY: usize = 40;
    let colon = text.bytes().take(LONGEST_KEY).position(|byte| byte == b':')?;
    let key = &text[..colon];
    let value = &text[colon + 1..];
    let is_key = !key.contains(['`', '.', '[']) && !value.starts_with([':', '/', '\\']);
    (is_key && key.split_whitespace().count() <= 4).then(|| (key, value.trim_matches([' ', '*'])))
}

/// The first words of a text, as a key with a space behind it.
fn opening(text: &str) -> String {
    key_of(&crate::text::cut(text, 80)) + " "
}

fn lookup<T: Copy>(text: &str, table: &[(&[&str], T)]) -> Option<T> {
    let opening = opening(text);
    let opens = |word: &&str| opening.strip_prefix(word).is_some_and(|rest| rest.starts_with(' '));
    table.iter().find(|(words, _)| words.iter().any(opens)).map(|(_, meaning)| *meaning)
}

const PASS: &[&str] = &["pass", "passed", "passing", "done", "success", "succeeded", "ok"];
const FAIL: &[&str] = &["fail", "failed", "failing", "failure"];
const PARTIAL: &[&str] = &["partial", "partially"];

/// The status that a text opens with.
pub fn state(text: &str) -> Option<State> {
    let table = [
        (PASS, State::Pass),
        (FAIL, State::Fail),
        (PARTIAL, State::Partial),
        (&["needs revision"], State::NeedsRevision),
        (&["error"], State::Error),
    ];
    lookup(text, &table)
}

/// As in `Met (partially)`.
fn is_partly(text: &str) -> bool {
    let label = text.split([')', '.', ',', ';']).next().unwrap_or_default();
    key_of(label).split_once(' ').is_some_and(|(_, rest)| PARTIAL.contains(&rest))
}

pub fn mark(text: &str) -> Option<Mark> {
    const UNDONE: &[&str] =
        &["not met", "not verified", "unmet", "incomplete", "needs revision", "error", "blocked"];
    let table: [(&[&str], Mark); 5] = [
        (PARTIAL, Mark::Partial),
        (FAIL, Mark::Failed),
        (UNDONE, Mark::Failed),
        (PASS, Mark::Passed),
        (&["verified", "met", "complete", "completed", "satisfied"], Mark::Passed),
    ];
    match lookup(text, &table) {
        Some(Mark::Passed) if is_partly(text) => Some(Mark::Partial),
        None => sign(text),
        word => word,
    }
}

/// The worst of the ticks, crosses and warning signs in a text.
pub fn sign(text: &str) -> Option<Mark> {
    let signs: [(&[char], Mark); 3] = [
        (&['❌', '✗', '✘'], Mark::Failed),
        (&['⚠'], Mark::Partial),
        (&['✅', '✓', '✔'], Mark::Passed),
    ];
    signs.into_iter().find(|(signs, _)| text.contains(*signs)).map(|(_, mark)| mark)
}

pub fn severity(text: &str) -> Option<Severity> {
    let table: [(&[&str], Severity); 4] = [
        (&["critical", "blocker", "blockers", "blocking", "fatal", "p0"], Severity::Critical),
        (&["high", "major", "severe", "serious", "p1"], Severity::High),
        (&["medium", "moderate", "warning", "p2"], Severity::Medium),
        (
            &[
                "low",
                "minor",
                "trivial",
                "nit",
                "cosmetic",
                "info",
                "informational",
                "non blocking",
                "p3",
            ],
            Severity::Low,
        ),
    ];
    lookup(text, &table)
}

/// The severity of a text that says nothing else, such as `Minor issues (2)`.
pub fn severity_label(text: &str) -> Option<Severity> {
    const FILLERS: [&str; 8] =
        ["severity", "priority", "issue", "issues", "findings", "observations", "non", "blocking"];
    let key = key_of(text.get(..text.len().min(60))?);
    let mut words =
        key.split(' ').filter(|word| !FILLERS.contains(word) && word.parse::<u32>().is_err());
    let only = words.next();
    severity(only.unwrap_or(&key)).filter(|_| words.next().is_none())
}

/// The severity in a title, and the title without it.
pub fn take_severity(title: &str) -> (Option<Severity>, String) {
    let tidy = |text: &str| text.trim_matches([' ', ':', '-', '—', '–']).to_owned();
    for (open, close) in [('[', ']'), ('(', ')')] {
        for (at, _) in title.match_indices(open).take(8) {
            if let Some((inside, after)) = title[at + 1..].split_once(close)
                && let Some(severity) = severity_label(inside)
            {
                return (Some(severity), tidy(&format!("{}{after}", title[..at].trim_end())));
            }
        }
    }
    let title = split_field(title)
        .filter(|(key, _)| key_of(key) == "severity")
        .map_or(title, |field| field.1);
    for separator in [":", " — ", " – ", " - "] {
        if let Some((head, tail)) = title.split_once(separator) {
            match (severity_label(head), severity_label(tail)) {
                (Some(severity), _) => return (Some(severity), tidy(tail)),
                (_, Some(severity)) => return (Some(severity), tidy(head)),
                _ => {}
            }
        }
    }
    // A label that only its emphasis set apart, as in `**P0** It crashes`.
    let opening = title.trim_start_matches(|c: char| !c.is_alphanumeric()).split_once(' ');
    opening
        .filter(|(word, rest)| {
            !word.contains(char::is_lowercase)
                && (word.starts_with('P') || rest.starts_with(char::is_uppercase))
        })
        .and_then(|(word, rest)| Some((Some(severity_label(word)?), tidy(rest))))
        .unwrap_or_else(|| (None, title.to_owned()))
}

pub fn readiness(text: &str) -> Option<Readiness> {
    let table: [(&[&str], Readiness); 3] = [
        (&["ready"], Readiness::Ready),
        (PARTIAL, Readiness::PartiallyReady),
        (&["not ready"], Readiness::NotReady),
    ];
    lookup(text, &table)
}

/// "None", perhaps with a comment. "None of the tests pass" and "No error handling" are not.
pub fn is_none(text: &str) -> bool {
    const THINGS: [&str; 10] = [
        "issues",
        "blockers",
        "errors",
        "warnings",
        "regressions",
        "failures",
        "findings",
        "problems",
        "gaps",
        "failing",
    ];
    const VERBS: [&str; 14] = [
        "found",
        "remaining",
        "detected",
        "encountered",
        "occurred",
        "during",
        "present",
        "identified",
        "observed",
        "reported",
        "noted",
        "were",
        "to",
        "all",
    ];
    let clause = text.split(['.', ',', ';', ':', '(', '—', '–']).next().unwrap_or_default();
    let key = opening(clause.split(" - ").next().unwrap_or_default());
    let words: Vec<&str> = key
        .trim_start_matches("there are ")
        .trim_start_matches("there were ")
        .split_whitespace()
        .collect();
    let ends = |rest: &[&str]| rest.first().is_none_or(|word| VERBS.contains(word));
    match words[..] {
        [] => !text.contains(char::is_alphanumeric),
        ["n", "a", ..] | ["not", "applicable", ..] | ["no"] => true,
        ["0"] => !text.contains('.'),
        [
            "build" | "compiled" | "compilation",
            ..,
            "without" | "no" | "0",
            "errors" | "warnings",
        ] => !key.contains("fail") && !key.contains(" and "),
        ["none" | "nothing", ref rest @ ..] => ends(rest),
        ["no" | "0" | "zero", ref rest @ ..] => {
            let thing = rest.iter().take(3).position(|word| THINGS.contains(word));
            !text.contains(", but ")
                && thing.is_some_and(|at| rest[at] == "failing" || ends(&rest[at + 1..]))
        }
        _ => false,
    }
}

/// The number that a text opens with, however its thousands are marked.
pub fn number(text: &str) -> Option<u32> {
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '-');
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let (whole, mut rest) = text.split_at(digits(text));
    let mut whole = whole.to_owned();
    while let Some(group) =
        rest.strip_prefix([',', '.', ' ', '_', '\'']).filter(|rest| digits(rest) == 3)
    {
        whole += &group[..3];
        rest = &group[3..];
    }
    whole.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_that_starts_like_none_is_still_a_finding() {
        for text in [
            "None.",
            "None — all pass",
            "No new issues found. Good.",
            "N/A",
            "—",
            "0 errors",
            "None encountered.",
            "No errors during the build.",
            "Build completed without errors.",
            "No blockers.",
            "None remaining.",
            "There are no critical issues.",
        ] {
            assert!(is_none(text), "{text}");
        }
        for text in [
            "None of the tests pass",
            "No error handling",
            "No errors are logged",
            "Compiled with 2 errors and no warnings",
            "No errors during the build, but the bundle has problems:",
            "0.1.0",
            ".env leaks",
        ] {
            assert!(!is_none(text), "{text}");
        }
    }

    #[test]
    fn a_severity_is_found_wherever_the_title_has_it() {
        for title in [
            "[Severity: High] Leak",
            "Leak (major)",
            "HIGH: Leak",
            "Severity: High — Leak",
            "Leak - High",
            "P1 Leak",
            "🟠 HIGH Leak",
        ] {
            assert_eq!(take_severity(title), (Some(Severity::High), "Leak".into()), "{title}");
        }
        assert_eq!(
            ["High memory use: cache", "WARNING logs are noisy"]
                .map(|title| take_severity(title).0),
            [None; 2]
        );
    }

    #[test]
    fn a_count_is_the_number_that_opens_the_value() {
        let read =
            ["1,204 checks", "22/22", "3, all slow", "unknown (at least 3)", "-1"].map(number);
        assert_eq!(read, [Some(1204), Some(22), Some(3), None, None]);
    }
}
