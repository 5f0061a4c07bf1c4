//! The append-only record of every verdict, landing, approval and skip.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::contents::{Record, Stored};
use super::files::{Store, Versioned, sync_name};
use crate::error::{Context, Result};
use crate::model::{Event, EventKind, RunId, Verdict};

impl Stored for Verdict {
    const RECORD: Record = Record::Verdict;
}

impl Stored for Event {
    const RECORD: Record = Record::Outbox;
}

impl Store {
    /// The folder of a run's logs.
    pub fn run_dir(&self, run: &RunId) -> PathBuf {
        self.path(Record::Logs, run)
    }

    pub fn save_verdict(&self, verdict: &Verdict) -> Result<()> {
        if self.path(Record::Verdict, &verdict.run).exists() {
            return Ok(());
        }
        self.save(&verdict.run, verdict)
    }

    /// The verdict of a past run, unless `clean` has removed it.
    pub fn past_verdict(&self, run: &RunId) -> Option<Verdict> {
        self.recall(run)
    }

    pub fn record(&self, event: &Event) -> Result<()> {
        // A verdict can be had again, and every `verify` writes one.
        let is_durable = !matches!(event.kind, EventKind::Verdict { .. } | EventKind::Error { .. });
        let mut line = serde_json::to_vec(&Versioned {
            format_version: Record::History.version(),
            record: event,
        })?;
        line.push(b'\n');
        fs::create_dir_all(&self.root)?;
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(self.path(Record::History, ""))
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
            sync_name(&self.path(Record::History, ""));
        }
        Ok(())
    }

    /// Oldest first, without any line that was cut short.
    pub fn history(&self) -> Result<Vec<Event>> {
        self.history_from(0)
    }

    /// In bytes.
    pub fn history_length(&self) -> u64 {
        self.path(Record::History, "").metadata().map_or(0, |file| file.len())
    }

    /// What was recorded after the history had this length.
    pub fn history_from(&self, length: u64) -> Result<Vec<Event>> {
        let mut file = match File::open(self.path(Record::History, "")) {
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
