//! Past runs, and what their commands printed.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Code, Result};
use crate::model::{BeadId, Event, RunId, Verdict};
use crate::store::Store;
use crate::text;

#[derive(Serialize, JsonSchema)]
pub struct PastRun {
    pub run: RunId,
    /// Null if the run ended in an error.
    pub verdict: Option<Verdict>,
    pub outputs: Vec<Output>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    pub name: String,
    /// Null once `clean` has removed the log.
    pub text: Option<String>,
}

fn output(name: String, log: &Path) -> Output {
    Output { name, text: std::fs::read(log).ok().map(|bytes| text::plain(&bytes)) }
}

/// The history of one bead or of all, newest first.
pub fn entries(store: &Store, bead: Option<&BeadId>) -> Result<Vec<Event>> {
    let mut entries = store.history()?;
    entries.retain(|entry| bead.is_none_or(|bead| entry.beads.contains(bead)));
    entries.reverse();
    Ok(entries)
}

/// The newest run whose id starts with `id`, or simply the newest.
pub fn past_run(store: &Store, bead: Option<&BeadId>, id: Option<&str>) -> Result<PastRun> {
    let mut runs = entries(store, bead)?.into_iter().filter_map(|entry| entry.run);
    let run = runs.find(|run| id.is_none_or(|id| run.starts_with(id))).ok_or_else(|| {
        Code::Usage.because("there is no such run").hint("list the runs with `git ralph log`")
    })?;
    let verdict = store.past_verdict(&run);
    let dir = store.run_dir(&run);
    let mut outputs = vec![output("setup".into(), &dir.join("setup.log"))];
    outputs.retain(|setup| setup.text.is_some());
    match &verdict {
        Some(verdict) => outputs.extend(verdict.criteria.iter().filter_map(|result| {
            Some(output(result.name.clone(), Path::new(result.log.as_ref()?)))
        })),
        None => outputs.extend(
            (1..=u16::MAX)
                .map(|n| output(format!("command {n}"), &dir.join(format!("{n}.log"))))
                .take_while(|output| output.text.is_some()),
        ),
    }
    Ok(PastRun { run, verdict, outputs })
}
