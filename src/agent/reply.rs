//! What a run of an agent amounts to: its tags, its cost, and whether it failed. Pure.

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::limit::{self, Trouble};
use super::tags::{BLOCKED, Echoes, without_tags};
use super::transcript::{Tokens, Transcript};
use crate::run::Exit;
use crate::text;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reply {
    pub summary: String,
    /// Its last lines.
    #[serde(default)]
    pub words: String,
    pub promised: bool,
    /// The promise tag appears, but only copied from the prompt or mentioned in a sentence.
    pub echoed: bool,
    pub blocker: Option<String>,
    pub cost_usd: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
    pub timed_out: bool,
    /// What it wrote, if it ended with an error.
    pub failure: Option<String>,
    /// It neither exited with 0 nor gave a final result, or it reported an error. Its work may be
    /// half done, whatever it promised.
    #[serde(default)]
    pub is_cut_short: bool,
    /// What kept it from its model, if it failed.
    #[serde(default)]
    pub trouble: Option<Trouble>,
    /// When the rate limit ends, if the agent said so.
    #[serde(skip)]
    pub resets_at: Option<Timestamp>,
    /// The commands and other tools that it was not allowed to use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<String>,
    /// The conflicted files that it wants as they are, from its `Keep:` lines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<String>,
    /// The subject that it wants for its commits, from its last `Commit:` line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The paths that confinement kept it from writing.
    #[serde(skip)]
    pub unwritable: Vec<PathBuf>,
}

pub struct Output {
    /// `Exit::Timeout` also if we ended an agent that hung after its result.
    pub exit: Exit,
    /// The end of the lines that were not structured output.
    pub stdout: String,
    pub stderr: String,
    pub transcript: Transcript,
    pub unwritable: Vec<PathBuf>,
}

impl Output {
    /// What the agent said in the end.
    pub fn message(&self) -> &str {
        self.transcript.reply.as_deref().unwrap_or(&self.stdout)
    }
}

impl Reply {
    pub fn read(output: &Output, prompt: &str, promise: Option<&str>) -> Self {
        let transcript = &output.transcript;
        let message = output.message();
        let (echoes, own) = Echoes::of(prompt).sort(message);
        let last = own.iter().rfind(|tag| *tag == BLOCKED || Some(tag.as_str()) == promise);
        let lines = own_lines(message, prompt);
        let blocked = last.is_some_and(|tag| tag == BLOCKED);
        let said = last_words(&lines);
        let stderr = last_words(&own_lines(&output.stderr, prompt));
        // A program that was still waiting out a limit did not run out of time.
        let timed_out =
            output.exit == Exit::Timeout && !transcript.finished && !transcript.is_limited();
        let failed = !timed_out
            && (transcript.error.is_some() || matches!(output.exit, Exit::Code(code) if code != 0));
        // A tag from before a reported error is not the end of the reply.
        let last = last.filter(|_| !transcript.is_limited());
        let failed = failed && last.is_none();
        // Only a failed run can be in trouble. A successful one may just discuss limits.
        let (trouble, words) = match &transcript.error {
            _ if !failed => (None, &said),
            Some(error) if error.status.is_some() || transcript.trouble().is_some() => {
                (transcript.trouble(), &error.message)
            }
            None if limit::is_reported(&said, false) => (Some(Trouble::RateLimit), &said),
            _ => (Trouble::of(&stderr, None), &stderr),
        };
        let has_ended_well = output.exit == Exit::Code(0) || transcript.finished;
        Self {
            summary: summary(&lines),
            words: text::cut(&lines[lines.len().saturating_sub(12)..].join("\n"), 2000),
            promised: last.is_some() && !blocked && !timed_out,
            echoed: last.is_none() && echoes.iter().any(|tag| Some(tag.as_str()) == promise),
            blocker: blocked.then(|| match text::cut(&said, 1000) {
                words if words.is_empty() => "the agent gave no reason".to_owned(),
                words => words,
            }),
            cost_usd: transcript.cost_usd,
            tokens: transcript.tokens,
            timed_out,
            failure: failed.then(|| failure(output, &said)),
            is_cut_short: !has_ended_well || transcript.error.is_some(),
            trouble,
            resets_at: trouble.and_then(|_| {
                transcript.resets_at.or_else(|| limit::reset(words, &ZonedDateTime::now()))
            }),
            subject: (lines.iter().rev().find_map(|line| labelled(line, "commit")))
                .map(|subject| text::cut(subject.trim_matches(['`', '*', ' ']), 200))
                .filter(|subject| !subject.is_empty()),
            unwritable: output.unwritable.clone(),
            denied: transcript.denied.clone(),
            kept: lines
                .iter()
                .filter_map(|line| labelled(line, "keep"))
                .map(|path| path.trim_matches('`').to_owned())
                .collect(),
        }
    }

    /// Whether the loop is to wait, and then run the agent again.
    pub fn must_wait(&self) -> bool {
        self.trouble.is_some_and(Trouble::passes)
    }
}

fn last_words(lines: &[String]) -> String {
    lines[lines.len().saturating_sub(5)..].join(" ")
}

