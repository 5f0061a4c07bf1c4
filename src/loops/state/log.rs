//! What a loop's agent said and did, in the same form for every program: a JSON line for each thing.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::State;
use super::folder::Folder;
use crate::agent::{self, Activity, ActivityKind};
use crate::error::{Context, Result};
use crate::store::Record;

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "LoopLogEntry")]
pub struct Entry {
    pub iteration: u32,
    /// Null for an iteration that release 0.1.0 ran.
    #[schemars(with = "Option<String>")]
    pub time: Option<Timestamp>,
    #[serde(flatten)]
    pub activity: Activity,
}

/// Returns how many bytes it added. A log that cannot be written does not stop a loop.
pub fn add(folder: &Folder<'_>, iteration: u32, activity: Vec<Activity>) -> usize {
    let time = Some(Timestamp::now());
    append(folder, activity.into_iter().map(|activity| Entry { iteration, time, activity }))
}

/// Adds a word from the loop itself.
pub fn note(folder: &Folder<'_>, iteration: u32, text: &str) {
    add(folder, iteration, vec![Activity { kind: ActivityKind::Loop, text: text.to_owned() }]);
}

fn append(folder: &Folder<'_>, entries: impl Iterator<Item = Entry>) -> usize {
    let lines = entries.filter_map(|entry| serde_json::to_string(&entry).ok());
    let lines: String = lines.map(|line| line + "\n").collect();
    let file = File::options().append(true).create(true).open(folder.path(Record::LoopLog));
    file.and_then(|mut file| file.write_all(lines.as_bytes())).map_or(0, |()| lines.len())
}

/// Makes the log, with the iterations that ran before loops had one.
pub fn begin(folder: &Folder<'_>, state: &State) {
    if !folder.path(Record::LoopLog).exists() {
        append(folder, from_saved_output(folder, state));
    }
}

fn from_saved_output<'a>(
    folder: &'a Folder<'_>,
    state: &'a State,
) -> impl Iterator<Item = Entry> + 'a {
    (1..=state.progress.iteration + 1).flat_map(move |iteration| {
        let file = folder.output_file(iteration);
        let [stdout, stderr] =
            ["out", "err"].map(|end| fs::read(file.with_extension(end)).unwrap_or_default());
        let activity = agent::activity_in(&state.settings.agent, &stdout, &stderr).into_iter();
        activity.map(move |activity| Entry { iteration, time: None, activity })
    })
}

/// Reads the whole lines from the byte `offset` on, and returns the offset to go on from.
pub fn read(
    folder: &Folder<'_>,
    state: &State,
    mut offset: u64,
    each: &mut dyn FnMut(Entry),
) -> Result<u64> {
    let path = folder.path(Record::LoopLog);
    let mut file = match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            from_saved_output(folder, state).for_each(each);
            return Ok(0);
        }
        file => BufReader::new(file.with_context(|| format!("cannot read {}", path.display()))?),
    };
    file.seek(SeekFrom::Start(offset))?;
    let mut line = Vec::new();
    while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        offset += line.len() as u64;
        // A line that a kill cut short is left out.
        serde_json::from_slice(&line).into_iter().for_each(&mut *each);
        line.clear();
    }
    Ok(offset)
}
