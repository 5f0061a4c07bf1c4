//! What a Spec Kit `tasks.md` says about order, in its section on dependencies and on its items.
//!
//! A model has written that, so it is prose. What looks like order and is not understood earns a warning.

use std::sync::LazyLock;

use regex_lite::Regex;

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
static CLAUSE_END: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i) [-–—] |[;(]|\. |\bbut\b|, (?:can|may|no|independent)\b"));

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reference {
    /// With its area, which may be empty.
    Story(String, u32),
    Phase(u32),
    Item(u32),
}

pub fn references(text: &str) -> Vec<Reference> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)(-|–|through|to)?\s*(?:us|t)?(\d+)"));
    let mut found = Vec::new();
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
    static NOTE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)(?:depends on|requires|blocked by|\(after):? ([^)]*)"));
    NOTE.captures_iter(words).flat_map(|note| references(&note[1])).collect()
}

/// The rules in the sections on order, and each line there that names parts of the plan to no clear end.
pub fn of_sections(lines: &[Line<'_>]) -> (Vec<Rule>, Vec<(usize, Vec<Reference>)>) {
    static SECTION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^\W*(?:\w+ ){0,2}(?:dependenc|execution order|completion order)")
    });
    let mut rules = Vec::new();
    let mut unclear = Vec::new();
    let mut section = None;
    // What a heading or an outer item is about, for the lines below it.
    let mut topic = Vec::new();
    for line in lines.iter().filter(|line| line.kind != Kind::Comment && line.boxed().is_none()) {
        if let Some((level, title)) = line.heading() {
            section =
                section.filter(|own| level > *own).or(SECTION.is_match(title).then_some(level));
            topic = references(title);
        } else if section.is_some() {
            let mut found = of_line(line, &mut topic);
            let is_drawing = line.kind == Kind::Code && line.text.contains(['└', '├', '↓', '▼']);
            if found.is_empty()
                && (is_drawing || !DENIES.is_match(&line.text) && references(&line.text).len() > 1)
            {
                unclear.push((line.number, references(&line.text)));
            }
            rules.append(&mut found);
        }
    }
    (rules, unclear)
}

fn of_line(line: &Line<'_>, topic: &mut Vec<Reference>) -> Vec<Rule> {
    static PRIORITY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\((?:priority: )?p\d[^)]*\)"));
    let text = &PRIORITY.replace_all(&line.text, "");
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
    let mut rules = Vec::new();
    for clause in CLAUSE_END.split(rest).filter(|clause| !DENIES.is_match(clause)) {
        let mut steps = LEADS.split(clause);
        let first = steps.next().unwrap_or_default();
        let mut earlier = references(first);
        if WAITS.is_match(first) {
            rules.push(rule(&subject, &earlier));
            earlier.clear();
        }
        if earlier.is_empty() {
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
            ("### US3\n- Depends on: US2", "3<2"),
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
