//! The folder in which a run's commands run.

use super::cases;
use super::job::Job;
use super::outcomes::{Known, Outcomes};
use super::steps::{self, List, Step};
use crate::error::Result;
use crate::gate::worktree::contents::{self, Contents};
use crate::gate::worktree::isolation::{OutputIsolation, StepGroup};
use crate::gate::worktree::shell::Shell;
use crate::gate::worktree::slot::Slot;
use crate::model::StepId;
use crate::run;

pub struct Place<'a> {
    job: Job<'a>,
    lists: &'a [List<'a>],
    shell: Shell<'a>,
    /// `None` for a folder that is judged as it is.
    gate_worktree: Option<(&'a Slot, Contents<'a>)>,
    /// Only where several beads have steps to run.
    isolation: Option<OutputIsolation<'a>>,
    /// How many commands have run.
    started: usize,
}

impl<'a> Place<'a> {
    pub fn as_it_is(job: Job<'a>, lists: &'a [List<'a>], shell: Shell<'a>) -> Self {
        Self { job, lists, shell, gate_worktree: None, isolation: None, started: 0 }
    }

    pub fn in_gate_worktree(self, slot: &'a Slot, contents: Contents<'a>) -> Self {
        Self { gate_worktree: Some((slot, contents)), ..self }
    }

    /// Makes a gate worktree hold the tree under test, and nothing of earlier runs.
    pub fn prepare(&mut self, is_shared: bool) -> Result<()> {
        let Some((slot, contents)) = &self.gate_worktree else { return Ok(()) };
        contents::prepare(slot, contents, &mut self.shell, &self.job.setup_variables())?;
        let isolate = || OutputIsolation::new(slot, self.job.config, self.lists.len());
        self.isolation = is_shared.then(isolate).transpose()?;
        Ok(())
    }

    /// Whether some beads' steps have changed files that the others rely on.
    pub fn is_spoilt(&mut self) -> Result<bool> {
        self.isolation.as_mut().map_or(Ok(false), OutputIsolation::is_spoilt)
    }

    /// Runs steps of one list at the same time, and adds their outcomes.
    pub fn run(
        &mut self,
        list: &List<'_>,
        steps: &[&'a Step<'a>],
        outcomes: &mut Outcomes<'a>,
    ) -> Result<()> {
        let lists = self.lists;
        if let Some(isolation) = &mut self.isolation {
            let users = |step: &&Step<'_>| steps::sharers(lists, step).map(|(it, _)| it).collect();
            let prepares = steps.iter().any(|step| step.criterion.prepares());
            isolation
                .arrange_for(StepGroup { users: steps.iter().map(users).collect(), prepares })?;
        }
        let shell = &self.shell;
        let started = self.started;
        let variables = self.job.variables(list.bead());
        let finished = run::in_parallel(steps, run::MAX_PARALLEL, |offset, step| {
            let label = format!("{} {}", list.bead(), step.criterion.name).trim_start().to_owned();
            let id = StepId { number: started + offset + 1, label };
            shell.execute(&steps::most_generous(lists, step), &id, &variables)
        });
        let finished = finished.into_iter().collect::<Result<Vec<_>>>()?;
        self.started += steps.len();
        let mut worktree = &self.shell.dir;
        if let Some((slot, _)) = &self.gate_worktree {
            let names: Vec<&str> = steps.iter().map(|step| step.criterion.name.as_str()).collect();
            contents::require_unmodified(&slot.checkout, self.job.config, &names.join(" or "))?;
            worktree = &slot.shown;
        }
        let is_private = self.isolation.as_ref().is_some_and(OutputIsolation::was_spoilt);
        for (step, mut outcome) in steps.iter().zip(finished) {
            if self.job.config.tests.is_some() {
                cases::save(&outcome.log, &outcome.reading)?;
            }
            outcome.reading.cases = None;
            let worktree = worktree.to_string_lossy().into_owned();
            let bead = list.bead().to_owned();
            outcomes.add(step, Known { outcome, worktree, bead, reuse: None }, is_private);
        }
        Ok(())
    }
}
