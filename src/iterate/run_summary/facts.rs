//! All that is known of one bead, and the line that it makes.

use jiff::Timestamp;

use super::model::{Line, Mark, Outcome};
use crate::context::Gate;
use crate::gate::status::{BeadStatus, Planned};
use crate::git::work::Change;
use crate::iterate::state::{State, Status};
use crate::model::{self, BeadId, Cause, CriterionResult, Oid, RunId, TESTS_REWRITTEN, Verdict};
use crate::store::Landing;

/// How many of a bead's verdicts are searched for a flake.
const RECENT_VERDICTS: usize = 20;

#[derive(Default)]
pub struct Facts {
    pub bead: BeadId,
    pub open: Option<BeadStatus>,
    pub planned: Option<Planned>,
    pub state: Option<State>,
    /// Whether a process is driving its loop now.
    pub is_live: bool,
    /// From the history: what last became of it, and when it was last worked on, judged or landed.
    pub recorded: Option<Outcome>,
    pub last_active: Option<Timestamp>,
    /// Its verdicts up to its landing, oldest first.
    pub runs: Vec<RunId>,
    pub spec_changed: bool,
}

impl Facts {
    pub fn waits_for(&self) -> &[BeadId] {
        let open = self.open.as_ref().map(|open| &open.waits_for);
        open.or(self.planned.as_ref().map(|planned| &planned.waits_for)).map_or(&[], Vec::as_slice)
    }

    /// `None` for a bead of which there is nothing to say.
    pub fn outcome(&self) -> Option<Outcome> {
        let has_commits = self.open.as_ref().is_some_and(|open| open.ahead > 0);
        let is_refused = self.open.as_ref().is_some_and(|open| open.last_refusal.is_some());
        Some(match (&self.state, self.recorded) {
            (Some(state), _) if self.is_live && state.status == Status::Running => {
                if state.queued {
                    Outcome::Queued
                } else {
                    Outcome::Loop(Status::Running)
                }
            }
            (_, Some(Outcome::Landed)) if self.open.is_none() => Outcome::Landed,
            (_, Some(Outcome::Overridden)) if !has_commits => Outcome::Overridden,
            (Some(state), _) if state.status != Status::Complete => {
                Outcome::Loop(state.status.seen(false))
            }
            _ if !self.waits_for().is_empty() => Outcome::Waiting,
            _ if is_refused => Outcome::Refused,
            (Some(state), _) if !state.has_landed() => Outcome::Loop(Status::Complete),
            _ if self.planned.is_some() => Outcome::Planned,
            (_, verdict @ Some(Outcome::Passed | Outcome::Failed)) if has_commits => verdict?,
            _ => return None,
        })
    }

    /// `target` is the commit that open beads are compared with.
    pub fn line(&self, gate: &Gate, outcome: Outcome, target: Option<&Oid>) -> Line {
        let record = (outcome == Outcome::Landed).then(|| gate.store.bead(&self.bead).ok());
        let landing = record.flatten().and_then(|record| record.landing);
        let changes = self.changes(gate, landing.as_ref(), target);
        let tip = landing.as_ref().map(|it| &it.tip).or(self.open.as_ref().map(|it| &it.tip));
        // What the loop found holds only for the commit that it left.
        let current = self.state.as_ref().filter(|state| state.tip.as_ref() == tip);
        let findings = current.and_then(|state| state.findings.as_ref());
        let recent = self.runs.iter().rev().take(RECENT_VERDICTS);
        let verdicts: Vec<Verdict> = recent.map_while(|run| gate.store.past_verdict(run)).collect();
        let verdict = verdicts.first();
        let own = findings.iter().flat_map(|findings| &findings.criteria);
        let results = own.chain(verdict.iter().flat_map(|verdict| &verdict.criteria));
        let is_own = |result: &&CriterionResult| result.bead.as_ref() == Some(&self.bead);
        // A finding about a whole batch is laid on the beads that changed a file which it names.
        let rewrote = |result: &CriterionResult| {
            let is_named = |change: &Change| result.excerpt.contains(&change.path);
            result.name == TESTS_REWRITTEN
                && result.status == model::Status::Failed
                && (is_own(&result) || changes.iter().flatten().any(is_named))
        };
        let flaked =
            |result: &CriterionResult| result.flaky && (result.bead.is_none() || is_own(&result));
        let marks = [
            (Mark::Rewritten, results.clone().any(rewrote)),
            (Mark::Unproven, current.is_some_and(|state| state.unproven)),
            (
                Mark::Flaky,
                results.clone().any(flaked)
                    || passed_unchanged(&verdicts)
                    || landing.as_ref().is_some_and(|it| it.flaky),
            ),
            (Mark::Unverified, current.is_some_and(State::is_unverified)),
            (
                Mark::SpecChanged,
                self.spec_changed || current.is_some_and(|state| state.spec_changed),
            ),
        ];
        let state = self.state.as_ref();
        Line {
            iterations: state.map(|state| state.iteration),
            elapsed_ms: state.map(|state| state.elapsed_ms),
            cost_usd: state.and_then(|state| state.cost_usd),
            lines_changed: changes.as_ref().map(|all| all.iter().map(|change| change.lines).sum()),
            tests_added: results.filter(is_own).find_map(|result| result.tests_added),
            marks: marks
                .into_iter()
                .filter_map(|(mark, applies)| applies.then_some(mark))
                .collect(),
            ..Line::new(&self.bead, outcome)
        }
    }

    /// What it brought to the target, or would bring. `None` if git cannot say.
    fn changes(
        &self,
        gate: &Gate,
        landing: Option<&Landing>,
        target: Option<&Oid>,
    ) -> Option<Vec<Change>> {
        if let Some(landing) = landing {
            return gate.repo.changes(&landing.base, &landing.commit).ok();
        }
        let tip = &self.open.as_ref().filter(|open| open.ahead > 0)?.tip;
        gate.repo.changes(&gate.repo.merge_base(target?, tip).ok()??, tip).ok()
    }
}

/// Whether a command failed, and later passed on the same tree. The newest verdict comes first.
fn passed_unchanged(verdicts: &[Verdict]) -> bool {
    verdicts.iter().enumerate().any(|(at, earlier)| {
        let later = verdicts[..at].iter().filter(|it| it.tree.is_some() && it.tree == earlier.tree);
        let passed =
            later.flat_map(|it| &it.criteria).filter(|it| it.status == model::Status::Passed);
        let mut failed = earlier.blocking().filter(|it| it.cause == Some(Cause::ExitCode));
        failed.any(|failed| {
            passed.clone().any(|it| it.command == failed.command && it.bead == failed.bead)
        })
    })
}
