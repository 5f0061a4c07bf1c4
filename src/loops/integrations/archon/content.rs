//! What the mirror writes into Archon, and what can be read back from it. Pure.

use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::loops::state::State;
use crate::loops::state::ending::Status;
use crate::loops::state::folder::Folder;
use crate::loops::state::inputs::FrozenInputs;
use crate::loops::state::record::{Findings, Iteration};
use crate::loops::state::settings::MAX_ITERATIONS;
use crate::model::{BeadId, Observer, Oid};

const BEGIN: &str = "\n\n<!-- git-ralph: begin -->\n";
const END: &str = "<!-- git-ralph: end -->";

fn object(content: Value) -> Map<String, Value> {
    if let Value::Object(entries) = content { entries } else { Map::new() }
}

/// The task's description with our block replaced, or added. The text around it stays.
pub fn description(current: &str, block: &str) -> String {
    let ours = current.rsplit_once(BEGIN.trim()).and_then(|(before, rest)| {
        let gap = ["\n\n", "\r\n\r\n"].iter().find_map(|gap| before.strip_suffix(gap));
        Some((gap.unwrap_or(before), rest.split_once(END)?.1))
    });
    let (before, after) = ours.unwrap_or((current, ""));
    format!("{before}{BEGIN}\n---\n{block}\n{END}{after}")
}

/// The state document, merged into the earlier one so that other tools' keys stay.
pub fn document(
    earlier: Value,
    state: &State,
    inputs: &FrozenInputs,
    iterations: &[Iteration],
) -> Value {
    let mut content = object(earlier);
    // Keep the records of an earlier run, which we may have missed if the server was down.
    if content.get("started_at").is_some_and(|time| *time != state.progress.started_at.as_str())
        && let Some(Value::Array(records)) = content.remove("iterations")
        && !records.is_empty()
        && let Value::Array(kept) = content.entry("earlier_iterations").or_insert(json!([]))
    {
        kept.extend(records);
    }
    let detailed = if state.is_undecided() { Status::Running } else { state.status(true) };
    // Other readers of the document know five statuses.
    let status = match detailed {
        Status::Running | Status::Complete | Status::Cancelled | Status::MaxIterationsReached => {
            detailed
        }
        _ => Status::Blocked,
    };
    let tally = state.progress.findings.as_ref().map(Findings::tally).unwrap_or_default();
    let now = &state.progress.last_updated;
    let blocked = status == Status::Blocked;
    let complete = status == Status::Complete;
    let stopped = matches!(status, Status::Cancelled | Status::MaxIterationsReached);
    let blockers =
        blocked.then(|| json!({"iteration": state.progress.iteration, "reason": state.reason()}));
    content.extend(object(json!({
        "loop_id": state.bead,
        "status": status,
        "detailed_status": detailed,
        "current_iteration": state.progress.iteration,
        "max_iterations": state.settings.limits.max_iterations,
        "task_id": state.outside.task_id,
        "completion_promise": inputs.promise,
        "started_at": state.progress.started_at,
        "last_updated": now,
        "completed_at": complete.then_some(now),
        "final_iteration": complete.then_some(state.progress.iteration),
        "blocked_at": blocked.then_some(now),
        "blocker_reason": blocked.then_some(state.reason()),
        "stopped_at": stopped.then_some(now),
        "elapsed_ms": state.progress.elapsed_ms,
        "cost_usd": state.progress.cost_usd,
        "progress": {
            "criteria_passed": tally.done,
            "criteria_total": tally.total,
            "percent": tally.percent(),
        },
        "iterations": iterations,
        "blockers": Vec::from_iter(blockers),
    })));
    content.into()
}

/// The harness's notes with a session for each iteration that they lack; `None` if they are not
/// in a form that we could add to without loss.
pub fn notes(earlier: Value, bead: &BeadId, iterations: &[Iteration]) -> Option<Value> {
    if !earlier.is_object() && !earlier.is_null() {
        return None;
    }
    let mut content = object(earlier);
    let sessions = content.entry("sessions").or_insert(json!([])).as_array_mut()?;
    for iteration in iterations {
        let is_this = |session: &Value| {
            session["loop_id"] == **bead
                && session["iteration"] == iteration.n
                && session["started_at"] == iteration.started_at.as_str()
        };
        if !sessions.iter().any(is_this) {
            sessions.push(json!({
                "session_number": sessions.len() + 1,
                "agent": "ralph-loop",
                "type": "ralph_iteration",
                "iteration": iteration.n,
                "summary": iteration.summary,
                "files_changed": iteration.files_changed,
                "loop_id": bead,
                "started_at": iteration.started_at,
            }));
        }
    }
    Some(content.into())
}

/// The counts in a state document. Commands and criteria never come from a server.
pub struct Recovered {
    pub was_running: bool,
    iterations: Vec<Iteration>,
    content: Value,
    done: u32,
}

fn count(value: &Value) -> Option<u32> {
    u32::try_from(value.as_u64()?).ok().filter(|count| *count <= MAX_ITERATIONS)
}

impl Recovered {
    /// `None` for a document that records no iteration.
    pub fn read(content: Value) -> Option<Self> {
        let done = count(&content["current_iteration"]).filter(|done| *done > 0)?;
        let records = content["iterations"].as_array().into_iter().flatten().cloned();
        let iterations = records.filter_map(|record| serde_json::from_value(record).ok()).collect();
        Some(Self { was_running: content["status"] == "running", iterations, content, done })
    }

    pub fn restore(
        &self,
        folder: &Folder<'_>,
        state: &mut State,
        observer: &dyn Observer,
    ) -> Result<()> {
        for iteration in &self.iterations {
            folder.record(iteration)?;
        }
        let content = &self.content;
        state.progress.iteration = self.done;
        state.settings.limits.max_iterations =
            count(&content["max_iterations"]).unwrap_or(state.settings.limits.max_iterations);
        state.progress.elapsed_ms = content["elapsed_ms"].as_u64().unwrap_or(0);
        state.progress.cost_usd = content["cost_usd"].as_f64();
        if let Some(time) = content["started_at"].as_str() {
            time.clone_into(&mut state.progress.started_at);
        }
        if let Some(last) = self.iterations.last() {
            state.progress.tip =
                last.commit_sha.as_deref().and_then(Oid::parse).or(state.progress.tip.take());
            state.progress.last.promised = last.promised;
            state.progress.last.summary = crate::text::one_line(&last.summary);
        }
        observer.note(&format!("recovered {} from Archon", state.bead));
        Ok(())
    }
}
