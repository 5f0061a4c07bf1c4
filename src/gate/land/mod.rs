//! Landing: build what would land, verify it, and move the target to that very commit.

pub mod advance;
mod batch;
mod cleanup;
pub mod combine;
pub mod outcome;
pub mod plain;
mod select;
mod trials;

use std::collections::HashMap;

use anyhow::bail;

use super::Gate;
use super::arrival::Survey;
use super::engine::{Job, Options};
use super::specs::StoredSpec;
use crate::error::{Code, Result, contain};
use crate::event::{self, Observer};
use crate::git::{Branch, Oid};
use crate::spec::Config;
use crate::store::{Landing, Lock};
use advance::{Arrived, Journal};
use batch::{LeftOut, Plan};
use combine::Strategy;
use outcome::{BeadOutcome, MergeReport, Reason};
use select::Selected;
use trials::Trials;

/// How often the target may move under us before we give up.
const MAX_ROUNDS: usize = 10;

/// Says why a bead at a tip is not to be taken along with all the others.
pub type Hold = fn(&Gate, &str, &Oid) -> Result<Option<&'static str>>;

#[derive(Default)]
pub struct Request<'a> {
    /// `None` takes every open bead.
    pub beads: Option<Vec<String>>,
    pub into: Option<&'a str>,
    /// `None` follows `merge.ff`.
    pub strategy: Option<Strategy>,
    pub cleanup: bool,
    pub options: Options,
    /// Specs to land under in place of the stored ones, by bead.
    pub pinned_specs: HashMap<String, StoredSpec>,
    pub hold: Option<Hold>,
}

struct Merge<'a> {
    gate: &'a Gate,
    request: &'a Request<'a>,
    observer: &'a dyn Observer,
    turn: Lock,
    report: MergeReport,
    beads: Option<Vec<String>>,
    /// Each bead's branch as first seen: later commits do not land.
    branches: HashMap<String, Branch>,
    config: Config,
}

impl Gate {
    pub fn merge(&self, request: &Request<'_>, observer: &dyn Observer) -> Result<MergeReport> {
        let target = self.landing_target(&self.policy()?, request.into)?;
        self.warn_of_uncommitted_config(observer)?;
        let turn = self.take_turn(&target, observer)?;
        let report = MergeReport { target, ..MergeReport::default() };
        let mut merge = Merge {
            gate: self,
            request,
            observer,
            turn,
            report,
            beads: request.beads.clone(),
            branches: HashMap::new(),
            config: Config::default(),
        };
        let mut rounds = 1;
        while !merge.round()? {
            let target = &merge.report.target;
            if rounds == MAX_ROUNDS {
                bail!(
                    Code::TargetBusy
                        .because(format!("{target} keeps moving"))
                        .hint("merge again when it is quieter")
                );
            }
            rounds += 1;
            observer.note(&format!("{target} moved meanwhile; verifying again"));
        }
        let Merge { mut report, beads, branches, turn, config, .. } = merge;
        drop(turn);
        report
            .beads
            .sort_by_key(|outcome| beads.iter().flatten().position(|bead| *bead == outcome.bead));
        self.tell_tracker(&report, &config, observer);
        for outcome in report.beads.iter().filter(|outcome| outcome.landed && request.cleanup) {
            if let Some(branch) = branches.get(&outcome.bead) {
                self.clean_up(branch, &config, observer);
            }
        }
        Ok(report)
    }

    fn tell_tracker(&self, report: &MergeReport, config: &Config, observer: &dyn Observer) {
        let closes = config.close_on_landing
            && self.target_name().ok().flatten().as_ref() == Some(&report.target);
        for outcome in report.beads.iter().filter(|outcome| !outcome.already_landed) {
            let (bead, target) = (&outcome.bead, &report.target);
            match (&outcome.commit, outcome.reason) {
                (Some(commit), _) if closes => {
                    self.close_issue(bead, target, commit, observer);
                }
                // An error is the caller's business, and says nothing about the work.
                (Some(_), _) | (None, None | Some(Reason::Error)) => {}
                (None, Some(reason)) => {
                    let with = outcome
                        .other_bead
                        .as_ref()
                        .map(|other| format!(" with {other}"))
                        .unwrap_or_default();
                    let why = format!("the merge into {target} ({reason}{with})");
                    self.tell_of_refusal(config, bead, &why, outcome.verdict.as_ref(), observer);
                }
            }
        }
    }

