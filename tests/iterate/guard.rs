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
