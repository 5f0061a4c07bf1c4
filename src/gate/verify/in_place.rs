//! Running criteria in a worktree as it is. Such a verdict never counts for the gate.

use std::path::{Path, PathBuf};

use anyhow::bail;
use serde::Deserialize;

use crate::context::Gate;
use crate::error::{Code, Failure, Result};
use crate::gate::arrival::candidate;
use crate::gate::arrival::survey::Survey;
use crate::gate::bead::branch;
use crate::gate::bead::subject::{self, Subject};
use crate::gate::engine::{Job, Options, judge};
use crate::gate::policy;
use crate::gate::worktree::location;
use crate::git::{Repo, Worktree};
use crate::model::{BeadId, Observer, StoredSpec, Verdict};
use crate::spec::Config;
use crate::text::{self, quote};

/// Runs the bead's criteria in its own worktree, uncommitted changes and all.
pub fn bead(
    gate: &Gate,
    bead: &BeadId,
    options: Options,
    observer: &dyn Observer,
) -> Result<Verdict> {
    let (policy, receiver) = policy::load_with_receiver(&gate.repo, None)?;
    let usual = branch::worktree_path(&gate.repo, bead);
    let elsewhere = branch::find(&gate.repo, bead)?
        .map_or(Ok(None), |branch| gate.repo.worktree_of(&branch.name))?;
    let dir = elsewhere
        .filter(|worktree| !worktree.is_main || gate.repo.work_dir.as_ref() == Some(&worktree.path))
        .map_or(usual, |worktree| location::shown(&gate.repo, &worktree.path));
    require_worktree(&dir, bead)?;
    let branch = branch::require(&gate.repo, &policy, bead)?;
    let config = receiver.config(&gate.repo)?;
    let subjects =
        candidate::find(&Survey::new(gate, &policy, &receiver, &[])?, &branch, &config)?.subjects;
    subject::warn(&subjects, observer);
    warn_if_dirty(&dir, observer);
    let base = receiver.base.as_ref();
    let job = Job {
        commit: &branch.tip,
        base,
        branch: &receiver.name,
        config: &config,
        subjects: &subjects,
        options,
    };
    judge::folder(gate, &dir, job, observer)
}

/// Runs exactly the criteria of a request, in the folder that it names.
pub fn request(
    gate: &Gate,
    request: &VerifierRequest,
    options: Options,
    observer: &dyn Observer,
) -> Result<Verdict> {
    let bead = &request.bead;
    let dir = request.worktree.clone().unwrap_or_else(|| branch::worktree_path(&gate.repo, bead));
    require_worktree(&dir, bead)?;
    let Some(head) = Worktree::at(&dir).head().or(gate.repo.resolve("HEAD")?) else {
        bail!(
            Code::NoCommits.because("this repository has no commits").hint("commit the work first")
        );
    };
    observer.warn_all(&request.spec.warnings);
    warn_if_dirty(&dir, observer);
    let subjects = [Subject::new(bead, &head, Some(request.spec.clone()))];
    let job = Job {
        commit: &head,
        base: None,
        branch: "",
        config: &Config::default(),
        subjects: &subjects,
        options,
    };
    judge::folder(gate, &std::path::absolute(dir)?, job, observer)
}

fn require_worktree(dir: &Path, bead: &BeadId) -> Result<()> {
    if !dir.is_dir() {
        bail!(
            Code::WorktreeNotFound
                .because(format!("Worktree not found at {}", dir.display()))
                .hint(format!("create it with `git ralph start {}`", quote(bead)))
        );
    }
    Ok(())
}

fn warn_if_dirty(dir: &Path, observer: &dyn Observer) {
    let edits = Worktree::at(dir).edits().unwrap_or_default();
    if !edits.is_empty() {
        observer.warn(&format!(
            "the worktree is dirty ({}), so this verdict is about no commit",
            text::some_of(&edits)
        ));
    }
}

/// The JSON that an orchestrator sends: `bead_id`, `worktree_path` and `ralph_spec`.
pub struct VerifierRequest {
    pub bead: BeadId,
    worktree: Option<PathBuf>,
    spec: StoredSpec,
}

impl VerifierRequest {
    /// The repository around us or, for an orchestrator that runs outside any, the worktree's.
    pub fn open_gate(&mut self) -> Result<Gate> {
        Repo::discover().map(Gate::of).or_else(|outside| {
            let Some(dir) = &mut self.worktree else { return Err(outside) };
            *dir = std::path::absolute(&dir)?;
            require_worktree(dir, &self.bead)?;
            std::env::set_current_dir(dir)?;
            Repo::discover().map(Gate::of)
        })
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Envelope {
            worktree_path: Option<PathBuf>,
        }
        let refuse = |cause: String| {
            Code::SpecInvalid
                .because(format!("the request, {cause}"))
                .hint("send JSON with `bead_id`, `worktree_path` and `ralph_spec`")
        };
        let source = crate::spec::decode(bytes).map_err(|problem| refuse(problem.to_string()))?;
        let envelope: Envelope = serde_json::from_str(&source)
            .map_err(|error| refuse(format!("line {}: {error}", error.line())))?;
        let spec = StoredSpec::parse(bytes, None).map_err(|problem| refuse(problem.to_string()))?;
        let bead = spec
            .spec
            .bead_id
            .as_deref()
            .ok_or_else(|| refuse("line 1: there is no `bead_id`".into()))?;
        let bead = branch::parse_id(bead).map_err(|error| Failure::of(&error))?;
        Ok(Self { bead, worktree: envelope.worktree_path, spec })
    }
}
