//! Path patterns, read as `.gitignore` reads them.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::anyhow;
use gix::glob::wildmatch::Mode;

use crate::error::Result;

const MAX_EXPANSIONS: usize = 1024;

/// A pattern with no inner slash matches at any depth, a matching folder covers all that is in
/// it, and a later `!pattern` takes matches back. Braces list alternatives. Braces and brackets
/// also stand for themselves, since folders are called `{{name}}` and `[id]`.
pub struct Globs {
    /// Each glob from the root of the tree, and whether it includes.
    globs: Vec<(String, bool)>,
}

fn is_match(glob: &str, text: &[u8], mode: Mode) -> bool {
    gix::glob::wildmatch(glob.into(), text.into(), mode)
}

/// Where the first outermost pair of braces has its `{`, its commas and its `}`.
fn first_braces(pattern: &str) -> Result<Option<Vec<usize>>, String> {
    let unpaired =
        |sign: char| format!("`{pattern}` has an unpaired `{sign}`; write `\\{sign}` to match one");
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut chars = pattern.char_indices().peekable();
    while let Some((at, sign)) = chars.next() {
        match sign {
            '\\' => drop(chars.next().ok_or_else(|| unpaired(sign))?),
            '[' => {
                // The first member of a class may be `]`.
                chars.next_if(|(_, next)| matches!(next, '!' | '^'));
                chars.next();
                chars.find(|(_, next)| *next == ']').ok_or_else(|| unpaired(sign))?;
            }
            '{' => open.push(vec![at]),
            ',' => open.last_mut().into_iter().for_each(|marks| marks.push(at)),
            '}' => {
                let mut marks = open.pop().ok_or_else(|| unpaired(sign))?;
                marks.push(at);
                if open.is_empty() {
                    return Ok(Some(marks));
                }
            }
            _ => {}
        }
    }
    if open.is_empty() { Ok(None) } else { Err(unpaired('{')) }
}

/// The pattern itself, and all that its braces expand to.
fn expand(pattern: &str) -> Result<BTreeSet<String>, String> {
    let mut done = Vec::new();
    let mut pending = vec![pattern.to_owned()];
    while let Some(next) = pending.pop() {
        match first_braces(&next)? {
            Some(marks) => {
                let before = &next[..marks[0]];
                let after = &next[marks[marks.len() - 1] + 1..];
                let choices = marks.windows(2).map(|pair| &next[pair[0] + 1..pair[1]]);
                pending.extend(choices.map(|choice| format!("{before}{choice}{after}")));
            }
            None => done.push(next),
        }
        if done.len() + pending.len() > MAX_EXPANSIONS {
            return Err(format!(
                "`{pattern}` has over {MAX_EXPANSIONS} alternatives; use `*`, or several patterns"
            ));
        }
    }
    Ok(done.into_iter().chain([pattern.to_owned()]).collect())
}

impl Globs {
    /// The pattern as a glob from the root of the tree.
    pub fn rooted(pattern: &str) -> String {
        let pattern = pattern.trim_end_matches('/');
        match pattern.strip_prefix("./").or_else(|| pattern.strip_prefix('/')) {
            Some(anchored) => anchored.to_owned(),
            None if pattern == "." => "**".to_owned(),
            None if pattern.contains('/') => pattern.to_owned(),
            None => format!("**/{pattern}"),
        }
    }

    pub fn check(pattern: &str) -> Result<(), String> {
        if pattern.trim_matches(['/', '!']).is_empty()
            || pattern.split('/').any(|part| part == "..")
        {
            return Err(format!("`{pattern}` names nothing inside the repository"));
        }
        if pattern.split('\\').skip(1).any(|rest| rest.starts_with(char::is_alphanumeric)) {
            return Err(format!("`{pattern}` has backslashes; separate folders with `/`"));
        }
        expand(pattern).map(drop)
    }

    /// Globs from the root of the tree, in git's own syntax, that match what the pattern does.
    pub fn for_git(pattern: &str) -> Result<Vec<String>> {
        let mut globs = BTreeSet::new();
        for glob in expand(&Self::rooted(pattern)).map_err(|cause| anyhow!(cause))? {
            let glob = glob.trim_matches('/');
            if glob.is_empty() || glob.split('/').any(|part| part == "..") {
                continue;
            }
            let plain_brackets = glob.replace("\\[", "[").replace('[', "\\[");
            for glob in [glob, &plain_brackets] {
                globs.extend([glob.to_owned(), format!("{glob}/**")]);
            }
        }
        Ok(globs.into_iter().collect())
    }

