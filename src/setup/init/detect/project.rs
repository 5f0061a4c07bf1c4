//! What is found out about a project.

pub struct Check {
    pub kind: &'static str,
    pub command: String,
    pub env: Option<(&'static str, &'static str)>,
}

#[derive(Default)]
pub struct Project {
    pub name: &'static str,
    pub setup: Option<String>,
    /// `None` if `setup` also builds the project's own code, and so must run every time.
    pub setup_inputs: Option<Vec<&'static str>>,
    pub checks: Vec<Check>,
}

/// The content of a file, or of all tracked files that match a pattern with `*`; the names in a
/// folder, one a line; or `None`.
pub type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn check(kind: &'static str, command: impl Into<String>) -> Check {
    Check { kind, command: command.into(), env: None }
}
