//! `verifier.md`. A planner reads it by its headings, so every one is always there.

use super::completion;
use super::markdown::{Page, number};
use crate::report::model::{
    Assignment, Basis, Conclusion, Issue, Mark, Report, Severity, Source, State,
};
use crate::text::{self, count};

/// Past this many lines of issues, the remaining Low ones are only counted.
const DETAILED_LINES: usize = 100;
pub(super) const COUNTS: [&str; 4] = ["Total", "Passing", "Failing", "Skipped"];
const SUMMARY_CHARS: usize = 200;
const EXCERPT_LINES: usize = 20;

pub fn document(report: &Report) -> String {
    let mut page = Page::new("Verification Report");
    for section in [summary, build, tests, tasks, feature, issues, tensions, actions, scope] {
        section(&mut page, report);
    }
    page.finish()
}

fn summary(page: &mut Page, report: &Report) {
    let reason = match (completion::reason(report), report.result) {
        (reason, _) if reason.is_empty() => "no file reports a failing status".to_owned(),
        (gap, Conclusion::Done) => {
            format!("{gap}, and the rest pass with no Critical or High issue")
        }
        (reason, _) => reason,
    };
    let unassigned =
        report.actions.iter().filter(|action| action.assignment.tasks.is_empty()).count();
    let mut text = format!(
        "The result for {} is {}: {reason}. Issues: {}. It leaves {} and {} ({unassigned} unassigned).",
        report.feature,
        report.result,
        report.issue_counts(),
        count(report.tensions.len(), "unresolved tension"),
        count(report.actions.len(), "actionable item"),
    );
    let critical = report.issues.iter().filter(|issue| issue.severity == Severity::Critical);
    let critical: Vec<String> = critical.map(|issue| issue.findings[0].title.clone()).collect();
    if !critical.is_empty() {
        text += &format!(" Critical: {}.", first_few(&critical));
    }
    page.heading(2, "Summary").paragraph(&text);
}

fn first_few(items: &[String]) -> String {
    text::some_of(&items.iter().map(|item| text::cut(item, SUMMARY_CHARS)).collect::<Vec<_>>())
}

/// A count and the first few items. With no items from an unread file, it is "unknown", not "None".
fn listing(report: &Report, source: Source, items: &[String], none: &str) -> String {
    match (items.len(), report.file(source).warning()) {
        (0, Some(_)) => "unknown".into(),
        (0, None) => none.into(),
        (n, _) => format!("{n} — {}", first_few(items)),
    }
}

fn build(page: &mut Page, report: &Report) {
    let build = &report.build;
    let environment = Some(build.environment.join("; ")).filter(|text| !text.is_empty());
    page.heading(2, "Build Results")
        .field("Status", &report.file(Source::Build).state.to_string())
        .field("Build System", &number(build.system.as_ref()))
        .field("Errors", &listing(report, Source::Build, &build.errors, "None"))
        .field("Warnings", &listing(report, Source::Build, &build.warnings, "None"))
        .field("Environment", &number(environment));
}

fn tests(page: &mut Page, report: &Report) {
    let tests = &report.tests;
    let counts = [tests.total, tests.passing, tests.failing, tests.skipped].map(|count| {
        number(count) + if tests.partial && count.is_some() { " or more" } else { "" }
    });
    page.heading(2, "Test Results")
        .field("Status", &report.file(Source::Tests).state.to_string())
        .fields(0, &[0, 1, 2, 3].map(|at| (COUNTS[at], counts[at].as_str())))
        .field("Duration", &number(tests.duration.as_ref()))
        .field(
            "Cross-Task Integration Issues",
            &listing(report, Source::Tests, &tests.cross_task, "None"),
        )
        .heading(3, "Failing Test Details");
    for test in &tests.failures {
        let excerpt: Vec<&str> = test.excerpt.lines().take(EXCERPT_LINES).collect();
        page.heading(4, &test.name).field("File", &number(test.file.as_ref()));
        if !test.message.is_empty() {
            page.field("Message", &test.message);
        }
        page.verbatim("Stack Trace", &excerpt.join("\n"));
    }
    page.or_none();
}

fn tasks(page: &mut Page, report: &Report) {
    page.heading(2, "Per-Task Verification").table(&["Task ID", "Status", "Issues"]);
    let tasks = || report.tasks.iter().filter(|task| !task.id.is_empty());
    for task in tasks() {
        let issues = if task.issues.is_empty() { "None" } else { &task.issues };
        page.row(&[&task.id, task_word(task.status), issues]);
    }
    page.heading(3, "Failing Task IDs");
    let mut listed = std::collections::HashSet::new();
    for task in tasks().filter(|task| matches!(task.status, Mark::Failed | Mark::Partial)) {
        listed.insert(&task.id);
        let reason = if task.issues.is_empty() { task_word(task.status) } else { &task.issues };
        page.bullet(0, &format!("Task {}: {reason}", task.id));
    }
    // A planner may read only this section, so add the tasks that the other files blame.
    for action in report.actions.iter().filter(|action| action.priority <= Severity::High) {
        for id in action.assignment.tasks.iter().filter(|id| listed.insert(id)) {
            let reason = text::cut(&action.text, SUMMARY_CHARS);
            page.bullet(0, &format!("Task {id}: per {}, {reason}", sources(&action.sources)));
        }
    }
    page.or_none();
}

