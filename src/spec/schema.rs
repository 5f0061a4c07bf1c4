//! JSON Schemas for what users write. The readers are by hand and more lenient, so these are too;
//! each object is checked against the keys that its reader knows.

use serde_json::{Value, json};

use super::config::Config;
use super::keys;

fn object(keys: &[&str], properties: &Value, closed: bool) -> Value {
    let mut described: Vec<&str> =
        properties.as_object().unwrap().keys().map(String::as_str).collect();
    let mut known = keys.to_vec();
    described.sort_unstable();
    known.sort_unstable();
    assert_eq!(described, known, "the schema and the reader disagree");
    json!({ "type": "object", "properties": properties, "additionalProperties": !closed })
}

fn typed(kind: impl Into<Value>, description: &str) -> Value {
    json!({ "type": kind.into(), "description": description })
}

fn patterns(description: &str) -> Value {
    json!({ "type": ["array", "string"], "items": { "type": "string" }, "description": description })
}

fn severity(default: &str) -> Value {
    json!({ "enum": ["required", "recommended", "optional"], "default": default })
}

fn criteria(closed: bool) -> Value {
    let properties = json!({
        "type": typed("string", "test, lint, build, typecheck, script or any other label"),
        "name": typed("string", "Default: the type, numbered when repeated"),
        "command": typed(["string", "boolean"], "A shell command; with none, a person signs off"),
        "check": typed("string", "What a person must look at"),
        "by": { "enum": ["person", "reviewer"], "default": "person", "description": "Who judges the check" },
        "instructions": typed(["string", "array"], "Another name for check"),
        "severity": severity("required"),
        "timeout": typed(["number", "string"], "Seconds, or a time such as 90s or 5m; default 300"),
        "cwd": typed("string", "A folder inside the tree"),
        "env": { "type": "object", "additionalProperties": { "type": ["string", "number", "boolean"] } },
        "retries": { "type": "integer", "minimum": 0, "maximum": 100 },
        "min_tests": { "type": "integer", "minimum": 0 },
        "junit": typed("string", "The JUnit file that the command writes, or a folder or pattern of them"),
        "cache": typed("boolean", "False for a command that reads history or the outside world"),
        "inputs": patterns("The only paths that it depends on"),
        "parallel": typed("boolean", "Neighbours that all have it run together"),
        "focus": typed("string", "The same command, for only the test files in \"$@\""),
    });
    let sign_off = typed("string", "What a person must sign off");
    json!({ "type": "array", "maxItems": 1000, "items": { "oneOf": [sign_off, object(keys::CRITERION, &properties, closed)] } })
}

pub fn spec() -> Value {
    let mut list = criteria(false);
    list["minItems"] = 1.into();
    let properties = json!({
        "acceptance_criteria": list,
        "completion_promise": typed("string", "The text of the loop's promise tag"),
        "max_iterations": { "type": "integer", "minimum": 1 },
        "impact_paths": patterns("Paths that help attribute failures to this bead"),
        "protect": patterns("Paths that the bead may not change"),
        "changes_tests": patterns("Files or names of tests that the bead may silence or rewrite"),
        "prove": typed("boolean", "One required criterion must fail without the bead's work"),
        "hold": typed("boolean", "A person wants to see the work before it lands"),
        "agent": typed("string", "A preset, or a name from git config ralph.agents"),
        "model": typed("string", "The model that the preset is to use"),
        "depends_on": patterns("Beads that must land before this one starts or lands"),
        "priority": { "type": "integer", "minimum": 0, "default": 2, "description": "Lower goes first" },
        "closes": { "type": "integer", "minimum": 1, "description": "The issue on the forge that the landing closes" },
    });
    let mut inner = object(keys::SPEC, &properties, false);
    inner["required"] = json!(["acceptance_criteria"]);
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "The front matter of a git-ralph spec",
        "type": "object",
        "required": ["ralph_spec"],
        "properties": { "bead_id": { "type": "string" }, "title": { "type": ["string", "null"] }, "ralph_spec": inner },
    })
}

pub fn config() -> Value {
    let flags = json!({ "comment_on_refusal": { "type": "boolean" }, "close_on_landing": { "type": "boolean" } });
    let tests = json!({
        "paths": patterns("Tests, their helpers and the runner's config"),
        "silenced": severity("required"),
        "rewritten": severity("required"),
    });
    let mut properties = json!({
        "protected": patterns("Branches to protect besides the target"),
        "require_spec": patterns("Branches that are refused without a spec"),
        "push": { "enum": ["all", "protected"], "default": "all" },
        "detect": typed("boolean", "Add the setup, criteria and tests that init would write for the target"),
        "setup": typed("string", "A command that prepares a gate worktree"),
        "setup_inputs": patterns("setup runs again only when these change"),
        "setup_timeout": typed(["number", "string"], "Seconds, or a time; default 30m"),
        "keep": patterns("Untracked paths that stay between runs"),
        "copy": patterns("Ignored files to copy into a worktree"),
        "protect": patterns("Paths that no bead may change"),
        "may_modify": patterns("Tracked files that a run may rewrite"),
        "may_add": patterns("New files that a loop may commit in spite of their name, their size or an ignore rule"),
        "criteria": criteria(true),
        "beads": object(keys::BEADS, &flags, true),
        "tests": object(keys::TESTS, &tests, true),
    });
    properties["require_spec"]["default"] = Config::default().require_spec.into();
    properties["keep"]["default"] = Config::default().keep.into();
    let mut schema = object(keys::CONFIG, &properties, true);
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema["title"] = ".ralph.toml".into();
    schema
}
