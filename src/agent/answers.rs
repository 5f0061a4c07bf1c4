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

/// For each of the `checks`: the worst that `message` says of it, with the words that follow. A line
/// that is in the prompt, also as a line of the diff, is not the reviewer's own.
pub fn read(message: &str, prompt: &str, checks: usize) -> Vec<Option<(Finding, String)>> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)^(?:[-*#`\s]|\d+[.)]\s)*(MET|UNMET|UNSURE)[\s*#]*(\d+)[*`]*\s*(?:[:\u2013\u2014-][*`\s]*(.*))?$")
            .expect("the pattern is valid")
    });
    let bare = |line: &'_ str| line.trim_start_matches(['+', '-']).trim().to_owned();
    let theirs: HashSet<String> = prompt.lines().map(bare).collect();
    let mut answers: Vec<Option<(Finding, String)>> = vec![None; checks];
    for line in message.lines().filter(|line| !theirs.contains(&bare(line))) {
        let Some(found) = LINE.captures(line.trim()) else { continue };
        let finding = match found[1].to_uppercase().as_str() {
            "MET" => Finding::Met,
            "UNMET" => Finding::Unmet,
            _ => Finding::Unsure,
        };
        let at = found[2].parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        if let Some(answer) = at.and_then(|at| answers.get_mut(at))
            && answer.as_ref().is_none_or(|(earlier, _)| finding >= *earlier)
        {
            let words = found.get(3).map_or("", |words| words.as_str());
            *answer = Some((finding, text::cut(&text::one_line(words), 1000)));
        }
    }
    answers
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
}
