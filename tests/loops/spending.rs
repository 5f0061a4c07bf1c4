//! Spend is bounded, and neither luck nor a crash completes a loop.

use serde_json::json;

use super::{FINISHED, HOLD, PROMISE};
use crate::lab::Lab;

const NEW_FILE: &str = "touch step-$RALPH_ITERATION";

fn costs(usd: f64) -> String {
    format!("echo '{}'", json!({"result": "More to do", "total_cost_usd": usd}))
}

fn fails_with(status: Option<u32>, words: &str) -> String {
    format!(
        "echo '{}'; exit 1",
        json!({"is_error": true, "api_error_status": status, "result": words})
    )
}

fn backlog(agent: &str) -> Lab {
    let lab = Lab::new();
    for bead in ["a", "b", "c", "d"] {
        lab.task(bead, &format!("test -e {bead}"));
    }
    lab.agent(agent);
    lab
}

fn runs(lab: &Lab) -> usize {
    lab.trace("calls").lines().count()
}

#[test]
fn jobs_side_by_side_do_not_overspend() {
    let lab = backlog(&format!("sleep 0.2; {NEW_FILE}; {}", costs(3.0)));
    lab.sh("git ralph loop start --all --budget 10")
        .exits(5)
        .says("spent $9.00 of its --budget of $10.00");
    assert_eq!(runs(&lab), 3);
    lab.sh("git ralph loop resume --all").exits(5);
    lab.sh("git ralph loop resume --all --budget 15").exits(5);
    assert_eq!(runs(&lab), 5);
}

#[test]
fn a_program_that_takes_a_cap_gets_its_share() {
    let lab = backlog("");
    // Each waits for the others, so they do run side by side.
    lab.script("../bin/claude", &format!(
        "echo \"$*\" | sed 's/.*--max-budget-usd //' >> ~/caps; until [ $(wc -l < ~/caps) = 4 ]; do sleep 0.05; done; {}", costs(2.5)
    ));
    lab.sh("git ralph loop start --all --agent claude --budget 10").exits(5);
    assert_eq!(lab.trace("caps"), "2.50\n".repeat(4));
}

#[test]
fn a_run_that_reports_nothing_counts_as_the_dearest() {
    for option in ["--budget", "--max-cost"] {
        let lab = Lab::looping(&format!("{NEW_FILE}; [ $RALPH_ITERATION != 1 ] || {}", costs(1.0)));
        lab.sh(&format!("git ralph loop start a {option} 3")).exits(5).says("$3.00");
        assert_eq!(lab.calls(), "1 2 3");

        let lab = Lab::looping(NEW_FILE);
        lab.sh(&format!("git ralph loop start a {option} 3"))
            .exits(5)
            .says(&format!("{option} cannot be kept"));
        assert_eq!(lab.calls(), "1");
    }
    let lab = backlog(NEW_FILE);
    lab.sh("git ralph loop start --all --budget 3").exits(5);
    assert_eq!(runs(&lab), 1);
}

#[test]
fn a_run_that_was_killed_is_charged() {
    let lab = Lab::looping(&format!(
        "{NEW_FILE}; [ $RALPH_ITERATION = 1 ] || {{ {HOLD}; }}; {}",
        costs(1.0)
    ));
    lab.kill(lab.run_until_reached("start a --budget 3"));
    lab.sh("git ralph loop resume a").exits(5);
    assert_eq!(lab.calls(), "1 2 2");
}

#[test]
fn a_program_that_reports_only_tokens_has_a_budget_in_tokens() {
    let lab = Lab::looping("");
    let usage =
        json!({"type": "turn.completed", "usage": {"input_tokens": 900, "output_tokens": 100}});
    lab.script("../bin/codex", &format!("echo >> ~/calls; {NEW_FILE}; echo '{usage}'"));
    for option in ["--budget", "--max-cost"] {
        lab.sh(&format!("git ralph loop start a --agent codex {option} 1"))
            .exits(2)
            .says("--budget-tokens");
    }
    lab.sh("git ralph loop start a --agent codex --budget-tokens 2999").exits(5);
    assert_eq!(runs(&lab), 2);
    let summary = lab.ok("git ralph summary --format json").json();
    let command = summary["needs_you"][0]["command"].as_str().unwrap();
    lab.sh(&command.replace("--budget-tokens N", "--budget-tokens 3000")).exits(5);
    assert_eq!(runs(&lab), 3);
}

