//! The git command that started this hook.

use std::os::unix::process::parent_id;
use std::process::Command;

/// How many processes of a hook manager may stand between git and us.
const MAX_BETWEEN: usize = 6;

/// The git command that our hook runs for.
pub struct Caller {
    pub pid: u32,
    /// Its subcommand and what follows; empty if that cannot be told.
    pub words: Vec<String>,
}

impl Caller {
    /// Our parent, with its words only if they can be read at no cost, as on Linux.
    pub fn parent() -> Self {
        Self::read(parent_id())
    }

    /// The nearest git above this process, or else our parent.
    pub fn find() -> Self {
        let mut pid = parent_id();
        for _ in 0..=MAX_BETWEEN {
            let caller = Self::read(pid);
            let Some((parent, words)) = caller.words.is_empty().then(|| ask_ps(pid)).flatten()
            else {
                return if caller.words.is_empty() { Self::parent() } else { caller };
            };
            if !words.is_empty() {
                return Self { pid, words };
            }
            pid = parent;
        }
        Self::parent()
    }

    fn read(pid: u32) -> Self {
        let raw = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        Self { pid, words: subcommand(String::from_utf8_lossy(&raw).split('\0')) }
    }

    pub fn command(&self) -> Option<&str> {
        self.words.first().map(String::as_str)
    }
}

/// The parent of a process, and its subcommand and what follows if it is git.
fn ask_ps(pid: u32) -> Option<(u32, Vec<String>)> {
    let listing =
        Command::new("ps").args(["-o", "ppid=", "-o", "args=", "-p", &pid.to_string()]).output();
    let listing = String::from_utf8_lossy(&listing.ok()?.stdout).into_owned();
    let mut words = listing.split_whitespace();
    Some((words.next()?.parse().ok()?, subcommand(words)))
}

fn subcommand<'a>(mut words: impl Iterator<Item = &'a str>) -> Vec<String> {
    const WITH_VALUE: [&str; 7] =
        ["-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"];
    if words.next().and_then(|program| program.rsplit('/').next()) != Some("git") {
        return Vec::new();
    }
    while let Some(word) = words.next() {
        if WITH_VALUE.contains(&word) {
            words.next();
        } else if !word.starts_with('-') {
            return std::iter::once(word).chain(words).map(str::to_owned).collect();
        }
    }
    Vec::new()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_options_value_is_not_taken_for_the_subcommand() {
        let of = |line: &str| super::subcommand(line.split(' ')).join(" ");
        assert_eq!(of("/usr/bin/git -C commit --no-pager reset --soft x"), "reset --soft x");
        assert_eq!(of("sh commit"), "");
    }
}
