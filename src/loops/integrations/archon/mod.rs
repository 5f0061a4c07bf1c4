//! An optional mirror of a loop in Archon. Each sync sends the whole state, so one that succeeds
//! makes up for any that failed, and none of them can stop the loop.

mod client;
mod content;

pub use content::Recovered;

use std::time::{Duration, Instant};

use anyhow::bail;
use serde_json::{Value, json};

use super::frozen::Address;
use crate::error::{Code, Result};
use crate::loops::narrator::Narrator;
use crate::loops::state::State;
use crate::loops::state::ending::{Delivery, Ending};
use crate::loops::state::inputs::FrozenInputs;
use crate::loops::state::record::Iteration;
use crate::loops::steps::context::LoopContext;
use crate::model::{BeadId, Observer};
use crate::store::Guarded;
use crate::text::{self, quote};
use client::{Answer, Client, Trouble};

const NOTES: &str = "Session Notes";
/// After a failure that took longer than this, wait ten times as long before the next sync.
const SLOW: Duration = Duration::from_secs(4);

/// Takes the server from the option, else the environment, else the loop's last run.
pub(super) fn locate(
    address: &mut Address,
    given: Option<&str>,
    observer: &dyn Observer,
) -> Result<()> {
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

/// The status that a loop's task should have.
pub fn task_status(state: &State) -> &'static str {
    match &state.ending {
        _ if state.outside.task_done => "done",
        None | Some(Ending::Error { .. }) => "doing",
        Some(Ending::Complete {
            delivery: Delivery::OnBranch | Delivery::Landed { .. } | Delivery::Proposed { .. },
            ..
        }) => "done",
        Some(Ending::Asked { .. } | Ending::Cancelled { .. } | Ending::AgentFailed { .. }) => {
            "todo"
        }
        Some(_) => "review",
    }
}

fn title(bead: &BeadId) -> String {
    format!("Ralph Loop State: {bead}")
}

impl Mirror {
    pub(super) fn new(address: &Address) -> Option<Self> {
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

    /// `state` is a copy, of which the loop keeps only `outside`.
    pub fn sync(&mut self, cx: &LoopContext<'_>, state: &mut State, narrator: &dyn Narrator) {
        let observer = cx.observer;
        let running = state.is_undecided();
        state.outside.behind = true;
        state.outside.task_id = self.address.task_id.clone().or(state.outside.task_id.take());
        if running && self.resting_until.is_some_and(|until| Instant::now() < until) {
            return;
        }
        // A project's documents are one array on the server, so parallel writers lose updates.
        let Ok(_lock) = cx.gate.store.lock(Guarded::Archon) else { return };
        let known = self.iterations.last().map_or(0, |last| last.n);
        self.iterations.extend(cx.folder.iterations(known + 1..=state.progress.iteration));
        let started = Instant::now();
        let trouble = match self.send_document(state, &cx.inputs) {
            Err(trouble @ Trouble::Unreachable(_)) => Some(trouble),
            // Send both, even if one of them fails.
            sent => sent.and(self.send_notes(state)).and(self.send_task(state, narrator)).err(),
        };
        state.outside.behind = trouble.is_some();
        let took = started.elapsed();
        self.resting_until = (trouble.is_some() && took > SLOW).then(|| Instant::now() + took * 10);
        match &trouble {
            Some(trouble) if !running => observer.warn(&format!(
                "Archon is not up to date ({trouble}); `git ralph loop {} {}` tries again",
                if matches!(state.ending, Some(Ending::Cancelled { .. })) {
                    "cancel"
                } else {
                    "resume"
                },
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
        let known = state.outside.document_id.as_ref().or(self.address.document_id.as_ref());
        let found = self.client.find(known.map(String::as_str), &title(&state.bead))?;
        let (id, earlier) = found.map(|found| (Some(found.id), found.content)).unwrap_or_default();
        if state.outside.task_id.is_none() {
            let named = earlier["task_id"].as_str().filter(|id| !id.is_empty());
            state.outside.task_id = named.map(str::to_owned);
        }
        let content = content::document(earlier, state, inputs, &self.iterations);
        state.outside.document_id = self.client.store(id, &title(&state.bead), content)?;
        Ok(())
    }

    fn send_notes(&self, state: &mut State) -> Answer<()> {
        let noted = self.iterations.partition_point(|record| record.n <= state.outside.noted);
        if !self.address.harness || noted == self.iterations.len() {
            return Ok(());
        }
        let found = self.client.find(None, NOTES)?;
        let (id, earlier) = found.map(|found| (Some(found.id), found.content)).unwrap_or_default();
        let content = content::notes(earlier, &state.bead, &self.iterations[noted..])
            .ok_or_else(|| Trouble::Refused(format!("`sessions` in {NOTES} is not a list")))?;
        self.client.store(id, NOTES, content)?;
        state.outside.noted = state.progress.iteration;
        Ok(())
    }

    fn send_task(&self, state: &mut State, narrator: &dyn Narrator) -> Answer<()> {
        let Some(id) = state.outside.task_id.clone() else { return Ok(()) };
        let task = self.client.task(&id)?;
        state.outside.task_done = task["status"] == "done" && !state.outside.reopens_task;
        // Cleared first, or the text that we send would call itself "not yet updated".
        state.outside.behind = false;
        let block = narrator.describe(state, self.iterations.last());
        let current = task["description"].as_str().unwrap_or_default();
        let mut fields = json!({"description": content::description(current, &block)});
        // Send the status only if it differs, so as not to undo a `done` set since we read it.
        if task["status"] != task_status(state) {
            fields["status"] = task_status(state).into();
        }
        self.client.update_task(&id, &fields)?;
        state.outside.reopens_task = false;
        Ok(())
    }
}
