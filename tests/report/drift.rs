//! Loose wording that must neither hide a failure nor lay it to the wrong task.

use serde_json::Value;

use super::{Feature, item};

/// Three verified tasks, each with a file, and then `rest`.
fn with_tasks(status: &str, rest: &str) -> Feature {
    let feature = Feature::passing();
    let task = |(id, name): (u8, &str)| {
        format!("### Task 0{id}: {name}\n- Status: verified\n- Files: `src/{name}.py`\n\n")
    };
    let tasks = [(1, "cart"), (2, "tax"), (3, "pay")].map(task).concat();
    feature.sheet("v-tasks.md", status, &format!("## Per-Task Verification\n\n{tasks}{rest}"));
    feature
}

fn failed_tasks(report: &Value) -> String {
    let tasks = report["tasks"].as_array().unwrap().iter().filter(|it| it["status"] == "failed");
    tasks.map(|task| task["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_pass_that_goes_on_to_admit_a_failure_is_never_done() {
    let feature = Feature::passing();
    for (status, code) in [
        ("- PASS: unit tests\n- FAIL: integration tests", 1),
        ("Passed 8 of 10 tests", 1),
        ("Passed 8/10", 1),
        ("PASS\n## Updated Status\nFAIL", 1),
        ("PASS\n\n**Update:** FAIL after a rerun", 1),
        ("DONE\n## Build Result\nFAIL (exit code 1)", 1),
        ("PASS (partial)", 1),
        ("Pass with 2 failures", 1),
        ("Done. 3 tests failed.", 1),
        ("Success criteria were not met.", 1),
        ("Done. 3 unit tests failed.", 1),
        ("PASS\n\n- Unit tests\n  - two are still failing", 1),
        ("PASS — the 2 failing tests from iteration 1 now pass", 1),
        ("PASS — 10/10, 0 failed", 0),
        ("PASS — 8 passed, 2 skipped", 0),
        ("PASS (3 criteria met, 0 not met)", 0),
        ("PASS — 12/25/2026", 0),
        ("PASS — 0 criteria not met", 0),
        ("PASS\n\n- FAILED: none\n- ERROR count: 0\n\nNo tests FAILED.", 0),
        ("PASS\n## Result\n- Failed 0", 0),
        ("PASS (passed: 8, failed: 0)", 0),
        ("PASS\n## Notes\nThe earlier FAIL came from a flaky runner.", 0),
    ] {
        feature.sheet("v-build.md", status, "");
        assert_eq!(feature.report().code, code, "{status}");
    }
}

#[test]
fn a_passing_file_with_an_unmet_criterion_is_a_tension() {
    let feature = Feature::passing();
    for (rest, tensions) in [
        ("### AC-1: Export\n- Status: met\n## Overall Feature Readiness\nReady", 0),
        ("### AC-1: Export\n- Status: partially-met", 1),
        ("### AC-1: Export\n- Status: not-met", 1),
        ("## Overall Feature Readiness\nPartially Ready", 1),
    ] {
        feature.sheet("v-feature.md", "PASS", &format!("## Acceptance Criteria\n{rest}"));
        assert_eq!(feature.json()["tensions"].as_array().unwrap().len(), tensions, "{rest}");
    }
}

#[test]
fn an_issue_is_found_under_a_graded_or_nested_heading_and_after_a_graded_denial() {
    let feature = with_tasks("PASS", "");
    feature.remove("v-tests.md");
    for (layout, code) in [
        ("## Critical Issues\n### SQL injection\n- **Where:** src/pay.py", 1),
        ("## Summary\nFine.\n### Issues Found\n- **Critical:** SQL injection in src/pay.py", 1),
        ("## Issues Found\nNo blocking issues.\n\n- SQL injection in src/pay.py", 0),
    ] {
        feature.sheet("v-feature.md", "PASS", layout);
        feature.report().exits(code);
        assert_eq!(item(&feature.json(), "SQL injection"), "03 touched_file", "{layout}");
    }
}

#[test]
fn failing_task_ids_are_never_taken_from_a_count_or_a_row_number() {
    for (list, ids) in [
        ("| # | Task ID | Reason |\n|-|-|-|\n| 1 | 03 | declined |", "03"),
        ("2 tasks failed: Task 01 and Task 03", "01 03"),
        ("1 task failed: 03", "03"),
        ("Task 02 — rounding\nTask 03 — declined", "02 03"),
        ("- Tasks 01–03: rounding", "01 02 03"),
        ("Tasks 01-03", "01 02 03"),
        ("Task 02/03", "02 03"),
        ("```json\n[\n  \"02\",\n  \"03\"\n]\n```", "02 03"),
        ("```\n02\n03\n```", "02 03"),
        ("The following tasks failed: 02, 03", "02 03"),
        ("- 02: two tasks share one rate", "02"),
        ("- 02 Fix task ordering\n- 03 (payment task): declined", "02 03"),
        ("```\n03: declined\n  expected: 200\n  2 tests fail\n```", "03"),
    ] {
        let feature = with_tasks("FAIL", &format!("## Failing Task IDs\n\n{list}"));
        assert_eq!(failed_tasks(&feature.json()), ids, "{list}");
    }
}

#[test]
fn a_task_that_is_only_cleared_cited_or_quoted_is_not_blamed() {
    let feature = with_tasks("PASS", "");
    feature.sheet(
        "v-tests.md",
        "FAIL",
        "## Failing Test Details\n\n\
         ### test_rate\n- File: src/tax.py\n- Cross-Task Integration Issue: No — Task 01 is not involved\n\n\
         ### renders task 1 in the list\n- File: src/pay.py\n- Error: expected 'Task 2' to be there\n",
    );
    feature.sheet(
        "v-feature.md",
        "FAIL",
        "## Acceptance Criteria\n\n### AC-1: totals\n- Status: Met (partially)\n- Evidence: Task 01 added the view\n- Gaps: src/tax.py returns 0",
    );
    let report = feature.json();
    let mapped = ["test_rate", "renders", "AC-1"].map(|words| item(&report, words));
    assert_eq!(mapped, ["02 touched_file", "03 touched_file", "02 touched_file"]);
}

#[test]
fn a_tick_or_a_cross_gives_a_tasks_status() {
    let feature = Feature::passing();
    let tasks = "### ✅ Task 01: a\n### ❌ Task 02: b\n### Task 03: c ❌ FAILED\n### Task 04: d\n**Status:** Incomplete";
    feature.sheet("v-tasks.md", "FAIL", tasks);
    let report = feature.json();
    assert_eq!(
        (failed_tasks(&report).as_str(), &report["tasks"][0]["status"]),
        ("02 03 04", &"passed".into())
    );
}

#[test]
fn failing_tests_are_neither_split_nor_lumped_together() {
    let feature = with_tasks("PASS", "");
    for layout in [
        "**test_a**\n\n- File: src/tax.py\n- Expected: 1\n- Actual: 2\n\n**test_b**\n\n- File: src/tax.py",
        "### `src/tax.py`\n\n#### test_a\n\n- Error: no\n\n#### test_b",
    ] {
        feature.sheet("v-tests.md", "FAIL", &format!("## Failing Test Details\n\n{layout}"));
        let report = feature.json();
        assert_eq!(["test_a", "test_b"].map(|test| item(&report, test)), ["02 touched_file"; 2]);
        assert_eq!(report["actions"].as_array().unwrap().len(), 2, "{layout}");
    }
}

#[test]
fn an_action_keeps_the_title_of_every_finding_merged_into_it() {
    let feature = with_tasks("PASS", "");
    for (file, what) in [("v-build.md", "currency"), ("v-feature.md", "amount")] {
        feature.sheet(file, "PASS", &format!("## Issues Found\n### [Severity: High] Missing validation of {what}\n- Where: src/pay.py"));
    }
    let report = feature.json();
    assert_eq!(["currency", "amount"].map(|word| item(&report, word)), ["03 touched_file"; 2]);
}

#[test]
fn a_sign_on_a_group_hides_no_criterion() {
    let feature = with_tasks("PASS", "");
    let criteria = "### ✅ Cart\n\n#### AC-2: rates\n- Status: not-met\n\n### ❌ Not met\n\n- [ ] src/tax.py rounds\n- [ ] src/pay.py declines";
    feature.sheet("v-feature.md", "FAIL", &format!("## Acceptance Criteria\n\n{criteria}"));
    let report = feature.json();
    assert_eq!(
        ["AC-2", "rounds", "declines"].map(|words| item(&report, words)),
        ["unassigned", "02 touched_file", "03 touched_file"]
    );
}

#[test]
fn a_failing_test_keeps_the_task_that_its_line_blames_and_its_own_subheadings() {
    let feature = with_tasks("PASS", "");
    for entry in [
        "- test_decline fails (caused by Task 03)",
        "### test_decline — Task 03",
        "- `test_decline`: AssertionError, introduced by Task 03 last week",
        "### test_decline.py\n\n#### Error\n\nTask 03 broke it\n\n#### Suggested Fix\n\nUndo",
    ] {
        feature.sheet("v-tests.md", "FAIL", &format!("## Failing Test Details\n\n{entry}"));
        assert_eq!(item(&feature.json(), "Fix the failing test"), "03 stated_id", "{entry}");
    }
}
