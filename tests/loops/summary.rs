//! `git ralph summary`.

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::{FINISHED, PROMISE};
use crate::lab::Lab;
use crate::suite::{GUARD, SUITE};

fn summary(lab: &Lab, arguments: &str) -> Value {
    lab.ok(&format!("git ralph summary --format json {arguments}")).json()
}

/// These keys of each entry in a list, sorted by the first.
fn columns(list: &Value, keys: &[&str]) -> Value {
    let pick = |entry: &Value| keys.iter().map(|key| entry[key].clone()).collect::<Value>();
    let mut rows: Vec<Value> = list.as_array().unwrap().iter().map(pick).collect();
    rows.sort_by_key(ToString::to_string);
    rows.into()
}

#[test]
fn what_needs_a_person_comes_first_and_its_commands_finish_the_job() {
    let lab = Lab::new();
    lab.ok("git ralph summary").says("No bead was worked on");
    for bead in ["asks", "lands", "stalls"] {
        lab.task(bead, &format!("test -e {bead}"));
    }
    lab.task_with("signs", "acceptance_criteria:\n- name: the look\n  check: It reads well");
    lab.task_with("next", "depends_on: [asks]\nacceptance_criteria: [look]");
    lab.task_with("last", "depends_on: [next]\nacceptance_criteria: [look]");
    lab.agent(
        r#"reply='<promise>DONE</promise>'
case $RALPH_BEAD in
asks) if grep -q 'Use 8080' "$RALPH_PROMPT_FILE"; then touch asks; else reply='Which | <port>?\n<promise>BLOCKED</promise>'; fi ;;
lands | signs) seq 3 > $RALPH_BEAD ;;
esac
printf '{"type":"result","result":"%s","total_cost_usd":0.25}\n' "$reply""#,
    );
    lab.sh("git ralph loop start asks lands stalls signs --merge").exits(4);
    let all = summary(&lab, "");
    assert_eq!(
        columns(&all["needs_you"], &["bead", "reason", "command", "holds_back"]),
        json!([
            ["asks", "Which | <port>?", "git ralph loop tell asks TEXT", ["next", "last"]],
            ["signs", "a person must sign off: It reads well", "git ralph review", []],
            [
                "stalls",
                "3 iterations in a row changed nothing; test fails",
                "git ralph loop resume stalls",
                []
            ],
        ])
    );
    assert_eq!(
        columns(&all["beads"], &["bead", "outcome", "iterations", "cost_usd", "lines_changed"]),
        json!([
            ["asks", "blocked", 1, 0.25, null],
            ["lands", "landed", 1, 0.25, 3],
            ["last", "waiting", null, null, null],
            ["next", "waiting", null, null, null],
            ["signs", "held", 1, 0.25, 3],
            ["stalls", "stalled", 3, 0.75, null],
        ])
    );
    let text = lab.out("git ralph summary");
    assert!(
        text.starts_with("3 beads need you\nasks (holds back 2) asks: Which | <port>?\n"),
        "{text}"
    );
    assert!(
        text.contains("Total: 1 of 6 beads landed, 6 iterations, ")
            && text.ends_with("$1.50, 6 lines")
    );
    lab.ok("git ralph summary --format markdown")
        .says("- `asks`: Which \\| \\<port>?\n  - It holds back next, last\n  - `git ralph loop tell asks TEXT`")
        .says("| lands | landed | 1 | ");

    lab.ok("git ralph loop tell asks 'Use 8080'; git ralph approve signs 'the look' --yes");
    let resumed = summary(&lab, "");
    let needs = resumed["needs_you"].as_array().unwrap();
    for need in needs.iter().filter(|need| need["kind"] == "resume") {
        lab.ok(need["command"].as_str().unwrap()).says("\nLANDED: ");
    }
    assert_eq!(summary(&lab, "")["totals"]["landed"], 3);
}

#[test]
fn since_leaves_out_older_work_but_never_what_still_needs_a_person() {
    let lab = Lab::gated();
    lab.green("old");
    lab.red("red");
    lab.green("forced");
    lab.sh("git ralph merge old red --squash --cleanup").exits(1);
    lab.ok("RALPH_SKIP=urgent git merge --no-edit ralph/forced");
    let expected =
        json!([["forced", "overridden", null], ["old", "landed", 1], ["red", "refused", 2]]);
    for since in
        ["", "--since 3d", "--since '1 hour'", "--since 2001-01-01", "--since '2001-01-01 18:00'"]
    {
        assert_eq!(
            columns(&summary(&lab, since)["beads"], &["bead", "outcome", "lines_changed"]),
            expected
        );
    }
    let later = summary(&lab, &format!("--since {}", jiff::Timestamp::now()));
    assert_eq!(later["beads"], json!([]));
    assert_eq!(columns(&later["needs_you"], &["bead", "kind"]), json!([["red", "fix"]]));
    lab.sh("git ralph summary --since soon").exits(2).says("such as 90m");
    lab.sh("git ralph summary --format junit").exits(2);
}

