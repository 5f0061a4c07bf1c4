//! GitHub Copilot CLI.

use std::path::Path;

use serde_json::Value;

use super::adapter::{Adapter, ForgeLogin, describe, sum, text_of, words};
use super::confine::places::Place;
use super::permissions::Permissions;
use super::transcript::{ActivityKind, Transcript};

/// Its events do not count tokens. Only this file does, which it writes as it exits.
const USAGE_FILE: &str = ".copilot-usage.json";
const LOGIN: &str = "COPILOT_GITHUB_TOKEN";
const FEW_COMMANDS: &str = "copilot may run a criterion only if that is a bare program or subcommand, such as `./check` or `cargo test`; for any other, give --allow-shell";

pub struct Copilot;

impl Adapter for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn state(&self) -> &'static [Place] {
        const { &[Place::new("COPILOT_HOME", ".copilot", &[""])] }
    }

    fn reports_cost(&self) -> bool {
        false
    }

    fn arguments(&self, permissions: &Permissions<'_>) -> Vec<String> {
        let mut all = words("--output-format json --no-ask-user");
        all.push(format!("--usage-output-file={USAGE_FILE}"));
        // The login is for the model. Neither its commands nor its GitHub tools are to act with it.
        all.push("--disable-builtin-mcps".to_owned());
        all.push(format!("--secret-env-vars={LOGIN}"));
        if permissions.shell {
            all.push("--allow-all".to_owned());
            return all;
        }
        all.push("--allow-tool=write".to_owned());
        // It compares a rule with the program's name and subcommand only, so a rule with further
        // arguments matches nothing. It is not cut down to fit: `sh test.sh` would allow all of `sh`.
        for command in permissions.commands() {
            if !command.contains([',', '(', ')', '*', '\n']) {
                all.push(format!("--allow-tool=shell({command})"));
            }
        }
        all
    }

    /// It would read the other two itself, but it hands `GITHUB_TOKEN` to its commands even if that
    /// is declared a secret.
    fn forge_login(&self) -> Option<ForgeLogin> {
        Some(ForgeLogin { variable: LOGIN, sources: &["GH_TOKEN", "GITHUB_TOKEN"] })
    }

    fn own_files(&self) -> Option<&'static str> {
        Some(USAGE_FILE)
    }

    fn report_file(&self) -> Option<&'static str> {
        Some(USAGE_FILE)
    }

    fn needs_allow_shell(&self, _checkout: &Path) -> Option<&'static str> {
        Some(FEW_COMMANDS)
    }

    fn event(&self, event: &Value, transcript: &mut Transcript) -> bool {
        let data = &event["data"];
        let is_of_subagent = event["agentId"].is_string() || data["parentToolCallId"].is_string();
        match text_of(&event["type"]) {
            "assistant.message" if is_of_subagent => {
                transcript.show(ActivityKind::Says, text_of(&data["content"]));
            }
            "assistant.message" => match text_of(&data["content"]) {
                "" => transcript.go_on(),
                message => transcript.say(message),
            },
            "tool.execution_start" => {
                let call = describe(text_of(&data["toolName"]), &data["arguments"]);
                transcript.act(&call);
                transcript.calls.insert(text_of(&data["toolCallId"]).to_owned(), call);
            }
            "tool.execution_complete" => tool_result(data, transcript),
            "model.call_failure" if data["source"] == "top_level" => call_failure(data, transcript),
            "session.error" if !is_of_subagent => session_error(data, transcript),
            "result" => transcript.finished = true,
            "" if event["modelMetrics"].is_object() => usage(event, transcript),
            other => return !other.is_empty() && data.is_object(),
        }
        true
    }
}

fn tool_result(data: &Value, transcript: &mut Transcript) {
    let call = transcript.calls.remove(text_of(&data["toolCallId"])).unwrap_or_default();
    let error = &data["error"];
    if error["code"] == "denied" {
        transcript.deny(&call);
    } else if error.is_object() {
        transcript.show_output(text_of(&error["message"]));
    } else if call.starts_with('$') {
        transcript.show_output(text_of(&data["result"]["content"]));
    }
}

/// One request has failed, which it may try again. The message is the body of the server's answer.
fn call_failure(data: &Value, transcript: &mut Transcript) {
    let body = text_of(&data["errorMessage"]);
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    transcript.fail(parsed["message"].as_str().unwrap_or(body), data["statusCode"].as_u64());
}

/// It has given up. For a failed login, its advice leaves out what the server said.
fn session_error(data: &Value, transcript: &mut Transcript) {
    let mut message = text_of(&data["message"]).to_owned();
    if let Some(cause) = &transcript.error
        && !message.contains(&cause.message)
    {
        message = format!("{}\n{message}", cause.message);
    }
    let usual_status = match text_of(&data["errorType"]) {
        "authentication" => Some(401),
        "quota" => Some(402),
        "rate_limit" => Some(429),
        _ => None,
    };
    transcript.fail(&message, data["statusCode"].as_u64().or(usual_status));
}

fn usage(report: &Value, transcript: &mut Transcript) {
    for (_, model) in report["modelMetrics"].as_object().into_iter().flatten() {
        let usage = &model["usage"];
        transcript.add_tokens(sum(usage, &["inputTokens"]), sum(usage, &["outputTokens"]));
    }
}
