//! From the files at the top of a project to a `setup` and criteria that really run there. Pure.

use super::model::{Check, Files, Project, TEST_FOLDERS, WRITE_JUNIT, check};
use super::{node, python};

pub fn projects(files: Files<'_>) -> Vec<Project> {
    let mut found: Vec<Project> = [cargo, node::detect, python::detect, go]
        .iter()
        .filter_map(|detect| detect(files))
        .collect();
    // A Makefile beside another build system mostly wraps it.
    if !found.iter().any(Project::has_tests) {
        found.extend(make(files));
    }
    found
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
