//! Judging the bead's tip with the gate's engine, under the criteria that the loop holds.

use std::collections::{HashSet, VecDeque};

use super::base::Base;
use super::context::LoopContext;
use crate::error::{Code, Context, Failure, Result};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::flakes::{self, Flake};
use crate::gate::bead::subject::{Role, Subject};
use crate::gate::bead::{branch, records};
use crate::gate::engine::{Job, Options, judge};
use crate::gate::policy::{self, Receiver};
use crate::gate::verify::{on_base, prepare};
use crate::git::Branch;
use crate::loops::state::progress::Progress;
use crate::loops::state::record::Findings;
use crate::model::{Cause, CriterionResult, Oid, ProgressOnly, Status, Verdict};
use crate::spec::{Config, Criterion, Globs, Spec};
use crate::text;

/// Past this many new commits, a full survey is no slower than following them.
const MAX_FOLLOWED: usize = 64;
const REMEMBERED_TREES: usize = 32;

/// Judges a loop's bead, and remembers what it can reuse next time.
#[derive(Default)]
pub struct Judge {
    basis: Option<Basis>,
    /// The latest trees on which a command failed. Judging one again and again would let luck pass it.
    red: VecDeque<Red>,
    /// The time spent on criteria's commands since this was last reset.
    pub criteria_ms: u64,
}

struct Red {
    tree: Oid,
    base: Option<Oid>,
    findings: Findings,
    /// Only the repository's own commands failed, once. That may be a flake, and no fault of the bead's.
    has_second_chance: bool,
}

/// What would land, as last worked out. A survey walks all of the bead's commits, so it is
/// repeated only when something happened that could change its answer.
struct Basis {
    base: Option<Oid>,
    /// That, with the prerequisites that have not landed.
    own_base: Option<Oid>,
    tip: Oid,
    commit: Oid,
    subjects: Vec<Subject>,
    companions: Vec<Subject>,
}

/// What kept the agent's work from being committed, and so from being judged.
pub fn uncommitted(progress: &Progress) -> Option<Findings> {
    if !progress.conflicts.is_empty() {
        let paths: Vec<&str> = progress.conflicts.iter().map(|conflict| &*conflict.path).collect();
        let problem = format!("conflicts are unresolved in {}", text::some_of(&paths));
        return Some(Findings::of_problem(problem));
    }
    let Failure { message, detail, .. } = progress.refused.as_ref()?.failure.clone();
    Some(Findings { problem_output: detail, ..Findings::of_problem(message) })
}

/// An error that the agent can fix becomes a finding. Any other stays an error.
pub fn as_finding(error: anyhow::Error) -> Result<Findings> {
    let Failure { code, message, detail, .. } = Failure::of(&error);
    if !matches!(code, Code::Conflict | Code::SetupFailed | Code::WorktreeModified) {
        return Err(error);
    }
    Ok(Findings { problem_output: detail, behind: true, ..Findings::of_problem(message) })
}

/// A verdict's results as the loop shows them. Those of other beads are named for their owners, and a
/// command that several of them share is there once.
pub fn findings_of(cx: &LoopContext<'_>, verdict: Verdict) -> Findings {
    let mut findings = Findings { run: Some(verdict.run), ..Findings::default() };
    let is_foreign = |result: &CriterionResult| {
        !result.repository_wide && result.bead.as_ref().is_some_and(|owner| *owner != cx.bead)
    };
    let own = verdict.criteria.iter().filter(|result| !is_foreign(result));
    let mut seen: HashSet<_> = own.map(|result| result.command.clone()).collect();
    for mut result in verdict.criteria.iter().cloned() {
        if let Some(owner) = result.bead.as_ref().filter(|_| is_foreign(&result)) {
            // Each failure stays, since each may be outdated or not.
            if result.status == Status::Passed && !seen.insert(result.command.clone()) {
                continue;
            }
            result.name = format!("{} of {owner}", result.name);
        } else if result.holds() {
            let must_prove = cx.inputs.spec.prove == Some(true);
            match result.cause {
                Some(Cause::NeedsReview) => findings.for_reviewer.push(result.name.clone()),
                Some(Cause::NotProven) if !must_prove => {
                    findings.for_reviewer.push(result.name.clone());
                }
                Some(Cause::NeedsSignOff | Cause::OnHold) => {}
                _ => findings.for_agent.push(result.name.clone()),
            }
        }
        findings.criteria.push(result);
    }
    findings
}

impl Judge {
    /// For when the bead's companions have changed.
    pub fn forget(&mut self) {
        self.basis = None;
        self.red.clear();
    }

    /// Keeps the findings on a tree, if a command failed there.
    pub fn remember(&mut self, tree: Oid, base: Option<Oid>, findings: &Findings) {
        let earlier = self.red.iter().position(|red| red.tree == tree && red.base == base);
        let is_repeated = earlier.and_then(|at| self.red.remove(at)).is_some();
        let failed: Vec<_> =
            findings.blocking().filter(|result| result.command.is_some()).collect();
        if !failed.is_empty() {
            let has_second_chance =
                !is_repeated && failed.iter().all(|result| result.repository_wide);
            self.red.truncate(REMEMBERED_TREES - 1);
            self.red.push_front(Red { tree, base, findings: findings.clone(), has_second_chance });
        }
    }

