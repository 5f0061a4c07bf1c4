//! Maven and Gradle projects. The project's own wrapper comes before an installed program.

use super::model::{Check, Files, Project, check};

const TEST_PATHS: [&str; 1] = ["**/src/test/"];

pub fn maven(files: Files<'_>) -> Option<Project> {
    files("pom.xml")?;
    let program = if files("mvnw").is_some() { "./mvnw" } else { "mvn" };
    // Or one failing module would hide the tests of all others.
    let command = format!("{program} --batch-mode --no-transfer-progress --fail-at-end test");
    let classes = r#"$(for file in "$@"; do basename "${file%.*}"; done | paste -sd, -)"#;
    let test = Check {
        focus: Some(format!(
            r#"{command} -Dsurefire.failIfNoSpecifiedTests=false -Dtest="{classes}""#
        )),
        junit: Some("**/target/surefire-reports"),
        ..check("test", command)
    };
    Some(Project {
        name: "Maven",
        checks: vec![test],
        test_paths: TEST_PATHS.into(),
        ..Project::default()
    })
}

pub fn gradle(files: Files<'_>) -> Option<Project> {
    let scripts = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
    scripts.into_iter().find_map(files)?;
    let program = if files("gradlew").is_some() { "./gradlew" } else { "gradle" };
    // A daemon would outlive the run, and the build cache would answer for tests that did not run. There
    // is no `focus`, since `--tests` fails in each subproject that has no match.
    let command = format!("{program} --no-daemon --no-build-cache --continue test");
    let test = Check { junit: Some("**/build/test-results"), ..check("test", command) };
    Some(Project {
        name: "Gradle",
        checks: vec![test],
        test_paths: TEST_PATHS.into(),
        ..Project::default()
    })
}