fn failure(output: &Output, last_words: &str) -> String {
    let how = match output.exit {
        Exit::Code(code @ 1..) => format!("exit code {code}"),
        _ => "its reply is marked as an error".to_owned(),
    };
    let stderr = output.stderr.trim();
    let parts = match &output.transcript.error {
        // The program's own report comes first, since its stderr may be a banner or a stack trace.
        Some(error) if error.status.is_some() => [&error.message, ""],
        Some(error) => [&error.message, stderr],
        None => [stderr, &text::cut(last_words, 1000)],
    };
    let said: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    if said.is_empty() { how } else { format!("{}\n({how})", said.join("\n")) }
}

/// The last lines that the agent wrote itself. Tags are removed, since these lines are
/// quoted in the next prompt.
fn own_lines(message: &str, prompt: &str) -> Vec<String> {
    const KEPT: usize = 200;
    let theirs: HashSet<&str> = prompt.lines().map(str::trim).collect();
    let clean = |line: &str| {
        let line = without_tags(&text::cut(line, 2000));
        line.chars().any(char::is_alphanumeric).then_some(line)
    };
    let own = message.lines().rev().filter(|line| !theirs.contains(line.trim()));
    let mut lines: Vec<String> = own.filter_map(clean).take(KEPT).collect();
    lines.reverse();
    lines
}

/// What follows `name:` at the start of a line, even in bold, as a heading or in a list.
fn labelled<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let (label, rest) = line.split_once(':')?;
    let rest = rest.trim_start_matches(['*', ' ']);
    (label.trim_matches(['*', '#', '-', ' ']).eq_ignore_ascii_case(name) && !rest.is_empty())
        .then_some(rest)
}

/// The line that the agent labelled as its summary, else its last.
fn summary(lines: &[String]) -> String {
    let line = lines.iter().rev().find_map(|line| labelled(line, "summary"));
    let last = lines.iter().rfind(|line| labelled(line, "commit").is_none());
    text::cut(line.or(last.map(String::as_str)).unwrap_or_default(), 300)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROMPT: &str = "Write the parser, and keep to the grammar in the manual. Then print:\n\n\
        <promise>DONE</promise>\n\nIf you are stuck, print <promise>BLOCKED</promise> and why.\n";

    fn read(stdout: &str) -> Reply {
        let stdout = stdout.into();
        let transcript = Transcript::default();
        let stderr = String::new();
        let output = Output { exit: Exit::Code(0), stdout, stderr, transcript, unwritable: vec![] };
        Reply::read(&output, PROMPT, Some("DONE"))
    }

    #[test]
    fn an_echo_counts_for_nothing_however_it_is_dressed() {
        let numbered = PROMPT.lines().zip(1..).map(|(line, n)| format!("{n}: > {line}\r\n"));
        let wrapped = PROMPT.replace(", ", ",\n");
        let one_line = format!("user: {}", PROMPT.lines().last().unwrap());
        for echo in [PROMPT.to_owned(), numbered.collect(), wrapped, one_line] {
            let reply = read(&echo);
            assert!(!reply.promised && reply.blocker.is_none(), "{echo}");
            assert!(read(&format!("{echo}\nWritten.\n<promise>DONE</promise>")).promised);
        }
    }

    #[test]
    fn a_tag_that_is_only_spoken_of_counts_for_nothing() {
        let with_tag = |text: &str| read(&text.replace("TAG", "<promise>DONE</promise>")).promised;
        for text in [
            "I will not output the TAG tag yet.",
            "I will not add TAG yet",
            "I am not outputting TAG",
            "I haven't included TAG",
            "Once they are written, I will output TAG.",
            "docs/task.md:12:TAG",
            "    12\tTAG",
        ] {
            assert!(!with_tag(text), "{text}");
        }
        for text in [
            "No test fails. TAG",
            "Nothing is left TAG",
            "I will now output TAG",
            "TAG All tests pass.",
            "Passing: 12 TAG",
            "No further changes are needed, so I will output TAG.",
            "All tests pass, so I output TAG as instructed.",
            "Emitting TAG now.",
            "No test fails in the output TAG",
        ] {
            assert!(with_tag(text), "{text}");
        }
        assert!(with_tag("TAG\nNothing blocked me, so <promise>BLOCKED</promise> does not apply"));
        for text in [
            "I cannot go on TAG",
            "TAG until the key is provided.",
            "TAG Is not the database up?",
            "I can't reach the database, so I'll emit TAG.",
            "Signaling TAG because the key is missing.",
            "I don't have the server address TAG",
        ] {
            assert!(
                read(&text.replace("TAG", "<promise>BLOCKED</promise>")).blocker.is_some(),
                "{text}"
            );
        }
    }

    #[test]
    fn only_the_exact_tags_count() {
        for text in
            ["DONE", "not BLOCKED", "<promise>NOT DONE</promise>", "<promise>blocked</promise>"]
        {
            let reply = read(text);
            assert!(!reply.promised && reply.blocker.is_none(), "{text}");
        }
        assert!(read("<promise>\n DONE </promise>").promised);
        assert_eq!(read("No key. <promise>BLOCKED</promise>").blocker.unwrap(), "No key.");
    }
}
