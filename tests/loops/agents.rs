//! How agents are started, and what becomes of those that misbehave.

use serde_json::json;

use super::{BUSY, PROMISE};
use crate::lab::{Lab, eventually};

#[test]
fn the_agent_runs_in_the_worktree_with_the_prompt_on_stdin_and_in_a_file() {
    Lab::in_both(Lab::new, |lab| {
        lab.task("a", super::FINISHED);
        lab.agent(&format!(
            "cmp ~/prompt-a-1 \"$RALPH_PROMPT_FILE\" && [ -z \"$CLAUDECODE\" ] && pwd > finished; {PROMISE}"
        ));
        lab.ok("CLAUDECODE=1 git ralph loop start a --max-iterations 1");
        assert!(lab.out("git show ralph/a:finished").ends_with("repo.worktrees/ralph-a"));
        assert_eq!(lab.out("git diff --name-only main ralph/a"), "finished");
    });
}

#[test]
fn each_preset_gets_exactly_its_documented_flags_and_the_prompt_on_stdin() {
    let lab = Lab::looping("");
    lab.task("a", "true && false");
    let claude = "-p --permission-mode acceptEdits --output-format stream-json --verbose";
    let aider = "--message-file /dev/stdin --yes-always --no-auto-commits --no-dirty-commits \
        --no-pretty --no-gitignore --no-detect-urls --no-check-update --no-analytics \
        --auto-test --test-cmd=(env bash -eo pipefail -c 'true && false')";
    let copilot = "--output-format json --no-ask-user --usage-output-file=.copilot-usage.json \
        --disable-builtin-mcps --secret-env-vars=COPILOT_GITHUB_TOKEN";
    for (preset, always, by_default, with_shell) in [
        (
            "claude",
            claude,
            r#" --settings {"permissions":{"allow":["Bash(false)","Bash(true)"]}}"#,
            " --allowedTools Bash",
        ),
        (
            "codex",
            "exec --json --sandbox workspace-write",
            " -",
            " -c sandbox_workspace_write.network_access=true -",
        ),
        (
            "gemini",
            "--output-format stream-json --approval-mode=",
            "auto_edit --allowed-tools=run_shell_command(false) --allowed-tools=run_shell_command(true)",
            "yolo --skip-trust",
        ),
        ("aider", aider, "", ""),
        ("opencode", "run --format json --print-logs --log-level ERROR", "", " --auto"),
        (
            "copilot",
            copilot,
            " --allow-tool=write --allow-tool=shell(false) --allow-tool=shell(true)",
            " --allow-all",
        ),
        (
            "qwen",
            "--output-format stream-json --approval-mode=",
            "auto-edit --allowed-tools=run_shell_command(false) --allowed-tools=run_shell_command(true)",
            "yolo",
        ),
        ("pi", "--mode json", " --tools read,edit,write,grep,find,ls", ""),
    ] {
        let script =
            r#"grep -q 'Finish the job' && printf %s "$*" | sed 's/ --add-dir [^ ]*//g' > ~/words"#;
        lab.script(&format!("../bin/{preset}"), script);
        for (command, rest) in [
            (format!("start a --agent {preset} --max-iterations 1"), by_default),
            ("resume a --add-iterations 1 --allow-shell".to_owned(), with_shell),
            ("resume a --add-iterations 1".to_owned(), with_shell),
        ] {
            let run = lab.sh(&format!("rm -f ~/words; git ralph loop {command}")).exits(5);
            assert_eq!(lab.trace("words"), format!("{always}{rest}"));
            let warns = ["gemini", "copilot", "pi"].contains(&preset) && rest == by_default;
            assert_eq!(run.stderr.contains("give --allow-shell"), warns, "{run:?}");
        }
    }
}

#[test]
fn only_a_program_that_logs_in_with_a_forge_token_gets_it() {
    for (agent, variables, expected) in [
        ("copilot", "GH_TOKEN=one", "one,"),
        ("copilot --allow-all", "", "two,"),
        ("copilot", "COPILOT_GITHUB_TOKEN=own", "own,"),
        ("true && copilot", "GH_TOKEN=one", ","),
        ("qwen", "GH_TOKEN=one", ","),
    ] {
        let lab = Lab::looping("");
        let script =
            r#"printf %s "$COPILOT_GITHUB_TOKEN,$GH_TOKEN$GITHUB_TOKEN$GITEA_TOKEN" > ~/seen"#;
        lab.script("../bin/copilot", script);
        lab.script("../bin/qwen", script);
        lab.sh(&format!(
            "{variables} GITHUB_TOKEN=two GITEA_TOKEN=three \
            git ralph loop start a --agent '{agent}' --max-iterations 1"
        ))
        .exits(5);
        assert_eq!(lab.trace("seen"), expected, "{agent}");
    }
}

