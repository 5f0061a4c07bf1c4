//! Putting a bead on its pull request. It lands on that branch as it would on any other.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::bail;

use super::ending;
use super::group::{self, Groups};
use super::publish::Desk;
use super::record::{Entry, Outcome, PullRequest};
use super::route::Route;
use crate::context::Gate;
use crate::error::{Code, Context, Result, contain};
use crate::forge::pulls::{Pull, Stage};
use crate::gate::arrival::candidate;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::branch;
use crate::gate::bead::subject::Subject;
use crate::gate::engine::Options;
use crate::gate::land::combine::Strategy;
use crate::gate::land::outcome::BeadOutcome;
use crate::gate::land::request::{Request, Terms};
use crate::gate::landed::lasting::Companions;
use crate::gate::landed::standing::{self, Standing};
use crate::gate::verify::prepare::Selection;
use crate::gate::{land, policy, verify};
use crate::loops::state::State;
use crate::loops::state::ending::{Delivery, Ending};
use crate::loops::state::folder::Folder;
use crate::model::{
    BeadId, CriterionResult, Hold, Observer, Oid, ProgressOnly, Reason, Status, StoredSpec, id_of,
};
use crate::store::Guarded;

pub struct Proposer<'a> {
    pub gate: &'a Gate,
    pub route: &'a Route,
    pub options: Options,
    pub observer: &'a dyn Observer,
}

/// A loop's finished work.
pub struct Work<'a> {
    pub state: &'a State,
    pub task: &'a str,
    /// What it was judged by, in place of the stored spec.
    pub spec: StoredSpec,
}

