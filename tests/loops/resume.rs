//! A loop that is killed at any step goes on from there.

use serde_json::json;

use super::{BUSY, FINISHED, HOLD, PLACE, PROMISE, finish};
use crate::lab::{Lab, eventually};

fn three_steps(pause: &str) -> String {
    format!(
        r#"touch step-$RALPH_ITERATION; {pause}
        [ $RALPH_ITERATION = 3 ] && touch finished
        echo '{{"result":"<promise>DONE</promise>","total_cost_usd":1}}'"#
    )
}

#[track_caller]
fn assert_landed_whole(lab: &Lab) {
    lab.ok("test -e step-1 -a -e step-2 -a -e step-3; git diff --quiet HEAD");
    let state = lab.loop_of("a");
    let records = state["iterations"].as_array().unwrap();
    let files: Vec<_> = records.iter().map(|record| &record["files_changed"]).collect();
    assert_eq!(json!(files), json!([["step-1"], ["step-2"], ["finished", "step-3"]]));
    assert_eq!((&state["status"], &state["cost_usd"]), (&json!("complete"), &json!(3.0)));
    assert_eq!(lab.out("git log --format=%s | grep -c ^Ralph"), "4");
}

#[test]
fn killed_while_the_agent_works_it_repeats_that_iteration_and_keeps_the_files() {
    let lab = Lab::looping(&three_steps(&format!("if [ $RALPH_ITERATION = 2 ]; then {HOLD}; fi")));
    let mut child = lab.run_until_reached("start a --merge --max-iterations 3");
    child.kill().unwrap();
    lab.expect_ended("reached");
    lab.kill(child);
    assert_eq!(lab.loop_of("a")["status"], "interrupted");
    lab.ok("git ralph loop resume")
        .says("resuming after 1 iteration of 3")
        .says("keeping uncommitted changes: step-2");
    assert_eq!(lab.calls(), "1 2 2 3");
    assert_landed_whole(&lab);
}

#[test]
fn killed_while_the_criteria_run_it_does_not_pay_for_the_agent_again() {
    let lab = Lab::looping(&three_steps(""));
    lab.task("a", &format!("if [ -e step-2 ]; then {HOLD}; fi; {FINISHED}"));
    lab.kill(lab.run_until_reached("start a --merge"));
    lab.ok("git ralph loop start a --merge").says("was interrupted");
    assert_eq!(lab.calls(), "1 2 3");
    assert_landed_whole(&lab);
}

/// A git on PATH holds still before or after one command, at which point the loop is killed.
#[test]
fn killed_at_each_git_step_it_loses_nothing_and_repeats_nothing() {
    for (step, calls) in [
        ("--show-scope", 1),
        ("--porcelain=v2", 2),
        ("update-index --add", 2),
        ("commit -q", 2),
        ("read-tree", 1),
        ("restore --staged", 2),
        ("Ralph complete", 3),
        ("--ff-only", 3),
    ] {
        for (before, after) in [("hold", ""), ("", "hold")] {
            let lab = Lab::looping(&three_steps(""));
            lab.ok("mv ~/bin/git ~/real-git");
            let git = format!(
                "hold() {{ {HOLD}; }}\ncase \"$(cat ~/calls 2>/dev/null | wc -l | tr -d ' ') $*\" in\n\
                 '{calls} '*'{step}'*) {before}\n(exec -a git ~/real-git \"$@\"); code=$?; {after}\nexit $code;;\nesac\n\
                 exec -a git ~/real-git \"$@\""
            );
            lab.script(
                "../bin/git",
                &format!("exec bash -c {} git \"$@\"", crate::lab::quote(&git)),
            );
            lab.kill(lab.run_until_reached("start a --merge"));
            lab.expect_ended("reached");
            lab.ok("git ralph loop resume a").says("LANDED: a");
            assert_eq!(lab.calls(), "1 2 3", "{step}");
            assert_landed_whole(&lab);
        }
    }
}

#[test]
fn budgets_carry_on_after_a_kill() {
    let lab = Lab::looping(&three_steps(&format!("if [ $RALPH_ITERATION = 2 ]; then {HOLD}; fi")));
    let child = lab.run_until_reached("start a --max-cost 2");
    let elapsed = || lab.loop_of("a")["elapsed_ms"].as_u64().unwrap();
    let at_first = elapsed();
    eventually("the time inside a step is noted", || elapsed() > at_first);
    lab.kill(child);
    let at_kill = elapsed();
    assert!(at_kill > at_first);
    lab.sh("git ralph loop resume").exits(5).says("spent $2.00 of $2.00");
    assert!(elapsed() > at_kill);
}

#[test]
fn ctrl_c_ends_the_agent_and_prints_how_to_go_on() {
    let lab = Lab::looping(&format!("{HOLD}; touch finished; {PROMISE}"));
    let child = lab.run_until_reached("start a");
    lab.ok(&format!("kill -INT {}", child.id()));
    let run = finish(child).exits(130).says("Ralph Loop Interrupted");
    lab.expect_ended("reached");
    lab.ok(&run.suggestion());
    lab.assert_complete("a");
}

#[test]
fn resuming_shows_and_judges_what_changed_meanwhile() {
    let lab = Lab::looping(&format!("{BUSY}; {PROMISE}"));
    lab.sh("git ralph loop start a --max-iterations 1").exits(5);
    lab.work("a", "touch finished");
    lab.ok(&format!("rm -r {PLACE}; git ralph loop resume a"))
        .says("ralph/a has changed since the last step")
        .says("work on a")
        .says("changed files: finished");
    assert_eq!(lab.calls(), "1");
}

#[test]
fn a_killed_loop_can_be_cancelled_and_a_new_one_counts_from_one() {
    let lab = Lab::looping(&three_steps(&format!("if [ $RALPH_ITERATION = 2 ]; then {HOLD}; fi")));
    lab.kill(lab.run_until_reached("start a"));
    lab.ok("git ralph loop cancel").says("a: cancelled");
    lab.ok("git ralph loop start a");
    assert_eq!(lab.calls(), "1 2 1 2 3");
}

#[test]
fn a_damaged_state_is_named_and_hides_no_other_loop() {
    let lab = Lab::looping(BUSY);
    lab.task("b", FINISHED);
    lab.sh("git ralph loop start a --max-iterations 1").exits(5);
    lab.ok("for f in .git/ralph/loops/*/state.json; do echo '{' > $f; done");
    lab.sh("git ralph loop start b --max-iterations 1").exits(5);
    lab.sh("git ralph loop resume a").exits(2).says("state.json is damaged");
    lab.ok("git ralph loop status").says("is damaged").says("b: max_iterations_reached");
}

#[test]
fn the_lock_of_a_git_that_died_with_the_agent_is_in_nobodys_way_and_no_other_is_removed() {
    let lock = "$(git rev-parse --git-path index.lock)";
    let lab = Lab::looping(&format!(
        "[ -e ~/reached ] || touch {lock}; {HOLD}; touch finished; {PROMISE}"
    ));
    lab.kill(lab.run_until_reached("start a"));
    lab.ok("git ralph loop resume");
    lab.sh(&format!("cd {PLACE}; touch {lock} edit; git ralph loop start a"))
        .exits(2)
        .says("index.lock");
    lab.sh("git ralph loop resume").exits(2).says("index.lock");
}
