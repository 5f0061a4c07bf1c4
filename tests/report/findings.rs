//! What `verifier.md` makes of the findings: merged, mapped to tasks, and set against each other.

use serde_json::json;

use super::{FILES, Feature, headings, item, utf16};

fn issue(severity: &str, title: &str, place: &str) -> String {
    format!("### [Severity: {severity}] {title}\n\n- **Where:** {place}\n\n")
}

fn with_issues(feature: &Feature, name: &str, issues: &str) {
    feature.sheet(name, "PASS", &format!("## Issues Found\n\n{issues}"));
}

#[test]
fn the_report_has_every_section_even_with_nothing_to_say() {
    let feature = Feature::passing();
    feature.report().exits(0);
    assert_eq!(
        headings(&feature.verifier()).join(" "),
        "# Verification Report ## Summary ## Build Results ## Test Results ### Failing Test Details \
         ## Per-Task Verification ### Failing Task IDs ## Feature-Level Verification ## Issues Summary \
         ### Critical ### High ### Medium ### Low ## Unresolved Tensions ## Actionable Items \
         ## Verification Scope"
    );
}

#[test]
fn each_failure_is_mapped_by_id_test_or_file_or_else_left_unassigned() {
    let feature = Feature::checkout();
    let report = feature.json();
    for (words, mapping) in [
        ("Mask the number", "03 stated_id"),
        ("discounts are ignored", "01 stated_id"),
        ("Exports are taxed", "02 stated_id"),
        ("Saved carts", "01 stated_id"),
        ("test cart::sums_discounts", "01 failing_test"),
        ("test rounds_half_up", "02 touched_file"),
        ("Meet AC-2", "02 failing_test"),
        ("hard-coded", "02 touched_file"),
        ("Keep one copy", "02 touched_file"),
        ("reads_locale", "unassigned"),
        ("Meet AC-3", "unassigned"),
    ] {
        assert_eq!(item(&report, words), mapping, "{words}");
    }
    assert_eq!(report["actions"].as_array().unwrap().len(), 11);
    let verifier = feature.verifier();
    for line in [
        "| High | unassigned | Fix the failing test reads_locale: no such locale | V-Tests (fits tasks 01, 02) |",
        "- **Total:** 1204 | **Passing:** 1200 | **Failing:** 3 | **Skipped:** 1",
        "- **Cross-Task Integration Issues:** 1 — rounds_half_up",
        "- **Acceptance Criteria:** 1 met, 1 partially-met, 1 not-met",
        "- **Build System:** cargo 1.95",
        "- Task 03: per V-Build, Card numbers",
    ] {
        assert!(verifier.contains(line), "{line} in {verifier}");
    }
}

#[test]
fn a_tension_quotes_both_sides() {
    let report = Feature::checkout().json();
    let sides = &report["tensions"][0]["sides"];
    assert!(
        Feature::fixture("v-build.md").trim_end().ends_with(sides[0]["quote"].as_str().unwrap())
    );
    let quote = "### Task 03: Payments\n- **Status:** verified";
    assert_eq!(sides[1], json!({"source": "V-Tasks", "quote": quote}));
}

#[test]
fn encoding_line_ends_case_and_spacing_change_nothing() {
    let feature = Feature::checkout();
    feature.report().exits(1);
    let unquoted = |text: String| {
        let lines = text.lines().filter(|line| !line.starts_with("      "));
        lines.collect::<Vec<_>>().join("\n").to_lowercase()
    };
    let expected = unquoted(feature.verifier());
    let forms: [fn(&str) -> Vec<u8>; 7] = [
        |text| {
            text.replace("## ", "\x1b[1m## ")
                .replace("IDs", "IDs to replan")
                .replace("#\x1b[1m", "#")
                .into()
        },
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
        |text| text.to_uppercase().into(),
        |text| text.to_lowercase().into(),
        |text| text.replace("## ", "##   ").replace(":** ", " :**   ").replace('\n', " \n").into(),
    ];
    for form in forms {
        FILES.iter().for_each(|name| feature.write(name, form(&Feature::fixture(name))));
        feature.report().exits(1);
        assert_eq!(unquoted(feature.verifier()), expected);
    }
}

