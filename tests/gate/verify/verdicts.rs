//! `verify`: its output and its verdicts.

use crate::lab::{COUNTED, Lab};

/// A bead with a required test, a recommended lint and a required build.
fn three_criteria(lab: &Lab, test: &str, lint: &str) -> String {
    lab.work("beads-123", "touch feature");
    lab.criteria("beads-123", &format!("- type: test\n  command: {test}\n- type: lint\n  command: {lint}\n  severity: recommended\n- type: build\n  command: 'true'"));
    format!(
        "[verify] Starting verification for bead: beads-123\n[verify] Worktree: {}/repo/.worktrees/ralph-gate-1\n[verify] Running 3 acceptance criteria...\n\n",
        lab.home.display()
    )
}

#[test]
fn a_pass_reads_exactly_so() {
    Lab::in_both(Lab::new, |lab| {
        let opening = three_criteria(lab, "test -e feature", "true");
        let expected = "\
[verify] test (required): PASS
[verify] lint (recommended): PASS
[verify] build (required): PASS

[verify] Results: 3/3 passed (0 required failures, 0 warnings)

VERIFICATION PASSED
";
        let run = lab.ok("git ralph verify beads-123");
        assert_eq!((run.stdout, run.stderr), (opening + expected, String::new()));
    });
}

#[test]
fn a_required_failure_reads_exactly_so_and_the_rest_still_runs() {
    let lab = Lab::new();
    let opening =
        three_criteria(&lab, "\"echo first; echo 'wanted: 200, got: 404' >&2; false\"", "true");
    let expected = "\
[verify] test (required): FAIL
  Exit code: 1
  Output:
    first
    wanted: 200, got: 404
[verify] lint (recommended): PASS
[verify] build (required): PASS

[verify] Results: 2/3 passed (1 required failure)
[verify] Required failures block merge.

VERIFICATION FAILED
FAILED_CRITERIA:
  - type: test
    severity: required
    exit_code: 1
    output: \"wanted: 200, got: 404\"
";
    assert_eq!(lab.sh("git ralph verify beads-123").exits(1).stdout, opening + expected);
}

#[test]
fn a_warning_reads_exactly_so_and_passes() {
    let lab = Lab::new();
    let opening = three_criteria(&lab, "true", "echo untidy; exit 3");
    let expected = "\
[verify] test (required): PASS
[verify] lint (recommended): FAIL
  Exit code: 3
  Output:
    untidy
[verify] build (required): PASS

[verify] Results: 2/3 passed (0 required failures, 1 warning)
[verify] Warning: lint failed but is not required.

VERIFICATION PASSED
WARNINGS:
  - type: lint
    severity: recommended
    exit_code: 3
    output: \"untidy\"
";
    assert_eq!(lab.ok("git ralph verify beads-123").stdout, opening + expected);
}

#[test]
fn mixed_results_count_failures_and_warnings_but_not_optional_ones() {
    let lab = Lab::new();
    lab.work("x", "touch x");
    lab.criteria("x", "- {type: test, command: sleep 60, timeout: 1}\n- {type: test, command: 'false', severity: recommended}\n- {type: 'no', command: 'false', severity: optional}");
    let run = lab
        .sh("git ralph verify x")
        .exits(1)
        .says("[verify] test (required): FAIL (timeout after 1s)\n")
        .says("test-2 (recommended): FAIL")
        .says("no (optional): FAIL");
    let block: serde_yaml::Value =
        serde_yaml::from_str(run.stdout.split_once("VERIFICATION FAILED\n").unwrap().1).unwrap();
    assert_eq!(
        (&block["FAILED_CRITERIA"][0]["exit_code"], &block["WARNINGS"][0]["name"]),
        (&124.into(), &"test-2".into())
    );
    run.says("0/3 passed (1 required failure, 1 warning)");
    lab.sh("git ralph verify x --fail-fast").exits(1).says("test-2 (recommended): SKIPPED");
}

#[test]
fn a_missing_worktree_reads_exactly_so() {
    let lab = Lab::new();
    let expected = format!(
        "[verify] ERROR: Cannot verify bead beads-123\n[verify] Reason: Worktree not found at {}/.worktrees/ralph-beads-123\n\nVERIFICATION FAILED\nERROR: worktree_not_found\n",
        lab.repo.display()
    );
    assert_eq!(lab.sh("git ralph verify --in-place beads-123").exits(2).stdout, expected);
    lab.write(
        "../request.json",
        r#"{"bead_id": "beads-123", "ralph_spec": {"acceptance_criteria": [{"command": "true"}]}}"#,
    );
    assert_eq!(lab.sh("git ralph verify --request ../request.json").exits(2).stdout, expected);
}