    fn default_strategy(&self) -> Strategy {
        match (self.repo.config.get("merge.ff"), self.repo.config.flag("merge.ff")) {
            (Some("only"), _) => Strategy::FastForwardOnly,
            (_, Some(false)) => Strategy::NoFastForward,
            _ => Strategy::Merge,
        }
    }
}

impl Merge<'_> {
    /// One try at the target as it stands. Returns false if the target moved meanwhile.
    fn round(&mut self) -> Result<bool> {
        let (gate, observer) = (self.gate, self.observer);
        let target = self.report.target.clone();
        plain::wait(&gate.repo, &gate.store, &target, observer)?;
        plain::settle(gate)?;
        let (policy, receiver) = (gate.policy()?, gate.receiver(&target)?);
        let Some(base) = &receiver.base else {
            bail!(Code::TargetNotFound.because(format!("{target} has no commits")))
        };
        let config = gate.config_at(Some(base), &target)?;
        self.config = config.clone();
        let checkout = gate.target_checkout(&target)?;
        let tips: Vec<Oid> = self.branches.values().map(|branch| branch.tip.clone()).collect();
        let mut survey = Survey::new(gate, &policy, &receiver, &tips)?;
        survey.pinned.clone_from(&self.request.pinned_specs);
        let beads = self
            .beads
            .take()
            .map_or_else(|| survey.ready_beads(self.request.hold, &mut self.report.skipped), Ok)?;
        self.report.beads.clear();
        let mut candidates = Vec::new();
        for bead in self.beads.insert(beads).iter() {
            // As the survey saw it, or its commits would be missing from the graph.
            let seen = gate.bead_branch(&policy, bead).ok().and_then(|now| {
                survey.branches.iter().find(|then| then.reference() == now.reference())
            });
            match contain(survey.select(
                bead,
                self.branches.get(bead).or(seen),
                &config,
                checkout.as_ref(),
            ))? {
                Ok(Selected::Candidate(candidate)) => {
                    candidate
                        .subjects
                        .iter()
                        .flat_map(|subject| &subject.warnings)
                        .for_each(|warning| observer.warn(warning));
                    self.branches.insert(bead.clone(), candidate.branch.clone());
                    candidates.push(candidate);
                }
                Ok(Selected::AlreadyLanded(outcome, branch)) => {
                    self.branches.extend(branch.map(|branch| (bead.clone(), branch)));
                    self.report.beads.push(*outcome);
                }
                Err(failure) => self.report.beads.push(BeadOutcome::refused(bead, failure)),
            }
        }
        let candidates = select::stack_order(candidates);
        if let [only] = candidates.as_slice() {
            gate.warn_of_edits(&only.branch, observer)?;
        }
        let mut trials = Trials {
            gate,
            baseline: Job {
                commit: base,
                base: Some(base),
                config: &config,
                subjects: &[],
                options: self.request.options,
            },
            target: &target,
            candidates: &candidates,
            strategy: self.request.strategy.unwrap_or_else(|| gate.default_strategy()),
            observer,
            built: HashMap::new(),
            verdicts: HashMap::new(),
        };
        let plan = batch::plan(candidates.len(), &mut trials)?;
        self.carry_out(&plan, &mut trials)
    }

    fn carry_out(&mut self, plan: &Plan, trials: &mut Trials<'_>) -> Result<bool> {
        let journal = self.journal(plan, trials)?;
        plain::wait(&self.gate.repo, &self.gate.store, &self.report.target, self.observer)?;
        let advanced = journal
            .as_ref()
            .map(|journal| contain(self.gate.advance(journal, &self.turn, self.observer)))
            .transpose()?;
        if matches!(advanced, Some(Ok(false))) {
            return Ok(false);
        }
        for (index, candidate) in trials.candidates.iter().enumerate() {
            let bead = candidate.bead();
            // A bead that fails alone still lands under one stacked on it that mends it.
            let arrived = journal.as_ref().and_then(|journal| {
                Some((journal, journal.beads.iter().find(|arrived| arrived.bead == bead)?))
            });
            let outcome = match (arrived, &advanced, plan.left_out.get(&index)) {
                (Some(_), Some(Err(failure)), _) => BeadOutcome::refused(bead, failure.clone()),
                (Some((journal, arrived)), ..) => BeadOutcome {
                    spec_changed: arrived.spec_changed.clone(),
                    ..BeadOutcome::landed(bead, &journal.commit)
                },
                (None, _, why) => {
                    left_out(trials, plan, index, why.copied().unwrap_or(LeftOut::Conflict))?
                }
            };
            if let Some(verdict) = outcome.verdict.as_ref().filter(|_| !trials.is_live()) {
                event::replay(verdict, self.observer);
            }
            self.report.beads.push(outcome);
        }
        if let (Some(Ok(_)), Some(Ok(verdict))) = (advanced, trials.verdicts.remove(&plan.landing))
        {
            if !trials.is_live() {
                event::replay(&verdict, self.observer);
            }
            self.report.verdict = Some(verdict);
        }
        Ok(true)
    }

    fn journal(&self, plan: &Plan, trials: &mut Trials<'_>) -> Result<Option<Journal>> {
        // The planner's word is not enough: the commit that lands is the one in a passed verdict.
        let passed = trials
            .verdicts
            .get(&plan.landing)
            .and_then(|verdict| verdict.as_ref().ok())
            .filter(|verdict| verdict.passed());
        let Some(commit) =
            passed.and_then(|verdict| verdict.commit.clone()).filter(|_| !plan.landing.is_empty())
        else {
            return Ok(None);
        };
        let target = &self.report.target;
        let mut beads: Vec<Arrived> = Vec::new();
        for (at, index) in plan.landing.iter().enumerate() {
            let (base, commit) =
                (trials.build(&plan.landing[..at])??, trials.build(&plan.landing[..=at])??);
            for subject in trials.candidates[*index].subjects.iter().filter(|subject| subject.whole)
            {
                if !beads.iter().any(|arrived| arrived.bead == subject.bead) {
                    let landing = Landing {
                        tip: subject.tip.clone(),
                        spec: subject.spec_text.clone(),
                        target: target.clone(),
                        base: base.clone(),
                        commit: commit.clone(),
                    };
                    beads.push(Arrived {
                        bead: subject.bead.clone(),
                        landing,
                        spec_changed: self.gate.spec_changes(subject)?,
                    });
                }
            }
        }
        Ok(Some(Journal {
            target: target.clone(),
            base: trials.baseline.commit.clone(),
            commit,
            beads,
        }))
    }
}

