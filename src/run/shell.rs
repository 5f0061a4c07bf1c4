//! The shell that runs the user's commands.

use std::process::{Command, Stdio};
use std::sync::{LazyLock, OnceLock};

/// A script for the strictest shell at hand, behind the user's `ralph.runner` if there is one.
pub fn shell(script: &str, runner: Option<&str>) -> Command {
    static HAS_BASH: LazyLock<bool> = LazyLock::new(|| which::which("bash").is_ok());
    let words: &[&str] =
        if *HAS_BASH { &["bash", "-eo", "pipefail", "-c"] } else { &["sh", "-ec"] };
    let mut command = Command::new(if runner.is_some() { "sh" } else { words[0] });
    match runner {
        Some(runner) => {
            command.args(["-c", &format!("{runner} \"$@\""), "ralph.runner"]).args(words)
        }
        None => command.args(&words[1..]),
    };
    command.args(["--", script]);
    command
}

/// A check in the script whose failure this machine's shell would ignore.
///
/// bash 3.2, which macOS has, stops at a failing command, but not at a failing `[[ ]]`, `(( ))` or
/// subshell. The shell is asked only if the script has one, so that others cost nothing.
pub fn ignored_check<'a>(script: &'a str, runner: Option<&str>) -> Option<&'a str> {
    static IS_LENIENT: OnceLock<bool> = OnceLock::new();
    let check = bare_check(script)?;
    let goes_on = || {
        let mut trial = shell("[[ a = b ]]\ntrue", runner);
        trial.stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
    };
    IS_LENIENT.get_or_init(goes_on).then_some(check)
}

/// The first `[[ ]]`, `(( ))` or subshell that nothing tests, and that more commands follow.
fn bare_check(script: &str) -> Option<&str> {
    let statements = statements(script);
    let is_check =
        |text: &str| text.ends_with(" ]]") || text.starts_with('(') && text.ends_with(')');
    let is_condition = |text: &str, next: &str| {
        matches!(text.split_whitespace().next(), Some("if" | "elif" | "while" | "until"))
            || matches!(next.split_whitespace().next(), Some("then" | "do"))
    };
    let pair =
        statements.windows(2).find(|pair| is_check(pair[0]) && !is_condition(pair[0], pair[1]));
    pair.map(|pair| pair[0])
}

/// Splits a script at line ends and semicolons that are outside quotes and parentheses. Comments and
/// here-documents are left out.
fn statements(script: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut start = 0;
    let mut depth = 0_usize;
    let mut quote = None;
    let mut at = 0;
    let bytes = script.as_bytes();
    while at < bytes.len() {
        match (quote, bytes[at]) {
            (None | Some(b'"'), b'\\') => at += 1,
            (Some(open), byte) if byte == open => quote = None,
            (None, byte @ (b'"' | b'\'')) => quote = Some(byte),
            (None, b'(') => depth += 1,
            (None, b')') => depth = depth.saturating_sub(1),
            (None, b'#') if at == 0 || bytes[at - 1].is_ascii_whitespace() => {
                let end = script[at..].find('\n').map_or(bytes.len(), |length| at + length);
                if depth == 0 {
                    found.push(&script[start..at]);
                    start = end;
                }
                at = end - 1;
            }
            (None, b'\n' | b';') if depth == 0 => {
                let statement = &script[start..at];
                found.push(statement);
                at += here_document(statement, &script[at..]);
                start = at + 1;
            }
            _ => {}
        }
        at += 1;
    }
    found.push(script.get(start..).unwrap_or_default());
    found.into_iter().map(str::trim).filter(|text| !text.is_empty()).collect()
}

/// How much of `rest` is a here-document that the statement opens.
fn here_document(statement: &str, rest: &str) -> usize {
    let Some((_, after)) = statement.split_once("<<") else { return 0 };
    let word = after.trim_start_matches(['-', ' ']).split(' ').next().unwrap_or_default();
    let end = format!("\n{}\n", word.trim_matches(['\'', '"']));
    rest.find(&end).map_or(0, |at| at + end.len() - 1)
}

#[cfg(test)]
mod tests {
    use super::bare_check;

    #[test]
    fn a_check_is_bare_if_nothing_tests_it_and_more_follows() {
        for (script, check) in [
            ("[[ -f a ]]\nmake", "[[ -f a ]]"),
            ("make\n  (( n > 1 ))  # it's enough\r\nmake test\n", "(( n > 1 ))"),
            ("[[ -f a ]]; make", "[[ -f a ]]"),
            ("make && [[ -f a ]]\nmake", "make && [[ -f a ]]"),
            ("(cd web; npm test)\n(cd api; pytest)", "(cd web; npm test)"),
            ("for f in *; do [[ -s $f ]]; done", "do [[ -s $f ]]"),
            ("cat <<'END'\nit's\nEND\n[[ -f a ]]\nmake", "[[ -f a ]]"),
        ] {
            assert_eq!(bare_check(script), Some(check));
        }
        for script in [
            "make\n[[ -f a ]]\n\n# done\n",
            "[[ -f a ]] || exit 1\nmake",
            "if [[ -f a ]]; then make; fi",
            "while true &&\n  [[ -f a ]]\ndo make; done",
            "for ((i = 0; i < 3; i++)); do make; done",
            "n=$(wc -l < a)\nmake",
            "python -c '\n(1)\nprint(2)'\nmake",
            "python <<END\n(1)\nprint(2)\nEND\nmake",
            "echo \\",
        ] {
            assert_eq!(bare_check(script), None, "{script}");
        }
    }
}
