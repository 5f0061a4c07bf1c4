//! Test counts and failures. The fixtures are the output of the real runners on one small suite.

use serde_json::{Value, json};

use crate::lab::{FIXTURES, Lab};

/// A bead `b`, with the fixtures in `~/runners`.
pub fn lab() -> Lab {
    let lab = Lab::new();
    let fixtures = format!("{FIXTURES}/runners");
    std::os::unix::fs::symlink(fixtures, lab.home.join("runners")).unwrap();
    lab.work("b", "mkdir web; echo x > web/calc.test.js");
    lab
}

fn judge(lab: &Lab, criteria: &[Value]) -> Vec<Value> {
    let items: Vec<String> = criteria.iter().map(|criterion| format!("- {criterion}")).collect();
    lab.criteria("b", &items.join("\n"));
    let document = lab.sh("git ralph verify b --format json").json();
    let results = document["beads"][0]["verdict"]["criteria"].as_array().unwrap();
    assert_eq!(results.len(), criteria.len(), "{document}");
    results.clone()
}

fn replay(fixture: &str, exit: u8) -> Value {
    match fixture.split_once('.') {
        Some((_, "xml")) => json!({"type": "test", "junit": "out.xml",
            "command": format!("cat ~/runners/{fixture} > out.xml; exit {exit}")}),
        _ => {
            json!({"type": "test", "command": format!("cat ~/runners/{fixture}.txt; exit {exit}")})
        }
    }
}

fn counts(result: &Value) -> Value {
    json!(["total", "passed", "failed", "skipped"].map(|key| &result["tests"][key]))
}

#[test]
fn every_runner_gives_its_counts_and_each_failing_test() {
    let rust = ("src/lib.rs", "assertion `left == right` failed");
    let node = "Expected values to be strictly equal:";
    let cases = [
        ("cargo-fail", 4, rust),
        ("cargo-nocapture", 2, rust),
        ("nextest-fail", 3, rust),
        ("nextest.xml", 3, rust),
        ("pytest-fail", 2, ("test_calc.py", "assert (2 + 2) == 5")),
        ("pytest.xml", 2, ("test_calc.py", "assert (2 + 2) == 5")),
        ("jest-fail", 2, ("calc.test.js", "expect(received).toBe(expected)")),
        ("vitest-fail", 2, ("calc.test.js", "expected 4 to be 5")),
        ("vitest.xml", 2, ("calc.test.js", "expected 4 to be 5")),
        ("node-tap-fail", 2, ("/project/calc.test.js", node)),
        ("node-spec-fail", 2, ("calc.test.js", node)),
        ("node.xml", 2, ("/project/calc.test.js", node)),
        ("go-verbose-fail", 2, ("calc_test.go", "got 4, want 5")),
    ];
    let results = judge(&lab(), &cases.map(|(fixture, ..)| replay(fixture, 1)));
    for ((fixture, passed, (file, message)), result) in cases.iter().zip(&results) {
        let skipped = i32::from(*fixture != "nextest.xml");
        assert_eq!(counts(result), json!([passed + 2 + skipped, passed, 2, skipped]), "{fixture}");
        let failures = result["tests"]["failures"].as_array().unwrap();
        assert_eq!(failures.len(), 2, "{fixture}: {failures:?}");
        assert_eq!(result["output"], failures[0]["message"], "{fixture}");
        for (name, message) in [("arries", *message), ("divides", "division is missing")] {
            let has = |test: &Value, key: &str, part| test[key].as_str().unwrap().contains(part);
            let test = failures.iter().find(|test| has(test, "name", name)).unwrap();
            assert!(has(test, "message", message) && has(test, "excerpt", message), "{test}");
            assert_eq!(test["file"], *file, "{fixture}");
        }
    }
}

#[test]
fn a_test_command_that_ran_nothing_fails_unless_it_may() {
    let runners = ["cargo", "nextest", "pytest", "jest", "vitest", "node", "go", "maven"];
    let lab = lab();
    for result in judge(&lab, &runners.map(|runner| replay(&format!("{runner}-none"), 0))) {
        assert_eq!(
            (&result["status"], &result["output"]),
            (&json!("failed"), &json!("it ran no tests"))
        );
    }
    let (mut allowed, mut lint) = (replay("jest-none", 0), replay("jest-none", 0));
    allowed["min_tests"] = 0.into();
    lint["type"] = "lint".into();
    judge(&lab, &[allowed, lint]);
    lab.ok("git ralph verify b").says("Cached").says("Warning: it ran no tests");
}

