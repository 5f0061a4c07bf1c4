//! Spec Kit's `tasks.md`: a bead for each phase.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::checklist::{Line, left_out};
use super::spec_kit_order::{self as order, Reference, Rule};
use super::task::{Contents, Spot, State, Task, bead_name, pattern};
use crate::markdown::Kind;
use crate::text;

static PHASE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\W*(?:final phase|phase\s*(\d+(?:\.\d+)*[a-z]?|[a-z]+))\b"));
static TASK_ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*T(\d+|XXX)"));
static NOTE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*(?:depend|requires)"));
static PRIORITY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:priority\W*|\()p(\d)\b"));

#[derive(Default)]
struct Phase {
    label: String,
    title: String,
    level: usize,
    offset: usize,
    text: String,
    items: usize,
    open: usize,
    /// The user story that each item names, if it names one.
    stories: Vec<Reference>,
    /// The numbers of its items.
    ids: Vec<u32>,
    /// What it and its open items depend on, by their line.
    needs: Vec<(usize, Vec<Reference>)>,
}

fn story_in(text: &str) -> Option<Reference> {
    order::references(text).into_iter().find(|it| matches!(it, Reference::Story(..)))
}

impl Phase {
    /// The user story that it builds, by all its items or else by its title.
    fn story(&self) -> Option<Reference> {
        let tagged = self.stories.first().filter(|first| {
            self.stories.len() == self.items && self.stories.iter().all(|story| story == *first)
        });
        tagged.cloned().or_else(|| story_in(&self.title))
    }

    fn take(&mut self, line: &Line<'_>) {
        self.text.extend([line.whole, "\n"]);
        let Some((is_open, words)) = line.boxed() else {
            let is_note = line.kind == Kind::Prose && NOTE.is_match(&line.text);
            if is_note || line.lead_in.is_some() {
                self.needs.push((line.number, order::of_item(&line.sentence())));
            }
            return;
        };
        self.items += 1;
        self.open += usize::from(is_open);
        self.stories.extend(story_in(words));
        self.ids.extend(captured(&TASK_ID, words).and_then(|id| id.parse::<u32>().ok()));
        self.needs.extend(is_open.then(|| (line.number, order::of_item(words))));
    }
}

fn captured(pattern: &Regex, text: &str) -> Option<String> {
    Some(pattern.captures(text)?.get(1)?.as_str().to_lowercase())
}