#[test]
fn marks_say_which_bead_rewrote_a_test_is_unproven_or_flaked() {
    let lab = Lab::with_suite(&[GUARD, "rewritten = 'recommended'\n", SUITE]);
    lab.task("hollow", "true");
    lab.task("adds", FINISHED);
    lab.task("shaky", "test -e ~/shook || ! touch ~/shook");
    lab.agent(&format!(
        "case $RALPH_BEAD in hollow | shaky) touch $RALPH_BEAD ;; adds) touch finished; echo 'new true' > tests/new.t ;; esac\n{PROMISE}"
    ));
    lab.sh("git ralph loop start hollow adds shaky --merge --jobs 1").exits(5);
    lab.ok("git ralph loop resume shaky");
    lab.work("flakes", "touch flakes");
    lab.criteria("flakes", "- command: test -e ~/tried || ! touch ~/tried\n  retries: 1");
    lab.ok("git ralph merge flakes");
    lab.bead("rewrites", "echo 5 > sum; sed -i.old s/4/5/ tests/sum.t; rm tests/sum.t.old", "true");
    lab.green("beside");
    lab.ok("git ralph merge rewrites beside");
    lab.bead("once", "touch once", "test -e ~/once || ! touch ~/once");
    lab.green("along");
    lab.ok("git ralph merge once along");
    assert_eq!(
        columns(&summary(&lab, "")["beads"], &["bead", "tests_added", "marks"]),
        json!([
            ["adds", 1, []],
            ["along", null, ["flaky"]],
            ["beside", null, []],
            ["flakes", 0, ["flaky"]],
            ["hollow", 0, ["unproven"]],
            ["once", null, ["flaky"]],
            ["rewrites", null, ["rewritten"]],
            ["shaky", 0, ["unproven", "flaky"]],
        ])
    );
    for n in 1..=14 {
        lab.task(&format!("planned-{n}"), FINISHED);
    }
    let run =
        lab.ok("git ralph summary").says("unproven: no criterion shows that it did its task.");
    let text = run.says("flaky: it").says("rewritten: it").never_says("unverified").stdout;
    assert!(text.lines().count() < 24 && text.lines().all(|line| line.width() <= 80), "{text}");
}

#[test]
fn many_beads_with_long_names_and_questions_fit_one_screen() {
    let lab = Lab::new();
    let beads: Vec<String> =
        (1..=9).map(|n| format!("{}{n}", "長い名前-long-name-".repeat(3))).collect();
    beads.iter().for_each(|bead| lab.task(bead, FINISHED));
    lab.agent("echo \"Should I $(seq -s ' or ' 60)?\"; echo '<promise>BLOCKED</promise>'");
    lab.sh(&format!("git ralph loop start {}", beads.join(" "))).exits(4);
    let text = lab.out("git ralph summary");
    assert!(text.lines().count() < 24 && text.lines().all(|line| line.width() <= 80), "{text}");
    assert!(text.starts_with("9 beads need you") && text.contains("more; `summary -v` shows all"));
    // A command that takes several lines can still be pasted.
    let command = text.lines().skip_while(|line| !line.contains("loop tell")).take(2);
    lab.ok(&command.collect::<Vec<_>>().join("\n")).says("Added to every later prompt");
    let full = lab.out("git ralph summary -v");
    assert!(beads.iter().all(|bead| full.contains(bead)) && full.contains("59 or 60?"), "{full}");
}

#[test]
fn a_backlog_that_stopped_short_is_resumed_as_a_whole() {
    let lab = Lab::new();
    ["a", "b", "c"].iter().for_each(|bead| lab.task(bead, &format!("test -e {bead}")));
    lab.ok("git ralph summary").says("Nothing needs you").says("planned");
    lab.agent(r#"touch $RALPH_BEAD; echo '{"type":"result","result":"<promise>DONE</promise>","total_cost_usd":1}'"#);
    lab.sh("git ralph loop start --all --merge --jobs 1 --budget 1").exits(5);
    lab.ok("git ralph summary").says(
        "2 beads: ready, and not yet started\n    git ralph loop resume --all --budget USD\n",
    );
}
