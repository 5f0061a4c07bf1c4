//! git config `ralph.notify`: a command that is given each landing, and the end of each loop and run.

use std::io::{Seek, Write};
use std::time::Duration;

use anyhow::bail;
use serde::Serialize;

use crate::context::Gate;
use crate::error::{Failure, Result};
use crate::git::{self, Repo};
use crate::model::{Event, EventKind, Observer};
use crate::run::{self, Exit, Supervised};
use crate::store::{Record, digest};
use crate::text::{self, count};

const SETTING: &str = "ralph.notify";
const TIMEOUT: Duration = Duration::from_secs(15);
const TIMEOUT_AFTER_INTERRUPT: Duration = Duration::from_secs(2);

#[derive(Serialize)]
struct Notification<'a> {
    format_version: u32,
    #[serde(flatten)]
    event: &'a Event,
    repository: &'a str,
    message: String,
}

/// Keeps an event for `send_queued`. A landing is recorded under locks that the command must not hold up.
pub fn queue(gate: &Gate, event: &Event) {
    if gate.repo.config.get(SETTING).is_some() {
        let key = format!("{}-{}", event.time.as_nanosecond(), digest(&event.beads));
        gate.store.save(&key, event).ok();
    }
}

pub fn send_queued(gate: &Gate, observer: &dyn Observer) {
    for key in gate.store.keys(Record::Outbox) {
        // Whoever removes the file sends it.
        if run::check_interrupt().is_ok()
            && let Some(event) = gate.store.recall::<Event>(&key)
            && std::fs::remove_file(gate.store.path(Record::Outbox, &key)).is_ok()
        {
            send(&gate.repo, &event, observer);
        }
    }
}

/// A failure is a warning. Once we are interrupted, only the end of the run is still sent.
pub fn send(repo: &Repo, event: &Event, observer: &dyn Observer) {
    let Some(script) = repo.config.get(SETTING) else { return };
    let sent = match (run::check_interrupt(), &event.kind) {
        (Ok(()), _) => call(repo, script, event, TIMEOUT),
        (Err(_), EventKind::RunEnded { .. }) => {
            run::despite_interrupt(|| call(repo, script, event, TIMEOUT_AFTER_INTERRUPT))
        }
        (Err(_), _) => return,
    };
    if let Err(error) = sent {
        observer.warn(&format!("{SETTING} failed: {}", Failure::of(&error)));
    }
}

fn call(repo: &Repo, script: &str, event: &Event, timeout: Duration) -> Result<()> {
    let root = repo.root();
    let repository = &*root.to_string_lossy();
    let message = text::one_line(&message(event));
    let notification = Notification { format_version: 1, event, repository, message };
    // A file, so that a command which does not read it cannot make us wait.
    let mut input = tempfile::tempfile()?;
    writeln!(input, "{}", serde_json::to_string(&notification)?)?;
    input.rewind()?;
    let mut command = run::shell(script, None);
    git::scrub(&mut command);
    command.current_dir(&root);
    let mut said = Vec::new();
    let supervised = Supervised { stdin: Some(input.into()), ..Supervised::new(command, timeout) };
    let exit = supervised.run(&mut |chunk| {
        said.extend_from_slice(chunk);
        said.drain(..said.len().saturating_sub(300));
        Ok(())
    })?;
    let said = text::one_line(&text::plain(&said));
    match exit {
        Exit::Code(0) => Ok(()),
        Exit::Code(code) if said.is_empty() => bail!("it exited with {code}"),
        Exit::Code(code) => bail!("it exited with {code}: {said}"),
        Exit::Timeout => bail!("it was stopped after {} seconds", timeout.as_secs()),
    }
}

/// The event as a sentence for a person.
fn message(event: &Event) -> String {
    let beads = text::some_of(&event.beads);
    match &event.kind {
        EventKind::Landing { target, .. } => format!("{beads} landed on {target}"),
        EventKind::LoopEnded { status, reason, .. } => format!("{beads}: {status}: {reason}"),
        EventKind::RunEnded { landed, unfinished, .. } => format!(
            "The run of {} ended: {} landed, {} unfinished",
            count(event.beads.len(), "bead"),
            landed.len(),
            unfinished.len()
        ),
        _ => beads,
    }
}
