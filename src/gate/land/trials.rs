//! Answering the planner's questions with real merges and real runs. Each answer is remembered.
//! `members` are positions among the candidates, in the order of landing.

use std::collections::{HashMap, HashSet};

use super::combine::{self, Strategy};
use super::hooked;
use super::journal::Arrived;
use super::order::with_prerequisites;
use super::planner::{Run, Scope, Trial};
use super::probe::{self, Probe};
use crate::context::Gate;
use crate::error::{Failure, Result, contain};
use crate::gate::arrival::candidate::Candidate;
use crate::gate::bead::records;
use crate::gate::bead::subject::Subject;
use crate::gate::engine::judge::Attempt;
use crate::gate::engine::{Job, judge};
use crate::git::Authorship;
use crate::model::{BeadId, BranchName, CriterionResult, Observer, Oid, ProgressOnly, Verdict};
use crate::text;

/// The target with some candidates added.
#[derive(Clone)]
pub enum Built {
    Commit(Oid),
    /// Mostly for a conflict, or by one of the user's hooks.
    Refused(Failure),
}

/// What all trials of a round have in common.
pub struct Setting<'a> {
    pub gate: &'a Gate,
    /// The job of judging the target itself.
    pub baseline: Job<'a>,
    pub target: &'a BranchName,
    pub candidates: &'a [Candidate],
    /// For a bead that a loop brings: the landed beads whose criteria it must keep passing.
    pub companions: HashMap<BeadId, Vec<Subject>>,
    pub strategy: Strategy,
    /// Whether the only candidate's run is the caller's answer, and is shown as it happens.
    pub is_live: bool,
    pub observer: &'a dyn Observer,
}

pub struct Trials<'a> {
    pub setting: Setting<'a>,
    built: HashMap<Vec<usize>, Built>,
    /// In the order of running.
    pub attempts: Vec<(Run, Attempt)>,
}

