//! What a Spec Kit `tasks.md` says about order, in its section on dependencies and on its items.
//!
//! A model has written that, so it is prose. What looks like order and is not understood earns a warning.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::checklist::Line;
use super::task::pattern;
use crate::markdown::Kind;

/// An optional area, a kind, and one or more numbers.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:([a-z]+)-)?(user stor(?:y|ies)|stor(?:y|ies)|us|phases?|t)[ -]*(\d+(?:\s*(?:,|&|/|\+|and|-|–|through|to)\s*(?:and )?(?:us|t)?\d+\b)*)",
    )
});
static WAITS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)depend|requir|\bafter\b|\bneeds?\b|builds? (?:up)?on|blocked by|extends|\buses\b|←",
    )
});
static LEADS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\bblocks\b|\bbefore\b|\bthen\b|→|-+>|─+[>►▶]"));
static DENIES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b(?:no|not|none|may|independent\w*|parallel\w*|without|any order)\b")
});
/// Other ways to say "blocks" and "after".
static SYNONYMS: LazyLock<[(Regex, &str); 2]> = LazyLock::new(|| {
    [
        (
            pattern(
                r"(?i)\b(?:(?:required|needed|used) (?:by|for)|(?:dependency|prerequisite) (?:of|for))\b",
            ),
            "blocks",
        ),
        (
            pattern(
                r"(?i)\b(?:can)?not \w+ (?:before|until)\b|\b(?:(?:may|can)\b[\w ]*)?(?:in parallel|independently|in any order)[\w ]*? (?:after|once)\b",
            ),
            "after",
        ),
    ]
});
static ASIDE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\(([^()]*)\)"));
static CLAUSE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i) [-–—] |;|\. |\bbut\b"));

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reference {
    /// With its area, which may be empty.
    Story(String, u32),
    /// All of them, as far as the order of the file allows.
    Stories,
    Phase(u32),
    Item(u32),
}

pub fn references(text: &str) -> Vec<Reference> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)(-|–|through|to)?\s*(?:us|t)?(\d+)"));
    static ALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\ball (?:\w+ ){0,2}stories"));
    let mut found = Vec::from_iter(ALL.is_match(text).then_some(Reference::Stories));
    for parts in REFERENCE.captures_iter(text) {
        let area = parts.get(1).map_or("", |area| area.as_str()).to_lowercase();
        let mut last = 0;
        for number in NUMBER.captures_iter(&parts[3]) {
            let Ok(end) = number[2].parse::<u32>() else { continue };
            let is_range = number.get(1).is_some() && (1..500).contains(&end.saturating_sub(last));
            found.extend((if is_range { last + 1 } else { end }..=end).map(|number| {
                match parts[2].to_lowercase().as_str() {
                    "t" => Reference::Item(number),
                    "phase" | "phases" => Reference::Phase(number),
                    _ => Reference::Story(area.clone(), number),
                }
            }));
            last = end;
        }
    }
    found
}

/// The first ones wait for the others.
pub struct Rule {
    pub line: usize,
    pub waiting: Vec<Reference>,
    pub needed: Vec<Reference>,
}

/// What an item says that it depends on.
pub fn of_item(words: &str) -> Vec<Reference> {
    static NOTE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:depends on|dependencies|requires|blocked by|\(after)[*:]* ([^);]*)")
    });
    NOTE.captures_iter(words).flat_map(|note| references(undenied(&note[1]))).collect()
}

/// A clause, up to any word that takes it back.
fn undenied(clause: &str) -> &str {
    DENIES.find(clause).map_or(clause, |denial| &clause[..denial.start()])
}

/// The rules in the sections on order, and each line there that names parts of the plan to no clear end.
pub fn of_sections(lines: &[Line<'_>]) -> (Vec<Rule>, Vec<(usize, Vec<Reference>)>) {
    static SECTION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^\W*(?:\w+ ){0,2}(?:dependenc|execution order|completion order|依存|依賴|依赖|相依)",
        )
    });
    let mut rules = Vec::new();
    let mut unclear = Vec::new();
    let mut section = None;
    // What a heading or an outer item is about, for the lines below it.
    let mut topic = Vec::new();
    // The same at the last lead-in, since each item of its list may change the topic.
    let mut topic_of_list = Vec::new();
    for line in lines.iter().filter(|line| line.kind != Kind::Comment && line.boxed().is_none()) {
        if let Some((level, title)) = line.heading() {
            section =
                section.filter(|own| level > *own).or(SECTION.is_match(title).then_some(level));
            topic = references(title);
        } else if section.is_some() {
            if line.lead_in.is_none() {
                topic_of_list.clone_from(&topic);
            }
            let mut found = of_line(line, &line.text, &mut topic);
            if found.is_empty() && line.lead_in.is_some() && !DENIES.is_match(&line.text) {
                found = of_line(line, &line.sentence(), &mut topic_of_list.clone());
            }
            let is_unclear = match line.kind {
                Kind::Code => line.text.contains(['└', '├', '↓', '▼']),
                _ => !DENIES.is_match(&line.text) && is_about_several(&line.text),
            };
            if found.is_empty() && is_unclear {
                unclear.push((line.number, references(&line.text)));
            }
            rules.append(&mut found);
        }
    }
    (rules, unclear)
}