impl Proposer<'_> {
    /// Without `work`, the bead is judged first. The beads that it is stacked on go before it.
    pub fn bead(&self, bead: &BeadId, work: Option<&Work<'_>>) -> Result<BeadOutcome> {
        let _lock = self.gate.store.lock(Guarded::PullRequests)?;
        Ok(contain(self.with_those_below(bead, work))?
            .unwrap_or_else(|failure| BeadOutcome::refused(bead, failure)))
    }

    fn with_those_below(&self, bead: &BeadId, work: Option<&Work<'_>>) -> Result<BeadOutcome> {
        let Gate { repo, store } = self.gate;
        let base = self.route.fetch(repo)?;
        let (policy, receiver) = policy::load_with_receiver(repo, Some(&self.route.label()))?;
        let mut survey = Survey::new(self.gate, &policy, &receiver, &[])?;
        if let Standing::Landed(landing, _) =
            standing::of_named(&survey, [bead])?.remove(0).standing
        {
            return Ok(BeadOutcome {
                already_landed: true,
                ..BeadOutcome::landed(bead, &landing.commit)
            });
        }
        let branch = branch::require(repo, &policy, bead)?;
        self.route.require_published_base(repo, bead, &branch.tip)?;
        if repo.is_ancestor(&branch.tip, &base)? {
            let cause = format!("{bead} has no commits that {} lacks", receiver.name);
            bail!(
                Code::NoCommits
                    .because(cause)
                    .hint(format!("commit the work on {}", branch.label()))
            );
        }
        survey.pinned.extend(work.map(|work| (bead.clone(), work.spec.clone())));
        let mut subjects = candidate::find(&survey, &branch, &receiver.config(repo)?)?.subjects;
        let own = subjects.pop().context("the bead is not among the subjects")?;
        subjects.retain(Subject::is_arriving_bead);
        let proposed = PullRequest::proposed(store)?;
        let mut below = Vec::new();
        for lower in &subjects {
            if !proposed.contains(&lower.bead) {
                let outcome = self.one(lower, &below, None, &base)?;
                if outcome.commit.is_none() {
                    return Ok(BeadOutcome {
                        bead: bead.clone(),
                        other_beads: vec![outcome.bead.clone()],
                        ..outcome
                    });
                }
            }
            below.push(lower.bead.clone());
        }
        below.extend(own.spec.depends_on.iter().map(|name| id_of(name)));
        self.one(&own, &below, work, &base)
    }

    fn one(
        &self,
        subject: &Subject,
        below: &[BeadId],
        work: Option<&Work<'_>>,
        base: &Oid,
    ) -> Result<BeadOutcome> {
        let gate = self.gate;
        let bead = &subject.bead;
        let entry = match work {
            Some(work) => {
                let findings = work.state.progress.findings.iter();
                let results: Vec<_> = findings.flat_map(|it| it.criteria.clone()).collect();
                Entry { task: work.task.to_owned(), ..entry(subject, &results, Some(work.state)) }
            }
            None => match self.judge(subject)? {
                Ok(entry) => entry,
                Err(refused) => return Ok(*refused),
            },
        };
        let is_held = !entry.holds.is_empty();
        let group = Groups::read(gate, self.route)?.around(std::slice::from_ref(bead));
        let (mut desk, mut pull) = loop {
            let record = match group::existing(gate, self.route, bead, below, &group)? {
                Some(record) => record,
                None => group::begin(
                    gate,
                    &self.route.forge(&gate.repo, self.observer)?,
                    self.route,
                    bead,
                )?,
            };
            if let Some(open) = self.if_open(record, base)? {
                break open;
            }
        };
        // Before the push, or auto-merge could take it unseen.
        if let Some(pull) = pull.as_mut().filter(|_| is_held) {
            desk.set_draft(pull, true)?;
        }
        desk.record.offered.retain(|offer| offer.bead != *bead);
        desk.record.offered.push(entry);
        desk.fetch(base)?;

        let outcome = self.land(&desk.record, subject, work, base)?;
        let Some(commit) = outcome.commit.clone() else { return Ok(outcome) };
        desk.note_arrivals()?;
        if !outcome.already_landed {
            desk.record.head = Some(commit);
        }
        desk.save()?;
        let is_busy =
            work.is_some() && group.iter().any(|other| desk.record.entry(other).is_none());
        // The work is safe on the branch, and the end of the command tries again.
        if let Err(failure) = contain(desk.publish(pull, is_busy))? {
            self.observer.warn(&failure.with_detail());
        }
        let outcome = BeadOutcome { pull_request: Some(desk.record.link()), is_held, ..outcome };
        if work.is_none() {
            end_finished_loop(gate, subject, &outcome)?;
        }
        Ok(outcome)
    }

    /// `None` if it has been merged meanwhile, and the bead needs a new one.
    fn if_open(&self, record: PullRequest, base: &Oid) -> Result<Option<(Desk<'_>, Option<Pull>)>> {
        let mut desk = Desk::open(self.gate, record, self.observer)?;
        let pull = desk.look_up()?;
        match pull.as_ref().map(|pull| (pull.number, &pull.stage)) {
            Some((number, Stage::Merged(commit))) => {
                ending::merged(&mut desk, number, base, commit.as_ref().unwrap_or(base))?;
                Ok(None)
            }
            Some((_, Stage::Gone)) => ending::gone(&desk).map(|()| None),
            Some((_, Stage::Closed)) => bail!(
                Code::Waiting
                    .because(format!("{} has been closed", desk.record.link()))
                    .hint("open it again, or let `git ralph run` undo its beads")
            ),
            _ => Ok(Some((desk, pull))),
        }
    }

    /// Against the forge's target, where what holds the bead can be told from what holds the others.
    fn judge(&self, subject: &Subject) -> Result<Result<Entry, Box<BeadOutcome>>> {
        let request = verify::Request {
            selection: Selection::Named(vec![subject.bead.clone()]),
            into: Some(&self.route.label()),
            options: self.options,
            jobs: 1,
            prove: false,
            landed: false,
        };
        let verdict = verify::beads(self.gate, &request, self.observer)?.remove(0).result?;
        if !verdict.passed() && !verdict.is_held() {
            return Ok(Err(Box::new(BeadOutcome::failed(&subject.bead, Reason::Failed, verdict))));
        }
        let state = Folder::of(self.gate, &subject.bead).state()?;
        let state = state.filter(|state| state.progress.tip.as_ref() == Some(&subject.tip));
        Ok(Ok(entry(subject, &verdict.criteria, state.as_ref())))
    }

    fn land(
        &self,
        record: &PullRequest,
        subject: &Subject,
        work: Option<&Work<'_>>,
        base: &Oid,
    ) -> Result<BeadOutcome> {
        let bead = &subject.bead;
        if branch::find(&self.gate.repo, bead)?.is_none_or(|now| now.tip != subject.tip) {
            bail!(
                Code::TargetBusy
                    .because(format!("{bead} has changed since it was judged"))
                    .hint("propose it again")
            );
        }
        let as_stored =
            || subject.spec_text().map(|text| StoredSpec::parse(text.as_bytes(), Some(bead)).ok());
        let spec = work.map(|work| work.spec.clone()).or_else(|| as_stored().flatten());
        let companions = Companions { named: record.names(), ..Companions::default() };
        let request = Request {
            beads: Some(vec![bead.clone()]),
            into: Some(&record.branch),
            terms: spec
                .map(|spec| (bead.clone(), Terms { spec, companions }))
                .into_iter()
                .collect::<HashMap<_, _>>(),
            strategy: Some(Strategy::Squash),
            // What the branch had before is the forge's own, so nothing else is published.
            push: Some(|_, _, _| Ok(())),
            proposed_to: Some(base.clone()),
            options: Options { lists_holds: true, no_cache: false, fresh: false, ..self.options },
            ..Request::default()
        };
        let mut outcome = land::beads(self.gate, &request, &ProgressOnly(self.observer))?
            .beads
            .pop()
            .context("the merge did not report on the bead")?;
        outcome.landed = false;
        Ok(outcome)
    }
}