impl<'a> Trials<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self { setting, built: HashMap::new(), attempts: Vec::new() }
    }

    pub fn names(&self, members: &[usize]) -> Vec<BeadId> {
        members.iter().map(|index| self.setting.candidates[*index].bead.clone()).collect()
    }

    pub fn build(&mut self, members: &[usize]) -> Result<Built> {
        let members = &with_prerequisites(self.setting.candidates, members)[..];
        let Some((last, before)) = members.split_last() else {
            return Ok(Built::Commit(self.setting.baseline.commit.clone()));
        };
        if !self.built.contains_key(members) {
            let mut built = self.build(before)?;
            if let Built::Commit(onto) = &built {
                built = contain(self.add(onto, before, *last))?
                    .map_or_else(Built::Refused, Built::Commit);
            }
            self.built.insert(members.to_vec(), built);
        }
        Ok(self.built[members].clone())
    }

    /// Adds one candidate to `onto`, which holds those `before` it.
    fn add(&self, onto: &Oid, before: &[usize], index: usize) -> Result<Oid> {
        let Setting { gate, candidates, strategy, target, .. } = self.setting;
        crate::run::check_interrupt()?;
        let candidate = &candidates[index];
        let mut absorbed = candidate.absorbed.clone();
        if matches!(strategy, Strategy::Squash | Strategy::Rebase) {
            let own: HashSet<&Oid> = candidate.commits.iter().collect();
            let earlier = before.iter().map(|index| &candidates[*index]);
            let related =
                earlier.filter(|other| other.commits.iter().any(|commit| own.contains(commit)));
            absorbed.extend(related.map(|other| other.branch.tip.clone()));
        }
        let tip = &candidate.branch.tip;
        let is_in = |other: &usize| candidates[*other].commits.contains(tip);
        // A commit above the target is in the candidate's history only if it is among its commits.
        let is_foreign = onto != self.setting.baseline.commit && !candidate.commits.contains(onto);
        let are_diverged =
            is_foreign && candidate.commits.contains(tip) && !before.iter().any(is_in);
        let step = combine::Step { candidate, absorbed: &absorbed, target, are_diverged };
        let Some(hook) = hooked::first_hook(&gate.repo, strategy)? else {
            return combine::apply(&gate.repo, onto, &step, strategy, Authorship::User);
        };
        let draft = combine::apply(&gate.repo, onto, &step, strategy, Authorship::Scratch)?;
        if draft == *onto || draft == *tip {
            return Ok(draft);
        }
        let job = Job { commit: &draft, ..self.setting.baseline };
        hooked::commit(gate, job, hook, &candidate.bead, self.setting.observer)
    }

    /// `members` without each one that does not merge with those kept before it, or needs another.
    pub fn mergeable(&mut self, members: &[usize]) -> Result<Vec<usize>> {
        let mut kept = Vec::new();
        for member in members {
            kept.push(*member);
            if !self.missing_needs(*member, &kept).is_empty()
                || matches!(self.build(&kept)?, Built::Refused(_))
            {
                kept.pop();
            }
        }
        Ok(kept)
    }

    /// The prerequisites of a candidate that are not among `members`.
    pub fn missing_needs(&self, index: usize, members: &[usize]) -> Vec<BeadId> {
        let candidates = self.setting.candidates;
        let is_missing =
            |bead: &&BeadId| members.iter().all(|member| candidates[*member].bead != **bead);
        candidates[index].needs.iter().filter(is_missing).cloned().collect()
    }

    /// Every bead that `members` bring, once. For one that comes twice, the findings are added up.
    pub fn subjects(&self, members: &[usize]) -> Vec<Subject> {
        let mut subjects = Vec::<Subject>::new();
        let mut places = HashMap::new();
        let members = with_prerequisites(self.setting.candidates, members);
        for subject in members.iter().flat_map(|index| &self.setting.candidates[*index].subjects) {
            let place = *places.entry(&subject.bead).or_insert(subjects.len());
            match subjects.get_mut(place) {
                Some(known) => {
                    known.whole |= subject.whole;
                    known.add_violations(subject.violations.clone());
                }
                None => subjects.push(subject.clone()),
            }
        }
        subjects
    }

    /// `subjects` after the landed beads that they must not break.
    fn with_companions(&self, subjects: &[Subject]) -> Vec<Subject> {
        let mut seen: HashSet<&BeadId> = subjects.iter().map(|subject| &subject.bead).collect();
        let all = subjects.iter().filter_map(|subject| self.setting.companions.get(&subject.bead));
        all.flatten()
            .filter(|subject| seen.insert(&subject.bead))
            .chain(subjects)
            .cloned()
            .collect()
    }

    pub fn run(&mut self, run: &Run) -> Result<Trial> {
        let Built::Commit(commit) = self.build(&run.members)? else { return Ok(Trial::Impossible) };
        let Setting { gate, baseline, observer, .. } = self.setting;
        let own = self.subjects(&run.members);
        let subjects = self.with_companions(&own);
        // A run that ended in an error cannot be narrowed.
        let failed = match &run.scope {
            Scope::Narrow(members) => self.verdict(&Run::new(members, &Scope::Whole)),
            Scope::Whole | Scope::Again => None,
        };
        let file_at = |commit: &Oid, file: &str| gate.repo.file_at(commit, file).ok().flatten();
        // A narrow run can keep a bead out only alone or as one of a pair.
        let blames_against = (run.members.len() <= 2).then_some(baseline.commit);
        let narrowed = failed.map(|failed| {
            Probe { failed, commit: &commit, blames_against, file_at: &file_at }
                .narrow(baseline.config, &subjects)
        });
        let (config, subjects) =
            narrowed.as_ref().map_or((baseline.config, &subjects), |(config, it)| (config, it));
        let job = Job { commit: &commit, config, subjects, ..baseline };
        let is_live = self.setting.is_live && !run.members.is_empty();
        let quiet = ProgressOnly(observer);
        let attempt = judge::attempt(gate, job, if is_live { observer } else { &quiet })?;
        let trial = match &attempt.result {
            Err(_) => Trial::Failed { suspects: Vec::new(), repository_wide: false },
            Ok(verdict)
                if failed
                    .map_or(verdict.passed(), |failed| !probe::reproduces(failed, verdict)) =>
            {
                Trial::Passed
            }
            Ok(verdict) => self.read_failure(&run.members, verdict),
        };
        // A narrow pass is no verdict on the bead, nor is one that only lists its holds.
        if let (Ok(verdict), [_]) = (&attempt.result, &run.members[..])
            && (failed.is_none() && !self.setting.baseline.options.lists_holds
                || trial != Trial::Passed)
        {
            records::note_verdict(&gate.store, verdict, &own)?;
        }
        if !is_live {
            observer.note(&self.describe(run, &trial));
        }
        self.attempts.push((run.clone(), attempt));
        Ok(trial)
    }

    fn describe(&self, run: &Run, trial: &Trial) -> String {
        let with = match run.members.is_empty() {
            true => "alone".to_owned(),
            false => format!("with {}", text::some_of(&self.names(&run.members))),
        };
        let how = match (&run.scope, *trial == Trial::Passed) {
            (Scope::Whole, true) => "passes",
            (Scope::Again, true) => "passes on a second run",
            (Scope::Narrow(_), true) => "passes what failed",
            (Scope::Again, false) => "fails again",
            (_, false) => "fails",
        };
        format!("{} {with} {how}", self.setting.target)
    }

    /// What a failed verdict tells the planner.
    fn read_failure(&self, members: &[usize], verdict: &Verdict) -> Trial {
        let is_shared = |result: &CriterionResult| {
            // Commands with the same text may still have run once for each bead.
            let same = verdict.criteria.iter().filter(|other| other.log == result.log);
            result.log.is_some() && same.count() > 1
        };
        let blamed: HashSet<&BeadId> = verdict
            .blocking()
            .filter(|result| !is_shared(result))
            .flat_map(|result| &result.bead)
            .collect();
        let brings_blamed = |index: &usize| {
            self.setting.candidates[*index]
                .subjects
                .iter()
                .any(|subject| blamed.contains(&subject.bead))
        };
        Trial::Failed {
            suspects: members.iter().copied().filter(brings_blamed).collect(),
            repository_wide: verdict
                .blocking()
                .all(|result| result.repository_wide && result.command.is_some()),
        }
    }

    pub fn attempt(&self, run: &Run) -> Option<&Attempt> {
        self.attempts.iter().find(|(other, _)| other == run).map(|(_, attempt)| attempt)
    }

    pub fn verdict(&self, run: &Run) -> Option<&Verdict> {
        self.attempt(run)?.result.as_ref().ok()
    }

    /// The beads that land whole with `run`, each with the commit that brings it.
    pub fn arrivals(&mut self, run: &Run) -> Result<Vec<Arrived>> {
        let Setting { gate, candidates, target, .. } = self.setting;
        let mut beads = Vec::new();
        let mut base = self.setting.baseline.commit.clone();
        let mut seen = HashSet::new();
        for (at, index) in run.members.iter().enumerate() {
            let commit = match self.build(&run.members[..=at])? {
                Built::Commit(commit) => commit,
                Built::Refused(failure) => return Err(failure.into()),
            };
            let subjects = candidates[*index].subjects.iter();
            for subject in subjects.filter(|subject| subject.whole && seen.insert(&subject.bead)) {
                let mut arrived = Arrived::new(&gate.store, subject, target, [&base, &commit])?;
                arrived.landing.flaky = run.scope == Scope::Again;
                beads.push(arrived);
            }
            base = commit;
        }
        Ok(beads)
    }
}
