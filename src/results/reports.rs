//! The report files that `junit` names: one file, a folder, or a pattern.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::sources::Sources;
use super::tally::Tally;
use super::{jest, junit};
use crate::spec::Globs;
use crate::text;

const MAX_REPORT: u64 = 64 * 1024 * 1024;
/// File times advance in ticks no longer than this.
const CLOCK_TICK: Duration = Duration::from_millis(20);

pub struct Reports<'a> {
    name: &'a str,
    /// The files before the attempt. They are compared, not deleted: they may be the user's.
    before: BTreeMap<PathBuf, Metadata>,
}

fn stamp(file: &Metadata) -> (u64, u64, i64, i64) {
    (file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

impl<'a> Reports<'a> {
    pub fn before_attempt(dir: &Path, name: &'a str) -> Self {
        let before = find(dir, name);
        let mut ages = before.values().filter_map(|file| file.modified().ok()?.elapsed().ok());
        if ages.any(|age| age < CLOCK_TICK) {
            // Or a quick rewrite could leave the same time behind.
            std::thread::sleep(CLOCK_TICK);
        }
        Self { name, before }
    }

    /// Reads what the attempt wrote. One bad file spoils all: the rest would be a part of the count.
    pub fn read(&self, sources: &Sources) -> Result<Tally, String> {
        let mut written = find(&sources.dir, self.name);
        written.retain(|path, file| self.before.get(path).map(stamp) != Some(stamp(file)));
        let mut tally = Tally::default();
        for (path, file) in &written {
            read_file(path, file, sources, &mut tally).map_err(|problem| {
                let name = path.strip_prefix(&sources.dir).unwrap_or(path).to_string_lossy();
                format!("its `junit` file {} {problem}", text::one_line(&name))
            })?;
        }
        let problem = match (written.is_empty(), &tally.counts) {
            (true, _) => "was not written by this run",
            (false, None) => "is not a JUnit report",
            (false, Some(counts)) => {
                tally.summary("reports", counts.failed);
                return Ok(tally);
            }
        };
        Err(format!("its `junit` file {} {problem}", self.name))
    }
}

/// The error completes the sentence "the file ...".
fn read_file(
    path: &Path,
    file: &Metadata,
    sources: &Sources,
    tally: &mut Tally,
) -> Result<(), String> {
    if file.len() > MAX_REPORT {
        return Err("is past the limit of 64 MiB".into());
    }
    let mut report =
        text::decode_lossy(&fs::read(path).map_err(|why| format!("cannot be read: {why}"))?);
    if report.trim_start().starts_with('{') {
        return jest::read_report(&report, tally)
            .map_err(|error| format!("is neither JUnit XML nor Jest's JSON: {error}"));
    }
    // Runners copy colour codes into their reports, though XML forbids them.
    if report.contains('\u{1b}') {
        report = text::plain(report.as_bytes());
    }
    junit::read(&report, sources.classes(path.parent().unwrap_or(path)), tally)
        .map_err(|error| format!("is not valid XML: {error}"))
}

/// The files that a name stands for. A folder stands for all XML files in and below it.
fn find(dir: &Path, name: &str) -> BTreeMap<PathBuf, Metadata> {
    let mut found = vec![dir.to_owned()];
    for part in name.split('/').filter(|part| !matches!(*part, "" | ".")) {
        found = found.iter().flat_map(|folder| expand(folder, part)).collect();
    }
    let is_xml = |path: &PathBuf| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"))
    };
    let (folders, files): (Vec<_>, Vec<_>) = found.into_iter().partition(|path| path.is_dir());
    let inside = folders.iter().flat_map(|folder| with_subfolders(folder));
    let inside = inside.flat_map(|folder| entries(&folder)).filter(is_xml);
    let with_metadata = |path| Some((fs::metadata(&path).ok().filter(Metadata::is_file)?, path));
    (files.into_iter().chain(inside).filter_map(with_metadata))
        .map(|(file, path)| (path, file))
        .collect()
}

/// What one part of a pattern matches in a folder.
fn expand(folder: &Path, part: &str) -> Vec<PathBuf> {
    if part == "**" {
        return with_subfolders(folder);
    }
    if !part.contains(['*', '?', '[', '{']) {
        return vec![folder.join(part)];
    }
    let pattern = [part.to_owned()];
    let mut found = entries(folder);
    found.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name == part || Globs::names(&pattern, &name)
    });
    found
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// Leaves out links, installed packages, and hidden folders, which may hold other worktrees.
fn with_subfolders(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            let is_wanted = name != "node_modules" && !name.as_encoded_bytes().starts_with(b".");
            if is_wanted && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(entry.path());
            }
        }
        found.push(folder);
    }
    found
}
