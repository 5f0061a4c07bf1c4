//! The agent programs that `--agent` knows by name.

/// Placeholders for the prompt itself, and for the path of the file that holds it.
pub const PROMPT: &str = "PROMPT";
pub const FILE: &str = "FILE";
const PRESETS: [&[&str]; 5] = [
    &["claude", "-p", "--permission-mode", "acceptEdits", "--output-format", "json"],
    &["codex", "exec", "--sandbox", "workspace-write", PROMPT],
    &["gemini", "--approval-mode=auto_edit", "-p", PROMPT],
    &["aider", "--message-file", FILE, "--yes", "--no-auto-commits"],
    &["opencode", "run", PROMPT],
];

pub fn preset(agent: &str) -> Option<&'static [&'static str]> {
    PRESETS.into_iter().find(|words| words[0].eq_ignore_ascii_case(agent.trim()))
}

pub fn preset_names() -> String {
    PRESETS.map(|words| words[0]).join(", ")
}
