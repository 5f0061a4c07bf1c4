//! From the files at the top of a project to a `setup` and criteria that really run there. Pure.

mod project;
mod python;

use serde_json::Value;

pub use project::Project;
use project::{Check, Files, check};

pub fn projects(files: Files<'_>) -> Vec<Project> {
    let mut found: Vec<Project> =
        [cargo, node, python::detect, go].iter().filter_map(|detect| detect(files)).collect();
    // A Makefile beside another build system mostly wraps it.
    if !found.iter().flat_map(|project| &project.checks).any(|check| check.kind == "test") {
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
        check("test", format!("cargo test{workspace}{locked}")),
        check("lint", format!("cargo clippy --all-targets{workspace}{locked} -- -D warnings")),
    ];
    Some(Project { name: "Cargo", checks, ..Project::default() })
}

fn node(files: Files<'_>) -> Option<Project> {
    let package: Value = serde_json::from_str(&files("package.json")?).unwrap_or_default();
    let has = |name: &str| files(name).is_some();
    let declared = package["packageManager"].as_str().unwrap_or_default();
    let (name, setup, lock) = match () {
        () if has("pnpm-lock.yaml") => {
            ("pnpm", "pnpm install --frozen-lockfile", Some("pnpm-lock.yaml"))
        }
        () if has("yarn.lock") && has(".yarnrc.yml") => {
            ("yarn", "yarn install --immutable", Some("yarn.lock"))
        }
        () if has("yarn.lock") => ("yarn", "yarn install --frozen-lockfile", Some("yarn.lock")),
        () if has("package-lock.json") => ("npm", "npm ci", Some("package-lock.json")),
        () if declared.starts_with("pnpm") => ("pnpm", "pnpm install", None),
        () if declared.starts_with("yarn") => ("yarn", "yarn install", None),
        () => ("npm", "npm install --no-package-lock", None),
    };
    let scripted = |kind: &'static str| {
        package["scripts"][kind].as_str().filter(|script| !script.contains("no test specified"))?;
        // With CI set, test runners run once rather than watch.
        Some(Check {
            env: (kind == "test").then_some(("CI", "true")),
            ..check(kind, format!("{name} run {kind}"))
        })
    };
    Some(Project {
        name,
        setup: Some(setup.into()),
        setup_inputs: (!has("binding.gyp")
            && !builds_at_install(&files("*package.json").unwrap_or_default(), &package))
        .then(|| std::iter::once("package.json").chain(lock).collect()),
        checks: ["build", "typecheck", "test", "lint"].into_iter().filter_map(scripted).collect(),
    })
}

/// Whether installing runs a script of the project's, or copies one of its folders.
fn builds_at_install(tracked: &str, top: &Value) -> bool {
    const HOOK_INSTALLERS: [&str; 5] =
        ["husky", "husky install", "simple-git-hooks", "npx simple-git-hooks", "lefthook install"];
    let tracked = tracked.replace('\u{feff}', "");
    let mut packages =
        serde_json::Deserializer::from_str(&tracked).into_iter::<Value>().chain([Ok(top.clone())]);
    // What cannot be read may do either.
    packages.any(|package| {
        package.map_or(true, |package| {
            let scripts = ["preinstall", "install", "postinstall", "prepare"]
                .map(|name| package["scripts"][name].as_str());
            scripts.iter().flatten().any(|script| !HOOK_INSTALLERS.contains(script))
                || package.to_string().contains("\"file:")
        })
    })
}

fn go(files: Files<'_>) -> Option<Project> {
    files("go.mod")?;
    let checks = vec![
        check("build", "go build -o /dev/null ./..."),
        check("test", "go test ./..."),
        check("lint", "go vet ./..."),
    ];
    Some(Project { name: "Go", checks, ..Project::default() })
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
        Some(check(kind, format!("make {}", names.iter().find(|name| targets.contains(name))?)))
    });
    Some(Project { name: "Make", checks: checks.collect(), ..Project::default() })
}
