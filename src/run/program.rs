//! Whether the program that a script starts with can be found.

use std::process::Stdio;

use super::shell::shell;

/// The program that a script starts with, if it is looked up on PATH and is not there.
pub fn missing_program(script: &str) -> Option<String> {
    program_of(script).filter(|program| !program.contains('/') && !is_known(program))
}

/// The program that a script starts with, where that can be told without running it.
pub fn program_of(script: &str) -> Option<String> {
    let script = script.trim_start();
    let first_line = script.lines().next()?;
    if first_line.contains("||") || first_line.contains("()") || first_line.contains("PATH=") {
        return None;
    }
    let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "/._+-= ".contains(c));
    let mut words = shlex::Shlex::new(script).map_while(|word| {
        Some(word.trim_end_matches(';').to_owned()).filter(|word| is_plain(word))
    });
    words.find(|word| !word.contains('=')).filter(|word| !word.is_empty() && !word.ends_with('.'))
}

pub fn is_known(program: &str) -> bool {
    // The shell also knows its keywords and built-in commands.
    let asks = || {
        let mut shell = shell(r#"command -v -- "$0""#, None);
        shell.arg(program).stdin(Stdio::null()).output().is_ok_and(|out| out.status.success())
    };
    which::which(program).is_ok() || !program.contains('/') && asks()
}