#[test]
fn one_concern_in_one_file_is_one_issue_at_its_gravest() {
    let feature = Feature::passing();
    with_issues(&feature, "v-build.md", &issue("Low", "Token expiry is not checked", "auth.rs"));
    with_issues(
        &feature,
        "v-tests.md",
        &issue("High", "Expiry of tokens unchecked", r"src\auth.rs:7"),
    );
    let others = [
        issue("Medium", "Passwords are logged", "src/auth.rs"),
        issue("Medium", "Token expiry is not checked", "src/admin.rs"),
        issue("Low", "Unused import serde", "src/lib.rs"),
        issue("Low", "Unused import regex", "src/lib.rs"),
    ];
    with_issues(&feature, "v-tasks.md", &others.concat());
    let report = feature.json();
    let issues = report["issues"].as_array().unwrap();
    let severities: Vec<_> = issues.iter().map(|issue| &issue["severity"]).collect();
    assert_eq!(json!(severities), json!(["High", "Medium", "Medium", "Low", "Low"]));
    assert_eq!(issues[0]["sources"], json!(["V-Build", "V-Tests"]));
    assert!(feature.verifier().contains("Different severities for one issue"));
}

#[test]
fn an_issue_is_found_in_any_layout() {
    let feature = Feature::passing();
    for layout in [
        "### Major\n\n- The cache leaks\n\n### Low\n\nNone",
        "**High:**\n\n1. The cache leaks",
        "One was found:\n\n- **High**: The cache leaks",
        "**Issue 1: The cache leaks**\n\n- Severity: high\n- Impact: slow",
        "- **Severity:** High\n- **What:** The cache leaks",
        "| # | Finding | Severity |\n|-|-|-|\n| 1 | The cache leaks | **Major** |",
        "None.\n\n## Remarks\n\n- [Severity: High] The cache leaks",
    ] {
        with_issues(&feature, "v-tests.md", layout);
        let issues = &feature.json()["issues"];
        let read = json!([issues[0]["severity"], issues[0]["findings"][0]["title"], issues[1]]);
        assert_eq!(read, json!(["High", "The cache leaks", null]), "{layout}");
    }
}

#[test]
fn a_long_list_stops_detailing_low_issues_but_drops_no_item() {
    let feature = Feature::passing();
    let many = |severity, n| {
        (0..n).map(move |at| issue(severity, &format!("{severity} case {at}"), "a.rs"))
    };
    with_issues(
        &feature,
        "v-tests.md",
        &many("Low", 200).chain(many("Medium", 20)).collect::<String>(),
    );
    feature.report().exits(0);
    let verifier = feature.verifier();
    let count = |start| verifier.lines().filter(|line| line.starts_with(start)).count();
    assert_eq!(["- Medium case", "- Low case", "| Low | unassigned"].map(count), [20, 5, 200]);
    assert!(verifier.contains("195 more Low issues"));
}

#[test]
fn a_failing_status_with_no_details_still_gives_an_item() {
    let feature = Feature::passing();
    feature.sheet("v-tests.md", "FAIL — the suite of Task 07 hangs", "");
    feature.sheet(
        "v-tasks.md",
        "FAIL",
        "## Failing Task IDs\n\n- Tasks 07, 08: no tests\n- Something broke the login",
    );
    let report = feature.json();
    assert_eq!(item(&report, "hangs"), "07 stated_id");
    assert_eq!(item(&report, "Something broke"), "unassigned");
    assert!(feature.verifier().contains("- Task 08: no tests"));
}

#[test]
fn an_input_cannot_break_a_table_or_add_a_heading() {
    let feature = Feature::passing();
    with_issues(&feature, "v-tests.md", &issue("High", "plain", "a.rs"));
    feature.report().exits(0);
    let expected = headings(&feature.verifier());
    let title = r"\# a | 07 | `b|c` &#10;&#10;## Summary <h1>x</h1>";
    with_issues(
        &feature,
        "v-tests.md",
        &(issue("High", title, "a.rs") + "````\n```\n## Summary\n````"),
    );
    feature.report().exits(0);
    let verifier = feature.verifier();
    assert_eq!(headings(&verifier), expected);
    let row = verifier.lines().find(|line| line.starts_with("| High")).unwrap();
    assert_eq!(row.replace(r"\|", "").matches('|').count(), 5, "{row}");
}

#[test]
fn a_file_in_another_encoding_gives_the_same_result_and_a_warning() {
    let feature = Feature::checkout();
    let expected = feature.report().exits(1).stdout.clone();
    let forms: [fn(&str) -> Vec<u8>; 2] = [
        |text| text.chars().chain(['é']).map(|c| u8::try_from(c).unwrap_or(0x97)).collect(),
        |text| utf16(text, u16::to_le_bytes)[2..].to_vec(),
    ];
    for form in forms {
        FILES.iter().for_each(|name| feature.write(name, form(&Feature::fixture(name))));
        assert_eq!(feature.report().exits(1).says("v-tasks.md is not UTF-8 text").stdout, expected);
    }
}