pub(super) fn task_word(mark: Mark) -> &'static str {
    match mark {
        Mark::Passed => "verified",
        Mark::Partial => "partially-verified",
        Mark::Failed => "failed",
        Mark::Unknown => "unknown",
    }
}

fn feature(page: &mut Page, report: &Report) {
    let level = &report.feature_level;
    let [met, partial, unmet] = [Mark::Passed, Mark::Partial, Mark::Failed]
        .map(|mark| completion::criteria(report, &[mark]));
    let regressions: Vec<String> =
        level.regressions.iter().map(|check| check.title.clone()).collect();
    page.heading(2, "Feature-Level Verification")
        .field("Overall Readiness", &number(level.readiness))
        .field(
            "Acceptance Criteria",
            &format!("{met} met, {partial} partially-met, {unmet} not-met"),
        )
        .field("Regressions", &listing(report, Source::Feature, &regressions, "None detected"));
}

fn sources(sources: &[Source]) -> String {
    sources.iter().map(Source::to_string).collect::<Vec<_>>().join(", ")
}

fn issues(page: &mut Page, report: &Report) {
    page.heading(2, "Issues Summary");
    let mut lines = 0;
    for severity in Severity::ALL {
        page.heading(3, &severity.to_string());
        let mut left_out = 0;
        for one in report.issues.iter().filter(|issue| issue.severity == severity) {
            if severity == Severity::Low && lines >= DETAILED_LINES {
                left_out += 1;
            } else {
                lines += issue(page, one);
            }
        }
        if left_out > 0 {
            let more = count(left_out, "more Low issue");
            page.paragraph(&format!(
                "Not detailed here: {more}. Actionable Items lists every one."
            ));
        }
        page.or_none();
    }
}

/// Returns how many lines it took.
fn issue(page: &mut Page, issue: &Issue) -> usize {
    let first = &issue.findings[0];
    let mut titles: Vec<String> =
        issue.findings.iter().map(|finding| finding.title.clone()).collect();
    titles.retain(|title| *title != first.title);
    titles.dedup();
    let details = [
        ("Sources", sources(&issue.sources)),
        ("Task", task_ids(&issue.assignment)),
        ("Severity", if first.severity.is_none() { "not stated".into() } else { String::new() }),
        ("What", first.what.clone()),
        ("Where", first.place.clone()),
        ("Impact", first.impact.clone()),
        ("Suggested Action", first.action.clone()),
        ("Also Reported As", titles.join("; ")),
    ];
    page.bullet(0, &first.title);
    let details = details.iter().filter(|(_, value)| !value.is_empty());
    details.fold(1, |lines, (key, value)| {
        page.fields(1, &[(key, value)]);
        lines + 1
    })
}

fn tensions(page: &mut Page, report: &Report) {
    page.heading(2, "Unresolved Tensions");
    for (at, tension) in report.tensions.iter().enumerate() {
        page.heading(3, &format!("Tension {}: {}", at + 1, tension.category));
        for side in &tension.sides {
            page.verbatim(&side.source.to_string(), &side.quote);
        }
    }
    page.or_none();
}

fn task_ids(assignment: &Assignment) -> String {
    if assignment.tasks.is_empty() { "unassigned".into() } else { assignment.tasks.join(", ") }
}

fn actions(page: &mut Page, report: &Report) {
    page.heading(2, "Actionable Items").table(&[
        "Priority",
        "Task ID",
        "Action Required",
        "Source",
    ]);
    for action in &report.actions {
        let assignment = &action.assignment;
        let how = match (assignment.basis, &assignment.candidates[..]) {
            (Basis::FailingTest, _) => " (mapped by failing test)".into(),
            (Basis::TouchedFile, _) => " (mapped by touched file)".into(),
            (Basis::ImpactPath, _) => " (mapped by impact path)".into(),
            (_, []) => String::new(),
            (_, candidates) => format!(" (fits tasks {})", candidates.join(", ")),
        };
        let source = sources(&action.sources) + &how;
        page.row(&[&action.priority.to_string(), &task_ids(assignment), &action.text, &source]);
    }
}

fn scope(page: &mut Page, report: &Report) {
    page.heading(2, "Verification Scope");
    for file in &report.files {
        let word = match file.state {
            State::Missing => "missing",
            State::Empty => "contributed (empty)",
            State::Unreadable => "contributed (status unreadable)",
            State::Error => "contributed (reports ERROR)",
            _ => "contributed",
        };
        page.field(&file.source.to_string(), word);
    }
    for warning in &report.warnings {
        page.paragraph(&format!("Warning: {warning}."));
    }
}
