//! The test guard in the loop.

use super::{FINISHED, PROMISE};
use crate::lab::Lab;
use crate::suite::{GUARD, SUITE};

#[test]
fn the_agent_is_told_which_tests_it_silenced_and_cannot_complete_that_way() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.task("a", FINISHED);
    lab.agent(&format!(
        "touch finished\nif [ $RALPH_ITERATION = 1 ]; then echo 'clean skip' > tests/bug.t; else git checkout main tests; fi\n{PROMISE}"
    ));
    lab.ok("git ralph loop start a --merge").never_says("unproven");
    assert_eq!(lab.calls(), "1 2");
    assert!(lab.prompt(1).contains("contradicts the task is a reason to stop with BLOCKED"));
    assert!(lab.prompt(2).contains("tests/bug.t::clean: skipped"), "{}", lab.prompt(2));
    assert_eq!(lab.out("git log -1 --format=%s main"), "Ralph complete: Finish a");
}

#[test]
fn a_loop_without_proof_lands_as_unproven_and_counts_each_test_once() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.task_with(
        "a",
        "acceptance_criteria:\n- command: ./run-tests tests/sum.t\n  junit: report.xml",
    );
    lab.agent(&format!("touch finished\n{PROMISE}"));
    lab.ok("git ralph loop start a --merge").says("unproven").says("| Tests Passing | 3/3 |");
    assert_eq!(lab.loop_of("a")["unproven"], true);
    lab.holds("a");
}

#[test]
fn the_guard_shows_as_skipped_while_the_suite_is_red_and_namesakes_are_told_apart() {
    let lab = Lab::with_suite(&[GUARD, SUITE]);
    lab.task("a", FINISHED);
    lab.agent("touch bug");
    lab.sh("git ralph loop start a --max-iterations 2")
        .exits(5)
        .says("- tests-silenced: Skipped")
        .says("- tests-rewritten: Skipped")
        .says("(0/4 criteria, 2 skipped)")
        .says("Criteria Met: 0/4, 2 skipped")
        .says("pass: test (repository-wide: ./run-tests), test (of a: test -e finished)");
    lab.ok("git ralph loop log a").says(", 2 skipped; failing: test (repository-wide");
    assert!(!lab.prompt(2).contains("tests-"), "{}", lab.prompt(2));
}
