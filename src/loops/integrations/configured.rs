//! A loop that `.ralph/config.json` describes: its bead, its criteria and its plans.

use std::path::{Path, PathBuf};

use anyhow::bail;
use serde_json::json;

use super::config::{self, LoopConfig};
use super::frozen::{Address, Integrations};
use super::plan::{Checklist, Plans, Prp};
use crate::error::{Code, Failure, Result};
use crate::gate::bead::branch::parse_id;
use crate::git::Repo;
use crate::model::{BeadId, Oid, StoredSpec};
use crate::{spec, text};

/// The front matter key that marks a spec as generated from the config, so we may overwrite it.
const GENERATED: &str = "generated_from";

fn invalid(problem: &str) -> Failure {
    Code::ConfigInvalid
        .because(format!("{}: {problem}", config::FILE))
        .hint("fix the file, then run the command again")
}

impl LoopConfig {
    pub fn from_file(bytes: &[u8]) -> Result<Self> {
        Ok(Self::parse(bytes).map_err(|problem| invalid(&problem))?)
    }

    pub fn bead(&self) -> Result<BeadId> {
        let id = self.loop_id.as_deref().ok_or_else(|| invalid("`loop_id` must name the bead"))?;
        Ok(parse_id(id).map_err(|error| invalid(&format!("`loop_id`: {error}")))?)
    }

    pub fn describes(&self, bead: &BeadId) -> bool {
        self.bead().is_ok_and(|own| own == *bead)
    }

    /// Whether a loop that has lost its state may be found in a mirror.
    pub fn has_mirror(&self) -> bool {
        self.archon_project_id.is_some()
    }

    /// The task's id in the other tool, for the `Task:` line of a commit.
    pub fn task_id(&self) -> Option<&str> {
        self.archon_task_id.as_deref()
    }

    /// The file with the task. The usual one counts only if it exists, or nothing else gives a task.
    pub fn task_file(&self, checkout: &Path, has_other_task: bool) -> Option<PathBuf> {
        if let Some(named) = &self.prompt_file {
            return Some(checkout.join(named.replace('\\', "/")));
        }
        let usual = checkout.join(config::DEFAULT_PROMPT_FILE);
        (usual.exists() || !has_other_task).then_some(usual)
    }

    pub fn has_generated(stored: &StoredSpec) -> bool {
        stored.text.starts_with(&format!("---\n{GENERATED}: {}\n", config::FILE))
    }

    /// The config's commands as a spec, which also puts them through the checks of one.
    pub fn spec(&self, bead: &BeadId) -> Result<Option<StoredSpec>> {
        if self.criteria.is_empty() {
            return Ok(None);
        }
        let mut criteria = Vec::new();
        for one in &self.criteria {
            criteria
                .push(json!({"type": one.kind, "command": one.command, "severity": one.severity}));
        }
        let front =
            json!({GENERATED: config::FILE, "ralph_spec": {"acceptance_criteria": criteria}});
        let text = format!("---\n{}---\n", serde_yaml::to_string(&front)?);
        let refuse =
            |problem: spec::Problem| invalid(&format!("in `validation`, {}", problem.message));
        Ok(Some(StoredSpec::parse(text.as_bytes(), Some(bead)).map_err(refuse)?))
    }

    /// With the plans as the commit `from` has them. What is odd about them goes to `warnings`.
    pub fn integrations(
        &self,
        repo: &Repo,
        checkout: &Path,
        from: &Oid,
        warnings: &mut Vec<String>,
    ) -> Result<Integrations> {
        let mut plans = Plans::default();
        if let Some(path) = &self.checklist_path {
            plans.checklist = Some(committed(repo, checkout, path, from, Checklist::parse)?);
        }
        if let Some(path) = &self.plan_path {
            let prp = committed(repo, checkout, path, from, Prp::parse)?;
            warnings.extend(prp.warnings());
            plans.prp = Some(prp);
        }
        let archon = self.archon_project_id.clone().map(|project_id| Address {
            url: None,
            project_id,
            task_id: self.archon_task_id.clone(),
            document_id: self.archon_doc_id.clone(),
            harness: self.harness,
        });
        if self.harness && archon.is_none() {
            warnings.push(
                "the harness notes are kept in Archon, and `archon_project_id` is unset".into(),
            );
        }
        Ok(Integrations { plans, archon })
    }
}

/// A plan as the agent will find it in its worktree.
fn committed<T>(
    repo: &Repo,
    checkout: &Path,
    written: &str,
    from: &Oid,
    parse: fn(&str, &[u8]) -> Result<T, &'static str>,
) -> Result<T> {
    let written = written.replace('\\', "/");
    let inside = Path::new(&written).strip_prefix(checkout).ok().and_then(Path::to_str);
    let parts = inside.unwrap_or(&written).split('/').filter(|part| !["", "."].contains(part));
    let path = parts.collect::<Vec<_>>().join("/");
    let Some(bytes) = repo.file_at(from, &path)? else {
        bail!(invalid(&format!("{path} is not committed where the bead starts")).hint(
            "commit it there, since the agent works in a worktree of its own, or fix the path"
        ));
    };
    let parsed = match bytes.len() {
        ..=spec::MAX_BYTES if text::is_editable(&bytes) => parse(&path, &bytes),
        ..=spec::MAX_BYTES => Err("is not UTF-8 text; save the file as UTF-8"),
        _ => Err("is larger than the limit of 1 MiB"),
    };
    Ok(parsed.map_err(|problem| invalid(&format!("{path} {problem}")))?)
}
