//! How a loop stands or ended, in Markdown, for the terminal and for an Archon task. Pure.

use super::markdown::{code, dollars, escape, span};
use super::state::record::{Findings, Iteration};
use super::state::{State, Status, decide};
use crate::error::Code;
use crate::model::{Cause, CriterionResult, Event, EventKind};
use crate::spec::Severity;
use crate::text::quote;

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
        Severity::Required => "❌",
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
    let Some(findings) = &state.findings else { return "Not run yet".to_owned() };
    let problem = findings.problem.iter().map(|problem| format!("- ❌ {}\n", escape(problem)));
    let results = findings.criteria.iter().map(|result| result_line(result, &findings.criteria));
    let lines: String = problem.chain(results).collect();
    if findings.passed() && !findings.verifies() {
        return lines + "- ⚠️ There are no required criteria, so the work is unverified\n";
    }
    if state.unproven {
        return lines + "- ⚠️ No required criterion fails without the work, so it is unproven\n";
    }
    lines
}

fn tests_passing(state: &State) -> String {
    let tests = state.findings.as_ref().and_then(Findings::tests);
    tests.map_or_else(|| "unknown".to_owned(), |tests| format!("{}/{}", tests.passed, tests.total))
}

fn cost_line(state: &State) -> String {
    state.cost_usd.map(|cost| format!("- Cost: {}\n", dollars(cost))).unwrap_or_default()
}

/// What a running loop shows in its Archon task.
pub fn progress(state: &State, last: Option<&Iteration>) -> String {
    let (n, of) = (state.iteration, state.limits.max_iterations);
    let percent = state.findings.as_ref().map_or(0, |findings| findings.tally().percent());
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
        format!("---\nUpdated: {}\n", state.last_updated),
    ]
    .concat()
}

/// The command to run next, for the loop or for its bead.
pub fn next_command(state: &State) -> Option<String> {
    let (bead, limits) = (quote(&state.bead), &state.limits);
    let mut more = String::new();
    if state.iteration >= limits.max_iterations {
        more += " --add-iterations 50";
    }
    if limits.max_time_ms.is_some_and(|limit| state.elapsed_ms >= limit) {
        more += &format!(" --max-time {}m", state.elapsed_ms / 30_000 + 1);
    }
    if decide::is_over_budget(state) {
        more += &format!(" --max-cost {:.2}", (state.cost_usd.unwrap_or(0.0) * 2.0).max(0.01));
    }
    let no_commits = state.error.as_ref().is_some_and(|error| error.code == Code::NoCommits);
    let resume = format!("git ralph loop resume {bead}");
    Some(match (state.status, &state.landing) {
        // Nothing was changed, so there is nothing to try again.
        (Status::Complete, _) if no_commits => return None,
        (Status::Complete, Some(landing)) => landing.reason.as_ref().map(|_| resume)?,
        (Status::Complete, None) if state.is_unverified() || state.file_count == 0 => return None,
        (Status::Complete, None) => format!("git ralph merge {bead}"),
        _ => resume + &more,
    })
}

/// For the log: `blocked: Which database?`.
pub fn line(state: &State) -> String {
    format!("{}: {}", state.status.seen(false), cause(state))
}

fn cause(state: &State) -> &str {
    state.error.as_ref().map_or(&state.reason, |failure| &failure.message)
}

/// That the loop has ended.
pub fn event(state: &State) -> Event {
    let ended = EventKind::LoopEnded {
        status: state.status.seen(false).to_string(),
        reason: cause(state).to_owned(),
        next: next_command(state),
        summary: ending(state),
        failure: state.failure(),
    };
    ended.of(std::slice::from_ref(&state.bead))
}

pub fn ending(state: &State) -> String {
    let next = next_command(state).as_deref().map(code).unwrap_or_default();
    let mut footer = String::new();
    let body = match state.status {
        Status::Complete => complete(state, &next),
        Status::Blocked => {
            footer += &format!("Blocked: {}\n", state.last_updated);
            blocked(state, &next)
        }
        Status::MaxIterationsReached => {
            footer += &format!("Max Iterations: {}\n", state.limits.max_iterations);
            stopped(state, &next)
        }
        _ => stopped(state, &next),
    };
    footer += &format!("Loop ID: {}\n", escape(&state.bead));
    if let Some(task) = &state.mirrored.task_id {
        let how = match state.task_status() {
            _ if state.mirrored.behind => "not yet updated",
            "done" => "Done",
            "review" => "Review",
            "todo" => "To do",
            _ => "Doing",
        };
        footer += &format!("Archon Task: {} ({how})\n", escape(task));
    }
    let changed = match state.spec_changed {
        true => "⚠️ The spec changed while the loop ran. The criteria from its start applied.\n\n",
        false => "",
    };
    format!("{body}{changed}---\n{footer}")
}

