//! The rest of the migration: files that release 0.2 kept apart, and that are now one record.
//!
//! Each is written to its new place before the old file goes, so a kill only repeats the step.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::contents::Record;
use super::digest::digest;
use super::files::{Store, remove_if_present};
use crate::error::Result;

impl Store {
    /// Does nothing in a store that has no such files.
    pub fn relocate_old_files(&self) -> Result<()> {
        let Ok(entries) = fs::read_dir(&self.root) else { return Ok(()) };
        for entry in entries.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = entry.path();
            match name.as_str() {
                "allowed" | "pushing" => self.relocate_journals(&path)?,
                "loops" => self.relocate_backlog(&path)?,
                "to-close.json" => fs::remove_file(path)?,
                _ => {
                    if let Some(rest) = name.strip_prefix("rollback-") {
                        self.add_rollback(rest.trim_end_matches(".json"), &path)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The folder of a journal was its stage.
    fn relocate_journals(&self, folder: &Path) -> Result<()> {
        for path in fs::read_dir(folder)?.flatten().map(|entry| entry.path()) {
            if let Some(mut journal) = read(&path) {
                let target = digest(&journal["target"]);
                let commit = digest(&journal["commit"]);
                let key = if journal["pid"].is_null() {
                    journal["stage"] = "pushing".into();
                    format!("{target}-{commit}")
                } else {
                    journal["stage"] =
                        json!({"allowed": {"pid": journal["pid"], "closes_issues": false}});
                    format!("{target}-git-{commit}")
                };
                self.write(Record::Journal, &key, journal.to_string().as_bytes())?;
            }
            fs::remove_file(path)?;
        }
        Ok(fs::remove_dir(folder)?)
    }

    /// The run of `--all` was its options in one file, and its spending in another.
    fn relocate_backlog(&self, loops: &Path) -> Result<()> {
        let Some(options) = read(&loops.join("backlog.json")) else { return Ok(()) };
        let spent = read(&loops.join("spent.json")).map_or(json!(0), |spent| spent["usd"].clone());
        let run = json!({
            "format_version": 1,
            "id": "all",
            "beads": null,
            "options": options,
            "spending": {"usd": {"spent": spent}},
        });
        self.write(Record::LoopRun, "all", run.to_string().as_bytes())?;
        remove_if_present(&loops.join("backlog.json"))?;
        remove_if_present(&loops.join("spent.json"))
    }

    fn add_rollback(&self, key: &str, path: &Path) -> Result<()> {
        if let Some(mut journal) = read(&self.path(Record::Journal, key)) {
            journal["stage"] = json!({"moving": {"checkout": read(path), "is_pushed": false}});
            self.write(Record::Journal, key, journal.to_string().as_bytes())?;
        }
        Ok(fs::remove_file(path)?)
    }
}

fn read(path: &Path) -> Option<Value> {
    let value: Value = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    value.is_object().then_some(value)
}
