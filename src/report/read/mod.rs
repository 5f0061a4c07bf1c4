//! Reading the four verification files. Models write them, so headings, lists and tables drift.

mod checks;
mod document;
mod doubt;
mod entry;
mod findings;
mod outline;
mod references;
mod runs;
mod words;

pub use references::{spelt_out, task_key};
pub use words::key_of;

use super::folder::Input;
use super::model::{Build, Evidence, FeatureLevel, File, Finding, Source, State, Task, Tests};
use document::Document;

/// What the files say, before anything is merged or mapped.
pub struct VerificationFiles {
    pub files: [File; 4],
    /// The tasks and files that each file's status line mentions.
    pub statuses: [Evidence; 4],
    pub build: Build,
    pub tests: Tests,
    pub tasks: Vec<Task>,
    pub feature: FeatureLevel,
    pub findings: Vec<Finding>,
}

pub fn all(inputs: &[Input; 4]) -> VerificationFiles {
    let documents = Source::ALL.map(|source| Document::new(source, &inputs[source as usize]));
    let files = documents.each_ref().map(|document| {
        let (state, detail) = match &inputs[document.source as usize] {
            Input::Missing => (State::Missing, String::new()),
            Input::Unreadable(cause) => (State::Unreadable, cause.clone()),
            Input::Text(text) if text.trim().is_empty() => (State::Empty, String::new()),
            Input::Text(_) => document.status().unwrap_or_else(|why| (State::Unreadable, why)),
        };
        File { source: document.source, state, detail }
    });
    let statuses = files.each_ref().map(|file| Evidence {
        mentioned: references::mentioned_tasks(&file.detail),
        files: references::files(&file.detail),
        quote: entry::quote(&format!("Status: {}", file.detail)),
        ..Evidence::default()
    });
    let [build, tests, tasks, feature] = &documents;
    VerificationFiles {
        files,
        statuses,
        build: runs::build(build),
        tests: runs::tests(tests),
        tasks: checks::tasks(tasks),
        feature: checks::feature(feature),
        findings: documents.iter().flat_map(findings::read).collect(),
    }
}
