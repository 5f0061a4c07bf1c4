//! How a loop stands or ended, in Markdown, for the terminal and for an Archon task. Pure.

use crate::agent::confine;
use crate::loops::integrations::task_status;
use crate::loops::state::State;
use crate::loops::state::ending::{Delivery, Ending, Status};
use crate::loops::state::record::{Findings, Iteration};
use crate::markdown::{code, escape};
use crate::model::{CriterionResult, Reason};
use crate::overview::next::Next;
use crate::spec::Severity;
use crate::text::{self, dollars, quote, span};

const LISTED: usize = 30;

/// Indented, so that no line of an agent's can pose as one of ours.
pub fn paragraph(text: &str) -> String {
    format!("  {}\n", escape(text))
}

pub fn section(title: &str, body: &str) -> String {
    format!("### {title}\n{}\n\n", if body.is_empty() { "None" } else { body.trim_end() })
}

fn list(items: &[String]) -> String {
    let lines = items.iter().take(LISTED).map(|item| "- ".to_owned() + &escape(item) + "\n");
    lines.collect::<String>() + if items.len() > LISTED { "- …\n" } else { "" }
}

fn result_line(result: &CriterionResult, all: &[CriterionResult]) -> String {
    let mut label = match result.name.as_str() {
        "build" => "Build".to_owned(),
        "test" => "Tests".to_owned(),
        "lint" => "Lint".to_owned(),
        name => escape(name),
    };
    if result.repository_wide
        && all.iter().any(|other| !other.repository_wide && other.name == result.name)
    {
        label += " (repository-wide)";
    }
    if result.status == crate::model::Status::Skipped {
        return format!("- {label}: Skipped, because of another failure\n");
    }
    let passed = result.status == crate::model::Status::Passed;
    let mark = match result.severity {
        _ if passed => "✅",
        Severity::Required if !result.holds() => "❌",
        _ => "⚠️",
    };
    let detail = match &result.tests {
        Some(tests) if passed || tests.failed > 0 => {
            format!("{}/{} passing", tests.passed, tests.total)
        }
        _ if passed => "Success".to_owned(),
        _ if result.output.is_empty() => "Failed".to_owned(),
        _ => escape(&result.output),
    };
    format!("- {label}: {mark} {detail}\n")
}

pub fn validation(state: &State) -> String {
    let Some(findings) = &state.progress.findings else { return "Not run yet".to_owned() };
    let problem = findings.problem.iter().map(|problem| format!("- ❌ {}\n", escape(problem)));
    let results = findings.criteria.iter().map(|result| result_line(result, &findings.criteria));
    let lines: String = problem.chain(results).collect();
    if findings.passed() && !findings.verifies() {
        return lines + "- ⚠️ There are no required criteria, so the work is unverified\n";
    }
    if state.progress.unproven && findings.passed() {
        return lines + "- ⚠️ No required criterion fails without the work, so it is unproven\n";
    }
    lines
}

fn tests_passing(state: &State) -> String {
    let tests = state.progress.findings.as_ref().and_then(Findings::tests);
    tests.map_or_else(|| "unknown".to_owned(), |tests| format!("{}/{}", tests.passed, tests.total))
}

fn cost_line(state: &State) -> String {
    state.progress.cost_usd.map(|cost| format!("- Cost: {}\n", dollars(cost))).unwrap_or_default()
}

/// What a running loop shows in its Archon task.
pub fn progress(state: &State, last: Option<&Iteration>) -> String {
    let n = state.progress.iteration;
    let of = state.settings.limits.max_iterations;
    let percent = state.progress.findings.as_ref().map_or(0, |findings| findings.tally().percent());
    let status = format!(
        "- Iteration: {n}\n- Progress: {percent}%\n- Tests: {} passing\n",
        tests_passing(state)
    );
    [
        format!("## Ralph Progress ({n}/{of})\n\n"),
        section("Status", &status),
        section("Recent Work", &last.map(|last| paragraph(&last.summary)).unwrap_or_default()),
        section(
            "Files Changed This Iteration",
            &last.map(|last| list(&last.files_changed)).unwrap_or_default(),
        ),
        section("Validation", &validation(state)),
        format!("---\nUpdated: {}\n", state.progress.last_updated),
    ]
    .concat()
}

