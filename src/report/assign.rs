//! Which task an entry belongs to. Evidence that fits several tasks names none of them.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::model::{Assignment, Basis, Evidence, Task};
use super::read::{spelt_out, task_key};
use crate::spec::Globs;

const MAX_CANDIDATES: usize = 10;

type Owners<'a> = HashMap<&'a str, BTreeSet<&'a str>>;

#[derive(Default)]
pub struct Assigner<'a> {
    ids: HashSet<&'a str>,
    by_key: HashMap<String, BTreeSet<&'a str>>,
    /// By the names of tests and symbols that a task's entry mentions.
    by_name: Owners<'a>,
    by_file: Owners<'a>,
    /// By each ending of a file's path, since runners often give no more.
    by_ending: Owners<'a>,
    impact: Vec<(&'a str, Globs)>,
    /// The tasks of the failing tests, by name.
    tests: HashMap<String, BTreeSet<String>>,
}

fn endings(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[at + 1..])
}

/// A test's name, and its last part, by which prose refers to it.
fn spellings(name: &str) -> [&str; 2] {
    [name, name.rsplit("::").next().and_then(|last| last.rsplit(" > ").next()).unwrap_or(name)]
}

impl<'a> Assigner<'a> {
    pub fn new(tasks: &'a [Task]) -> Self {
        let mut assigner = Self::default();
        for task in tasks.iter().filter(|task| !task.id.is_empty()) {
            let id = task.id.as_str();
            assigner.ids.insert(id);
            assigner.by_key.entry(task_key(id)).or_default().insert(id);
            for name in &task.evidence.names {
                assigner.by_name.entry(name).or_default().insert(id);
            }
            for file in &task.files {
                assigner.by_file.entry(file).or_default().insert(id);
                for ending in endings(file) {
                    assigner.by_ending.entry(ending).or_default().insert(id);
                }
            }
            if !task.impact_paths.is_empty() {
                assigner.impact.extend(Globs::new(&task.impact_paths).map(|globs| (id, globs)));
            }
        }
        assigner
    }

    /// The id as `v-tasks.md` spells it.
    fn known(&self, id: &str) -> Option<&'a str> {
        self.ids.get(id).copied().or_else(|| {
            self.by_key.get(&task_key(id)).filter(|ids| ids.len() == 1)?.first().copied()
        })
    }

    fn stated(&self, evidence: &[&Evidence]) -> Option<Assignment> {
        let each = |id: &String| spelt_out(id, |id| self.known(id).is_some());
        let fields: Vec<String> = evidence
            .iter()
            .flat_map(|piece| piece.stated.iter().flatten())
            .flat_map(each)
            .collect();
        let prose = evidence
            .iter()
            .filter(|piece| piece.stated.is_none())
            .flat_map(|piece| &piece.mentioned);
        let prose: Vec<String> = prose.flat_map(each).collect();
        let mut ids: Vec<&str> = fields.iter().map(|id| self.known(id).unwrap_or(id)).collect();
        if ids.is_empty() {
            // "The task queue" names no task, so in prose only a known id or a number counts.
            let is_number = |id: &&str| self.ids.is_empty() && task_key(id).parse::<u64>().is_ok();
            ids.extend(
                prose.iter().filter_map(|id| self.known(id).or(Some(&**id).filter(is_number))),
            );
        }
        let mut seen = HashSet::new();
        let tasks: Vec<String> =
            ids.into_iter().filter(|id| seen.insert(*id)).map(str::to_owned).collect();
        (!tasks.is_empty()).then(|| Assignment {
            tasks,
            basis: Basis::StatedId,
            candidates: Vec::new(),
        })
    }

    fn touching(&self, file: &str) -> Option<&BTreeSet<&'a str>> {
        let from_root = || {
            endings(file)
                .filter(|_| file.starts_with('/'))
                .find_map(|ending| self.by_file.get(ending))
        };
        self.by_file.get(file).or_else(|| self.by_ending.get(file)).or_else(from_root)
    }

    fn by_files(&self, evidence: &[&Evidence]) -> Assignment {
        let files = || evidence.iter().flat_map(|piece| &piece.files);
        let touched = files().filter_map(|file| self.touching(file)).flatten().copied();
        let declared = || {
            let owners =
                self.impact.iter().filter(|(_, globs)| files().any(|file| globs.matches(file)));
            sole(owners.map(|(id, _)| *id), Basis::ImpactPath)
        };
        sole(touched, Basis::TouchedFile).or_else(declared).unwrap_or_default()
    }

    /// Assigns a failing test, and remembers the answer for the entries that name it.
    pub fn test(&mut self, name: &str, evidence: &Evidence) -> Assignment {
        let assignment = self.stated(&[evidence]).unwrap_or_else(|| {
            let naming = spellings(name).into_iter().find_map(|name| self.by_name.get(name));
            let by_test = sole(naming.into_iter().flatten().copied(), Basis::FailingTest);
            self.or_by_files(by_test, &[evidence])
        });
        for name in spellings(name) {
            self.tests.entry(name.to_owned()).or_default().extend(assignment.tasks.iter().cloned());
        }
        assignment
    }

    pub fn entry(&self, evidence: &[&Evidence]) -> Assignment {
        self.stated(evidence).unwrap_or_else(|| {
            let tests = evidence
                .iter()
                .flat_map(|piece| &piece.names)
                .filter_map(|name| self.tests.get(name));
            let by_test = sole(tests.flatten().map(String::as_str), Basis::FailingTest);
            self.or_by_files(by_test, evidence)
        })
    }

    fn or_by_files(&self, by_test: Option<Assignment>, evidence: &[&Evidence]) -> Assignment {
        match by_test {
            Some(assignment) if !assignment.tasks.is_empty() => assignment,
            Some(tie) => Some(self.by_files(evidence))
                .filter(|by_file| by_file.tasks.iter().any(|task| tie.candidates.contains(task)))
                .unwrap_or(tie),
            None => self.by_files(evidence),
        }
    }
}

/// The one task among `owners`, or all of them as candidates; `None` if there are none.
fn sole<'a>(owners: impl Iterator<Item = &'a str>, basis: Basis) -> Option<Assignment> {
    let mut distinct = BTreeSet::new();
    let owners = owners.filter(|id| distinct.insert(*id)).take(MAX_CANDIDATES);
    let owners: Vec<String> = owners.map(str::to_owned).collect();
    match owners.len() {
        0 => None,
        1 => Some(Assignment { tasks: owners, basis, candidates: Vec::new() }),
        _ => Some(Assignment { candidates: owners, ..Assignment::default() }),
    }
}
