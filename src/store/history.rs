//! The append-only record of every verdict, landing, approval and skip.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::files::{FORMAT_VERSION, Store, Versioned, sync_name};
use crate::error::{Context, Result};
use crate::model::{Event, EventKind, RunId, Verdict};

const FILE: &str = "history.jsonl";

fn verdict_file(run: &RunId) -> String {
    format!("runs/{run}/verdict.json")
}

impl Store {
    /// The folder of a run's logs.
    pub fn run_dir(&self, run: &RunId) -> PathBuf {
        self.path(&format!("runs/{run}"))
    }

    pub fn save_verdict(&self, verdict: &Verdict) -> Result<()> {
        let file = verdict_file(&verdict.run);
        if self.path(&file).exists() { Ok(()) } else { self.save(&file, verdict) }
    }

    /// The verdict of a past run, unless `clean` has removed it.
    pub fn past_verdict(&self, run: &RunId) -> Option<Verdict> {
        self.recall(&verdict_file(run))
    }

    pub fn record(&self, event: &Event) -> Result<()> {
        // A verdict can be had again, and every `verify` writes one.
        let is_durable = !matches!(event.kind, EventKind::Verdict { .. } | EventKind::Error { .. });
        let mut line =
            serde_json::to_vec(&Versioned { format_version: FORMAT_VERSION, record: event })?;
        line.push(b'\n');
        fs::create_dir_all(&self.root)?;
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(self.path(FILE))
            .context("cannot write the history")?;
        file.lock()?;
        // A writer that was killed may have left half a line.
        let mut last = [b'\n'];
        if let Some(end) = file.metadata()?.len().checked_sub(1) {
            file.read_exact_at(&mut last, end)?;
        }
        if last != [b'\n'] {
            line.insert(0, b'\n');
        }
        file.write_all(&line)?;
        if is_durable {
            file.sync_all().context("cannot write the history")?;
            sync_name(&self.path(FILE));
        }
        Ok(())
    }

    /// Oldest first, without any line that was cut short.
    pub fn history(&self) -> Result<Vec<Event>> {
        self.history_from(0)
    }

    /// In bytes.
    pub fn history_length(&self) -> u64 {
        self.path(FILE).metadata().map_or(0, |file| file.len())
    }

    /// What was recorded after the history had this length.
    pub fn history_from(&self, length: u64) -> Result<Vec<Event>> {
        let mut file = match File::open(self.path(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            opened => opened.context("cannot read the history")?,
        };
        file.seek(SeekFrom::Start(length))?;
        let mut entries = Vec::new();
        for line in BufReader::new(file).split(b'\n') {
            entries
                .extend(serde_json::from_slice::<Versioned<Event>>(&line?).map(|line| line.record));
        }
        Ok(entries)
    }
}
