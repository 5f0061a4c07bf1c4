//! A log file of bounded size, and an excerpt of its end.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use crate::error::{Context, Result};
use crate::text;

/// A log keeps this much of the start of the output, and as much of its end.
const KEPT: usize = 2 * 1024 * 1024;
const EXCERPT_BYTES: usize = 8 * 1024;
const EXCERPT_LINES: usize = 40;

pub struct Capture {
    log: File,
    total: usize,
    /// The latest output, whether or not the log already has it.
    tail: VecDeque<u8>,
}

impl Capture {
    pub fn create(path: &Path) -> Result<Self> {
        if let Some(dir) = path.parent() {
            std::fs::create_dir_all(dir)?;
        }
        let log = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { log, total: 0, tail: VecDeque::new() })
    }

    pub fn write(&mut self, chunk: &[u8]) -> Result<()> {
        self.log.write_all(&chunk[..KEPT.saturating_sub(self.total).min(chunk.len())])?;
        self.total += chunk.len();
        self.tail.extend(chunk);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT));
        Ok(())
    }

    /// Completes the log, and returns its last lines as plain text.
    pub fn finish(mut self) -> Result<String> {
        let tail = self.tail.make_contiguous();
        let unwritten = self.total.saturating_sub(KEPT);
        if unwritten > KEPT {
            write!(self.log, "\n[git-ralph: {} bytes left out]\n", unwritten - KEPT)?;
        }
        self.log.write_all(&tail[tail.len().saturating_sub(unwritten)..])?;
        let end = text::plain(&tail[tail.len().saturating_sub(EXCERPT_BYTES)..]);
        let lines: Vec<&str> = end.trim_end().trim_start_matches('\n').lines().collect();
        Ok(lines[lines.len().saturating_sub(EXCERPT_LINES)..].join("\n"))
    }
}
