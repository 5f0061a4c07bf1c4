//! Remembered passes. A required failure is never remembered, and erases the pass that it contradicts.

use std::collections::HashMap;

use super::files::TreeFiles;
use super::job::Job;
use super::outcomes::Known;
use super::steps::{List, Position, Step};
use crate::error::Result;
use crate::model::{Reuse, Status};
use crate::store::{Record, Store, digest};

pub struct Cache<'a> {
    pub store: &'a Store,
    pub job: Job<'a>,
    pub files: &'a TreeFiles<'a>,
}

/// What the cache knows of a run.
#[derive(Default)]
pub struct Recalled {
    pub known: HashMap<Position, Known>,
    /// The steps whose `inputs` match no file.
    pub without_inputs: Vec<Position>,
}

impl Cache<'_> {
    pub fn recall(&self, lists: &[List<'_>]) -> Result<Recalled> {
        let mut recalled = Recalled::default();
        if !self.job.options.may_recall() {
            return Ok(recalled);
        }
        for (index, list) in lists.iter().enumerate() {
            let whole: Option<Vec<_>> = list
                .commands()
                .map(|(at, step)| Some(((index, at), self.pass(list, step)?)))
                .collect();
            if let Some(whole) = whole {
                recalled.known.extend(whole);
                continue;
            }
            for (at, step) in list.commands() {
                match self.inputs_key(step)? {
                    Some(key) => {
                        recalled
                            .known
                            .extend(self.entry(&key, list).map(|entry| ((index, at), entry)));
                    }
                    None if has_inputs(step) => recalled.without_inputs.push((index, at)),
                    None => {}
                }
            }
        }
        Ok(recalled)
    }

    /// An entry, unless it ran for another bead and may depend on that.
    fn entry(&self, key: &str, list: &List<'_>) -> Option<Known> {
        let known: Known = self.store.recall(key)?;
        (known.bead == list.bead() || !self.files.name_the_bead()).then_some(known)
    }

    /// The step's outcome from a run in which its list passed on this tree.
    fn pass(&self, list: &List<'_>, step: &Step<'_>) -> Option<Known> {
        let known = self.entry(&step.keys.cache, list).filter(|_| step.criterion.cache)?;
        let result = step.result_of(&known.outcome);
        let is_accepted = self.job.options.accepts_warnings && !result.blocks();
        (result.status == Status::Passed || is_accepted).then_some(known)
    }

    /// `None` for a criterion that declares no inputs, or none that exist.
    fn inputs_key(&self, step: &Step<'_>) -> Result<Option<String>> {
        if !has_inputs(step) {
            return Ok(None);
        }
        let setup = self.files.setup_inputs(self.job.config)?;
        let inputs = self.files.digest(&step.criterion.inputs)?;
        Ok(inputs.map(|inputs| digest(&(&step.keys.solo, inputs, setup))))
    }

    /// Stores what is new about each list.
    pub fn store(&self, lists: &[List<'_>], known: &HashMap<Position, Known>) -> Result<()> {
        for (index, list) in lists.iter().enumerate() {
            let judged = list.commands().map_while(|(at, step)| {
                let known = known.get(&(index, at))?;
                Some((step, known, step.result_of(&known.outcome)))
            });
            let judged: Vec<_> = judged.collect();
            if judged.iter().all(|(_, known, _)| known.reuse.is_some()) {
                continue;
            }
            let passed = judged.len() == list.commands().count()
                && !judged.iter().any(|(.., result)| result.blocks());
            for (step, known, result) in judged {
                let save = |key: &str, reuse: Reuse| {
                    self.store.save(key, &Known { reuse: Some(reuse), ..known.clone() })
                };
                if passed {
                    save(&step.keys.cache, known.reuse.unwrap_or(Reuse::Tree))?;
                } else if result.status == Status::Failed {
                    self.store.forget(Record::Pass, &step.keys.cache)?;
                }
                match self.inputs_key(step)? {
                    Some(key) if result.status == Status::Passed => save(&key, Reuse::Inputs)?,
                    Some(key) => self.store.forget(Record::Pass, &key)?,
                    None => {}
                }
            }
        }
        Ok(())
    }
}

fn has_inputs(step: &Step<'_>) -> bool {
    step.criterion.cache && !step.criterion.inputs.is_empty()
}