pub fn ending(state: &State, step: Option<&Next>) -> String {
    let next = step.map(|next| code(&next.command)).unwrap_or_default();
    let mut footer = String::new();
    let body = match state.status(false) {
        Status::Complete => complete(state, &next),
        Status::Blocked => {
            footer += &format!("Blocked: {}\n", state.progress.last_updated);
            blocked(state, &next)
        }
        Status::Held => parked(state, "⚠️ Ralph Loop Held", &format!("- A person decides: {next}")),
        Status::Waiting => {
            parked(state, "Ralph Loop Waiting", &format!("- Go on with what it waits for: {next}"))
        }
        Status::MaxIterationsReached => {
            footer += &format!("Max Iterations: {}\n", state.settings.limits.max_iterations);
            stopped(state, &next)
        }
        _ => stopped(state, &next),
    };
    footer += &format!("Loop ID: {}\n", escape(&state.bead));
    if let Some(task) = &state.outside.task_id {
        let how = match task_status(state) {
            _ if state.outside.behind => "not yet updated",
            "done" => "Done",
            "review" => "Review",
            "todo" => "To do",
            _ => "Doing",
        };
        footer += &format!("Archon Task: {} ({how})\n", escape(task));
    }
    let changed = match state.progress.spec_changed {
        true => "⚠️ The spec changed while the loop ran. The criteria from its start applied.\n\n",
        false => "",
    };
    format!("{body}{changed}---\n{footer}")
}

fn complete(state: &State, next: &str) -> String {
    let findings = state.progress.findings.as_ref();
    let mut rows = vec![
        ("Total Iterations", state.progress.iteration.to_string()),
        ("Total Duration", span(state.progress.elapsed_ms)),
        ("Files Changed", state.progress.file_count.to_string()),
    ];
    rows.extend(
        findings.and_then(Findings::tests).map(|_| ("Tests Passing", tests_passing(state))),
    );
    rows.extend(findings.and_then(Findings::coverage).map(|n| ("Test Coverage", format!("{n}%"))));
    rows.extend(state.progress.cost_usd.map(|cost| ("Total Cost", dollars(cost))));
    rows.extend(
        state
            .progress
            .tokens
            .map(|tokens| ("Tokens", format!("{} in, {} out", tokens.input, tokens.output))),
    );
    let rows = rows.iter().map(|(metric, value)| format!("| {metric} | {value} |\n"));
    let table =
        rows.fold("| Metric | Value |\n|--------|-------|\n".to_owned(), |all, row| all + &row);
    let target = &state.settings.target;
    let branch = &state.settings.branch;
    let review = code(&format!("git diff {}", quote(&format!("{target}...{branch}"))));
    let steps = match state.delivery() {
        Some(Delivery::Landed { commit, .. }) => {
            format!("- Landed on {} as {}", escape(target), commit.short())
        }
        Some(Delivery::Proposed { pull_request, .. }) => {
            format!("- Review it at {}", escape(pull_request))
        }
        Some(Delivery::Refused { reason: Reason::TargetRed, .. }) => {
            format!("- {} fails its own criteria. Fix it, then land this: {next}", escape(target))
        }
        Some(Delivery::Refused { .. }) => {
            format!("- It did not land. Fix the cause, then try again: {next}")
        }
        _ if next.is_empty() || next == review || state.progress.file_count == 0 => {
            format!("- Review changes: {review}")
        }
        _ => format!("- Review changes: {review}\n- Land them: {next}"),
    };
    let unverified = if state.is_unverified() { " (unverified)" } else { "" };
    [
        format!("## ✅ Ralph Loop Complete{unverified}\n\n"),
        section("Task", &format!("**{}**", escape(&state.settings.title))),
        section("Results", &table),
        section("What Was Built", &list(&state.progress.attempts)),
        section("Files Changed", &list(&state.progress.files_changed)),
        section("Validation", &validation(state)),
        section("Next Steps", &steps),
    ]
    .concat()
}

fn parked(state: &State, heading: &str, steps: &str) -> String {
    [
        format!("## {heading}\n\n{}\n", paragraph(state.reason())),
        section("What Was Built", &list(&state.progress.attempts)),
        section("Validation", &validation(state)),
        section("Next Steps", steps),
    ]
    .concat()
}

