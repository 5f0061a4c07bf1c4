//! The verification files, and the report that aggregates them.

mod decisions;
mod drift;
mod feature;
mod findings;
mod memory;

use std::fs;

use serde_json::Value;

use crate::lab::{FIXTURES, Lab, Run};

const FILES: [&str; 4] = ["v-build.md", "v-tests.md", "v-tasks.md", "v-feature.md"];

/// The feature `f`, in a folder that is no repository.
struct Feature(Lab);

impl Feature {
    /// Four files that pass and say nothing else.
    fn passing() -> Self {
        let feature = Self(Lab::empty());
        FILES.iter().for_each(|name| feature.sheet(name, "PASS", ""));
        feature
    }

    /// Files in the loose style of a model, with failures of every kind.
    fn checkout() -> Self {
        let feature = Self(Lab::empty());
        FILES.iter().for_each(|name| feature.write(name, Self::fixture(name)));
        feature
    }

    fn fixture(name: &str) -> String {
        fs::read_to_string(format!("{FIXTURES}/checkout/verification/{name}")).unwrap()
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.repo.join("docs/feature/f").join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        self.0.write(format!("docs/feature/f/verification/{name}"), content);
    }

    fn sheet(&self, name: &str, status: &str, rest: &str) {
        self.write(name, format!("# Verification\n\n## Status\n\n{status}\n\n{rest}"));
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path("verification").join(name)).ok();
    }

    fn report(&self) -> Run {
        self.0.sh("git-ralph report f")
    }

    fn json(&self) -> Value {
        self.0.sh("git-ralph report f --format json").json()["report"].take()
    }

    fn verifier(&self) -> String {
        fs::read_to_string(self.path("verifier.md")).unwrap()
    }
}

/// The tasks and the basis of the one Actionable Item that has these words.
#[track_caller]
fn item(report: &Value, words: &str) -> String {
    let actions = report["actions"].as_array().unwrap().iter();
    let found: Vec<_> =
        actions.filter(|it| it["action"].as_str().unwrap().contains(words)).collect();
    assert_eq!(found.len(), 1, "{words:?} in {:#}", report["actions"]);
    let tasks = found[0]["tasks"].as_array().unwrap().iter().chain([&found[0]["basis"]]);
    tasks.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

pub fn headings(markdown: &str) -> Vec<String> {
    use pulldown_cmark::{Event, Parser, Tag};
    let events = Parser::new(markdown).into_offset_iter();
    let headings = events.filter(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. })));
    headings.map(|(_, span)| markdown[span].trim().to_owned()).collect()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
}
