//! Running one criterion's command in a prepared folder.

use std::fs::File;
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::event::{Event, Observer};
use crate::gate::verdict::Outcome;
use crate::gate::workspace::Environment;
use crate::git;
use crate::results::{Reading, Watch};
use crate::run::{self, Capture, Exit, Supervised};
use crate::spec::Criterion;

/// Where commands run, and what they are told.
pub struct Site<'a, 'r> {
    pub dir: &'a Path,
    pub variables: Vec<(&'static str, String)>,
    pub runner: Option<&'a str>,
    pub lock: Option<&'a File>,
    /// A gate worktree's, which is set before its first command.
    pub environment: Option<&'a OnceLock<Environment<'r>>>,
    pub observer: &'a dyn Observer,
}

impl Site<'_, '_> {
    /// Runs the criterion's command until it passes or has no retries left. The log has every
    /// attempt.
    pub fn execute(&self, criterion: &Criterion, label: &str, log: &Path) -> Result<Outcome> {
        self.observer.on(Event::Running(label));
        let outcome = self.attempts(criterion, label, log);
        self.observer.on(Event::Stopped(label));
        outcome
    }

    fn attempts(&self, criterion: &Criterion, label: &str, log: &Path) -> Result<Outcome> {
        let mut capture = Capture::create(log)?;
        let mut attempts = 0;
        loop {
            attempts += 1;
            let mut watch =
                Watch::start(self.dir, criterion.cwd.as_deref(), criterion.junit.as_deref());
            let started = Instant::now();
            let exit = self.attempt(criterion, &mut |chunk| {
                self.observer.on(Event::Output { name: label, chunk });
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
                    log: log.to_owned(),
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
        sink: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<Exit> {
        let dir =
            criterion.cwd.as_ref().map_or_else(|| self.dir.to_owned(), |cwd| self.dir.join(cwd));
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
        command.env("PWD", &dir).current_dir(&dir).envs(self.variables.iter().cloned());
        // Should the worktree lose its `.git`, git must not find the user's checkout above it.
        if let Some(parent) = self.dir.parent().filter(|_| self.lock.is_some()) {
            command.env("GIT_CEILING_DIRECTORIES", parent);
        }
        // Their install scripts would take over the hooks of the whole repository.
        command.envs([("HUSKY", "0"), ("SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1")]);
        command.envs(&criterion.env);
        if let Some(environment) = self.environment.and_then(OnceLock::get) {
            environment.apply(&mut command, script, &dir)?;
        }
        Supervised {
            lock: self.lock,
            ..Supervised::new(command, Duration::from_millis(criterion.timeout_ms))
        }
        .run(sink)
    }
}
