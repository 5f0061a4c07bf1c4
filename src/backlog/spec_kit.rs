//! Spec Kit's `tasks.md`: a bead for each phase.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::task::{Contents, Fault, Spot, State, Task, bead_name};
use crate::markdown::{self, Kind};

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

static PHASE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\W*(?:final phase|phase\s*(\d+(?:\.\d+)*[a-z]?|[a-z]+))\b"));
static CHECKBOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[\s*(\S?)\s*\](?:$|[^(\[:])"));
static TASK_ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\[[^\]]*\]\W*T(\d+|XXX)"));
static STORY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(?:user stor(?:y|ies)|story|us)[ -]*(\d+)"));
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
    stories: Vec<String>,
}

impl Phase {
    /// The user story that it builds, by its title or else by all its items.
    fn story(&self) -> Option<String> {
        let tagged = self.stories.first().filter(|first| {
            self.stories.len() == self.items && self.stories.iter().all(|story| story == *first)
        });
        captured(&STORY, &self.title).or_else(|| tagged.cloned())
    }
}

fn captured(pattern: &Regex, text: &str) -> Option<String> {
    Some(pattern.captures(text)?.get(1)?.as_str().to_lowercase())
}

/// `source` names the beads, and `path` is where the agent finds the file.
pub fn read(text: &str, source: &str, path: Option<&str>) -> Result<Contents, Fault> {
    let (phases, warnings) = phases(text);
    if phases.is_empty() {
        return Err(Spot::at(0).fault(
            "this is not a backlog: it is not JSON, and has no `## Phase N: Title` with items such as `- [ ] T001 text` under it",
        ));
    }
    let context = path.map(|path| format!("This is one phase of {path}. Do only this phase.\n\n"));
    let mut tasks = Vec::new();
    let mut uses = HashMap::new();
    // A phase that is no user story waits for all before it. Stories wait only for such phases, and
    // for earlier parts of the same story.
    let mut barrier = None::<String>;
    let mut stories = Vec::<(String, String)>::new();
    for phase in phases {
        let count = *uses.entry(phase.label.clone()).and_modify(|count| *count += 1).or_insert(1);
        let repeat = if count > 1 { format!("-{count}") } else { String::new() };
        let bead = bead_name(source, &format!("phase-{}{repeat}", phase.label));
        let story = phase.story();
        let earlier =
            stories.iter().filter(|(other, _)| story.as_ref().is_none_or(|story| story == other));
        let mut after: Vec<String> = earlier.map(|(_, bead)| bead.clone()).collect();
        if after.is_empty() {
            after.extend(barrier.clone());
        }
        match story {
            _ if phase.open == 0 => {}
            Some(story) => stories.push((story, bead.clone())),
            None => (barrier, stories) = (Some(bead.clone()), Vec::new()),
        }
        tasks.push(Task {
            bead,
            spot: Spot::at(phase.offset),
            text: context.clone().unwrap_or_default() + phase.text.trim().trim_end_matches("\n---"),
            state: if phase.open == 0 { State::Finished } else { State::Open },
            after,
            priority: captured(&PRIORITY, &phase.title).and_then(|digit| digit.parse().ok()),
            title: phase.title,
            checks: Vec::new(),
            ..Task::default()
        });
    }
    Ok(Contents { is_tracker: false, tasks, warnings })
}

/// The phases that have items, and warnings about the open items that are in none.
fn phases(text: &str) -> (Vec<Phase>, Vec<String>) {
    let mut phases = Vec::new();
    let mut current = None::<Phase>;
    let mut outside = Vec::new();
    let mut placeholders = Vec::new();
    let mut offset = 0;
    let scanned = markdown::scan(text.lines().map(str::as_bytes));
    for (index, (whole, (kind, line))) in text.lines().zip(scanned).enumerate() {
        let start = offset;
        offset += whole.len() + 1;
        let title = line.trim_start_matches('#');
        let level = line.len() - title.len();
        if kind == Kind::Prose && level > 0 {
            let title = title.trim_end_matches('#').trim();
            let starts_phase = PHASE.is_match(title);
            // A phase that only groups others, as a title may, gives way to the first of them.
            let is_over =
                |phase: &mut Phase| level <= phase.level || (starts_phase && phase.items == 0);
            phases.extend(current.take_if(is_over));
            if current.is_none() && starts_phase {
                let label = captured(&PHASE, title).unwrap_or_else(|| "final".into());
                let title = title.to_owned();
                current = Some(Phase { label, title, level, offset: start, ..Phase::default() });
                continue;
            }
        }
        let item = markdown::item(&line).filter(|_| kind == Kind::Prose).unwrap_or_default();
        let is_open =
            captured(&CHECKBOX, item).map(|mark| !["x", "✓", "✔", "✅"].contains(&&*mark));
        match (captured(&TASK_ID, item).as_deref(), &mut current) {
            (Some("xxx"), _) => placeholders.push((index + 1).to_string()),
            (Some(_), None) if is_open == Some(true) => outside.push((index + 1).to_string()),
            (_, Some(phase)) if kind != Kind::Comment => {
                phase.text.extend([whole.trim_end(), "\n"]);
                if let Some(is_open) = is_open {
                    phase.items += 1;
                    phase.open += usize::from(is_open);
                    phase.stories.extend(captured(&STORY, item));
                }
            }
            _ => {}
        }
    }
    phases.extend(current);
    phases.retain(|phase| phase.items > 0);
    let skipped = [(outside, "open items outside any phase"), (placeholders, "TXXX placeholders")];
    let warnings = skipped.iter().filter(|(lines, _)| !lines.is_empty()).map(|(lines, what)| {
        format!("{what} are not imported: line {}", crate::text::some_of(lines))
    });
    (phases, warnings.collect())
}
