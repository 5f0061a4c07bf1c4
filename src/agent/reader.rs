//! Cuts an agent's output into lines, and hands them to the adapter of its program. Pure.

use serde_json::Value;

use super::adapter::Adapter;
use super::claude::Claude;
use super::presets::program_in;
use super::reply::Output;
use super::transcript::{Activity, Transcript};
use crate::run::Exit;
use crate::text;

/// A longer line is read in pieces, as text.
const LONGEST_LINE: usize = 16 * 1024 * 1024;
/// The reply of an agent that prints text is read from this much of its end.
const KEPT_STDOUT: usize = 4 * 1024 * 1024;
const KEPT_STDERR: usize = 4 * 1024;

/// If an unknown program prints this many lines after what looked like its result, that was none.
const LINES_AFTER_RESULT: usize = 20;

#[derive(Default)]
struct Stream {
    unfinished: Vec<u8>,
    end: Vec<u8>,
}

impl Stream {
    /// The lines that this chunk completes. An empty chunk is the end of the stream.
    fn lines(&mut self, chunk: &[u8]) -> Vec<u8> {
        let whole = match chunk.iter().rposition(|byte| *byte == b'\n') {
            Some(at) => at + 1,
            None if chunk.is_empty() || self.unfinished.len() > LONGEST_LINE => chunk.len(),
            None => {
                self.unfinished.extend_from_slice(chunk);
                return Vec::new();
            }
        };
        let mut lines = std::mem::replace(&mut self.unfinished, chunk[whole..].to_vec());
        lines.extend_from_slice(&chunk[..whole]);
        lines
    }

    fn keep(&mut self, bytes: &[u8], limit: usize) {
        self.end.extend_from_slice(bytes);
        if self.end.len() > 2 * limit {
            self.end.drain(..self.end.len() - limit);
        }
    }

    fn kept(&self, limit: usize) -> String {
        text::plain(&self.end[self.end.len().saturating_sub(limit)..])
    }
}

pub struct Reader {
    adapter: &'static dyn Adapter,
    is_known: bool,
    lines_since_event: usize,
    stdout: Stream,
    stderr: Stream,
    pub transcript: Transcript,
}

impl Reader {
    /// A command that starts with no known program may answer as Claude Code does.
    pub fn new(agent: &str) -> Self {
        let known = program_in(agent);
        let adapter = known.unwrap_or(&Claude);
        let is_known = known.is_some();
        let (lines_since_event, stdout, stderr, transcript) = Default::default();
        Self { adapter, is_known, lines_since_event, stdout, stderr, transcript }
    }

    pub fn stdout(&mut self, chunk: &[u8]) {
        for bytes in self.stdout.lines(chunk).split_inclusive(|byte| *byte == b'\n') {
            let line = String::from_utf8_lossy(bytes);
            let event = json(&line);
            if event.is_some_and(|event| self.adapter.event(&event, &mut self.transcript)) {
                self.lines_since_event = 0;
                continue;
            }
            self.adapter.text(line.trim_end(), &mut self.transcript);
            self.stdout.keep(bytes, KEPT_STDOUT);
            self.lines_since_event += 1;
            if !self.is_known && self.lines_since_event == LINES_AFTER_RESULT {
                self.transcript.go_on();
                self.transcript.reply = None;
            }
        }
    }

    pub fn stderr(&mut self, chunk: &[u8]) {
        self.stderr.keep(chunk, KEPT_STDERR);
        for line in String::from_utf8_lossy(&self.stderr.lines(chunk)).lines() {
            self.adapter.stderr(line, &mut self.transcript);
        }
    }

    pub fn finish(mut self, exit: Exit) -> Output {
        self.stdout(&[]);
        self.stderr(&[]);
        let stdout = self.stdout.kept(KEPT_STDOUT);
        // A result may also be spread over several lines.
        if let Some(result) = json(&stdout) {
            self.adapter.event(&result, &mut self.transcript);
        }
        let code = if let Exit::Code(code) = exit { Some(code) } else { None };
        self.adapter.ended(code, &mut self.transcript);
        Output {
            exit,
            stdout,
            stderr: self.stderr.kept(KEPT_STDERR),
            transcript: self.transcript,
            unwritable: Vec::new(),
        }
    }
}

/// An object, or the last of a list of them.
fn json(text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    match serde_json::from_str(text.starts_with(['{', '[']).then_some(text)?).ok()? {
        Value::Array(mut events) => events.pop(),
        event => Some(event),
    }
}

/// What an agent said and did, from its saved output.
pub fn activity_in(agent: &str, stdout: &[u8], stderr: &[u8]) -> Vec<Activity> {
    let mut reader = Reader::new(agent);
    reader.stdout(stdout);
    reader.stderr(stderr);
    reader.finish(Exit::Code(0)).transcript.activity
}
