//! Python projects. Each gets an environment of its own: the user's may import their checkout.

use toml::{Table, Value};

use super::model::{Check, Files, Project, TEST_FOLDERS, check};
use crate::text::quote;

const REQUIREMENTS: [&str; 13] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "dev-requirements.txt",
    "requirements-test.txt",
    "requirements-tests.txt",
    "requirements_test.txt",
    "test-requirements.txt",
    "test_requirements.txt",
    "requirements/dev.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "tests/requirements.txt",
];
const BUILD_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
const TEST_FILES: [&str; 4] = ["test_*.py", "*_test.py", "conftest.py", "pytest.{ini,toml}"];
/// In a folder that Python projects ignore, so that an agent's run leaves nothing to commit.
const REPORT: &str = "__pycache__/junit.xml";

pub fn detect(files: Files<'_>) -> Option<Project> {
    let others = ["pytest.ini", "conftest.py", "tox.ini", "uv.lock"];
    let known: Vec<String> =
        BUILD_FILES.into_iter().chain(others).chain(REQUIREMENTS).filter_map(files).collect();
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
    let manifest: Table =
        files("pyproject.toml").and_then(|text| text.parse().ok()).unwrap_or_default();
    let (mut project, pytest) = match files("uv.lock") {
        Some(lock) => uv(&manifest, &lock, mentions("pytest")),
        None if files("poetry.lock").is_some()
            || manifest.get("tool").is_some_and(|tool| tool.get("poetry").is_some()) =>
        {
            poetry(&manifest)
        }
        None => pip(&manifest, files),
    };
    // An extension module is compiled when it is installed.
    if ["maturin", "ext_modules", "ext-modules", "scikit-build", "meson-python"]
        .into_iter()
        .any(mentions)
    {
        project.setup_inputs = None;
    }
    // pytest fails when it finds no test, and would hold back every bead.
    let is_more = |name: &str| !name.starts_with("__");
    let has_tests = has_test_files
        || mentions("pytest")
        || ["tests", "test"].into_iter().filter_map(files).any(|names| names.lines().any(is_more));
    let env = Some(("PYTHONPATH", if files("src").is_some() { "src:." } else { "." }));
    // Or one file that cannot be imported would hide the tests of all others.
    let command = format!("{pytest} --continue-on-collection-errors --junitxml={REPORT}");
    let focus = Some(format!(r#"{command} "$@""#));
    let test = Check { env, junit: Some(REPORT), focus, ..check("test", command) };
    project.checks.extend(has_tests.then_some(test));
    project.test_paths = [&TEST_FOLDERS[..], &TEST_FILES].concat();
    project.setup_inputs.iter_mut().for_each(|inputs| inputs.push(".python-version"));
    Some(project)
}

/// The name and the requirements of the first list in a table that has pytest.
fn with_pytest(lists: Option<&Value>) -> Option<(&str, Vec<&str>)> {
    lists?.as_table()?.iter().find_map(|(name, list)| {
        let list: Vec<&str> = list.as_array()?.iter().filter_map(Value::as_str).collect();
        list.iter().any(|item| item.starts_with("pytest")).then_some((name.as_str(), list))
    })
}

fn test_extra(manifest: &Table) -> Option<&str> {
    with_pytest(manifest.get("project")?.get("optional-dependencies")).map(|(name, _)| name)
}

fn uv(manifest: &Table, lock: &str, has_pytest: bool) -> (Project, String) {
    let group = with_pytest(manifest.get("dependency-groups")).map(|(name, _)| name);
    let selected = match (group, test_extra(manifest)) {
        (Some("dev"), _) | (None, None) => String::new(),
        (Some(group), _) => format!(" --group {}", quote(group)),
        (None, Some(extra)) => format!(" --extra {}", quote(extra)),
    };
    // uv copies a local package that is not editable, and does not notice when its code changes.
    let lock: Table = lock.parse().unwrap_or_default();
    let packages = lock.get("package").and_then(Value::as_array).into_iter().flatten();
    let copied = packages.filter(|package| {
        package.get("source").is_some_and(|source| source.get("directory").is_some())
    });
    let reinstall: String = copied
        .filter_map(|package| {
            Some(format!(" --reinstall-package {}", quote(package.get("name")?.as_str()?)))
        })
        .collect();
    let project = Project {
        name: "Python (uv)",
        setup: Some(format!("uv sync --locked{selected}{reinstall}")),
        setup_inputs: reinstall.is_empty().then(|| vec!["pyproject.toml", "uv.lock", "uv.toml"]),
        ..Project::default()
    };
    (
        project,
        format!(
            "uv run --locked{selected}{} pytest",
            if has_pytest { "" } else { " --with pytest" }
        ),
    )
}

fn poetry(manifest: &Table) -> (Project, String) {
    let own = manifest.get("tool").and_then(|tool| tool.get("poetry"));
    let groups = own.and_then(|own| own.get("group")?.as_table()).into_iter().flatten();
    let has_pytest = |group: &Value| group.to_string().contains("pytest");
    let mut wanted: Vec<&str> =
        groups.filter(|(_, group)| has_pytest(group)).map(|(name, _)| &**name).collect();
    wanted.extend(with_pytest(manifest.get("dependency-groups")).map(|(name, _)| name));
    wanted.dedup();
    let mut setup = "POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction".to_owned();
    setup.extend(wanted.iter().map(|group| format!(" --with {}", quote(group))));
    if test_extra(manifest).is_some() || own.and_then(|own| own.get("extras")).is_some() {
        setup += " --all-extras";
    }
    if !manifest.to_string().contains("pytest") {
        setup += " && .venv/bin/pip install -q pytest";
    }
    // Poetry copies a package that it takes from a path.
    let setup_inputs = (!manifest.to_string().contains("path = "))
        .then(|| vec!["pyproject.toml", "poetry.lock", "poetry.toml"]);
    (
        Project { name: "Python (Poetry)", setup: Some(setup), setup_inputs, ..Project::default() },
        ".venv/bin/pytest".into(),
    )
}

fn pip(manifest: &Table, files: Files<'_>) -> (Project, String) {
    let mut inputs: Vec<&str> =
        REQUIREMENTS.into_iter().filter(|name| files(name).is_some()).collect();
    let mut wanted: Vec<String> = inputs.iter().map(|name| format!("-r {name}")).collect();
    // Another list, or a package of this repository: files that no short list of inputs covers.
    let reaches_out = |line: &str| {
        let line = line.trim().trim_start_matches("-r requirements.txt");
        ["-r", "-c", "-e", "--requirement", "--constraint", "--editable"]
            .iter()
            .any(|flag| line.starts_with(flag))
            || line.contains("file:")
            || line.split(' ').next().is_some_and(|word| {
                word.starts_with('.') || word.contains('/') && !word.contains(':')
            })
    };
    let is_closed =
        !inputs.iter().filter_map(|name| files(name)).any(|list| list.lines().any(reaches_out));
    let is_package = ["project", "build-system"].iter().any(|key| manifest.contains_key(*key))
        || files("setup.py").is_some();
    if !inputs.contains(&"requirements.txt") && is_package {
        let target =
            test_extra(manifest).map_or_else(|| ".".to_owned(), |extra| format!(".[{extra}]"));
        wanted.push(format!("-e {}", quote(&target)));
        let group = with_pytest(manifest.get("dependency-groups")).map(|(_, list)| list);
        wanted.extend(group.into_iter().flatten().map(|item| quote(item).to_string()));
        inputs.extend(BUILD_FILES);
    }
    let setup = (!wanted.is_empty()).then(|| {
        format!(
            "python3 -m venv --clear .venv && .venv/bin/pip install -q pytest {}",
            wanted.join(" ")
        )
    });
    let pytest = if setup.is_some() { ".venv/bin/pytest" } else { "pytest" };
    (
        Project {
            name: "Python",
            setup,
            setup_inputs: is_closed.then_some(inputs),
            ..Project::default()
        },
        pytest.to_owned(),
    )
}
