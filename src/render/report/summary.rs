//! `verify --format markdown`: for a pull request or a job summary.

use super::Judged;
use super::markdown::Page;
use crate::model::{CriterionResult, Status, Verdict};

pub fn document(judged: &[Judged<'_>]) -> String {
    let mut page = Page::new("Verification");
    if judged.is_empty() {
        page.paragraph("There is no open bead to verify.");
    }
    for (name, outcome) in judged {
        match outcome {
            Ok(verdict) => section(&mut page, name, verdict),
            Err(failure) => {
                page.heading(2, &format!("{name}: ERROR"))
                    .field("Code", &failure.code.to_string())
                    .field("Reason", &failure.message);
                if let Some(hint) = &failure.hint {
                    page.field("Hint", hint);
                }
                page.verbatim("Output", failure.detail.as_deref().unwrap_or_default());
            }
        }
    }
    page.finish()
}

fn section(page: &mut Page, name: &str, verdict: &Verdict) {
    page.heading(2, &format!("{name}: {}", if verdict.passed() { "PASSED" } else { "FAILED" }));
    page.table(&["Criterion", "Of", "Severity", "Result", "Tests", "Notes"]);
    for result in &verdict.criteria {
        let word = match result.status {
            Status::Passed => "PASS",
            Status::Failed => "FAIL",
            Status::Skipped => "SKIPPED",
        };
        let tests = result.tests.as_ref().map(|tests| {
            format!("{} passed, {} failed, {} skipped", tests.passed, tests.failed, tests.skipped)
        });
        let tests = tests.as_deref().unwrap_or(if result.kind == "test" { "unknown" } else { "" });
        let severity = result.severity.to_string();
        page.row(&[&result.name, owner(result), &severity, word, tests, &notes(result)]);
    }
    for result in verdict.criteria.iter().filter(|result| result.status == Status::Failed) {
        page.heading(3, &format!("{} of {}", result.name, owner(result)));
        page.verbatim("Command", result.command.as_deref().unwrap_or_default());
        for test in result.failing_tests() {
            let file = test.file.as_ref().map(|file| format!(" in {file}")).unwrap_or_default();
            page.field("Failing test", &format!("{}{file}", test.name))
                .verbatim("Excerpt", &test.excerpt);
        }
        if result.failing_tests().is_empty() {
            page.verbatim("Output", &result.excerpt);
        }
    }
}

fn owner(result: &CriterionResult) -> &str {
    result.bead.as_deref().unwrap_or("the repository")
}

fn notes(result: &CriterionResult) -> String {
    let facts = [
        Some(result.output.as_str()).filter(|output| !output.is_empty()),
        result.flaky.then_some("passed only on a retry"),
        result.reused.map(|_| "cached"),
    ];
    let warnings = result.warnings.iter().map(String::as_str);
    facts.into_iter().flatten().chain(warnings).collect::<Vec<_>>().join("; ")
}
