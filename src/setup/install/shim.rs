//! The text of our hooks, and of the lines that call us from someone else's.

use std::path::Path;

use crate::gate::hooks::Hook;
use crate::gate::worktree::commit_hooks::END_OF_SHIM as END;

const HEADER: &str = include_str!("../../../hooks/header.sh");
const SIGNATURE: &str = "# git-ralph shim, version ";

/// With no `binary`, the shim looks on `PATH` and then in the git config `ralph.binary`.
pub fn text(hook: Hook, binary: Option<&Path>) -> String {
    let body = match hook {
        Hook::PreMergeCommit => include_str!("../../../hooks/pre-merge-commit.sh"),
        Hook::PrePush => include_str!("../../../hooks/pre-push.sh"),
        Hook::ReferenceTransaction => include_str!("../../../hooks/reference-transaction.sh"),
    };
    let binary =
        binary.map(|path| path.to_string_lossy().replace('\'', r"'\''")).unwrap_or_default();
    HEADER.replace("@HOOK@", &hook.to_string()).replace("@BINARY@", &binary) + body + END
}

pub fn is_shim(content: &str) -> bool {
    content.lines().nth(1).is_some_and(|line| line.starts_with(SIGNATURE))
}

/// Whether it is a shim that another release wrote. The version is on its second line.
pub fn is_outdated(content: &str) -> bool {
    is_shim(content) && content.lines().nth(1) != HEADER.lines().nth(1)
}

pub fn is_shim_of(content: &str, hook: Hook) -> bool {
    is_shim(content) && content.contains(&format!("\nhook='{hook}'\n"))
}

/// What another tool has added below a shim.
pub fn appended(shim: &str) -> &str {
    shim.split_once(&format!("\n{END}"))
        .map(|(_, rest)| rest)
        .filter(|rest| !rest.trim().is_empty())
        .unwrap_or_default()
}

pub fn recorded_binary(shim: &str) -> Option<String> {
    let word = shim.lines().find_map(|line| line.strip_prefix("ralph="))?;
    shlex::split(word)?.pop().filter(|path| !path.is_empty())
}

/// Whether a script or a hook manager's config runs our hook.
pub fn calls_us(content: &str, hook: Hook) -> bool {
    let call = format!("ralph hook {hook}");
    content.lines().any(|line| !line.trim_start().starts_with('#') && line.contains(&call))
}

/// Lines for the top of a shell hook. They pass its input on, and a refusal ends the script,
/// since a later command's success would mask it.
pub fn lines_to_add(hook: Hook) -> String {
    let call = format!("git-ralph hook {hook} \"$@\" || exit $?");
    let with_input = |guard: &str| {
        format!(
            "ralph_input=$(cat)\n{guard}printf '%s\\n' \"$ralph_input\" | {call}\nexec <<EOF\n$ralph_input\nEOF\n"
        )
    };
    match hook {
        Hook::PreMergeCommit => format!("{call}\n"),
        Hook::PrePush => with_input(""),
        Hook::ReferenceTransaction => {
            with_input("[ \"$1\" != prepared ] || ! command -v git-ralph >/dev/null ||\n  ")
        }
    }
}

/// lefthook skips a `run` job when the checked-out branch has nothing to push, which would let
/// any other branch through. It never skips a script.
pub const LEFTHOOK_SCRIPT: &str = ".lefthook/pre-push/git-ralph";
pub const LEFTHOOK_SCRIPT_JOB: &str = "script: git-ralph";

/// The same for `lefthook.yml`.
pub fn lefthook_job(hook: Hook) -> String {
    let job = match hook {
        Hook::PreMergeCommit => format!("run: git-ralph hook {hook}"),
        Hook::PrePush => format!("{LEFTHOOK_SCRIPT_JOB}\n      runner: sh\n      use_stdin: true"),
        Hook::ReferenceTransaction => {
            format!("run: git-ralph hook {hook} {{1}}\n      use_stdin: true")
        }
    };
    format!("{hook}:\n  jobs:\n    - name: git-ralph\n      {job}\n")
}