/// Says why the planner left a bead out, with the run or the error that shows it.
fn left_out(
    trials: &mut Trials<'_>,
    plan: &Plan,
    index: usize,
    why: LeftOut,
) -> Result<BeadOutcome> {
    let bead = trials.candidates[index].bead();
    let with = |end: usize| [&plan.landing[..end], &[index]].concat();
    let (reason, members, other) = match why {
        LeftOut::FailsAlone => (Reason::Failed, vec![index], None),
        LeftOut::TargetRed => (Reason::TargetRed, vec![index], None),
        LeftOut::Clash(other) => (
            Reason::Clash,
            with(plan.landing.iter().position(|member| *member == other).map_or(0, |at| at + 1)),
            Some(other),
        ),
        LeftOut::Conflict => {
            let mut end = 0;
            while end < plan.landing.len() && trials.build(&with(end))?.is_ok() {
                end += 1;
            }
            (Reason::Conflict, with(end), end.checked_sub(1).map(|at| plan.landing[at]))
        }
    };
    let other_bead = other.map(|other| trials.candidates[other].bead().to_owned());
    let evidence = match trials.verdicts.get(&members) {
        Some(verdict) => verdict.clone(),
        None => Err(trials.build(&members)?.err().unwrap_or_else(|| {
            Code::Conflict.because(format!("{bead} does not merge with the rest of the batch"))
        })),
    };
    Ok(match evidence {
        Ok(verdict) => BeadOutcome {
            bead: bead.to_owned(),
            reason: Some(reason),
            other_bead,
            verdict: Some(verdict),
            ..BeadOutcome::default()
        },
        Err(failure) => BeadOutcome { other_bead, ..BeadOutcome::refused(bead, failure) },
    })
}
