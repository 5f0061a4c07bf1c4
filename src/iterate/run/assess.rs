//! Judging the bead's tip with the gate's engine, under the criteria fixed at the start.

use std::os::unix::fs::PermissionsExt;

use super::context::{LoopContext, target};
use super::{baseline, commit, companions};
use crate::error::{Code, Context, Failure, Result, contain};
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::subject::Subject;
use crate::gate::bead::{branch, records};
use crate::gate::engine::{Job, Options, judge};
use crate::gate::policy::{self, Receiver};
use crate::gate::verify::prepare;
use crate::git::Branch;
use crate::git::work::Change;
use crate::iterate::plan::{Prp, TASK_KIND};
use crate::iterate::state::State;
use crate::iterate::state::record::Findings;
use crate::model::{CriterionResult, Oid, ProgressOnly, Status};
use crate::spec::{Config, Criterion, Globs, Spec};
use crate::store::write_atomically;
use crate::text;

/// Past this many new commits, a full survey is no slower than following them.
const MAX_FOLLOWED: usize = 64;

/// Judges a loop's bead, and remembers what it can reuse next time.
pub struct Judge<'a> {
    cx: &'a LoopContext<'a>,
    basis: Option<Basis>,
    /// The time spent on criteria's commands since this was last reset.
    pub criteria_ms: u64,
}

/// What would land, as last worked out. A survey walks all of the bead's commits, so it is
/// repeated only when something happened that could change its answer.
struct Basis {
    base: Option<Oid>,
    tip: Oid,
    commit: Oid,
    subjects: Vec<Subject>,
    companions: Vec<Subject>,
}

impl<'a> Judge<'a> {
    pub fn new(cx: &'a LoopContext<'a>) -> Self {
        Self { cx, basis: None, criteria_ms: 0 }
    }

    /// Judges the tip. A problem that the agent can fix is a finding; any other is an error.
    pub fn assess(&mut self, state: &mut State, iteration: u32) -> Result<Findings> {
        if !state.conflicts.is_empty() {
            let paths: Vec<String> = state.conflicts.iter().map(|c| c.path.clone()).collect();
            let problem = format!("conflicts are unresolved in {}", text::some_of(&paths));
            return Ok(Findings::of_problem(problem));
        }
        if !state.nested.is_empty() {
            return Ok(Findings::of_problem(format!(
                "{} cannot be committed, being a git repository of its own; delete its `.git`, ignore it, or make it a submodule",
                text::some_of(&state.nested)
            )));
        }
        let findings = self.judge_with_plans(state, iteration);
        state.tip = Some(commit::tip(&self.cx.gate.repo, state)?);
        findings.or_else(|error| {
            let Failure { code, message, detail, .. } = Failure::of(&error);
            if !matches!(code, Code::Conflict | Code::SetupFailed | Code::WorktreeModified) {
                return Err(error);
            }
            Ok(Findings { problem_output: detail, behind: true, ..Findings::of_problem(message) })
        })
    }

    /// With the test guard: whether none of the bead's required criteria fails without its work.
    pub fn is_unproven(&self, state: &State) -> Result<bool> {
        let (cx, (receiver, config)) = (self.cx, target(self.cx.gate, state)?);
        if config.tests.is_none() {
            return Ok(false);
        }
        let tip = commit::tip(&cx.gate.repo, state)?;
        let subjects = &[Subject::new(&state.bead, &tip, Some(cx.inputs.pinned()))];
        let (base, options) = (receiver.base.as_ref(), Options::default());
        let job =
            Job { commit: &tip, base, branch: &receiver.name, config: &config, subjects, options };
        // A run that breaks down proves nothing, and is no reason to hold the bead back.
        let proof = contain(judge::proof(cx.gate, job, &ProgressOnly(cx.observer)))?;
        Ok(!proof.is_ok_and(|proof| proof.holds))
    }

    fn judge_with_plans(&mut self, state: &mut State, iteration: u32) -> Result<Findings> {
        let (cx, plans) = (self.cx, &self.cx.inputs.plans);
        let mut findings =
            self.run_criteria(state, plans.prp.iter().flat_map(Prp::validations).collect())?;
        if baseline::excuse_outdated(cx, state, &findings.criteria)? {
            self.forget();
            return self.judge_with_plans(state, iteration);
        }
        let tasks: Vec<CriterionResult> =
            findings.criteria.extract_if(.., |result| result.kind == TASK_KIND).collect();
        if let Some(prp) = &plans.prp
            && mark_tasks(cx, state, &prp.path, &tasks, iteration)?
        {
            // The marks made a new tree, and only a tree that was judged may complete.
            findings = self.run_criteria(state, Vec::new())?;
        }
        let tip = commit::tip(&cx.gate.repo, state)?;
        let file = |path: &str| cx.gate.repo.file_at(&tip, path).map(Option::unwrap_or_default);
        if let Some(checklist) = &plans.checklist {
            findings.plans.push(checklist.progress(&file(checklist.path())?));
        }
        if let Some(prp) = &plans.prp {
            findings.plans.push(prp.progress(&file(&prp.path)?, &tasks));
        }
        findings.failed_tasks = tasks.into_iter().filter(|t| t.status == Status::Failed).collect();
        findings.target_red =
            findings.failed_tasks.is_empty() && baseline::is_target_red(cx, state, &findings)?;
        Ok(findings)
    }