#[test]
fn an_outage_is_waited_out_and_is_free() {
    for (status, words) in [
        (Some(500), "API Error: 500 Internal server error"),
        (None, "API Error: Connection error."),
        (None, "stream disconnected before completion"),
        (None, "We are currently experiencing high demand"),
    ] {
        let lab = Lab::looping(&format!(
            "[ $(wc -l < ~/calls) -gt 4 ] || {{ {}; }}; touch finished; {PROMISE}",
            fails_with(status, words)
        ));
        lab.ok("git ralph loop start a --budget 1 --rate-limit-wait 1ms")
            .says("cut off from its model");
        assert_eq!(lab.calls(), "1 1 1 1 1");
    }
}

#[test]
fn a_failed_login_or_an_empty_account_stops_all_loops_at_once() {
    for (status, words) in [
        (Some(401), "The token has expired"),
        (Some(400), "Credit balance is too low"),
        (None, "Quota exceeded. Check your plan and billing details."),
    ] {
        let lab = backlog(&fails_with(status, words));
        lab.sh("git ralph loop start --all --merge -j1").exits(2);
        assert_eq!(runs(&lab), 1);
        lab.ok("git ralph summary --format json").says(words);
        lab.agent(&format!("touch $RALPH_BEAD; {PROMISE}"));
        lab.ok("git ralph loop resume --all");
        assert_eq!(lab.landed_files(), "a b c d");
    }
}

#[test]
fn five_iterations_in_a_rut_stall_a_loop() {
    let note = "echo tried >> progress.txt";
    for (agent, command, calls) in [
        (note, "echo \"failed in 0.$RANDOM s\"; false", 5),
        (NEW_FILE, "false", 7),
        (note, "wc -l progress.txt; false", 7),
    ] {
        let lab = Lab::looping(agent);
        lab.task("a", command);
        lab.sh("git ralph loop start a --max-iterations 7").exits(5);
        assert_eq!(runs(&lab), calls, "{agent}: {command}");
    }
}

#[test]
fn an_unchanged_red_tree_is_not_rolled_again() {
    let lucky = "echo >> ~/runs; test $(wc -l < ~/runs) -gt 2";
    // It also goes back and forth between two trees.
    for (agent, rolls) in [("touch work", 1), ("rm work || touch work", 2)] {
        let lab = Lab::looping(&format!("{agent}; {PROMISE}"));
        lab.task("a", lucky);
        lab.sh("git ralph loop start a --merge --max-iterations 4").exits(5);
        assert_eq!(lab.runs(), rolls);
    }
}

#[test]
fn a_repository_wide_failure_gets_one_more_run_and_a_pass_is_called_flaky() {
    for (failures, exit) in [(1, 0), (2, 5)] {
        let lab = Lab::looping(&format!("touch finished; {PROMISE}"));
        let command = format!(
            "test ! -e finished || {{ echo >> ~/runs; test $(wc -l < ~/runs) -gt {failures}; }}"
        );
        lab.config(&format!("[[criteria]]\ntype = 'lint'\ncommand = '{command}'\n"));
        lab.sh("git ralph loop start a --merge").exits(exit);
        assert_eq!(lab.runs(), 2);
        assert_eq!(lab.out("git ralph summary").contains("flaky"), exit == 0);
    }
}

#[test]
fn a_crashed_run_completes_nothing() {
    for crash in ["exit 1".to_owned(), format!("{PROMISE}; exit 1"), "kill -9 $$".to_owned()] {
        let lab = Lab::new();
        lab.ok(&format!("git ralph spec add a '{FINISHED}'"));
        lab.agent(&format!("touch finished; [ -e ~/mended ] || {{ {crash}; }}"));
        lab.sh("git ralph loop start a --prompt Go --merge").fails();
        lab.sh("git ralph loop resume a").fails();
        assert_eq!(lab.landed_files(), "");
        lab.ok("touch ~/mended; git ralph loop resume a");
        assert_eq!(lab.landed_files(), "finished");
    }
}
