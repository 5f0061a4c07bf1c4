//! Which files say what a project's commands check, besides its tests.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

use super::scripts::{self, Kind};
use crate::error::Result;
use crate::git::Repo;
use crate::model::Oid;
use crate::spec::{Config, Criterion, Globs};
use crate::text;

/// As patterns of `.gitignore`.
const SETTINGS: [&str; 10] = [
    "fixtures/",
    "testdata/",
    "tsconfig*.json",
    "{.ruff,ruff}.toml",
    "{.mypy,mypy}.ini",
    ".{coveragerc,flake8}",
    ".{eslint,prettier}{rc*,ignore}",
    "{eslint.config.*,biome.json*}",
    ".{c8rc,nycrc,golangci}*",
    "{.clippy,clippy}.toml",
];
const HOOKS: [&str; 3] =
    ["/.husky/", "/{.lefthook,lefthook}*.{yml,yaml,toml,json}", "/.pre-commit-config.{yaml,yml}"];
const PACKAGE_KEYS: [&str; 7] = ["scripts", "jest", "mocha", "ava", "c8", "nyc", "eslintConfig"];
const PYTHON_TOOLS: [&str; 4] = ["pytest", "coverage", "ruff", "mypy"];

fn globs(patterns: &[&str]) -> Globs {
    let patterns: Vec<String> = patterns.iter().map(|pattern| (*pattern).to_owned()).collect();
    Globs::new(&patterns).expect("the patterns are valid")
}

/// Whether it sets up the user's git hooks, which run with all the user's rights.
pub fn is_hook(path: &str) -> bool {
    static PATTERNS: LazyLock<Globs> = LazyLock::new(|| globs(&HOOKS));
    PATTERNS.matches(path)
}

/// The files that are checks as a whole.
pub struct Checks {
    scripts: HashMap<String, Kind>,
}

impl Checks {
    /// For the repository-wide commands of `config`. A script that `commit` lacks is the bead's own work.
    pub fn at(repo: &Repo, commit: &Oid, config: &Config) -> Result<Self> {
        let mut scripts = HashMap::new();
        for criterion in &config.criteria {
            for (path, kind) in run_by(repo, commit, criterion)? {
                let known = scripts.entry(path).or_insert(kind);
                *known = kind.max(*known);
            }
        }
        Ok(Self { scripts })
    }

    pub fn has(&self, path: &str) -> bool {
        self.scripts.contains_key(path) || is_setting(path)
    }

    /// Whether this check could also be the program under test.
    pub fn is_guess(&self, path: &str) -> bool {
        self.scripts.get(path) == Some(&Kind::Guess) && !is_setting(path)
    }
}

fn is_setting(path: &str) -> bool {
    static PATTERNS: LazyLock<Globs> = LazyLock::new(|| globs(&SETTINGS));
    PATTERNS.matches(path)
}

/// The scripts that decide whether a criterion passes, from the root of the tree.
pub fn scripts_of(repo: &Repo, commit: &Oid, criterion: &Criterion) -> Result<Vec<String>> {
    let mut found = run_by(repo, commit, criterion)?;
    found.retain(|_, kind| *kind == Kind::Script);
    Ok(found.into_keys().collect())
}

fn run_by(repo: &Repo, commit: &Oid, criterion: &Criterion) -> Result<HashMap<String, Kind>> {
    let tree = repo.tree_of(commit)?;
    let read = |path: &str| -> Result<Option<String>> {
        match repo.lookup(&tree, path)? {
            Some(entry) if !entry.is_tree && !entry.is_submodule => {
                Ok(Some(text::decode_lossy(&repo.blob(&entry.oid)?)))
            }
            _ => Ok(None),
        }
    };
    let error = RefCell::new(None);
    let text_of = |path: &str| read(path).map_err(|cause| error.replace(Some(cause))).ok()?;
    let command = criterion.command.as_deref().unwrap_or_default();
    let found = scripts::run_by(command, criterion.cwd.as_deref().unwrap_or_default(), &text_of);
    error.into_inner().map_or(Ok(found), Err)
}

/// Whether only a part of the file is a check. The dependencies in it are always the bead's.
pub fn is_manifest(path: &str) -> bool {
    matches!(path.rsplit('/').next(), Some("package.json" | "pyproject.toml"))
}

/// The bead's manifest with the target's checks; `None` if it has those already, or cannot be read.
pub fn restored(path: &str, of_target: &[u8], of_bead: &[u8]) -> Option<Vec<u8>> {
    let [of_target, of_bead] = [of_target, of_bead].map(text::decode_lossy);
    let is_json = path.ends_with("package.json");
    let read = |text: &str| match is_json {
        true => serde_json::from_str::<Value>(text).ok().filter(Value::is_object),
        false => toml::from_str(text).ok(),
    };
    let (theirs, mut ours) = read(&of_target).zip(read(&of_bead))?;
    let (from, to, keys) = match is_json {
        true => (&theirs, &mut ours, &PACKAGE_KEYS[..]),
        false => (&theirs["tool"], &mut ours["tool"], &PYTHON_TOOLS[..]),
    };
    if keys.iter().all(|key| from[key] == to[key]) {
        return None;
    }
    let mut table = to.as_object().cloned().unwrap_or_default();
    for key in keys {
        match from.get(key) {
            Some(value) => table.insert((*key).to_owned(), value.clone()),
            None => table.shift_remove(*key),
        };
    }
    *to = table.into();
    if is_json {
        serde_json::to_vec_pretty(&ours).ok()
    } else {
        toml::to_string(&ours).ok().map(String::into_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_gets_the_targets_checks_and_keeps_the_beads_dependencies() {
        let target = b"[project]\ndependencies = []\n[tool.coverage.report]\nfail_under = 90\n";
        let bead = b"[project]\ndependencies = ['x']\n[tool.ruff]\nexclude = ['a']\n";
        let text = String::from_utf8(restored("pyproject.toml", target, bead).unwrap()).unwrap();
        assert!(
            text.contains("fail_under = 90") && text.contains("\"x\"") && !text.contains("ruff"),
            "{text}"
        );
        let with_dependency = br#"{"scripts": {"test": "jest"}, "dependencies": {"x": "1"}}"#;
        assert_eq!(
            restored("package.json", br#"{"scripts": {"test": "jest"}}"#, with_dependency),
            None
        );
    }

    #[test]
    fn settings_and_hooks_are_known_by_name() {
        let checks = Checks { scripts: HashMap::new() };
        for path in [
            "a/fixtures/b/c.json",
            "web/tsconfig.build.json",
            "ruff.toml",
            ".ruff.toml",
            ".eslintrc.json",
            ".coveragerc",
        ] {
            assert!(checks.has(path), "{path}");
        }
        assert!(!checks.has("src/fixtures.py"));
        assert!(
            [".husky/pre-commit", "lefthook.yml", ".pre-commit-config.yaml"]
                .into_iter()
                .all(is_hook)
        );
    }
}
