//! Every way in which a loop ends.

use serde_json::json;

use super::{BUSY, FINISHED, HOLD, PLACE, PROMISE, finish};
use crate::lab::Lab;

#[test]
fn a_promise_while_red_goes_back_with_the_failures() {
    let lab = Lab::looping(&format!(
        "{BUSY}; [ $RALPH_ITERATION = 2 ] && touch finished\necho \"Summary: step $RALPH_ITERATION\"; echo Bye; {PROMISE}"
    ));
    lab.task("a", "test -e finished || { echo 'expected 3, got 4'; false; }");
    lab.ok("git ralph loop start a --max-iterations 2")
        .says("## 🔄 Ralph Iteration 1/2\n\n### Work Done\n  step 1\n")
        .says("| steps | Created |")
        .says("- Tests: ❌ expected 3, got 4")
        .says("[====================] 100% (1/1 criteria)")
        .says("## ✅ Ralph Loop Complete\n\n### Task\n**Finish a**")
        .says("| Total Iterations | 2 |");
    let (first, second) = (lab.prompt(1), lab.prompt(2));
    assert!(first.contains("Finish the job.") && first.contains("test -e finished"), "{first}");
    assert!(!first.contains("Failures"), "{first}");
    for expected in
        ["complete, but it is not", "```\nexpected 3, got 4\n```", "iteration 1: step 1"]
    {
        assert!(second.contains(expected), "{second}");
    }
    assert_eq!(
        lab.out("git log -1 --format=%B ralph/a~"),
        "Ralph iteration 2: step 2\n\n- Created finished\n- Modified steps\n\nLoop: a\nTask: a\nIteration: 2/2"
    );
    lab.ok("git log -1 --format=%B ralph/a")
        .says("Ralph complete: Finish a")
        .says("Status: Complete");
    let record = &lab.loop_of("a")["iterations"][1];
    assert_eq!(record["commit_sha"], lab.rev("ralph/a~"));
    assert_eq!(record["files_changed"], json!(["finished", "steps"]));
    assert_eq!(record["tests_run"], json!(null));
    lab.ok("git ralph merge a").says("LANDED: a");
    lab.holds("a");
}

#[test]
fn passing_is_not_enough_while_a_promise_is_due() {
    let lab =
        Lab::looping(&format!("touch finished; {BUSY}; [ $RALPH_ITERATION != 3 ] || {PROMISE}"));
    lab.ok("git ralph loop start a");
    assert_eq!(lab.calls(), "1 2 3");
}

#[test]
fn passing_is_enough_without_a_promise_or_with_complete_on_tests_pass() {
    let lab = Lab::new();
    lab.agent("touch finished");
    lab.ok(&format!("git ralph spec add b '{FINISHED}'; git ralph loop start b --prompt Finish"));
    lab.configure(&json!({"complete_on_tests_pass": true}));
    lab.ok("git ralph loop start");
    assert_eq!(lab.calls(), "1 1");
}

#[test]
fn an_echoed_prompt_and_the_bare_words_end_nothing() {
    let lab = Lab::looping(&format!(
        "touch finished; {BUSY}; cat \"$RALPH_PROMPT_FILE\"; echo 'I am not BLOCKED, nor DONE'"
    ));
    lab.write(
        "task.md",
        "When done, print\n\n<promise>DONE</promise>\n\nor\n<promise>BLOCKED</promise>",
    );
    lab.sh("git ralph loop start a --max-iterations 2 --prompt-file task.md").exits(5);
    lab.agent(&format!("cat \"$RALPH_PROMPT_FILE\"; {PROMISE}"));
    lab.ok("git ralph loop resume --add-iterations 1");
    lab.assert_complete("a");
    assert_eq!(lab.calls(), "1 2 3");
}

#[test]
fn the_blocked_tag_ends_the_loop_and_resuming_goes_on() {
    let lab = Lab::looping(&format!(
        "[ -e ~/key ] && {{ touch finished; {PROMISE}; exit; }}\n{BUSY}; echo 'No API key.'; echo '<promise>BLOCKED</promise>'"
    ));
    let run = lab.sh("git ralph loop start a").exits(4);
    let run = run.says("## ⚠️ Ralph Loop Blocked\n\n### Blocker\n  No API key.");
    lab.ok(&format!("touch ~/key; {}", run.suggestion()));
    assert_eq!(lab.calls(), "1 2");
}

#[test]
fn with_only_sign_offs_left_it_is_held_and_after_them_it_lands_without_the_agent() {
    let lab = Lab::looping(&format!("touch finished; {PROMISE}"));
    lab.task_with("a", &format!("acceptance_criteria:\n- command: {FINISHED}\n- It reads well"));
    lab.sh("git ralph loop start a --merge")
        .exits(4)
        .says("NOT_LANDED: a held")
        .says("git ralph review");
    lab.ok("git ralph approve a manual --yes; git ralph loop resume a").says("LANDED: a");
    assert_eq!(lab.calls(), "1");
}

#[test]
fn the_iteration_limit_ends_it_and_the_printed_command_goes_on() {
    let lab =
        Lab::looping(&format!("{BUSY}; [ $RALPH_ITERATION = 3 ] && touch finished; {PROMISE}"));
    let run = lab.sh("git ralph loop start a --max-iterations 2").exits(5);
    let run = run.says("## ⚠️ Ralph Max Iterations Reached").says("- Criteria Met: 0/1");
    lab.sh("git ralph loop resume a").exits(5);
    lab.ok(&run.suggestion()).says("Iteration 3/52");
    assert_eq!(lab.calls(), "1 2 3");
}

