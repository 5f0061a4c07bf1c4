//! An optional mirror of a loop in Archon. Each sync sends the whole state, so one that succeeds
//! makes up for any that failed, and none of them can stop the loop.

mod client;
mod content;

pub use content::Recovered;

use std::time::{Duration, Instant};

use anyhow::bail;
use serde_json::{Value, json};

use super::state::folder::Folder;
use super::state::inputs::{Address, FrozenInputs};
use super::state::record::Iteration;
use super::state::{State, Status};
use super::summary;
use crate::context::Gate;
use crate::error::{Code, Result};
use crate::model::{BeadId, Observer};
use crate::text::{self, quote};
use client::{Answer, Client, Trouble};

const NOTES: &str = "Session Notes";
/// After a failure that took longer than this, wait ten times as long before the next sync.
const SLOW: Duration = Duration::from_secs(4);

/// Takes the server from the option, else the environment, else the loop's last run.
pub fn locate(address: &mut Address, given: Option<&str>, observer: &dyn Observer) -> Result<()> {
    let named = given.map(str::to_owned).or_else(|| std::env::var("ARCHON_URL").ok());
    let named = named.map(|url| url.trim().to_owned()).filter(|url| !url.is_empty());
    address.url = named.or(address.url.take());
    match &address.url {
        Some(url) if !client::is_url(url) => bail!(
            Code::Usage
                .because(format!("`{}` is not the URL of a server", text::one_line(url)))
                .hint("give --archon-url or ARCHON_URL in the form http://HOST:8181")
        ),
        Some(_) => {}
        None => observer.warn(
            "`archon_project_id` is set, but neither --archon-url nor ARCHON_URL is; nothing is mirrored",
        ),
    }
    Ok(())
}

pub struct Mirror {
    client: Client,
    address: Address,
    /// The records so far, each read from disk once.
    iterations: Vec<Iteration>,
    resting_until: Option<Instant>,
    failing: bool,
}

fn title(bead: &BeadId) -> String {
    format!("Ralph Loop State: {bead}")
}

impl Mirror {
    pub fn new(address: &Address) -> Option<Self> {
        Some(Self {
            client: Client::new(address.url.as_ref()?, &address.project_id),
            address: address.clone(),
            iterations: Vec::new(),
            resting_until: None,
            failing: false,
        })
    }

    pub fn recover(&self, bead: &BeadId) -> Answer<Option<Recovered>> {
        let found = self.client.find(self.address.document_id.as_deref(), &title(bead))?;
        let ours = |content: &Value| content["loop_id"].as_str().is_none_or(|id| *bead == id);
        Ok(found.map(|document| document.content).filter(ours).and_then(Recovered::read))
    }

    pub fn sync(
        &mut self,
        gate: &Gate,
        inputs: &FrozenInputs,
        state: &mut State,
        observer: &dyn Observer,
    ) {
        let running = state.status == Status::Running;
        state.mirrored.behind = true;
        state.mirrored.task_id = self.address.task_id.clone().or(state.mirrored.task_id.take());
        if running && self.resting_until.is_some_and(|until| Instant::now() < until) {
            return;
        }
        // A project's documents are one array on the server, so parallel writers lose updates.
        let Ok(_lock) = gate.store.lock("archon") else { return };
        let known = self.iterations.last().map_or(0, |last| last.n);
        self.iterations
            .extend(Folder::of(gate, &state.bead).iterations(known + 1..=state.iteration));
        let started = Instant::now();
        let trouble = match self.send_document(state, inputs) {
            Err(trouble @ Trouble::Unreachable(_)) => Some(trouble),
            // Send both, even if one of them fails.
            sent => sent.and(self.send_notes(state)).and(self.send_task(state)).err(),
        };
        state.mirrored.behind = trouble.is_some();
        let took = started.elapsed();
        self.resting_until = (trouble.is_some() && took > SLOW).then(|| Instant::now() + took * 10);
        match &trouble {
            Some(trouble) if !running => observer.warn(&format!(
                "Archon is not up to date ({trouble}); `git ralph loop {} {}` tries again",
                if state.status == Status::Cancelled { "cancel" } else { "resume" },
                quote(&state.bead)
            )),
            Some(trouble) if !self.failing => {
                observer.warn(&format!("Archon is not up to date ({trouble}); the loop goes on"));
            }
            None if self.failing => observer.note("Archon is up to date again"),
            _ => {}
        }
        self.failing = trouble.is_some();
    }

    fn send_document(&self, state: &mut State, inputs: &FrozenInputs) -> Answer<()> {
        let known = state.mirrored.document_id.as_ref().or(self.address.document_id.as_ref());
        let found = self.client.find(known.map(String::as_str), &title(&state.bead))?;
        let (id, earlier) = found.map(|found| (Some(found.id), found.content)).unwrap_or_default();
        if state.mirrored.task_id.is_none() {
            let named = earlier["task_id"].as_str().filter(|id| !id.is_empty());
            state.mirrored.task_id = named.map(str::to_owned);
        }
        let content = content::document(earlier, state, inputs, &self.iterations);
        state.mirrored.document_id = self.client.store(id, &title(&state.bead), content)?;
        Ok(())
    }

    fn send_notes(&self, state: &mut State) -> Answer<()> {
        let noted = self.iterations.partition_point(|record| record.n <= state.mirrored.noted);
        if !self.address.harness || noted == self.iterations.len() {
            return Ok(());
        }
        let found = self.client.find(None, NOTES)?;
        let (id, earlier) = found.map(|found| (Some(found.id), found.content)).unwrap_or_default();
        let content = content::notes(earlier, &state.bead, &self.iterations[noted..])
            .ok_or_else(|| Trouble::Refused(format!("`sessions` in {NOTES} is not a list")))?;
        self.client.store(id, NOTES, content)?;
        state.mirrored.noted = state.iteration;
        Ok(())
    }

    fn send_task(&self, state: &mut State) -> Answer<()> {
        let Some(id) = state.mirrored.task_id.clone() else { return Ok(()) };
        let task = self.client.task(&id)?;
        state.mirrored.task_done = task["status"] == "done" && !state.mirrored.reopens_task;
        // Cleared first, or the text that we send would call itself "not yet updated".
        state.mirrored.behind = false;
        let block = match state.status {
            Status::Running => summary::progress(state, self.iterations.last()),
            _ => summary::ending(state),
        };
        let current = task["description"].as_str().unwrap_or_default();
        let mut fields = json!({"description": content::description(current, &block)});
        // Send the status only if it differs, so as not to undo a `done` set since we read it.
        if task["status"] != state.task_status() {
            fields["status"] = state.task_status().into();
        }
        self.client.update_task(&id, &fields)?;
        state.mirrored.reopens_task = false;
        Ok(())
    }
}
