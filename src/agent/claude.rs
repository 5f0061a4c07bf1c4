//! Claude Code. Its result object is also the form in which any command may answer.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::adapter::{Adapter, Confined, describe, items, sum, text_of, words};
use super::confine::places::Place;
use super::permissions::Permissions;
use super::transcript::{ActivityKind, Transcript};

pub struct Claude;

impl Adapter for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn state(&self) -> &'static [Place] {
        const {
            &[
                Place::new("CLAUDE_CONFIG_DIR", ".claude", &[""]),
                Place::new("", ".", &[".claude.json"]),
                Place::new("XDG_STATE_HOME", ".local/state", &["claude/"]),
            ]
        }
    }

    /// It saves its settings through a new file directly in the home folder, which cannot be granted.
    fn confined(&self) -> Confined {
        Confined::Commands("CLAUDE_CODE_SHELL_PREFIX")
    }

    fn takes_cap(&self) -> bool {
        true
    }

    fn arguments(&self, permissions: &Permissions<'_>) -> Vec<String> {
        let mut all =
            words("-p --permission-mode acceptEdits --output-format stream-json --verbose");
        let rules: Vec<String> = permissions.commands().into_iter().map(rule).collect();
        if permissions.shell {
            all.extend(words("--allowedTools Bash"));
        } else if !rules.is_empty() {
            // `--allowedTools` would split a rule at a space that follows a parenthesis.
            all.extend([
                "--settings".to_owned(),
                json!({"permissions": {"allow": rules}}).to_string(),
            ]);
        }
        if let Some(cap) = permissions.cap_usd {
            // Rounded down, so that the caps of all runs stay within the budget.
            let cents = (cap * 100.0 + 1e-6).floor().max(1.0);
            all.extend(["--max-budget-usd".to_owned(), format!("{:.2}", cents / 100.0)]);
        }
        all
    }

    fn event(&self, event: &Value, transcript: &mut Transcript) -> bool {
        let blocks = items(&event["message"]["content"]);
        match text_of(&event["type"]) {
            "assistant" | "user" if !event["message"].is_object() => return false,
            // The result repeats the error.
            "assistant" if event["error"].is_string() => {}
            "assistant" => blocks.for_each(|block| answer(block, transcript)),
            "user" => blocks.for_each(|block| tool_result(block, transcript)),
            "system" => system(event, transcript),
            "rate_limit_event" => {
                let limit = &event["rate_limit_info"];
                let seconds = limit["resetsAt"].as_i64().filter(|_| limit["status"] == "rejected");
                transcript.resets_at = seconds.and_then(|at| Timestamp::from_second(at).ok());
            }
            _ if is_result(event) => result(event, transcript),
            other => return !other.is_empty() && event["session_id"].is_string(),
        }
        true
    }
}

fn rule(command: &str) -> String {
    format!("Bash({})", command.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)"))
}

fn answer(block: &Value, transcript: &mut Transcript) {
    match text_of(&block["type"]) {
        "text" => transcript.say(text_of(&block["text"])),
        "tool_use" => {
            let call = describe(text_of(&block["name"]), &block["input"]);
            transcript.act(&call);
            transcript.calls.insert(text_of(&block["id"]).to_owned(), call);
        }
        _ => {}
    }
}

fn tool_result(block: &Value, transcript: &mut Transcript) {
    let call = transcript.calls.remove(text_of(&block["tool_use_id"]));
    if call.is_some_and(|call| call.starts_with('$') || block["is_error"] == true) {
        transcript.show_output(text_of(&block["content"]));
    }
}

fn system(event: &Value, transcript: &mut Transcript) {
    match text_of(&event["subtype"]) {
        "permission_denied" => {
            if let Some(call) = transcript.calls.remove(text_of(&event["tool_use_id"])) {
                transcript.deny(&call);
            }
        }
        "api_retry" => {
            let message = format!("{}; it tries again", text_of(&event["error"]));
            transcript.fail(&message, event["error_status"].as_u64());
            let known = transcript.resets_at;
            transcript.retry(event["retry_delay_ms"].as_i64().map(SignedDuration::from_millis));
            // The time of a retry that comes soon says nothing about the end of the limit.
            if !transcript.finished {
                transcript.resets_at = known;
            }
        }
        _ => {}
    }
}

fn is_result(event: &Value) -> bool {
    event["result"].is_string()
        || event["is_error"].is_boolean()
        || event["total_cost_usd"].is_number()
}

fn result(event: &Value, transcript: &mut Transcript) {
    let reply = event["result"].as_str();
    // `subtype` is `success` even for most errors.
    if event["is_error"] == true {
        let cause = reply.or(event["errors"][0].as_str()).or(event["subtype"].as_str());
        transcript.fail(cause.unwrap_or_default(), event["api_error_status"].as_u64());
    } else {
        transcript.go_on();
        if reply != transcript.reply.as_deref() {
            transcript.show(ActivityKind::Says, reply.unwrap_or_default());
        }
    }
    transcript.reply = reply.map(str::to_owned).or(transcript.reply.take());
    transcript.finished = true;
    for denial in items(&event["permission_denials"]) {
        transcript.deny(&describe(text_of(&denial["tool_name"]), &denial["tool_input"]));
    }
    // Each result holds the totals so far. Only `modelUsage` includes subagents.
    transcript.cost_usd = event["total_cost_usd"].as_f64().filter(|cost| *cost >= 0.0);
    transcript.tokens = None;
    for (_, model) in event["modelUsage"].as_object().into_iter().flatten() {
        let input =
            sum(model, &["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"]);
        transcript.add_tokens(input, sum(model, &["outputTokens"]));
    }
    if let (None, usage @ Value::Object(_)) = (transcript.tokens, &event["usage"]) {
        let input =
            sum(usage, &["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]);
        transcript.add_tokens(input, sum(usage, &["output_tokens"]));
    }
}
