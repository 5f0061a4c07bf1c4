//! Copying a command, which the standard library cannot do.

use std::ffi::OsStr;
use std::process::Command;

/// A copy of `template` with its folder and variables, behind the words of `prefix`.
pub fn started_by(template: &Command, prefix: &[&OsStr]) -> Command {
    let mut words = prefix.to_vec();
    words.push(template.get_program());
    words.extend(template.get_args());
    let mut command = Command::new(words[0]);
    command.args(&words[1..]);
    if let Some(dir) = template.get_current_dir() {
        command.current_dir(dir);
    }
    for (name, value) in template.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}
