//! The spec for a task of a backlog. Pure.

use serde_json::{Value, json};

use super::task::Task;
use crate::model::{BeadId, StoredSpec, id_of};
use crate::spec::{self, Criterion, Problem};
use crate::text;

/// What the user adds to the tasks.
#[derive(Default)]
pub struct Defaults {
    /// For each task that has no spec of its own.
    pub commands: Vec<String>,
    /// Where those run.
    pub cwd: Option<String>,
    pub prove: bool,
    /// Whether a task's prose becomes criteria for the reviewer.
    pub review: bool,
    /// The repository's test commands. With a suite, a task needs no command of its own.
    pub suite: Vec<Criterion>,
    /// The config will take a suite from the project, once a task has made one.
    pub expects_suite: bool,
}

/// In characters. A title goes into commits and tables, so the whole of a longer one is only in the task.
pub const MAX_TITLE: usize = 200;
/// Past this many, one check stands for the whole task.
const MAX_CHECKS: usize = 50;

/// None unless a command will run: a reviewer alone is too little.
fn criteria(task: &Task, defaults: &Defaults) -> Vec<Value> {
    let mut criteria: Vec<Value> = defaults
        .commands
        .iter()
        .map(|command| match &defaults.cwd {
            Some(cwd) => json!({"type": "test", "command": command, "cwd": cwd}),
            None => json!({"type": "test", "command": command}),
        })
        .collect();
    if defaults.review
        && (!criteria.is_empty() || !defaults.suite.is_empty() || defaults.expects_suite)
    {
        let whole = ["The task is done, in all its parts.".to_owned()];
        let checks =
            if (1..=MAX_CHECKS).contains(&task.checks.len()) { &task.checks[..] } else { &whole };
        criteria.extend(checks.iter().map(|check| json!({"check": check, "by": "reviewer"})));
    }
    if criteria.is_empty() {
        // A spec needs a criterion. These share the suite's own runs.
        for Criterion { command, cwd, env, timeout_ms, .. } in &defaults.suite {
            let timeout = timeout_ms.div_ceil(1000);
            criteria.push(json!({"type": "test", "command": command, "cwd": cwd, "env": env, "timeout": timeout}));
        }
    }
    criteria
}

fn whole_title(task: &Task) -> String {
    text::one_line(if task.title.trim().is_empty() { &task.bead } else { &task.title })
}

/// As its spec has it.
pub fn title(task: &Task) -> String {
    text::cut(&whole_title(task), MAX_TITLE)
}

/// `None` for a task that nothing could verify.
pub fn spec(
    task: &Task,
    depends_on: &[BeadId],
    defaults: &Defaults,
) -> Result<Option<StoredSpec>, Problem> {
    let parse = |text: &str| StoredSpec::parse(text.as_bytes(), Some(&task.bead.as_str().into()));
    let own = task.own.as_ref().map(|own| own.spec.clone()).unwrap_or_default();
    let mut keys = json!({});
    if !own.depends_on.iter().map(|name| id_of(name)).eq(depends_on.iter().cloned()) {
        keys["depends_on"] = json!(depends_on);
    }
    if let (None, Some(priority)) = (own.priority, task.priority) {
        keys["priority"] = priority.into();
    }
    if defaults.prove && own.prove.is_none() {
        keys["prove"] = true.into();
    }
    if let Some(own) = &task.own {
        return parse(&spec::with_keys(&own.text, &keys)?).map(Some);
    }
    let criteria = criteria(task, defaults);
    if criteria.is_empty() {
        return Ok(None);
    }
    if let Some(number) = task.closes {
        keys["closes"] = number.into();
    }
    keys["completion_promise"] = "COMPLETE".into();
    keys["acceptance_criteria"] = criteria.into();
    let whole = whole_title(task);
    let title = title(task);
    let front = serde_yaml::to_string(&json!({"title": title, "ralph_spec": keys}))
        .expect("JSON values serialise");
    let mut prose = text::plain(task.text.as_bytes());
    if title != whole && !prose.contains(&whole) {
        prose = format!("{whole}\n\n{prose}");
    }
    let with = |prose: &str| {
        parse(&(format!("---\n{front}---\n# {title}\n\n{prose}").trim_end().to_owned() + "\n"))
    };
    // Prose that would be taken for part of the spec becomes a quotation, which never is.
    let quoted = || prose.lines().fold(String::new(), |all, line| all + "> " + line + "\n");
    with(&prose).or_else(|_| with(&quoted())).map(Some)
}
