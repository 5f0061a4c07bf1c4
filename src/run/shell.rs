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

/// The first statement that ends in a `[[ ]]`, `(( ))` or subshell, is no condition, and has more
/// commands after it.
fn bare_check(script: &str) -> Option<&str> {
    let mut statements = statements(script);
    // The status of the last command in an `if` is that of the `if`.
    while statements.pop_if(|last| last.text == "fi").is_some() {}
    let is_bare = |pair: &&[Statement<'_>]| {
        let mut words = pair[0].last_command.split_whitespace();
        let first =
            words.find(|word| !["do", "then", "else", "{"].contains(word)).unwrap_or_default();
        let is_condition = matches!(first_word(pair[0].text), "if" | "elif" | "while" | "until")
            || matches!(first_word(pair[1].text), "then" | "do");
        (first == "[[" || first.starts_with('(')) && !is_condition
    };
    statements.windows(2).find(is_bare).map(|pair| pair[0].text)
}

fn first_word(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}

struct Statement<'a> {
    text: &'a str,
    /// What follows its last `&&`, `||` or `|`.
    last_command: &'a str,
}

/// Splits a script at line ends and semicolons that are outside quotes, parentheses and `[[ ]]`.
/// Comments and here-documents are left out.
fn statements(script: &str) -> Vec<Statement<'_>> {
    let mut found = Vec::new();
    let mut start = 0;
    let mut last_command = 0;
    let mut depth = 0_usize;
    let mut quote = None;
    let mut at = 0;
    let bytes = script.as_bytes();
    while at <= bytes.len() {
        let rest = &bytes[at..];
        let is_comment = rest.starts_with(b"#") && (at == 0 || bytes[at - 1].is_ascii_whitespace());
        let line_length = || rest.iter().take_while(|byte| **byte != b'\n').count();
        match (quote, rest) {
            (None | Some(b'"'), [b'\\', _, ..]) => at += 1,
            (Some(open), [byte, ..]) if *byte == open => quote = None,
            (None, [byte @ (b'"' | b'\''), ..]) => quote = Some(*byte),
            (None, [b'(', ..] | [b'[', b'[', b' ', ..]) => depth += 1,
            (None, [b')', ..] | [b' ', b']', b']', ..]) => depth = depth.saturating_sub(1),
            (None, _) if is_comment && depth > 0 => at += line_length(),
            (None, [b'|', ..]) if depth == 0 => last_command = at + 1,
            (None, [b'&', b'&', ..]) if depth == 0 => last_command = at + 2,
            (None, _) if depth == 0 && (is_comment || matches!(rest, [] | [b'\n' | b';', ..])) => {
                let text = script[start..at].trim();
                found.push(Statement { text, last_command: &script[last_command..at] });
                if is_comment {
                    at += line_length();
                }
                at += here_document(text, &script[at..]);
                start = at + 1;
                last_command = start;
            }
            _ => {}
        }
        at += 1;
    }
    found.retain(|statement| !statement.text.is_empty());
    found
}

/// How much of `rest` is a here-document that the statement opens.
fn here_document(statement: &str, rest: &str) -> usize {
    let Some((_, after)) = statement.split_once("<<") else { return 0 };
    let end = first_word(after.trim_start_matches('-')).trim_matches(['\'', '"']);
    let mut length = 0;
    for line in rest.split('\n') {
        length += line.len() + 1;
        if line.trim_start_matches('\t') == end && !end.is_empty() {
            return length - 1;
        }
    }
    0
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
            ("test -f a || (echo no; exit 1)\nmake", "test -f a || (echo no; exit 1)"),
            ("[[ -f a || -f b ]] 2>&1\nmake", "[[ -f a || -f b ]] 2>&1"),
            ("cat <<-E\n\tit's\n\tE\n(false) > log\nmake", "(false) > log"),
            ("for f in *; do [[ -s $f ]]; done", "do [[ -s $f ]]"),
            ("cat <<'END'\nit's\nEND\n[[ -f a ]]\nmake", "[[ -f a ]]"),
        ] {
            assert_eq!(bare_check(script), Some(check));
        }
        for script in [
            "make\n[[ -f a ]]\n\n# done\n",
            "[[ -f a ]] || exit 1\nmake",
            "if [[ -f a ]]; then make; fi",
            "if true; then\n  [[ -f a ]]\nfi",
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
