//! The integrations of one loop, as they were at its start, and what its plans add to a verdict.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::plan::{PlanProgress, Plans, Prp, TASK_KIND};
use crate::error::Result;
use crate::git::Repo;
use crate::model::{CriterionResult, Oid};
use crate::spec::Criterion;
use crate::store::write_atomically;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Integrations {
    pub(super) plans: Plans,
    pub(super) archon: Option<Address>,
}

/// Where in Archon the loop is mirrored.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Address {
    pub url: Option<String>,
    pub project_id: String,
    pub task_id: Option<String>,
    pub document_id: Option<String>,
    pub harness: bool,
}

/// Takes the results of `Integrations::criteria` out of those of a verdict.
pub fn take_results(results: &mut Vec<CriterionResult>) -> Vec<CriterionResult> {
    results.extract_if(.., |result| result.kind == TASK_KIND).collect()
}

impl Integrations {
    /// To run beside the bead's own.
    pub fn criteria(&self) -> Vec<Criterion> {
        self.plans.prp.iter().flat_map(Prp::validations).collect()
    }

    /// Marks the plan's tasks in the worktree as they validated. If that changed the plan, it returns
    /// the summary for a commit.
    pub fn mark(
        &self,
        worktree: &Path,
        results: &[CriterionResult],
        iteration: u32,
        tip: &Oid,
    ) -> Result<Option<&'static str>> {
        let Some(prp) = &self.plans.prp else { return Ok(None) };
        let file = worktree.join(&prp.path);
        // The agent may have put a link there, which leads to a file that is not ours to write.
        if file.canonicalize().ok() != Some(worktree.canonicalize()?.join(&prp.path)) {
            return Ok(None);
        }
        let Ok(plan) = std::fs::read(&file) else { return Ok(None) };
        let Some(marked) = Prp::marked(&plan, results, iteration, tip.short()) else {
            return Ok(None);
        };
        write_atomically(&file, &marked, file.metadata()?.permissions().mode())?;
        Ok(Some("mark the plan's tasks as they validate"))
    }

    pub fn progress_at_start(&self) -> Vec<PlanProgress> {
        self.plans.at_start()
    }

    pub fn progress(
        &self,
        repo: &Repo,
        tip: &Oid,
        results: &[CriterionResult],
    ) -> Result<Vec<PlanProgress>> {
        let file = |path: &str| repo.file_at(tip, path).map(Option::unwrap_or_default);
        let mut progress = Vec::new();
        if let Some(checklist) = &self.plans.checklist {
            progress.push(checklist.progress(&file(checklist.path())?));
        }
        if let Some(prp) = &self.plans.prp {
            progress.push(prp.progress(&file(&prp.path)?, results));
        }
        Ok(progress)
    }
}