fn complete(state: &State, next: &str) -> String {
    let findings = state.findings.as_ref();
    let mut rows = vec![
        ("Total Iterations", state.iteration.to_string()),
        ("Total Duration", span(state.elapsed_ms)),
        ("Files Changed", state.file_count.to_string()),
    ];
    rows.extend(
        findings.and_then(Findings::tests).map(|_| ("Tests Passing", tests_passing(state))),
    );
    rows.extend(findings.and_then(Findings::coverage).map(|n| ("Test Coverage", format!("{n}%"))));
    rows.extend(state.cost_usd.map(|cost| ("Total Cost", dollars(cost))));
    rows.extend(state.tokens.map(|it| ("Tokens", format!("{} in, {} out", it.input, it.output))));
    let rows = rows.iter().map(|(metric, value)| format!("| {metric} | {value} |\n"));
    let table =
        rows.fold("| Metric | Value |\n|--------|-------|\n".to_owned(), |all, row| all + &row);
    let (target, branch) = (&state.target, &state.branch);
    let review = code(&format!("git diff {}", quote(&format!("{target}...{branch}"))));
    let steps = match state.landing.as_ref().map(|landing| (&landing.commit, &landing.reason)) {
        Some((Some(commit), _)) => format!("- Landed on {} as {}", escape(target), commit.short()),
        Some((_, Some(reason))) if reason == "target_red" => {
            format!("- {} fails its own criteria. Fix it, then land this: {next}", escape(target))
        }
        Some(_) => format!("- It did not land. Fix the cause, then try again: {next}"),
        None if next.is_empty() => format!("- Review changes: {review}"),
        None => format!("- Review changes: {review}\n- Land them: {next}"),
    };
    let unverified = if state.is_unverified() { " (unverified)" } else { "" };
    [
        format!("## ✅ Ralph Loop Complete{unverified}\n\n"),
        section("Task", &format!("**{}**", escape(&state.title))),
        section("Results", &table),
        section("What Was Built", &list(&state.attempts)),
        section("Files Changed", &list(&state.files_changed)),
        section("Validation", &validation(state)),
        section("Next Steps", &steps),
    ]
    .concat()
}

fn denied(state: &State) -> String {
    match state.last.denied.as_slice() {
        [] => String::new(),
        denied => section("Denied to the Agent", &list(denied)),
    }
}

fn blocked(state: &State, next: &str) -> String {
    let blocking = state.findings.iter().flat_map(Findings::blocking);
    let approve = |result: &CriterionResult| {
        let bead = quote(result.bead.as_ref().unwrap_or(&state.bead));
        let command = code(&format!("git ralph approve {bead} {}", quote(&result.name)));
        format!("- A person checks the work and signs off: {command}\n")
    };
    let steps = match state.last.blocker {
        Some(_) => {
            let tell = code(&format!("git ralph loop tell {} TEXT", quote(&state.bead)));
            format!("- Remove the blocker\n- Or answer the agent: {tell}\n")
        }
        None => blocking.filter(|r| r.cause == Some(Cause::NeedsSignOff)).map(approve).collect(),
    };
    let spent = format!(
        "- Iterations: {}\n- Duration: {}\n{}",
        state.iteration,
        span(state.elapsed_ms),
        cost_line(state)
    );
    [
        "## ⚠️ Ralph Loop Blocked\n\n".to_owned(),
        section("Blocker", &paragraph(&state.reason)),
        section("What Was Attempted", &list(&state.attempts)),
        denied(state),
        section("Suggested Next Steps", &format!("{steps}- Then go on: {next}")),
        section("Loop Stats", &spent),
    ]
    .concat()
}

fn stopped(state: &State, next: &str) -> String {
    let raise = "Resume with higher limit";
    let (heading, advice, option) = match state.status {
        Status::MaxIterationsReached => ("Max Iterations Reached", trend(state), raise),
        Status::MaxTimeReached => ("Time Limit Reached", trend(state), raise),
        Status::MaxCostReached => ("Cost Limit Reached", trend(state), raise),
        Status::Paused => ("Loop Paused for Review", "Read the commits so far.", "Resume"),
        Status::Stalled => ("Loop Stalled", "Check that the agent may edit files.", "Resume"),
        Status::RateLimited => ("Loop Rate Limited", "Wait for the limit to reset.", "Resume"),
        Status::AgentFailed => ("Agent Failed", "Fix what the agent reports.", "Resume"),
        Status::TargetRed => ("Target Is Red", "Fix the target first.", "Resume"),
        Status::Cancelled => ("Loop Cancelled", "The work so far is kept.", "Resume"),
        _ => ("Loop Interrupted", "The work so far is kept.", "Resume"),
    };
    let met = state.findings.as_ref().map_or_else(
        || "unknown".to_owned(),
        |findings| {
            let tally = findings.tally();
            format!("{}/{}{}", tally.done, tally.total, findings.skipped_note())
        },
    );
    let now = format!(
        "- Iterations: {}\n- Duration: {}\n{}- Tests Passing: {}\n- Criteria Met: {met}\n",
        state.iteration,
        span(state.elapsed_ms),
        cost_line(state),
        tests_passing(state)
    );
    let why = if state.reason.is_empty() { String::new() } else { paragraph(&state.reason) + "\n" };
    let options =
        format!("1. {option}: {next}\n2. Review and continue manually\n3. Reassess the task scope");
    [
        format!("## ⚠️ Ralph {heading}\n\n{why}"),
        section("Progress Made", &list(&state.attempts)),
        section("Current State", &now),
        denied(state),
        section("Recommendation", advice),
        section("Options", &options),
    ]
    .concat()
}

fn trend(state: &State) -> &'static str {
    match &state.findings {
        Some(findings) if findings.passed() => {
            "The criteria pass, but the agent has not declared the task done: review the work."
        }
        _ if state.streaks.unchanged > 0 => {
            "The last iteration changed nothing: look at the failures before spending more."
        }
        _ => "The agent was still at work: a higher limit may be enough.",
    }
}
