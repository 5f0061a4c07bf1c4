//! What a checklist says about order, as in `Depends on: Task 2` or `(after Build the parser)`.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::task::{State, Task, chain, pattern};
use crate::model::BeadId;
use crate::model::schedule::{self, Schedule};
use crate::text::{self, letters};

/// Words that are surely about order, or else words that may be.
static NOTE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:(\bdepends on|\bblocked by|\b(?:dependencies|depends|prerequisites?|requires|needs|after|before|blocks)\**:|\((?:after|requires|needs|before|blocks)\b)|\b(after|requires|needs|before|blocks)\b)[*:\s]*",
    )
});
static NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\W*(?:task|iteration)s?\s*\d+(?:\.\d+)*(?:(?:[\s,&]|and|task|iteration)+\d+(?:\.\d+)*)*",
    )
});
static NOTHING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^[-–—*_.\s]*(?:(?:none|nothing|n/a)\b|$)"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d+(?:\.\d+)*"));

/// A line of the file, with the place of the task that it is part of.
pub struct Said {
    pub line: usize,
    pub task: Option<usize>,
    pub text: String,
}

/// The places of the tasks, by their number and by their words. `None` if several share those.
#[derive(Default)]
struct Index(HashMap<String, Option<usize>>);

impl Index {
    fn of(tasks: &[Task]) -> Self {
        let mut index = Self::default();
        for (at, task) in tasks.iter().enumerate() {
            let note = NOTE.captures_iter(&task.title).find_map(|note| note.get(1));
            let mut words = &task.title[..note.map_or(task.title.len(), |note| note.start())];
            if let Some(label) = NUMBERS.find(words) {
                for number in NUMBER.find_iter(label.as_str()) {
                    index.add(format!("#{}", number.as_str()), at);
                }
                words = &words[label.end()..];
            }
            index.add(letters(words).collect(), at);
        }
        index
    }

    fn add(&mut self, key: String, at: usize) {
        self.0.entry(key).and_modify(|place| *place = None).or_insert(Some(at));
    }

    /// `None` unless all that the phrase names is found.
    fn find(&self, phrase: &str) -> Option<Vec<usize>> {
        static AND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)[,;]\s*(?:and )?| and | & "));
        static RANGE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?i)^\s*(?:-|–|to|through)\s*\d|(?:task|iteration)\s*\d"));
        let by_words = |words: &str| *self.0.get(&letters(words).collect::<String>())?;
        if let Some(label) = NUMBERS.find(phrase) {
            if RANGE.is_match(&phrase[label.end()..]) {
                return None;
            }
            let numbers = NUMBER.find_iter(label.as_str());
            return numbers.map(|number| *self.0.get(&format!("#{}", number.as_str()))?).collect();
        }
        match by_words(phrase) {
            Some(at) => Some(vec![at]),
            None => AND.split(phrase).map(by_words).collect(),
        }
    }
}

/// What follows a word on order, up to the bracket that closes the note.
fn phrase(rest: &str) -> String {
    const LONGEST: usize = 500;
    let mut depth = 0;
    let is_inside = |c: &char| {
        depth += i32::from(*c == '(') - i32::from(*c == ')');
        depth >= 0
    };
    rest.chars().take(LONGEST).take_while(is_inside).collect()
}

/// Puts each task after those that it needs, and chains the open ones. Returns a warning about the
/// lines that could not be used.
pub fn apply(tasks: &mut Vec<Task>, lines: &[Said]) -> Option<String> {
    // The sentence is denied, or is about another task than the one in which it stands.
    static IS_INDIRECT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:\bnot|n't|\bnever|\bno longer)\b[\w ]*$|(?:task|iteration)\s*\d+[* ]*$")
    });
    let index = Index::of(tasks);
    let mut unused = BTreeSet::new();
    for Said { line, task, text } in lines {
        for note in NOTE.captures_iter(text) {
            let Some(verb) = note.get(1).or(note.get(2)) else { continue };
            let phrase = phrase(&text[verb.start() + note[0].len()..]);
            if NOTHING.is_match(&phrase) {
                continue;
            }
            let named = index.find(&phrase);
            if named.is_none() && note.get(1).is_none() {
                continue;
            }
            let is_direct = !IS_INDIRECT.is_match(&text[..verb.start()]);
            let (Some(own), Some(named), true) = (*task, named, is_direct) else {
                unused.insert(*line);
                continue;
            };
            let leads = matches!(&*letters(verb.as_str()).collect::<String>(), "before" | "blocks");
            for other in named.into_iter().filter(|other| *other != own) {
                let (waiting, needed) = if leads { (other, own) } else { (own, other) };
                let needed = tasks[needed].bead.clone();
                tasks[waiting].after.push(needed);
            }
        }
    }
    sort(tasks);
    let numbers: Vec<String> = unused.iter().map(ToString::to_string).collect();
    (!numbers.is_empty()).then(|| {
        format!(
            "some words on order are not used, at line {}; end the item that waits with `(depends on ITEM)`",
            text::some_of(&numbers)
        )
    })
}

/// Tasks that form a cycle stay as they are, for the plan to refuse.
fn sort(tasks: &mut Vec<Task>) {
    let is_open = |task: &&Task| task.state == State::Open;
    let open: BTreeSet<&String> = tasks.iter().filter(is_open).map(|task| &task.bead).collect();
    let place = |task: &Task| {
        let after = task.after.iter().filter(|name| is_open(&task) && open.contains(name));
        let waits_for = after.map(BeadId::from).collect();
        schedule::Task { bead: task.bead.as_str().into(), priority: 0, waits_for }
    };
    let places: Vec<schedule::Task> = tasks.iter().map(place).collect();
    if schedule::cycle(&places).is_none() {
        let order = Schedule::new(&places).order();
        *tasks = order.into_iter().map(|at| std::mem::take(&mut tasks[at])).collect();
        chain(tasks);
    }
}