/// `source` names the beads, and `path` is where the agent finds the file. `None` if it has no phases,
/// or is a plain checklist: one that is not called `tasks.md`, and has no ids such as `T001`.
pub fn read(
    lines: &[Line<'_>],
    source: &str,
    path: Option<&str>,
    is_called_tasks: bool,
) -> Option<Contents> {
    let (phases, mut warnings) = phases(lines);
    if !phases.iter().any(|phase| is_called_tasks || !phase.ids.is_empty()) {
        return None;
    }
    let mut after = usual_order(&phases);
    warnings.extend(add_stated_order(lines, &phases, &mut after));
    let mut uses = HashMap::new();
    let mut name = |phase: &Phase| {
        let count = *uses.entry(phase.label.clone()).and_modify(|count| *count += 1).or_insert(1);
        let repeat = if count > 1 { format!("-{count}") } else { String::new() };
        bead_name(source, &format!("phase-{}{repeat}", phase.label))
    };
    let names: Vec<String> = phases.iter().map(&mut name).collect();
    let context = path.map(|path| format!("This is one phase of {path}. Do only this phase.\n\n"));
    let task = |(at, phase): (usize, Phase)| Task {
        bead: names[at].clone(),
        spot: Spot::at(phase.offset),
        text: context.clone().unwrap_or_default() + phase.text.trim().trim_end_matches("\n---"),
        state: if phase.open == 0 { State::Finished } else { State::Open },
        after: after[at].iter().map(|other| names[*other].clone()).collect(),
        priority: captured(&PRIORITY, &phase.title).and_then(|digit| digit.parse().ok()),
        title: phase.title,
        ..Task::default()
    };
    Some(Contents {
        tasks: phases.into_iter().enumerate().map(task).collect(),
        warnings,
        ..Contents::default()
    })
}

/// For each phase, the places of those that it waits for.
type Order = Vec<BTreeSet<usize>>;

/// A phase that is no user story waits for all before it. Stories wait only for such phases, and for
/// earlier parts of the same story.
fn usual_order(phases: &[Phase]) -> Order {
    let mut barrier = None;
    let mut stories = Vec::<(Reference, usize)>::new();
    let mut order = Vec::new();
    for (at, phase) in phases.iter().enumerate() {
        let story = phase.story();
        let earlier =
            stories.iter().filter(|(other, _)| story.as_ref().is_none_or(|story| story == other));
        let mut after: BTreeSet<usize> = earlier.map(|(_, other)| *other).collect();
        if after.is_empty() {
            after.extend(barrier);
        }
        match story {
            _ if phase.open == 0 => {}
            Some(story) => stories.push((story, at)),
            None => (barrier, stories) = (Some(at), Vec::new()),
        }
        order.push(after);
    }
    order
}

fn waits_for(order: &Order, one: usize, other: usize) -> bool {
    let mut seen = BTreeSet::new();
    let mut pending = vec![one];
    while let Some(at) = pending.pop() {
        pending.extend(order[at].iter().filter(|next| seen.insert(**next)));
    }
    seen.contains(&other)
}

/// Returns a warning about the lines that could not be used.
fn add_stated_order(lines: &[Line<'_>], phases: &[Phase], order: &mut Order) -> Option<String> {
    let stories: Vec<Option<Reference>> = phases.iter().map(Phase::story).collect();
    let is_meant = |at: usize, reference: &Reference| match (reference, &stories[at]) {
        (Reference::Story(area, number), Some(Reference::Story(own_area, own))) => {
            number == own && (area.is_empty() || own_area.is_empty() || area == own_area)
        }
        (Reference::Story(..), _) => false,
        (Reference::Stories, story) => story.is_some(),
        (Reference::Phase(number), _) => phases[at].label == number.to_string(),
        (Reference::Item(id), _) => phases[at].ids.contains(id),
    };
    let open_phases = |references: &[Reference]| -> Vec<usize> {
        let open = (0..phases.len()).filter(|at| phases[*at].open > 0);
        open.filter(|at| references.iter().any(|reference| is_meant(*at, reference))).collect()
    };
    let (rules, unclear) = order::of_sections(lines);
    let of_items = phases.iter().enumerate().flat_map(|(at, phase)| {
        phase.needs.iter().map(move |(line, needed)| (*line, vec![at], needed, false))
    });
    let of_sections = rules.iter().map(|Rule { line, waiting, needed }| {
        (*line, open_phases(waiting), needed, waiting.contains(&Reference::Stories))
    });
    let mut unused = BTreeSet::new();
    for (line, waiting, needed, all_wait) in of_items.chain(of_sections) {
        let keeps_to_file = all_wait || needed.contains(&Reference::Stories);
        let needed = open_phases(needed);
        let pairs = waiting.iter().flat_map(|one| needed.iter().map(|other| (*one, *other)));
        for (one, other) in pairs.filter(|(one, other)| !keeps_to_file || other < one) {
            if waits_for(order, other, one) {
                unused.insert(line);
            } else if one != other && !waits_for(order, one, other) {
                order[one].insert(other);
            }
        }
    }
    // Such a line matters only if it names a phase that could still stand beside another.
    let is_beside = |one: usize, other: usize| {
        one != other
            && phases[other].open > 0
            && !waits_for(order, one, other)
            && !waits_for(order, other, one)
    };
    for (line, references) in unclear {
        let named = open_phases(&references);
        let others = if references.len() > 1 { named.clone() } else { (0..phases.len()).collect() };
        unused.extend(
            named
                .iter()
                .any(|one| others.iter().any(|other| is_beside(*one, *other)))
                .then_some(line),
        );
    }
    let numbers: Vec<String> = unused.iter().map(ToString::to_string).collect();
    (!numbers.is_empty()).then(|| {
        format!(
            "some words on order are not used, at line {}; write them as `US2 depends on US1`",
            text::some_of(&numbers)
        )
    })
}

/// The phases that have items, and warnings about the open items that are in none.
fn phases(lines: &[Line<'_>]) -> (Vec<Phase>, Vec<String>) {
    let mut phases = Vec::new();
    let mut current = None::<Phase>;
    let mut outside = Vec::new();
    let mut placeholders = Vec::new();
    // Boxes that are no items, each with the offset of its phase. Only an open phase shows them to an agent.
    let mut unread = Vec::new();
    for line in lines {
        if let Some((level, title)) = line.heading() {
            let starts_phase = PHASE.is_match(title);
            // A phase that only groups others, as a title may, gives way to the first of them.
            let is_over =
                |phase: &mut Phase| level <= phase.level || (starts_phase && phase.items == 0);
            phases.extend(current.take_if(is_over));
            if current.is_none() && starts_phase {
                let label = captured(&PHASE, title).unwrap_or_else(|| "final".into());
                current = Some(Phase {
                    label,
                    title: title.to_owned(),
                    level,
                    offset: line.offset,
                    ..Phase::default()
                });
                continue;
            }
        }
        let id = line.boxed().and_then(|(_, words)| captured(&TASK_ID, words));
        match &mut current {
            _ if id.as_deref() == Some("xxx") => placeholders.push(line),
            Some(phase) if line.kind != Kind::Comment => {
                phase.take(line);
                unread
                    .extend((line.looks_open() && !line.is_open()).then_some((phase.offset, line)));
            }
            None if line.looks_open() => outside.push(line),
            _ => {}
        }
    }
    phases.extend(current);
    phases.retain(|phase| phase.items > 0);
    unread.retain(|(offset, _)| {
        !phases.iter().any(|phase| phase.offset == *offset && phase.open > 0)
    });
    outside.extend(unread.into_iter().map(|(_, line)| line));
    outside.sort_by_key(|line| line.number);
    let skipped = [("open items outside any phase", outside), ("TXXX placeholders", placeholders)];
    (
        phases,
        skipped.into_iter().filter_map(|(what, lines)| left_out(what, lines.into_iter())).collect(),
    )
}
