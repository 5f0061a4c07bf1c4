//! Gemini CLI.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::adapter::{Adapter, describe, sum, text_of, words};
use super::confine::places::Place;
use super::permissions::Permissions;
use super::transcript::{ActivityKind, Transcript};

const UNTRUSTED: &str = "gemini works only in a folder that it trusts; give --allow-shell, or run `gemini` in the repository once and trust it";
const EXIT_UNTRUSTED: i32 = 55;

pub struct Gemini;

impl Adapter for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn state(&self) -> &'static [Place] {
        const { &[Place::new("GEMINI_CLI_HOME", ".", &[".gemini/"])] }
    }

    fn reports_cost(&self) -> bool {
        false
    }

    fn arguments(&self, permissions: &Permissions<'_>) -> Vec<String> {
        if permissions.shell {
            return words("--output-format stream-json --approval-mode=yolo --skip-trust");
        }
        // A rule has no way to escape these, and would be read as other rules.
        let commands = permissions.commands().into_iter().filter(|c| !c.contains([',', '(', ')']));
        let rules = commands.map(|command| format!("--allowed-tools=run_shell_command({command})"));
        words("--output-format stream-json --approval-mode=auto_edit")
            .into_iter()
            .chain(rules)
            .collect()
    }

    fn inherited_from(&self, checkout: &Path) -> &'static [(&'static str, &'static str)] {
        if is_trusted(checkout) { &[("GEMINI_CLI_TRUST_WORKSPACE", "true")] } else { &[] }
    }

    fn needs_allow_shell(&self, checkout: &Path) -> Option<&'static str> {
        (!is_trusted(checkout)).then_some(UNTRUSTED)
    }

    fn event(&self, event: &Value, transcript: &mut Transcript) -> bool {
        let id = text_of(&event["tool_id"]);
        match text_of(&event["type"]) {
            "message" if event["role"] == "assistant" => {
                transcript.partial += text_of(&event["content"]);
            }
            "init" | "message" => {}
            "tool_use" => {
                end_message(transcript);
                let call = describe(text_of(&event["tool_name"]), &event["parameters"]);
                transcript.act(&call);
                transcript.calls.insert(id.to_owned(), call);
            }
            "tool_result" => {
                let call = transcript.calls.remove(id).unwrap_or_default();
                match text_of(&event["error"]["type"]) {
                    "policy_violation" => transcript.deny(&call),
                    // With no command allowed, it has no shell tool at all.
                    "tool_not_registered" if call.starts_with('$') => transcript.deny(&call),
                    "" if !call.starts_with('$') => {}
                    _ => transcript.show_output(text_of(&event["output"])),
                }
            }
            "error" => transcript.show(ActivityKind::Error, text_of(&event["message"])),
            "result" => {
                end_message(transcript);
                let stats = &event["stats"];
                transcript
                    .add_tokens(sum(stats, &["input_tokens"]), sum(stats, &["output_tokens"]));
                if event["status"] == "error" {
                    transcript.fail(text_of(&event["error"]["message"]), None);
                }
                transcript.finished = true;
            }
            "" if event["response"].is_string() => whole(event, transcript),
            _ => return false,
        }
        true
    }

    fn stderr(&self, line: &str, transcript: &mut Transcript) {
        // Indented lines are stack traces of errors that stdout reports too.
        if !line.starts_with("  ") {
            transcript.show(ActivityKind::Stderr, line);
        }
    }

    fn ended(&self, code: Option<i32>, transcript: &mut Transcript) {
        end_message(transcript);
        if code == Some(EXIT_UNTRUSTED) {
            transcript.fail(UNTRUSTED, None);
        } else if let Some(error) = &mut transcript.error {
            // It exits with the HTTP status, of which the system keeps the lowest byte.
            let is_it = |status: &u64| code == i32::try_from(status % 256).ok();
            error.status = [400, 401, 402, 403, 429, 500, 502, 503, 504].into_iter().find(is_it);
        }
    }
}

/// The one object of `--output-format json`, which a written-out command may ask for.
fn whole(output: &Value, transcript: &mut Transcript) {
    transcript.say(text_of(&output["response"]));
    for (_, model) in output["stats"]["models"].as_object().into_iter().flatten() {
        transcript
            .add_tokens(sum(&model["tokens"], &["prompt"]), sum(&model["tokens"], &["candidates"]));
    }
    transcript.finished = true;
}

fn end_message(transcript: &mut Transcript) {
    let message = std::mem::take(&mut transcript.partial);
    if !message.is_empty() {
        transcript.say(&message);
    }
}

/// By the two usual ways to trust a folder. There are others, so `false` is no certainty.
fn is_trusted(dir: &Path) -> bool {
    let listed = || {
        let home = env::var_os("GEMINI_CLI_HOME").map(PathBuf::from).or_else(env::home_dir)?;
        let list = std::fs::read(home.join(".gemini/trustedFolders.json")).ok()?;
        let list: HashMap<PathBuf, String> = serde_json::from_slice(&list).ok()?;
        Some(list.iter().any(|(folder, level)| match level.as_str() {
            "TRUST_FOLDER" => dir.starts_with(folder),
            "TRUST_PARENT" => folder.parent().is_some_and(|parent| dir.starts_with(parent)),
            _ => false,
        }))
    };
    env::var_os("GEMINI_CLI_TRUST_WORKSPACE").is_some_and(|value| value == "true")
        || listed() == Some(true)
}
