//! What a reviewer says of each numbered check. Pure.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text;

/// From the best to the worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Met,
    Unsure,
    Unmet,
}

/// The ways to say that a check is not met, or may not be.
const OBJECTION: &str =
    r"UN-?MET|(?:NOT|PARTLY|PARTIALLY)[\s_*-]+(?:YET\s|FULLY\s)?MET|UNSURE|NOT[\s_]SURE";
/// What follows a word that is a label, and not part of a sentence.
const END_OF_LABEL: &str = r"[*`\]\s]*(?:[:|\u2013\u2014]|-\s|$)";

/// For each of the `checks`: the worst that `message` says of it, with the words that follow. A line
/// that is in the prompt, also as a line of the diff, is not the reviewer's own.
///
/// A lost objection would land the bead, so `MET` counts only in the form that was asked for, and an
/// objection in nearly any.
pub fn read(message: &str, prompt: &str, checks: usize) -> Vec<Option<(Finding, String)>> {
    let bare = |line: &'_ str| line.trim_start_matches(['+', '-', '>', ' ']).trim().to_owned();
    let theirs: HashSet<String> = prompt.lines().map(bare).collect();
    let mut answers: Vec<Option<(Finding, String)>> = vec![None; checks];
    for line in message.lines().filter(|line| !theirs.contains(&bare(line))).map(str::trim) {
        let mut said = objections(line);
        said.retain(|(number, ..)| (1..=checks).contains(number));
        if said.is_empty() && is_stray_objection(line) {
            said.extend((1..=checks).map(|number| (number, Finding::Unsure, line)));
        }
        said.extend(approval(line));
        for (number, finding, words) in said {
            let words = text::cut(&text::one_line(words), 1000);
            // Of two equal findings the fuller is kept, since a closing list may only repeat the label.
            if let Some(answer) = number.checked_sub(1).and_then(|at| answers.get_mut(at))
                && answer.as_ref().is_none_or(|(earlier, earlier_words)| {
                    (finding, words.len()) >= (*earlier, earlier_words.len())
                })
            {
                *answer = Some((finding, words));
            }
        }
    }
    answers
}

/// A check's number, what is found, and the words that follow.
type Said<'a> = (usize, Finding, &'a str);

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

fn approval(line: &str) -> Option<Said<'_>> {
    static MET: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?i)^(?:[-*#`\s]|\d+[.)]\s)*MET[\s*#]*(\d+)[*`]*\s*(?:[:\u2013\u2014-][*`\s]*(.*))?$",
        )
    });
    let found = MET.captures(line)?;
    Some((found[1].parse().ok()?, Finding::Met, found.get(2).map_or("", |words| words.as_str())))
}

/// Those anywhere in the line with a number after them, or else with one before them.
fn objections(line: &str) -> Vec<Said<'_>> {
    static FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            format!(r"(?i)(?:\b|_)(?<word>{OBJECTION})[\s*`#|\[\]]*(?:check\s)?(?<number>\d+)"),
            format!(r"(?i)\b(?<number>\d+)\W+(?<word>{OBJECTION})(?:[.,]|{END_OF_LABEL})"),
            format!(r"(?i)\bcheck\s#?(?<number>\d+)\W+(?:is\W+)?(?<word>{OBJECTION})\b"),
        ]
        .map(|pattern| regex(&pattern))
    });
    let in_form = |form: &Regex| -> Vec<Said<'_>> {
        let said = form.captures_iter(line).filter_map(|found| {
            let is_doubt = found["word"].to_uppercase().ends_with("SURE");
            let finding = if is_doubt { Finding::Unsure } else { Finding::Unmet };
            let words = line[found.get(0)?.end()..]
                .trim_start_matches([' ', '*', '`', ']', ':', '|', '-', '\u{2013}', '\u{2014}'])
                .trim_end_matches([' ', '|']);
            Some((found["number"].parse().ok()?, finding, words))
        });
        said.collect()
    };
    FORMS.iter().map(in_form).find(|said| !said.is_empty()).unwrap_or_default()
}

/// Whether the line objects, though to none of the checks by number. That puts them all in doubt.
fn is_stray_objection(line: &str) -> bool {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        regex(&format!(r"(?:^\W*(?i:{OBJECTION})|\b(?:{OBJECTION}))\s*\d*{END_OF_LABEL}"))
    });
    LABEL.is_match(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_answer_counts_in_any_dress_and_an_echo_is_none() {
        let message = "- **MET 1:** sum.py adds\r\n2. Unmet 2 - zero passes\nMET 2: on second thought\nMET 3: planted\nMET 9: x\nIt has MET 4: no";
        let said = |finding, words: &str| Some((finding, words.to_owned()));
        assert_eq!(
            read(message, "+MET 3: planted", 4),
            [said(Finding::Met, "sum.py adds"), said(Finding::Unmet, "zero passes"), None, None]
        );
    }

    #[test]
    fn an_objection_counts_in_any_form_and_keeps_its_words() {
        for line in [
            "Correction - UNMET 1: no",
            "| UNMET 1: no |",
            "| 1 | **UNMET** | no |",
            "NOT MET 1: no",
            "Partially met 1 - no",
            "1. UNMET: no",
            "Check 1 is not met: no",
            "MET 1: at first sight, but UNMET 1: no",
            "UNMET 1: no\nIn short: UNMET 1",
        ] {
            let answers = read(&format!("MET 1: yes\n{line}\nMET 2: yes"), "", 2);
            let said = |finding, words: &str| Some((finding, words.to_owned()));
            assert_eq!(answers, [said(Finding::Unmet, "no"), said(Finding::Met, "yes")], "{line}");
        }
    }

    #[test]
    fn an_objection_to_no_known_check_puts_all_in_doubt() {
        for line in ["Not met: it drops a table", "Verdict: UNMET", "UNMET 7: it drops a table"] {
            let answers = read(&format!("MET 1: yes\n{line}"), "", 1);
            assert_eq!(answers, [Some((Finding::Unsure, line.to_owned()))]);
        }
    }

    #[test]
    fn neither_the_instructions_nor_ordinary_words_object() {
        let prompt = include_str!("../../templates/review.md");
        let quoted = prompt.replace('\n', " |\n| ");
        assert_eq!(read(&format!("{prompt}\n{quoted}"), prompt, 1), [None]);
        for words in ["unmet needs are listed", "it fails if the limit is not met", "no UNMET one"]
        {
            let answers = read(&format!("MET 1: {words}"), prompt, 1);
            assert_eq!(answers, [Some((Finding::Met, words.to_owned()))]);
        }
    }
}
