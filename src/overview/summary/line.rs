//! One bead's line in the summary.

use jiff::Timestamp;

use super::model::{Line, Mark, Outcome};
use crate::context::Gate;
use crate::gate::bead::left_out;
use crate::gate::landed::standing::{Standing, Witness};
use crate::git::work::Change;
use crate::loops::state::State;
use crate::loops::state::ending::Status;
use crate::model::{
    self, Cause, CriterionResult, Event, EventKind, Oid, RunId, TESTS_REWRITTEN, Verdict,
};
use crate::overview::facts::Facts;
use crate::spec::Spec;
use crate::store::Landing;

/// How many of a bead's verdicts are searched for a flake.
const RECENT_VERDICTS: usize = 20;

/// A bead's facts, with what the history adds.
#[derive(Default)]
pub struct Story {
    pub facts: Facts,
    /// When it was last worked on, judged or landed.
    pub last_active: Option<Timestamp>,
    recorded: Option<Outcome>,
    /// Its verdicts up to its landing, oldest first.
    runs: Vec<RunId>,
    spec_changed: bool,
}

impl Story {
    pub fn new(facts: Facts) -> Self {
        let last_active = facts.state().and_then(|state| state.progress.last_updated.parse().ok());
        Self { facts, last_active, ..Self::default() }
    }

    fn has_commits(&self) -> bool {
        self.facts.open.as_ref().is_some_and(|open| open.ahead > 0)
    }

    pub fn take_in(&mut self, event: &Event) {
        let has_arrived = matches!(self.recorded, Some(Outcome::Landed | Outcome::Overridden));
        self.recorded = Some(match &event.kind {
            EventKind::Landing { spec_changed, .. } => {
                self.spec_changed = !spec_changed.is_empty();
                Outcome::Landed
            }
            EventKind::Undo { .. } => Outcome::Undone,
            // A bead that has arrived is judged again along with later ones, and when it is pushed.
            _ if has_arrived && !self.has_commits() => return,
            EventKind::Skip { .. } => Outcome::Overridden,
            EventKind::Verdict { passed, held, .. } => {
                self.runs.extend(event.run.clone());
                // A failure of several beads together is not yet any one's.
                match (*passed || *held, event.beads.len()) {
                    (true, _) => Outcome::Passed,
                    (false, 1) => Outcome::Failed,
                    (false, _) => self.recorded.unwrap_or(Outcome::Failed),
                }
            }
            EventKind::Error { .. } => Outcome::Failed,
            _ => return,
        });
        self.last_active = self.last_active.max(Some(event.time));
    }

    /// `None` for a bead of which there is nothing to say.
    pub fn outcome(&self) -> Option<Outcome> {
        let facts = &self.facts;
        let state = facts.state();
        if let Some(state) = state
            && facts.is_live()
            && state.ending.is_none()
        {
            return Some(if state.progress.queued {
                Outcome::Queued
            } else {
                Outcome::Loop(Status::Running)
            });
        }
        match (&facts.standing, self.recorded) {
            (_, Some(Outcome::Overridden)) if !self.has_commits() => {
                return Some(Outcome::Overridden);
            }
            (Some(Standing::Undone), _) => return Some(Outcome::Undone),
            (Some(Standing::Closed), _) => return None,
            (Some(Standing::TakenBack(_)), _) => return Some(Outcome::TakenBack),
            (Some(Standing::Landed(..) | Standing::Pushed(_)), _)
            | (Some(Standing::Elsewhere), Some(Outcome::Landed)) => return Some(Outcome::Landed),
            _ => {}
        }
        let is_refused = facts.open.as_ref().is_some_and(|open| open.refusal.is_some());
        Some(match (state, self.recorded) {
            (Some(state), _) if !state.is_complete() => Outcome::Loop(state.status(false)),
            _ if facts.pull_request.is_some() && !is_refused => Outcome::Proposed,
            _ if !facts.holds().is_empty() => Outcome::Loop(Status::Held),
            _ if !facts.waits_for().is_empty() => Outcome::Waiting,
            _ if is_refused => Outcome::Refused,
            (Some(state), _) if !state.saw_landing() => Outcome::Loop(Status::Complete),
            _ if facts.planned.is_some() => Outcome::Planned,
            (_, Some(verdict @ (Outcome::Passed | Outcome::Failed))) if self.has_commits() => {
                verdict
            }
            _ => return None,
        })
    }

    fn landing(&self) -> Option<&Landing> {
        match &self.facts.standing {
            Some(Standing::Landed(landing, _) | Standing::Pushed(landing)) => Some(landing),
            _ => None,
        }
    }