fn denied(state: &State) -> String {
    let mut denied = state.progress.last.denied.clone();
    for path in &state.progress.unwritable {
        denied.push(format!(
            "Writing to {}; to allow it: {}",
            path.display(),
            confine::command_to_allow(path)
        ));
    }
    if denied.is_empty() { String::new() } else { section("Denied to the Agent", &list(&denied)) }
}

fn blocked(state: &State, next: &str) -> String {
    let tell = code(&format!("git ralph loop tell {} TEXT", quote(&state.bead)));
    let steps = format!("- Remove the blocker\n- Or answer the agent: {tell}\n");
    let spent = format!(
        "- Iterations: {}\n- Duration: {}\n{}",
        state.progress.iteration,
        span(state.progress.elapsed_ms),
        cost_line(state)
    );
    [
        "## ⚠️ Ralph Loop Blocked\n\n".to_owned(),
        section("Blocker", &paragraph(state.reason())),
        section("What Was Attempted", &list(&state.progress.attempts)),
        denied(state),
        section("Suggested Next Steps", &format!("{steps}- Then go on: {next}")),
        section("Loop Stats", &spent),
    ]
    .concat()
}

fn stopped(state: &State, next: &str) -> String {
    let raise = "Resume with higher limit";
    let (heading, advice, option) = match state.status(false) {
        Status::MaxIterationsReached => ("Max Iterations Reached", trend(state), raise),
        Status::MaxTimeReached => ("Time Limit Reached", trend(state), raise),
        Status::MaxCostReached => ("Cost Limit Reached", trend(state), raise),
        Status::Paused => ("Loop Paused for Review", "Read the commits so far.", "Resume"),
        Status::Stalled if state.progress.refused.is_some() => {
            ("Loop Stalled", "Fix what the hook reports; `git ralph summary` shows it.", "Resume")
        }
        Status::Stalled => ("Loop Stalled", "Check that the agent may edit files.", "Resume"),
        Status::RateLimited => ("Loop Rate Limited", "Wait for the limit to reset.", "Resume"),
        Status::AgentFailed => ("Agent Failed", "Fix what the agent reports.", "Resume"),
        Status::TargetRed => ("Target Is Red", "Fix the target first.", "Resume"),
        Status::Cancelled => ("Loop Cancelled", "The work so far is kept.", "Resume"),
        _ => ("Loop Interrupted", "The work so far is kept.", "Resume"),
    };
    let met = state.progress.findings.as_ref().map_or_else(
        || "unknown".to_owned(),
        |findings| {
            let tally = findings.tally();
            format!("{}/{}{}", tally.done, tally.total, findings.skipped_note())
        },
    );
    let now = format!(
        "- Iterations: {}\n- Duration: {}\n{}- Tests Passing: {}\n- Criteria Met: {met}\n",
        state.progress.iteration,
        span(state.progress.elapsed_ms),
        cost_line(state),
        tests_passing(state)
    );
    let why = match &state.ending {
        Some(Ending::Error { failure }) => paragraph(&failure.with_detail()) + "\n",
        Some(Ending::AgentFailed { reason, said }) => {
            paragraph(&format!("{reason}; {}", text::gist(said))) + "\n"
        }
        Some(ending) => paragraph(ending.reason()) + "\n",
        None => String::new(),
    };
    let options =
        format!("1. {option}: {next}\n2. Review and continue manually\n3. Reassess the task scope");
    [
        format!("## ⚠️ Ralph {heading}\n\n{why}"),
        section("Progress Made", &list(&state.progress.attempts)),
        section("Current State", &now),
        denied(state),
        section("Recommendation", advice),
        section("Options", &options),
    ]
    .concat()
}

fn trend(state: &State) -> &'static str {
    match &state.progress.findings {
        Some(findings) if findings.passed() => {
            "The criteria pass, but the agent has not declared the task done: review the work."
        }
        _ if state.progress.streaks.unchanged > 0 => {
            "The last iteration changed nothing: look at the failures before spending more."
        }
        _ => "The agent was still at work: a higher limit may be enough.",
    }
}