fn entry(subject: &Subject, results: &[CriterionResult], state: Option<&State>) -> Entry {
    let is_own = |result: &&CriterionResult| {
        result.repository_wide || result.bead.as_ref().is_none_or(|owner| *owner == subject.bead)
    };
    let own = || results.iter().filter(is_own);
    let review = state.map(|state| state.progress.review.clone()).unwrap_or_default();
    let outcome = |result: &CriterionResult| Outcome {
        name: result.command.clone().unwrap_or_else(|| result.name.clone()),
        status: result.status,
        output: result.output.clone(),
    };
    let is_shown = |result: &&CriterionResult| {
        result.command.is_some() || result.status == Status::Skipped && !result.holds()
    };
    let title = subject.spec.title.clone().or(state.map(|state| state.settings.title.clone()));
    Entry {
        bead: subject.bead.clone(),
        tip: subject.tip.clone(),
        title: title.unwrap_or_else(|| subject.bead.to_string()),
        task: subject.spec.body.clone(),
        closes: subject.spec.closes,
        results: own().filter(is_shown).map(outcome).collect(),
        holds: own().filter_map(Hold::of).collect(),
        answers: review.answers,
        explanation: review.explanation,
    }
}

/// A loop that had left its work for a person now waits for the pull request.
fn end_finished_loop(gate: &Gate, subject: &Subject, outcome: &BeadOutcome) -> Result<()> {
    let folder = Folder::of(gate, &subject.bead);
    if let Some(_lock) = folder.try_lock(Duration::from_millis(100))?
        && let Some(mut state) = folder.state()?.filter(|it| it.is_complete() || it.is_parked())
    {
        state.ending = Some(Ending::Complete {
            reason: state.reason().to_owned(),
            delivery: Delivery::of(outcome.clone()),
        });
        folder.save(&state)?;
    }
    Ok(())
}
