//! Turning outcomes into the results that the user sees, in order and as they come.

use std::collections::HashSet;

use super::holds;
use super::job::Job;
use super::outcomes::Known;
use super::steps::{List, Step};
use crate::context::Gate;
use crate::error::Result;
use crate::gate::bead::subject::Subject;
use crate::model::{CriterionResult, EventKind, InRun, Status};
use crate::spec::{Config, Criterion};

pub struct Results<'a> {
    gate: &'a Gate,
    job: Job<'a>,
    events: InRun<'a>,
    /// The common steps that are shown already: by name, and whether they failed.
    shown: HashSet<(String, bool)>,
    pub all: Vec<CriterionResult>,
}

/// Whether a command of the repository's suite ran no test. That fails if the target has tests, which
/// may take another run to find out, so such a result is shown last.
pub fn is_undecided(config: &Config, result: &CriterionResult) -> bool {
    let wants_tests = |criterion: &Criterion| {
        criterion.name == result.name && criterion.runs_tests() && criterion.min_tests.is_none()
    };
    result.repository_wide
        && result.status == Status::Passed
        && result.tests.as_ref().is_some_and(|tests| tests.ran() == 0)
        && config.criteria.iter().any(wants_tests)
}

/// How many results the lists will give.
pub fn count(lists: &[List<'_>]) -> usize {
    let count = |(index, list): (usize, &List<'_>)| {
        let violates = list.subject.is_some_and(|subject| !subject.violations.is_empty());
        list.steps.iter().filter(|step| index == 0 || !step.is_common).count()
            + usize::from(violates)
    };
    lists.iter().enumerate().map(count).sum()
}

impl<'a> Results<'a> {
    pub fn new(gate: &'a Gate, job: Job<'a>, events: InRun<'a>) -> Self {
        Self { gate, job, events, shown: HashSet::new(), all: Vec::new() }
    }

    pub fn push(&mut self, result: CriterionResult) {
        if !is_undecided(self.job.config, &result) {
            self.events.emit(EventKind::Judged { result: Box::new(result.clone()) });
        }
        self.all.push(result);
    }

    pub fn add_step(
        &mut self,
        list: &List<'_>,
        step: &Step<'_>,
        known: Option<&Known>,
        warning: Option<&str>,
    ) -> Result<()> {
        let criterion = step.criterion;
        let mut result = match (known, list.subject) {
            (Some(known), _) => {
                CriterionResult { reused: known.reuse, ..step.result_of(&known.outcome) }
            }
            (None, Some(subject)) if criterion.command.is_none() => {
                holds::judge_check(self.gate, self.job, subject, criterion)?
            }
            (None, _) => CriterionResult::skipped(criterion),
        };
        result.warnings.extend(warning.map(str::to_owned));
        result.repository_wide = step.repository_wide;
        result.bead = list.subject.filter(|_| !step.is_common).map(|subject| subject.bead.clone());
        // One bead's cached pass must not hide that the same step failed for the next.
        let shown_as = (criterion.name.clone(), result.status == Status::Failed);
        if !step.is_common || self.shown.insert(shown_as) {
            self.push(result);
        }
        Ok(())
    }

    pub fn add_violations(&mut self, list: &List<'_>) {
        if let Some(Subject { bead, violations, .. }) = list.subject
            && !violations.is_empty()
        {
            let bead = Some(bead.clone());
            self.push(CriterionResult { bead, ..CriterionResult::of_violations(violations) });
        }
    }
}
