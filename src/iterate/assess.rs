//! Judging the bead's tip with the gate's engine, under the criteria fixed at the start.

use std::os::unix::fs::PermissionsExt;

use super::commit;
use super::driver::Loop;
use super::folder::Folder;
use super::plan::{Prp, TASK_KIND};
use super::record::Findings;
use super::state::State;
use crate::error::{Code, Context, Failure, Result};
use crate::event::ProgressOnly;
use crate::gate::arrival::{Subject, Survey};
use crate::gate::engine::{Job, Options};
use crate::gate::policy::Receiver;
use crate::gate::verdict::{CriterionResult, Status};
use crate::git::work::Change;
use crate::git::{Branch, Oid};
use crate::spec::{Config, Criterion, Globs, Severity};
use crate::store::write_atomically;
use crate::text;

/// Past this many new commits, a full survey is no slower than following them.
const MAX_FOLLOWED: usize = 64;

/// What would land, as last worked out. A survey walks all of the bead's commits, so it is
/// repeated only when something happened that could change its answer.
pub struct Basis {
    base: Option<Oid>,
    tip: Oid,
    commit: Oid,
    subjects: Vec<Subject>,
    companions: Vec<Subject>,
}

impl Loop<'_> {
    /// What an agent can mend is a finding; anything else is an error.
    pub fn assess(&mut self, iteration: u32) -> Result<Findings> {
        if !self.state.conflicts.is_empty() {
            let paths: Vec<String> = self.state.conflicts.iter().map(|c| c.path.clone()).collect();
            let problem = format!("conflicts are unresolved in {}", text::some_of(&paths));
            return Ok(Findings::of_problem(problem));
        }
        if !self.nested.is_empty() {
            return Ok(Findings::of_problem(format!(
                "{} cannot be committed, being a git repository of its own; delete its `.git`, ignore it, or make it a submodule",
                text::some_of(&self.nested)
            )));
        }
        let findings = self.judge_with_plans(iteration);
        self.state.tip = Some(self.tip()?);
        findings.or_else(|error| {
            let Failure { code, message, detail, .. } = Failure::of(&error);
            if !matches!(code, Code::Conflict | Code::SetupFailed | Code::WorktreeModified) {
                return Err(error);
            }
            Ok(Findings { problem_output: detail, behind: true, ..Findings::of_problem(message) })
        })
    }

    fn judge_with_plans(&mut self, iteration: u32) -> Result<Findings> {
        let plans = self.terms.plans.clone();
        let mut findings = self.judge(plans.prp.iter().flat_map(Prp::validations).collect())?;
        let tasks: Vec<CriterionResult> =
            findings.criteria.extract_if(.., |result| result.kind == TASK_KIND).collect();
        if let Some(prp) = &plans.prp
            && self.mark_tasks(&prp.path, &tasks, iteration)?
        {
            // The marks made a new tree, and only a tree that was judged may complete.
            findings = self.judge(Vec::new())?;
        }
        let tip = self.tip()?;
        let file = |path: &str| self.gate.repo.file_at(&tip, path).map(Option::unwrap_or_default);
        if let Some(checklist) = &plans.checklist {
            findings.plans.push(checklist.progress(&file(checklist.path())?));
        }
        if let Some(prp) = &plans.prp {
            findings.plans.push(prp.progress(&file(&prp.path)?, &tasks));
        }
        findings.failed_tasks = tasks.into_iter().filter(|t| t.status == Status::Failed).collect();
        Ok(findings)
    }

    /// Returns whether the plan changed.
    fn mark_tasks(&mut self, path: &str, tasks: &[CriterionResult], n: u32) -> Result<bool> {
        let (file, tip) = (self.state.worktree.join(path), self.tip()?);
        let is_ours =
            file.canonicalize().ok() == Some(self.state.worktree.canonicalize()?.join(path));
        let plan = std::fs::read(&file).ok().filter(|_| is_ours);
        let Some(marked) = plan.and_then(|plan| Prp::marked(&plan, tasks, n, tip.short())) else {
            return Ok(false);
        };
        write_atomically(&file, &marked, file.metadata()?.permissions().mode())?;
        let (kind, trailers) = (format!("Ralph iteration {n}"), self.trailers(n));
        self.commit_work(&tip, |changes: &[Change]| {
            commit::message(&kind, "mark the plan's tasks as they validate", changes, &trailers)
        })?;
        Ok(true)
    }

    fn judge(&mut self, extra: Vec<Criterion>) -> Result<Findings> {
        let (gate, tip) = (self.gate, self.tip()?);
        let receiver = gate.receiver(&self.state.target)?;
        let config = gate.config_at(receiver.base.as_ref(), &receiver.name)?;
        let mut basis = match self.basis.take() {
            Some(basis) if self.still_holds(&basis, &receiver, &config, &tip)? => {
                Basis { tip: tip.clone(), commit: tip.clone(), ..basis }
            }
            _ => self.survey(&receiver, &config, &tip)?,
        };
        basis.subjects.last_mut().context("the bead is not among the subjects")?.tip = tip;
        let mut subjects = [basis.companions.as_slice(), &basis.subjects].concat();
        if let Some(own) = subjects.last_mut() {
            own.spec.criteria.extend(extra);
        }
        let job = Job {
            commit: &basis.commit,
            base: receiver.base.as_ref(),
            config: &config,
            subjects: &subjects,
            options: Options::default(),
        };
        let mut verdict = gate.judge(job, &ProgressOnly(self.audience.observer))?;
        gate.remember(&verdict, &basis.subjects)?;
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

    /// The companions that have landed, each with the criteria that must go on passing. One that
    /// reads history was about its own landing only.
    pub fn landed_companions(&self) -> Vec<Subject> {
        let lasts = |criterion: &Criterion| {
            criterion.command.is_some()
                && (criterion.severity == Severity::Required || criterion.prepares())
                && criterion.cache
                && !(criterion.mentions("RALPH_BASE") || criterion.mentions("RALPH_COMMIT"))
        };
        let subject = |bead: &String| {
            let folder = Folder::of(self.gate, bead);
            let warn = |error| self.warn(&format!("{error}; its criteria are left out"));
            let state = folder.state().map_err(warn).ok().flatten().filter(State::has_landed)?;
            let mut pinned = folder.terms().map_err(warn).ok()?.pinned();
            pinned.spec.criteria.retain(lasts);
            // As a plain branch, so that the repository's sign-offs are not asked for again.
            Some(Subject { spec_text: None, ..Subject::new(bead, &state.tip?, Some(pinned)) })
        };
        self.state.companions.iter().filter_map(subject).collect()
    }

    fn protected(&self, config: &Config) -> Result<Globs> {
        Globs::new(&[config.guarded_paths(), self.terms.spec.protect.clone()].concat())
    }

    /// Whether the bead only gained plain commits, which left every protected path alone.
    fn still_holds(
        &self,
        basis: &Basis,
        receiver: &Receiver,
        config: &Config,
        tip: &Oid,
    ) -> Result<bool> {
        let repo = &self.gate.repo;
        if basis.base != receiver.base || basis.commit != basis.tip {
            return Ok(false);
        }
        let mut commit = tip.clone();
        for _ in 0..MAX_FOLLOWED {
            if commit == basis.tip {
                let protected = self.protected(config)?;
                return Ok(!repo.changed(&commit, tip)?.iter().any(|path| protected.matches(path)));
            }
            let Ok([parent]) = <[Oid; 1]>::try_from(repo.commit(&commit)?.parents) else { break };
            commit = parent;
        }
        Ok(false)
    }

    fn survey(&self, receiver: &Receiver, config: &Config, tip: &Oid) -> Result<Basis> {
        let (gate, repo, bead) = (self.gate, &self.gate.repo, &self.state.bead);
        let policy = gate.policy()?;
        let mut survey = Survey::new(gate, &policy, receiver, std::slice::from_ref(tip))?;
        survey.pinned.insert(bead.clone(), self.terms.pinned());
        let branch = Branch { tip: tip.clone(), ..gate.bead_branch(&policy, bead)? };
        let prepared = survey.prepare(&branch, config)?;
        let mut subjects = prepared.candidate.subjects;
        // The gate holds a bead to its own commits, but all since the start is the agent's, even
        // if it was committed on another branch.
        if let (Some(own), Some(first), Some(base)) =
            (subjects.last_mut(), &self.state.first_commit, &receiver.base)
            && !self.terms.spec.protect.is_empty()
            && repo.has_commit(first)
        {
            let protected = self.protected(config)?;
            let arriving = repo.changed(base, &prepared.commit)?;
            let mut changed = repo.changed(first, tip)?;
            changed.retain(|path| protected.matches(path) && arriving.contains(path));
            own.violations.extend(changed);
            own.violations.sort();
            own.violations.dedup();
        }
        let (base, companions) = (receiver.base.clone(), self.landed_companions());
        Ok(Basis { base, tip: tip.clone(), commit: prepared.commit, subjects, companions })
    }
}
