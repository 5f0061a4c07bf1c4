//! One pass over the planned steps: running each command at most once, reporting in order.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::cache::{Cache, Remembered};
use super::steps::{self, List, Step};
use super::{Job, Site};
use crate::error::Result;
use crate::event::{Event, Observer};
use crate::gate::verdict::{CriterionResult, Outcome, Reuse, Status, Verdict};
use crate::gate::workspace::{Shelf, Slot, Turn};
use crate::gate::{Gate, approve};
use crate::git::Oid;
use crate::spec::Criterion;

pub enum Place<'a> {
    Slot(Box<Slot<'a>>),
    AsItIs(&'a Path),
    /// Every result is known already. The path is for a job without any.
    Nowhere(PathBuf),
}

/// Makes a slot hold the tree under test and nothing of earlier runs.
pub type Prepare<'a> = &'a dyn Fn(&Site<'_, '_>) -> Result<()>;

pub struct Session<'a> {
    gate: &'a Gate,
    job: Job<'a>,
    run: &'a str,
    lists: &'a [List<'a>],
    observer: &'a dyn Observer,
    /// By list and step.
    recalled: HashMap<(usize, usize), Remembered>,
    /// The lists that passed on this tree before, as a whole.
    settled: HashSet<usize>,
    /// The steps whose `inputs` match no file.
    no_inputs: HashSet<(usize, usize)>,
    /// By share key.
    ran: HashMap<&'a str, Outcome>,
    /// By list and step: the outcome that each was judged by.
    used: HashMap<(usize, usize), Outcome>,
    /// The steps that ran after one bead's had changed the worktree, and so stand for no other bead.
    private: Vec<&'a str>,
    /// The builds and scripts whose files went when the worktree had to be prepared again.
    undone: HashSet<&'a str>,
    logs: usize,
    worktree: PathBuf,
}

