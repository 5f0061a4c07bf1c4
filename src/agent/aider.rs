//! aider. It has no structured output, and exits 0 after an error of the model.

use std::fmt::Write;

use super::adapter::{Adapter, words};
use super::confine::places::Place;
use super::permissions::Permissions;
use super::transcript::{ActivityKind, Transcript};
use crate::spec::{Criterion, Severity};
use crate::text::quote;

/// How the lines begin that aider prints before a reply.
const BANNER: [&str; 8] = [
    "Aider v",
    "Main model: ",
    "Model: ",
    "Weak model: ",
    "Editor model: ",
    "Git repo: ",
    "Repo-map: ",
    "Retrying in ",
];
const LONGEST_REPLY: usize = 4 * 1024 * 1024;

pub struct Aider;

impl Adapter for Aider {
    fn name(&self) -> &'static str {
        "aider"
    }

    fn state(&self) -> &'static [Place] {
        const { &[Place::new("", ".aider", &[""])] }
    }

    /// `--yes-always` never covers a command that the model suggests, but aider can run the
    /// criteria itself after each edit.
    fn arguments(&self, permissions: &Permissions<'_>) -> Vec<String> {
        let mut all = words(concat!(
            "--message-file /dev/stdin --yes-always --no-auto-commits --no-dirty-commits",
            " --no-pretty --no-gitignore --no-detect-urls --no-check-update",
            " --no-analytics",
        ));
        let tests: Vec<String> = permissions.criteria.iter().filter_map(|one| test(one)).collect();
        if !tests.is_empty() {
            all.extend(["--auto-test".to_owned(), format!("--test-cmd={}", tests.join(" && "))]);
        }
        all
    }

    /// At the usual 80 columns it wraps its errors and its costs. `--yes-always` also says yes when it
    /// offers to open a page about a warning.
    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("COLUMNS", "250"), ("BROWSER", "true")]
    }

    fn own_files(&self) -> Option<&'static str> {
        Some(".aider*")
    }

    fn reads_files(&self) -> bool {
        false
    }

    fn text(&self, line: &str, transcript: &mut Transcript) {
        let is_usage =
            line.starts_with("Tokens: ") && line.contains(" sent") || line.starts_with("Cost: $");
        if is_usage {
            usage(line, transcript);
        } else if let Some(error) =
            line.strip_prefix("litellm.").filter(|rest| rest.contains("Error: "))
        {
            let statuses = [
                ("RateLimit", 429),
                ("Authentication", 401),
                ("InternalServer", 500),
                ("ServiceUnavailable", 503),
            ];
            let status = statuses.iter().find(|(name, _)| error.starts_with(name));
            transcript.fail(error, status.map(|(_, status)| *status));
            transcript.retry(None);
            transcript.partial.clear();
        } else if line.starts_with("Added ") && line.ends_with(" of output to the chat.") {
            // All since the last reply was the output of a test, and the next reply follows.
            transcript.partial.clear();
        } else if line.starts_with("Applied edit to ") {
            transcript.show(ActivityKind::Does, line);
        } else if !BANNER.iter().any(|start| line.starts_with(start)) {
            // After an error, what follows may be aider's advice or the reply to a retry.
            transcript.finished &= transcript.partial.lines().count() < 3;
            transcript.show(ActivityKind::Says, line);
            let has_begun = !transcript.partial.is_empty() || !precedes_reply(line);
            if has_begun && transcript.partial.len() < LONGEST_REPLY {
                writeln!(transcript.partial, "{line}").ok();
            }
        }
    }
}

/// Before a reply it prints the path of each file that the prompt mentions.
fn precedes_reply(line: &str) -> bool {
    line.is_empty() || !line.contains(' ') && line.ends_with(char::is_alphanumeric)
}

/// A required criterion as one command. The gate's own variables are not set for an agent.
fn test(criterion: &Criterion) -> Option<String> {
    let command = criterion.command.as_deref().filter(|command| !command.contains("RALPH_"))?;
    let cd = criterion.cwd.iter().map(|dir| format!("cd {} && ", quote(&format!("./{dir}"))));
    let variables =
        criterion.env.iter().map(|(name, value)| format!("{} ", quote(&format!("{name}={value}"))));
    let (cd, variables): (String, String) = (cd.collect(), variables.collect());
    let test = format!("({cd}env {variables}bash -eo pipefail -c {})", quote(command));
    (criterion.severity == Severity::Required).then_some(test)
}

/// `Tokens: 2.6k sent, 26 received. Cost: $0.01 message, $0.02 session.` follows each reply.
fn usage(line: &str, transcript: &mut Transcript) {
    let before = |word: &str| line.split_once(word)?.0.rsplit([' ', '$']).next();
    let count = |word| {
        let number = before(word)?;
        let Some(thousands) = number.strip_suffix('k') else { return number.parse().ok() };
        let (whole, tenths) = thousands.split_once('.').unwrap_or((thousands, "0"));
        format!("{whole}{tenths}00").parse::<u64>().ok()
    };
    if let Some((sent, received)) = count(" sent").zip(count(" received")) {
        transcript.add_tokens(sent, received);
        transcript.go_on();
        transcript.reply = Some(std::mem::take(&mut transcript.partial));
    }
    let cost = before(" session").and_then(|cost| cost.parse::<f64>().ok());
    transcript.cost_usd =
        cost.filter(|cost| cost.is_finite() && *cost >= 0.0).or(transcript.cost_usd);
}
