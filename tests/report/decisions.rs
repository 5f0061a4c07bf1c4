//! From four statuses to one completion line.

use super::{FILES, Feature};
use crate::lab::Lab;

const HIGH: &str = "## Issues Found\n\n### [Severity: High] Sessions never expire\n";

/// The whole table is a unit test. Here is each kind of file, and each exit code.
#[test]
fn the_statuses_decide_the_line_and_the_exit_code() {
    let feature = Feature::passing();
    for (kinds, word, code) in [
        (["PASS", "PASS", "PASS", "PASS"], "DONE: ", 0),
        (["PASS", "missing", "PASS", "PASS"], "DONE: ", 0),
        (["PASS", "PASS", "PARTIAL", "PASS"], "NEEDS_REVISION: ", 1),
        (["PASS", "PASS", "PASS", "unclear"], "NEEDS_REVISION: ", 1),
        (["PASS", "FAIL", "empty", "missing"], "ERROR: ", 2),
        (["FAIL", "PASS", "PASS", "PASS"], "ERROR: ", 2),
    ] {
        for (name, kind) in FILES.iter().zip(kinds) {
            match kind {
                "missing" => feature.remove(name),
                "empty" => feature.write(name, " \n"),
                status => feature.sheet(name, status, ""),
            }
        }
        let run = feature.0.sh("git-ralph report --dir docs/feature/f");
        let is_the_line = run.stdout.starts_with(word) && run.stdout.lines().count() == 1;
        assert!(is_the_line && run.code == code, "{kinds:?}: {run:?}");
    }
}

#[test]
fn with_one_file_missing_the_severity_of_the_rest_decides() {
    let feature = Feature::passing();
    feature.sheet("v-tasks.md", "DONE", HIGH);
    feature.report().exits(0);
    assert!(feature.verifier().contains("Failure vs. a passing status"));
    feature.sheet("v-tests.md", "ERROR", "");
    feature.report().exits(1);
    feature.remove("v-tests.md");
    feature.report().exits(1).says("v-tests.md is missing");
    feature.sheet("v-tasks.md", "DONE", &HIGH.replace("High", "Minor"));
    feature.report().exits(0).says("unknown tests passing, unknown tasks verified");
    assert!(feature.verifier().contains("- **V-Tests:** missing"));
}

#[test]
fn the_completion_line_is_all_of_stdout() {
    assert_eq!(
        Feature::checkout().report().exits(1).stdout,
        "NEEDS_REVISION: verification issues — 3 failing tests, 2 tasks failed, 2 criteria not met — see verifier.md Actionable Items\n"
    );
    let feature = Feature::passing();
    feature.sheet(
        "v-tests.md",
        "PASS",
        "## Results\n\n| Total | Passed | Failed |\n|-|-|-|\n| 9 | 8 | 0 |",
    );
    feature.sheet(
        "v-tasks.md",
        "PASS",
        "| Task | Status |\n|-|-|\n| api | ✅ |\n| 02 — UI | verified |",
    );
    feature.sheet("v-feature.md", "PASS", "### AC-1: It works\n**Status:** met\n**Gaps:** None");
    assert_eq!(
        feature.report().exits(0).stdout,
        "DONE: verification passed — build passed, 8 tests passing, 2 tasks verified, 1 feature criteria met\n"
    );
    feature.sheet("v-build.md", "FAIL", "");
    assert_eq!(feature.report().exits(2).stdout, "ERROR: build failed\n");
}

#[test]
fn a_status_is_read_in_the_forms_that_models_write() {
    let feature = Feature::passing();
    for form in [
        "**Status:** ❌ failed, see below",
        "# Tests\n\n## Status: needs revision",
        "##STATUS\n`Fail`",
        "## 1. Overall status\n\n- ~~PASS~~ FAIL",
        "```markdown\n## Status\n\nFAIL\n```",
        "    ## Status\n\n    FAIL",
        "## Status\nFAIL\n---\n## Results",
    ] {
        feature.write("v-tests.md", form);
        feature.report().exits(1).never_says("no readable status");
    }
}

