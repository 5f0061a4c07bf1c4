//! A run of loops is one record, whichever command takes it up.

use super::{BUSY, FINISHED, PROMISE};
use crate::lab::{Lab, Run, eventually};

const PAID: &str =
    r#"echo $RALPH_ITERATION >> steps; echo '{"result": "More", "total_cost_usd": 1}'"#;

#[test]
fn every_way_to_resume_keeps_the_budget_until_it_is_raised() {
    for start in ["a", "--all"] {
        let lab = Lab::looping(PAID);
        lab.sh(&format!("git ralph loop start {start} --budget 2")).exits(5);
        for resume in ["a", "", "--all", "a"] {
            lab.sh(&format!("git ralph loop resume {resume}")).exits(5).says("--budget of $2.00");
        }
        assert_eq!(lab.calls(), "1 2");
        lab.sh(&format!("git ralph loop resume {start} --budget 3")).exits(5);
        assert_eq!(lab.calls().split(' ').nth(2), Some("3"));
    }
}

#[test]
fn start_inherits_no_option_from_an_interrupted_loop() {
    let lab = Lab::looping(&format!("{}; touch finished; {PROMISE}", super::HOLD));
    lab.kill(lab.run_until_reached("start a --merge"));
    lab.ok("git ralph loop start a; test ! -e finished");
}

#[test]
fn resume_takes_up_the_users_edit_of_the_spec_but_not_the_agents() {
    let lab = Lab::looping(&format!("{BUSY}; {PROMISE}"));
    lab.sh("git ralph loop start a --max-iterations 1").exits(5);
    lab.task("a", "test -e steps");
    lab.ok("git ralph loop resume a").says("taking up the edited spec");

    // Also one that is made while the loop runs.
    let lab = Lab::looping(&format!("{}; {BUSY}; {PROMISE}", super::HOLD));
    let child = lab.run_until_reached("start a --max-iterations 1");
    lab.task("a", "test -e steps");
    lab.ok("touch ~/go");
    super::finish(child).exits(5);
    lab.ok("git ralph loop resume a").says("taking up the edited spec");

    let weaken = format!(
        "git ralph spec show a | sed 's/{FINISHED}/true/' > ~/weak; git -C ~/repo notes --ref ralph add -f -F ~/weak $(printf a | git hash-object --stdin)"
    );
    let lab = Lab::looping(&format!("{weaken}; {BUSY}; {PROMISE}"));
    lab.sh("git ralph loop start a --max-iterations 1").exits(5);
    lab.sh("git ralph loop resume a --add-iterations 1").exits(5).says("perhaps by the agent");
}

#[test]
fn cancel_all_ends_the_run_and_starts_no_other_bead() {
    let lab = Lab::looping("sleep 60");
    lab.task("b", FINISHED);
    let run = lab.spawn("git ralph loop start --all -j1");
    eventually("the agent runs", || lab.calls() == "1");
    lab.ok("git ralph loop cancel --all").says("cancelled");
    Run::of("the run", &run.wait_with_output().unwrap()).exits(130);
    assert_eq!(lab.calls(), "1");
    lab.ok("git ralph summary").says("Nothing needs you");
}

#[test]
fn an_attempt_that_was_thrown_away_is_planned_again() {
    let lab = Lab::looping(BUSY);
    lab.sh("git ralph loop start --all --merge --max-iterations 1").exits(5);
    lab.ok("git worktree remove .worktrees/ralph-a; git branch -D ralph/a; git ralph status")
        .says("a is ready");
    lab.agent(&format!("touch finished; {PROMISE}"));
    lab.ok("git ralph loop resume --all; test -e finished");
}

#[test]
fn every_view_keeps_the_cause_of_a_stop() {
    for (agent, setting, cause) in [
        ("echo 'heap is exhausted' >&2; exit 134", "true", "heap is exhausted"),
        (
            "touch finished",
            "git config commit.gpgsign true; git config gpg.program false",
            "to sign",
        ),
    ] {
        let lab = Lab::looping(agent);
        lab.ok(setting);
        lab.sh("git ralph loop start --all --merge").exits(2).says(cause);
        lab.ok("git ralph summary --format markdown").says(cause);
        lab.ok("git ralph loop status a").says(cause);
    }
}

#[test]
fn resume_all_after_named_beads_starts_no_other_past_their_budget() {
    let lab = Lab::looping(PAID);
    lab.sh("git ralph loop start a --budget 2").exits(5);
    lab.task("b", FINISHED);
    lab.ok("git worktree remove .worktrees/ralph-a; git branch -D ralph/a");
    lab.sh("git ralph loop resume --all").exits(5).says("resume --all --budget USD");
    assert_eq!(lab.calls(), "1 2");
    lab.sh("git ralph loop resume --all --budget 3 -j1").exits(5);
    assert_eq!(lab.calls(), "1 2 1");
}

#[test]
fn a_loop_that_a_budget_stopped_needs_another_if_its_run_is_not_stored() {
    let lab = Lab::looping(PAID);
    lab.sh("git ralph loop start a --budget 1").exits(5);
    lab.ok("grep -rl under_way .git/ralph | xargs rm");
    for resume in ["a", "--all"] {
        lab.sh(&format!("git ralph loop resume {resume}")).exits(2).says("--budget USD");
    }
    lab.sh("git ralph loop resume a --budget 1").exits(5);
    assert_eq!(lab.calls(), "1 2");
}

#[test]
fn resume_does_not_call_a_bead_landed_that_was_taken_back() {
    for undo in ["reset --hard HEAD~1", "revert --no-edit HEAD"] {
        let lab = Lab::looping(&format!("touch finished; {PROMISE}"));
        lab.ok("git ralph loop start a --merge --squash; git ralph loop resume a").says("LANDED");
        lab.ok(&format!("git {undo}"));
        lab.sh("git ralph loop resume a").fails().says("a landed, but");
    }
}