#[test]
fn the_repositorys_suite_may_run_nothing_only_while_the_target_has_no_tests() {
    let suite = "[[criteria]]\ntype = 'test'\ncommand = 'cat ~/runners/$(cat which).txt'\n";
    // The target shows its tests by a file that the runner overlooks, or by running them.
    for (target, code) in [
        ("echo jest-none > which; mkdir tests spec; touch tests/.gitkeep spec/plan.md", 0),
        ("echo jest-none > which; touch cart.test.js", 1),
        ("echo jest-pass > which", 1),
    ] {
        let lab = lab();
        lab.commit(target);
        lab.config(suite);
        lab.bead("x", "echo jest-none > which; touch x", "true");
        lab.sh("git ralph verify x").exits(code).says("it ran no tests");
        lab.sh("git ralph merge x").exits(code).says("it ran no tests");
    }
}

#[test]
fn a_failure_in_a_runners_last_summary_fails_whatever_the_exit_code() {
    let said = |fixtures: &str| json!({"type": "test", "command": format!("cd ~/runners; cat {fixtures}")});
    let fixtures = [
        "cargo-fail",
        "nextest-fail",
        "pytest-fail",
        "jest-fail",
        "vitest-fail",
        "node-tap-fail",
        "go-fail",
        "maven-fail",
        "names-mocha",
        "names-ava",
        "names-unittest",
        "pytest.xml",
    ];
    let mut failing = fixtures.map(|fixture| replay(fixture, 0)).to_vec();
    failing.push(said("jest-fail.txt pytest-pass.txt"));
    failing.push(said("<(yes | head -c 17000000) jest-fail.txt"));
    let lab = lab();
    for result in judge(&lab, &failing) {
        assert_eq!(result["cause"], "tests_failed", "{result}");
    }
    let repeated = &judge(&lab, &[said("pytest-fail.txt pytest-pass.txt")])[0];
    assert_eq!(repeated["status"], "passed");
}

#[test]
fn min_tests_counts_only_the_tests_that_ran() {
    let lab = lab();
    for (runner, ran) in
        [("cargo", 2), ("nextest", 2), ("pytest", 2), ("jest", 2), ("vitest", 2), ("node", 2)]
    {
        let asking = |least: u32| {
            let mut criterion = replay(&format!("{runner}-pass"), 0);
            criterion["min_tests"] = least.into();
            criterion
        };
        let results = judge(&lab, &[asking(ran), asking(ran + 1)]);
        assert_eq!(results[0]["status"], "passed", "{runner}");
        assert_eq!(results[1]["cause"], "too_few_tests", "{runner}");
    }
}

#[test]
fn output_without_a_whole_count_is_unknown_and_never_zero() {
    let commands = [
        "echo all 3 tests passed in 2s",
        "cat ~/runners/go-pass.txt",
        "cat ~/runners/cargo-pass.txt; echo 'running 9 tests'",
        "cat ~/runners/cargo-pass.txt; head -c 17000000 /dev/zero; cat ~/runners/cargo-pass.txt",
    ];
    let criteria =
        commands.map(|command| json!({"type": "test", "command": command, "min_tests": 1}));
    for result in judge(&lab(), &criteria) {
        assert_eq!(result["tests"], Value::Null);
        assert!(result["output"].as_str().unwrap().starts_with("the number of tests is unknown"));
    }
}

#[test]
fn go_without_v_names_its_failures_but_gives_no_count() {
    let result = &judge(&lab(), &[replay("go-fail", 1)])[0];
    assert_eq!((&result["tests"], &result["output"]), (&Value::Null, &json!("got 4, want 5")));
    assert_eq!(result["uncounted_failures"][1]["name"], "TestDivide/divides");
}

#[test]
fn only_the_last_attempt_counts_and_all_of_it_though_the_log_is_cut() {
    let retried = "test -e ~/once || { touch ~/once; cat ~/runners/jest-fail.txt; exit 1; }; cat ~/runners/jest-pass.txt";
    let long = "pad() { head -c 2200000 /dev/zero; echo; }; pad; cat ~/runners/pytest-pass.txt; pad; cat ~/runners/pytest-pass.txt";
    let results = judge(
        &lab(),
        &[
            json!({"type": "test", "command": retried, "retries": 1}),
            json!({"type": "test", "command": long}),
        ],
    );
    assert_eq!(counts(&results[0]), json!([5, 2, 0, 3]));
    assert_eq!(counts(&results[1]), json!([4, 4, 0, 0]));
}

#[test]
fn each_bead_applies_its_own_min_tests_to_a_shared_or_cached_run() {
    let lab = lab();
    let criterion = "- type: test\n  command: echo run >> ~/runs; cat ~/runners/jest-pass.txt";
    lab.criteria("b", criterion);
    lab.ok("git ralph verify b").passes(1);
    lab.ok("git ralph start strict --from ralph/b");
    lab.work("strict", "echo more > more.txt");
    lab.criteria("strict", &format!("{criterion}\n  min_tests: 3"));
    lab.runs();
    for _ in 0..2 {
        lab.sh("git ralph verify strict").exits(1).says("2 tests ran, and `min_tests` is 3");
        assert_eq!(lab.runs(), 1);
    }
}