    /// The two commits between which lies what it brought to the target, or would bring.
    pub fn range(&self) -> Option<[&Oid; 2]> {
        // The target's history does not tell where such work began.
        if let Some(Standing::Landed(_, Witness::History)) = self.facts.standing {
            return None;
        }
        if let Some(landing) = self.landing() {
            return Some([&landing.base, &landing.commit]);
        }
        let open = self.facts.open.as_ref()?;
        let state =
            self.facts.state().filter(|state| state.progress.tip.as_ref() == Some(&open.tip));
        let above_others = state.and_then(|state| state.progress.own_base.as_ref());
        Some([above_others.or(open.fork.as_ref())?, &open.tip])
    }

    pub fn title(&self) -> Option<String> {
        let Facts { open, planned, of_loop, .. } = &self.facts;
        let as_landed = || Spec::parse_stored(self.landing()?.spec.as_ref()?).ok()?.title;
        (open.as_ref().and_then(|open| open.title.clone()))
            .or_else(|| planned.as_ref()?.title.clone())
            .or_else(|| Some(of_loop.as_ref()?.state.settings.title.clone()))
            .or_else(as_landed)
    }

    /// `changes` are those of its `range`.
    pub fn line(
        &self,
        gate: &Gate,
        outcome: Outcome,
        changes: Option<&[Change]>,
        suppresses: bool,
    ) -> Line {
        let landing = self.landing();
        let open = self.facts.open.as_ref();
        let tip = landing.map(|landing| &landing.tip).or(open.map(|open| &open.tip));
        let state = self.facts.state();
        // What the loop found holds only for the commit that it left.
        let current = state.filter(|state| state.progress.tip.as_ref() == tip);
        let findings = current.and_then(|state| state.progress.findings.as_ref());
        let recent = self.runs.iter().rev().take(RECENT_VERDICTS);
        let verdicts: Vec<Verdict> = recent.map_while(|run| gate.store.past_verdict(run)).collect();
        let verdict = verdicts.first();
        let own = findings.iter().flat_map(|findings| &findings.criteria);
        let results = own.chain(verdict.iter().flat_map(|verdict| &verdict.criteria));
        let is_own = |result: &&CriterionResult| result.bead.as_ref() == Some(&self.facts.bead);
        // A finding about a whole batch is laid on the beads that changed a file which it names.
        let rewrote = |result: &CriterionResult| {
            let is_named = |change: &Change| result.excerpt.contains(&change.path);
            result.name == TESTS_REWRITTEN
                && result.status == model::Status::Failed
                && (is_own(&result) || changes.into_iter().flatten().any(is_named))
        };
        let flaked =
            |result: &CriterionResult| result.flaky && (result.bead.is_none() || is_own(&result));
        let marks = [
            (Mark::Rewritten, results.clone().any(rewrote)),
            (Mark::Unproven, current.is_some_and(|state| state.progress.unproven)),
            (Mark::Suppresses, suppresses),
            (
                Mark::Flaky,
                results.clone().any(flaked)
                    || passed_unchanged(&verdicts)
                    || landing.is_some_and(|landing| landing.flaky),
            ),
            (Mark::Unverified, current.is_some_and(State::is_unverified)),
            (
                Mark::SpecChanged,
                self.spec_changed || current.is_some_and(|state| state.progress.spec_changed),
            ),
        ];
        Line {
            bead: self.facts.bead.clone(),
            title: self.title(),
            outcome,
            tests_skipped: (results.clone().filter(|result| result.repository_wide))
                .filter_map(|result| Some(result.tests.as_ref()?.skipped))
                .max(),
            iterations: state.map(|state| state.progress.iteration),
            elapsed_ms: state.map(|state| state.progress.elapsed_ms),
            cost_usd: state.and_then(|state| state.progress.cost_usd),
            lines_changed: changes.map(|all| all.iter().map(|change| change.lines).sum()),
            tests_added: results.filter(is_own).find_map(|result| result.tests_added),
            left_out: left_out::of(&gate.store, &self.facts.bead),
            marks: marks
                .into_iter()
                .filter_map(|(mark, applies)| applies.then_some(mark))
                .collect(),
        }
    }
}

/// Whether a command failed, and later passed on the same tree. The newest verdict comes first.
fn passed_unchanged(verdicts: &[Verdict]) -> bool {
    verdicts.iter().enumerate().any(|(at, earlier)| {
        let later = verdicts[..at]
            .iter()
            .filter(|other| other.tree.is_some() && other.tree == earlier.tree);
        let passed = later
            .flat_map(|verdict| &verdict.criteria)
            .filter(|result| result.status == model::Status::Passed);
        let mut failed = earlier.blocking().filter(|result| result.cause == Some(Cause::ExitCode));
        failed.any(|failed| {
            passed
                .clone()
                .any(|result| result.command == failed.command && result.bead == failed.bead)
        })
    })
}
