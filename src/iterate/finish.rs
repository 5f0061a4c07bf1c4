//! The end of a loop: its last commit, its landing, and what its summary needs.

use std::collections::HashMap;

use super::driver::Loop;
use super::record::{Findings, LISTED_FILES};
use super::state::{Landed, Status};
use crate::error::{Result, contain};
use crate::event::ProgressOnly;
use crate::gate::land::Request;
use crate::gate::land::outcome::{BeadOutcome, Reason};
use crate::text;

const COMPLETE: &str = "Ralph complete";

impl Loop<'_> {
    /// Leaves the loop running if the bead is sent back.
    pub fn complete(&mut self, signal: &str) -> Result<()> {
        // Held until the landing is saved, so that the next loop is judged with this one.
        let _turn = self.state.merge.then(|| self.gate.store.lock("loop-landing")).transpose()?;
        if self.state.merge && self.clashes()? {
            return Ok(());
        }
        self.commit_completion()?;
        self.sum_up();
        if self.state.merge {
            self.save()?;
            let outcome = self.land()?;
            if let Some(Reason::Conflict | Reason::Clash | Reason::Failed) = outcome.reason {
                self.send_back(outcome);
                return Ok(());
            }
            let reason = outcome.reason.map(|reason| reason.to_string());
            self.state.landing =
                Some(Landed { commit: outcome.commit, reason, spec_changed: outcome.spec_changed });
            self.state.error = outcome.error;
        }
        let plans = self.state.findings.iter().flat_map(|findings| &findings.plans);
        let open = plans.filter(|plan| plan.tally.done < plan.tally.total);
        let reason = open.fold(signal.to_owned(), |reason, plan| {
            format!(
                "{reason}, with only {} of {} items of {} done",
                plan.tally.done, plan.tally.total, plan.path
            )
        });
        if reason != signal {
            self.warn(&reason);
        }
        (self.state.status, self.state.reason) = (Status::Complete, reason);
        self.save()
    }

    /// The gate judges only the beads that arrive, so it would let this one break a companion
    /// that landed a moment earlier.
    fn clashes(&mut self) -> Result<bool> {
        if self.landed_companions().is_empty() {
            return Ok(false);
        }
        self.basis = None;
        let findings = self.assess(self.state.iteration)?;
        let clashes = !findings.passed();
        if clashes {
            let problem = findings.problem.clone().unwrap_or_else(|| self.fails_merged());
            self.note(&format!("it goes back to the agent: {problem}"));
        }
        self.state.findings = Some(findings);
        Ok(clashes)
    }

    fn fails_merged(&self) -> String {
        format!("the work fails once it is merged with {}", self.state.target)
    }

    /// An empty commit, so the tree that passed is still the tree at the tip.
    fn commit_completion(&mut self) -> Result<()> {
        let (repo, state, tip) = (&self.gate.repo, &self.state, self.tip()?);
        let findings = state.findings.iter().flat_map(|findings| &findings.criteria);
        // A sign-off is for one tip.
        let signed = findings.into_iter().any(|result| result.command.is_none());
        if signed
            || state.first_commit.as_ref() == Some(&tip)
            || repo.commit(&tip)?.message.starts_with(COMPLETE)
            || self.bench().has_staged()?
        {
            return Ok(());
        }
        let verified = state.findings.as_ref().is_some_and(Findings::verifies);
        self.bench().commit(&format!(
            "{COMPLETE}: {}\n\n- {}\n\nLoop: {}\nIterations: {}\nStatus: Complete{}\n",
            state.title,
            state.last.summary,
            state.bead,
            state.iteration,
            if verified { "" } else { " (unverified)" }
        ))?;
        let new = self.tip()?;
        self.gate.store.update_bead(&state.bead, |record| {
            if let Some(verdict) = record.last_verdict.as_mut().filter(|last| last.tip == tip) {
                verdict.tip = new.clone();
            }
        })?;
        self.state.tip = Some(new);
        Ok(())
    }

    fn land(&self) -> Result<BeadOutcome> {
        let bead = &self.state.bead;
        let request = Request {
            beads: Some(vec![bead.clone()]),
            into: Some(&self.state.target),
            pinned_specs: HashMap::from([(bead.clone(), self.terms.pinned())]),
            ..Request::default()
        };
        Ok(match contain(self.gate.merge(&request, &ProgressOnly(self.audience.observer)))? {
            Ok(mut report) => report.beads.pop().unwrap_or_default(),
            Err(failure) => BeadOutcome::refused(bead, failure),
        })
    }

    fn send_back(&mut self, outcome: BeadOutcome) {
        let problem = outcome.error.map_or_else(|| self.fails_merged(), |failure| failure.message);
        self.note(&format!("it goes back to the agent: {}", text::one_line(&problem)));
        let (run, criteria) =
            outcome.verdict.map(|v| (Some(v.run), v.criteria)).unwrap_or_default();
        self.state.findings =
            Some(Findings { run, criteria, behind: true, ..Findings::of_problem(problem) });
    }

    /// Best effort: a summary with less in it is better than none.
    pub fn sum_up(&mut self) {
        let (gate, state) = (self.gate, &self.state);
        let changed = || -> Result<Vec<String>> {
            let (tip, target) = (self.tip()?, gate.receiver(&state.target)?);
            let fork = target.base.map(|base| gate.repo.merge_base(&base, &tip)).transpose()?;
            fork.flatten().map_or(Ok(Vec::new()), |fork| gate.repo.changed(&fork, &tip))
        };
        // Once the bead has landed there is no difference left to list.
        let changed = changed().ok().filter(|changed| !changed.is_empty());
        if let Ok(stored) = gate.raw_spec(&state.bead) {
            let text = stored.map(|raw| text::decode(&raw.bytes).unwrap_or_default());
            self.state.spec_changed = text != self.terms.spec_text;
        }
        if let Some(mut changed) = changed {
            self.state.file_count = changed.len();
            changed.truncate(LISTED_FILES);
            self.state.files_changed = changed;
        }
    }
}