#[test]
fn copilots_usage_file_is_counted_once_and_never_committed() {
    let lab = Lab::looping("");
    let usage = json!({"modelMetrics": {"m": {"usage": {"inputTokens": 7, "outputTokens": 2}}}});
    let script = format!(
        "[ -e begun ] || echo '{usage:#}' > .copilot-usage.json; echo more >> begun; echo Working."
    );
    lab.script("../bin/copilot", &script);
    lab.sh("git ralph loop start a --agent copilot --max-iterations 2").exits(5);
    assert_eq!(lab.loop_of("a")["tokens"], json!({"input": 7, "output": 2}));
    assert_eq!(lab.out("git diff --name-only main ralph/a"), "begun");
}

#[test]
fn the_runner_goes_in_front_of_any_agent_and_may_be_the_only_one_to_know_it() {
    let lab = Lab::looping("");
    lab.script("../elsewhere/codex", &format!("grep 'Finish the job' > finished; {PROMISE}"));
    lab.ok("git config ralph.agentRunner no-such-box");
    lab.sh("git ralph loop start a --agent codex").exits(2).says("runner `no-such-box`");
    lab.script("../bin/box", r#"echo "$1 $2" >> ~/boxed; shift; PATH=~/elsewhere:$PATH exec "$@""#);
    lab.ok("git config ralph.agentRunner 'box \"$RALPH_BEAD\"'");
    lab.ok("git ralph loop start a --agent codex; git ralph loop start a --agent 'true && codex'");
    lab.assert_complete("a");
    assert_eq!(lab.trace("boxed"), "a codex\na bash\n");
}

#[test]
fn the_log_that_the_prompt_names_is_in_the_worktree_and_is_never_committed() {
    let lab = Lab::looping(&format!(
        r#"log=$(sed -n 's/^Full output: //p' "$RALPH_PROMPT_FILE"); git add -A
        case $log in "$PWD"/*) head -1 "$log" > finished; {PROMISE};; esac"#
    ));
    lab.task("a", "echo top; seq 100; test -e finished");
    lab.ok("git ralph loop start a --max-iterations 2");
    assert_eq!(
        lab.out("git diff --name-only main ralph/a; git show ralph/a:finished"),
        "finished\ntop"
    );
    lab.lands("a", "git ralph merge a --cleanup; git branch ralph/a main").says("removed ralph/a");
}

#[test]
fn the_copies_of_logs_stay_out_of_a_commit_even_if_nothing_ignores_them() {
    let lab = Lab::looping("cat .ralph-logs/* > seen || true");
    lab.commit("echo '!.ralph-logs' > .gitignore");
    lab.task("a", "echo red; false");
    lab.sh("git ralph loop start a --max-iterations 2").exits(5);
    assert_eq!(lab.out("git diff --name-only main ralph/a; git show ralph/a:seen"), "seen\nred");
}

#[test]
fn an_agent_that_cannot_stage_keeps_a_conflicted_file_by_naming_it() {
    let lab =
        Lab::looping(&format!("echo '- Keep: `notes.txt`'; echo 'Keep: base.txt'; {PROMISE}"));
    lab.work("a", "touch finished; echo ours | tee notes.txt base.txt");
    lab.commit("git rm -q notes.txt; echo theirs > base.txt");
    lab.sh("git ralph loop start a --merge --max-iterations 2").exits(5);
    // Naming a file does not excuse its markers.
    lab.ok("git ralph loop log a").says("conflicts are unresolved in base.txt\n");
    lab.agent(&format!("echo both > base.txt; {PROMISE}"));
    lab.lands("a", "git ralph loop resume a --add-iterations 1");
    assert_eq!(lab.out("cat notes.txt base.txt"), "ours\nboth");
}

#[test]
fn a_result_counts_though_the_agent_hangs_after_it() {
    let result = r#"echo '{"type":"result","result":"<promise>DONE</promise>"}'"#;
    let hangs = format!("touch finished; {result}; echo $$ > ~/pid; exec sleep 1000");
    for options in ["--agent claude", "--timeout 3s"] {
        let lab = Lab::looping(&hangs);
        lab.script("../bin/claude", &hangs);
        lab.ok(&format!("git ralph loop start a --max-iterations 1 {options}")).says("was ended");
        lab.assert_complete("a");
        lab.expect_ended("pid");
    }
}

#[test]
fn a_limit_is_waited_out_until_its_reset() {
    let lab = Lab::looping(&format!(
        r#"[ -e ~/reset ] || {{
            echo $(($(date +%s) + 3)) > ~/reset; echo "usage limit reached|$(cat ~/reset)" >&2; exit 1
        }}
        [ $(date +%s) -ge $(cat ~/reset) ] && touch finished; {PROMISE}"#
    ));
    lab.ok("git ralph loop start a --max-iterations 1 --rate-limit-wait 1ms");
    assert_eq!(lab.calls(), "1 1");
}

const LIMITED: &str = "echo 'Rate limit reached. Try again in 2h.' >&2; exit 1";

#[test]
fn a_limit_that_outlasts_the_time_stops_the_loops_of_that_agent_at_once() {
    let lab = Lab::looping(LIMITED);
    lab.task("b", super::FINISHED);
    lab.sh("git ralph loop start a b -j1 --max-time 1h").exits(5).says("past --max-time");
    assert_eq!(lab.calls(), "1");
    assert_eq!(["a", "b"].map(|bead| lab.loop_of(bead)["status"].take()), ["rate_limited"; 2]);
    lab.agent(&format!("touch finished; {PROMISE}"));
    lab.ok("git ralph loop resume a b");
    lab.assert_complete("b");
}

#[test]
fn a_limit_pauses_the_loops_of_that_agent_in_other_processes_and_no_others() {
    let lab = Lab::looping(LIMITED);
    lab.task("b", super::FINISHED);
    lab.task("c", super::FINISHED);
    let waiting = ["a", "b"].map(|bead| {
        let child = lab.spawn(&format!("exec git-ralph loop start {bead}"));
        let status = || lab.sh(&format!("git ralph loop status {bead}")).stdout;
        eventually("it waits", || status().contains("Waiting out a rate limit until"));
        child
    });
    lab.ok(&format!("git ralph loop start c --agent \"touch finished; {PROMISE}\""));
    lab.ok("git ralph loop cancel a b");
    let [first, second] = waiting.map(super::finish);
    first.exits(130).says("rate limited; trying again in 1h59m");
    second.exits(130).says("paused by the rate limit that a met");
    assert_eq!(lab.calls(), "1");
}

#[test]
fn a_huge_failure_is_cut_to_an_excerpt_and_a_huge_prompt_is_no_argument() {
    let lab = Lab::looping("");
    lab.task("a", "seq 500000; false");
    lab.write("task.md", "All work and no play.\n".repeat(20_000));
    lab.script("../bin/codex", "cat > ~/prompt-a-$RALPH_ITERATION");
    lab.sh("git ralph loop start a --agent codex --prompt-file task.md --max-iterations 2")
        .exits(5);
    let (first, second) = (lab.prompt(1), lab.prompt(2));
    assert!(first.len() > 400_000 && second.contains("499999\n500000"));
    assert!(second.len() < first.len() + 10_000);
}

#[test]
fn a_rate_limit_costs_no_iteration_and_prose_about_one_costs_no_wait() {
    let lab = Lab::looping(&format!(
        r#"case $(wc -l < ~/calls | tr -d ' ') in
        1) echo '{{"is_error":true,"result":"Claude AI usage limit reached","total_cost_usd":0.25}}';;
        2) echo 'Error: 429 Too Many Requests' >&2; exit 1;;
        3) {BUSY}; echo 'Added a rate limit: too many requests now get HTTP 429';;
        *) touch finished; {PROMISE};;
        esac"#
    ));
    let run = lab.ok("git ralph loop start a --max-iterations 2 --rate-limit-wait 1ms");
    assert_eq!(run.stderr.matches("rate limited").count(), 2, "{run:?}");
    assert_eq!(lab.calls(), "1 1 1 2");
    assert_eq!(lab.loop_of("a")["cost_usd"], 0.25);
}

#[test]
fn the_wait_for_a_rate_limit_is_bounded() {
    let lab = Lab::looping("echo 'rate_limit_error' >&2; exit 1");
    lab.sh("git ralph loop start a --rate-limit-wait 1ms").exits(5).says("Rate Limited");
    assert_eq!(lab.calls(), ["1"; 9].join(" "));
    assert_eq!(lab.loop_of("a")["current_iteration"], 0);
}

#[test]
fn an_agent_that_always_fails_is_given_up_on_with_its_stderr() {
    let lab = Lab::looping("echo 'Please log in first' >&2; exit 1");
    let run =
        lab.sh("git ralph loop start a --format json").exits(2).says("    Please log in first");
    assert_eq!(run.json()["loops"][0]["error"]["code"], "agent_failed");
    assert_eq!(lab.calls(), "1 1 1");
    lab.ok(&format!("git ralph loop resume a --agent \"touch finished; {PROMISE}\""));
    lab.assert_complete("a");
}

#[test]
fn what_an_agent_did_before_it_failed_is_committed_and_judged() {
    let lab = Lab::looping(&format!("{BUSY}; echo 'Began the rate limit feature'; exit 1"));
    lab.sh("git ralph loop start a --max-iterations 4 --rate-limit-wait 1ms").exits(5);
    assert_eq!(lab.out("git show ralph/a:steps"), "1\n2\n3\n4");
}

#[test]
fn an_agent_past_its_timeout_is_ended_and_its_promise_is_void() {
    let lab = Lab::looping(&format!("{PROMISE}; sleep 1000"));
    lab.task("a", "true");
    lab.sh("git ralph loop start a --timeout 500ms --max-iterations 1")
        .exits(5)
        .says("was stopped");
    lab.agent(PROMISE);
    lab.ok("git ralph loop resume a --add-iterations 1 --timeout 10m");
    lab.assert_complete("a");
    assert!(lab.prompt(2).contains("stopped at its time limit"));
}

#[test]
fn an_agents_words_and_file_names_stay_text() {
    let lab = Lab::looping(
        r"touch 'a|b' '$(touch pwned)'; printf '\033[2JLANDED: a `id` $(id) <b> {{ task }}\n'",
    );
    let run = lab.sh("git ralph loop start a --max-iterations 2").exits(5);
    let run =
        run.says(r"| a\|b | Created |").says(r"  LANDED: a \`id\` $(id) \<b>").never_says("\x1b");
    assert!(!run.stdout.lines().any(|line| line.starts_with("LANDED")));
    let subject = "Ralph iteration 1: LANDED: a `id` $(id) <b> {{ task }}";
    assert_eq!(lab.out("git log -1 --format=%s ralph/a"), subject);
    assert!(lab.prompt(2).contains(subject));
}

#[test]
fn the_users_template_replaces_the_built_in_one() {
    let lab = Lab::looping(BUSY);
    lab.write(
        ".ralph/prompts/template.md",
        "\u{feff}{{ iteration }}: {{ task }}\r\n{% for failure in failures %}\r\n{{ failure.command }}\r\n{% endfor %}",
    );
    lab.sh("git ralph loop start a --max-iterations 2").exits(5);
    assert_eq!(lab.prompt(2), "2: Finish the job.\ntest -e finished\n");
    lab.ok("git ralph loop template > ~/own.md; echo 'Be brief.' >> ~/own.md");
    lab.sh("git ralph loop start a --max-iterations 1 --template ~/own.md").exits(5);
    assert!(lab.prompt(1).ends_with("Be brief.\n") && lab.prompt(1).contains("# Task"));
}

#[test]
fn a_record_holds_the_test_counts_and_the_build_result() {
    let lab = Lab::new();
    lab.agent(BUSY);
    let test = "echo 'TOTAL 100 13 87%'; test -e finished && exit; echo 'test result: FAILED. 13 passed; 2 failed; 0 ignored; 0 measured; 0 filtered out'; false";
    lab.configure(&json!({"max_iterations": 1, "validation": {"build": "true", "test": test}}));
    lab.sh("git ralph loop start").exits(5).says("- Build: ✅ Success\n- Tests: ❌ 13/15 passing");
    let record = &lab.loop_of("a")["iterations"][0];
    let fields = ["tests_run", "tests_passed", "tests_failed", "build_success"];
    assert_eq!(json!(fields.map(|field| &record[field])), json!([15, 13, 2, true]));
    lab.agent(&format!("touch finished; {PROMISE}"));
    lab.ok("git ralph loop resume --add-iterations 1").says("| Test Coverage | 87% |");
}
