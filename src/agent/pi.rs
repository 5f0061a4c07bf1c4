//! Pi. It asks no permission, so the only way to limit it is to choose its tools.

use std::path::Path;

use serde_json::Value;

use super::adapter::{Adapter, describe, items, leading_status, sum, text_of, words};
use super::confine::places::Place;
use super::permissions::Permissions;
use super::transcript::Transcript;

const NO_SHELL: &str = "pi cannot be held to the criteria's commands, so it may run none; to let it run any, give --allow-shell";

pub struct Pi;

impl Adapter for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn state(&self) -> &'static [Place] {
        const {
            &[
                Place::new("PI_CODING_AGENT_DIR", ".pi/agent", &[""]),
                Place::new("PI_CODING_AGENT_SESSION_DIR", "", &[""]),
            ]
        }
    }

    fn arguments(&self, permissions: &Permissions<'_>) -> Vec<String> {
        if permissions.shell {
            return words("--mode json");
        }
        words("--mode json --tools read,edit,write,grep,find,ls")
    }

    /// It does not understand `--model=NAME`.
    fn model_arguments(&self, model: &str) -> Vec<String> {
        vec!["--model".to_owned(), model.to_owned()]
    }

    fn needs_allow_shell(&self, _checkout: &Path) -> Option<&'static str> {
        Some(NO_SHELL)
    }

    fn event(&self, event: &Value, transcript: &mut Transcript) -> bool {
        match text_of(&event["type"]) {
            "message_end" if event["message"]["role"] == "assistant" => {
                answer(&event["message"], transcript);
            }
            "tool_execution_start" => {
                let call = describe(text_of(&event["toolName"]), &event["args"]);
                transcript.act(&call);
                transcript.calls.insert(text_of(&event["toolCallId"]).to_owned(), call);
            }
            "tool_execution_end" => tool_result(event, transcript),
            "compaction_end" => count(&event["result"]["usage"], transcript),
            "agent_settled" => transcript.finished = true,
            other => return !other.is_empty(),
        }
        true
    }
}

/// A failed request is an answer too, and it exits with 0 after one.
fn answer(message: &Value, transcript: &mut Transcript) {
    count(&message["usage"], transcript);
    if let reason @ ("error" | "aborted") = text_of(&message["stopReason"]) {
        let error = message["errorMessage"].as_str().unwrap_or(reason);
        transcript.fail(error, leading_status(error));
        return;
    }
    match text_in(&message["content"]).as_str() {
        "" => transcript.go_on(),
        text => transcript.say(text),
    }
}

fn count(usage: &Value, transcript: &mut Transcript) {
    let input = sum(usage, &["input", "cacheRead", "cacheWrite"]);
    let output = sum(usage, &["output"]);
    if input > 0 || output > 0 {
        transcript.add_tokens(input, output);
    }
    // It reports 0 for a model whose prices it does not know.
    if let Some(cost) = usage["cost"]["total"].as_f64().filter(|cost| *cost > 0.0) {
        *transcript.cost_usd.get_or_insert(0.0) += cost;
    }
}

fn tool_result(event: &Value, transcript: &mut Transcript) {
    let call = transcript.calls.remove(text_of(&event["toolCallId"])).unwrap_or_default();
    let output = text_in(&event["result"]["content"]);
    let has_failed = event["isError"] == true;
    if has_failed && output.starts_with("Tool bash not found") {
        transcript.deny(&call);
    } else if has_failed || call.starts_with('$') {
        transcript.show_output(&output);
    }
}

fn text_in(blocks: &Value) -> String {
    let texts: Vec<&str> = items(blocks).filter_map(|block| block["text"].as_str()).collect();
    texts.join("\n")
}
