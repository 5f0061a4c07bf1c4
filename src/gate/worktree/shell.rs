//! Running one criterion's command in a prepared folder.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::bail;

use super::environment::{Environment, go};
use super::location::resolve;
use super::slot::Slot;
use crate::error::{Code, Result};
use crate::git::{self, Repo};
use crate::model::{Event, EventKind, InRun, Outcome, Reading, StepId};
use crate::results::Watch;
use crate::run::{self, Capture, Exit, Keepers, Supervised};
use crate::spec::Criterion;
use crate::text;

/// The prefix for every command's shell, from `ralph.runner`.
pub fn runner(repo: &Repo) -> Option<&str> {
    repo.config.get("ralph.runner")
}

/// Runs the commands of one run.
pub struct Shell<'a> {
    pub dir: PathBuf,
    runner: Option<&'a str>,
    /// The folder for the logs.
    logs: PathBuf,
    events: InRun<'a>,
    /// Set once `dir` is a prepared gate worktree.
    pub sealed: Option<(&'a Slot, Environment<'a>)>,
    /// What a criterion leaves running may serve the next one, and ends with this shell.
    keepers: Keepers,
}

type Variables<'a> = &'a [(&'static str, String)];

impl<'a> Shell<'a> {
    pub fn new(repo: &'a Repo, dir: &Path, logs: PathBuf, events: InRun<'a>) -> Self {
        let keepers = Keepers::default();
        Self { dir: resolve(dir), runner: runner(repo), logs, events, sealed: None, keepers }
    }

    /// For the user's own commands, which git would not run behind `ralph.runner` either.
    pub fn without_runner(self) -> Self {
        Self { runner: None, ..self }
    }

    /// Ends all that the criteria so far have left running.
    pub fn end_leftovers(&self) {
        self.keepers.end_all();
    }

    /// Runs the criterion's command until it passes or has no retries left. The log has every
    /// attempt.
    pub fn execute(
        &self,
        criterion: &Criterion,
        step: &StepId,
        variables: Variables<'_>,
    ) -> Result<Outcome> {
        self.require_strict(criterion)?;
        self.emit(step, EventKind::Running);
        let outcome = self.attempts(criterion, step, variables);
        self.emit(step, EventKind::Stopped);
        outcome
    }

    fn require_strict(&self, criterion: &Criterion) -> Result<()> {
        let script = criterion.command.as_deref().unwrap_or_default();
        let Some(check) = run::ignored_check(script, self.runner) else { return Ok(()) };
        let check = text::cut(&text::one_line(check), 80);
        bail!(
            Code::SpecInvalid
                .because(format!(
                    "bash 3.2 would ignore a failure of `{check}` in `{}`",
                    criterion.name
                ))
                .hint("end that line with `|| exit 1`, or put a newer bash first on PATH")
        )
    }

    fn emit(&self, step: &StepId, kind: EventKind) {
        self.events.observer.on(Event { step: Some(step.clone()), ..self.events.event(kind) });
    }

    fn attempts(
        &self,
        criterion: &Criterion,
        step: &StepId,
        variables: Variables<'_>,
    ) -> Result<Outcome> {
        let log = self.logs.join(if step.is_setup() {
            "setup.log".into()
        } else {
            format!("{}.log", step.number)
        });
        let mut capture = Capture::create(&log)?;
        let mut attempts = 0;
        loop {
            attempts += 1;
            let mut watch =
                Watch::start(&self.dir, criterion.cwd.as_deref(), criterion.junit.as_deref());
            let started = Instant::now();
            let exit = self.attempt(criterion, step, variables, &mut |chunk| {
                self.emit(step, EventKind::Output { chunk: chunk.to_vec() });
                watch.write(chunk);
                capture.write(chunk)
            })?;
            if exit == Exit::Code(0) || attempts > criterion.retries {
                let elapsed = u64::try_from(started.elapsed().as_millis())?;
                let (exit_code, duration_ms) = match exit {
                    // Ending its leftovers does not count against a command that finished in time.
                    Exit::Code(code) => (Some(code), elapsed.min(criterion.timeout_ms)),
                    Exit::Timeout => (None, elapsed),
                };
                return Ok(Outcome {
                    exit_code,
                    duration_ms,
                    attempts,
                    excerpt: capture.finish()?,
                    log,
                    // What a killed command counted is only a part.
                    reading: exit_code.map_or_else(Reading::default, |_| watch.finish()),
                });
            }
            capture.write(
                format!("\n[git-ralph: attempt {attempts} failed; trying again]\n").as_bytes(),
            )?;
        }
    }

    fn attempt(
        &self,
        criterion: &Criterion,
        step: &StepId,
        variables: Variables<'_>,
        sink: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<Exit> {
        let dir = criterion.cwd.as_ref().map_or_else(|| self.dir.clone(), |cwd| self.dir.join(cwd));
        if !dir.is_dir() {
            sink(
                format!(
                    "the folder {} does not exist in this tree\n",
                    criterion.cwd.as_deref().unwrap_or(".")
                )
                .as_bytes(),
            )?;
            return Ok(Exit::Code(1));
        }
        let script = criterion.command.as_deref().unwrap_or("false");
        let mut command = run::shell(script, self.runner);
        git::scrub(&mut command);
        for name in run::variables::AGENT_MARKS.iter().chain(&run::variables::FORGE_TOKENS) {
            command.env_remove(name);
        }
        command.env("PWD", &dir).current_dir(&dir).envs(variables.iter().cloned());
        let slot = self.sealed.as_ref().map(|(slot, _)| *slot);
        command.env("RALPH_SLOT", slot.map_or(0, |slot| slot.number).to_string());
        // Their install scripts would take over the hooks of the whole repository.
        command.envs([("HUSKY", "0"), ("SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1")]);
        // Should the worktree lose its `.git`, git must not find a checkout above it.
        command.envs(slot.and(self.dir.parent()).map(|parent| ("GIT_CEILING_DIRECTORIES", parent)));
        command.envs(&criterion.env);
        if let Some((_, environment)) = &self.sealed {
            environment.apply(&mut command, &dir)?;
        }
        go::turn_off_test_cache(&mut command);
        let timeout = Duration::from_millis(criterion.timeout_ms);
        let lock = slot.map(|slot| &slot.lock.file);
        // `setup` does not run for every tree, so a service that it starts must stay.
        let keepers = if step.is_setup() { None } else { Some(&self.keepers) };
        Supervised { lock, keepers, ..Supervised::new(command, timeout) }.run(sink)
    }
}