/// Whether it names stories or phases in more than one place. One list of them says nothing of their order.
fn is_about_several(text: &str) -> bool {
    REFERENCE.captures_iter(text).filter(|parts| !parts[2].eq_ignore_ascii_case("t")).count() > 1
}

/// Each aside in brackets becomes a clause of its own, unless it only says what is meant.
fn plainly(text: &str) -> String {
    let mut asides = String::new();
    let mut text = ASIDE
        .replace_all(text, |aside: &Captures<'_>| {
            let is_clause = [&WAITS, &LEADS, &DENIES].iter().any(|words| words.is_match(&aside[1]));
            asides.extend(is_clause.then(|| format!("; {}", &aside[1])));
            if is_clause { String::new() } else { format!(" {} ", &aside[1]) }
        })
        .into_owned();
    text += &asides;
    SYNONYMS.iter().fold(text, |text, (words, word)| words.replace_all(&text, *word).into_owned())
}

fn of_line(line: &Line<'_>, text: &str, topic: &mut Vec<Reference>) -> Vec<Rule> {
    let text = &plainly(text);
    let rule = |waiting: &[Reference], needed: &[Reference]| Rule {
        line: line.number,
        waiting: waiting.to_vec(),
        needed: needed.to_vec(),
    };
    let marks = [WAITS.find(text), LEADS.find(text), DENIES.find(text)];
    let start = marks.iter().flatten().map(regex_lite::Match::start).chain(text.find(':')).min();
    let (head, rest) = text.split_at(start.unwrap_or(text.len()));
    let mut subject = references(head);
    if subject.is_empty() {
        subject.clone_from(topic);
    } else if references(rest).is_empty() && !line.whole.starts_with(char::is_whitespace) {
        topic.clone_from(&subject);
    }
    let or_subject = |named: Vec<Reference>| if named.is_empty() { subject.clone() } else { named };
    let mut rules = Vec::new();
    for clause in CLAUSE_END.split(rest).map(undenied) {
        let mut steps = LEADS.split(clause);
        let first = steps.next().unwrap_or_default();
        let mut earlier = or_subject(references(first));
        if let Some(verb) = WAITS.find(first) {
            let [before, after] = [&first[..verb.start()], &first[verb.end()..]].map(references);
            let means_subject = first.trim_end_matches(['.', ' ']).ends_with(" it");
            rules.push(rule(&or_subject(before), if means_subject { &subject } else { &after }));
            earlier.clone_from(&subject);
        }
        for later in steps.map(references).filter(|later| !later.is_empty()) {
            rules.push(rule(&later, &earlier));
            earlier = later;
        }
    }
    rules.retain(|rule| !rule.waiting.is_empty() && !rule.needed.is_empty());
    rules
}

#[cfg(test)]
mod tests {
    use super::super::checklist::lines;
    use super::*;

    #[test]
    fn prose_about_order_is_read_as_it_is_meant() {
        for (text, expected) in [
            ("- **User Story 2 (P2)**: Depends on US1 (needs accounts)", "2<1"),
            (
                "- US4: Can start after Foundational - May integrate with US1/US2 but should be independent",
                "",
            ),
            ("- **US4** requires US1-US3; independent of US5", "4<1 4<2 4<3"),
            ("- User Stories 2 and 3 depend on User Story 1", "2<1 3<1"),
            ("- US1 blocks US3, but not US2", "3<1"),
            ("US1 (P1) → US2 (P2) -> US3", "2<1 3<2"),
            ("- US3: No dependencies on US1", ""),
            ("- US3: Depends on US1 (player) and US2 (bubble)", "3<1 3<2"),
            ("- US2 and US3 can run in parallel after US1 completes", "2<1 3<1"),
            ("- US2: Depends on US1 and can run in parallel with US3", "2<1"),
            ("- US2 must not start before US1", "2<1"),
            ("- US1 is required by US2", "2<1"),
            ("- US1: BLOCKING - all other stories depend on it", "0<1"),
            ("- US1, US2, US3 can be worked on by different people after Foundational", ""),
            ("### US3\n- Depends on: US2", "3<2"),
            ("- US3 depends on:\n  - US1 (accounts)\n  - US2\n- US4", "3<1 3<2"),
            ("### US3\n**Depends on:**\n\n- US1\n- US2", "3<1 3<2"),
            ("- **US3**\n  - Blocks:\n    - US4", "4<3"),
            ("Dependencies:\n- US1: none\n- US2\n- US3 needs US1", "3<1"),
        ] {
            let text =
                format!("## Dependencies & Execution Order\n{text}\n## Notes\nUS8 needs US9");
            let (rules, unclear) = of_sections(&lines(&text));
            let number =
                |it: &Reference| if let Reference::Story(_, number) = it { *number } else { 0 };
            let pairs = rules.iter().flat_map(|rule| {
                rule.waiting.iter().flat_map(|one| {
                    rule.needed
                        .iter()
                        .map(move |other| format!("{}<{}", number(one), number(other)))
                })
            });
            assert_eq!(
                (pairs.collect::<Vec<_>>().join(" "), unclear.len()),
                (expected.to_owned(), 0),
                "{text}"
            );
        }
    }
}
