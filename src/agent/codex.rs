//! Codex. Its sandbox lets any command run, so there is nothing to grant for the criteria.

use serde_json::Value;

use super::adapter::{Adapter, Confined, describe, items, sum, text_of, words};
use super::confine::places::Place;
use super::permissions::Permissions;
use super::transcript::Transcript;

pub struct Codex;

impl Adapter for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn state(&self) -> &'static [Place] {
        const { &[Place::new("CODEX_HOME", ".codex", &[""])] }
    }

    fn confined(&self) -> Confined {
        Confined::ByItself
    }

    fn reports_cost(&self) -> bool {
        false
    }

    fn arguments(&self, permissions: &Permissions<'_>) -> Vec<String> {
        let mut all = words("exec --json --sandbox workspace-write");
        if permissions.shell {
            all.extend(words("-c sandbox_workspace_write.network_access=true"));
        }
        // Its sandbox brings its own devices.
        for folder in
            permissions.writable.iter().filter(|path| path.is_dir() && !path.starts_with("/dev"))
        {
            all.extend(["--add-dir".to_owned(), folder.to_string_lossy().into_owned()]);
        }
        all.push("-".to_owned());
        all
    }

    fn event(&self, event: &Value, transcript: &mut Transcript) -> bool {
        let item = &event["item"];
        match text_of(&event["type"]) {
            "item.started" if item["type"] == "command_execution" => transcript.act(&command(item)),
            "item.completed" => completed(item, transcript),
            "turn.completed" => {
                let usage = &event["usage"];
                transcript
                    .add_tokens(sum(usage, &["input_tokens"]), sum(usage, &["output_tokens"]));
                transcript.go_on();
                transcript.finished = true;
            }
            "error" => fail(text_of(&event["message"]), transcript),
            "turn.failed" => {
                fail(text_of(&event["error"]["message"]), transcript);
                transcript.finished = true;
            }
            other => {
                return ["thread.", "turn.", "item."].iter().any(|kind| other.starts_with(kind));
            }
        }
        true
    }
}

/// The status stands only in the message: `unexpected status 401`, `last status: 429`.
fn fail(message: &str, transcript: &mut Transcript) {
    let rest = message.split_once("status").map(|(_, rest)| rest.trim_start_matches([':', ' ']));
    transcript.fail(message, rest.and_then(|rest| rest.get(..3)?.parse().ok()));
}

/// The command without the `bash -lc` around it.
fn command(item: &Value) -> String {
    let whole = text_of(&item["command"]);
    match shlex::split(whole).as_deref() {
        Some([_, flag, script]) if flag == "-lc" || flag == "-c" => format!("$ {script}"),
        _ => format!("$ {whole}"),
    }
}

fn completed(item: &Value, transcript: &mut Transcript) {
    match text_of(&item["type"]) {
        "agent_message" => transcript.say(text_of(&item["text"])),
        "command_execution" if item["status"] == "declined" => transcript.deny(&command(item)),
        "command_execution" => transcript.show_output(text_of(&item["aggregated_output"])),
        "file_change" => {
            for change in items(&item["changes"]) {
                transcript.act(&describe(text_of(&change["kind"]), change));
            }
        }
        "mcp_tool_call" => transcript.act(&describe(text_of(&item["tool"]), &item["arguments"])),
        "web_search" => transcript.act(&describe("search", item)),
        // A warning, after which the turn goes on.
        "error" => transcript.show_output(text_of(&item["message"])),
        _ => {}
    }
}
