//! From the files at the top of a project to a `setup` and criteria that really run there. Pure.

use serde_json::Value;

pub struct Check {
    pub kind: &'static str,
    pub command: String,
    pub env: Option<(&'static str, &'static str)>,
}

#[derive(Default)]
pub struct Project {
    pub name: &'static str,
    pub setup: Option<String>,
    pub setup_inputs: Vec<&'static str>,
    pub checks: Vec<Check>,
}

/// The content of a file, the names in a folder (one a line), or `None`.
pub type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

fn check(kind: &'static str, command: impl Into<String>) -> Check {
    Check { kind, command: command.into(), env: None }
}

pub fn projects(files: Files<'_>) -> Vec<Project> {
    let mut found: Vec<Project> =
        [cargo, node, python, go].iter().filter_map(|detect| detect(files)).collect();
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
        setup_inputs: std::iter::once("package.json").chain(lock).collect(),
        checks: ["build", "typecheck", "test", "lint"].into_iter().filter_map(scripted).collect(),
    })
}

fn python(files: Files<'_>) -> Option<Project> {
    const REQUIREMENTS: [&str; 2] = ["requirements.txt", "requirements-dev.txt"];
    let settings = [
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "pytest.ini",
        "conftest.py",
        "tox.ini",
        "uv.lock",
    ];
    let known: Vec<String> = settings.into_iter().chain(REQUIREMENTS).filter_map(files).collect();
    let is_test =
        |name: &str| name.starts_with("test_") && name.contains(".py") || name.contains("_test.py");
    let has_test_files = [".", "tests", "test"]
        .into_iter()
        .filter_map(files)
        .any(|names| names.lines().any(is_test));
    if known.is_empty() && !has_test_files {
        return None;
    }
    let mentions = |tool: &str| known.iter().any(|content| content.contains(tool));
    let requirements: Vec<&str> =
        REQUIREMENTS.into_iter().filter(|name| files(name).is_some()).collect();
    let (name, setup, setup_inputs, pytest) = if files("uv.lock").is_some() {
        let pytest = if mentions("pytest") {
            "uv run --locked pytest"
        } else {
            "uv run --locked --with pytest pytest"
        };
        (
            "Python (uv)",
            Some("uv sync --locked".to_owned()),
            vec!["pyproject.toml", "uv.lock"],
            pytest,
        )
    } else if requirements.is_empty() {
        ("Python", None, Vec::new(), "pytest")
    } else {
        let setup = format!(
            "python3 -m venv --clear .venv && .venv/bin/pip install -q pytest -r {}",
            requirements.join(" -r ")
        );
        ("Python", Some(setup), requirements, ".venv/bin/pytest")
    };
    // Ahead of any editable install, which would import the user's checkout in place of the bead.
    let env = Some(("PYTHONPATH", if files("src").is_some() { "src:." } else { "." }));
    // pytest fails when it finds no test, and would hold back every bead.
    let is_more = |name: &str| !name.starts_with("__");
    let has_tests = has_test_files
        || mentions("pytest")
        || ["tests", "test"].into_iter().filter_map(files).any(|names| names.lines().any(is_more));
    Some(Project {
        name,
        setup,
        setup_inputs,
        checks: Vec::from_iter(has_tests.then(|| Check { env, ..check("test", pytest) })),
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
        .filter(|line| !line.starts_with(['\t', '#', '.']))
        .filter_map(|line| line.split_once(':'));
    let targets: Vec<&str> = rules
        .filter(|(_, rest)| !rest.starts_with('='))
        .flat_map(|(names, _)| names.split_whitespace())
        .collect();
    // The first target is the build, unless it is plainly something else.
    let chores = [
        "test", "check", "lint", "clean", "help", "install", "run", "deploy", "release", "publish",
    ];
    let first = targets
        .first()
        .copied()
        .filter(|first| !chores.contains(first) && !first.contains(['$', '%']))
        .unwrap_or("all");
    let wanted: [(&str, &[&str]); 3] =
        [("build", &["build", "all", first]), ("test", &["test", "check"]), ("lint", &["lint"])];
    let checks = wanted.into_iter().filter_map(|(kind, names)| {
        Some(check(kind, format!("make {}", names.iter().find(|name| targets.contains(name))?)))
    });
    Some(Project { name: "Make", checks: checks.collect(), ..Project::default() })
}
