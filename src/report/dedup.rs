//! Merging the findings that are one issue: the same file, and the same concern.

use std::collections::HashMap;

use super::model::{Assignment, Finding, Issue, Severity};
use super::read::{key_of, task_key};

/// A finding is compared with no more earlier ones than this, which keeps the work linear.
const COMPARED: usize = 24;
/// Words are compared by this many first letters, so that their other forms match.
const STEM: usize = 5;
const COMMON: [&str; 24] = [
    "the", "and", "for", "with", "that", "this", "are", "was", "has", "have", "not", "but", "from",
    "into", "file", "line", "lines", "uses", "use", "its", "all", "when", "which", "does",
];

pub fn merge(mut findings: Vec<Finding>) -> Vec<Issue> {
    // Findings from outside a list of issues come last, since they may repeat a listed one.
    findings.sort_by_key(|finding| finding.aside);
    let mut index = Index::default();
    let mut groups: Vec<Vec<Finding>> = Vec::new();
    for finding in findings {
        let print = index.print(&finding);
        let wording = [&finding.title, &finding.what, &finding.place].map(|text| key_of(text));
        let wording = (wording, finding.evidence.stated.clone());
        let known = index.exact.get(&wording).copied().or_else(|| index.best(&finding, &print));
        let group = known.unwrap_or(groups.len());
        if known.is_none() {
            groups.push(Vec::new());
            index.listed_by.push([false; 4]);
        }
        index.listed_by[group][finding.source as usize] = true;
        index.exact.insert(wording, group);
        index.add(print, group);
        groups[group].push(finding);
    }
    let mut issues: Vec<Issue> = groups.into_iter().map(issue).collect();
    issues.sort_by_key(|issue| issue.severity);
    issues
}

fn issue(mut findings: Vec<Finding>) -> Issue {
    findings.sort_by_key(|finding| (finding.severity.is_none(), finding.severity));
    let mut sources: Vec<_> = findings.iter().map(|finding| finding.source).collect();
    sources.sort();
    sources.dedup();
    let severity = findings[0].severity.unwrap_or(Severity::Medium);
    Issue { severity, sources, assignment: Assignment::default(), findings }
}

/// What a finding is compared by.
struct Print {
    files: Vec<String>,
    /// Sorted.
    words: Vec<usize>,
    /// Where two findings both state one of these and share none, they are different issues: the
    /// lines, the numbers in the title, and the tasks.
    particulars: [Vec<String>; 3],
}

#[derive(Default)]
struct Index {
    word_ids: HashMap<String, usize>,
    exact: HashMap<([String; 3], Option<Vec<String>>), usize>,
    /// With the group of each.
    prints: Vec<(Print, usize)>,
    /// The prints, by the name of a file and a word.
    postings: HashMap<(usize, usize), Vec<usize>>,
    /// For each group, the sources that have it.
    listed_by: Vec<[bool; 4]>,
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_same_file(one: &str, other: &str) -> bool {
    one.rsplit('/').zip(other.rsplit('/')).all(|(one, other)| one == other)
}

impl Index {
    fn id(&mut self, word: &str) -> usize {
        self.word_ids.get(word).copied().unwrap_or_else(|| {
            self.word_ids.insert(word.to_owned(), self.word_ids.len());
            self.word_ids.len() - 1
        })
    }

    fn print(&mut self, finding: &Finding) -> Print {
        let files: Vec<String> =
            finding.evidence.files.iter().take(4).map(|file| file.to_lowercase()).collect();
        let named = key_of(&files.join(" "));
        let named: Vec<&str> = named.split(' ').collect();
        let concern = if finding.what.is_empty() { &finding.impact } else { &finding.what };
        let text = key_of(&format!("{} {concern}", finding.title));
        let is_number = |word: &str| word.contains(|c: char| c.is_ascii_digit());
        let mut words: Vec<usize> = text
            .split(' ')
            .filter(|word| {
                (word.len() > 2 || is_number(word))
                    && !COMMON.contains(word)
                    && !named.contains(word)
            })
            .take(60)
            .map(|word| self.id(word.get(..STEM).filter(|_| !is_number(word)).unwrap_or(word)))
            .collect();
        words.sort_unstable();
        words.dedup();
        let numbers = |text: &str| {
            let key = key_of(text);
            let words = key.split(' ').filter(|word| is_number(word) && !named.contains(word));
            words.take(8).map(str::to_owned).collect()
        };
        let tasks = finding.evidence.stated.iter().flatten().map(|id| task_key(id));
        let particulars = [numbers(&finding.place), numbers(&finding.title), tasks.collect()];
        Print { files, words, particulars }
    }

    fn keys(&mut self, print: &Print) -> Vec<(usize, usize)> {
        let mut names: Vec<usize> =
            print.files.iter().map(|file| self.id(base_name(file))).collect();
        if names.is_empty() {
            names.push(usize::MAX);
        }
        names.iter().flat_map(|name| print.words.iter().map(|word| (*name, *word))).collect()
    }

    fn add(&mut self, print: Print, group: usize) {
        for key in self.keys(&print) {
            self.postings.entry(key).or_default().push(self.prints.len());
        }
        self.prints.push((print, group));
    }

    /// The group of the most similar finding, if any is similar enough.
    fn best(&mut self, finding: &Finding, print: &Print) -> Option<usize> {
        let keys = self.keys(print);
        let mut postings: Vec<&Vec<usize>> =
            keys.iter().filter_map(|key| self.postings.get(key)).collect();
        // Rare words are the best at telling findings apart.
        postings.sort_by_key(|posting| posting.len());
        let candidates = postings.into_iter().flatten().take(COMPARED).map(|at| &self.prints[*at]);
        let scored = candidates.filter_map(|(other, group)| {
            let least = match (self.listed_by[*group][finding.source as usize], finding.aside) {
                // Two issues that one file lists separately are never merged.
                (true, false) => return None,
                _ if print.files.is_empty() => 80,
                (true, true) => 40,
                (false, _) => 60,
            };
            Some((similarity(print, other), *group)).filter(|(score, _)| *score >= least)
        });
        scored
            .max_by_key(|(score, group)| (*score, std::cmp::Reverse(*group)))
            .map(|(_, group)| group)
    }
}

/// The percentage of the shorter one's words that the other has; of the longer one's, if no file
/// ties them together.
fn similarity(one: &Print, other: &Print) -> usize {
    let differ = one.particulars.iter().zip(&other.particulars).any(|(one, other)| {
        !one.is_empty() && !other.is_empty() && !one.iter().any(|word| other.contains(word))
    });
    let same_file =
        one.files.iter().any(|file| other.files.iter().any(|theirs| is_same_file(file, theirs)));
    let short = one.words.len().min(other.words.len());
    let long = one.words.len().max(other.words.len());
    if differ || !(same_file || one.files.is_empty()) {
        return 0;
    }
    let shared = one.words.iter().filter(|word| other.words.binary_search(word).is_ok()).count();
    shared * 100 / if same_file && short > 1 { short } else { long.max(1) }
}