#[test]
fn three_iterations_without_a_change_end_it() {
    let lab = Lab::looping("[ $RALPH_ITERATION != 3 ] || touch something");
    lab.sh("git ralph loop start a").exits(5).says("Ralph Loop Stalled");
    assert_eq!(lab.calls(), "1 2 3 4 5 6");
    assert_eq!(lab.out("git rev-list --count main..ralph/a"), "1");
}

#[test]
fn the_time_limit_stops_an_agent_that_would_never_end() {
    let lab = Lab::looping("sleep 1000");
    let run = lab.sh("git ralph loop start a --max-time 1s").exits(5).says("Time Limit Reached");
    lab.agent(&format!("touch finished; {PROMISE}"));
    lab.sh("git ralph loop resume a").exits(5);
    lab.ok(&run.suggestion());
    lab.assert_complete("a");
}

#[test]
fn the_cost_limit_counts_what_the_replies_report() {
    let lab =
        Lab::looping(&format!(r#"{BUSY}; echo '{{"result":"Went on","total_cost_usd":0.7}}'"#));
    lab.sh("git ralph loop start a --max-cost 2.10").exits(5).says("spent $2.10 of $2.10");
    assert_eq!(lab.calls(), "1 2 3");
}

#[test]
fn each_safety_value_pauses_for_a_review_before_anything_lands() {
    for (key, calls) in [
        ("max_files_per_iteration", "1 2"),
        ("max_lines_changed_per_iteration", "1 2"),
        ("require_review_after", "1"),
    ] {
        let lab = Lab::new();
        lab.agent(&format!("{BUSY}; [ $RALPH_ITERATION = 2 ] && seq 5 > finished; {PROMISE}"));
        lab.configure(&json!({"safety": {key: 1}}));
        let run = lab.sh("git ralph loop start --merge").exits(5).ends_with("NOT_LANDED: a paused");
        assert_eq!(lab.calls(), calls);
        lab.ok(&run.suggestion()).says("LANDED: a");
        assert_eq!(lab.calls(), "1 2");
    }
}

#[test]
fn with_no_criteria_the_completion_is_called_unverified() {
    let lab = Lab::new();
    lab.agent(&format!("{BUSY}; [ $RALPH_ITERATION != 2 ] || {PROMISE}"));
    lab.configure(&json!({"validation": {"test": ""}, "complete_on_tests_pass": true}));
    lab.sh("git ralph loop start --merge").exits(2).says("no criteria");
    lab.ok("git ralph loop start").says("Ralph Loop Complete (unverified)");
    assert_eq!(lab.calls(), "1 2");
    assert_eq!(lab.loop_of("a")["unverified"], true);
}

#[test]
fn cancel_ends_one_loop_of_several_and_keeps_its_work() {
    let lab = Lab::looping(&format!(
        "touch finished; if [ $RALPH_BEAD = a ]; then {HOLD}; fi; {PROMISE}"
    ));
    lab.task("b", FINISHED);
    let child = lab.run_until_reached("start a b --jobs 1");
    lab.ok("git ralph loop cancel a").says("a: cancelled");
    lab.expect_ended("reached");
    finish(child).exits(130).ends_with("[loop] a: cancelled\n[loop] b: complete");
    lab.ok(&format!("test -e {PLACE}/finished; git ralph loop resume a"));
    lab.assert_complete("a");
}

#[test]
fn two_loops_never_share_a_bead() {
    let lab = Lab::looping(&format!("{HOLD}; touch finished; {PROMISE}"));
    let child = lab.run_until_reached("start a");
    lab.sh("git ralph loop start a").exits(2).says("a loop is running on a");
    let refusal = lab.sh("git ralph loop resume ralph/a --format json").exits(2);
    assert_eq!(refusal.json()["error"]["code"], "loop_running");
    let mut watcher = lab.spawn("git ralph loop status --watch > ~/watched");
    crate::lab::eventually("it shows the loop", || lab.trace("watched").contains("a: running"));
    lab.ok("touch ~/go");
    finish(child).exits(0);
    assert!(watcher.wait().unwrap().success());
    assert!(lab.trace("watched").contains("a: complete"));
    assert_eq!(lab.calls(), "1");
}

#[test]
fn status_shows_the_criteria_that_each_iteration_passed() {
    let lab = Lab::looping("touch f$RALPH_ITERATION; echo Made one");
    lab.ok("git ralph loop status").says("There are no loops");
    lab.sh("git ralph loop status a").exits(2).says("a has no loop");
    let criteria = [1, 2, 3, 4].map(|n| format!("- command: test -e f{n}\n")).concat();
    lab.task_with("a", &format!("max_iterations: 2\nacceptance_criteria:\n{criteria}"));
    let document = lab.sh("git ralph loop start a --format json").exits(5).json();
    assert_eq!(document["loops"][0]["status"], "max_iterations_reached");
    assert_eq!(document["loops"][0], lab.loop_of("a"));
    lab.ok("git ralph loop status")
        .says("[==========----------] 50% (2/4 criteria)")
        .says("1  1/4")
        .says("2  2/4");
}

#[test]
fn the_command_to_go_on_raises_every_limit_that_was_reached() {
    let lab = Lab::looping(&format!(r#"{BUSY}; echo '{{"result": "", "total_cost_usd": 2}}'"#));
    let stopped = lab.sh("git ralph loop start a --max-cost 1 --max-iterations 1").exits(5);
    lab.sh(&stopped.suggestion()).exits(5);
    assert_eq!(lab.calls(), "1 2");
}

#[test]
fn the_summary_tells_the_repositorys_tests_from_the_beads() {
    let lab = Lab::looping(&format!("touch finished; {PROMISE}"));
    lab.config("[[criteria]]\ntype = 'test'\ncommand = 'true'\n");
    lab.ok("git ralph loop start a")
        .says("- Tests (repository-wide): ✅ Success\n- Tests: ✅ Success");
}
