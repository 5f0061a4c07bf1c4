//! opencode. It runs any command inside the worktree unless its own config says otherwise.

use serde_json::Value;

use super::adapter::{Adapter, describe, sum, text_of, words};
use super::confine::places::Place;
use super::permissions::Permissions;
use super::transcript::{ActivityKind, Transcript};

/// How the errors of a tool call that was not allowed begin.
const DENIALS: [&str; 2] = ["The user rejected permission", "The user has specified a rule"];

pub struct Opencode;

impl Adapter for Opencode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn state(&self) -> &'static [Place] {
        const {
            &[
                Place::new("XDG_CONFIG_HOME", ".config", &["opencode/"]),
                Place::new("XDG_DATA_HOME", ".local/share", &["opencode/", "opentui/"]),
                Place::new("XDG_STATE_HOME", ".local/state", &["opencode/"]),
            ]
        }
    }

    fn arguments(&self, permissions: &Permissions<'_>) -> Vec<String> {
        let auto = if permissions.shell { " --auto" } else { "" };
        words(&format!("run --format json --print-logs --log-level ERROR{auto}"))
    }

    /// Without this, the first denied call ends the run.
    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("OPENCODE_CONFIG_CONTENT", r#"{"experimental":{"continue_loop_on_deny":true}}"#)]
    }

    fn event(&self, event: &Value, transcript: &mut Transcript) -> bool {
        let part = &event["part"];
        match text_of(&event["type"]) {
            "step_start" => transcript.go_on(),
            "text" => transcript.say(text_of(&part["text"])),
            "tool_use" => tool(part, transcript),
            "step_finish" => {
                let tokens = &part["tokens"];
                let input = sum(tokens, &["input"])
                    .saturating_add(sum(&tokens["cache"], &["read", "write"]));
                transcript.add_tokens(input, sum(tokens, &["output", "reasoning"]));
                // It reports 0 for a model whose prices it does not know.
                if let Some(cost) = part["cost"].as_f64().filter(|cost| *cost > 0.0) {
                    *transcript.cost_usd.get_or_insert(0.0) += cost;
                }
                transcript.finished = part["reason"] == "stop";
            }
            "error" => {
                let name = text_of(&event["error"]["name"]);
                let data = &event["error"]["data"];
                transcript
                    .fail(data["message"].as_str().unwrap_or(name), data["statusCode"].as_u64());
                transcript.finished = true;
            }
            _ => return event["sessionID"].is_string(),
        }
        true
    }

    /// While it waits out a rate limit, only its log says so.
    fn stderr(&self, line: &str, transcript: &mut Transcript) {
        let is_of_model =
            line.contains(r#"message="stream error""#) && line.contains("small=false");
        match line.split_once("error.error=").filter(|_| is_of_model) {
            // Stdout may already have the same error, with its status.
            Some(_) if transcript.finished => {}
            Some((_, error)) => {
                let error = error.trim_matches('"');
                transcript.fail(error.strip_prefix("AI_APICallError: ").unwrap_or(error), None);
                transcript.retry(None);
            }
            None => transcript.show(ActivityKind::Stderr, line),
        }
    }
}

fn tool(part: &Value, transcript: &mut Transcript) {
    let state = &part["state"];
    let call = describe(text_of(&part["tool"]), &state["input"]);
    transcript.act(&call);
    match state["error"].as_str() {
        Some(error) if DENIALS.iter().any(|start| error.starts_with(start)) => {
            transcript.deny(&call);
        }
        Some(error) => transcript.show_output(error),
        None if call.starts_with('$') => transcript.show_output(text_of(&state["output"])),
        None => {}
    }
}
