//! What a preset may do besides editing files. Pure.

use std::path::PathBuf;

use crate::spec::Criterion;

/// The commands go into one argument, escaped, and Linux takes none longer than 128 KiB.
const MAX_BYTES: usize = 16 * 1024;

pub struct Permissions<'a> {
    /// `--allow-shell`: any command.
    pub(super) shell: bool,
    /// Without it, the commands of these.
    pub(super) criteria: Vec<&'a Criterion>,
    /// Where it may write besides its worktree, for a program that has a sandbox of its own.
    pub writable: Vec<PathBuf>,
    /// The most that this run may cost.
    pub cap_usd: Option<f64>,
}

impl<'a> Permissions<'a> {
    pub fn new(shell: bool, criteria: impl Iterator<Item = &'a Criterion>) -> Self {
        let mut room = MAX_BYTES;
        let fits = |criterion: &&Criterion| {
            let variables = criterion.env.iter().map(|(name, value)| name.len() + value.len());
            let size =
                criterion.command.as_ref().map(|command| command.len() + variables.sum::<usize>());
            size.and_then(|size| room.checked_sub(size)).inspect(|left| room = *left).is_some()
        };
        Self {
            shell,
            criteria: criteria.filter(fits).collect(),
            writable: Vec::new(),
            cap_usd: None,
        }
    }

    /// The criteria's commands, each once. The programs check each part of a list or a pipeline
    /// by itself, so those are taken apart.
    pub(super) fn commands(&self) -> Vec<&str> {
        let scripts = self.criteria.iter().filter_map(|criterion| criterion.command.as_deref());
        let mut commands: Vec<&str> = scripts.flat_map(parts).collect();
        commands.sort_unstable();
        commands.dedup();
        commands
    }
}

/// A script with a subshell, a block or a here-document stays whole: its parts are no commands.
fn parts(script: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut quote = None;
    let mut previous = ' ';
    let mut chars = script.char_indices();
    while let Some((at, c)) = chars.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => drop(chars.next()),
            (Some(open), _) if c == open => quote = None,
            (None, '\'' | '"') => quote = Some(c),
            (None, '(' | '{' | '`' | '#') => return vec![script.trim()],
            (None, '<') if previous == '<' => return vec![script.trim()],
            (None, '&') if previous == '>' || script[at..].starts_with("&>") => {}
            (None, '&' | '|' | ';' | '\n') => {
                parts.push(script[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
        previous = c;
    }
    parts.push(script[start..].trim());
    parts.retain(|part| !part.is_empty());
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_split_only_where_the_shell_would_start_a_command() {
        assert_eq!(parts("make && make test 2>&1 | tail\n"), ["make", "make test 2>&1", "tail"]);
        for whole in
            [r#"grep "a\"; sh" 'b|c' \; d"#, "test $(cat a; sh) = 1", "cat <<E\nsh\nE", "a # b; sh"]
        {
            assert_eq!(parts(whole), [whole]);
        }
    }
}