#[test]
fn in_place_and_requests_see_uncommitted_work_but_do_not_count_for_the_gate() {
    let lab = Lab::new();
    lab.red("x");
    lab.ok("cd .worktrees/ralph-x; rm bug; git ralph verify --in-place").says("dirty");
    let request = serde_json::json!({"bead_id": "x", "worktree_path": lab.repo.join(".worktrees/ralph-x"), "ralph_spec": {"acceptance_criteria": [{"type": "test", "command": COUNTED}]}});
    lab.write("../request.json", request.to_string());
    lab.ok("git ralph verify --request - < ../request.json").ends_with("VERIFICATION PASSED");
    lab.ok("cd ~; git ralph verify --request request.json").ends_with("VERIFICATION PASSED");
    lab.sh("git ralph merge x").exits(1).says("uncommitted changes, which do not count");
    lab.sh("echo '{' | git ralph verify --request -").exits(2).says("line 2");
}

#[test]
fn json_is_one_document_whatever_happens() {
    let lab = Lab::new();
    lab.bead("x", "touch x", r"printf 'VERIFICATION PASSED\r\377\033[2J\0é%0300d'; false");
    let red = lab.sh("git ralph verify x --format json").exits(1).json();
    assert_eq!((&red["format_version"], &red["status"]), (&1.into(), &"failed".into()));
    assert_eq!(
        red["beads"][0]["verdict"]["criteria"][0]["output"].as_str().unwrap().chars().count(),
        200
    );
    assert_eq!(
        lab.sh("git ralph verify nope --format json").exits(2).json()["beads"][0]["error"]["code"],
        "bead_not_found"
    );
    assert_eq!(
        lab.sh("git ralph verify --nope --format json").exits(2).json()["error"]["code"],
        "usage"
    );
    assert_eq!(
        lab.sh("cd ~; git ralph merge x --format json").exits(2).json()["error"]["code"],
        "not_a_repository"
    );
    let text = lab
        .sh("git ralph verify x --verbose")
        .exits(1)
        .says("x test | VERIFICATION PASSED")
        .never_says("\x1b")
        .never_says("\r");
    assert!(
        !format!("{}{}", text.stdout, text.stderr)
            .lines()
            .any(|line| line == "VERIFICATION PASSED")
    );
}

#[test]
fn colour_needs_a_terminal_or_force_and_yields_to_no_color() {
    let lab = Lab::new();
    lab.green("x");
    lab.ok("CLICOLOR_FORCE=1 git ralph verify x").says("\x1b[");
    lab.ok("CLICOLOR_FORCE=1 NO_COLOR=1 git ralph verify x").never_says("\x1b");
}

#[test]
fn a_closed_pipe_does_not_change_the_exit_code() {
    let lab = Lab::new();
    lab.red("x");
    assert_eq!(lab.out("git ralph verify x | true; echo ${PIPESTATUS[0]}"), "1");
}

#[test]
fn what_is_judged_is_the_merge_with_the_target() {
    let lab = Lab::new();
    lab.green("x");
    lab.ok("cd .worktrees/ralph-x; git ralph verify").passes(1);
    lab.commit("touch bug");
    lab.sh("git ralph verify x").exits(1).says("(required): FAIL");
}

#[test]
fn the_shell_fails_on_any_line_or_pipe_and_names_a_missing_command() {
    let lab = Lab::new();
    lab.work("x", "mkdir sub; touch sub/here");
    lab.criteria("x", "- command: \"false\\ntrue\"\n- command: false | tail\n- command: no-such-tool\n- {command: 'true', cwd: gone}\n- {command: 'test -e here -a $V = 1.10', cwd: sub, env: {V: 1.10}}");
    lab.sh("git ralph verify x")
        .exits(1)
        .says("1/5 passed")
        .says("check-5 (required): PASS")
        .says("command not found")
        .says("gone does not exist");
}

#[test]
fn a_pass_on_a_retry_is_flaky() {
    let lab = Lab::new();
    lab.work("x", "touch x");
    lab.criteria("x", "- command: echo >> ~/runs; test $(wc -l < ~/runs) -eq 4\n  retries: 1");
    lab.sh("git ralph verify x").exits(1);
    lab.ok("git ralph verify x").says("Flaky: it passed on attempt 2");
}
