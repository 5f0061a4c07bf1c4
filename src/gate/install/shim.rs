//! The text of our hooks, and of the lines that call us from someone else's.

use std::path::Path;

use crate::gate::hooks::Hook;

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
    HEADER.replace("@HOOK@", &hook.to_string()).replace("@BINARY@", &binary) + body
}

pub fn is_shim(content: &str) -> bool {
    content.lines().nth(1).is_some_and(|line| line.starts_with(SIGNATURE))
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

/// The same for `lefthook.yml`.
pub fn lefthook_job(hook: Hook) -> String {
    let input = match hook {
        Hook::PreMergeCommit => "\n",
        Hook::PrePush | Hook::ReferenceTransaction => " {1}\n      use_stdin: true\n",
    };
    format!("{hook}:\n  jobs:\n    - name: git-ralph\n      run: git-ralph hook {hook}{input}")
}
