//! Which variables of this process can make one run differ from another.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

/// These mark the shell of a coding agent. Test runners print less there, so criteria never get them.
pub const AGENT_MARKS: [&str; 13] = [
    "AI_AGENT",
    "AUGMENT_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE",
    "CODEX_SANDBOX",
    "CODEX_THREAD_ID",
    "COPILOT_AGENT",
    "COPILOT_CLI",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "GOOSE_PROVIDER",
    "OPENCODE",
    "REPL_ID",
];

/// With these, a criterion or an agent could merge its own pull request, or post our status.
pub const FORGE_TOKENS: [&str; 5] =
    ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITEA_TOKEN"];

/// What shells, terminals and git note about where a command was typed.
const BOOKKEEPING: [&str; 19] = [
    "_",
    "SHLVL",
    "PWD",
    "OLDPWD",
    "COLUMNS",
    "LINES",
    "TERM",
    "COLORTERM",
    "WINDOW",
    "WINDOWID",
    "STY",
    "SSH_TTY",
    "SSH_CLIENT",
    "SSH_CONNECTION",
    "GPG_TTY",
    "XDG_SESSION_ID",
    "GIT_PREFIX",
    "RALPH_LOG",
    "RALPH_SKIP",
];
const BOOKKEEPING_PREFIXES: [&str; 8] =
    ["TERM_", "TMUX", "ITERM_", "KITTY_", "WEZTERM_", "ZELLIJ", "ALACRITTY_", "GNOME_TERMINAL_"];

/// Names and values as bytes, in the order of the names.
pub type Variables = Vec<(Vec<u8>, Vec<u8>)>;

/// The variables that could change a run or a new commit.
pub fn that_matter() -> Variables {
    select(std::env::vars_os().collect(), &[])
}

/// The same without git's own, which differ between a command and its hooks.
pub fn that_matter_to_criteria() -> Variables {
    select(std::env::vars_os().collect(), &["GIT_", "GITHEAD_"])
}

fn select(mut all: BTreeMap<OsString, OsString>, other_prefixes: &[&str]) -> Variables {
    // Each git on the way to us has put its own folder in front.
    if let Some(gits) = all.get(&OsString::from("GIT_EXEC_PATH")).cloned()
        && let Some(path) = all.get_mut(&OsString::from("PATH"))
        && let Ok(rest) = std::env::join_paths(
            std::env::split_paths(path).filter(|folder| folder != Path::new(&gits)),
        )
    {
        *path = rest;
    }
    all.retain(|name, _| {
        let name = name.to_string_lossy();
        let mut prefixes = BOOKKEEPING_PREFIXES.iter().chain(other_prefixes);
        !BOOKKEEPING.contains(&&*name)
            && !AGENT_MARKS.contains(&&*name)
            && !FORGE_TOKENS.contains(&&*name)
            && !prefixes.any(|prefix| name.starts_with(prefix))
    });
    all.into_iter()
        .map(|(name, value)| (name.into_encoded_bytes(), value.into_encoded_bytes()))
        .collect()
}
