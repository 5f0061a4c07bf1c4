//! Remembered passes. A failure is never remembered, and erases the pass that it contradicts.

use std::cell::OnceCell;

use serde::{Deserialize, Serialize};

use super::steps::{BEAD_VARIABLE, List, Step};
use crate::error::Result;
use crate::gate::Gate;
use crate::gate::verdict::{CriterionResult, Outcome, Reuse, Status};
use crate::gate::workspace::Copies;
use crate::git::Oid;
use crate::spec::{CONFIG_FILE, Config, Globs};
use crate::store::digest;

#[derive(Clone, Serialize, Deserialize)]
pub struct Remembered {
    pub outcome: Outcome,
    pub worktree: String,
    pub reuse: Reuse,
    /// The bead that it ran for.
    pub bead: String,
}

/// The files of the tree under test, listed only if a pattern needs them.
pub struct TreeFiles<'a> {
    gate: &'a Gate,
    tree: &'a Oid,
    copies: &'a Copies,
    files: OnceCell<Vec<(String, String)>>,
    name_the_bead: OnceCell<bool>,
}

impl<'a> TreeFiles<'a> {
    pub fn new(gate: &'a Gate, tree: &'a Oid, copies: &'a Copies) -> Self {
        Self { gate, tree, copies, files: OnceCell::new(), name_the_bead: OnceCell::new() }
    }

    /// Whether a tracked or copied file other than Markdown names `RALPH_BEAD`, so that any command
    /// may read it. A search that fails counts as yes. It reads every file, so ask only when needed.
    pub fn name_the_bead(&self) -> bool {
        // The config's commands are each checked on their own.
        const LEFT_OUT: [&str; 3] = ["*.md", "*.markdown", CONFIG_FILE];
        *self.name_the_bead.get_or_init(|| {
            let is_markdown = |path: &std::path::PathBuf| {
                path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md") || it == "markdown")
            };
            let names_it = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(BEAD_VARIABLE);
            let mut copied = self.copies.sources().filter(|path| !is_markdown(path));
            copied.any(|path| std::fs::read(path).map_or(true, names_it))
                || self.gate.repo.tree_contains(self.tree, BEAD_VARIABLE, &LEFT_OUT).unwrap_or(true)
        })
    }

    /// A digest of the matching files; `None` if there are none.
    pub fn digest(&self, patterns: &[String]) -> Result<Option<String>> {
        if self.files.get().is_none() {
            self.files.set(self.gate.repo.files(self.tree)?).ok();
        }
        let globs = Globs::new(patterns)?;
        let matching: Vec<_> = self
            .files
            .get()
            .into_iter()
            .flatten()
            .filter(|(path, _)| globs.matches(path))
            .collect();
        Ok((!matching.is_empty()).then(|| digest(&matching)))
    }
}

pub struct Cache<'a> {
    pub gate: &'a Gate,
    pub config: &'a Config,
    pub files: &'a TreeFiles<'a>,
    /// Whether a list counts as known though a criterion that only warns failed in it.
    pub accepts_warnings: bool,
}

fn file_of(key: &str) -> String {
    format!("cache/{key}.json")
}

impl Cache<'_> {
    /// An entry, unless it ran for another bead and may depend on that.
    fn recall(&self, key: &str, bead: &str) -> Option<Remembered> {
        let known: Remembered = self.gate.store.recall(&file_of(key))?;
        (known.bead == bead || !self.files.name_the_bead()).then_some(known)
    }

    /// The outcomes of all of a list's commands, if it passed on this tree before.
    pub fn whole(&self, list: &List<'_>) -> Option<Vec<Remembered>> {
        let recall = |step: &Step<'_>| {
            let known = self.recall(&step.cache_key, list.bead())?;
            let result = CriterionResult::of_outcome(step.criterion, &known.outcome);
            let counts =
                result.status == Status::Passed || self.accepts_warnings && !result.blocks();
            (step.criterion.cache && counts).then_some(known)
        };
        list.commands().map(recall).collect()
    }

    /// `None` for a criterion that declares no inputs, or none that exist.
    pub fn inputs_key(&self, step: &Step<'_>) -> Result<Option<String>> {
        if step.criterion.inputs.is_empty() || !step.criterion.cache {
            return Ok(None);
        }
        let setup = self
            .config
            .setup_inputs
            .as_ref()
            .map(|inputs| self.files.digest(inputs))
            .transpose()?;
        Ok(self
            .files
            .digest(&step.criterion.inputs)?
            .map(|inputs| digest(&(&step.solo_key, inputs, setup))))
    }

    pub fn by_inputs(&self, step: &Step<'_>, bead: &str) -> Result<Option<Remembered>> {
        Ok(self.inputs_key(step)?.and_then(|key| self.recall(&key, bead)))
    }

    /// `known` has an entry for each command that has an outcome, in order.
    pub fn store(&self, list: &List<'_>, known: &[Remembered]) -> Result<()> {
        let store = &self.gate.store;
        let results: Vec<_> = list
            .commands()
            .zip(known)
            .map(|(step, known)| {
                (step, known, CriterionResult::of_outcome(step.criterion, &known.outcome))
            })
            .collect();
        let passed = known.len() == list.commands().count()
            && !results.iter().any(|(.., result)| result.blocks());
        for (step, known, result) in results {
            if passed {
                store.save(&file_of(&step.cache_key), known)?;
            } else if result.status == Status::Failed {
                store.forget(&file_of(&step.cache_key))?;
            }
            match self.inputs_key(step)? {
                Some(key) if result.status == Status::Passed => store
                    .save(&file_of(&key), &Remembered { reuse: Reuse::Inputs, ..known.clone() })?,
                Some(key) => store.forget(&file_of(&key))?,
                None => {}
            }
        }
        Ok(())
    }
}
