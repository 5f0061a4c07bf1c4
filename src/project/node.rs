//! Projects with a `package.json`. Their own scripts run, so that a change to one takes effect.

use serde_json::Value;

use super::model::{Check, Files, Project, TEST_FOLDERS, WRITE_JUNIT, check};

const TEST_FILES: [&str; 5] = [
    "__tests__/",
    "__mocks__/",
    "__snapshots__/",
    "*.{test,spec}.*",
    "{test,tests,test-*,*-test,*_test}.{js,cjs,mjs,jsx,ts,cts,mts,tsx}",
];

/// A test runner, as a script starts it.
struct Runner {
    /// The program, and an option that makes it a test runner.
    start: (&'static str, Option<&'static str>),
    /// The options that make it name every test, and the file in which it then does. That is a
    /// hidden file of `node_modules`, which git ignores and the gate takes for a cache.
    report: Option<(&'static str, &'static str)>,
    /// How it takes test files.
    files: Option<&'static str>,
    paths: &'static [&'static str],
    advice: Option<&'static str>,
}

const RUNNERS: [Runner; 5] = [
    Runner {
        start: ("jest", None),
        report: Some(("--json --outputFile=", "node_modules/.tests.json")),
        files: Some(r#"--runTestsByPath "$@""#),
        paths: &["jest.{config,setup}.*"],
        advice: Some("give jest `--verbose` in package.json"),
    },
    Runner {
        start: ("vitest", None),
        report: Some((
            "--reporter=default --reporter=junit --outputFile.junit=",
            "node_modules/.tests.xml",
        )),
        files: Some(r#""$@""#),
        paths: &["vitest.{config,setup,workspace}.*"],
        advice: Some("give vitest `--reporter=verbose` in package.json"),
    },
    Runner {
        start: ("node", Some("--test")),
        report: None,
        files: Some(r#""$@""#),
        paths: &[],
        advice: None,
    },
    Runner {
        start: ("mocha", None),
        report: None,
        files: None,
        paths: &[".mocharc.*"],
        advice: None,
    },
    Runner {
        start: ("ava", None),
        report: None,
        // The names that it prints depend on which files it is given.
        files: None,
        paths: &["ava.config.*"],
        advice: None,
    },
];

impl Runner {
    /// The words after the program, if the script starts this runner.
    fn arguments<'a>(&self, script: &'a str) -> Option<Vec<&'a str>> {
        let (program, option) = self.start;
        let mut words = script.split_whitespace();
        words.find(|word| word.trim_end_matches(".js").rsplit('/').next() == Some(program))?;
        let rest: Vec<&str> = words.collect();
        option.is_none_or(|option| rest.contains(&option)).then_some(rest)
    }
}

/// Whether the arguments leave it to the runner to find the test files.
fn names_no_files(arguments: &[&str]) -> bool {
    let takes_value = |word: &str| ["-c", "--config", "--import", "--require"].contains(&word);
    let before = std::iter::once(&"").chain(arguments);
    (arguments.iter().zip(before))
        .all(|(word, before)| word.starts_with('-') || *word == "run" || takes_value(before))
}

/// What follows `run test` is appended to the script, so it reaches only a runner that comes last.
fn test_check(manager: &str, script: &str, runner: Option<&Runner>, has_modules: bool) -> Check {
    // With CI set, test runners run once rather than watch.
    let plain = Check { env: Some(("CI", "true")), ..check("test", format!("{manager} run test")) };
    let Some(runner) = runner else { return Check { advice: Some(WRITE_JUNIT), ..plain } };
    let is_last = |arguments: &Vec<&str>| !arguments.concat().contains(['&', '|', ';', '>', '#']);
    let Some(arguments) = runner.arguments(script).filter(is_last) else {
        return Check { advice: runner.advice.filter(|_| !script.contains("verbose")), ..plain };
    };
    let mut start = plain.command.clone() + if manager == "npm" { " --" } else { "" };
    if let Some((options, file)) = runner.report {
        let folder = if has_modules { "" } else { "mkdir -p node_modules && " };
        start = format!("{folder}{start} {options}{file}");
    }
    Check {
        focus: (runner.files.filter(|_| names_no_files(&arguments)))
            .map(|files| format!("{start} {files}")),
        junit: runner.report.map(|(_, file)| file),
        command: if runner.report.is_some() { start } else { plain.command.clone() },
        ..plain
    }
}

pub fn detect(files: Files<'_>) -> Option<Project> {
    let package: Value =
        serde_json::from_str(&files("package.json").or_else(|| files("pnpm-workspace.yaml"))?)
            .unwrap_or_default();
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
        () if declared.starts_with("pnpm") || has("pnpm-workspace.yaml") => {
            ("pnpm", "pnpm install", None)
        }
        () if declared.starts_with("yarn") => ("yarn", "yarn install", None),
        () => ("npm", "npm install --no-package-lock", None),
    };
    // These count even where they are missing, since a bead may add them.
    let settings: &[&str] = match name {
        "pnpm" => &[".npmrc", "pnpm-workspace.yaml", ".pnpmfile.*", "patches/"],
        "yarn" => &[".npmrc", ".yarnrc*", ".yarn/", "patches/"],
        _ => &[".npmrc"],
    };
    let inputs = std::iter::once("package.json").chain(lock).chain(settings.iter().copied());
    let script = |kind: &str| {
        package["scripts"][kind].as_str().filter(|script| !script.contains("no test specified"))
    };
    // The test script may only call another script.
    let others = package["scripts"].as_object().into_iter().flatten();
    let mut scripts = script("test").into_iter().chain(others.filter_map(|(_, it)| it.as_str()));
    let runner =
        scripts.find_map(|script| RUNNERS.iter().find(|runner| runner.arguments(script).is_some()));
    // Yarn 2 and later may install without that folder.
    let has_modules = name != "yarn" || setup.ends_with("--frozen-lockfile");
    let tracked = files("*package.json").unwrap_or_default().replace('\u{feff}', "");
    let is_workspace =
        if name == "pnpm" { has("pnpm-workspace.yaml") } else { !package["workspaces"].is_null() };
    let scripted = |kind: &'static str| match script(kind) {
        Some(script) if kind == "test" => Some(test_check(name, script, runner, has_modules)),
        Some(_) => Some(check(kind, format!("{name} run {kind}"))),
        None if is_workspace => in_each_package(name, kind, &tracked),
        None => None,
    };
    Some(Project {
        name,
        folder: None,
        setup: Some(setup.into()),
        setup_inputs: (!has("binding.gyp") && !builds_at_install(&tracked, &package))
            .then(|| inputs.collect()),
        checks: ["build", "typecheck", "test", "lint"].into_iter().filter_map(scripted).collect(),
        test_paths: [&TEST_FOLDERS[..], &TEST_FILES, runner.map_or(&[], |runner| runner.paths)]
            .concat(),
    })
}

/// For a workspace whose top has no such script. `tracked` holds every `package.json`.
fn in_each_package(manager: &str, kind: &'static str, tracked: &str) -> Option<Check> {
    let packages = serde_json::Deserializer::from_str(tracked).into_iter::<Value>();
    let has_it = |package: &Value| {
        package["scripts"][kind].as_str().is_some_and(|it| !it.contains("no test specified"))
    };
    packages.map_while(Result::ok).find(has_it)?;
    let command = match manager {
        // In turn and without a prefix on each line, so that the runners' output can be read.
        "pnpm" => format!("pnpm --recursive --no-bail --workspace-concurrency=1 run {kind}"),
        _ => format!("npm run {kind} --workspaces --if-present"),
    };
    Some(Check { env: (kind == "test").then_some(("CI", "true")), ..check(kind, command) })
}

/// Whether installing runs a script of the project's, or copies one of its folders.
fn builds_at_install(tracked: &str, top: &Value) -> bool {
    const HOOK_INSTALLERS: [&str; 5] =
        ["husky", "husky install", "simple-git-hooks", "npx simple-git-hooks", "lefthook install"];
    let mut packages =
        serde_json::Deserializer::from_str(tracked).into_iter::<Value>().chain([Ok(top.clone())]);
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
