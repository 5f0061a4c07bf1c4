//! The git command that started this hook.

use std::os::unix::process::parent_id;
use std::process::Command;

/// Its subcommand and what follows, if that can be told at no cost, as on Linux. An alias shows
/// as typed.
pub fn calling_git_at_hand() -> Vec<String> {
    let raw = std::fs::read(format!("/proc/{}/cmdline", parent_id())).unwrap_or_default();
    subcommand(String::from_utf8_lossy(&raw).split('\0'))
}

/// The same, by asking `ps` if need be.
pub fn calling_git() -> Vec<String> {
    Some(calling_git_at_hand()).filter(|words| !words.is_empty()).unwrap_or_else(|| {
        let listing =
            Command::new("ps").args(["-o", "args=", "-p", &parent_id().to_string()]).output();
        subcommand(
            String::from_utf8_lossy(&listing.map(|listing| listing.stdout).unwrap_or_default())
                .split_whitespace(),
        )
    })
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
