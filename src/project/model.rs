//! What is found out about a project.

#[derive(Default)]
pub struct Check {
    pub kind: &'static str,
    pub command: String,
    pub env: Option<(&'static str, &'static str)>,
    pub junit: Option<&'static str>,
    pub focus: Option<String>,
    /// What the user must do for the command to name its tests.
    pub advice: Option<&'static str>,
}

#[derive(Default)]
pub struct Project {
    pub name: &'static str,
    /// `None` for the top of the tree.
    pub folder: Option<String>,
    pub setup: Option<String>,
    /// `None` if `setup` also builds the project's own code, and so must run every time.
    pub setup_inputs: Option<Vec<&'static str>>,
    pub checks: Vec<Check>,
    /// Where such a project keeps its tests, their helpers and the runner's config.
    pub test_paths: Vec<&'static str>,
}

impl Project {
    pub fn has_tests(&self) -> bool {
        self.checks.iter().any(|check| check.kind == "test")
    }
}

/// The advice for a command whose runner is not known.
pub const WRITE_JUNIT: &str = "have the runner write a JUnit file, and name that in `junit`";

pub const TEST_FOLDERS: [&str; 2] = ["tests/", "test/"];

/// Asks `Files` for the paths of all tracked files, one a line.
pub const ALL_PATHS: &str = "**";

/// The content of a file, or of all tracked files that match a pattern with `*`; the names in a
/// folder, one a line; or `None`.
pub type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn check(kind: &'static str, command: impl Into<String>) -> Check {
    Check { kind, command: command.into(), ..Check::default() }
}