#[test]
fn a_stale_junit_file_is_neither_read_nor_deleted() {
    let lab = lab();
    lab.work("b", "cp ~/runners/pytest.xml web/out.xml");
    lab.criteria("b", "- {type: test, command: 'true', cwd: web, junit: out.xml, min_tests: 1}");
    for flag in ["", "--in-place"] {
        lab.sh(&format!("git ralph verify b {flag}")).exits(1).says("was not written by this run");
    }
    lab.ok("cmp ~/runners/pytest.xml .worktrees/ralph-b/web/out.xml");
}

#[test]
fn junit_takes_a_folder_or_a_pattern_and_counts_only_what_the_run_wrote() {
    let lab = lab();
    lab.work("b", "mkdir -p api/out; cp ~/runners/pytest.xml api/out/TEST-stale.xml");
    let write = "mkdir -p api/out/deep web/out; echo '<summary/>' > api/out/summary.xml
        for to in api/out/TEST-a web/out/TEST-b api/out/deep/c; do
            cat ~/runners/vitest.xml > $to.xml
        done";
    let cases =
        [("api/out", 10), ("api/out/*.xml", 5), ("*/out/", 15), ("**/TEST-*.xml", 10), (".", 15)];
    let mut criteria =
        cases.map(|(junit, _)| json!({"type": "test", "command": write, "junit": junit})).to_vec();
    let broken = format!("{write}; echo '<testsuite>' > api/out/cut.xml");
    criteria.push(json!({"type": "test", "command": broken, "junit": "api/out"}));
    criteria.push(json!({"type": "test", "command": write, "junit": "api/out/s*"}));
    criteria.push(json!({"type": "test", "command": "true", "junit": "api/out"}));
    let results = judge(&lab, &criteria);
    for ((junit, total), result) in cases.iter().zip(&results) {
        assert_eq!(result["tests"]["total"], *total, "{junit}: {result}");
    }
    let warnings = ["api/out/cut.xml is not valid XML", "not a JUnit report", "was not written"];
    for (result, cause) in results[cases.len()..].iter().zip(warnings) {
        assert_eq!(result["tests"], Value::Null);
        assert!(result["warnings"].to_string().contains(cause), "{result}");
    }
}

#[test]
fn files_are_named_from_the_root_and_a_broken_report_says_why() {
    let mut inside = replay("vitest.xml", 1);
    inside["cwd"] = "web".into();
    let writing = |command| json!({"type": "test", "command": command, "junit": "bad.xml"});
    let results = judge(
        &lab(),
        &[
            inside,
            writing("head -c 300 ~/runners/vitest.xml > bad.xml"),
            writing("printf '<testsuite>%.0s' $(seq 50000) > bad.xml"),
        ],
    );
    assert_eq!(results[0]["tests"]["failures"][0]["file"], "web/calc.test.js");
    for (result, cause) in results[1..].iter().zip(["is not valid XML", "more than 100 deep"]) {
        assert_eq!(result["tests"], Value::Null);
        assert!(result["warnings"].to_string().contains(cause), "{result}");
    }
}

#[test]
fn namesakes_in_one_file_are_told_apart_by_their_class_or_suite() {
    // pytest ran with `-rs`, which leaves the failures out of its short summary.
    let fixtures = [
        "node-tap-namesakes",
        "node-spec-namesakes",
        "node-namesakes.xml",
        "pytest-namesakes",
        "pytest-namesakes.xml",
    ];
    for (fixture, result) in fixtures.iter().zip(judge(&lab(), &fixtures.map(|it| replay(it, 1)))) {
        let failures = result["tests"]["failures"].as_array().unwrap();
        assert_eq!(failures.len(), 2, "{fixture}");
        for (test, (suite, message)) in
            failures.iter().zip([("Tax", "tax broke"), ("Pay", "pay broke")])
        {
            let has = |key: &str, part| test[key].as_str().unwrap().contains(part);
            assert!(
                has("name", suite) && has("message", message) && has("file", "shop"),
                "{fixture}: {test}"
            );
        }
    }
}

#[test]
fn a_failure_of_maven_is_told_by_its_error_and_not_by_its_advice() {
    let lab = Lab::new();
    let output = "[ERROR] COMPILATION ERROR :\\n[ERROR] App.java:[3,1] no symbol\\n[ERROR] [Help 1] see there\\n";
    lab.bead("a", "touch a", &format!("printf '{output}'; false"));
    lab.sh("git ralph verify a").exits(1).says("output: \"[ERROR] App.java:[3,1] no symbol\"");
}