impl<'a> Session<'a> {
    pub fn new(
        gate: &'a Gate,
        job: Job<'a>,
        run: &'a str,
        lists: &'a [List<'a>],
        observer: &'a dyn Observer,
    ) -> Self {
        let (recalled, settled, no_inputs, ran, undone, logs, worktree) = Default::default();
        Self {
            gate,
            job,
            run,
            lists,
            observer,
            recalled,
            settled,
            no_inputs,
            ran,
            used: HashMap::new(),
            private: Vec::new(),
            undone,
            logs,
            worktree,
        }
    }

    /// Every step with a command, with its list and position.
    fn commands(&self) -> impl Iterator<Item = ((usize, usize), &'a Step<'a>)> + use<'a> {
        let lists = self.lists.iter().enumerate();
        let steps = lists.flat_map(|(list, List { steps, .. })| {
            steps.iter().enumerate().map(move |(at, step)| ((list, at), step))
        });
        steps.filter(|(_, step)| step.criterion.command.is_some())
    }

    pub fn recall(&mut self, cache: &Cache<'_>) -> Result<()> {
        for (index, list) in self.lists.iter().enumerate() {
            let commands = self.commands().filter(|((list, _), _)| *list == index);
            if let Some(known) = cache.whole(list) {
                self.settled.insert(index);
                self.recalled.extend(commands.map(|(id, _)| id).zip(known));
                continue;
            }
            for (id, step) in commands
                .filter(|(_, step)| !step.criterion.inputs.is_empty() && step.criterion.cache)
            {
                if cache.inputs_key(step)?.is_none() {
                    self.no_inputs.insert(id);
                }
                self.recalled.extend(cache.by_inputs(step, list.bead())?.map(|known| (id, known)));
            }
        }
        Ok(())
    }

    pub fn has_work(&self) -> bool {
        self.commands().any(|(id, _)| !self.recalled.contains_key(&id))
    }

    /// Whether a step's result is one for all beads.
    fn is_common(step: &Step<'_>) -> bool {
        step.repository_wide && step.criterion.command.is_some() && !step.is_per_bead
    }

    pub fn announce(&mut self, place: &Place<'_>) {
        self.worktree = match place {
            Place::Slot(slot) => slot.shown.clone(),
            Place::AsItIs(dir) => dir.to_path_buf(),
            Place::Nowhere(first) => match self.recalled.iter().min_by_key(|(id, _)| **id) {
                Some((_, known)) => known.worktree.clone().into(),
                None => first.clone(),
            },
        };
        let count_of = |(index, list): (usize, &List<'_>)| {
            let violates = list.subject.is_some_and(|subject| !subject.violations.is_empty());
            list.steps.iter().filter(|step| index == 0 || !Self::is_common(step)).count()
                + usize::from(violates)
        };
        let count = self.lists.iter().enumerate().map(count_of).sum();
        self.observer.on(Event::Started {
            beads: &self.job.beads(),
            worktree: &self.worktree,
            count,
        });
    }

    fn site<'p, 'r>(&'p self, place: &'p Place<'r>, bead: &str) -> Site<'p, 'r> {
        let slot = if let Place::Slot(slot) = place { Some(slot) } else { None };
        let variables = steps::variables(&self.job, bead)
            .into_iter()
            .map(|(name, value)| (name, value.to_owned()));
        Site {
            dir: slot.map_or(&self.worktree, |slot| &slot.checkout.path),
            environment: slot.map(|slot| &slot.environment),
            variables: variables
                .chain([("RALPH_SLOT", slot.map_or(0, |slot| slot.number).to_string())])
                .collect(),
            runner: self.gate.runner(),
            lock: slot.map(|slot| &slot.lock.file),
            observer: self.observer,
        }
    }

    /// A freshly prepared worktree, with a shelf if several beads will share it.
    fn set_up<'p>(&self, place: &'p Place<'_>, prepare: Prepare<'_>) -> Result<Option<Shelf<'p>>>
    where
        'a: 'p,
    {
        let Place::Slot(slot) = place else { return Ok(None) };
        prepare(&self.site(place, &self.job.beads().join(" ")))?;
        let is_shared = self.lists.len() - self.settled.len() > 1;
        is_shared.then(|| Shelf::new(slot, self.job.config, self.lists.len())).transpose()
    }

    pub fn run(
        &mut self,
        place: &Place<'_>,
        prepare: Prepare<'_>,
        tree: Option<Oid>,
    ) -> Result<Verdict> {
        let mut partition = self.set_up(place, prepare)?;
        let mut results: Vec<CriterionResult> = Vec::new();
        let mut reported = HashSet::new();
        for (index, list) in self.lists.iter().enumerate() {
            for key in self.private.drain(..) {
                self.ran.remove(key);
            }
            let has_work = (0..list.steps.len()).any(|at| self.is_pending(index, at));
            if has_work && partition.as_mut().map(Shelf::is_spoilt).transpose()? == Some(true) {
                partition = self.set_up(place, prepare)?;
                self.undone = self
                    .commands()
                    .filter(|(_, step)| step.criterion.prepares())
                    .map(|(_, step)| step.share_key.as_str())
                    .collect();
            }
            for (at, step) in list.steps.iter().enumerate() {
                let halted =
                    self.job.options.fail_fast && results.iter().any(CriterionResult::blocks);
                let to_redo = has_work
                    && !self.recalled.contains_key(&(index, at))
                    && self.undone.remove(step.share_key.as_str());
                if to_redo && !halted {
                    self.ran.remove(step.share_key.as_str());
                }
                if !halted && self.is_pending(index, at) {
                    self.execute(place, partition.as_mut(), index, at)?;
                }
                let outcome = self.ran.get(step.share_key.as_str());
                self.used.extend(outcome.map(|outcome| ((index, at), outcome.clone())));
                let mut result = self.result(index, at)?;
                result.repository_wide = step.repository_wide;
                result.bead = list
                    .subject
                    .filter(|_| !Self::is_common(step))
                    .map(|subject| subject.bead.clone());
                // One bead's cached pass must not hide that the same step failed for the next.
                if !Self::is_common(step)
                    || reported.insert((&step.criterion.name, result.status == Status::Failed))
                {
                    self.observer.on(Event::Judged(&result));
                    results.push(result);
                }
            }
            if let Some(subject) = list.subject.filter(|subject| !subject.violations.is_empty()) {
                let result = CriterionResult {
                    bead: Some(subject.bead.clone()),
                    ..CriterionResult::of_violations(&subject.violations)
                };
                self.observer.on(Event::Judged(&result));
                results.push(result);
            }
        }
        Ok(Verdict {
            run: self.run.to_owned(),
            beads: self.job.beads(),
            commit: tree.as_ref().map(|_| self.job.commit.clone()),
            tree,
            base: self.job.base.cloned(),
            worktree: self.worktree.to_string_lossy().into_owned(),
            cached: self.logs == 0 && !self.recalled.is_empty(),
            criteria: results,
        })
    }

    fn is_pending(&self, list: usize, at: usize) -> bool {
        let step = &self.lists[list].steps[at];
        step.criterion.command.is_some()
            && !self.recalled.contains_key(&(list, at))
            && !self.ran.contains_key(step.share_key.as_str())
    }

    fn result(&self, list: usize, at: usize) -> Result<CriterionResult> {
        let List { subject, steps } = &self.lists[list];
        let Step { criterion, share_key, .. } = &steps[at];
        let mut result =
            match (self.recalled.get(&(list, at)), self.ran.get(share_key.as_str()), subject) {
                (.., Some(subject)) if criterion.command.is_none() => CriterionResult::of_sign_off(
                    criterion,
                    approve::is_approved(self.gate, subject, criterion)?,
                ),
                (Some(known), ..) => CriterionResult {
                    reused: Some(known.reuse),
                    ..CriterionResult::of_outcome(criterion, &known.outcome)
                },
                (_, Some(outcome), _) => CriterionResult::of_outcome(criterion, outcome),
                _ => CriterionResult::skipped(criterion),
            };
        if self.no_inputs.contains(&(list, at)) {
            result.warnings.push("its `inputs` match no file, so its pass is not reused".into());
        }
        Ok(result)
    }

    /// Runs a step, together with its neighbours if they are all `parallel`.
    fn execute(
        &mut self,
        place: &Place<'_>,
        partition: Option<&mut Shelf<'_>>,
        index: usize,
        first: usize,
    ) -> Result<()> {
        let list: &'a List<'a> = &self.lists[index];
        let together =
            list.steps[first..].iter().take_while(|step| step.criterion.parallel).count().max(1);
        let mut keys = HashSet::new();
        let group: Vec<&'a Step<'a>> = (first..first + together)
            .filter(|at| self.is_pending(index, *at))
            .map(|at| &list.steps[at])
            .filter(|step| keys.insert(&step.share_key))
            .collect();
        if let Some(partition) = partition {
            let users_of = |step: &&Step<'_>| {
                self.commands()
                    .filter(|(_, other)| other.share_key == step.share_key)
                    .map(|((list, _), _)| list)
                    .collect()
            };
            let prepares = group.iter().any(|step| step.criterion.prepares());
            partition
                .arrange_for(Turn { users: group.iter().map(users_of).collect(), prepares })?;
            if partition.was_spoilt() {
                self.private.extend(group.iter().map(|step| step.share_key.as_str()));
            }
        }
        let site = self.site(place, list.bead());
        let (lists, run_dir, done) = (self.lists, self.gate.run_dir(self.run), self.logs);
        let run_one = |offset: usize, step: &&Step<'_>| {
            let (timeout_ms, retries) = steps::most_generous(lists, &step.share_key);
            let label = format!("{} {}", list.bead(), step.criterion.name);
            let log = run_dir.join(format!("{}.log", done + offset + 1));
            site.execute(
                &Criterion { timeout_ms, retries, ..step.criterion.clone() },
                label.trim_start(),
                &log,
            )
        };
        let outcomes = crate::run::in_parallel(&group, crate::run::MAX_PARALLEL, run_one)
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        if let Place::Slot(slot) = place {
            let names: Vec<&str> = group.iter().map(|step| step.criterion.name.as_str()).collect();
            slot.require_unmodified(self.job.config, &names.join(" or "))?;
        }
        self.logs += group.len();
        self.ran.extend(group.iter().map(|step| step.share_key.as_str()).zip(outcomes));
        Ok(())
    }

    pub fn remember(&self, cache: &Cache<'_>) -> Result<()> {
        for (index, list) in
            self.lists.iter().enumerate().filter(|(index, _)| !self.settled.contains(index))
        {
            let known = |(id, _): ((usize, usize), &Step<'_>)| {
                self.recalled.get(&id).cloned().or_else(|| {
                    let outcome = self.used.get(&id)?.clone();
                    Some(Remembered {
                        outcome,
                        worktree: self.worktree.to_string_lossy().into_owned(),
                        reuse: Reuse::Tree,
                        bead: list.bead().to_owned(),
                    })
                })
            };
            let known: Vec<Remembered> =
                self.commands().filter(|((list, _), _)| *list == index).map_while(known).collect();
            cache.store(list, &known)?;
        }
        Ok(())
    }
}