    pub fn new(patterns: &[String]) -> Result<Self> {
        let mut globs = Vec::new();
        for pattern in patterns {
            let negated = pattern.strip_prefix('!');
            let spelled = Self::for_git(negated.unwrap_or(pattern))?;
            globs.extend(spelled.into_iter().map(|glob| (glob, negated.is_none())));
        }
        Ok(Self { globs })
    }

    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        let path = path.as_ref().as_os_str().as_encoded_bytes();
        let last =
            self.globs.iter().rfind(|(glob, _)| is_match(glob, path, Mode::NO_MATCH_SLASH_LITERAL));
        last.is_some_and(|(_, includes)| *includes)
    }

    /// Whether a branch name matches any pattern. Here `*` also crosses slashes.
    pub fn names(patterns: &[String], name: &str) -> bool {
        let spellings = |pattern: &str| expand(pattern).unwrap_or_else(|_| [pattern.into()].into());
        let name = format!("/{name}");
        patterns
            .iter()
            .flat_map(|pattern| spellings(pattern))
            .map(|glob| if glob.ends_with("**/") { glob + "*" } else { glob })
            // Where `*` crosses slashes, git no longer lets `**/` stand for no folder at all.
            .flat_map(|glob| spellings(&format!("/{glob}").replace("/**/", "/{,**/}")))
            .any(|glob| is_match(&glob, name.as_bytes(), Mode::empty()))
    }
}

#[cfg(test)]
mod tests {
    use super::Globs;

    #[test]
    fn a_pattern_matches_as_written_and_with_its_braces_expanded() {
        for (pattern, hits, misses) in [
            ("{{name}}/", &["{{name}}/f", "a/{{name}}/f", "name/f"][..], &["{name}/f", "f"][..]),
            ("{{cookiecutter.x}}/*.py", &["{{cookiecutter.x}}/a.py"], &["{{cookiecutter.x}}/a"]),
            ("*.{yml,yaml}", &["a.yml", "b/a.yaml", "a.{yml,yaml}"], &["a.y", "a.yml,yaml"]),
            ("{a,b/{c,d}}/e", &["a/e", "b/d/e/f"], &["b/e", "x/a/e"]),
            (".env{,.local}", &[".env", ".env.local"], &[".env.other"]),
            ("{a/,b/}", &["a/f", "b"], &["c"]),
            ("app/[id]/*.{ts,tsx}", &["app/[id]/a.tsx", "app/i/a.ts"], &["app/x/a.ts"]),
            ("app/[[...slug]]/", &["app/[[...slug]]/page"], &["app/slug/page"]),
            ("[{,]x", &["{x", ",x"], &["x"]),
            (r"\{a,b\}", &["{a,b}"], &["a"]),
            (r"\[a\]", &["[a]"], &["a"]),
            ("a/**/b", &["a/b", "a/x/y/b/c"], &["ab", "x/a/b"]),
            ("./é?", &["éa"], &["x/éa", "é/"]),
            (".", &["a", "a/b"], &[]),
        ] {
            assert_eq!(Globs::check(pattern), Ok(()));
            let globs = Globs::new(&[pattern.to_owned()]).unwrap();
            hits.iter().for_each(|path| assert!(globs.matches(path), "{pattern} missed {path}"));
            misses.iter().for_each(|path| assert!(!globs.matches(path), "{pattern} hit {path}"));
        }
    }

    #[test]
    fn a_pattern_that_is_a_slip_or_too_large_is_refused() {
        for pattern in ["*.{yml,yaml", "a}", "{a,b}{", "[a", "a\\"] {
            assert!(Globs::check(pattern).unwrap_err().contains("unpaired"), "{pattern}");
        }
        assert_eq!(Globs::check(&"{a,b}".repeat(10)), Ok(()));
        assert!(Globs::check(&"{a,b}".repeat(64)).unwrap_err().contains("over 1024"));
    }

    #[test]
    fn in_a_branch_pattern_a_star_crosses_slashes() {
        for (pattern, hit, miss) in [
            ("main", "main", "a/main"),
            ("release/*", "release/1/2", "release"),
            ("*-stable", "a/b-stable", "stable"),
            ("{main,v[0-9]*}", "v1/x", "vx"),
            ("**/stable", "stable", "unstable"),
            ("a/**/b*", "a/b/c", "a/c"),
            ("a/**/", "a/b", "b"),
            ("{x}", "{x}", "y"),
        ] {
            let names = |name| Globs::names(&[pattern.to_owned()], name);
            assert_eq!((names(hit), names(miss)), (true, false), "{pattern}");
        }
    }
}