#[test]
fn a_status_that_cannot_be_read_is_named_with_the_cause_and_is_never_done() {
    let feature = Feature::passing();
    for (content, cause) in [
        ("All is well.", "no Status section"),
        ("## Status\n\n## Results\n\nPASS", "Status section is empty"),
        ("## Status\n\nPASS / FAIL / PARTIAL", "casts doubt on its PASS"),
        ("## Status\n\nPassive", "is not one of"),
        ("## Status\n\nPASS\n\n## Status\n\nFAIL", "both PASS and FAIL"),
        ("Output:\n\n```\n## Status\n\nPASS\n```", "no Status section"),
        ("> ## Status\n>\n> PASS", "no Status section"),
        ("## Failing Test Details\n\n### Status\n\nPASS", "no Status section"),
        (&"- ".repeat(5000), "no Status section"),
        (&"x".repeat(17 << 20), "limit of 16 MiB"),
    ] {
        feature.write("v-tests.md", content);
        feature.report().exits(1).says("v-tests.md has no readable status").says(cause);
    }
    feature.remove("v-tests.md");
    feature.0.ok("mkfifo docs/feature/f/verification/v-tests.md");
    feature.report().exits(1).says("not a regular file");
}

#[test]
fn a_wrong_slug_or_folder_gives_the_error_line_and_writes_nothing() {
    let lab = Lab::empty();
    for (words, cause) in [("nope", "there is no folder"), ("../..", "slug"), ("/etc", "slug")] {
        let run = lab.sh(&format!("git-ralph report {words}")).exits(2).says("hint:");
        assert!(run.stdout.starts_with("ERROR: ") && run.stdout.contains(cause), "{run:?}");
    }
    assert_eq!(lab.sh("git-ralph report nope --format json").json()["error"]["code"], "usage");
    assert_eq!(lab.out("ls -A"), "");
}

#[test]
fn a_status_that_only_opens_like_a_pass_is_never_done() {
    let feature = Feature::passing();
    for status in [
        "- [ ] PASS\n- [x] FAIL",
        "- [ ] PASS",
        "Passed: 3, Failed: 2",
        "Pass rate: 40%",
        "Passing: 3 of 5",
        "PASS (build only); tests FAIL",
        "DONE — FAIL",
        "PASS (was FAIL)\n\nFailing tests were fixed.",
        "PASS\n\nFAIL",
    ] {
        feature.sheet("v-tests.md", status, "");
        assert_eq!(feature.report().code, 1, "{status}");
    }
    for status in ["- [x] PASS\n- [ ] FAIL", "PASS: 22 tests, 0 FAILED"] {
        feature.sheet("v-tests.md", status, "");
        assert_eq!(feature.report().code, 0, "{status}");
    }
}

#[test]
fn a_failed_task_is_grave_when_a_file_is_missing() {
    let feature = Feature::passing();
    feature.remove("v-tests.md");
    feature.sheet(
        "v-tasks.md",
        "PASS",
        "## Per-Task Verification\n\n### Task 1: One\n\n- **Status:** failed\n",
    );
    feature.report().exits(1);
}

#[test]
fn prose_that_clears_a_task_does_not_blame_it() {
    let feature = Feature::passing();
    let task = |id: &str, file: &str| {
        format!("### Task {id}: Work\n\n- **Status:** verified\n- **Files:** `{file}`\n\n")
    };
    feature.sheet(
        "v-tasks.md",
        "PASS",
        &format!(
            "## Per-Task Verification\n\n{}{}",
            task("01", "src/a.ts"),
            task("02", "src/b.ts")
        ),
    );
    for what in [
        "Not caused by Task 01.",
        "It is unrelated to Task 01.",
        "The background task 1 times out.",
    ] {
        feature.sheet("v-tests.md", "FAIL", &format!("## Issues Found\n\n### [Severity: High] Leak\n\n- **What:** {what}\n- **Where:** src/b.ts:3\n"));
        assert_eq!(feature.json()["actions"][0]["tasks"], serde_json::json!(["02"]), "{what}");
    }
}
