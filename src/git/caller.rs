//! The git command that started this hook.

use std::os::unix::process::parent_id;
use std::path::Path;
use std::process::Command;

use super::Git;

/// How many processes of a hook manager may stand between git and us.
const MAX_BETWEEN: usize = 6;

/// git's own options whose value is the next argument.
const WITH_VALUE: [&str; 7] =
    ["-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"];

/// The git command that our hook runs for.
pub struct Caller {
    pub pid: u32,
    /// Its subcommand and what follows; empty if that cannot be told.
    pub words: Vec<String>,
}

impl Caller {
    /// Our parent, with its words only if they can be read at no cost, as on Linux.
    pub fn parent() -> Self {
        let pid = parent_id();
        Self { pid, words: from_proc(pid).unwrap_or_default() }
    }

    /// The nearest git above this process, or else our parent.
    pub fn find() -> Self {
        let mut pid = parent_id();
        for _ in 0..=MAX_BETWEEN {
            if let Some(words) = from_proc(pid) {
                return Self { pid, words };
            }
            let Some((parent, program)) = parent_and_program(pid) else { break };
            if is_git(&program) {
                return Self { pid, words: from_ps(pid) };
            }
            pid = parent;
        }
        Self::parent()
    }

    pub fn command(&self) -> Option<&str> {
        self.words.first().map(String::as_str)
    }
}

fn is_git(program: &str) -> bool {
    program.rsplit('/').next() == Some("git")
}

/// `None` if the process is not git, or if there is no `/proc`.
fn from_proc(pid: u32) -> Option<Vec<String>> {
    let raw = std::fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    let line = String::from_utf8_lossy(&raw);
    let mut arguments = line.split('\0');
    is_git(arguments.next()?).then(|| subcommand(arguments))
}

fn subcommand<'a>(mut arguments: impl Iterator<Item = &'a str>) -> Vec<String> {
    while let Some(argument) = arguments.next() {
        if WITH_VALUE.contains(&argument) {
            arguments.next();
        } else if !argument.starts_with('-') {
            return std::iter::once(argument).chain(arguments).map(str::to_owned).collect();
        }
    }
    Vec::new()
}

fn ask_ps(pid: u32, columns: &[&str]) -> Option<String> {
    let columns = columns.iter().flat_map(|column| ["-o", column]);
    let listing =
        Command::new("ps").arg("-ww").args(columns).args(["-p", &pid.to_string()]).output();
    Some(String::from_utf8_lossy(&listing.ok()?.stdout).trim().to_owned())
}

fn parent_and_program(pid: u32) -> Option<(u32, String)> {
    let line = ask_ps(pid, &["ppid=", "comm="])?;
    let (parent, program) = line.split_once(' ')?;
    Some((parent.parse().ok()?, program.trim().to_owned()))
}

fn from_ps(pid: u32) -> Vec<String> {
    let line = ask_ps(pid, &["args="]).unwrap_or_default();
    let builtins = || Git::inherited().arg("--list-cmds=builtins").text().unwrap_or_default();
    unquoted_subcommand(&line, |path| Path::new(path).exists(), builtins)
}

/// `ps` joins the arguments with spaces, so the end of an option's value must be worked out. An
/// absolute path ends where it names something that exists. After any other value, the subcommand is
/// known only if exactly one word is among git's `builtins`.
fn unquoted_subcommand(
    line: &str,
    exists: impl Fn(&str) -> bool,
    builtins: impl Fn() -> String,
) -> Vec<String> {
    let words: Vec<&str> = line.split(' ').skip_while(|word| !is_git(word)).skip(1).collect();
    let mut rest = &words[..];
    while let [option, after @ ..] = rest
        && option.starts_with('-')
    {
        let value: Vec<&str> = match option.split_once('=') {
            Some((_, start)) => [&[start], after].concat(),
            None if WITH_VALUE.contains(option) => after.to_vec(),
            None => {
                rest = after;
                continue;
            }
        };
        let is_path =
            |length: &usize| value[0].starts_with('/') && exists(&value[..*length].join(" "));
        if let Some(length) = (1..=value.len()).rfind(is_path) {
            rest = &rest[rest.len() - (value.len() - length)..];
            continue;
        }
        rest = &rest[rest.len() - value.len().saturating_sub(1)..];
        let builtins = builtins();
        let mut commands =
            (0..rest.len()).filter(|at| builtins.lines().any(|name| name == rest[*at]));
        rest = match (commands.next(), commands.next()) {
            (Some(only), None) => &rest[only..],
            _ => &[],
        };
    }
    rest.iter().map(ToString::to_string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_options_value_is_not_taken_for_the_subcommand() {
        let words = subcommand("-C commit --no-pager reset --soft x".split(' '));
        assert_eq!(words.join(" "), "reset --soft x");
    }

    #[test]
    fn without_quotes_a_value_with_spaces_is_not_taken_for_the_subcommand() {
        let exists = |path: &str| ["/My", "/My notes", "/My notes/.git"].contains(&path);
        for (line, expected) in [
            ("/Git Desktop/bin/git commit -m merge", "commit -m merge"),
            ("git -C /My notes --no-pager reset --hard merge", "reset --hard merge"),
            ("git --git-dir=/My notes/.git merge x", "merge x"),
            ("git -c user.name=A B -C a b reset --hard x", "reset --hard x"),
            ("git -C commit reset x", "reset x"),
            ("git -C old notes reset x", ""),
            ("git -C", ""),
        ] {
            let builtins = || "commit\nmerge\nnotes\nreset".to_owned();
            assert_eq!(unquoted_subcommand(line, exists, builtins).join(" "), expected, "{line}");
        }
    }
}
