//! Path patterns, read as `.gitignore` reads them.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

use crate::error::Result;

/// A pattern with no inner slash matches at any depth, a matching folder covers all that is in
/// it, and a later `!pattern` takes matches back.
pub struct Globs {
    set: GlobSet,
    /// For each glob in the set, whether it includes.
    includes: Vec<bool>,
}

fn glob(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).build()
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
        glob(pattern).map(drop).map_err(|error| error.to_string())
    }

    pub fn new(patterns: &[String]) -> Result<Self> {
        let (mut set, mut includes) = (GlobSetBuilder::new(), Vec::new());
        for pattern in patterns {
            let negated = pattern.strip_prefix('!');
            let rooted = Self::rooted(negated.unwrap_or(pattern));
            set.add(glob(&rooted)?).add(glob(&format!("{rooted}/**"))?);
            includes.extend([negated.is_none(); 2]);
        }
        Ok(Self { set: set.build()?, includes })
    }

    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        self.set.matches(path).last().is_some_and(|index| self.includes[*index])
    }

    /// Whether a branch name matches any pattern. Here `*` also crosses slashes.
    pub fn names(patterns: &[String], name: &str) -> bool {
        const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];
        patterns.iter().any(|pattern| match pattern.split_once(SPECIAL) {
            // The usual forms need no compiled matcher, which counts in a hook.
            None => pattern == name,
            Some((prefix, "")) if pattern.ends_with('*') => name.starts_with(prefix),
            Some(_) => Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name)),
        })
    }
}