    /// Judges the tip by the bead's criteria, its companions' and the `extra` ones.
    pub fn run(
        &mut self,
        cx: &LoopContext<'_>,
        progress: &Progress,
        extra: Vec<Criterion>,
    ) -> Result<Findings> {
        let gate = cx.gate;
        let tip = cx.tip()?;
        let (receiver, config) = cx.target()?;
        let mut basis = match self.basis.take() {
            Some(basis) if still_holds(cx, &basis, &receiver, &config, &tip)? => {
                Basis { tip: tip.clone(), commit: tip.clone(), ..basis }
            }
            _ => survey(cx, progress, &receiver, &config, &tip)?,
        };
        basis.subjects.last_mut().context("the bead is not among the subjects")?.tip = tip;
        let tree = gate.repo.tree_of(&basis.commit)?;
        let behind = basis.commit != basis.tip;
        let earlier = self.red.iter().find(|red| red.tree == tree && red.base == receiver.base);
        if let Some(red) = earlier.filter(|red| !red.has_second_chance) {
            self.basis = Some(basis);
            return Ok(Findings { behind, ..red.findings.clone() });
        }
        let mut subjects = [basis.companions.as_slice(), &basis.subjects].concat();
        if let Some(own) = subjects.last_mut() {
            own.spec.criteria.extend(extra);
        }
        let job = Job {
            commit: &basis.commit,
            base: basis.own_base.as_ref(),
            branch: &receiver.name,
            config: &config,
            subjects: &subjects,
            options: Options::default(),
        };
        let verdict = judge::commit(gate, job, &ProgressOnly(cx.observer))?;
        let arriving = basis.subjects.iter().filter(|subject| subject.role != Role::Landed);
        records::note_verdict(&gate.store, &verdict, &arriving.cloned().collect::<Vec<_>>())?;
        let ran = verdict.criteria.iter().filter(|result| result.reused.is_none());
        self.criteria_ms += ran.map(|result| result.duration_ms).sum::<u64>();
        if let Some(red) = earlier.filter(|_| verdict.passed() || verdict.is_held()) {
            let flaky = flakes::of(red.findings.blocking().filter(|result| !result.holds()));
            let labels: Vec<String> = flaky.iter().map(Flake::label).collect();
            cx.warn(&format!(
                "flaky, since it passes on an unchanged tree: {}",
                text::some_of(&labels)
            ));
            flakes::remember(&gate.store, &flaky);
        }
        self.basis = Some(basis);
        let findings = Findings { behind, ..findings_of(cx, verdict) };
        self.remember(tree, receiver.base, &findings);
        Ok(findings)
    }
}

fn protected(spec: &Spec, config: &Config) -> Result<Globs> {
    Globs::new(&[config.guarded_paths(), spec.protect.clone()].concat())
}

/// Whether the bead only gained plain commits, which left every protected path alone.
fn still_holds(
    cx: &LoopContext<'_>,
    basis: &Basis,
    receiver: &Receiver,
    config: &Config,
    tip: &Oid,
) -> Result<bool> {
    let repo = &cx.gate.repo;
    if basis.base != receiver.base || basis.commit != basis.tip {
        return Ok(false);
    }
    let mut commit = tip.clone();
    for _ in 0..MAX_FOLLOWED {
        if commit == basis.tip {
            let protected = protected(&cx.inputs.spec, config)?;
            return Ok(!repo.changed(&commit, tip)?.iter().any(|path| protected.matches(path)));
        }
        let Ok([parent]) = <[Oid; 1]>::try_from(repo.commit(&commit)?.parents) else { break };
        commit = parent;
    }
    Ok(false)
}

fn survey(
    cx: &LoopContext<'_>,
    progress: &Progress,
    receiver: &Receiver,
    config: &Config,
    tip: &Oid,
) -> Result<Basis> {
    let gate = cx.gate;
    let repo = &gate.repo;
    let bead = &cx.bead;
    let policy = policy::load(&gate.repo)?;
    let mut survey = Survey::new(gate, &policy, receiver, std::slice::from_ref(tip))?;
    survey.pinned.insert(bead.clone(), cx.inputs.pinned());
    let branch = Branch { tip: tip.clone(), ..branch::require(&gate.repo, &policy, bead)? };
    let prepared = prepare::prepare(&survey, &branch, config)?;
    let mut subjects = prepared.candidate.subjects;
    let mut own_base = receiver.base.clone();
    if subjects.len() > 1 && !Base::of(cx)?.unlanded.is_empty() {
        let (base, on_it) = on_base::split(gate, receiver.require_base()?, subjects)?;
        (own_base, subjects) = (Some(base), on_it);
    }
    // The gate checks only the bead's own commits for protected paths. Here every change since
    // the loop started counts, even one that the agent committed on another branch.
    if let (Some(own), Some(first), Some(base)) =
        (subjects.last_mut(), &progress.first_commit, &own_base)
        && !cx.inputs.spec.protect.is_empty()
        && repo.has_commit(first)
    {
        let protected = protected(&cx.inputs.spec, config)?;
        let arriving = repo.changed(base, &prepared.commit)?;
        let mut changed = repo.changed(first, tip)?;
        changed.retain(|path| protected.matches(path) && arriving.contains(path));
        own.add_violations(changed);
    }
    let companions = progress.companions.landed(&survey, bead, &|warning| cx.warn(warning))?;
    let base = receiver.base.clone();
    Ok(Basis { base, own_base, tip: tip.clone(), commit: prepared.commit, subjects, companions })
}
