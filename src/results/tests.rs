//! The name, file and outcome of every test. The fixtures are the output of the real runners.

use std::fs;

use super::Watch;
use crate::model::{Reading, TestStatus};

fn fixture(name: &str) -> String {
    fs::read_to_string(format!("{}/tests/fixtures/runners/{name}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

/// Reads a run in a tree that has `files`, as if it had happened there and not in `/project`.
fn read(said: &str, is_report: bool, files: &[(&str, &str)]) -> Reading {
    let dir = tempfile::tempdir().unwrap();
    let root = dir.path().canonicalize().unwrap();
    for (file, content) in files {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), content).unwrap();
    }
    let said = said.replace("/project", root.to_str().unwrap());
    let mut watch = Watch::start(&root, None, is_report.then_some("report"));
    match is_report {
        true => fs::write(root.join("report"), said).unwrap(),
        false => watch.write(said.as_bytes()),
    }
    watch.finish()
}

/// A line for each test, in order: `+` passed, `!` failed or `-` skipped, then the file and name.
fn cases(reading: &Reading) -> Vec<String> {
    let line = |case: &crate::model::TestCase| {
        let mark = match case.status {
            TestStatus::Passed => '+',
            TestStatus::Failed => '!',
            TestStatus::Skipped => '-',
        };
        let file = case.file.as_ref().map(|file| format!("{file}: ")).unwrap_or_default();
        format!("{mark} {file}{}", case.name)
    };
    reading.cases.as_ref().unwrap_or_else(|| panic!("{reading:?}")).iter().map(line).collect()
}

#[track_caller]
fn expect(name: &str, files: &[(&str, &str)], wanted: &[&str]) {
    let reading = read(&fixture(name), !name.contains(".txt"), files);
    let mut found = cases(&reading);
    let mut wanted = wanted.to_vec();
    found.sort();
    wanted.sort_unstable();
    assert_eq!(found, wanted, "{name}");
}

fn failures(reading: Reading) -> Vec<String> {
    let all = reading.tests.unwrap().failures.into_iter();
    all.map(|test| format!("{}: {}: {}", test.file.unwrap_or_default(), test.name, test.message))
        .collect()
}

#[test]
fn cargo_names_files_from_the_workspace_and_doctests_without_their_line() {
    let rules = [
        ("target/debug/deps/text-00ca35a4dc98a62b.d", "x.d: crates/util/tests/text.rs\n"),
        ("target/debug/deps/calc_util-8f9ba9e459311c56.d", "x.d: crates/my\\ util/src/lib.rs b.rs"),
    ];
    let wanted = [
        "+ src/lib.rs: overflows - should panic",
        "! src/lib.rs: carries",
        "- src/lib.rs: slow",
        "+ tests/api.rs: public",
        "+ crates/my util/src/lib.rs: pads",
        "+ crates/util/tests/text.rs: trims",
        "+ src/lib.rs: add (doctest)",
        "+ src/lib.rs: add (doctest) - compile",
        "+ crates/util/src/lib.rs: (doctest)",
    ];
    expect("names-cargo.txt", &rules, &wanted);
}

#[test]
fn what_a_rust_test_prints_does_not_change_its_outcome() {
    let wanted = [
        "+ src/lib.rs: tests::adds",
        "+ src/lib.rs: tests::adds_zero",
        "! src/lib.rs: tests::carries",
        "! src/lib.rs: tests::divides",
        "- src/lib.rs: tests::slow",
    ];
    expect("cargo-nocapture.txt", &[], &wanted);
    let nested = "running 1 test\ntest tests/ui/a.rs ... ok\ntest ui ... FAILED\nfailures:\n\
        test inner ... ok\nfailures:\n    ui\n\ntest result: FAILED. 0 passed; 1 failed; 0 ignored";
    assert_eq!(cases(&read(nested, false, &[])), ["! ui"]);
}

#[test]
fn go_finds_the_file_of_a_test_or_else_names_its_package() {
    let source =
        "func TestAdds(t) {}\nfunc TestCarries(t) {}\nfunc TestDivide(t) {}\nfunc TestSlow(t)";
    let wanted = [
        "+ calc/calc_test.go: TestAdds",
        "! calc/calc_test.go: TestCarries",
        "! calc/calc_test.go: TestDivide/divides",
        "- calc/calc_test.go: TestSlow",
        "+ example.com/calc/util > TestAddsZero",
    ];
    let files = [("go.mod", "module example.com/calc\n"), ("calc/calc_test.go", source)];
    expect("go-verbose-fail.txt", &files, &wanted);
}

const PYTHON: [(&str, &str); 3] =
    [("tests/unit/test_calc.py", ""), ("tests/unit/test_sub.py", ""), ("tests/test_load.py", "")];

const PYTHON_CALC: [&str; 6] = [
    "+ tests/unit/test_calc.py: TestCalc::test_adds",
    "+ tests/unit/test_calc.py: TestCalc::test_adds_zero",
    "! tests/unit/test_calc.py: TestCalc::test_carries",
    "! tests/unit/test_calc.py: TestCalc::test_divides",
    "- tests/unit/test_calc.py: TestCalc::test_rounds",
    "- tests/unit/test_calc.py: TestCalc::test_slow",
];

#[test]
fn a_dotted_class_of_pytest_leads_to_its_file() {
    let broken = ["! tests/test_load.py: tests.test_load"];
    expect("names-pytest.xml", &PYTHON, &[&PYTHON_CALC[..], &broken].concat());
}

#[test]
fn unittest_counts_a_test_once_however_many_subtests_fail() {
    let more = [
        "- tests/unit/test_sub.py: TestDb::setUpClass",
        "! tests/unit/test_sub.py: TestNet::setUpClass",
        "! tests/unit/test_sub.py: TestSub::test_each",
        "! tests/unit/test_sub.py: TestSub::test_lucky",
        "+ tests/unit/test_sub.py: TestSub::test_some",
    ];
    expect("names-unittest.txt", &PYTHON, &[&PYTHON_CALC[..], &more].concat());
    let quiet = read(&fixture("names-unittest-quiet.txt"), false, &PYTHON);
    assert_eq!((&quiet.cases, quiet.tests.as_ref().unwrap().failed), (&None, 5));
    let carries = "tests/unit/test_calc.py: TestCalc::test_carries: AssertionError: 4 != 5";
    assert_eq!(failures(quiet)[2], carries);
}

const JS_CALC: [&str; 6] = [
    "+ calc > adds",
    "+ calc > zero > adds # nothing",
    "! calc > carries",
    "- calc > slow",
    "- calc > rounds",
    "! divides",
];

#[test]
fn jest_and_vitest_name_the_same_tests_in_their_output_and_their_reports() {
    let calc = JS_CALC.map(|line| line.replacen(' ', " test/calc.test.js: ", 1));
    let files =
        ["test/calc.test.js", "test/util.test.js", "test/load.test.js"].map(|file| (file, ""));
    let seen = "- test/util.test.js: xf";
    let unseen = "+ test/util.test.js: xf";
    for (name, more) in [
        ("names-jest.txt", &[unseen][..]),
        ("names-jest.json", &[seen, "! test/load.test.js: Test suite failed to run"]),
        ("names-vitest.txt", &[unseen]),
        ("names-vitest.xml", &[unseen, "! test/load.test.js: test/load.test.js"]),
    ] {
        let mut wanted = vec!["+ test/util.test.js: pads", "- test/util.test.js: off > never"];
        wanted.extend(calc.iter().map(String::as_str).chain(more.iter().copied()));
        expect(name, &files, &wanted);
    }
    let printed = fixture("names-jest.txt") + &fixture("names-jest.json");
    assert!(cases(&read(&printed, false, &files)).contains(&seen.to_owned()));
    let explained = failures(read(&fixture("names-jest.json"), true, &files));
    assert!(explained.contains(&"test/load.test.js: Test suite failed to run: load".to_owned()));
}

#[test]
fn node_names_tests_alike_in_every_version() {
    let tests = [
        "+ test/exit.test.js",
        "+ parent",
        "+ parent > child",
        "! selfish",
        "+ selfish > child",
        "- why",
        "- todo why",
    ];
    // The spec reporter cannot tell a suite from a test.
    let suites = ["! calc", "+ calc > zero", "- off", "+ empty"];
    for version in [20, 26] {
        expect(&format!("names-node{version}-tap.txt"), &[], &[&JS_CALC[..], &tests].concat());
        let all = [&JS_CALC[..], &tests, &suites].concat();
        expect(&format!("names-node{version}-spec.txt"), &[], &all);
    }
    expect("node-spec-namesakes.txt", &[], &["! Tax", "! Tax > total", "! Pay", "! Pay > total"]);
    let report = cases(&read(&fixture("names-node26.xml"), true, &[("calc.py", "")]));
    assert!(report.contains(&"- test/calc.test.js: calc > rounds".to_owned()), "{report:?}");
}

#[test]
fn mocha_names_every_test_and_explains_its_failures() {
    expect("names-mocha.txt", &[], &JS_CALC);
    let explained = failures(read(&fixture("names-mocha.txt"), false, &[]));
    assert_eq!(explained[0], "test/calc.test.js: divides: Error: division is missing");
    assert!(explained[1].starts_with("test/calc.test.js: calc > carries: AssertionError"));
}

#[test]
fn ava_names_every_test_without_its_message_or_time() {
    let wanted = [
        "+ calc > adds",
        "+ calc > waits",
        "+ text > trims",
        "! calc > carries",
        "! calc > throws",
        "- calc > known",
        "- calc > later",
        "- calc > slow",
    ];
    expect("names-ava.txt", &[], &wanted);
    let explained = failures(read(&fixture("names-ava.txt"), false, &[]));
    assert_eq!(
        explained,
        [
            "test/calc.js: calc > carries: Difference (- actual, + expected):",
            "test/calc.js: calc > throws: Error thrown in test:"
        ]
    );
    let twice = "\n  ✔ trims\n  ─\n\n  1 test passed\n".repeat(2);
    assert_eq!(cases(&read(&twice, false, &[])), ["+ trims"; 2]);
}

#[test]
fn a_list_that_lacks_a_counted_test_is_no_list() {
    let cargo = fixture("names-cargo.txt");
    for output in [
        fixture("pytest-pass.txt"),
        fixture("nextest-pass.txt"),
        cargo.clone() + &fixture("pytest-pass.txt"),
        cargo.replace("test pads ... ok\n", ""),
        fixture("names-jest.txt").replace("✓ pads", ""),
        fixture("names-node20-tap.txt").replace("ok 1 - adds\n", ""),
    ] {
        let reading = read(&output, false, &[]);
        assert!(reading.tests.is_some() && reading.cases.is_none(), "{output}");
    }
}

#[test]
fn a_case_that_is_disabled_or_not_run_did_not_run() {
    let xml = r#"<testsuite><testcase name="a" status="run"/><testcase name="b" status="Disabled"/>
        <testcase name="c" status="notrun"/><testcase name="d" status="run" result="skipped"/>
        <testcase name="e" status="fail"/><testcase name="f"><flakyFailure/></testcase>
        <testcase name="g"><skipped/><error/></testcase></testsuite>"#;
    assert_eq!(cases(&read(xml, true, &[])), ["+ a", "- b", "- c", "- d", "! e", "+ f", "! g"]);
}

#[test]
fn a_failure_names_the_tests_own_file_and_not_the_frameworks() {
    let xml = r#"<testsuite><testcase name="sums" classname="shop.CartTest$Empty">
        <failure message="expected 2">AssertionError
            at org.junit.Assert.fail(Assert.java:89)
            at shop.Checks.same(Checks.java:3)
            at shop.CartTest$Empty.sums(CartTest.java:12)</failure></testcase></testsuite>"#;
    let source = "src/test/java/shop/CartTest.java";
    for (files, file) in [(&[][..], "CartTest.java"), (&[(source, "")], source)] {
        let wanted = format!("{file}: shop.CartTest$Empty::sums: expected 2");
        assert_eq!(failures(read(xml, true, files)), [wanted]);
    }
}

#[test]
fn a_tests_line_is_read_after_what_the_program_printed() {
    let go = "=== RUN   TestAsk\nName: --- PASS: TestAsk (0.00s)\nlate=== RUN   TestB\n--- SKIP: TestB (0.00s)\nPASS\nok  \tapp\t0.1s\n";
    assert_eq!(cases(&read(go, false, &[])), ["+ app > TestAsk", "- app > TestB"]);
    let node = "Name: ✔ asks (8.7ms)\nAge: ▶ g\nx  ✔ inner (1.1ms)\n✔ g (1.4ms)\n✔ xf (1.4ms) # EXPECTED FAILURE\n\
        ℹ tests 3\nℹ suites 1\nℹ pass 3\nℹ fail 0\n";
    assert_eq!(cases(&read(node, false, &[])), ["+ asks", "+ g > inner", "+ g", "- xf"]);
    let mocha = "\n\n  calc\n{\n  at: 0.42,\n  n: {\n    deep: 1\n  }\n}\n    ✔ a\n    in\nName:       ✔ b\nError: x\n    \
        at run (m.js:1:219)\n      ✔ c\n  - item\n  indented 0.24\n      ✔ d\n\n  two\n    ✔ e\n\n\n  5 passing (9ms)\n";
    let wanted =
        ["+ calc > a", "+ calc > in > b", "+ calc > in > c", "+ calc > in > d", "+ two > e"];
    assert_eq!(cases(&read(mocha, false, &[])), wanted);
}

#[test]
fn a_file_in_which_nodes_filter_left_no_test_has_not_run() {
    let said =
        "✔ a.test.js (230.5ms)\n✔ script.js (9.1ms)\nℹ tests 2\nℹ suites 0\nℹ pass 2\nℹ fail 0\n";
    let reading = read(
        said,
        false,
        &[
            ("a.test.js", "require('node:test')('a', f)"),
            ("script.js", "require('node:test').mock"),
        ],
    );
    assert_eq!(cases(&reading), ["- a.test.js", "+ script.js"]);
    assert_eq!(reading.tests.unwrap().ran(), 1);
}

/// Reads a report together with what its runner printed.
fn read_both(report: &str, output: &str) -> Reading {
    let dir = tempfile::tempdir().unwrap();
    let mut watch = Watch::start(dir.path(), None, Some("report"));
    fs::write(dir.path().join("report"), format!("<testsuite>{report}</testsuite>")).unwrap();
    watch.write(output.as_bytes());
    watch.finish()
}

#[test]
fn an_expected_failure_is_no_pass() {
    let passed_and_skipped =
        |reading: Reading| reading.tests.map(|tests| (tests.passed, tests.skipped));
    assert_eq!(passed_and_skipped(read("1 passed, 1 xfailed in 0.1s", false, &[])), Some((1, 1)));
    let vitest = read_both(
        "<testcase name='a'/><testcase name='b'/>",
        "  Tests  1 passed | 1 expected fail (2)",
    );
    assert_eq!(passed_and_skipped(vitest), Some((1, 1)));
}

#[test]
fn pytests_output_tells_a_skipped_subtest_from_a_skipped_test() {
    let report = "<testcase name='part'><skipped/></testcase><testcase name='off'><skipped/></testcase><testcase name='ok'/>";
    for progress in [
        "a.py .s.   [100%]",
        "-uu.s.   [100%]",
        "a.py::part SUBSKIPPED(n=0) [ 33%]\na.py::part PASSED [ 33%]\na.py::off SKIPPED (x) [ 66%]\na.py::ok PASSED [100%]",
    ] {
        let reading = read_both(report, &format!("{progress}\n2 passed, 1 skipped in 0.1s"));
        assert_eq!(cases(&reading), ["+ part", "- off", "+ ok"], "{progress}");
    }
    let unclear = read_both(report, "2 passed, 1 skipped in 0.1s");
    assert_eq!((unclear.cases, unclear.tests.unwrap().passed), (None, 2));
}

#[test]
fn a_failure_that_opens_with_the_tests_name_has_its_next_line_as_the_message() {
    for (name, opening) in [
        ("testSum", r"Shop\CartTest::testSum"),
        ("testSum with data set #0", "CartTest::testSum with data set #0 (1, 2)"),
        ("sums", "sums"),
    ] {
        let report = format!(
            "<testcase name='{name}'><failure>{opening}\nFailed asserting that 3 is 4.\n</failure></testcase>"
        );
        assert_eq!(
            read_both(&report, "").tests.unwrap().failures[0].message,
            "Failed asserting that 3 is 4."
        );
    }
}

#[test]
fn a_file_that_does_not_load_is_a_failure_in_the_summary() {
    for said in [
        "Test Suites: 1 failed, 1 passed, 2 total\nTests:       1 passed, 1 total",
        " Test Files  1 failed | 1 passed (2)\n      Tests  1 passed (1)",
    ] {
        assert_eq!(read(said, false, &[]).failed_in_the_end, 1, "{said}");
    }
}

#[test]
fn go_is_read_through_its_json_events() {
    let event = |(package, output): (&str, &str)| {
        serde_json::json!({"Time": "t", "Package": package, "Output": output}).to_string()
    };
    let events = [
        ("a", "=== RUN   TestA\n"),
        ("b", "=== RUN   TestB\n--- FAIL: TestB (0.00s)\n"),
        ("a", "--- PASS: TestA (0.00s)\nok  \ta\t0.1s\n"),
        ("b", "FAIL\tb\t0.1s\n"),
    ];
    assert_eq!(
        cases(&read(&events.map(event).join("\n"), false, &[])),
        ["+ a > TestA", "! b > TestB"]
    );
}