    /// For when the bead's companions have changed.
    pub fn forget(&mut self) {
        self.basis = None;
    }

    fn run_criteria(&mut self, state: &State, extra: Vec<Criterion>) -> Result<Findings> {
        let (cx, gate) = (self.cx, self.cx.gate);
        let tip = commit::tip(&gate.repo, state)?;
        let (receiver, config) = target(gate, state)?;
        let mut basis = match self.basis.take() {
            Some(basis) if still_holds(cx, &basis, &receiver, &config, &tip)? => {
                Basis { tip: tip.clone(), commit: tip.clone(), ..basis }
            }
            _ => survey(cx, state, &receiver, &config, &tip)?,
        };
        basis.subjects.last_mut().context("the bead is not among the subjects")?.tip = tip;
        let mut subjects = [basis.companions.as_slice(), &basis.subjects].concat();
        if let Some(own) = subjects.last_mut() {
            own.spec.criteria.extend(extra);
        }
        let job = Job {
            commit: &basis.commit,
            base: receiver.base.as_ref(),
            branch: &receiver.name,
            config: &config,
            subjects: &subjects,
            options: Options::default(),
        };
        let mut verdict = judge::commit(gate, job, &ProgressOnly(cx.observer))?;
        records::note_verdict(&gate.store, &verdict, &basis.subjects)?;
        for result in &mut verdict.criteria {
            let is_its = |other: &&Subject| result.bead.as_ref() == Some(&other.bead);
            if let Some(companion) = basis.companions.iter().find(is_its) {
                result.name = format!("{} of {}", result.name, companion.bead);
            }
        }
        let ran = verdict.criteria.iter().filter(|result| result.reused.is_none());
        self.criteria_ms += ran.map(|result| result.duration_ms).sum::<u64>();
        let behind = basis.commit != basis.tip;
        self.basis = Some(basis);
        let (run, criteria) = (Some(verdict.run), verdict.criteria);
        Ok(Findings { run, criteria, behind, ..Findings::default() })
    }
}

/// Returns whether the plan changed.
fn mark_tasks(
    cx: &LoopContext<'_>,
    state: &mut State,
    path: &str,
    tasks: &[CriterionResult],
    n: u32,
) -> Result<bool> {
    let (file, tip) = (state.worktree.join(path), commit::tip(&cx.gate.repo, state)?);
    let is_ours = file.canonicalize().ok() == Some(state.worktree.canonicalize()?.join(path));
    let plan = std::fs::read(&file).ok().filter(|_| is_ours);
    let Some(marked) = plan.and_then(|plan| Prp::marked(&plan, tasks, n, tip.short())) else {
        return Ok(false);
    };
    write_atomically(&file, &marked, file.metadata()?.permissions().mode())?;
    let (kind, trailers) = (format!("Ralph iteration {n}"), commit::trailers(&cx.inputs, state, n));
    commit::commit_work(cx, state, &tip, |changes: &[Change]| {
        commit::message(&kind, "mark the plan's tasks as they validate", changes, &trailers)
    })?;
    Ok(true)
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
    state: &State,
    receiver: &Receiver,
    config: &Config,
    tip: &Oid,
) -> Result<Basis> {
    let (gate, repo, bead) = (cx.gate, &cx.gate.repo, &state.bead);
    let policy = policy::load(&gate.repo)?;
    let mut survey = Survey::new(gate, &policy, receiver, std::slice::from_ref(tip))?;
    survey.pinned.insert(bead.clone(), cx.inputs.pinned());
    let branch = Branch { tip: tip.clone(), ..branch::require(&gate.repo, &policy, bead)? };
    let prepared = prepare::prepare(&survey, &branch, config)?;
    let mut subjects = prepared.candidate.subjects;
    // The gate checks only the bead's own commits for protected paths. Here every change since
    // the loop started counts, even one that the agent committed on another branch.
    if let (Some(own), Some(first), Some(base)) =
        (subjects.last_mut(), &state.first_commit, &receiver.base)
        && !cx.inputs.spec.protect.is_empty()
        && repo.has_commit(first)
    {
        let protected = protected(&cx.inputs.spec, config)?;
        let arriving = repo.changed(base, &prepared.commit)?;
        let mut changed = repo.changed(first, tip)?;
        changed.retain(|path| protected.matches(path) && arriving.contains(path));
        own.add_violations(changed);
    }
    let (base, companions) =
        (receiver.base.clone(), companions::landed(gate, state, &|it| cx.warn(it)));
    Ok(Basis { base, tip: tip.clone(), commit: prepared.commit, subjects, companions })
}
