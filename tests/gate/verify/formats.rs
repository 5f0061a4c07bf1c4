//! `verify --format junit` and `--format markdown`.

use crate::lab::Lab;
use crate::report::headings;
use crate::results::lab;

fn mixed() -> Lab {
    let lab = lab();
    lab.criteria(
        "b",
        r#"- {type: build, command: 'true'}
- {type: test, command: 'cat ~/runners/pytest-fail.txt; exit 1'}
- type: lint
  severity: recommended
  command: printf '```\n# PASSED\n]]></failure>\001 a | "b" & c\n'; exit 1"#,
    );
    lab
}

#[test]
fn junit_has_a_case_for_each_criterion_and_fails_only_what_blocks() {
    let run = mixed().sh("git ralph verify b nope --format junit").exits(1);
    let document = roxmltree::Document::parse(&run.stdout).unwrap();
    let totals = ["tests", "failures", "errors", "skipped"];
    assert_eq!(
        totals.map(|key| document.root_element().attribute(key).unwrap()),
        ["4", "1", "1", "1"]
    );
    let find = |name| document.descendants().find(|node| node.has_tag_name(name)).unwrap();
    assert_eq!(find("failure").attribute("message"), Some("assert (2 + 2) == 5"));
    assert!(find("failure").text().unwrap().contains("test_calc.py::test_carries"));
    assert!(find("skipped").text().unwrap().ends_with("]]></failure> a | \"b\" & c"));
}

#[test]
fn markdown_shows_counts_and_keeps_output_as_text() {
    let run = mixed().sh("git ralph verify b --format markdown").exits(1);
    assert_eq!(
        headings(&run.stdout),
        ["# Verification", "## b: FAILED", "### test of b", "### lint of b"]
    );
    run.says("| test | b | required | FAIL | 2 passed, 2 failed, 1 skipped |").says(r"a \| ");
}

#[test]
fn text_gives_the_failing_test_and_its_message() {
    let run = mixed().sh("git ralph verify b").exits(1);
    run.says("output: \"assert (2 + 2) == 5\"").says("Failing tests: test_calc.py::test_carries,");
}

#[test]
fn a_verify_that_fails_as_a_whole_still_prints_a_document() {
    let lab = Lab::empty();
    for words in ["b", "'not an id'", "b --feature f"] {
        let run = lab.sh(&format!("git ralph verify {words} --format junit")).exits(2);
        let document = roxmltree::Document::parse(&run.stdout).unwrap();
        assert_eq!(document.root_element().attribute("errors"), Some("1"));
        let run = lab.sh(&format!("git ralph verify {words} --format markdown")).exits(2);
        assert_eq!(headings(&run.stdout), ["# Verification", "## verify: ERROR"]);
    }
}
