//! Running criteria in a worktree as it is. Such a verdict never counts for the gate.

use std::path::{Path, PathBuf};

use anyhow::bail;
use serde::Deserialize;

use super::Gate;
use super::arrival::{Subject, Survey};
use super::engine::{Job, Options};
use super::specs::StoredSpec;
use super::verdict::Verdict;
use crate::error::{Code, Failure, Result};
use crate::event::Observer;
use crate::git::Worktree;
use crate::spec::Config;
use crate::text::{self, quote};

impl Gate {
    /// Runs the bead's criteria in its own worktree, uncommitted changes and all.
    pub fn verify_in_place(
        &self,
        bead: &str,
        options: Options,
        observer: &dyn Observer,
    ) -> Result<Verdict> {
        let policy = self.policy()?;
        let usual = self.bead_worktree(bead);
        let elsewhere = self
            .find_branch(bead)?
            .map(|branch| self.repo.worktree_of(&branch.name))
            .transpose()?
            .flatten();
        let dir = elsewhere
            .filter(|worktree| {
                !worktree.is_main || self.repo.work_dir.as_ref() == Some(&worktree.path)
            })
            .map_or(usual, |worktree| worktree.path);
        require_worktree(&dir, bead)?;
        let branch = self.bead_branch(&policy, bead)?;
        let receiver = self.receiver(&self.destination(&policy, None)?)?;
        let config = self.config_at(receiver.base.as_ref(), &receiver.name)?;
        let subjects =
            Survey::new(self, &policy, &receiver, &[])?.candidate(&branch, &config)?.subjects;
        subjects
            .iter()
            .flat_map(|subject| &subject.warnings)
            .for_each(|warning| observer.warn(warning));
        warn_if_dirty(&dir, observer);
        self.judge_in_place(
            &dir,
            Job {
                commit: &branch.tip,
                base: receiver.base.as_ref(),
                config: &config,
                subjects: &subjects,
                options,
            },
            observer,
        )
    }

    /// Runs exactly the criteria of a request, in the folder that it names.
    pub fn verify_request(
        &self,
        request: &VerifierRequest,
        options: Options,
        observer: &dyn Observer,
    ) -> Result<Verdict> {
        let bead = &request.bead;
        let dir = request.worktree.clone().unwrap_or_else(|| self.bead_worktree(bead));
        require_worktree(&dir, bead)?;
        let Some(head) = Worktree::at(&dir).head().or(self.repo.resolve("HEAD")?) else {
            bail!(
                Code::NoCommits
                    .because("this repository has no commits")
                    .hint("commit the work first")
            );
        };
        request.spec.warnings.iter().for_each(|warning| observer.warn(warning));
        warn_if_dirty(&dir, observer);
        let subjects = [Subject::new(bead, &head, Some(request.spec.clone()))];
        let job = Job {
            commit: &head,
            base: None,
            config: &Config::default(),
            subjects: &subjects,
            options,
        };
        self.judge_in_place(&std::path::absolute(dir)?, job, observer)
    }
}

fn require_worktree(dir: &Path, bead: &str) -> Result<()> {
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
    pub bead: String,
    worktree: Option<PathBuf>,
    spec: StoredSpec,
}

impl VerifierRequest {
    /// The repository around us or, for an orchestrator that runs outside any, the worktree's.
    pub fn open_gate(&mut self) -> Result<Gate> {
        Gate::open_unchecked().or_else(|outside| {
            let Some(dir) = &mut self.worktree else { return Err(outside) };
            *dir = std::path::absolute(&dir)?;
            require_worktree(dir, &self.bead)?;
            std::env::set_current_dir(dir)?;
            Gate::open_unchecked()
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
        let bead = super::bead::parse_id(bead).map_err(|error| Failure::of(&error))?.to_owned();
        Ok(Self { bead, worktree: envelope.worktree_path, spec })
    }
}
