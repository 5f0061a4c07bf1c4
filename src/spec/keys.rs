//! The keys of each kind of map. Readers also use the other lists, to spot a misplaced key.

pub const SPEC: &[&str] = &[
    "acceptance_criteria",
    "completion_promise",
    "max_iterations",
    "impact_paths",
    "protect",
    "changes_tests",
    "prove",
    "hold",
    "agent",
    "model",
    "depends_on",
    "priority",
    "closes",
];

pub const CRITERION: &[&str] = &[
    "type",
    "name",
    "command",
    "check",
    "severity",
    "timeout",
    "cwd",
    "env",
    "retries",
    "min_tests",
    "junit",
    "cache",
    "inputs",
    "parallel",
    "focus",
    "by",
    "instructions",
];

pub const CONFIG: &[&str] = &[
    "protected",
    "require_spec",
    "push",
    "detect",
    "setup",
    "setup_inputs",
    "setup_timeout",
    "keep",
    "copy",
    "protect",
    "may_modify",
    "may_add",
    "criteria",
    "beads",
    "tests",
];

pub const BEADS: &[&str] = &["comment_on_refusal", "close_on_landing"];

pub const TESTS: &[&str] = &["paths", "silenced", "rewritten"];
