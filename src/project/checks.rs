//! Which files say what a project's commands check, besides its tests.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;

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
const MAKEFILES: [&str; 3] = ["Makefile", "makefile", "GNUmakefile"];
const PACKAGE_KEYS: [&str; 7] = ["scripts", "jest", "mocha", "ava", "c8", "nyc", "eslintConfig"];
const PYTHON_TOOLS: [&str; 4] = ["pytest", "coverage", "ruff", "mypy"];
/// The first word after one of these that is no option names a script.
const INTERPRETERS: [&str; 13] = [
    ".", "bash", "bun", "dash", "node", "perl", "python", "python3", "ruby", "sh", "source", "tsx",
    "zsh",
];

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
    scripts: HashSet<String>,
}

impl Checks {
    /// For the repository-wide commands of `config`, which may go through make or a package's scripts.
    pub fn at(repo: &Repo, commit: &Oid, config: &Config) -> Result<Self> {
        let mut scripts = HashSet::new();
        for criterion in &config.criteria {
            let Some(command) = &criterion.command else { continue };
            let folder = criterion.cwd.as_deref().unwrap_or_default();
            let text_of = |name: &str| -> Result<Option<String>> {
                Ok(repo
                    .file_at(commit, &joined(folder, name))?
                    .map(|bytes| text::decode_lossy(&bytes)))
            };
            let mut lines = command.clone();
            if words(command).any(|word| matches!(word, "npm" | "pnpm" | "yarn" | "bun"))
                && let Some(package) = text_of("package.json")?
            {
                lines = with_package_scripts(
                    lines,
                    &serde_json::from_str(&package).unwrap_or_default(),
                );
            }
            if words(&lines).any(|word| word == "make") {
                for name in MAKEFILES {
                    scripts.insert(joined(folder, name));
                    lines = lines + "\n" + &text_of(name)?.unwrap_or_default().replace("\t@", "\t");
                }
            }
            scripts.extend(scripts_in(&lines, folder));
        }
        // One that the target lacks is the bead's own work.
        let tree = repo.tree_of(commit)?;
        scripts.retain(|path| repo.lookup(&tree, path).is_ok_and(|entry| entry.is_some()));
        Ok(Self { scripts })
    }

    pub fn has(&self, path: &str) -> bool {
        static PATTERNS: LazyLock<Globs> = LazyLock::new(|| globs(&SETTINGS));
        self.scripts.contains(path) || PATTERNS.matches(path)
    }
}

fn words(lines: &str) -> impl Iterator<Item = &str> {
    lines
        .split(|c: char| c.is_whitespace() || ";&|()\"'".contains(c))
        .filter(|word| !word.is_empty())
}

/// Adds the text of each script that the lines name, and of those that these name.
fn with_package_scripts(mut lines: String, package: &Value) -> String {
    let mut scripts: Vec<_> = package["scripts"].as_object().into_iter().flatten().collect();
    let is_named = |lines: &str, name: &str| {
        words(lines).any(|word| {
            ["", "pre", "post"].iter().any(|when| name.strip_prefix(when) == Some(word))
        })
    };
    while let Some(at) = scripts.iter().position(|(name, _)| is_named(&lines, name)) {
        lines = lines + "\n" + scripts.swap_remove(at).1.as_str().unwrap_or_default();
    }
    lines
}

/// The files that a criterion's command runs as programs, from the root of the tree.
pub fn scripts_of(criterion: &Criterion) -> Vec<String> {
    scripts_in(
        criterion.command.as_deref().unwrap_or_default(),
        criterion.cwd.as_deref().unwrap_or_default(),
    )
}

fn scripts_in(lines: &str, folder: &str) -> Vec<String> {
    let mut folder = folder.to_owned();
    let mut found = Vec::new();
    for command in lines.split(['\n', ';', '&', '|', '(', ')']) {
        let words: Vec<&str> =
            words(command).filter(|word| !word.starts_with('-') && !word.contains('=')).collect();
        match words[..] {
            ["cd", to] => folder = joined(&folder, to),
            [program, ..] if program.contains('/') => found.push(joined(&folder, program)),
            _ => {}
        }
        for [before, word] in words.array_windows() {
            let is_interpreter =
                INTERPRETERS.contains(&before.rsplit('/').next().unwrap_or(before));
            if is_interpreter || *before == "run" && word.contains('.') {
                found.push(joined(&folder, word));
            }
        }
    }
    found
}

fn joined(folder: &str, path: &str) -> String {
    let mut whole = PathBuf::new();
    for part in Path::new(folder).join(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(whole.pop()),
            other => whole.push(other),
        }
    }
    whole.to_string_lossy().into_owned()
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
    fn a_script_is_what_a_command_runs_and_not_what_it_reads() {
        let scripts = |lines| scripts_in(lines, "web");
        assert_eq!(scripts("test -f done && grep -q one data/f"), [""; 0]);
        assert_eq!(
            scripts("CI=1 ./ci/run --all | sh -e ../check.sh x"),
            ["web/ci/run", "check.sh"]
        );
        assert_eq!(scripts("cd tools; uv run lint.py"), ["web/tools/lint.py"]);
    }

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
        let checks = Checks { scripts: HashSet::new() };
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
