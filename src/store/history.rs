//! The append-only record of every verdict, landing, approval and skip.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::FileExt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FORMAT_VERSION, Store, Versioned, sync_name};
use crate::error::{Context, Result};
use crate::git::Oid;

const FILE: &str = "history.jsonl";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub beads: Vec<String>,
    #[serde(flatten)]
    pub happening: Happening,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Happening {
    /// The details are in the run's folder, until `clean` removes it.
    Verdict {
        run: String,
        commit: Option<Oid>,
        passed: bool,
        cached: bool,
        failed: Vec<String>,
    },
    /// A run that reached no verdict.
    Error {
        run: String,
        code: String,
        message: String,
    },
    Landing {
        target: String,
        commit: Oid,
        tip: Oid,
        spec_changed: Vec<String>,
    },
    Approval {
        criterion: String,
        tip: Oid,
        by: Option<String>,
    },
    Skip {
        reason: String,
        target: String,
        commit: Oid,
    },
}

impl Store {
    pub fn record(&self, beads: &[String], happening: Happening) -> Result<()> {
        // A verdict can be had again, and every `verify` writes one.
        let is_durable = !matches!(happening, Happening::Verdict { .. } | Happening::Error { .. });
        let record = Entry { time: Timestamp::now(), beads: beads.to_vec(), happening };
        let mut line = serde_json::to_vec(&Versioned { format_version: FORMAT_VERSION, record })?;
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
    pub fn history(&self) -> Result<Vec<Entry>> {
        let file = match File::open(self.path(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            opened => opened.context("cannot read the history")?,
        };
        let mut entries = Vec::new();
        for line in BufReader::new(file).split(b'\n') {
            entries
                .extend(serde_json::from_slice::<Versioned<Entry>>(&line?).map(|line| line.record));
        }
        Ok(entries)
    }
}
