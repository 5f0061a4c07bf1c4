//! Finding in an agent's output the writes that confinement denied. The system keeps no list that we
//! may read, so this goes by the errors that programs print.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::Regex;

const MAX_FOUND: usize = 10;
/// Some programs name the path a few lines above the error.
const LINES_APART: usize = 4;
const ERRORS: [&str; 4] = [
    "permission denied",
    "operation not permitted",
    "read-only file system",
    "accessdeniedexception",
];

pub struct Denials<'a> {
    worktree: &'a Path,
    writable: &'a [PathBuf],
    /// The last path that was named, and how many lines ago.
    recent: Option<(PathBuf, usize)>,
    pub found: Vec<PathBuf>,
}

impl<'a> Denials<'a> {
    pub fn new(worktree: &'a Path, writable: &'a [PathBuf]) -> Self {
        Self { worktree, writable, recent: None, found: Vec::new() }
    }

    pub fn read(&mut self, line: &str) {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:^|[\s'"`‘(=])((?:\.\./|/)[^\s'"`’:,()]+)"#)
                .expect("the pattern is valid")
        });
        let line = crate::text::cut(line, 1000);
        let named = line.contains('/').then(|| PATH.captures_iter(&line).last()).flatten();
        self.recent = match (named, self.recent.take()) {
            (Some(named), _) => Some((self.absolute(&named[1]), 0)),
            (None, Some((path, lines))) if lines < LINES_APART => Some((path, lines + 1)),
            (None, _) => None,
        };
        let line = line.to_lowercase();
        if ERRORS.iter().any(|error| line.contains(error))
            && let Some((path, _)) = self.recent.take()
            && !self.writable.iter().any(|granted| path.starts_with(granted))
            && !self.found.contains(&path)
            && self.found.len() < MAX_FOUND
        {
            self.found.push(path);
        }
    }

    fn absolute(&self, mut named: &str) -> PathBuf {
        let mut folder = self.worktree;
        while let Some(rest) = named.strip_prefix("../") {
            folder = folder.parent().unwrap_or(folder);
            named = rest;
        }
        folder.join(named)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_found_however_a_program_words_its_error() {
        let writable = [PathBuf::from("/p/work")];
        let mut denials = Denials::new(&writable[0], &writable);
        let output = "/bin/agent: line 2: /h/a: Permission denied
PermissionError: [Errno 13] Permission denied: '/h/b'
touch: cannot touch ‘../c’: Permission denied
error: failed to create directory `/h/d`

Caused by:
  Permission denied (os error 13)
sh: 1: /p/work/run.sh: Permission denied
read /h/e without trouble";
        output.lines().for_each(|line| denials.read(line));
        assert_eq!(denials.found, ["/h/a", "/h/b", "/p/c", "/h/d"].map(PathBuf::from));
    }
}
