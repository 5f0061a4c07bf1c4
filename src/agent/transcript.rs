//! What an agent's output has told us so far, in the same terms for every program.

use std::collections::HashMap;
use std::fmt;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limit::{self, Trouble};
use crate::text;

const MAX_DENIED: usize = 20;
/// How many lines of a command's output are shown.
const OUTPUT_LINES: usize = 10;
/// How many characters of one message or line are shown.
const LONGEST_SHOWN: usize = 64 * 1024;
/// A program that waits out a limit by itself is left to do so for this long.
const SHORT_WAIT: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    /// Cached ones included.
    pub input: u64,
    pub output: u64,
}

impl Tokens {
    /// `None` if neither is known.
    pub fn sum(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).reduce(|one, other| Self {
            input: one.input.saturating_add(other.input),
            output: one.output.saturating_add(other.output),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActivityKind {
    Says,
    /// It runs a command or uses another tool.
    Does,
    /// The end of what a command printed, or a tool's error.
    Output,
    Denied,
    Error,
    Stderr,
    /// A word from the loop, not from the agent.
    Loop,
}

/// One thing that an agent said or did.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    pub kind: ActivityKind,
    pub text: String,
}

/// Whole lines, each marked with its kind unless the agent says it.
impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, further) = match self.kind {
            ActivityKind::Says => ("", ""),
            ActivityKind::Does if self.text.starts_with("$ ") => ("", "  "),
            ActivityKind::Does => ("> ", "  "),
            ActivityKind::Output => ("  | ", "  | "),
            ActivityKind::Denied => ("denied: ", "  "),
            ActivityKind::Error => ("error: ", "  "),
            ActivityKind::Stderr => ("stderr: ", "stderr: "),
            ActivityKind::Loop => ("[ralph] ", "  "),
        };
        let marks = std::iter::once(first).chain(std::iter::repeat(further));
        marks.zip(self.text.lines()).try_for_each(|(mark, line)| writeln!(f, "{mark}{line}"))
    }
}

pub struct AgentError {
    pub message: String,
    /// The HTTP status of the model's answer.
    pub status: Option<u64>,
}

#[derive(Default)]
pub struct Transcript {
    /// Its last message. `None` for an agent that prints only text, all of which is its reply.
    pub reply: Option<String>,
    /// A message that arrives in pieces, so far.
    pub partial: String,
    pub cost_usd: Option<f64>,
    pub tokens: Option<Tokens>,
    /// An error that it has not got past.
    pub error: Option<AgentError>,
    pub resets_at: Option<Timestamp>,
    pub denied: Vec<String>,
    /// It has given its final result, so nothing is lost if it is ended.
    pub finished: bool,
    /// What has not been passed on yet.
    pub activity: Vec<Activity>,
    /// The tool calls that await their results, by id.
    pub calls: HashMap<String, String>,
}

impl Transcript {
    pub fn show(&mut self, kind: ActivityKind, text: &str) {
        if !text.trim().is_empty() {
            let text = text::plain(text::cut(text.trim_end(), LONGEST_SHOWN).as_bytes());
            self.activity.push(Activity { kind, text });
        }
    }

    /// The model has answered, so an earlier error or result was not the end.
    pub fn go_on(&mut self) {
        (self.error, self.resets_at, self.finished) = (None, None, false);
    }

    pub fn say(&mut self, message: &str) {
        self.go_on();
        self.show(ActivityKind::Says, message);
        self.reply = Some(message.to_owned());
    }

    /// `call` is as `adapter::describe` gives it.
    pub fn act(&mut self, call: &str) {
        self.go_on();
        self.show(ActivityKind::Does, call);
    }

    pub fn show_output(&mut self, output: &str) {
        let lines: Vec<&str> = output.trim().lines().collect();
        let last = lines[lines.len().saturating_sub(OUTPUT_LINES)..].iter();
        let last: Vec<String> = last.map(|line| text::cut(line, 300)).collect();
        self.show(ActivityKind::Output, &last.join("\n"));
    }

    pub fn deny(&mut self, call: &str) {
        let call = text::cut(&text::one_line(call.trim_start_matches("$ ")), 200);
        if self.denied.len() < MAX_DENIED && !self.denied.contains(&call) {
            self.show(ActivityKind::Denied, &call);
            self.denied.push(call);
        }
    }

    pub fn fail(&mut self, message: &str, status: Option<u64>) {
        let message = text::cut(text::plain(message.as_bytes()).trim(), 1000);
        if self.error.as_ref().is_none_or(|earlier| earlier.message != message) {
            self.show(ActivityKind::Error, &message);
        }
        self.error = Some(AgentError { message, status });
    }

    /// The program will try again by itself after the error, in `delay` if it says when. A long
    /// wait is the loop's job, which also pauses the other loops.
    pub fn retry(&mut self, delay: Option<SignedDuration>) {
        let now = ZonedDateTime::now();
        let said = || limit::reset(&self.error.as_ref()?.message, &now);
        self.resets_at =
            delay.and_then(|delay| now.timestamp().checked_add(delay).ok()).or_else(said);
        let is_far = |at: Timestamp| at.duration_since(now.timestamp()) > SHORT_WAIT;
        self.finished = self.is_limited() && self.resets_at.is_some_and(is_far);
    }

    pub fn trouble(&self) -> Option<Trouble> {
        let error = self.error.as_ref()?;
        Trouble::of(&error.message, error.status)
    }

    /// Whether the error is one that goes away by itself.
    pub fn is_limited(&self) -> bool {
        self.trouble().is_some_and(Trouble::passes)
    }

    pub fn add_tokens(&mut self, input: u64, output: u64) {
        self.tokens = Tokens::sum(self.tokens, Some(Tokens { input, output }));
    }
}
