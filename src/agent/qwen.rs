//! Qwen Code. Its events are those of Claude Code, except in how they report an error.

use jiff::SignedDuration;
use serde_json::Value;

use super::adapter::{Adapter, leading_status, text_of, words};
use super::claude::Claude;
use super::confine::places::Place;
use super::permissions::Permissions;
use super::transcript::{ActivityKind, Transcript};

const API_ERROR: &str = "[API Error: ";

pub struct Qwen;

impl Adapter for Qwen {
    fn name(&self) -> &'static str {
        "qwen"
    }

    fn state(&self) -> &'static [Place] {
        const { &[Place::new("QWEN_HOME", ".qwen", &[""]), Place::new("QWEN_RUNTIME_DIR", "", &[""])] }
    }

    fn reports_cost(&self) -> bool {
        false
    }

    fn arguments(&self, permissions: &Permissions<'_>) -> Vec<String> {
        if permissions.shell {
            return words("--output-format stream-json --approval-mode=yolo");
        }
        let mut all = words("--output-format stream-json --approval-mode=auto-edit");
        for prefix in permissions.commands().into_iter().filter_map(prefix) {
            all.push(format!("--allowed-tools=run_shell_command({prefix})"));
        }
        all
    }

    /// Without this, it waits out a rate limit in silence, however long that lasts.
    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("QWEN_CODE_UNATTENDED_RETRY", "1")]
    }

    fn event(&self, event: &Value, transcript: &mut Transcript) -> bool {
        // It gives an error as the model's words first, and then in the result.
        let first_words = text_of(&event["message"]["content"][0]["text"]);
        if event["type"] == "assistant" && first_words.starts_with(API_ERROR) {
            return true;
        }
        if event["type"] == "result"
            && let Some(error) = event["error"]["message"].as_str()
        {
            let mut event = event.clone();
            event["errors"] = vec![error].into();
            event["api_error_status"] = status_of(error).into();
            return Claude.event(&event, transcript);
        }
        Claude.event(event, transcript)
    }

    fn stderr(&self, line: &str, transcript: &mut Transcript) {
        match announced_wait(line) {
            // Stdout may already have the result.
            Some(_) if transcript.finished => {}
            Some(wait) => {
                transcript.fail("Waiting for API capacity", Some(429));
                transcript.retry(Some(wait));
            }
            None => transcript.show(ActivityKind::Stderr, line),
        }
    }
}

/// What a rule needs in order to match this command. Qwen Code takes a rule for a prefix, and
/// compares it with the command's words, unquoted and less any variables in front.
fn prefix(command: &str) -> Option<String> {
    let command = command.strip_suffix(" 2>&1").unwrap_or(command);
    // With one of these a rule would match nothing, or be read as a pattern or as several rules.
    if command.contains([',', '(', ')', '*', '$', '`', '<', '>', '{', '\n']) {
        return None;
    }
    let words = shlex::split(command)?;
    let words = &words[words.iter().position(|word| !word.contains('='))?..];
    // The rule for `sh -c 'make test'` would also let the script go on.
    let may_hold_script =
        words.windows(2).any(|pair| pair[0].starts_with('-') && pair[1].contains(' '));
    if may_hold_script || words.iter().any(|word| word.trim().is_empty()) {
        return None;
    }
    Some(words.join(" "))
}

fn status_of(error: &str) -> Option<u64> {
    let error = error.strip_prefix(API_ERROR).unwrap_or(error);
    // It words a 429 in this way if the server says that the quota will be reset.
    if error.starts_with("Quota exhausted") { Some(429) } else { leading_status(error) }
}

/// `Waiting for API capacity... attempt 1, retry in 7170s`.
fn announced_wait(line: &str) -> Option<SignedDuration> {
    let (_, rest) = line.split_once("Waiting for API capacity")?;
    let (_, wait) = rest.split_once("retry in ")?;
    wait.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_gets_a_rule_only_if_that_allows_little_else() {
        assert_eq!(prefix("CI=1 sh lint.sh 'a b' 2>&1").unwrap(), "sh lint.sh a b");
        for command in ["CI=1", "''", "sh ''", "sh *", "echo a,Bash", "sh -c 'make test'", "sh $X"]
        {
            assert_eq!(prefix(command), None, "{command}");
        }
    }
}
