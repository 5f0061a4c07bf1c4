//! The cache: when a pass is used again, and what makes the criteria run anew.

use crate::lab::{COUNTED, Lab, NO_BUG};

#[test]
fn a_pass_is_cached_until_the_tree_or_the_criteria_change() {
    let lab = Lab::new();
    lab.green("x");
    lab.ok("git ralph verify x").never_says("Cached");
    lab.ok("git -C .worktrees/ralph-x commit -q --amend -m same-tree; git ralph verify x")
        .says("Cached");
    assert_eq!(lab.runs(), 1);
    lab.ok("git ralph verify x --no-cache; git ralph spec add x true; git ralph verify x");
    lab.work("x", "touch more");
    lab.ok("git ralph verify x");
    assert_eq!(lab.runs(), 3);
    lab.criteria("x", &format!("- command: {COUNTED}"));
    lab.ok("git ralph verify x").says("Cached");
    lab.criteria("x", &format!("- command: {COUNTED}\n  cache: false"));
    lab.ok("git ralph verify x; git ralph verify x");
    assert_eq!(lab.runs(), 2);
}

#[test]
fn a_remembered_plan_notices_every_change_to_specs_and_branches() {
    let lab = Lab::new();
    lab.work("lower", "touch bug");
    lab.ok("git branch -m ralph/lower lower; git ralph start x --from lower");
    lab.bead("x", "touch x", "true");
    let settle = "sleep 0.1; git ralph verify x; git ralph verify x; ls .git/ralph/cache/plan-*";
    lab.ok(settle);
    lab.sh(&format!("git ralph spec add lower '{NO_BUG}'; sleep 0.1; git ralph verify x")).exits(1);
    lab.ok(&format!("git ralph spec remove lower; {settle}"));
    lab.sh("git branch -m lower beads-lower; sleep 0.1; git ralph verify x")
        .exits(2)
        .says("beads-lower has no spec");
}

#[test]
fn a_failure_is_never_cached_and_erases_the_pass_that_it_contradicts() {
    let lab = Lab::new();
    lab.bead("x", "touch x", "test -e ~/weather");
    lab.sh("git ralph verify x").exits(1);
    lab.ok("touch ~/weather; git ralph verify x").passes(1);
    lab.sh("rm ~/weather; git ralph verify x --no-cache").exits(1);
    lab.sh("git ralph verify x").exits(1);
}

#[test]
fn a_cached_warning_is_no_pass_once_the_criterion_is_required() {
    let lab = Lab::new();
    lab.work("x", "touch bug");
    lab.criteria("x", &format!("- command: {COUNTED}\n  severity: recommended"));
    lab.ok("git ralph verify x; git ralph verify x").says("WARNINGS:");
    assert_eq!(lab.runs(), 2);
    lab.criteria("x", &format!("- command: {COUNTED}"));
    lab.sh("git ralph install; git merge ralph/x").fails().says("VERIFICATION FAILED");
    lab.sh("git ralph verify x").exits(1);
}

#[test]
fn a_variable_that_a_command_mentions_is_part_of_the_key() {
    let lab = Lab::new();
    lab.bead("x", "touch x", "echo $RALPH_BEAD $RALPH_BASE $RALPH_COMMIT $RALPH_SLOT >> ~/runs");
    lab.ok("git ralph verify x");
    assert_eq!(lab.trace("runs"), format!("x {} {} 1\n", lab.rev("main"), lab.rev("ralph/x")));
    lab.ok("git -C .worktrees/ralph-x commit -q --amend -m same-tree; git ralph verify x");
    assert_eq!(lab.runs(), 2);
}

#[test]
fn the_runner_wraps_every_criterion_and_is_part_of_the_key() {
    let lab = Lab::new();
    lab.bead("x", "touch x", "echo \"[$BOX]\" >> ~/runs");
    lab.ok("git ralph verify x; git -c ralph.runner='env BOX=\"a $RALPH_SLOT\"' ralph verify x");
    assert_eq!(lab.trace("runs"), "[]\n[a 1]\n");
}
