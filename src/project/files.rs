//! What a file is for, going by its name. Pure.

use std::path::Path;

/// The files that describe a project to its tools.
pub const MANIFESTS: [&str; 13] = [
    "Cargo.toml",
    "package.json",
    "pnpm-workspace.yaml",
    "deno.json",
    "go.mod",
    "go.work",
    "pyproject.toml",
    "pytest.ini",
    "setup.cfg",
    "tox.ini",
    "Gemfile",
    "settings.gradle",
    "settings.gradle.kts",
];

/// Files that can choose which tests run, besides the manifests.
const RUNNER_SETTINGS: [&str; 7] = [
    "Makefile",
    "makefile",
    "GNUmakefile",
    "config.toml",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
];

const TEST_FOLDERS: [&str; 4] = ["tests", "test", "__tests__", "spec"];

/// Files that are there only so that their folder is.
const PLACEHOLDERS: [&str; 4] = [".gitkeep", ".keep", ".gitignore", "__init__.py"];

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// As in `test_cart.py`, `cart_test.go`, `cart.spec.ts` and `CartTest.java`.
pub fn is_named_like_a_test(path: &str) -> bool {
    let Some((stem, extension)) = name_of(path).rsplit_once('.') else { return false };
    match extension {
        "py" => stem.starts_with("test_") || stem.ends_with("_test"),
        "go" | "rb" | "exs" => stem.ends_with("_test") || stem.ends_with("_spec"),
        "java" | "kt" | "php" | "cs" => stem.ends_with("Test") || stem.ends_with("Tests"),
        "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" => {
            let last_word = stem.rsplit(['.', '-', '_']).next();
            stem.starts_with("test-") || matches!(last_word, Some("test" | "tests" | "spec"))
        }
        _ => false,
    }
}

pub fn is_in_test_folder(path: &str) -> bool {
    let mut folders = Path::new(path).parent().into_iter().flatten();
    folders.any(|folder| TEST_FOLDERS.iter().any(|name| folder == *name))
}

/// Whether a file could hold tests that this command runs, going by the language of both.
pub fn could_be_run_by(path: &str, command: &str) -> bool {
    const JAVASCRIPT: [&str; 8] = ["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"];
    const PROSE_AND_DATA: [&str; 7] = ["md", "rst", "txt", "json", "toml", "yaml", "yml"];
    let extension = name_of(path).rsplit_once('.').map_or("", |(_, extension)| extension);
    let runs_it = |word: &str| match name_of(word) {
        "cargo" => Some(extension == "rs"),
        "go" => Some(extension == "go"),
        "pytest" => Some(extension == "py"),
        "npm" | "pnpm" | "yarn" | "node" | "jest" | "vitest" => {
            Some(JAVASCRIPT.contains(&extension))
        }
        _ => None,
    };
    let answers: Vec<bool> = command.split_whitespace().filter_map(runs_it).collect();
    if answers.is_empty() { !PROSE_AND_DATA.contains(&extension) } else { answers.contains(&true) }
}

pub fn is_placeholder(path: &str) -> bool {
    PLACEHOLDERS.contains(&name_of(path))
}

/// Whether a file that holds no tests can still change which of them run.
pub fn steers_tests(path: &str) -> bool {
    MANIFESTS.contains(&name_of(path)) || RUNNER_SETTINGS.contains(&name_of(path))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_known_runner_is_not_asked_for_the_tests_of_another_language() {
        for (path, command, expected) in [
            ("a.test.js", "go test ./...", false),
            ("tests/test_a.py", ".venv/bin/pytest -q", true),
            ("a_test.go", "npm test && go test ./...", true),
            ("tests/sum.t", "./run-tests", true),
        ] {
            assert_eq!(super::could_be_run_by(path, command), expected, "{path}");
        }
    }
}
