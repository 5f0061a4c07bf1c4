//! The prompt of an iteration, from a template that the user can replace. Pure.

use std::borrow::Cow;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde::Serialize;

use crate::error::{Code, Result};
use crate::gate::bead::left_out::{self, LeftOut};
use crate::loops::integrations::PlanProgress;
use crate::loops::state::State;
use crate::loops::state::guidance::Guidance;
use crate::loops::state::inputs::FrozenInputs;
use crate::loops::state::record::Findings;
use crate::loops::state::review::Answer;
use crate::markdown::{code, fence};
use crate::model::{BeadId, BranchName, Cause, CriterionResult, Status};
use crate::spec::{Config, Criterion, Severity};
use crate::text;

pub const TEMPLATE: &str = include_str!("../../../templates/prompt.md");
pub const TEMPLATE_FILE: &str = ".ralph/prompts/template.md";
/// Failures past this many are named without their output.
const MAX_EXCERPTS: usize = 8;

/// What the prompt tells of the repository.
#[derive(Default)]
pub struct Found {
    pub last_commit: LastCommit,
    pub left_out: Vec<LeftOut>,
    /// Whether the user has a `commit-msg` hook.
    pub checks_messages: bool,
}

#[derive(Default, Serialize)]
pub struct LastCommit {
    pub id: String,
    pub message: String,
}

#[derive(Serialize)]
struct Failed<'a> {
    name: &'a str,
    severity: Severity,
    command: Option<&'a str>,
    message: &'a str,
    excerpt: &'a str,
    log: Option<&'a str>,
}

#[derive(Serialize)]
struct Context<'a> {
    bead: &'a BeadId,
    title: &'a str,
    task: &'a str,
    target: &'a BranchName,
    iteration: u32,
    max_iterations: u32,
    criteria: Vec<&'a Criterion>,
    protect: Vec<&'a String>,
    promise: Option<&'a str>,
    last_commit: &'a LastCommit,
    failures: Vec<Failed<'a>>,
    problem: Option<&'a str>,
    problem_output: Option<&'a str>,
    conflicts: Vec<&'a str>,
    plans: &'a [PlanProgress],
    passing: bool,
    promised: bool,
    echoed: bool,
    timed_out: bool,
    crashed: bool,
    denied: &'a [String],
    unwritable: Vec<Cow<'a, str>>,
    left_out: String,
    checks_messages: bool,
    wants_proof: bool,
    /// Only findings about tests, checks or the proof are left, which the agent may explain.
    may_explain: bool,
    /// What the reviewer misses.
    unmet: Vec<&'a Answer>,
}

fn failures(findings: &Findings) -> Vec<Failed<'_>> {
    let mut failed: Vec<&CriterionResult> = (findings.criteria.iter())
        .chain(&findings.failed_tasks)
        .filter(|result| result.status == Status::Failed)
        .filter(|result| {
            !matches!(result.cause, Some(Cause::NeedsSignOff | Cause::NeedsReview | Cause::OnHold))
        })
        .filter(|result| !result.holds() || findings.for_agent.contains(&result.name))
        .collect();
    failed.sort_by_key(|result| !result.blocks());
    let numbered = failed.into_iter().enumerate();
    numbered
        .map(|(index, result)| Failed {
            name: &result.name,
            severity: result.severity,
            command: result.command.as_deref(),
            message: &result.output,
            excerpt: if index < MAX_EXCERPTS { &result.excerpt } else { "" },
            log: result.log.as_deref(),
        })
        .collect()
}

pub fn build(
    inputs: &FrozenInputs,
    state: &State,
    config: &Config,
    found: &Found,
) -> Result<String> {
    let nothing = Findings::default();
    let findings = state.progress.findings.as_ref().unwrap_or(&nothing);
    let unjudged = inputs.integrations.progress_at_start();
    let context = Context {
        bead: &state.bead,
        title: &state.settings.title,
        task: inputs.task.trim(),
        target: &state.settings.target,
        iteration: state.progress.iteration + 1,
        max_iterations: state.settings.limits.max_iterations,
        criteria: config.criteria.iter().chain(&inputs.spec.criteria).collect(),
        protect: config.protect.iter().chain(&inputs.spec.protect).collect(),
        promise: inputs.promise.as_deref(),
        last_commit: &found.last_commit,
        left_out: left_out::in_words(&found.left_out),
        checks_messages: found.checks_messages,
        unwritable: state.progress.unwritable.iter().map(|path| path.to_string_lossy()).collect(),
        crashed: state.progress.last.is_cut_short && !state.progress.last.timed_out,
        failures: failures(findings),
        problem: findings.problem.as_deref(),
        problem_output: findings.problem_output.as_deref(),
        conflicts: state.progress.conflicts.iter().map(|conflict| conflict.path.as_str()).collect(),
        plans: if findings.plans.is_empty() { &unjudged } else { &findings.plans },
        passing: state.progress.is_green() || findings.is_held(),
        wants_proof: inputs.spec.prove.unwrap_or(!inputs.spec.criteria.is_empty()),
        may_explain: findings.is_held() && !findings.for_agent.is_empty(),
        unmet: state.progress.review.unmet().collect(),
        promised: state.progress.last.promised,
        echoed: state.progress.last.echoed,
        timed_out: state.progress.last.timed_out,
        denied: &state.progress.last.denied,
    };
    render(&inputs.template, &context)
}

pub fn render(template: &str, context: &impl Serialize) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
    environment.add_filter("code", |text: &str| code(text));
    environment.add_filter("fence", |text: &str| fence(text));
    let context = Value::from(Serde(context));
    let prompt = environment.render_str(template, context).map_err(|error| {
        let problem = text::one_line(&error.to_string().replace("(in <string>:", "(line "));
        Code::ConfigInvalid
            .because(format!("the prompt template cannot be used: {problem}"))
            .hint("fix it; `git ralph loop template` prints the built-in one")
    })?;
    // An agent's command may make the prompt an argument, which cannot hold a NUL.
    Ok(prompt.replace('\0', "").trim_end().to_owned() + "\n")
}

/// It follows the template instead of being part of it, so that no template can leave it out.
pub fn guidance(guidance: &Guidance) -> String {
    const HEADING: &str = "\n# Guidance from the user\n\nFollow it. Where two parts disagree, \
        the later one holds. It does not change the acceptance criteria.\n";
    let notes = guidance.notes.iter().map(|note| match &note.question {
        Some(question) => format!("\nYou asked: {question}\nThe answer: {}\n", note.text),
        None => format!("\n{}\n", note.text),
    });
    if guidance.notes.is_empty() {
        String::new()
    } else {
        notes.fold(HEADING.into(), |all, note| all + &note)
    }
}
