//! From a project's files to a `setup` and criteria that really run there. Pure.

use std::collections::BTreeSet;

use super::model::{ALL_PATHS, Check, Files, Project, TEST_FOLDERS, WRITE_JUNIT, check};
use super::{jvm, node, python};

type Detect = fn(Files<'_>) -> Option<Project>;

const KINDS: [Detect; 6] = [cargo, node::detect, python::detect, go, jvm::maven, jvm::gradle];

/// What makes a folder a project of its own.
const ROOTS: [&str; 9] = [
    "Cargo.toml",
    "package.json",
    "pyproject.toml",
    "setup.py",
    "requirements.txt",
    "go.mod",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
];
/// A project in such a folder is not the product.
const ASIDE: [&str; 16] = [
    "bench",
    "benchmark",
    "demo",
    "doc",
    "example",
    "fixture",
    "node_module",
    "sample",
    "script",
    "template",
    "test",
    "testdata",
    "third_party",
    "tool",
    "vendor",
    "website",
];

pub fn projects(files: Files<'_>) -> Vec<Project> {
    let mut found = Vec::new();
    let paths = files(ALL_PATHS).unwrap_or_default();
    for detect in KINDS {
        let top = detect(files);
        // One at the top that has tests takes in the folders below it, as a workspace does.
        let is_whole = top.as_ref().is_some_and(Project::has_tests);
        found.extend(top);
        let mut taken: Vec<&str> = Vec::new();
        for folder in subfolders(&paths).into_iter().filter(|_| !is_whole) {
            let inside = |name: &str| match name {
                "." => files(folder),
                pattern if pattern.starts_with('*') => files(pattern),
                name => files(&format!("{folder}/{name}")),
            };
            if !taken.iter().any(|outer| folder.starts_with(&format!("{outer}/")))
                && let Some(project) = detect(&inside).filter(Project::has_tests)
            {
                taken.push(folder);
                found.push(Project { folder: Some(folder.to_owned()), ..project });
            }
        }
    }
    // A Makefile beside another build system mostly wraps it.
    if !found.iter().any(Project::has_tests) {
        found.extend(make(files));
    }
    found
}

/// Those that are one or two levels down, and hold a manifest.
fn subfolders(paths: &str) -> BTreeSet<&str> {
    let is_aside = |name: &str| {
        name.starts_with('.') || ASIDE.contains(&name.to_lowercase().trim_end_matches('s'))
    };
    let roots = paths
        .lines()
        .filter_map(|path| path.rsplit_once('/'))
        .filter(|(_, name)| ROOTS.contains(name));
    let folders = roots.map(|(folder, _)| folder);
    folders
        .filter(|folder| folder.matches('/').count() < 2 && !folder.split('/').any(is_aside))
        .collect()
}

fn cargo(files: Files<'_>) -> Option<Project> {
    let manifest = files("Cargo.toml")?;
    let workspace = if manifest.contains("[workspace") { " --workspace" } else { "" };
    // Without it, cargo would rewrite a stale lock file, and the run would prove nothing.
    let locked = if files("Cargo.lock").is_some() { " --locked" } else { "" };
    let checks = vec![
        check("build", format!("cargo build --all-targets{workspace}{locked}")),
        // Or one failing test binary would hide the tests of all that follow. There is no `focus`,
        // since cargo selects tests by target, not by file.
        check("test", format!("cargo test --no-fail-fast{workspace}{locked}")),
        check("lint", format!("cargo clippy --all-targets{workspace}{locked} -- -D warnings")),
    ];
    // A module of the crate cannot be swapped for another version without the code around it.
    let test_paths = vec!["tests/", "!**/src/**/*.rs"];
    Some(Project { name: "Cargo", checks, test_paths, ..Project::default() })
}

fn go(files: Files<'_>) -> Option<Project> {
    files("go.mod")?;
    let focus = r#"go test -v $(for file in "$@"; do dirname "./$file"; done)"#;
    let checks = vec![
        check("build", "go build -o /dev/null ./..."),
        Check { focus: Some(focus.into()), ..check("test", "go test -v ./...") },
        check("lint", "go vet ./..."),
    ];
    let test_paths = vec!["*_test.go", "testdata/"];
    Some(Project { name: "Go", checks, test_paths, ..Project::default() })
}

fn make(files: Files<'_>) -> Option<Project> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"].into_iter().find_map(files)?;
    let rules = makefile
        .lines()
        .filter(|line| !line.starts_with(['\t', '#']))
        .filter_map(|line| line.split_once(':'));
    let (special, rules): (Vec<_>, Vec<_>) = rules
        .filter(|(names, rest)| {
            !names.contains('=') && !rest.trim_start_matches(':').starts_with('=')
        })
        .partition(|(names, _)| names.starts_with('.'));
    let targets: Vec<&str> = rules.iter().flat_map(|(names, _)| names.split_whitespace()).collect();
    // The first target is the build only if it is a file, made from other files.
    let is_phony = |name: &str| {
        special.iter().any(|(_, rest)| rest.split_whitespace().any(|word| word == name))
    };
    let is_made = rules.first().is_some_and(|(_, sources)| sources.contains(['.', '$']));
    let is_chore = |name: &str| {
        [
            "test", "check", "lint", "clean", "install", "run", "dev", "fmt", "deploy", "release",
            "publish",
        ]
        .contains(&name)
    };
    let first = (targets.first().copied())
        .filter(|first| {
            is_made && !is_phony(first) && !is_chore(first) && !first.contains(['$', '%'])
        })
        .unwrap_or("all");
    let wanted: [(&str, &[&str]); 3] =
        [("build", &["build", "all", first]), ("test", &["test", "check"]), ("lint", &["lint"])];
    let checks = wanted.into_iter().filter_map(|(kind, names)| {
        let command = format!("make {}", names.iter().find(|name| targets.contains(name))?);
        Some(Check { advice: (kind == "test").then_some(WRITE_JUNIT), ..check(kind, command) })
    });
    Some(Project {
        name: "Make",
        checks: checks.collect(),
        test_paths: TEST_FOLDERS.into(),
        ..Project::default()
    })
}
